//! SigLIP 2, base size, 16-pixel patches. Its two towers share one kind of encoder.

use tch::Tensor;

use crate::network::Layers;
use crate::{Backend, Picture, VisionError, Weights};

/// Every phrase is padded to this length, as in training. The padding is not masked.
pub const TEXT_TOKENS: usize = 64;
const WIDTH: i64 = 768;
const HIDDEN: i64 = 3072;
const HEADS: i64 = 12;
const DEPTH: usize = 12;
const PATCH: i64 = 16;
const GRID: i64 = Picture::SIDE as i64 / PATCH;
const VOCABULARY: i64 = 256_000;
const LAYER_NORM_EPSILON: f64 = 1e-6;

pub struct ImageTower {
    patches: Linear,
    positions: Tensor,
    encoder: Encoder,
    probe: Tensor,
    pooling: Attention,
    pooled: FeedForward,
}

impl ImageTower {
    pub fn load(weights: &Weights, backend: Backend) -> Result<Self, VisionError> {
        let model = Scope { weights, backend, path: "vision_model".to_owned() };
        let (patches, head) = (model.at("embeddings.patch_embedding"), model.at("head"));
        let packed_weights = head.get("attention.in_proj_weight", &[3 * WIDTH, WIDTH])?;
        let packed_biases = head.get("attention.in_proj_bias", &[3 * WIDTH])?;
        let [query, key, value] = [0, 1, 2].map(|part| Linear {
            weight: packed_weights.narrow(0, part * WIDTH, WIDTH),
            bias: packed_biases.narrow(0, part * WIDTH, WIDTH),
        });
        Ok(Self {
            // A convolution whose stride is its size is a linear map of each patch.
            patches: Linear {
                weight: patches.get("weight", &[WIDTH, 3, PATCH, PATCH])?.flatten(1, 3),
                bias: patches.get("bias", &[WIDTH])?,
            },
            positions: model.get("embeddings.position_embedding.weight", &[GRID * GRID, WIDTH])?,
            encoder: Encoder::load(&model, "post_layernorm")?,
            probe: head.get("probe", &[1, 1, WIDTH])?,
            pooling: Attention {
                query,
                key,
                value,
                output: head.linear("attention.out_proj", WIDTH, WIDTH)?,
            },
            pooled: FeedForward::load(&head, "layernorm")?,
        })
    }
}

impl Layers for ImageTower {
    fn forward(&self, pixels: &Tensor) -> Tensor {
        let pictures = pixels.size()[0];
        let grid = (pixels * 2.0 - 1.0).view([pictures, GRID, PATCH, GRID, PATCH, 3]);
        let patches = grid.permute([0, 1, 3, 5, 2, 4]).reshape([pictures, GRID * GRID, -1]);
        let encoded = self.encoder.apply(self.patches.apply(&patches) + &self.positions);
        self.pooled.apply(self.pooling.apply(&self.probe.expand([pictures, 1, WIDTH], false), &encoded))
    }
}

/// On the CPU only: it runs once for a phrase, and its table of tokens is 786 MB of which a few rows are read.
pub struct TextLayers {
    tokens: Tensor,
    positions: Tensor,
    encoder: Encoder,
    head: Linear,
}

impl TextLayers {
    pub fn load(weights: &Weights) -> Result<Self, VisionError> {
        let model = Scope { weights, backend: Backend::CPU, path: "text_model".to_owned() };
        Ok(Self {
            tokens: model.get("embeddings.token_embedding.weight", &[VOCABULARY, WIDTH])?,
            positions: model.get("embeddings.position_embedding.weight", &[TEXT_TOKENS as i64, WIDTH])?,
            encoder: Encoder::load(&model, "final_layer_norm")?,
            head: model.linear("head", WIDTH, WIDTH)?,
        })
    }

    /// From `[phrase, token]` to `[phrase, 1, channel]`.
    pub fn forward(&self, tokens: &Tensor) -> Tensor {
        let encoded =
            self.encoder.apply(Tensor::embedding(&self.tokens, tokens, -1, false, false) + &self.positions);
        self.head.apply(&encoded.narrow(1, TEXT_TOKENS as i64 - 1, 1))
    }
}

