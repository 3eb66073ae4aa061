//! A user's verdicts, with and without a change track.

use std::ops::Range;
use std::sync::Arc;

use framesift_belief::fit::{Fit, Labelled};
use framesift_belief::policy::Scale;
use framesift_belief::tracked::{Settings, Tracked, Watched};
use framesift_belief::{Axis, Detail, Knowledge, Policy, PolicyName, Request, Score, View, hits};
use framesift_proto::track::{Mover, Step};
use framesift_proto::{Area, FrameCount, FrameIndex, Millis, Seconds, Share, Timeline, Track};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

const UNLABELLED: Knowledge =
    Knowledge::Unlabelled(Scale { threshold: 0.0, unit: 1.0, lowest_cut: -1.0, highest_cut: 1.5 });
const ROAD: Area = Area { left: 10, top: 40, right: 40, bottom: 60 };
const PATH: Area = Area { left: 80, top: 5, right: 110, bottom: 25 };
/// Frames, at ten a second, and where.
const MOVERS: [(Range<u64>, Area); 3] = [(500..540, ROAD), (1500..1540, ROAD), (1490..1550, PATH)];

fn timeline() -> Timeline {
    Timeline::even(FrameCount(3000), Seconds(300.0))
}

fn movers() -> Track {
    let mover = |(frames, area): (Range<u64>, Area)| {
        let step = |frame| Step { at_ms: Millis(100 * frame as i64), area, motion: 150, focus: None };
        Mover { path: vec![step(frames.start), step(frames.end)] }
    };
    Track::joined([Track { movers: MOVERS.map(mover).into(), ..Track::default() }])
}

fn tracked(knowledge: &Knowledge, track: Track, reads_crops: bool) -> Box<dyn Policy> {
    let settings = Settings { reads_crops, moving_only: false, pays_bytes: true, is_frugal: false };
    let watched = Watched { timeline: timeline(), origin: Millis(0), track, region: Area::WHOLE };
    Box::new(Tracked::new(knowledge, vec![watched], settings))
}

/// Each form that `auto` takes.
fn policies() -> Vec<Box<dyn Policy>> {
    let mut random = StdRng::seed_from_u64(0);
    let frame = |at: usize| at % 300 < 60;
    let frames =
        (0..1500).map(frame).map(|is| (is, Score(random.random_range(-5.0..-1.0) + 6.0 * f64::from(is))));
    let fit = Fit::new(&[Labelled { interval: Seconds(0.1), frames: frames.collect() }]).unwrap();
    let each =
        [(UNLABELLED, true), (Knowledge::Fitted(Arc::new(fit)), false)].map(|(knowledge, reads_crops)| {
            [
                PolicyName::Auto.start(&knowledge, vec![Axis::new(&timeline(), &[])], Share(1.0)),
                tracked(&knowledge, Track::unknown(Millis(0)..Millis(300_000)), reads_crops),
                tracked(&knowledge, movers(), reads_crops),
            ]
        });
    each.into_iter().flatten().collect()
}

fn search(policy: &mut dyn Policy, looks: usize, mut score: impl FnMut(Request) -> f64) -> Vec<Request> {
    let look = |_| policy.request().ok().inspect(|request| policy.observe(*request, Score(score(*request))));
    (0..looks).map_while(look).collect()
}

/// The ends of each hit.
fn found(policy: &mut dyn Policy) -> Vec<(u64, u64)> {
    policy.conclude();
    let hits = hits(policy.belief().as_ref(), 0, &timeline());
    hits.iter().map(|hit| (hit.frames.first_frame.0, hit.frames.last_frame.0 + 1)).collect()
}

fn probabilities(policy: &mut dyn Policy) -> Vec<f64> {
    policy.conclude();
    let belief = policy.belief();
    (0..3000).map(|frame| belief.probability(0, FrameIndex(frame))).collect()
}

fn crop(frame: u64, area: Area) -> Request {
    Request { video: 0, frame: FrameIndex(frame), view: View { area, detail: Detail::Glimpse } }
}

