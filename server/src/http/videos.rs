use std::ops::Bound::{Excluded, Unbounded};
use std::ops::Range;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::HeaderMap;
use framesift_proto::{Listing, Problem, ProblemKind, Seconds, Skipped, Timeline, VideoId};
use serde::Deserialize;
use utoipa::IntoParams;

use super::App;
use super::problem::{Path, Query, Refusal};
use super::sizes::{json_size, page_size, too_small};
use super::wanted::{named_version, reaches, window};
use crate::catalogue::Snapshot;

const LEAST_SPAN_BYTES: usize = 50;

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
    /// Seconds from the start, or a clock time (RFC 3339).
    from: Option<String>,
    to: Option<String>,
    /// Keyframes are left out, and then the tolerance is raised, until the reply is no larger than this.
    max_bytes: Option<usize>,
}

#[utoipa::path(get, path = "/v1/videos/{id}/timeline", params(("id" = String, Path), TimelineQuery), responses(
    (status = 200, description = "The frames that start in the window", body = Timeline),
    (status = "default", description = "A failure", body = Problem, content_type = "application/problem+json")))]
/// When each frame was recorded
pub async fn timeline(
    State(app): State<Arc<App>>,
    id: Path<VideoId>,
    query: Query<TimelineQuery>,
    headers: HeaderMap,
) -> Result<Json<Timeline>, Refusal> {
    let TimelineQuery { from, to, max_bytes } = query?.0;
    let video = named_version(&app, &id?.0, &headers, |video| reaches(video, to.as_deref())).await?;
    let (Range { start: from, end: to }, max_bytes) = (window(&video, from, to)?, page_size(max_bytes));
    // Held by the job, which outlives a cancelled request.
    let turn = app.summaries.clone().acquire_owned().await;
    let fitting = tokio::task::spawn_blocking(move || {
        let _turn = turn;
        let whole = video.timeline.window(video.timeline.first_from(from)..video.timeline.first_from(to));
        let without_keyframes = Timeline { keyframes: Vec::new(), ..whole.clone() };
        let looser = (0..32).map(|step| {
            Timeline { coarsened: true, ..without_keyframes.clone() }
                .loosened(Seconds(0.02 * 2_f64.powi(step)))
        });
        [whole, without_keyframes.clone()].into_iter().chain(looser).find(|timeline| {
            timeline.spans.len() <= max_bytes / LEAST_SPAN_BYTES && json_size(timeline) <= max_bytes
        })
    });
    let fitting = fitting.await.map_err(|error| ProblemKind::Internal.because(error))?;
    Ok(Json(fitting.ok_or_else(|| too_small(max_bytes))?))
}
