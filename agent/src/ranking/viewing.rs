//! Spends a ranking's budget: on a key frame of each shot, and then on the shots whose rank is in doubt.

use std::ops::Range;

use anyhow::{Context, anyhow, bail};
use framesift_belief::{Detail, Request, View};
use framesift_proto::{ByteCount, FrameCount, FrameIndex, Seconds, Share};
use framesift_retrieval::Board;
use framesift_vision::Embedding;
use futures_util::{StreamExt, stream};

use super::gallery::{Embedder, Gallery, Judged, in_store, is_scene};
use super::judge::Judge;
use super::{Archive, Example, Reel};
use crate::budget::Budget;
use crate::buyer::{Buyer, Terms};
use crate::fleet::Fleet;
use crate::report::counter;
use crate::search::Sight;
use crate::site::Unreached;
use crate::store::{Store, Stored};

/// Frames this near each other, in time or as a share of their shot, say the same.
const NEAR: Seconds = Seconds(0.4);
const NEAR_SHARE: f64 = 0.08;
/// Without a --budget, no further frames are bought once a ranking has cost this much of a download.
const DEFAULT_CEILING: Share = Share(0.04);

pub type Picture = (FrameIndex, Stored);

pub struct Viewing<'a> {
    fleet: &'a Fleet,
    archive: &'a Archive,
    reel: &'a Reel,
    store: &'a Store,
    /// One for each site.
    buyers: Vec<Buyer<'a, ()>>,
    board: Board<Picture>,
    view: View,
    reused: u64,
    /// What further frames of shots may bring the cost up to.
    ceiling: Option<ByteCount>,
}

impl<'a> Viewing<'a> {
    pub fn new(
        fleet: &'a Fleet,
        archive: &'a Archive,
        reel: &'a Reel,
        store: &'a Store,
        board: Board<Picture>,
        detail: Detail,
    ) -> Self {
        let buyers = fleet.sites.iter().zip(&archive.of_site).map(|(site, own)| {
            Buyer::new(fleet, site, &archive.videos[own.clone()], (), store, Terms::sole(fleet.limit()))
        });
        let download: ByteCount = archive.videos.iter().map(|video| video.download()).sum();
        let ceiling = ByteCount((DEFAULT_CEILING.0 * download.0 as f64) as u64);
        let (view, ceiling) =
            (View { detail, ..View::default() }, (fleet.budget == Budget::Default).then_some(ceiling));
        Self { fleet, archive, reel, store, buyers: buyers.collect(), board, view, reused: 0, ceiling }
    }

    pub async fn example(&self, example: &Example, embedder: &Embedder) -> anyhow::Result<Embedding> {
        let (name, time) = match example {
            Example::Picture(picture) => return embedder.of_picture(picture).await,
            Example::Shot { video, time } => (video, time),
        };
        let videos = &self.archive.videos;
        let at = match Vec::from_iter((0..videos.len()).filter(|at| videos[*at].info.name == *name))[..] {
            [at] => at,
            [] => bail!("--like names {name:?}, which is neither a picture here nor one of the videos"),
            _ => bail!("--like names {name:?}, which more than one source has"),
        };
        let video = &videos[at];
        let time = time.in_video(&video.info).map_err(|why| anyhow!("the time in --like {why}"))?;
        let frame = video.timeline.first_from(time);
        if frame.0 >= video.frames().0 || time.0 < video.timeline.start_of(FrameIndex(0)).0 - NEAR.0 {
            bail!("the time in --like is outside what is ranked of {name:?}");
        }
        let shot = self
            .reel
            .holding(at, frame)
            .map_or(frame..FrameIndex(frame.0 + 1), |shot| self.reel.shot(shot).1);
        let key_frame = frame_at(&shot, 0.5);
        let held = self
            .store
            .looks(video)
            .await?
            .into_iter()
            .filter(|held| is_scene(held) && shot.contains(&held.frame));
        let stored = match held.min_by_key(|held| held.frame.0.abs_diff(key_frame.0)) {
            Some(held) => held.stored,
            None => {
                let (site, request) = self.request(at, key_frame);
                let bought = self.buyers[site].fetch(request, FrameCount(0)).await?.ok();
                bought.context("the frame of --like could not be bought")?.held.stored
            }
        };
        embedder.of_look(&in_store(stored)).await
    }

    pub fn on_recall(&mut self, judged: Judged) {
        self.reused += u64::from(place(&mut self.board, self.reel, self.archive, judged));
    }

    pub async fn run(&mut self, judge: &Judge, gallery: &Gallery<'_>) -> anyhow::Result<()> {
        let (mut is_refining, mut is_spent) = (false, false);
        while !is_spent {
            let mut wanted = self.board.unseen(|shot| self.reel.spread(shot));
            wanted.retain(|shot| {
                let (site, request) = self.request(self.reel.shot(*shot).0, FrameIndex(0));
                !self.buyers[site].has_lost(request.video)
            });
            is_refining |= wanted.is_empty();
            if wanted.is_empty() {
                wanted = self.board.in_doubt(&self.board.order());
            }
            wanted.truncate(self.affordable(is_refining));
            is_spent = wanted.is_empty() || self.look_at(wanted, judge, gallery).await?;
        }
        Ok(())
    }

