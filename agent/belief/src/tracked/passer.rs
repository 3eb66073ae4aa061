//! The belief about one mover: a chain along its frames, whose time runs with its motion.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use framesift_proto::{Area, FrameCount, FrameIndex, FrameRange, Seconds, Timeline};

use super::course::{Clock, Course, Kind};
use super::optics::{self, Lens, POSITIVE, STATES};
use super::{NEGLIGIBLE_GAIN, Offer, Rung, stake};
use crate::hmm::{Axis, Chain, Dynamics, Evidence, Pace, Transitions};
use crate::plan::{Loss, Objective, Precision};
use crate::{Detail, Score, View};

/// At the full pace, what is in the box is drawn anew about this often.
const STAY: Seconds = Seconds(30.0);
/// A leap of the box is as much of that time as gives even odds.
const LEAP: Seconds = Seconds(20.0);
const STEP: Seconds = Seconds(0.05);
/// The chain has a node for each kind of look at a frame and at its focus, so that one can follow another.
const NODES: u64 = 2 * Detail::ALL.len() as u64;
/// So many evenly spaced frames are tried, and at most as many between the steps of its path.
const TRIED: u64 = 9;
/// A mover on which its frames hang less than this is in frames that are positive anyway.
const NEEDLESS: f64 = 0.01;
/// After this many of its frames have been refused, it is left alone.
const MOST_REFUSALS: usize = 3;

/// When this share of the movers of a kind are the thing sought.
pub fn dynamics(kind: Kind, share: f64) -> Arc<Dynamics<STATES>> {
    // A large box is often several things, or one among the shadows and leaves that it stirs.
    let small = match kind {
        Kind::Fidget | Kind::Tiny | Kind::Small => 0.02,
        Kind::Medium => 0.15,
        Kind::Large => 0.5,
    };
    let (prior, redrawn) = (optics::prior(share, small), STEP.0 / STAY.0);
    let transitions =
        Transitions::from_fn(|from, to| redrawn * prior[to] + (1.0 - redrawn) * f64::from(from == to));
    Arc::new(Dynamics::new(prior, transitions, STEP, POSITIVE))
}

pub struct Passer {
    pub frames: Range<u64>,
    pub kind: Kind,
    course: Arc<Course>,
    seconds: Seconds,
    chain: Chain<STATES>,
    foci: BTreeMap<u64, Area>,
    /// By node.
    looks: BTreeMap<u64, (Score, Lens)>,
    /// The user's word on whether it is the thing, by frame.
    pub pins: BTreeMap<u64, bool>,
    refused: Vec<u64>,
}

impl Passer {
    /// `others` are frames at which its looks come to show another mover too, or cease to.
    pub fn new(
        course: Arc<Course>,
        frames: Range<u64>,
        others: &[u64],
        clock: &Clock,
        dynamics: Arc<Dynamics<STATES>>,
    ) -> Self {
        let seconds =
            Seconds(clock.timeline.length_of(FrameRange::new(frames.start, frames.end - 1)).0.max(1e-3));
        let nodes = NODES * (frames.end - frames.start);
        let node = |frame: u64| NODES * (frame.clamp(frames.start, frames.end) - frames.start);
        let mut paces: BTreeMap<u64, f64> = course
            .0
            .path
            .iter()
            .map(|step| (node(clock.frame_from(step.at_ms)), Course::pace(step)))
            .collect();
        let leaps = course.leaps().map(|at| clock.frame_from(at)).chain(others.iter().copied());
        for after in leaps.map(node).filter(|after| (1..nodes).contains(after)) {
            let usual = paces.range(..=after).next_back().map_or(1.0, |(_, pace)| *pace);
            paces.extend([(after - 1, LEAP.0 * nodes as f64 / seconds.0), (after, usual)]);
        }
        let paces: Vec<_> =
            paces.into_iter().map(|(from, factor)| Pace { from: FrameIndex(from), factor }).collect();
        let chain = Chain::new(dynamics, Axis::new(&Timeline::even(FrameCount(nodes), seconds), &paces));
        let foci = course.foci(clock).filter(|(frame, _)| frames.contains(frame)).collect();
        Self {
            foci,
            frames,
            kind: course.kind(),
            course,
            seconds,
            chain,
            looks: BTreeMap::new(),
            pins: BTreeMap::new(),
            refused: Vec::new(),
        }
    }

    pub fn area(&self, frame: u64, clock: &Clock) -> Area {
        self.course.area(clock.instant(frame))
    }

    pub fn probability(&self, frame: u64) -> f64 {
        self.chain.probability(self.label_node(frame))
    }

    /// `None` before the first look.
    pub fn probability_where_seen(&self) -> Option<f64> {
        self.looks.keys().map(|node| self.chain.probability(FrameIndex(*node))).reduce(f64::max)
    }

    pub fn best_look(&self) -> Option<u64> {
        let best = self.looks.iter().max_by(|one, other| one.1.0.0.total_cmp(&other.1.0.0));
        best.map(|(node, _)| self.frames.start + node / NODES)
    }

    /// About what a first look gains, without the work of choosing one.
    pub fn usual_gain(&self) -> f64 {
        0.7 * stake(self.seconds) * Loss::Squared.expected(self.probability(self.frames.start))
    }

