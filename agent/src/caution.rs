//! Withholds the hits that a trained concept is in no position to claim.
//!
//! A classifier that has seen few scenes without its thing learns "anything but those scenes". So on a strange
//! scene it may call everything a match, as surely as it does at home.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use framesift_belief::policy::Scores;
use framesift_belief::{Belief, Policy, Score, hits};
use framesift_proto::{FrameIndex, FrameRange, Seconds, Timeline};

use crate::buyer::Seen;
use crate::footage::Video;
use crate::store::Stored;

/// Strange hits are doubted if they take up this share of a video...
const MUCH: f64 = 0.5;
/// ...or one lasts this long, as a camera's nights would for a concept that was trained by day.
const LONG: Seconds = Seconds(600.0);

#[derive(Default)]
pub struct Caution {
    /// The looks that are unlike all that the concept was trained on.
    pub strange: HashSet<Stored>,
    /// As `Concept` has it.
    pub usual_absence: Option<Score>,
}

#[derive(Clone, Copy)]
struct Look {
    score: Score,
    is_strange: bool,
    is_confirmed: bool,
}

/// A belief that is at even odds, and so no hit, wherever the concept cannot judge.
pub struct Cautious<'a> {
    belief: Box<dyn Belief + 'a>,
    /// For each video, in order.
    pub unjudged: Vec<Vec<FrameRange>>,
}

/// A policy under way, for those who only read its belief.
#[derive(Clone, Copy)]
pub struct Supervised<'a> {
    pub policy: &'a dyn Policy,
    pub caution: &'a Caution,
    pub videos: &'a [Video],
    pub seen: &'a [Seen],
}

impl<'a> Supervised<'a> {
    pub fn belief(self) -> Box<dyn Belief + 'a> {
        Box::new(self.caution.apply(self.policy.belief(), self.videos, self.seen))
    }
}

impl Caution {
    pub fn apply<'a>(&self, belief: Box<dyn Belief + 'a>, videos: &[Video], seen: &[Seen]) -> Cautious<'a> {
        let mut unjudged = vec![Vec::new(); videos.len()];
        if let Some(usual_absence) = self.usual_absence.filter(|_| !self.strange.is_empty()) {
            let mut looks = vec![BTreeMap::new(); videos.len()];
            for Seen { request, stored, score, verdict } in seen {
                let (is_strange, is_confirmed) = (self.strange.contains(stored), *verdict == Some(true));
                let look = Look { score: *score, is_strange, is_confirmed };
                let held = looks[request.video].entry(request.frame).or_insert(look);
                held.is_confirmed |= is_confirmed;
            }
            for (at, (Video { timeline, .. }, looks)) in videos.iter().zip(looks).enumerate() {
                let hits = hits(belief.as_ref(), at, timeline);
                let hits = hits.iter().map(|hit| (hit.frames, hit.best_frame));
                unjudged[at] = doubted(hits, &looks, timeline, usual_absence);
            }
        }
        Cautious { belief, unjudged }
    }
}

/// Of one video's hits, each with its best frame.
fn doubted(
    hits: impl Iterator<Item = (FrameRange, FrameIndex)>,
    looks: &BTreeMap<FrameIndex, Look>,
    timeline: &Timeline,
    usual_absence: Score,
) -> Vec<FrameRange> {
    let hits: Vec<_> = hits.collect();
    // A concept that can say a plain no to this scene means something by its yes. A weak one's no may lie in a hit.
    let mut denied = looks.iter().filter(|(_, look)| look.is_strange && look.score <= usual_absence);
    if denied.any(|(frame, _)| hits.iter().all(|(frames, _)| !frames.contains(*frame))) {
        return Vec::new();
    }
    let is_strange = |(frames, best): &(FrameRange, FrameIndex)| {
        let inside = looks.range(frames.first_frame..=frames.last_frame).map(|(_, look)| look);
        let shown: Vec<_> = inside.chain(looks.get(best).filter(|_| !frames.contains(*best))).collect();
        2 * shown.iter().filter(|look| look.is_strange).count() > shown.len()
            && !shown.iter().any(|look| look.is_confirmed)
    };
    let strange: Vec<_> = hits.into_iter().filter(is_strange).map(|(frames, _)| frames).collect();
    let lengths = || strange.iter().map(|frames| timeline.length_of(*frames).0);
    let is_too_much =
        lengths().sum::<f64>() > MUCH * timeline.recorded().0 || lengths().any(|it| it > LONG.0);
    if is_too_much { strange } else { Vec::new() }
}

impl Cautious<'_> {
    fn is_unjudged(&self, video: usize, frame: FrameIndex) -> bool {
        let ranges = &self.unjudged[video];
        ranges.get(ranges.partition_point(|it| it.last_frame < frame)).is_some_and(|it| it.contains(frame))
    }
}

impl Belief for Cautious<'_> {
    fn probability(&self, video: usize, frame: FrameIndex) -> f64 {
        if self.is_unjudged(video, frame) { 0.5 } else { self.belief.probability(video, frame) }
    }

    fn scores(&self, video: usize) -> &Scores {
        self.belief.scores(video)
    }

    fn jumps(&self, video: usize, frames: &Range<u64>) -> Vec<u64> {
        self.belief.jumps(video, frames)
    }

    fn witness(&self, video: usize, frame: FrameIndex) -> Option<FrameIndex> {
        self.belief.witness(video, frame)
    }

    fn is_accounted_for(&self, video: usize, frame: FrameIndex) -> bool {
        self.belief.is_accounted_for(video, frame)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A frame a second. Each letter is a look at the start of so many `seconds`, and capitals make the hits: `F` is
    /// familiar, `S` strange, and `Y` strange with a yes. `n` and `N` are strange, and score as plainly absent.
    fn doubted_starts(looks: &str, seconds: u64) -> Vec<u64> {
        let times: Vec<_> = (0..=looks.len() as u64 * seconds).map(|at| Seconds(at as f64)).collect();
        let looks: Vec<_> = (0..).map(|at| FrameIndex(at * seconds)).zip(looks.chars()).collect();
        let runs = looks.chunk_by(|one, next| one.1.is_uppercase() == next.1.is_uppercase());
        let hits = runs
            .filter(|run| run[0].1.is_uppercase())
            .map(|run| (FrameRange::new(run[0].0.0, run[run.len() - 1].0.0 + seconds - 1), run[0].0));
        let look = |kind: char| Look {
            score: Score(if "fnN".contains(kind) { -5.0 } else { 0.0 }),
            is_strange: !"fF".contains(kind),
            is_confirmed: kind == 'Y',
        };
        let held = looks.iter().map(|(frame, kind)| (*frame, look(*kind))).collect();
        let doubted = doubted(hits, &held, &Timeline::fit(&times, Seconds(0.01)), Score(-4.0));
        doubted.iter().map(|frames| frames.first_frame.0 / seconds).collect()
    }

    #[test]
    fn only_strange_hits_that_fill_a_video_or_last_long_are_doubted() {
        for (looks, seconds, doubted) in [
            ("SSSSF", 10, &[0][..]),
            ("SSsSSSsF", 10, &[0, 3]),
            ("fFfffSSfff", 3600, &[5]),
            ("fFfffSSfff", 10, &[]),
            ("FFFFS", 3600, &[]),
            ("ssSss", 10, &[]),
            ("SSnSS", 3600, &[]),
            ("SSNSS", 10, &[0]),
            ("SSYSS", 3600, &[]),
        ] {
            assert_eq!(doubted_starts(looks, seconds), doubted, "{looks} of {seconds} s each");
        }
    }
}
