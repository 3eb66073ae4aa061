//! Regular keyframes in few numbers.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::FrameIndex;

/// `count` frames, `step` apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Stride {
    pub first_frame: FrameIndex,
    pub step: u64,
    pub count: u64,
}

impl Stride {
    /// Packs ascending frames.
    pub fn pack(frames: impl IntoIterator<Item = FrameIndex>) -> Vec<Self> {
        Self::joined(frames.into_iter().map(|first_frame| Self { first_frame, step: 1, count: 1 }))
    }

    /// Joins ascending strides wherever one carries on another.
    pub fn joined(strides: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let mut joined: Vec<Self> = Vec::new();
        for next in strides {
            let carried_on = joined.last().and_then(|last| {
                let step = next.first_frame.0 - (last.first_frame.0 + last.step * (last.count - 1));
                let keeps = |stride: &Self| stride.count == 1 || stride.step == step;
                (keeps(last) && keeps(&next)).then_some(Self {
                    step,
                    count: last.count + next.count,
                    ..*last
                })
            });
            joined.truncate(joined.len() - usize::from(carried_on.is_some()));
            joined.push(carried_on.unwrap_or(next));
        }
        joined
    }

    pub(super) fn within(&self, frames: &Range<FrameIndex>) -> Option<Self> {
        let before = |frame: FrameIndex| {
            frame.0.saturating_sub(self.first_frame.0).div_ceil(self.step.max(1)).min(self.count)
        };
        let count = before(frames.end).checked_sub(before(frames.start)).filter(|count| *count > 0)?;
        Some(Self {
            first_frame: FrameIndex(
                self.first_frame.0.saturating_add(self.step.saturating_mul(before(frames.start))),
            ),
            count,
            ..*self
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn regular_keyframes_pack_into_strides() {
        let strides = Stride::pack([0, 25, 50, 60, 85, 110, 111].map(FrameIndex));
        let packed: Vec<_> = strides.iter().map(|s| (s.first_frame.0, s.step, s.count)).collect();
        assert_eq!(packed, [(0, 25, 3), (60, 25, 3), (111, 1, 1)]);
    }
}
