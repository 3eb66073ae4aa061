//! The paper's marginals and expected losses, as hmmlearn and the literal formula give them.

use std::sync::Arc;

use framesift_belief::Axis;
use framesift_belief::hmm::{Dynamics, Evidence, PerState, Transitions};
use framesift_belief::plan::{Loss, Objective, Planner, Precision};
use framesift_proto::{FrameCount, FrameIndex, Seconds};
use framesift_tests::skip;

#[derive(serde::Deserialize)]
struct Case {
    frames: u64,
    initial: [f64; 2],
    transition: [[f64; 2]; 2],
    emission: [[f64; 3]; 2],
    observed: Vec<(u64, usize)>,
    marginals: Vec<f64>,
    expected_loss: Vec<Option<f64>>,
}

#[test]
fn the_papers_figures_are_reproduced() {
    let Some(path) = skip::shared_data("paper-policy.golden.json") else { return };
    let cases: Vec<Case> = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    assert!(!cases.is_empty());
    for case in cases {
        let transitions = Transitions::from_fn(|from, to| case.transition[from][to]);
        let dynamics =
            Arc::new(Dynamics::new(case.initial.into(), transitions, Seconds(0.04), [false, true]));
        let outcomes = [0, 1, 2].map(|bin| PerState::from(case.emission.map(|label| label[bin])));
        let objective =
            Objective { outcomes: outcomes.into(), loss: Loss::CrossEntropy, precision: Precision::EXACT };
        let mut planner =
            Planner::new(dynamics, Axis::even(FrameCount(case.frames), Seconds(0.04)), objective);
        for (frame, bin) in case.observed {
            planner.record(FrameIndex(frame), Evidence::Seen(outcomes[bin]));
        }

        let frames = || (0..case.frames).map(FrameIndex);
        let loss: f64 =
            frames().map(|frame| Loss::CrossEntropy.expected(planner.chain().probability(frame))).sum();
        for ((frame, marginal), expected) in frames().zip(case.marginals).zip(&case.expected_loss) {
            assert!((planner.chain().probability(frame) - marginal).abs() < 1e-9);
            assert!(expected.is_none_or(|expected| {
                ((loss - planner.gain(frame)) / case.frames as f64 - expected).abs() < 1e-9
            }));
        }
        let least = case.expected_loss.iter().flatten().copied().reduce(f64::min);
        let chosen = planner.best().map(|offer| case.expected_loss[offer.frame.0 as usize].unwrap());
        assert!(chosen == least || chosen.unwrap() - least.unwrap() < 1e-9);
    }
}
