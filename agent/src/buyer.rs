//! A search's eyes: it buys looks from a site, stores them and scores them.

use std::cell::RefCell;
use std::num::NonZero;

use anyhow::anyhow;
use framesift_belief::{Detail, Policy, Request, Score};
use framesift_proto::{ByteCount, FrameCount, Limit, ProblemKind, Share};
use futures_util::{StreamExt, stream};
use tokio::time::Instant;

use crate::fleet::Fleet;
use crate::footage::{Bought, Video};
use crate::link::LinkError;
use crate::scorer::{Gone, Loading, SCORED_AT_ONCE, Shot};
use crate::search::{Eyes, Room, Sight};
use crate::site::{Site, Unreached};
use crate::store::{Held, Store, Stored};

/// After this many damaged or missing frames in a row a video is given up, since each refusal costs bytes.
const MAX_DAMAGED: u32 = 20;

const TOGETHER: usize = 6;

/// With less than this unspent, looks no longer queue behind what is kept back for closing.
const LAST_BYTES: ByteCount = ByteCount(14_000);

/// What one video's looks have been like.
#[derive(Clone, Copy, Default)]
struct Record {
    /// What they cost, and what such looks usually do.
    cost: ByteCount,
    usual_cost: ByteCount,
    largest_standard: Option<ByteCount>,
    damaged_in_a_row: u32,
    lost: bool,
}

/// On which one site is searched.
pub struct Terms {
    /// Its fair part of the budget.
    pub fair: Limit,
    /// What its server is told never to exceed.
    pub ceiling: Limit,
    /// For the policies that divide their budget beforehand.
    pub share: Share,
    pub pays_bytes: bool,
    pub deadline: Option<Instant>,
    /// Otherwise as many as fill the links.
    pub at_once: Option<NonZero<usize>>,
}

/// A stored look that has been scored.
#[derive(Clone, Copy)]
pub struct Seen {
    pub request: Request,
    pub stored: Stored,
    pub score: Score,
    /// The user's, on the page.
    pub verdict: Option<bool>,
}

#[derive(Default)]
pub struct Receipts {
    /// In the order in which they came.
    pub bought: Vec<Request>,
    /// Those that were `recalled` from the store come first.
    pub seen: Vec<Seen>,
    pub recalled: FrameCount,
    pub unreached: Vec<Unreached>,
}

pub struct Buyer<'a> {
    fleet: &'a Fleet,
    site: &'a Site,
    videos: &'a [Video],
    scorer: Loading,
    store: &'a Store,
    terms: Terms,
    records: RefCell<Vec<Record>>,
    pub receipts: RefCell<Receipts>,
}

impl<'a> Buyer<'a> {
    pub fn new(
        fleet: &'a Fleet,
        site: &'a Site,
        videos: &'a [Video],
        scorer: Loading,
        store: &'a Store,
        terms: Terms,
    ) -> Self {
        let records = RefCell::new(vec![Record::default(); videos.len()]);
        Self { fleet, site, videos, scorer, store, terms, records, receipts: RefCell::default() }
    }

    /// Shows the policy every look at these videos that was bought before.
    pub async fn recall(&self, policy: &mut dyn Policy) -> anyhow::Result<()> {
        for (at, video) in self.videos.iter().enumerate() {
            let score = async |Held { frame, view, stored }| {
                let shot = Shot { stored: Some(stored), picture: None, shape: video.framing.shape(view) };
                (Request { video: at, frame, view }, stored, self.score(shot).await)
            };
            let mut scores = stream::iter(self.store.looks(video).await?).map(score).buffered(SCORED_AT_ONCE);
            while let Some((request, stored, score)) = scores.next().await {
                if !score.as_ref().is_err_and(anyhow::Error::is::<Gone>) {
                    let (score, mut receipts) = (score?, self.receipts.borrow_mut());
                    policy.observe(request, score);
                    receipts.seen.push(Seen { request, stored, score, verdict: None });
                    receipts.recalled += FrameCount(1);
                }
            }
        }
        Ok(())
    }

    async fn score(&self, shot: Shot) -> anyhow::Result<Score> {
        self.scorer.clone().await.map_err(|error| anyhow!("{error:#}"))?.score(&shot).await
    }

