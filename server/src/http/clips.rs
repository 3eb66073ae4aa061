use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::header::{
    ACCEPT_RANGES, CONTENT_LENGTH, CONTENT_RANGE, CONTENT_TYPE, ETAG, IF_MATCH, IF_RANGE, RANGE,
};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use framesift_proto::{ByteCount, ClipQuote, Problem, ProblemKind, VideoId};
use serde::Deserialize;
use utoipa::{IntoParams, IntoResponses};

use super::App;
use super::download::{self, Download};
use super::problem::{Path, Query, Refusal};
use super::till::{self, Buyer};
use super::wanted::{named_version, reaches, window};
use crate::catalogue::Video;
use crate::clip::Clip;
use crate::listener::Line;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct ClipQuery {
    /// Seconds from the start, or a clock time (RFC 3339). No padding is added.
    from: String,
    to: String,
    /// Re-encoded, at about 640 x 360 and at most 262 kbit/s.
    #[serde(default)]
    #[param(required = false)]
    small: bool,
}

#[utoipa::path(get, path = "/v1/videos/{id}/clip/quote", params(("id" = String, Path), ClipQuery), responses(
    (status = 200, description = "No budget is charged", body = ClipQuote),
    (status = 202, description = "It is still being made: ask again"),
    (status = "default", description = "A failure", body = Problem, content_type = "application/problem+json")))]
/// Make a clip, and say how large it is
pub async fn quote(
    State(app): State<Arc<App>>,
    id: Path<VideoId>,
    query: Query<ClipQuery>,
    headers: HeaderMap,
) -> Result<Response, Refusal> {
    Ok(match made(&app, &id?.0, query?.0, &headers).await? {
        (video, Some(clip)) => Json(clip.quote(&video.info)).into_response(),
        (_, None) => StatusCode::ACCEPTED.into_response(),
    })
}

#[utoipa::path(get, path = "/v1/videos/{id}/clip", params(("id" = String, Path), ClipQuery, Headers), responses(Replies))]
/// A stretch of a video as an MP4, or some of its bytes
pub async fn fetch(
    State(app): State<Arc<App>>,
    buyer: Buyer,
    headers: HeaderMap,
    Extension(line): Extension<Line>,
    id: Path<VideoId>,
    query: Query<ClipQuery>,
) -> Result<Response, Refusal> {
    let (id, query) = (id?.0, query?.0);
    let stated = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or_default().trim());
    let wanted = stated(IF_MATCH.as_str()).filter(|tag| *tag != "*").map(|tag| tag.trim_matches('"'));
    let clip = match wanted.and_then(|sha256| app.clips.kept(&id, sha256)) {
        Some(clip) => clip,
        None => match made(&app, &id, query, &headers).await?.1 {
            Some(clip) => clip,
            None if preferences(&headers).any(|it| it == "respond-async") => {
                return Ok(StatusCode::ACCEPTED.into_response());
            }
            // To curl a 202 would be an empty clip.
            None => return Err(ProblemKind::Unavailable.because("the clip is still being made").into()),
        },
    };
    if wanted.is_some_and(|sha256| sha256 != clip.sha256) {
        return Err(ProblemKind::Changed.because("the clip has changed since it was quoted").into());
    }

    let tag = format!("\"{}\"", clip.sha256);
    let range = stated(RANGE.as_str()).filter(|_| stated(IF_RANGE.as_str()).is_none_or(|other| other == tag));
    let part = range.map(|range| download::range(range, clip.bytes)).transpose()?;
    let Range { start, end } = part.clone().unwrap_or(0..clip.bytes.0);
    let item = buyer.item(&clip.video, clip.contents.during_us.start, format!("clip:{}", clip.sha256));
    let (receipt, paid) = till::charge(&app, item.clone(), clip.first_frame, ByteCount(end - start)).await?;

    let status = if part.is_some() { StatusCode::PARTIAL_CONTENT } else { StatusCode::OK };
    let content = [
        (CONTENT_TYPE, "video/mp4".to_owned()),
        (CONTENT_LENGTH, (end - start).to_string()),
        (ACCEPT_RANGES, "bytes".to_owned()),
        (ETAG, tag),
    ];
    let part = part.map(|_| [(CONTENT_RANGE, format!("bytes {start}-{}/{}", end - 1, clip.bytes.0))]);
    let body =
        Download { clip, unsent: start..end, item, day: receipt.day, ledger: app.ledger.clone(), line }
            .body();
    Ok((status, content, part, paid, body).into_response())
}

async fn made(
    app: &App,
    id: &VideoId,
    ClipQuery { from, to, small }: ClipQuery,
    headers: &HeaderMap,
) -> Result<(Arc<Video>, Option<Arc<Clip>>), Problem> {
    let video = named_version(app, id, headers, |video| reaches(video, Some(&to))).await?;
    let reel = video.reel(&app.catalogue.index, window(&video, Some(from), Some(to))?).await?;
    let wait = preferences(headers).find_map(|it| it.strip_prefix("wait=")?.parse().ok());
    let clip = app.clips.get(&video, reel, small, wait.map(Duration::from_secs)).await?;
    Ok((video, clip))
}

/// RFC 7240.
fn preferences(headers: &HeaderMap) -> impl Iterator<Item = &str> {
    let lists = headers.get_all("prefer").into_iter().filter_map(|list| list.to_str().ok());
    lists.flat_map(|list| list.split(',')).map(str::trim)
}

#[derive(IntoParams)]
#[into_params(parameter_in = Header, rename_all = "kebab-case")]
#[expect(dead_code, reason = "it only describes the API")]
struct Headers {
    /// The budget to charge. Without it the bytes are charged to the token alone.
    framesift_budget: Option<String>,
    /// Refuse with 409 unless the footage still has this version.
    framesift_version: Option<String>,
    /// One range, as `bytes=1000-1999` or `bytes=1000-`.
    range: Option<String>,
    /// Refuse with 409 unless the clip has this SHA-256.
    if_match: Option<String>,
    /// `respond-async` gets 202 and not 503 for a clip that is still being made. `wait=SECONDS` waits less than 30 s for it.
    prefer: Option<String>,
}

#[derive(IntoResponses)]
#[expect(dead_code, reason = "it only describes the API")]
enum Replies {
    /// The clip
    #[response(status = 200, content_type = "video/mp4", headers(
        ("etag" = String, description = "Its SHA-256"),
        ("framesift-cost" = String, description = "As `frames=1, bytes=2310`. A clip is one frame, in however many parts"),
        ("framesift-left" = String, description = "The same for what the budget has left, or `unlimited`"),
    ))]
    Whole(String),
    /// It is still being made: ask again
    #[response(status = 202)]
    Later,
    /// The range, with the same headers
    #[response(status = 206, content_type = "video/mp4")]
    Part(String),
    /// These bytes do not fit the budget, or the token's quota
    #[response(status = 402, content_type = "application/problem+json")]
    OverBudget(Problem),
    /// Nothing was charged
    #[response(status = "default", content_type = "application/problem+json")]
    Failed(Problem),
}
