//! Logistic regression with standard normal weights. It is solved for one number per observation, since there are
//! far fewer of those than features.

use nalgebra::{Cholesky, DMatrix, DVector, Dyn};

const MOST_STEPS: usize = 50;
const MOST_HALVINGS: i32 = 30;
/// A step that lowers the loss by less than this, in nats, is the last.
const SETTLED: f64 = 1e-9;

pub fn sigmoid(logit: f64) -> f64 {
    1.0 / (1.0 + (-logit).exp())
}

pub struct Observation {
    /// Its logit when all weights are zero.
    pub prior: f64,
    pub is_relevant: bool,
    /// The power to which its likelihood is raised.
    pub weight: f64,
}

impl Observation {
    fn loss(&self, shift: f64) -> f64 {
        let against = if self.is_relevant { -(self.prior + shift) } else { self.prior + shift };
        self.weight * (against.max(0.0) + (-against.abs()).exp().ln_1p())
    }

    /// How fast the loss falls as the logit rises, and its curvature.
    fn derivatives(&self, shift: f64) -> (f64, f64) {
        let chance = sigmoid(self.prior + shift);
        (self.weight * (f64::from(self.is_relevant) - chance), self.weight * chance * (1.0 - chance))
    }

    /// Its weight, as far as the logit agrees with it.
    fn agreement(&self, shift: f64) -> f64 {
        self.weight - self.derivatives(shift).0.abs()
    }
}

pub struct Posterior {
    /// A column for each observation.
    features: DMatrix<f64>,
    /// How much of each column the likeliest weights are made of.
    pulls: DVector<f64>,
    settled: Precision,
}

/// With `W` the observations' precisions and `K` the products of their features: `sqrt(W)`, and `I + sqrt(W) K sqrt(W)` factored.
struct Precision {
    roots: DVector<f64>,
    factor: Cholesky<f64, Dyn>,
}

impl Precision {
    fn new(kernel: &DMatrix<f64>, of: impl Fn(usize) -> f64) -> Self {
        let roots = DVector::from_fn(kernel.nrows(), |at, _| of(at).sqrt());
        let system = kernel
            .map_with_location(|row, column, it| f64::from(row == column) + roots[row] * it * roots[column]);
        Self { roots, factor: Cholesky::new_unchecked(system) }
    }
}

impl Posterior {
    /// Newton's method. A step is halved until it helps, since a verdict against a sure prior makes it overshoot.
    pub fn new(features: DMatrix<f64>, observations: &[Observation]) -> Self {
        let kernel = features.transpose() * &features;
        let loss = |pulls: &DVector<f64>| {
            let shifts = &kernel * pulls;
            pulls.dot(&shifts) / 2.0
                + observations.iter().zip(&shifts).map(|(it, shift)| it.loss(*shift)).sum::<f64>()
        };
        let mut pulls = DVector::zeros(observations.len());
        for _ in 0..MOST_STEPS {
            let shifts = &kernel * &pulls;
            let Precision { roots, factor } =
                Precision::new(&kernel, |at| observations[at].derivatives(shifts[at]).1);
            let wanted =
                shifts.map_with_location(|at, _, shift| observations[at].derivatives(shift).0) - &pulls;
            let step =
                &wanted - roots.component_mul(&factor.solve(&roots.component_mul(&(&kernel * &wanted))));
            let before = loss(&pulls);
            let mut tries = (0..MOST_HALVINGS).map(|halvings| &pulls + 0.5_f64.powi(halvings) * &step);
            let Some(better) = tries.find(|tried| loss(tried) < before - SETTLED) else { break };
            pulls = better;
        }
        let shifts = &kernel * &pulls;
        Self {
            settled: Precision::new(&kernel, |at| observations[at].agreement(shifts[at])),
            features,
            pulls,
        }
    }

    pub fn mean(&self) -> DVector<f64> {
        &self.features * &self.pulls
    }

    /// Of the logits of pictures with these features, a column each. An observation settles those that are like it
    /// as far as the fit agrees with it. Going by its curvature, as Laplace does, one that was expected would settle
    /// nothing, and a fixed camera's empty scene would be asked about again and again.
    pub fn covariance(&self, others: &DMatrix<f64>) -> DMatrix<f64> {
        let Precision { roots, factor } = &self.settled;
        let shared = (self.features.transpose() * others).map_with_location(|row, _, it| roots[row] * it);
        others.transpose() * others - shared.transpose() * factor.solve(&shared)
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn the_gradient_vanishes_and_the_covariance_inverts_the_precision() {
        let mut random = StdRng::seed_from_u64(0);
        for count in 0..40 {
            let features = DMatrix::from_fn(5, count, |_, _| random.random_range(-3.0..3.0));
            let observe = |_| Observation {
                prior: random.random_range(-15.0..15.0),
                is_relevant: random.random(),
                weight: random.random_range(0.0..1.0),
            };
            let observations: Vec<_> = (0..count).map(observe).collect();
            let posterior = Posterior::new(features.clone(), &observations);

            let (weights, identity) = (posterior.mean(), DMatrix::identity(5, 5));
            let (mut gradient, mut precision) = (weights.clone(), identity.clone());
            for (it, column) in observations.iter().zip(features.column_iter()) {
                let chance = sigmoid(it.prior + column.dot(&weights));
                gradient += it.weight * (chance - f64::from(it.is_relevant)) * column;
                let agreement = if it.is_relevant { chance } else { 1.0 - chance };
                precision += it.weight * agreement * column * column.transpose();
            }
            assert!(gradient.norm() < 1e-3, "{count}: {gradient}");
            assert!((posterior.covariance(&identity) * precision - &identity).norm() < 1e-6, "{count}");
        }
    }
}
