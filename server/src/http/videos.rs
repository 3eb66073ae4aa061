use std::ops::Bound::{Excluded, Unbounded};
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::HeaderMap;
use framesift_proto::{Listing, Problem, ProblemKind, Seconds, Skipped, Timeline, VideoId, header};
use serde::{Deserialize, Serialize};
use utoipa::IntoParams;

use super::App;
use super::problem::{Path, Query, Refusal};
use crate::catalogue::{Snapshot, Video};

/// The most that one reply other than a frame holds.
const MAX_PAGE_BYTES: usize = 256_000;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct ListQuery {
    /// Start after the video of this name.
    after: Option<String>,
    /// The page is no larger than this.
    max_bytes: Option<usize>,
}

#[utoipa::path(get, path = "/v1/videos", params(ListQuery), responses(
    (status = 200, description = "One page", body = Listing),
    (status = "default", description = "A failure", body = Problem, content_type = "application/problem+json")))]
/// The videos, in order of name
pub async fn list(State(app): State<Arc<App>>, query: Query<ListQuery>) -> Result<Json<Listing>, Refusal> {
    let ListQuery { after, max_bytes } = query?.0;
    let snapshot =
        if after.is_none() { app.catalogue.fresh().await? } else { app.catalogue.current().await? };
    Ok(Json(page(&snapshot, after, page_size(max_bytes))?))
}

fn page(snapshot: &Snapshot, after: Option<String>, max_bytes: usize) -> Result<Listing, Problem> {
    let mut listing = Listing::default();
    let mut size = r#"{"videos":[],"skipped":[],"next":}"#.len();
    let mut entries = snapshot.by_name.range((after.map_or(Unbounded, Excluded), Unbounded)).peekable();
    while let Some((name, entry)) = entries.next() {
        let entry = entry
            .as_ref()
            .map(|video| &video.info)
            .map_err(|reason| Skipped { name: name.clone(), reason: reason.clone() });
        let after: String = url::form_urlencoded::byte_serialize(name.as_bytes()).collect();
        let next = entries.peek().map(|_| format!("/v1/videos?after={after}"));
        size += 1 + entry.as_ref().map_or_else(json_size, json_size);
        if size + json_size(&next) > max_bytes {
            return if listing.next.is_some() { Ok(listing) } else { Err(too_small(max_bytes)) };
        }
        listing.next = next;
        match entry {
            Ok(info) => listing.videos.push(info.clone()),
            Err(skipped) => listing.skipped.push(skipped),
        }
    }
    Ok(listing)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct TimelineQuery {
    /// Seconds from the start.
    from: Option<f64>,
    to: Option<f64>,
    /// Keyframes are left out, and then the tolerance is raised, until the reply is no larger than this.
    max_bytes: Option<usize>,
}

#[utoipa::path(get, path = "/v1/videos/{id}/timeline", params(("id" = String, Path), TimelineQuery), responses(
    (status = 200, description = "The frames on show in the window", body = Timeline),
    (status = "default", description = "A failure", body = Problem, content_type = "application/problem+json")))]
/// When each frame was recorded
pub async fn timeline(
    State(app): State<Arc<App>>,
    id: Path<VideoId>,
    query: Query<TimelineQuery>,
    headers: HeaderMap,
) -> Result<Json<Timeline>, Refusal> {
    let video = named_version(&app, &id?.0, &headers).await?;
    let TimelineQuery { from, to, max_bytes } = query?.0;
    let (from, to, max_bytes) = (from.unwrap_or(0.0), to.unwrap_or(f64::INFINITY), page_size(max_bytes));
    if from.partial_cmp(&to).is_none_or(std::cmp::Ordering::is_gt) {
        return Err(ProblemKind::BadRequest.because(format!("from ({from}) is not before to ({to})")).into());
    }
    let fitting = tokio::task::spawn_blocking(move || {
        (-1..12).find_map(|coarseness| {
            let mut timeline = video.timeline(Seconds(from)..Seconds(to), 4_f64.powi(coarseness));
            if json_size(&timeline) > max_bytes {
                timeline.keyframes.clear();
            }
            (json_size(&timeline) <= max_bytes).then_some(timeline)
        })
    });
    let fitting = fitting.await.map_err(|error| ProblemKind::Internal.because(error))?;
    Ok(Json(fitting.ok_or_else(|| too_small(max_bytes))?))
}

/// The video, unless the request names another version of it.
pub async fn named_version(app: &App, id: &VideoId, headers: &HeaderMap) -> Result<Arc<Video>, Problem> {
    let video = app.catalogue.video(id).await?;
    if headers.get(header::VERSION).is_some_and(|named| *named != video.info.version.0) {
        return Err(
            ProblemKind::Changed.because(format!("{:?} has changed since it was listed", video.info.name))
        );
    }
    Ok(video)
}

fn page_size(max_bytes: Option<usize>) -> usize {
    max_bytes.map_or(MAX_PAGE_BYTES, |asked| asked.min(MAX_PAGE_BYTES))
}

fn json_size(value: &impl Serialize) -> usize {
    serde_json::to_vec(value).map_or(usize::MAX / 2, |json| json.len())
}

fn too_small(max_bytes: usize) -> Problem {
    ProblemKind::ReplyTooLarge.because(format!("no reply fits in {max_bytes} bytes"))
}
