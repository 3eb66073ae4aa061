//! The expected gain of a look, with no forward-backward pass.
//!
//! Given the state at frame `q`, a look at `q` says nothing more about any other frame `t`. So after
//! the look `p[t] = sum over s of P(state at q = s | look) * P(t is positive | state at q = s)`. The
//! first factor is Bayes' rule on `K` numbers. The second follows from the messages that the chain
//! already holds, and beyond the gap around `q` it is shared by every `q` in that gap.

use std::ops::Range;

use framesift_proto::FrameIndex;

use super::{Objective, Offer};
use crate::hmm::{Chain, Edge, Evidence, PerState, Side, Transitions, normalised};

/// An answer that is on its way will do about this share of the work of a look next to it.
const PENDING_DISCOUNT: f64 = 0.5;
/// Coarse candidates this close to the best may still hide the best frame.
const CONTENDER: f64 = 0.9;

/// A frame that stands for `weight` frames in the sum of losses.
struct Witness<const K: usize> {
    weight: f64,
    /// The probability that it is positive, given each state at some other frame.
    positive_given: PerState<K>,
}

/// The frames between two observations, ready to be asked for their gains.
pub(super) struct Gap<'a, const K: usize> {
    chain: &'a Chain<K>,
    objective: &'a Objective<K>,
    edges: [Edge<K>; 2],
    /// The frames past each edge, given the state at that edge.
    beyond: [Vec<Witness<K>>; 2],
}

impl<'a, const K: usize> Gap<'a, K> {
    pub fn around(chain: &'a Chain<K>, objective: &'a Objective<K>, frame: u64) -> Self {
        let edges = Side::BOTH.map(|side| chain.edge(frame, side));
        let mut gap = Self { chain, objective, edges, beyond: [Vec::new(), Vec::new()] };
        gap.beyond = Side::BOTH.map(|side| gap.witnesses_beyond(side));
        gap
    }

    /// How far `frame` is from the nearer edge.
    pub fn clearance(&self, frame: u64) -> u64 {
        (frame - self.edges[0].frame).min(self.edges[1].frame - frame)
    }

    pub fn gain(&self, frame: u64) -> f64 {
        let messages = Side::BOTH.map(|side| {
            let edge = &self.edges[side as usize];
            self.chain.carry(edge.message, side, edge.frame, frame)
        });
        let belief = normalised(messages[0].component_mul(&messages[1]));
        // Each outcome's probability, and the belief that it would leave.
        let outcomes: Vec<(f64, PerState<K>)> = (self.objective.outcomes.iter())
            .map(|likelihood| (belief.dot(likelihood), normalised(belief.component_mul(likelihood))))
            .filter(|(chance, _)| *chance > 0.0)
            .collect();

        let itself = Witness { weight: 1.0, positive_given: *self.chain.dynamics().positive() };
        let mut gain = self.removed(&outcomes, &itself);
        let mut at_edge = Vec::with_capacity(outcomes.len());
        for side in Side::BOTH {
            let (edge, inverse) = (&self.edges[side as usize], reciprocal(&messages[side as usize]));
            self.witnesses(frame, &inverse, edge, side, |witness| gain += self.removed(&outcomes, &witness));
            if self.beyond[side as usize].is_empty() {
                continue;
            }
            at_edge.clear();
            at_edge.extend(outcomes.iter().map(|(chance, belief)| {
                let carried =
                    self.chain.carry(belief.component_mul(&inverse), side.opposite(), frame, edge.frame);
                (*chance, carried.component_mul(&edge.message))
            }));
            gain +=
                self.beyond[side as usize].iter().map(|witness| self.removed(&at_edge, witness)).sum::<f64>();
        }
        if gain > 0.0 { gain } else { 0.0 }
    }

    /// Tries a coarse grid over the gap's frames, then closes in on each promising peak.
    pub fn best_of(&self, frames: Range<u64>) -> Offer {
        let precision = &self.objective.precision;
        let clearance = |frame: u64| (frame - frames.start + 1).min(frames.end - frame) as f64;
        let awaits = self.edges.iter().any(|edge| edge.evidence == Some(Evidence::Pending));
        let offer = |frame: u64| {
            let bonus = clearance(frame).powf(precision.spread) * if awaits { PENDING_DISCOUNT } else { 1.0 };
            Offer { frame: FrameIndex(frame), gain: self.gain(frame) * bonus }
        };

        let length = frames.end - frames.start;
        let mut offsets = precision.candidates.offsets(length);
        if let Err(at) = offsets.binary_search(&(length / 2)) {
            offsets.insert(at, length / 2);
        }
        let coarse: Vec<Offer> = offsets.iter().map(|offset| offer(frames.start + offset)).collect();
        let mut best = *coarse.iter().max_by_key(|offer| offer.rank()).expect("a gap has a frame");
        for (at, &peak) in coarse.iter().enumerate() {
            let (before, after) = (at.checked_sub(1).map(|at| &coarse[at]), coarse.get(at + 1));
            let is_peak = before.into_iter().chain(after).all(|other| other.rank() < peak.rank());
            if is_peak && peak.gain >= CONTENDER * best.gain {
                let untried = before.map_or(frames.start, |offer| offer.frame.0 + 1)
                    ..after.map_or(frames.end, |offer| offer.frame.0);
                let resolution = (precision.resolution * clearance(peak.frame.0)) as u64;
                best =
                    std::cmp::max_by_key(best, climb(peak, untried, resolution, offer), |offer| offer.rank());
            }
        }
        best
    }

