//! From a decoder's picture to upright sRGB of a given size.

use fast_image_resize::Resizer;
use ffmpeg_next::format::Pixel;
use ffmpeg_next::software::scaling::{Context, Flags};
use ffmpeg_next::{ffi, frame};
use framesift_proto::{Crop, Size};
use image::metadata::Orientation;
use image::{DynamicImage, GrayImage, RgbImage};

use super::colours::Colours;
use super::planes::{self, Planes};
use super::tone;
use crate::frame_table::DecodeError;
use crate::render::{self, oriented};

#[derive(Clone, Copy, PartialEq)]
struct Recipe {
    from: (Pixel, Size, Colours),
    to: (Pixel, Size),
}

/// Keeps the scaler of the last conversion, since the next is mostly the same.
#[derive(Default)]
pub struct Converter {
    scaler: Option<(Recipe, Context)>,
    resizer: Resizer,
}

// SAFETY: a swscale context has no tie to the thread that made it, and `&mut self` keeps it to one at a time.
unsafe impl Send for Converter {}

impl Converter {
    pub fn upright_luma(
        &mut self,
        picture: &frame::Video,
        exif_orientation: u8,
        size: Size,
    ) -> Result<GrayImage, DecodeError> {
        let orientation = orientation(exif_orientation);
        Ok(
            match Planes::of(picture)
                .and_then(|planes| planes.luma(&mut self.resizer, oriented(size, orientation)))
            {
                Some(luma) => turned(luma, orientation).into_luma8(),
                None => DynamicImage::from(self.by_swscale(picture, orientation, size)?).into_luma8(),
            },
        )
    }

    /// A `crop` comes with the size of the upright picture that it is measured in.
    pub fn upright_rgb(
        &mut self,
        picture: &frame::Video,
        exif_orientation: u8,
        crop: Option<(Crop, Size)>,
        size: Size,
    ) -> Result<RgbImage, DecodeError> {
        let orientation = orientation(exif_orientation);
        let is_plain = tone::Curve::of(picture.color_transfer_characteristic()).is_none()
            && (crop.is_none() || orientation == Orientation::NoTransforms);
        let part = crop.map_or(planes::WHOLE, |(Crop { x, y, size }, of)| {
            [(x, of.width), (y, of.height), (size.width, of.width), (size.height, of.height)]
                .map(|(pixels, of)| f64::from(pixels) / f64::from(of))
        });
        let planes = Planes::of(picture).filter(|_| is_plain);
        if let Some(rgb) = planes.and_then(|planes| {
            planes.rgb(&mut self.resizer, part, oriented(size, orientation), Colours::of(picture))
        }) {
            return Ok(turned(rgb, orientation).into_rgb8());
        }
        let whole = self.by_swscale(picture, orientation, crop.map_or(size, |(_, whole)| whole))?;
        render::resize(whole, crop.map(|(crop, _)| crop), size)
            .map_err(|problem| DecodeError::Unsupported(problem.detail))
    }

    fn by_swscale(
        &mut self,
        picture: &frame::Video,
        orientation: Orientation,
        size: Size,
    ) -> Result<RgbImage, DecodeError> {
        let curve = tone::Curve::of(picture.color_transfer_characteristic());
        let (format, bytes_per_pixel) = if curve.is_some() { (Pixel::RGB48LE, 6) } else { (Pixel::RGB24, 3) };
        let size = oriented(size, orientation);
        let decoded = Size { width: picture.width(), height: picture.height() };
        let recipe = Recipe { from: (picture.format(), decoded, Colours::of(picture)), to: (format, size) };
        let mut scaler = match self.scaler.take() {
            Some((last, scaler)) if last == recipe => scaler,
            _ => scaler(recipe)?,
        };
        let mut scaled = frame::Video::empty();
        scaler.run(picture, &mut scaled)?;
        self.scaler = Some((recipe, scaler));

        let mut pixels = Vec::with_capacity(size.pixels() as usize * 3);
        for row in scaled.data(0).chunks(scaled.stride(0)).take(size.height as usize) {
            let row = &row[..size.width as usize * bytes_per_pixel];
            match curve {
                Some(curve) => pixels.extend(row.as_chunks().0.iter().flat_map(|pixel| curve.to_sdr(pixel))),
                None => pixels.extend_from_slice(row),
            }
        }
        Ok(turned(
            RgbImage::from_raw(size.width, size.height, pixels).ok_or(DecodeError::Damaged)?,
            orientation,
        )
        .into_rgb8())
    }
}

pub fn orientation(exif: u8) -> Orientation {
    Orientation::from_exif(exif).unwrap_or(Orientation::NoTransforms)
}

pub fn turned(picture: impl Into<DynamicImage>, orientation: Orientation) -> DynamicImage {
    let mut picture = picture.into();
    picture.apply_orientation(orientation);
    picture
}

fn scaler(Recipe { from: (from, decoded, colours), to: (to, size) }: Recipe) -> Result<Context, DecodeError> {
    // Without the last two flags swscale's quick RGB path comes out a level or two dark.
    let flags = Flags::BILINEAR | Flags::ACCURATE_RND | Flags::FULL_CHR_H_INT;
    let mut scaler = Context::get(from, decoded.width, decoded.height, to, size.width, size.height, flags)?;
    let (matrix, is_full) = (colours.matrix.as_ptr(), colours.is_full);
    // SAFETY: the context is alive, and copies the table.
    unsafe {
        ffi::sws_setColorspaceDetails(
            scaler.as_mut_ptr(),
            matrix,
            is_full.into(),
            matrix,
            1,
            0,
            1 << 16,
            1 << 16,
        )
    };
    Ok(scaler)
}
