//! From what the user names to sites, and to the videos that are wanted of them.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use framesift_proto::{ConnectString, Listing, VideoId};
use framesift_server::Layout;
use framesift_server::terminal::printable;
use regex_lite::Regex;

use crate::link::{LinkError, Meter};
use crate::saved::SiteName;
use crate::site::{Origin, Site, Unreached};

const DEFAULT_PATIENCE: Duration = Duration::from_secs(120);
/// Each look is weighed against every site's, and a local source has a whole server.
const MAX_SOURCES: usize = 200;

#[derive(Clone, clap::Args)]
pub struct Sources {
    /// A saved site's name, a server's connect string or URL, a folder or a file
    // Parsed later, since clap would repeat a bad one, token and all.
    #[arg(value_name = "SOURCE", required = true, value_parser = clap::builder::PathBufValueParser::new())]
    sources: Vec<PathBuf>,
    /// Only videos of this name, or in this folder; `*` stands for anything. It can be repeated
    #[arg(long = "video", value_name = "NAME")]
    videos: Vec<String>,
    #[command(flatten)]
    layout: Layout,
    /// Seconds to keep trying a server that has stopped answering [default: 120, or 15 once the other sources are done]
    #[arg(long, value_name = "SECONDS")]
    pub patience: Option<u32>,
    /// If there are any, only these videos, each with its site's name.
    #[arg(skip)]
    pub picked: HashSet<(String, VideoId)>,
}

/// Why a site's videos are not known.
#[derive(Debug, thiserror::Error)]
pub enum Unlisted {
    #[error("the budget is too small even to list its videos")]
    Spent,
    #[error(transparent)]
    Link(LinkError),
    #[error("the time allowed ended before the search could begin")]
    TooLate,
}

impl From<LinkError> for Unlisted {
    fn from(error: LinkError) -> Self {
        if matches!(error, LinkError::Spent) { Self::Spent } else { Self::Link(error) }
    }
}

/// What a site has of what was asked for.
#[derive(Default)]
pub struct Listed {
    pub listing: Listing,
    pub failure: Option<Unlisted>,
    /// For each `--video`, whether it names anything here. Empty if that is not known.
    matches: Vec<bool>,
    some_names: Vec<String>,
}

impl Sources {
    pub fn one(source: &Path, video: &str, layout: &Layout, patience: Option<u32>) -> Self {
        Self {
            sources: vec![source.to_owned()],
            videos: vec![video.to_owned()],
            layout: layout.clone(),
            patience,
            picked: HashSet::new(),
        }
    }

    /// Each only once. Spends nothing.
    pub fn origins(&self) -> anyhow::Result<Vec<Origin>> {
        ensure!(
            self.sources.len() <= MAX_SOURCES,
            "there are {} sources, and one command takes {MAX_SOURCES}; name a folder, not its files",
            self.sources.len()
        );
        let mut origins = Vec::new();
        for source in &self.sources {
            origins.extend(Some(origin(source)?).filter(|origin| !origins.contains(origin)));
        }
        Ok(origins)
    }

    /// Whether only some of the videos are wanted.
    pub fn narrows(&self) -> bool {
        !self.videos.is_empty() || !self.picked.is_empty()
    }

    /// Tells these sources from others, without any secret.
    pub fn identity(&self, origins: &[Origin]) -> String {
        format!(
            "{:?} {:?} {:?}",
            origins.iter().map(Origin::identity).collect::<Vec<_>>(),
            self.videos,
            self.layout
        )
    }

    /// Spends nothing.
    pub async fn sites(&self, origins: Vec<Origin>, meter: &Meter) -> anyhow::Result<Vec<Arc<Site>>> {
        let patience = self.patience.map_or(DEFAULT_PATIENCE, |seconds| Duration::from_secs(seconds.into()));
        let mut sites = Vec::new();
        for (at, origin) in origins.into_iter().enumerate() {
            sites.push(Arc::new(Site::open(origin, &self.layout, meter.of_link(at), patience).await?));
        }
        Ok(sites)
    }

    /// The same, with a meter of their own and no journal.
    pub async fn open(
        &self,
        limit: Option<framesift_proto::ByteCount>,
    ) -> anyhow::Result<(Vec<Arc<Site>>, Meter)> {
        let origins = self.origins()?;
        let meter = Meter::new(limit, origins.len(), None);
        Ok((self.sites(origins, &meter).await?, meter))
    }

