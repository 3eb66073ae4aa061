//! The videos of all sources, and how a picture of one is got.

use std::sync::Arc;

use anyhow::{bail, ensure};
use bytes::Bytes;
use framesift_proto::{
    ByteCount, FrameCount, FrameIndex, Limit, Look, Quality, Seconds, Size, Timeline, VideoInfo,
};
use framesift_vision::Picture;
use futures_util::future::join_all;

use crate::budget::Budget;
use crate::link::{LinkError, Meter};
use crate::scorer::decode_jpeg;
use crate::site::{self, Site, Skipped, Sources, Unreached};

const QUALITY: Quality = Quality::new(70);
/// Busy pictures that would be larger lose some quality instead.
pub const MAX_PICTURE: ByteCount = ByteCount(10_000);
pub const USUAL_PICTURE: ByteCount = ByteCount(3500);
/// Headers and packets.
pub const USUAL_OVERHEAD: ByteCount = ByteCount(500);

pub struct Footage {
    pub meter: Meter,
    pub sites: Vec<Arc<Site>>,
    pub videos: Vec<Video>,
    pub skipped: Vec<Skipped>,
    pub unreached: Vec<Unreached>,
}

pub struct Video {
    pub site: Arc<Site>,
    pub info: VideoInfo,
    pub timeline: Timeline,
}

impl Footage {
    /// Lists the sources, which already spends from `budget`. There is at least one video.
    pub async fn open(sources: &Sources, budget: Option<Budget>) -> anyhow::Result<Self> {
        let meter = Meter::new(budget.and_then(Budget::bytes));
        let sites = sources.sites(&meter).await?;
        if budget == Some(Budget::Default) {
            tracing::info!("No --budget given: using {}.", Budget::Default);
        }
        let (listings, mut unreached) = site::list(&sites).await?;
        let skipped = Skipped::all(&sites, &listings);
        let mut videos = Vec::new();
        for (site, listing) in sites.iter().zip(listings) {
            for info in listing.videos {
                match site.link.timeline(&info).await {
                    Ok(timeline) => videos.push(Video { site: site.clone(), info, timeline }),
                    Err(LinkError::Spent) => {
                        bail!("the budget is too small even to list the videos of {}", site.name)
                    }
                    Err(error) => {
                        unreached.push(Unreached {
                            source: site.name.clone(),
                            reason: format!("{:?}: {error}", info.name),
                        });
                        if error.may_pass() {
                            break;
                        }
                    }
                }
            }
        }
        let names: Vec<_> = sites.iter().map(|site| site.name.as_str()).collect();
        let why = unreached.last().map(|lost| format!(" ({})", lost.reason)).unwrap_or_default();
        ensure!(!videos.is_empty(), "there is no video to search in {}{why}", names.join(", "));
        Ok(Self { meter, sites, videos, skipped, unreached })
    }

    pub fn frames(&self) -> FrameCount {
        self.videos.iter().map(|video| video.info.frames).sum()
    }

    /// Says what was spent, where that was more than nothing.
    pub async fn hang_up(&self) {
        let frames = self.charged();
        join_all(self.sites.iter().map(|site| site.link.close(std::future::pending::<()>()))).await;
        if self.sites.iter().any(|site| !site.is_local()) {
            tracing::info!("Spent {frames} and {}.", self.meter.bill().total());
        }
    }

    /// How many frames the servers have charged.
    pub fn charged(&self) -> FrameCount {
        self.sites.iter().map(|site| site.link.charged().frames).sum()
    }
}

impl Video {
    /// The networks' own size, or less where the footage is smaller.
    pub fn look(&self) -> Look {
        let size =
            Size { width: self.info.width.min(Picture::SIDE), height: self.info.height.min(Picture::SIDE) };
        Look { crop: None, size, quality: QUALITY }
    }

    /// The mean time from one frame to the next, gaps left out.
    pub fn interval(&self) -> Seconds {
        let recorded: f64 = self.timeline.spans.iter().map(|span| (span.end_s - span.start_s).0).sum();
        Seconds(recorded / self.info.frames.0 as f64)
    }

    /// A JPEG that is known to decode, charged to a budget of `limit`.
    pub async fn buy(
        &self,
        frame: FrameIndex,
        max_bytes: ByteCount,
        limit: Limit,
    ) -> Result<Bytes, LinkError> {
        self.site.link.open_account(limit).await?;
        let jpeg = self.site.link.frame(&self.info, frame, self.look(), max_bytes).await?;
        match decode_jpeg(&jpeg) {
            Ok(_) => Ok(jpeg),
            Err(error) => Err(LinkError::Untrustworthy(format!(
                "its reply for frame {frame} of {:?} is not a JPEG: {error}",
                self.info.name
            ))),
        }
    }
}
