//! From the user's question to a score for each picture.

mod comparer;
mod encoder;
pub mod phrase;

use std::fs::File;
use std::io::{Cursor, Read};
use std::path::Path;
use std::sync::Arc;

use anyhow::{anyhow, ensure};
use framesift_belief::policy::Scale;
use framesift_belief::{Knowledge, Score};
use framesift_proto::{ByteCount, Size};
use framesift_vision::{Backend, Embedding, Head, ModelFile, Network, OwnModel, Picture, Svm, Vision};
use futures_util::future::{BoxFuture, FutureExt, Shared};
use image::{DynamicImage, ImageDecoder, ImageReader};

pub use comparer::{Comparer, Describer};
pub use encoder::{Encoder, Gone, Shot, decoded};

use phrase::Phrase;

use crate::concept::{Classifier, Concept};
use crate::scenes::Scenes;
use crate::store::Store;
use crate::teaching::{Corrected, Taught};

/// Enough pictures on their way through the network to fill its batches.
pub const SCORED_AT_ONCE: usize = 512;
const MAX_WORDS: usize = 64;
const LARGEST_PICTURE: ByteCount = ByteCount(200_000_000);
/// For the cosine between two pictures. Unrelated ones lie near 0.55 in both networks, and the same
/// thing on another background near 0.8.
pub const LIKENESS: Scale = Scale { threshold: 0.78, unit: 0.025, lowest_cut: 0.68, highest_cut: 0.92 };

/// For the logit of a user's model. A detector is mostly under -3 or over 3.
const OWN_MODEL: Scale = Scale { threshold: 0.0, unit: 1.0, lowest_cut: -1.0, highest_cut: 1.0 };
/// No probability counts as nearer to 0 or 1 than this.
const SUREST: f64 = 1e-4;

/// Making one finds what is wrong with it before anything is spent.
pub enum Question {
    Phrase(String),
    Example { name: String, picture: Picture, network: Network },
    Concept(Box<Concept>),
    Taught(Box<Taught>),
    Model { name: String, vision: Vision, size: Size },
}

impl Question {
    pub fn phrase(text: &str) -> anyhow::Result<Self> {
        let phrase = text.split_whitespace().collect::<Vec<_>>().join(" ");
        ensure!(!phrase.is_empty(), "the phrase needs some words, such as \"a car\"");
        let words = phrase.split(' ').count();
        ensure!(
            words <= MAX_WORDS,
            "the phrase has {words} words, and SigLIP takes no more than {MAX_WORDS} tokens"
        );
        Ok(Self::Phrase(phrase))
    }

    pub fn example(path: &Path, network: Network) -> anyhow::Result<Self> {
        let name = format!("like {}", path.file_name().unwrap_or_default().display());
        Ok(Self::Example { name, picture: read_picture(path)?, network })
    }

    pub fn concept(name: &str) -> anyhow::Result<Self> {
        Ok(match Taught::load(name)? {
            Some(taught) => Self::Taught(Box::new(taught)),
            None => Self::Concept(Box::new(Concept::load(name)?)),
        })
    }

    pub async fn model(path: &Path, size: Option<Size>, backend: Backend) -> anyhow::Result<Self> {
        let (name, path) = (path.file_stem().unwrap_or_default().display().to_string(), path.to_owned());
        let loading = move || OwnModel::load(&path, size.map(|size| (size.width, size.height)), backend);
        let OwnModel { network, size: (width, height) } = tokio::task::spawn_blocking(loading).await??;
        Ok(Self::Model { name, vision: Vision::start(|| Ok(network)), size: Size { width, height } })
    }

    /// The one that it is scored on. `None` for a user's own, and for an SVM, which may have any number.
    pub fn network(&self) -> Option<Network> {
        match self {
            Self::Phrase(_) => Some(Network::Siglip),
            Self::Example { network, .. } => Some(*network),
            Self::Concept(concept) => match concept.classifier {
                Classifier::Head { features, .. } => Some(features),
                Classifier::Svm { .. } => None,
            },
            Self::Taught(taught) => Some(taught.network()),
            Self::Model { .. } => None,
        }
    }

    /// All that it needs.
    fn networks(&self) -> Vec<Network> {
        match self {
            Self::Concept(concept) => concept.classifier.networks(),
            Self::Taught(taught) => [taught.base.networks(), vec![taught.network()]].concat(),
            other => Vec::from_iter(other.network()),
        }
    }

    pub fn knowledge(&self) -> Knowledge {
        match self {
            Self::Phrase(_) => Knowledge::Unlabelled(phrase::SCALE),
            Self::Example { .. } => Knowledge::Unlabelled(LIKENESS),
            Self::Taught(taught) => taught.base.knowledge(),
            Self::Model { .. } => Knowledge::Unlabelled(OWN_MODEL),
            Self::Concept(concept) => Knowledge::Fitted(Arc::new(concept.fit.clone())),
        }
    }

    /// As `Concept` has it.
    pub fn usual_absence(&self) -> Option<Score> {
        match self {
            Self::Concept(concept) => concept.usual_absence,
            Self::Taught(taught) => taught.base.usual_absence(),
            _ => None,
        }
    }

    /// An example and a concept's labels are of whole pictures, and say nothing about how a crop would score.
    pub fn reads_crops(&self) -> bool {
        matches!(self, Self::Phrase(_)) || matches!(self, Self::Taught(taught) if taught.base.reads_crops())
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Phrase(name) | Self::Example { name, .. } | Self::Model { name, .. } => name,
            Self::Concept(concept) => &concept.name,
            Self::Taught(taught) => &taught.name,
        }
    }
}

