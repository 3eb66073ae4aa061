//! The default policy: one budget over all videos, spent where it removes the most squared loss.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use framesift_proto::{FrameCount, FrameIndex};

use super::durations::Durations;
use super::{Belief, Finished, Policy, Request, Score, Scores};
use crate::hmm::{Axis, Chain, Dynamics, Evidence, PerState, certainty};
use crate::plan::{Loss, Objective, Planner, Precision};

/// The model is revised whenever the observations have grown by this factor, so that revising
/// costs a constant time for each observation.
const REVISION_GROWTH: f64 = 1.25;
/// A look that is expected to remove less loss than this, in frames, would not change the answer.
const NEGLIGIBLE_GAIN: f64 = 0.01;

/// Frames whose gain is this near the best are as good as it.
const ABOUT_THE_SAME: f64 = 0.9;

/// What [`Auto`] assumes about footage and scores.
pub(super) trait Model<const K: usize>: Clone + Send {
    /// By how many factors of two the footage's durations typically differ from the usual ones,
    /// for each kind of them that `dynamics` reads.
    const DOUBTS: &[f64];
    /// As in [`Precision`]. More of it hedges against a model that has wrongly given up on a stretch.
    const SPREAD: f64 = Precision::QUICK.spread;

    fn dynamics(&self, durations: Durations) -> Dynamics<K>;

    /// For each outcome of a look, its probability in each state.
    fn outcomes(&self) -> Arc<[PerState<K>]>;

    fn likelihood(&self, video: usize, score: Score) -> PerState<K>;

    /// Learns how to read one video's scores from those seen so far.
    fn revise(&mut self, _video: usize, _scores: &Scores) {}
}

pub(super) struct Auto<const K: usize, M> {
    model: M,
    durations: Durations,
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
    pins: BTreeMap<FrameIndex, bool>,
    price: f64,
}

impl<const K: usize> Video<K> {
    fn value(&self) -> Option<u64> {
        let offer =
            self.planner.best().filter(|offer| offer.gain > NEGLIGIBLE_GAIN && self.price.is_finite())?;
        Some((offer.gain / self.price).to_bits())
    }

    /// A verdict takes the place of the frame's score. `at` is the video's position.
    fn evidence_at(&self, frame: FrameIndex, model: &impl Model<K>, at: usize) -> Evidence<K> {
        match (self.pins.get(&frame), self.scores.get(&frame)) {
            (Some(verdict), _) => {
                Evidence::Seen(certainty(self.planner.chain().dynamics().positive(), *verdict))
            }
            (None, Some(Some(score))) => Evidence::Seen(model.likelihood(at, *score)),
            (None, _) => Evidence::Pending,
        }
    }

    fn evidence(&self, model: &impl Model<K>, at: usize) -> BTreeMap<FrameIndex, Evidence<K>> {
        let frames = self.scores.keys().chain(self.pins.keys());
        frames.map(|frame| (*frame, self.evidence_at(*frame, model, at))).collect()
    }
}

impl<const K: usize, M: Model<K>> Auto<K, M> {
    pub fn new(model: M, axes: Vec<Axis>) -> Self {
        let objective = Objective {
            outcomes: model.outcomes(),
            loss: Loss::Squared,
            precision: Precision { spread: M::SPREAD, ..Precision::QUICK },
        };
        let durations = Durations::default();
        let dynamics = Arc::new(model.dynamics(durations));
        let video = |axis| Video {
            planner: Planner::new(dynamics.clone(), axis, objective.clone()),
            scores: Scores::new(),
            pins: BTreeMap::new(),
            price: 1.0,
        };
        let videos: Vec<_> = axes.into_iter().map(video).collect();
        let ranked =
            videos.iter().enumerate().filter_map(|(at, video)| Some((video.value()?, Reverse(at)))).collect();
        Self { model, durations, videos, ranked, unannounced: Vec::new(), observed: 0, revised_at: 0 }
    }

    fn update(&mut self, at: usize, change: impl FnOnce(&mut Video<K>, &M)) {
        let video = &mut self.videos[at];
        if let Some(value) = video.value() {
            self.ranked.remove(&(value, Reverse(at)));
        }
        change(video, &self.model);
        self.ranked.extend(video.value().map(|value| (value, Reverse(at))));
    }

    /// Tells the planner what is now known about a frame.
    fn announce(&mut self, at: usize, frame: FrameIndex) {
        self.update(at, |video, model| video.planner.record(frame, video.evidence_at(frame, model, at)));
    }

    fn best(&mut self) -> Option<Request> {
        for Request { video, frame, .. } in std::mem::take(&mut self.unannounced) {
            self.announce(video, frame);
        }
        if self.is_revision_due() || (self.ranked.is_empty() && self.observed > self.revised_at) {
            self.revise();
        }
        let &(_, Reverse(video)) = self.ranked.last()?;
        Some(Request::standard(video, self.videos[video].planner.best()?.frame))
    }

    fn is_revision_due(&self) -> bool {
        self.observed > self.revised_at && self.observed as f64 >= REVISION_GROWTH * self.revised_at as f64
    }

