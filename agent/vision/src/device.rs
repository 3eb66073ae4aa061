use std::fmt;

use libloading::Library;
use tch::{Cuda, Device, Kind, Tensor};

use crate::{Network, VisionError};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum DeviceChoice {
    /// CUDA when there is a GPU, the CPU otherwise
    #[default]
    Auto,
    Cpu,
    Cuda,
}

/// Where a network runs, and in what precision.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Backend {
    pub(crate) device: Device,
    pub(crate) kind: Kind,
}

impl Backend {
    pub const CPU: Self = Self { device: Device::Cpu, kind: Kind::Float };
    const CPU_BF16: Self = Self { device: Device::Cpu, kind: Kind::BFloat16 };
    const CUDA: Self = Self { device: Device::Cuda(0), kind: Kind::Half };

    /// Call it before anything else of this crate: libtorch looks for CUDA only once.
    pub fn choose(choice: DeviceChoice) -> Result<Self, VisionError> {
        if choice == DeviceChoice::Cpu {
            return Ok(Self::CPU);
        }
        match (keep_loaded("libcuda.so.1").map(|()| load_cuda()), choice) {
            (Ok(Ok(())), _) => Ok(Self::CUDA),
            (Ok(Err(reason)), DeviceChoice::Cuda) => Err(VisionError::NoCuda(reason)),
            (Err(_), DeviceChoice::Cuda) => {
                Err(VisionError::NoCuda("this machine has no NVIDIA driver".to_owned()))
            }
            (Ok(Err(reason)), _) => {
                tracing::warn!("Using the CPU: {reason}.");
                Ok(Self::CPU)
            }
            (Err(_), _) => Ok(Self::CPU),
        }
    }

    /// SigLIP runs in bf16 on a processor that multiplies in it. Anywhere else that would be emulated, and slower.
    pub fn tuned_for(self, network: Network) -> Self {
        #[cfg(target_arch = "x86_64")]
        let has_bf16 = is_x86_feature_detected!("avx512bf16");
        #[cfg(not(target_arch = "x86_64"))]
        let has_bf16 = false;
        if has_bf16 && self == Self::CPU && network == Network::Siglip { Self::CPU_BF16 } else { self }
    }

    pub(crate) fn place(self, tensor: &Tensor) -> Tensor {
        tensor.to_device(self.device).to_kind(self.kind)
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.device.is_cuda() { "the GPU" } else { "the CPU" })
    }
}

/// The program links only libtorch's CPU half, so that one binary starts everywhere.
fn load_cuda() -> Result<(), String> {
    keep_loaded("libtorch_cuda.so")
        .map_err(|reason| format!("libtorch's CUDA libraries are not installed ({reason})"))?;
    if Cuda::is_available() {
        Ok(())
    } else {
        Err("the NVIDIA driver offers no GPU that CUDA 13 can use".to_owned())
    }
}

fn keep_loaded(name: &str) -> Result<(), String> {
    // SAFETY: both libraries are made to be loaded at run time, and neither is ever unloaded.
    let library = unsafe { Library::new(name) };
    library
        .map(std::mem::forget)
        .map_err(|error| std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string))
}