    /// The loss that the outcomes are expected to take from one witness.
    fn removed(&self, outcomes: &[(f64, PerState<K>)], witness: &Witness<K>) -> f64 {
        let (mut before, mut loss_after) = (0.0, 0.0);
        for (chance, belief) in outcomes {
            let after = belief.dot(&witness.positive_given);
            before += chance * after;
            loss_after += chance * self.objective.loss.expected(after);
        }
        witness.weight * (self.objective.loss.expected(before) - loss_after)
    }

    /// The frames after `frame` up to and including `edge`, given the state at `frame`. `inverse` is
    /// one over the edge's message at `frame`.
    fn witnesses(
        &self,
        frame: u64,
        inverse: &PerState<K>,
        edge: &Edge<K>,
        side: Side,
        mut visit: impl FnMut(Witness<K>),
    ) {
        self.objective.precision.sums.sample(frame.abs_diff(edge.frame), |offset, weight| {
            let at = side.step(frame, offset + 1);
            let positive = self
                .chain
                .carry(edge.message, side, edge.frame, at)
                .component_mul(self.chain.dynamics().positive());
            visit(Witness {
                weight,
                positive_given: self.chain.carry(positive, side, at, frame).component_mul(inverse),
            });
        });
    }

    /// Walks outward from gap to gap until the state at this gap's edge stops mattering.
    fn witnesses_beyond(&self, side: Side) -> Vec<Witness<K>> {
        let forgetting = self.objective.precision.forgetting;
        let mut witnesses = Vec::new();
        let mut near = self.edges[side as usize];
        // Row `s`: the state at `near`, given state `s` at this gap's edge.
        let mut influence = Transitions::<K>::identity();
        for _ in 0..forgetting.reach {
            if !matches!(near.evidence, Some(Evidence::Seen(_))) {
                break;
            }
            let far = self.chain.edge(near.frame, side);
            let inverse = reciprocal(&self.chain.carry(far.message, side, far.frame, near.frame));
            let mut strongest = 0.0_f64;
            self.witnesses(near.frame, &inverse, &far, side, |Witness { weight, positive_given }| {
                let positive_given = influence * positive_given;
                let sway = positive_given.max() - positive_given.min();
                strongest = strongest.max(sway);
                if sway > forgetting.tolerance {
                    witnesses.push(Witness { weight, positive_given });
                }
            });
            if strongest <= forgetting.tolerance {
                break;
            }
            for mut row in influence.row_iter_mut() {
                let carried = self.chain.carry(
                    row.transpose().component_mul(&inverse),
                    side.opposite(),
                    near.frame,
                    far.frame,
                );
                row.tr_copy_from(&carried.component_mul(&far.message));
            }
            near = far;
        }
        witnesses
    }
}

/// Halves the longer untried stretch beside `best` until both are within `resolution` frames.
fn climb(mut best: Offer, mut untried: Range<u64>, resolution: u64, offer: impl Fn(u64) -> Offer) -> Offer {
    loop {
        let at = best.frame.0;
        let (before, after) = (at - untried.start, untried.end - at - 1);
        if before.max(after) <= resolution {
            return best;
        }
        let tried = offer(if before > after { at - before.div_ceil(2) } else { at + after.div_ceil(2) });
        let (winner, loser) = if tried.gain > best.gain { (tried, best) } else { (best, tried) };
        if loser.frame < winner.frame {
            untried.start = loser.frame.0 + 1;
        } else {
            untried.end = loser.frame.0;
        }
        best = winner;
    }
}

/// An impossible state has no weight anywhere, so its factor may be anything finite.
fn reciprocal<const K: usize>(message: &PerState<K>) -> PerState<K> {
    message.map(|value| if value > f64::MIN_POSITIVE { 1.0 / value } else { 0.0 })
}
