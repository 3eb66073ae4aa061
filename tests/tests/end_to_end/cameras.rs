//! A recorder's folder, as it is and as it changes.

use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, UNIX_EPOCH};

use framesift_tests::footage::{ffmpeg, frigate_path, number_on, numbered_input};
use framesift_tests::process::Opens;
use framesift_tests::programs::{Agent, Outcome, Server};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::api::{assert_problem, picture};
use crate::{YARD, ball_search};

/// Half a minute before Europe's clocks go forward.
fn clock(seconds: f64) -> Timestamp {
    "2026-03-29T00:59:30Z".parse::<Timestamp>().unwrap() + SignedDuration::from_secs_f64(seconds)
}

/// Cuts `input` into segments that start at these seconds, of which the first `present` are put in place.
struct Recorder {
    root: TempDir,
    waiting: TempDir,
    paths: Vec<PathBuf>,
}

impl Recorder {
    fn new(input: &str, length: u32, starts: &[f64], present: usize) -> Self {
        let (root, waiting) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        ffmpeg(
            waiting.path(),
            &format!(
                "{input} -bf 0 -force_key_frames expr:gte(t,n_forced) -f segment -segment_time {length} -reset_timestamps 1 %d.mp4"
            ),
        );
        let paths = starts.iter().map(|start| frigate_path(root.path(), "yard", clock(*start))).collect();
        let recorder = Self { root, waiting, paths };
        (0..present).for_each(|segment| recorder.write(segment, segment));
        recorder
    }

    fn write(&self, segment: usize, place: usize) {
        std::fs::copy(self.waiting.path().join(format!("{segment}.mp4")), &self.paths[place]).unwrap();
    }
}

#[tokio::test]
async fn segments_are_one_timeline_whose_instants_outlast_deletion_growth_and_restart() {
    let recorder = Recorder::new(&numbered_input(250), 2, &[26.0, 28.0, 30.0, 50.0, 52.0], 4);
    let server = Server::start(recorder.root.path(), &["--track", "on-request"]).await;
    let (camera, path) = (server.video("yard").await, server.path_of("yard").await);
    assert_eq!(
        [&camera["frames"], &camera["duration_s"], &camera["start_time"]],
        [&json!(200), &json!(26.0), &json!(clock(26.0))]
    );
    let timeline = server.json(&format!("{path}/timeline")).await;
    assert_eq!((&timeline["gaps"], timeline["spans"].as_array().unwrap().len()), (&json!([[6.0, 24.0]]), 2));
    assert_eq!(timeline["keyframes"], json!([{"first_frame": 0, "step": 25, "count": 8}]));

    let version = camera["version"].as_str().unwrap();
    let at = |server: &Server, seconds: f64, query: &str| {
        server
            .get(&format!("{path}/frames/at/{}?{query}", clock(seconds)))
            .header("framesift-version", version)
    };
    assert_eq!(number_on(&picture(at(&server, 50.21, "")).await), 155);
    assert_problem(at(&server, 40.0, ""), 404, "no recording").await;
    let reply = at(&server, 50.9, "leeway=3").send().await.unwrap();
    assert_eq!(
        [&reply.headers()["framesift-frame"], &reply.headers()["framesift-clock"]],
        ["175", &clock(51.0).to_string()]
    );

    std::fs::remove_file(&recorder.paths[0]).unwrap();
    recorder.write(4, 4);
    assert_eq!(server.video("yard").await["start_time"], json!(clock(28.0)));
    let mut opens = Opens::watch(&recorder.paths[1..]);
    let server = server.crash_and_restart().await;
    assert!(server.video("yard").await["frames"] == 200 && !opens.any(), "a file was read again");
    for (seconds, number) in [(50.21, 155), (53.0, 225), (28.0, 50)] {
        assert_eq!(number_on(&picture(at(&server, seconds, "")).await), number);
    }
    assert!(opens.any());

    recorder.write(0, 3);
    assert_ne!(server.video("yard").await["version"], version);
    assert_problem(at(&server, 50.21, ""), 409, "changed").await;
}

#[tokio::test]
async fn a_growing_file_keeps_its_version() {
    let folder = tempfile::tempdir().unwrap();
    let whole =
        ffmpeg(folder.path(), &format!("{} -c:v libx264 -bf 0 -g 10 -f mpegts -", numbered_input(100)));
    let mut file = std::fs::File::create(folder.path().join("live.ts")).unwrap();
    file.write_all(&whole[..whole.len() / 2]).unwrap();
    let server = Server::start(folder.path(), &[]).await;
    let before = server.video("live.ts").await;
    file.write_all(&whole[whole.len() / 2..]).unwrap();
    let after = server.video("live.ts").await;
    assert!(
        before["frames"].as_u64() < Some(70)
            && after["frames"] == 100
            && after["version"] == before["version"],
        "{before} {after}"
    );
    assert_eq!(number_on(&picture(server.get(&(server.path_of("live.ts").await + "/frames/99"))).await), 99);
}

