//! The user's word on looks, and which parts of a scene it is about.

use std::collections::BTreeMap;
use std::ops::Range;

use framesift_proto::Area;

use super::Assumptions;
use super::scene::{Part, Scene, is_same_place};
use crate::View;

/// A look shows a part if it holds this share of it.
const SHOWN: f64 = 0.9;
/// A mover in front of this share of a place may hide what stands there.
const HIDING: f64 = 0.5;

/// By frame.
#[derive(Default)]
pub struct Verdicts(BTreeMap<u64, Vec<(View, bool)>>);

impl Verdicts {
    /// Returns the earlier one.
    pub fn replace(&mut self, frame: u64, view: View, verdict: Option<bool>) -> Option<bool> {
        let on_looks = self.0.entry(frame).or_default();
        let earlier = on_looks.iter().position(|(other, _)| *other == view).map(|at| on_looks.remove(at).1);
        on_looks.extend(verdict.map(|verdict| (view, verdict)));
        if on_looks.is_empty() {
            self.0.remove(&frame);
        }
        earlier
    }

    /// A yes to any look holds for its frame, but a no to a crop says nothing about the rest.
    pub fn on_frame(&self, frame: u64) -> Option<bool> {
        let telling = self.0.get(&frame)?.iter().filter(|(view, is)| *is || view.area == Area::WHOLE);
        telling.map(|(_, is)| *is).max()
    }

    pub fn frames(&self, among: &Range<u64>) -> impl Iterator<Item = u64> {
        self.0.range(among.clone()).map(|(frame, _)| *frame)
    }

    fn saying(&self, verdict: bool) -> Vec<(u64, View)> {
        let all = self.0.iter().flat_map(|(frame, on_looks)| on_looks.iter().map(move |it| (*frame, *it)));
        all.filter(|(_, (_, is))| *is == verdict).map(|(frame, (view, _))| (frame, view)).collect()
    }
}

impl Scene {
    /// Brings every part up to date. A no holds for each part that its look shows, and a yes for one of them.
    /// Which one hangs on the scores, so it is decided anew.
    pub fn reckon_with_verdicts(&mut self, assumed: &Assumptions) {
        self.passers.iter_mut().for_each(|passer| passer.pins.clear());
        self.stills.iter_mut().for_each(|still| still.pin = None);
        for (frame, view) in self.verdicts.saying(false) {
            for part in self.parts_in(frame, view) {
                if !self.may_be_hidden(part, frame) {
                    self.pin(part, frame, false);
                }
            }
        }
        self.parts().for_each(|part| self.reckon(part, assumed));

        let confirmed = self.verdicts.saying(true);
        for &(frame, view) in &confirmed {
            if let Some(part) = self.meant(frame, view) {
                self.pin(part, frame, true);
                self.reckon(part, assumed);
            }
        }
        if !confirmed.is_empty() {
            self.parts().for_each(|part| self.reckon(part, assumed));
        }
    }

    /// Those that a look holds, or was cut for.
    fn parts_in(&self, frame: u64, view: View) -> Vec<Part> {
        let shown = self.shown(view);
        let areas = |part| self.focus(part, frame).into_iter().chain([self.area(part, frame)]);
        let is_shown = |part: &Part| {
            self.area(*part, frame).share_in(shown) >= SHOWN
                || areas(*part).any(|area| is_same_place(area, shown))
        };
        self.at(frame).filter(is_shown).collect()
    }

    /// The part that a yes is about: one that is believed in already, or else a mover before a still, which may last hours.
    fn meant(&self, frame: u64, view: View) -> Option<Part> {
        let claim = |part: &Part| {
            let probability = self.likeliest(frame, |other| other == *part);
            (probability > 0.5, matches!(part, Part::Passer(_)), probability.to_bits())
        };
        let is_in_turmoil = self.turmoil.as_ref().is_some_and(|turmoil| turmoil.inner(frame).is_some());
        let parts = self.parts_in(frame, view).into_iter().filter(|part| !self.is_denied(*part, frame));
        parts.filter(|_| !(is_in_turmoil && view.area == Area::WHOLE)).max_by_key(claim)
    }

    /// A no to the bus that passes a parked car must not take hours of the car with it.
    fn may_be_hidden(&self, part: Part, frame: u64) -> bool {
        let Part::Still(at) = part else { return false };
        let still = &self.stills[at];
        let covers = |other| {
            matches!(other, Part::Passer(_)) && still.area.share_in(self.area(other, frame)) >= HIDING
        };
        self.at(frame).any(covers) && still.looks.values().all(|(seen, _)| *seen != frame)
    }

    fn is_denied(&self, part: Part, frame: u64) -> bool {
        match part {
            Part::Passer(at) => self.passers[at].pins.get(&frame) == Some(&false),
            Part::Still(at) => self.stills[at].pin == Some(false),
        }
    }

    fn pin(&mut self, part: Part, frame: u64, verdict: bool) {
        match part {
            Part::Passer(at) => self.passers[at].pins.extend([(frame, verdict)]),
            Part::Still(at) => self.stills[at].pin = Some(verdict),
        }
    }
}
