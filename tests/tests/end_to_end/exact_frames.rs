//! Served frames against ffmpeg's straight decode, in random order and concurrently.

use std::path::Path;
use std::process::Command;

use framesift_tests::bucket::Bucket;
use framesift_tests::footage::{ffmpeg, number_on, numbered_input};
use framesift_tests::programs::Server;
use framesift_tests::skip;
use futures_util::{StreamExt, stream};
use image::RgbImage;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use serde_json::Value;

use crate::api::{assert_problem, picture};

const WIDTH: u32 = 160;
/// The mean difference from ffmpeg's picture, of 255, that JPEG and another scaler's path may make.
const TOLERANCE: f64 = 3.0;
/// The wrong matrix or range moves a strong colour by 15 or more.
const TINT_TOLERANCE: u8 = 8;
const TO_SDR: &str =
    "zscale=t=linear:npl=100,format=gbrpf32le,zscale=p=bt709,tonemap=hable:desat=0:peak=10,zscale=t=bt709,";

/// What ffprobe says of the video stream: its size as shown, and whether it is HDR.
fn probe(file: &Path) -> Option<(f64, bool)> {
    let output = Command::new("ffprobe")
        .args(["-v", "quiet", "-select_streams", "V:0", "-show_streams", "-of", "json"])
        .arg(file)
        .output()
        .unwrap();
    let stream = serde_json::from_slice::<Value>(&output.stdout).ok()?["streams"].get(0)?.clone();
    let shape = stream["sample_aspect_ratio"].as_str().and_then(|ratio| ratio.split_once(':'));
    let shape = shape.map_or(1.0, |(x, y)| x.parse::<f64>().unwrap() / y.parse::<f64>().unwrap());
    let aspect =
        stream["width"].as_f64()? * if shape > 0.0 { shape } else { 1.0 } / stream["height"].as_f64()?;
    let turned = stream["side_data_list"]
        .as_array()
        .into_iter()
        .flatten()
        .any(|data| data["rotation"].as_i64().is_some_and(|angle| angle % 180 != 0));
    Some((
        if turned { 1.0 / aspect } else { aspect },
        matches!(stream["color_transfer"].as_str(), Some("smpte2084" | "arib-std-b67")),
    ))
}

fn straight_decode(file: &Path, height: u32, is_hdr: bool) -> Vec<RgbImage> {
    // Tone mapping comes after scaling here as in the server, which is not what is under test.
    let scale = format!("scale={WIDTH}:{height}:flags=bilinear+accurate_rnd+full_chroma_int");
    let filter = if is_hdr { format!("{scale},format=yuv444p16le,{TO_SDR}format=gbrp") } else { scale };
    let mut command = Command::new("ffmpeg");
    command.args(["-v", "quiet", "-threads", "1", "-i"]).arg(file).args([
        "-fps_mode",
        "passthrough",
        "-vf",
        &filter,
        "-pix_fmt",
        "rgb24",
        "-f",
        "rawvideo",
        "-",
    ]);
    let raw = command.output().unwrap().stdout;
    raw.chunks((3 * WIDTH * height) as usize)
        .map(|frame| RgbImage::from_raw(WIDTH, height, frame.to_vec()).unwrap())
        .collect()
}

/// Of brightness, pixel by pixel, since JPEG blurs colour. Squared, so that a small thing that moves counts.
fn distance(one: &RgbImage, other: &RgbImage) -> f64 {
    let pixels = one.as_chunks::<3>().0.iter().zip(other.as_chunks::<3>().0);
    let apart = pixels.map(|(a, b)| {
        [0.299, 0.587, 0.114]
            .iter()
            .zip(a.iter().zip(b))
            .map(|(weight, (a, b))| weight * (f64::from(*a) - f64::from(*b)))
            .sum::<f64>()
            .powi(2)
    });
    (apart.sum::<f64>() / f64::from(one.width() * one.height())).sqrt()
}

/// The largest difference of a channel's mean over one of 4 x 4 parts.
fn tint(one: &RgbImage, other: &RgbImage) -> u8 {
    let [one, other] = [one, other].map(|picture| image::imageops::thumbnail(picture, 4, 4));
    one.iter().zip(other.iter()).map(|(a, b)| a.abs_diff(*b)).max().unwrap()
}

