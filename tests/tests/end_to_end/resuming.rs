//! Kills, outages and idleness.

use std::time::Duration;

use framesift_tests::link::Profile;
use framesift_tests::programs::{Agent, Outcome, Server, signal};
use framesift_tests::services::{SshHost, own_address, until};
use serde_json::json;
use tokio::time::sleep;

use crate::bill::until_carried;
use crate::{YARD, ball_search};

fn slowish() -> Profile {
    Profile { round_trip: Duration::from_millis(30), ..Profile::default() }
}

#[tokio::test]
async fn rule_6_kills_on_either_side_lose_no_charge_and_buy_nothing_twice() {
    let tally = framesift_tests::kills::trial(&YARD, 24, 1).await;
    assert!(tally.agent_kills >= 5 && tally.server_kills >= 5 && tally.stored_frames > 50, "{tally:?}");
}

#[tokio::test]
async fn the_same_command_resumes_until_it_has_ended_or_is_told_not_to() {
    let (server, agent) = (Server::start(&YARD.path("video"), &[]).await, Agent::default());
    let (link, source) = server.behind(slowish()).await;
    let command = |options: &str| {
        agent.command(ball_search(&source, &format!("--budget 60frames --format json {options}")))
    };
    let interrupted = async || {
        let (before, searching) = (link.counts().down, command("").spawn().unwrap());
        until_carried(&link, before + 15_000).await;
        signal(&searching, libc::SIGTERM);
        let report = Outcome::of(searching).await.json();
        assert_eq!(
            (&report["stopped"], &report["spent"]["earlier_bytes"]),
            (&"interrupted".into(), &0.into())
        );
        report["spent"].clone()
    };

    let first = interrupted().await;
    let resumed = Outcome::of(command("").spawn().unwrap()).await;
    let spent = &resumed.json()["spent"];
    assert_eq!(
        json!([spent["frames"], spent["earlier_bytes"], spent["ledgers"][0]["budget"]]),
        json!([60, first["bytes"], first["ledgers"][0]["budget"]])
    );
    assert!(resumed.stderr.contains("Resuming") && spent["reused_frames"].as_u64() > Some(0));

    interrupted().await;
    assert_eq!(Outcome::of(command("--fresh").spawn().unwrap()).await.json()["spent"]["earlier_bytes"], 0);
}

#[tokio::test]
async fn a_search_that_is_killed_with_nothing_left_answers_from_the_store() {
    let (server, agent) = (Server::start(&YARD.path("video"), &["--tls"]).await, Agent::default());
    let (link, source) = server.behind(Profile { round_trip: Duration::from_millis(300), ..slowish() }).await;
    let mut command = agent.command(ball_search(&source, "--budget 30KB --in-flight 1 --format json"));
    let mut searching = command.spawn().unwrap();
    until("most of the budget is gone", async || link.counts().total() > 21_000).await;
    searching.kill().await.unwrap();
    let (report, counts) = (Outcome::of(command.spawn().unwrap()).await.json(), link.counts());
    assert!(
        report["spent"]["reused_frames"].as_u64() > Some(5) && counts.connections == 1,
        "{report}, {counts:?}"
    );
}

#[tokio::test]
async fn a_search_of_a_local_folder_resumes_though_its_ledger_is_gone() {
    let agent = Agent::default();
    let mut command = agent
        .command(ball_search(&YARD.argument("video"), "--budget 150frames --policy uniform --format json"));
    let mut searching = command.spawn().unwrap();
    let has_begun = async || {
        let journals = agent.home.path().join("unfinished").read_dir().into_iter().flatten();
        journals.flatten().any(|journal| {
            std::fs::read_to_string(journal.path()).unwrap().contains(r#""spent":{"frames":1"#)
        })
    };
    until("some frames are bought", has_begun).await;
    searching.kill().await.unwrap();
    let spent = Outcome::of(command.spawn().unwrap()).await.json()["spent"].clone();
    let [all, anew] =
        [&spent["frames"], &spent["ledgers"][0]["frames"]].map(|frames| frames.as_u64().unwrap());
    assert!(anew < all && all <= 150, "{spent}");
}

#[tokio::test]
async fn waiting_out_an_outage_takes_little_of_the_budget() {
    let (server, agent) = (Server::start(&YARD.path("video"), &["--tls"]).await, Agent::default());
    let (link, source) = server.behind(Profile { round_trip: Duration::from_millis(100), ..slowish() }).await;
    let searching = agent
        .command(ball_search(&source, "--budget 150KB --patience 30 --in-flight 4 --format json"))
        .spawn()
        .unwrap();
    until_carried(&link, 15_000).await;
    link.go_down(Duration::from_secs(8));
    // The next packet breaks the connection, which would otherwise only wait.
    link.reset_at(0);
    let before = link.counts();
    sleep(Duration::from_secs(7)).await;
    let tries = link.counts().connections - before.connections;

    let report = Outcome::of(searching).await.json();
    assert!((2..=8).contains(&tries), "{tries} tries");
    let pictures = report["spent"]["ledgers"][0]["bytes"].as_u64().unwrap();
    assert!(report["stopped"] == "budget" && pictures > 80_000, "{report}");
}

#[tokio::test]
async fn rule_7_an_idle_agent_or_server_sends_nothing() {
    let start = async || Server::start(&YARD.path("video"), &["--tls"]).await;
    let (server, frozen, agent) = (start().await, start().await, Agent::default());
    let ((idle, source), (stalled, other)) = (server.behind(slowish()).await, frozen.behind(slowish()).await);
    let searching = agent
        .command(YARD.search(&[&source, &other], "--blind --budget 40frames --patience 600"))
        .spawn()
        .unwrap();
    until_carried(&stalled, 3000).await;
    // The first link stays open, since the share that is kept for the second may yet come free.
    signal(&frozen.process, libc::SIGSTOP);
    until_carried(&idle, 10_000).await;
    let is_silent = async || {
        let before = idle.counts();
        sleep(Duration::from_secs(8)).await;
        idle.counts() == before
    };
    until("the first link is silent", is_silent).await;
    signal(&frozen.process, libc::SIGCONT);
    assert_eq!((Outcome::of(searching).await.code, idle.counts().connections), (0, 1));
}

#[tokio::test]
async fn a_site_with_no_inbound_port_is_searched_through_a_reverse_tunnel_that_breaks() {
    let (server, host, mouth) =
        (Server::start(&YARD.path("video"), &["--tls"]).await, SshHost::start().await, own_address());
    let (link, _) = server.behind(slowish()).await;
    let (mut tunnel, agent) = (host.tunnel(mouth, link.address).await, Agent::default());
    let searching = agent
        .command(ball_search(&server.source_at(mouth), "--budget 40frames --format json"))
        .spawn()
        .unwrap();
    until_carried(&link, 15_000).await;
    tunnel.kill().await.unwrap();
    sleep(Duration::from_secs(1)).await;
    let _tunnel = host.tunnel(mouth, link.address).await;
    let report = Outcome::of(searching).await.json();
    assert_eq!(
        (&report["spent"]["frames"], report["videos"][0]["ranges"].as_array().unwrap().len()),
        (&40.into(), 3)
    );
}
