//! A search's eyes: it buys looks from a site, stores them and scores them.

use std::cell::RefCell;
use std::num::NonZero;

use anyhow::anyhow;
use framesift_belief::{Detail, Policy, Request, Score};
use framesift_proto::{ByteCount, FrameCount, Limit, ProblemKind, Share};
use futures_util::{StreamExt, stream};
use image::RgbImage;
use tokio::time::Instant;

use crate::caution::Caution;
use crate::fleet::Fleet;
use crate::footage::{Bought, Video};
use crate::link::LinkError;
use crate::scorer::{Gone, Loading, Opinion, SCORED_AT_ONCE, Shot};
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
    pub caution: Caution,
    pub unreached: Vec<Unreached>,
}

/// A look that has just been bought and stored.
pub struct Fetched {
    pub held: Held,
    pub picture: RgbImage,
    /// Its video's.
    price: f64,
}

/// Without a scorer it only buys.
pub struct Buyer<'a, S = Loading> {
    fleet: &'a Fleet,
    site: &'a Site,
    videos: &'a [Video],
    scorer: S,
    store: &'a Store,
    terms: Terms,
    records: RefCell<Vec<Record>>,
    pub receipts: RefCell<Receipts>,
}

impl Terms {
    /// For a buyer whose caller divides the budget.
    pub fn sole(limit: Limit) -> Self {
        Self {
            fair: limit,
            ceiling: limit,
            share: Share(1.0),
            pays_bytes: false,
            deadline: None,
            at_once: None,
        }
    }
}

impl Buyer<'_> {
    /// Shows the policy every look at these videos that was bought before.
    pub async fn recall(&self, policy: &mut dyn Policy) -> anyhow::Result<()> {
        for (at, video) in self.videos.iter().enumerate() {
            let score = async |Held { frame, view, stored, .. }| {
                let shot = Shot { stored: Some(stored), picture: None, closeup: video.framing.closeup(view) };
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
        let scorer = self.scorer.clone().await.map_err(|error| anyhow!("{error:#}"))?;
        let Opinion { score, is_strange } = scorer.opinion(&shot).await?;
        self.receipts.borrow_mut().caution.strange.extend(shot.stored.filter(|_| is_strange));
        Ok(score)
    }
}

impl<'a, S> Buyer<'a, S> {
    pub fn new(
        fleet: &'a Fleet,
        site: &'a Site,
        videos: &'a [Video],
        scorer: S,
        store: &'a Store,
        terms: Terms,
    ) -> Self {
        let records = RefCell::new(vec![Record::default(); videos.len()]);
        Self { fleet, site, videos, scorer, store, terms, records, receipts: RefCell::default() }
    }

    /// The inner error says why there is no picture.
    pub async fn fetch(
        &self,
        request: Request,
        leeway: FrameCount,
    ) -> anyhow::Result<Result<Fetched, Sight>> {
        if self.has_lost(request.video) {
            return Ok(Err(Sight::VideoLost));
        }
        let bought = match self.buy(request, leeway).await {
            Ok(bought) => bought,
            Err(error) => return Ok(Err(self.on_failure(request.video, &error))),
        };
        let stored = self.store.add_frame(&self.videos[request.video], &bought).await?;
        let held = Held { frame: bought.frame, key: bought.key, view: request.view, stored };
        Ok(Ok(Fetched { held, price: self.on_purchase(request, &bought), picture: bought.picture }))
    }

    pub fn has_lost(&self, video: usize) -> bool {
        self.records.borrow()[video].lost
    }

    /// How many looks fill the link.
    pub fn at_once(&self) -> usize {
        self.site.link.at_once().min(self.affordable())
    }

    /// At once. The last bytes are spent in the light of the answers before them.
    fn affordable(&self) -> usize {
        (self.fleet.meter.even_share().0 / 5 * 4 / Detail::Glimpse.usual_cost().0).clamp(2, 1 << 16) as usize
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
        let Fetched { held: Held { frame, stored, .. }, picture, price } =
            match self.fetch(request, leeway).await? {
                Ok(fetched) => fetched,
                Err(sight) => return Ok(sight),
            };
        let closeup = self.videos[request.video].framing.closeup(request.view);
        let score = self.score(Shot { stored: Some(stored), picture: Some(picture), closeup }).await?;
        let request = Request { frame, ..request };
        self.receipts.borrow_mut().seen.push(Seen { request, stored, score, verdict: None });
        Ok(Sight::Seen { frame, score, price })
    }

    fn room(&self) -> Room {
        let (link, latency) = (&self.site.link, self.site.link.pace().latency());
        if self.terms.deadline.is_some_and(|deadline| Instant::now() + latency > deadline) {
            return Room::exactly(0);
        }
        let can_share = link.is_multiplexed() && !link.pace().has_broken;
        let together = if can_share { TOGETHER.min(self.affordable()) } else { 0 };
        self.terms
            .at_once
            .map_or(Room { filling: self.at_once(), together }, |at_once| Room::exactly(at_once.get()))
    }

    fn spent(&self) -> FrameCount {
        self.site.link.charged().frames
    }
}
