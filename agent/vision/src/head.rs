//! The paper's learned part, section 4.1: a 1x1 convolution on frozen features, and the maximum over positions.

use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};
use tch::nn::{Adam, OptimizerConfig, VarStore};
use tch::{Device, Kind, Reduction, Tensor};

use crate::{Features, VisionError};

pub const EPOCHS: u64 = 100;
const BATCH: usize = 8;
const LEARNING_RATE: f64 = 1e-4;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Head {
    pub weights: Vec<f32>,
    pub bias: f32,
}

pub struct Example {
    pub features: Features,
    pub label: bool,
    /// For each head, whether it learns from this.
    pub teaches: Vec<bool>,
}

impl Head {
    /// The logit at the position where it is highest.
    pub fn score(&self, features: &Features) -> f64 {
        let logit = |position: &[f32]| {
            position.iter().zip(&self.weights).map(|(value, weight)| value * weight).sum::<f32>()
        };
        f64::from(self.bias + features.positions().map(logit).fold(f32::MIN, f32::max))
    }

    /// Binary cross entropy and Adam. Several heads learn side by side, each from its own examples,
    /// so that cross-validation takes one pass. It blocks, and the same examples give the same heads.
    pub fn train(examples: &[Example], mut on_epoch: impl FnMut()) -> Result<Vec<Self>, VisionError> {
        let Some(first) = examples.first() else { return Ok(Vec::new()) };
        let (channels, heads) = (first.features.channels as i64, first.teaches.len() as i64);

        crate::libtorch::start();
        let variables = VarStore::new(Device::Cpu);
        // Not zero, where all positions would tie for the maximum.
        let weights = variables.root().var("weights", &[heads, channels], tch::nn::Init::Const(1e-3));
        let biases = variables.root().zeros("biases", &[heads]);
        let mut adam = Adam::default().build(&variables, LEARNING_RATE)?;

        let (mut order, mut random): (Vec<&Example>, _) =
            (examples.iter().collect(), StdRng::seed_from_u64(0));
        let (mut values, mut labels, mut masks) = (Vec::new(), Vec::new(), Vec::new());
        for _ in 0..EPOCHS {
            order.shuffle(&mut random);
            for batch in order.chunks(BATCH) {
                for Example { features, label, teaches } in batch {
                    values.extend_from_slice(&features.values);
                    labels.extend(teaches.iter().map(|_| f32::from(*label)));
                    masks.extend(teaches.iter().map(|teaches| f32::from(*teaches)));
                }
                let take = |numbers: &mut Vec<f32>| {
                    Tensor::from_slice(numbers.drain(..).as_slice()).view([batch.len() as i64, -1])
                };
                let (logits, _) = take(&mut values)
                    .unflatten(1, [-1, channels])
                    .linear(&weights, Some(&biases))
                    .max_dim(1, false);
                let losses = logits.binary_cross_entropy_with_logits(
                    &take(&mut labels),
                    Some(take(&mut masks)),
                    None,
                    Reduction::Sum,
                );
                adam.backward_step(&(losses / batch.len() as f64));
            }
            on_epoch();
        }
        let head = |at: i64| {
            let weights = weights.get(at).detach().to_kind(Kind::Float).try_into()?;
            Ok(Self { weights, bias: biases.double_value(&[at]) as f32 })
        };
        (0..heads).map(head).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_head_learns_a_channel_wherever_it_fires_and_only_from_its_own_examples() {
        let example = |at: usize| {
            let label = at.is_multiple_of(2);
            let mut values = [0.0, 5.0].repeat(3);
            values[at % 3 * 2] = if label { 20.0 } else { 0.0 };
            Example { features: Features { channels: 2, values }, label, teaches: vec![true, !label] }
        };
        let examples: Vec<_> = (0..60).map(example).collect();
        let heads = Head::train(&examples, || {}).unwrap();
        assert!(examples.iter().all(|example| (heads[0].score(&example.features) > 0.0) == example.label));
        assert!(examples.iter().all(|example| heads[1].score(&example.features) < 0.0));
    }
}
