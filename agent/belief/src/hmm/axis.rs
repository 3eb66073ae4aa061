use framesift_proto::{FrameCount, FrameIndex, Seconds, Timeline};

/// From `from` on, until the next `Pace`, the hidden state changes `factor` times as fast as usual.
#[derive(Clone, Copy, Debug)]
pub struct Pace {
    pub from: FrameIndex,
    pub factor: f64,
}

/// How much time the chain sees between any two frames.
///
/// Variable frame rates, gaps in a recording and stretches where little can change are all one
/// thing here: pieces within which that time passes evenly.
#[derive(Clone, Debug)]
pub struct Axis {
    pieces: Vec<Piece>,
    frames: FrameCount,
}

#[derive(Clone, Copy, Debug)]
struct Piece {
    first_frame: u64,
    start: f64,
    per_frame: f64,
}

impl Axis {
    pub fn even(frames: FrameCount, interval: Seconds) -> Self {
        Self { pieces: vec![Piece { first_frame: 0, start: 0.0, per_frame: interval.0 }], frames }
    }

    /// `paces` ascends. Time in which nothing was recorded passes at the usual pace.
    pub fn new(timeline: &Timeline, paces: &[Pace]) -> Self {
        let mut pieces = Vec::new();
        let mut paces = paces.iter().peekable();
        let (mut factor, mut elapsed, mut recorded_until) = (1.0, 0.0, Seconds(0.0));
        for span in &timeline.spans {
            elapsed += (span.start_s - recorded_until).0;
            recorded_until = span.end_s;
            let mut first = span.first_frame;
            while first < span.end_frame() {
                while let Some(pace) = paces.next_if(|pace| pace.from <= first) {
                    factor = pace.factor;
                }
                let end = paces.peek().map_or(span.end_frame(), |pace| pace.from.min(span.end_frame()));
                let per_frame = factor * span.interval().0;
                pieces.push(Piece { first_frame: first.0, start: elapsed, per_frame });
                elapsed += per_frame * (end.0 - first.0) as f64;
                first = end;
            }
        }
        Self { pieces, frames: timeline.frames() }
    }

    pub fn frames(&self) -> FrameCount {
        self.frames
    }

    pub(crate) fn between(&self, one: u64, other: u64) -> Seconds {
        Seconds((self.position(one) - self.position(other)).abs())
    }

    fn position(&self, frame: u64) -> f64 {
        let piece = &self.pieces[self.pieces.partition_point(|piece| piece.first_frame <= frame) - 1];
        piece.start + (frame - piece.first_frame) as f64 * piece.per_frame
    }
}