/// What is wrong with one file's frames. A frame that answers with an error may keep its number.
async fn faults(server: &Server, listing: &Value, file: &Path, may_be_damaged: bool) -> Vec<String> {
    let name = file.file_name().unwrap().to_str().unwrap();
    let video = listing["videos"].as_array().unwrap().iter().find(|video| video["name"] == name);
    let (video, (aspect, is_hdr)) = match (video, probe(file)) {
        (Some(video), Some(facts)) => (video, facts),
        (None, None)
            if listing["skipped"].as_array().unwrap().iter().any(|skipped| skipped["name"] == name) =>
        {
            return Vec::new();
        }
        (video, facts) => return vec![format!("{name}: listed as {video:?}, and ffprobe says {facts:?}")],
    };
    let [frames, width, height] = ["frames", "width", "height"].map(|field| video[field].as_u64().unwrap());
    if (width as f64 / height as f64 / aspect - 1.0).abs() > 0.01 {
        return vec![format!("{name}: {width}x{height}, and ffprobe's aspect is {aspect}")];
    }

    let height = (f64::from(WIDTH) / aspect / 2.0).round() as u32 * 2;
    let mut order: Vec<u64> = (0..frames).collect();
    order.shuffle(&mut rand::rngs::StdRng::seed_from_u64(frames));
    let fetch = async |frame: u64| {
        let path = format!(
            "/v1/videos/{}/frames/{frame}?width={WIDTH}&height={height}&quality=98",
            video["id"].as_str().unwrap()
        );
        let reply = server.get(&path).send().await.unwrap();
        let is_picture = !(may_be_damaged && reply.status() == 422);
        let body = reply.bytes().await.unwrap();
        (
            frame,
            is_picture
                .then(|| image::load_from_memory(&body).unwrap_or_else(|_| panic!("{body:?}")).into_rgb8()),
        )
    };
    let mut served: Vec<_> = stream::iter(order).map(fetch).buffer_unordered(3).collect().await;
    served.sort_by_key(|(frame, _)| *frame);

    let expected = straight_decode(file, height, is_hdr);
    let lost = served.iter().filter(|(_, picture)| picture.is_none()).count();
    let dropped = served.len().wrapping_sub(expected.len());
    if dropped > lost || lost > 2 {
        return vec![format!(
            "{name}: {frames} frames, {lost} of them errors, and ffmpeg gives {}",
            expected.len()
        )];
    }
    let (mut faults, mut skipped) = (Vec::new(), 0);
    for (frame, picture) in &served {
        let at = *frame as usize - skipped;
        let Some(picture) = picture else {
            skipped = dropped.min(skipped + 1);
            continue;
        };
        let own = distance(picture, &expected[at]);
        let neighbours = [at.wrapping_sub(1), at + 1].into_iter().filter_map(|other| expected.get(other));
        let nearest = neighbours.map(|other| distance(picture, other)).fold(f64::MAX, f64::min);
        if own > TOLERANCE || own > nearest + 0.1 || tint(picture, &expected[at]) > TINT_TOLERANCE {
            faults.push(format!(
                "{name} frame {frame}: {own:.2} from ffmpeg's, {nearest:.2} from a neighbour, tint {}",
                tint(picture, &expected[at])
            ));
        }
    }
    faults.truncate(3);
    faults
}

/// From the folder itself, and from a bucket, where an MP4 is indexed in another way.
async fn assert_exact(folder: &Path) {
    assert_served_exactly(&Server::start(folder, &[]).await, folder, |_| true).await;
    if let Some(bucket) = Bucket::start().await {
        bucket.upload(folder, "").await;
        let is_mp4 = |file: &Path| {
            std::fs::read(file)
                .unwrap()
                .get(4..8)
                .is_some_and(|kind| [b"ftyp", b"moov", b"mdat", b"wide"].iter().any(|it| *it == kind))
        };
        let is_wanted =
            |file: &Path| is_mp4(file) || file.ends_with("open-gop.ts") || file.ends_with("pyramid.mkv");
        assert_served_exactly(&bucket.serve("", &[]).await, folder, is_wanted).await;
    }
}