#[tokio::test]
async fn a_search_runs_across_files_and_is_narrowed_by_local_time() {
    let recorder = Recorder::new(
        &format!("-i {}", YARD.argument("video/yard.mp4")),
        10,
        &[0.0, 10.0, 20.0, 30.0, 40.0, 50.0],
        6,
    );
    std::fs::copy(YARD.path("video/yard.mp4"), recorder.root.path().join("other.mp4")).unwrap();
    let (server, agent) = (Server::start(recorder.root.path(), &[]).await, Agent::default());
    let search = async |options: &[&str]| {
        let mut command = agent.command(ball_search(&server.connect.reveal(), "--format json"));
        Outcome::of(command.args(options).env("TZ", "CET-1CEST,M3.5.0,M10.5.0/3").spawn().unwrap()).await
    };
    let assert_found = |report: &Value, expected: &[(f64, f64)]| {
        let ranges = report["videos"][0]["ranges"].as_array().unwrap();
        let is_near = |time: &Value, seconds: f64| {
            time.as_str()
                .unwrap()
                .parse::<Timestamp>()
                .unwrap()
                .duration_since(clock(seconds))
                .abs()
                .as_millis()
                <= 400
        };
        let agree = ranges.iter().zip(expected).all(|(range, (start, end))| {
            is_near(&range["start_time"], *start) && is_near(&range["end_time"], *end)
        });
        assert!(
            agree && ranges.len() == expected.len() && report["videos"].as_array().unwrap().len() == 1,
            "{report}"
        );
    };

    // Thirty seconds, though the clock on the wall moves on by over an hour.
    let part = search(&[
        "--video",
        "YARD",
        "--from",
        "2026-03-29 01:59:45",
        "--to",
        "29.03.2026 03:00:15",
        "--budget",
        "10%",
    ])
    .await
    .json();
    assert_found(&part, &[(30.0, 38.0)]);
    assert!(
        part["videos"][0]["frames"] == 300
            && part["videos"][0]["ranges"][0]["first_frame"].as_u64().unwrap().abs_diff(300) <= 4,
        "{part}"
    );
    assert_found(
        &search(&["--video", "yard", "--budget", "40frames"]).await.json(),
        &[(7.0, 13.0), (30.0, 38.0), (48.0, 53.0)],
    );

    recorder.paths[..2].iter().for_each(|path| std::fs::remove_file(path).unwrap());
    assert_found(
        &search(&["--video", "yard", "--budget", "0frames"]).await.json(),
        &[(30.0, 38.0), (48.0, 53.0)],
    );

    let other =
        search(&["--video", "oth*", "--from", "0:25", "--to", "45", "--budget", "20frames"]).await.json();
    assert!(
        other["videos"][0]["frames"] == 200
            && (other["videos"][0]["ranges"][0]["start_s"].as_f64().unwrap() - 30.0).abs() < 0.5,
        "{other}"
    );
    for (options, cause) in [
        (["--video", "shed"], "none of the videos"),
        (["--from", "2026-03-29 02:30"], "clocks change"),
        (["--from", "2026-03-29 03:00"], "\"other.mp4\" has no clock"),
        (["--from", "600"], "at that time"),
    ] {
        search(&[&options[..], &["--budget", "1%"]].concat()).await.assert_error(cause);
    }
}

#[tokio::test]
async fn other_layouts_take_a_pattern_and_a_zone_and_labels_take_clock_times() {
    let (folder, agent) = (tempfile::tempdir().unwrap(), Agent::default());
    std::fs::create_dir(folder.path().join("dock")).unwrap();
    for (start, name) in [(0, "290326-0759"), (10, "290326-0800")] {
        ffmpeg(
            folder.path(),
            &format!(
                "-ss {start} -t 10 -i {} -vf framestep=5 dock/{name}.mp4",
                YARD.argument("video/yard.mp4")
            ),
        );
    }
    let labels = agent.home.path().join("labels.csv");
    std::fs::write(
        &labels,
        "camera,start_time,end_time\ndock,2026-03-29T07:59:07Z,2026-03-29T09:00:03+01:00\n",
    )
    .unwrap();
    let layout =
        [folder.path().to_str().unwrap(), "--pattern", "{camera}/%d%m%y-%H%M.*", "--time-zone", "UTC"];
    let listing = agent.run([&["ls", "--format", "json"], &layout[..]].concat()).await.json();
    assert_eq!(
        [&listing["videos"][0]["name"], &listing["videos"][0]["start_time"]],
        ["dock", "2026-03-29T07:59:00Z"]
    );
    let trained = agent
        .run([&["train", "--concept", "ball", "--labels", labels.to_str().unwrap()], &layout[..]].concat())
        .await;
    assert!(trained.stdout.contains("from 12 frames with it and 28 without"), "{trained:?}");
}

#[tokio::test]
async fn segments_that_are_finished_out_of_order_keep_the_cameras_version() {
    let start = Timestamp::now().as_second() - clock(60.0).as_second();
    let starts = [0, 2, 4, 20].map(|second| (start + second) as f64);
    let recorder = Recorder::new(&numbered_input(200), 2, &starts, 1);
    let server = Server::start(recorder.root.path(), &["--track", "off"]).await;
    let version = server.video("yard").await["version"].clone();
    // Dated ahead, so that however slow the machine is, the gap is filled in time.
    for (segment, ahead, frames) in [(2, 60, 50), (1, 60, 150), (3, -3, 200)] {
        recorder.write(segment, segment);
        let written = UNIX_EPOCH + Duration::from_secs((Timestamp::now().as_second() + ahead) as u64);
        std::fs::File::open(&recorder.paths[segment]).unwrap().set_modified(written).unwrap();
        framesift_tests::services::until("it is listed", async || {
            server.video("yard").await["frames"] == frames
        })
        .await;
        assert_eq!(server.video("yard").await["version"], version);
    }
}
