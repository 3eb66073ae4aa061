//! Clips, against what ffmpeg decodes from their source.

mod billing;
mod command;
mod joints;
mod keeping;
mod small;

use std::path::Path;
use std::sync::LazyLock;

use framesift_tests::bucket::Bucket;
use framesift_tests::footage::{ffmpeg, numbered_input};
use framesift_tests::playback::{self, Heard, scale_input};
use framesift_tests::programs::Server;
use framesift_tests::skip;
use serde_json::Value;
use tempfile::{NamedTempFile, TempDir};

const OPEN_GOP: &str = "-c:v libx264 -g 17 -bf 3 -x264-params open-gop=1:scenecut=0:b-adapt=0";
const HEVC: &str =
    "-c:v libx265 -preset ultrafast -x265-params log-level=error:pools=none:keyint=25:min-keyint=25";

/// `in.nut`: six seconds of numbered frames and a rising scale, uncompressed.
static MASTER: LazyLock<TempDir> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    ffmpeg(
        folder.path(),
        &format!("{} {} -c:v rawvideo -c:a pcm_s16le in.nut", numbered_input(150), scale_input(150)),
    );
    folder
});

/// Each of `outputs` is ffmpeg's options and a file's name.
fn encode(folder: &Path, outputs: &[String]) {
    ffmpeg(folder, &format!("-i {}/in.nut {}", MASTER.path().display(), outputs.join(" ")));
}

struct Fetched {
    quote: Value,
    file: NamedTempFile,
}

impl Fetched {
    async fn from(server: &Server, name: &str, query: &str) -> Self {
        let path = server.path_of(name).await;
        let reply = server.get(&format!("{path}/clip/quote?{query}")).send().await.unwrap();
        assert_eq!(reply.status(), 200, "{name}: {}", reply.text().await.unwrap());
        let (quote, file): (Value, _) = (reply.json().await.unwrap(), NamedTempFile::new().unwrap());
        let bytes = server.get(&format!("{path}/clip?{query}")).send().await.unwrap().bytes().await.unwrap();
        assert_eq!(quote["bytes"], bytes.len(), "{name}");
        let place = |kind: &[u8]| bytes.windows(4).position(|four| four == kind).unwrap();
        assert!(place(b"moov") < place(b"mdat"), "{name} cannot play until all of it has come");
        std::fs::write(&file, bytes).unwrap();
        Self { quote, file }
    }

    fn is_copy(&self) -> bool {
        self.quote["re_encoded_since"].is_null()
    }

    fn seconds(&self, field: &str) -> f64 {
        self.quote[field].as_f64().unwrap()
    }

    /// It has just these pictures, bit for bit, at 25 a second.
    #[track_caller]
    fn assert_copy_of(&self, expected: &[String], what: &str) {
        let (times, checksums): (Vec<f64>, Vec<String>) =
            playback::pictures(self.file.path()).into_iter().unzip();
        assert!(
            self.is_copy() && checksums == expected && self.quote["frames"] == expected.len(),
            "{what}: {} shows {:?}",
            self.quote,
            playback::numbers(self.file.path())
        );
        assert!(
            (0..).zip(&times).all(|(at, time)| (time - f64::from(at) / 25.0).abs() < 2e-3),
            "{what}: {times:?}"
        );
    }

    /// Its frames show these numbers. The steps of the scale come within two frames of their own, where `is_heard`.
    #[track_caller]
    fn assert_in_time(&self, numbers: &[u64], is_heard: impl Fn(u64) -> bool, what: &str) {
        let heard = Heard::of(self.file.path());
        let sure = numbers.iter().enumerate().filter(|(_, number)| (2..8).contains(&(*number % 10)));
        for (at, number) in sure.filter(|(at, _)| (1..numbers.len() - 1).contains(at)) {
            let expected = is_heard(*number).then_some(number / 10);
            assert_eq!(heard.step_at(at as f64 / 25.0), expected, "{what}: frame {number} of {}", self.quote);
        }
        assert!((heard.seconds() - numbers.len() as f64 / 25.0).abs() < 0.2, "{what}: {} s", heard.seconds());
    }
}

/// The frames that the quote says, which include those asked for and little more.
async fn assert_copied(server: &Server, folder: &Path, name: &str, sound: &str) {
    let clip = Fetched::from(server, name, "from=2.3&to=4.1").await;
    let [first, end] = ["start_s", "end_s"].map(|field| (clip.seconds(field) * 25.0).round() as usize);
    assert!((30..=57).contains(&first) && (103..112).contains(&end), "{name}: {}", clip.quote);
    clip.assert_copy_of(&playback::checksums(&folder.join(name))[first..end], name);
    assert_eq!(clip.quote["sound"], sound, "{name}");
    let is_plain = ["pyramid.mkv", "raw.h264", "noisy.mp4"].contains(&name);
    assert_eq!(clip.quote["plays_in_browsers"], is_plain, "{name}");
    if sound != "none" {
        clip.assert_in_time(&Vec::from_iter(first as u64..end as u64), |_| true, name);
    }
}

