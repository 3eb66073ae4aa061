//! The page's clips: quoted, then fetched into a folder of the agent's, from which the browser gets them.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::Context;
use framesift_proto::{ByteCount, Millis, VideoInfo};
use framesift_server::private;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::ask::Place;
use super::tab::{Price, Purpose, Tab};
use crate::clip::{self, Offer};
use crate::fleet::Fleet;

/// With a new connection.
pub const QUOTE: Price = Price::new(4000, 25_000);

#[derive(Default)]
pub struct Clips {
    pub folder: PathBuf,
    /// Each with its site's name, by the name of the file that it would be.
    offers: RefCell<HashMap<String, (String, Offer)>>,
    /// These two are of the clip that is being fetched.
    halt: RefCell<CancellationToken>,
    arrived: AtomicU64,
}

impl Clips {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, ..Self::default() }
    }

    pub async fn quote(
        &self,
        tab: &Tab,
        place: &Place,
        video: &VideoInfo,
        during: Range<Millis>,
        small: bool,
    ) -> anyhow::Result<Value> {
        let range =
            clip::padded(video.time_of(during.start)..video.time_of(during.end), clip::PADDING, video);
        let asking =
            async |fleet: &Fleet| Ok(clip::quote(&fleet.sites[0], video, range.clone(), small).await?);
        let offer = tab.errand(Purpose::Clips, QUOTE, |site| site == place.source, asking).await?;
        let when = match video.clock_at(range.start) {
            Some(time) => time.strftime("%Y-%m-%dT%H%M%SZ").to_string(),
            None => format!("{:.0}s", range.start.0),
        };
        // The content's hash tells a clip from every other, so that one is never bought twice or overwritten.
        let name =
            format!("{:.80}-{}-{:.10}.mp4", file_stem(&video.name), file_stem(&when), offer.quote.sha256);
        self.offers.borrow_mut().insert(name.clone(), (place.source.clone(), offer));
        self.describe(&name)
    }

    pub fn describe(&self, name: &str) -> anyhow::Result<Value> {
        let (_, offer) = self.offer(name)?;
        let (price, path) = (self.price(name, &offer), self.folder.join(name).display().to_string());
        Ok(json!({ "name": name, "quote": offer.quote, "price": price, "path": path }))
    }

    /// If it is stopped, the next call goes on from there.
    pub async fn fetch(&self, tab: &Tab, name: &str) -> anyhow::Result<()> {
        let ((source, offer), path, halt) =
            (self.offer(name)?, self.folder.join(name), CancellationToken::new());
        self.halt.replace(halt.clone()).cancel();
        let arrived = &self.arrived;
        let progress = |bytes: ByteCount| arrived.store(bytes.0, Ordering::Relaxed);
        progress(offer.arrived(&path));
        private::create_folder(&self.folder)?;
        if let Some(price) = self.price(name, &offer) {
            let buying = async |fleet: &Fleet| {
                let fetching = async {
                    fleet.sites[0].link.open_account(fleet.limit()).await?;
                    clip::fetch(&fleet.sites[0], &offer, &path, false, progress).await
                };
                halt.run_until_cancelled(fetching).await.transpose()
            };
            tab.errand(Purpose::Clips, price, |site| site == source, buying).await?;
        }
        Ok(())
    }

    pub fn stop(&self) {
        self.halt.borrow().cancel();
    }

    pub fn arrived(&self) -> ByteCount {
        ByteCount(self.arrived.load(Ordering::Relaxed))
    }

    fn offer(&self, name: &str) -> anyhow::Result<(String, Offer)> {
        self.offers.borrow().get(name).cloned().context("that clip has no quote")
    }

    /// `None` if it is here already. The most leaves room for replies that are lost.
    fn price(&self, name: &str, offer: &Offer) -> Option<Price> {
        let path = self.folder.join(name);
        let usual = (offer.price(&path) + QUOTE.usual).0;
        (!path.exists()).then_some(Price::new(usual, usual + usual / 4 + QUOTE.most.0))
    }
}

/// With nothing that could lead out of a folder.
pub fn file_stem(name: &str) -> String {
    name.replace(|letter: char| !letter.is_ascii_alphanumeric() && letter != '-', "_")
}
