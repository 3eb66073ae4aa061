//! Something whose frames can be asked for by number or time: a file, a camera, or a folder of JPEGs.

mod reel;

use std::ops::Range;
use std::sync::Arc;

use framesift_proto::{
    ByteCount, FrameCount, FrameIndex, Millis, Problem, ProblemKind, Seconds, Size, Span, Stride, Timeline,
    Version, VideoId, VideoInfo,
};
use jiff::Timestamp;

use super::index::{Facts, File, Index};
use super::placing::{Micros, Placement};
use super::stills::Still;
use crate::frame_table::FrameTable;

const SAMPLES_AT_ONCE: usize = 2000;

pub struct Video {
    pub info: VideoInfo,
    pub timeline: Timeline,
    source: Source,
}

enum Source {
    Stills(Vec<Arc<Still>>),
    /// At least one, in order.
    Segments(Vec<Segment>),
}

/// A file, and where it lies in its video.
pub(super) struct Segment {
    file: Arc<File>,
    placement: Placement,
    first_frame: FrameIndex,
}

#[derive(Clone, Copy, Debug)]
pub enum Address {
    Number(FrameIndex),
    Time(Seconds),
}

/// A frame that has been found.
pub struct Frame {
    pub number: FrameIndex,
    pub time: Seconds,
    pub negative: Negative,
    /// With `in_source`, this names the picture wherever its file lies.
    pub content: Version,
    pub in_source: FrameIndex,
    /// Frames of the same file, this one among them, that later requests are likely to be steered to.
    pub waypoints: Vec<FrameIndex>,
}

/// A frame that a pass through the video stops at.
pub struct Sample {
    pub at: Millis,
    pub negative: Negative,
    pub in_source: FrameIndex,
}

/// What a picture is made from.
pub enum Negative {
    Still(Arc<Still>),
    InFile(Arc<File>, Arc<FrameTable>),
}

impl Segment {
    pub fn new(file: Arc<File>, placement: Placement) -> Self {
        Self { file, placement, first_frame: FrameIndex(0) }
    }

    pub fn end(&self) -> Micros {
        self.placement.at(self.facts().timeline.end())
    }

    fn facts(&self) -> &Facts {
        self.file.outcome.as_ref().expect("only a video becomes a segment")
    }

    fn time_of(&self, in_file: Seconds, origin: Micros) -> Seconds {
        Seconds((self.placement.at(in_file) - origin) as f64 / 1e6)
    }
}

impl Video {
    pub(super) fn of_stills(name: String, stills: Vec<Still>, rate: f64) -> Result<Self, String> {
        let size =
            stills.iter().find_map(|still| still.size().ok()).ok_or("none of its JPEGs can be read")?;
        let identities = stills.iter().map(|still| still.0.identity().0);
        let version = Version::of(identities.chain([rate.to_string()]).collect::<String>().as_bytes());
        let (frames, bytes) = (
            FrameCount(stills.len() as u64),
            stills.iter().map(|still| ByteCount(still.0.stamp.bytes)).sum(),
        );
        let keyframes = vec![Stride { first_frame: FrameIndex(0), step: 1, count: frames.0 }];
        let timeline =
            Timeline { keyframes, ..Timeline::even(frames, Seconds(frames.0 as f64 / rate).rounded()) };
        Ok(Self::new(
            name,
            version,
            size,
            bytes,
            timeline,
            Source::Stills(stills.into_iter().map(Arc::new).collect()),
        ))
    }

    pub(super) fn of_file(name: String, file: Arc<File>, start_time: Option<Timestamp>) -> Self {
        let segment = Segment::new(file, Placement { named: 0, start: 0, rate: 1.0, epoch: 0 });
        let Facts { version, size, timeline, .. } = segment.facts();
        // A frame is held by its clock time, so the same file at another time is another version.
        let version = start_time
            .map_or_else(|| version.clone(), |start| Version::of(format!("{version} {start}").as_bytes()));
        let (size, bytes, timeline) =
            (*size, ByteCount(segment.file.source.stamp.bytes), Timeline { start_time, ..timeline.clone() });
        Self::new(name, version, size, bytes, timeline, Source::Segments(vec![segment]))
    }