#[test]
fn verdicts_hold_against_any_score_through_new_scores_and_more_searching() {
    for (seed, mut policy) in (0..).zip(policies()) {
        let mut random = StdRng::seed_from_u64(seed);
        let mut looks = search(policy.as_mut(), 12, |_| random.random_range(-5.0..5.0));
        let mut verdicts: Vec<_> = looks.choose_multiple(&mut random, 3).map(|look| look.frame.0).collect();
        verdicts.extend([1520, 1521, 2999]);
        verdicts.sort_unstable();
        verdicts.dedup();
        let verdicts: Vec<_> = verdicts.into_iter().zip([true, false].into_iter().cycle()).collect();
        for &(frame, verdict) in &verdicts {
            policy.pin(Request::standard(0, FrameIndex(frame)), Some(verdict));
        }
        for score in [9.0, -9.0] {
            looks.iter().for_each(|look| policy.observe(*look, Score(score)));
            looks.extend(search(policy.as_mut(), 30, |_| score));
            let believed = probabilities(policy.as_mut());
            assert!(believed.iter().all(|p| (0.0..=1.0 + 1e-9).contains(p)));
            for &(frame, verdict) in &verdicts {
                assert!(
                    (believed[frame as usize] - f64::from(verdict)).abs() < 1e-9,
                    "policy {seed}, frame {frame}"
                );
            }
        }
    }
}

#[test]
fn a_yes_makes_a_hit_of_more_than_its_frame_and_can_be_taken_back() {
    for (at, mut policy) in policies().into_iter().enumerate() {
        let look = Request::standard(0, FrameIndex(520));
        policy.observe(look, Score(-4.0));
        policy.observe(Request::standard(0, FrameIndex(2000)), Score(-4.0));
        let before = probabilities(policy.as_mut());
        policy.pin(look, Some(true));
        let [(start, end)] = found(policy.as_mut())[..] else { panic!("policy {at}: not one hit") };
        assert!(start < 518 && (523..2000).contains(&end), "policy {at}: {start}..{end}");
        policy.pin(look, None);
        let after = probabilities(policy.as_mut());
        let trace =
            before.iter().zip(after).map(|(before, after)| (before - after).abs()).fold(0.0, f64::max);
        assert!(trace < 0.01, "policy {at}: {trace}");
    }
}

#[test]
fn replaced_scores_leave_no_trace() {
    for (at, (mut told_twice, mut told_once)) in policies().into_iter().zip(policies()).enumerate() {
        let looks = search(told_twice.as_mut(), 20, |look| if look.frame.0 < 1000 { -3.0 } else { 9.0 });
        for policy in [&mut told_twice, &mut told_once] {
            looks
                .iter()
                .for_each(|it| policy.observe(*it, Score(if it.frame.0 < 1000 { 3.0 } else { -3.0 })));
        }
        assert_eq!(found(told_twice.as_mut()), found(told_once.as_mut()), "policy {at}");
        assert_eq!(told_twice.belief().scores(0), told_once.belief().scores(0), "policy {at}");
    }
}

#[test]
fn a_verdict_on_a_crop_is_about_its_mover_alone() {
    let mut policy = tracked(&UNLABELLED, movers(), true);
    let looks = [crop(520, ROAD), crop(1520, ROAD), crop(1520, PATH)];
    looks.iter().zip([-4.0, 4.0, 4.0]).for_each(|(look, score)| policy.observe(*look, Score(score)));
    assert_eq!(found(policy.as_mut()), [(1490, 1550)]);
    let steps = [(2, false, vec![(1500, 1540)]), (1, false, vec![]), (0, true, vec![(500, 540)])];
    for (look, verdict, expected) in steps {
        policy.pin(looks[look], Some(verdict));
        assert_eq!(found(policy.as_mut()), expected);
    }
}

#[test]
fn a_verdict_on_a_still_scene_holds_for_as_long_as_it_stands() {
    for (score, verdict, expected) in [(4.0, false, vec![]), (-4.0, true, vec![(0, 3000)])] {
        let (mut policy, look) =
            (tracked(&UNLABELLED, movers(), true), Request::standard(0, FrameIndex(100)));
        policy.observe(look, Score(score));
        assert_ne!(found(policy.as_mut()), expected);
        policy.pin(look, Some(verdict));
        assert_eq!(found(policy.as_mut()), expected);
    }
}
