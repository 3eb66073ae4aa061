//! One search over all its sites. Each is listed, tracked and looked at by itself, at its link's own pace,
//! and they share the budget and the scorer.

use std::convert::Infallible;
use std::ops::Range;
use std::time::Duration;

use framesift_belief::{Joined, Policy, Request};
use framesift_proto::FrameCount;
use futures_util::future::{MaybeDone, maybe_done};
use futures_util::stream::{FuturesUnordered, StreamExt, TryStreamExt};
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use crate::buyer::{Buyer, Receipts, Seen};
use crate::caution::{Caution, Cautious, Supervised};
use crate::fleet::{Fleet, Share};
use crate::footage::{Video, Window};
use crate::link::Account;
use crate::scorer::{Loading, Question};
use crate::search::{self, Stopped};
use crate::site::{Skipped, Unreached};
use crate::sources::{Listed, Sources, Unlisted};
use crate::stock::Stock;
use crate::store::Store;
use crate::strategy::{Coverage, Plan, Strategy};

/// Once one site has footage, the others' listings are waited for this long, so that shares are known. Later ones join as they come.
const GATHERING: Duration = Duration::from_secs(3);

pub struct Expedition<'a> {
    pub fleet: &'a Fleet,
    pub sources: &'a Sources,
    pub window: Window,
    pub question: &'a Question,
    pub strategy: &'a Strategy,
    pub scorer: Loading,
    pub store: &'a Store,
    /// Told whenever a site's belief may have changed.
    pub onlooker: &'a dyn Fn(Standing),
    pub deadline: Option<Instant>,
    /// Ends the buying. `impatience` also cuts the closing short, and leaves the figures as they are known here.
    pub halt: CancellationToken,
    pub impatience: CancellationToken,
}

/// One site's search, as far as it has got.
pub struct Standing<'a> {
    pub site: usize,
    pub videos: &'a [Video],
    pub coverage: &'a [Coverage],
    pub policy: Supervised<'a>,
    pub seen: &'a [Seen],
}

/// What came of one site, or of all in order.
#[derive(Default)]
pub struct Findings {
    pub videos: Vec<Video>,
    pub coverage: Vec<Coverage>,
    /// Each with how many of the videos are its own.
    policies: Vec<(Box<dyn Policy>, usize)>,
    pub bought: Vec<Request>,
    pub seen: Vec<Seen>,
    pub recalled: FrameCount,
    pub accounts: Vec<Option<Account>>,
    pub skipped: Vec<Skipped>,
    pub unreached: Vec<Unreached>,
    caution: Caution,
    stops: Vec<Stopped>,
    listed: Vec<Listed>,
}

