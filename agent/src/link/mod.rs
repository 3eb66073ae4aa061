//! The server's API, as the agent calls it: metered, retried and checked.

mod account;
mod archive;
mod budgets;
mod clips;
mod connection;
mod error;
mod journal;
mod meter;
mod outage;
mod pace;
mod pinning;
mod retry;
mod transport;

use std::ops::{Range, RangeInclusive};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use framesift_proto::{
    ByteCount, ConnectString, FrameCount, FrameIndex, LEAN, Listing, Look, Millis, Seconds, Timeline, Track,
    VideoInfo, header,
};
use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderValue, StatusCode};
use serde::de::DeserializeOwned;
use tokio::time::Instant;
use tower::ServiceExt;
use tower::retry::Retry;

pub use account::Account;
pub use clips::ClipOrder;
pub use error::LinkError;
pub use journal::Journal;
use meter::Hold;
pub use meter::{Bill, Meter};
use pace::Pace;
use retry::Backoff;
use transport::{Call, Reply, Transport, on_the_wire};

/// A page of the listing or a timeline is asked to fit a quarter of the link's share of the budget, within these bounds.
const PAGE_BYTES: RangeInclusive<u64> = 1000..=LARGEST_PAGE.0;
pub const LARGEST_PAGE: ByteCount = ByteCount(256_000);
/// A timeline is not asked for in parts shorter than this.
const SHORTEST_PART: Seconds = Seconds(60.0);
/// All pages of a site's listing and timelines together: some 200,000 videos.
const MOST_LISTED: u64 = 32_000_000;
/// A link that has owed an answer for this long, and four times its usual wait, is not waited for by the others.
const SILENCE: Duration = Duration::from_secs(2);

/// A request for a frame. A camera's is asked for by its time, and any other by its number.
pub struct Order {
    pub frame: FrameIndex,
    pub time: Seconds,
    /// How far away a cheaper frame may be sent instead.
    pub leeway: FrameCount,
    pub look: Look,
    pub max_bytes: ByteCount,
}

pub struct Delivery {
    /// It has yet to prove to be a JPEG.
    pub body: Bytes,
    pub is_lean: bool,
    pub sent: Sent,
}

/// Which frame a reply says it is.
pub enum Sent {
    Number(FrameIndex),
    At(Seconds),
}

pub struct Link {
    transport: Arc<Transport>,
    listed: AtomicU64,
    /// When it last answered a look, or was asked for one while it owed none.
    heard_at: Mutex<Instant>,
    account: Mutex<Option<Account>>,
    /// Each is enough for one attempt to ask the ledger at the end.
    for_closing: Mutex<Vec<Hold>>,
    opening: tokio::sync::Mutex<()>,
    /// One handle for each look that is under way, and this.
    looks: Arc<()>,
}

impl Link {
    /// `patience` is how long a server that stops answering is waited for. One that `is_known` gets it from the start.
    pub fn new(server: ConnectString, meter: Meter, patience: Duration, is_known: bool) -> Self {
        let account = meter.earlier_account().map(|mut account| {
            account.is_stale = true;
            account.abandoned()
        });
        Self {
            transport: Arc::new(Transport::new(server, meter, patience, is_known || account.is_some())),
            listed: AtomicU64::new(0),
            heard_at: Mutex::new(Instant::now()),
            account: Mutex::new(account),
            for_closing: Mutex::default(),
            opening: tokio::sync::Mutex::default(),
            looks: Arc::default(),
        }
    }

    pub fn meter(&self) -> &Meter {
        &self.transport.meter
    }

    /// All pages, as one.
    pub async fn list(&self) -> Result<Listing, LinkError> {
        let mut all = Listing::default();
        let mut next = Some("/v1/videos".to_owned());
        while let Some(path) = next {
            let page: Listing = self.json(self.paged(path.trim_start_matches('/'))).await?;
            let stalls = page
                .next
                .as_ref()
                .is_some_and(|next| *next == path || page.videos.len() + page.skipped.len() == 0);
            if stalls || !page.videos.iter().all(VideoInfo::is_sound) {
                return Err(LinkError::Untrustworthy("its list of videos makes no sense".to_owned()));
            }
            all.videos.extend(page.videos);
            all.skipped.extend(page.skipped);
            next = page.next;
        }
        Ok(all)
    }

