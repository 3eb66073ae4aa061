//! A user's TorchScript module, from a batch of RGB pictures to a probability for each.

use std::path::{Path, PathBuf};

use image::RgbImage;
use tch::{CModule, IValue, Kind, TchError, Tensor};

use crate::device::Kernels;
use crate::network::Layers;
use crate::{Backend, ImageNetwork, Picture, VisionError};

const SIDES: std::ops::RangeInclusive<i64> = 8..=2048;

/// A detector takes about 2 GB for a batch of this many.
const BATCH_PIXELS: i64 = 4_000_000;
/// A sum of probabilities may pass 1 by its rounding.
const PROBABILITIES: std::ops::RangeInclusive<f32> = -0.01..=1.01;

pub struct OwnModel {
    pub network: ImageNetwork,
    /// Width and height.
    pub size: (u32, u32),
}

struct Module {
    module: CModule,
    path: PathBuf,
}

impl OwnModel {
    /// It is tried on a blank picture, so that what is wrong with it shows now. Without a `size` it
    /// is asked for its `input_size()`, and without that it gets the built-in networks'.
    pub fn load(path: &Path, size: Option<(u32, u32)>, backend: Backend) -> Result<Self, VisionError> {
        let unfit = |reason: String| VisionError::UnfitModel { path: path.to_owned(), reason };
        std::fs::File::open(path).map_err(|error| unfit(error.to_string()))?;
        crate::libtorch::start();
        let mut module = CModule::load_on_device(path, backend.device).map_err(|error| {
            unfit(if error.to_string().contains("torchvision::") {
                "it needs torchvision's own operators, which are not here; take the scores from before its NMS".to_owned()
            } else {
                format!("it is not TorchScript that libtorch can run; save it with torch.jit.save ({})", gist(&error))
            })
        })?;
        module.f_set_eval()?;
        let [height, width] = match (size, module.method_is::<IValue>("input_size", &[])) {
            (Some((width, height)), _) => [height, width].map(i64::from),
            (None, Err(error)) if error.to_string().contains("is not defined") => {
                tracing::info!(
                    "The model has no input_size(), so it gets {0}x{0} pictures; --model-size changes that.",
                    Picture::SIDE
                );
                [Picture::SIDE.into(); 2]
            }
            (None, Err(error)) => return Err(unfit(format!("its input_size() fails: {}", gist(&error)))),
            (None, Ok(stated)) => {
                pair(stated).ok_or_else(|| unfit("its input_size() is not [height, width]".to_owned()))?
            }
        };
        if !(SIDES.contains(&width) && SIDES.contains(&height)) {
            return Err(unfit(format!(
                "an input of {width}x{height} is outside {} to {} pixels a side",
                SIDES.start(),
                SIDES.end()
            )));
        }

        // A module that was saved in half precision wants its pictures so.
        let parameters = module.named_parameters()?;
        let kind =
            parameters.iter().find(|(_, it)| it.is_floating_point()).map_or(Kind::Float, |(_, it)| it.kind());
        let (size, backend) =
            ((width as u32, height as u32), Backend { kind, kernels: Kernels::Plain, ..backend });
        let layers = Box::new(Module { module, path: path.to_owned() });
        let mut network = ImageNetwork { layers, backend, own_batch: Some(1) };
        let blank = Picture::sized(RgbImage::from_pixel(size.0, size.1, [128; 3].into()), size.0, size.1);
        network.features(std::slice::from_ref(&blank))?;
        // One that was traced may know only the batch size of its example.
        if backend.is_gpu() && network.features(&[blank.clone(), blank]).is_ok() {
            network.own_batch = Some((BATCH_PIXELS / (width * height)).max(1) as usize);
        }
        Ok(Self { network, size })
    }
}

impl Layers for Module {
    fn forward(&self, pixels: &Tensor) -> Result<Tensor, VisionError> {
        let unfit = |reason: String| VisionError::UnfitModel { path: self.path.clone(), reason };
        // The optimiser would spend seconds on the first few pictures, and again for each size of batch.
        tch::jit::f_set_graph_executor_optimize(false)?;
        let input = pixels.permute([0, 3, 1, 2]).contiguous();
        let (shape, pictures) = (input.size(), input.size()[0]);
        let output = self.module.forward_ts(&[input]);
        let advice =
            if pixels.device().is_cuda() { "; if it was made for the CPU, use --device cpu" } else { "" };
        let output = output.map_err(|error| {
            unfit(format!("it gives no tensor for pictures of shape {shape:?}: {}{advice}", gist(&error)))
        })?;
        if output.size() != [pictures] && output.size() != [pictures, 1] {
            return Err(unfit(format!(
                "for pictures of shape {shape:?} it gives shape {:?}, and not one probability each",
                output.size()
            )));
        }
        let output = output.f_to_kind(Kind::Float)?.f_reshape([pictures, 1, 1])?;
        let values: Vec<f32> = output.flatten(0, -1).try_into()?;
        match values.iter().find(|value| !PROBABILITIES.contains(*value)) {
            Some(value) => Err(unfit(format!(
                "it gives {value}, and a probability lies between 0 and 1; end it with a sigmoid"
            ))),
            None => Ok(output),
        }
    }
}

fn pair(stated: IValue) -> Option<[i64; 2]> {
    match stated {
        IValue::IntList(sides) => sides.try_into().ok(),
        IValue::Tuple(sides) => {
            if let [IValue::Int(height), IValue::Int(width)] = sides[..] {
                Some([height, width])
            } else {
                None
            }
        }
        _ => None,
    }
}

/// libtorch's message comes with the module's traceback before it, or with its own after it.
fn gist(error: &TchError) -> String {
    let text = if let TchError::Torch(text) = error { text.clone() } else { error.to_string() };
    let raised = text.lines().rev().find_map(|line| line.split_once("Error: ").map(|(_, message)| message));
    let line = raised.or(text.lines().find(|line| !line.is_empty())).unwrap_or_default();
    line[..line.floor_char_boundary(200)].to_owned()
}
