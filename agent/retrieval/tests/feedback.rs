//! Feedback on made-up embeddings: empty scenes, the thing, and a lookalike that the question scores nearly as high.

use framesift_retrieval::average_precision;
use framesift_retrieval::feedback::{Candidate, Correction, Learner, Mark};
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};

const CHANNELS: usize = 48;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Empty,
    Thing,
    Lookalike,
}

/// Each picture's kind, embedding and prior, in a random order.
struct Footage(Vec<(Kind, Vec<f32>, f64)>);

impl Footage {
    fn new(seed: u64, lookalikes: usize) -> Self {
        let mut random = StdRng::seed_from_u64(seed);
        // The first channels: the camera, anything that passes, the thing, the lookalike.
        let kinds = [
            (Kind::Empty, 120, [1.0, 0.0, 0.0, 0.0], -4.0),
            (Kind::Thing, 15, [1.0, 0.4, 0.25, 0.0], 3.0),
            (Kind::Lookalike, lookalikes, [1.0, 0.4, 0.0, 0.25], 2.5),
        ];
        let mut pictures = Vec::new();
        for (kind, _, usual, prior) in kinds.into_iter().flat_map(|kind| std::iter::repeat_n(kind, kind.1)) {
            let noisy = |at| usual.get(at).unwrap_or(&0.0) + random.random_range(-0.05..0.05_f32);
            let values: Vec<f32> = (0..CHANNELS).map(noisy).collect();
            let length = values.iter().map(|it| it * it).sum::<f32>().sqrt();
            pictures.push((
                kind,
                values.iter().map(|it| it / length).collect(),
                prior + random.random_range(-1.5..1.5),
            ));
        }
        pictures.shuffle(&mut random);
        Self(pictures)
    }

    /// A fixed camera's. Each kind comes ten times over, and the lookalike scores far above the cut.
    fn repeating() -> Self {
        let kinds = [(Kind::Empty, 0.0, -4.0), (Kind::Thing, 0.85, 9.0), (Kind::Lookalike, 1.2, 7.0)];
        let picture = |(kind, angle, prior): (Kind, f32, f64), again: u8| {
            let (across, along) = (angle + f32::from(again) / 100.0).sin_cos();
            (kind, vec![along, across], prior + f64::from(again) / 10.0)
        };
        Self(kinds.into_iter().flat_map(|kind| (0..10).map(move |again| picture(kind, again))).collect())
    }

    fn pool(&self) -> Vec<Candidate<'_>> {
        self.0.iter().map(|(_, embedding, prior)| Candidate { embedding, prior: *prior }).collect()
    }

    fn marked(&self, kind: Kind, count: usize, mark: Mark) -> Vec<(usize, Mark)> {
        (0..self.0.len()).filter(|at| self.0[*at].0 == kind).take(count).map(|at| (at, mark)).collect()
    }

    fn scores(&self, marks: &[(usize, Mark)]) -> Vec<f64> {
        let pool = self.pool();
        let retrained = Learner::new(&pool, marks).retrained();
        pool.iter().map(|it| retrained.score(*it)).collect()
    }

    /// The share of this kind that scores above the cut.
    fn found(&self, kind: Kind, marks: &[(usize, Mark)]) -> f64 {
        let scores: Vec<_> = self.0.iter().zip(self.scores(marks)).filter(|(it, _)| it.0 == kind).collect();
        scores.iter().filter(|(_, score)| *score > 0.0).count() as f64 / scores.len() as f64
    }

    fn precision(&self, marks: &[(usize, Mark)]) -> f64 {
        let mut ranked: Vec<_> = self.scores(marks).into_iter().zip(&self.0).collect();
        ranked.sort_by(|one, other| other.0.total_cmp(&one.0));
        average_precision(ranked.iter().map(|(_, it)| it.0 == Kind::Thing), 15)
    }
}

#[test]
fn chosen_verdicts_teach_more_than_random_ones() {
    let (mut before, mut after_random, mut after_chosen) = (0.0, 0.0, 0.0);
    for footage in (0..10).map(|seed| Footage::new(seed, 25)) {
        let verdict = |at: usize| (at, Mark::Verdict(footage.0[at].0 == Kind::Thing));
        let (random, mut chosen): (Vec<_>, _) = ((0..6).map(verdict).collect(), Vec::new());
        while chosen.len() < random.len() {
            let asked = Learner::new(&footage.pool(), &chosen).questions(1)[0];
            chosen.push(verdict(asked));
        }
        before += footage.precision(&[]) / 10.0;
        after_random += footage.precision(&random) / 10.0;
        after_chosen += footage.precision(&chosen) / 10.0;
    }
    assert!(
        before < after_random && after_random + 0.1 < after_chosen,
        "{before} {after_random} {after_chosen}"
    );
}

#[test]
fn lookalikes_that_score_far_above_the_cut_are_asked_about_and_dropped() {
    for seed in 0..10 {
        let (mut footage, mut marks) = (Footage::new(seed, 15), Vec::new());
        footage.0.iter_mut().filter(|it| it.0 != Kind::Empty).for_each(|picture| picture.2 += 4.0);
        while marks.len() < 20 {
            let asked = Learner::new(&footage.pool(), &marks).questions(1)[0];
            marks.push((asked, Mark::Verdict(footage.0[asked].0 == Kind::Thing)));
        }
        let [things, lookalikes] = [Kind::Thing, Kind::Lookalike].map(|kind| footage.found(kind, &marks));
        assert!(things > 0.9 && lookalikes < 0.2, "seed {seed}: {things} {lookalikes}");
    }
}

