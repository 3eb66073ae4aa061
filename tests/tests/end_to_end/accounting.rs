//! The server's side of the accounting rules in docs/architecture.md.

use framesift_tests::footage::numbered_folder;
use framesift_tests::programs::Server;
use futures_util::future::join_all;
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::api::assert_problem;

struct Account {
    server: Server,
    frames: String,
    id: String,
    _footage: TempDir,
}

impl Account {
    async fn open(limit: Value) -> Self {
        let footage = numbered_folder();
        let server = Server::start(footage.path(), &[]).await;
        let reply = server.request(Method::POST, "/v1/budgets").json(&limit).send().await.unwrap();
        assert_eq!(reply.status(), 201);
        let id = reply.json::<Value>().await.unwrap()["id"].as_str().unwrap().to_owned();
        Self { frames: server.path_of("numbered.mp4").await + "/frames", server, id, _footage: footage }
    }

    fn ask(&self, frame: &str) -> RequestBuilder {
        self.server.get(&format!("{}/{frame}", self.frames)).header("framesift-budget", &self.id)
    }

    /// The size of the picture, or `None` after a 402.
    async fn buy(&self, frame: String) -> Option<u64> {
        let reply = self.ask(&frame).send().await.unwrap();
        if reply.status() == 402 {
            return None;
        }
        Some(reply.error_for_status().unwrap().bytes().await.unwrap().len() as u64)
    }

    async fn spent(&self) -> Value {
        self.server.json(&format!("/v1/budgets/{}", self.id)).await["spent"].clone()
    }
}

#[tokio::test]
async fn rule_1_a_reply_states_its_cost_and_what_is_left() {
    let account = Account::open(json!({"frames": 3, "bytes": 50_000})).await;
    let reply = account.ask("7").send().await.unwrap();
    let bytes = reply.content_length().unwrap();
    assert_eq!(reply.headers()["framesift-cost"], format!("frames=1, bytes={bytes}"));
    assert_eq!(reply.headers()["framesift-left"], format!("frames=2, bytes={}", 50_000 - bytes));

    let unbudgeted = account.server.get(&format!("{}/8", account.frames)).send().await.unwrap();
    assert_eq!(unbudgeted.headers()["framesift-left"], "unlimited");
    assert_eq!(account.spent().await, json!({"frames": 1, "bytes": bytes}));
}

#[tokio::test]
async fn rule_2_concurrent_requests_never_overspend() {
    for limit in [json!({"frames": 13}), json!({"bytes": 30_000})] {
        let account = Account::open(limit.clone()).await;
        let bought: Vec<u64> = join_all((0..30).map(|frame| account.buy(frame.to_string())))
            .await
            .into_iter()
            .flatten()
            .collect();
        let bytes: u64 = bought.iter().sum();
        assert_eq!(account.spent().await, json!({"frames": bought.len(), "bytes": bytes}));
        assert!(
            if limit["frames"] == 13 { bought.len() == 13 } else { (25_000..=30_000).contains(&bytes) },
            "{bought:?}"
        );
    }
}

#[tokio::test]
async fn rule_3_a_look_is_one_frame_and_its_bytes_count_every_time() {
    let account = Account::open(json!({"frames": 2})).await;
    let spellings = ["25", "25?width=160", "25?quality=80&crop=0,0,160,96", "at/1.0"].repeat(3);
    let sizes: Vec<u64> = join_all(spellings.iter().map(|frame| account.buy(frame.to_string())))
        .await
        .into_iter()
        .flatten()
        .collect();
    let smaller = account.buy("25?width=80".into()).await.unwrap();
    assert_eq!(account.buy("26".into()).await, None);
    assert_eq!(
        account.buy("25".into()).await,
        Some(sizes[0]),
        "a retry must fit a budget that has no frame left"
    );

    assert_eq!(account.spent().await, json!({"frames": 2, "bytes": 13 * sizes[0] + smaller}));
    let page = account.server.json(&format!("/v1/budgets/{}/charges", account.id)).await;
    let rows: Vec<_> = page["charges"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| json!([row["frame"], row["look"], row["deliveries"], row["bytes"]]))
        .collect();
    assert_eq!(rows, [json!([25, "160x96q80", 13, 13 * sizes[0]]), json!([25, "80x48q80", 1, smaller])]);
}

#[tokio::test]
async fn rule_4_a_failed_request_is_charged_nothing() {
    let account = Account::open(json!({"bytes": 500})).await;
    for (frame, status) in [("100", 404), ("0?width=0", 400), ("0?max_bytes=9", 422), ("0", 402)] {
        assert_problem(account.ask(frame), status, "").await;
    }
    let small = format!("{}/0?width=8", account.frames);
    assert_eq!(
        account
            .server
            .request(Method::HEAD, &small)
            .header("framesift-budget", &account.id)
            .send()
            .await
            .unwrap()
            .status(),
        405
    );
    assert_problem(account.server.get(&small).header("framesift-budget", "other"), 404, "no budget").await;
    assert_eq!(account.spent().await, json!({"frames": 0, "bytes": 0}));
}

#[tokio::test]
async fn a_long_ledger_comes_in_pages_and_outlasts_a_kill() {
    let mut account = Account::open(json!({})).await;
    for width in 1..=42 {
        join_all((0..25).map(|frame| account.buy(format!("{frame}?width={width}")))).await;
    }
    account.server = account.server.crash_and_restart().await;

    let first = account.server.json(&format!("/v1/budgets/{}/charges", account.id)).await;
    let second = account.server.json(first["next"].as_str().unwrap()).await;
    assert!(second["next"].is_null());
    let bytes: Vec<u64> = [first, second]
        .iter()
        .flat_map(|page| page["charges"].as_array().unwrap())
        .map(|row| row["bytes"].as_u64().unwrap())
        .collect();
    assert_eq!(
        (bytes.len(), account.spent().await),
        (1050, json!({"frames": 1050, "bytes": bytes.iter().sum::<u64>()}))
    );
}
