//! When each frame was recorded, and looking frames and times up.

mod fit;
mod stride;

use std::ops::Range;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{FrameCount, FrameIndex, FrameRange, Seconds};
pub use stride::Stride;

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
    /// The tolerance was raised to fit `max_bytes`. A shorter window would be more exact.
    pub coarsened: bool,
    /// The clock time that the seconds count from, if the footage has a clock.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub start_time: Option<Timestamp>,
}

impl Timeline {
    pub fn even(frames: FrameCount, duration: Seconds) -> Self {
        let span = Span { first_frame: FrameIndex(0), frames, start_s: Seconds(0.0), end_s: duration };
        Self { spans: vec![span], ..Self::default() }
    }

    /// Only these frames, under the same numbers.
    pub fn window(&self, frames: Range<FrameIndex>) -> Self {
        let spans: Vec<Span> = (self.spans.iter())
            .filter_map(|span| {
                let (first_frame, end) =
                    (span.first_frame.max(frames.start), span.end_frame().min(frames.end));
                let frames = FrameCount(end.0.checked_sub(first_frame.0).filter(|frames| *frames > 0)?);
                Some(Span {
                    first_frame,
                    frames,
                    start_s: span.time_of(first_frame.0),
                    end_s: span.time_of(end.0),
                })
            })
            .collect();
        let keyframes = self.keyframes.iter().filter_map(|stride| stride.within(&frames)).collect();
        Self { gaps: gaps_between(&spans), spans, keyframes, ..*self }
    }

    /// Two windows of one video as one, even if its oldest files went between the two.
    pub fn followed_by(mut self, later: Self) -> Self {
        if self.spans.is_empty() {
            return later;
        }
        let shift = self
            .start_time
            .zip(later.start_time)
            .map_or(0.0, |(own, other)| other.duration_since(own).as_secs_f64());
        for span in later.spans {
            let [start_s, end_s] =
                [span.start_s, span.end_s].map(|time| Seconds(self.end().0.max(time.0 + shift)));
            self.spans.push(Span { first_frame: FrameIndex(self.frames().0), start_s, end_s, ..span });
        }
        let (tolerance_s, coarsened) =
            (Seconds(self.tolerance_s.0.max(later.tolerance_s.0)), self.coarsened || later.coarsened);
        Self { gaps: gaps_between(&self.spans), keyframes: Vec::new(), tolerance_s, coarsened, ..self }
    }

    /// Numbered from 0. Also returns the number that the first frame had.
    pub fn renumbered(mut self) -> (FrameIndex, Self) {
        let first = self.spans.first().map_or(FrameIndex(0), |span| span.first_frame);
        self.keyframes.clear();
        self.spans.iter_mut().for_each(|span| span.first_frame.0 = span.first_frame.0.wrapping_sub(first.0));
        (first, self)
    }

    /// Whether its frames follow each other from 0, as they do in a sound server's reply once renumbered.
    pub fn is_sound(&self) -> bool {
        let mut next = (FrameIndex(0), Seconds(0.0));
        self.spans.iter().all(|span| {
            let follows = span.first_frame == next.0 && next.1.0 <= span.start_s.0 + 1e-5;
            next = (span.end_frame(), span.end_s);
            follows
                && (1..1 << 40).contains(&span.frames.0)
                && span.start_s <= span.end_s
                && span.end_s.0 < 1e11
        })
    }

    pub fn end(&self) -> Seconds {
        self.spans.last().map_or(Seconds(0.0), |span| span.end_s)
    }

    /// Gaps left out.
    pub fn recorded(&self) -> Seconds {
        Seconds(self.spans.iter().map(|span| (span.end_s - span.start_s).0).sum())
    }

    /// The frame that starts nearest `time`, unless that lies outside the spans by more than their tolerance.
    pub fn frame_near(&self, time: Seconds) -> Option<FrameIndex> {
        let slack = self.tolerance_s.0 + 1e-3;
        let near = self.spans[self.spans.partition_point(|span| span.end_s.0 + slack <= time.0)..].iter();
        let candidates = near.take_while(|span| span.start_s.0 - slack <= time.0).map(|span| {
            let offset = ((time - span.start_s).0 / span.interval().0).round().max(0.0) as u64;
            FrameIndex(span.first_frame.0 + offset.min(span.frames.0 - 1))
        });
        candidates.min_by_key(|frame| (self.start_of(*frame) - time).0.abs().to_bits())
    }

    /// The number after its last frame.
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

fn gaps_between(spans: &[Span]) -> Vec<[Seconds; 2]> {
    spans
        .windows(2)
        .map(|pair| [pair[0].end_s, pair[1].start_s])
        .filter(|[from, to]| (*to - *from).0 > 1e-3)
        .collect()
}
