//! What the score of each kind of look says about the one thing in it.

use std::sync::LazyLock;

use crate::Detail;
use crate::hmm::{self, Emission, PerState};

/// In order: something else; a lookalike, on which the scorer errs however often it is asked; and the
/// thing, as a small part of the look, as hard to make out, or in plain view.
pub const STATES: usize = 5;
pub const POSITIVE: [bool; STATES] = [false, false, true, true, true];
/// The share of scores that have nothing to do with the state.
const OUTLIERS: f64 = 0.01;

/// The chance that the thing is the one in focus, if it is a small part of its mover and if it is not.
const IN_FOCUS: [f64; 2] = [0.45, 0.7];

/// Mean and deviation of each state's score, in units from the cut. From SigLIP 2's scores of 20 phrases
/// on about 100 crops of vehicles, people, animals and bottles: a lookalike scores nearly the same at
/// any size, while something intricate, like a cyclist, gains three units from a glimpse to the closest look.
fn scores(detail: Detail) -> [(f64, f64); STATES] {
    match detail {
        Detail::Glimpse => [(-4.0, 1.3), (-1.4, 1.3), (-3.6, 1.3), (-1.3, 1.4), (2.7, 1.4)],
        Detail::Closer => [(-4.0, 1.3), (-1.1, 1.1), (-0.3, 2.2), (0.7, 1.1), (3.3, 1.4)],
        Detail::Closest => [(-4.0, 1.3), (-1.0, 1.0), (2.0, 1.6), (1.3, 0.9), (3.6, 1.4)],
        Detail::Wide => [(-3.8, 1.2), (-1.0, 1.1), (-2.8, 1.5), (0.0, 1.4), (2.4, 1.3)],
        Detail::Standard => [(-3.6, 1.2), (-1.0, 1.0), (0.4, 1.4), (0.9, 1.1), (2.6, 1.2)],
    }
}

static EMISSIONS: LazyLock<[Emission<STATES>; 5]> =
    LazyLock::new(|| Detail::ALL.map(|detail| Emission::normal(4, scores(detail), OUTLIERS)));

/// `small` is the chance that the thing, if it is there, is a small part of a look.
pub fn prior(positive: f64, small: f64) -> PerState<STATES> {
    let (negative, large) = (1.0 - positive, positive * (1.0 - small));
    [0.92 * negative, 0.08 * negative, positive * small, 0.2 * large, 0.8 * large].into()
}

pub fn probability(belief: &PerState<STATES>) -> f64 {
    belief.dot(&PerState::from(POSITIVE.map(f64::from))) / belief.sum()
}

pub fn certainty(verdict: bool) -> PerState<STATES> {
    hmm::certainty(&POSITIVE.map(f64::from).into(), verdict)
}

/// A kind of look, and what may spoil it.
#[derive(Clone, Copy, Debug)]
pub struct Lens {
    pub detail: Detail,
    /// It shows only one of the things that make up a mover.
    pub is_focus: bool,
    /// The chance that enough of the thing shows to score as it should.
    pub visible: f64,
    /// The chance that another of the things sought is in the look too.
    pub crowded: f64,
}

impl Lens {
    pub fn likelihood(self, score: f64) -> PerState<STATES> {
        self.spoil(EMISSIONS[self.detail as usize].likelihood(score))
    }

    pub fn outcomes(self) -> impl Iterator<Item = PerState<STATES>> {
        EMISSIONS[self.detail as usize].outcomes().iter().map(move |outcome| self.spoil(*outcome))
    }

    fn spoil(self, clean: PerState<STATES>) -> PerState<STATES> {
        let (hidden, plain) = (clean[0].midpoint(clean[1]), clean.dot(&prior(1.0, 0.0)));
        if self.is_focus {
            let [small, large] = IN_FOCUS.map(|chance| chance * plain + (1.0 - chance) * clean[0]);
            return [clean[0], clean[1], small, large, large].into();
        }
        let seen = PerState::from([clean[0], clean[1], hidden, hidden, hidden]).lerp(&clean, self.visible);
        seen.lerp(&PerState::repeat(plain), self.crowded)
    }
}
