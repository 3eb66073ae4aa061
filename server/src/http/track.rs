use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use framesift_proto::{ByteCount, LEAN, Millis, Problem, ProblemKind, Seconds, Track, VideoId};
use serde::{Deserialize, Serialize};
use tokio::sync::{AcquireError, OwnedSemaphorePermit};
use utoipa::IntoParams;

use super::problem::{Path, Query, Refusal};
use super::sizes::{json_size, page_size, too_small};
use super::wanted::{named_version, reaches, window};
use super::{App, wants_lean};
use crate::catalogue::Video;
use crate::change::Readiness;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct TrackQuery {
    /// Seconds from the start, or a clock time (RFC 3339).
    from: Option<String>,
    to: Option<String>,
    /// The reply is no larger than this. A track's paths lose steps, and then close changes are joined into busy stretches. Shots stop at `next_ms`.
    max_bytes: Option<usize>,
    /// The server does this window first, and waits for it if it is likely to be done in so many seconds.
    wait: Option<u32>,
}

#[utoipa::path(get, path = "/v1/videos/{id}/track", params(("id" = String, Path), TrackQuery), responses(
    (status = 200, description = "What changed in the window. `Accept: application/x-framesift` gets it in fewer bytes, as postcard", body = Track),
    (status = 202, description = "It is likely to be done within `wait`: ask again"),
    (status = "default", description = "A failure", body = Problem, content_type = "application/problem+json")))]
/// Where and how much the picture changed
pub async fn show(
    State(app): State<Arc<App>>,
    id: Path<VideoId>,
    query: Query<TrackQuery>,
    headers: HeaderMap,
) -> Result<Response, Refusal> {
    let Some(asked) = Asked::once_ready(&app, &id?.0, query?.0, &headers).await? else {
        return Ok(StatusCode::ACCEPTED.into_response());
    };
    let (track, from) = (app.tracks.read(&asked.video, &asked.window).await?, asked.window.start);
    asked.reply(move |track: &Track| track.to_lean(from), |size, most| track.fitted(most, size)).await
}

/// A request for something that the pass through a video has found, whose turn has come.
pub struct Asked {
    pub video: Arc<Video>,
    pub window: Range<Millis>,
    max_bytes: usize,
    is_lean: bool,
    _turn: Result<OwnedSemaphorePermit, AcquireError>,
}

impl Asked {
    /// `None` if the client had better ask again.
    pub async fn once_ready(
        app: &App,
        id: &VideoId,
        TrackQuery { from, to, max_bytes, wait }: TrackQuery,
        headers: &HeaderMap,
    ) -> Result<Option<Self>, Problem> {
        let video = named_version(app, id, headers, |video| reaches(video, to.as_deref())).await?;
        let window = window(&video, from, to)?;
        let instant = |time: Seconds| video.info.instant(Seconds(time.0.clamp(0.0, video.info.duration_s.0)));
        let window = instant(window.start)..instant(window.end);
        if let Some(wait) = wait
            && app.tracks.make(&video, &window, Duration::from_secs(wait.into())).await? == Readiness::Soon
        {
            return Ok(None);
        }
        let _turn = app.summaries.clone().acquire_owned().await;
        Ok(Some(Self { video, window, max_bytes: page_size(max_bytes), is_lean: wants_lean(headers), _turn }))
    }

    /// `fit` is given a way to measure an answer, and the most that it may take.
    pub async fn reply<T: Serialize>(
        self,
        to_lean: impl Fn(&T) -> Vec<u8> + Send + 'static,
        fit: impl FnOnce(&dyn Fn(&T) -> ByteCount, ByteCount) -> Option<T> + Send + 'static,
    ) -> Result<Response, Refusal> {
        let fitting = tokio::task::spawn_blocking(move || {
            let Self { max_bytes, is_lean, _turn, .. } = self;
            let size = |it: &T| ByteCount(if is_lean { to_lean(it).len() } else { json_size(it) } as u64);
            let fitted = fit(&size, ByteCount(max_bytes as u64)).ok_or_else(|| too_small(max_bytes))?;
            Ok(if is_lean {
                ([(CONTENT_TYPE, LEAN)], to_lean(&fitted)).into_response()
            } else {
                Json(fitted).into_response()
            })
        });
        fitting.await.map_err(|error| ProblemKind::Internal.because(error))?
    }
}
