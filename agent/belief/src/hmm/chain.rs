use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Unbounded};
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use framesift_proto::FrameIndex;

use super::{Axis, Dynamics, PerState, Side, normalised};

/// What is known about one frame.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Evidence<const K: usize> {
    /// The likelihood, in each state, of what was seen.
    Seen(PerState<K>),
    /// Asked for and not answered. It says nothing, but the frame is not asked for again.
    Pending,
}

impl<const K: usize> Evidence<K> {
    pub(crate) fn likelihood(self) -> Option<PerState<K>> {
        if let Self::Seen(likelihood) = self { Some(likelihood) } else { None }
    }
}

/// How far new evidence is followed along the chain.
#[derive(Clone, Copy, Debug)]
pub struct Forgetting {
    /// Stop at an observed frame whose belief moves by less than this Hellinger distance.
    pub tolerance: f64,
    /// Stop after this many observed frames in any case.
    pub reach: usize,
}

impl Forgetting {
    pub const NEVER: Self = Self { tolerance: -1.0, reach: usize::MAX };
}

/// The belief about one video.
///
/// Forward and backward messages are kept at the observed frames only. Any other frame follows
/// from its two neighbours, so time and memory follow the observations and not the frames.
#[derive(Clone, Debug)]
pub struct Chain<const K: usize> {
    dynamics: Arc<Dynamics<K>>,
    axis: Axis,
    knots: BTreeMap<u64, Box<Knot<K>>>,
}

#[derive(Clone, Debug)]
struct Knot<const K: usize> {
    evidence: Evidence<K>,
    /// What all frames strictly to each `Side` say about the state here.
    messages: [PerState<K>; 2],
}

/// The nearest observed frame to one side, or else the end of the video.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Edge<const K: usize> {
    pub frame: u64,
    /// What that frame and all beyond it say about the state there.
    pub message: PerState<K>,
    /// `None` at an end of the video.
    pub evidence: Option<Evidence<K>>,
}

impl<const K: usize> Knot<K> {
    fn edge(&self, frame: u64, side: Side) -> Edge<K> {
        let beyond = self.messages[side as usize];
        let message = match &self.evidence {
            Evidence::Seen(likelihood) => beyond.component_mul(likelihood),
            Evidence::Pending => beyond,
        };
        Edge { frame, message, evidence: Some(self.evidence) }
    }

    fn posterior(&self) -> PerState<K> {
        normalised(self.edge(0, Side::Earlier).message.component_mul(&self.messages[Side::Later as usize]))
    }
}

impl<const K: usize> Chain<K> {
    pub fn new(dynamics: Arc<Dynamics<K>>, axis: Axis) -> Self {
        Self { dynamics, axis, knots: BTreeMap::new() }
    }

    pub fn axis(&self) -> &Axis {
        &self.axis
    }

    pub(crate) fn dynamics(&self) -> &Dynamics<K> {
        &self.dynamics
    }

    /// The probability that the thing is in view.
    pub fn probability(&self, frame: FrameIndex) -> f64 {
        let posterior = self.knots.get(&frame.0).map_or_else(
            || {
                normalised(
                    self.message(frame.0, Side::Earlier).component_mul(&self.message(frame.0, Side::Later)),
                )
            },
            |knot| knot.posterior(),
        );
        posterior.dot(self.dynamics.positive())
    }

    /// Adds evidence, or replaces that of the same frame. Returns the frames whose belief has moved.
    pub fn record(
        &mut self,
        frame: FrameIndex,
        evidence: Evidence<K>,
        forgetting: Forgetting,
    ) -> RangeInclusive<u64> {
        assert!(frame.0 < self.axis.frames().0, "frame {frame} is outside the video");
        let messages = Side::BOTH.map(|side| self.message(frame.0, side));
        self.knots.insert(frame.0, Box::new(Knot { evidence, messages }));
        self.spread(frame.0, Side::Earlier, forgetting)..=self.spread(frame.0, Side::Later, forgetting)
    }

    /// Takes back a frame that is pending. No belief moves, since it said nothing.
    pub fn withdraw(&mut self, frame: FrameIndex) {
        self.knots.extract_if(frame.0..=frame.0, |_, knot| knot.evidence == Evidence::Pending).for_each(drop);
    }

