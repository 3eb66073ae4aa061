use std::io::Cursor;

use anyhow::Context;
use bytes::Bytes;
use framesift_proto::Size;
use framesift_vision::{Backend, Embedding, Features, ImageNetwork, Network, Picture, Vision, Weights};
use image::{ImageFormat, ImageReader, Limits, RgbImage};

use crate::framing::Closeup;
use crate::store::{Store, Stored, WeightsId};

/// No look that the agent asks for is larger, so a reply cannot make it decode a bomb.
const LARGEST_SIDE: u32 = 4096;

/// A crop of no more pixels than this is enlarged less, and so scored sooner.
const SMALL_PIXELS: u32 = 80 * 80;

/// A look: in the store, at hand, or both.
pub struct Shot {
    pub stored: Option<Stored>,
    pub picture: Option<RgbImage>,
    pub closeup: Option<Closeup>,
}

/// The picture has been trimmed from the store since it was listed.
#[derive(Debug, thiserror::Error)]
#[error("the store has outgrown its limit, and lost a picture that is needed; raise FRAMESIFT_STORE_LIMIT")]
pub struct Gone;

/// An image network, and the store that keeps its embeddings.
#[derive(Clone)]
pub struct Encoder {
    pub network: Network,
    pub vision: Vision,
    weights_id: WeightsId,
    store: Store,
}

impl Encoder {
    pub async fn start(network: Network, backend: Backend, store: &Store) -> anyhow::Result<Self> {
        let path = network.weights().fetch().await?;
        let weights = Weights::map(&path)?;
        let vision = Vision::start(move || ImageNetwork::load(network, &weights, backend));
        Ok(Self { network, vision, weights_id: WeightsId::of(network, &path), store: store.clone() })
    }

    /// For a stored picture it is computed once.
    pub async fn embedding(&self, shot: &Shot) -> anyhow::Result<Embedding> {
        if let Some(stored) = shot.stored
            && let Some(known) = self.store.embedding(stored, &self.weights_id).await?
        {
            return Ok(known);
        }
        let embedding = self.vision.embedding(self.picture(shot).await?).await?;
        if let Some(stored) = shot.stored {
            self.store.add_embedding(stored, &self.weights_id, &embedding).await?;
        }
        Ok(embedding)
    }

    /// What a trained head reads: ResNet's whole map, or SigLIP's one embedding.
    pub async fn for_head(&self, shot: &Shot) -> anyhow::Result<Features> {
        match self.network {
            Network::Resnet18 => Ok(self.vision.features(self.picture(shot).await?).await?),
            Network::Siglip => self.embedding(shot).await.map(Features::from),
        }
    }

    async fn picture(&self, shot: &Shot) -> anyhow::Result<Picture> {
        let image = shot.image(&self.store).await?;
        let is_small = self.network == Network::Siglip && image.width() * image.height() <= SMALL_PIXELS;
        Ok(match shot.closeup.map(|closeup| closeup.shape) {
            Some(Size { width, height }) => Picture::framed(
                &image,
                width,
                height,
                if is_small { Picture::SMALL_SIDE } else { Picture::SIDE },
            ),
            None => Picture::new(image),
        })
    }
}

impl Shot {
    pub async fn image(&self, store: &Store) -> anyhow::Result<RgbImage> {
        if let Some(picture) = &self.picture {
            return Ok(picture.clone());
        }
        let jpeg = store.jpeg(self.stored.ok_or(Gone)?).await?.ok_or(Gone)?;
        decoded(jpeg.into()).await.context("a picture in the store is damaged")
    }
}

/// Beside the caller, so that many are decoded at once while the network runs.
pub async fn decoded(jpeg: Bytes) -> anyhow::Result<RgbImage> {
    tokio::spawn(async move { decode_jpeg(&jpeg) }).await?
}

fn decode_jpeg(jpeg: &[u8]) -> anyhow::Result<RgbImage> {
    // The decoder would fill in the rest of a picture that was cut short.
    anyhow::ensure!(
        jpeg.starts_with(&[0xff, 0xd8]) && jpeg.ends_with(&[0xff, 0xd9]),
        "it lacks a JPEG's start or end"
    );
    let mut limits = Limits::default();
    (limits.max_image_width, limits.max_image_height) = (Some(LARGEST_SIDE), Some(LARGEST_SIDE));
    let mut reader = ImageReader::with_format(Cursor::new(jpeg), ImageFormat::Jpeg);
    reader.limits(limits);
    Ok(reader.decode()?.into_rgb8())
}
