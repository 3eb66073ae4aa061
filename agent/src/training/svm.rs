//! An SVM on the best of some feature sets, as in section 2 of the MediaMill paper.

use framesift_belief::Score;
use framesift_vision::{
    Assignment, Backend, Codebook, Distances, FeatureSet, Machine, Network, Picture, Sigmoid, Svm, Term,
    side_by_side,
};
use tokio::task::block_in_place;

use super::folds::TuningFolds;
use super::tuning::{Trial, tune};
use super::{Course, Folds, Panel, Place, Trained};
use crate::concept::Classifier;
use crate::report::counter;
use crate::scorer::{Comparer, Describer, Shot};
use crate::store::Store;

/// The kernel takes time and memory by the square of this.
const FRAMES_PER_LABEL: usize = 1000;
const CODEBOOK_FRAMES_PER_LABEL: usize = 60;

/// The feature sets to choose from.
pub struct Library {
    /// The most words in each of SIFT's codebooks, and how points are assigned to them.
    pub sift: Option<(usize, Assignment)>,
    pub networks: Vec<Network>,
}

struct Machines {
    comparer: Comparer,
    members: Vec<Machine>,
    sigmoid: Sigmoid,
}

impl Panel for Machines {
    /// A row of the kernel.
    type Features = Vec<f32>;
    /// It holds them all at a margin of 1 or more, where few other frames will lie.
    const TRUSTS_ITS_OWN_EXAMPLES: bool = false;

    async fn features(&self, shot: &Shot) -> anyhow::Result<Vec<f32>> {
        self.comparer.row(shot).await
    }

    fn score(&self, member: usize, row: &Vec<f32>) -> Score {
        Score(self.sigmoid.logit(self.members[member].margin(row)))
    }

    fn boundary(&self) -> Score {
        Score(self.sigmoid.logit(0.0))
    }
}

impl Course<'_> {
    pub async fn train_svm(
        &self,
        library: Library,
        backend: Backend,
        store: &Store,
    ) -> anyhow::Result<Trained> {
        let chosen = self.sample(FRAMES_PER_LABEL)?;
        // Too few frames are refused before any is read.
        self.tuning_folds(&chosen)?;
        let sets = self.feature_sets(library, backend, store).await?;
        let describer = Describer::start(&sets, backend, store).await?;
        let (places, signatures) =
            self.gather("Computing features", &chosen, async |shot| describer.signatures(shot).await).await?;
        drop(describer);
        let examples_in = |set: usize| signatures.iter().map(|of| of[set].clone()).collect::<Vec<_>>();

        let progress = counter("Comparing frames", sets.len() as u64);
        let compare =
            |set| Distances::among(&sets[set], &examples_in(set), backend).inspect(|_| progress.inc(1));
        let distances = block_in_place(|| side_by_side((0..sets.len()).collect(), compare))?;
        progress.set_prefix("Choosing features");
        let labels: Vec<bool> = places.iter().map(|place| self.label(*place)).collect();
        let tuning_folds = self.tuning_folds(&places)?;
        let trial = block_in_place(|| tune(&distances, &labels, &tuning_folds))?;

        let (settings, folds) = (&trial.settings, Folds(self.truth));
        let gram = settings.gram(&distances);
        let train = |member| {
            let taught = places.iter().map(|place| folds.teaches(*place, member).then(|| self.label(*place)));
            taught.collect::<Vec<_>>()
        };
        let lessons = (0..Folds::MEMBERS).map(train).collect();
        let members =
            block_in_place(|| side_by_side(lessons, |taught| Ok(gram.train(&taught, settings.cost))))?;
        let [without, with] = [false, true].map(|label| self.labelled(label).count() as f64);
        let sigmoid = Sigmoid::fit(&trial.held_out, with / without);
        drop(progress);

        let term =
            |(&set, weight): (&usize, _)| Term { set: sets[set].clone(), weight, examples: examples_in(set) };
        let terms: Vec<_> = settings.sets.iter().zip(settings.weights(&distances)).map(term).collect();
        let mut machines =
            Machines { comparer: Comparer::start(&terms, backend, store).await?, members, sigmoid };
        let rows: Vec<_> = (0..places.len()).map(|example| gram.row(example).to_vec()).collect();
        let assessment = self.assess(&machines, &places.into_iter().zip(&rows).collect()).await?;
        let means: Vec<_> = settings.sets.iter().map(|set| distances[*set].mean).collect();
        let svm = Svm::new(terms, &means, machines.members.swap_remove(Folds::WHOLE), sigmoid);
        Ok(Trained {
            classifier: Classifier::Svm { svm },
            choices: choices(&trial, &tuning_folds, sets.len()),
            assessment,
        })
    }

    fn tuning_folds(&self, places: &[Place]) -> anyhow::Result<TuningFolds> {
        TuningFolds::new(&places.iter().map(|place| (place.video, self.label(*place))).collect::<Vec<_>>())
    }

    async fn feature_sets(
        &self,
        Library { sift, networks }: Library,
        backend: Backend,
        store: &Store,
    ) -> anyhow::Result<Vec<FeatureSet>> {
        for network in &networks {
            network.weights().fetch().await?;
        }
        let mut books = Vec::new();
        if let Some((words, assignment)) = sift {
            let picture = async |shot: &Shot| Ok(Picture::new(shot.image(store).await?));
            let (_, pictures) =
                self.gather("Sampling", &self.sample(CODEBOOK_FRAMES_PER_LABEL)?, picture).await?;
            let progress = counter("Learning words", Codebook::LIBRARY as u64);
            books = block_in_place(|| {
                Codebook::learn(&pictures, words, assignment, backend, || progress.inc(1))
            })?;
        }
        Ok(books
            .into_iter()
            .map(FeatureSet::Words)
            .chain(networks.into_iter().map(FeatureSet::Embedding))
            .collect())
    }
}

fn choices(Trial { settings, precision, .. }: &Trial, folds: &TuningFolds, sets: usize) -> String {
    let of = if folds.keep_videos_whole {
        "whole videos"
    } else {
        "stretches, since a label is in only one video"
    };
    format!(
        "Chose {} of {sets} feature sets, C = {} and gamma = {}, for an average precision of {precision:.3} over {} folds of {of}.\n\
         That choice drew on every video, so the accuracies below are too kind; `eval` on other footage is not.\n",
        settings.sets.len(),
        settings.cost,
        settings.sharpness,
        folds.count
    )
}
