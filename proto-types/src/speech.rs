use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Millis, Skipped, VideoId};

/// A subtitle that matches a query.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Cue {
    pub video: VideoId,
    /// Since 1970 if the footage has a clock, or else from its start.
    pub start_ms: Millis,
    pub end_ms: Millis,
    pub text: String,
    /// BM25.
    pub score: f32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Speech {
    /// The best first.
    pub cues: Vec<Cue>,
    /// How many match, with those that did not fit.
    pub matches: u64,
    /// How many files were not searched...
    #[serde(default, skip_serializing_if = "is_zero")]
    pub unread: u64,
    /// ...and the first of them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_unread: Option<Skipped>,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}