    /// Of the frames that start in `window`, or a few more. It asks only if the listing does not tell.
    pub async fn timeline(&self, video: &VideoInfo, window: Range<Seconds>) -> Result<Timeline, LinkError> {
        if !video.uneven {
            return Ok(Timeline::of_even(video));
        }
        let path = format!(
            "v1/videos/{}/timeline?from={}&to={}",
            video.id,
            address(video, window.start),
            address(video, window.end)
        );
        let call = with_header(self.paged(&path), header::VERSION, &video.version.0)?;
        let bytes_are_plentiful = call.max_reply.0 == *PAGE_BYTES.end();
        let timeline: Timeline = self.json(call).await?;
        if !timeline.suits(video) {
            return Err(LinkError::Untrustworthy("its timeline makes no sense".to_owned()));
        }
        if timeline.coarsened && bytes_are_plentiful && window.end - window.start > SHORTEST_PART {
            let middle = Seconds(window.start.0.midpoint(window.end.0));
            let first = Box::pin(self.timeline(video, window.start..middle)).await?;
            return Ok(first.followed_by(Box::pin(self.timeline(video, middle..window.end)).await?));
        }
        Ok(timeline)
    }

    /// The server has until `patience` ends to go through what it has not yet. Without any, it is not asked to.
    pub async fn track(
        &self,
        video: &VideoInfo,
        window: &Range<Millis>,
        max_bytes: ByteCount,
        patience: Option<Instant>,
    ) -> Result<Track, LinkError> {
        Track::from_lean(&self.of_pass("track", video, window, max_bytes, patience).await?)
            .ok_or_else(|| LinkError::Untrustworthy("its change track makes no sense".to_owned()))
    }

