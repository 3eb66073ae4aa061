use std::fmt;
use std::ops::{Add, AddAssign};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{ByteCount, FrameCount, FrameIndex, Version, VideoId};

/// What was spent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Cost {
    pub frames: FrameCount,
    pub bytes: ByteCount,
}

impl Add for Cost {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self { frames: self.frames + other.frames, bytes: self.bytes + other.bytes }
    }
}

impl AddAssign for Cost {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

/// As a header value: `frames=1, bytes=2310`.
impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "frames={}, bytes={}", self.frames.0, self.bytes.0)
    }
}

/// What may be spent. An absent figure sets no limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
// A misspelt field must not make an unlimited budget.
#[serde(deny_unknown_fields)]
pub struct Limit {
    pub frames: Option<FrameCount>,
    pub bytes: Option<ByteCount>,
}

impl Limit {
    /// Reads what `Display` writes.
    pub fn from_header(value: &str) -> Self {
        let figure = |name: &str| value.split(", ").find_map(|part| part.strip_prefix(name)?.parse().ok());
        Self { frames: figure("frames=").map(FrameCount), bytes: figure("bytes=").map(ByteCount) }
    }

    pub fn allows(self, cost: Cost) -> bool {
        self.frames.is_none_or(|frames| cost.frames <= frames)
            && self.bytes.is_none_or(|bytes| cost.bytes <= bytes)
    }

    pub fn less(self, cost: Cost) -> Self {
        Self {
            frames: self.frames.map(|frames| frames.saturating_sub(cost.frames)),
            bytes: self.bytes.map(|bytes| bytes.saturating_sub(cost.bytes)),
        }
    }
}

/// As a header value: `frames=12, bytes=40000`, either alone, or `unlimited`.
impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.frames, self.bytes) {
            (Some(frames), Some(bytes)) => Cost { frames, bytes }.fmt(f),
            (Some(frames), None) => write!(f, "frames={}", frames.0),
            (None, Some(bytes)) => write!(f, "bytes={}", bytes.0),
            (None, None) => f.write_str("unlimited"),
        }
    }
}

/// A limit, and what the server has charged against it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Budget {
    pub id: String,
    pub limit: Limit,
    pub spent: Cost,
}

impl Budget {
    pub fn left(&self) -> Limit {
        self.limit.less(self.spent)
    }
}

/// One distinct look in a budget's ledger.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Charge {
    pub video: VideoId,
    pub version: Version,
    /// Its number when it was first sent.
    pub frame: FrameIndex,
    /// Its time in microseconds: since 1970 if the footage has a clock, or else from its start.
    pub instant_us: i64,
    /// Size, quality and crop, as in `224x224q60` or `96x96q40@10,20,300,300`. An `l` after the quality means lean.
    /// For a clip, `clip:` and its SHA-256.
    pub look: String,
    /// How often the picture, or a piece of the clip, was sent.
    pub deliveries: u64,
    /// The bytes of all those deliveries.
    pub bytes: ByteCount,
    /// When it was first sent, in seconds since 1970.
    pub charged_at: i64,
}

/// Part of a budget's ledger, oldest first.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ChargePage {
    pub charges: Vec<Charge>,
    /// The path of the following page.
    pub next: Option<String>,
}
