//! The agent's side of the accounting rules, against a link that counts for itself.

use std::time::Duration;

use framesift_tests::link::{Profile, Simulator};
use framesift_tests::programs::{Agent, Outcome, Server};
use serde_json::Value;

use crate::{YARD, ball_search};

pub async fn until_carried(link: &Simulator, bytes: u64) {
    let started = std::time::Instant::now();
    while link.counts().down < bytes {
        assert!(started.elapsed() < Duration::from_secs(40), "the search has stopped at {:?}", link.counts());
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}

/// Returns the bytes that the agent reported.
async fn assert_books_agree(report: &Value, server: &Server, link: &Simulator) -> u64 {
    let (spent, counts) = (&report["spent"], link.counts());
    let ledger =
        server.json(&format!("/v1/budgets/{}", spent["ledgers"][0]["budget"].as_str().unwrap())).await;
    if spent["ledgers"][0]["confirmed"] == true {
        assert_eq!(
            [&spent["frames"], &spent["ledgers"][0]["bytes"]],
            [&ledger["spent"]["frames"], &ledger["spent"]["bytes"]],
            "{spent}"
        );
    } else {
        // Resets can take every try at asking the ledger that was paid for.
        assert!(
            counts.resets > 0 && spent["frames"].as_u64() >= ledger["spent"]["frames"].as_u64(),
            "{spent}"
        );
    }
    let reported = spent["bytes"].as_u64().unwrap();
    assert!(counts.total() <= reported, "the link counted {counts:?}, and the agent owns up to {spent}");
    reported
}

#[tokio::test]
async fn rule_5_on_a_sound_link_the_bill_is_close_to_what_crossed_and_uses_the_budget() {
    for options in [&[][..], &["--tls"]] {
        let server = Server::start(&YARD.path("video"), options).await;
        let (link, source) = server.behind(Profile::default()).await;
        let report = Agent::default().run(ball_search(&source, "--budget 60KB --format json")).await.json();
        let reported = assert_books_agree(&report, &server, &link).await;
        assert!(
            (50_000..=60_000).contains(&reported) && reported < link.counts().total() * 11 / 10,
            "{reported} and {:?}",
            link.counts()
        );
        assert_eq!(
            (&report["spent"]["unconfirmed_bytes"], &report["stopped"]),
            (&0.into(), &"budget".into())
        );
    }
}

#[tokio::test]
async fn rule_5_resets_never_push_the_bill_past_the_budget() {
    let server = Server::start(&YARD.path("video"), &["--tls"]).await;
    let (mut resets, mut confirmed) = (0, 0);
    for seed in 0..8 {
        let budget = 50_000 + 7001 * seed;
        let (link, source) = server
            .behind(Profile {
                reset_every: Some(15_000),
                round_trip: Duration::from_millis(4),
                seed,
                ..Profile::default()
            })
            .await;
        let outcome =
            Agent::default().run(ball_search(&source, &format!("--budget {budget}B --format json"))).await;
        assert!(assert_books_agree(&outcome.json(), &server, &link).await <= budget);
        resets += link.counts().resets;
        confirmed += u32::from(outcome.json()["spent"]["ledgers"][0]["confirmed"] == true);
    }
    assert!(resets >= 16 && confirmed >= 4, "only {resets} resets, or {confirmed} ledgers confirmed");
}

#[tokio::test]
async fn a_break_in_the_first_flight_of_a_far_link_leaves_enough_for_a_result() {
    let server = Server::start(&YARD.path("video"), &["--tls"]).await;
    let (link, source) =
        server.behind(Profile { round_trip: Duration::from_millis(900), ..Profile::default() }).await;
    link.reset_at(5000);
    let report = Agent::default().run(ball_search(&source, "--budget 60KB --format json")).await.json();
    assert!(report["spent"]["unconfirmed_bytes"].as_u64() > Some(10_000), "{report}");
    assert!(report["videos"][0]["frames_seen"].as_u64() >= Some(2), "{report}");
    assert!(assert_books_agree(&report, &server, &link).await <= 60_000);
}

#[tokio::test]
async fn an_outage_and_a_restart_are_waited_out_and_no_frame_counts_twice() {
    let server = Server::start(&YARD.path("video"), &["--tls"]).await;
    let (link, source) =
        server.behind(Profile { round_trip: Duration::from_millis(10), ..Profile::default() }).await;
    let agent = Agent::default();
    let searching = agent.command(ball_search(&source, "--budget 40frames --format json")).spawn().unwrap();
    until_carried(&link, 15_000).await;
    link.go_down(Duration::from_secs(1));
    let server = server.crash_and_restart().await;

    let outcome = Outcome::of(searching).await;
    assert_eq!(
        (outcome.code, &outcome.json()["spent"]["frames"], &outcome.json()["videos"][0]["frames_seen"]),
        (0, &40.into(), &40.into())
    );
    assert!(link.counts().connections > 1);
    assert_books_agree(&outcome.json(), &server, &link).await;
}

#[tokio::test]
async fn a_server_that_stays_away_leaves_a_partial_result() {
    let server = Server::start(&YARD.path("video"), &[]).await;
    let (link, source) =
        server.behind(Profile { round_trip: Duration::from_millis(10), ..Profile::default() }).await;
    let agent = Agent::default();
    let searching =
        agent.command(ball_search(&source, "--budget 300frames --patience 1 --format json")).spawn().unwrap();
    until_carried(&link, 15_000).await;
    drop(server);

    let outcome = Outcome::of(searching).await;
    assert_eq!((outcome.code, &outcome.json()["stopped"]), (3, &"unreachable".into()));
    assert!(
        outcome.stderr.contains("partial") && outcome.stderr.contains(&link.address.to_string()),
        "{outcome:?}"
    );
}
