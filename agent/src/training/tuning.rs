//! Chooses an SVM's feature sets, cost and kernel width by cross-validation.

use framesift_vision::{Distances, Gram, VisionError, side_by_side};

use super::folds::TuningFolds;
use crate::evaluation::precision_of_scores;

/// Feature sets are compared at the first of each.
const COSTS: [f64; 4] = [4.0, 1.0, 16.0, 64.0];
const SHARPNESSES: [f32; 4] = [1.0, 0.5, 2.0, 4.0];
/// Each further set slows every search, so it has to add this much average precision.
const LEAST_GAIN: f64 = 0.002;

#[derive(Clone, Debug)]
pub struct Settings {
    /// In the order in which they were chosen.
    pub sets: Vec<usize>,
    pub cost: f64,
    /// The kernel is exp(-this) between examples that are the mean distance apart.
    pub sharpness: f32,
}

impl Settings {
    /// Of each chosen set's distances. They count alike.
    pub fn weights(&self, distances: &[Distances]) -> impl Iterator<Item = f32> {
        self.sets.iter().map(|set| self.sharpness / self.sets.len() as f32 / distances[*set].mean)
    }

    pub fn gram(&self, distances: &[Distances]) -> Gram {
        Gram::new(
            &self.sets.iter().map(|set| &distances[*set]).zip(self.weights(distances)).collect::<Vec<_>>(),
        )
    }
}

pub struct Trial {
    pub settings: Settings,
    /// Each example's label, and its margin when its fold is held out.
    pub held_out: Vec<(bool, f64)>,
    /// The mean over the folds that have both labels.
    pub precision: f64,
}

impl Trial {
    fn run(settings: Settings, distances: &[Distances], labels: &[bool], folds: &TuningFolds) -> Self {
        let gram = settings.gram(distances);
        let examples = || labels.iter().copied().zip(folds.of_example.iter().copied());
        let without = |held: usize| {
            let taught: Vec<_> = examples().map(|(label, fold)| (fold != held).then_some(label)).collect();
            gram.train(&taught, settings.cost)
        };
        let machines: Vec<_> = (0..folds.count).map(without).collect();
        let held_out: Vec<_> = examples()
            .enumerate()
            .map(|(at, (label, fold))| (label, machines[fold].margin(gram.row(at))))
            .collect();

        let precision_in = |held: usize| {
            let fold = held_out.iter().zip(&folds.of_example).filter(|(_, fold)| **fold == held);
            precision_of_scores(fold.map(|(example, _)| *example))
        };
        let each: Vec<f64> = (0..folds.count).filter_map(precision_in).collect();
        Self { settings, precision: each.iter().sum::<f64>() / each.len() as f64, held_out }
    }

    /// It decides between trials that rank equally well, as all do on an easy concept.
    fn hinge_loss(&self) -> f64 {
        self.held_out
            .iter()
            .map(|(label, margin)| (1.0 - if *label { *margin } else { -margin }).max(0.0))
            .sum()
    }
}

/// Sequential forward selection over one set or more, and then a grid. It blocks.
pub fn tune(distances: &[Distances], labels: &[bool], folds: &TuningFolds) -> Result<Trial, VisionError> {
    let best_of = |candidates: Vec<Settings>| {
        let trials = side_by_side(candidates, |settings| Ok(Trial::run(settings, distances, labels, folds)))?;
        Ok::<_, VisionError>(trials.into_iter().min_by(|one, other| {
            other.precision.total_cmp(&one.precision).then(one.hinge_loss().total_cmp(&other.hinge_loss()))
        }))
    };
    let (mut sets, mut precision) = (Vec::new(), f64::MIN);
    loop {
        let with =
            |set| Settings { sets: [&sets[..], &[set]].concat(), cost: COSTS[0], sharpness: SHARPNESSES[0] };
        match best_of((0..distances.len()).filter(|set| !sets.contains(set)).map(with).collect())? {
            Some(best) if best.precision >= precision + LEAST_GAIN => {
                (sets, precision) = (best.settings.sets, best.precision);
            }
            _ => break,
        }
    }
    let grid =
        COSTS.map(|cost| SHARPNESSES.map(|sharpness| Settings { sets: sets.clone(), cost, sharpness }));
    Ok(best_of(grid.concat())?.expect("the grid is not empty"))
}

#[cfg(test)]
mod tests {
    use framesift_vision::{Backend, FeatureSet, Network, Signature};
    use rand::rngs::StdRng;
    use rand::{Rng, SeedableRng};

    use super::*;

    /// Of the four sets, two each see half of the concept. One is noise, and one gives away which run of frames
    /// an example is in, which tells its label to any fold that shares its video.
    #[test]
    fn sets_that_complement_each_other_are_chosen_and_one_that_only_knows_the_videos_is_not() {
        let mut random = StdRng::seed_from_u64(3);
        let runs: Vec<usize> = (0..120).map(|example| example / 5).collect();
        let labels: Vec<bool> = runs.iter().map(|run| run % 2 == 1).collect();
        let clues: [fn(usize) -> usize; 4] =
            [|run| run, |run| usize::from(run % 4 == 1), |_| 0, |run| usize::from(run % 4 == 3)];
        let distances = clues.map(|clue| {
            let signature = |run: &usize| {
                let number = |at| f32::from(at == clue(*run)) + random.random_range(-0.1..0.1);
                Signature::new(&(0..24).map(number).collect::<Vec<_>>())
            };
            let signatures: Vec<_> = runs.iter().map(signature).collect();
            Distances::among(&FeatureSet::Embedding(Network::Siglip), &signatures, Backend::CPU).unwrap()
        });

        let examples: Vec<_> = runs.iter().map(|run| run / 4).zip(labels.iter().copied()).collect();
        let Trial { mut settings, precision, .. } =
            tune(&distances, &labels, &TuningFolds::new(&examples).unwrap()).unwrap();
        settings.sets.sort_unstable();
        assert_eq!((settings.sets, precision), (vec![1, 3], 1.0));

        let of_example = (0..120).map(|example| example % 3).collect();
        let careless = TuningFolds { count: 3, of_example, keep_videos_whole: false };
        assert_eq!(tune(&distances, &labels, &careless).unwrap().settings.sets, [0]);
    }
}