    pub async fn list(&self, site: &Site) -> anyhow::Result<Listed> {
        let mut listing = match site.list().await {
            Ok(listing) => listing,
            Err(failure) => return Ok(Listed { failure: Some(failure.into()), ..Listed::default() }),
        };
        let patterns = self.videos.iter().map(|name| {
            let parts: Vec<_> = name.trim_end_matches('/').split('*').map(regex_lite::escape).collect();
            Regex::new(&format!("(?is)(^|/){}(/|\\.[^./]*$|$)", parts.join(".*")))
        });
        let patterns: Vec<Regex> = patterns.collect::<Result<_, _>>()?;
        let names = || listing.videos.iter().map(|video| &video.name);
        let matches = patterns.iter().map(|pattern| names().any(|name| pattern.is_match(name))).collect();
        let some_names = names().take(10).cloned().collect();
        let is_wanted =
            |name: &str| patterns.is_empty() || patterns.iter().any(|pattern| pattern.is_match(name));
        let is_picked = |id: &VideoId| self.picked.contains(&(site.name.clone(), id.clone()));
        listing
            .videos
            .retain(|video| is_wanted(&video.name) && (self.picked.is_empty() || is_picked(&video.id)));
        listing.skipped.retain(|file| is_wanted(&file.name) && self.picked.is_empty());
        Ok(Listed { listing, failure: None, matches, some_names })
    }

    /// Given every site's, in order. It is an error if none could be listed, or if a `--video` is nowhere.
    pub fn check(&self, sites: &[Arc<Site>], all: &[&Listed]) -> anyhow::Result<()> {
        let failures: Vec<_> =
            sites.iter().zip(all).filter_map(|(site, listed)| listed.unreached(site)).collect();
        if failures.len() == sites.len() {
            bail!("{}", failures.iter().map(Unreached::to_string).collect::<Vec<_>>().join("; "));
        }
        if let ([site], [Listed { listing, .. }]) = (sites, all)
            && let ([], [only]) = (&listing.videos[..], &listing.skipped[..])
        {
            bail!("{}: cannot use {:?}: {}", site.name, only.name, only.reason);
        }
        self.check_names(all)
    }

    /// Given every site's. A `--video` that is nowhere is an error, unless it may be on a site out of reach.
    pub fn check_names(&self, all: &[&Listed]) -> anyhow::Result<()> {
        let is_nowhere = |at: &usize| all.iter().all(|listed| listed.matches.get(*at) == Some(&false));
        if let Some(at) = (0..self.videos.len()).find(is_nowhere) {
            let names: Vec<_> = all.iter().flat_map(|listed| &listed.some_names).take(10).collect();
            bail!("--video {:?} is none of the videos: {names:?}", self.videos[at]);
        }
        Ok(())
    }
}

impl Listed {
    pub fn unreached(&self, site: &Site) -> Option<Unreached> {
        self.failure.as_ref().map(|failure| site.unreached(failure))
    }

    pub fn warn_of_skipped(&self) {
        for skipped in &self.listing.skipped {
            tracing::warn!("Skipping {:?}: {}.", skipped.name, printable(&skipped.reason));
        }
    }
}

fn origin(source: &Path) -> anyhow::Result<Origin> {
    let text = source.to_str().unwrap_or_default();
    if text.contains("://") {
        return Ok(Origin::Server { server: with_token(text.parse()?)?, saved_as: None });
    }
    let marked = text.strip_prefix('@');
    if let Ok(name) = SiteName::new(marked.unwrap_or(text))
        && let Some(server) = name.load()?
    {
        ensure!(
            marked.is_some() || !source.exists(),
            "{text:?} is a saved site and a path too; write @{text} or ./{text}"
        );
        return Ok(Origin::Server { server, saved_as: Some(name.0) });
    }
    Ok(Origin::Local(source.to_owned()))
}

pub fn with_token(mut server: ConnectString) -> anyhow::Result<ConnectString> {
    if server.token.is_none() {
        let token = std::env::var("FRAMESIFT_TOKEN").ok().filter(|token| !token.is_empty());
        let token = token.with_context(|| {
            format!(
                "{} needs a token: use a connect string that has one, or set FRAMESIFT_TOKEN",
                server.address
            )
        })?;
        server.token = Some(token.parse().context("FRAMESIFT_TOKEN")?);
    }
    Ok(server)
}
