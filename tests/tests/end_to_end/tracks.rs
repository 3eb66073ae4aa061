//! The change track: as the server makes and serves it, and as a search spends less by it.

use std::time::{Duration, Instant};

use framesift_proto::{FrameRange, LEAN, Millis, Track};
use framesift_tests::footage::{ffmpeg, frigate_path};
use framesift_tests::labels::{Verdict, found};
use framesift_tests::link::Profile;
use framesift_tests::process::Opens;
use framesift_tests::programs::{Agent, Outcome, Server};
use jiff::{SignedDuration, Timestamp};

use crate::{YARD, ball_search, tracked_ball_search};

/// Asks without `wait`, so that only the background makes it.
async fn when_tracked(server: &Server, name: &str) -> Track {
    let (path, started) = (server.path_of(name).await + "/track", Instant::now());
    loop {
        let track: Track = serde_json::from_value(server.json(&path).await).unwrap();
        if track.untracked.is_empty() {
            return track;
        }
        assert!(started.elapsed() < Duration::from_secs(120), "{track:?}");
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

/// Each mover lies within `slack` frames of an event of the yard, whose frames start at `origin`.
#[track_caller]
fn assert_follows(track: &Track, origin: Millis, events: &[FrameRange], slack: i64) {
    let frame = |at: Millis| (at - origin).0 / 100;
    let movers: Vec<_> = track.movers.iter().map(|it| [frame(it.start()), frame(it.end())]).collect();
    let matches = movers.iter().zip(events).all(|([start, end], event)| {
        (start - event.first_frame.0 as i64).abs() <= slack
            && (end - event.last_frame.0 as i64).abs() <= slack
    });
    assert!(matches && movers.len() == events.len(), "{movers:?}");
}

#[tokio::test]
async fn every_kind_of_footage_is_tracked_in_the_background_and_upright() {
    let folder = tempfile::tempdir().unwrap();
    let yard = YARD.argument("video/yard.mp4");
    ffmpeg(
        folder.path(),
        &format!("-i {yard} -vf pad=384:128 -preset veryfast -bf 3 -pix_fmt yuv420p10le deep.mkv"),
    );
    ffmpeg(folder.path(), &format!("-i {yard} -vf pad=384:128,transpose=1 -preset veryfast lying.mp4"));
    ffmpeg(folder.path(), "-i lying.mp4 -c copy -metadata:s:v rotate=90 turned.mp4");
    let server = Server::start(folder.path(), &[]).await;
    for name in ["deep.mkv", "turned.mp4"] {
        let track = when_tracked(&server, name).await;
        assert_follows(&track, Millis(0), &YARD.events, 2);
        assert!(
            track.movers.iter().flat_map(|it| &it.path).all(|step| step.area.right <= 64),
            "{name}: {track:?}"
        );
    }

    let stills = Server::start(&YARD.path("stills"), &["--image-rate", "10"]).await;
    stills.json(&(stills.path_of("stills").await + "/track?wait=100")).await;
    assert_follows(&when_tracked(&stills, "stills").await, Millis(0), &YARD.events, 2);
    let weak = Server::start(&YARD.path("video"), &["--track", "keyframes"]).await;
    let track = when_tracked(&weak, "yard.mp4").await;
    assert_follows(&track, Millis(0), &YARD.events, 20);
    assert!(track.interval_ms > Millis(1500));
}

#[tokio::test]
async fn a_cameras_track_goes_on_through_new_files_and_a_restart_without_reading_any_twice() {
    let (root, parts) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let yard = YARD.argument("video/yard.mp4");
    ffmpeg(
        parts.path(),
        &format!(
            "-i {yard} -preset veryfast -g 20 -sc_threshold 0 -bf 0 -f segment -segment_time 10 -reset_timestamps 1 %d.mp4"
        ),
    );
    let start: Timestamp = "2026-03-28T23:59:30Z".parse().unwrap();
    let record = |part: i64| {
        let path = frigate_path(root.path(), "yard", start + SignedDuration::from_secs(10 * part));
        std::fs::rename(parts.path().join(format!("{part}.mp4")), &path).unwrap();
        path
    };
    // The first event is under way when the first file ends.
    let first = record(0);
    let server = Server::start(root.path(), &[]).await;
    let origin = Millis(start.as_millisecond());
    assert_follows(&when_tracked(&server, "yard").await, origin, &[FrameRange::new(70, 99)], 2);

    let mut opens = Opens::watch([first]);
    (1..6).map(record).for_each(drop);
    let server = server.crash_and_restart().await;
    let path = server.path_of("yard").await + "/track";
    let track: Track = serde_json::from_value(server.json(&format!("{path}?wait=100")).await).unwrap();
    assert_follows(&track, origin, &YARD.events, 2);
    assert!(track.shifts.len() == 1 && !opens.any(), "{track:?}");

    let lean = async |query: &str| {
        let reply = server.get(&format!("{path}?{query}")).header("accept", LEAN).send().await.unwrap();
        reply.bytes().await.unwrap()
    };
    assert_follows(
        &Track::from_lean(&lean("from=2026-03-28T23:59:55Z").await).unwrap(),
        origin,
        &YARD.events[1..],
        2,
    );
    let coarse = lean("max_bytes=25").await;
    assert!(coarse.len() <= 25 && !Track::from_lean(&coarse).unwrap().busy.is_empty());
}

#[tokio::test]
async fn a_search_needs_few_looks_with_a_track_and_buys_neither_again() {
    let server = Server::start(&YARD.path("video"), &["--tls", "--track", "on-request"]).await;
    let (agent, source) = (Agent::default(), server.connect.reveal());
    let first = agent.run(tracked_ball_search(&source, "--budget 4frames --format json")).await.json();
    Verdict::of(&found(&first, "yard.mp4"), &YARD.events).assert_right(0.97);
    assert_eq!(
        (&first["videos"][0]["tracked_s"], &first["videos"][0]["longest_unseen"]),
        (&60.0.into(), &().into())
    );

    let again = agent.run(tracked_ball_search(&source, "--budget 1frames --format json")).await.json();
    assert_eq!(
        (found(&again, "yard.mp4"), &again["spent"]["reused_frames"]),
        (found(&first, "yard.mp4"), &4.into())
    );
    let metrics = server.get("/metrics").send().await.unwrap().text().await.unwrap();
    assert!(metrics.contains("/track\",status=\"200\"} 1\n"), "{metrics}");
}

#[tokio::test]
async fn agents_that_buy_parts_of_one_track_together_keep_both() {
    let (server, agent) = (Server::start(&YARD.path("video"), &[]).await, Agent::default());
    when_tracked(&server, "yard.mp4").await;
    // So slow that each has read the store before the other's part arrives.
    let (_link, slow) =
        server.behind(Profile { round_trip: Duration::from_secs(1), ..Profile::default() }).await;
    let search = |source: &str, part: &str| {
        agent.run(tracked_ball_search(source, &format!("--budget 2frames --format json {part}")))
    };
    let tracks_sold = async || {
        let metrics = server.get("/metrics").send().await.unwrap().text().await.unwrap();
        metrics.lines().find(|line| line.contains("/track\",status=\"200\"")).unwrap().to_owned()
    };
    tokio::join!(search(&slow, "--to 25"), search(&slow, "--from 25"));
    let before = tracks_sold().await;
    assert_eq!(search(&server.connect.reveal(), "").await.json()["videos"][0]["tracked_s"], 60.0);
    assert_eq!(tracks_sold().await, before);
}

#[tokio::test]
async fn without_a_track_a_search_goes_blind_and_moving_says_why_it_cannot() {
    let server = Server::start(&YARD.path("video"), &["--track", "off"]).await;
    let source = server.connect.reveal();
    let outcome = Agent::default().run(tracked_ball_search(&source, "--budget 8% --format json")).await;
    let blind = Agent::default().run(ball_search(&source, "--budget 8% --format json")).await;
    assert_eq!(found(&outcome.json(), "yard.mp4"), found(&blind.json(), "yard.mp4"));
    assert!(outcome.stderr.contains("searched blind"), "{outcome:?}");
    Agent::default()
        .run(tracked_ball_search(&source, "--budget 8% --moving"))
        .await
        .assert_error("no change track");
}

#[tokio::test]
async fn a_deadline_ends_a_search_that_its_link_could_not_finish() {
    let server = Server::start(&YARD.path("video"), &["--tls"]).await;
    let (_link, source) =
        server.behind(Profile { bits_per_second: Some(100_000), ..Profile::default() }).await;
    let report =
        Agent::default().run(ball_search(&source, "--budget 8s --policy uniform --format json")).await.json();
    assert!(
        report["stopped"] == "budget"
            && (1..=8 * 100_000 / 8).contains(&report["spent"]["ledgers"][0]["bytes"].as_u64().unwrap()),
        "{report}"
    );

    let (_link, source) =
        server.behind(Profile { round_trip: Duration::from_secs(600), ..Profile::default() }).await;
    Agent::default()
        .run(ball_search(&source, "--budget 1s"))
        .await
        .assert_error("ended before the search could begin");
}

#[tokio::test]
async fn the_store_keeps_to_its_limit_and_to_what_was_searched_last() {
    let agent = Agent::default();
    let search = async |source: &str, budget: &str, limit: &str| {
        let mut command = agent.command(ball_search(
            &YARD.argument(source),
            &format!("--budget {budget} --policy uniform --format json"),
        ));
        Outcome::of(command.env("FRAMESIFT_STORE_LIMIT", limit).spawn().unwrap()).await
    };
    for source in ["stills", "video"] {
        assert_eq!(search(source, "60frames", "600 kB").await.code, 0);
        assert!(agent.home.path().join("store.sqlite").metadata().unwrap().len() <= 600_000);
    }
    let held = async |source| {
        search(source, "1frames", "1GB").await.json()["spent"]["reused_frames"].as_u64().unwrap()
    };
    assert!(held("video").await == 60 && held("stills").await < 60);
    search("video", "1frames", "lots").await.assert_error("FRAMESIFT_STORE_LIMIT");
}
