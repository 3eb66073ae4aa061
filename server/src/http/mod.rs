//! The HTTP API, and the layers around it.

mod budgets;
mod clips;
mod download;
mod frames;
mod gate;
mod operations;
mod problem;
mod rate;
mod shots;
mod sizes;
mod speech;
mod till;
mod track;
mod videos;
mod wanted;

use std::num::NonZero;
use std::sync::Arc;
use std::time::Duration;

use axum::error_handling::HandleErrorLayer;
use axum::extract::DefaultBodyLimit;
use axum::http::HeaderMap;
use axum::http::header::ACCEPT;
use axum::middleware;
use axum::response::IntoResponse;
use axum::routing::get;
use axum::{Json, Router};
use framesift_proto::{LEAN, Problem, ProblemKind};
use tokio::sync::{Mutex, Semaphore};
use tower::ServiceBuilder;
use tower::limit::GlobalConcurrencyLimitLayer;
use tower_http::catch_panic::CatchPanicLayer;
use tower_http::trace::TraceLayer;
use utoipa::OpenApi;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::catalogue::Catalogue;
use crate::change::Tracks;
use crate::clip::Clips;
use crate::darkroom::Darkroom;
use crate::ledger::Ledger;
use crate::speech::Transcripts;
pub use gate::{Authorised, Gate};
pub use operations::Metrics;
use problem::Refusal;
use rate::RateLimit;

const MAX_REQUESTS: usize = 1024;
const MAX_BODY_BYTES: usize = 4096;
const REQUEST_DEADLINE: Duration = Duration::from_secs(60);

pub struct App {
    catalogue: Catalogue,
    ledger: Ledger,
    darkroom: Darkroom,
    clips: Arc<Clips>,
    tracks: Tracks,
    transcripts: Arc<Mutex<Transcripts>>,
    metrics: Metrics,
    rate: RateLimit,
    /// A turn at making a timeline or a track, of which a fortnight takes megabytes.
    summaries: Arc<Semaphore>,
    gate: Gate,
}

impl App {
    pub fn new(
        catalogue: Catalogue,
        (darkroom, clips): (Darkroom, Arc<Clips>),
        (tracks, transcripts): (Tracks, Transcripts),
        ledger: Ledger,
        gate: Gate,
        metrics: Metrics,
        max_rate: NonZero<u32>,
    ) -> Self {
        let (rate, summaries) = (RateLimit::new(max_rate), Arc::new(Semaphore::new(1)));
        let transcripts = Arc::new(Mutex::new(transcripts));
        Self { catalogue, ledger, darkroom, clips, tracks, transcripts, metrics, rate, summaries, gate }
    }
}

#[derive(OpenApi)]
#[openapi(
    info(title = "framesift-server", description = "Single video frames, each accounted for."),
    security(("token" = [])),
    components(schemas(Problem))
)]
struct Api;

pub fn router(app: Arc<App>) -> Router {
    let (guarded, mut api) = OpenApiRouter::with_openapi(Api::openapi())
        .routes(routes!(videos::list))
        .routes(routes!(videos::timeline))
        .routes(routes!(track::show))
        .routes(routes!(shots::show))
        .routes(routes!(speech::search))
        .routes(routes!(frames::by_number))
        .routes(routes!(frames::by_time))
        .routes(routes!(clips::quote))
        .routes(routes!(clips::fetch))
        .routes(routes!(budgets::create))
        .routes(routes!(budgets::show))
        .routes(routes!(budgets::charges))
        .routes(routes!(operations::metrics))
        .split_for_parts();
    let (open, open_api) = OpenApiRouter::new()
        .routes(routes!(operations::health))
        .routes(routes!(operations::readiness))
        .split_for_parts();
    api.merge(open_api);
    api.info.license = None;
    api.components
        .get_or_insert_default()
        .add_security_scheme("token", SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer)));

    let api = Arc::new(api);
    let limits = ServiceBuilder::new()
        .layer(HandleErrorLayer::new(async |error| Refusal(ProblemKind::Unavailable.because(error))))
        .load_shed()
        .layer(GlobalConcurrencyLimitLayer::new(MAX_REQUESTS))
        .timeout(REQUEST_DEADLINE)
        .layer(CatchPanicLayer::custom(|_| {
            Refusal(ProblemKind::Internal.because("the server hit a bug")).into_response()
        }))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES));
    guarded
        .route("/openapi.json", get(async move || Json(&*api).into_response()))
        .fallback(async || Refusal(ProblemKind::NotFound.because("no such path; /openapi.json lists them")))
        .method_not_allowed_fallback(async || Refusal(problem::method_not_allowed()))
        .layer(limits)
        .layer(middleware::from_fn_with_state(app.clone(), gate::authorise))
        .merge(open)
        .layer(middleware::from_fn_with_state(app.clone(), operations::count))
        .layer(TraceLayer::new_for_http().on_failure(()))
        .with_state(app)
}

fn wants_lean(headers: &HeaderMap) -> bool {
    headers.get(ACCEPT).is_some_and(|accepted| accepted == LEAN)
}
