//! Two servers on one PostgreSQL, behind nginx.

use std::io::Write;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use framesift_tests::footage::{ffmpeg, frigate_path, numbered_input};
use framesift_tests::link::{Profile, Simulator};
use framesift_tests::programs::{ANY_PORT, Agent, Outcome, Server, command};
use framesift_tests::services::{Balancer, Postgres, until};
use futures_util::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};

use crate::bill::until_carried;
use crate::{YARD, ball_search};

/// They start together on an empty database, and one of them makes the first token.
async fn replicas(footage: &Path, postgres: &Postgres) -> [Server; 2] {
    let start = || Server::start_with(footage, &[], vec![("FRAMESIFT_LEDGER", postgres.url.clone())]);
    let mut both: [Server; 2] = tokio::join!(start(), start()).into();
    let made = Vec::from_iter(both.iter().filter_map(|server| server.connect.token.clone()));
    assert_eq!(made.len(), 1);
    both.iter_mut().for_each(|server| server.connect.token = made.first().cloned());
    both
}

#[tokio::test]
async fn sixty_four_clients_racing_over_two_replicas_get_exactly_the_budget() {
    let mut postgres = Postgres::start().await;
    // Under this default a transaction would read what was there before it was given the lock.
    postgres.url += "?options[default_transaction_isolation]=serializable";
    let [one, other] = replicas(&YARD.path("video"), &postgres).await;
    let balancer = Balancer::start(&[one.address(), other.address()]).await;
    let created =
        one.request(Method::POST, "/v1/budgets").json(&json!({"frames": 1000})).send().await.unwrap();
    let id = created.json::<Value>().await.unwrap()["id"].as_str().unwrap().to_owned();
    let (frames, next) =
        (format!("http://{}{}/frames", balancer.address, other.path_of("yard.mp4").await), AtomicU64::new(0));

    let race = async |_| {
        let (client, mut sizes) = (reqwest::Client::builder().no_proxy().build().unwrap(), Vec::new());
        loop {
            let look = next.fetch_add(1, Ordering::Relaxed);
            let request = client.get(format!("{frames}/{}?width={}", look % 600, 20 + look / 600));
            let reply =
                request.bearer_auth(one.token()).header("framesift-budget", &id).send().await.unwrap();
            if reply.status() == 402 {
                return sizes;
            }
            sizes.push(reply.error_for_status().unwrap().bytes().await.unwrap().len());
        }
    };
    let sizes = join_all((0..64).map(race)).await.concat();
    let spent = json!({"frames": 1000, "bytes": sizes.iter().sum::<usize>()});
    assert_eq!((sizes.len(), &other.json(&format!("/v1/budgets/{id}")).await["spent"]), (1000, &spent));
    assert_eq!(
        one.json(&format!("/v1/budgets/{id}/charges")).await["charges"].as_array().unwrap().len(),
        1000
    );
    assert_eq!(other.manage("usage --by day --format json").await.json()["total"]["frames"], 1000);
    for replica in [&one, &other] {
        let metrics = replica.get("/metrics").send().await.unwrap().text().await.unwrap();
        let served = metrics
            .lines()
            .find_map(|line| line.strip_prefix("framesift_charged_frames_total ")?.parse().ok());
        assert!(served > Some(300), "{metrics}");
    }
    let frame = other.path_of("yard.mp4").await + "/frames/0";
    assert_eq!(one.manage("token revoke first").await.code, 0);
    assert_eq!(other.get(&frame).send().await.unwrap().status(), 401);
}

#[tokio::test]
async fn a_search_finishes_though_a_replica_is_killed_and_the_database_crashes() {
    let mut postgres = Postgres::start().await;
    let [one, other] = replicas(&YARD.path("video"), &postgres).await;
    let (balancer, agent) = (Balancer::start(&[one.address(), other.address()]).await, Agent::default());
    let slowish = Profile { round_trip: Duration::from_millis(40), ..Profile::default() };
    let link = Simulator::start(ANY_PORT, balancer.address, slowish).await.unwrap();
    let searching = agent
        .command(ball_search(&one.source_at(link.address), "--budget 70frames --format json"))
        .spawn()
        .unwrap();
    until_carried(&link, 20_000).await;
    drop(one);
    until_carried(&link, 50_000).await;
    postgres.restart().await;

    let outcome = Outcome::of(searching).await;
    let report = outcome.json();
    let ledger = other
        .json(&format!("/v1/budgets/{}", report["spent"]["ledgers"][0]["budget"].as_str().unwrap()))
        .await;
    assert_eq!((outcome.code, report["videos"][0]["ranges"].as_array().unwrap().len()), (0, 3));
    assert_eq!([&report["spent"]["frames"], &ledger["spent"]["frames"]], [70, 70]);
}

