//! Goes through footage frame by frame, as training and evaluation must.

use std::collections::HashMap;

use anyhow::{Context, ensure};
use framesift_belief::{Detail, View};
use framesift_proto::{ByteCount, FrameCount, FrameIndex, Limit, ProblemKind};
use futures_util::{StreamExt, TryStreamExt, stream};
use indicatif::ProgressBar;

use crate::budget::Budget;
use crate::footage::Video;
use crate::stock::Footage;

use crate::scorer::{SCORED_AT_ONCE, Shot};
use crate::store::{Store, Stored};

pub struct Survey<'a> {
    footage: &'a Footage,
    store: &'a Store,
    limit: Limit,
}

impl<'a> Survey<'a> {
    /// Every frame of a server's footage costs far more than any search, so it takes a budget to say so.
    pub async fn new(footage: &'a Footage, store: &'a Store, budget: Option<Budget>) -> anyhow::Result<Self> {
        let mut to_buy = FrameCount(0);
        for video in footage.videos.iter().filter(|video| !video.site.is_local()) {
            to_buy +=
                video.frames().saturating_sub(FrameCount(standard_looks(store, video).await?.len() as u64));
        }
        let bytes = ByteCount(to_buy.0.saturating_mul(Detail::Standard.usual_cost().0));
        let limit = budget.map_or(Limit { frames: Some(FrameCount(0)), bytes: None }, |budget| {
            budget.limit(footage.frames())
        });
        ensure!(
            limit.frames.is_none_or(|frames| frames >= to_buy),
            "this needs every frame, which means buying {to_buy} for about {bytes}; allow it with --budget 100% or a number of bytes"
        );
        Ok(Self { footage, store, limit: Limit { frames: None, ..limit } })
    }

    /// `work` on each of a video's ascending `frames`. A damaged frame gives `None`.
    pub async fn each<T>(
        &self,
        video: usize,
        frames: impl Iterator<Item = FrameIndex>,
        progress: &ProgressBar,
        work: impl AsyncFn(FrameIndex, Shot) -> anyhow::Result<T>,
    ) -> anyhow::Result<Vec<Option<T>>> {
        let video = &self.footage.videos[video];
        let known = standard_looks(self.store, video).await?;
        // Frames are fetched one after another, so that the server decodes straight on.
        let shots = stream::iter(frames).then(async |frame| match known.get(&frame) {
            Some(stored) => Ok((frame, Some(Shot { stored: Some(*stored), picture: None, closeup: None }))),
            None => self.fetch(video, frame).await.map(|shot| (frame, shot)),
        });
        let results = shots.map_ok(async |(frame, shot)| match shot {
            Some(shot) => work(frame, shot).await.map(Some),
            None => Ok(None),
        });
        results.try_buffered(SCORED_AT_ONCE).inspect(|_| progress.inc(1)).try_collect().await
    }

    async fn fetch(&self, video: &Video, frame: FrameIndex) -> anyhow::Result<Option<Shot>> {
        match video
            .buy(frame, View::default(), FrameCount(0), video.framing.max_bytes(Detail::Standard), self.limit)
            .await
        {
            Ok(bought) => {
                // A local one cost nothing, and a whole archive would swell the store.
                let stored = if video.site.is_local() {
                    None
                } else {
                    Some(self.store.add_frame(video, &bought).await?)
                };
                Ok(Some(Shot { stored, picture: Some(bought.picture), closeup: None }))
            }
            Err(error)
                if error.kind() == Some(ProblemKind::DamagedFrame)
                    || (error.kind() == Some(ProblemKind::NotFound) && video.info.start_time.is_some()) =>
            {
                tracing::warn!("Going without {}.", crate::report::printable(&error.to_string()));
                Ok(None)
            }
            Err(error) => Err(error).context(video.site.name.clone()),
        }
    }
}

async fn standard_looks(store: &Store, video: &Video) -> anyhow::Result<HashMap<FrameIndex, Stored>> {
    let looks = store.looks(video).await?.into_iter().filter(|held| held.view == View::default());
    Ok(looks.map(|held| (held.frame, held.stored)).collect())
}

/// A damaged frame takes its neighbour's value. `None` if all are damaged.
pub fn filled<T: Copy>(values: &[Option<T>]) -> Option<Vec<T>> {
    let mut last = *values.iter().flatten().next()?;
    Some(
        values.iter().map(|value| *value.as_ref().inspect(|value| last = **value).unwrap_or(&last)).collect(),
    )
}
