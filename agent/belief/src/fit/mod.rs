//! What each policy learns from labelled footage.

mod baum_welch;
mod calibration;
mod paper;
mod start;

use framesift_proto::Seconds;
use serde::{Deserialize, Serialize};

pub use baum_welch::FittedChain;
pub use calibration::Calibration;
pub use paper::PaperChain;
pub(crate) use start::{STATES, is_positive};

use crate::Score;

/// A video with a label and a score for every frame.
#[derive(Clone, Debug)]
pub struct Labelled {
    pub interval: Seconds,
    pub frames: Vec<(bool, Score)>,
}

#[derive(Debug, thiserror::Error)]
#[error("every frame is labelled {0}; both kinds are needed")]
pub struct OneLabel(pub &'static str);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fit {
    /// The time that one step of either chain takes.
    pub step_s: Seconds,
    pub calibration: Calibration,
    pub paper: PaperChain,
    pub auto: FittedChain,
}

impl Fit {
    pub fn new(videos: &[Labelled]) -> Result<Self, OneLabel> {
        let mut intervals: Vec<f64> = videos.iter().map(|video| video.interval.0).collect();
        intervals.sort_unstable_by(f64::total_cmp);
        let step_s = Seconds(quantile(&intervals, 0.5).unwrap_or_default());
        let sequences = resampled(videos, step_s);
        for (label, other) in [(true, "absent"), (false, "present")] {
            if !sequences.iter().flatten().any(|frame| frame.0 == label) {
                return Err(OneLabel(other));
            }
        }
        let calibration = Calibration::new(videos.iter().flat_map(|video| video.frames.iter().copied()));
        Ok(Self {
            step_s,
            calibration,
            paper: PaperChain::new(&sequences),
            auto: FittedChain::new(&sequences),
        })
    }

    /// Fits the paper's chain to other scores of the same frames.
    pub fn with_paper_from(self, videos: &[Labelled]) -> Self {
        Self { paper: PaperChain::new(&resampled(videos, self.step_s)), ..self }
    }

    /// Whether it can be used without a panic or a NaN, which matters for one that was read from a file.
    pub fn is_sound(&self) -> bool {
        self.step_s.0 > 0.0 && self.calibration.is_sound() && self.paper.is_sound() && self.auto.is_sound()
    }
}

/// Labels and scores, one step apart.
type Sequence = Vec<(bool, Score)>;

fn resampled(videos: &[Labelled], step: Seconds) -> Vec<Sequence> {
    let each = videos.iter().filter(|video| !video.frames.is_empty()).map(|Labelled { interval, frames }| {
        let stride = step.0 / interval.0;
        let steps = (frames.len() as f64 / stride).round().max(1.0) as usize;
        (0..steps).map(|at| frames[(((at as f64 + 0.5) * stride) as usize).min(frames.len() - 1)]).collect()
    });
    each.collect()
}

fn sorted(scores: impl Iterator<Item = Score>) -> Vec<f64> {
    let mut scores: Vec<f64> = scores.map(|score| score.0).collect();
    scores.sort_unstable_by(f64::total_cmp);
    scores
}

fn quantile(sorted: &[f64], share: f64) -> Option<f64> {
    Some(sorted[(share * sorted.len().checked_sub(1)? as f64).round() as usize])
}

fn shares<const N: usize>(counts: [f64; N]) -> [f64; N] {
    let total: f64 = counts.iter().sum();
    counts.map(|count| count / total)
}

fn is_distribution(shares: &[f64]) -> bool {
    shares.iter().all(|share| *share > 0.0) && (shares.iter().sum::<f64>() - 1.0).abs() < 1e-6
}
