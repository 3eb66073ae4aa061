use std::time::Duration;

use framesift_tests::labels::{Verdict, found};
use framesift_tests::link::Profile;
use framesift_tests::programs::{Agent, Outcome, Server, signal};
use framesift_tests::skip;
use serde_json::Value;

use crate::bill::until_carried;
use crate::{YARD, ball_search};

#[tokio::test]
async fn a_folder_a_file_and_a_server_give_the_same_ranges() {
    let server = Server::start(&YARD.path("video"), &["--tls"]).await;
    let mut results = Vec::new();
    for source in [YARD.argument("video"), YARD.argument("video/yard.mp4"), server.connect.reveal()] {
        let outcome = Agent::default().run(ball_search(&source, "--budget 8% --format json")).await;
        assert_eq!((outcome.code, &outcome.json()["spent"]["frames"]), (0, &48.into()));
        assert!(!outcome.stdout.contains(server.token()) && !outcome.stderr.contains(server.token()));
        results.push(found(&outcome.json(), "yard.mp4"));
    }
    Verdict::of(&results[0], &YARD.events).assert_right(0.95);
    assert!(results.iter().all(|ranges| *ranges == results[0]));
}

#[tokio::test]
async fn a_folder_of_jpegs_gives_the_same_ranges_on_a_gpu_as_on_the_cpu() {
    let search = async |device: &str| {
        Agent::default()
            .run(ball_search(
                &YARD.argument("stills"),
                &format!("--budget 10% --image-rate 10 --format json --device {device}"),
            ))
            .await
    };
    let on_cpu = found(&search("cpu").await.json(), "stills");
    Verdict::of(&on_cpu, &YARD.events).assert_right(0.95);
    let on_gpu = search("cuda").await;
    if on_gpu.code == 0 {
        assert_eq!(found(&on_gpu.json(), "stills"), on_cpu);
    } else {
        on_gpu.assert_error("--device cuda");
        skip::no_gpu(on_gpu.stderr.trim());
    }
}

#[tokio::test]
async fn a_second_search_starts_from_the_store_in_every_format() {
    let server = Server::start(&YARD.path("video"), &[]).await;
    let agent = Agent::default();
    let search = async |options: &str| agent.run(ball_search(&server.connect.reveal(), options)).await;
    let first = search("--budget 50frames --format json").await.json();
    let again = search("--budget 0frames --format json").await.json();
    assert_eq!((&again["spent"]["frames"], &again["spent"]["reused_frames"]), (&0.into(), &50.into()));
    assert_eq!(found(&again, "yard.mp4"), found(&first, "yard.mp4"));

    let range = &again["videos"][0]["ranges"][0];
    let [first_frame, last_frame, start, end] =
        ["first_frame", "last_frame", "start_s", "end_s"].map(|field| range[field].as_f64().unwrap());
    assert_eq!([start, end], [first_frame / 10.0, (last_frame + 1.0) / 10.0]);
    for (format, expected) in [
        ("csv", format!("\nyard.mp4,like ball.png,{first_frame},{last_frame},{start},{end},0.9")),
        ("vtt", format!("WEBVTT\n\n00:00:{start:06.3} --> 00:00:{end:06.3}\nlike ball.png (9")),
        ("table", format!(" {first_frame}-{last_frame} ")),
        ("table", "▁███".to_owned()),
        ("table", "that a download would cost. 50 frames came free".to_owned()),
    ] {
        let text = search(&format!("--budget 0frames --format {format}")).await.stdout;
        assert!(text.contains(&expected), "no {expected:?} in {text}");
    }

    let more = search("--budget 10frames --format json").await.json();
    let mut frames = Vec::new();
    for report in [first, more] {
        let page = server
            .json(&format!(
                "/v1/budgets/{}/charges",
                report["spent"]["ledgers"][0]["budget"].as_str().unwrap()
            ))
            .await;
        frames.extend(page["charges"].as_array().unwrap().iter().map(|row| row["frame"].as_u64()));
    }
    assert_eq!(
        frames.iter().collect::<std::collections::BTreeSet<_>>().len(),
        frames.len(),
        "a frame was bought twice"
    );
}

#[tokio::test]
async fn one_budget_covers_all_sources_and_one_out_of_reach_is_named() {
    let server = Server::start(&YARD.path("video"), &[]).await;
    let (dead, dead_source) = server.behind(Profile::default()).await;
    dead.go_down(Duration::from_secs(600));
    let mut arguments = ball_search(&server.connect.reveal(), "--budget 30frames --patience 1 --format json");
    arguments.extend([YARD.argument("stills"), dead_source]);

    let outcome = Agent::default().run(arguments).await;
    let report = outcome.json();
    let seen: Vec<_> = report["videos"]
        .as_array()
        .unwrap()
        .iter()
        .map(|video| video["frames_seen"].as_u64().unwrap())
        .collect();
    assert!(outcome.code == 3 && seen.iter().sum::<u64>() == 30 && !seen.contains(&0), "{outcome:?}");
    assert_eq!(report["unreachable"][0]["source"], format!("http://{}", dead.address));
}

#[tokio::test]
async fn ctrl_c_prints_the_result_so_far() {
    let server = Server::start(&YARD.path("video"), &[]).await;
    let (link, source) =
        server.behind(Profile { round_trip: Duration::from_millis(40), ..Profile::default() }).await;
    let agent = Agent::default();
    let searching = agent.command(ball_search(&source, "--budget 100% --format json")).spawn().unwrap();
    until_carried(&link, 40_000).await;
    signal(&searching, libc::SIGINT);
    let report = Outcome::of(searching).await.json();
    assert!(report["stopped"] == "interrupted" && !found(&report, "yard.mp4").is_empty(), "{report}");
}

#[tokio::test]
async fn the_default_budget_is_said_and_an_empty_yard_exits_1() {
    let folder = tempfile::tempdir().unwrap();
    for frame in 0..40 {
        std::fs::copy(YARD.path("stills/0.jpg"), folder.path().join(format!("{frame}.jpg"))).unwrap();
    }
    let outcome = Agent::default().run(ball_search(folder.path().to_str().unwrap(), "")).await;
    assert!(
        outcome.code == 1
            && outcome.stdout.contains("nothing found")
            && outcome.stderr.contains("10% of the frames"),
        "{outcome:?}"
    );
}

#[tokio::test]
async fn ls_lists_and_takes_its_token_from_the_environment() {
    let server = Server::start(YARD.folder.path(), &[]).await;
    let agent = Agent::default();
    let listing = agent
        .command(["ls", &server.url(""), "--format", "json"])
        .env("FRAMESIFT_TOKEN", server.token())
        .spawn()
        .unwrap();
    let listing = Outcome::of(listing).await.json();
    let rows: Vec<_> = listing["videos"]
        .as_array()
        .unwrap()
        .iter()
        .map(|video| (video["name"].clone(), video["frames"].clone()))
        .collect();
    assert_eq!(rows, ["stills", "video/yard.mp4"].map(|name| (Value::from(name), Value::from(600))));
    assert!(
        agent.run(["ls", &YARD.argument("video")]).await.stdout.contains("yard.mp4     600  1:00.0  192x128")
    );
}
