use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use framesift_proto::FrameIndex;

use super::{Policy, Request, Score, Scores};
use crate::hmm::{Axis, Dynamics, Evidence, PerState};
use crate::plan::{Loss, Objective, Planner, Precision};

/// The model is revised whenever the observations have grown by this factor, so that revising
/// costs a constant time for each observation.
const REVISION_GROWTH: f64 = 1.25;
/// A look that is expected to remove less loss than this, in frames, is not worth asking for.
const NEGLIGIBLE_GAIN: f64 = 1e-3;

/// What [`Auto`] assumes about footage and scores.
pub trait Model<const K: usize>: Send {
    fn dynamics(&self) -> Arc<Dynamics<K>>;

    /// For each outcome of a look, its probability in each state.
    fn outcomes(&self) -> Arc<[PerState<K>]>;

    fn likelihood(&self, video: usize, score: Score) -> PerState<K>;

    /// Learns from all that was seen.
    fn revise(&mut self, _videos: &[(&Axis, &Scores)]) {}
}

/// The default policy: one budget over all videos, spent where it removes the most squared loss.
pub struct Auto<const K: usize, M> {
    model: M,
    videos: Vec<Video<K>>,
    /// Each video's best gain for its price.
    ranked: BTreeSet<(u64, Reverse<usize>)>,
    /// Requests that the planners have yet to hear of. Most are answered before the next is made,
    /// and then planning around them would be wasted.
    unannounced: Vec<Request>,
    observed: usize,
    revised_at: usize,
}

struct Video<const K: usize> {
    planner: Planner<K>,
    scores: Scores,
    price: f64,
}

impl<const K: usize> Video<K> {
    fn value(&self) -> Option<u64> {
        let offer =
            self.planner.best().filter(|offer| offer.gain > NEGLIGIBLE_GAIN && self.price.is_finite())?;
        Some((offer.gain / self.price).to_bits())
    }
}

impl<const K: usize, M: Model<K>> Auto<K, M> {
    pub fn new(model: M, axes: Vec<Axis>) -> Self {
        let objective =
            Objective { outcomes: model.outcomes(), loss: Loss::Squared, precision: Precision::QUICK };
        let videos = axes.into_iter().map(|axis| Video {
            planner: Planner::new(model.dynamics(), axis, objective.clone()),
            scores: Scores::new(),
            price: 1.0,
        });
        let videos: Vec<_> = videos.collect();
        let ranked =
            videos.iter().enumerate().filter_map(|(at, video)| Some((video.value()?, Reverse(at)))).collect();
        Self { model, videos, ranked, unannounced: Vec::new(), observed: 0, revised_at: 0 }
    }

    fn update(&mut self, at: usize, change: impl FnOnce(&mut Video<K>, &M)) {
        let video = &mut self.videos[at];
        if let Some(value) = video.value() {
            self.ranked.remove(&(value, Reverse(at)));
        }
        change(video, &self.model);
        self.ranked.extend(video.value().map(|value| (value, Reverse(at))));
    }
}

impl<const K: usize, M: Model<K>> Policy for Auto<K, M> {
    fn request(&mut self) -> Option<Request> {
        for Request { video, frame } in std::mem::take(&mut self.unannounced) {
            self.update(video, |video, _| video.planner.record(frame, Evidence::Pending));
        }
        if self.observed as f64 >= REVISION_GROWTH * self.revised_at as f64 || self.ranked.is_empty() {
            self.settle();
        }
        let &(_, Reverse(video)) = self.ranked.last()?;
        let request = Request { video, frame: self.videos[video].planner.best()?.frame };
        self.videos[video].scores.insert(request.frame, None);
        self.unannounced.push(request);
        Some(request)
    }

    fn observe(&mut self, request: Request, score: Score) {
        self.unannounced.retain(|waiting| *waiting != request);
        self.observed += 1;
        self.update(request.video, |video, model| {
            video.scores.insert(request.frame, Some(score));
            video.planner.record(request.frame, Evidence::Seen(model.likelihood(request.video, score)));
        });
    }

    fn set_price(&mut self, video: usize, price: f64) {
        self.update(video, |video, _| video.price = price);
    }

    fn settle(&mut self) {
        if self.revised_at == self.observed {
            return;
        }
        self.revised_at = self.observed;
        let seen: Vec<_> =
            self.videos.iter().map(|video| (video.planner.chain().axis(), &video.scores)).collect();
        self.model.revise(&seen);
        for at in 0..self.videos.len() {
            self.update(at, |video, model| {
                let evidence = video.scores.iter().map(|(frame, score)| {
                    (
                        *frame,
                        score.map_or(Evidence::Pending, |score| Evidence::Seen(model.likelihood(at, score))),
                    )
                });
                video.planner.reset(model.dynamics(), evidence);
            });
        }
    }

    fn probability(&self, video: usize, frame: FrameIndex) -> f64 {
        self.videos[video].planner.chain().probability(frame)
    }

    fn scores(&self, video: usize) -> &Scores {
        &self.videos[video].scores
    }
}