#[tokio::test]
async fn a_copy_has_its_sources_frames_with_their_sound() {
    let folder = tempfile::tempdir().unwrap();
    let files = [
        ("pyramid.mkv", "-g 30 -bf 7 -x264-params b-adapt=0:scenecut=0 -c:a aac".to_owned(), "copied"),
        ("open-gop.mp4", OPEN_GOP.to_owned(), "copied"),
        ("wrapping.ts", format!("{OPEN_GOP} -c:a aac -output_ts_offset 95440"), "copied"),
        ("refresh.mp4", "-g 20 -x264-params intra-refresh=1 -c:a libmp3lame".to_owned(), "copied"),
        ("g711.mkv", format!("{HEVC} -c:a pcm_mulaw -ar 8000"), "re-encoded"),
        ("mpeg4.avi", "-c:v mpeg4 -g 15 -c:a pcm_s16le -ac 2 -ar 20000".to_owned(), "re-encoded"),
        ("mpeg2.ts", "-c:v mpeg2video -g 15 -bf 2 -c:a mp2".to_owned(), "re-encoded"),
        ("vp9.webm", "-g 25 -deadline realtime -cpu-used 8 -c:a libopus".to_owned(), "re-encoded"),
        ("raw.h264", "-g 20 -bf 3".to_owned(), "none"),
    ];
    encode(folder.path(), &files.each_ref().map(|(name, options, _)| format!("{options} {name}")));
    let server = Server::start(folder.path(), &[]).await;
    for (name, _, sound) in files {
        assert_copied(&server, folder.path(), name, sound).await;
    }
}

#[tokio::test]
async fn a_file_that_was_cut_off_gives_its_whole_pictures() {
    let (folder, file) = (tempfile::tempdir().unwrap(), "cut.mp4");
    encode(folder.path(), &[format!("-an -t 2 -bf 0 -movflags faststart {file}")]);
    let (whole, bytes) =
        (playback::checksums(&folder.path().join(file)), std::fs::read(folder.path().join(file)).unwrap());
    std::fs::write(folder.path().join(file), &bytes[..bytes.len() - 9]).unwrap();
    let server = Server::start(folder.path(), &[]).await;
    Fetched::from(&server, file, "from=0&to=2").await.assert_copy_of(&whole[..49], file);
}

#[tokio::test]
async fn a_change_of_pixel_format_is_copied_and_not_promised_to_browsers() {
    let (folder, work) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let halves = ["yuv420p", "yuv444p"].map(|format| {
        encode(work.path(), &[format!("-t 2 -g 10 -sc_threshold 0 -pix_fmt {format} {format}.h264")]);
        work.path().join(format!("{format}.h264"))
    });
    std::fs::write(
        folder.path().join("both.h264"),
        halves.each_ref().map(|half| std::fs::read(half).unwrap()).concat(),
    )
    .unwrap();
    let server = Server::start(folder.path(), &[]).await;
    // Half by half, since ffmpeg converts all of a file to the format of its first picture.
    for (half, query, plays) in [(0, "from=0.4&to=2", true), (1, "from=2.4&to=4", false)] {
        let clip = Fetched::from(&server, "both.h264", query).await;
        clip.assert_copy_of(&playback::checksums(&halves[half])[10..], query);
        assert_eq!(clip.quote["plays_in_browsers"], plays, "{query}");
    }
    assert_eq!(Fetched::from(&server, "both.h264", "from=0&to=4").await.quote["plays_in_browsers"], false);
}

#[tokio::test]
async fn damage_is_copied_as_it_is_and_ends_at_the_next_keyframe() {
    let folder = tempfile::tempdir().unwrap();
    encode(folder.path(), &["-an -g 25 -sc_threshold 0 -bf 0 a.mp4".to_owned()]);
    let file = folder.path().join("a.mp4");
    let packets = |file: &Path| {
        let lines =
            String::from_utf8(ffmpeg(folder.path(), &format!("-i {} -c copy -f framecrc -", file.display())))
                .unwrap();
        let rows =
            lines.lines().filter(|line| !line.starts_with('#')).map(|line| Vec::from_iter(line.split(',')));
        Vec::from_iter(rows.map(|row| (row[4].trim().parse::<usize>().unwrap(), row[5].to_owned())))
    };
    let (mut bytes, sound) = (std::fs::read(&file).unwrap(), playback::checksums(&file));
    let keyframe: usize = packets(&file)[..50].iter().map(|(size, _)| size).sum();
    bytes[keyframe + 400..][..40].fill(0xa5);
    std::fs::write(&file, bytes).unwrap();

    let server = Server::start(folder.path(), &[]).await;
    let clip = Fetched::from(&server, "a.mp4", "from=2&to=4").await;
    assert_eq!(packets(clip.file.path()), packets(&file)[50..100]);
    // A decoder hides damage with the pictures before it, which the clip lacks.
    let shown = playback::checksums(clip.file.path());
    assert!(shown[0] != sound[50] && shown[25..] == sound[75..100]);
}

