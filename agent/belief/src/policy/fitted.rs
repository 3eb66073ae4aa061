//! The model for a scorer that was fitted to labelled footage.

use std::sync::Arc;

use framesift_proto::Seconds;

use super::Score;
use super::auto::Model;
use super::durations::Durations;
use crate::fit::{Fit, STATES, is_positive};
use crate::hmm::{Dynamics, Emission, PerState, Transitions, normalised};

#[derive(Clone)]
pub(super) struct Fitted {
    initial: PerState<STATES>,
    transitions: Transitions<STATES>,
    step: Seconds,
    emission: Emission<STATES>,
}

impl Fitted {
    pub fn new(Fit { step_s, auto, .. }: &Fit) -> Self {
        let weights: Vec<_> = auto.emission.iter().map(|row| PerState::from(*row)).collect();
        Self {
            initial: auto.initial.into(),
            transitions: Transitions::from_fn(|from, to| auto.transition[from][to]),
            step: *step_s,
            emission: Emission::new(auto.scores.clone(), &weights),
        }
    }
}

impl Model<STATES> for Fitted {
    const DOUBTS: &[f64] = &[1.4; 2];

    fn dynamics(&self, durations: Durations) -> Dynamics<STATES> {
        let [events, lulls] = [0, 1].map(|kind| durations.factor(kind));
        let positive: [bool; STATES] = std::array::from_fn(is_positive);
        let mut transitions = self.transitions;
        for (from, mut row) in transitions.row_iter_mut().enumerate() {
            let longer = if positive[from] { events } else { lulls };
            row.iter_mut()
                .zip(positive)
                .filter(|(_, to)| *to != positive[from])
                .for_each(|(rate, _)| *rate /= longer);
            row /= row.sum();
        }
        // Longer events make it likelier that a video starts in one. The root hedges, as clips are often cut to start so.
        let odds = (events / lulls).sqrt();
        let initial = self
            .initial
            .component_mul(&PerState::from(positive.map(|positive| if positive { odds } else { 1.0 })));
        Dynamics::new(normalised(initial), transitions, self.step, positive)
    }

    fn outcomes(&self) -> Arc<[PerState<STATES>]> {
        self.emission.outcomes().into()
    }

    fn likelihood(&self, _video: usize, score: Score) -> PerState<STATES> {
        self.emission.likelihood(score.0)
    }
}
