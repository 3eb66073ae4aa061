//! What no file and no client can make the server do.

use std::time::Duration;

use framesift_tests::footage::{ffmpeg, numbered_folder, numbered_input};
use framesift_tests::process::Opens;
use framesift_tests::programs::{ANY_PORT, Agent, Server};
use futures_util::future::join_all;

use crate::api::picture;
use crate::{YARD, ball_search};

#[tokio::test]
async fn no_file_leads_outside_the_folder_or_to_a_url() {
    let (outside, folder) = (numbered_folder(), tempfile::tempdir().unwrap());
    let secret = outside.path().join("numbered.mp4");
    let listener = std::net::TcpListener::bind(ANY_PORT).unwrap();
    listener.set_nonblocking(true).unwrap();
    let playlist =
        |target: &str| format!("#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXTINF:4,\n{target}\n#EXT-X-ENDLIST\n");
    for (name, text) in [
        ("local.mp4", playlist(secret.to_str().unwrap())),
        ("remote.m3u8", playlist(&format!("http://{}/a.ts", listener.local_addr().unwrap()))),
        ("joined.mp4", "ffconcat version 1.0\nfile link.mp4\n".to_owned()),
    ] {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    std::os::unix::fs::symlink(&secret, folder.path().join("link.mp4")).unwrap();
    std::os::unix::fs::symlink(outside.path(), folder.path().join("elsewhere")).unwrap();
    // libav would take this name for one of its protocols.
    std::fs::copy(&secret, folder.path().join("concat:a|b.mp4")).unwrap();

    let mut opens = Opens::watch([&secret]);
    let listing = Server::start(folder.path(), &[]).await.json("/v1/videos").await;
    let names = |list: &str| {
        listing[list]
            .as_array()
            .unwrap()
            .iter()
            .map(|entry| entry["name"].as_str().unwrap())
            .collect::<Vec<_>>()
    };
    assert_eq!(
        (names("videos"), names("skipped")),
        (vec!["concat:a|b.mp4"], vec!["elsewhere", "joined.mp4", "link.mp4", "local.mp4"])
    );
    assert!(!opens.any() && listener.accept().is_err());
}

#[tokio::test]
async fn requests_beyond_the_rate_are_refused_and_the_agent_slows_down() {
    let server = Server::start(&YARD.path("video"), &["--max-rate", "10"]).await;
    let replies = join_all((0..60).map(|_| server.get("/metrics").send())).await;
    let refused = replies
        .iter()
        .flatten()
        .filter(|reply| reply.status() == 429 && reply.headers().contains_key("retry-after"))
        .count();
    assert!((20..=50).contains(&refused), "{refused}");
    let outcome =
        Agent::default().run(ball_search(&server.connect.reveal(), "--budget 25frames --format json")).await;
    assert_eq!(outcome.json()["spent"]["frames"], 25);
}

#[tokio::test]
async fn a_file_that_crashes_the_decoder_does_so_once() {
    let folder = numbered_folder();
    ffmpeg(
        folder.path(),
        "-f lavfi -i testsrc2=s=1280x720:d=20 -preset ultrafast -g 1000 -sc_threshold 0 fatal.mp4",
    );
    let mut server = Server::start(folder.path(), &[]).await;
    let decoding = tokio::spawn(server.get(&(server.path_of("fatal.mp4").await + "/frames/499")).send());

    // No file is known to crash libav, so the thread that is busy decoding is sent the signal that it would get.
    let process = server.process.id().unwrap() as i32;
    let busy_thread = || {
        std::fs::read_dir(format!("/proc/{process}/task")).unwrap().flatten().map(|task| {
            let times = std::fs::read_to_string(task.path().join("schedstat")).unwrap_or_default();
            (
                task.file_name().to_str().unwrap().parse::<i32>().unwrap(),
                times.split(' ').next().and_then(|time| time.parse::<u64>().ok()).unwrap_or(0),
            )
        })
    };
    let before: std::collections::HashMap<_, _> = busy_thread().collect();
    let thread = loop {
        assert!(!decoding.is_finished(), "the decode was too quick to interrupt");
        tokio::time::sleep(Duration::from_millis(2)).await;
        if let Some((thread, _)) =
            busy_thread().find(|(thread, time)| *time > before.get(thread).unwrap_or(&0) + 40_000_000)
        {
            break thread;
        }
    };
    // SAFETY: the thread belongs to this test's own server.
    unsafe { libc::syscall(libc::SYS_tgkill, process, thread, libc::SIGSEGV) };
    assert!(decoding.await.unwrap().is_err() && !server.process.wait().await.unwrap().success());

    let server = server.crash_and_restart().await;
    let skipped = server.json("/v1/videos").await["skipped"].clone();
    assert!(
        skipped[0]["name"] == "fatal.mp4" && skipped[0]["reason"].as_str().unwrap().contains("crashed"),
        "{skipped}"
    );
    picture(server.get(&(server.path_of("numbered.mp4").await + "/frames/5"))).await;
    ffmpeg(folder.path(), &format!("{} fatal.mp4", numbered_input(5)));
    assert_eq!(server.video("fatal.mp4").await["frames"], 5);
}

#[tokio::test]
async fn the_agent_plans_around_damaged_frames() {
    let folder = tempfile::tempdir().unwrap();
    for frame in 0..200 {
        let path = folder.path().join(format!("{frame}.jpg"));
        if frame % 3 == 1 {
            std::fs::write(path, "damaged")
        } else {
            std::fs::copy(YARD.path(&format!("stills/{frame}.jpg")), path).map(drop)
        }
        .unwrap();
    }
    let report = Agent::default()
        .run(ball_search(folder.path().to_str().unwrap(), "--image-rate 10 --budget 20frames --format json"))
        .await
        .json();
    let found = framesift_tests::labels::found(&report, report["videos"][0]["name"].as_str().unwrap());
    framesift_tests::labels::Verdict::of(&found, &YARD.events[..1]).assert_right(0.93);
    assert_eq!([&report["spent"]["frames"], &report["videos"][0]["frames_seen"]], [20, 20]);
}
