//! The features that a correction is linear in, scaled so that each of its weights is a standard normal beforehand.

use nalgebra::{DMatrix, DVector};

use super::{Candidate, Correction};

/// How far the truth is expected to lie from the prior, in logits: for a usual picture by what it shows, for
/// each logit of the prior, and for all pictures alike.
const PICTURE_DOUBT: f64 = 2.0;
const GAIN_DOUBT: f64 = 0.2;
const BIAS_DOUBT: f64 = 1.0;
/// The least squared distance of a usual picture from the mean. A fixed camera's pictures are much nearer, and to
/// magnify their differences would give weights that run wild on other footage.
const LEAST_SPREAD: f64 = 0.1;
/// This share of what goes with a high prior is taken out of an embedding. It is what a false hit has in common
/// with the true ones, which a no would otherwise count against them all.
const DISCOUNTED: f64 = 0.7;

pub struct Basis {
    /// The embedding that is usual at a prior of zero, and how it changes with the prior.
    origin: DVector<f64>,
    slope: DVector<f64>,
    scale: f64,
}

fn vector(candidate: &Candidate) -> DVector<f64> {
    DVector::from_iterator(candidate.embedding.len(), candidate.embedding.iter().map(|it| f64::from(*it)))
}

impl Basis {
    pub fn of(pool: &[Candidate]) -> Self {
        let (count, channels) = (pool.len().max(1) as f64, pool.first().map_or(0, |it| it.embedding.len()));
        let usual = pool.iter().map(|it| it.prior).sum::<f64>() / count;
        // Plus one, so that a few priors that hardly differ give no steep slope.
        let squares = 1.0 + pool.iter().map(|it| (it.prior - usual).powi(2)).sum::<f64>();
        let (mut mean, mut slope) = (DVector::zeros(channels), DVector::zeros(channels));
        for candidate in pool {
            let embedding = vector(candidate);
            mean.axpy(1.0 / count, &embedding, 1.0);
            slope.axpy(DISCOUNTED * (candidate.prior - usual) / squares, &embedding, 1.0);
        }
        let spread = (1.0 - mean.norm_squared()).max(LEAST_SPREAD);
        Self { origin: mean - usual * &slope, slope, scale: PICTURE_DOUBT / spread.sqrt() }
    }

    /// A column for each: the embedding's channels, the prior, and a constant.
    pub fn features(&self, candidates: &[Candidate]) -> DMatrix<f64> {
        let channels = self.origin.len();
        DMatrix::from_fn(channels + 2, candidates.len(), |row, column| {
            let Candidate { embedding, prior } = candidates[column];
            match row.checked_sub(channels) {
                None => self.scale * (f64::from(embedding[row]) - self.origin[row] - prior * self.slope[row]),
                Some(0) => GAIN_DOUBT * prior,
                Some(_) => BIAS_DOUBT,
            }
        })
    }

    /// It adds the features, so weighted, to the prior.
    pub fn correction(&self, weights: &DVector<f64>) -> Correction {
        let channels = self.origin.len();
        let of_channels = self.scale * weights.rows(0, channels);
        Correction {
            gain: 1.0 + GAIN_DOUBT * weights[channels] - of_channels.dot(&self.slope),
            bias: BIAS_DOUBT * weights[channels + 1] - of_channels.dot(&self.origin),
            weights: of_channels.iter().map(|weight| *weight as f32).collect(),
        }
    }
}
