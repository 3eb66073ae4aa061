//! One pass through a file, for the brightness of some of its frames.

use framesift_proto::{FrameIndex, Size, Version};
use image::GrayImage;

use super::convert::Converter;
use super::reader::Reader;
use crate::frame_table::{Deadline, DecodeError, FrameTable};
use crate::storage::Source;

/// Each miss costs a decode from the keyframe, so after this many the rest of the GOP is not tried.
const MOST_MISSES: u32 = 3;

#[derive(Default)]
pub struct Pass {
    open: Option<(Version, Reader)>,

    converter: Converter,
    /// An entrance of the open file, and how many of its pictures have not come.
    misses: (usize, u32),
}

impl Pass {
    /// The mean luma of each cell of an upright grid. It blocks. `is_alone` says that no frame near it will follow.
    pub fn luma(
        &mut self,
        source: &Source,
        table: &FrameTable,
        (frame, is_alone): (FrameIndex, bool),
        grid: Size,
        deadline: &Deadline,
    ) -> Result<GrayImage, DecodeError> {
        let entrance = table.entrance_for(frame);
        self.open.take_if(|(content, _)| *content != table.content);
        let misses = if self.open.is_some() && self.misses.0 == entrance { self.misses.1 } else { 0 };
        if misses == MOST_MISSES {
            return Err(DecodeError::Damaged);
        }
        let open = self.open.take();
        let (content, mut reader) =
            open.map_or_else(|| Reader::open(source).map(|it| (table.content.clone(), it)), Ok)?;
        let picture = if is_alone {
            Some(reader.picture(source, table, frame, deadline)?)
        } else {
            reader.read_on(source, table, frame, deadline)?
        };
        (self.open, self.misses) =
            (Some((content, reader)), (entrance, misses + u32::from(picture.is_none())));
        let picture = picture.ok_or(DecodeError::Damaged)?;

        self.converter.upright_luma(&picture, table.orientation, grid)
    }
}
