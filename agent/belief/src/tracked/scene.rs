//! All that is believed about one video outside its turmoil.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use framesift_proto::{Area, FrameIndex, Millis};

use super::course::{Clock, Course};
use super::lanes::Lanes;
use super::layout::Layout;
use super::optics::Lens;
use super::passer::Passer;
use super::still::{IN_A_SCENE, Origin, Still};
use super::turmoil::Turmoil;
use super::verdicts::Verdicts;
use super::{Assumptions, Ladders, Offer, Settings, Watched};
use crate::policy::Scores;
use crate::{Detail, Score, View};

/// A crop is taken for a look at something if each has this share in common with the other.
const SAME_PLACE: f64 = 0.5;
/// A still part larger than this share of what is searched is looked at as a scene, not as one thing.
const SCENE: f64 = 0.3;
/// A mover that fills this share of a whole look is as plain there as in a crop.
const PLAIN_IN_A_SCENE: f64 = 0.04;
/// A mover's edge may show for this long outside its frames.
const SLIVER_LASTS: Millis = Millis(500);
/// A still part that is less likely than this to hold the thing needs no look to count as seen.
const DISMISSED: f64 = 0.02;

/// Something in a video that has a label of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Part {
    Passer(usize),
    Still(usize),
}

pub struct Scene {
    pub passers: Vec<Passer>,
    pub stills: Vec<Still>,
    pub turmoil: Option<Turmoil>,
    /// For each frame the highest of its looks.
    pub scores: Scores,
    pub verdicts: Verdicts,
    pub price: f64,
    /// Each frame's looks, for when a score is replaced.
    looks: BTreeMap<u64, Vec<(View, Score)>>,
    clock: Clock,
    region: Area,
    crops: bool,
    /// Movers, and then stills.
    lanes: Lanes,
    /// The lowest and highest score of a standard look. A replaced one counts until `forget_replaced`.
    extremes: Option<(f64, f64)>,
}

impl Scene {
    pub fn new(
        Watched { timeline, origin, track, region }: Watched,
        settings: &Settings,
        assumed: &Assumptions,
    ) -> Self {
        let clock = Clock { timeline, origin };
        let shifts: Vec<_> =
            track.shifts.iter().map(|shift| (clock.frame_from(shift.at_ms), shift.area)).collect();
        let (layout, crops) = (Layout::new(track, &clock, region, settings.moving_only), settings.crops());
        let stills =
            if settings.moving_only { Vec::new() } else { layout.stills(&shifts, &clock, region, crops) };
        // A whole look shows every mover at once, so what it says of one may change with any other.
        let ends = layout.movers.iter().flat_map(|(_, frames)| [frames.start, frames.end]);
        let mut ends: Vec<u64> = ends.filter(|_| !crops).collect();
        ends.sort_unstable();
        let passer = |(course, frames): &(Arc<Course>, Range<u64>)| {
            let others = &ends
                [ends.partition_point(|it| *it <= frames.start)..ends.partition_point(|it| *it < frames.end)];
            Passer::new(course.clone(), frames.clone(), others, &clock, assumed.dynamics(course.kind()))
        };
        let passers: Vec<_> = layout.movers.iter().map(passer).collect();
        let frames = passers.iter().map(|it| &it.frames).chain(stills.iter().map(|it| &it.frames));
        Self {
            lanes: Lanes::new(frames.cloned()),
            turmoil: Turmoil::new(&layout.turmoil, &clock.timeline),
            scores: Scores::new(),
            verdicts: Verdicts::default(),
            price: 1.0,
            looks: BTreeMap::new(),
            extremes: None,
            passers,
            stills,
            clock,
            region,
            crops,
        }
    }

    pub fn parts(&self) -> impl Iterator<Item = Part> + use<> {
        (0..self.passers.len()).map(Part::Passer).chain((0..self.stills.len()).map(Part::Still))
    }

    /// That of the likeliest part. Adding them up would make a find of several that were never seen.
    pub fn probability(&self, frame: u64) -> f64 {
        self.likeliest(frame, |_| true)
    }

    pub fn jumps(&self, frames: &Range<u64>) -> Vec<u64> {
        let parts = self.lanes.during(frames.clone()).map(|(range, _)| range);
        let all = parts.chain(self.turmoil.iter().flat_map(|turmoil| turmoil.during(frames)));
        let judged = self.verdicts.frames(frames).flat_map(|frame| [frame, frame + 1]);
        all.flat_map(|range| [range.start, range.end])
            .chain(judged)
            .filter(|frame| frames.contains(frame))
            .collect()
    }