async fn assert_served_exactly(server: &Server, folder: &Path, is_wanted: impl Fn(&Path) -> bool) {
    let listing = server.json("/v1/videos").await;
    let (mut all, mut files) = (Vec::new(), 0);
    for entry in
        std::fs::read_dir(folder).unwrap().map(Result::unwrap).filter(|entry| is_wanted(&entry.path()))
    {
        let may_be_damaged = ["corrupt", "truncated", "growing"]
            .iter()
            .any(|kind| entry.file_name().to_string_lossy().starts_with(kind));
        all.extend(faults(server, &listing, &entry.path(), may_be_damaged).await);
        files += 1;
    }
    assert!(files > 5 && all.is_empty(), "{}", all.join("\n"));
}

#[tokio::test]
async fn files_from_public_decoder_suites() {
    if let Some(folder) = skip::shared_data("formats") {
        assert_exact(&folder).await;
    }
}

#[tokio::test]
async fn files_made_to_be_awkward() {
    let Some(tool) = skip::shared_data("../tools/make-awkward") else { return };
    let folder = tempfile::tempdir().unwrap();
    assert!(Command::new(tool).arg(folder.path()).status().unwrap().success());
    assert_exact(folder.path()).await;
}

#[tokio::test]
async fn other_codecs_containers_and_timestamps() {
    let (work, folder) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    ffmpeg(work.path(), &format!("{} in.y4m", numbered_input(70)));
    let hevc = "-c:v libx265 -x265-params log-level=error:pools=none:keyint=20";
    for (name, options) in [
        ("raw.h264", "-g 20 -bf 3"),
        ("pyramid.mkv", "-g 30 -bf 7 -x264-params b-adapt=0:b-pyramid=normal:ref=6"),
        ("open-gop.mp4", "-g 17 -bf 3 -x264-params open-gop=1:scenecut=0:b-adapt=0"),
        ("open-gop.ts", "-c:v libx264 -g 17 -bf 3 -x264-params open-gop=1:scenecut=0:b-adapt=0"),
        ("intra-refresh.mp4", "-g 20 -x264-params intra-refresh=1"),
        ("interlaced.ts", "-c:v libx264 -g 20 -flags +ildct+ilme"),
        ("wrapping.ts", "-c:v libx264 -g 20 -output_ts_offset 95441"),
        ("fragments.mp4", "-g 20 -movflags frag_keyframe+empty_moov"),
        ("without-cues.mkv", "-g 20 -live 1"),
        ("flash.flv", "-c:v libx264 -g 20"),
        ("raw.hevc", hevc),
        ("layers.mp4", &format!("{hevc}:temporal-layers=1:bframes=7:b-adapt=0")),
        ("mpeg2.mpg", "-c:v mpeg2video -g 15 -bf 2 -q:v 4"),
        ("mpeg2.ts", "-c:v mpeg2video -g 15 -bf 2 -q:v 4"),
        ("mpeg4.avi", "-c:v mpeg4 -g 15 -bf 2 -q:v 4"),
        ("windows.wmv", "-g 15 -q:v 4"),
        ("theora.ogv", "-g 15 -q:v 6"),
        ("hidden-frames.webm", "-c:v libvpx-vp9 -g 30 -auto-alt-ref 1 -lag-in-frames 16 -cpu-used 5"),
        ("av1.mkv", "-c:v libaom-av1 -g 30 -cpu-used 8"),
        ("grey.mkv", "-c:v ffv1 -pix_fmt gray"),
        ("rgb.mkv", "-c:v libx264rgb -g 20"),
        ("prores.mov", "-c:v prores"),
    ] {
        ffmpeg(folder.path(), &format!("-i {}/in.y4m {options} {name}", work.path().display()));
    }
    // Wrapping a raw stream gives timestamps in decode order; cutting an open GOP leaves pictures without their references.
    ffmpeg(folder.path(), "-i raw.h264 -c copy made-up-times.mp4");
    ffmpeg(folder.path(), "-ss 0.9 -i open-gop.ts -c copy cut-open-gop.ts");
    ffmpeg(folder.path(), "-i pyramid.mkv -c copy -bsf:v setts=ts=floor(TS/120)*120 repeated-times.mkv");
    assert_exact(folder.path()).await;
}

