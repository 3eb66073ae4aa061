//! Keeps a reply that is no picture within `max_bytes`.

use framesift_proto::{Problem, ProblemKind};
use serde::Serialize;

/// The most that one reply other than a frame or a clip holds.
const MAX_PAGE_BYTES: usize = 256_000;

pub fn page_size(max_bytes: Option<usize>) -> usize {
    max_bytes.map_or(MAX_PAGE_BYTES, |asked| asked.min(MAX_PAGE_BYTES))
}

pub fn json_size(value: &impl Serialize) -> usize {
    serde_json::to_vec(value).map_or(usize::MAX / 2, |json| json.len())
}

pub fn too_small(max_bytes: usize) -> Problem {
    ProblemKind::ReplyTooLarge.because(format!("no reply fits in {max_bytes} bytes"))
}
