//! From the user's question to a score for each picture.

mod encoder;
mod phrase;

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use framesift_belief::Score;
use framesift_belief::policy::Scale;
use framesift_vision::{Backend, Embedding, Network, Picture};
use image::{DynamicImage, ImageDecoder, ImageReader};

pub use encoder::{Encoder, decode_jpeg};

use crate::store::{Store, Stored};

/// For the cosine between two pictures. Unrelated ones lie near 0.55 in both networks, and the same
/// thing on another background near 0.8.
const LIKENESS: Scale = Scale { threshold: 0.78, unit: 0.025, lowest_cut: 0.68, highest_cut: 0.92 };

/// What to look for, as the command line gives it.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("question").required(true))]
pub struct QuestionArguments {
    /// What to look for, in words: "a car"
    #[arg(long = "for", value_name = "TEXT", group = "question")]
    text: Option<String>,
    /// A picture of what to look for
    #[arg(long, value_name = "IMAGE", group = "question")]
    like: Option<PathBuf>,
    /// The network that compares pictures for --like [default: siglip]
    #[arg(long, conflicts_with = "text")]
    features: Option<Network>,
}

pub enum Question {
    Phrase(String),
    Example { name: String, picture: Picture, network: Network },
}

impl QuestionArguments {
    /// Finds what is wrong with the question before anything is spent on it.
    pub fn read(self) -> anyhow::Result<Question> {
        if let Some(path) = self.like {
            let picture =
                read_example(&path).with_context(|| format!("cannot read the picture {}", path.display()))?;
            let name = format!("like {}", path.file_name().unwrap_or_default().display());
            return Ok(Question::Example {
                name,
                picture,
                network: self.features.unwrap_or(Network::Siglip),
            });
        }
        let phrase = self.text.unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" ");
        ensure!(!phrase.is_empty(), "--for needs some words, such as \"a car\"");
        Ok(Question::Phrase(phrase))
    }
}

impl Question {
    pub fn name(&self) -> &str {
        match self {
            Self::Phrase(name) | Self::Example { name, .. } => name,
        }
    }
}

fn read_example(path: &Path) -> image::ImageResult<Picture> {
    let mut decoder = ImageReader::open(path)?.with_guessed_format()?.into_decoder()?;
    let orientation = decoder.orientation()?;
    let mut picture = DynamicImage::from_decoder(decoder)?;
    picture.apply_orientation(orientation);
    Ok(Picture::new(picture.into_rgb8()))
}

pub struct Scorer {
    pub encoder: Encoder,
    pub scale: Scale,
    /// A picture's score is its embedding's dot product with this.
    direction: Embedding,
}

impl Scorer {
    pub async fn new(question: &Question, backend: Backend, store: &Store) -> anyhow::Result<Self> {
        match question {
            Question::Phrase(text) => {
                let encoder = Encoder::start(Network::Siglip, backend, store).await?;
                Ok(Self {
                    direction: phrase::direction(text, &encoder.weights_id, store).await?,
                    encoder,
                    scale: phrase::SCALE,
                })
            }
            Question::Example { picture, network, .. } => {
                let encoder = Encoder::start(*network, backend, store).await?;
                Ok(Self {
                    direction: encoder.vision.features(picture.clone()).await?.embedding(),
                    encoder,
                    scale: LIKENESS,
                })
            }
        }
    }

    pub async fn score(&self, stored: Stored) -> anyhow::Result<Score> {
        Ok(Score(self.encoder.embedding(stored).await?.dot(&self.direction)))
    }
}
