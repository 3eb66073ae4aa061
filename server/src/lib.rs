//! Serves single frames of a folder of footage as JPEGs, and accounts for each.
//!
//! A request goes from `listener` through `http` to `darkroom`, which finds the video in the
//! `catalogue`, has it decoded and rendered, and returns a JPEG that the `ledger` charges before
//! it is sent. Beside that, `change` goes through all footage once. The agent runs the same [`Server`] in-process for a local path.

mod catalogue;
mod change;
mod clip;
mod credentials;
mod darkroom;
pub mod database;
#[cfg_attr(not(feature = "ffmpeg"), path = "decode/absent.rs")]
mod decode;
mod frame_table;
mod http;
pub mod lean;
pub mod ledger;
mod listener;
pub mod private;
mod quarantine;
mod render;
mod speech;
mod state;
mod storage;
pub mod terminal;
pub mod wire;

use std::net::SocketAddr;
use std::num::NonZero;
use std::sync::Arc;

use anyhow::Context;
use framesift_proto::{ConnectString, Token};
use tokio::net::TcpListener;
use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};

use catalogue::{Catalogue, Index};
pub use catalogue::{Footage, Layout};
pub use change::Tracking;
use change::Tracks;
use clip::Clips;
pub use clip::sha256;
pub use credentials::{Tls, cryptography};
use darkroom::Darkroom;
use http::{App, Gate, Metrics};
use ledger::{Ledger, Payer, Usage};
use quarantine::Quarantine;
pub use state::{State, StateArguments};

/// More than two cores can answer, so that only a runaway client meets it.
pub const DEFAULT_MAX_RATE: NonZero<u32> = NonZero::new(100_000).unwrap();

pub struct Config {
    pub footage: Footage,
    pub listen: SocketAddr,
    /// `HOST` or `HOST:PORT` for the connect string, where that is not `listen`.
    pub public_address: Option<String>,
    pub state: State,
    /// Requests a second, beyond which they are refused.
    pub max_rate: NonZero<u32>,
    /// It holds beside the ledger's own, for as long as this server runs.
    pub given_token: Option<Token>,
    /// Whether to make a token if none is given and none was ever made.
    pub makes_first_token: bool,
    pub tls: Tls,
    /// Without a choice, all of a folder is tracked, and a bucket on request.
    pub tracking: Option<Tracking>,
}

/// A running server. It stops when dropped.
pub struct Server {
    connect: ConnectString,
    catalogue: Catalogue,
    stop: DropGuard,
    serving: JoinHandle<()>,
}

impl Server {
    /// Returns once it is listening. The footage is indexed in the background.
    pub async fn start(config: Config) -> anyhow::Result<Self> {
        let state = config.state;
        private::create_folder(&state.folder)?;

        let socket = TcpListener::bind(config.listen)
            .await
            .with_context(|| format!("cannot listen on {}", config.listen))?;
        let address = socket.local_addr()?;
        let identity = config.tls.identity(address.ip(), &state.folder)?;
        let mut connect =
            credentials::connect_string(address, config.public_address.as_deref(), identity.as_ref())?;
        state.save_address(&connect)?;

        let (ledger, metrics) = (Ledger::open(state.ledger()).await?, Metrics::new());
        state.note_ledger()?;
        let (storage, noting) = (config.footage.storage.clone(), ledger.clone());
        let (requests, bytes) = (metrics.storage_requests.clone(), metrics.storage_bytes.clone());
        storage.on_read(move |storage_bytes| {
            requests.inc();
            bytes.inc_by(storage_bytes.0);
            noting.note(&Payer::default(), Usage { storage_bytes, ..Usage::default() });
        });

        let (stop, index) = (CancellationToken::new(), Index::open(state.index()).await?);
        let quarantine = Arc::new(Quarantine::open(&state.index_folder.join("quarantine"))?);
        let catalogue = Catalogue::watch(config.footage, index, quarantine.clone(), stop.clone());
        let tracking =
            config.tracking.unwrap_or(if storage.is_bucket() { Tracking::OnRequest } else { Tracking::All });
        let tracks = state.index_folder.join("track.sqlite");
        let tracks =
            Tracks::start(&tracks, tracking, catalogue.clone(), quarantine.clone(), stop.clone()).await?;

        let transcripts =
            speech::Transcripts::open(&state.index_folder.join("speech.sqlite"), quarantine.clone()).await?;
        // Last, since a token that is made and not shown is lost.
        match &config.given_token {
            Some(token) => ledger.enrol_given(token).await?,
            None if config.makes_first_token => connect.token = ledger.first_token().await?,
            None => {}
        }
        let clips = Clips::new(state.index_folder, quarantine.clone(), stop.clone());
        let (gate, darkroom) = (Gate::new(config.given_token.as_ref()), Darkroom::new(quarantine, &storage));
        let app = App::new(
            catalogue.clone(),
            (darkroom, clips),
            (tracks, transcripts),
            ledger.clone(),
            gate,
            metrics,
            config.max_rate,
        );
        let tls = identity.map(|identity| identity.acceptor);
        let serving =
            tokio::spawn(listener::serve(socket, tls, http::router(Arc::new(app)), ledger, stop.clone()));
        Ok(Self { connect, catalogue, stop: stop.drop_guard(), serving })
    }

    /// It has a token only if this start made the first.
    pub fn connect_string(&self) -> &ConnectString {
        &self.connect
    }

    /// Waits until the first scan of the footage is listed.
    pub async fn ready(&self) {
        self.catalogue.first_scan().await;
    }

    /// Takes no more requests, and waits a little for those under way.
    pub async fn shut_down(self) {
        drop(self.stop);
        self.serving.await.ok();
    }
}
