//! Clips across a camera's files.

use std::ops::Range;
use std::path::{Path, PathBuf};

use framesift_tests::footage::ffmpeg;
use framesift_tests::playback;
use framesift_tests::programs::Server;

use super::{Fetched, HEVC, OPEN_GOP, encode};
use crate::api::assert_problem;

const CLOSED: &str = "-c:v libx264 -g 25 -sc_threshold 0 -bf 2";

fn segment(folder: &Path, camera: &str, second: u32, extension: &str) -> PathBuf {
    folder.join(format!("{camera}-2026-03-29_12-00-{second:02}.{extension}"))
}

/// Two seconds of the master, encoded by themselves.
fn separately(folder: &Path, camera: &str, second: u32, options: &str, extension: &str) -> String {
    format!("-ss {second} -t 2 {options} {}", segment(folder, camera, second, extension).display())
}

/// As a recorder does it: one stream, cut at keyframes into files of about two seconds.
fn record(folder: &Path, camera: &str, options: &str, extension: &str) {
    let work = tempfile::tempdir().unwrap();
    encode(work.path(), &[format!("{options} -ar 48000 whole.mp4")]);
    let cutting = "-c copy -f segment -segment_time 2 -reset_timestamps 1";
    ffmpeg(work.path(), &format!("-i whole.mp4 {cutting} %d.{extension}"));
    for at in 0..3 {
        std::fs::copy(
            work.path().join(format!("{at}.{extension}")),
            segment(folder, camera, 2 * at, extension),
        )
        .unwrap();
    }
}

fn files_of(folder: &Path, camera: &str) -> Vec<PathBuf> {
    let mut files: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    files.retain(|file| file.file_name().unwrap().to_str().unwrap().starts_with(&format!("{camera}-")));
    files.sort();
    files
}

/// From 1.1 s to the end. Each frame is bit for bit what its own file decodes to.
async fn copied(server: &Server, folder: &Path, camera: &str) -> Fetched {
    let clip = Fetched::from(server, camera, "from=1.1&to=6").await;
    let source: Vec<_> = files_of(folder, camera).iter().flat_map(|file| playback::checksums(file)).collect();
    clip.assert_copy_of(&source[(clip.seconds("start_s") * 25.0).round() as usize..], camera);
    clip
}

fn numbers(ranges: &[Range<u64>]) -> Vec<u64> {
    ranges.iter().cloned().flatten().collect()
}

#[tokio::test]
async fn a_recorders_files_are_joined_and_its_gaps_left_out() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path();
    for (camera, options, extension) in
        [("yard", CLOSED, "mp4"), ("gap", CLOSED, "ts"), ("hevc", HEVC, "mp4")]
    {
        record(path, camera, options, extension);
    }
    std::fs::remove_file(segment(path, "gap", 2, "ts")).unwrap();
    std::fs::remove_file(segment(path, "hevc", 2, "mp4")).unwrap();
    let server = Server::start(path, &["--time-zone", "UTC"]).await;

    let yard = copied(&server, path, "yard").await;
    yard.assert_in_time(&Vec::from_iter(25..150), |_| true, "yard");
    assert!(yard.quote["sound"] == "copied" && yard.quote["plays_in_browsers"] == true, "{}", yard.quote);
    let gap = copied(&server, path, "gap").await;
    gap.assert_in_time(&numbers(&[25..50, 100..150]), |_| true, "gap");
    assert_eq!(["start_s", "end_s", "duration_s"].map(|field| gap.seconds(field)), [1.0, 6.0, 3.0]);
    copied(&server, path, "hevc").await;

    let small =
        Fetched::from(&server, "gap", "from=2026-03-29T12:00:01.2Z&to=2026-03-29T12:00:05Z&small=true").await;
    assert_eq!(playback::numbers(small.file.path()), numbers(&[30..50, 100..125]));
    small.assert_in_time(&numbers(&[30..50, 100..125]), |_| true, "small");
    let quote = server.path_of("gap").await + "/clip/quote";

    // The recorder deletes its oldest file in the middle of a download.
    std::fs::remove_file(segment(path, "yard", 0, "mp4")).unwrap();
    let rest = server.get(&format!("{}/clip?from=1.1&to=6", server.path_of("yard").await));
    let rest = rest.header("if-match", yard.quote["sha256"].as_str().unwrap()).header("range", "bytes=100-");
    assert!(rest.send().await.unwrap().bytes().await.unwrap() == std::fs::read(&yard.file).unwrap()[100..]);
    assert_problem(
        server.get(&format!("{quote}?from=2.5&to=3.5")),
        404,
        "no recording of 2026-03-29T12:00:02.5Z",
    )
    .await;
}

#[tokio::test]
async fn files_whose_settings_differ_are_still_copied() {
    let folder = tempfile::tempdir().unwrap();
    let (path, other) = (folder.path(), "-c:v libx264 -s 320x192 -profile:v baseline -crf 30");
    encode(
        path,
        &[
            separately(path, "door", 0, &format!("{CLOSED} -an"), "mp4"),
            separately(path, "door", 2, &format!("{other} -c:a aac -ar 44100 -ac 2"), "ts"),
            separately(path, "door", 4, &format!("{CLOSED} -c:a pcm_alaw -ar 8000"), "mkv"),
            separately(path, "hevc", 0, HEVC, "mp4"),
            separately(path, "hevc", 2, &format!("{HEVC}:ctu=16:bframes=0"), "mp4"),
            separately(path, "hevc", 4, HEVC, "mp4"),
        ],
    );
    let server = Server::start(path, &[]).await;
    let door = copied(&server, path, "door").await;
    door.assert_in_time(&Vec::from_iter(25..150), |number| number >= 50, "door");
    copied(&server, path, "hevc").await.assert_in_time(&Vec::from_iter(25..150), |_| true, "hevc");

    // A player that jumps has seen the first file's parameters and none since.
    let jumped = format!("-ss 2 -i {} -an -frames:v 25 -c:v rawvideo jumped.nut", door.file.path().display());
    let work = tempfile::tempdir().unwrap();
    ffmpeg(work.path(), &jumped);
    assert_eq!(playback::numbers(&work.path().join("jumped.nut")), Vec::from_iter(75..100));
}

#[tokio::test]
async fn files_that_cannot_be_joined_as_they_are_lose_no_frame() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path();
    record(path, "open", OPEN_GOP, "mp4");
    std::fs::remove_file(segment(path, "open", 2, "mp4")).unwrap();
    encode(path, &[separately(path, "swap", 0, CLOSED, "mp4"), separately(path, "swap", 2, HEVC, "mp4")]);
    let server = Server::start(path, &[]).await;
    for camera in ["open", "swap"] {
        let clip = Fetched::from(&server, camera, "from=0&to=7").await;
        let source: Vec<_> = files_of(path, camera).iter().flat_map(|file| playback::numbers(file)).collect();
        assert_eq!(playback::numbers(clip.file.path()), source, "{}", clip.quote);
        assert!(camera == "open" || clip.quote["re_encoded_since"] == "its files change from h264 to hevc");
    }
}
