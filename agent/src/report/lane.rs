//! One video as a browser shows it: a timeline, the frames that are held, and the cards of the grid.
//! Times are instants, which stay true when a camera's oldest files go.

use std::collections::BTreeMap;
use std::ops::Range;

use framesift_belief::{Belief, View};
use framesift_proto::track::merged;
use framesift_proto::{FrameIndex, FrameRange, Millis, VideoId};
use serde::Serialize;

use crate::buyer::Seen;
use crate::footage::Video;
use crate::store::Store;
use crate::strategy::Coverage;

const NEAR_MISSES: usize = 12;
/// A frame this near a hit or another near miss shows nothing new.
const APART: Millis = Millis(2000);
/// The curve of belief gets another point where it is further than this from a straight line.
const TOLERANCE: f64 = 0.015;

#[derive(Clone, Serialize)]
pub struct Lane {
    pub source: String,
    id: VideoId,
    name: String,
    has_clock: bool,
    extent: Range<Millis>,
    /// The corners of its curve.
    belief: Vec<(Millis, f64)>,
    change: Vec<Range<Millis>>,
    /// Neither seen, nor accounted for by a change track.
    unseen: Vec<Range<Millis>>,
    unrecorded: Vec<Range<Millis>>,
    frames: Vec<Frame>,
    pub hits: Vec<Card>,
    near_misses: Vec<Card>,
}

/// By its best-scoring look, or the one that the user has judged.
#[derive(Clone, Serialize)]
struct Frame {
    #[serde(skip)]
    index: FrameIndex,
    at: Millis,
    picture: i64,
    /// The true width over height of what the picture shows, which is stored squeezed.
    aspect: f64,
    /// Where that lies in the whole frame.
    crop: Option<[f64; 4]>,
    /// A larger picture of all of it, and its aspect.
    sharp: Option<(i64, f64)>,
    score: f64,
    probability: Option<f64>,
    verdict: Option<bool>,
}

#[derive(Clone, Serialize)]
pub struct Card {
    pub during: Range<Millis>,
    /// Cards go by this, and then by their frames' scores.
    pub confidence: f64,
    /// Its position in the lane's frames.
    pub frame: Option<usize>,
    pub said: Option<String>,
}

impl Lane {
    /// One for each video, with no belief or cards.
    pub fn bare(videos: &[Video], seen: &[Seen]) -> Vec<Self> {
        let mut best = vec![BTreeMap::new(); videos.len()];
        for look in seen {
            let claim = |look: &Seen| (look.verdict, look.score);
            let held = best[look.request.video].entry(look.request.frame).or_insert(look);
            *held = if claim(look) > claim(held) { look } else { held };
        }
        let lane = |(video, best): (&Video, BTreeMap<_, &Seen>)| Self {
            source: video.site.name.clone(),
            id: video.info.id.clone(),
            name: video.info.name.clone(),
            has_clock: video.info.start_time.is_some(),
            extent: video.extent(),
            unrecorded: Vec::from_iter(
                video
                    .timeline
                    .gaps
                    .iter()
                    .map(|[from, to]| video.info.instant(*from)..video.info.instant(*to)),
            ),
            frames: best.into_values().map(|look| Frame::new(video, look)).collect(),
            belief: Vec::new(),
            change: Vec::new(),
            unseen: Vec::new(),
            hits: Vec::new(),
            near_misses: Vec::new(),
        };
        videos.iter().zip(best).map(lane).collect()
    }

    pub fn of_beliefs(
        videos: &[Video],
        coverage: &[Coverage],
        belief: &dyn Belief,
        seen: &[Seen],
    ) -> Vec<Self> {
        let mut lanes = Self::bare(videos, seen);
        for (at, lane) in lanes.iter_mut().enumerate() {
            lane.change.clone_from(&coverage[at].change);
            lane.draw_belief(&videos[at], belief, at);
            lane.pick_cards(&videos[at], belief, at);
        }
        lanes
    }

    pub fn position_of(&self, frame: FrameIndex) -> Option<usize> {
        self.frames.binary_search_by_key(&frame, |held| held.index).ok()
    }

    /// Adds the larger pictures that have been bought.
    pub async fn sharpen(lanes: &mut [Self], videos: &[Video], store: &Store) -> anyhow::Result<()> {
        for (lane, video) in lanes.iter_mut().zip(videos.iter().map(Video::sharp)) {
            for held in store.looks(&video).await?.into_iter().filter(|held| held.view == View::default()) {
                if let Some(at) = lane.position_of(held.frame) {
                    lane.frames[at].sharp = Some((held.stored.id(), video.framing.aspect(held.view)));
                }
            }
        }
        Ok(())
    }

