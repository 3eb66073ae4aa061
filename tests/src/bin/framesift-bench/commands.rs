//! Every command and endpoint, on an hour of a recorder's files and on ten.

use std::path::Path;
use std::process::Stdio;
use std::time::Instant;

use framesift_tests::footage::{ffmpeg, frigate_path};
use framesift_tests::programs::{Agent, Server};
use jiff::{SignedDuration, Timestamp};
use reqwest::Method;
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::{data, header, text};

const SEGMENT_S: i64 = 10;
/// A car crosses in the middle one of so many segments.
const EVENT_EVERY: i64 = 30;
/// `train` and `eval` read every frame, so they get this part of the footage: 5 and 50 minutes.
const LABELLED_DIVISOR: i64 = 12;

#[derive(Default)]
struct Times(Vec<(String, f64)>);

impl Times {
    async fn of<T>(&mut self, name: &str, work: impl Future<Output = T>) -> T {
        let (started, outcome) = (Instant::now(), work.await);
        self.0.push((name.to_owned(), started.elapsed().as_secs_f64()));
        outcome
    }
}

pub async fn run() {
    header(&["", "an hour, ms", "ten hours, ms", "ratio"]);
    let (small, large) = (time_all(360).await, time_all(3600).await);
    for ((name, small), (_, large)) in small.0.iter().zip(&large.0) {
        let [one, ten] =
            [small, large].map(|seconds| format!("{:.*}", usize::from(*seconds < 0.1), seconds * 1e3));
        println!("| {name} | {one} | {ten} | {:.1} |", large / small);
    }
}

/// Writes a camera `gate` below `folder`, and returns the labels of its cars.
fn record(work: &Path, folder: &str, segments: i64) -> String {
    let (start, mut labels) =
        ("2026-03-29T00:00:00Z".parse::<Timestamp>().unwrap(), "video,concept,start_s,end_s\n".to_owned());
    for at in 0..segments {
        let path =
            frigate_path(&work.join(folder), "gate", start + SignedDuration::from_secs(at * SEGMENT_S));
        let is_event = at % EVENT_EVERY == EVENT_EVERY / 2;
        std::fs::copy(work.join(if is_event { "car.mp4" } else { "quiet.mp4" }), &path).unwrap();
        if is_event {
            std::fs::write(
                path.with_extension("srt"),
                "1\n00:00:05,000 --> 00:00:08,000\nA delivery from Reykjavik\n",
            )
            .unwrap();
            labels += &format!("gate,car,{}.5,{}.5\n", at * SEGMENT_S + 4, at * SEGMENT_S + 8);
        }
    }
    labels
}

