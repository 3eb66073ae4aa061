//! What one reading of a video file has learned: which packet is which frame, and how to get to it.
//!
//! The index stores this as it stands, so a change to these types needs a migration there.
#![cfg_attr(not(feature = "ffmpeg"), expect(dead_code, reason = "without a decoder no table is made"))]

use std::time::{Duration, Instant};

use framesift_proto::{FrameCount, FrameIndex, Problem, ProblemKind, Seconds, Size, Version};
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use crate::storage::StorageError;

/// In a shorter GOP, printing waypoints costs more than decoding again.
const LONG_GOP: u64 = 64;
const WAYPOINT_SPACING: usize = 12;
/// One request prints the waypoints of no more frames than this.
const LONGEST_PASS: u64 = 300;

#[derive(Debug, thiserror::Error)]
pub enum DecodeError {
    #[error("{0}")]
    Io(#[from] std::io::Error),
    #[error(transparent)]
    Storage(#[from] StorageError),
    #[error("it is damaged, unfinished or not a video")]
    Unrecognised,
    #[error("it has no video stream")]
    NoVideo,
    #[error("none of its pictures can be decoded")]
    NoPictures,
    #[error(transparent)]
    TooLarge(#[from] framesift_proto::LookError),
    /// Another build may manage.
    #[error("{0}")]
    Unsupported(String),
    #[error("the picture is damaged")]
    Damaged,
    #[error("the file has changed since it was listed")]
    Changed,
    #[error("decoding took too long")]
    OutOfTime,
}

impl DecodeError {
    /// Whether the same bytes would fail again.
    pub fn is_final(&self) -> bool {
        matches!(self, Self::Unrecognised | Self::NoVideo | Self::NoPictures | Self::TooLarge(_))
    }
}

impl From<DecodeError> for Problem {
    fn from(error: DecodeError) -> Self {
        let kind = match &error {
            DecodeError::Storage(cause) => return cause.clone().into(),
            DecodeError::Changed | DecodeError::Unrecognised | DecodeError::NoVideo => ProblemKind::Changed,
            DecodeError::Io(cause) if cause.kind() == std::io::ErrorKind::NotFound => ProblemKind::NotFound,
            DecodeError::Io(_) => ProblemKind::Internal,
            // Asking again would take as long, so a timeout is the frame's fault and not the moment's.
            _ => ProblemKind::DamagedFrame,
        };
        kind.because(error)
    }
}

/// Checked between packets.
#[derive(Clone)]
pub struct Deadline {
    at: Instant,
    stop: CancellationToken,
}

impl Deadline {
    pub fn after(time: Duration, stop: CancellationToken) -> Self {
        Self { at: Instant::now() + time, stop }
    }

    pub fn for_one_frame(stop: CancellationToken) -> Self {
        Self::after(Duration::from_secs(30), stop)
    }

    pub fn check(&self) -> Result<(), DecodeError> {
        if Instant::now() > self.at || self.stop.is_cancelled() {
            Err(DecodeError::OutOfTime)
        } else {
            Ok(())
        }
    }
}

/// A packet's position in its stream, in decode order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct PacketIndex(pub u32);

/// Where a packet is, in every way that some demuxer can seek by.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Place {
    pub offset: Option<i64>,
    pub pts: Option<i64>,
    pub dts: Option<i64>,
}

/// A packet from which decoding can start.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entrance {
    pub packet: PacketIndex,
    /// Frames before this one may need earlier packets, as in an open GOP.
    pub first_frame: FrameIndex,
    pub place: Place,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct FrameTable {
    /// Follows from the content alone.
    pub content: Version,
    /// Of the first picture: upright, in square pixels.
    pub size: Size,
    /// As in EXIF.
    pub orientation: u8,
    /// For each packet.
    pub checksums: Vec<u32>,
    /// For each frame, the packet that holds it.
    pub packets: Vec<PacketIndex>,
    /// When each frame starts, and then when the last one ends.
    pub times: Vec<Seconds>,
    /// The start of the file, and then each keyframe.
    pub entrances: Vec<Entrance>,
    /// Each packet is one whole picture, and one that is marked as no reference is none.
    pub may_skip: bool,
}

impl FrameTable {
    pub fn keyframes(&self) -> impl Iterator<Item = FrameIndex> {
        self.entrances.iter().filter(|entrance| self.is_shown(entrance)).map(|entrance| entrance.first_frame)
    }

    /// The keyframe nearest `frame`, or failing that the nearest waypoint, if it is within `leeway`.
    pub fn cheap_frame_near(&self, frame: FrameIndex, leeway: FrameCount) -> Option<FrameIndex> {
        let distance = |other: &FrameIndex| other.0.abs_diff(frame.0);
        let nearest = |frames: &mut dyn Iterator<Item = FrameIndex>| {
            frames.min_by_key(distance).filter(|near| distance(near) <= leeway.0)
        };
        let around = self.entrances[self.entrance_for(frame)..]
            .iter()
            .take(2)
            .filter(|entrance| self.is_shown(entrance));
        nearest(&mut around.map(|entrance| entrance.first_frame))
            .or_else(|| nearest(&mut self.waypoints(frame)))
    }

    /// Evenly spaced frames of the long GOP that `frame` is in, which one pass can print together.
    pub fn waypoints(&self, frame: FrameIndex) -> impl Iterator<Item = FrameIndex> + use<> {
        let entrance = self.entrance_for(frame);
        let start = self.entrances[entrance].first_frame.0.min(frame.0);
        let end =
            self.entrances.get(entrance + 1).map_or(self.packets.len() as u64, |next| next.first_frame.0);
        let first = frame.0 - (frame.0 - start) % LONGEST_PASS;
        let last = if end.saturating_sub(start) < LONG_GOP { first } else { end.min(first + LONGEST_PASS) };
        (first..last).step_by(WAYPOINT_SPACING).filter(move |waypoint| *waypoint > start).map(FrameIndex)
    }

    /// Whether this is `earlier` with more written at its end, so that no frame has become another.
    /// Late B-frames renumber the last few frames, which does not matter to those named `by_instant`.
    pub fn extends(&self, earlier: &Self, by_instant: bool) -> bool {
        // The last packet may have been read half written.
        let whole = &earlier.checksums[..(earlier.checksums.len() - 1).max(1)];
        let mut frames = self.packets.iter().zip(&self.times);
        self.checksums.starts_with(whole)
            && earlier.packets.iter().zip(&earlier.times).all(|old| frames.any(|new| new == old))
            && (by_instant || self.packets.starts_with(&earlier.packets))
            && (self.size, self.orientation) == (earlier.size, earlier.orientation)
    }

    pub fn packet_of(&self, frame: FrameIndex) -> PacketIndex {
        self.packets[frame.0 as usize]
    }

    /// The position in `entrances` of the latest one that leads to `frame`.
    pub fn entrance_for(&self, frame: FrameIndex) -> usize {
        let before = self.entrances.partition_point(|entrance| entrance.packet <= self.packet_of(frame));
        self.entrances[..before].iter().rposition(|entrance| entrance.first_frame <= frame).unwrap_or(0)
    }

    /// How many packets lie between `frame` and its entrance.
    pub fn depth_of(&self, frame: FrameIndex) -> u32 {
        self.packet_of(frame).0 - self.entrances[self.entrance_for(frame)].packet.0
    }

    fn is_shown(&self, entrance: &Entrance) -> bool {
        self.packets.get(entrance.first_frame.0 as usize) == Some(&entrance.packet)
    }
}
