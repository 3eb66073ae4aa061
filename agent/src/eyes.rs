//! Buys frames from sites, stores them and scores them.

use anyhow::bail;
use framesift_belief::{Policy, Request};
use framesift_proto::{
    ByteCount, FrameCount, FrameIndex, Limit, Listing, Look, ProblemKind, Quality, Size, Timeline, VideoInfo,
};
use framesift_vision::Picture;
use futures_util::{StreamExt, TryStreamExt, stream};

use crate::link::LinkError;
use crate::scorer::{Scorer, decode_jpeg};
use crate::search::{Eyes, Sight};
use crate::site::{Site, Unreached};
use crate::store::{Store, Stored};

const QUALITY: Quality = Quality::new(70);
/// Busy pictures that would be larger lose some quality instead.
const MAX_PICTURE: ByteCount = ByteCount(10_000);
const USUAL_PICTURE: ByteCount = ByteCount(3500);
/// Headers and packets, for weighing one video's frames against another's.
const USUAL_OVERHEAD: ByteCount = ByteCount(500);
/// After this many damaged frames in a row a video is given up, since each refusal costs bytes.
const MAX_DAMAGED: u32 = 20;
/// Enough pictures on their way through the network to fill its batches.
pub const SCORED_AT_ONCE: usize = 32;

pub struct Video<'a> {
    pub site: &'a Site,
    pub info: VideoInfo,
    pub timeline: Timeline,
}

impl<'a> Video<'a> {
    /// Every listed video, with its timeline. One whose timeline cannot be had is left out and named.
    pub async fn all(
        sites: &'a [Site],
        listings: &[Listing],
        unreached: &mut Vec<Unreached>,
    ) -> anyhow::Result<Vec<Self>> {
        let mut videos = Vec::new();
        for (site, listing) in sites.iter().zip(listings) {
            for info in &listing.videos {
                match site.link.timeline(info).await {
                    Ok(timeline) => videos.push(Self { site, info: info.clone(), timeline }),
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
        Ok(videos)
    }

    /// The networks' own size, or less where the footage is smaller.
    pub fn look(&self) -> Look {
        let size =
            Size { width: self.info.width.min(Picture::SIDE), height: self.info.height.min(Picture::SIDE) };
        Look { crop: None, size, quality: QUALITY }
    }

    /// Returns the stored picture and its size.
    async fn buy(
        &self,
        frame: FrameIndex,
        max_bytes: ByteCount,
        store: &Store,
    ) -> anyhow::Result<Result<(Stored, ByteCount), LinkError>> {
        let jpeg = match self.site.link.frame(&self.info, frame, self.look(), max_bytes).await {
            Ok(jpeg) => jpeg,
            Err(error) => return Ok(Err(error)),
        };
        if let Err(error) = decode_jpeg(&jpeg) {
            return Ok(Err(LinkError::Untrustworthy(format!(
                "its reply for frame {frame} of {:?} is not a JPEG: {error}",
                self.info.name
            ))));
        }
        Ok(Ok((store.add_frame(&self.info.version, self.look(), frame, &jpeg).await?, ByteCount::of(&jpeg))))
    }
}

/// What one video's frames have been like.
#[derive(Clone, Copy, Default)]
struct Record {
    bought: u64,
    bytes: ByteCount,
    largest: Option<ByteCount>,
    damaged_in_a_row: u32,
    lost: bool,
}

pub struct Buyer<'a> {
    sites: &'a [Site],
    videos: &'a [Video<'a>],
    scorer: &'a Scorer,
    store: &'a Store,
    limit: Limit,
    records: Vec<Record>,
    pub unreached: Vec<Unreached>,
}

impl<'a> Buyer<'a> {
    pub fn new(
        sites: &'a [Site],
        videos: &'a [Video<'a>],
        scorer: &'a Scorer,
        store: &'a Store,
        limit: Limit,
    ) -> Self {
        Self {
            sites,
            videos,
            scorer,
            store,
            limit,
            records: vec![Record::default(); videos.len()],
            unreached: Vec::new(),
        }
    }

