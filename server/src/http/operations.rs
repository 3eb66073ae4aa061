//! Health and metrics.

use std::sync::Arc;
use std::time::Instant;

use axum::extract::{MatchedPath, Request, State};
use axum::http::header::CONTENT_TYPE;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use framesift_proto::{Cost, Problem, ProblemKind};
use prometheus_client::encoding::EncodeLabelSet;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use super::App;
use super::problem::Refusal;

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
struct Outcome {
    route: String,
    status: u16,
}

pub struct Metrics {
    registry: Registry,
    requests: Family<Outcome, Counter>,
    latency: Histogram,
    frames: Counter,
    bytes: Counter,
    pub storage_requests: Counter,
    pub storage_bytes: Counter,
}

impl Metrics {
    pub fn new() -> Self {
        let (requests, frames, bytes) = (Family::default(), Counter::default(), Counter::default());
        let latency = Histogram::new(exponential_buckets(0.001, 4.0, 8));
        let mut registry = Registry::with_prefix("framesift");
        registry.register("requests", "Requests answered", requests.clone());
        registry.register("request_seconds", "Time until a reply starts", latency.clone());
        registry.register("charged_frames", "Distinct looks charged", frames.clone());
        registry.register("charged_bytes", "Bytes of frames and clips charged", bytes.clone());
        let (storage_requests, storage_bytes) = (Counter::default(), Counter::default());
        registry.register("storage_requests", "Ranges read from the bucket", storage_requests.clone());
        registry.register("storage_bytes", "Bytes read from the bucket", storage_bytes.clone());
        Self { registry, requests, latency, frames, bytes, storage_requests, storage_bytes }
    }

    pub fn charged(&self, cost: Cost) {
        self.frames.inc_by(cost.frames.0);
        self.bytes.inc_by(cost.bytes.0);
    }
}

pub async fn count(State(app): State<Arc<App>>, request: Request, next: Next) -> Response {
    let started = Instant::now();
    // The route and not the path, so that a client cannot make labels without end.
    let route = request.extensions().get::<MatchedPath>().map_or("unknown", MatchedPath::as_str).to_owned();
    let reply = next.run(request).await;
    app.metrics.requests.get_or_create(&Outcome { route, status: reply.status().as_u16() }).inc();
    app.metrics.latency.observe(started.elapsed().as_secs_f64());
    reply
}

#[utoipa::path(get, path = "/metrics", responses((status = 200, description = "Prometheus text", body = String)))]
/// Counters since the server started
pub async fn metrics(State(app): State<Arc<App>>) -> Result<Response, Refusal> {
    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &app.metrics.registry)
        .map_err(|error| ProblemKind::Internal.because(error))?;
    Ok(([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text).into_response())
}

#[utoipa::path(get, path = "/healthz", security(()), responses((status = 200, description = "It is", body = String)))]
/// Whether the server is running
pub async fn health() -> &'static str {
    "ok\n"
}

#[utoipa::path(get, path = "/readyz", security(()), responses(
    (status = 200, description = "It is", body = String),
    (status = 503, description = "Not yet", body = Problem, content_type = "application/problem+json")))]
/// Whether the first scan of the footage is listed
pub async fn readiness(State(app): State<Arc<App>>) -> Result<&'static str, Refusal> {
    app.catalogue
        .is_ready()
        .then_some("ok\n")
        .ok_or_else(|| ProblemKind::Unavailable.because("the footage is still being indexed").into())
}
