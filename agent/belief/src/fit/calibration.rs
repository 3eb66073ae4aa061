use serde::{Deserialize, Serialize};

use crate::Score;
use crate::hmm::bracket;
use crate::policy::Scale;

/// From a score to the share of such frames that are positive, by isotonic regression.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Calibration {
    scores: Vec<f64>,
    probabilities: Vec<f64>,
    /// The share of all frames that are positive.
    pub base_rate: f64,
}

/// Frames of neighbouring scores that are given one probability.
#[derive(Clone, Copy)]
struct Pool {
    scores: [f64; 2],
    positive: f64,
    frames: f64,
}

impl Calibration {
    pub(super) fn new(frames: impl Iterator<Item = (bool, Score)>) -> Self {
        let mut frames: Vec<_> = frames.collect();
        frames.sort_unstable_by(|one, other| one.1.0.total_cmp(&other.1.0));
        let mut pools: Vec<Pool> = Vec::new();
        for tied in frames.chunk_by(|one, other| one.1 == other.1) {
            let positive = tied.iter().filter(|frame| frame.0).count() as f64;
            let mut pool = Pool { scores: [tied[0].1.0; 2], positive, frames: tied.len() as f64 };
            while let Some(lower) =
                pools.pop_if(|lower| lower.positive * pool.frames >= pool.positive * lower.frames)
            {
                let scores = [lower.scores[0], pool.scores[1]];
                pool = Pool {
                    scores,
                    positive: lower.positive + pool.positive,
                    frames: lower.frames + pool.frames,
                };
            }
            pools.push(pool);
        }
        let mut points: Vec<_> = pools
            .iter()
            .flat_map(|pool| pool.scores.map(|score| (score, pool.positive / pool.frames)))
            .collect();
        points.dedup();
        let (scores, probabilities) = points.into_iter().unzip();
        Self {
            scores,
            probabilities,
            base_rate: pools.iter().map(|pool| pool.positive).sum::<f64>() / frames.len() as f64,
        }
    }

    /// Without labels: a logistic curve through the threshold.
    pub(crate) fn assumed(scale: Scale) -> Self {
        let units = (-8..=8).map(|half| f64::from(half) / 2.0);
        let point = |units: f64| (scale.threshold + units * scale.unit, 1.0 / (1.0 + (-2.0 * units).exp()));
        let (scores, probabilities) = units.map(point).unzip();
        Self { scores, probabilities, base_rate: 0.25 }
    }

    pub fn probability(&self, score: Score) -> f64 {
        let (below, above, share) = bracket(&self.scores, score.0);
        self.probabilities[below] + share * (self.probabilities[above] - self.probabilities[below])
    }

    /// The score above which most frames are positive.
    pub(crate) fn even_odds(&self) -> f64 {
        let (below, above, share) = bracket(&self.probabilities, 0.5);
        self.scores[below] + share * (self.scores[above] - self.scores[below])
    }

    pub(super) fn is_sound(&self) -> bool {
        let in_range = self.probabilities.iter().chain([&self.base_rate]).all(|p| (0.0..=1.0).contains(p));
        in_range
            && !self.scores.is_empty()
            && self.scores.len() == self.probabilities.len()
            && self.scores.is_sorted()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scores_that_break_the_order_are_pooled() {
        let frames = [(false, 1.0), (true, 2.0), (false, 3.0), (false, 3.0), (true, 5.0)];
        let calibration = Calibration::new(frames.into_iter().map(|(label, score)| (label, Score(score))));
        let expected = [(0.0, 0.0), (2.5, 1.0 / 3.0), (4.0, 2.0 / 3.0), (9.0, 1.0)];
        assert!(expected.iter().all(|(score, p)| (calibration.probability(Score(*score)) - p).abs() < 1e-12));
        assert!((calibration.even_odds() - 3.5).abs() < 1e-12);
    }
}
