//! The part of a video that is searched, and how a picture of it is got.

use std::ops::Range;
use std::sync::Arc;

use anyhow::{anyhow, ensure};
use bytes::Bytes;
use framesift_belief::View;
use framesift_proto::{ByteCount, FrameCount, FrameIndex, Limit, Millis, Seconds, Size, Timeline, VideoInfo};
use framesift_server::lean;
use image::RgbImage;

use crate::framing::{Framing, Region};
use crate::link::{Delivery, LinkError, Order, Sent};
use crate::moment::Moment;
use crate::scorer::decoded;
use crate::site::Site;

#[derive(Clone)]
pub struct Video {
    pub site: Arc<Site>,
    pub info: VideoInfo,
    /// Of the frames that are searched, numbered from 0. Everything in the agent counts frames so.
    pub timeline: Timeline,
    /// The number that the video itself gives the first of them.
    pub first_frame: FrameIndex,
    pub framing: Framing,
}

/// The part of each video to search.
#[derive(Clone, Copy, Debug, Default, clap::Args)]
pub struct Window {
    /// Start here: seconds or 1:30 into a video, or for cameras a time such as "2026-03-29 14:05" in your time zone
    #[arg(long, value_name = "TIME")]
    pub from: Option<Moment>,
    /// Stop here
    #[arg(long, value_name = "TIME")]
    pub to: Option<Moment>,
    /// Only this part of the picture: x,y,width,height in pixels, or in percent as in 0%,50%,100%,50%
    #[arg(long, value_name = "X,Y,W,H", allow_hyphen_values = true)]
    pub region: Option<Region>,
    /// The size of a standard look, for a model that takes another than the built-in networks.
    #[arg(skip)]
    pub standard: Option<Size>,
}

impl Window {
    pub fn of(self, video: &VideoInfo) -> anyhow::Result<Range<Seconds>> {
        let time = |end: &str, moment: Option<Moment>| {
            let time = moment.map(|moment| moment.in_video(video)).transpose();
            time.map_err(|why| anyhow!("the {end:?} time {why}"))
        };
        let (from, to) = (time("from", self.from)?, time("to", self.to)?);
        ensure!(
            from.zip(to).is_none_or(|(from, to)| from < to),
            r#"the "from" time is not before the "to" time"#
        );
        let within = |time: Seconds| Seconds(time.0.clamp(0.0, video.duration_s.0));
        Ok(from.map_or(Seconds(0.0), within)..to.map_or(video.duration_s, within))
    }
}

/// A standard JPEG, and what it shows.
pub struct Bought {
    pub jpeg: Bytes,
    pub picture: RgbImage,
    pub view: View,
    /// As it was sent.
    pub bytes: ByteCount,
    pub frame: FrameIndex,
    /// What the store holds it by.
    pub key: i64,
}

impl Video {
    /// `None` if no frame starts in `part`.
    pub fn new(
        site: Arc<Site>,
        mut info: VideoInfo,
        timeline: &Timeline,
        part: Range<Seconds>,
        framing: Framing,
    ) -> Option<Self> {
        if timeline.coarsened && timeline.tolerance_s.0 > 0.5 {
            tracing::warn!(
                "Within this budget, the times of {:?} are known only to {:.0} s.",
                info.name,
                timeline.tolerance_s.0.ceil()
            );
        }
        // A camera's oldest files may have gone since it was listed.
        let shift = timeline.start_time.and_then(|start| info.time_at(start)).unwrap_or_default();
        info.start_time = timeline.start_time;
        let (first_frame, timeline) = timeline
            .window(timeline.first_from(part.start - shift)..timeline.first_from(part.end - shift))
            .renumbered();
        (timeline.frames().0 > 0).then_some(Self { site, info, timeline, first_frame, framing })
    }

    /// The same frames, as they are bought for people to look at.
    pub fn sharp(&self) -> Self {
        Self { framing: Framing::sharp(self.info.size()), ..self.clone() }
    }

    pub fn frames(&self) -> FrameCount {
        self.timeline.frames()
    }

    /// What downloading these frames would cost.
    pub fn download(&self) -> ByteCount {
        ByteCount(
            (self.info.bytes.0 as f64 * self.frames().0 as f64 / self.info.frames.0 as f64).round() as u64
        )
    }

    /// As the video itself numbers it.
    pub fn number_of(&self, frame: FrameIndex) -> FrameIndex {
        FrameIndex(self.first_frame.0 + frame.0)
    }

    /// The store holds a frame by its instant if the footage has a clock, and by its number otherwise.
    pub fn frame_held_by(&self, key: i64) -> Option<FrameIndex> {
        match self.info.start_time {
            Some(start) => {
                self.timeline.frame_near(Seconds(key.saturating_sub(start.as_microsecond()) as f64 / 1e6))
            }
            None => (key as u64)
                .checked_sub(self.first_frame.0)
                .filter(|frame| *frame < self.frames().0)
                .map(FrameIndex),
        }
    }

    /// The instants that are searched, as a track counts them.
    pub fn extent(&self) -> Range<Millis> {
        self.info.instant(self.timeline.start_of(FrameIndex(0)))..self.info.instant(self.timeline.end())
    }

    /// The same for some of its frames, of which there is at least one.
    pub fn instants(&self, frames: &Range<FrameIndex>) -> Range<Millis> {
        let end = self.timeline.end_of(FrameIndex(frames.end.0 - 1));
        self.info.instant(self.timeline.start_of(frames.start))..self.info.instant(end)
    }

    /// The mean time from one frame to the next, gaps left out.
    pub fn interval(&self) -> Seconds {
        Seconds(self.timeline.recorded().0 / self.frames().0 as f64)
    }

    /// `frame`, or a cheaper one within `leeway` of it, charged to a budget of `limit`.
    pub async fn buy(
        &self,
        frame: FrameIndex,
        view: View,
        leeway: FrameCount,
        max_bytes: ByteCount,
        limit: Limit,
    ) -> Result<Bought, LinkError> {
        self.site.link.open_account(limit).await?;
        // Its middle, since the timeline is right only to a fraction of a frame.
        let time = Seconds(self.timeline.start_of(frame).0.midpoint(self.timeline.end_of(frame).0));
        let look = self.framing.look(view);
        let order = Order { frame: self.number_of(frame), time, leeway, look, max_bytes };
        let Delivery { body, is_lean, sent } = self.site.link.frame(&self.info, order).await?;
        let bytes = ByteCount::of(&body);
        let jpeg = if is_lean { lean::restore(&body, look.size).unwrap_or_default().into() } else { body };
        let picture = decoded(jpeg.clone()).await.map_err(|error| {
            let asked = format!("frame {} of {:?}", self.number_of(frame), self.info.name);
            LinkError::Untrustworthy(format!("its reply for {asked} is not a JPEG: {error}"))
        })?;
        let key = match sent {
            Sent::Number(number) => number.0 as i64,
            Sent::At(time) => self.info.instant_us(time),
        };
        Ok(Bought { jpeg, picture, view, bytes, frame: self.frame_held_by(key).unwrap_or(frame), key })
    }
}