    pub fn is_accounted_for(&self, frame: u64) -> bool {
        self.at(frame).all(|part| match part {
            Part::Passer(at) => self.passers[at].probability_where_seen().is_some(),
            Part::Still(at) => !self.stills[at].looks.is_empty() || self.stills[at].probability() < DISMISSED,
        })
    }

    /// The look that makes this frame positive, if one does.
    pub fn witness(&self, frame: u64) -> Option<u64> {
        self.at(frame).filter(|part| self.likeliest(frame, |other| other == *part) > 0.5).find_map(|part| {
            match part {
                Part::Passer(at) => self.passers[at].best_look(),
                Part::Still(at) => {
                    let forebear = |at: &usize| {
                        if let Origin::Heir { of, .. } = self.stills[*at].origin { Some(of) } else { None }
                    };
                    std::iter::successors(Some(at), forebear)
                        .find_map(|at| Some(self.stills[at].looks.values().next()?.0))
                }
            }
        })
    }

    /// Gives a look to the parts that it shows, and returns them.
    pub fn observe(&mut self, frame: u64, view: View, score: Score, moving_only: bool) -> Vec<Part> {
        let looks = self.looks.entry(frame).or_default();
        looks.retain(|(other, _)| *other != view);
        looks.push((view, score));
        self.scores.insert(FrameIndex(frame), looks.iter().map(|look| look.1.0).reduce(f64::max).map(Score));
        self.extremes = widened(self.extremes, &(view, score));
        let is_of_scene = matches!(view.detail, Detail::Standard | Detail::Wide);
        let shown = self.shown(view);
        let fits = |area: Area| is_same_place(area, shown);
        let passers = self.at(frame).filter(|part| matches!(part, Part::Passer(_)));
        let largest = passers.max_by_key(|part| self.area(*part, frame).cells());

        let mut told = Vec::new();
        for part in self.at(frame).collect::<Vec<_>>() {
            let area = self.area(part, frame);
            match part {
                Part::Passer(at) => {
                    let is_focus = !is_of_scene && self.focus(part, frame).is_some_and(fits);
                    // The chance that the look is near enough to show the thing.
                    let sharpness = match is_of_scene {
                        false if is_focus || fits(area) => 1.0,
                        true if !self.crops => 1.0,
                        true if largest == Some(part)
                            && !moving_only
                            && area.share_in(shown) >= SAME_PLACE =>
                        {
                            (shown.share_in(area) / PLAIN_IN_A_SCENE).min(1.0)
                        }
                        _ => continue,
                    };
                    let lens = self.passers[at].lens(frame, view.detail, is_focus, &self.clock);
                    // A whole look may be positive for something that stands beside the mover.
                    let crowded = if is_of_scene && self.crops { IN_A_SCENE } else { 0.0 };
                    self.passers[at].observe(
                        frame,
                        Lens { visible: sharpness * lens.visible, crowded, ..lens },
                        score,
                    );
                }
                Part::Still(at) if fits(area) && is_of_scene == self.is_scene(area) => {
                    let held = self.stills[at].looks.get(&view.detail);
                    if held.is_none_or(|(other, _)| {
                        *other == frame || self.crowded(area, frame) < self.crowded(area, *other)
                    }) {
                        self.stills[at].looks.insert(view.detail, (frame, score));
                    }
                }
                Part::Still(_) => continue,
            }
            told.push(part);
        }
        told
    }

    pub fn has_look(&self, frame: u64, view: View) -> bool {
        self.looks.get(&frame).is_some_and(|looks| looks.iter().any(|(other, _)| *other == view))
    }

    pub fn forget_replaced(&mut self) {
        self.extremes = self.looks.values().flatten().fold(None, widened);
    }

    pub fn refuse(&mut self, part: Part, frame: u64) {
        match part {
            Part::Passer(at) => self.passers[at].refuse(frame),
            Part::Still(at) => self.stills[at].refused.push(frame),
        }
    }

