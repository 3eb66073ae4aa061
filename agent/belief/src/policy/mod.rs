//! Ways to spend one budget over many videos.

mod auto;
mod baseline;
mod choice;
mod durations;
mod fitted;
mod joined;
mod paper;
mod quota;
mod unlabelled;

use std::collections::BTreeMap;
use std::ops::Range;

use framesift_proto::{FrameCount, FrameIndex};
use serde::{Deserialize, Serialize};

use crate::View;
pub(crate) use auto::Blind;
pub use choice::{Knowledge, PolicyName};
pub use joined::Joined;
pub use paper::CLIP_FRAMES;
pub use unlabelled::Scale;

/// A scorer's verdict on one frame. Higher is likelier; it is not a probability.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
pub struct Score(pub f64);

/// A frame of one of the videos that a policy was given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Request {
    /// The video's position in that list.
    pub video: usize,
    pub frame: FrameIndex,
    pub view: View,
}

impl Request {
    pub fn standard(video: usize, frame: FrameIndex) -> Self {
        Self { video, frame, view: View::default() }
    }
}

/// The frames of one video that were asked for, and the scores of those that came.
pub type Scores = BTreeMap<FrameIndex, Option<Score>>;

pub fn answered(scores: &Scores) -> impl DoubleEndedIterator<Item = (FrameIndex, Score)> + Clone {
    scores.iter().filter_map(|(frame, score)| Some((*frame, (*score)?)))
}

/// What the answers so far imply.
pub trait Belief {
    /// The probability that the thing is in view.
    fn probability(&self, video: usize, frame: FrameIndex) -> f64;

    fn scores(&self, video: usize) -> &Scores;

    /// The frames among these at which belief may jump, though they were not asked for. In any order.
    fn jumps(&self, _video: usize, _frames: &Range<u64>) -> Vec<u64> {
        Vec::new()
    }

    /// A frame in which the thing was seen that is in this one too, as far as a change track can tell.
    fn witness(&self, _video: usize, _frame: FrameIndex) -> Option<FrameIndex> {
        None
    }

    /// Whether all that is in this frame was seen in others, as far as a change track can tell.
    fn is_accounted_for(&self, _video: usize, _frame: FrameIndex) -> bool {
        false
    }
}

/// Why a policy asks for nothing more.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Finished {
    /// No frame that can be had is likely to change the answer, unless one that is pending surprises.
    Settled,
    /// Each video has had its share.
    OutOfTurns,
}

/// Decides what to ask for.
pub trait Policy: Send {
    /// The frame to ask for now. Until it is observed the frame is pending, and later requests are
    /// planned around it.
    fn request(&mut self) -> Result<Request, Finished>;

    /// The same, but only if it would be asked for whatever the pending ones show.
    fn independent_request(&mut self) -> Option<Request> {
        None
    }

    /// The loss that its next request would remove for its price, by which policies that share a budget
    /// are compared. `None` for one that divides its budget beforehand.
    fn promise(&mut self) -> Option<f64> {
        None
    }

    /// Takes a score, asked for or not. It replaces an earlier one of the same frame.
    fn observe(&mut self, request: Request, score: Score);

    /// Takes the user's word on whether a look shows the thing, or with `None` forgets it. No score outweighs it.
    /// Only `auto` takes notice: the others are there to be compared with.
    fn pin(&mut self, _request: Request, _verdict: Option<bool>) {}

    /// How far to either side of the latest request another frame would do about as well.
    fn leeway(&self, _request: Request) -> FrameCount {
        FrameCount(0)
    }

    /// A request is answered with another frame. If that one is new, this may be asked for again.
    fn withdraw(&mut self, _request: Request, _instead: FrameIndex) {}

    /// A request will never be answered, and is not to be made again.
    fn give_up(&mut self, _request: Request) {}

    /// A request costs more than is left, and is taken back. Returns whether a cheaper kind of look exists.
    fn economise(&mut self, _request: Request) -> bool {
        false
    }

    /// What one frame of this video takes from the budget, in any unit that all videos share. An
    /// infinite price means that it cannot be had at all.
    fn set_price(&mut self, video: usize, price: f64);

    /// No more is asked for now, so work that was put off is done.
    fn conclude(&mut self) {}

    /// Up to date after `conclude`, in time that follows the observations. It changes no later request.
    fn belief(&self) -> Box<dyn Belief + '_>;
}
