use std::sync::Arc;

use axum::extract::{FromRequestParts, State};
use axum::http::HeaderMap;
use axum::http::header::CONTENT_TYPE;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use framesift_proto::{ByteCount, FrameIndex, FrameQuery, LEAN, Problem, VideoId, header};
use utoipa::{IntoParams, IntoResponses};

use super::problem::{Path, Refusal};
use super::till::{self, Buyer};
use super::wanted::{named_version, reaches, seconds};
use super::{App, wants_lean};
use crate::catalogue::{Address, Video};

#[utoipa::path(get, path = "/v1/videos/{id}/frames/{n}", responses(Replies),
    params(("id" = String, Path), ("n" = u64, Path, description = "In display order, from 0"), FrameQuery, Headers))]
/// One frame, by number
pub async fn by_number(
    State(app): State<Arc<App>>,
    path: Path<(VideoId, u64)>,
    order: Order,
) -> Result<Response, Refusal> {
    let (id, frame) = path?.0;
    let video = named_version(&app, &id, &order.headers, |video| frame < video.info.frames.0).await?;
    deliver(&app, video, Address::Number(FrameIndex(frame)), order).await
}

#[utoipa::path(get, path = "/v1/videos/{id}/frames/at/{time}", responses(Replies),
    params(("id" = String, Path), ("time" = String, Path, description = "Seconds from the start, or a clock time (RFC 3339)"), FrameQuery, Headers))]
/// The frame on show at a time
pub async fn by_time(
    State(app): State<Arc<App>>,
    path: Path<(VideoId, String)>,
    order: Order,
) -> Result<Response, Refusal> {
    let (id, time) = path?.0;
    let video = named_version(&app, &id, &order.headers, |video| reaches(video, Some(&time))).await?;
    let time = seconds(&video, &time)?;
    deliver(&app, video, Address::Time(time), order).await
}

async fn deliver(app: &App, video: Arc<Video>, address: Address, order: Order) -> Result<Response, Refusal> {
    let look = order.query.look(video.info.size(), wants_lean(&order.headers))?;
    let found = video.find(&app.catalogue.index, address, order.query.leeway.unwrap_or_default()).await?;
    let (frame, time) = (found.number, found.time);
    let printed = app.darkroom.print(found, video.info.size(), look, order.query.max_bytes).await;
    let (jpeg, read) = printed.map_err(|problem| {
        problem.kind.because(format!("frame {frame} of {:?}: {problem}", video.info.name))
    })?;

    let item = order.buyer.item(&video.info, video.info.instant_us(time), look.to_string());
    let (_, paid) = till::charge(app, item, frame, ByteCount::of(&jpeg)).await?;

    let headers = [(header::FRAME, frame.to_string()), (header::VERSION, video.info.version.to_string())];
    let clock = video.info.clock_at(time).map(|clock| [(header::CLOCK, clock.to_string())]);
    let seconds = (!look.lean).then(|| [(header::TIME, time.0.to_string())]);
    let kind = if look.lean { LEAN } else { "image/jpeg" };
    let storage = (read.0 > 0).then(|| [(header::STORAGE, read.0.to_string())]);
    Ok(([(CONTENT_TYPE, kind)], headers, paid, seconds, clock, storage, jpeg).into_response())
}

/// What a request for a frame says besides which frame.
pub struct Order {
    buyer: Buyer,
    query: FrameQuery,
    headers: HeaderMap,
}

impl<S: Send + Sync> FromRequestParts<S> for Order {
    type Rejection = Refusal;

    async fn from_request_parts(request: &mut Parts, state: &S) -> Result<Self, Refusal> {
        Ok(Self {
            buyer: Buyer::from_request_parts(request, state).await?,
            query: axum::extract::Query::try_from_uri(&request.uri)?.0,
            headers: std::mem::take(&mut request.headers),
        })
    }
}

#[derive(IntoParams)]
#[into_params(parameter_in = Header, rename_all = "kebab-case")]
#[expect(dead_code, reason = "it only describes the API")]
struct Headers {
    /// The budget to charge. Without it the frame is charged to the token alone.
    framesift_budget: Option<String>,
    /// Refuse with 409 unless the footage still has this version.
    framesift_version: Option<String>,
    /// `application/x-framesift` gets the JPEG without its tables.
    accept: Option<String>,
}

#[derive(IntoResponses)]
#[expect(dead_code, reason = "it only describes the API")]
enum Replies {
    /// The picture
    #[response(status = 200, content_type = "image/jpeg", headers(
        ("framesift-frame" = u64, description = "Which frame this is"),
        ("framesift-time" = f64, description = "Its time in seconds"),
        ("framesift-clock" = String, description = "Its time by the clock, if the footage has one"),
        ("framesift-version" = String, description = "The footage's version"),
        ("framesift-cost" = String, description = "As `frames=1, bytes=2310`"),
        ("framesift-left" = String, description = "The same for what the budget has left, or `unlimited`"),
        ("framesift-storage" = u64, description = "Bytes read from a bucket for it, if any"),
    ))]
    Picture(String),
    /// The frame does not fit the budget, or the token's quota
    #[response(status = 402, content_type = "application/problem+json")]
    OverBudget(Problem),
    /// No frame was charged
    #[response(status = "default", content_type = "application/problem+json")]
    Failed(Problem),
}
