//! What sites have to search, from their listings and timelines.

use std::sync::Arc;

use anyhow::{anyhow, bail, ensure};
use framesift_proto::{FrameCount, VideoInfo};
use futures_util::future::{join_all, try_join_all};

use crate::budget::Budget;
use crate::footage::{Video, Window};
use crate::framing::Framing;
use crate::link::{LinkError, Meter};
use crate::site::{self, Site, Unreached};
use crate::sources::{Listed, Sources, Unlisted};

/// Of sources that must all be reached.
pub struct Footage {
    meter: Meter,
    sites: Vec<Arc<Site>>,
    pub videos: Vec<Video>,
}

/// What one site has to search.
#[derive(Default)]
pub struct Stock {
    pub listed: Listed,
    pub videos: Vec<Video>,
    /// Why some that were listed are not among them.
    lost: Vec<String>,
}

impl Stock {
    /// It spends on the listing and on timelines. A resumed command with too little left for that takes the last.
    pub async fn take(site: &Arc<Site>, sources: &Sources, window: Window) -> anyhow::Result<Self> {
        let stock = Self::list(site, sources, window).await?;
        Ok(match (&stock.listed.failure, site.link.meter().journal()) {
            (None, Some((journal, at))) => {
                journal.set_listing(at, &stock.summary());
                stock
            }
            (Some(Unlisted::Spent), Some((journal, at))) => {
                Self::recalled(&journal.listings[at], site, window).unwrap_or(stock)
            }
            _ => stock,
        })
    }

    async fn list(site: &Arc<Site>, sources: &Sources, window: Window) -> anyhow::Result<Self> {
        let mut stock = Self { listed: sources.list(site).await?, ..Self::default() };
        for info in &stock.listed.listing.videos {
            let part = window.of(info)?;
            if part.is_empty() {
                continue;
            }
            let framing = Framing::new(info.size(), window.region, window.standard)
                .map_err(|why| anyhow!("the region {why} of {:?}", info.name))?;
            match site.link.timeline(info, part.clone()).await {
                Ok(timeline) => {
                    stock.videos.extend(Video::new(site.clone(), info.clone(), &timeline, part, framing))
                }
                Err(error) if error.may_pass() || matches!(error, LinkError::Spent) => {
                    stock.listed.failure = Some(error.into());
                    stock.videos.clear();
                    break;
                }
                Err(error) => stock.lost.push(format!("{:?}: {error}", info.name)),
            }
        }
        Ok(stock)
    }

    /// All that `recalled` needs.
    fn summary(&self) -> serde_json::Value {
        let videos = self.videos.iter().map(|video| (&video.info, &video.timeline, video.first_frame));
        serde_json::json!([videos.collect::<Vec<_>>(), self.listed.listing.skipped, self.lost])
    }

    fn recalled(summary: &serde_json::Value, site: &Arc<Site>, window: Window) -> Option<Self> {
        let (videos, skipped, lost): (Vec<(VideoInfo, _, _)>, _, _) =
            serde::Deserialize::deserialize(summary).ok()?;
        let video = |(info, timeline, first_frame): (VideoInfo, _, _)| {
            let framing = Framing::new(info.size(), window.region, window.standard).ok()?;
            Some(Video { site: site.clone(), info, timeline, first_frame, framing })
        };
        let mut stock =
            Self { videos: videos.into_iter().map(video).collect::<Option<_>>()?, lost, ..Self::default() };
        stock.listed.listing.skipped = skipped;
        Some(stock)
    }

    pub fn too_late() -> Self {
        let mut stock = Self::default();
        stock.listed.failure = Some(Unlisted::TooLate);
        stock
    }

    pub fn unreached(&self, site: &Site) -> Vec<Unreached> {
        self.lost.iter().map(|reason| site.unreached(reason)).chain(self.listed.unreached(site)).collect()
    }

    /// Given every site's, in order. It is an error if there is nothing to search.
    pub fn check(
        all: &[&Self],
        sources: &Sources,
        sites: &[Arc<Site>],
        window: Window,
    ) -> anyhow::Result<()> {
        sources.check(sites, &Vec::from_iter(all.iter().map(|stock| &stock.listed)))?;
        let names: Vec<_> = sites.iter().map(|site| site.name.as_str()).collect();
        let when = if window.from.or(window.to).is_some() { " at that time" } else { "" };
        let lost = all.iter().zip(sites).flat_map(|(stock, site)| stock.unreached(site)).last();
        let why = lost.map(|lost| format!(" ({lost})")).unwrap_or_default();
        let has_videos = all.iter().any(|stock| !stock.videos.is_empty());
        ensure!(has_videos, "there is no video to search in {}{when}{why}", names.join(", "));
        Ok(())
    }
}

impl Footage {
    /// Lists the sources, which already spends from `budget`. There is at least one video.
    pub async fn open(sources: &Sources, budget: Option<Budget>) -> anyhow::Result<Self> {
        let ((sites, meter), window) =
            (sources.open(budget.and_then(Budget::bytes)).await?, Window::default());
        let stocks = try_join_all(sites.iter().map(|site| Stock::take(site, sources, window))).await?;
        Stock::check(&Vec::from_iter(&stocks), sources, &sites, window)?;
        if let Some(lost) = stocks.iter().zip(&sites).flat_map(|(stock, site)| stock.unreached(site)).next() {
            bail!("{lost}");
        }
        stocks.iter().for_each(|stock| stock.listed.warn_of_skipped());
        Ok(Self { meter, sites, videos: stocks.into_iter().flat_map(|stock| stock.videos).collect() })
    }

    pub fn frames(&self) -> FrameCount {
        self.videos.iter().map(Video::frames).sum()
    }

    /// Says what was spent, where that was more than nothing.
    pub async fn hang_up(&self) {
        let frames = site::charged(&self.sites);
        join_all(self.sites.iter().map(|site| site.link.close(std::future::pending::<()>()))).await;
        if self.sites.iter().any(|site| !site.is_local()) {
            tracing::info!("Spent {frames} and {}.", self.meter.bill().total());
        }
    }
}
