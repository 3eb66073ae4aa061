//! Learns a concept from labelled footage, and fits each policy's model to its scores.

mod folds;
mod head;
mod svm;
mod tuning;

use std::collections::HashMap;

use anyhow::ensure;
use framesift_belief::Score;
use framesift_belief::fit::{Fit, Labelled, OneLabel};
use framesift_proto::FrameIndex;
use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::IteratorRandom;

use folds::{Folds, Place};
pub use svm::Library;

use crate::concept::Classifier;
use crate::footage::Video;
use crate::labels::Truth;
use crate::report::counter;
use crate::scorer::Shot;
use crate::survey::{Survey, filled};

pub struct Trained {
    pub classifier: Classifier,
    /// What was chosen on the way, in lines for the user.
    pub choices: String,
    pub assessment: Assessment,
}

pub struct Assessment {
    pub fit: Fit,
    pub usual_absence: Score,
    /// How many negative and positive frames it learned from.
    pub examples: [usize; 2],
    /// The share of each that it gets right without having seen their video. `None` with one video.
    pub on_other_videos: Option<[f64; 2]>,
    /// The same, without having seen their stretch of the video.
    pub on_other_stretches: [f64; 2],
}

/// Classifiers on the same features, each taught as `Folds` says.
trait Panel {
    type Features;
    /// Whether the `paper` policy is fitted to the scores of the frames that taught the classifier.
    const TRUSTS_ITS_OWN_EXAMPLES: bool;

    async fn features(&self, shot: &Shot) -> anyhow::Result<Self::Features>;
    fn score(&self, member: usize, features: &Self::Features) -> Score;
    /// The score above which a frame is called positive.
    fn boundary(&self) -> Score;
}

/// Footage and its labels.
pub struct Course<'a> {
    pub videos: &'a [Video],
    pub truth: &'a Truth,
    pub survey: &'a Survey<'a>,
}

impl Course<'_> {
    fn label(&self, Place { video, frame }: Place) -> bool {
        self.truth.videos[video][frame]
    }

    fn labelled(&self, label: bool) -> impl Iterator<Item = Place> {
        self.truth.videos.iter().enumerate().flat_map(move |(video, labels)| {
            (0..labels.len())
                .filter(move |frame| labels[*frame] == label)
                .map(move |frame| Place { video, frame })
        })
    }

    /// Ascending: each label's drawn evenly and without replacement.
    fn sample(&self, per_label: usize) -> anyhow::Result<Vec<Place>> {
        let mut chosen = Vec::new();
        for (label, other) in [(false, "present"), (true, "absent")] {
            let drawn = self.labelled(label).choose_multiple(&mut StdRng::seed_from_u64(0), per_label);
            ensure!(!drawn.is_empty(), OneLabel(other));
            chosen.extend(drawn);
        }
        chosen.sort_unstable();
        Ok(chosen)
    }

    /// Of ascending places, those that can be decoded, and `work` on each.
    async fn gather<T>(
        &self,
        task: &'static str,
        places: &[Place],
        work: impl AsyncFn(&Shot) -> anyhow::Result<T>,
    ) -> anyhow::Result<(Vec<Place>, Vec<T>)> {
        let (progress, mut gathered) = (counter(task, places.len() as u64), Vec::new());
        for of_video in places.chunk_by(|one, next| one.video == next.video) {
            let frames = of_video.iter().map(|place| FrameIndex(place.frame as u64));
            let results = self
                .survey
                .each(of_video[0].video, frames, &progress, async |_, shot| work(&shot).await)
                .await?;
            gathered
                .extend(of_video.iter().zip(results).filter_map(|(place, result)| Some((*place, result?))));
        }
        ensure!(!gathered.is_empty(), "no frame could be decoded");
        Ok(gathered.into_iter().unzip())
    }

    /// Scores every frame. The examples' features are known already.
    async fn assess<P: Panel>(
        &self,
        panel: &P,
        examples: &HashMap<Place, &P::Features>,
    ) -> anyhow::Result<Assessment> {
        let folds = Folds(self.truth);
        let both_scores = |place: Place, features: &P::Features| {
            [Folds::WHOLE, folds.stranger_to(place)].map(|member| panel.score(member, features))
        };
        let (mut own, mut held_out) = (Vec::new(), Vec::new());
        let progress = counter("Scoring", self.truth.in_use().map(|(_, labels)| labels.len() as u64).sum());
        for (video, labels) in self.truth.in_use() {
            let places = (0..labels.len()).map(|frame| Place { video, frame });
            let rest: Vec<Place> = places.clone().filter(|place| !examples.contains_key(place)).collect();
            progress.inc((labels.len() - rest.len()) as u64);
            let score = async |frame: FrameIndex, shot| {
                Ok(both_scores(Place { video, frame: frame.0 as usize }, &panel.features(&shot).await?))
            };
            let frames = rest.iter().map(|place| FrameIndex(place.frame as u64));
            let mut fresh = self.survey.each(video, frames, &progress, score).await?.into_iter();
            let scores: Vec<_> = places
                .map(|place| {
                    examples.get(&place).map(|it| both_scores(place, it)).or_else(|| fresh.next()?)
                })
                .collect();
            let Some(scores) = filled(&scores) else { continue };
            for (which, labelled) in [&mut own, &mut held_out].into_iter().enumerate() {
                let frames =
                    labels.iter().zip(&scores).map(|(label, scores)| (*label, scores[which])).collect();
                labelled.push(Labelled { interval: self.videos[video].interval(), frames });
            }
        }
        // A classifier is surer of its own examples than it will be of anything else.
        let fit = Fit::new(&held_out)?;
        let mut absent: Vec<f64> =
            held_out.iter().flat_map(|video| &video.frames).filter(|it| !it.0).map(|it| it.1.0).collect();
        absent.sort_unstable_by(f64::total_cmp);

        let of_label = |label: bool| examples.iter().filter(move |(place, _)| self.label(**place) == label);
        let right = |member_for: &dyn Fn(Place) -> usize| {
            [false, true].map(|label| {
                let right = of_label(label).filter(|(place, features)| {
                    (panel.score(member_for(**place), features).0 > panel.boundary().0) == label
                });
                right.count() as f64 / of_label(label).count() as f64
            })
        };
        Ok(Assessment {
            fit: if P::TRUSTS_ITS_OWN_EXAMPLES { fit.with_paper_from(&own) } else { fit },
            usual_absence: Score(absent[absent.len() / 2]),
            examples: [false, true].map(|label| of_label(label).count()),
            on_other_videos: (self.videos.len() > 1).then(|| right(&|place| folds.without_video(place))),
            on_other_stretches: right(&|place| folds.without_stretch(place)),
        })
    }
}
