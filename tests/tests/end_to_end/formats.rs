//! What earlier versions have stored still opens whole. The files are in tests/samples.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use framesift_tests::process::Opens;
use framesift_tests::programs::{Agent, Server, sqlite};
use framesift_tests::services::Postgres;
use serde_json::json;
use sqlx::{AssertSqlSafe, Connection};
use tempfile::TempDir;

const SEGMENTS: [&str; 2] = ["2026-03-29/00/yard/00.00.mp4", "2026-03-29/00/yard/00.04.mp4"];

fn sample(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("samples").join(name).canonicalize().unwrap()
}

fn state(samples: &[&str]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for name in samples {
        let file = format!("{}.sqlite", name.split('-').next().unwrap());
        std::fs::copy(sample(&format!("{name}.sqlite")), folder.path().join(file)).unwrap();
    }
    folder
}

/// An index knows a file by its path and its inode's time, which a checkout does not keep.
async fn point_at_the_footage(index: &str) {
    sqlx::any::install_default_drivers();
    let (mut index, root) = (sqlx::AnyConnection::connect(index).await.unwrap(), sample("footage"));
    for segment in SEGMENTS {
        let (path, stored) = (root.join(segment), format!("/footage/{segment}"));
        let changed_ns = path.metadata().map(|it| it.ctime() * 1_000_000_000 + it.ctime_nsec()).unwrap();
        let query = sqlx::query("UPDATE files SET path = $1, changed_ns = $2 WHERE path = $3");
        query
            .bind(path.to_str().unwrap().as_bytes())
            .bind(changed_ns)
            .bind(stored.as_bytes())
            .execute(&mut index)
            .await
            .unwrap();
    }
    let query = sqlx::query("UPDATE cameras SET name = $1 || substr(name, 9)");
    query.bind(root.to_str().unwrap()).execute(&mut index).await.unwrap();
}

async fn start(state: TempDir, ledger: Option<String>) -> Server {
    point_at_the_footage(
        &ledger.clone().unwrap_or(format!("sqlite:{}/index.sqlite", state.path().display())),
    )
    .await;
    let variables =
        vec![("FRAMESIFT_TOKEN", "sample".to_owned()), ("FRAMESIFT_LEDGER", ledger.unwrap_or_default())];
    let mut opens = Opens::watch(SEGMENTS.map(|segment| sample("footage").join(segment)));
    let mut server = Server::start_on(&sample("footage"), &["--track", "off"], variables, state).await;
    assert!(!opens.any(), "the index was not understood");
    server.connect.token = "sample".parse().ok();
    server
}

async fn assert_ledger_is_whole(server: &Server, budget: &str) {
    assert_eq!(
        server.json(&format!("/v1/budgets/{budget}")).await["spent"],
        json!({"frames": 5, "bytes": 2661})
    );
    let charges = server.json(&format!("/v1/budgets/{budget}/charges")).await["charges"].clone();
    assert_eq!(
        (charges.as_array().unwrap().len(), &charges[0]["version"]),
        (5, &server.video("yard").await["version"])
    );
    let usage = server.manage("usage --by token --format json").await.json()["usage"][0].clone();
    assert_eq!(json!([usage["token"], usage["frames"], usage["picture_bytes"]]), json!(["env", 5, 2661]));
}

/// The box crosses twice and looks the same, so only the verdicts can tell the crossings apart.
async fn assert_taught_concepts_are_whole() {
    let server = start(state(&["ledger-2", "index-1", "track-1"]), None).await;
    for (concept, frames, expected) in [
        ("concept-2-taught.json", [0, 13, 22, 62], [false, true, true, false]),
        ("concept-4-taught.json", [13, 22, 53, 62], [false, true, false, true]),
    ] {
        let agent = Agent { home: state(&["store-3"]) };
        std::fs::create_dir(agent.home.path().join("concepts")).unwrap();
        std::fs::copy(sample(concept), agent.home.path().join("concepts/box.json")).unwrap();
        let options = ["--concept", "box", "--budget", "0frames", "--format", "json"];
        let report = agent.run([&["search", &server.connect.reveal()], &options[..]].concat()).await.json();
        let ranges = framesift_tests::labels::found(&report, "yard");
        let is_found = |frame| ranges.iter().any(|range| range.contains(framesift_proto::FrameIndex(frame)));
        assert_eq!(frames.map(is_found), expected, "{report}");
    }
}

/// One test, so that nothing else opens the footage meanwhile.
#[tokio::test]
async fn a_sample_of_every_format_opens_whole() {
    for (ledger, track, store, concept) in [
        ("ledger-1", "track-1", "store-1", "concept-1.json"),
        ("ledger-1", "track-1", "store-2", "concept-1.json"),
        ("ledger-2", "track-1", "store-3", "concept-2.json"),
        ("ledger-2", "track-2", "store-4", "concept-3.json"),
    ] {
        let server = start(state(&[ledger, "index-1", track, "speech-1"]), None).await;
        let query = sqlx::query_scalar("SELECT DISTINCT budget FROM charges");
        let budget: String = query.fetch_one(&mut server.ledger().await).await.unwrap();
        assert_ledger_is_whole(&server, &budget).await;
        let track = server.json(&(server.path_of("yard").await + "/track")).await;
        assert_eq!(track["movers"].as_array().unwrap().len(), 2);

        let agent = Agent { home: state(&[store]) };
        std::fs::create_dir(agent.home.path().join("concepts")).unwrap();
        std::fs::copy(sample(concept), agent.home.path().join("concepts/box.json")).unwrap();
        let options = ["--concept", "box", "--budget", "0frames", "--format", "json"];
        let report = agent.run([&["search", &server.connect.reveal()], &options[..]].concat()).await.json();
        assert_eq!(report["spent"]["reused_frames"], 5, "{store}");
        let ranges = report["videos"][0]["ranges"].as_array().unwrap();
        assert!(
            ranges
                .iter()
                .any(|range| range["first_frame"].as_u64() <= Some(22)
                    && range["last_frame"].as_u64() >= Some(22)),
            "{report}"
        );
    }

    assert_taught_concepts_are_whole().await;

    let postgres = Postgres::start().await;
    postgres.restore(&sample("postgres-ledger-2-index-1.sql")).await;
    assert_ledger_is_whole(&start(state(&[]), Some(postgres.url.clone())).await, "e6149bb494bc96c4").await;
}

#[tokio::test]
async fn every_format_has_a_sample_and_a_newer_one_is_refused() {
    let (server, agent) = (Server::start(&crate::YARD.path("video"), &[]).await, Agent::default());
    let search = crate::ball_search(&server.connect.reveal(), "--budget 1frames");
    agent.run(&search).await;
    for (folder, name) in [
        (&server.state, "ledger"),
        (&server.state, "index"),
        (&server.state, "track"),
        (&server.state, "speech"),
        (&agent.home, "store"),
    ] {
        let mut file = sqlite(&folder.path().join(format!("{name}.sqlite"))).await;
        let format: u32 = sqlx::query_scalar("PRAGMA user_version").fetch_one(&mut file).await.unwrap();
        (1..=format).for_each(|format| drop(sample(&format!("{name}-{format}.sqlite"))));
        sqlx::raw_sql(AssertSqlSafe(format!("PRAGMA user_version = {}", format + 1)))
            .execute(&mut file)
            .await
            .unwrap();
    }

    agent.run(&search).await.assert_error("from a newer framesift");
    server.manage("token list").await.assert_error("from a newer framesift");
}
