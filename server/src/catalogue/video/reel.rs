//! Which frames of which files a stretch of a video is.

use std::ops::Range;

use framesift_proto::{ByteCount, FrameIndex, MAX_CLIP_DURATION, Problem, ProblemKind, Seconds, Version};

use super::{Segment, Source, Video};
use crate::catalogue::Index;
use crate::clip::{Cut, Reel, Stock};

/// Times are typed to the millisecond, so half of one off still means the start of that frame.
const SLACK: Seconds = Seconds(5e-4);

impl Video {
    /// Every frame that is on show during `window`, or at its one instant.
    pub async fn reel(&self, index: &Index, window: Range<Seconds>) -> Result<Reel, Problem> {
        let from = window.start + SLACK;
        let window = from..Seconds((window.end - SLACK).0.max(from.0));
        let reel = match &self.source {
            Source::Segments(segments) => self.reel_of_files(index, segments, &window).await?,
            Source::Stills(stills) => {
                let on_show = |time: Seconds| (time.0 / self.timeline.spans[0].interval().0).floor();
                let end = ((on_show(window.end) + 1.0) as usize).min(stills.len());
                let frames = Some(on_show(from) as usize..end).filter(|frames| !frames.is_empty());
                frames.map(|frames| {
                    let [start, end] =
                        [frames.start, frames.end].map(|at| self.timeline.start_of(FrameIndex(at as u64)));
                    Reel {
                        identity: Version::of(format!("{} {frames:?}", self.info.version).as_bytes()),
                        during_us: self.info.instant_us(start)..self.info.instant_us(end),
                        has_clock: false,
                        duration: end - start,
                        size: self.info.size(),
                        bytes: stills[frames.clone()]
                            .iter()
                            .map(|still| ByteCount(still.0.stamp.bytes))
                            .sum(),
                        stock: Stock::Stills(stills[frames].to_vec()),
                    }
                })
            }
        };
        let reel = reel.ok_or_else(|| self.nothing_at(from - SLACK))?;
        check_length(reel.duration).map(|()| reel)
    }

    async fn reel_of_files(
        &self,
        index: &Index,
        segments: &[Segment],
        window: &Range<Seconds>,
    ) -> Result<Option<Reel>, Problem> {
        let origin = segments[0].placement.start;
        let extent =
            |it: &Segment| it.time_of(Seconds(0.0), origin)..it.time_of(it.facts().timeline.end(), origin);
        let segments = &segments[..segments.partition_point(|it| extent(it).start <= window.end)];
        let segments = &segments[segments.partition_point(|it| extent(it).end <= window.start)..];
        // Before any table is loaded.
        let recorded =
            segments.iter().map(extent).map(|it| it.end.0.min(window.end.0) - it.start.0.max(window.start.0));
        check_length(Seconds(recorded.sum()))?;

        let (mut cuts, mut identity) = (Vec::new(), String::new());
        let (mut duration, mut bytes) = (Seconds(0.0), ByteCount(0));
        for segment in segments {
            let (source, facts) = (segment.file.source.clone(), segment.facts());
            let table = index.table(&source.path, facts).await?;
            let begun =
                |time: Seconds| table.times.partition_point(|start| segment.time_of(*start, origin) <= time);
            let frames = begun(window.start).saturating_sub(1)..begun(window.end).min(table.packets.len());
            if frames.is_empty() {
                continue;
            }
            let placed = (self.info.instant_us(extent(segment).start), segment.placement.rate);
            identity += &format!("{} {frames:?} {placed:?}\n", facts.version);
            duration = duration + (table.times[frames.end] - table.times[frames.start]);
            bytes += ByteCount(
                (source.stamp.bytes as f64 * frames.len() as f64 / table.packets.len() as f64) as u64,
            );
            cuts.push(Cut { source, table, frames, placed });
        }
        let Some((first, last)) = cuts.first().zip(cuts.last()) else { return Ok(None) };
        Ok(Some(Reel {
            identity: Version::of(identity.as_bytes()),
            during_us: first.instant_us(first.frames.start)..last.instant_us(last.frames.end),
            has_clock: self.info.start_time.is_some(),
            duration,
            size: cuts
                .iter()
                .map(|cut| cut.table.size)
                .max_by_key(|size| size.pixels())
                .unwrap_or(first.table.size),
            bytes,
            stock: Stock::Files(cuts),
        }))
    }
}

fn check_length(duration: Seconds) -> Result<(), Problem> {
    if duration > MAX_CLIP_DURATION {
        let [asked, most] = [duration, MAX_CLIP_DURATION].map(|time| (time.0 / 60.0).ceil());
        return Err(ProblemKind::ReplyTooLarge
            .because(format!("that is {asked} minutes, and a clip may have {most}")));
    }
    Ok(())
}
