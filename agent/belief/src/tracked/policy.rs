//! Spends one budget on the parts of all videos, and on their turmoil.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use framesift_proto::{Area, FrameCount, FrameIndex, Seconds};

use super::scene::{Part, Scene};
use super::{Assumptions, Ladders, Offer, Settings, Watched, stake};
use crate::policy::{Blind, Finished, Scores};
use crate::{Belief, Detail, Knowledge, Policy, Request, Score, View};

/// Everything is reckoned anew whenever the looks have grown by this factor.
const REVISION_GROWTH: f64 = 1.2;
/// Events in turmoil are weighed as if they were this long.
const USUAL_EVENT: Seconds = Seconds(10.0);
/// Blind looks lean on each other's answers, so only this many are under way, or half of those answered.
const BLIND_AT_ONCE: usize = 8;

/// A second look that is worth less than this share of one under way waits, since that answer may make it needless.
const WORTH_HASTE: f64 = 0.3;

/// Where many parts promise about the same, the best of so many will do.
const MOST_TRIED: usize = 4;

type Place = (usize, Part);

pub struct Tracked {
    scenes: Vec<Scene>,
    settings: Settings,
    ladders: Ladders,
    assumed: Assumptions,
    /// Parts by the value of their best look when that was last worked out. It seldom rises between revisions.
    ranked: BTreeSet<(u64, Reverse<Place>)>,
    values: HashMap<Place, u64>,
    /// Each with its value.
    under_way: Vec<(Request, Place, f64)>,
    observed: usize,
    revised_at: Option<usize>,
    /// The videos whose verdicts have changed since then.
    newly_judged: BTreeSet<usize>,
    blind: Box<dyn Blind>,
    /// The video of each of its own.
    blind_videos: Vec<usize>,
    blind_under_way: Vec<Request>,
    blind_observed: usize,
}

impl Tracked {
    pub fn new(knowledge: &Knowledge, videos: Vec<Watched>, settings: Settings) -> Self {
        let assumed = Assumptions::new(knowledge, std::iter::empty());
        let scenes: Vec<_> = videos.into_iter().map(|video| Scene::new(video, &settings, &assumed)).collect();
        let turmoils = scenes
            .iter()
            .enumerate()
            .filter_map(|(at, scene)| Some((at, scene.turmoil.as_ref()?.axis.clone())));
        let (blind_videos, axes) = turmoils.unzip();
        Self {
            ladders: Ladders::new(&settings),
            ranked: BTreeSet::new(),
            values: HashMap::new(),
            under_way: Vec::new(),
            observed: 0,
            revised_at: None,
            newly_judged: BTreeSet::new(),
            blind: knowledge.blind(axes),
            blind_under_way: Vec::new(),
            blind_observed: 0,
            scenes,
            settings,
            assumed,
            blind_videos,
        }
    }

    fn rank(&mut self, place: Place, value: Option<f64>) {
        if let Some(stale) = self.values.remove(&place) {
            self.ranked.remove(&(stale, Reverse(place)));
        }
        if let Some(value) = value.filter(|value| *value > 0.0).map(f64::to_bits) {
            self.values.insert(place, value);
            self.ranked.insert((value, Reverse(place)));
        }
    }

    fn offer(&self, place @ (video, part): Place) -> Option<Offer> {
        let is_free = self.under_way.iter().all(|(_, busy, _)| *busy != place);
        is_free
            .then(|| self.scenes[video].offer(part, &self.ladders))
            .flatten()
            .filter(|offer| offer.value() > 0.0)
    }

    fn replan(&mut self, place: Place) {
        self.rank(place, self.offer(place).map(|offer| offer.value()));
    }

    fn revise(&mut self) {
        self.revised_at = Some(self.observed);
        // Or the share of movers that are the thing would be learnt from verdicts that have been taken back.
        for video in std::mem::take(&mut self.newly_judged) {
            self.scenes[video].reckon_with_verdicts(&self.assumed);
        }
        let passers = self.scenes.iter().flat_map(|scene| &scene.passers);
        self.assumed = Assumptions::new(
            &self.assumed.knowledge,
            passers.filter_map(|it| Some((it.kind, it.probability_where_seen()?))),
        );
        for video in 0..self.scenes.len() {
            self.scenes[video].forget_replaced();
            self.scenes[video].reckon_with_verdicts(&self.assumed);
            for part in self.scenes[video].parts() {
                match part {
                    // An archive has many, and most are never near the top.
                    Part::Passer(at) if !self.scenes[video].is_seen(part) => {
                        let price = self.ladders.thing.first().map_or(f64::INFINITY, |rung| rung.price)
                            * self.scenes[video].price;
                        self.rank((video, part), Some(self.scenes[video].passers[at].usual_gain() / price));
                    }
                    _ => self.replan((video, part)),
                }
            }
        }
    }