async fn time_all(segments: i64) -> Times {
    let (work, agent, mut times) = (tempfile::tempdir().unwrap(), Agent::default(), Times::default());
    let (work, clip) = (work.path(), data("videos/crossing.mp4"));
    for (name, still) in [("car", ""), ("quiet", "trim=end_frame=1,tpad=stop=-1:stop_mode=clone,")] {
        ffmpeg(
            work,
            &format!(
                "-i {} -vf {still}fps=5,scale=384:216,noise=alls=3:allf=t -t {SEGMENT_S} -g 10 -an {name}.mp4",
                text(&clip)
            ),
        );
    }
    std::fs::write(work.join("all.csv"), record(work, "all", segments)).unwrap();
    std::fs::write(work.join("part.csv"), record(work, "part", segments / LABELLED_DIVISOR)).unwrap();

    let server = times
        .of("the server's first start", Server::start(&work.join("all"), &["--track", "on-request"]))
        .await;
    let server = times.of("a restart", server.crash_and_restart()).await;
    times.of("making the track", crate::hours::track(&server, "gate")).await;

    let (video, middle) =
        (server.path_of("gate").await, segments * SEGMENT_S / 2 + EVENT_EVERY / 2 * SEGMENT_S);
    let opening = server.request(Method::POST, "/v1/budgets").body("{}").send();
    let budget: serde_json::Value =
        times.of("`POST /v1/budgets`", opening).await.unwrap().json().await.unwrap();
    let (budget, stretch) = (
        format!("/v1/budgets/{}", budget["id"].as_str().unwrap()),
        format!("from={middle}&to={}", middle + 20),
    );
    for (name, path) in [
        ("/v1/videos", "/v1/videos".to_owned()),
        ("…/timeline", format!("{video}/timeline")),
        ("…/track", format!("{video}/track")),
        ("…/shots", format!("{video}/shots")),
        ("…/frames/{n}", format!("{video}/frames/{}", segments * 20 + 7)),
        ("…/frames/at/{time}", format!("{video}/frames/at/{middle}.7")),
        ("…/clip/quote", format!("{video}/clip/quote?{stretch}")),
        ("…/clip", format!("{video}/clip?{stretch}")),
        ("/v1/speech (first)", "/v1/speech?all=reykjavik".to_owned()),
        ("/v1/speech", "/v1/speech?all=delivery".to_owned()),
        ("/v1/budgets/{id}", budget.clone()),
        ("…/charges", format!("{budget}/charges")),
    ]
    .into_iter()
    .chain(["/healthz", "/readyz", "/metrics", "/openapi.json"].map(|path| (path, path.to_owned())))
    {
        let asking = async {
            server.get(&path).send().await.unwrap().error_for_status().unwrap().bytes().await.unwrap()
        };
        times.of(&format!("`GET {name}`"), asking).await;
    }
    for command in ["usage", "token add a", "token list", "token quota a --daily 1MB", "token revoke a"] {
        assert_eq!(times.of(&format!("`framesift-server {command}`"), server.manage(command)).await.code, 0);
    }

    let (source, clip) =
        (server.connect.reveal(), format!("clip SOURCE gate --from {middle} --to {}", middle + 60));
    let command = |line: &str| {
        let mut command =
            agent.command(line.split(' ').map(|word| if word == "SOURCE" { &source } else { word }));
        command.current_dir(work);
        command
    };
    for (name, line) in [
        ("`ls`", "ls SOURCE"),
        ("`site add`", "site add ship SOURCE"),
        ("`site list`", "site list"),
        ("`site remove`", "site remove ship"),
        ("`fetch`, from the cache", "fetch siglip resnet18"),
        ("`speed resnet18`", "speed resnet18"),
        ("`search`, first", "search SOURCE --for car"),
        ("`search`, again from the store", "search SOURCE --for car --budget 0frames"),
        ("the same with `--report`", "search SOURCE --for car --budget 0frames --report report.html"),
        ("`search`, another phrase", "search SOURCE --for person"),
        ("`rank`, first", "rank SOURCE --for car"),
        ("`rank`, again from the store", "rank SOURCE --for car --budget 0frames"),
        ("`rank`, a name", "rank SOURCE --for reykjavik --budget 0frames"),
        ("`eval --rank`", "eval SOURCE --rank --labels all.csv --budget 0frames"),
        ("`clip`, a minute", &format!("{clip} --out clip.mp4")),
        ("`clip --small`", &format!("{clip} --small --out small.mp4")),
        ("`train`, on a twelfth", "train part --labels part.csv --concept car"),
        ("`eval`, on a twelfth", "eval part --labels part.csv --concept car"),
    ] {
        let output = times.of(name, command(line).output()).await.unwrap();
        assert!(output.status.code() < Some(2), "{line}: {}", String::from_utf8_lossy(&output.stderr));
    }
    let starting = async {
        let mut page = command("ui SOURCE").stderr(Stdio::null()).spawn().unwrap();
        BufReader::new(page.stdout.take().unwrap())
            .lines()
            .next_line()
            .await
            .unwrap()
            .expect("it prints its address");
    };
    times.of("`ui`, until it listens", starting).await;
    times
}
