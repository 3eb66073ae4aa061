//! The loop: ask the policy for a frame, look at it, tell the policy the score.

use framesift_belief::policy::Finished;
use framesift_belief::{Policy, Request, Score};
use framesift_proto::{FrameCount, FrameIndex};
use serde::Serialize;

/// What came of asking for a frame.
pub enum Sight {
    /// `price` is what a frame of this video takes from the budget, 1 being usual.
    Seen {
        frame: FrameIndex,
        score: Score,
        price: f64,
    },
    /// This frame cannot be had, though others may.
    Missing,
    /// No more frames of this video can be had.
    VideoLost,
    BytesSpent,
}

/// Wherever scores come from.
pub trait Eyes {
    /// Whether some frames are cheaper than their neighbours, so that leeway is of use.
    const TAKES_LEEWAY: bool;

    /// It may show another frame instead, up to `leeway` away.
    async fn look(&mut self, request: Request, leeway: FrameCount) -> anyhow::Result<Sight>;

    /// How many frames have been charged.
    fn spent(&self) -> FrameCount;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Stopped {
    Budget,
    /// No other frame is likely to change the answer.
    Settled,
    Interrupted,
    /// The footage that was still worth a look could not be had.
    Unreachable,
}

/// Runs until `frames` have been spent in all. It can be dropped at any point, or run again with more.
pub async fn run<E: Eyes>(
    policy: &mut dyn Policy,
    eyes: &mut E,
    frames: Option<FrameCount>,
    mut on_step: impl FnMut(&dyn Policy, &E),
) -> anyhow::Result<Stopped> {
    let mut ran_out = Stopped::Settled;
    while frames.is_none_or(|frames| eyes.spent() < frames) {
        let request = match policy.request() {
            Ok(request) => request,
            Err(Finished::Settled) => return Ok(ran_out),
            Err(Finished::OutOfTurns) if ran_out == Stopped::Unreachable => return Ok(ran_out),
            Err(Finished::OutOfTurns) => break,
        };
        let leeway = if E::TAKES_LEEWAY { policy.leeway(request) } else { FrameCount(0) };
        match eyes.look(request, leeway).await? {
            Sight::Seen { frame, score, price } => {
                policy.withdraw(request, frame);
                policy.observe(Request { frame, ..request }, score);
                policy.set_price(request.video, price);
            }
            Sight::Missing => {}
            Sight::VideoLost => {
                policy.set_price(request.video, f64::INFINITY);
                ran_out = Stopped::Unreachable;
            }
            Sight::BytesSpent => break,
        }
        on_step(policy, eyes);
    }
    Ok(Stopped::Budget)
}
