//! A taught question as a concept's file. It holds the question itself, so it scores exactly as the lesson did.

use std::io::Cursor;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use framesift_retrieval::feedback::Correction;
use framesift_server::private;
use framesift_vision::{Network, Picture};
use image::ImageFormat;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::taught::{Taught, Verdict};
use crate::concept::{Concept, FORMAT};
use crate::scorer::Question;

#[derive(Debug, thiserror::Error)]
#[error("there is already a concept {0:?}")]
pub struct Taken(pub String);

#[derive(Serialize, Deserialize)]
struct File {
    format: u32,
    name: String,
    taught: Base,
    correction: Correction,
    verdicts: Vec<Verdict>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Base {
    Phrase(String),
    Example {
        png_base64: String,
        network: Network,
    },
    /// A copy, since the trained one may be replaced, even by this.
    Concept(serde_json::Value),
}

impl Base {
    fn of(question: &Question) -> anyhow::Result<Self> {
        Ok(match question {
            Question::Phrase(text) => Self::Phrase(text.clone()),
            Question::Example { picture, network, .. } => {
                let mut png = Cursor::new(Vec::new());
                picture.image().write_to(&mut png, ImageFormat::Png)?;
                Self::Example { png_base64: BASE64_STANDARD.encode(png.get_ref()), network: *network }
            }
            Question::Concept(concept) => Self::Concept(serde_json::to_value(concept)?),
            _ => bail!("only a phrase, a picture or a concept can be saved as a concept"),
        })
    }

    fn question(self, name: &str) -> anyhow::Result<Question> {
        Ok(match self {
            Self::Phrase(text) => Question::phrase(&text)?,
            Self::Example { png_base64, network } => {
                let image = image::load_from_memory(&BASE64_STANDARD.decode(png_base64)?)?;
                Question::Example { name: name.to_owned(), picture: Picture::new(image.into_rgb8()), network }
            }
            Self::Concept(json) => Question::Concept(Box::new(Concept::parse(&serde_json::to_vec(&json)?)?)),
        })
    }
}

impl Taught {
    /// `None` if the name is not that of a taught concept in a known format. `Concept::load` reads it then, or says why not.
    pub fn load(name: &str) -> anyhow::Result<Option<Self>> {
        #[derive(Deserialize)]
        struct Kind {
            format: u32,
            #[serde(rename = "taught")]
            _taught: IgnoredAny,
        }
        let path = Concept::path(name)?;
        let is_taught =
            |json: &Vec<u8>| serde_json::from_slice(json).is_ok_and(|kind: Kind| kind.format <= FORMAT);
        let json = std::fs::read(&path).ok().filter(is_taught);
        json.map(|json| Self::parse(&json).with_context(|| format!("cannot read {}", path.display())))
            .transpose()
    }

    pub(super) fn parse(json: &[u8]) -> anyhow::Result<Self> {
        let File { name, taught, correction, verdicts, .. } = serde_json::from_slice(json)?;
        let taught = Self { base: Arc::new(taught.question(&name)?), name, correction, verdicts };
        let is_sound = |numbers: &[f32]| {
            numbers.len() == taught.network().channels() && numbers.iter().all(|number| number.is_finite())
        };
        let (weights, mut shown) =
            (&taught.correction.weights, taught.verdicts.iter().flat_map(|it| &it.shown));
        ensure!(
            (weights.is_empty() || is_sound(weights)) && shown.all(|shown| is_sound(&shown.embedding)),
            "its numbers do not fit together"
        );
        Ok(taught)
    }

    pub(super) fn write(&self, path: &Path, name: &str, replace: bool) -> anyhow::Result<()> {
        let name = name.trim().to_owned();
        let json = serde_json::to_vec(&File {
            format: FORMAT,
            name: name.clone(),
            taught: Base::of(&self.base)?,
            correction: self.correction.clone(),
            verdicts: self.verdicts.clone(),
        })?;
        if replace {
            return private::replace(path, &json);
        }
        private::create_if_missing(path, &json)?;
        ensure!(std::fs::read(path)? == json, Taken(name));
        Ok(())
    }
}
