//! From any picture to what x264 is given: upright, 8-bit 4:2:0, in BT.601's limited range.

use ffmpeg_next::format::Pixel;
use ffmpeg_next::frame;
use ffmpeg_next::software::scaling::{Context, Flags};
use framesift_proto::Size;
use image::{GrayImage, RgbImage};

use crate::decode::colours::Colours;
use crate::decode::convert::{Converter, orientation, turned};
use crate::decode::tone::Curve;
use crate::frame_table::DecodeError;
use crate::render::oriented;

pub enum Picture {
    /// With its EXIF orientation.
    Decoded(frame::Video, u8),
    /// Upright, and of the clip's size.
    Still(RgbImage),
}

pub struct ToYuv {
    /// Its sides are even.
    size: Size,
    scaler: Option<Context>,
    converter: Converter,
}

impl ToYuv {
    pub fn new(size: Size) -> Self {
        Self { size, scaler: None, converter: Converter::default() }
    }

    pub fn convert(&mut self, picture: Picture) -> Result<frame::Video, DecodeError> {
        let rgb = match picture {
            Picture::Still(rgb) => rgb,
            Picture::Decoded(picture, turn) => match subsampled_format(&picture) {
                Some(format) => return self.plane_by_plane(&picture, format, turn),
                None => self.converter.upright_rgb(&picture, turn, None, self.size)?,
            },
        };
        let mut packed = frame::Video::new(Pixel::RGB24, self.size.width, self.size.height);
        fill(&mut packed, 0, rgb.chunks(3 * self.size.width as usize));
        self.scaled(&packed, Pixel::YUV420P, self.size)
    }

    fn plane_by_plane(
        &mut self,
        picture: &frame::Video,
        format: Pixel,
        turn: u8,
    ) -> Result<frame::Video, DecodeError> {
        let turn = orientation(turn);
        let scaled = self.scaled(picture, format, oriented(self.size, turn))?;
        let mut planes = [0, 1, 2].map(|at| {
            let mut plane = GrayImage::new(scaled.plane_width(at), scaled.plane_height(at));
            let rows = plane
                .chunks_mut(scaled.plane_width(at) as usize)
                .zip(scaled.data(at).chunks(scaled.stride(at)));
            rows.for_each(|(row, padded)| row.copy_from_slice(&padded[..row.len()]));
            turned(plane, turn).into_luma8()
        });
        Colours::of(picture).to_bt601(&mut planes);
        let mut yuv = frame::Video::new(Pixel::YUV420P, self.size.width, self.size.height);
        for (at, plane) in planes.iter().enumerate() {
            fill(&mut yuv, at, plane.chunks(plane.width() as usize));
        }
        Ok(yuv)
    }

    /// The same whatever the processor.
    fn scaled(
        &mut self,
        picture: &frame::Video,
        format: Pixel,
        size: Size,
    ) -> Result<frame::Video, DecodeError> {
        let (from, width, height) = (picture.format(), picture.width(), picture.height());
        let fits = |last: &Context| {
            let ends = [last.input(), last.output()].map(|end| (end.format, end.width, end.height));
            ends == [(from, width, height), (format, size.width, size.height)]
        };
        let flags = Flags::BILINEAR | Flags::ACCURATE_RND | Flags::BITEXACT;
        let new = || Context::get(from, width, height, format, size.width, size.height, flags);
        let (scaler, mut scaled) =
            (self.scaler.take().filter(fits).map_or_else(new, Ok)?, frame::Video::empty());
        self.scaler.insert(scaler).run(picture, &mut scaled)?;
        Ok(scaled)
    }
}

/// The one that swscale makes of it without touching its levels. `None` if it must go through RGB, which is slower.
fn subsampled_format(picture: &frame::Video) -> Option<Pixel> {
    match picture.format() {
        _ if Curve::of(picture.color_transfer_characteristic()).is_some() => None,
        Pixel::YUV420P | Pixel::YUV422P | Pixel::YUV444P => Some(Pixel::YUV420P),
        Pixel::YUVJ420P | Pixel::YUVJ422P | Pixel::YUVJ444P => Some(Pixel::YUVJ420P),
        _ => None,
    }
}

fn fill<'a>(picture: &mut frame::Video, plane: usize, rows: impl Iterator<Item = &'a [u8]>) {
    let stride = picture.stride(plane);
    for (padded, row) in picture.data_mut(plane).chunks_mut(stride).zip(rows) {
        padded[..row.len()].copy_from_slice(row);
    }
}