    /// Something that the server's pass through a video finds, in its lean form.
    async fn of_pass(
        &self,
        what: &str,
        video: &VideoInfo,
        window: &Range<Millis>,
        max_bytes: ByteCount,
        patience: Option<Instant>,
    ) -> Result<Bytes, LinkError> {
        let [from, to] = [window.start, window.end].map(|instant| address(video, video.time_of(instant)));
        let max_bytes = max_bytes.0.min(*PAGE_BYTES.end());
        loop {
            let wait = patience.map(|patience| patience.saturating_duration_since(Instant::now()).as_secs());
            let mut path = format!("v1/videos/{}/{what}?from={from}&to={to}&max_bytes={max_bytes}", video.id);
            path.extend(wait.map(|wait| format!("&wait={wait}")));
            let call = with_header(Call::get(path, ByteCount(max_bytes)), header::VERSION, &video.version.0)?;
            let reply = self.send(with_header(call, ACCEPT.as_str(), LEAN)?).await?;
            if reply.status != StatusCode::ACCEPTED || wait.unwrap_or(0) == 0 {
                return Ok(reply.body);
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }

    pub async fn frame(&self, video: &VideoInfo, order: Order) -> Result<Delivery, LinkError> {
        let Order { frame, time, leeway, look: Look { crop, size, quality, lean }, max_bytes } = order;
        let which = if video.start_time.is_some() {
            format!("at/{}", address(video, time))
        } else {
            frame.to_string()
        };
        let mut path = format!(
            "v1/videos/{}/frames/{which}?width={}&height={}&quality={}&max_bytes={}",
            video.id,
            size.width,
            size.height,
            quality.get(),
            max_bytes.0
        );
        path.extend(crop.map(|crop| format!("&crop={crop}")));
        path.extend((leeway.0 > 0).then(|| format!("&leeway={}", leeway.0)));
        let mut call = with_header(Call::get(path, max_bytes), header::VERSION, &video.version.0)?;
        if lean {
            call = with_header(call, ACCEPT.as_str(), LEAN)?;
        }
        let call = self.begin_purchase(call)?;

        let lost_replies = call.lost_replies.clone();
        let (look, started) = (self.looks.clone(), Instant::now());
        let under_way = Arc::strong_count(&look) - 1;
        if under_way == 1 {
            *locked(&self.heard_at) = started;
        }
        let outcome = self.send(call).await;
        *locked(&self.heard_at) = Instant::now();
        let lost_replies = lost_replies.load(Ordering::Relaxed);
        if outcome.is_ok() && lost_replies == 0 {
            locked(&self.transport.pace).on_look(started.elapsed(), under_way);
        }
        self.end_purchase(&outcome, lost_replies);
        let Reply { headers, body, .. } = outcome?;
        let stated = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
        let sent = match stated(header::CLOCK).and_then(|clock| video.time_at(clock.parse().ok()?)) {
            Some(time) => Sent::At(time),
            None => Sent::Number(
                stated(header::FRAME).and_then(|number| number.parse().ok()).map_or(frame, FrameIndex),
            ),
        };
        let is_astray = matches!(sent, Sent::Number(number) if number.0.abs_diff(frame.0) > leeway.0);
        if is_astray || stated(header::VERSION).is_some_and(|version| version != video.version.0) {
            return Err(LinkError::Untrustworthy(format!(
                "it sent another picture than frame {frame} of {:?}",
                video.name
            )));
        }
        Ok(Delivery { is_lean: stated(CONTENT_TYPE.as_str()) == Some(LEAN), body, sent })
    }

    /// Whether another request would share the connection that is open.
    pub fn is_multiplexed(&self) -> bool {
        self.transport.is_multiplexed()
    }

    /// How many requests to keep under way. Without HTTP/2 each takes a connection, and those get a tenth of the budget.
    pub fn at_once(&self) -> usize {
        let connections = self.transport.meter.even_share().0 / (10 * self.transport.connection_cost().0);
        self.pace().at_once().min(if self.is_multiplexed() {
            usize::MAX
        } else {
            connections.max(1) as usize
        })
    }

    pub fn pace(&self) -> Pace {
        *locked(&self.transport.pace)
    }

    /// This link's part of the bill.
    pub fn bytes(&self) -> ByteCount {
        self.transport.meter.own()
    }

    /// What the budget can still set aside.
    pub fn room(&self) -> ByteCount {
        self.transport.meter.free()
    }

    pub fn down_for(&self) -> Duration {
        self.transport.outage().map_or(Duration::ZERO, |outage| outage.since.elapsed())
    }

    /// Whether the looks that it owes are long overdue.
    pub fn is_silent(&self) -> bool {
        self.account().as_ref().is_some_and(Account::is_owed)
            && locked(&self.heard_at).elapsed() > SILENCE + 4 * self.pace().latency()
    }

    /// What is wrong with it, if that has lasted.
    pub fn trouble(&self) -> Option<LinkError> {
        (self.is_silent() || self.down_for() > SILENCE).then(|| self.transport.cause())
    }

    /// All requests fail from now on, as if patience had run out.
    pub fn give_up(&self) {
        self.transport.given_up.cancel();
    }

    fn paged(&self, path: &str) -> Call {
        let max_bytes = (self.transport.meter.free().min(self.transport.meter.even_share()).0 / 4)
            .clamp(*PAGE_BYTES.start(), *PAGE_BYTES.end());
        let joint = if path.contains('?') { '&' } else { '?' };
        Call::get(format!("{path}{joint}max_bytes={max_bytes}"), ByteCount(max_bytes))
    }

    async fn json<T: DeserializeOwned>(&self, call: Call) -> Result<T, LinkError> {
        let body = self.send(call).await?.body;
        if self.listed.fetch_add(body.len() as u64, Ordering::Relaxed) > MOST_LISTED {
            return Err(LinkError::Untrustworthy(format!(
                "its listings go on for over {}",
                ByteCount(MOST_LISTED)
            )));
        }
        serde_json::from_slice(&body).map_err(|error| {
            LinkError::Untrustworthy(format!("it does not answer as a framesift server would: {error}"))
        })
    }

    async fn send(&self, call: Call) -> Result<Reply, LinkError> {
        let attempt = tower::service_fn(|call| self.transport.attempt(call));
        let (lost_replies, max_reply) = (call.lost_replies.clone(), call.max_reply);
        let reply = Retry::new(Backoff::new(self.transport.clone()), attempt).oneshot(call).await?;
        // Replies that were lost are billed at their longest. They were as long as this one, unless it says to wait.
        let as_long = if reply.status == StatusCode::ACCEPTED { max_reply } else { reply.length };
        let overcharge = on_the_wire(max_reply).saturating_sub(on_the_wire(as_long));
        self.transport.meter.refund(ByteCount(lost_replies.load(Ordering::Relaxed) * overcharge.0));
        Ok(reply)
    }

    fn account(&self) -> MutexGuard<'_, Option<Account>> {
        locked(&self.account)
    }
}

/// By the clock where there is one, since a camera's seconds shift when its oldest files go.
fn address(video: &VideoInfo, time: Seconds) -> String {
    video.clock_at(time).map_or_else(|| time.0.to_string(), |clock| clock.to_string())
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn with_header(mut call: Call, name: &'static str, value: &str) -> Result<Call, LinkError> {
    let value = HeaderValue::from_str(value)
        .map_err(|_| LinkError::Untrustworthy(format!("it gave an unusable {name}")))?;
    call.headers.insert(name, value);
    Ok(call)
}
