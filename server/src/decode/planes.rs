//! Scales the 8-bit planar pictures that cameras record. swscale takes several times as long, and cannot crop.

use fast_image_resize::images::{TypedCroppedImage, TypedImage, TypedImageRef};
use fast_image_resize::pixels::U8;
use fast_image_resize::{FilterType, ResizeAlg, ResizeOptions, Resizer};
use ffmpeg_next::format::Pixel;
use ffmpeg_next::frame;
use framesift_proto::Size;
use image::{GrayImage, RgbImage};

use super::colours::Colours;

/// Left, top, width and height, as shares of the picture.
pub type Part = [f64; 4];
pub const WHOLE: Part = [0.0, 0.0, 1.0, 1.0];

pub struct Planes<'a>(&'a frame::Video);

impl<'a> Planes<'a> {
    pub fn of(picture: &'a frame::Video) -> Option<Self> {
        use Pixel::{YUV420P, YUV422P, YUV444P, YUVJ420P, YUVJ422P, YUVJ444P};
        [YUV420P, YUVJ420P, YUV422P, YUVJ422P, YUV444P, YUVJ444P]
            .contains(&picture.format())
            .then_some(Self(picture))
    }

    /// The mean of each cell. With several rows to a cell, every other one is enough.
    pub fn luma(&self, resizer: &mut Resizer, cells: Size) -> Option<GrayImage> {
        let every = if self.0.height() >= 4 * cells.height { 2 } else { 1 };
        GrayImage::from_raw(
            cells.width,
            cells.height,
            self.scaled(resizer, (0, every), WHOLE, cells, FilterType::Box)?,
        )
    }

    pub fn rgb(&self, resizer: &mut Resizer, part: Part, size: Size, colours: Colours) -> Option<RgbImage> {
        let [luma, cb, cr] =
            [0, 1, 2].map(|plane| self.scaled(resizer, (plane, 1), part, size, FilterType::Bilinear));
        let (mut rgb, to_rgb) = (RgbImage::new(size.width, size.height), colours.to_rgb());
        for (pixel, ((luma, cb), cr)) in
            rgb.as_chunks_mut().0.iter_mut().zip(luma?.into_iter().zip(cb?).zip(cr?))
        {
            *pixel = to_rgb(luma, cb, cr);
        }
        Some(rgb)
    }

    /// Of one plane, of which only the first of `every` rows is read.
    fn scaled(
        &self,
        resizer: &mut Resizer,
        (plane, every): (usize, u32),
        part: Part,
        size: Size,
        filter: FilterType,
    ) -> Option<Vec<u8>> {
        let (width, rows) = (f64::from(self.0.plane_width(plane)), self.0.plane_height(plane) / every);
        let source =
            TypedImageRef::<U8>::from_buffer(self.0.stride(plane) as u32 * every, rows, self.0.data(plane))
                .ok()?;
        let [left, top, across, down] = part;
        // The filter reaches past a crop, and must not find the padding at the end of each row.
        let source = TypedCroppedImage::from_ref(&source, 0, 0, width as u32, rows).ok()?;
        let (top, height) = (top * f64::from(rows), down * f64::from(rows));
        let options = ResizeOptions::new().resize_alg(ResizeAlg::Convolution(filter));
        let options = options.crop(
            left * width,
            top,
            (across * width).min(width - left * width),
            height.min(f64::from(rows) - top),
        );
        let mut scaled = vec![0; size.pixels() as usize];
        let mut view = TypedImage::<U8>::from_buffer(size.width, size.height, &mut scaled).ok()?;
        resizer.resize_typed(&source, &mut view, &options).ok()?;
        Some(scaled)
    }
}
