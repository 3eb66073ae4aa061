use std::sync::Arc;

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use framesift_proto::{Problem, Shots, VideoId};

use super::App;
use super::problem::{Path, Query, Refusal};
use super::track::{Asked, TrackQuery};

#[utoipa::path(get, path = "/v1/videos/{id}/shots", params(("id" = String, Path), TrackQuery), responses(
    (status = 200, description = "The shots in the window. `Accept: application/x-framesift` gets them in fewer bytes, as postcard", body = Shots),
    (status = 202, description = "It is likely to be done within `wait`: ask again"),
    (status = "default", description = "A failure", body = Problem, content_type = "application/problem+json")))]
/// The takes between cuts, or a fixed camera's bursts of change
pub async fn show(
    State(app): State<Arc<App>>,
    id: Path<VideoId>,
    query: Query<TrackQuery>,
    headers: HeaderMap,
) -> Result<Response, Refusal> {
    let Some(asked) = Asked::once_ready(&app, &id?.0, query?.0, &headers).await? else {
        return Ok(StatusCode::ACCEPTED.into_response());
    };
    let all = app.tracks.shots(&asked.video, &asked.window).await?;
    let fewer = std::iter::successors(Some(all.shots.len()), |count| (*count > 1).then(|| count * 3 / 4));
    let mut pages = fewer.map(move |count| all.first(count));
    asked.reply(Shots::to_lean, move |size, most| pages.find(|shots| size(shots) <= most)).await
}
