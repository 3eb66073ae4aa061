use super::PerState;

/// How scores depend on the hidden state.
///
/// It is a table at a few scores. Between them the likelihood is interpolated, so that the score
/// itself counts; to the planner they are the outcomes that a look can have.
#[derive(Clone, Debug)]
pub struct Emission<const K: usize> {
    scores: Vec<f64>,
    outcomes: Vec<PerState<K>>,
}

impl<const K: usize> Emission<K> {
    /// `scores` ascends strictly. `weights` has a row for each, in any scale for each state.
    pub fn new(scores: Vec<f64>, weights: &[PerState<K>]) -> Self {
        let totals: PerState<K> = weights.iter().sum();
        Self { scores, outcomes: weights.iter().map(|row| row.component_div(&totals)).collect() }
    }

    /// For each outcome, its probability in each state.
    pub fn outcomes(&self) -> &[PerState<K>] {
        &self.outcomes
    }

    pub fn likelihood(&self, score: f64) -> PerState<K> {
        let (below, above, share) = bracket(&self.scores, score);
        self.outcomes[below].lerp(&self.outcomes[above], share)
    }
}

/// The entries of ascending `points` around `value`, and how far it lies from the first to the second.
pub(crate) fn bracket(points: &[f64], value: f64) -> (usize, usize, f64) {
    let above = points.partition_point(|point| *point <= value);
    if above == 0 || above == points.len() {
        let nearest = above.saturating_sub(1);
        return (nearest, nearest, 0.0);
    }
    (above - 1, above, (value - points[above - 1]) / (points[above] - points[above - 1]))
}
