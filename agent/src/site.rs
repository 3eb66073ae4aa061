//! A place that footage is asked from. A local path gets a server of its own, in this process.

use std::fmt;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use framesift_proto::{ConnectString, FrameCount, Listing, Token};
use framesift_server::{Config, DEFAULT_MAX_RATE, Footage, Layout, Server, State, Tls, Tracking};
use tempfile::TempDir;

use crate::link::{Link, LinkError, Meter};

#[derive(PartialEq)]
pub enum Origin {
    Server { server: ConnectString, saved_as: Option<String> },
    Local(PathBuf),
}

impl Origin {
    pub fn identity(&self) -> String {
        match self {
            Self::Server { server, .. } => server.address.to_string(),
            Self::Local(path) => std::path::absolute(path).unwrap_or_default().display().to_string(),
        }
    }
}

pub struct Site {
    /// Without any token.
    pub name: String,
    pub link: Link,
    way: Way,
}

/// All that another link to a site needs.
#[derive(Clone)]
struct Way {
    server: ConnectString,
    patience: Duration,
    is_known: bool,
    local: Option<Arc<(Server, TempDir)>>,
}

/// A source that could not be searched, or not to the end.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Unreached {
    pub source: String,
    pub reason: String,
}

impl fmt::Display for Unreached {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.source, self.reason)
    }
}

/// A file that looks like footage and cannot be served.
#[derive(Clone, serde::Serialize)]
pub struct Skipped {
    source: String,
    #[serde(flatten)]
    file: framesift_proto::Skipped,
}

impl Site {
    pub async fn open(
        origin: Origin,
        layout: &Layout,
        meter: Meter,
        patience: Duration,
    ) -> anyhow::Result<Self> {
        let (name, way) = match origin {
            Origin::Server { server, saved_as } => {
                let is_known = saved_as.is_some();
                let name =
                    saved_as.unwrap_or_else(|| server.address.as_str().trim_end_matches('/').to_owned());
                (name, Way { server, patience, is_known, local: None })
            }
            Origin::Local(path) => {
                let token = Token::from_entropy(rand::random());
                let local = Arc::new(serve(&path, layout, &token).await?);
                let server = ConnectString { token: Some(token), ..local.0.connect_string().clone() };
                (path.display().to_string(), Way { server, patience, is_known: false, local: Some(local) })
            }
        };
        Ok(Self::reached(name, way, meter))
    }

    /// The same place, by a new link that is billed to `meter`.
    pub fn again(&self, meter: Meter) -> Self {
        Self::reached(self.name.clone(), self.way.clone(), meter)
    }

    fn reached(name: String, way: Way, meter: Meter) -> Self {
        Self { name, link: Link::new(way.server.clone(), meter, way.patience, way.is_known), way }
    }

    pub fn is_local(&self) -> bool {
        self.way.local.is_some()
    }

    pub async fn list(&self) -> Result<Listing, LinkError> {
        if let Some((server, _)) = self.way.local.as_deref() {
            server.ready().await;
        }
        self.link.list().await
    }

    pub fn unreached(&self, reason: impl ToString) -> Unreached {
        Unreached { source: self.name.clone(), reason: reason.to_string() }
    }

    pub fn skipped(&self, listing: &Listing) -> Vec<Skipped> {
        listing.skipped.iter().map(|file| Skipped { source: self.name.clone(), file: file.clone() }).collect()
    }
}

/// How many frames their servers have charged.
pub fn charged(sites: &[Arc<Site>]) -> FrameCount {
    sites.iter().map(|site| site.link.charged().frames).sum()
}

async fn serve(path: &Path, layout: &Layout, token: &Token) -> anyhow::Result<(Server, TempDir)> {
    let footage = Footage::open(path, layout.clone()).await?;
    let state = tempfile::tempdir().context("cannot make a temporary folder")?;
    let config = Config {
        footage,
        listen: (Ipv4Addr::LOCALHOST, 0).into(),
        public_address: None,
        state: State { folder: state.path().to_owned(), index_folder: crate::home::folder()?, shared: None },
        max_rate: DEFAULT_MAX_RATE,
        given_token: Some(token.clone()),
        makes_first_token: false,
        tls: Tls::OffLoopback,
        tracking: Some(Tracking::OnRequest),
    };
    Ok((Server::start(config).await?, state))
}
