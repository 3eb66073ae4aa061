use framesift_proto::{FrameCount, FrameIndex, FrameRange};

use crate::plan::quadrature::Grain;
use crate::policy::{Policy, answered};

/// Between two observations belief is smooth, so this many probes see every turn of it.
const PROBES: Grain = Grain { smallest: 2, growth: 1.0 };

/// Frames in which the thing is more likely in view than not.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Hit {
    pub frames: FrameRange,
    /// The probability at its surest frame, and so at least the chance that the range is no false alarm.
    pub confidence: f64,
    /// The fetched frame in it with the highest score.
    pub best_frame: FrameIndex,
}

/// What a policy believes about one video.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Summary {
    pub hits: Vec<Hit>,
}

impl Summary {
    /// Takes time in proportion to the observations, not the frames.
    pub fn of(policy: &dyn Policy, video: usize, frames: FrameCount) -> Self {
        let probability = |frame: u64| policy.probability(video, FrameIndex(frame));
        let mut hits = Vec::new();
        let mut close = |first: u64, last: u64, confidence: f64| {
            let frames = FrameRange::new(first, last);
            let inside = policy.scores(video).range(frames.first_frame..=frames.last_frame);
            let best = inside
                .filter_map(|(frame, score)| Some((*frame, (*score)?)))
                .max_by(|a, b| a.1.0.total_cmp(&b.1.0));
            // A range that no fetched frame supports is the prior speaking, not a find.
            hits.extend(best.map(|(best_frame, _)| Hit { frames, confidence, best_frame }));
        };

        let (mut open, mut previous): (Option<(u64, f64)>, Option<u64>) = (None, None);
        for frame in probes(policy, video, frames) {
            let p = probability(frame);
            let crossing = || {
                previous.map_or(frame, |before| {
                    first_of(before, frame, |at| (probability(at) > 0.5) == (p > 0.5))
                })
            };
            open = match (open, p > 0.5) {
                (None, false) => None,
                (None, true) => Some((crossing(), p)),
                (Some((first, peak)), true) => Some((first, peak.max(p))),
                (Some((first, peak)), false) => {
                    close(first, crossing() - 1, peak);
                    None
                }
            };
            previous = Some(frame);
        }
        if let Some((first, peak)) = open {
            close(first, frames.0 - 1, peak);
        }
        Self { hits }
    }
}

/// The highest probability in each of `cells` equal parts of a video, so that no hit is too short to show.
pub fn strip(policy: &dyn Policy, video: usize, frames: FrameCount, cells: u64) -> Vec<f64> {
    let cell = |at: u64| {
        let first = at * frames.0 / cells;
        let last = ((at + 1) * frames.0 / cells).saturating_sub(1).max(first);
        let asked = policy.scores(video).range(FrameIndex(first)..=FrameIndex(last)).map(|(frame, _)| *frame);
        asked
            .chain([FrameIndex(first.midpoint(last))])
            .map(|frame| policy.probability(video, frame))
            .fold(0.0, f64::max)
    };
    (0..cells).map(cell).collect()
}

/// Every observed frame, both ends of the video, and a few frames between them, ascending.
fn probes(policy: &dyn Policy, video: usize, frames: FrameCount) -> impl Iterator<Item = u64> {
    let mut start = 0;
    let ends = answered(policy.scores(video)).map(|(frame, _)| frame.0 + 1).chain([frames.0]);
    ends.flat_map(move |end| {
        let first = std::mem::replace(&mut start, end);
        PROBES.offsets(end - first).into_iter().map(move |offset| first + offset)
    })
}

/// The first frame after `low` that `holds`, given that `low` does not and `high` does.
fn first_of(mut low: u64, mut high: u64, holds: impl Fn(u64) -> bool) -> u64 {
    while high - low > 1 {
        let middle = low.midpoint(high);
        if holds(middle) { high = middle } else { low = middle }
    }
    high
}
