use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{FrameCount, FrameIndex, FrameRange, Seconds};

/// A pause in the frames is a gap in the recording when it is longer than this and than
/// `GAP_INTERVALS` frames on either side of it.
const GAP_SECONDS: f64 = 2.0;
const GAP_INTERVALS: f64 = 10.0;

/// Evenly spaced frames. The last one lasts until `end_s`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Span {
    pub first_frame: FrameIndex,
    pub frames: FrameCount,
    pub start_s: Seconds,
    pub end_s: Seconds,
}

impl Span {
    pub fn interval(&self) -> Seconds {
        Seconds((self.end_s - self.start_s).0 / self.frames.0 as f64)
    }

    /// The frame after this span's last.
    pub fn end_frame(&self) -> FrameIndex {
        FrameIndex(self.first_frame.0.saturating_add(self.frames.0))
    }

    fn time_of(&self, frame: u64) -> Seconds {
        (self.start_s + Seconds((frame - self.first_frame.0) as f64 * self.interval().0)).rounded()
    }
}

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
        let mut strides: Vec<Self> = Vec::new();
        for frame in frames {
            match strides.last_mut() {
                Some(last) if last.count == 1 => (last.step, last.count) = (frame.0 - last.first_frame.0, 2),
                Some(last) if last.first_frame.0 + last.step * last.count == frame.0 => last.count += 1,
                _ => strides.push(Self { first_frame: frame, step: 1, count: 1 }),
            }
        }
        strides
    }
}

/// When each frame of a video was recorded.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Timeline {
    /// In order, with no frame missing between them.
    pub spans: Vec<Span>,
    /// Stretches between spans when nothing was recorded, as `[from, to]`.
    #[schema(value_type = Vec<Vec<f64>>)]
    pub gaps: Vec<[Seconds; 2]>,
    /// The frames that are quickest to serve. Left out when they do not fit `max_bytes`.
    pub keyframes: Vec<Stride>,
    /// No frame's time is further than this from where its span puts it.
    pub tolerance_s: Seconds,
}

impl Timeline {
    pub fn even(frames: FrameCount, duration: Seconds) -> Self {
        let span = Span { first_frame: FrameIndex(0), frames, start_s: Seconds(0.0), end_s: duration };
        Self { spans: vec![span], ..Self::default() }
    }

    /// Few spans that put each frame within `tolerance` of its time. `times` ascends, and has one
    /// more entry than there are frames: the end of the last one.
    pub fn fit(first_frame: FrameIndex, times: &[Seconds], tolerance: Seconds) -> Self {
        let mut timeline = Self { tolerance_s: tolerance.rounded(), ..Self::default() };
        let mut start = 0;
        while start + 1 < times.len() {
            let (frames, end_s) = longest_span(times, start, tolerance.0);
            timeline.spans.push(Span {
                first_frame: FrameIndex(first_frame.0 + start as u64),
                frames: FrameCount(frames as u64),
                start_s: times[start].rounded(),
                end_s: end_s.rounded(),
            });
            start += frames;
            if end_s < times[start] {
                timeline.gaps.push([end_s.rounded(), times[start].rounded()]);
            }
        }
        timeline
    }

    /// Whether this describes frames 0 to `frames` in order, as a reply from a sound server does.
    pub fn covers(&self, frames: FrameCount) -> bool {
        let mut next = (FrameIndex(0), Seconds(0.0));
        self.spans.iter().all(|span| {
            let follows = span.first_frame == next.0 && next.1 <= span.start_s;
            next = (span.end_frame(), span.end_s);
            follows && span.frames.0 > 0 && span.start_s <= span.end_s && span.end_s.0 < 1e11
        }) && next.0.0 == frames.0
            && frames.0 > 0
    }

    pub fn frames(&self) -> FrameCount {
        FrameCount(self.spans.last().map_or(0, |span| span.end_frame().0))
    }

    /// From the start of its first frame to the end of its last, less any time without frames.
    pub fn length_of(&self, range: FrameRange) -> Seconds {
        let from = self.spans.partition_point(|span| span.end_frame() <= range.first_frame);
        let touched = self.spans[from..].iter().take_while(|span| span.first_frame <= range.last_frame);
        let inside = |span: &Span| {
            range.overlap(FrameRange::new(span.first_frame.0, span.end_frame().0 - 1)).0 as f64
                * span.interval().0
        };
        Seconds(touched.map(inside).sum())
    }

    fn span_of(&self, frame: FrameIndex) -> &Span {
        &self.spans[self.spans.partition_point(|span| span.first_frame <= frame).saturating_sub(1)]
    }