    async fn buy(
        &self,
        Request { video, frame, view }: Request,
        leeway: FrameCount,
    ) -> Result<Bought, LinkError> {
        // A lost reply is billed at its limit, so that is kept near what this video's pictures have been.
        let largest =
            self.records.borrow()[video].largest_standard.filter(|_| view.detail == Detail::Standard);
        let (video, limit) = (&self.videos[video], self.terms.ceiling);
        let max_bytes = largest
            .map(|largest| largest + Detail::Standard.usual_picture().max(largest))
            .into_iter()
            .fold(video.framing.max_bytes(view.detail), ByteCount::min);

        let meter = &self.fleet.meter;
        let free_reserves = || self.fleet.sites.iter().for_each(|site| site.link.free_reserve_if_sound());
        if meter.unspent() < LAST_BYTES && meter.free() < max_bytes + Detail::Closer.usual_cost() {
            free_reserves();
        }
        match video.buy(frame, view, leeway, max_bytes, limit).await {
            // What is left may still buy a picture of the usual size.
            Err(LinkError::Spent) => {
                free_reserves();
                video.buy(frame, view, leeway, largest.unwrap_or(view.detail.usual_picture()), limit).await
            }
            outcome => outcome,
        }
    }

    fn on_failure(&self, at: usize, error: &LinkError) -> Sight {
        let mut records = self.records.borrow_mut();
        let record = &mut records[at];
        match error.kind() {
            _ if matches!(error, LinkError::Spent) => return Sight::BytesSpent,
            _ if record.lost => return Sight::VideoLost,
            Some(ProblemKind::OverBudget) => return Sight::BytesSpent,
            // A camera's oldest files may be deleted during a search.
            Some(ProblemKind::DamagedFrame | ProblemKind::NotFound | ProblemKind::ReplyTooLarge)
                if record.damaged_in_a_row < MAX_DAMAGED =>
            {
                record.damaged_in_a_row += 1;
                return Sight::Missing;
            }
            Some(ProblemKind::DamagedFrame | ProblemKind::Changed | ProblemKind::NotFound) => {
                record.lost = true
            }
            _ => records.iter_mut().for_each(|record| record.lost = true),
        }
        self.receipts.borrow_mut().unreached.push(self.site.unreached(error));
        Sight::VideoLost
    }

    /// Returns the video's price.
    fn on_purchase(&self, request: Request, bought: &Bought) -> f64 {
        self.receipts.borrow_mut().bought.push(Request { frame: bought.frame, ..request });
        let record = &mut self.records.borrow_mut()[request.video];
        record.cost += bought.bytes + Detail::OVERHEAD;
        record.usual_cost += request.view.detail.usual_cost();
        record.largest_standard =
            record.largest_standard.max((request.view.detail == Detail::Standard).then_some(bought.bytes));
        record.damaged_in_a_row = 0;
        match (record.lost, self.terms.pays_bytes) {
            (true, _) => f64::INFINITY,
            (_, true) => record.cost.0 as f64 / record.usual_cost.0 as f64,
            (_, false) => 1.0,
        }
    }
}

impl Eyes for Buyer<'_> {
    const TAKES_LEEWAY: bool = true;

    async fn look(&self, request: Request, leeway: FrameCount) -> anyhow::Result<Sight> {
        if self.records.borrow()[request.video].lost {
            return Ok(Sight::VideoLost);
        }
        let (video, bought) = match self.buy(request, leeway).await {
            Ok(bought) => (&self.videos[request.video], bought),
            Err(error) => return Ok(self.on_failure(request.video, &error)),
        };
        let (stored, price) =
            (self.store.add_frame(video, &bought).await?, self.on_purchase(request, &bought));
        let shot = Shot {
            stored: Some(stored),
            picture: Some(bought.picture),
            shape: video.framing.shape(request.view),
        };
        let score = self.score(shot).await?;
        let request = Request { frame: bought.frame, ..request };
        self.receipts.borrow_mut().seen.push(Seen { request, stored, score, verdict: None });
        Ok(Sight::Seen { frame: bought.frame, score, price })
    }

    fn room(&self) -> Room {
        let (link, latency) = (&self.site.link, self.site.link.pace().latency());
        if self.terms.deadline.is_some_and(|deadline| Instant::now() + latency > deadline) {
            return Room::exactly(0);
        }
        // The last bytes are spent in the light of the answers before them.
        let affordable = (self.fleet.meter.even_share().0 / 5 * 4 / Detail::Glimpse.usual_cost().0)
            .clamp(2, 1 << 16) as usize;
        let filling = link.at_once().min(affordable);
        let can_share = link.is_multiplexed() && !link.pace().has_broken;
        let together = if can_share { TOGETHER.min(affordable) } else { 0 };
        self.terms.at_once.map_or(Room { filling, together }, |at_once| Room::exactly(at_once.get()))
    }

    fn spent(&self) -> FrameCount {
        self.site.link.charged().frames
    }
}
