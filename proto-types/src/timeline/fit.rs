//! Few spans for the times of many frames.

use super::{Span, Timeline, gaps_between};
use crate::{FrameCount, FrameIndex, Seconds};

/// A pause in the frames is a gap in the recording when it is longer than this and than
/// `GAP_INTERVALS` frames on either side of it.
const GAP_SECONDS: f64 = 2.0;
const GAP_INTERVALS: f64 = 10.0;

impl Timeline {
    /// Few spans that put each frame within `tolerance` of its time. `times` ascends, and has one
    /// more entry than there are frames: the end of the last one.
    pub fn fit(times: &[Seconds], tolerance: Seconds) -> Self {
        let each = (0..times.len().saturating_sub(1)).map(|frame| Span {
            first_frame: FrameIndex(frame as u64),
            frames: FrameCount(1),
            start_s: times[frame],
            end_s: usual_interval_at_gap(times, frame).map_or(times[frame + 1], |usual| times[frame] + usual),
        });
        Self { spans: each.collect(), ..Self::default() }.loosened(tolerance)
    }

    /// With spans joined wherever that moves no frame, and no end of a span, by more than `by`.
    pub fn loosened(self, by: Seconds) -> Self {
        let (mut spans, mut rest) = (Vec::new(), self.spans.as_slice());
        while !rest.is_empty() {
            let joined;
            (joined, rest) = rest.split_at(joinable(rest, by.0));
            let (first, last) = (joined[0], joined[joined.len() - 1]);
            let frames = FrameCount(last.end_frame().0 - first.first_frame.0);
            spans.push(Span {
                frames,
                start_s: first.start_s.rounded(),
                end_s: last.end_s.rounded(),
                ..first
            });
        }
        Self { gaps: gaps_between(&spans), spans, tolerance_s: (self.tolerance_s + by).rounded(), ..self }
    }
}

/// How many spans from the first can be one.
fn joinable(spans: &[Span], tolerance: f64) -> usize {
    // The intervals that would keep every end so far within tolerance.
    let (mut least, mut most, mut best) = (0.0_f64, f64::INFINITY, 1);
    let origin = spans[0];
    let interval = |frame: FrameIndex, time: Seconds, error: f64| {
        ((time - origin.start_s).0 + error) / (frame.0 - origin.first_frame.0) as f64
    };
    for (count, pair) in (2..).zip(spans.windows(2)) {
        let joint = pair[1].first_frame;
        least = least.max(interval(joint, pair[1].start_s, -tolerance));
        most = most.min(interval(joint, pair[0].end_s, tolerance));
        if least > most {
            break;
        }
        if (least..=most).contains(&interval(pair[1].end_frame(), pair[1].end_s, 0.0)) {
            best = count;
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
        assert_eq!(Timeline::fit(&times, Seconds(0.008)).spans.len(), 1);
    }

    #[test]
    fn a_long_pause_is_a_gap() {
        let times = times([0.1; 9].into_iter().chain([60.1]).chain([0.1; 10]));
        let timeline = Timeline::fit(&times, Seconds(0.02));
        assert_eq!(timeline.gaps, [[Seconds(1.0), Seconds(61.0)]]);
        assert_eq!(timeline.end_of(FrameIndex(9)), Seconds(1.0));
        assert_eq!(timeline.first_from(Seconds(30.0)), FrameIndex(10));
        assert_eq!(timeline.first_from(Seconds(99.0)), FrameIndex(20));
        assert_eq!(
            [0.94, 30.0, 61.0].map(|time| timeline.frame_near(Seconds(time))),
            [Some(FrameIndex(9)), None, Some(FrameIndex(10))]
        );
        let halves = [0..7, 7..20].map(|half| timeline.window(FrameIndex(half.start)..FrameIndex(half.end)));
        let joined = halves[0].clone().followed_by(halves[1].clone());
        assert!(
            joined.gaps == timeline.gaps
                && joined.start_of(FrameIndex(19)) == timeline.start_of(FrameIndex(19))
        );
        let (first, part) = timeline.window(FrameIndex(8)..FrameIndex(12)).renumbered();
        assert_eq!(
            (first, part.start_of(FrameIndex(0)), part.end()),
            (FrameIndex(8), Seconds(0.8), Seconds(61.2))
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn every_frame_stays_within_tolerance(
            intervals in prop::collection::vec(prop_oneof![8 => Just(0.04), 3 => 0.03..0.05, 1 => 0.0..9.0], 1..200),
            tolerance in 0.0..0.5,
        ) {
            let times = times(intervals.iter().copied());
            let timeline = Timeline::fit(&times, Seconds(tolerance));
            prop_assert!(timeline.is_sound() && timeline.frames().0 == intervals.len() as u64);
            for (frame, time) in times[..intervals.len()].iter().enumerate() {
                prop_assert!((timeline.start_of(FrameIndex(frame as u64)) - *time).0.abs() <= tolerance + 2e-6);
            }
        }
    }
}
