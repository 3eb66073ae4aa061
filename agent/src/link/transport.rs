//! One attempt at one request, within the byte budget.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::{Duration, Instant};

use bytes::Bytes;
use framesift_proto::{ByteCount, ConnectString, Problem, ProblemKind, header};
use framesift_server::wire::IPV6_PACKET_HEADER;
use http::{HeaderMap, Method, StatusCode, Version};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::connection::{CLOSING, Connection, SILENCE_TIMEOUT, UNANSWERED};
use super::error::LinkError;
use super::meter::Meter;
use super::outage::Outage;
use super::pace::Pace;

/// A request's headers and its reply's, spelt out as HTTP/1.1 does, with their packets.
const HEADERS: ByteCount = ByteCount(900);
/// The same once HTTP/2 has been told the ones that stay the same.
const INDEXED_HEADERS: ByteCount = ByteCount(400);
/// An error's body can be this long, whatever `max_bytes` was.
const PROBLEM: ByteCount = ByteCount(500);
/// A first TLS handshake, with a long chain of certificates. Later ones are known from the first.
const FIRST_HANDSHAKE: ByteCount = ByteCount(7000);
/// Tunnels and mobile networks leave about this much room in a packet.
const SMALL_PACKET: u64 = 1200;
/// Trying a link that is down may take this part of its share of the budget.
const OUTAGE_DIVISOR: u64 = 8;
/// A reply that trickles in slower than this, in bytes a second, would keep a search waiting for ever.
const SLOWEST_REPLY: u64 = 50;

#[derive(Clone, Debug)]
pub struct Call {
    pub method: Method,
    /// Relative to the server's address, with its query.
    pub path: String,
    pub headers: HeaderMap,
    pub body: Bytes,
    /// The longest body that the reply may have.
    pub max_reply: ByteCount,
    /// Attempts that may have been answered, though no answer came.
    pub lost_replies: Arc<AtomicU64>,
    pub sink: Option<Sink>,
}

/// Takes the body of a partial reply (206) as it comes, so that a cut loses none of what has arrived.
#[derive(Clone, Debug)]
pub struct Sink {
    pieces: mpsc::UnboundedSender<Bytes>,
    taken: Arc<AtomicU64>,
}

impl Sink {
    pub fn new() -> (Self, mpsc::UnboundedReceiver<Bytes>) {
        let (pieces, arriving) = mpsc::unbounded_channel();
        (Self { pieces, taken: Arc::default() }, arriving)
    }

    fn take(&self, piece: Bytes) {
        self.taken.fetch_add(piece.len() as u64, Ordering::Relaxed);
        self.pieces.send(piece).ok();
    }
}

impl Call {
    pub fn get(path: String, max_reply: ByteCount) -> Self {
        Self {
            method: Method::GET,
            path,
            headers: HeaderMap::new(),
            body: Bytes::new(),
            max_reply,
            lost_replies: Arc::default(),
            sink: None,
        }
    }

    /// What has gone to the sink.
    pub fn sunk(&self) -> ByteCount {
        ByteCount(self.sink.as_ref().map_or(0, |sink| sink.taken.load(Ordering::Relaxed)))
    }

    pub fn worst_case(&self) -> ByteCount {
        self.worst_case_with(HEADERS)
    }

    fn worst_case_with(&self, headers: ByteCount) -> ByteCount {
        headers
            + ByteCount::of(self.path.as_bytes())
            + ByteCount::of(&self.body)
            + on_the_wire(self.max_reply)
    }
}

/// The most that a reply's body costs, each of its packets acknowledged.
pub fn on_the_wire(body: ByteCount) -> ByteCount {
    let body = body.max(PROBLEM);
    body + ByteCount(body.0.div_ceil(SMALL_PACKET) * 2 * IPV6_PACKET_HEADER)
}

pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    /// Empty if it went to a sink.
    pub body: Bytes,
    pub length: ByteCount,
}

pub struct Transport {
    pub server: ConnectString,
    pub meter: Meter,
    connections: Mutex<Vec<Arc<Connection>>>,
    handshake: OnceLock<ByteCount>,
    /// Held from dialling until the first reply, which tells whether others can share that connection.
    dialling: tokio::sync::Mutex<()>,
    pub pace: Mutex<Pace>,
    /// Without TLS nothing tells whether the other end speaks HTTP/2. It is tried until it fails before any answer has come.
    tries_http2: AtomicBool,
    /// A connection was made at some time, so failures are likely to pass.
    pub ever_connected: AtomicBool,
    pub patience: Duration,
    outage: Mutex<Option<Outage>>,
    /// Held by the one request that tries a link that is down.
    probing: tokio::sync::Mutex<()>,
    pub given_up: CancellationToken,
}

impl Transport {
    pub fn new(server: ConnectString, meter: Meter, patience: Duration, is_known: bool) -> Self {
        Self {
            server,
            meter,
            connections: Mutex::default(),
            handshake: OnceLock::new(),
            dialling: tokio::sync::Mutex::default(),
            pace: Mutex::default(),
            tries_http2: AtomicBool::new(true),
            ever_connected: AtomicBool::new(is_known),
            patience,
            outage: Mutex::default(),
            probing: tokio::sync::Mutex::default(),
            given_up: CancellationToken::new(),
        }
    }

