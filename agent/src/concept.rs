//! A trained concept: one JSON file in the home folder.

use std::path::PathBuf;

use anyhow::{Context, bail, ensure};
use framesift_belief::fit::Fit;
use framesift_server::private;
use framesift_vision::{Head, Network};
use serde::{Deserialize, Serialize};

const FORMAT: u32 = 1;
const MAX_NAME_BYTES: usize = 80;

#[derive(Serialize, Deserialize)]
pub struct Concept {
    format: u32,
    pub name: String,
    pub features: Network,
    pub head: Head,
    pub fit: Fit,
}

impl Concept {
    pub fn new(name: &str, features: Network, head: Head, fit: Fit) -> Self {
        Self { format: FORMAT, name: name.trim().to_owned(), features, head, fit }
    }

    /// Letter case does not matter, and no name leads out of the folder.
    pub fn path(name: &str) -> anyhow::Result<PathBuf> {
        let name = name.trim().to_lowercase();
        ensure!(
            (1..=MAX_NAME_BYTES).contains(&name.len()),
            "a concept's name takes 1 to {MAX_NAME_BYTES} bytes"
        );
        let folder = crate::home::folder()?.join("concepts");
        private::create_folder(&folder)?;
        Ok(folder.join(url::form_urlencoded::byte_serialize(name.as_bytes()).collect::<String>() + ".json"))
    }

    pub fn load(name: &str) -> anyhow::Result<Self> {
        let path = Self::path(name)?;
        ensure!(path.exists(), "there is no concept {name:?}; make it with `framesift train`");
        let read = || Self::parse(&std::fs::read(&path)?);
        read().with_context(|| format!("cannot read {}", path.display()))
    }

    pub fn parse(json: &[u8]) -> anyhow::Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }
        if let format @ 2.. = serde_json::from_slice::<Versioned>(json)?.format {
            bail!("it has format {format}, from a newer framesift; this one reads up to {FORMAT}");
        }
        let concept: Self = serde_json::from_slice(json)?;
        ensure!(
            concept.fit.is_sound() && concept.head.weights.len() == concept.features.channels(),
            "its numbers do not fit together"
        );
        Ok(concept)
    }

    /// An earlier concept of this name is replaced whole or not at all.
    pub fn save(&self) -> anyhow::Result<PathBuf> {
        let path = Self::path(&self.name)?;
        private::replace(&path, &serde_json::to_vec(self)?)?;
        Ok(path)
    }
}
