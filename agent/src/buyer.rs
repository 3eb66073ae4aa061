//! A search's eyes: it buys frames from sites, stores them and scores them.

use std::sync::Arc;

use framesift_belief::{Policy, Request};
use framesift_proto::{ByteCount, FrameCount, Limit, ProblemKind};
use futures_util::{StreamExt, TryStreamExt, stream};

use crate::footage::{Bought, Footage, MAX_PICTURE, USUAL_OVERHEAD, USUAL_PICTURE};
use crate::link::LinkError;
use crate::scorer::{SCORED_AT_ONCE, Scorer, Shot};
use crate::search::{Eyes, Sight};
use crate::site::Unreached;
use crate::store::Store;

/// After this many damaged or missing frames in a row a video is given up, since each refusal costs bytes.
const MAX_DAMAGED: u32 = 20;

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
    footage: &'a Footage,
    scorer: &'a Scorer,
    store: &'a Store,
    limit: Limit,
    records: Vec<Record>,
    /// In the order in which they came.
    pub bought: Vec<Request>,
    pub recalled: FrameCount,
    pub unreached: Vec<Unreached>,
}

impl<'a> Buyer<'a> {
    pub fn new(footage: &'a Footage, scorer: &'a Scorer, store: &'a Store, limit: Limit) -> Self {
        let (records, unreached) = (vec![Record::default(); footage.videos.len()], footage.unreached.clone());
        Self {
            footage,
            scorer,
            store,
            limit,
            records,
            bought: Vec::new(),
            recalled: FrameCount(0),
            unreached,
        }
    }

    /// Shows the policy every frame of these videos that was bought before.
    pub async fn recall(&mut self, policy: &mut dyn Policy) -> anyhow::Result<()> {
        let scorer = self.scorer;
        for (at, video) in self.footage.videos.iter().enumerate() {
            let mut scores = stream::iter(self.store.frames(video).await?)
                .map(async |(frame, stored)| anyhow::Ok((frame, scorer.score(&Shot::Stored(stored)).await?)))
                .buffered(SCORED_AT_ONCE);
            while let Some((frame, score)) = scores.try_next().await? {
                policy.observe(Request { video: at, frame }, score);
                self.recalled += FrameCount(1);
            }
        }
        Ok(())
    }

    async fn buy(
        &self,
        Request { video: at, frame }: Request,
        leeway: FrameCount,
    ) -> Result<Bought, LinkError> {
        let video = &self.footage.videos[at];
        let charged = video.site.link.charged();
        match video.buy(frame, leeway, MAX_PICTURE, self.limit).await {
            // What is left may still buy a picture of the size that this video's have had.
            Err(LinkError::Spent) if video.site.link.charged() == charged => {
                video.buy(frame, leeway, self.records[at].largest.unwrap_or(USUAL_PICTURE), self.limit).await
            }
            outcome => outcome,
        }
    }

    fn on_failure(&mut self, at: usize, error: &LinkError) -> Sight {
        let (site, record) = (&self.footage.videos[at].site, &mut self.records[at]);
        match error.kind() {
            _ if matches!(error, LinkError::Spent) => return Sight::BytesSpent,
            Some(ProblemKind::OverBudget | ProblemKind::ReplyTooLarge) => return Sight::BytesSpent,
            // A camera's oldest files may be deleted during a search.
            Some(ProblemKind::DamagedFrame | ProblemKind::NotFound)
                if record.damaged_in_a_row < MAX_DAMAGED =>
            {
                record.damaged_in_a_row += 1;
                return Sight::Missing;
            }
            Some(ProblemKind::DamagedFrame | ProblemKind::Changed | ProblemKind::NotFound) => {
                record.lost = true
            }
            _ => {
                let of_site = self
                    .footage
                    .videos
                    .iter()
                    .zip(&mut self.records)
                    .filter(|(other, _)| Arc::ptr_eq(&other.site, site));
                of_site.for_each(|(_, record)| record.lost = true);
            }
        }
        self.unreached.push(Unreached { source: site.name.clone(), reason: error.to_string() });
        Sight::VideoLost
    }
}

impl Eyes for Buyer<'_> {
    const TAKES_LEEWAY: bool = true;

    async fn look(&mut self, request: Request, leeway: FrameCount) -> anyhow::Result<Sight> {
        if self.records[request.video].lost {
            return Ok(Sight::VideoLost);
        }
        let bought = match self.buy(request, leeway).await {
            Ok(bought) => bought,
            Err(error) => return Ok(self.on_failure(request.video, &error)),
        };
        let stored = self.store.add_frame(&self.footage.videos[request.video], &bought).await?;
        self.bought.push(Request { frame: bought.frame, ..request });

        let (record, bytes) = (&mut self.records[request.video], ByteCount::of(&bought.jpeg));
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
        Ok(Sight::Seen { frame: bought.frame, score: self.scorer.score(&Shot::Stored(stored)).await?, price })
    }

    fn spent(&self) -> FrameCount {
        self.footage.charged()
    }
}
