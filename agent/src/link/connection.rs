//! One TCP connection whose bytes are counted.
//!
//! reqwest does not show its sockets. So it is pointed at a private Unix socket, and a relay copies
//! between that and a connection that is ours. TLS still runs end to end.

use std::io;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use framesift_proto::{ByteCount, ConnectString};
use framesift_server::cryptography;
use framesift_server::wire::{Counters, IPV6_PACKET_HEADER};
use socket2::SockRef;
use tempfile::TempDir;
use tokio::net::{TcpStream, UnixListener};
use tokio_util::task::AbortOnDropHandle;

use super::meter::{Hold, Meter};
use super::pinning;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// A server that takes connections and does not begin TLS is frozen.
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(15);
/// Longer than the server waits for its first scan or for a decode.
pub const SILENCE_TIMEOUT: Duration = Duration::from_secs(45);
/// A SYN and the reset that answers it.
const REFUSED: ByteCount = ByteCount(2 * IPV6_PACKET_HEADER + 8);
/// As many SYNs as Linux sends within `CONNECT_TIMEOUT`.
pub const UNANSWERED: ByteCount = ByteCount(7 * (IPV6_PACKET_HEADER + 8));
/// A last acknowledgement, and the reset.
pub const CLOSING: ByteCount = ByteCount(2 * IPV6_PACKET_HEADER);

pub struct Connection {
    pub client: reqwest::Client,
    /// It speaks HTTP/2, so requests can share it.
    pub multiplexed: AtomicBool,
    counters: Counters,
    counted: AtomicU64,
    meter: Meter,
    relay: AbortOnDropHandle<()>,
    _socket_folder: TempDir,
}

impl Connection {
    /// A tunnel or proxy whose far end is gone takes a connection and drops it. Waiting a `probation` for
    /// that, before anything is sent, keeps such a try cheap.
    pub async fn open(
        server: &ConnectString,
        plain_http2: bool,
        probation: Option<Duration>,
        (meter, hold): (&Meter, &mut Hold),
    ) -> io::Result<Self> {
        hold.risk(UNANSWERED);
        let dialled = dial(server, probation, meter).await;
        hold.risk(ByteCount(0));
        let mut upstream = dialled?;
        upstream.set_nodelay(true)?;
        // Closing with a reset ends all retransmission at once.
        SockRef::from(&upstream).set_linger(Some(Duration::ZERO))?;
        let counters = Counters::of(&upstream)?;
        counters.read()?;

        let folder = tempfile::Builder::new()
            .permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700))
            .tempdir()?;
        let socket = folder.path().join("relay");
        let listener = UnixListener::bind(&socket)?;
        let relay = tokio::spawn(async move {
            // Only once, so that reqwest cannot reconnect behind the meter's back.
            let accepted = listener.accept().await;
            drop(listener);
            if let Ok((mut local, _)) = accepted {
                tokio::io::copy_bidirectional(&mut local, &mut upstream).await.ok();
            }
        });

        cryptography().as_ref().clone().install_default().ok();
        let client = reqwest::Client::builder()
            .unix_socket(socket)
            .retry(reqwest::retry::never())
            .redirect(reqwest::redirect::Policy::none())
            .pool_idle_timeout(None)
            .connect_timeout(HANDSHAKE_TIMEOUT)
            .read_timeout(SILENCE_TIMEOUT);
        let client = match server.fingerprint {
            Some(fingerprint) => {
                client.tls_backend_preconfigured(pinning::config(fingerprint).map_err(io::Error::other)?)
            }
            None if server.uses_tls() => client,
            // Or reqwest would look for the system's certificates, and fail without them.
            None if plain_http2 => client.tls_certs_only([]).http2_prior_knowledge(),
            None => client.tls_certs_only([]),
        };
        Ok(Self {
            client: client.build().map_err(io::Error::other)?,
            multiplexed: AtomicBool::new(false),
            counters,
            counted: AtomicU64::new(0),
            meter: meter.clone(),
            relay: AbortOnDropHandle::new(relay),
            _socket_folder: folder,
        })
    }

    pub fn is_open(&self) -> bool {
        !self.relay.is_finished()
    }

    /// So that one covers several replies, or rides on a request. The kernel forgets this after each pause.
    pub fn delay_acknowledgements(&self) {
        SockRef::from(&self.counters).set_tcp_quickack(false).ok();
    }

    /// Puts on the meter what has crossed since the last call. Returns all that ever has.
    pub fn count(&self) -> ByteCount {
        let total = self.counters.read().unwrap_or_default().total;
        self.meter.count(total.saturating_sub(ByteCount(self.counted.fetch_max(total.0, Ordering::Relaxed))));
        total
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.count();
        self.meter.count(CLOSING);
    }
}

async fn dial(server: &ConnectString, probation: Option<Duration>, meter: &Meter) -> io::Result<TcpStream> {
    let host = server.address.host_str().unwrap_or_default();
    let port = server.address.port_or_known_default().unwrap_or_default();
    let mut failure = io::Error::other("its name has no address");
    for address in tokio::net::lookup_host(format!("{host}:{port}")).await? {
        // The caller's hold covers one address.
        if failure.kind() != io::ErrorKind::Other && meter.free() < UNANSWERED {
            return Err(io::ErrorKind::QuotaExceeded.into());
        }
        failure = match tokio::time::timeout(CONNECT_TIMEOUT, TcpStream::connect(address)).await {
            Ok(Ok(stream)) if probation.is_none() => return Ok(stream),
            Ok(Ok(stream)) => {
                match tokio::time::timeout(probation.unwrap_or_default(), stream.peek(&mut [0])).await {
                    Ok(Ok(0) | Err(_)) => {
                        io::Error::new(io::ErrorKind::ConnectionReset, "it drops each connection at once")
                    }
                    _ => return Ok(stream),
                }
            }
            Ok(Err(error)) => error,
            Err(_) => io::ErrorKind::TimedOut.into(),
        };
        meter.count(if failure.kind() == io::ErrorKind::ConnectionRefused { REFUSED } else { UNANSWERED });
    }
    Err(failure)
}
