//! Exact frames from video files, through libav.
//!
//! Timestamps cannot name a frame: they go missing, repeat and restart. So every packet is numbered
//! in file order, that number is given to the decoder in place of its timestamp, and each picture
//! comes out saying which packet it is. The index records which packet is frame `n`, and a checksum
//! of every packet shows that a seek landed where it was meant to and that the file is unchanged.

mod bitstream;
mod clip;
mod colours;
mod convert;
mod cursor;
mod demux;
mod index;
mod order;
mod pass;
mod planes;
mod pool;
mod reader;
mod subtitles;
mod tone;
mod watched;

pub use clip::make_clip;
pub use index::index;
pub use pass::Pass;
pub use pool::Decoders;
pub use subtitles::subtitles;

use crate::frame_table::DecodeError;

/// No codec holds a picture back for more packets than this.
const MAX_DELAY: u32 = 64;

impl From<ffmpeg_next::Error> for DecodeError {
    fn from(error: ffmpeg_next::Error) -> Self {
        Self::Unsupported(error.to_string())
    }
}