    pub(super) fn of_camera(name: String, version: Version, mut segments: Vec<Segment>) -> Self {
        let origin = segments[0].placement.start;
        let (mut whole, mut frames) =
            (Timeline { start_time: Timestamp::from_microsecond(origin).ok(), ..Timeline::default() }, 0);
        for segment in &mut segments {
            segment.first_frame = FrameIndex(frames);
            let part = &segment.facts().timeline;
            whole.spans.extend(part.spans.iter().map(|span| Span {
                first_frame: FrameIndex(frames + span.first_frame.0),
                frames: span.frames,
                start_s: segment.time_of(span.start_s, origin),
                end_s: segment.time_of(span.end_s, origin),
            }));
            whole.keyframes.extend(
                part.keyframes.iter().map(|stride| Stride {
                    first_frame: FrameIndex(frames + stride.first_frame.0),
                    ..*stride
                }),
            );
            whole.tolerance_s.0 = whole.tolerance_s.0.max(part.tolerance_s.0);
            frames += part.frames().0;
        }
        whole.keyframes = Stride::joined(std::mem::take(&mut whole.keyframes));
        let (size, by) = (segments[segments.len() - 1].facts().size, whole.tolerance_s);
        let bytes = segments.iter().map(|segment| ByteCount(segment.file.source.stamp.bytes)).sum();
        Self::new(name, version, size, bytes, whole.loosened(by), Source::Segments(segments))
    }

    fn new(
        name: String,
        version: Version,
        Size { width, height }: Size,
        bytes: ByteCount,
        timeline: Timeline,
        source: Source,
    ) -> Self {
        let (id, frames, duration_s) = (VideoId::of(name.as_bytes()), timeline.frames(), timeline.end());
        let (uneven, start_time) = (timeline.spans.len() > 1, timeline.start_time);
        let in_bucket = match &source {
            Source::Stills(stills) => stills[0].0.storage.is_bucket(),
            Source::Segments(segments) => segments[0].file.source.storage.is_bucket(),
        };
        Self {
            info: VideoInfo {
                id,
                name,
                frames,
                duration_s,
                width,
                height,
                version,
                bytes,
                uneven,
                in_bucket,
                start_time,
            },
            timeline,
            source,
        }
    }

    /// The frame at `address`, or else a cheaper one of the same file within `leeway` of it. The same
    /// request always finds the same frame, so that a retry is not charged as another.
    pub async fn find(&self, index: &Index, address: Address, leeway: FrameCount) -> Result<Frame, Problem> {
        self.check(address)?;
        let segments = match &self.source {
            Source::Segments(segments) => segments,
            Source::Stills(stills) => {
                let number = match address {
                    Address::Number(number) => number,
                    Address::Time(time) => {
                        FrameIndex(((time.0 + 1e-6) / self.timeline.spans[0].interval().0) as u64)
                            .min(FrameIndex(stills.len() as u64 - 1))
                    }
                };
                let (negative, time) =
                    (Negative::Still(stills[number.0 as usize].clone()), self.timeline.start_of(number));
                return Ok(Frame {
                    number,
                    time,
                    negative,
                    content: self.info.version.clone(),
                    in_source: number,
                    waypoints: Vec::new(),
                });
            }
        };

        let origin = segments[0].placement.start;
        let has_begun = |segment: &Segment| match address {
            Address::Number(number) => segment.first_frame <= number,
            Address::Time(time) => segment.time_of(Seconds(0.0), origin).0 <= time.0 + 5e-7,
        };
        let segment = &segments[segments.partition_point(has_begun) - 1];
        let table = index.table(&segment.file.source.path, segment.facts()).await?;
        let asked = FrameIndex(match address {
            Address::Number(number) => number.0 - segment.first_frame.0,
            Address::Time(time) => {
                match table.times.partition_point(|start| segment.time_of(*start, origin).0 <= time.0 + 5e-7)
                {
                    after if after == table.times.len() => return Err(self.nothing_at(time)),
                    after => after as u64 - 1,
                }
            }
        });
        let in_source = table.cheap_frame_near(asked, leeway).unwrap_or(asked);
        let is_steered = leeway.0 > 0 && table.waypoints(in_source).any(|waypoint| waypoint == in_source);
        let waypoints = if is_steered { table.waypoints(in_source).collect() } else { Vec::new() };
        Ok(Frame {
            number: FrameIndex(segment.first_frame.0 + in_source.0),
            time: segment.time_of(table.times[in_source.0 as usize], origin),
            content: table.content.clone(),
            negative: Negative::InFile(segment.file.clone(), table),
            in_source,
            waypoints,
        })
    }