    /// The most that opening and closing a connection costs.
    pub fn connection_cost(&self) -> ByteCount {
        let first = if self.server.uses_tls() { FIRST_HANDSHAKE } else { UNANSWERED };
        self.handshake.get().copied().unwrap_or(first) + CLOSING
    }

    pub fn outage(&self) -> Option<Outage> {
        super::locked(&self.outage).clone()
    }

    pub fn is_given_up(&self) -> bool {
        self.given_up.is_cancelled() || self.outage().is_some_and(|outage| outage.is_hopeless())
    }

    pub async fn attempt(&self, call: Call) -> Result<Reply, LinkError> {
        let outcome = self.given_up.run_until_cancelled(self.attempt_in_turn(call)).await;
        outcome.unwrap_or_else(|| Err(self.cause()))
    }

    /// Why it does not answer.
    pub fn cause(&self) -> LinkError {
        self.outage()
            .map_or_else(|| LinkError::Unreachable("it stays silent".to_owned()), |outage| outage.cause)
    }

    async fn attempt_in_turn(&self, call: Call) -> Result<Reply, LinkError> {
        let mut probing = None;
        if self.outage().is_some() {
            let turn = self.probing.lock().await;
            match self.outage() {
                Some(outage) if outage.is_hopeless() => return Err(outage.cause),
                Some(outage) => {
                    probing = Some(turn);
                    tokio::time::sleep_until(outage.next_try.into()).await;
                }
                None => {}
            }
        }
        let (started, before) = (Instant::now(), self.meter.own());
        let outcome = self.attempt_now(&call, probing.is_some()).await;
        let mut outage = super::locked(&self.outage);
        match (&outcome, outage.as_mut()) {
            _ if call.sunk().0 > 0 => *outage = None,
            (Err(error), None) if error.may_pass() => {
                let allowance = ByteCount(self.meter.even_share().0 / OUTAGE_DIVISOR);
                *outage = Some(Outage::new(started, Instant::now(), error.clone(), self.patience, allowance));
            }
            (Err(error), Some(outage)) if error.may_pass() && probing.is_some() => {
                // A link that breaks in mid-reply is bad and not down, and waiting would not make it cheaper.
                let is_down = !matches!(error, LinkError::Broken(_)) || started.elapsed() >= SILENCE_TIMEOUT;
                let cost = if is_down { self.meter.own().saturating_sub(before) } else { ByteCount(0) };
                outage.after_try(Instant::now(), error.clone(), cost);
                if outage.becomes_news() {
                    let (server, patience) = (&self.server.address, self.patience.as_secs());
                    let why = framesift_server::terminal::printable(&error.to_string());
                    tracing::warn!("{server} does not answer ({why}). Trying for up to {patience} s.");
                }
            }
            (Err(error), _) if error.may_pass() || matches!(error, LinkError::Spent) => {}
            _ => *outage = None,
        }
        outcome
    }

    async fn attempt_now(&self, call: &Call, is_probe: bool) -> Result<Reply, LinkError> {
        // Those that wait for a dial that fails are not to dial in turn.
        let outage_before = self.outage().map(|outage| outage.since);
        let mut dialling = None;
        let may_multiplex = self.server.uses_tls() || self.tries_http2.load(Ordering::Relaxed);
        if may_multiplex && self.reusable().is_none() {
            dialling = Some(self.dialling.lock().await).filter(|_| self.reusable().is_none());
        }

        if let Some(outage) = self.outage().filter(|outage| !is_probe && outage_before != Some(outage.since))
        {
            return Err(outage.cause);
        }

        // In one hold, so that requests cannot each get a half and wait for the other.
        let exchange = call.worst_case_with(if self.is_multiplexed() { INDEXED_HEADERS } else { HEADERS });
        let (mut hold, reused, handshake) = loop {
            let handshake = if self.reusable().is_some() { ByteCount(0) } else { self.connection_cost() };
            let stake = || super::locked(&self.pace).stake();
            let hold = self.meter.hold_in_turn(exchange + handshake, stake).await.ok_or(LinkError::Spent)?;
            match self.reusable() {
                Some(connection) => break (hold, Some(connection), ByteCount(0)),
                None if handshake.0 > 0 => break (hold, None, handshake),
                None => {}
            }
        };
        let connection = match reused {
            Some(connection) => connection,
            None => {
                let (plain_http2, meter) =
                    (self.tries_http2.load(Ordering::Relaxed), (&self.meter, &mut hold));
                let probation = is_probe.then(|| super::locked(&self.pace).probation());
                let connection =
                    Arc::new(Connection::open(&self.server, plain_http2, probation, meter).await?);
                self.ever_connected.store(true, Ordering::Relaxed);
                self.connections().push(connection.clone());
                connection
            }
        };

        hold.risk(exchange + handshake);
        call.lost_replies.fetch_add(1, Ordering::Relaxed);
        connection.delay_acknowledgements();
        let started = Instant::now();
        let outcome = self.exchange(&connection, call).await;
        drop(dialling);
        let total = connection.count();
        let (answered, never_left) = (outcome.is_ok(), matches!(outcome, Err((_, true))));
        if answered || never_left {
            hold.risk(if answered { ByteCount(0) } else { handshake });
            call.lost_replies.fetch_sub(1, Ordering::Relaxed);
        } else if call.sunk().0 > 0 {
            hold.risk(on_the_wire(call.max_reply.saturating_sub(call.sunk())));
        }
        let reply = outcome.map_err(|(error, _)| {
            self.connections().retain(|other| !Arc::ptr_eq(other, &connection));
            let was_a_trial = !self.server.uses_tls()
                && self.handshake.get().is_none()
                && self.tries_http2.swap(false, Ordering::Relaxed);
            super::locked(&self.pace).has_broken |= !was_a_trial;
            error
        })?;
        super::locked(&self.pace).on_reply(started.elapsed());
        if handshake.0 > 0 {
            self.handshake.get_or_init(|| total.saturating_sub(reply.length));
        }
        let resent = reply.headers.get(header::RESENT).and_then(|value| value.to_str().ok()?.parse().ok());
        // A server that overstates it must not use up what other sites would spend.
        self.meter.count(ByteCount(resent.unwrap_or(0)).min(total));
        if reply.status.is_success() { Ok(reply) } else { Err(refusal(reply.status, &reply.body)) }
    }