    pub fn start_of(&self, frame: FrameIndex) -> Seconds {
        self.span_of(frame).time_of(frame.0)
    }

    pub fn end_of(&self, frame: FrameIndex) -> Seconds {
        self.span_of(frame).time_of(frame.0 + 1)
    }

    /// The first frame that starts at `time` or later; the frame count if none does.
    pub fn first_from(&self, time: Seconds) -> FrameIndex {
        let Some(span) = self.spans.get(self.spans.partition_point(|span| span.end_s <= time)) else {
            return FrameIndex(self.frames().0);
        };
        // Times are typed to the millisecond, so half of one late still means this frame.
        let offset = (((time - span.start_s).0 - 5e-4) / span.interval().0).ceil().max(0.0) as u64;
        FrameIndex(span.first_frame.0 + offset.min(span.frames.0))
    }
}

/// How many frames from `start` one span can hold, and when it ends.
fn longest_span(times: &[Seconds], start: usize, tolerance: f64) -> (usize, Seconds) {
    // The intervals that would put every frame so far within tolerance.
    let (mut least, mut most) = (0.0_f64, f64::INFINITY);
    let mut best = (1, times[start + 1]);
    for frames in 1..times.len() - start {
        let last = start + frames - 1;
        let end = usual_interval_at_gap(times, last).map_or(times[last + 1], |usual| times[last] + usual);
        let length = (end - times[start]).0;
        if (least..=most).contains(&(length / frames as f64)) {
            best = (frames, end);
        }
        least = least.max((length - tolerance) / frames as f64);
        most = most.min((length + tolerance) / frames as f64);
        if least > most || end < times[last + 1] {
            break;
        }
    }
    best
}

/// How long a frame usually lasts here, if the recording stops after `frame`.
fn usual_interval_at_gap(times: &[Seconds], frame: usize) -> Option<Seconds> {
    let interval = |at: usize| times.get(at + 1).map(|next| (*next - times[at]).0);
    let pause = interval(frame)?;
    let after = interval(frame + 1)?;
    let before = frame.checked_sub(1).and_then(interval).unwrap_or(after);
    (pause > GAP_SECONDS.max(GAP_INTERVALS * before.max(after))).then_some(Seconds(before))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn times(intervals: impl IntoIterator<Item = f64>) -> Vec<Seconds> {
        let ends = intervals.into_iter().scan(0.0, |time, interval| {
            *time += interval;
            Some(Seconds(*time))
        });
        std::iter::once(Seconds(0.0)).chain(ends).collect()
    }

    #[test]
    fn times_rounded_to_milliseconds_are_one_span() {
        let times: Vec<_> =
            (0..=9000).map(|n| Seconds((f64::from(n) * 1001.0 / 30.0).round() / 1e3)).collect();
        assert_eq!(Timeline::fit(FrameIndex(0), &times, Seconds(0.008)).spans.len(), 1);
    }

    #[test]
    fn a_long_pause_is_a_gap() {
        let times = times([0.1; 9].into_iter().chain([60.1]).chain([0.1; 10]));
        let timeline = Timeline::fit(FrameIndex(0), &times, Seconds(0.02));
        assert_eq!(timeline.gaps, [[Seconds(1.0), Seconds(61.0)]]);
        assert_eq!(timeline.end_of(FrameIndex(9)), Seconds(1.0));
        assert_eq!(timeline.first_from(Seconds(30.0)), FrameIndex(10));
        assert_eq!(timeline.first_from(Seconds(99.0)), FrameIndex(20));
    }

    #[test]
    fn regular_keyframes_pack_into_strides() {
        let strides = Stride::pack([0, 25, 50, 60, 85, 110, 111].map(FrameIndex));
        let packed: Vec<_> = strides.iter().map(|s| (s.first_frame.0, s.step, s.count)).collect();
        assert_eq!(packed, [(0, 25, 3), (60, 25, 3), (111, 1, 1)]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn every_frame_stays_within_tolerance(
            intervals in prop::collection::vec(prop_oneof![8 => Just(0.04), 3 => 0.03..0.05, 1 => 0.0..9.0], 1..200),
            tolerance in 0.0..0.5,
        ) {
            let times = times(intervals.iter().copied());
            let timeline = Timeline::fit(FrameIndex(0), &times, Seconds(tolerance));
            prop_assert!(timeline.covers(FrameCount(intervals.len() as u64)));
            for (frame, time) in times[..intervals.len()].iter().enumerate() {
                prop_assert!((timeline.start_of(FrameIndex(frame as u64)) - *time).0.abs() <= tolerance + 2e-6);
            }
        }
    }
}
