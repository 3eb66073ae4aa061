//! What crosses the wire between framesift's server and agent, and the units that both count in.
//!
//! Nothing here does IO.

mod account;
mod area;
mod clip;
mod connect;
mod listing;
mod look;
mod problem;
mod shots;
mod speech;
mod timeline;
pub mod track;
mod units;

pub use account::{Budget, Charge, ChargePage, Cost, Limit};
pub use area::Area;
pub use clip::{ClipQuote, MAX_CLIP_BYTES, MAX_CLIP_DURATION, Sound};
pub use connect::{ConnectError, ConnectString, Fingerprint, Token};
pub use listing::{Listing, Skipped, Version, VideoId, VideoInfo};
pub use look::{Crop, FrameQuery, Look, LookError, MAX_PIXELS, Quality, Size};
pub use problem::{Problem, ProblemKind};
pub use shots::Shots;
pub use speech::{Cue, Speech};
pub use timeline::{Span, Stride, Timeline};
pub use track::{Millis, Track};
pub use units::{ByteCount, FrameCount, FrameIndex, FrameRange, Seconds, Share};

/// What a request names in `Accept` to get a frame or a track in the fewest bytes.
pub const LEAN: &str = "application/x-framesift";

/// Names of the HTTP headers that framesift adds.
pub mod header {
    /// Request: the token, for a client that wants HTTP/2 to send it only once, which it never does with `Authorization`.
    pub const TOKEN: &str = "framesift-token";
    /// Request: the budget to charge.
    pub const BUDGET: &str = "framesift-budget";
    /// Request: refuse unless the footage still has this version. Reply: its version.
    pub const VERSION: &str = "framesift-version";
    /// Reply: which frame this is.
    pub const FRAME: &str = "framesift-frame";
    /// Reply: the frame's time, in seconds from the start of the video.
    pub const TIME: &str = "framesift-time";
    /// Reply: the frame's time by the clock (RFC 3339), if the footage has one.
    pub const CLOCK: &str = "framesift-clock";
    /// Reply: what this request was charged.
    pub const COST: &str = "framesift-cost";
    /// Reply: what the budget still allows.
    pub const LEFT: &str = "framesift-left";
    /// Reply: bytes that were read from a bucket to make this frame.
    pub const STORAGE: &str = "framesift-storage";
    /// Reply: bytes that the server's kernel has retransmitted since it last said so.
    pub const RESENT: &str = "framesift-resent";
}
