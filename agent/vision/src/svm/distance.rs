//! How far apart pictures are, by one set of features.

use serde::{Deserialize, Serialize};
use tch::{Device, Kind, Tensor};

use super::FeatureSet;
use crate::packed::Packed;
use crate::{Backend, VisionError};

/// So many numbers stay in the processor's cache from one pass to the next.
const NUMBERS_AT_ONCE: i64 = 100_000;
/// Pictures that are all alike differ by rounding, which must not be blown up.
const LEAST_MEAN: f32 = 1e-3;

/// A picture's histogram or embedding, a signed byte to each number. The bytes are square roots, since chi-squared
/// heeds small counts. The scale is lost, as both distances would drop it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Signature(Packed);

impl Signature {
    pub fn new(values: &[f32]) -> Self {
        let largest = values.iter().fold(f32::MIN_POSITIVE, |largest, value| value.abs().max(largest));
        let byte = |value: &f32| (127.0 * (value.abs() / largest).sqrt()).copysign(*value).round() as i8;
        Self(Packed(values.iter().map(|value| byte(value).cast_unsigned()).collect()))
    }

    pub(super) fn length(&self) -> usize {
        self.0.0.len()
    }
}

/// Signatures on a device, in the form that is quickest to compare.
pub struct Gallery {
    is_histogram: bool,
    /// Embeddings of length 1, or the reciprocals of histograms whose sum is 1.
    rows: Tensor,
    /// 1 for each row, or 0 if it is of a picture without points.
    sizes: Tensor,
}

// SAFETY: its tensors are only read once it is made, which libtorch allows from many threads.
unsafe impl Sync for Gallery {}

impl Gallery {
    pub fn new(set: &FeatureSet, signatures: &[Signature], backend: Backend) -> Self {
        Self::on(backend.device, matches!(set, FeatureSet::Words(_)), signatures)
    }

    fn on(device: Device, is_histogram: bool, signatures: &[Signature]) -> Self {
        let bytes: Vec<_> = signatures.iter().map(|it| Tensor::from_slice(&it.0.0)).collect();
        let mut rows = Tensor::stack(&bytes, 0).view_dtype(Kind::Int8).to_device(device).to_kind(Kind::Float);
        rows *= if is_histogram { rows.shallow_clone() } else { rows.abs() };
        let norms = rows.linalg_norm(if is_histogram { 1 } else { 2 }, [1].as_slice(), true, Kind::Float);
        rows /= norms.clamp_min(1);
        let sizes = norms.sign().squeeze_dim(1);
        Self { is_histogram, rows: if is_histogram { rows.reciprocal_() } else { rows }, sizes }
    }

    pub fn distances_to(&self, signature: &Signature) -> Result<Vec<f32>, VisionError> {
        let other = Self::on(self.rows.device(), self.is_histogram, std::slice::from_ref(signature));
        self.distances(self.rows.size()[0], &other, 0)
    }

    /// From its first so many rows to one of another's.
    fn distances(&self, count: i64, other: &Self, at: i64) -> Result<Vec<f32>, VisionError> {
        let (rows, row) = (self.rows.narrow(0, 0, count), other.rows.get(at));
        let shared = if self.is_histogram {
            // (x - y)² / (x + y) is x + y - 4 / (1/x + 1/y), which takes half the passes, and is right at zero.
            let at_once =
                if rows.device().is_cuda() { count } else { (NUMBERS_AT_ONCE / row.size()[0]).max(1) };
            let sums = |some: &Tensor| (some + &row).reciprocal_().sum_dim_intlist(1, false, Kind::Float);
            Tensor::cat(&rows.split(at_once, 0).iter().map(sums).collect::<Vec<_>>(), 0) * 4.0
        } else {
            rows.mv(&row) * 2.0
        };
        Ok((self.sizes.narrow(0, 0, count) + other.sizes.get(at) - shared).relu_().try_into()?)
    }
}

/// Between every two examples.
pub struct Distances {
    pub(super) examples: usize,
    pub(super) values: Vec<f32>,
    /// Divided by it, all feature sets count alike, as Zhang and others have it.
    pub mean: f32,
}

impl Distances {
    /// Of one example or more. It blocks.
    pub fn among(set: &FeatureSet, signatures: &[Signature], backend: Backend) -> Result<Self, VisionError> {
        crate::threads::guarded(|| Self::within(&Gallery::new(set, signatures, backend)))
    }

    fn within(gallery: &Gallery) -> Result<Self, VisionError> {
        let examples = gallery.rows.size()[0] as usize;
        let mut values = vec![0.0; examples * examples];
        for one in 1..examples {
            for (other, distance) in
                gallery.distances(one as i64, gallery, one as i64)?.into_iter().enumerate()
            {
                values[one * examples + other] = distance;
                values[other * examples + one] = distance;
            }
        }
        let mean = values.iter().copied().map(f64::from).sum::<f64>() / values.len() as f64;
        Ok(Self { examples, values, mean: (mean as f32).max(LEAST_MEAN) })
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{Rng, SeedableRng};

    use super::*;

    /// `draw` gives a number, and `distance` is the textbook's, on vectors divided by their `norm`.
    fn check(
        is_histogram: bool,
        draw: fn(f32) -> f32,
        norm: fn(&[f32]) -> f32,
        distance: fn(f32, f32) -> f32,
    ) {
        let mut random = StdRng::seed_from_u64(1);
        // Long enough to be compared in several pieces. The last is of a picture without points.
        let mut vectors: Vec<Vec<f32>> =
            (0..6).map(|_| (0..32_000).map(|_| draw(random.random())).collect()).collect();
        vectors.push(vec![0.0; 32_000]);
        let signatures: Vec<_> = vectors.iter().map(|vector| Signature::new(vector)).collect();
        let gallery = Gallery::on(Device::Cpu, is_histogram, &signatures);
        let all = Distances::within(&gallery).unwrap();
        for (at, one) in vectors.iter().enumerate() {
            let alone = gallery.distances_to(&signatures[at]).unwrap();
            for (other, (alone, among)) in vectors.iter().zip(alone.iter().zip(&all.values[at * 7..])) {
                let [x_norm, y_norm] = [one, other].map(|vector| norm(vector).max(1e-9));
                let exact: f32 = one.iter().zip(other).map(|(x, y)| distance(x / x_norm, y / y_norm)).sum();
                assert!(
                    (alone - exact).abs() < 2e-3 && (among - exact).abs() < 2e-3,
                    "{alone} {among} {exact}"
                );
            }
        }
    }

    #[test]
    fn histograms_are_a_chi_squared_apart() {
        let chi_squared = |x: f32, y: f32| if x + y > 0.0 { (x - y).powi(2) / (x + y) } else { 0.0 };
        check(true, |share| (60.0 * share.powi(9)).floor(), |counts| counts.iter().sum(), chi_squared);
    }

    #[test]
    fn embeddings_are_a_squared_distance_apart() {
        let length = |values: &[f32]| values.iter().map(|value| value * value).sum::<f32>().sqrt();
        check(false, |share| share - 0.3, length, |x, y| (x - y).powi(2));
    }
}
