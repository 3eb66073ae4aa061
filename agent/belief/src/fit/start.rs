//! The shape of the default policy's chain, and the guess that fitting starts from.
//!
//! A state is a label, a regime and a stage.
//! - The *regime* is how busy the footage is. It mostly outlasts events, so each video finds its own.
//! - After the label flips, the chain passes through *young* stages, in which it hardly flips back.
//!   So durations are not geometric, and a gap shorter than most events is known to hide none.
//! - It then wanders among *levels* of score. At the lowest the scorer is wrong, and stays wrong for
//!   a while, so the same mistake is not bought twice.
//!
//! The figures here were chosen by cross-validation on the fitting halves of the benchmark's traces.

use super::baum_welch::Tables;
use super::{Sequence, quantile, sorted};
use crate::Score;
use crate::hmm::{PerState, Transitions, bracket};

pub const STATES: usize = 2 * REGIMES * STAGES;
const REGIMES: usize = 2;
const STAGES: usize = LEVELS.len() + YOUNG_STAGES;
const YOUNG_STAGES: usize = 3;

/// A part of one label's scores, by rank from 0, the most misleading, to 1.
#[derive(Clone, Copy)]
struct Band {
    centre: f64,
    width: f64,
    /// Of the time.
    share: f64,
}

const LEVELS: [Band; 3] = [
    Band { centre: 0.05, width: 0.08, share: 0.15 },
    Band { centre: 0.4, width: 0.25, share: 0.45 },
    Band { centre: 0.85, width: 0.25, share: 0.4 },
];
const YOUNG: Band = Band { centre: 0.3, width: 0.5, share: 0.05 };

/// The chance that a step draws the level afresh.
const LEVEL_CHANGE: f64 = 0.02;
/// Each regime's lulls are this many times shorter or longer than the mean, and its events the reverse.
const REGIME_CONTRAST: f64 = 4.0;
/// The chance that a flip keeps the regime.
const REGIME_KEPT: f64 = 0.85;
/// Changes of regime without a flip, for each flip.
const REGIME_DRIFT: f64 = 0.3;
/// The young stages together last as long as this quantile of a label's runs.
const YOUTH: f64 = 0.2;
/// Added to each label's flips, since footage with few of them says little about the next.
const UNSEEN_FLIPS: f64 = 3.0;
/// Each label also gets this many flips at the rate of both together, which steadies a rare label's.
const POOLED_FLIPS: f64 = 12.0;
/// The share of scores that have nothing to do with the state.
const OUTLIERS: f64 = 0.01;
/// The quantiles of each label's scores at which the emission table has a row.
const TABLE_QUANTILES: [f64; 8] = [0.005, 0.03, 0.12, 0.35, 0.65, 0.88, 0.97, 0.995];

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Level(usize),
    Young(usize),
}

#[derive(Clone, Copy)]
struct State {
    label: usize,
    regime: usize,
    stage: Stage,
}

pub fn is_positive(state: usize) -> bool {
    State::at(state).label == 1
}

impl State {
    fn at(state: usize) -> Self {
        let stage =
            (state % STAGES).checked_sub(LEVELS.len()).map_or(Stage::Level(state % STAGES), Stage::Young);
        Self { label: state / (REGIMES * STAGES), regime: state / STAGES % REGIMES, stage }
    }

    fn band(self) -> Band {
        match self.stage {
            Stage::Level(level) => LEVELS[level],
            Stage::Young(_) => YOUNG,
        }
    }
}

/// What the footage says about one label, before any hidden state.
struct Label {
    scores: Vec<f64>,
    flips_per_step: f64,
    youth_in_steps: f64,
    videos_begun: f64,
}

