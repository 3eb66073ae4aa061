//! The server under many requests, and over many files. All traffic stays on loopback.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use framesift_tests::footage::{ffmpeg, frigate_path};
use framesift_tests::process::{Opens, cpu_time, descriptors, megabytes};
use framesift_tests::programs::{ANY_PORT, Server, signal};
use futures_util::future::join_all;
use jiff::{SignedDuration, Timestamp};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use reqwest::Method;
use serde_json::{Value, json};
use tokio::process::Command;
use tokio::time::{sleep, timeout};

use crate::{data, header, text};

const SEGMENTS_PER_DAY: i64 = 8640;
const SOAK: Duration = Duration::from_secs(600);
const SOAK_CLIENTS: u64 = 200;

async fn requests_per_second(url: &str, token: &str, connections: u32) -> f64 {
    let arguments =
        ["-t1", &format!("-c{connections}"), "-d5s", "-H", &format!("Authorization: Bearer {token}"), url];
    let report =
        String::from_utf8(Command::new("wrk").args(arguments).output().await.unwrap().stdout).unwrap();
    assert!(!report.contains("Non-2xx") && !report.contains("Socket errors"), "{report}");
    report
        .split("Requests/sec:")
        .nth(1)
        .and_then(|rest| rest.split_whitespace().next()?.parse().ok())
        .unwrap()
}

pub async fn cached_frames() {
    let (server, folder) =
        (Server::start(&data("videos"), &["--track", "off"]).await, tempfile::tempdir().unwrap());
    let frame = server.path_of("room.mp4").await + "/frames/100?width=224&height=224&quality=70";
    std::fs::write(
        folder.path().join("frame.jpg"),
        server.get(&frame).send().await.unwrap().bytes().await.unwrap(),
    )
    .unwrap();
    std::fs::set_permissions(folder.path(), std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();

    let (address, root) =
        (std::net::TcpListener::bind(ANY_PORT).unwrap().local_addr().unwrap(), text(folder.path()));
    let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|kind| format!("{kind}_temp_path {root};"))
        .concat();
    let http = format!(
        "{temporary} access_log off; sendfile on; tcp_nopush on; keepalive_requests 100000000; server {{ listen {address}; root {root}; }}"
    );
    std::fs::write(
        folder.path().join("nginx.conf"),
        format!("daemon off; pid {root}/pid; worker_processes auto; events {{}} http {{ {http} }}"),
    )
    .unwrap();
    let mut nginx = Command::new("nginx")
        .args(["-e", "stderr", "-c", &format!("{root}/nginx.conf")])
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    sleep(Duration::from_millis(500)).await;

    header(&["connections", "framesift, requests a second", "nginx", "share"]);
    for connections in [16, 64, 256] {
        let ours = requests_per_second(&server.url(&frame), server.token(), connections).await;
        let theirs = requests_per_second(&format!("http://{address}/frame.jpg"), "none", connections).await;
        println!("| {connections} | {ours:.0} | {theirs:.0} | {:.2} |", ours / theirs);
    }
    signal(&nginx, libc::SIGTERM);
    nginx.wait().await.unwrap();
}

/// The segments are links to a few copies of one tiny file, so this measures the bookkeeping and not the disk.
pub async fn archive() {
    let (root, originals) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    ffmpeg(originals.path(), "-f lavfi -i testsrc2=s=64x36:r=5:d=10 -g 10 -bf 0 -pix_fmt yuv420p tiny.mp4");
    let original = |day: i64| originals.path().join(format!("{day}.mp4"));
    let start: Timestamp = "2026-03-20T00:00Z".parse().unwrap();

    header(&[
        "days",
        "files",
        "first scan",
        "its peak memory",
        "restart",
        "its peak memory",
        "files opened",
        "listing and timeline",
        "a frame by time",
    ]);
    let mut days = 0;
    for total in [1, 10, 14] {
        for day in std::mem::replace(&mut days, total)..total {
            std::fs::copy(originals.path().join("tiny.mp4"), original(day)).unwrap();
            // The recorder is off for two minutes each night.
            for segment in (0..SEGMENTS_PER_DAY).filter(|segment| !(1000..1012).contains(segment)) {
                let time = start + SignedDuration::from_secs(10 * (day * SEGMENTS_PER_DAY + segment));
                std::fs::hard_link(original(day), frigate_path(root.path(), "yard", time)).unwrap();
            }
        }
        let started = Instant::now();
        let server = Server::start(root.path(), &["--track", "on-request"]).await;
        let (first_scan, first_memory) =
            (started.elapsed().as_secs_f64(), megabytes(&server.process, "VmHWM"));

        let (mut opens, started) = (Opens::watch((0..days).map(original)), Instant::now());
        let server = server.crash_and_restart().await;
        let (restart, path) = (started.elapsed().as_secs_f64(), server.path_of("yard").await);
        let size = async |path: &str| server.get(path).send().await.unwrap().bytes().await.unwrap().len();
        let (listing, timeline, opened) = (
            size("/v1/videos").await,
            size(&format!("{path}/timeline")).await,
            if opens.any() { "some" } else { "none" },
        );
        let started = Instant::now();
        for minute in 0..100 {
            server
                .get(&format!(
                    "{path}/frames/at/{}",
                    start + SignedDuration::from_mins(13 * days * minute + 600)
                ))
                .send()
                .await
                .unwrap();
        }
        let (frame, memory, files) = (
            started.elapsed().as_secs_f64() * 10.0,
            megabytes(&server.process, "VmHWM"),
            days * (SEGMENTS_PER_DAY - 12),
        );
        println!(
            "| {days} | {files} | {first_scan:.1} s | {first_memory:.0} MB | {restart:.2} s | {memory:.0} MB | {opened} | {listing} + {timeline} B | {frame:.1} ms |"
        );
    }
    let server = Server::start(root.path(), &[]).await;
    tokio::time::sleep(Duration::from_secs(60)).await;
    let memory = megabytes(&server.process, "VmHWM");
    println!(
        "\nWith the default track, a first start on {days} days and a minute of tracking peak at {memory:.0} MB."
    );
}

