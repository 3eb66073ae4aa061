//! Which video a request is about, and which times in it.

use std::ops::Range;
use std::sync::Arc;

use axum::http::HeaderMap;
use framesift_proto::{Problem, ProblemKind, Seconds, VideoId, header};

use super::App;
use crate::catalogue::Video;

pub fn window(video: &Video, from: Option<String>, to: Option<String>) -> Result<Range<Seconds>, Problem> {
    let time = |text: Option<String>, otherwise: f64| {
        text.map_or(Ok(Seconds(otherwise)), |text| seconds(video, &text))
    };
    let (from, to) = (time(from, f64::MIN)?, time(to, f64::MAX)?);
    if from.partial_cmp(&to).is_none_or(std::cmp::Ordering::is_gt) {
        return Err(
            ProblemKind::BadRequest.because(format!("from ({} s) is not before to ({} s)", from.0, to.0))
        );
    }
    Ok(from..to)
}

/// From the start of the video.
pub fn seconds(video: &Video, time: &str) -> Result<Seconds, Problem> {
    // A `+` in a query comes as a space.
    match (time.parse(), time.replace(' ', "+").parse()) {
        (Ok(seconds), _) => Ok(Seconds(seconds)),
        (_, Ok(clock)) => video.info.time_at(clock).ok_or_else(|| {
            ProblemKind::BadRequest.because(format!("{:?} has no clock; give seconds", video.info.name))
        }),
        _ => Err(ProblemKind::BadRequest
            .because(format!("{time:?} is neither seconds nor a time such as 2026-03-29T14:05:00Z"))),
    }
}

/// Whether the video lasts until this time, as far as that can be told.
pub fn reaches(video: &Video, time: Option<&str>) -> bool {
    time.and_then(|time| seconds(video, time).ok())
        .is_none_or(|time| time.0 <= video.info.duration_s.0 + 1e-3)
}

/// The video, unless the request names another version of it. It is looked at again if it lacks what is wanted.
pub async fn named_version(
    app: &App,
    id: &VideoId,
    headers: &HeaderMap,
    has_what_is_wanted: impl Fn(&Video) -> bool,
) -> Result<Arc<Video>, Problem> {
    let is_named =
        |video: &Video| headers.get(header::VERSION).is_none_or(|named| *named == video.info.version.0);
    let video =
        app.catalogue.video_as_expected(id, |video| is_named(video) && has_what_is_wanted(video)).await?;
    if !is_named(&video) {
        return Err(
            ProblemKind::Changed.because(format!("{:?} has changed since it was listed", video.info.name))
        );
    }
    Ok(video)
}
