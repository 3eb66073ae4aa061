//! Adapts how long things last to the footage at hand.

const KINDS: usize = 5;
const RANGE: std::ops::RangeInclusive<i32> = -4..=10;

/// For each of a few kinds of state, how long it lasts, as a power of two times the usual. The
/// model says what the kinds are.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Durations([i32; KINDS]);

impl Durations {
    /// How many times as long as usual.
    pub fn factor(self, kind: usize) -> f64 {
        2_f64.powi(self.0[kind])
    }

    /// Climbs to the most probable durations. `doubts` has the prior's standard deviation for each
    /// kind that the model has, in powers of two.
    pub fn most_probable(mut self, doubts: &[f64], log_evidence: impl Fn(Self) -> f64) -> Self {
        let log_posterior = |durations: Self| {
            let surprise = durations
                .0
                .iter()
                .zip(doubts)
                .map(|(power, doubt)| (f64::from(*power) / doubt).powi(2) / 2.0);
            log_evidence(durations) - surprise.sum::<f64>()
        };
        let mut best = log_posterior(self);
        while let Some(better) =
            self.neighbours(doubts.len()).map(|next| (log_posterior(next), next)).find(|next| next.0 > best)
        {
            (best, self) = better;
        }
        self
    }

    fn neighbours(self, kinds: usize) -> impl Iterator<Item = Self> {
        (0..kinds).flat_map(|kind| [(kind, 1), (kind, -1)]).filter_map(move |(kind, change)| {
            let mut next = self;
            next.0[kind] += change;
            RANGE.contains(&next.0[kind]).then_some(next)
        })
    }
}