#[tokio::test]
async fn replicas_agree_on_a_cameras_version_and_times_as_it_changes() {
    let (postgres, work, root) =
        (Postgres::start().await, tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    // Each is a little longer than its name allows, so its place depends on those before it.
    ffmpeg(
        work.path(),
        &format!(
            "{} -g 11 -bf 0 -sc_threshold 0 -f segment -segment_frames 55,110,165,220 -reset_timestamps 1 %d.mp4",
            numbered_input(275)
        ),
    );
    let path = |segment: i64| {
        frigate_path(root.path(), "yard", jiff::Timestamp::from_second(1_800_000_000 + 2 * segment).unwrap())
    };
    let record = |content: i64, segment| {
        std::fs::rename(work.path().join(format!("{content}.mp4")), path(segment)).unwrap()
    };
    (0..2).for_each(|segment| record(segment, segment));
    let [one, other] = replicas(root.path(), &postgres).await;
    let agreed = async |one: &Server, other: &Server, frames: u64| {
        let is_agreed = async || {
            let (own, others) = tokio::join!(one.video("yard"), other.video("yard"));
            own == others && own["frames"] == frames
        };
        until("they agree", is_agreed).await;
        one.video("yard").await["version"].clone()
    };
    let version = agreed(&one, &other, 110).await;
    record(2, 2);
    assert_eq!(agreed(&one, &other, 165).await, version);
    std::fs::remove_file(path(0)).unwrap();
    record(3, 3);
    let other = other.crash_and_restart().await;
    assert_eq!(agreed(&one, &other, 165).await, version);
    record(4, 2);
    assert_ne!(agreed(&one, &other, 165).await, version);
}

#[tokio::test]
async fn replicas_that_read_a_growing_file_together_keep_its_version() {
    let (postgres, work, root) =
        (Postgres::start().await, tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    // Such a stream is decoded whole to be indexed, so the two readings overlap.
    ffmpeg(work.path(), "-f lavfi -i testsrc2=s=320x240:d=80 -c:v mpeg2video -bf 0 whole.ts");
    let whole = std::fs::read(work.path().join("whole.ts")).unwrap();
    let mut parts = whole.chunks(whole.len() / 188 / 6 * 188);
    let mut file = std::fs::File::create(root.path().join("growing.ts")).unwrap();
    file.write_all(parts.next().unwrap()).unwrap();
    let [one, other] = replicas(root.path(), &postgres).await;
    let mut last = one.video("growing.ts").await;
    for (lag, part) in (0..4).zip(parts) {
        file.write_all(part).unwrap();
        let mut now = Value::Null;
        let have_both_grown = async || {
            let late = async {
                tokio::time::sleep(Duration::from_millis(20 * lag)).await;
                other.video("growing.ts").await
            };
            let (own, others) = tokio::join!(one.video("growing.ts"), late);
            assert_eq!([&own["version"], &others["version"]], [&last["version"]; 2]);
            now = own;
            now == others && now["frames"] != last["frames"]
        };
        until("both have read it again", have_both_grown).await;
        last = now;
    }
}

#[tokio::test]
async fn a_database_that_cannot_be_used_is_named_without_its_password() {
    let (postgres, state) = (Postgres::start().await, tempfile::tempdir().unwrap());
    for (url, cause) in [
        (postgres.url.replace(Postgres::PASSWORD, "wrong-s3cret"), "password authentication failed"),
        (
            format!("postgres://me:s3cret@{}/x", framesift_tests::services::own_address()),
            "Connection refused",
        ),
        (
            format!("postgres://{}/x?sslpassword=s3cret", framesift_tests::services::own_address()),
            "Connection refused",
        ),
        ("mysql://me:s3cret@127.0.0.1/x".to_owned(), "such as postgres://"),
    ] {
        let mut starting = command("framesift-server");
        starting
            .arg(YARD.path("video"))
            .args(["--listen", "127.0.0.1:0", "--ledger", &url, "--state"])
            .arg(state.path());
        let outcome = Outcome::of(starting.spawn().unwrap()).await;
        outcome.assert_error(cause);
        assert!(!outcome.stderr.contains("s3cret"));
    }
}
