use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use memmap2::{Mmap, UncheckedAdvice};
use safetensors::tensor::{Metadata, TensorInfo};
use safetensors::{Dtype, SafeTensors};
use tch::{Device, Kind, Tensor};

use crate::VisionError;

/// A network's parameters, by name.
pub struct Weights(Source);

enum Source {
    Mapped(Mapped),
    Seeded(i64),
}

struct Mapped {
    path: PathBuf,
    table: Metadata,
    map: &'static Mmap,
    data: &'static [u8],
}

impl Mapped {
    fn bytes(&self, name: &str, shape: &[i64]) -> Result<&'static [u8], VisionError> {
        let fits = |info: &&TensorInfo| {
            info.dtype == Dtype::F32 && info.shape.iter().map(|size| *size as i64).eq(shape.iter().copied())
        };
        let info = self.table.info(name).filter(fits).ok_or_else(|| VisionError::DamagedModel {
            path: self.path.clone(),
            reason: format!("no fp32 {name} of shape {shape:?}"),
        })?;
        Ok(&self.data[info.data_offsets.0..info.data_offsets.1])
    }
}

impl Weights {
    /// Maps a safetensors file for the rest of the program, so that only what is used is read.
    pub fn map(path: &Path) -> Result<Self, VisionError> {
        let damaged = |reason: &dyn ToString| VisionError::DamagedModel {
            path: path.to_owned(),
            reason: reason.to_string(),
        };
        let file = File::open(path).map_err(|error| damaged(&error))?;
        // SAFETY: the Hugging Face cache names files by their content, and never writes to one again.
        let map: &'static Mmap =
            Box::leak(Box::new(unsafe { Mmap::map(&file) }.map_err(|error| damaged(&error))?));
        let (header_length, table) = SafeTensors::read_metadata(map).map_err(|error| damaged(&error))?;
        let data = &map[size_of::<u64>() + header_length..];
        Ok(Self(Source::Mapped(Mapped { path: path.to_owned(), table, map, data })))
    }

    /// Random parameters of a sane size, to compare devices where the real ones cannot be had.
    pub fn seeded(seed: i64) -> Self {
        Self(Source::Seeded(seed))
    }

    /// Gives back the memory of what has been read and converted. What is still in use is read again.
    pub(crate) fn release(&self) {
        if let Source::Mapped(Mapped { map, .. }) = self.0 {
            // SAFETY: the map is of a file that does not change, so its pages come back the same.
            unsafe { map.unchecked_advise(UncheckedAdvice::DontNeed) }.ok();
        }
    }

    /// A parameter that is one number. It needs no libtorch.
    pub(crate) fn number(&self, name: &str) -> Result<f32, VisionError> {
        match &self.0 {
            Source::Mapped(file) => Ok(f32::from_le_bytes(file.bytes(name, &[1])?.as_chunks().0[0])),
            Source::Seeded(_) => Ok(1.0),
        }
    }

    /// In fp32 on the CPU. It must not be written to.
    pub(crate) fn get(&self, name: &str, shape: &[i64]) -> Result<Tensor, VisionError> {
        match &self.0 {
            Source::Mapped(file) => {
                let bytes = file.bytes(name, shape)?;
                if !bytes.as_ptr().cast::<f32>().is_aligned() {
                    return Ok(Tensor::from_data_size(bytes, shape, Kind::Float));
                }
                // SAFETY: the bytes are aligned and never unmapped, and safetensors has checked
                // their length against the shape.
                let flat = unsafe {
                    Tensor::from_blob(
                        bytes.as_ptr(),
                        &[shape.iter().product()],
                        &[1],
                        Kind::Float,
                        Device::Cpu,
                    )
                };
                Ok(flat.view(shape))
            }
            Source::Seeded(seed) => {
                // All threads share libtorch's generator.
                static TURN: Mutex<()> = Mutex::new(());
                let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
                tch::manual_seed(
                    name.bytes().fold(*seed, |hash, byte| (hash * 31 + i64::from(byte)) % (1 << 31)),
                );
                let noise = Tensor::randn(shape, (Kind::Float, Device::Cpu));
                Ok(match shape {
                    [_] if name.ends_with("weight") || name.ends_with("var") => noise * 0.02 + 1.0,
                    [_] => noise * 0.02,
                    _ => noise / (shape[1..].iter().product::<i64>() as f64).sqrt(),
                })
            }
        }
    }
}
