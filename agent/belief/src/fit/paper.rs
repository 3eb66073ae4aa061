use framesift_proto::Seconds;
use serde::{Deserialize, Serialize};

use super::{Sequence, is_distribution, shares, sorted};
use crate::Score;
use crate::policy::Scale;

/// Added to every count, so that nothing that the footage lacks is held impossible.
const UNSEEN: f64 = 1e-3;

/// The paper's model, section 4.2: two states, and scores in three equally likely bins.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PaperChain {
    /// The paper does not say. This is each label's share of the frames.
    pub initial: [f64; 2],
    pub transition: [[f64; 2]; 2],
    /// For each label, the share of each bin.
    pub emission: [[f64; 3]; 2],
    /// The least score of the second bin, and of the third.
    pub bin_edges: [f64; 2],
}

impl PaperChain {
    /// As the paper does, from only the videos that have a positive frame.
    pub(super) fn new(sequences: &[Sequence]) -> Self {
        let used = || sequences.iter().filter(|sequence| sequence.iter().any(|frame| frame.0));
        let scores = sorted(used().flatten().map(|frame| frame.1));
        // Tied scores cannot be parted, so each edge goes to the step between scores that is nearest its share.
        let steps = || (1..scores.len()).filter(|at| scores[at - 1] < scores[*at]);
        let bin_edges = [1, 2].map(|thirds| {
            steps().min_by_key(|at| (3 * at).abs_diff(thirds * scores.len())).map_or(0.0, |at| scores[at])
        });
        let mut counts = Self {
            initial: [UNSEEN; 2],
            transition: [[UNSEEN; 2]; 2],
            emission: [[UNSEEN; 3]; 2],
            bin_edges,
        };
        for pair in used().flat_map(|sequence| sequence.windows(2)) {
            counts.transition[usize::from(pair[0].0)][usize::from(pair[1].0)] += 1.0;
        }
        for &(label, score) in used().flatten() {
            counts.initial[usize::from(label)] += 1.0;
            counts.emission[usize::from(label)][counts.bin(score)] += 1.0;
        }
        Self {
            initial: shares(counts.initial),
            transition: counts.transition.map(shares),
            emission: counts.emission.map(shares),
            bin_edges,
        }
    }

    /// Without labels: events of 10 s, 30 s apart, and a middle bin around the threshold. Also returns the step.
    pub(crate) fn assumed(Scale { threshold, unit, .. }: Scale) -> (Self, Seconds) {
        let step = Seconds(0.01);
        let (arrives, leaves) = (step.0 / 30.0, step.0 / 10.0);
        let chain = Self {
            initial: [0.75, 0.25],
            transition: [[1.0 - arrives, arrives], [leaves, 1.0 - leaves]],
            emission: [[0.9, 0.09, 0.01], [0.03, 0.12, 0.85]],
            bin_edges: [threshold - unit, threshold + unit / 2.0],
        };
        (chain, step)
    }

    pub fn bin(&self, score: Score) -> usize {
        self.bin_edges.iter().filter(|edge| score.0 >= **edge).count()
    }

    pub(super) fn is_sound(&self) -> bool {
        let rows = self.transition.iter().map(|row| &row[..]).chain(self.emission.iter().map(|row| &row[..]));
        rows.chain([&self.initial[..]]).all(is_distribution)
    }
}
