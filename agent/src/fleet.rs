//! The sites of one search, as they run side by side: whose turn it is to spend, and who is still waited for.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::time::Duration;

use framesift_belief::Policy;
use framesift_proto::{Cost, FrameCount, Limit, Seconds};
use futures_util::future::join_all;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use crate::budget::Budget;
use crate::footage::Video;
use crate::link::Meter;
use crate::purse::{Claim, Purse, Stage, listed_frames};
use crate::search::{Funds, Turn};
use crate::site::{self, Site};

/// Once nothing else is left to do, a site that has been down this long is given up.
const LAST_PATIENCE: Duration = Duration::from_secs(15);
const WATCH_INTERVAL: Duration = Duration::from_millis(200);

pub struct Fleet {
    pub sites: Vec<Arc<Site>>,
    pub meter: Meter,
    pub budget: Budget,
    /// As each site has declared it.
    claims: RefCell<Vec<Claim>>,
    waiting: Vec<Cell<bool>>,
    changed: Notify,
}

impl Fleet {
    pub fn new(sites: Vec<Arc<Site>>, meter: Meter, budget: Budget) -> Self {
        let claim = |site: &Arc<Site>| Claim { frames: site.link.charged().frames, ..Claim::default() };
        let (claims, waiting) =
            (RefCell::new(sites.iter().map(claim).collect()), vec![Cell::new(false); sites.len()]);
        Self { sites, meter, budget, claims, waiting, changed: Notify::new() }
    }

    /// As things stand now.
    pub fn purse(&self) -> Purse {
        let mut claims = self.claims.borrow().clone();
        // What earlier runs have spent is nobody's in particular.
        let earlier =
            self.meter.bill().total().saturating_sub(self.sites.iter().map(|site| site.link.bytes()).sum());
        for (claim, site) in claims.iter_mut().zip(&self.sites) {
            claim.bytes.0 = site.link.bytes().0 + earlier.0 / self.sites.len() as u64;
            if claim.stage != Stage::Done && site.link.is_silent() {
                claim.stage = Stage::Absent;
            }
        }
        Purse { budget: self.budget, claims }
    }

    pub fn limit(&self) -> Limit {
        self.budget.limit(self.footage())
    }

    /// The frames that the servers have charged, and the whole bill.
    pub fn spent(&self) -> Cost {
        Cost { frames: site::charged(&self.sites), bytes: self.meter.bill().total() }
    }

    /// As far as it is listed.
    pub fn footage(&self) -> FrameCount {
        listed_frames(&self.claims.borrow())
    }

    pub fn on_listed(&self, site: usize, videos: &[Video]) {
        let length = Seconds(videos.iter().map(|video| video.timeline.recorded().0).sum());
        self.declare(site, |claim| claim.footage = Some((videos.iter().map(Video::frames).sum(), length)));
    }

    /// From now on it keeps no dead site from being given up.
    pub fn on_idle(&self, site: usize) {
        self.waiting[site].set(true);
    }

    pub fn on_done(&self, site: usize) {
        let frames = self.sites[site].link.charged().frames;
        self.declare(site, |claim| *claim = Claim { frames, stage: Stage::Done, ..*claim });
    }

    /// Closes the links that are still open, which completes the bill.
    pub async fn hang_up(&self, impatience: &CancellationToken) {
        let is_open = |(_, claim): &(_, &Claim)| claim.stage != Stage::Done;
        let open: Vec<_> = self
            .sites
            .iter()
            .zip(self.claims.borrow().iter())
            .filter(is_open)
            .map(|(site, _)| site)
            .collect();
        join_all(open.iter().map(|site| site.link.close(impatience.cancelled()))).await;
    }

    /// It never ends. Unless told to be `patient`, it gives up dead sites that alone keep the others' result waiting.
    pub async fn watch(&self, patient: bool) -> std::convert::Infallible {
        while self.sites.len() > 1 {
            tokio::time::sleep(WATCH_INTERVAL).await;
            // A site falls silent without saying so.
            self.changed.notify_waiters();
            let claims = self.claims.borrow();
            let (dead, alive): (Vec<_>, Vec<_>) =
                (0..claims.len()).partition(|at| self.sites[*at].link.down_for() > LAST_PATIENCE);
            let is_idle = |at: &usize| claims[*at].stage == Stage::Done || self.waiting[*at].get();
            let has_footage = |at: &usize| claims[*at].footage.is_some_and(|(frames, _)| frames.0 > 0);
            if !patient && alive.iter().all(is_idle) && alive.iter().any(has_footage) {
                dead.into_iter().for_each(|at| self.sites[at].link.give_up());
            }
        }
        std::future::pending().await
    }

    fn declare(&self, site: usize, change: impl FnOnce(&mut Claim)) {
        change(&mut self.claims.borrow_mut()[site]);
        self.changed.notify_waiters();
    }
}

/// One site's hand in the purse.
pub struct Share<'a>(pub &'a Fleet, pub usize);

impl Funds for Share<'_> {
    fn turn(&self, policy: &mut dyn Policy, promised: FrameCount, is_idle: bool) -> Turn {
        let Self(fleet, site) = *self;
        let promise = if fleet.sites.len() > 1 { policy.promise() } else { None };
        let has_nothing_to_ask = promise == Some(0.0);
        fleet.declare(site, |claim| {
            claim.frames = promised;
            // The answers under way may call for more like the last.
            if !has_nothing_to_ask || claim.stage == Stage::Absent {
                claim.stage = Stage::Buying(promise);
            }
        });
        // One that has nothing to ask is let through, so that it finds that out and ends.
        let purse = fleet.purse();
        let turn = if has_nothing_to_ask && !purse.is_empty() { Turn::Go } else { purse.turn(site) };
        fleet.waiting[site].set(turn == Turn::Wait && is_idle);
        turn
    }

    async fn next_turn(&self) {
        let Self(fleet, site) = *self;
        while fleet.purse().turn(site) == Turn::Wait {
            fleet.changed.notified().await;
        }
    }
}
