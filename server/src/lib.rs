//! Serves single frames of a folder of footage as JPEGs, and accounts for each.
//!
//! A request goes from `listener` through `http` to `darkroom`, which finds the video in the
//! `catalogue`, has it decoded and rendered, and returns a JPEG that the `ledger` charges before
//! it is sent. The agent runs the same [`Server`] in-process for a local path.

mod catalogue;
mod credentials;
mod darkroom;
pub mod database;
#[cfg(feature = "ffmpeg")]
mod decode;
mod http;
mod ledger;
mod listener;
mod render;
pub mod wire;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Context;
use framesift_proto::{ConnectString, Token};
use tokio::net::TcpListener;
use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};

use catalogue::Catalogue;
pub use catalogue::Footage;
pub use credentials::{Tls, cryptography};
use ledger::Ledger;

pub struct Config {
    pub footage: Footage,
    pub listen: SocketAddr,
    /// `HOST` or `HOST:PORT` for the connect string, where that is not `listen`.
    pub public_address: Option<String>,
    /// Holds the ledger, token and certificate.
    pub state: PathBuf,
    /// Without one, the token in `state` is used, or made.
    pub token: Option<Token>,
    pub tls: Tls,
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
        let footage = config.footage.checked()?;
        let state = config.state;
        database::create_private_folder(&state)?;

        let socket = TcpListener::bind(config.listen)
            .await
            .with_context(|| format!("cannot listen on {}", config.listen))?;
        let address = socket.local_addr()?;
        let token = config.token.map_or_else(|| credentials::token(&state), Ok)?;
        let identity = config.tls.identity(address.ip(), &state)?;
        let connect = credentials::connect_string(
            address,
            config.public_address.as_deref(),
            &token,
            identity.as_ref(),
        )?;

        let ledger = Ledger::open(&state.join("ledger.sqlite")).await?;
        let stop = CancellationToken::new();
        let catalogue = Catalogue::watch(footage, stop.clone());
        let app = http::router(Arc::new(http::App::new(catalogue.clone(), ledger, &token).await?));
        let serving = tokio::spawn(listener::serve(
            socket,
            identity.map(|identity| identity.acceptor),
            app,
            stop.clone(),
        ));
        Ok(Self { connect, catalogue, stop: stop.drop_guard(), serving })
    }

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
