use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use framesift_proto::{Problem, ProblemKind, Speech, VideoId};
use serde::Deserialize;
use utoipa::IntoParams;

use super::App;
use super::problem::{Query, Refusal};
use super::sizes::{json_size, page_size, too_small};
use crate::change::LONGEST_HOLD;
use crate::speech::Question;

const MAX_QUERY_BYTES: usize = 2000;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct SpeechQuery {
    /// Plain words, of which a cue must have all. Letter case, accents and English endings do not matter.
    all: Option<String>,
    /// Words that raise a cue's score. Without `all`, it must have one of them.
    any: Option<String>,
    /// Only these videos: their ids, with commas between.
    videos: Option<String>,
    /// The worst cues are left out until the reply is no larger than this.
    max_bytes: Option<usize>,
    /// Seconds to wait while subtitles are read. With it, videos in a bucket are read for embedded ones too.
    wait: Option<u32>,
}

#[utoipa::path(get, path = "/v1/speech", params(SpeechQuery), responses(
    (status = 200, description = "The best cues, up to 1,000", body = Speech),
    (status = 202, description = "Subtitles are still being read: ask again"),
    (status = "default", description = "A failure", body = Problem, content_type = "application/problem+json")))]
/// Search the subtitles
pub async fn search(State(app): State<Arc<App>>, query: Query<SpeechQuery>) -> Result<Response, Refusal> {
    let SpeechQuery { all, any, videos, max_bytes, wait } = query?.0;
    let videos = videos.iter().flat_map(|ids| ids.split(',')).map(|id| VideoId(id.to_owned())).collect();
    let question = Question {
        must: all.unwrap_or_default(),
        may: any.unwrap_or_default(),
        videos,
        may_read_bucket: wait.is_some(),
    };
    if !(1..=MAX_QUERY_BYTES).contains(&(question.must.len() + question.may.len())) {
        return Err(ProblemKind::BadRequest
            .because(format!("give `all` or `any`, in up to {MAX_QUERY_BYTES} bytes"))
            .into());
    }
    let searching = async {
        let (footage, mut transcripts) =
            (app.catalogue.current().await?, app.transcripts.clone().lock_owned().await);
        // The reading goes on when this request has been answered or dropped.
        let found = tokio::task::spawn_blocking(move || transcripts.search(&footage, &question)).await;
        let found = found.unwrap_or_else(|panic| Err(panic.into()));
        found.map_err(|error| ProblemKind::Internal.because(format!("the subtitles failed: {error}")))
    };
    let hold = wait.map_or(LONGEST_HOLD, |wait| LONGEST_HOLD.min(Duration::from_secs(wait.max(1).into())));
    let Ok(speech) = tokio::time::timeout(hold, searching).await else {
        return Ok(StatusCode::ACCEPTED.into_response());
    };
    let (mut speech, max_bytes) = (speech?, page_size(max_bytes));
    let cues = std::mem::take(&mut speech.cues);
    let mut room = max_bytes.checked_sub(json_size(&speech)).ok_or_else(|| too_small(max_bytes))?;
    speech.cues.extend(cues.into_iter().map_while(|cue| {
        room = room.checked_sub(json_size(&cue) + 1)?;
        Some(cue)
    }));
    Ok(Json(speech).into_response())
}
