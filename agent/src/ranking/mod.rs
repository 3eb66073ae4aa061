//! Puts an archive's shots in order for a topic. What to trust and where to look is decided in the retrieval crate.
//!
//! `cutting` buys the shots and `speech` the cues, and a `reel` numbers them. The `judge` scores pictures,
//! which the `gallery` has from the store or `viewing` buys.

mod cutting;
mod gallery;
mod judge;
mod reel;
mod speech;
mod viewing;

use std::collections::HashMap;
use std::ops::Range;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, bail};
use framesift_proto::{FrameCount, FrameIndex};
use framesift_retrieval::{Board, Brief, Channel, Order, Pool, Topic, WordNet};
use framesift_vision::{Backend, Picture};
use futures_util::future::{join_all, try_join_all};
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;
use unicode_normalization::UnicodeNormalization;

use gallery::{Embedder, Gallery};
use judge::Judge;
pub use reel::Reel;
use viewing::Viewing;

use crate::concept::Concept;
use crate::fleet::Fleet;
use crate::footage::{Video, Window};
use crate::moment::Moment;
use crate::report::{Spent, nothing_seen};
use crate::search::Stopped;
use crate::site::{Skipped, Unreached};
use crate::sources::Sources;
use crate::stock::Stock;
use crate::store::{Store, Stored};
use crate::strategy::DEFAULT_WAIT_S;

#[derive(Clone, Default)]
pub struct Query {
    /// It may be empty if there are examples.
    pub topic: String,
    pub examples: Vec<Example>,
    pub trust: Option<Channel>,
    pub pool: Pool,
}

#[derive(Clone)]
pub enum Example {
    Picture(Picture),
    /// The one at this time of the video of this name.
    Shot {
        video: String,
        time: Moment,
    },
}

pub struct Terms<'a> {
    pub fleet: &'a Fleet,
    pub sources: &'a Sources,
    pub window: Window,
    /// Seconds to wait for a server to find shots and read subtitles. Footage in a bucket is read only with it.
    pub wait: Option<u32>,
    /// Ends the buying. What is known by then is ranked.
    pub halt: &'a CancellationToken,
}

#[derive(Clone)]
pub struct Ranked {
    pub video: usize,
    pub frames: Range<FrameIndex>,
    /// 1 for a shot that leads every channel.
    pub score: f64,
    pub best: Option<(FrameIndex, Stored)>,
    pub said: Option<String>,
}

pub struct Ranking {
    pub videos: Vec<Video>,
    pub trusted: Channel,
    pub why: String,
    /// The best first.
    pub shots: Vec<Ranked>,
    pub all_shots: usize,
    pub unseen_shots: usize,
    /// Every shot, and the lists in which they go by their numbers there.
    pub reel: Reel,
    pub order: Order,
    pub spent: Spent,
    pub skipped: Vec<Skipped>,
    pub unreached: Vec<Unreached>,
}

pub struct Ranker {
    wordnet: WordNet,
    embedder: Embedder,
}

/// For how long a server may work on what it has not yet gone through.
#[derive(Clone, Copy)]
struct Patience {
    until: Instant,
    is_given: bool,
}

/// What is known of the archive before any picture is looked at.
struct Archive {
    videos: Vec<Video>,
    /// Which of the videos are each site's.
    of_site: Vec<Range<usize>>,
    skipped: Vec<Skipped>,
    unreached: Vec<Unreached>,
}

impl Ranker {
    /// Returns once all the files that it needs are at hand, so that nothing is spent before they are.
    pub async fn new(store: &Store, backend: Backend) -> anyhow::Result<Self> {
        let folder =
            std::env::var_os("WNSEARCHDIR").map_or_else(|| "/usr/share/wordnet".into(), PathBuf::from);
        let wordnet = WordNet::new(|name| std::fs::read_to_string(folder.join(name))).with_context(|| {
            format!(
                "there is no WordNet in {}; install wordnet-base, or set WNSEARCHDIR to its dict folder",
                folder.display()
            )
        })?;
        Ok(Self { wordnet, embedder: Embedder::new(store, backend).await? })
    }

    /// It hangs up at the end.
    pub async fn rank(&self, query: &Query, terms: &Terms<'_>) -> anyhow::Result<Ranking> {
        let (halt, deadline) = (terms.halt.child_token(), terms.fleet.budget.deadline());
        let halting = async {
            if let Some(deadline) = deadline {
                sleep_until(deadline).await;
                halt.cancel();
            }
            std::future::pending().await
        };
        let terms = Terms { halt: &halt, ..*terms };
        tokio::select! {
            ranking = self.rank_until(query, &terms, deadline) => ranking,
            never = halting => never,
            never = terms.fleet.watch(terms.sources.patience.is_some()) => match never {},
        }
    }

