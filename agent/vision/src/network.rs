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

/// From RGB in 0 to 1, as `[picture, row, column, channel]`, to `[picture, position, channel]`.
pub(crate) trait Layers: Send {
    fn forward(&self, pixels: &Tensor) -> Tensor;
}

/// A loaded network. Its calls block.
pub struct ImageNetwork {
    layers: Box<dyn Layers>,
    backend: Backend,
}

impl ImageNetwork {
    pub fn load(network: Network, weights: &Weights, backend: Backend) -> Result<Self, VisionError> {
        let layers: Box<dyn Layers> = match network {
            Network::Resnet18 => Box::new(ResNet18::load(weights, backend)?),
            Network::Siglip => Box::new(ImageTower::load(weights, backend)?),
        };
        Ok(Self { layers, backend })
    }

    pub fn features(&self, pictures: &[Picture]) -> Result<Vec<Features>, VisionError> {
        let output =
            tch::no_grad(|| self.layers.forward(&(self.backend.place(&Picture::batch(pictures)) / 255.0)));
        split(&output)
    }
}

/// One `Features` for each entry of `[entry, position, channel]`.
pub(crate) fn split(output: &Tensor) -> Result<Vec<Features>, VisionError> {
    let output = output.to_device(Device::Cpu).to_kind(Kind::Float);
    let channels = output.size()[2] as usize;
    let features = output.unbind(0).into_iter().map(|entry| {
        let values: Vec<f32> = entry
            .flatten(0, -1)
            .try_into()
            .map_err(|error: tch::TchError| VisionError::Torch(error.to_string()))?;
        if values.iter().all(|value| value.is_finite()) {
            Ok(Features { channels, values })
        } else {
            Err(VisionError::Torch("its output is not a number".to_owned()))
        }
    });
    features.collect()
}