    /// In order. A folder of JPEGs has none.
    pub fn files(&self) -> impl ExactSizeIterator<Item = &crate::storage::Source> {
        self.segments().iter().map(|segment| &segment.file.source)
    }

    /// Of a time from the start of one of its `files`.
    pub fn instant_in_file(&self, file: usize, time: Seconds) -> Millis {
        self.info.instant(self.segments()[file].time_of(time, self.segments()[0].placement.start))
    }

    fn segments(&self) -> &[Segment] {
        if let Source::Segments(segments) = &self.source { segments } else { &[] }
    }

    pub fn is_stills(&self) -> bool {
        matches!(self.source, Source::Stills(_))
    }

    /// The parts of `window` in which nothing was recorded.
    pub fn gaps(&self, window: &Range<Millis>) -> Vec<Range<Millis>> {
        let (gaps, instant) = (&self.timeline.gaps, |time: &Seconds| self.info.instant(*time));
        let near = gaps[gaps.partition_point(|[_, to]| instant(to) <= window.start)..].iter();
        let clipped = near.map(|[from, to]| instant(from).max(window.start)..instant(to).min(window.end));
        clipped.take_while(|gap| gap.start < window.end).filter(|gap| !gap.is_empty()).collect()
    }

    /// Frames from `from` on, each at least `spacing` after the one before: some of the first file that has any.
    pub async fn samples(
        &self,
        index: &Index,
        from: Millis,
        spacing: Millis,
        keyframes_only: bool,
    ) -> Result<Vec<Sample>, Problem> {
        let spaced = |frames: &mut dyn Iterator<Item = (Seconds, usize)>,
                      negative: &dyn Fn(usize) -> Negative| {
            let mut due = from;
            let instants = frames.map(|(time, frame)| (self.info.instant(time), frame));
            let taken =
                instants.filter(|(at, _)| *at >= due && std::mem::replace(&mut due, *at + spacing) <= *at);
            let sample =
                |(at, frame)| Sample { at, negative: negative(frame), in_source: FrameIndex(frame as u64) };
            taken.take(SAMPLES_AT_ONCE).map(sample).collect::<Vec<_>>()
        };
        let segments = match &self.source {
            Source::Segments(segments) => segments,
            Source::Stills(stills) => {
                let first = self.timeline.first_from(self.info.time_of(from)).0 as usize;
                let mut frames =
                    (first..stills.len()).map(|at| (self.timeline.start_of(FrameIndex(at as u64)), at));
                return Ok(spaced(&mut frames, &|at| Negative::Still(stills[at].clone())));
            }
        };
        let origin = segments[0].placement.start;
        let is_before =
            |segment: &Segment, time: Seconds| self.info.instant(segment.time_of(time, origin)) < from;
        for segment in &segments[segments.partition_point(|it| is_before(it, it.facts().timeline.end()))..] {
            let table = index.table(&segment.file.source.path, segment.facts()).await?;
            let first = table.times.partition_point(|time| is_before(segment, *time));
            let mut frames = (first..table.packets.len())
                .filter(|frame| !keyframes_only || table.depth_of(FrameIndex(*frame as u64)) == 0)
                .map(|frame| (segment.time_of(table.times[frame], origin), frame));
            let samples = spaced(&mut frames, &|_| Negative::InFile(segment.file.clone(), table.clone()));
            if !samples.is_empty() {
                return Ok(samples);
            }
        }
        Ok(Vec::new())
    }

    fn check(&self, address: Address) -> Result<(), Problem> {
        let VideoInfo { name, frames, duration_s, .. } = &self.info;
        match address {
            Address::Number(number) if number.0 >= frames.0 => Err(ProblemKind::NotFound
                .because(format!("{name:?} has frames 0 to {}, and no frame {number}", frames.0 - 1))),
            Address::Time(time) if !(0.0..duration_s.0).contains(&time.0) => Err(self.nothing_at(time)),
            _ => Ok(()),
        }
    }

    fn nothing_at(&self, time: Seconds) -> Problem {
        let VideoInfo { name, duration_s, .. } = &self.info;
        ProblemKind::NotFound.because(match self.info.clock_at(time).filter(|_| time.0.is_finite()) {
            Some(clock) => format!("{name:?} has no recording of {clock}"),
            None => format!("{name:?} lasts {} s, and has no frame at {} s", duration_s.0, time.0),
        })
    }
}