    /// Starts again from other dynamics and evidence, with one exact forward-backward pass.
    pub fn reset(
        &mut self,
        dynamics: Arc<Dynamics<K>>,
        evidence: impl IntoIterator<Item = (FrameIndex, Evidence<K>)>,
    ) {
        self.dynamics = dynamics;
        self.knots.clear();
        let messages = [PerState::repeat(1.0); 2];
        self.knots.extend(
            evidence.into_iter().map(|(frame, evidence)| (frame.0, Box::new(Knot { evidence, messages }))),
        );
        let ends = [self.knots.keys().next().copied(), self.knots.keys().next_back().copied()];
        for side in Side::BOTH {
            let Some(frame) = ends[side as usize] else { return };
            let message = self.message(frame, side);
            self.knots.entry(frame).and_modify(|knot| knot.messages[side as usize] = message);
            self.spread(frame, side.opposite(), Forgetting::NEVER);
        }
    }

    /// The log of the probability of ascending observations, to compare one dynamics with another.
    pub fn log_evidence(
        dynamics: &Dynamics<K>,
        axis: &Axis,
        seen: impl IntoIterator<Item = (FrameIndex, PerState<K>)>,
    ) -> f64 {
        let (mut previous, mut state, mut total) = (0, dynamics.initial(), 0.0);
        for (frame, likelihood) in seen {
            state = dynamics
                .carry(state, Side::Earlier, axis.between(previous, frame.0))
                .component_mul(&likelihood);
            total += state.sum().ln();
            (previous, state) = (frame.0, normalised(state));
        }
        total
    }

    /// The runs of frames without evidence that lie in `frames` or next to them.
    pub(crate) fn gaps(&self, frames: RangeInclusive<u64>) -> Vec<Range<u64>> {
        let mut start = self.knots.range(..*frames.start()).next_back().map_or(0, |(frame, _)| frame + 1);
        let mut gaps = Vec::new();
        for end in self.knots.range(start..).map(|(frame, _)| *frame).chain([self.axis.frames().0]) {
            gaps.extend((start < end).then_some(start..end));
            start = end + 1;
            if end > *frames.end() {
                break;
            }
        }
        gaps
    }

    pub(crate) fn edge(&self, frame: u64, side: Side) -> Edge<K> {
        let (nearest, end, message) = match side {
            Side::Earlier => (self.knots.range(..frame).next_back(), 0, self.dynamics.initial()),
            Side::Later => {
                (self.knots.range(frame + 1..).next(), self.axis.frames().0 - 1, PerState::repeat(1.0))
            }
        };
        nearest.map_or(Edge { frame: end, message, evidence: None }, |(frame, knot)| knot.edge(*frame, side))
    }

    /// Carries a message between two frames. It comes from `side`.
    pub(crate) fn carry(&self, message: PerState<K>, side: Side, from: u64, to: u64) -> PerState<K> {
        self.dynamics.carry(message, side, self.axis.between(from, to))
    }

    fn message(&self, frame: u64, side: Side) -> PerState<K> {
        let edge = self.edge(frame, side);
        normalised(self.carry(edge.message, side, edge.frame, frame))
    }

    /// Passes the news at `frame` on `toward` one side. Returns the last frame that it moved.
    fn spread(&mut self, frame: u64, toward: Side, forgetting: Forgetting) -> u64 {
        let source = toward.opposite();
        let mut edge = self.knots[&frame].edge(frame, source);
        let knots: Box<dyn Iterator<Item = _>> = match toward {
            Side::Earlier => Box::new(self.knots.range_mut(..frame).rev()),
            Side::Later => Box::new(self.knots.range_mut((Excluded(frame), Unbounded))),
        };
        for (&at, knot) in knots.take(forgetting.reach) {
            let before = knot.posterior();
            let carried = self.dynamics.carry(edge.message, source, self.axis.between(edge.frame, at));
            knot.messages[source as usize] = normalised(carried);
            if (before.map(f64::sqrt) - knot.posterior().map(f64::sqrt)).norm() <= forgetting.tolerance {
                break;
            }
            edge = knot.edge(at, source);
        }
        edge.frame
    }
}
