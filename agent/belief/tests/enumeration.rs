//! The chain and the planner against the sum over every path, on small random cases.

use std::collections::BTreeMap;
use std::sync::Arc;

use framesift_belief::Axis;
use framesift_belief::hmm::{Chain, Dynamics, Evidence, Pace, PerState, Transitions, certainty};
use framesift_belief::plan::{Loss, Objective, Planner, Precision};
use framesift_proto::{FrameCount, FrameIndex, Seconds, Span, Timeline};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const STATES: usize = 3;
const POSITIVE: [bool; STATES] = [false, true, true];
const OUTCOMES: usize = 3;

#[derive(Clone, Debug)]
struct Case {
    initial: PerState<STATES>,
    step: Transitions<STATES>,
    outcomes: Vec<PerState<STATES>>,
    /// For each frame: its length in steps, the pace during it, and the unrecorded steps after it.
    frames: Vec<(u32, u32, u32)>,
    /// In the order in which they arrive. A later one replaces an earlier one of its frame.
    observations: Vec<(usize, usize)>,
}

fn distribution<const N: usize>() -> impl Strategy<Value = [f64; N]> {
    prop::array::uniform(0.01..1.0_f64).prop_map(|weights: [f64; N]| {
        let cubed = weights.map(|weight| weight.powi(3));
        cubed.map(|weight| weight / cubed.iter().sum::<f64>())
    })
}

fn cases() -> impl Strategy<Value = Case> {
    let frame = (1..3_u32, 0..3_u32, prop_oneof![4 => Just(0), 1 => 1..200_u32]);
    (
        distribution::<STATES>(),
        prop::array::uniform::<_, STATES>(distribution::<STATES>()),
        prop::array::uniform::<_, STATES>(distribution::<OUTCOMES>()),
        prop::collection::vec(frame, 1..7),
        prop::collection::vec((0..6_usize, 0..OUTCOMES), 0..5),
    )
        .prop_map(|(initial, step, emission, frames, observations)| Case {
            initial: initial.into(),
            step: Transitions::from_fn(|from, to| step[from][to]),
            outcomes: (0..OUTCOMES).map(|outcome| emission.map(|state| state[outcome]).into()).collect(),
            observations: observations
                .into_iter()
                .map(|(frame, outcome)| (frame % frames.len(), outcome))
                .collect(),
            frames,
        })
}

impl Case {
    fn axis(&self) -> Axis {
        let (mut timeline, mut paces, mut time) = (Timeline::default(), Vec::new(), 0.0);
        for (frame, &(length, pace, pause)) in (0..).map(FrameIndex).zip(&self.frames) {
            let end_s = Seconds(time + f64::from(length));
            timeline.spans.push(Span {
                first_frame: frame,
                frames: FrameCount(1),
                start_s: Seconds(time),
                end_s,
            });
            paces.push(Pace { from: frame, factor: f64::from(pace) });
            time = end_s.0 + f64::from(pause);
        }
        Axis::new(&timeline, &paces)
    }

    fn dynamics(&self) -> Arc<Dynamics<STATES>> {
        Arc::new(Dynamics::new(self.initial, self.step, Seconds(1.0), POSITIVE))
    }

