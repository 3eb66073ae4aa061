use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{ByteCount, FrameCount, Seconds};

/// No clip is larger.
pub const MAX_CLIP_BYTES: ByteCount = ByteCount(1_000_000_000);

pub const MAX_CLIP_DURATION: Seconds = Seconds(7200.0);

/// A clip that has been made, and what fetching it would cost.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ClipQuote {
    /// Of the MP4, exactly.
    pub bytes: ByteCount,
    /// Beside a copy, about the most that the small version takes. Beside that, about what a copy takes.
    pub other_bytes: ByteCount,
    /// What the server read from a bucket to make it.
    pub bucket_bytes: ByteCount,
    /// Of the MP4, in hexadecimal. It is also its `ETag`.
    pub sha256: String,
    /// Where it lies in the video. A copy starts at a keyframe, and so may start before it was asked to.
    pub start_s: Seconds,
    pub end_s: Seconds,
    /// How long it plays. Gaps between a camera's files are left out.
    pub duration_s: Seconds,
    pub frames: FrameCount,
    /// Upright, in square pixels.
    pub width: u32,
    pub height: u32,
    /// Of its pictures, by FFmpeg's name.
    pub codec: String,
    /// Why its pictures are not a copy, though it is not the small version.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub re_encoded_since: Option<String>,
    /// Whether it is of a kind that all common browsers play.
    pub plays_in_browsers: bool,
    pub sound: Sound,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Sound {
    None,
    Copied,
    /// As AAC.
    ReEncoded,
}

impl ClipQuote {
    /// Whether its figures are such as a real clip has, and its hash is fit for a file's name.
    pub fn is_sound(&self) -> bool {
        let times = [self.start_s, self.end_s, self.duration_s];
        (ByteCount(1)..=MAX_CLIP_BYTES).contains(&self.bytes)
            && self.sha256.len() == 64
            && self.sha256.bytes().all(|byte| byte.is_ascii_hexdigit())
            && self.codec.bytes().all(|byte| byte.is_ascii_graphic())
            && times.iter().all(|time| (0.0..1e11).contains(&time.0))
    }
}
