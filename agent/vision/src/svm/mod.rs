//! A support vector machine on several sets of features, as in section 2.4 of the MediaMill paper.

mod distance;
mod machine;
mod sigmoid;

use std::fmt;

use serde::{Deserialize, Serialize};

use distance::Gallery;
pub use distance::{Distances, Signature};
pub use machine::{Gram, Machine};
pub use sigmoid::Sigmoid;

use crate::{Backend, Codebook, Network, VisionError, side_by_side};

/// One way of describing a picture.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FeatureSet {
    /// A histogram of words over the pyramid, compared by chi-squared distance.
    Words(Codebook),
    /// An embedding, compared by squared distance, since chi-squared is not defined for negative numbers.
    Embedding(Network),
}

impl FeatureSet {
    /// The distance beyond which a picture is unlike an example, from the `mean` distance between examples. It is at
    /// least what another light does to one camera's pictures, and less than what lies between unrelated ones.
    pub fn reach(&self, mean: f32) -> f32 {
        match self {
            // The few words of a picture's corners make its neighbours in time nearly as far as any other picture.
            Self::Words(_) => (0.8 * mean).max(0.4),
            Self::Embedding(Network::Resnet18) => mean.clamp(0.3, 0.44),
            Self::Embedding(Network::Siglip) => mean.clamp(0.14, 0.32),
        }
    }
}

impl fmt::Display for FeatureSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Words(book) => book.fmt(f),
            Self::Embedding(network) => network.fmt(f),
        }
    }
}

/// A feature set's term in the kernel, which is exp(-the sum of weight x distance).
#[derive(Clone, Serialize, Deserialize)]
pub struct Term {
    pub set: FeatureSet,
    pub weight: f32,
    pub examples: Vec<Signature>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Svm {
    terms: Vec<Term>,
    machine: Machine,
    sigmoid: Sigmoid,
    /// The kernel at every term's reach. It is 0 before format 3, so that nothing is strange.
    #[serde(default)]
    strange_below: f32,
}

impl Svm {
    /// It keeps only the examples that are support vectors. `means` are each term's mean distance between examples.
    pub fn new(mut terms: Vec<Term>, means: &[f32], mut machine: Machine, sigmoid: Sigmoid) -> Self {
        let reach: f32 =
            terms.iter().zip(means).map(|(term, mean)| term.weight * term.set.reach(*mean)).sum();
        for term in &mut terms {
            let mut coefficients = machine.coefficients.iter();
            term.examples.retain(|_| coefficients.next() != Some(&0.0));
        }
        machine.coefficients.retain(|coefficient| *coefficient != 0.0);
        Self { terms, machine, sigmoid, strange_below: (-reach).exp().max(f32::MIN_POSITIVE) }
    }

    pub fn terms(&self) -> &[Term] {
        &self.terms
    }

    /// Of the probability, from a picture's row of the kernel.
    pub fn logit(&self, row: &[f32]) -> f64 {
        self.sigmoid.logit(self.machine.margin(row))
    }

    /// Whether a picture is so far from every support vector that its margin says nothing about it.
    pub fn is_strange(&self, row: &[f32]) -> bool {
        row.iter().all(|value| *value < self.strange_below)
    }

    /// Whether it can be used without a panic or a NaN, which matters for one that was read from a file.
    pub fn is_sound(&self) -> bool {
        let support = self.machine.coefficients.len();
        let is_sound = |Term { set, weight, examples }: &Term| {
            let (is_sound, length) = match set {
                FeatureSet::Words(book) => (book.is_sound(), book.length()),
                FeatureSet::Embedding(network) => (true, network.channels()),
            };
            is_sound
                && (0.0..f32::INFINITY).contains(weight)
                && examples.len() == support
                && examples.iter().all(|example| example.length() == length)
        };
        support > 0
            && !self.terms.is_empty()
            && self.terms.iter().all(is_sound)
            && self.logit(&vec![1.0; support]).is_finite()
    }
}

/// Some terms' examples on a device. Its calls block.
pub struct Kernel(Vec<(Gallery, f32)>);

impl Kernel {
    pub fn load(terms: &[Term], backend: Backend) -> Result<Self, VisionError> {
        let load = |term: &Term| Ok((Gallery::new(&term.set, &term.examples, backend), term.weight));
        side_by_side(terms.iter().collect(), load).map(Self)
    }

    /// Between a picture, which has a signature for each term, and each example.
    pub fn row(&self, signatures: &[Signature]) -> Result<Vec<f32>, VisionError> {
        let distances = side_by_side(self.0.iter().zip(signatures).collect(), |((gallery, weight), it)| {
            Ok((gallery.distances_to(it)?, *weight))
        })?;
        Ok(kernel(&distances.iter().map(|(distances, weight)| (&distances[..], *weight)).collect::<Vec<_>>()))
    }
}

/// From each term's distances and weight.
fn kernel(terms: &[(&[f32], f32)]) -> Vec<f32> {
    let sum = |at: usize| terms.iter().map(|(distances, weight)| weight * distances[at]).sum::<f32>();
    (0..terms[0].0.len()).map(|at| (-sum(at)).exp()).collect()
}