impl Expedition<'_> {
    /// With `inspect`, nothing is bought until it has passed every site's videos.
    pub async fn run(
        &self,
        inspect: Option<impl FnOnce(&[&Video]) -> anyhow::Result<()>>,
    ) -> anyhow::Result<Findings> {
        tokio::select! {
            findings = self.search_all(inspect) => findings,
            never = self.halt_at_deadline() => match never {},
            never = self.fleet.watch(self.sources.patience.is_some()) => match never {},
        }
    }

    async fn halt_at_deadline(&self) -> Infallible {
        if let Some(deadline) = self.deadline {
            sleep_until(deadline).await;
            self.halt.cancel();
            self.impatience.cancel();
        }
        std::future::pending().await
    }

    async fn search_all(
        &self,
        inspect: Option<impl FnOnce(&[&Video]) -> anyhow::Result<()>>,
    ) -> anyhow::Result<Findings> {
        let mut stocks: Vec<_> =
            (0..self.fleet.sites.len()).map(|at| Box::pin(maybe_done(self.take_stock(at)))).collect();
        {
            let mut listing: FuturesUnordered<_> = stocks.iter_mut().collect();
            while (inspect.is_some() || self.fleet.footage().0 == 0) && listing.next().await.is_some() {}
            timeout(GATHERING, listing.count()).await.ok();
        }
        let mut at_hand = Vec::new();
        for stock in &stocks {
            match &**stock {
                MaybeDone::Done(Ok(stock)) => at_hand.push(stock),
                MaybeDone::Done(Err(error)) => anyhow::bail!("{error:#}"),
                _ => {}
            }
        }
        if at_hand.len() == stocks.len() {
            Stock::check(&at_hand, self.sources, &self.fleet.sites, self.window)?;
            let videos: Vec<_> = at_hand.iter().flat_map(|stock| &stock.videos).collect();
            inspect.map(|inspect| inspect(&videos)).transpose()?;
        }

        let each = stocks.into_iter().enumerate().map(async |(at, mut stock)| {
            stock.as_mut().await;
            let mut findings = self.search(at, stock.as_mut().take_output().expect("it is done")?).await?;
            self.fleet.on_done(at);
            findings.accounts.push(self.fleet.sites[at].link.close(self.impatience.cancelled()).await);
            self.fleet.on_done(at);
            anyhow::Ok((at, findings))
        });
        // Not `try_join_all`, which among many holds an error back until the earlier ones end. They may be waiting for its site.
        let mut all: Vec<_> = each.collect::<FuturesUnordered<_>>().try_collect().await?;
        all.sort_by_key(|(at, _)| *at);
        let mut findings =
            all.into_iter().map(|(_, findings)| findings).fold(Findings::default(), Findings::followed_by);
        // Where a listing came late, this could not be told before.
        let unknown = self.sources.check_names(&Vec::from_iter(&findings.listed)).err();
        findings.unreached.extend(
            unknown.map(|error| Unreached { source: "--video".to_owned(), reason: error.to_string() }),
        );
        Ok(findings)
    }

    async fn take_stock(&self, at: usize) -> anyhow::Result<Stock> {
        let taking = Stock::take(&self.fleet.sites[at], self.sources, self.window);
        let stock = self.halt.run_until_cancelled(taking).await.unwrap_or_else(|| Ok(Stock::too_late()))?;
        self.fleet.on_listed(at, &stock.videos);
        Ok(stock)
    }

    async fn search(&self, at: usize, stock: Stock) -> anyhow::Result<Findings> {
        let site = &self.fleet.sites[at];
        stock.listed.warn_of_skipped();
        let (unreached, skipped) = (stock.unreached(site), site.skipped(&stock.listed.listing));
        let (mut findings, videos) = (
            Findings { unreached, skipped, listed: vec![stock.listed], ..Findings::default() },
            stock.videos,
        );
        if videos.is_empty() {
            findings.stops.extend(findings.unreached.first().map(|_| Stopped::Unreachable));
            return Ok(findings);
        }
        let terms = self.strategy.terms(&self.fleet.purse(), at, self.deadline);
        let planning = self.strategy.plan(self.question, site, &videos, self.store, &terms);
        let Some(Plan { mut policy, coverage, left_out }) =
            self.halt.run_until_cancelled(planning).await.transpose()?
        else {
            findings.unreached.push(site.unreached(Unlisted::TooLate));
            findings.stops.push(Stopped::Budget);
            return Ok(findings);
        };

        let confirmed = match self.question {
            Question::Taught(taught) => taught.pin(&videos, self.store, policy.as_mut()).await?,
            _ => Vec::new(),
        };
        let buyer = Buyer::new(self.fleet, site, &videos, self.scorer.clone(), self.store, terms);
        buyer.receipts.borrow_mut().caution.usual_absence = self.question.usual_absence();
        let searching = async {
            buyer.recall(policy.as_mut()).await?;
            for seen in &mut buyer.receipts.borrow_mut().seen {
                seen.verdict = confirmed.contains(&seen.stored).then_some(true);
            }
            let show = |policy: &dyn Policy| {
                let Receipts { seen, caution, .. } = &*buyer.receipts.borrow();
                let policy = Supervised { policy, caution, videos: &videos, seen };
                (self.onlooker)(Standing { site: at, videos: &videos, coverage: &coverage, policy, seen });
            };
            show(policy.as_ref());
            search::run(policy.as_mut(), &buyer, &Share(self.fleet, at), show).await
        };
        let stopped = self.halt.run_until_cancelled(searching).await.unwrap_or_else(|| {
            findings.unreached.extend(site.link.trouble().map(|trouble| site.unreached(trouble)));
            Ok(Stopped::Budget)
        })?;
        let Receipts { bought, seen, recalled, caution, unreached } = buyer.receipts.take();
        // Answers may have been waiting behind one that never came.
        seen[recalled.0 as usize..].iter().for_each(|seen| policy.observe(seen.request, seen.score));
        policy.conclude();
        findings.unreached.extend(left_out.into_iter().chain(unreached));
        let (policies, stops) = (vec![(policy, videos.len())], vec![stopped]);
        Ok(Findings { videos, coverage, policies, bought, seen, recalled, caution, stops, ..findings })
    }
}

impl Findings {
    pub fn belief(&self) -> Cautious<'_> {
        let joined = Joined::new(self.policies.iter().map(|(policy, videos)| (policy.belief(), *videos)));
        self.caution.apply(Box::new(joined), &self.videos, &self.seen)
    }

    /// Each site's, with the positions of its videos.
    pub fn policies(&mut self) -> impl Iterator<Item = (&mut dyn Policy, Range<usize>)> {
        self.policies.iter_mut().scan(0, |first, (policy, videos)| {
            *first += *videos;
            Some((policy.as_mut() as &mut dyn Policy, *first - *videos..*first))
        })
    }

    pub fn stopped(&self) -> Stopped {
        [Stopped::Budget, Stopped::Unreachable]
            .into_iter()
            .find(|why| self.stops.contains(why))
            .unwrap_or(Stopped::Settled)
    }

    fn followed_by(mut self, next: Self) -> Self {
        let before = self.videos.len();
        let moved = |request: Request| Request { video: before + request.video, ..request };
        self.bought.extend(next.bought.into_iter().map(moved));
        self.seen.extend(next.seen.into_iter().map(|seen| Seen { request: moved(seen.request), ..seen }));
        self.videos.extend(next.videos);
        self.coverage.extend(next.coverage);
        self.policies.extend(next.policies);
        self.recalled += next.recalled;
        self.caution.strange.extend(next.caution.strange);
        self.caution.usual_absence = self.caution.usual_absence.or(next.caution.usual_absence);
        self.accounts.extend(next.accounts);
        self.skipped.extend(next.skipped);
        self.unreached.extend(next.unreached);
        self.stops.extend(next.stops);
        self.listed.extend(next.listed);
        self
    }
}