    fn draw_belief(&mut self, video: &Video, belief: &dyn Belief, at: usize) {
        let probability = |frame: u64| belief.probability(at, FrameIndex(frame));
        let instant = |frame: u64| video.info.instant(video.timeline.start_of(FrameIndex(frame)));
        let mut edges = belief.jumps(at, &(0..video.frames().0));
        edges.extend(self.frames.iter().flat_map(|frame| [frame.index.0, frame.index.0 + 1]));
        edges.extend([0, video.frames().0]);
        edges.sort_unstable();
        edges.dedup();
        for (first, last) in edges.windows(2).map(|pair| (pair[0], pair[1] - 1)) {
            let ends = [first, last].map(|frame| (frame, probability(frame)));
            let end = video.info.instant(video.timeline.end_of(FrameIndex(last)));
            self.add_corner(instant(first), ends[0].1);
            bends(&probability, ends, &mut |(frame, p)| self.add_corner(instant(frame), p));
            self.add_corner(end, ends[1].1);
            if self.position_of(FrameIndex(first)).is_none()
                && !belief.is_accounted_for(at, FrameIndex(first))
            {
                self.unseen.push(instant(first)..end);
            }
        }
        self.unseen = merged(std::mem::take(&mut self.unseen), Millis(0));
        self.frames.iter_mut().for_each(|frame| frame.probability = Some(probability(frame.index.0)));
    }

    fn add_corner(&mut self, at: Millis, probability: f64) {
        let height = (probability * 100.0).round() / 100.0;
        if self.belief.last_chunk().is_some_and(|[one, other]| one.1 == height && other.1 == height) {
            self.belief.pop();
        }
        self.belief.push((at, height));
    }

    fn pick_cards(&mut self, video: &Video, belief: &dyn Belief, at: usize) {
        let during = |first, last: FrameIndex| video.instants(&(first..FrameIndex(last.0 + 1)));
        for hit in framesift_belief::hits(belief, at, &video.timeline) {
            let FrameRange { first_frame, last_frame } = hit.frames;
            let inside = self.frames.partition_point(|frame| frame.index < first_frame)
                ..self.frames.partition_point(|frame| frame.index <= last_frame);
            let confirmed = inside.into_iter().find(|at| self.frames[*at].verdict == Some(true));
            let (during, frame) =
                (during(first_frame, last_frame), confirmed.or(self.position_of(hit.best_frame)));
            self.hits.push(Card { during, confidence: super::confidence(hit.confidence), frame, said: None });
        }

        let is_near =
            |card: &Card, at: Millis| (card.during.start - APART..card.during.end + APART).contains(&at);
        let mut others: Vec<_> = self.frames.iter().enumerate().collect();
        others.retain(|(_, frame)| {
            let next = self.hits.partition_point(|hit| hit.during.end + APART <= frame.at);
            frame.verdict.is_none() && !self.hits.get(next).is_some_and(|hit| is_near(hit, frame.at))
        });
        others.sort_by(|(_, one), (_, other)| other.score.total_cmp(&one.score));
        for (position, frame) in others {
            if self.near_misses.len() < NEAR_MISSES
                && !self.near_misses.iter().any(|miss| is_near(miss, frame.at))
            {
                self.near_misses.push(Card {
                    during: during(frame.index, frame.index),
                    confidence: super::confidence(frame.probability.unwrap_or_default()),
                    frame: Some(position),
                    said: None,
                });
            }
        }
    }

    /// The stored pictures that its cards show.
    pub fn card_pictures(&self) -> impl Iterator<Item = i64> {
        let frames =
            self.hits.iter().chain(&self.near_misses).filter_map(|card| self.frames.get(card.frame?));
        frames.map(|frame| frame.sharp.map_or(frame.picture, |(sharp, _)| sharp))
    }
}

impl Frame {
    fn new(video: &Video, &Seen { request, stored, score, verdict }: &Seen) -> Self {
        Self {
            index: request.frame,
            at: video.info.instant(video.timeline.start_of(request.frame)),
            picture: stored.id(),
            aspect: video.framing.aspect(request.view),
            crop: video.framing.part(request.view),
            sharp: None,
            score: score.0,
            probability: None,
            verdict,
        }
    }
}

/// Gives `found`, in order, the points between two that a smooth curve needs.
fn bends(curve: &impl Fn(u64) -> f64, [low, high]: [(u64, f64); 2], found: &mut impl FnMut((u64, f64))) {
    if high.0 - low.0 < 2 {
        return;
    }
    let middle = (low.0.midpoint(high.0), curve(low.0.midpoint(high.0)));
    // An S passes through the middle of its chord.
    if (middle.1 - low.1.midpoint(high.1)).abs() > TOLERANCE || (high.1 - low.1).abs() > 10.0 * TOLERANCE {
        bends(curve, [low, middle], found);
        found(middle);
        bends(curve, [middle, high], found);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_few_corners_follow_a_curve_over_a_million_frames() {
        const LAST: u64 = 1_000_000;
        let decays = |frame: u64| {
            0.1 + 0.9 * (-(frame as f64) / 40.0).exp() - 0.1 * (-((LAST - frame) as f64) / 900.0).exp()
        };
        let step = |frame: u64| 1.0 / (1.0 + ((500_000.0 - frame as f64) / 3000.0).exp());
        for curve in [&decays as &dyn Fn(u64) -> f64, &step] {
            let mut corners = vec![(0, curve(0))];
            bends(&curve, [corners[0], (LAST, curve(LAST))], &mut |corner| corners.push(corner));
            corners.push((LAST, curve(LAST)));
            assert!(corners.len() < 60, "{}", corners.len());
            for [(from, low), (to, high)] in corners.windows(2).map(|pair| [pair[0], pair[1]]) {
                let drawn = |frame: u64| low + (high - low) * (frame - from) as f64 / (to - from) as f64;
                assert!((from..to).all(|frame| (drawn(frame) - curve(frame)).abs() < 0.03), "{from} to {to}");
            }
        }
    }
}