    /// The probability of the observations, and each frame's probability of being positive.
    fn enumerate(&self, seen: &BTreeMap<usize, usize>) -> (f64, Vec<f64>) {
        let hops: Vec<_> =
            self.frames.iter().map(|(length, pace, pause)| self.step.pow(length * pace + pause)).collect();
        let (mut total, mut positive) = (0.0, vec![0.0; hops.len()]);
        for code in 0..STATES.pow(hops.len() as u32) {
            let path: Vec<usize> =
                (0..hops.len()).map(|frame| code / STATES.pow(frame as u32) % STATES).collect();
            let moves: f64 = path.windows(2).zip(&hops).map(|(pair, hop)| hop[(pair[0], pair[1])]).product();
            let looks: f64 =
                seen.iter().map(|(frame, outcome)| self.outcomes[*outcome][path[*frame]]).product();
            let weight = self.initial[path[0]] * moves * looks;
            total += weight;
            path.iter()
                .zip(&mut positive)
                .for_each(|(state, sum)| *sum += weight * f64::from(POSITIVE[*state]));
        }
        (total, positive.iter().map(|sum| sum / total).collect())
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn marginals_gains_and_the_best_frame_match(case in cases(), loss in prop_oneof![Just(Loss::CrossEntropy), Just(Loss::Squared)]) {
        let objective = Objective { outcomes: case.outcomes.as_slice().into(), loss, precision: Precision::EXACT };
        let mut planner = Planner::new(case.dynamics(), case.axis(), objective);
        for &(frame, outcome) in &case.observations {
            planner.record(FrameIndex(frame as u64), Evidence::Pending);
            planner.record(FrameIndex(frame as u64), Evidence::Seen(case.outcomes[outcome]));
        }

        let seen: BTreeMap<_, _> = case.observations.iter().copied().collect();
        let (evidence, marginals) = case.enumerate(&seen);
        let total_loss = |marginals: &[f64]| marginals.iter().map(|p| loss.expected(*p)).sum::<f64>();
        let mut gains = BTreeMap::new();
        for (frame, marginal) in marginals.iter().enumerate() {
            let index = FrameIndex(frame as u64);
            prop_assert!((planner.chain().probability(index) - marginal).abs() < 1e-9);
            if !seen.contains_key(&frame) {
                let after: f64 = (0..OUTCOMES).map(|outcome| {
                    let (joint, marginals) = case.enumerate(&seen.clone().into_iter().chain([(frame, outcome)]).collect());
                    joint / evidence * total_loss(&marginals)
                }).sum();
                gains.insert(index, total_loss(&marginals) - after);
                prop_assert!((planner.gain(index) - gains[&index]).abs() < 1e-9);
            }
        }
        let best = gains.values().copied().reduce(f64::max);
        prop_assert_eq!(planner.best().is_some(), best.is_some());
        if let Some((offer, best)) = planner.best().zip(best) {
            prop_assert!(gains[&offer.frame] > best - 1e-9);
        }
    }

    #[test]
    fn verdicts_rule_out_the_paths_that_contradict_them(mut case in cases(), verdicts in prop::collection::vec((0..6_usize, any::<bool>()), 1..4)) {
        // Two more outcomes, each of which only one label can give.
        case.outcomes.extend([false, true].map(|label| PerState::from(POSITIVE.map(|state| f64::from(state == label)))));
        let objective = Objective { outcomes: case.outcomes[..OUTCOMES].into(), loss: Loss::Squared, precision: Precision::EXACT };
        let mut planner = Planner::new(case.dynamics(), case.axis(), objective);
        let mut seen: BTreeMap<_, _> = case.observations.iter().copied().collect();
        seen.iter().for_each(|(frame, outcome)| planner.record(FrameIndex(*frame as u64), Evidence::Seen(case.outcomes[*outcome])));
        for (frame, verdict) in verdicts {
            let frame = frame % case.frames.len();
            planner.record(FrameIndex(frame as u64), Evidence::Seen(certainty(&POSITIVE.map(f64::from).into(), verdict)));
            seen.insert(frame, OUTCOMES + usize::from(verdict));
        }
        let (evidence, marginals) = case.enumerate(&seen);
        for (frame, marginal) in (0..).map(FrameIndex).zip(marginals) {
            // Verdicts that differ where no time passes leave no path, and must still leave a belief.
            let believed = planner.chain().probability(frame);
            let is_right = if evidence > 0.0 { (believed - marginal).abs() < 1e-9 } else { believed.is_finite() };
            prop_assert!(is_right, "{believed} against {marginal}");
        }
    }

    #[test]
    fn one_pass_over_all_evidence_matches(case in cases()) {
        let seen: BTreeMap<_, _> = case.observations.iter().copied().collect();
        let likelihoods = seen.iter().map(|(frame, outcome)| (FrameIndex(*frame as u64), case.outcomes[*outcome]));
        let mut chain = Chain::new(case.dynamics(), case.axis());
        chain.reset(case.dynamics(), likelihoods.clone().map(|(frame, likelihood)| (frame, Evidence::Seen(likelihood))));

        let (evidence, marginals) = case.enumerate(&seen);
        prop_assert!((Chain::log_evidence(&case.dynamics(), &case.axis(), likelihoods) - evidence.ln()).abs() < 1e-9);
        for (frame, marginal) in (0..).map(FrameIndex).zip(marginals) {
            prop_assert!((chain.probability(frame) - marginal).abs() < 1e-9);
        }
    }
}
