//! Every failure, axum's own included, leaves as `application/problem+json`.

use axum::Json;
use axum::extract::rejection::{BytesRejection, PathRejection, QueryRejection};
use axum::http::header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use framesift_proto::{LookError, Problem, ProblemKind};

/// Details repeat what the client sent, and the client pays for the reply.
const MAX_DETAIL_BYTES: usize = 300;

pub struct Refusal(pub Problem);

pub fn method_not_allowed() -> Problem {
    ProblemKind::MethodNotAllowed.because("this path does not take that method")
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let Self(mut problem) = self;
        if problem.kind == ProblemKind::Internal {
            tracing::error!("{problem}");
        }
        problem.detail.truncate(problem.detail.floor_char_boundary(MAX_DETAIL_BYTES));
        let status = StatusCode::from_u16(problem.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let mut reply =
            (status, [(CONTENT_TYPE, "application/problem+json")], Json(&problem)).into_response();
        match problem.kind {
            ProblemKind::Unauthorized => {
                reply.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))
            }
            ProblemKind::Unavailable | ProblemKind::TooManyRequests => {
                reply.headers_mut().insert(RETRY_AFTER, HeaderValue::from_static("1"))
            }
            _ => None,
        };
        reply
    }
}

impl From<Problem> for Refusal {
    fn from(problem: Problem) -> Self {
        Self(problem)
    }
}

impl From<BytesRejection> for Refusal {
    fn from(rejection: BytesRejection) -> Self {
        let too_large = rejection.status() == StatusCode::PAYLOAD_TOO_LARGE;
        Self(
            if too_large { ProblemKind::RequestTooLarge } else { ProblemKind::BadRequest }.because(rejection),
        )
    }
}

macro_rules! bad_request {
    ($($error:ty),*) => {$(
        impl From<$error> for Refusal {
            fn from(error: $error) -> Self {
                Self(ProblemKind::BadRequest.because(error))
            }
        }
    )*};
}

bad_request!(PathRejection, QueryRejection, LookError, serde_json::Error);

pub type Path<T> = Result<axum::extract::Path<T>, PathRejection>;
pub type Query<T> = Result<axum::extract::Query<T>, QueryRejection>;
