//! A trained concept: one JSON file in the home folder.

use std::fmt;
use std::path::PathBuf;

use anyhow::{Context, ensure};
use framesift_belief::Score;
use framesift_belief::fit::Fit;
use framesift_server::private;
use framesift_vision::{FeatureSet, Head, Network, Svm};
use serde::{Deserialize, Serialize};

use crate::scenes::Scenes;

/// Of taught concepts too, which share the folder.
pub const FORMAT: u32 = 4;
const MAX_NAME_BYTES: usize = 80;

#[derive(Serialize, Deserialize)]
pub struct Concept {
    format: u32,
    pub name: String,
    #[serde(flatten)]
    pub classifier: Classifier,
    pub fit: Fit,
    /// The median held-out score of the frames without the thing. `None` before format 3.
    pub usual_absence: Option<Score>,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged, expecting = "it has neither a whole head nor a whole SVM")]
pub enum Classifier {
    Head {
        features: Network,
        head: Head,
        #[serde(default)]
        scenes: Scenes,
    },
    Svm {
        svm: Svm,
    },
}

impl Classifier {
    pub fn networks(&self) -> Vec<Network> {
        let of =
            |set: &FeatureSet| if let FeatureSet::Embedding(network) = set { Some(*network) } else { None };
        match self {
            Self::Head { features, .. } => vec![*features],
            Self::Svm { svm } => svm.terms().iter().filter_map(|term| of(&term.set)).collect(),
        }
    }

    fn is_sound(&self) -> bool {
        match self {
            Self::Head { features, head, scenes } => {
                head.weights.len() == features.channels() && scenes.is_sound(*features)
            }
            Self::Svm { svm } => svm.is_sound(),
        }
    }
}

/// Its features.
impl fmt::Display for Classifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Head { features, .. } => features.fmt(f),
            Self::Svm { svm } => f.write_str(
                &svm.terms().iter().map(|term| term.set.to_string()).collect::<Vec<_>>().join(" + "),
            ),
        }
    }
}

fn folder() -> anyhow::Result<PathBuf> {
    let folder = crate::home::folder()?.join("concepts");
    private::create_folder(&folder)?;
    Ok(folder)
}

impl Concept {
    pub fn new(name: &str, classifier: Classifier, fit: Fit, usual_absence: Score) -> Self {
        Self {
            format: FORMAT,
            name: name.trim().to_owned(),
            classifier,
            fit,
            usual_absence: Some(usual_absence),
        }
    }

    /// Letter case does not matter, and no name leads out of the folder.
    pub fn path(name: &str) -> anyhow::Result<PathBuf> {
        let name = name.trim().to_lowercase();
        ensure!(
            (1..=MAX_NAME_BYTES).contains(&name.len()),
            "a concept's name takes 1 to {MAX_NAME_BYTES} bytes"
        );
        Ok(folder()?
            .join(url::form_urlencoded::byte_serialize(name.as_bytes()).collect::<String>() + ".json"))
    }

    /// Of all that are saved, in lower case.
    pub fn names() -> anyhow::Result<Vec<String>> {
        let mut names = Vec::new();
        for entry in std::fs::read_dir(folder()?)? {
            let file = entry?.file_name();
            let escaped = file.as_encoded_bytes().strip_suffix(b".json").unwrap_or_default();
            names.extend(url::form_urlencoded::parse(escaped).map(|(name, _)| name.into_owned()));
        }
        names.sort();
        Ok(names)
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
        let Versioned { format } = serde_json::from_slice(json)?;
        ensure!(
            format <= FORMAT,
            "it has format {format}, from a newer framesift; this one reads up to {FORMAT}"
        );
        let concept: Self = serde_json::from_slice(json)?;
        ensure!(concept.fit.is_sound() && concept.classifier.is_sound(), "its numbers do not fit together");
        Ok(concept)
    }

    /// An earlier concept of this name is replaced whole or not at all.
    pub fn save(&self) -> anyhow::Result<()> {
        private::replace(&Self::path(&self.name)?, &serde_json::to_vec(self)?)
    }
}
