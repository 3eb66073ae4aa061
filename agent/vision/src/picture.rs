use fast_image_resize::{FilterType, ResizeAlg, ResizeOptions, Resizer};
use image::RgbImage;
use tch::Tensor;

/// A picture as both networks take it: squeezed to a square, as SigLIP's own processor does.
#[derive(Clone, Debug)]
pub struct Picture(RgbImage);

impl Picture {
    pub const SIDE: u32 = 224;

    pub fn new(image: RgbImage) -> Self {
        if image.dimensions() == (Self::SIDE, Self::SIDE) {
            return Self(image);
        }
        let mut square = RgbImage::new(Self::SIDE, Self::SIDE);
        let options = ResizeOptions::new().resize_alg(ResizeAlg::Convolution(FilterType::Bilinear));
        Resizer::new().resize(&image, &mut square, &options).expect("both pictures are RGB");
        Self(square)
    }

    /// Bytes, as `[picture, row, column, channel]`.
    pub(crate) fn batch(pictures: &[Self]) -> Tensor {
        let side = i64::from(Self::SIDE);
        let each: Vec<_> =
            pictures.iter().map(|picture| Tensor::from_slice(&picture.0).view([side, side, 3])).collect();
        Tensor::stack(&each, 0)
    }
}
