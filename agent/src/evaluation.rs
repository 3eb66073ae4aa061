//! Accuracy against budget. Each policy goes through the search's own loop, with scores known beforehand.

use std::cell::Cell;

use framesift_belief::fit::Labelled;
use framesift_belief::{Accuracy, Axis, Knowledge, Policy, PolicyName, Request};
use framesift_proto::{FrameCount, FrameIndex, Share};
use framesift_retrieval::average_precision;
use serde::Serialize;

use crate::search::{self, Eyes, Room, Sight};

/// A policy matches the scorer on every frame when its error is no more than this above that.
const MATCH_MARGIN: f64 = 0.005;

#[derive(Serialize)]
pub struct Evaluation {
    pub videos: usize,
    pub frames: FrameCount,
    /// The scorer on every frame.
    pub full: Accuracy,
    /// Of all frames in the order of their scores. `None` if they have one label.
    pub average_precision: Option<f64>,
    pub curves: Vec<Curve>,
}

#[derive(Serialize)]
pub struct Curve {
    pub policy: PolicyName,
    /// From this budget on the policy matches `full`. Between two budgets it is interpolated on a log scale.
    pub match_budget: Option<Share>,
    pub points: Vec<Point>,
}

#[derive(Serialize)]
pub struct Point {
    pub budget: Share,
    /// How many were asked for.
    pub frames: FrameCount,
    #[serde(flatten)]
    pub accuracy: Accuracy,
}

/// A test video, and the time between its frames.
pub type Clip = (Labelled, Axis);

struct Replay<'a> {
    clips: &'a [Clip],
    spent: Cell<FrameCount>,
}

impl Eyes for Replay<'_> {
    const TAKES_LEEWAY: bool = false;

    async fn look(&self, Request { video, frame, .. }: Request, _: FrameCount) -> anyhow::Result<Sight> {
        self.spent.update(|spent| spent + FrameCount(1));
        Ok(Sight::Seen { frame, score: self.clips[video].0.frames[frame.0 as usize].1, price: 1.0 })
    }

    fn room(&self) -> Room {
        Room::exactly(1)
    }

    fn spent(&self) -> FrameCount {
        self.spent.get()
    }
}

/// `budgets` ascends.
pub async fn evaluate(
    clips: &[Clip],
    knowledge: &Knowledge,
    policies: &[PolicyName],
    budgets: &[Share],
    on_point: impl Fn(),
) -> anyhow::Result<Evaluation> {
    let calibration = knowledge.calibration();
    let full = Accuracy::of(clips.iter().map(|(clip, _)| {
        clip.frames.iter().map(|(label, score)| (*label, calibration.probability(*score))).collect()
    }));
    let lengths: Vec<FrameCount> = clips.iter().map(|(_, axis)| axis.frames()).collect();

    let mut curves = Vec::new();
    for &name in policies {
        let (mut running, mut points): (Option<(Box<dyn Policy>, Replay)>, _) = (None, Vec::new());
        for &budget in budgets {
            let (mut policy, replay) =
                running.take().filter(|_| name.is_incremental()).unwrap_or_else(|| {
                    let share = budgets.last().copied().filter(|_| name.is_incremental()).unwrap_or(budget);
                    (
                        name.start(knowledge, clips.iter().map(|(_, axis)| axis.clone()).collect(), share),
                        Replay { clips, spent: Cell::default() },
                    )
                });
            search::run(policy.as_mut(), &replay, &name.frames(budget, &lengths), |_| {}).await?;
            points.push(Point { budget, frames: replay.spent(), accuracy: judge(policy.as_ref(), clips) });
            running = Some((policy, replay));
            on_point();
        }
        let errors: Vec<_> = points.iter().map(|point| (point.budget, point.accuracy.error)).collect();
        curves.push(Curve {
            policy: name,
            match_budget: match_budget(&errors, full.error + MATCH_MARGIN),
            points,
        });
    }
    let scores = clips.iter().flat_map(|(clip, _)| &clip.frames).map(|(label, score)| (*label, score.0));
    let average_precision = precision_of_scores(scores);
    Ok(Evaluation { videos: clips.len(), frames: lengths.into_iter().sum(), full, average_precision, curves })
}

/// The average precision of labels ranked by their scores, where there are both labels. A tie earns nothing.
pub fn precision_of_scores(scored: impl Iterator<Item = (bool, f64)>) -> Option<f64> {
    let mut ranked: Vec<_> = scored.collect();
    ranked.sort_by(|one, other| other.1.total_cmp(&one.1).then(one.0.cmp(&other.0)));
    let with = ranked.iter().filter(|(label, _)| *label).count();
    (1..ranked.len()).contains(&with).then(|| average_precision(ranked.iter().map(|(label, _)| *label), with))
}

fn judge(policy: &dyn Policy, clips: &[Clip]) -> Accuracy {
    let belief = policy.belief();
    Accuracy::of(clips.iter().enumerate().map(|(video, (clip, _))| {
        (0..)
            .map(FrameIndex)
            .zip(&clip.frames)
            .map(|(frame, (label, _))| (*label, belief.probability(video, frame)))
            .collect()
    }))
}

fn match_budget(errors: &[(Share, f64)], target: f64) -> Option<Share> {
    let Some(last_miss) = errors.iter().rposition(|(_, error)| *error > target) else {
        return Some(errors.first()?.0);
    };
    let ((Share(low), above), &(Share(high), below)) = (errors[last_miss], errors.get(last_miss + 1)?);
    Some(Share(if low > 0.0 { low * (high / low).powf((above - target) / (above - below)) } else { high }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scores_that_tie_earn_no_precision_from_their_order() {
        let scored = [(true, 1.0), (false, 1.0), (true, 3.0), (false, 0.0)];
        assert_eq!(precision_of_scores(scored.into_iter()), Some((1.0 + 2.0 / 3.0) / 2.0));
        assert_eq!(precision_of_scores(scored.into_iter().filter(|(label, _)| *label)), None);
    }

    #[test]
    fn a_policy_matches_from_where_it_stays_under_the_target() {
        let matched = |errors: [f64; 4]| {
            let curve: Vec<_> = [0.0, 1.0, 4.0, 8.0].map(Share).into_iter().zip(errors).collect();
            match_budget(&curve, 2.0).map(|share| share.0)
        };
        assert_eq!(matched([1.0, 3.0, 1.0, 1.0]), Some(2.0));
        assert_eq!(matched([9.0, 1.0, 1.0, 1.0]), Some(1.0));
        assert_eq!(matched([1.0, 1.0, 1.0, 1.0]), Some(0.0));
        assert_eq!(matched([1.0, 1.0, 1.0, 3.0]), None);
    }
}
