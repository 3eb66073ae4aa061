//! Which frames are held out of which training.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::ensure;

use crate::labels::Truth;

const FOLDS: usize = 5;
/// With fewer videos than this, holding one out holds out a whole kind of scene.
const MANY_VIDEOS: usize = 10;
const TUNING_FOLDS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    pub video: usize,
    pub frame: usize,
}

/// One member of a panel learns from every example. Each other is kept from one fold, of videos or of stretches.
pub struct Folds<'a>(pub &'a Truth);

impl Folds<'_> {
    pub const WHOLE: usize = 0;
    pub const MEMBERS: usize = 1 + 2 * FOLDS;

    pub fn without_video(&self, place: Place) -> usize {
        1 + place.video % FOLDS
    }

    pub fn without_stretch(&self, Place { video, frame }: Place) -> usize {
        1 + FOLDS + (video + frame * 2 * FOLDS / self.0.videos[video].len()) % FOLDS
    }

    pub fn teaches(&self, place: Place, member: usize) -> bool {
        ![self.without_video(place), self.without_stretch(place)].contains(&member)
    }

    /// The member whose scores of this frame are most like those of footage to come.
    pub fn stranger_to(&self, place: Place) -> usize {
        if self.0.videos.len() < MANY_VIDEOS {
            self.without_stretch(place)
        } else {
            self.without_video(place)
        }
    }
}

/// The folds that an SVM is tuned on. Without any one of them there are still both labels, and some fold has both.
pub struct TuningFolds {
    pub count: usize,
    pub of_example: Vec<usize>,
    /// Not if a label is in only one video, which could not be held out.
    pub keep_videos_whole: bool,
}

impl TuningFolds {
    /// From each example's video and label, in the order of the footage.
    pub fn new(examples: &[(usize, bool)]) -> anyhow::Result<Self> {
        let (mut videos, mut totals) = (BTreeMap::<usize, [usize; 2]>::new(), [0; 2]);
        for &(video, label) in examples {
            videos.entry(video).or_default()[usize::from(label)] += 1;
            totals[usize::from(label)] += 1;
        }
        let [without, with] = totals;
        ensure!(
            with.min(without) >= TUNING_FOLDS,
            "an SVM is tuned on at least {TUNING_FOLDS} frames with the concept and {TUNING_FOLDS} without, and there are {with} and {without}"
        );
        let showing = [0, 1].map(|label| videos.values().filter(|counts| counts[label] > 0).count());
        if showing.contains(&1) {
            // Each label's frames in three runs, so that few have a neighbour in another fold.
            let mut seen = [0; 2];
            let run_of = |label: usize| {
                seen[label] += 1;
                (seen[label] - 1) * TUNING_FOLDS / totals[label]
            };
            let of_example = examples.iter().map(|example| usize::from(example.1)).map(run_of).collect();
            return Ok(Self { count: TUNING_FOLDS, of_example, keep_videos_whole: false });
        }

        // The label that fewer videos show is spread first, and the videos without it even out the other.
        let rare = usize::from(showing[1] <= showing[0]);
        let mut videos: Vec<_> = videos.into_iter().collect();
        videos.sort_by_key(|(_, counts)| Reverse((counts[rare], counts[1 - rare])));
        let (mut folds, mut fold_of) = (vec![[0; 2]; TUNING_FOLDS.min(videos.len())], BTreeMap::new());
        for (video, counts) in videos {
            let label = if counts[rare] > 0 { rare } else { 1 - rare };
            let fold =
                (0..folds.len()).min_by_key(|at| (folds[*at][label], folds[*at][1 - label])).unwrap_or(0);
            folds[fold] = [0, 1].map(|label| folds[fold][label] + counts[label]);
            fold_of.insert(video, fold);
        }
        let of_example = examples.iter().map(|example| fold_of[&example.0]).collect();
        Ok(Self { count: folds.len(), of_example, keep_videos_whole: true })
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(0), cases: 2000, ..ProptestConfig::default() })]

        #[test]
        fn tuning_folds_keep_videos_whole_wherever_both_labels_are_then_left_to_learn_from(
            videos in prop::collection::vec([0..2_usize, 0..2, 1..20, 1..20], 1..7),
        ) {
            let examples: Vec<(usize, bool)> = videos
                .iter()
                .enumerate()
                .flat_map(|(video, [a, b, c, d])| [vec![(video, false); a * c], vec![(video, true); b * d]].concat())
                .collect();
            let of = |label| examples.iter().filter(move |example| example.1 == label);
            let Ok(TuningFolds { count, of_example, keep_videos_whole }) = TuningFolds::new(&examples) else {
                prop_assert!(of(true).count().min(of(false).count()) < 3);
                return Ok(());
            };
            let distinct = |items: Vec<(usize, usize)>| BTreeSet::from_iter(items).len();
            let placed = || examples.iter().zip(of_example.iter().copied());
            let videos = distinct(examples.iter().map(|example| (example.0, 0)).collect());
            let can = [false, true].iter().all(|label| distinct(of(*label).map(|it| (it.0, 0)).collect()) > 1);
            prop_assert_eq!((keep_videos_whole, count), (can, if can { videos.min(3) } else { 3 }));
            prop_assert!(!can || distinct(placed().map(|(example, fold)| (example.0, fold)).collect()) == videos);
            prop_assert_eq!(distinct(placed().map(|(_, fold)| (fold, 0)).collect()), count);
            prop_assert!(distinct(placed().map(|(example, fold)| (fold, example.1.into())).collect()) > count);
            for label in [false, true] {
                prop_assert!(distinct(placed().filter(|it| it.0.1 == label).map(|it| (it.1, 0)).collect()) > 1);
            }
        }
    }
}
