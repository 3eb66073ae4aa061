//! Adapts how often the thing comes and goes to the footage at hand.

/// How long events and the lulls between them last, as powers of two times the usual.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Durations {
    events: i32,
    lulls: i32,
}

impl Durations {
    const RANGE: std::ops::RangeInclusive<i32> = -3..=10;

    /// How many times as long as usual.
    pub fn events(self) -> f64 {
        2_f64.powi(self.events)
    }

    pub fn lulls(self) -> f64 {
        2_f64.powi(self.lulls)
    }

    /// Climbs to the most probable durations. `doubt` is the prior's standard deviation, in powers of two.
    pub fn most_probable(mut self, doubt: f64, log_evidence: impl Fn(Self) -> f64) -> Self {
        let log_posterior = |durations: Self| {
            log_evidence(durations)
                - f64::from(durations.events.pow(2) + durations.lulls.pow(2)) / (2.0 * doubt * doubt)
        };
        let mut best = log_posterior(self);
        while let Some(better) =
            self.neighbours().map(|next| (log_posterior(next), next)).find(|next| next.0 > best)
        {
            (best, self) = better;
        }
        self
    }

    fn neighbours(self) -> impl Iterator<Item = Self> {
        [(1, 0), (-1, 0), (0, 1), (0, -1)]
            .map(|(events, lulls)| Self { events: self.events + events, lulls: self.lulls + lulls })
            .into_iter()
            .filter(|next| Self::RANGE.contains(&next.events) && Self::RANGE.contains(&next.lulls))
    }
}