/// What became of one random request.
async fn any_request(server: &Server, videos: &[Value], budget: &str, random: &mut StdRng) -> String {
    let video = &videos[random.random_range(0..videos.len())];
    let (path, frame) = (
        format!("/v1/videos/{}", video["id"].as_str().unwrap()),
        random.random_range(0..video["frames"].as_u64().unwrap() + 2),
    );
    let request = match random.random_range(0..20) {
        0 => server.get("/v1/videos"),
        1 => server.get(&format!("{path}/timeline")),
        2 => server.get(&format!("/v1/budgets/{budget}")),
        3 => server.anonymous(Method::GET, &format!("{path}/frames/0")),
        4 => server.get(&format!("{path}/frames/{frame}?crop=8,8,64,64")).header("framesift-budget", budget),
        5 => server.get(&format!("{path}/frames/{frame}")),
        6 => server.get(&format!("{path}/track?wait=1&max_bytes=2000")),
        7..12 => server.get(&format!("{path}/frames/{}?width=224", frame % 10)),
        _ => server.get(&format!(
            "{path}/frames/{frame}?width=224&height=224&leeway={}",
            random.random_range(0..30)
        )),
    };
    let patience = if random.random_ratio(1, 5) {
        Duration::from_millis(random.random_range(0..100))
    } else {
        Duration::from_secs(70)
    };
    let exchange = async {
        let reply = request.send().await?;
        let (status, is_problem) = (
            reply.status(),
            reply.headers().get("content-type").is_some_and(|kind| kind == "application/problem+json"),
        );
        reply.bytes().await.map(|_| {
            format!(
                "{}{}",
                status.as_u16(),
                if status.is_success() || is_problem { "" } else { " without a problem" }
            )
        })
    };
    match timeout(patience, exchange).await {
        Ok(outcome) => outcome.unwrap_or_else(|error| format!("broken: {}", error.without_url())),
        Err(_) => if patience < Duration::from_secs(1) { "cancelled" } else { "unanswered" }.to_owned(),
    }
}

pub async fn soak() {
    let server = Server::start(&data("library"), &[]).await;
    let videos = server.json("/v1/videos").await["videos"].as_array().unwrap().clone();
    let budget: Value = server
        .request(Method::POST, "/v1/budgets")
        .json(&json!({"frames": 200}))
        .send()
        .await
        .unwrap()
        .json()
        .await
        .unwrap();
    let started = Instant::now();
    let client = async |seed: u64| {
        let (mut random, mut outcomes) = (StdRng::seed_from_u64(seed), Vec::new());
        while started.elapsed() < SOAK {
            outcomes.push(any_request(&server, &videos, budget["id"].as_str().unwrap(), &mut random).await);
            sleep(Duration::from_millis(random.random_range(0..1000))).await;
        }
        outcomes
    };
    let watching = async {
        header(&["minute", "memory", "descriptors", "CPU so far"]);
        for minute in 1..=SOAK.as_secs() / 60 {
            sleep(Duration::from_secs(60)).await;
            let process = &server.process;
            println!(
                "| {minute} | {:.0} MB | {} | {} s |",
                megabytes(process, "VmRSS"),
                descriptors(process),
                cpu_time(process).as_secs()
            );
        }
    };
    let (outcomes, ()) = tokio::join!(join_all((0..SOAK_CLIENTS).map(client)), watching);
    let mut counts = BTreeMap::<String, u64>::new();
    outcomes.into_iter().flatten().for_each(|outcome| *counts.entry(outcome).or_default() += 1);
    println!("\nOutcomes: {counts:?}. Peak memory {:.0} MB.", megabytes(&server.process, "VmHWM"));
}
