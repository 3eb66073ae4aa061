//! The listings and pictures that the page buys beside its searches, each at a price that it shows first.

use anyhow::Context;
use framesift_belief::{Detail, View};
use framesift_proto::{FrameCount, FrameIndex, Seconds};
use futures_util::future::try_join_all;
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};

use super::ask::Place;
use super::tab::{Price, Purpose};
use super::{Desk, clips};
use crate::fleet::Fleet;
use crate::footage::Video;
use crate::framing::Framing;
use crate::site::Unreached;
use crate::store::{Store, Stored};

/// Each includes a new connection, whose first TLS handshake is reckoned at its worst. A listing's is for one site.
const LISTING: Price = Price::new(5000, 2_000_000);
const FRAME: Price = Price::new(9000, 35_000);
const SHARP: Price = Price::new(25_000, 120_000);
const BOUGHT_AT_ONCE: usize = 4;
/// A backdrop is from this long before the footage ends, since a camera's last file may still be growing.
const RECENT: Seconds = Seconds(30.0);

pub fn prices(desk: &Desk) -> Value {
    json!({ "listing": listing_price(desk), "frame": FRAME, "sharp": SHARP, "quote": clips::QUOTE })
}

fn listing_price(desk: &Desk) -> Price {
    LISTING.times(desk.tab.sources().len())
}

/// Returns the sites that could not be listed.
pub async fn list(desk: &Desk) -> anyhow::Result<Vec<Unreached>> {
    let listing = async |fleet: &Fleet| {
        let each = fleet.sites.iter().map(async |site| {
            let listed = desk.sources.list(site).await?;
            listed.listing.videos.iter().for_each(|video| desk.remember(&site.name, video));
            anyhow::Ok(listed.unreached(site))
        });
        try_join_all(each).await
    };
    let failures = desk.tab.errand(Purpose::Listings, listing_price(desk), |_| true, listing).await?;
    let unreached: Vec<_> = failures.into_iter().flatten().collect();
    desk.is_listed.set(unreached.is_empty());
    Ok(unreached)
}

/// As its search would buy it.
pub async fn frame(desk: &Desk, video: &Video, frame: FrameIndex) -> anyhow::Result<Stored> {
    let buying = async |fleet: &Fleet| held_or_bought(&desk.store, fleet, video.clone(), frame).await;
    desk.tab.errand(Purpose::Pictures, FRAME, |site| site == video.site.name, buying).await
}

/// One that fails does not cut the others short, since they are paid for.
pub async fn sharpen(desk: &Desk, frames: Vec<(&Video, FrameIndex)>) -> anyhow::Result<()> {
    let buying = async |fleet: &Fleet| {
        let each =
            frames.iter().map(|(video, frame)| held_or_bought(&desk.store, fleet, video.sharp(), *frame));
        let outcomes: Vec<_> = stream::iter(each).buffer_unordered(BOUGHT_AT_ONCE).collect().await;
        outcomes.into_iter().try_for_each(|outcome| outcome.map(drop))
    };
    let is_needed = |site: &str| frames.iter().any(|(video, _)| video.site.name == site);
    desk.tab.errand(Purpose::Pictures, SHARP.times(frames.len()), is_needed, buying).await
}

/// One of a video's last frames, to draw a region on.
pub async fn backdrop(desk: &Desk, place: &Place) -> anyhow::Result<Stored> {
    let info = desk.video(place)?;
    let (part, framing) =
        (Seconds((info.duration_s - RECENT).0.max(0.0))..info.duration_s, Framing::sharp(info.size()));
    let buying = async |fleet: &Fleet| {
        let site = &fleet.sites[0];
        let timeline = site.link.timeline(&info, part.clone()).await?;
        let video =
            Video::new(site.clone(), info, &timeline, part, framing).context("it has no recent frame")?;
        held_or_bought(&desk.store, fleet, video, FrameIndex(0)).await
    };
    desk.tab.errand(Purpose::Pictures, SHARP, |site| site == place.source, buying).await
}

/// By the link that `fleet` has to the video's site.
async fn held_or_bought(
    store: &Store,
    fleet: &Fleet,
    video: Video,
    frame: FrameIndex,
) -> anyhow::Result<Stored> {
    let view = View::default();
    if let Some(held) =
        store.looks(&video).await?.iter().find(|held| (held.frame, held.view) == (frame, view))
    {
        return Ok(held.stored);
    }
    let site = fleet.sites.iter().find(|site| site.name == video.site.name).expect("its site was wanted");
    let video = Video { site: site.clone(), ..video };
    let bought = video
        .buy(frame, view, FrameCount(0), video.framing.max_bytes(Detail::Standard), fleet.limit())
        .await?;
    store.add_frame(&video, &bought).await
}
