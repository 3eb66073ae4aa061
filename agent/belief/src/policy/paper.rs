//! The published policy: two states, three score bins, and the least expected cross entropy.

use std::sync::Arc;

use framesift_proto::{FrameCount, FrameIndex, Seconds};

use super::quota::Sampler;
use super::{Score, Scores};
use crate::fit::PaperChain;
use crate::hmm::{Axis, Dynamics, Evidence, PerState, Transitions};
use crate::plan::{Loss, Objective, Planner, Precision};

/// The length of the paper's clips. Up to here the argmin is exact.
pub const CLIP_FRAMES: FrameCount = FrameCount(300);

impl PaperChain {
    pub fn dynamics(&self, step: Seconds) -> Dynamics<2> {
        Dynamics::new(
            self.initial.into(),
            Transitions::from_fn(|from, to| self.transition[from][to]),
            step,
            [false, true],
        )
    }

    pub fn likelihood(&self, bin: usize) -> PerState<2> {
        self.emission.map(|label| label[bin]).into()
    }

    pub fn planner(&self, dynamics: Arc<Dynamics<2>>, axis: Axis) -> Planner<2> {
        let precision = if axis.frames() <= CLIP_FRAMES { Precision::EXACT } else { Precision::FINE };
        let outcomes = [0, 1, 2].map(|bin| self.likelihood(bin)).into();
        Planner::new(dynamics, axis, Objective { outcomes, loss: Loss::CrossEntropy, precision })
    }
}

pub(super) struct Paper {
    pub chain: Arc<PaperChain>,
    pub planner: Planner<2>,
}

impl Sampler for Paper {
    fn choose(&mut self, scores: &Scores) -> Option<FrameIndex> {
        loop {
            let frame = self.planner.best()?.frame;
            if !scores.contains_key(&frame) {
                return Some(frame);
            }
            self.planner.record(frame, Evidence::Pending);
        }
    }

    fn observe(&mut self, frame: FrameIndex, score: Score, _: &Scores) {
        self.planner.record(frame, Evidence::Seen(self.chain.likelihood(self.chain.bin(score))));
    }

    fn probability(&self, frame: FrameIndex, _: &Scores) -> f64 {
        self.planner.chain().probability(frame)
    }
}