struct Encoder {
    layers: Vec<(LayerNorm, Attention, FeedForward)>,
    norm: LayerNorm,
}

impl Encoder {
    fn load(model: &Scope, final_norm: &str) -> Result<Self, VisionError> {
        let layers = (0..DEPTH).map(|depth| {
            let layer = model.at(&format!("encoder.layers.{depth}"));
            let [query, key, value, output] = ["q", "k", "v", "out"]
                .map(|part| layer.linear(&format!("self_attn.{part}_proj"), WIDTH, WIDTH));
            let attention = Attention { query: query?, key: key?, value: value?, output: output? };
            Ok((layer.layer_norm("layer_norm1")?, attention, FeedForward::load(&layer, "layer_norm2")?))
        });
        Ok(Self { layers: layers.collect::<Result<_, VisionError>>()?, norm: model.layer_norm(final_norm)? })
    }

    fn apply(&self, mut tokens: Tensor) -> Tensor {
        for (norm, attention, feed_forward) in &self.layers {
            let normed = norm.apply(&tokens);
            tokens += attention.apply(&normed, &normed);
            tokens = feed_forward.apply(tokens);
        }
        self.norm.apply(&tokens)
    }
}

struct Attention {
    query: Linear,
    key: Linear,
    value: Linear,
    output: Linear,
}

impl Attention {
    fn apply(&self, asking: &Tensor, tokens: &Tensor) -> Tensor {
        let heads = |projected: Tensor| projected.unflatten(2, [HEADS, WIDTH / HEADS]).transpose(1, 2);
        let (query, key, value) =
            (heads(self.query.apply(asking)), heads(self.key.apply(tokens)), heads(self.value.apply(tokens)));
        let mixed = Tensor::scaled_dot_product_attention(
            &query,
            &key,
            &value,
            None::<Tensor>,
            0.0,
            false,
            None,
            false,
        );
        self.output.apply(&mixed.transpose(1, 2).flatten(2, 3))
    }
}

/// With its norm and its residual connection.
struct FeedForward {
    norm: LayerNorm,
    up: Linear,
    down: Linear,
}

impl FeedForward {
    fn load(layer: &Scope, norm: &str) -> Result<Self, VisionError> {
        Ok(Self {
            norm: layer.layer_norm(norm)?,
            up: layer.linear("mlp.fc1", WIDTH, HIDDEN)?,
            down: layer.linear("mlp.fc2", HIDDEN, WIDTH)?,
        })
    }

    fn apply(&self, tokens: Tensor) -> Tensor {
        self.down.apply(&self.up.apply(&self.norm.apply(&tokens)).gelu_("tanh")) + tokens
    }
}

struct Linear {
    weight: Tensor,
    bias: Tensor,
}

impl Linear {
    fn apply(&self, input: &Tensor) -> Tensor {
        input.linear(&self.weight, Some(&self.bias))
    }
}

struct LayerNorm {
    weight: Tensor,
    bias: Tensor,
}

impl LayerNorm {
    fn apply(&self, input: &Tensor) -> Tensor {
        input.layer_norm([WIDTH], Some(&self.weight), Some(&self.bias), LAYER_NORM_EPSILON, false)
    }
}

/// The parameters whose names start with `path`.
struct Scope<'a> {
    weights: &'a Weights,
    backend: Backend,
    path: String,
}

impl Scope<'_> {
    fn at(&self, name: &str) -> Self {
        Self { path: format!("{}.{name}", self.path), ..*self }
    }

    fn get(&self, name: &str, shape: &[i64]) -> Result<Tensor, VisionError> {
        Ok(self.backend.place(&self.weights.get(&self.at(name).path, shape)?))
    }

    fn linear(&self, name: &str, inputs: i64, outputs: i64) -> Result<Linear, VisionError> {
        Ok(Linear {
            weight: self.at(name).get("weight", &[outputs, inputs])?,
            bias: self.at(name).get("bias", &[outputs])?,
        })
    }

    fn layer_norm(&self, name: &str) -> Result<LayerNorm, VisionError> {
        Ok(LayerNorm {
            weight: self.at(name).get("weight", &[WIDTH])?,
            bias: self.at(name).get("bias", &[WIDTH])?,
        })
    }
}
