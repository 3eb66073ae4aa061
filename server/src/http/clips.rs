use std::ops::Range;
use std::sync::Arc;

use axum::extract::State;
use axum::http::header::{
    ACCEPT_RANGES, CONTENT_LENGTH, CONTENT_RANGE, CONTENT_TYPE, ETAG, IF_MATCH, IF_RANGE, RANGE,
};
use axum::http::{HeaderMap, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use framesift_proto::{ByteCount, ClipQuote, Problem, ProblemKind, VideoId, header};
use serde::Deserialize;
use utoipa::{IntoParams, IntoResponses};

use super::download::{self, Download};
use super::problem::{Path, Query, Refusal, method_not_allowed};
use super::videos::{named_version, reaches, window};
use super::{App, Authorised};
use crate::catalogue::Video;
use crate::clip::Clip;
use crate::ledger::{Item, Payer};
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
    (method, headers): (Method, HeaderMap),
    (Extension(payer), Extension(line)): (Extension<Payer>, Extension<Line>),
    id: Path<VideoId>,
    query: Query<ClipQuery>,
) -> Result<Response, Refusal> {
    // axum answers HEAD with this handler, which would charge for bytes that are not sent.
    if method == Method::HEAD {
        return Err(method_not_allowed().into());
    }
    let (id, query) = (id?.0, query?.0);
    let stated = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or_default().trim());
    let wanted = stated(IF_MATCH.as_str()).filter(|tag| *tag != "*").map(|tag| tag.trim_matches('"'));
    let clip = match wanted.and_then(|sha256| app.clips.kept(&id, sha256)) {
        Some(clip) => clip,
        None => match made(&app, &id, query, &headers).await?.1 {
            Some(clip) => clip,
            None if stated("prefer") == Some("respond-async") => {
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
    let item = Item {
        budget: payer.budget(stated(header::BUDGET)),
        payer: payer.clone(),
        video: id,
        video_name: clip.video.name.clone(),
        version: clip.video.version.clone(),
        instant_us: clip.contents.during_us.start,
        look: format!("clip:{}", clip.sha256),
    };
    let receipt = app.ledger.charge(item.clone(), clip.first_frame, ByteCount(end - start)).await?;
    app.metrics.charged(receipt.cost);

    let status = if part.is_some() { StatusCode::PARTIAL_CONTENT } else { StatusCode::OK };
    let content = [
        (CONTENT_TYPE, "video/mp4".to_owned()),
        (CONTENT_LENGTH, (end - start).to_string()),
        (ACCEPT_RANGES, "bytes".to_owned()),
        (ETAG, tag),
    ];
    let part = part.map(|_| [(CONTENT_RANGE, format!("bytes {start}-{}/{}", end - 1, clip.bytes.0))]);
    let account = [(header::COST, receipt.cost.to_string()), (header::LEFT, receipt.left.to_string())];
    let paid = Extension(Authorised { payer, charged: receipt.cost.bytes });
    let body =
        Download { clip, unsent: start..end, item, day: receipt.day, ledger: app.ledger.clone(), line }
            .body();
    Ok((status, content, part, account, paid, body).into_response())
}

async fn made(
    app: &App,
    id: &VideoId,
    ClipQuery { from, to, small }: ClipQuery,
    headers: &HeaderMap,
) -> Result<(Arc<Video>, Option<Arc<Clip>>), Problem> {
    let video = named_version(app, id, headers, |video| reaches(video, Some(&to))).await?;
    let reel = video.reel(&app.catalogue.index, window(&video, Some(from), Some(to))?).await?;
    let clip = app.clips.get(&video, reel, small).await?;
    Ok((video, clip))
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
    /// `respond-async` gets 202 and not 503 for a clip that is still being made.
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
