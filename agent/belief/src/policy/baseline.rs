//! The baselines without an HMM. Both draw straight lines between calibrated scores.
//!
//! `uniform` is an even grid. `bisect`, after Seiden (Bang et al., VLDB 2023), spends 80% on an even
//! grid, and then in turn splits the largest jump and the longest gap.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use framesift_proto::{FrameCount, FrameIndex};

use super::quota::Sampler;
use super::{Score, Scores};
use crate::fit::Calibration;

pub(super) struct Baseline {
    calibration: Arc<Calibration>,
    frames: u64,
    /// The part of the grid that is still to be asked for, last first.
    grid: Vec<FrameIndex>,
    /// Runs of frames between neighbouring observations, by how far the probability jumps across
    /// them, and by length. Those that have been split since are dropped when they come up.
    jumps: BinaryHeap<(u64, Gap)>,
    gaps: BinaryHeap<Gap>,
    jump_is_next: bool,
}

/// Orders by length, and then the earlier first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Gap {
    frames: u64,
    first: Reverse<u64>,
}

impl Gap {
    fn middle_if_whole(self, scores: &Scores) -> Option<FrameIndex> {
        let first = self.first.0;
        let is_whole = scores.range(FrameIndex(first)..FrameIndex(first + self.frames)).next().is_none();
        is_whole.then_some(FrameIndex(first + (self.frames - 1) / 2))
    }
}

impl Baseline {
    pub fn uniform(calibration: Arc<Calibration>, quota: FrameCount, frames: FrameCount) -> Self {
        let middle =
            |cell: u64| (u128::from(2 * cell + 1) * u128::from(frames.0) / u128::from(2 * quota.0)) as u64;
        let mut cells: Vec<u64> = (0..quota.0).collect();
        // Coarse to fine, so that a search that is cut short has still seen the whole video.
        cells.sort_by_key(|cell| Reverse(cell.reverse_bits()));
        let grid = cells.into_iter().map(middle).map(FrameIndex).collect();
        Self {
            calibration,
            frames: frames.0,
            grid,
            jumps: BinaryHeap::new(),
            gaps: BinaryHeap::new(),
            jump_is_next: true,
        }
    }

    pub fn bisect(calibration: Arc<Calibration>, quota: FrameCount, frames: FrameCount) -> Self {
        // There is no jump without two frames.
        Self::uniform(calibration, FrameCount((quota.0 * 4 / 5).max(2)).min(quota), frames)
    }

    fn note_gaps_beside(&mut self, frame: FrameIndex, scores: &Scores) {
        let (before, after) =
            (scores.range(..frame).next_back(), scores.range(FrameIndex(frame.0 + 1)..).next());
        let sides = [
            (before.map_or(0, |(at, _)| at.0 + 1)..frame.0, before),
            (frame.0 + 1..after.map_or(self.frames, |(at, _)| at.0), after),
        ];
        for (frames, neighbour) in sides.into_iter().filter(|(frames, _)| !frames.is_empty()) {
            let gap = Gap { frames: frames.end - frames.start, first: Reverse(frames.start) };
            let ends = neighbour.and_then(|(_, score)| *score).zip(scores.get(&frame).copied().flatten());
            let jump = ends.map_or(0.0, |(one, other)| {
                (self.calibration.probability(one) - self.calibration.probability(other)).abs()
            });
            self.jumps.extend((jump > 0.0).then_some((jump.to_bits(), gap)));
            self.gaps.push(gap);
        }
    }
}

impl Sampler for Baseline {
    fn choose(&mut self, scores: &Scores) -> Option<FrameIndex> {
        let frame = std::iter::from_fn(|| self.grid.pop())
            .find(|frame| !scores.contains_key(frame))
            .or_else(|| {
                let mut jumps = std::iter::from_fn(|| self.jump_is_next.then(|| self.jumps.pop())?);
                let jump = jumps.find_map(|(_, gap)| gap.middle_if_whole(scores));
                self.jump_is_next = !self.jump_is_next;
                jump.or_else(|| {
                    std::iter::from_fn(|| self.gaps.pop()).find_map(|gap| gap.middle_if_whole(scores))
                })
            })?;
        self.note_gaps_beside(frame, scores);
        Some(frame)
    }

    fn observe(&mut self, frame: FrameIndex, _: Score, scores: &Scores) {
        self.note_gaps_beside(frame, scores);
    }

    fn probability(&self, frame: FrameIndex, scores: &Scores) -> f64 {
        let point = |(at, score): (&FrameIndex, &Option<Score>)| {
            Some((at.0, self.calibration.probability((*score)?)))
        };
        match (scores.range(..=frame).rev().find_map(point), scores.range(frame..).find_map(point)) {
            (Some((from, before)), Some((to, after))) if from < to => {
                before + (after - before) * (frame.0 - from) as f64 / (to - from) as f64
            }
            (Some((_, nearest)), _) | (_, Some((_, nearest))) => nearest,
            (None, None) => self.calibration.base_rate,
        }
    }
}
