//! From the user's question to a score for each picture.

mod encoder;
mod phrase;

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, ensure};
use framesift_belief::policy::Scale;
use framesift_belief::{Knowledge, Score};
use framesift_vision::{Backend, Embedding, Head, Network, Picture};
use image::{DynamicImage, ImageDecoder, ImageReader};

pub use encoder::{Encoder, Shot, decode_jpeg};

use crate::concept::Concept;
use crate::store::Store;

/// Enough pictures on their way through the network to fill its batches.
pub const SCORED_AT_ONCE: usize = 32;
/// For the cosine between two pictures. Unrelated ones lie near 0.55 in both networks, and the same
/// thing on another background near 0.8.
const LIKENESS: Scale = Scale { threshold: 0.78, unit: 0.025, lowest_cut: 0.68, highest_cut: 0.92 };

/// Making one finds what is wrong with it before anything is spent.
pub enum Question {
    Phrase(String),
    Example { name: String, picture: Picture, network: Network },
    Concept(Box<Concept>),
}

impl Question {
    pub fn phrase(text: &str) -> anyhow::Result<Self> {
        let phrase = text.split_whitespace().collect::<Vec<_>>().join(" ");
        ensure!(!phrase.is_empty(), "--for needs some words, such as \"a car\"");
        Ok(Self::Phrase(phrase))
    }

    pub fn example(path: &Path, network: Network) -> anyhow::Result<Self> {
        let picture = read_picture(path)
            .map_err(|error| anyhow::anyhow!("{error}"))
            .with_context(|| format!("cannot read the picture {}", path.display()))?;
        Ok(Self::Example {
            name: format!("like {}", path.file_name().unwrap_or_default().display()),
            picture,
            network,
        })
    }

    pub fn concept(name: &str) -> anyhow::Result<Self> {
        Ok(Self::Concept(Box::new(Concept::load(name)?)))
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Phrase(name) | Self::Example { name, .. } => name,
            Self::Concept(concept) => &concept.name,
        }
    }
}

fn read_picture(path: &Path) -> image::ImageResult<Picture> {
    let mut decoder = ImageReader::open(path)?.with_guessed_format()?.into_decoder()?;
    let orientation = decoder.orientation()?;
    let mut picture = DynamicImage::from_decoder(decoder)?;
    picture.apply_orientation(orientation);
    Ok(Picture::new(picture.into_rgb8()))
}

pub struct Scorer {
    pub encoder: Encoder,
    pub knowledge: Knowledge,
    rule: Rule,
}

enum Rule {
    /// The score is the embedding's dot product with this.
    Direction(Embedding),
    Head(Head),
}

impl Scorer {
    pub async fn new(question: &Question, backend: Backend, store: &Store) -> anyhow::Result<Self> {
        let network = match question {
            Question::Phrase(_) => Network::Siglip,
            Question::Example { network, .. } => *network,
            Question::Concept(concept) => concept.features,
        };
        let encoder = Encoder::start(network, backend, store).await?;
        let (rule, knowledge) = match question {
            Question::Phrase(text) => (
                Rule::Direction(phrase::direction(text, &encoder.weights_id, store).await?),
                Knowledge::Unlabelled(phrase::SCALE),
            ),
            Question::Example { picture, .. } => (
                Rule::Direction(encoder.vision.features(picture.clone()).await?.embedding()),
                Knowledge::Unlabelled(LIKENESS),
            ),
            Question::Concept(concept) => {
                (Rule::Head(concept.head.clone()), Knowledge::Fitted(Arc::new(concept.fit.clone())))
            }
        };
        Ok(Self { encoder, knowledge, rule })
    }

    pub async fn score(&self, shot: &Shot) -> anyhow::Result<Score> {
        Ok(Score(match &self.rule {
            Rule::Direction(direction) => self.encoder.embedding(shot).await?.dot(direction),
            Rule::Head(head) => head.score(&self.encoder.for_head(shot).await?),
        }))
    }
}