    fn best_part(&mut self) -> Option<(Place, Offer)> {
        if self
            .revised_at
            .is_none_or(|at| self.observed > at && self.observed as f64 >= REVISION_GROWTH * at as f64)
        {
            self.revise();
        }
        let mut tried = Vec::new();
        while tried.len() < MOST_TRIED {
            let Some(&(_, Reverse(place))) = self.ranked.last() else {
                if self.revised_at == Some(self.observed) {
                    break;
                }
                self.revise();
                continue;
            };
            let offer = self.offer(place);
            self.rank(place, offer.map(|offer| offer.value()));
            tried.extend(offer.map(|offer| (place, offer)));
            if offer.is_some() && self.ranked.last().is_some_and(|top| top.1.0 == place) {
                break;
            }
        }
        tried.into_iter().max_by(|one, other| one.1.value().total_cmp(&other.1.value()))
    }

    /// The best look at any part, if it is worth more than `rival` and is `allowed`.
    fn request_part(&mut self, rival: f64, allowed: impl Fn(&Scene, Part) -> bool) -> Option<Request> {
        loop {
            let (place @ (video, part), offer) = self.best_part()?;
            let best_under_way = self.under_way.iter().map(|(.., value)| *value).fold(0.0, f64::max);
            let is_early = self.scenes[video].is_seen(part) && offer.value() < WORTH_HASTE * best_under_way;
            if offer.value() < rival || is_early || !allowed(&self.scenes[video], part) {
                return None;
            }
            self.rank(place, None);
            let request = Request { video, frame: FrameIndex(offer.frame), view: offer.view };
            // Two parts may want the same whole look. Its answer serves both.
            if self.under_way.iter().all(|(other, ..)| *other != request)
                && !self.blind_under_way.contains(&request)
            {
                self.under_way.push((request, place, offer.value()));
                return Some(request);
            }
        }
    }

    fn blind_value(&mut self) -> Option<f64> {
        let ((at, frames), rung) = self.blind.best_offer().zip(self.ladders.turmoil)?;
        let seconds = frames * self.scenes[self.blind_videos[at]].turmoil.as_ref()?.interval.0;
        Some(seconds / USUAL_EVENT.0 * stake(USUAL_EVENT) / rung.price)
    }

    /// As the blind policy knows it, if it is a look at a whole frame of turmoil.
    fn in_turmoil(&self, Request { video, frame, view }: Request) -> Option<Request> {
        let is_whole = view.area == Area::WHOLE
            && (view.detail == Detail::Standard
                || (view.detail == Detail::Wide && self.settings.reads_crops));
        let inner = self.scenes[video].turmoil.as_ref().filter(|_| is_whole)?.inner(frame.0)?;
        Some(Request::standard(self.blind_videos.binary_search(&video).ok()?, inner))
    }

    /// Returns the part that it was made for.
    fn close(&mut self, request: Request) -> Option<Place> {
        self.blind_under_way.retain(|other| *other != request);
        let at = self.under_way.iter().position(|(other, ..)| *other == request)?;
        Some(self.under_way.remove(at).1)
    }
}

impl Policy for Tracked {
    fn request(&mut self) -> Result<Request, Finished> {
        let blind_value = self
            .blind_value()
            .filter(|_| self.blind_under_way.len() < BLIND_AT_ONCE.max(self.blind_observed / 2));
        if let Some(request) = self.request_part(blind_value.unwrap_or(0.0), |_, _| true) {
            return Ok(request);
        }
        blind_value.ok_or(Finished::Settled)?;
        let inner = self.blind.request()?;
        let video = self.blind_videos[inner.video];
        let frame = self.scenes[video].turmoil.as_ref().ok_or(Finished::Settled)?.outer(inner.frame);
        let view = View { area: Area::WHOLE, detail: self.ladders.turmoil.ok_or(Finished::Settled)?.detail };
        self.blind_under_way.push(Request { video, frame: FrameIndex(frame), view });
        Ok(Request { video, frame: FrameIndex(frame), view })
    }

    fn independent_request(&mut self) -> Option<Request> {
        let rival = self.blind_value().unwrap_or(0.0);
        self.request_part(rival, |_, part| matches!(part, Part::Passer(_)))
    }

