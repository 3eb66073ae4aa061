use std::fmt;

use serde::{Deserialize, Serialize};
use tch::{Device, Kind, Tensor};

use crate::resnet::ResNet18;
use crate::siglip::ImageTower;
use crate::{Backend, Features, ModelFile, Picture, VisionError, Weights};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Network {
    /// ResNet-18: quick, and a 47 MB download
    Resnet18,
    /// SigLIP 2: knows far more, and is a 1.5 GB download
    Siglip,
}

impl Network {
    pub fn channels(self) -> usize {
        match self {
            Self::Resnet18 => 512,
            Self::Siglip => 768,
        }
    }

    pub fn weights(self) -> ModelFile {
        match self {
            Self::Resnet18 => ModelFile::RESNET_WEIGHTS,
            Self::Siglip => ModelFile::SIGLIP_WEIGHTS,
        }
    }
}

impl fmt::Display for Network {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Resnet18 => "ResNet-18",
            Self::Siglip => "SigLIP 2",
        })
    }
}

/// What a user can ask a concept to be learned from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum FeatureKind {
    /// ResNet-18: quick, and a 47 MB download
    Resnet18,
    /// SigLIP 2: knows far more, and is a 1.5 GB download
    Siglip,
    /// SIFT and four colour variants: nothing to download
    Sift,
}

impl FeatureKind {
    pub fn network(self) -> Option<Network> {
        match self {
            Self::Resnet18 => Some(Network::Resnet18),
            Self::Siglip => Some(Network::Siglip),
            Self::Sift => None,
        }
    }
}

/// From RGB in 0 to 1, as `[picture, row, column, channel]`, to `[picture, position, channel]`.
pub(crate) trait Layers: Send {
    fn forward(&self, pixels: &Tensor) -> Result<Tensor, VisionError>;
}

/// A loaded network. Its calls block.
pub struct ImageNetwork {
    pub(crate) layers: Box<dyn Layers>,
    pub(crate) backend: Backend,
    /// For a user's module, which may keep state and so runs on one thread: its largest batch.
    pub(crate) own_batch: Option<usize>,
}

// SAFETY: a network's tensors are only read once it is loaded, which libtorch allows from many threads.
// A user's module may write to its own, and is given to one thread alone.
unsafe impl Sync for ImageNetwork {}

impl ImageNetwork {
    pub fn load(network: Network, weights: &Weights, backend: Backend) -> Result<Self, VisionError> {
        crate::libtorch::start();
        let layers: Box<dyn Layers> = match network {
            Network::Resnet18 => Box::new(ResNet18::load(weights, backend)?),
            Network::Siglip => Box::new(ImageTower::load(weights, backend)?),
        };
        weights.release();
        Ok(Self { layers, backend, own_batch: None })
    }

    /// Of pictures of one shape.
    pub fn features(&self, pictures: &[Picture]) -> Result<Vec<Features>, VisionError> {
        split(&self.run(pictures)?)
    }

    pub(crate) fn run(&self, pictures: &[Picture]) -> Result<Tensor, VisionError> {
        let mut batch = Tensor::empty(
            [&[pictures.len() as i64], &pictures[0].shape()[..]].concat(),
            (Kind::Uint8, Device::Cpu),
        );
        Picture::fill(&mut batch, pictures);
        self.forward(&batch)
    }

    /// From bytes, which become numbers on the network's own device.
    pub(crate) fn forward(&self, batch: &Tensor) -> Result<Tensor, VisionError> {
        tch::no_grad(|| self.layers.forward(&(self.backend.place(batch) / 255.0)))
    }
}

/// One `Features` for each entry of `[entry, position, channel]`.
pub(crate) fn split(output: &Tensor) -> Result<Vec<Features>, VisionError> {
    let output = output.to_device(Device::Cpu).to_kind(Kind::Float);
    let (channels, entries) = (output.size()[2] as usize, output.size()[0] as usize);
    let values: Vec<f32> = output.flatten(0, -1).try_into()?;
    if !values.iter().fold(true, |all, value| all & value.is_finite()) {
        return Err(VisionError::Torch("its output is not a number".to_owned()));
    }
    Ok(values
        .chunks(values.len() / entries)
        .map(|values| Features { channels, values: values.to_vec() })
        .collect())
}
