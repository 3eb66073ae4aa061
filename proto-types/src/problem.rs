use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// Why a request failed. The server picks its status from this, and the agent what to do next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ProblemKind {
    BadRequest,
    Unauthorized,
    /// The frame or clip does not fit the budget.
    OverBudget,
    /// The token has had its bytes for the day or the month.
    OverQuota,
    NotFound,
    MethodNotAllowed,
    /// The footage is not the version that the request named.
    Changed,
    RequestTooLarge,
    /// The `Range` lies outside the clip.
    BadRange,
    /// The reply cannot be made as small as `max_bytes`, or a clip is beyond the limits.
    ReplyTooLarge,
    /// This frame cannot be decoded. Others may be fine.
    DamagedFrame,
    TooManyRequests,
    /// The server is starting, overloaded or out of time. Try again.
    Unavailable,
    #[serde(other)]
    Internal,
}

impl ProblemKind {
    pub fn status(self) -> u16 {
        match self {
            Self::BadRequest => 400,
            Self::Unauthorized => 401,
            Self::OverBudget | Self::OverQuota => 402,
            Self::NotFound => 404,
            Self::MethodNotAllowed => 405,
            Self::Changed => 409,
            Self::RequestTooLarge => 413,
            Self::BadRange => 416,
            Self::ReplyTooLarge | Self::DamagedFrame => 422,
            Self::TooManyRequests => 429,
            Self::Internal => 500,
            Self::Unavailable => 503,
        }
    }

    pub fn because(self, detail: impl ToString) -> Problem {
        Problem { kind: self, status: self.status(), detail: detail.to_string() }
    }
}

/// The body of every error reply, as `application/problem+json` (RFC 9457).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, thiserror::Error)]
#[error("{detail}")]
pub struct Problem {
    #[serde(rename = "type")]
    pub kind: ProblemKind,
    pub status: u16,
    pub detail: String,
}
