//! What the page's form says, checked before anything is spent.

use std::str::FromStr;

use anyhow::{Context, anyhow};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use clap::ValueEnum;
use framesift_proto::VideoId;
use framesift_retrieval::Channel;
use framesift_vision::Network;
use serde::Deserialize;

use crate::budget::Budget;
use crate::footage::Window;
use crate::scorer::{Question, upright};
use crate::sources::Sources;

#[derive(Deserialize)]
pub struct Ask {
    subject: Subject,
    is_ranking: bool,
    /// The channel for a ranking to trust, or empty.
    trust: String,
    /// None means all.
    cameras: Vec<Place>,
    from: String,
    to: String,
    region: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Subject {
    Phrase(String),
    Picture { name: String, base64: String },
    Concept(String),
}

/// A video, by its site's name.
#[derive(Clone, PartialEq, Eq, Hash, Deserialize)]
pub struct Place {
    pub source: String,
    pub id: VideoId,
}

/// Where to look, and for what kind of answer.
pub struct Scope {
    pub sources: Sources,
    pub window: Window,
    pub is_ranking: bool,
    pub trust: Option<Channel>,
}

impl Ask {
    pub fn resolve(self, sources: &Sources, features: Network) -> anyhow::Result<(Question, Scope)> {
        let window = Window {
            from: field(r#"the "from" time"#, &self.from)?,
            to: field(r#"the "to" time"#, &self.to)?,
            region: field("the region", &self.region)?,
            standard: None,
        };
        let question = match self.subject {
            Subject::Phrase(text) => Question::phrase(&text)?,
            Subject::Concept(name) => Question::concept(&name)?,
            Subject::Picture { name, base64 } => example(&name, &BASE64_STANDARD.decode(base64)?, features)?,
        };
        let mut sources = sources.clone();
        sources.picked = self.cameras.into_iter().map(|Place { source, id }| (source, id)).collect();
        let trust = Channel::from_str(&self.trust, false).ok();
        Ok((question, Scope { sources, window, is_ranking: self.is_ranking, trust }))
    }
}

impl Scope {
    pub fn includes(&self, site: &str) -> bool {
        self.sources.picked.is_empty() || self.sources.picked.iter().any(|(name, _)| name == site)
    }
}

/// The page shows what was typed as the price, so there is no default.
pub fn budget(text: &str) -> anyhow::Result<Budget> {
    field("the budget", text)?.context("a budget is needed, such as 500 kB")
}

/// `None` if it was left empty.
fn field<T: FromStr<Err = String>>(label: &str, text: &str) -> anyhow::Result<Option<T>> {
    let given = Some(text.trim()).filter(|text| !text.is_empty());
    given.map(|text| text.parse().map_err(|why| anyhow!("{label} cannot be {text:?}: {why}"))).transpose()
}

fn example(name: &str, content: &[u8], network: Network) -> anyhow::Result<Question> {
    let picture = upright(content).map_err(|error| anyhow!("cannot read the picture {name:?}: {error}"))?;
    Ok(Question::Example { name: format!("like {name}"), picture, network })
}