#[test]
fn one_no_holds_wherever_its_picture_comes_again_unless_a_yes_says_otherwise() {
    let footage = Footage::repeating();
    let no = footage.marked(Kind::Lookalike, 1, Mark::Verdict(false));
    assert_eq!([Kind::Thing, Kind::Lookalike].map(|kind| footage.found(kind, &no)), [1.0, 0.0]);
    let both = [no[0], (no[0].0 + 9, Mark::Verdict(true))];
    assert_eq!(footage.found(Kind::Lookalike, &both), 1.0);
}

#[test]
fn twins_follow_no_yes_nor_a_no_to_an_empty_scene_or_to_what_scores_far_lower() {
    // The thing is so tiny that only the prior shows it.
    for (verdict, empty_prior, thing_prior) in [(true, -2.5, 0.5), (false, -1.5, 0.5), (false, 0.5, 5.0)] {
        let mut footage = Footage::repeating();
        let empty = footage.0[0].1.clone();
        footage.0[0].2 = empty_prior;
        footage.0[10] = (Kind::Thing, empty, thing_prior);
        let (pool, marks) = (footage.pool(), [(0, Mark::Verdict(verdict))]);
        let linear = Learner::new(&pool, &marks).correction().score(pool[10]);
        assert_eq!(footage.scores(&marks)[10], linear, "{verdict} at {empty_prior}");
    }
}

#[test]
fn no_one_verdict_wrecks_a_good_question_though_it_is_wrong() {
    let footage = Footage::new(0, 2);
    for marks in (0..footage.0.len()).flat_map(|at| [true, false].map(|is| [(at, Mark::Verdict(is))])) {
        let [things, empty] = [Kind::Thing, Kind::Empty].map(|kind| footage.found(kind, &marks));
        // Of the 14 others, since a thing that is denied is meant to go.
        let is_denied = footage.0[marks[0].0].0 == Kind::Thing && marks[0].1 == Mark::Verdict(false);
        let things = if is_denied { things * 15.0 / 14.0 } else { things };
        assert!(things > 0.7 && empty < 0.1, "{marks:?}: {things} {empty}");
    }
}

#[test]
fn verdicts_of_one_kind_are_enough() {
    let footage = Footage::new(1, 25);
    let noes = footage.marked(Kind::Lookalike, 5, Mark::Verdict(false));
    let [things, lookalikes] = [Kind::Thing, Kind::Lookalike].map(|kind| footage.found(kind, &noes));
    assert!(things > 0.7 && lookalikes < 0.2, "{things} {lookalikes}");

    let mut timid = Footage::new(1, 25);
    timid.0.iter_mut().for_each(|picture| picture.2 -= 4.0);
    let yeses = timid.marked(Kind::Thing, 5, Mark::Verdict(true));
    assert!(timid.found(Kind::Thing, &[]) < 0.3 && timid.found(Kind::Thing, &yeses) > 0.9);
    assert!(timid.found(Kind::Empty, &yeses) == 0.0 && timid.precision(&yeses) > timid.precision(&[]) + 0.1);
}

#[test]
fn what_is_browsed_past_sinks_but_browsing_past_every_hit_loses_few() {
    let footage = Footage::new(2, 25);
    let [passed, denied] =
        [Mark::Passed, Mark::Verdict(false)].map(|mark| footage.marked(Kind::Lookalike, 10, mark));
    let [none, weak, strong] = [&[], &passed[..], &denied[..]].map(|marks| footage.precision(marks));
    assert!(none < weak && weak < strong, "{none} {weak} {strong}");
    for kinds in [&[Kind::Thing][..], &[Kind::Empty, Kind::Lookalike, Kind::Thing]] {
        let all: Vec<_> =
            kinds.iter().flat_map(|kind| footage.marked(*kind, usize::MAX, Mark::Passed)).collect();
        assert!(footage.found(Kind::Thing, &all) > 0.9);
    }
}

#[test]
fn no_picture_is_asked_about_twice_nor_two_copies_at_once() {
    let footage = Footage::new(3, 25);
    let (pool, marks) = (footage.pool(), footage.marked(Kind::Thing, 3, Mark::Verdict(true)));
    let mut asked = Learner::new(&pool, &marks).questions(1000);
    asked.extend(marks.iter().map(|mark| mark.0));
    asked.sort_unstable();
    assert_eq!(asked, Vec::from_iter(0..pool.len()));

    let doubled = pool.repeat(2);
    let asked = Learner::new(&doubled, &[]).questions(2);
    assert_ne!(asked[0] % pool.len(), asked[1] % pool.len());
    assert!(Learner::new(&[], &[]).questions(5).is_empty());
}

#[test]
fn corrections_compose_and_none_changes_nothing() {
    let footage = Footage::new(4, 25);
    let pool = footage.pool();
    assert_eq!(footage.scores(&[]), Vec::from_iter(pool.iter().map(|it| it.prior)));
    let [first, second] = [(Kind::Thing, true), (Kind::Lookalike, false)]
        .map(|(kind, is)| Learner::new(&pool, &footage.marked(kind, 3, Mark::Verdict(is))).correction());
    for picture in pool {
        let in_turn = second.score(Candidate { prior: first.score(picture), ..picture });
        assert!((Correction::default().then(&first).then(&second).score(picture) - in_turn).abs() < 1e-4);
    }
}