    /// The model and durations that best explain all that was seen.
    fn revised(&self) -> (M, Durations) {
        let mut model = self.model.clone();
        self.videos.iter().enumerate().for_each(|(at, video)| model.revise(at, &video.scores));
        let seen = |(at, video): (usize, &Video<K>)| -> Vec<_> {
            let each = video.evidence(&model, at).into_iter();
            each.filter_map(|(frame, evidence)| Some((frame, evidence.likelihood()?))).collect()
        };
        let seen: Vec<_> = self.videos.iter().enumerate().map(seen).collect();
        let log_evidence = |durations| {
            let dynamics = model.dynamics(durations);
            let each = self.videos.iter().zip(&seen).map(|(video, seen)| {
                Chain::log_evidence(&dynamics, video.planner.chain().axis(), seen.iter().copied())
            });
            each.sum()
        };
        let durations = self.durations.most_probable(M::DOUBTS, log_evidence);
        (model, durations)
    }

    fn revise(&mut self) {
        (self.model, self.durations) = self.revised();
        self.revised_at = self.observed;
        let dynamics = Arc::new(self.model.dynamics(self.durations));
        for at in 0..self.videos.len() {
            self.update(at, |video, model| video.planner.reset(dynamics.clone(), video.evidence(model, at)));
        }
    }
}

/// A policy that can share its budget with another.
pub(crate) trait Blind: Policy {
    /// The video of the next request, and the loss that it would remove for its price, in frames.
    fn best_offer(&mut self) -> Option<(usize, f64)>;
}

impl<const K: usize, M: Model<K>> Blind for Auto<K, M> {
    fn best_offer(&mut self) -> Option<(usize, f64)> {
        let Request { video: at, frame, .. } = self.best()?;
        Some((at, self.videos[at].planner.gain(frame) / self.videos[at].price))
    }
}

impl<const K: usize, M: Model<K>> Policy for Auto<K, M> {
    fn request(&mut self) -> Result<Request, Finished> {
        let request @ Request { video, .. } = self.best().ok_or(Finished::Settled)?;
        self.videos[video].scores.insert(request.frame, None);
        self.unannounced.push(request);
        Ok(request)
    }

    fn observe(&mut self, Request { video: at, frame, .. }: Request, score: Score) {
        self.unannounced.retain(|waiting| (waiting.video, waiting.frame) != (at, frame));
        match self.videos[at].scores.insert(frame, Some(score)).flatten() {
            None => self.observed += 1,
            // A retrained scorer replaces them all, and what was learnt from the old ones is void.
            Some(earlier) if earlier != score => self.revised_at = 0,
            Some(_) => {}
        }
        // A revision plans everything afresh.
        if !self.is_revision_due() {
            self.announce(at, frame);
        }
    }

    fn pin(&mut self, Request { video: at, frame, .. }: Request, verdict: Option<bool>) {
        let pins = &mut self.videos[at].pins;
        let earlier = match verdict {
            Some(verdict) => pins.insert(frame, verdict),
            None => pins.remove(&frame),
        };
        if earlier != verdict {
            self.announce(at, frame);
        }
    }

    fn leeway(&self, request: Request) -> FrameCount {
        let planner = &self.videos[request.video].planner;
        if self.unannounced.contains(&request) {
            planner.leeway(request.frame, ABOUT_THE_SAME)
        } else {
            FrameCount(0)
        }
    }

    fn withdraw(&mut self, request: Request, instead: FrameIndex) {
        let scores = &mut self.videos[request.video].scores;
        if !scores.contains_key(&instead) && scores.get(&request.frame) == Some(&None) {
            scores.remove(&request.frame);
            self.unannounced.retain(|waiting| *waiting != request);
            self.update(request.video, |video, _| video.planner.withdraw(request.frame));
        }
    }

    fn set_price(&mut self, video: usize, price: f64) {
        self.update(video, |video, _| video.price = price);
    }

    fn belief(&self) -> Box<dyn Belief + '_> {
        let (model, durations) = self.revised();
        let dynamics = Arc::new(model.dynamics(durations));
        let videos = self.videos.iter().enumerate().map(|(at, video)| {
            let mut chain = Chain::new(dynamics.clone(), video.planner.chain().axis().clone());
            chain.reset(dynamics.clone(), video.evidence(&model, at));
            (chain, video)
        });
        Box::new(Chains(videos.collect()))
    }
}

struct Chains<'a, const K: usize>(Vec<(Chain<K>, &'a Video<K>)>);

impl<const K: usize> Belief for Chains<'_, K> {
    fn probability(&self, video: usize, frame: FrameIndex) -> f64 {
        self.0[video].0.probability(frame)
    }

    fn scores(&self, video: usize) -> &Scores {
        &self.0[video].1.scores
    }

    fn jumps(&self, video: usize, frames: &Range<u64>) -> Vec<u64> {
        let pins = self.0[video].1.pins.range(FrameIndex(frames.start)..FrameIndex(frames.end));
        pins.map(|(frame, _)| frame.0).collect()
    }
}
