//! From a decoder's picture to upright sRGB of a given size, in one pass of swscale.

use ffmpeg_next::color::{Range, Space};
use ffmpeg_next::format::Pixel;
use ffmpeg_next::software::scaling::{Context, Flags};
use ffmpeg_next::{ffi, frame};
use framesift_proto::Size;
use image::metadata::Orientation;
use image::{DynamicImage, RgbImage};

use super::tone;
use crate::clip::DecodeError;
use crate::render::oriented;

#[derive(Clone, Copy, PartialEq)]
struct Recipe {
    from: (Pixel, Size, Space, Range),
    to: (Pixel, Size),
}

/// Keeps the scaler of the last conversion, since the next is mostly the same.
#[derive(Default)]
pub struct Converter(Option<(Recipe, Context)>);

// SAFETY: a swscale context has no tie to the thread that made it, and `&mut self` keeps it to one at a time.
unsafe impl Send for Converter {}

impl Converter {
    pub fn upright_rgb(
        &mut self,
        picture: &frame::Video,
        exif_orientation: u8,
        size: Size,
    ) -> Result<RgbImage, DecodeError> {
        let orientation = Orientation::from_exif(exif_orientation).unwrap_or(Orientation::NoTransforms);
        let curve = tone::Curve::of(picture.color_transfer_characteristic());
        let (format, bytes_per_pixel) = if curve.is_some() { (Pixel::RGB48LE, 6) } else { (Pixel::RGB24, 3) };
        let size = oriented(size, orientation);
        let decoded = Size { width: picture.width(), height: picture.height() };
        let recipe = Recipe {
            from: (picture.format(), decoded, picture.color_space(), picture.color_range()),
            to: (format, size),
        };
        let mut scaler = match self.0.take() {
            Some((last, scaler)) if last == recipe => scaler,
            _ => scaler(recipe)?,
        };
        let mut scaled = frame::Video::empty();
        scaler.run(picture, &mut scaled)?;
        self.0 = Some((recipe, scaler));

        let mut pixels = Vec::with_capacity(size.pixels() as usize * 3);
        for row in scaled.data(0).chunks(scaled.stride(0)).take(size.height as usize) {
            let row = &row[..size.width as usize * bytes_per_pixel];
            match curve {
                Some(curve) => pixels.extend(row.as_chunks().0.iter().flat_map(|pixel| curve.to_sdr(pixel))),
                None => pixels.extend_from_slice(row),
            }
        }
        let mut upright = DynamicImage::from(
            RgbImage::from_raw(size.width, size.height, pixels).ok_or(DecodeError::Damaged)?,
        );
        upright.apply_orientation(orientation);
        Ok(upright.into_rgb8())
    }
}

fn scaler(
    Recipe { from: (from, decoded, space, range), to: (to, size) }: Recipe,
) -> Result<Context, DecodeError> {
    // Without the last two flags swscale's quick RGB path comes out a level or two dark.
    let flags = Flags::BILINEAR | Flags::ACCURATE_RND | Flags::FULL_CHR_H_INT;
    let mut scaler = Context::get(from, decoded.width, decoded.height, to, size.width, size.height, flags)?;
    let is_jpeg = matches!(
        from,
        Pixel::YUVJ420P | Pixel::YUVJ422P | Pixel::YUVJ444P | Pixel::YUVJ440P | Pixel::YUVJ411P
    );
    let is_full = range == Range::JPEG || is_jpeg || (range == Range::Unspecified && from == Pixel::GRAY8);
    // SAFETY: the context is alive and the tables are static. An unknown matrix gets BT.601, as in ffmpeg.
    unsafe {
        let matrix = ffi::sws_getCoefficients(ffi::AVColorSpace::from(space) as i32);
        ffi::sws_setColorspaceDetails(
            scaler.as_mut_ptr(),
            matrix,
            is_full.into(),
            matrix,
            1,
            0,
            1 << 16,
            1 << 16,
        );
    }
    Ok(scaler)
}