impl Label {
    fn of(label: bool, sequences: &[Sequence]) -> Self {
        let runs = sequences
            .iter()
            .flat_map(|sequence| sequence.chunk_by(|one, next| one.0 == next.0))
            .filter(|run| run[0].0 == label);
        let lengths = sorted(runs.map(|run| Score(run.len() as f64)));
        let flips = || {
            sequences.iter().flat_map(|sequence| sequence.windows(2)).filter(|pair| pair[0].0 != pair[1].0)
        };
        let steps: usize = sequences.iter().map(Vec::len).sum();
        let steps_per_flip = steps as f64 / (2.0 * UNSEEN_FLIPS + flips().count() as f64);
        let own_flips = flips().filter(|pair| pair[0].0 == label).count() as f64;
        let scores = sorted(sequences.iter().flatten().filter(|frame| frame.0 == label).map(|frame| frame.1));
        Self {
            flips_per_step: (UNSEEN_FLIPS + POOLED_FLIPS + own_flips)
                / (POOLED_FLIPS * steps_per_flip + scores.len() as f64),
            youth_in_steps: quantile(&lengths, YOUTH).unwrap_or(1.0),
            videos_begun: 3.0 + sequences.iter().filter(|sequence| sequence[0].0 == label).count() as f64,
            scores,
        }
    }

    /// The chance of a step from `from`, which has this label, to another state. None is zero, so
    /// that fitting can raise any of them.
    fn step(&self, from: State, to: State) -> f64 {
        const RARE: f64 = 1e-3;
        let level_share = if matches!(to.stage, Stage::Level(_)) { to.band().share } else { RARE * RARE };
        if from.label != to.label {
            let contrast = if from.regime == from.label { REGIME_CONTRAST } else { 1.0 / REGIME_CONTRAST };
            let ready = if matches!(from.stage, Stage::Level(_)) { 1.0 } else { 0.02 };
            let regime = if from.regime == to.regime { REGIME_KEPT } else { 1.0 - REGIME_KEPT };
            let stage = if to.stage == Stage::Young(0) { 0.9 } else { RARE + 0.1 * level_share };
            return (self.flips_per_step * contrast).min(0.3) * ready * regime * stage;
        }
        let ageing = (YOUNG_STAGES as f64 / self.youth_in_steps).min(0.5);
        match from.stage {
            _ if from.regime != to.regime => (REGIME_DRIFT * self.flips_per_step).min(0.05) * level_share,
            Stage::Level(_) => LEVEL_CHANGE * level_share,
            Stage::Young(age) if age + 1 == YOUNG_STAGES => ageing * level_share,
            Stage::Young(age) => ageing * if to.stage == Stage::Young(age + 1) { 1.0 } else { RARE },
        }
    }
}

/// The scores at which the emission table has a row, and the first guess.
pub(super) fn guess(sequences: &[Sequence]) -> (Vec<f64>, Tables) {
    let labels = [false, true].map(|label| Label::of(label, sequences));
    let mut scores = sorted(
        labels
            .iter()
            .flat_map(|label| TABLE_QUANTILES.iter().filter_map(|share| quantile(&label.scores, *share)))
            .map(Score),
    );
    scores.dedup();

    let mut emission = vec![PerState::<STATES>::repeat(OUTLIERS / scores.len() as f64); scores.len()];
    for (at, state) in (0..STATES).map(State::at).enumerate() {
        const RANKS: u32 = 1000;
        let band = state.band();
        let ranks = (0..RANKS).map(|rank| (f64::from(rank) + 0.5) / f64::from(RANKS));
        let weight = |rank: f64| (-0.5 * ((rank - band.centre) / band.width).powi(2)).exp();
        let total: f64 = ranks.clone().map(weight).sum();
        for rank in ranks {
            let score =
                quantile(&labels[state.label].scores, if is_positive(at) { rank } else { 1.0 - rank });
            let (below, above, share) = bracket(&scores, score.unwrap_or_default());
            emission[below][at] += (1.0 - share) * weight(rank) / total;
            emission[above][at] += share * weight(rank) / total;
        }
    }

    let mut transitions = Transitions::<STATES>::from_fn(|from, to| {
        if from == to { 0.0 } else { labels[State::at(from).label].step(State::at(from), State::at(to)) }
    });
    transitions.set_diagonal(&transitions.column_sum().map(|leaving| 1.0 - leaving));
    let initial =
        PerState::from_fn(|at, _| labels[State::at(at).label].videos_begun * State::at(at).band().share);
    (scores, Tables { initial, transitions, emission }.normalised())
}
