//! A clip's quote, and its bytes in parts.

use std::ops::Range;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use bytes::Bytes;
use framesift_proto::{ByteCount, ClipQuote, Seconds, VideoInfo, header};
use http::StatusCode;
use http::header::{IF_MATCH, RANGE};
use tokio::sync::mpsc;

use super::transport::{Call, Sink};
use super::{Link, LinkError, address, with_header};

const QUOTE_BYTES: ByteCount = ByteCount(600);
/// The server takes half a minute to say that a clip is not made yet. This guards against one that does not.
const PAUSE: Duration = Duration::from_secs(1);
/// No server is this long making a clip, its queue included.
const LONGEST_MAKING: Duration = Duration::from_secs(3 * 3600);

const FIRST_PART: u64 = 64_000;
const SMALLEST_PART: u64 = 4000;
const LARGEST_PART: u64 = 8_000_000;

/// Which clip is meant. It means the same after a camera's oldest files have gone.
#[derive(Clone, Debug)]
pub struct ClipOrder {
    path: String,
    query: String,
    version: String,
}

impl ClipOrder {
    pub fn new(video: &VideoInfo, range: Range<Seconds>, small: bool) -> Self {
        let [from, to] = [range.start, range.end].map(|time| address(video, time));
        Self {
            path: format!("v1/videos/{}/clip", video.id),
            query: format!("from={from}&to={to}{}", if small { "&small=true" } else { "" }),
            version: video.version.0.clone(),
        }
    }

    fn call(&self, suffix: &str, max_reply: ByteCount) -> Result<Call, LinkError> {
        let call = Call::get(format!("{}{suffix}?{}", self.path, self.query), max_reply);
        with_header(call, header::VERSION, &self.version)
    }
}

impl Link {
    /// It waits for the clip to be made.
    pub async fn quote(&self, order: &ClipOrder) -> Result<ClipQuote, LinkError> {
        let asked = Instant::now();
        loop {
            let reply = self.send(order.call("/quote", QUOTE_BYTES)?).await?;
            if reply.status != StatusCode::ACCEPTED {
                let quote = serde_json::from_slice(&reply.body).ok().filter(ClipQuote::is_sound);
                return quote.ok_or_else(|| LinkError::Untrustworthy("its quote makes no sense".to_owned()));
            }
            pause(asked).await?;
        }
    }

    /// Hands `keep` the clip's bytes from `from` on, as they come. After a cut it asks only for the rest.
    pub async fn clip(
        &self,
        (order, quote): (&ClipOrder, &ClipQuote),
        from: ByteCount,
        mut keep: impl FnMut(Bytes) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let (mut at, mut length, mut progressed) = (from.0, FIRST_PART, Instant::now());
        while at < quote.bytes.0 {
            let (call, mut arriving) = self.part(order, quote, at..quote.bytes.0.min(at + length))?;
            let (started, before) = (Instant::now(), at);
            let taking = async {
                while let Some(bytes) = arriving.recv().await {
                    at += bytes.len() as u64;
                    keep(bytes)?;
                }
                anyhow::Ok(())
            };
            let (outcome, ()) = tokio::try_join!(async { Ok(self.buy(call).await) }, taking)?;
            match outcome {
                Ok(StatusCode::ACCEPTED) => pause(progressed).await?,
                Ok(_) if at == before => Err(LinkError::Untrustworthy("it ignores ranges".to_owned()))?,
                Ok(_) => length = next_length(length, started.elapsed(), self.pace().latency()),
                Err(error) if error.may_pass() && at > before => length = SMALLEST_PART.max(length / 2),
                Err(error) => Err(error)?,
            }
            if at > before {
                progressed = Instant::now();
            }
        }
        Ok(())
    }

    /// A request for `bytes`, or for as many of them as the budget can set aside, and where they will come out.
    fn part(
        &self,
        order: &ClipOrder,
        quote: &ClipQuote,
        bytes: Range<u64>,
    ) -> Result<(Call, mpsc::UnboundedReceiver<Bytes>), LinkError> {
        let mut call = order.call("", ByteCount(bytes.end - bytes.start))?;
        let room = self.room().saturating_sub(self.transport.connection_cost());
        while call.worst_case() > room && call.max_reply.0 > SMALLEST_PART {
            call.max_reply.0 /= 2;
        }
        let range = format!("bytes={}-{}", bytes.start, bytes.start + call.max_reply.0 - 1);
        call = with_header(call, RANGE.as_str(), &range)?;
        call = with_header(call, IF_MATCH.as_str(), &format!("\"{}\"", quote.sha256))?;
        call = with_header(call, "prefer", "respond-async")?;
        let (sink, arriving) = Sink::new();
        Ok((Call { sink: Some(sink), ..call }, arriving))
    }

    async fn buy(&self, call: Call) -> Result<StatusCode, LinkError> {
        let lost_replies = call.lost_replies.clone();
        let outcome = self.send(self.begin_purchase(call)?).await;
        self.end_purchase(&outcome, lost_replies.load(Ordering::Relaxed));
        outcome.map(|reply| reply.status)
    }
}

async fn pause(waiting_since: Instant) -> Result<(), LinkError> {
    if waiting_since.elapsed() > LONGEST_MAKING {
        return Err(LinkError::Untrustworthy("it never finishes the clip".to_owned()));
    }
    tokio::time::sleep(PAUSE).await;
    Ok(())
}

/// The link idles for a round trip between parts, and a cut may waste the rest of one. So each takes about
/// six round trips, or a second.
fn next_length(length: u64, took: Duration, round_trip: Duration) -> u64 {
    let growth = (6 * round_trip).max(Duration::from_secs(1)).div_duration_f64(took).clamp(0.5, 4.0);
    ((length as f64 * growth) as u64).clamp(SMALLEST_PART, LARGEST_PART)
}