#[tokio::test]
async fn copies_kept_on_the_way_and_reading_straight_on_give_the_right_frames() {
    let folder = tempfile::tempdir().unwrap();
    ffmpeg(folder.path(), &format!("{} -g 200 -bf 3 -sc_threshold 0 clip.mp4", numbered_input(300)));
    let server = Server::start(folder.path(), &[]).await;
    let path = server.path_of("clip.mp4").await;
    for frame in [190, 170, 180, 175, 162, 177, 178, 163].into_iter().chain(185..230).chain([299, 298, 0]) {
        assert_eq!(number_on(&picture(server.get(&format!("{path}/frames/{frame}"))).await), frame);
    }
    for (asked, leeway, sent) in
        [(100, 6, 96), (100, 3, 100), (38, 9, 36), (190, 6, 192), (190, 10, 200), (291, 9, 296)]
    {
        let request = || server.get(&format!("{path}/frames/{asked}?width=80&leeway={leeway}"));
        assert_eq!(number_on(&picture(request()).await), sent);
        assert_eq!(request().send().await.unwrap().headers()["framesift-frame"], sent.to_string());
    }
}

#[tokio::test]
async fn a_new_decoder_learns_an_old_encoders_quirks_before_it_seeks() {
    let Some(file) = skip::shared_data("library/cockatoo.mp4") else { return };
    let server = Server::start(&file, &[]).await;
    let path = server.path_of("cockatoo.mp4").await;
    let late = picture(server.get(&format!("{path}/frames/270?width={WIDTH}&height=90&quality=98"))).await;
    assert!(distance(&late, &straight_decode(&file, 90, false)[270]) < TOLERANCE);
}

#[tokio::test]
async fn a_replaced_file_never_gives_another_picture_under_its_old_version() {
    let folder = tempfile::tempdir().unwrap();
    ffmpeg(folder.path(), &format!("{} -g 10 clip.mp4", numbered_input(60)));
    let server = Server::start(folder.path(), &[]).await;
    let (path, old) = (server.path_of("clip.mp4").await, server.video("clip.mp4").await["version"].clone());
    let ask = |frame: u64, version: &Value| {
        server.get(&format!("{path}/frames/{frame}")).header("framesift-version", version.as_str().unwrap())
    };
    assert_eq!(number_on(&picture(ask(3, &old)).await), 3);

    ffmpeg(folder.path(), &format!("{} -vf reverse -g 10 clip.mp4", numbered_input(60)));
    let reply = ask(45, &old).send().await.unwrap();
    if reply.status() != 409 {
        assert_eq!(
            number_on(&image::load_from_memory(&reply.bytes().await.unwrap()).unwrap().into_rgb8()),
            45
        );
    }
    let new = server.video("clip.mp4").await["version"].clone();
    assert_problem(ask(3, &old), 409, "changed").await;
    assert_eq!(number_on(&picture(ask(3, &new)).await), 56);
}

#[tokio::test]
async fn of_several_streams_the_one_that_ffmpeg_plays_is_served() {
    let folder = tempfile::tempdir().unwrap();
    let files = [
        ("near.mkv", "320x192", "null"),
        ("far.mkv", "3072x1728", "null"),
        ("empty.mkv", "320x192", "select=0"),
    ];
    for (name, size, filter) in files {
        let inputs =
            format!("-f lavfi -i color=s=160x96:d=0.04 -f lavfi -i color=s={size}:d=0.04 -map 0 -map 1");
        ffmpeg(
            folder.path(),
            &format!("{inputs} -filter:0 {filter} -c mjpeg -disposition:0 default -disposition:1 0 {name}"),
        );
    }
    let server = Server::start(folder.path(), &["--track", "off"]).await;
    for (name, ..) in files {
        let played = ffmpeg(folder.path(), &format!("-i {name} -frames 1 -pix_fmt gray -f rawvideo -")).len();
        let video = server.video(name).await;
        assert_eq!(
            video["width"].as_u64().unwrap() * video["height"].as_u64().unwrap(),
            played as u64,
            "{name}"
        );
    }
}
