//! Fits the default policy's chain by expectation-maximisation. Labels are known; the rest of each state is not.

use serde::{Deserialize, Serialize};

use super::start::{self, STATES, is_positive};
use super::{Sequence, is_distribution};
use crate::hmm::{Emission, PerState, Transitions, bracket, normalised};

const ROUNDS: u64 = 20;
/// The first guess counts as this many videos, and as this many steps and scores in each state. So
/// little footage gives about the guess, and much footage its own shape.
const GUESS_VIDEOS: f64 = 10.0;
const GUESS_STEPS: f64 = 600.0;
const GUESS_SCORES: f64 = 500.0;
/// Each round reads about this many scores, though never more than a third nor less than a tenth. A
/// search sees frames far apart; fitted to all, the states are spent on how neighbours resemble each other.
const SCORES_PER_ROUND: usize = 25_000;
/// Longer videos are fitted in pieces, which bounds memory.
const PIECE_STEPS: usize = 100_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FittedChain {
    pub initial: [f64; STATES],
    pub transition: [[f64; STATES]; STATES],
    /// The scores at which `emission` has a row.
    pub scores: Vec<f64>,
    pub emission: Vec<[f64; STATES]>,
}

/// Counts, or once normalised, probabilities.
pub(super) struct Tables {
    pub initial: PerState<STATES>,
    pub transitions: Transitions<STATES>,
    pub emission: Vec<PerState<STATES>>,
}

impl Tables {
    pub fn normalised(mut self) -> Self {
        self.transitions.row_iter_mut().for_each(|mut row| row /= row.sum());
        let totals: PerState<STATES> = self.emission.iter().sum();
        self.emission.iter_mut().for_each(|row| row.component_div_assign(&totals));
        Self { initial: normalised(self.initial), ..self }
    }
}

impl FittedChain {
    pub(super) fn new(sequences: &[Sequence]) -> Self {
        let (scores, guess) = start::guess(sequences);
        let prior = || Tables {
            initial: guess.initial * GUESS_VIDEOS,
            transitions: guess.transitions * GUESS_STEPS,
            emission: guess.emission.iter().map(|row| row * GUESS_SCORES).collect(),
        };
        let stride = (sequences.iter().map(Vec::len).sum::<usize>() / SCORES_PER_ROUND).clamp(3, 10) as u64;
        let model = (0..ROUNDS).fold(prior().normalised(), |model, round| {
            let mut counts = prior();
            let mut drawn = round << 40;
            for piece in sequences.iter().flat_map(|sequence| sequence.chunks(PIECE_STEPS)) {
                let thinned = piece.iter().map(|(label, score)| {
                    drawn += 1;
                    (*label, scramble(drawn).is_multiple_of(stride).then_some(score.0))
                });
                add_expected(&mut counts, &model, &scores, &thinned.collect::<Vec<_>>(), stride as f64);
            }
            counts.normalised()
        });
        Self {
            initial: model.initial.into(),
            transition: model.transitions.transpose().into(),
            scores,
            emission: model.emission.into_iter().map(Into::into).collect(),
        }
    }

    pub(super) fn is_sound(&self) -> bool {
        let of_state = |state: usize| self.emission.iter().map(|row| row[state]).collect::<Vec<_>>();
        self.transition.iter().chain([&self.initial]).all(|row| is_distribution(row))
            && (0..STATES).all(|state| is_distribution(&of_state(state)))
            && self.scores.len() == self.emission.len()
            && self.scores.is_sorted_by(|one, next| one < next)
    }
}

/// One forward-backward pass. Each score that was kept stands for `weight` of them.
fn add_expected(
    counts: &mut Tables,
    model: &Tables,
    scores: &[f64],
    frames: &[(bool, Option<f64>)],
    weight: f64,
) {
    let emission = Emission::new(scores.to_vec(), &model.emission);
    let allowed = [false, true]
        .map(|label| PerState::<STATES>::from_fn(|state, _| f64::from(is_positive(state) == label)));
    let likelihood = |(label, score): (bool, Option<f64>)| {
        let allowed = allowed[usize::from(label)];
        score.map_or(allowed, |score| emission.likelihood(score).component_mul(&allowed))
    };

    let mut predicted = model.initial;
    let forward: Vec<_> = (frames.iter())
        .map(|frame| {
            let filtered = normalised(predicted.component_mul(&likelihood(*frame)));
            predicted = model.transitions.tr_mul(&filtered);
            filtered
        })
        .collect();

    let (mut backward, mut pairs) = (PerState::<STATES>::repeat(1.0), Transitions::<STATES>::zeros());
    for (at, frame) in frames.iter().enumerate().rev() {
        let posterior = normalised(forward[at].component_mul(&backward));
        if let Some((below, above, share)) = frame.1.map(|score| bracket(scores, score)) {
            counts.emission[below] += posterior * weight * (1.0 - share);
            counts.emission[above] += posterior * weight * share;
        }
        let Some(before) = at.checked_sub(1).map(|before| &forward[before]) else {
            counts.initial += posterior;
            break;
        };
        let ahead = backward.component_mul(&likelihood(*frame));
        backward = model.transitions * ahead;
        let total = before.dot(&backward);
        pairs.ger(1.0 / total, before, &ahead, 1.0);
        backward /= total;
    }
    counts.transitions += pairs.component_mul(&model.transitions);
}

/// Scatters consecutive numbers, the same way every time.
fn scramble(number: u64) -> u64 {
    number.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 33
}
