//! The model for a phrase or an example picture, where no labels exist to fit one.

use std::sync::Arc;

use framesift_proto::Seconds;

use super::auto::Model;
use super::durations::Durations;
use super::{Score, Scores, answered};
use crate::hmm::{Dynamics, Emission, PerState, Transitions};

/// In order:
/// - *quiet*: absent, and for a long time. It lets a dead camera give its budget to the others.
/// - *lull*: absent, between events.
/// - *lookalike*: absent, while something else raises the score. The scorer's errors persist here.
/// - *faint*: in view, but small or half hidden.
/// - *passing*: in plain view, for seconds.
/// - *staying*: in plain view, for minutes.
const STATES: usize = 6;
const POSITIVE: [bool; STATES] = [false, false, false, true, true, true];
const INITIAL: [f64; STATES] = [0.35, 0.3, 0.06, 0.04, 0.1, 0.15];
/// Mean and deviation of each state's score, in [`Scale::unit`]s from the cut.
const SCORES: [(f64, f64); STATES] =
    [(-3.5, 1.1), (-3.5, 1.1), (-0.9, 1.0), (0.2, 1.0), (2.6, 1.2), (2.6, 1.2)];
/// The share of scores that have nothing to do with the state. It caps what one frame can prove.
const OUTLIERS: f64 = 0.005;
/// Shorter than any state lasts at the quickest rates.
const STEP: Seconds = Seconds(0.01);

/// How a scorer's numbers are to be read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scale {
    /// With nothing else known, a score above this is more likely the thing than not.
    pub threshold: f64,
    /// About how much the score wanders while the scene stays as it is.
    pub unit: f64,
    /// How far a camera's own scores may move the cut from the threshold.
    pub lowest_cut: f64,
    pub highest_cut: f64,
}

impl Scale {
    /// The score that divides absent from present on one camera.
    ///
    /// It leaves the threshold only when the camera has shown both a resting score and one well
    /// above it and the threshold. So footage without the thing never drags the cut down to its own
    /// noise, and footage that always has it never pushes the cut up.
    fn cut(&self, scores: &Scores) -> f64 {
        let mut sorted: Vec<f64> = answered(scores).map(|(_, score)| score.0).collect();
        sorted.sort_unstable_by(f64::total_cmp);
        let Some(highest) = sorted.len().checked_sub(1) else { return self.threshold };
        let rest = sorted[highest / 10];
        let cut = self.cut_between(rest, sorted[highest - highest / 200]);
        // A moving camera's scores are one heap, whose ends part as looks are added. Its low end is no rest.
        let near =
            |score: f64| sorted.iter().filter(|other| (*other - score).abs() < self.unit / 2.0).count();
        if near(cut) > near(rest) { cut.min(self.threshold) } else { cut }
    }

    pub(crate) fn cut_between(&self, rest: f64, peak: f64) -> f64 {
        let trust = ((peak - self.threshold.max(rest + 2.0 * self.unit)) / (2.0 * self.unit)).clamp(0.0, 1.0);
        // Nearer the rest, because a thing at the edge of the picture scores far below its peak.
        let own = (rest + 0.4 * (peak - rest)).clamp(self.lowest_cut, self.highest_cut);
        self.threshold + trust * (own - self.threshold)
    }
}

/// Starts from what is usual, and learns each camera's resting score and how long events and the
/// lulls between them last.
#[derive(Clone)]
pub(super) struct Unlabelled {
    scale: Scale,
    emission: Emission<STATES>,
    cuts: Vec<f64>,
}

impl Unlabelled {
    pub fn new(scale: Scale) -> Self {
        Self { scale, emission: Emission::normal(3, SCORES, OUTLIERS), cuts: Vec::new() }
    }
}

impl Model<STATES> for Unlabelled {
    // Least for quiet: a camera that is soon held to be dead gets no looks to prove otherwise.
    const DOUBTS: &[f64] = &[1.0, 1.5, 1.5, 1.5, 1.5];
    const SPREAD: f64 = 0.5;

    fn dynamics(&self, durations: Durations) -> Dynamics<STATES> {
        let [quiet, lull, passing, staying, clear] = [0, 1, 2, 3, 4].map(|kind| durations.factor(kind));
        let unclear = 0.7 / clear;
        // Each state's mean stay in seconds, and the odds of where it leads.
        #[rustfmt::skip]
        let exits = [
            //                  quiet lull  lookalike       faint           passing staying
            (120.0 * quiet,    [0.0,  0.2,  0.4 * unclear,  0.05 * unclear, 0.3,    0.05]),
            (15.0 * lull,      [0.15, 0.0,  0.25 * unclear, 0.15 * unclear, 0.5,    0.05]),
            (4.0,              [0.75, 0.65, 0.0,            0.04,           0.06,   0.0]),
            (3.0,              [0.0,  0.4,  0.05,           0.0,            0.4,    0.15]),
            (5.0 * passing,    [0.3,  0.65, 0.05 * unclear, 0.2 * unclear,  0.0,    0.0]),
            (60.0 * staying,   [0.15, 0.45, 0.0,            0.5 * unclear,  0.0,    0.0]),
        ];
        let transitions = Transitions::from_fn(|from, to| {
            let (stay, odds) = exits[from];
            if from == to { 1.0 - STEP.0 / stay } else { STEP.0 / stay * odds[to] / odds.iter().sum::<f64>() }
        });
        Dynamics::new(INITIAL.into(), transitions, STEP, POSITIVE)
    }

    fn outcomes(&self) -> Arc<[PerState<STATES>]> {
        self.emission.outcomes().into()
    }

    fn likelihood(&self, video: usize, score: Score) -> PerState<STATES> {
        let cut = self.cuts.get(video).copied().unwrap_or(self.scale.threshold);
        self.emission.likelihood((score.0 - cut) / self.scale.unit)
    }

    fn revise(&mut self, video: usize, scores: &Scores) {
        self.cuts.resize(self.cuts.len().max(video + 1), self.scale.threshold);
        self.cuts[video] = self.scale.cut(scores);
    }
}

#[cfg(test)]
mod tests {
    use framesift_proto::FrameIndex;
    use rand::rngs::StdRng;
    use rand::{Rng, SeedableRng};

    use super::*;

    /// Of 200 scores that lie around these in turn, with a deviation of 0.8.
    fn cut(levels: &[f64], seed: u64) -> f64 {
        let mut random = StdRng::seed_from_u64(seed);
        let mut noise = || (0..8).map(|_| random.random_range(-0.49..0.49)).sum::<f64>();
        let scores = levels.iter().cycle().map(|level| Some(Score(level + noise())));
        let scale = Scale { threshold: 4.0, unit: 1.0, lowest_cut: 3.0, highest_cut: 5.5 };
        scale.cut(&(0..200).map(FrameIndex).zip(scores).collect())
    }

    #[test]
    fn the_cut_rises_between_two_heaps_of_scores_and_not_into_one() {
        for seed in 0..20 {
            assert_eq!(cut(&[5.0], seed), 4.0);
            assert!(cut(&[3.5, 9.0], seed) > 5.0);
        }
    }
}
