//! libsvm, on a kernel that is computed beforehand.

use std::ffi::{c_char, c_int};
use std::sync::Once;

use libsvm_sys as libsvm;
use serde::{Deserialize, Serialize};

use super::Distances;

/// libsvm's own default.
const TOLERANCE: f64 = 1e-3;
const CACHE_MB: f64 = 20.0;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Machine {
    /// For each example. Only a support vector's is not 0.
    pub(super) coefficients: Vec<f32>,
    bias: f32,
}

impl Machine {
    /// From a picture's row of the kernel. It is positive where the concept is thought to be present.
    pub fn margin(&self, row: &[f32]) -> f64 {
        let terms = self.coefficients.iter().zip(row).map(|(coefficient, value)| coefficient * value);
        terms.chain([self.bias]).map(f64::from).sum()
    }
}

/// The kernel between every two examples.
pub struct Gram {
    examples: usize,
    values: Vec<f32>,
    /// The same as libsvm takes it: each row starts with its own number, from 1, and ends with an index of -1.
    nodes: Vec<libsvm::svm_node>,
}

impl Gram {
    /// From each term's distances and weight.
    pub fn new(terms: &[(&Distances, f32)]) -> Self {
        let values: Vec<_> =
            terms.iter().map(|(distances, weight)| (&distances.values[..], *weight)).collect();
        let (examples, values) = (terms[0].0.examples, super::kernel(&values));
        let mut nodes = Vec::with_capacity(examples * (examples + 2));
        for (number, row) in (1_u32..).zip(values.chunks(examples)) {
            let row = std::iter::once(f64::from(number)).chain(row.iter().copied().map(f64::from));
            nodes.extend(
                (0..).zip(row).chain([(-1, 0.0)]).map(|(index, value)| libsvm::svm_node { index, value }),
            );
        }
        Self { examples, values, nodes }
    }

    pub fn row(&self, example: usize) -> &[f32] {
        &self.values[example * self.examples..][..self.examples]
    }

    /// From the examples that have a label. Each label weighs as much as the other, however rare it is.
    pub fn train(&self, labels: &[Option<bool>], cost: f64) -> Machine {
        assert_eq!(labels.len(), self.examples);
        let taught: Vec<(usize, bool)> =
            (0..).zip(labels).filter_map(|(at, label)| Some((at, (*label)?))).collect();
        let counts = [true, false].map(|label| taught.iter().filter(|example| example.1 == label).count());
        let mut machine = Machine { coefficients: vec![0.0; self.examples], bias: 0.0 };
        if counts.contains(&0) {
            return Machine { bias: if counts[0] > 0 { 1.0 } else { -1.0 }, ..machine };
        }

        let row = |at: usize| self.nodes[at * (self.examples + 2)..].as_ptr().cast_mut();
        let (mut x, mut y): (Vec<_>, Vec<_>) =
            taught.iter().map(|(at, label)| (row(*at), if *label { 1.0 } else { -1.0 })).unzip();
        let problem = libsvm::svm_problem { l: taught.len() as c_int, y: y.as_mut_ptr(), x: x.as_mut_ptr() };
        let (mut signs, mut weights) =
            ([1, -1], counts.map(|count| taught.len() as f64 / (2 * count) as f64));
        let parameters = libsvm::svm_parameter {
            svm_type: libsvm::C_SVC as c_int,
            kernel_type: libsvm::PRECOMPUTED as c_int,
            C: cost,
            nr_weight: 2,
            weight_label: signs.as_mut_ptr(),
            weight: weights.as_mut_ptr(),
            cache_size: CACHE_MB,
            eps: TOLERANCE,
            shrinking: 1,
            // Its own probabilities come from random folds, in which a frame's neighbours give it away.
            probability: 0,
            degree: 0,
            gamma: 0.0,
            coef0: 0.0,
            nu: 0.0,
            p: 0.0,
        };
        silence();
        // SAFETY: libsvm only reads the problem, which outlives the model. A model of two classes has one `rho`,
        // and `l` of both coefficients and indices. With labels of 1 and -1 it always takes 1 as the first.
        unsafe {
            let mut model = libsvm::svm_train(&problem, &parameters);
            let libsvm::svm_model { l, sv_coef, sv_indices, rho, .. } = *model;
            for at in 0..l as usize {
                machine.coefficients[taught[*sv_indices.add(at) as usize - 1].0] = *(*sv_coef).add(at) as f32;
            }
            machine.bias = -*rho as f32;
            libsvm::svm_free_and_destroy_model(&mut model);
        }
        machine
    }
}

/// libsvm would print its progress among the results.
fn silence() {
    extern "C" fn ignore(_: *const c_char) {}
    static SILENCED: Once = Once::new();
    // SAFETY: it sets a global, once, before any thread trains.
    SILENCED.call_once(|| unsafe { libsvm::svm_set_print_string_function(Some(ignore)) });
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The figures are from scikit-learn's `SVC(C=2, gamma=0.5, class_weight="balanced")` on the same points.
    #[test]
    fn margins_match_scikit_learn_and_owe_nothing_to_examples_without_a_label() {
        let places = [0.0_f32, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 3.2, 4.0, 9.0, 1.2];
        let labels = [0, 0, 0, 0, 0, 1, 0, 1, 1, 0].map(|label| Some(label == 1));
        let values = places.iter().flat_map(|one| places.map(|other| (one - other).powi(2))).collect();
        let gram = Gram::new(&[(&Distances { examples: places.len(), values, mean: 1.0 }, 0.5)]);
        let machine = gram.train(&[&labels[..], &[None]].concat(), 2.0);
        let expected = [-1.0, -1.241, -1.306, -1.0, -0.335, 0.399, 0.894, 1.0, 1.0, -1.0, -1.234];
        for (at, expected) in expected.into_iter().enumerate() {
            assert!((machine.margin(gram.row(at)) - expected).abs() < 5e-3, "{at}: {machine:?}");
        }
        assert_eq!(gram.train(&[Some(true); 11], 2.0).margin(gram.row(0)), 1.0);
    }
}