#[tokio::test]
async fn a_bucket_is_read_for_the_clip_alone_and_says_so() {
    let (Some(bucket), folder) = (Bucket::start().await, tempfile::tempdir().unwrap()) else { return };
    encode(
        folder.path(),
        &["-g 25 -sc_threshold 0 -vf noise=alls=30:allf=t -crf 10 -preset veryfast noisy.mp4".to_owned()],
    );
    bucket.upload(folder.path(), "").await;
    let server = bucket.serve("", &[]).await;
    let object_bytes = || bucket.traffic.object_bytes.load(std::sync::atomic::Ordering::Relaxed);
    let before = object_bytes();
    let quote = Fetched::from(&server, "noisy.mp4", "from=2.3&to=4.1").await.quote;
    let (read, bytes) = (object_bytes() - before, quote["bytes"].as_u64().unwrap());
    assert!(
        quote["bucket_bytes"] == read && (bytes / 2..bytes * 5 / 4).contains(&read),
        "{read} for {quote}"
    );
    assert_copied(&server, folder.path(), "noisy.mp4", "copied").await;
}

#[tokio::test]
async fn a_small_clip_and_what_cannot_be_copied_are_encoded_from_just_the_frames_asked_for() {
    let (folder, work) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    std::fs::create_dir(folder.path().join("stills")).unwrap();
    let sideways = format!("-vf transpose=1,setsar=2 {OPEN_GOP} {}/sideways.mp4", work.path().display());
    let outputs = [
        "-c:v libvpx -deadline realtime -c:a libvorbis vp8.webm",
        "-start_number 0 -q:v 4 stills/%d.jpg",
        &sideways,
    ];
    encode(folder.path(), &outputs.map(str::to_owned));
    ffmpeg(
        folder.path(),
        &format!("-i {}/sideways.mp4 -c copy -metadata:s:v rotate=90 turned.mp4", work.path().display()),
    );
    let server = Server::start(folder.path(), &[]).await;
    for (name, small, since, size) in [
        ("vp8.webm", false, Some("an MP4 cannot hold vp8"), [160, 96]),
        ("stills", false, Some("it is a folder of JPEGs"), [160, 96]),
        ("turned.mp4", true, None, [160, 192]),
    ] {
        let clip = Fetched::from(&server, name, &format!("from=2.3&to=4.1&small={small}")).await;
        let (quote, expected) = (&clip.quote, Vec::from_iter(57..103));
        assert_eq!(playback::numbers(clip.file.path()), expected, "{name}");
        assert!(
            quote["re_encoded_since"].as_str() == since && [&quote["width"], &quote["height"]] == size,
            "{quote}"
        );
        if name != "stills" {
            clip.assert_in_time(&expected, |_| true, name);
        }
    }
    assert_copied(&server, folder.path(), "turned.mp4", "copied").await;
}

/// What is wrong with a clip of this part of a file, if anything.
async fn fault(server: &Server, file: &Path, source: &[String], shares: [f64; 2]) -> Option<String> {
    let name = file.file_name().unwrap().to_str().unwrap();
    let duration = server.video(name).await["duration_s"].as_f64().unwrap();
    let [from, to] = shares.map(|share| share * duration);
    let clip = Fetched::from(server, name, &format!("from={from}&to={to}")).await;
    let frame =
        format!("{}/frames/at/{}?width=16", server.path_of(name).await, clip.seconds("start_s") + 1e-4);
    let first = server.get(&frame).send().await.unwrap().headers()["framesift-frame"].clone();
    let (first, checksums): (usize, _) =
        (first.to_str().unwrap().parse().unwrap(), playback::checksums(clip.file.path()));
    let covers = clip.seconds("start_s") <= from + 1e-3 && clip.seconds("end_s") >= to - 1e-3;
    let is_right =
        covers && clip.quote["frames"] == checksums.len() && source[first..].starts_with(&checksums);
    (!is_right || !clip.is_copy())
        .then(|| format!("{name} {shares:?}: {} frames in {}", checksums.len(), clip.quote))
}

#[tokio::test]
async fn copies_of_public_files_with_edit_lists_turns_and_quirks() {
    let Some(formats) = skip::shared_data("formats") else { return };
    let mut faults = Vec::new();
    for name in [
        "media3_iibbibb_editlist_videoonly.mp4",
        "torchcodec_discard_first_keyframe.mp4",
        "media3_sample_rotate_and_reflect.mp4",
        "cros_interlaced.h264",
    ] {
        let file = formats.join(name);
        let (server, source) = (Server::start(&file, &[]).await, playback::checksums(&file));
        for shares in [[0.0, 0.3], [0.6, 1.0]] {
            faults.extend(fault(&server, &file, &source, shares).await);
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
