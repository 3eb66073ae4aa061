//! Buys change tracks, coarse to fine, for a share of the budget. What the store holds is not bought again.

use std::ops::Range;

use framesift_belief::Detail;
use framesift_proto::track::{Busy, merged};
use framesift_proto::{ByteCount, Limit, Millis, Track};
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::time::{Instant, timeout_at};

use crate::allowance::Allowance;
use crate::footage::Video;
use crate::link::{LARGEST_PAGE, LinkError};
use crate::store::Store;

/// Tracks get no more than this part of the bytes. A mover takes a twentieth of a look at it.
const SHARE_DIVISOR: u64 = 7;
/// A first answer may take this much, or a quarter of what its video is allowed.
const OVERVIEW: ByteCount = ByteCount(3000);
/// A smaller answer would say too little to be worth its request.
const LEAST: ByteCount = ByteCount(500);
/// Unknown stretches this near each other are asked for together.
const NEAR: Millis = Millis(600_000);
const AT_ONCE: usize = 8;

pub struct Shopper<'a> {
    store: &'a Store,
    allowance: Allowance,
    /// The server is not waited for after this. Without it, it is not asked to make what it lacks.
    patience: Option<Instant>,
    /// Nor is anything else after this.
    cutoff: Option<Instant>,
}

impl<'a> Shopper<'a> {
    pub fn new(store: &'a Store, limit: Limit, patience: Option<Instant>, cutoff: Option<Instant>) -> Self {
        let of_frames = limit.frames.map(|frames| frames.0.saturating_mul(Detail::Standard.usual_cost().0));
        let bytes = of_frames.into_iter().chain(limit.bytes.map(|bytes| bytes.0)).min().unwrap_or(u64::MAX);
        let least = if bytes > 0 { LEAST + Detail::OVERHEAD } else { ByteCount(0) };
        Self {
            store,
            allowance: Allowance::new(ByteCount(bytes / SHARE_DIVISOR).max(least)),
            patience,
            cutoff,
        }
    }

    /// One for each video, of the part that is searched. What could not be had is untracked in it.
    pub async fn tracks(&self, videos: &[Video]) -> anyhow::Result<Vec<Track>> {
        let length = |video: &Video| video.timeline.recorded().0;
        let (all, allowed): (f64, _) = (videos.iter().map(length).sum(), self.allowance.left());
        let mut longest_first: Vec<_> = videos.iter().enumerate().collect();
        longest_first.sort_by(|one, other| length(other.1).total_cmp(&length(one.1)));

        let overview = async |(at, video): (usize, &Video)| {
            let share = ByteCount((allowed.0 as f64 * length(video) / all) as u64).max(LEAST);
            let mut track = self.store.track(video).await?;
            for gap in merged(track.during(&video.extent()).untracked, NEAR) {
                self.buy(video, &mut track, gap, share.min(OVERVIEW.max(ByteCount(share.0 / 4)))).await?;
            }
            anyhow::Ok((at, track))
        };
        let mut tracks: Vec<_> =
            stream::iter(longest_first).map(overview).buffered(AT_ONCE).try_collect().await?;
        tracks.sort_by_key(|(at, _)| *at);

        let mut searched = Vec::new();
        for (video, (_, mut track)) in videos.iter().zip(tracks) {
            while let Some(window) = worth_refining(&track.during(&video.extent()), self.allowance.left()) {
                let (before, max_bytes) = (busy_bytes(&track), self.allowance.left());
                self.buy(video, &mut track, window, max_bytes).await?;
                if busy_bytes(&track) >= before {
                    break;
                }
            }
            searched.push(track.during(&video.extent()));
        }
        Ok(searched)
    }

    async fn buy(
        &self,
        video: &Video,
        track: &mut Track,
        window: Range<Millis>,
        max_bytes: ByteCount,
    ) -> anyhow::Result<()> {
        let is_in_time = self.cutoff.is_none_or(|cutoff| Instant::now() < cutoff);
        let Some(max_bytes) = self.allowance.reserve(max_bytes, LEAST).filter(|_| is_in_time) else {
            return Ok(());
        };
        let asking = video.site.link.track(&video.info, &window, max_bytes, self.patience);
        let answer = match self.cutoff {
            Some(cutoff) => timeout_at(cutoff, asking).await.unwrap_or(Err(LinkError::Spent)),
            None => asking.await,
        };
        match answer {
            Ok(bought) => {
                self.allowance.settle(max_bytes, &bought.to_lean(window.start));
                *track = track.updated(&window, &bought);
                self.store.add_track(video, &window, &bought).await?;
            }
            // The search can do without, and will meet and report the same failure if it lasts.
            Err(error) => tracing::debug!("no track of {:?}: {error}", video.info.name),
        }
        Ok(())
    }
}

fn busy_bytes(track: &Track) -> ByteCount {
    track.busy.iter().map(|busy| busy.bytes).sum()
}

/// The sparsest busy stretch that can be had in full, with as many beside it as one answer can tell.
fn worth_refining(track: &Track, left: ByteCount) -> Option<Range<Millis>> {
    let (busy, left) = (&track.busy, left.saturating_sub(Detail::OVERHEAD));
    let density = |busy: &Busy| busy.bytes.0 as f64 / (busy.during.end - busy.during.start).0 as f64;
    let affordable = (0..busy.len()).filter(|at| busy[*at].bytes <= left);
    let sparsest = affordable.min_by(|one, other| density(&busy[*one]).total_cmp(&density(&busy[*other])))?;
    // Not all of it, since the movers between them come again too.
    let (mut taken, most) = (busy[sparsest].bytes, ByteCount(left.min(LARGEST_PAGE).0 * 3 / 4));
    let mut fits = |busy: &&Busy| {
        taken += busy.bytes;
        taken <= most
    };
    let last = busy[sparsest + 1..].iter().take_while(&mut fits).last().unwrap_or(&busy[sparsest]);
    let first = busy[..sparsest].iter().rev().take_while(&mut fits).last().unwrap_or(&busy[sparsest]);
    Some(first.during.start..last.during.end)
}