    pub fn focus(&self, frame: u64) -> Option<Area> {
        self.foci.get(&frame).copied()
    }

    pub fn observe(&mut self, frame: u64, lens: Lens, score: Score) {
        self.looks.insert(self.node(frame, lens.detail, lens.is_focus), (score, lens));
    }

    /// A thing scores as it should once about two thirds of it show.
    pub fn lens(&self, frame: u64, detail: Detail, is_focus: bool, clock: &Clock) -> Lens {
        let shown = self.course.shown(clock.instant(frame));
        Lens {
            detail,
            is_focus,
            visible: if shown < 1.0 { (1.5 * shown).min(0.93) } else { 0.98 },
            crowded: 0.0,
        }
    }

    pub fn refuse(&mut self, frame: u64) {
        self.refused.push(frame);
    }

    /// Brings the belief up to date. `read` turns a score into units from the cut.
    pub fn reckon(&mut self, dynamics: Arc<Dynamics<STATES>>, read: impl Fn(Detail, Score) -> f64) {
        let evidence = self.looks.iter().map(|(node, &(score, lens))| {
            (FrameIndex(*node), Evidence::Seen(lens.likelihood(read(lens.detail, score))))
        });
        let pins = self
            .pins
            .iter()
            .map(|(frame, is)| (self.label_node(*frame), Evidence::Seen(optics::certainty(*is))));
        let evidence: Vec<_> = evidence.chain(pins).collect();
        self.chain.reset(dynamics, evidence);
    }

    /// The look that gains most for its price. `needed` is how much a frame's label hangs on this mover.
    pub fn offer(
        &self,
        ladder: &[Rung],
        crops: bool,
        clock: &Clock,
        needed: impl Fn(u64) -> f64,
    ) -> Option<Offer> {
        let frames = self.candidates(clock);
        let needed = frames.iter().map(|frame| needed(*frame)).sum::<f64>() / frames.len() as f64;
        if needed < NEEDLESS {
            return None;
        }
        let weight = needed * stake(self.seconds) / self.chain.axis().frames().0 as f64;
        let whole = frames.iter().map(|frame| (*frame, None));
        let foci =
            self.foci.iter().step_by(self.foci.len().div_ceil(TRIED as usize).max(1)).filter(|_| crops);
        let parts = whole.chain(foci.map(|(frame, focus)| (*frame, Some(*focus))));
        let looks = parts.flat_map(|(frame, focus)| ladder.iter().map(move |rung| (frame, focus, rung)));
        let is_open = |(frame, focus, rung): &(u64, Option<Area>, &Rung)| {
            let is_seen =
                |other: &Rung| self.looks.contains_key(&self.node(*frame, other.detail, focus.is_some()));
            let as_good = ladder.iter().skip_while(|other| other.detail != rung.detail);
            self.refused.len() < MOST_REFUSALS
                && !self.refused.contains(frame)
                && !self.pins.contains_key(frame)
                && !as_good.into_iter().any(is_seen)
        };
        let offers = looks.filter(is_open).map(|(frame, focus, &Rung { detail, price })| {
            let outcomes = self.lens(frame, detail, focus.is_some(), clock).outcomes().collect();
            let objective = Objective { outcomes, loss: Loss::Squared, precision: Precision::QUICK };
            let area = focus.unwrap_or_else(|| self.area(frame, clock));
            // Of two looks that promise the same, the one in which the thing is larger is sharper.
            let nearness = Area::WHOLE.share_in(area).powf(0.02);
            let node = FrameIndex(self.node(frame, detail, focus.is_some()));
            let gain = weight * nearness * objective.gain(&self.chain, node);
            Offer { frame, view: View { area, detail }, gain, price }
        });
        // Every mover gets one look if the budget lasts.
        Offer::best(offers, if self.looks.is_empty() { 0.0 } else { NEGLIGIBLE_GAIN })
    }

    fn candidates(&self, clock: &Clock) -> Vec<u64> {
        let Range { start, end } = self.frames;
        let even = (0..TRIED).map(|part| start + (2 * part + 1) * (end - start) / (2 * TRIED));
        let path = &self.course.0.path;
        let between = path.windows(2).step_by(path.len().div_ceil(TRIED as usize));
        let seen = self.looks.keys().map(|node| start + node / NODES);
        let ends: Vec<u64> = [start].into_iter().chain(seen).chain([end]).collect();
        let mut frames: Vec<u64> = even
            .chain(between.map(|pair| clock.frame_from(pair[0].at_ms.midpoint(pair[1].at_ms))))
            .chain(ends.windows(2).map(|pair| pair[0].midpoint(pair[1])))
            .filter(|frame| self.frames.contains(frame))
            .collect();
        frames.sort_unstable();
        frames.dedup();
        frames
    }

    /// The one of a frame's nodes that stands for it.
    fn label_node(&self, frame: u64) -> FrameIndex {
        FrameIndex(self.node(frame, Detail::Closer, false))
    }

    fn node(&self, frame: u64, detail: Detail, is_focus: bool) -> u64 {
        NODES * (frame - self.frames.start) + 2 * detail as u64 + u64::from(is_focus)
    }
}
