//! The pictures that are held of an archive, as embeddings. Each is copied to a sheet when it is first ranked.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use framesift_proto::{Area, FrameIndex};
use framesift_retrieval::{Reading, matrix};
use framesift_vision::{Backend, Embedding, ModelFile, Network, Picture};
use futures_util::{StreamExt, stream};
use tokio::sync::OnceCell;

use super::judge::Judge;
use crate::footage::Video;
use crate::scorer::{Encoder, Gone, SCORED_AT_ONCE, Shot};
use crate::store::{Held, SCENES, Sheet, Store, Stored, WeightsId};

/// 100 kB, which stays in a core's cache while it is checked and scored.
const SHEET_PICTURES: usize = 64;

/// SigLIP, which is loaded only once a picture has no embedding.
pub struct Embedder {
    pub store: Store,
    pub backend: Backend,
    weights: WeightsId,
    encoder: OnceCell<Encoder>,
}

/// A picture that has been judged.
#[derive(Clone, Copy)]
pub struct Judged {
    pub video: usize,
    pub frame: FrameIndex,
    pub stored: Stored,
    pub reading: Reading,
}

pub struct Gallery<'a> {
    embedder: &'a Embedder,
    videos: &'a [Video],
    /// For each video, those that are on its sheets.
    copied: Vec<Vec<Stored>>,
    fresh: RefCell<HashMap<usize, Vec<Sheet>>>,
}

impl Embedder {
    pub async fn new(store: &Store, backend: Backend) -> anyhow::Result<Self> {
        let weights = WeightsId::of(Network::Siglip, &Network::Siglip.weights().fetch().await?);
        ModelFile::SIGLIP_TOKENIZER.fetch().await?;
        Ok(Self { store: store.clone(), backend, weights, encoder: OnceCell::new() })
    }

    pub async fn of_picture(&self, picture: &Picture) -> anyhow::Result<Embedding> {
        Ok(self.encoder().await?.vision.embedding(picture.clone()).await?)
    }

    pub async fn of_look(&self, shot: &Shot) -> anyhow::Result<Embedding> {
        if let (Some(stored), None) = (shot.stored, &shot.picture)
            && let Some(known) = self.store.embedding(stored, &self.weights).await?
        {
            return Ok(known);
        }
        self.encoder().await?.embedding(shot).await
    }

    async fn encoder(&self) -> anyhow::Result<&Encoder> {
        self.encoder.get_or_try_init(|| Encoder::start(Network::Siglip, self.backend, &self.store)).await
    }
}

pub fn is_scene(held: &Held) -> bool {
    held.view.area == Area::WHOLE && SCENES.contains(&held.view.detail)
}

pub fn in_store(stored: Stored) -> Shot {
    Shot { stored: Some(stored), picture: None, closeup: None }
}

impl<'a> Gallery<'a> {
    pub fn new(embedder: &'a Embedder, videos: &'a [Video]) -> Self {
        Self { embedder, videos, copied: vec![Vec::new(); videos.len()], fresh: RefCell::default() }
    }

    /// Shows `see` every look at a scene that was bought before.
    pub async fn recall(&mut self, judge: &Judge, mut see: impl FnMut(Judged)) -> anyhow::Result<()> {
        let (Embedder { store, weights, .. }, videos) = (self.embedder, self.videos);
        let mut unfinished = Vec::new();
        let reading = store.read_sheets(videos, weights, |video, Sheet { pictures, rows }| {
            for (&(stored, key), reading) in pictures.iter().zip(judge.read(&rows)) {
                self.copied[video].push(stored);
                let Some(frame) = videos[video].frame_held_by(key) else { continue };
                let judged = Judged { video, frame, stored, reading };
                if judge.needs_pictures() { unfinished.push(judged) } else { see(judged) }
            }
        });
        let (held, ()) = tokio::try_join!(store.scenes_held(videos), reading)?;

        let finish = async |judged: Judged| {
            Ok(Judged { reading: judge.complete(judged.reading, &in_store(judged.stored)).await?, ..judged })
        };
        show_each(unfinished.into_iter().map(finish), &mut see).await?;
        let mut loose = Vec::new();
        for (video, _) in held.into_iter().filter(|(video, count)| self.copied[*video].len() != *count) {
            let copied: HashSet<_> = self.copied[video].iter().collect();
            let looks = store.looks(&videos[video]).await?.into_iter();
            loose.extend(
                looks
                    .filter(|held| is_scene(held) && !copied.contains(&held.stored))
                    .map(|held| (video, held)),
            );
        }
        show_each(loose.into_iter().map(|(video, held)| self.admit(judge, video, held, None)), see).await
    }

    /// Judges a look that is on no sheet yet.
    pub async fn admit(
        &self,
        judge: &Judge,
        video: usize,
        held: Held,
        picture: Option<image::RgbImage>,
    ) -> anyhow::Result<Judged> {
        let (Held { frame, key, stored, .. }, shot) = (held, Shot { picture, ..in_store(held.stored) });
        let row: Vec<u8> = matrix::packed(&self.embedder.of_look(&shot).await?.0).collect();
        let reading = judge.complete(judge.read(&row)[0], &shot).await?;
        let mut fresh = self.fresh.borrow_mut();
        let sheets = fresh.entry(video).or_default();
        let mut sheet = sheets.pop_if(|last| last.pictures.len() < SHEET_PICTURES).unwrap_or_default();
        sheet.pictures.push((stored, key));
        sheet.rows.extend(row);
        sheets.push(sheet);
        Ok(Judged { video, frame, stored, reading })
    }

    pub async fn put_away(self) -> anyhow::Result<()> {
        let Embedder { store, weights, .. } = self.embedder;
        for (video, sheets) in self.fresh.into_inner() {
            let mut before = self.copied[video].len();
            for sheet in sheets {
                store.add_sheet(&self.videos[video], weights, &sheet, before).await?;
                before += sheet.pictures.len();
            }
        }
        Ok(())
    }
}

/// Leaves out what has gone from the store meanwhile.
async fn show_each(
    all: impl Iterator<Item = impl Future<Output = anyhow::Result<Judged>>>,
    mut see: impl FnMut(Judged),
) -> anyhow::Result<()> {
    let mut all = stream::iter(all).buffered(SCORED_AT_ONCE);
    while let Some(judged) = all.next().await {
        if !judged.as_ref().is_err_and(anyhow::Error::is::<Gone>) {
            see(judged?);
        }
    }
    Ok(())
}
