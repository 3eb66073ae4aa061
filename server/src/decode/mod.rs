//! Exact frames from video files, through libav.
//!
//! Timestamps cannot name a frame: they go missing, repeat and restart. So every packet is numbered
//! in file order, that number is given to the decoder in place of its timestamp, and each picture
//! comes out saying which packet it is. The index records which packet is frame `n`, and a checksum
//! of every packet shows that a seek landed where it was meant to and that the file is unchanged.

mod convert;
mod demux;
mod index;
mod order;
mod pool;
mod reader;
mod tone;

use std::path::PathBuf;

use framesift_proto::{FrameIndex, Problem, ProblemKind, Size, Version};
use image::metadata::Orientation;
pub use pool::Decoders;

#[derive(Debug, thiserror::Error)]
pub enum DecodeError {
    #[error("{0}")]
    Io(#[from] std::io::Error),
    #[error("it is damaged, unfinished or not a video")]
    Unrecognised,
    #[error("it has no video stream")]
    NoVideo,
    #[error("none of its pictures can be decoded")]
    NoPictures,
    #[error(transparent)]
    TooLarge(#[from] framesift_proto::LookError),
    #[error("{0}")]
    Libav(#[from] ffmpeg_next::Error),
    #[error("the picture is damaged")]
    Damaged,
    #[error("the file has changed since it was listed")]
    Changed,
    #[error("decoding took too long")]
    OutOfTime,
}

impl From<DecodeError> for Problem {
    fn from(error: DecodeError) -> Self {
        let kind = match &error {
            DecodeError::Changed | DecodeError::Unrecognised | DecodeError::NoVideo => ProblemKind::Changed,
            DecodeError::Io(cause) if cause.kind() == std::io::ErrorKind::NotFound => ProblemKind::Changed,
            DecodeError::Io(_) => ProblemKind::Internal,
            // Asking again would take as long, so this is the frame's fault and not the moment's.
            _ => ProblemKind::DamagedFrame,
        };
        kind.because(error)
    }
}

/// A packet's position in its stream, in decode order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct PacketIndex(u32);

/// A packet from which decoding can start.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Entrance {
    packet: PacketIndex,
    /// Frames before this one may need earlier packets, as in an open GOP.
    first_frame: FrameIndex,
    place: demux::Place,
}

/// One indexed video file.
#[derive(Debug)]
pub struct Clip {
    path: PathBuf,
    pub version: Version,
    /// Of the first picture: upright, in square pixels.
    pub size: Size,
    orientation: Orientation,
    /// For each packet.
    checksums: Vec<u32>,
    /// For each frame, the packet that holds it.
    packets: Vec<PacketIndex>,
    /// The start of the file, and then each keyframe.
    entrances: Vec<Entrance>,
    /// Each packet is one whole picture, so a packet that nothing refers to may be skipped.
    whole_pictures: bool,
}

impl Clip {
    pub fn keyframes(&self) -> impl Iterator<Item = FrameIndex> {
        let shown = |entrance: &&Entrance| {
            self.packets.get(entrance.first_frame.0 as usize) == Some(&entrance.packet)
        };
        self.entrances.iter().filter(shown).map(|entrance| entrance.first_frame)
    }

    fn packet_of(&self, frame: FrameIndex) -> PacketIndex {
        self.packets[frame.0 as usize]
    }

    /// The position in `entrances` of the latest one that leads to `frame`.
    fn entrance_for(&self, frame: FrameIndex) -> usize {
        let before = self.entrances.partition_point(|entrance| entrance.packet <= self.packet_of(frame));
        self.entrances[..before].iter().rposition(|entrance| entrance.first_frame <= frame).unwrap_or(0)
    }
}
