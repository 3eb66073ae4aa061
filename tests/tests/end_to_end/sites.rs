//! One agent, one budget, many servers.

use std::time::Duration;

use axum::Router;
use axum::routing::get;
use framesift_tests::link::Profile;
use framesift_tests::programs::{ANY_PORT, Agent, Outcome, Server, sqlite};
use futures_util::future::join_all;
use serde_json::{Value, json};
use sqlx::AssertSqlSafe;
use tokio::net::TcpListener;

use crate::YARD;
use crate::bill::until_carried;

/// The yard's frames as another video for each `number`, so that no look at one serves another.
async fn site(number: u32) -> Server {
    Server::start(&YARD.path("stills"), &["--tls", "--image-rate", &format!("10.{number:03}")]).await
}

fn with_round_trip(millis: u64) -> Profile {
    Profile { round_trip: Duration::from_millis(millis), ..Profile::default() }
}

fn ranges(video: &Value) -> usize {
    video["ranges"].as_array().unwrap().len()
}

#[tokio::test]
async fn fifty_servers_on_mixed_links_are_searched_within_one_budget() {
    let searched = framesift_tests::fleet::search(&YARD, 50, "--budget 2MB").await;
    let (videos, bill) =
        (searched.report["videos"].as_array().unwrap(), searched.report["spent"]["bytes"].as_u64().unwrap());
    assert!(searched.carried <= bill && bill <= 2_000_000, "{} and {bill}", searched.carried);
    assert_eq!(Vec::from_iter(videos.iter().map(ranges)), [3; 50]);
}

#[tokio::test]
async fn each_link_goes_at_its_own_pace_and_a_slow_one_keeps_its_share() {
    let servers = [site(1).await, site(2).await];
    let ((_quick, one), (_slow, other)) =
        (servers[0].behind(with_round_trip(5)).await, servers[1].behind(with_round_trip(900)).await);
    let seen = async |budget: &str| {
        let options = format!("--blind --in-flight 2 --budget {budget} --format json");
        let report = Agent::default().run(YARD.search(&[&one, &other], &options)).await.json();
        [0, 1].map(|site| report["videos"][site]["frames_seen"].as_u64().unwrap())
    };
    let [quick, slow] = seen("12s").await;
    assert!(slow > 0 && quick > 2 * slow, "{quick} and {slow}");
    let [quick, slow] = seen("30frames").await;
    assert!(quick + slow == 30 && slow >= 10, "{quick} and {slow}");
}

#[tokio::test]
async fn dead_sites_hold_up_no_other_and_are_named() {
    let (servers, agent) = ([site(1).await, site(2).await], Agent::default());
    let ((living, one), (dying, other)) =
        (servers[0].behind(with_round_trip(20)).await, servers[1].behind(with_round_trip(20)).await);
    // It takes connections and never says a word.
    let frozen = TcpListener::bind(ANY_PORT).await.unwrap();
    for (name, source) in
        [("living", one), ("dying", other), ("frozen", servers[0].source_at(frozen.local_addr().unwrap()))]
    {
        assert_eq!(agent.run(["site", "add", name, &source]).await.code, 0);
    }
    let search = |options: &str| {
        YARD.search(
            &["living", "dying", "frozen"],
            &format!("--blind --budget 90frames --format json {options}"),
        )
    };
    let mut patient = agent.command(search("--patience 600")).spawn().unwrap();
    until_carried(&dying, 5000).await;
    let [_living_server, dying_server] = servers;
    drop(dying_server);
    // Most of its third of the budget, while the others are still waited for.
    until_carried(&living, 25_000).await;
    patient.kill().await.unwrap();

    let outcome = tokio::time::timeout(Duration::from_secs(100), agent.run(search(""))).await.unwrap();
    let report = outcome.json();
    let named =
        Vec::from_iter(report["unreachable"].as_array().unwrap().iter().map(|lost| lost["source"].clone()));
    assert_eq!(
        (outcome.code, named, ranges(&report["videos"][0])),
        (3, vec![json!("dying"), json!("frozen")], 3)
    );
    assert!(
        report["spent"]["frames"].as_u64() <= Some(90)
            && report["videos"][0]["frames_seen"].as_u64() > Some(50)
    );
}

