use fast_image_resize::{FilterType, ResizeAlg, ResizeOptions, Resizer};
use image::RgbImage;
use tch::{Device, Kind, Tensor};

use crate::Backend;

/// A picture of the size that a network takes.
#[derive(Clone, Debug)]
pub struct Picture(RgbImage);

impl Picture {
    pub const SIDE: u32 = 224;
    /// SigLIP tells one thing as well from 121 patches as from 196. From 81 it is a little worse, and from 49 useless.
    pub const SMALL_SIDE: u32 = 176;

    /// Squeezed to a square, as SigLIP's own processor does.
    pub fn new(image: RgbImage) -> Self {
        Self::sized(image, Self::SIDE, Self::SIDE)
    }

    pub fn sized(image: RgbImage, width: u32, height: u32) -> Self {
        Self(if image.dimensions() == (width, height) { image } else { resized(&image, width, height) })
    }

    /// In its true shape of `width` by `height`, on grey. A crop scores higher so than squeezed.
    pub fn framed(image: &RgbImage, width: u32, height: u32, side: u32) -> Self {
        let [width, height] = [width, height].map(|length| (length * side).div_ceil(width.max(height)));
        let mut square = RgbImage::from_pixel(side, side, [128; 3].into());
        let [x, y] = [width, height].map(|length| i64::from(side - length) / 2);
        image::imageops::replace(&mut square, &resized(image, width, height), x, y);
        Self(square)
    }

    pub fn image(&self) -> &RgbImage {
        &self.0
    }

    /// Rows, columns and channels.
    pub(crate) fn shape(&self) -> [i64; 3] {
        [self.0.height().into(), self.0.width().into(), 3]
    }

    /// From 0 to 1, as `[colour, row, column]`.
    pub(crate) fn planes(&self, backend: Backend) -> Tensor {
        backend.place(&Tensor::from_slice(&self.0).view(self.shape())).permute([2, 0, 1]).contiguous() / 255.0
    }

    /// Copies pictures of one shape to the start of `batch`, which is bytes on the CPU, and contiguous.
    pub(crate) fn fill(batch: &mut Tensor, pictures: &[Self]) {
        assert!(batch.kind() == Kind::Uint8 && batch.device() == Device::Cpu && batch.is_contiguous());
        // SAFETY: so many bytes lie at that address, and the tensor is borrowed mutably.
        let bytes = unsafe { std::slice::from_raw_parts_mut(batch.data_ptr().cast::<u8>(), batch.numel()) };
        bytes
            .chunks_exact_mut(pictures[0].0.len())
            .zip(pictures)
            .for_each(|(room, picture)| room.copy_from_slice(&picture.0));
    }
}

fn resized(image: &RgbImage, width: u32, height: u32) -> RgbImage {
    // Bilinear is SigLIP's own, but blurs what it enlarges.
    let is_enlarged = image.width() * image.height() < width * height;
    let filter = if is_enlarged { FilterType::CatmullRom } else { FilterType::Bilinear };
    let mut resized = RgbImage::new(width, height);
    let options = ResizeOptions::new().resize_alg(ResizeAlg::Convolution(filter));
    Resizer::new().resize(image, &mut resized, &options).expect("both pictures are RGB");
    resized
}
