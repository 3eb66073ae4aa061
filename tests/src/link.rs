//! A slow and unreliable link, on real sockets: a TCP proxy that counts what enters it.
//!
//! Bytes are counted as they enter, so those that a reset destroys on the way are counted too, as a
//! carrier would count them.

use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};
use tokio_util::task::AbortOnDropHandle;

/// The payload of a full packet on Ethernet, with TCP timestamps.
const SEGMENT: usize = 1448;
/// IPv4 and TCP.
const PACKET_HEADER: u64 = 52;
/// How much can be on its way in each direction of a connection.
const SEGMENTS_IN_FLIGHT: usize = 256;

/// The default is a perfect link.
#[derive(Clone, Copy, Debug, Default)]
pub struct Profile {
    /// In each direction, shared by all connections.
    pub bits_per_second: Option<u64>,
    pub round_trip: Duration,
    /// Each packet is late by up to this much. Order is kept.
    pub jitter: Duration,
    /// Traffic freezes for this long, once in about so many bytes.
    pub stalls: Option<(Duration, u64)>,
    /// A connection is reset once in about so many bytes.
    pub reset_every: Option<u64>,
    /// The link is down for the first duration, at the end of each period of the second.
    pub outages: Option<(Duration, Duration)>,
    pub seed: u64,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Preset {
    /// 5 Mbit/s, 60 ms round trips
    Lte,
    /// 80 kbit/s, 700 ms round trips, stalls
    #[value(name = "2g")]
    TwoG,
    /// 256 kbit/s, 600 ms round trips
    Satellite,
}

impl From<Preset> for Profile {
    fn from(preset: Preset) -> Self {
        let (bits_per_second, round_trip, jitter, stalls) = match preset {
            Preset::Lte => (5_000_000, 60, 15, None),
            Preset::TwoG => (80_000, 700, 150, Some((Duration::from_secs(3), 100_000))),
            Preset::Satellite => (256_000, 600, 30, None),
        };
        let [round_trip, jitter] = [round_trip, jitter].map(Duration::from_millis);
        Self { bits_per_second: Some(bits_per_second), round_trip, jitter, stalls, ..Self::default() }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct Counts {
    /// TCP payload toward the server, exactly.
    pub up: u64,
    /// TCP payload from the server, exactly.
    pub down: u64,
    /// The headers of the packets that carried it, and of each handshake. Bare acknowledgements are not seen.
    pub headers: u64,
    pub connections: u64,
    pub resets: u64,
}

impl Counts {
    pub fn total(self) -> u64 {
        self.up + self.down + self.headers
    }
}

/// It stops when dropped.
pub struct Simulator {
    pub address: SocketAddr,
    link: Link,
    _accepting: AbortOnDropHandle<()>,
}

impl Simulator {
    pub async fn start(listen: SocketAddr, server: SocketAddr, profile: Profile) -> io::Result<Self> {
        let listener = TcpListener::bind(listen).await?;
        let now = Instant::now();
        let state = State {
            profile,
            counts: Counts::default(),
            random: StdRng::seed_from_u64(profile.seed),
            started: now,
            free_at: [now; 2],
            down_until: now,
            reset_at: None,
        };
        let (address, link) = (listener.local_addr()?, Link(Arc::new(Mutex::new(state))));
        let shared = link.clone();
        let accepting = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                connections.spawn(shared.clone().carry(client, server));
                while connections.try_join_next().is_some() {}
            }
        });
        Ok(Self { address, link, _accepting: AbortOnDropHandle::new(accepting) })
    }

    pub fn counts(&self) -> Counts {
        self.link.state().counts
    }

    /// One reset, of the connection that takes the count of bytes down past this.
    pub fn reset_at(&self, down: u64) {
        self.link.state().reset_at = Some(down);
    }

    /// Starts an outage now: what is on its way waits, and new connections are reset.
    pub fn go_down(&self, lasting: Duration) {
        self.link.state().down_until = Instant::now() + lasting;
    }
}

#[derive(Clone, Copy)]
enum Direction {
    Up,
    Down,
}