    pub fn is_multiplexed(&self) -> bool {
        self.reusable().is_some_and(|connection| connection.multiplexed.load(Ordering::Relaxed))
    }

    /// Closes every connection, which completes the bill.
    pub fn hang_up(&self) {
        self.connections().clear();
    }

    /// A failure also says whether the request never left.
    async fn exchange(&self, connection: &Connection, call: &Call) -> Result<Reply, (LinkError, bool)> {
        let failed = |error: reqwest::Error| {
            let never_left = error.is_connect();
            (error.into(), never_left)
        };
        let url = format!("{}{}", self.server.address, call.path);
        let mut request = connection.client.request(call.method.clone(), url).headers(call.headers.clone());
        if let Some(token) = &self.server.token {
            // A proxy knows to keep only the usual header out of its logs. With a pinned certificate there is none.
            request = match self.server.fingerprint {
                Some(_) => request.header(header::TOKEN, token.reveal()),
                None => request.bearer_auth(token.reveal()),
            };
        }
        if !call.body.is_empty() {
            request = request.body(call.body.clone());
        }
        let deadline = 2 * SILENCE_TIMEOUT + Duration::from_secs(call.max_reply.0 / SLOWEST_REPLY);
        let mut response = request.timeout(deadline).send().await.map_err(failed)?;
        connection.multiplexed.store(response.version() == Version::HTTP_2, Ordering::Relaxed);

        let (status, mut body, mut length) = (response.status(), Vec::new(), ByteCount(0));
        let sink = call.sink.as_ref().filter(|_| status == StatusCode::PARTIAL_CONTENT);
        let longest = if sink.is_some() { call.max_reply } else { call.max_reply.max(PROBLEM) };
        while let Some(chunk) = response.chunk().await.map_err(failed)? {
            length += ByteCount::of(&chunk);
            if length > longest {
                let too_long = || {
                    LinkError::Untrustworthy(format!(
                        "its reply is longer than the {} bytes asked for",
                        longest.0
                    ))
                };
                return Err((if status.is_success() { too_long() } else { refusal(status, &[]) }, false));
            }
            match sink {
                Some(sink) => sink.take(chunk),
                None => body.extend_from_slice(&chunk),
            }
        }
        Ok(Reply { status, headers: std::mem::take(response.headers_mut()), body: body.into(), length })
    }

    fn reusable(&self) -> Option<Arc<Connection>> {
        let mut connections = self.connections();
        connections.retain(|connection| connection.is_open());
        let is_free = |connection: &&Arc<Connection>| {
            connection.multiplexed.load(Ordering::Relaxed) || Arc::strong_count(connection) == 1
        };
        connections.iter().find(is_free).cloned()
    }

    fn connections(&self) -> MutexGuard<'_, Vec<Arc<Connection>>> {
        super::locked(&self.connections)
    }
}

fn refusal(status: StatusCode, body: &[u8]) -> LinkError {
    match (serde_json::from_slice::<Problem>(body), status.as_u16()) {
        (Ok(problem), _) => LinkError::Refused(problem),
        // A proxy in front of the server answers in its own words.
        (Err(_), 429 | 502..=504) => {
            LinkError::Refused(ProblemKind::Unavailable.because(format!("it answers {status}")))
        }
        (Err(_), _) => {
            LinkError::Untrustworthy(format!("it answers {status}, and not as a framesift server would"))
        }
    }
}