pub fn read_picture(path: &Path) -> anyhow::Result<Picture> {
    // Whole, since a pipe cannot go back to its start once its format is known.
    let mut content = Vec::new();
    let read = File::open(path).and_then(|file| file.take(LARGEST_PICTURE.0 + 1).read_to_end(&mut content));
    let name = path.display();
    read.map_err(|error| anyhow!("cannot read the picture {name}: {error}"))?;
    ensure!(
        content.len() as u64 <= LARGEST_PICTURE.0,
        "cannot read the picture {name}: it is over {LARGEST_PICTURE}"
    );
    upright(&content).map_err(|error| anyhow!("cannot read the picture {name}: {error}"))
}

pub fn upright(content: &[u8]) -> image::ImageResult<Picture> {
    let mut decoder = ImageReader::new(Cursor::new(content)).with_guessed_format()?.into_decoder()?;
    let orientation = decoder.orientation()?;
    let mut picture = DynamicImage::from_decoder(decoder)?;
    picture.apply_orientation(orientation);
    Ok(Picture::new(picture.into_rgb8()))
}

pub enum Scorer {
    Phrase(Encoder, Phrase),
    Example(Encoder, Embedding),
    Concept(Encoder, Head, Scenes),
    Svm(Comparer, Svm),
    Model(Vision, Size, Store),
    Taught(Box<Corrected>),
}

#[derive(Clone, Copy)]
pub struct Opinion {
    pub score: Score,
    /// The look is unlike all that a concept was trained on.
    pub is_strange: bool,
}

/// A scorer that is being loaded, while the first frames are bought.
pub type Loading = Shared<BoxFuture<'static, Result<Arc<Scorer>, Arc<anyhow::Error>>>>;

impl Scorer {
    pub async fn new(question: &Question, backend: Backend, store: &Store) -> anyhow::Result<Self> {
        let encoder = |network| Encoder::start(network, backend, store);
        Ok(match question {
            Question::Phrase(text) => {
                let (encoder, phrase) = tokio::try_join!(encoder(Network::Siglip), Phrase::new(text, store))?;
                Self::Phrase(encoder, phrase)
            }
            Question::Example { picture, network, .. } => {
                let encoder = encoder(*network).await?;
                let example = encoder.vision.embedding(picture.clone()).await?;
                Self::Example(encoder, example)
            }
            Question::Concept(concept) => match &concept.classifier {
                Classifier::Head { features, head, scenes } => {
                    Self::Concept(encoder(*features).await?, head.clone(), scenes.clone())
                }
                Classifier::Svm { svm } => {
                    Self::Svm(Comparer::start(svm.terms(), backend, store).await?, svm.clone())
                }
            },
            Question::Model { vision, size, .. } => Self::Model(vision.clone(), *size, store.clone()),
            Question::Taught(taught) => Self::Taught(Box::new(taught.scorer(backend, store).await?)),
        })
    }

    /// Returns once the network's files are at hand, so that nothing is spent before they are.
    pub async fn load(question: Arc<Question>, backend: Backend, store: Store) -> anyhow::Result<Loading> {
        for network in question.networks() {
            network.weights().fetch().await?;
        }
        if question.reads_crops() {
            ModelFile::SIGLIP_TOKENIZER.fetch().await?;
        }
        let loading = tokio::spawn(async move { Self::new(&question, backend, &store).await });
        Ok(loading
            .map(|loaded| loaded.unwrap_or_else(|panic| Err(panic.into())).map(Arc::new).map_err(Arc::new))
            .boxed()
            .shared())
    }

    /// `None` without one built-in network.
    pub fn encoder(&self) -> Option<&Encoder> {
        match self {
            Self::Phrase(encoder, _) | Self::Example(encoder, _) | Self::Concept(encoder, ..) => {
                Some(encoder)
            }
            Self::Taught(corrected) => Some(&corrected.encoder),
            Self::Svm(..) | Self::Model(..) => None,
        }
    }

    pub async fn score(&self, shot: &Shot) -> anyhow::Result<Score> {
        Ok(self.opinion(shot).await?.score)
    }

    pub async fn opinion(&self, shot: &Shot) -> anyhow::Result<Opinion> {
        let (score, is_strange) = match self {
            Self::Phrase(encoder, phrase) => {
                (phrase.score(&encoder.embedding(shot).await?, shot.closeup), false)
            }
            Self::Example(encoder, example) => (encoder.embedding(shot).await?.dot(example), false),
            Self::Concept(encoder, head, scenes) => {
                let features = encoder.for_head(shot).await?;
                (head.score(&features), scenes.is_strange(&features.embedding()))
            }
            Self::Svm(comparer, svm) => {
                let row = comparer.row(shot).await?;
                (svm.logit(&row), svm.is_strange(&row))
            }
            Self::Taught(corrected) => return corrected.opinion(shot).await,
            Self::Model(vision, size, store) => {
                let output = vision
                    .features(Picture::sized(shot.image(store).await?, size.width, size.height))
                    .await?;
                let probability =
                    f64::from(output.positions().flatten().sum::<f32>()).clamp(SUREST, 1.0 - SUREST);
                ((probability / (1.0 - probability)).ln(), false)
            }
        };
        Ok(Opinion { score: Score(score), is_strange })
    }
}