    async fn rank_until(
        &self,
        query: &Query,
        terms: &Terms<'_>,
        deadline: Option<Instant>,
    ) -> anyhow::Result<Ranking> {
        let (Terms { fleet, halt, .. }, store) = (terms, &self.embedder.store);
        let mut topic =
            Topic::read(&query.topic.nfc().collect::<String>(), &self.wordnet, &Concept::names()?);
        let preparing =
            async { tokio::try_join!(Judge::new(&topic, query, &self.embedder), Archive::list(terms)) };
        let prepared = halt.run_until_cancelled(preparing).await;
        let (mut judge, mut archive) =
            prepared.context("it was stopped before the ranking could begin")??;

        let (now, wait) = (Instant::now(), Duration::from_secs(terms.wait.unwrap_or(DEFAULT_WAIT_S).into()));
        let until = deadline
            .map_or(now + wait, |deadline| now + wait.min(deadline.saturating_duration_since(now) / 3));
        let patience = Patience { until, is_given: terms.wait.is_some() };
        let (cuts, (cues, unheard)) = tokio::join!(
            cutting::shots(&archive, store, terms, patience),
            speech::cues(&archive, &topic, terms, patience)
        );
        archive.unreached.extend(unheard);
        topic.learn_names(cues.iter().map(|(_, cue)| cue.text.as_str()));
        let reel = Reel::new(&archive.videos, cuts?, &cues)?;

        let brief =
            Brief { topic, has_examples: !query.examples.is_empty(), chosen: query.trust, pool: query.pool };
        let (mut board, mut said) = (Board::new(brief, reel.len()), HashMap::new());
        for (at, cue) in &cues {
            for (shot, share) in reel.spoken_in(*at, &archive.videos[*at], cue) {
                if board.hear(shot, cue.score * share.sqrt()) {
                    said.insert(shot, cue.text.clone());
                }
            }
        }

        let mut gallery = Gallery::new(&self.embedder, &archive.videos);
        let mut viewing = Viewing::new(fleet, &archive, &reel, store, board, judge.detail());
        let looking = async {
            for example in &query.examples {
                judge.add_example(viewing.example(example, &self.embedder).await?);
            }
            gallery.recall(&judge, |sight| viewing.on_recall(sight)).await?;
            viewing.run(&judge, &gallery).await
        };
        halt.run_until_cancelled(looking).await.transpose()?;
        gallery.put_away().await?;
        let (board, reused, lost) = viewing.end();
        archive.unreached.extend(lost);
        let accounts = join_all(fleet.sites.iter().map(|site| site.link.close(halt.cancelled()))).await;
        (0..fleet.sites.len()).for_each(|site| fleet.on_done(site));

        let (order, Archive { videos, skipped, unreached, .. }) = (board.order(), archive);
        if order.fused.is_empty() {
            bail!(
                unreached.last().map_or_else(|| nothing_seen(fleet, Stopped::Budget), Unreached::to_string)
            );
        }
        let ranked = order.fused.iter().map(|&(shot, score)| {
            let (video, frames) = reel.shot(shot);

            let (best, said) = (board.best_picture(shot, &order.trust), said.remove(&shot));
            Ranked { video, frames, score: score.into(), best, said }
        });
        let accounts = fleet.sites.iter().map(AsRef::as_ref).zip(&accounts);
        Ok(Ranking {
            shots: ranked.collect(),
            trusted: order.trust.channel,
            why: order.trust.why.clone(),
            all_shots: reel.len(),
            unseen_shots: (0..reel.len()).filter(|shot| !board.is_seen(*shot)).count(),
            spent: Spent::new(fleet.meter.bill(), accounts, FrameCount(reused)),
            videos,
            reel,
            order,
            skipped,
            unreached,
        })
    }
}

impl Ranking {
    pub fn has_many_sources(&self) -> bool {
        self.videos.first().map(|video| &video.site.name) != self.videos.last().map(|video| &video.site.name)
    }
}

impl Archive {
    async fn list(Terms { fleet, sources, window, .. }: &Terms<'_>) -> anyhow::Result<Self> {
        let take = async |(at, site)| {
            let stock = Stock::take(site, sources, *window).await?;
            fleet.on_listed(at, &stock.videos);
            // Every round of a ranking waits for all sites.
            fleet.on_idle(at);
            anyhow::Ok(stock)
        };
        let stocks = try_join_all(fleet.sites.iter().enumerate().map(take)).await?;
        Stock::check(&Vec::from_iter(&stocks), sources, &fleet.sites, *window)?;
        let mut all =
            Self { videos: Vec::new(), of_site: Vec::new(), skipped: Vec::new(), unreached: Vec::new() };
        for (stock, site) in stocks.into_iter().zip(&fleet.sites) {
            stock.listed.warn_of_skipped();
            all.unreached.extend(stock.unreached(site));
            all.skipped.extend(site.skipped(&stock.listed.listing));
            all.of_site.push(all.videos.len()..all.videos.len() + stock.videos.len());
            all.videos.extend(stock.videos);
        }
        Ok(all)
    }
}

impl Patience {
    fn may_read(self, video: &Video) -> bool {
        self.is_given || !video.info.in_bucket
    }
}