#[tokio::test]
async fn an_error_at_the_last_of_many_sites_does_not_wait_for_the_first() {
    let (servers, agent) = (join_all((1..=32).map(site)).await, Agent::default());
    let sources: Vec<_> = servers.iter().map(|server| server.connect.reveal()).collect();
    let mut sources: Vec<_> = sources.iter().map(String::as_str).collect();
    agent.run(YARD.search(&sources[..1], "--blind --budget 1frames")).await;
    let last = servers[31].video("stills").await["version"].as_str().unwrap().to_owned();
    let refusing = format!(
        "CREATE TRIGGER refuse BEFORE INSERT ON frames WHEN new.version = '{last}' BEGIN SELECT RAISE(FAIL, 'refused'); END"
    );
    let mut store = sqlite(&agent.home.path().join("store.sqlite")).await;
    sqlx::raw_sql(AssertSqlSafe(refusing)).execute(&mut store).await.unwrap();
    let (_link, silent) = servers[0].behind(with_round_trip(600_000)).await;
    assert_eq!(agent.run(["site", "add", "silent", &silent]).await.code, 0);
    sources[0] = "silent";
    let searching = agent.run(YARD.search(&sources, "--blind --budget 128frames --patience 600"));
    let outcome = tokio::time::timeout(Duration::from_secs(100), searching).await.unwrap();
    assert!(outcome.code == 2 && outcome.stderr.contains("store.sqlite: refused"), "{outcome:?}");
}

#[tokio::test]
async fn a_site_that_answers_late_joins_the_search() {
    let (servers, agent) = ([site(1).await, site(2).await], Agent::default());
    let (late, source) = servers[1].behind(Profile::default()).await;
    assert_eq!(agent.run(["site", "add", "late", &source]).await.code, 0);
    late.go_down(Duration::from_secs(8));
    let outcome = agent
        .run(YARD.search(
            &[&servers[0].connect.reveal(), "late"],
            "--blind --budget 8% --video stills --video typo --format json",
        ))
        .await;
    let report = outcome.json();
    assert_eq!((outcome.code, &report["limit"]["frames"], ranges(&report["videos"][1])), (3, &96.into(), 3));
    assert!(
        report["unreachable"].as_array().unwrap().len() == 1 && outcome.stderr.contains("\"typo\" is none"),
        "{outcome:?}"
    );
    assert!(report["spent"]["frames"].as_u64() <= Some(96));
    assert_eq!(outcome.stderr.matches("does not answer").count(), 1, "{outcome:?}");
}

#[tokio::test]
async fn a_site_that_is_down_at_the_deadline_is_named() {
    let (server, agent) = (site(1).await, Agent::default());
    let (link, source) = server.behind(with_round_trip(200)).await;
    let searching =
        agent.command(YARD.search(&[&source], "--blind --in-flight 1 --budget 15s")).spawn().unwrap();
    until_carried(&link, 4000).await;
    drop(server);
    let outcome = Outcome::of(searching).await;
    assert!(
        outcome.code == 3 && outcome.stdout.contains(&format!("to the end: https://{}", link.address)),
        "{outcome:?}"
    );
}

#[tokio::test]
async fn a_server_that_lies_is_left_out_and_the_rest_are_searched() {
    let (honest, agent) = (site(1).await, Agent::default());
    let sound = json!({"id": "v", "name": "v", "frames": 9, "duration_s": 9, "width": 8, "height": 8, "version": "1", "bytes": 1});
    let with = |field: &str, value: Value| {
        let mut video = sound.clone();
        video[field] = value;
        json!({"videos": [video], "next": null})
    };
    let endless = json!({"videos": [], "skipped": [{"name": "x".repeat(100_000), "reason": ""}]});
    for (page, cause) in [
        (with("duration_s", json!(1e300)), "makes no sense"),
        (with("width", json!(0)), "makes no sense"),
        (with("id", json!("../../x")), "makes no sense"),
        (endless, "listings go on"),
    ] {
        let is_endless = page["skipped"].is_array();
        let list = async move || {
            let mut page = page;
            page["next"] = json!(is_endless.then(|| format!("/v1/videos?after={}", rand::random::<u64>())));
            axum::Json(page)
        };
        let listener = TcpListener::bind(ANY_PORT).await.unwrap();
        let liar = format!("http://token@{}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, Router::new().route("/v1/videos", get(list))).into_future());
        let outcome =
            agent.run(YARD.search(&[&liar, &honest.connect.reveal()], "--blind --budget 5frames")).await;
        assert!(
            outcome.code == 3 && outcome.stderr.contains(cause) && outcome.stdout.contains("Not searched"),
            "{outcome:?}"
        );
    }
}
