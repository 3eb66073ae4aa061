//! The networks, beside PyTorch.

use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use framesift_tests::labels::{self, Verdict};
use framesift_tests::process::megabytes_if_running;
use framesift_tests::programs::{Agent, Server};
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::{data, header, python, text};

pub async fn frames() {
    beside("peers/score.py", &[]).await;
}

/// The rows of `framesift speed`, and a script's like them.
pub async fn beside(script: &str, features: &[&str]) {
    header(&["network", "on", "cosine to fp32", "one frame, ms", "frames a second"]);
    let ours = Agent::default().run([&["speed", "--format", "json"], features].concat()).await.json();
    let output = python(script).output().await.unwrap();
    let theirs: Value = serde_json::from_slice(&output.stdout)
        .unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&output.stderr)));
    let mut rows: Vec<&Value> =
        [&ours, &theirs].into_iter().flat_map(|rows| rows.as_array().unwrap()).collect();
    rows.sort_by_key(|row| row["network"].as_str());
    for row in rows {
        let [network, on] = ["network", "backend"].map(|field| row[field].as_str().unwrap());
        let [one, rate] = ["one_frame_ms", "frames_per_s"].map(|field| row[field].as_f64().unwrap());
        let cosine = row["cosine"].as_f64().map(|cosine| format!("{cosine:.5}")).unwrap_or_default();
        println!("| {network} | {on} | {cosine} | {one:.2} | {rate:.1} |");
    }
}

pub async fn start_up() {
    header(&["SigLIP 2, from launch", "first frame charged", "the search is over", "peak memory"]);
    let agent = Agent::default();
    for (name, video, phrase) in [
        ("an empty store", "room.mp4", "a car"),
        ("a new phrase", "crossing.mp4", "a person"),
        ("a repeated phrase", "car-park.mp4", "a car"),
    ] {
        let server = Server::start(&data("videos").join(video), &["--tls"]).await;
        crate::hours::track(&server, video).await;
        let started = Instant::now();
        let mut search = agent
            .command(["search", &server.connect.reveal(), "--for", phrase, "--budget", "6frames"])
            .spawn()
            .unwrap();
        let (mut first, mut peak) = (None, 0.0);
        while let Some(so_far) = megabytes_if_running(&search, "VmHWM") {
            let has_charged = async || {
                !server
                    .get("/metrics")
                    .send()
                    .await
                    .unwrap()
                    .text()
                    .await
                    .unwrap()
                    .contains("charged_frames_total 0")
            };
            if first.is_none() && has_charged().await {
                first = Some(started.elapsed());
            }
            peak = so_far;
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        search.wait().await.unwrap();
        println!(
            "| {name} | {:.2} s | {:.2} s | {peak:.0} MB |",
            first.unwrap().as_secs_f64(),
            started.elapsed().as_secs_f64()
        );
    }
    // The second time, so that its files are in memory too.
    for is_timed in [false, true] {
        let started = Instant::now();
        let mut script = python("peers/score.py")
            .arg("start")
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        BufReader::new(script.stdout.take().unwrap())
            .lines()
            .next_line()
            .await
            .unwrap()
            .expect("the script failed");
        if is_timed {
            println!(
                "| a Python script, until it could ask | {:.2} s | | |",
                started.elapsed().as_secs_f64()
            );
        }
        script.wait().await.unwrap();
    }
}

/// The documented recipe, on DETR.
pub async fn detector(work: &Path) {
    header(&["DETR as `--model`", "class", "budget", "looks", "ranges", "missed", "false", "F1", "seconds"]);
    for (video, class) in [("room.mp4", "person"), ("crossing.mp4", "car")] {
        let model = work.join(format!("{class}.pt"));
        let made = python("../docs/examples/detector.py").arg(class).arg(&model).output().await.unwrap();
        assert!(made.status.success(), "{}", String::from_utf8_lossy(&made.stderr));
        let (footage, started) = (data("videos").join(video), Instant::now());
        let report = Agent::default()
            .run(["search", text(&footage), "--model", text(&model), "--budget", "5%", "--format", "json"])
            .await
            .json();
        let truth = labels::read(&data("videos.labels.csv"), video, class);
        let Verdict { ranges, missed_events, false_ranges, f1 } =
            Verdict::of(&labels::found(&report, video), &truth);
        let (looks, seconds) = (&report["spent"]["frames"], started.elapsed().as_secs_f64());
        println!(
            "| {video} | {class} | 5% | {looks} | {ranges} | {missed_events} | {false_ranges} | {f1:.3} | {seconds:.1} |"
        );
    }
}
