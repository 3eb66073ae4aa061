//! SigLIP 2's text tower.

use std::path::Path;

use tch::Tensor;

use crate::siglip::{TEXT_TOKENS, TextLayers};
use crate::threads::{guarded, stopped};
use crate::{Embedding, Features, VisionError, Weights, network, tokens};

/// The factor that turns a cosine between a phrase and a picture into SigLIP's logit.
pub fn logit_scale(weights: &Weights) -> Result<f32, VisionError> {
    weights.number("logit_scale").map(f32::exp)
}

/// It blocks.
pub fn embed_phrases(
    phrases: &[String],
    weights: &Weights,
    tokenizer: &Path,
) -> Result<Vec<Embedding>, VisionError> {
    let (layers, tokens) = std::thread::scope(|scope| {
        let tokens = scope.spawn(|| tokens::of(phrases, tokenizer));
        (guarded(|| TextLayers::load(weights)), tokens.join().map_err(stopped))
    });
    let (layers, tokens) = (layers?, Tensor::from_slice(&tokens??).view([-1, TEXT_TOKENS as i64]));
    let output = tch::no_grad(|| layers.forward(&tokens))?;
    Ok(network::split(&output)?.iter().map(Features::embedding).collect())
}
