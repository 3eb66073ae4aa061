//! Accepts connections, and ends them.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use axum::Router;
use axum::response::Response;
use framesift_proto::{ByteCount, header};
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Notify, Semaphore};
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tower::ServiceExt;

use crate::http::Authorised;
use crate::ledger::{Ledger, Payer, Usage};
use crate::wire::{Counters, Counts};

/// Each takes two descriptors, and 1,024 is the usual limit on those.
const MAX_CONNECTIONS: usize = 400;
const MAX_STREAMS: u32 = 128;
const MAX_HEADER_BYTES: u32 = 16 * 1024;
/// A connection has this long to show the token, however slow its link.
const GREETING: Duration = Duration::from_secs(60);
/// Keep-alive probes would cost the user bytes, so silence is the only sign of a dead peer.
const IDLE: Duration = Duration::from_secs(600);
/// Left alone, the kernel would resend into a dead link for a quarter of an hour, at the user's cost.
const RESEND_FOR: Duration = Duration::from_secs(45);
const SHUTDOWN_GRACE: Duration = Duration::from_secs(10);

pub async fn serve(
    socket: TcpListener,
    tls: Option<TlsAcceptor>,
    app: Router,
    ledger: Ledger,
    stop: CancellationToken,
) {
    let (slots, connections) = (Arc::new(Semaphore::new(MAX_CONNECTIONS)), TaskTracker::new());
    while let Some(accepted) = stop.run_until_cancelled(socket.accept()).await {
        match (accepted, slots.clone().try_acquire_owned()) {
            (Ok((stream, peer)), Ok(slot)) => {
                let (tls, app, ledger, stop) = (tls.clone(), app.clone(), ledger.clone(), stop.clone());
                connections.spawn(async move {
                    if let Err(error) = converse(stream, tls, app, ledger, stop).await {
                        tracing::debug!(%peer, %error, "connection ended");
                    }
                    drop(slot);
                });
            }
            (Ok((_, peer)), Err(_)) => tracing::debug!(%peer, "refused: too many connections"),
            (Err(error), _) => {
                tracing::warn!(%error, "cannot accept a connection");
                sleep(Duration::from_millis(100)).await;
            }
        }
    }
    drop(socket);
    connections.close();
    timeout(SHUTDOWN_GRACE, connections.wait()).await.ok();
    ledger.write_notes().await;
}

struct Connection {
    counters: Counters,
    resent_reported: AtomicU64,
    used: Notify,
    ledger: Ledger,
    /// Whose token was shown last, and how much of the connection is in the ledger.
    tab: Mutex<(Option<Payer>, ByteCount)>,
}

/// The connection that a request came by, for a reply that takes long to send.
#[derive(Clone)]
pub struct Line(Arc<Connection>);

impl Line {
    pub fn is_in_use(&self) {
        self.0.used.notify_one();
    }

    /// These bytes were charged beforehand, and will not cross after all.
    pub fn was_spared(&self, bytes: ByteCount) {
        let (_, entered) = &mut *self.0.tab.lock().unwrap_or_else(PoisonError::into_inner);
        *entered = entered.saturating_sub(bytes);
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.note_overhead(self.counters.read().unwrap_or_default().total, None);
    }
}

impl Connection {
    fn on_reply(&self, reply: &mut Response) {
        let Counts { total, resent: ByteCount(resent) } = self.counters.read().unwrap_or_default();
        if let Some(authorised) = reply.extensions_mut().remove::<Authorised>() {
            self.used.notify_one();
            self.note_overhead(total, Some(authorised));
        }
        let unreported = resent.saturating_sub(self.resent_reported.fetch_max(resent, Ordering::Relaxed));
        if unreported > 0 {
            reply.headers_mut().insert(header::RESENT, unreported.into());
        }
    }

    /// All that has crossed and was not charged beforehand counts against the token's quota too.
    fn note_overhead(&self, crossed: ByteCount, next_reply: Option<Authorised>) {
        let (payer, entered) = &mut *self.tab.lock().unwrap_or_else(PoisonError::into_inner);
        let other_bytes = crossed.saturating_sub(*entered);
        *entered += other_bytes;
        if let Some(reply) = next_reply {
            *payer = Some(reply.payer);
            *entered += reply.charged;
        }
        if let Some(payer) = payer.as_ref().filter(|_| other_bytes.0 > 0) {
            self.ledger.note(payer, Usage { other_bytes, ..Usage::default() });
        }
    }

    async fn abandoned(&self) {
        let mut patience = GREETING;
        while timeout(patience, self.used.notified()).await.is_ok() {
            patience = IDLE;
        }
    }
}

async fn converse(
    stream: TcpStream,
    tls: Option<TlsAcceptor>,
    app: Router,
    ledger: Ledger,
    stop: CancellationToken,
) -> Result<(), tower::BoxError> {
    stream.set_nodelay(true)?;
    socket2::SockRef::from(&stream).set_tcp_user_timeout(Some(RESEND_FOR))?;
    let connection = Arc::new(Connection {
        counters: Counters::of(&stream)?,
        resent_reported: AtomicU64::new(0),
        used: Notify::new(),
        ledger,
        tab: Mutex::default(),
    });
    let talking = async {
        match tls {
            Some(tls) => speak_http(tls.accept(stream).await?, app, connection.clone(), stop).await,
            None => speak_http(stream, app, connection.clone(), stop).await,
        }
    };
    tokio::select! {
        ended = talking => ended,
        () = connection.abandoned() => Err("silent for too long".into()),
    }
}

async fn speak_http(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    app: Router,
    connection: Arc<Connection>,
    stop: CancellationToken,
) -> Result<(), tower::BoxError> {
    let service = service_fn(move |mut request: hyper::Request<_>| {
        request.extensions_mut().insert(Line(connection.clone()));
        let (app, connection) = (app.clone(), connection.clone());
        async move {
            let mut reply = app.oneshot(request).await?;
            connection.on_reply(&mut reply);
            Ok::<_, Infallible>(reply)
        }
    });
    let mut http = auto::Builder::new(TokioExecutor::new());
    // Nothing reads the date, and the user would pay for it with every frame.
    http.http1().auto_date_header(false).max_buf_size(MAX_HEADER_BYTES as usize);
    http.http2()
        .auto_date_header(false)
        .max_concurrent_streams(MAX_STREAMS)
        .max_header_list_size(MAX_HEADER_BYTES);
    let mut serving = pin!(http.serve_connection(TokioIo::new(stream), service));
    if let Some(ended) = stop.run_until_cancelled(serving.as_mut()).await {
        return ended;
    }
    serving.as_mut().graceful_shutdown();
    serving.await
}
