//! The default policy of a search: `auto`, guided by each video's change track.
//!
//! The track divides a video into parts, each with a label of its own: movers, and places that stand
//! still. A frame is positive if any part of it is. The track says only where one label may give way to
//! another; what a part is, only a look can tell. Turmoil, where the track is of no use, is searched blind.

mod course;
mod lanes;
mod layout;
mod optics;
mod passer;
mod policy;
mod scene;
mod still;
mod turmoil;
mod verdicts;

use std::sync::Arc;

use framesift_proto::{Area, Millis, Seconds, Timeline, Track};

use crate::fit::Calibration;
use crate::hmm::Dynamics;
use crate::{Detail, Knowledge, Score, View};
use course::Kind;
pub use policy::Tracked;

/// No part counts for more than one of this length.
const LONGEST_STAKE: Seconds = Seconds(600.0);
/// A look that removes less loss than this would not change the answer.
const NEGLIGIBLE_GAIN: f64 = 0.012;
/// Under a half, so that no mover is reported for being a mover.
const LIKELIEST_SHARE: f64 = 0.45;
/// However many were something else, one good look can show that the next is the thing.
const RAREST_SHARE: f64 = 0.06;
/// The share of movers that are the thing is learnt, starting as if so many had been seen.
const ASSUMED_MOVERS: f64 = 2.5;
/// A mover that stays small and in one place is this much less likely to be the thing.
const FIDGET_ODDS: f64 = 0.2;

/// A video, and what changed in it.
pub struct Watched {
    pub timeline: Timeline,
    /// The instant of the timeline's second 0.
    pub origin: Millis,
    pub track: Track,
    /// The part of the picture that is searched.
    pub region: Area,
}

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// The scorer reads a small crop as well as it does a standard look.
    pub reads_crops: bool,
    /// What stands still is not sought.
    pub moving_only: bool,
    /// A look's price is its bytes. Otherwise all cost one frame.
    pub pays_bytes: bool,
    /// So few bytes that more looks at turmoil are worth more than good ones.
    pub is_frugal: bool,
}

impl Settings {
    /// Only a crop can tell what moves from what stands beside it.
    fn crops(&self) -> bool {
        self.reads_crops || self.moving_only
    }
}

/// What being wrong about all of a part costs. The root makes a short event count beside a long one.
fn stake(length: Seconds) -> f64 {
    length.0.min(LONGEST_STAKE.0).sqrt()
}

#[derive(Clone, Copy, Debug)]
struct Rung {
    detail: Detail,
    price: f64,
}

/// The kinds of look to choose from, the cheapest first.
struct Ladders {
    thing: Vec<Rung>,
    scene: Vec<Rung>,
    turmoil: Option<Rung>,
}

impl Ladders {
    fn new(settings: &Settings) -> Self {
        let price = |detail: Detail| detail.usual_cost().0 as f64 / Detail::Standard.usual_cost().0 as f64;
        let rung = |detail| Rung { detail, price: if settings.pays_bytes { price(detail) } else { 1.0 } };
        let (thing, scene): (&[_], &[_]) = match (settings.reads_crops, settings.crops()) {
            (true, _) => {
                (&[Detail::Glimpse, Detail::Closer, Detail::Closest], &[Detail::Wide, Detail::Standard])
            }
            (false, true) => (&[Detail::Closest], &[Detail::Standard]),
            (false, false) => (&[Detail::Standard], &[Detail::Standard]),
        };
        let [thing, scene] =
            [thing, scene].map(|details| details.iter().copied().map(rung).collect::<Vec<_>>());
        Self {
            turmoil: Some(if settings.is_frugal { scene[0] } else { rung(Detail::Standard) }),
            thing,
            scene,
        }
    }

    /// Leaves only what is cheaper than `detail`. Returns whether anything is.
    fn drop_from(&mut self, detail: Detail) -> bool {
        let is_cheaper = |rung: &Rung| rung.detail.usual_cost() < detail.usual_cost();
        [&mut self.thing, &mut self.scene].into_iter().for_each(|ladder| ladder.retain(is_cheaper));
        self.turmoil = self.turmoil.filter(is_cheaper).or(self.scene.first().copied());
        !self.thing.is_empty()
    }
}

#[derive(Clone, Copy, Debug)]
struct Offer {
    frame: u64,
    view: View,
    gain: f64,
    price: f64,
}

impl Offer {
    fn value(&self) -> f64 {
        self.gain / self.price
    }

    /// Of those that gain more than `least`.
    fn best(offers: impl Iterator<Item = Self>, least: f64) -> Option<Self> {
        offers.filter(|offer| offer.gain > least).max_by(|one, other| one.value().total_cmp(&other.value()))
    }
}

/// What holds for all videos.
struct Assumptions {
    knowledge: Knowledge,
    calibration: Calibration,
    dynamics: [Arc<Dynamics<{ optics::STATES }>>; Kind::ALL.len()],
}

impl Assumptions {
    /// `seen` has the probability of each mover that has had a look.
    fn new(knowledge: &Knowledge, seen: impl Iterator<Item = (Kind, f64)> + Clone) -> Self {
        let share = |counts: &dyn Fn(Kind) -> bool, assumed: f64| {
            let each = seen.clone().filter(|(kind, _)| counts(*kind));
            let (found, of) = each
                .fold((ASSUMED_MOVERS * assumed, ASSUMED_MOVERS), |(found, of), it| (found + it.1, of + 1.0));
            (found / of).clamp(RAREST_SHARE.min(assumed), LIKELIEST_SHARE)
        };
        let of_all = share(&|kind| kind != Kind::Fidget, LIKELIEST_SHARE);
        let of_kind = |kind| {
            share(&|other| other == kind, if kind == Kind::Fidget { FIDGET_ODDS * of_all } else { of_all })
        };
        let dynamics = Kind::ALL.map(|kind| passer::dynamics(kind, of_kind(kind)));
        Self { knowledge: knowledge.clone(), calibration: knowledge.calibration(), dynamics }
    }

    fn dynamics(&self, kind: Kind) -> Arc<Dynamics<{ optics::STATES }>> {
        self.dynamics[kind as usize].clone()
    }

    /// A score in units from the cut. `extremes` are the camera's own, for looks of the same kind.
    fn read(&self, score: Score, extremes: Option<(f64, f64)>) -> f64 {
        match &self.knowledge {
            Knowledge::Unlabelled(scale) => {
                (score.0 - extremes.map_or(scale.threshold, |(rest, peak)| scale.cut_between(rest, peak)))
                    / scale.unit
            }
            Knowledge::Fitted(_) => {
                let probability = self.calibration.probability(score).clamp(1e-3, 1.0 - 1e-3);
                (probability / (1.0 - probability)).ln()
            }
        }
    }
}
