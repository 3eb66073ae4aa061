//! Ways to spend one budget over many videos.

mod auto;
mod unlabelled;

use std::collections::BTreeMap;

use framesift_proto::FrameIndex;
use serde::{Deserialize, Serialize};

pub use auto::{Auto, Model};
pub use unlabelled::{Scale, Unlabelled};

/// A scorer's verdict on one frame. Higher is likelier; it is not a probability.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
pub struct Score(pub f64);

/// A frame of one of the videos that a policy was given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Request {
    /// The video's position in that list.
    pub video: usize,
    pub frame: FrameIndex,
}

/// The frames of one video that were asked for, and the scores of those that came.
pub type Scores = BTreeMap<FrameIndex, Option<Score>>;

pub(crate) fn answered(scores: &Scores) -> impl DoubleEndedIterator<Item = (FrameIndex, Score)> + Clone {
    scores.iter().filter_map(|(frame, score)| Some((*frame, (*score)?)))
}

/// Decides what to ask for, and says what the answers imply.
pub trait Policy: Send {
    /// The frame to ask for now, or `None` when no other is worth its price. Until it is observed
    /// the frame is pending, and later requests are planned around it; one that cannot be had is
    /// simply left so.
    fn request(&mut self) -> Option<Request>;

    /// Takes a score, asked for or not. It replaces an earlier one of the same frame.
    fn observe(&mut self, request: Request, score: Score);

    /// What one frame of this video takes from the budget, in any unit that all videos share. An
    /// infinite price means that it cannot be had at all.
    fn set_price(&mut self, video: usize, price: f64);

    /// Brings every belief fully up to date, before results are read.
    fn settle(&mut self);

    /// The probability that the thing is in view.
    fn probability(&self, video: usize, frame: FrameIndex) -> f64;

    fn scores(&self, video: usize) -> &Scores;
}
