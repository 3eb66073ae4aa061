//! The belief about a part of the picture for a time in which it stayed as it was. A second look
//! of one kind would show the same, so it gets at most one of each.

use std::collections::BTreeMap;
use std::ops::Range;

use framesift_proto::{Area, Seconds};

use super::optics::{self, Lens, STATES};
use super::{NEGLIGIBLE_GAIN, Offer, Rung, stake};
use crate::hmm::{PerState, normalised};
use crate::plan::Loss;
use crate::{Detail, Score, View};

/// The chance that the thing is in a scene of which nothing is known, and in a part of it that has changed.
pub const IN_A_SCENE: f64 = 0.15;
const IN_A_PLACE: f64 = 0.03;
/// The chance that a place holds what was there or passing just before it changed.
const LEFT_BEHIND: f64 = 0.45;
/// The chance that the thing has come in unnoticed, as with daybreak.
const UNNOTICED: f64 = 0.001;
const SMALL_IN_A_SCENE: f64 = 0.2;
/// Two frames whose chances of being crowded are this near are as good as each other.
const ALIKE: f64 = 0.1;
const MOST_REFUSALS: usize = 3;

pub struct Still {
    pub frames: Range<u64>,
    pub area: Area,
    pub origin: Origin,
    /// Its own length, and as much of its heirs' as hangs on it.
    pub at_stake: Seconds,
    /// Frames in which little passes in front of it, the best first.
    pub calm: Vec<u64>,
    pub looks: BTreeMap<Detail, (u64, Score)>,
    /// The user's word on whether it holds the thing.
    pub pin: Option<bool>,
    pub refused: Vec<u64>,
    belief: PerState<STATES>,
}

#[derive(Clone, Copy)]
pub enum Origin {
    New,
    /// It is what remains of an earlier one, whose thing is still there with this chance.
    Heir {
        of: usize,
        survival: f64,
    },
}

impl Still {
    pub fn new(frames: Range<u64>, area: Area, origin: Origin) -> Self {
        let (calm, looks) = Default::default();
        Self {
            frames,
            area,
            origin,
            at_stake: Seconds(0.0),
            calm,
            looks,
            pin: None,
            refused: Vec::new(),
            belief: optics::prior(0.0, 0.0),
        }
    }

    pub fn probability(&self) -> f64 {
        optics::probability(&self.belief)
    }

    /// The first of those in which a mover is about least likely to be taken for it.
    pub fn frame_to_ask(&self, crowded: impl Fn(u64) -> f64) -> Option<u64> {
        let open = self
            .calm
            .iter()
            .copied()
            .filter(|frame| self.refused.len() < MOST_REFUSALS && !self.refused.contains(frame));
        open.min_by_key(|frame| (crowded(*frame) / ALIKE) as u32)
    }

    /// `before` is the probability of what it came from. `crowded` is as in [`Lens`], for a frame.
    pub fn reckoned(
        &self,
        before: f64,
        is_scene: bool,
        crowded: impl Fn(u64) -> f64,
        read: impl Fn(Detail, Score) -> f64,
    ) -> PerState<STATES> {
        let prior = match self.origin {
            Origin::New => (LEFT_BEHIND * before).max(if is_scene { IN_A_SCENE } else { IN_A_PLACE }),
            Origin::Heir { survival, .. } => survival * before + UNNOTICED,
        };
        let prior = self.pin.map_or(prior, f64::from);
        self.looks.iter().fold(
            optics::prior(prior, if is_scene { SMALL_IN_A_SCENE } else { 0.05 }),
            |belief, (&detail, &(frame, score))| {
                let lens = Lens { detail, is_focus: false, visible: 1.0, crowded: crowded(frame) };
                normalised(belief.component_mul(&lens.likelihood(read(detail, score))))
            },
        )
    }

    pub fn believe(&mut self, belief: PerState<STATES>) {
        self.belief = belief;
    }

    pub fn offer(&self, ladder: &[Rung], crowded: impl Fn(u64) -> f64) -> Option<Offer> {
        if stake(self.at_stake) * Loss::Squared.expected(self.probability()) <= NEGLIGIBLE_GAIN {
            return None;
        }
        let frame = self.frame_to_ask(&crowded)?;
        let is_seen = |rung: &Rung| {
            self.looks.get(&rung.detail).is_some_and(|(seen, _)| crowded(*seen) <= crowded(frame) + ALIKE)
        };
        let better = &ladder[ladder.iter().rposition(is_seen).map_or(0, |seen| seen + 1)..];
        let offers = better.iter().map(|&Rung { detail, price }| {
            let outcomes = Lens { detail, is_focus: false, visible: 1.0, crowded: crowded(frame) }.outcomes();
            let after = outcomes.map(|outcome| self.belief.component_mul(&outcome));
            let loss: f64 =
                after.map(|belief| belief.sum() * Loss::Squared.expected(optics::probability(&belief))).sum();
            let gain = stake(self.at_stake) * (Loss::Squared.expected(self.probability()) - loss);
            Offer { frame, view: View { area: self.area, detail }, gain, price }
        });
        Offer::best(offers, NEGLIGIBLE_GAIN)
    }
}