    fn promise(&mut self) -> Option<f64> {
        let of_parts = self.best_part().map_or(0.0, |(_, offer)| offer.value());
        Some(of_parts.max(self.blind_value().unwrap_or(0.0)))
    }

    fn observe(&mut self, request @ Request { video, frame, view }: Request, score: Score) {
        let (asker, is_new) = (self.close(request), !self.scenes[video].has_look(frame.0, view));
        if let Some(inner) = self.in_turmoil(request) {
            self.blind.observe(inner, score);
            self.blind_observed += usize::from(is_new);
        }
        let told = self.scenes[video].observe(frame.0, view, score, self.settings.moving_only);
        self.observed += usize::from(is_new && !told.is_empty());
        if let Some((_, part)) = asker.filter(|(_, part)| !told.contains(part)) {
            self.scenes[video].refuse(part, frame.0);
            self.replan((video, part));
        }
        for part in told {
            self.scenes[video].reckon(part, &self.assumed);
            self.replan((video, part));
        }
    }

    fn pin(&mut self, Request { video, frame, view }: Request, verdict: Option<bool>) {
        let verdicts = &mut self.scenes[video].verdicts;
        if verdicts.replace(frame.0, view, verdict) == verdict {
            return;
        }
        let on_frame = verdicts.on_frame(frame.0);
        if let Some(inner) = self.in_turmoil(Request::standard(video, frame)) {
            self.blind.pin(inner, on_frame);
        }
        self.newly_judged.insert(video);
        self.revised_at = None;
    }

    fn leeway(&self, request: Request) -> FrameCount {
        let inner = self.in_turmoil(request).filter(|_| self.blind_under_way.contains(&request));
        let both = inner.zip(self.scenes[request.video].turmoil.as_ref());
        both.map_or(FrameCount(0), |(inner, turmoil)| {
            self.blind.leeway(inner).min(turmoil.room_around(request.frame.0))
        })
    }

    fn withdraw(&mut self, request: Request, instead: FrameIndex) {
        if instead == request.frame {
            return;
        }
        if let Some((inner, other)) =
            self.in_turmoil(request).zip(self.in_turmoil(Request { frame: instead, ..request }))
        {
            self.blind.withdraw(inner, other.frame);
        }
        self.give_up(request);
    }

    fn give_up(&mut self, request: Request) {
        if let Some(place @ (video, part)) = self.close(request) {
            self.scenes[video].refuse(part, request.frame.0);
            self.replan(place);
        }
    }

    fn economise(&mut self, request: Request) -> bool {
        let cheaper_exists = self.ladders.drop_from(request.view.detail);
        self.close(request).into_iter().for_each(|place| self.replan(place));
        cheaper_exists
    }

    fn set_price(&mut self, video: usize, price: f64) {
        self.scenes[video].price = price;
        if let Ok(at) = self.blind_videos.binary_search(&video) {
            self.blind.set_price(at, price);
        }
    }

    fn conclude(&mut self) {
        self.revise();
    }

    fn belief(&self) -> Box<dyn Belief + '_> {
        Box::new(Combined { tracked: self, blind: self.blind.belief() })
    }
}

struct Combined<'a> {
    tracked: &'a Tracked,
    blind: Box<dyn Belief + 'a>,
}

impl Belief for Combined<'_> {
    fn probability(&self, video: usize, frame: FrameIndex) -> f64 {
        let inner = self.tracked.in_turmoil(Request::standard(video, frame));
        let blind = inner.map_or(0.0, |inner| self.blind.probability(inner.video, inner.frame));
        let scene = &self.tracked.scenes[video];
        scene.verdicts.on_frame(frame.0).map_or_else(|| blind.max(scene.probability(frame.0)), f64::from)
    }

    fn scores(&self, video: usize) -> &Scores {
        &self.tracked.scenes[video].scores
    }

    fn jumps(&self, video: usize, frames: &Range<u64>) -> Vec<u64> {
        self.tracked.scenes[video].jumps(frames)
    }

    fn witness(&self, video: usize, frame: FrameIndex) -> Option<FrameIndex> {
        self.tracked.scenes[video].witness(frame.0).map(FrameIndex)
    }

    fn is_accounted_for(&self, video: usize, frame: FrameIndex) -> bool {
        self.tracked.in_turmoil(Request::standard(video, frame)).is_none()
            && self.tracked.scenes[video].is_accounted_for(frame.0)
    }
}
