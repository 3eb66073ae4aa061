//! A head on a frozen network, as in sections 4.1 and 4.2 of *HMM-guided frame querying*.

use framesift_belief::Score;
use framesift_vision::{EPOCHS, Example, Features, Head};

use super::{Course, Folds, Panel, Trained};
use crate::concept::Classifier;
use crate::report::counter;
use crate::scenes::Scenes;
use crate::scorer::{Encoder, Shot};

const FRAMES_PER_LABEL: usize = 5000;

struct Heads<'a>(&'a Encoder, Vec<Head>);

impl Panel for Heads<'_> {
    type Features = Features;
    /// As published.
    const TRUSTS_ITS_OWN_EXAMPLES: bool = true;

    async fn features(&self, shot: &Shot) -> anyhow::Result<Features> {
        self.0.for_head(shot).await
    }

    fn score(&self, member: usize, features: &Features) -> Score {
        Score(self.1[member].score(features))
    }

    fn boundary(&self) -> Score {
        Score(0.0)
    }
}

impl Course<'_> {
    pub async fn train_head(&self, encoder: &Encoder) -> anyhow::Result<Trained> {
        let (folds, chosen) = (Folds(self.truth), self.sample(FRAMES_PER_LABEL)?);
        let (places, features) =
            self.gather("Computing features", &chosen, async |shot| encoder.for_head(shot).await).await?;
        let example = |(&place, features)| {
            let teaches = (0..Folds::MEMBERS).map(|member| folds.teaches(place, member)).collect();
            Example { features, label: self.label(place), teaches }
        };
        let examples: Vec<_> = places.iter().zip(features).map(example).collect();

        let progress = counter("Training", EPOCHS);
        let mut heads =
            Heads(encoder, tokio::task::block_in_place(|| Head::train(&examples, || progress.inc(1)))?);
        drop(progress);

        let known = places.into_iter().zip(examples.iter().map(|example| &example.features)).collect();
        let assessment = self.assess(&heads, &known).await?;
        let embeddings: Vec<_> = examples.iter().map(|example| example.features.embedding()).collect();
        let (head, scenes) = (heads.1.swap_remove(Folds::WHOLE), Scenes::of(embeddings, encoder.network));
        let classifier = Classifier::Head { features: encoder.network, head, scenes };
        Ok(Trained { classifier, choices: String::new(), assessment })
    }
}