struct State {
    profile: Profile,
    counts: Counts,
    random: StdRng,
    started: Instant,
    /// When each direction has sent all that it has taken.
    free_at: [Instant; 2],
    down_until: Instant,
    reset_at: Option<u64>,
}

impl State {
    /// The first moment from `time` on when the link is up.
    fn up_at(&self, time: Instant) -> Instant {
        let time = time.max(self.down_until);
        let Some((lasting, period)) = self.profile.outages else { return time };
        let left =
            period - Duration::from_secs_f64((time - self.started).as_secs_f64() % period.as_secs_f64());
        if left <= lasting { time + left } else { time }
    }

    /// Counts a packet and says when it arrives. `None` if a reset takes it instead.
    fn admit(&mut self, direction: Direction, bytes: u64) -> Option<Instant> {
        *[&mut self.counts.up, &mut self.counts.down][direction as usize] += bytes;
        self.counts.headers += PACKET_HEADER;
        let Profile { bits_per_second, round_trip, jitter, stalls, reset_every, .. } = self.profile;
        let mut strikes = |every: u64| self.random.random_range(0..every) < bytes;
        let is_due = self.reset_at.take_if(|down| self.counts.down > *down).is_some();
        if is_due || reset_every.is_some_and(&mut strikes) {
            self.counts.resets += 1;
            return None;
        }
        let stall =
            stalls.filter(|(_, every)| strikes(*every)).map_or(Duration::ZERO, |(lasting, _)| lasting);
        let sending = bits_per_second.map_or(0.0, |rate| (8 * (bytes + PACKET_HEADER)) as f64 / rate as f64);
        let start = self.up_at(self.free_at[direction as usize].max(Instant::now()));
        self.free_at[direction as usize] = start + stall + Duration::from_secs_f64(sending);
        Some(self.free_at[direction as usize] + round_trip / 2 + jitter.mul_f64(self.random.random()))
    }
}

#[derive(Clone)]
struct Link(Arc<Mutex<State>>);

impl Link {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().expect("no holder panics")
    }

    async fn carry(self, mut client: TcpStream, server: SocketAddr) -> io::Result<()> {
        let now = Instant::now();
        let (is_up, round_trip) = {
            let mut state = self.state();
            state.counts.connections += 1;
            state.counts.headers += 3 * PACKET_HEADER;
            (state.up_at(now) == now, state.profile.round_trip)
        };
        // Until both directions have ended in order, closing is a reset.
        client.set_zero_linger()?;
        if !is_up {
            return Ok(());
        }
        wait_until(now + round_trip).await;
        let mut server = TcpStream::connect(server).await?;
        server.set_zero_linger()?;
        client.set_nodelay(true).and(server.set_nodelay(true))?;
        let ((from_client, to_client), (from_server, to_server)) = (client.split(), server.split());
        tokio::try_join!(
            self.pump(Direction::Up, from_client, to_server),
            self.pump(Direction::Down, from_server, to_client)
        )?;
        [client, server].iter().try_for_each(|stream| socket2::SockRef::from(stream).set_linger(None))
    }

    async fn pump(
        &self,
        direction: Direction,
        mut from: ReadHalf<'_>,
        mut to: WriteHalf<'_>,
    ) -> io::Result<()> {
        let (on_the_way, mut arriving) = mpsc::channel(SEGMENTS_IN_FLIGHT);
        let taking = async move {
            let mut segment = [0; SEGMENT];
            while let length @ 1.. = from.read(&mut segment).await? {
                let arrival =
                    self.state().admit(direction, length as u64).ok_or(io::ErrorKind::ConnectionReset)?;
                on_the_way.send((arrival, segment[..length].to_vec())).await.ok();
            }
            Ok(())
        };
        let delivering = async {
            while let Some((arrival, segment)) = arriving.recv().await {
                wait_until(arrival).await;
                to.write_all(&segment).await?;
            }
            to.shutdown().await
        };
        tokio::try_join!(taking, delivering).map(drop)
    }
}

/// tokio's timer rounds up to a millisecond, which would slow a perfect link.
async fn wait_until(time: Instant) {
    if time > Instant::now() {
        sleep_until(time).await;
    }
}