    /// Shows the policy every frame of these videos that was bought before.
    pub async fn recall(&self, policy: &mut dyn Policy, recalled: &mut FrameCount) -> anyhow::Result<()> {
        for (at, video) in self.videos.iter().enumerate() {
            let stored = self.store.frames(&video.info.version, video.look()).await?;
            let mut scores =
                stream::iter(stored.into_iter().filter(|(frame, _)| frame.0 < video.info.frames.0))
                    .map(async |(frame, stored)| anyhow::Ok((frame, self.scorer.score(stored).await?)))
                    .buffered(SCORED_AT_ONCE);
            while let Some((frame, score)) = scores.try_next().await? {
                policy.observe(Request { video: at, frame }, score);
                *recalled += FrameCount(1);
            }
        }
        Ok(())
    }

    async fn buy(&self, request: Request) -> anyhow::Result<Result<(Stored, ByteCount), LinkError>> {
        let video = &self.videos[request.video];
        if let Err(error) = video.site.link.open_account(self.limit).await {
            return Ok(Err(error));
        }
        let charged = video.site.link.charged();
        match video.buy(request.frame, MAX_PICTURE, self.store).await? {
            // What is left may still buy a picture of the size that this video's have had.
            Err(LinkError::Spent) if video.site.link.charged() == charged => {
                video
                    .buy(
                        request.frame,
                        self.records[request.video].largest.unwrap_or(USUAL_PICTURE),
                        self.store,
                    )
                    .await
            }
            outcome => Ok(outcome),
        }
    }

    fn on_failure(&mut self, at: usize, error: &LinkError) -> Sight {
        let (video, record) = (&self.videos[at], &mut self.records[at]);
        let kind = if let LinkError::Refused(problem) = error { Some(problem.kind) } else { None };
        match kind {
            _ if matches!(error, LinkError::Spent) => return Sight::BytesSpent,
            Some(ProblemKind::OverBudget | ProblemKind::ReplyTooLarge) => return Sight::BytesSpent,
            Some(ProblemKind::DamagedFrame) if record.damaged_in_a_row < MAX_DAMAGED => {
                record.damaged_in_a_row += 1;
                return Sight::Missing;
            }
            Some(ProblemKind::DamagedFrame | ProblemKind::Changed | ProblemKind::NotFound) => {
                record.lost = true
            }
            _ => {
                let of_site = self
                    .videos
                    .iter()
                    .zip(&mut self.records)
                    .filter(|(other, _)| std::ptr::eq(other.site, video.site));
                of_site.for_each(|(_, record)| record.lost = true);
            }
        }
        self.unreached.push(Unreached { source: video.site.name.clone(), reason: error.to_string() });
        Sight::VideoLost
    }
}

impl Eyes for Buyer<'_> {
    async fn look(&mut self, request: Request) -> anyhow::Result<Sight> {
        if self.records[request.video].lost {
            return Ok(Sight::VideoLost);
        }
        let (stored, bytes) = match self.buy(request).await? {
            Ok(bought) => bought,
            Err(error) => return Ok(self.on_failure(request.video, &error)),
        };
        let record = &mut self.records[request.video];
        *record = Record {
            bought: record.bought + 1,
            bytes: record.bytes + bytes,
            largest: record.largest.max(Some(bytes)),
            ..Record::default()
        };
        let mean = ByteCount(record.bytes.0 / record.bought);
        let bytes_bind = self.limit.frames.is_none();
        let price = if bytes_bind {
            (mean + USUAL_OVERHEAD).0 as f64 / (USUAL_PICTURE + USUAL_OVERHEAD).0 as f64
        } else {
            1.0
        };
        Ok(Sight::Seen { score: self.scorer.score(stored).await?, price })
    }

    fn spent(&self) -> FrameCount {
        self.sites.iter().map(|site| site.link.charged().frames).sum()
    }
}
