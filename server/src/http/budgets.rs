use std::sync::Arc;

use axum::extract::State;
use axum::extract::rejection::BytesRejection;
use axum::http::StatusCode;
use axum::{Extension, Json};
use bytes::Bytes;
use framesift_proto::{Budget, ChargePage, Limit, Problem};
use serde::Deserialize;
use utoipa::IntoParams;

use super::App;
use super::problem::{Path, Query, Refusal};
use crate::ledger::Payer;

const CHARGES_PER_PAGE: u32 = 1000;

#[utoipa::path(post, path = "/v1/budgets", request_body = Limit, responses(
    (status = 201, description = "The new budget", body = Budget),
    (status = "default", description = "A failure", body = Problem, content_type = "application/problem+json")))]
/// Make a budget
pub async fn create(
    State(app): State<Arc<App>>,
    Extension(payer): Extension<Payer>,
    // Not `Json`, which would refuse `curl -d` for its content type.
    body: Result<Bytes, BytesRejection>,
) -> Result<(StatusCode, Json<Budget>), Refusal> {
    let limit: Limit = serde_json::from_slice(&body?)?;
    Ok((StatusCode::CREATED, Json(app.ledger.create_budget(&payer, limit).await?)))
}

#[utoipa::path(get, path = "/v1/budgets/{id}", params(("id" = String, Path)), responses(
    (status = 200, description = "The budget", body = Budget),
    (status = "default", description = "A failure", body = Problem, content_type = "application/problem+json")))]
/// A budget's limit, and what it has spent
pub async fn show(
    State(app): State<Arc<App>>,
    Extension(payer): Extension<Payer>,
    id: Path<String>,
) -> Result<Json<Budget>, Refusal> {
    Ok(Json(app.ledger.budget(&payer, &id?.0).await?))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct ChargesQuery {
    /// Set by `next`.
    after: Option<i64>,
}

#[utoipa::path(get, path = "/v1/budgets/{id}/charges", params(("id" = String, Path), ChargesQuery), responses(
    (status = 200, description = "One page", body = ChargePage),
    (status = "default", description = "A failure", body = Problem, content_type = "application/problem+json")))]
/// A budget's ledger, a row a frame
pub async fn charges(
    State(app): State<Arc<App>>,
    Extension(payer): Extension<Payer>,
    id: Path<String>,
    query: Query<ChargesQuery>,
) -> Result<Json<ChargePage>, Refusal> {
    let id = id?.0;
    let mut rows = app.ledger.charges(&payer, &id, query?.after.unwrap_or(0), CHARGES_PER_PAGE + 1).await?;
    let has_more = !rows.split_off(rows.len().min(CHARGES_PER_PAGE as usize)).is_empty();
    let next = rows
        .last()
        .filter(|_| has_more)
        .map(|(number, _)| format!("/v1/budgets/{id}/charges?after={number}"));
    Ok(Json(ChargePage { charges: rows.into_iter().map(|(_, charge)| charge).collect(), next }))
}
