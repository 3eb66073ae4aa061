//! A clip's bytes and time, beside ffmpeg run on the files themselves.

use std::path::{Path, PathBuf};
use std::time::Instant;

use framesift_proto::ByteCount;
use framesift_tests::footage::{ffmpeg, frigate_path};
use framesift_tests::link::{Preset, Profile};
use framesift_tests::playback;
use framesift_tests::programs::{Agent, Server};
use serde_json::Value;

use crate::{data, header, text};

const SEGMENT_SECONDS: u32 = 10;
const SEGMENTS: u32 = 62;
/// Off a keyframe, and near the end of a segment.
const FROM: u32 = 7;
const RUNS: usize = 3;
const SMALL: &str =
    "-s 640x360 -c:v libx264 -preset veryfast -crf 30 -maxrate 262144 -bufsize 524288 -ac 1 -b:a 24k";

/// Ten seconds of real footage as a camera would send it, again and again in Frigate's layout. `list` is for ffmpeg.
fn camera(work: &Path) -> (PathBuf, PathBuf) {
    let (root, list) = (work.join("clip-camera"), work.join("clip-camera.txt"));
    if !list.exists() {
        let inputs = format!(
            "-stream_loop -1 -i {} -f lavfi -i anoisesrc=r=16000:a=0.05:seed=1",
            text(&data("videos/crossing.mp4"))
        );
        let pictures = "-vf scale=1280:720,fps=25 -preset veryfast -g 50 -sc_threshold 0 -bf 0 -b:v 2M";
        ffmpeg(
            work,
            &format!("{inputs} -t {SEGMENT_SECONDS} -map 0:v -map 1:a {pictures} -b:a 32k clip-segment.mp4"),
        );
        let lines = (0..SEGMENTS).map(|at| {
            let start =
                jiff::Timestamp::from_second(1_800_000_000 + i64::from(at * SEGMENT_SECONDS)).unwrap();
            let path = frigate_path(&root, "yard", start);
            std::fs::copy(work.join("clip-segment.mp4"), &path).unwrap();
            format!("file '{}'\nduration {SEGMENT_SECONDS}\n", text(&path))
        });
        std::fs::write(&list, lines.collect::<String>()).unwrap();
    }
    (root, list)
}

/// The whole command, against a server that has not made the clip before. Returns its seconds and its report.
async fn ours(root: &Path, out: &Path, seconds: u32, is_small: bool, link: Option<Profile>) -> (f64, Value) {
    let (server, agent) = (Server::start(root, &["--track", "off"]).await, Agent::default());
    let (_link, behind) = server.behind(link.unwrap_or_default()).await;
    let source = if link.is_some() { behind } else { server.connect.reveal() };
    let options = format!("--from {FROM} --to {} --pad 0 --force --format json", FROM + seconds);
    let words = ["clip", &source, "yard", "--out", text(out)].into_iter().chain(options.split(' '));
    let started = Instant::now();
    let report = agent.run(words.chain(is_small.then_some("--small"))).await.json();
    (started.elapsed().as_secs_f64(), report)
}

/// The server's part alone, without the agent's start and the transfer.
async fn making(root: &Path, seconds: u32, is_small: bool) -> f64 {
    let server = Server::start(root, &["--track", "off"]).await;
    let query = format!("from={FROM}&to={}&small={is_small}", FROM + seconds);
    let (path, started) = (format!("{}/clip/quote?{query}", server.path_of("yard").await), Instant::now());
    while server.get(&path).send().await.unwrap().error_for_status().unwrap().status() == 202 {}
    started.elapsed().as_secs_f64()
}

fn median(mut seconds: Vec<f64>) -> f64 {
    seconds.sort_by(f64::total_cmp);
    seconds[seconds.len() / 2]
}

pub async fn run(work: &Path) {
    let ((root, list), out) = (camera(work), work.join("clip.mp4"));
    let size = |file: &Path| ByteCount(file.metadata().unwrap().len());
    let segment = playback::checksums(&work.join("clip-segment.mp4"));
    header(&[
        "clip",
        "bytes",
        "ffmpeg's",
        "seconds in all",
        "to make it",
        "ffmpeg's",
        "frames that match the source's",
    ]);
    for (seconds, is_small) in [(10, false), (600, false), (10, true), (60, true)] {
        let (mut own, mut made, mut peers) = (Vec::new(), Vec::new(), Vec::new());
        for _ in 0..RUNS {
            own.push(ours(&root, &out, seconds, is_small, None).await.0);
            made.push(making(&root, seconds, is_small).await);
            let (input, how) = (
                format!("-f concat -safe 0 -ss {FROM} -t {seconds} -i {}", text(&list)),
                if is_small { SMALL } else { "-c copy" },
            );
            let started = Instant::now();
            ffmpeg(work, &format!("{input} {how} -movflags faststart clip-peer.mp4"));
            peers.push(started.elapsed().as_secs_f64());
        }
        let matching = (!is_small).then(|| {
            // The keyframe before `FROM`, at 25 frames a second.
            let (copied, source) =
                (playback::checksums(&out), segment.iter().cycle().skip(FROM as usize / 2 * 50));
            format!(
                "{} of {}",
                copied.iter().zip(source).filter(|(one, other)| one == other).count(),
                copied.len()
            )
        });
        println!(
            "| {seconds} s, {} | {} | {} | {:.2} | {:.2} | {:.2} | {} |",
            if is_small { "small" } else { "copied" },
            size(&out),
            size(&work.join("clip-peer.mp4")),
            median(own),
            median(made),
            median(peers),
            matching.unwrap_or_default()
        );
    }

    println!();
    header(&["10 s over", "bytes", "bill", "seconds", "at the link's rate"]);
    let resetting = Profile { reset_every: Some(500_000), ..Preset::Lte.into() };
    for (name, link, is_small) in [
        ("LTE", Preset::Lte.into(), false),
        ("LTE, reset every 500 kB", resetting, false),
        ("satellite, small", Preset::Satellite.into(), true),
    ] {
        let (seconds, report) = ours(&root, &out, 10, is_small, Some(link)).await;
        let least = 8.0 * size(&out).0 as f64 / link.bits_per_second.unwrap() as f64;
        let bill = ByteCount(report["spent"]["bytes"].as_u64().unwrap());
        println!("| {name} | {} | {bill} | {seconds:.1} | {least:.1} |", size(&out));
    }
}