    /// What it knows, how many frames came from the store, and what was out of reach.
    pub fn end(self) -> (Board<Picture>, u64, Vec<Unreached>) {
        (
            self.board,
            self.reused,
            self.buyers.into_iter().flat_map(|buyer| buyer.receipts.take().unreached).collect(),
        )
    }

    /// A round is kept to half of what is left, so that quick sites do not spend the share of slow ones.
    fn affordable(&self, is_refining: bool) -> usize {
        let (spent, limit, usual) = (self.fleet.spent(), self.fleet.limit(), self.view.detail.usual_cost());
        let each = (spent.bytes.0 / spent.frames.0.max(1)).clamp(usual.0, 3 * usual.0);
        let by_bytes = limit.bytes.map(|limit| (limit.saturating_sub(spent.bytes).0 / each / 2).max(1));
        let by_ceiling = (self.ceiling.filter(|_| is_refining))
            .map(|ceiling| ceiling.0.saturating_sub(spent.bytes.0 + self.reused * usual.0) / each / 2);
        let by_frames = limit.frames.map(|limit| limit.saturating_sub(spent.frames).0);
        [by_bytes, by_ceiling, by_frames].into_iter().flatten().fold(u64::MAX, u64::min) as usize
    }

    /// One more frame of each. Returns whether the bytes ran out.
    async fn look_at(
        &mut self,
        shots: Vec<usize>,
        judge: &Judge,
        gallery: &Gallery<'_>,
    ) -> anyhow::Result<bool> {
        let progress = counter("Looking at shots", shots.len() as u64);
        let mut orders = vec![Vec::new(); self.buyers.len()];
        for shot in shots {
            let (video, frames) = self.reel.shot(shot);
            let Some(place) = self.board.next_place(shot) else { continue };
            self.board.cover(shot, place, reach(self.archive, video, &frames));
            let (site, request) = self.request(video, frame_at(&frames, place));
            orders[site].push((video, request, FrameCount((NEAR_SHARE * length(&frames)) as u64)));
        }
        let Self { buyers, board, reel, archive, .. } = self;
        let of_sites = buyers.iter().zip(orders).map(|(buyer, mut orders)| {
            // In the order of time, so that the server decodes straight on.
            orders.sort_by_key(|(video, request, _)| (*video, request.frame));
            let bought = stream::iter(orders)
                .map(async |(video, request, leeway)| (video, buyer.fetch(request, leeway).await));
            let judged =
                bought.buffer_unordered(buyer.at_once()).map(async |(video, bought)| match bought? {
                    Ok(look) => gallery.admit(judge, video, look.held, Some(look.picture)).await.map(Ok),
                    Err(sight) => Ok(Err(sight)),
                });
            Box::pin(judged.buffer_unordered(crate::scorer::SCORED_AT_ONCE))
        });
        let (mut outcomes, mut is_spent) = (stream::select_all(of_sites), false);
        while let Some(outcome) = outcomes.next().await {
            match outcome? {
                Ok(judged) => drop(place(board, reel, archive, judged)),
                Err(sight) => is_spent |= matches!(sight, Sight::BytesSpent),
            }
            progress.inc(1);
        }
        Ok(is_spent)
    }

    /// Its site, which numbers only its own videos.
    fn request(&self, video: usize, frame: FrameIndex) -> (usize, Request) {
        let site = self.archive.of_site.partition_point(|own| own.end <= video);
        (site, Request { video: video - self.archive.of_site[site].start, frame, view: self.view })
    }
}

/// Returns whether it is of any shot.
fn place(
    board: &mut Board<Picture>,
    reel: &Reel,
    archive: &Archive,
    Judged { video, frame, stored, reading }: Judged,
) -> bool {
    let Some(shot) = reel.holding(video, frame) else { return false };
    let frames = reel.shot(shot).1;
    board.see(shot, (frame, stored), reading);
    board.cover(
        shot,
        ((frame.0 - frames.start.0) as f64 + 0.5) / length(&frames),
        reach(archive, video, &frames),
    );
    true
}

fn reach(archive: &Archive, video: usize, frames: &Range<FrameIndex>) -> f64 {
    let during = archive.videos[video].instants(frames);
    (NEAR.0 / (during.end - during.start).seconds().0).max(NEAR_SHARE + 0.5 / length(frames))
}

fn length(frames: &Range<FrameIndex>) -> f64 {
    (frames.end.0 - frames.start.0) as f64
}

fn frame_at(frames: &Range<FrameIndex>, place: f64) -> FrameIndex {
    FrameIndex(frames.start.0 + (place * length(frames)) as u64)
}
