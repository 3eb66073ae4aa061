//! All that touches tch: ResNet-18 and SigLIP 2, from their published weights, and SIFT with its SVM.
//!
//! [`Vision`] owns one image network on threads of its own. [`embed_phrases`] runs the text tower.

mod bridge;
mod device;
mod embedding;
mod graphs;
mod head;
mod hub;
mod layers;
mod libtorch;
mod network;
mod own_model;
mod packed;
mod picture;
mod resnet;
mod sift;
mod siglip;
mod svm;
mod text;
mod threads;
mod tokens;
mod weights;
mod worker;

use std::path::PathBuf;

pub use device::{Backend, DeviceChoice};
pub use embedding::{Embedding, Features};
pub use head::{EPOCHS, Example, Head};
pub use hub::ModelFile;
pub use libtorch::put_off as put_off_libtorch;
pub use network::{FeatureKind, ImageNetwork, Network};
pub use own_model::OwnModel;
pub use packed::Packed;
pub use picture::Picture;
pub use sift::{Assignment, Codebook, Descriptor};
pub use svm::{Distances, FeatureSet, Gram, Kernel, Machine, Sigmoid, Signature, Svm, Term};
pub use text::{embed_phrases, logit_scale};
pub use threads::side_by_side;
pub use weights::Weights;
pub use worker::Vision;

#[derive(Clone, Debug, thiserror::Error)]
pub enum VisionError {
    #[error("--device cuda: {0}")]
    NoCuda(String),
    #[error("Hugging Face refused {file}: {reason}")]
    Refused { file: ModelFile, reason: String },
    #[error("cannot download {file}: {reason}")]
    Download { file: ModelFile, reason: String },
    #[error("{} is damaged ({reason}); delete it to download it again", path.display())]
    DamagedModel { path: PathBuf, reason: String },
    #[error("--model {}: {reason}", path.display())]
    UnfitModel { path: PathBuf, reason: String },
    #[error("the phrase has {0} tokens, and SigLIP takes {max}", max = siglip::TEXT_TOKENS)]
    PhraseTooLong(usize),
    #[error("the network failed: {0}")]
    Torch(String),
}

impl From<tch::TchError> for VisionError {
    fn from(error: tch::TchError) -> Self {
        Self::Torch(error.to_string())
    }
}
