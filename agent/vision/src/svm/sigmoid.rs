use std::ops::Range;

use serde::{Deserialize, Serialize};

/// Margins that said nothing of held-out labels give nearly one probability, but are never turned over.
const SLOPES: Range<f64> = 0.01..100.0;
const OFFSETS: Range<f64> = -1000.0..1000.0;

/// Platt's, from a margin to a probability.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Sigmoid {
    slope: f64,
    offset: f64,
}

impl Sigmoid {
    /// The likeliest, for labels and held-out margins. `prior_odds` are those of all frames, of which these are a sample.
    pub fn fit(examples: &[(bool, f64)], prior_odds: f64) -> Self {
        let [with, without] =
            [true, false].map(|label| examples.iter().filter(|it| it.0 == label).count() as f64);
        // Not 1 and 0, or labels that are told apart perfectly would have no likeliest slope.
        let target = |label| if label { (with + 1.0) / (with + 2.0) } else { 1.0 / (without + 2.0) };
        let errors = |it: Self| {
            let error = move |(label, margin): &(bool, f64)| {
                1.0 / (1.0 + (-it.logit(*margin)).exp()) - target(*label)
            };
            examples.iter().map(move |example| (error(example), example.1))
        };
        // The loss is convex, so each of its two derivatives rises through zero once.
        let best_with = |slope| {
            let offset = root(OFFSETS, |offset| errors(Self { slope, offset }).map(|(error, _)| error).sum());
            Self { slope, offset }
        };
        let best =
            best_with(root(SLOPES, |slope| errors(best_with(slope)).map(|(error, by)| error * by).sum()));
        Self { offset: best.offset + (prior_odds * without / with).ln(), ..best }
    }

    pub fn logit(self, margin: f64) -> f64 {
        self.slope * margin + self.offset
    }
}

fn root(range: Range<f64>, rising: impl Fn(f64) -> f64) -> f64 {
    let halve = |Range { start, end }: Range<f64>, _| {
        let middle = start.midpoint(end);
        if rising(middle) < 0.0 { middle..end } else { start..middle }
    };
    (0..32).fold(range, halve).start
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn the_sigmoid_that_made_the_labels_is_found_from_a_lopsided_sample_and_none_falls() {
        let mut random = StdRng::seed_from_u64(2);
        let frames: Vec<(bool, f64)> = (0..20_000)
            .map(|_| random.random_range(-2.0..2.0_f64))
            .collect::<Vec<_>>()
            .into_iter()
            .map(|margin| (random.random_bool(1.0 / (1.0 + (3.0 - 2.0 * margin).exp())), margin))
            .collect();
        let (with, without): (Vec<_>, Vec<_>) = frames.iter().partition(|frame| frame.0);
        let mut sample = [&with[..1500], &without[..1500]].concat();
        let Sigmoid { slope, offset } = Sigmoid::fit(&sample, with.len() as f64 / without.len() as f64);
        assert!((slope - 2.0).abs() < 0.15 && (offset + 3.0).abs() < 0.15, "{slope} {offset}");

        sample.iter_mut().for_each(|example| example.0 ^= true);
        let useless = Sigmoid::fit(&sample, 1.0);
        assert!(useless.slope > 0.0 && useless.logit(2.0).abs() < 0.05, "{useless:?}");
    }
}
