//! The page of `framesift ui`. Its scripts are in `agent/web`.
//!
//! A search cannot leave its thread, so requests become orders to one [`Desk`] on the main one. An order
//! is carried out to its end even if the browser goes away, so that what it spends is stored and counted.

mod ask;
mod clips;
mod desk;
mod draft;
mod errands;
mod gate;
mod inquiry;
mod orders;
mod outcome;
mod shots;
mod tab;

use std::path::PathBuf;
use std::rc::Rc;

use axum::body::Body;
use axum::extract::{DefaultBodyLimit, Path, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::routing::{get, post};
use axum::{Json, Router, middleware};
use framesift_proto::{Cost, Token};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};
use tokio::task::{LocalSet, spawn_local};
use tokio_util::io::ReaderStream;

pub use desk::Desk;
use orders::Order;

use crate::report::html::{SHARED, web_files};
use crate::store::{Store, Stored};

const OWN_FILES: &[(&str, &str)] = web_files!("page/":
    "index.html", "icon.svg", "page.css", "form.css", "dialogs.css", "main.js", "agent.js", "state.js", "prices.js",
    "form.js", "pickers.js", "subject.js", "cameras.js", "period.js", "region.js", "meter.js", "verdicts.js", "teacher.js",
    "threads.js", "browser.js", "clip.js", "exports.js");
/// Room for a picture of 20 MB, in base64.
const LARGEST_ORDER: usize = 28_000_000;

#[derive(Clone)]
struct Counter {
    orders: mpsc::Sender<(Order, oneshot::Sender<anyhow::Result<Value>>)>,
    store: Store,
    clips: PathBuf,
}

/// Until `end`. Returns all that was spent.
pub async fn serve(
    listener: TcpListener,
    token: &Token,
    desk: Desk,
    end: impl Future,
) -> anyhow::Result<Cost> {
    let ((orders, mut queue), desk) = (mpsc::channel(1), Rc::new(desk));
    let counter = Counter { orders, store: desk.store.clone(), clips: desk.clips.folder.clone() };
    let mut router = Router::new()
        .route("/orders", post(order).layer(DefaultBodyLimit::max(LARGEST_ORDER)))
        .route("/pictures/{id}", get(picture))
        .route("/clips/{name}", get(clip))
        .route_layer(middleware::from_fn_with_state(token.digest(), gate::demand_token));
    for &(name, text) in OWN_FILES.iter().chain(SHARED) {
        let (path, kind) = match name.rsplit('.').next() {
            Some("html") => ("", "text/html"),
            Some("css") => (name, "text/css"),
            Some("svg") => (name, "image/svg+xml"),
            _ => (name, "text/javascript"),
        };
        router = router
            .route(&format!("/{path}"), get(([(CONTENT_TYPE, format!("{kind}; charset=utf-8"))], text)));
    }
    let router = router.layer(middleware::from_fn(gate::shut_out_other_sites)).with_state(counter);
    tokio::spawn(axum::serve(listener, router).into_future());

    let obeying = async {
        while let Some((order, reply)) = queue.recv().await {
            let desk = desk.clone();
            spawn_local(async move { reply.send(order.carry_out(desk).await).ok() });
        }
    };
    // What is under way is dropped with the set, which completes its bill.
    LocalSet::new()
        .run_until(async {
            tokio::select! {
                () = obeying => {}
                _ = end => {}
            }
        })
        .await;
    desk.trim().await;
    Ok(desk.tab.total())
}

/// An order that was understood and failed is no failure of HTTP.
async fn order(State(counter): State<Counter>, Json(order): Json<Order>) -> Result<Json<Value>, StatusCode> {
    let (reply, answer) = oneshot::channel();
    counter.orders.send((order, reply)).await.map_err(|_| StatusCode::SERVICE_UNAVAILABLE)?;
    Ok(Json(match answer.await.map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)? {
        Ok(done) => json!({ "done": done }),
        Err(error) => json!({ "error": format!("{error:#}") }),
    }))
}

async fn picture(
    State(counter): State<Counter>,
    Path(id): Path<i64>,
) -> Result<impl IntoResponse, StatusCode> {
    let jpeg =
        counter.store.jpeg(Stored::with_id(id)).await.map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?;
    Ok(([(CONTENT_TYPE, "image/jpeg")], jpeg.ok_or(StatusCode::NOT_FOUND)?))
}

async fn clip(
    State(counter): State<Counter>,
    Path(name): Path<String>,
) -> Result<impl IntoResponse, StatusCode> {
    let stem = name.strip_suffix(".mp4").filter(|stem| *stem == clips::file_stem(stem));
    stem.ok_or(StatusCode::NOT_FOUND)?;
    let file = tokio::fs::File::open(counter.clips.join(name)).await.map_err(|_| StatusCode::NOT_FOUND)?;
    Ok(([(CONTENT_TYPE, "video/mp4")], Body::from_stream(ReaderStream::new(file))))
}
