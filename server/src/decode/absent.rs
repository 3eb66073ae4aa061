//! Takes the place of `decode` in a build without FFmpeg.

use framesift_proto::{Crop, FrameIndex, Size};
use image::{GrayImage, RgbImage};

use crate::frame_table::{Deadline, DecodeError, FrameTable};
use crate::storage::Source;

pub fn index(_: &Source, _: &Deadline) -> Result<FrameTable, DecodeError> {
    Err(absent())
}

pub fn subtitles(_: &Source) -> Result<Vec<crate::speech::Line>, DecodeError> {
    Err(absent())
}

#[derive(Default)]
pub struct Decoders;

impl Decoders {
    pub fn picture(
        &self,
        _: &Source,
        _: &FrameTable,
        _: FrameIndex,
        _: Option<(Crop, Size)>,
        _: Size,
        _: &Deadline,
    ) -> Result<RgbImage, DecodeError> {
        Err(absent())
    }
}

#[derive(Default)]
pub struct Pass {}

impl Pass {
    pub fn luma(
        &mut self,
        _: &Source,
        _: &FrameTable,
        _: (FrameIndex, bool),
        _: Size,
        _: &Deadline,
    ) -> Result<GrayImage, DecodeError> {
        Err(absent())
    }
}

pub fn make_clip(_: &crate::clip::Commission) -> Result<crate::clip::Contents, framesift_proto::Problem> {
    Err(framesift_proto::ProblemKind::BadRequest
        .because("the server was built without FFmpeg, and makes no clips"))
}

fn absent() -> DecodeError {
    DecodeError::Unsupported("this build has no FFmpeg, and serves only folders of JPEGs".to_owned())
}