    /// Brings one part's belief up to date with its looks, and with the parts that it depends on.
    pub fn reckon(&mut self, part: Part, assumed: &Assumptions) {
        let extremes = self.extremes;
        let read = |detail: Detail, score: Score| {
            assumed.read(score, extremes.filter(|_| detail == Detail::Standard))
        };
        match part {
            Part::Passer(at) => {
                let dynamics = assumed.dynamics(self.passers[at].kind);
                self.passers[at].reckon(dynamics, read);
            }
            Part::Still(at) => {
                let still = &self.stills[at];
                let before = match (still.origin, still.frames.start.checked_sub(1)) {
                    (Origin::Heir { of, .. }, _) => self.stills[of].probability(),
                    (Origin::New, None) => 0.0,
                    (Origin::New, Some(frame)) => {
                        self.likeliest(frame, |other| self.area(other, frame).share_in(still.area) > 0.0)
                    }
                };
                let belief = still.reckoned(
                    before,
                    self.is_scene(still.area),
                    |frame| self.crowded(still.area, frame),
                    read,
                );
                self.stills[at].believe(belief);
            }
        }
    }

    pub fn offer(&self, part: Part, ladders: &Ladders) -> Option<Offer> {
        let offer = match part {
            Part::Passer(at) => {
                let needed = |frame: u64| {
                    (1.0 - self.likeliest(frame, |other| other != part && self.is_seen(other))).powi(2)
                };
                self.passers[at].offer(&ladders.thing, self.crops, &self.clock, needed)
            }
            Part::Still(at) => {
                let still = &self.stills[at];
                let ladder = if self.is_scene(still.area) { &ladders.scene } else { &ladders.thing };
                still.offer(ladder, |frame| self.crowded(still.area, frame))
            }
        }?;
        let area =
            offer.view.area.intersection(self.region).filter(|area| self.crops && *area != self.region);
        Some(Offer {
            view: View { area: area.unwrap_or(Area::WHOLE), ..offer.view },
            price: offer.price * self.price,
            ..offer
        })
    }

    pub fn is_seen(&self, part: Part) -> bool {
        match part {
            Part::Passer(at) => self.passers[at].probability_where_seen().is_some(),
            Part::Still(at) => !self.stills[at].looks.is_empty(),
        }
    }

    fn is_scene(&self, area: Area) -> bool {
        self.region.share_in(area) > SCENE
    }

    /// The chance that a mover in this area is the thing.
    fn crowded(&self, area: Area, frame: u64) -> f64 {
        let around = [Millis(0) - SLIVER_LASTS, SLIVER_LASTS]
            .map(|by| self.clock.frame_from(self.clock.instant(frame) + by));
        let passing = |frame| {
            self.likeliest(frame, |part| {
                matches!(part, Part::Passer(_)) && self.area(part, frame).share_in(area) > 0.0
            })
        };
        around.into_iter().chain([frame]).map(passing).fold(0.0, f64::max)
    }

    pub(super) fn likeliest(&self, frame: u64, counts: impl Fn(Part) -> bool) -> f64 {
        let probability = |part| match part {
            Part::Passer(at) => self.passers[at].probability(frame),
            Part::Still(at) => self.stills[at].probability(),
        };
        self.at(frame).filter(|part| counts(*part)).map(probability).fold(0.0, f64::max)
    }

    pub(super) fn shown(&self, view: View) -> Area {
        view.area.intersection(self.region).unwrap_or(view.area)
    }

    pub(super) fn focus(&self, part: Part, frame: u64) -> Option<Area> {
        let Part::Passer(at) = part else { return None };
        self.passers[at].focus(frame)?.intersection(self.region)
    }

    pub(super) fn area(&self, part: Part, frame: u64) -> Area {
        let area = match part {
            Part::Passer(at) => self.passers[at].area(frame, &self.clock),
            Part::Still(at) => self.stills[at].area,
        };
        area.intersection(self.region).unwrap_or(area)
    }

    pub(super) fn at(&self, frame: u64) -> impl Iterator<Item = Part> {
        self.lanes
            .at(frame)
            .map(|at| at.checked_sub(self.passers.len()).map_or(Part::Passer(at), Part::Still))
    }
}

pub(super) fn is_same_place(one: Area, other: Area) -> bool {
    one.share_in(other).min(other.share_in(one)) >= SAME_PLACE
}

fn widened(extremes: Option<(f64, f64)>, &(view, Score(score)): &(View, Score)) -> Option<(f64, f64)> {
    let (lowest, highest) = extremes.unwrap_or((score, score));
    (view.detail == Detail::Standard).then_some((lowest.min(score), highest.max(score))).or(extremes)
}
