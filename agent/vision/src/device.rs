use std::fmt;

use libloading::Library;
use tch::{Cuda, Device, Kind, Tensor};

use crate::VisionError;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum DeviceChoice {
    /// CUDA when there is a GPU, the CPU otherwise
    #[default]
    Auto,
    Cpu,
    Cuda,
    /// CUDA with each network's kernels launched as one graph. `framesift speed` checks it
    CudaGraphs,
}

/// Where a network runs, and in what precision.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Backend {
    pub(crate) device: Device,
    pub(crate) kind: Kind,
    pub(crate) kernels: Kernels,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kernels {
    Plain,
    /// oneDNN's, with the weights laid out for them once.
    Packed,
    Graphs,
}

impl Backend {
    /// As PyTorch runs by default, which every other backend is held to.
    pub const CPU: Self = Self { device: Device::Cpu, kind: Kind::Float, kernels: Kernels::Plain };
    /// Between its embeddings and any other backend's.
    pub const LEAST_COSINE: f64 = 0.999;
    const CPU_PACKED: Self = Self { kernels: Kernels::Packed, ..Self::CPU };
    const CPU_BF16: Self = Self { kind: Kind::BFloat16, ..Self::CPU_PACKED };
    const CUDA: Self = Self { device: Device::Cuda(0), kind: Kind::Half, kernels: Kernels::Plain };
    const CUDA_GRAPHS: Self = Self { kernels: Kernels::Graphs, ..Self::CUDA };

    /// Call it before anything else of this crate, since libtorch looks for CUDA only once.
    pub fn choose(choice: DeviceChoice) -> Result<Self, VisionError> {
        if choice == DeviceChoice::Cpu {
            return Ok(Self::best_cpu());
        }
        match (keep_loaded("libcuda.so.1").map(|()| load_cuda()), choice) {
            (Ok(Ok(())), DeviceChoice::CudaGraphs) => Ok(Self::CUDA_GRAPHS),
            (Ok(Ok(())), _) => Ok(Self::CUDA),
            (Ok(Err(reason)), DeviceChoice::Auto) => {
                tracing::warn!("Using the CPU: {reason}.");
                Ok(Self::best_cpu())
            }
            (Err(_), DeviceChoice::Auto) => Ok(Self::best_cpu()),
            (Ok(Err(reason)), _) => Err(VisionError::NoCuda(reason)),
            (Err(_), _) => Err(VisionError::NoCuda("this machine has no NVIDIA driver".to_owned())),
        }
    }

    /// Every way in which its device can run a network, the quickest last. A precision that the
    /// processor would have to emulate is slower than fp32, and is not among them.
    pub fn alternatives(self) -> Vec<Self> {
        #[cfg(target_arch = "x86_64")]
        let has = [true, true, is_x86_feature_detected!("avx512bf16")];
        #[cfg(not(target_arch = "x86_64"))]
        let has = [true, false, false];
        let on_cpu = [Self::CPU, Self::CPU_PACKED, Self::CPU_BF16].into_iter().zip(has);
        if self.is_gpu() {
            vec![Self::CUDA, Self::CUDA_GRAPHS]
        } else {
            on_cpu.filter_map(|(it, has)| has.then_some(it)).collect()
        }
    }

    pub fn is_gpu(self) -> bool {
        self.device.is_cuda()
    }

    fn best_cpu() -> Self {
        Self::CPU.alternatives().pop().unwrap_or(Self::CPU)
    }

    /// A phrase is embedded once and kept, so it is worth neither a GPU nor packing the weights.
    pub(crate) fn for_text() -> Self {
        if Self::best_cpu() == Self::CPU_BF16 {
            Self { kernels: Kernels::Plain, ..Self::CPU_BF16 }
        } else {
            Self::CPU
        }
    }

    /// The same device for SIFT, whose distances are too close for fewer bits, and whose shapes vary too much for a graph.
    pub fn in_fp32(self) -> Self {
        Self { kind: Kind::Float, kernels: if self.is_gpu() { Kernels::Plain } else { self.kernels }, ..self }
    }

    pub(crate) fn place(self, tensor: &Tensor) -> Tensor {
        tensor.to_device(self.device).to_kind(self.kind)
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let precision = match self.kind {
            Kind::BFloat16 => "bf16",
            Kind::Half => "fp16",
            _ => "fp32",
        };
        let manner = match self.kernels {
            Kernels::Packed => ", packed",
            Kernels::Graphs => ", as graphs",
            Kernels::Plain => "",
        };
        write!(f, "the {} in {precision}{manner}", if self.is_gpu() { "GPU" } else { "CPU" })
    }
}

/// The program links only libtorch's CPU half, so that one binary starts everywhere.
fn load_cuda() -> Result<(), String> {
    crate::libtorch::start();
    keep_loaded("libtorch_cuda.so")
        .map_err(|reason| format!("libtorch's CUDA libraries are not installed ({reason})"))?;
    crate::bridge::avoid_cudnn_attention();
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
