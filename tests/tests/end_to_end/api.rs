//! The HTTP API, as curl would use it.

use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use framesift_tests::footage::{ffmpeg, number_on, numbered_folder, numbered_input};
use framesift_tests::programs::{Server, signal};
use image::RgbImage;
use reqwest::{Method, RequestBuilder, Version};
use serde_json::{Value, json};

pub async fn picture(request: RequestBuilder) -> RgbImage {
    let reply = request.send().await.unwrap();
    assert_eq!(reply.status(), 200, "{}", reply.text().await.unwrap());
    assert_eq!(reply.headers()["content-type"], "image/jpeg");
    image::load_from_memory(&reply.bytes().await.unwrap()).unwrap().into_rgb8()
}

pub async fn assert_problem(request: RequestBuilder, status: u16, cause: &str) {
    let reply = request.send().await.unwrap();
    assert_eq!(
        (reply.status().as_u16(), reply.headers()["content-type"].to_str().unwrap()),
        (status, "application/problem+json"),
        "{cause}"
    );
    let problem: Value = reply.json().await.unwrap();
    assert!(problem["detail"].as_str().unwrap().contains(cause), "{problem}");
}

#[tokio::test]
async fn frames_come_in_the_size_and_part_asked_for() {
    let folder = numbered_folder();
    let server = Server::start(folder.path(), &[]).await;
    let video = server.video("numbered.mp4").await;
    assert_eq!(
        [&video["frames"], &video["duration_s"], &video["width"], &video["height"]],
        [&json!(100), &json!(4.0), &json!(160), &json!(96)]
    );

    let frames = server.path_of("numbered.mp4").await + "/frames";
    for (query, size) in
        [("", (160, 96)), ("width=80", (80, 48)), ("height=48", (80, 48)), ("width=50&height=70", (50, 70))]
    {
        let picture = picture(server.get(&format!("{frames}/77?{query}"))).await;
        assert_eq!((picture.dimensions(), number_on(&picture)), (size, 77));
    }
    // 77 has its bits 2 and 3 set, and not bit 1.
    for (x, level) in [(33, 255), (17, 0)] {
        let part = picture(server.get(&format!("{frames}/77?crop={x},3,14,30&width=7"))).await;
        assert!(part.dimensions() == (7, 15) && part.iter().all(|value| value.abs_diff(level) < 24));
    }

    let size = async |query: &str| {
        server.get(&format!("{frames}/5?{query}")).send().await.unwrap().bytes().await.unwrap().len()
    };
    assert!(size("quality=20").await < size("quality=90").await / 2);
    assert!((1000..=1200).contains(&size("quality=90&max_bytes=1200").await));
}

#[tokio::test]
async fn a_reply_says_which_frame_it_is() {
    let folder = tempfile::tempdir().unwrap();
    // After frame 29, three times as slow.
    ffmpeg(
        folder.path(),
        &format!("{} -vf setpts='if(lt(N,30),N,3*N-60)' -fps_mode vfr -g 25 uneven.mkv", numbered_input(60)),
    );
    let server = Server::start(folder.path(), &[]).await;
    let path = server.path_of("uneven.mkv").await;

    let reply = server.get(&format!("{path}/frames/at/2.5")).send().await.unwrap();
    let version = server.video("uneven.mkv").await["version"].clone();
    let headers = ["frame", "time", "version"]
        .map(|name| reply.headers()[&format!("framesift-{name}")].to_str().unwrap().to_owned());
    assert_eq!(headers, ["40", "2.4", version.as_str().unwrap()]);
    assert_eq!(number_on(&picture(server.get(&format!("{path}/frames/at/2.4"))).await), 40);

    let spans = json!([{"first_frame": 25, "frames": 5, "start_s": 1.0, "end_s": 1.2}, {"first_frame": 30, "frames": 10, "start_s": 1.2, "end_s": 2.4}]);
    let timeline = server.json(&format!("{path}/timeline?from=1&to=2.4")).await;
    assert_eq!((&timeline["spans"], &timeline["keyframes"][0]["first_frame"]), (&spans, &json!(25)));
}

#[tokio::test]
async fn every_failure_is_a_problem_that_names_its_cause() {
    let folder = numbered_folder();
    let server = Server::start(folder.path(), &[]).await;
    let path = server.path_of("numbered.mp4").await;
    for (rest, status, cause) in [
        ("frames/100", 404, "frames 0 to 99"),
        ("frames/-1", 400, "-1"),
        ("frames/at/4.0", 404, "lasts 4 s"),
        ("frames/at/NaN", 404, "NaN"),
        ("frames/0?width=0", 400, "size 0x1"),
        ("frames/0?width=99999", 400, "limits"),
        ("frames/0?quality=101", 400, "1 to 100"),
        ("frames/0?crop=150,0,20,20", 400, "outside"),
        ("frames/0?widht=20", 400, "widht"),
        ("frames/0?max_bytes=50", 422, "at least"),
        ("timeline?from=3&to=1", 400, "not before"),
        ("nothing", 404, "no such path"),
    ] {
        assert_problem(server.get(&format!("{path}/{rest}")), status, cause).await;
    }
    assert_problem(server.get("/v1/videos/nope/frames/0"), 404, "no video").await;
    assert_problem(
        server.get(&format!("{path}/frames/0")).header("framesift-version", "old"),
        409,
        "changed",
    )
    .await;
    assert_problem(server.request(Method::DELETE, "/v1/videos"), 405, "method").await;
    let post = |body: String| server.request(Method::POST, "/v1/budgets").body(body);
    assert_problem(post(r#"{"frame": 3}"#.into()), 400, "unknown field").await;
    assert_problem(post(r#"{"frames": -3}"#.into()), 400, "-3").await;
    assert_problem(post(format!(r#"{{"bytes": {}}}"#, u64::MAX)), 400, "too large").await;
    assert_problem(post(" ".repeat(5000)), 413, "limit").await;
}

#[tokio::test]
async fn all_but_health_wants_the_token_which_outlasts_a_restart() {
    let folder = numbered_folder();
    let server = Server::start(folder.path(), &["--tls"]).await;
    let api = server.json("/openapi.json").await;
    let paths: Vec<_> = api["paths"].as_object().unwrap().iter().collect();
    assert_eq!(paths.len(), 15);
    for (path, operations) in paths {
        let method = if operations["post"].is_object() { Method::POST } else { Method::GET };
        let request = || server.anonymous(method.clone(), path);
        if path.ends_with('z') {
            assert_eq!(request().send().await.unwrap().status(), 200);
        } else {
            assert_problem(request(), 401, "wants a token").await;
            assert_problem(request().bearer_auth("guess"), 401, "wrong").await;
        }
    }

    for entry in std::fs::read_dir(server.state.path()).unwrap().map(Result::unwrap) {
        assert_eq!(entry.metadata().unwrap().permissions().mode() & 0o077, 0, "{entry:?} is not private");
    }
    assert_eq!(
        std::fs::read_dir(folder.path()).unwrap().count(),
        1,
        "something was written beside the footage"
    );
    let before = server.connect.clone();
    assert_eq!(server.crash_and_restart().await.connect, before);
}

#[tokio::test]
async fn both_versions_of_http_work_and_off_loopback_only_over_tls() {
    let folder = numbered_folder();
    for options in [&[][..], &["--listen", "0.0.0.0:0", "--public-address", "localhost"]] {
        let server = Server::start(folder.path(), options).await;
        assert_eq!(server.connect.fingerprint.is_some(), !options.is_empty());
        let client = || reqwest::Client::builder().no_proxy().tls_danger_accept_invalid_certs(true);
        for (client, version) in
            [(client().http1_only(), Version::HTTP_11), (client().http2_prior_knowledge(), Version::HTTP_2)]
        {
            let client = client.build().unwrap();
            assert_eq!(client.get(server.url("/healthz")).send().await.unwrap().version(), version);
            let plain = client.get(format!("http://{}/healthz", server.address())).send().await;
            assert_eq!(plain.is_ok(), options.is_empty());
        }
    }
}

#[tokio::test]
async fn the_listing_comes_in_pages_that_fit_and_follows_the_folder() {
    let folder = numbered_folder();
    let server = Server::start(folder.path(), &[]).await;
    let names = ["a b&c=#?.MP4", "no extension", "sub/ünï\"\n.mp4"];
    std::fs::create_dir(folder.path().join("sub")).unwrap();
    for name in names {
        std::fs::copy(folder.path().join("numbered.mp4"), folder.path().join(name)).unwrap();
    }
    std::fs::remove_file(folder.path().join("numbered.mp4")).unwrap();
    std::fs::write(folder.path().join("notes.txt"), "not footage").unwrap();

    let (mut listed, mut next, mut pages) = (Vec::new(), Some("/v1/videos?".to_owned()), 0);
    while let Some(path) = next {
        let body = server.get(&format!("{path}&max_bytes=300")).send().await.unwrap().bytes().await.unwrap();
        let page: Value = serde_json::from_slice(&body).unwrap();
        assert!(body.len() <= 300 && page["skipped"].is_null());
        listed.extend(page["videos"].as_array().unwrap().iter().map(|video| video["name"].clone()));
        (next, pages) = (page["next"].as_str().map(str::to_owned), pages + 1);
    }
    assert_eq!((listed, pages), (names.map(Value::from).to_vec(), 3));
}

#[tokio::test]
async fn numbered_jpegs_are_a_video_in_numeric_order() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("cam")).unwrap();
    ffmpeg(folder.path(), &format!("{} -start_number 0 cam/shot%d.JPG", numbered_input(12)));
    std::fs::write(folder.path().join("cam/shot4.JPG"), "damaged").unwrap();
    let server = Server::start(folder.path(), &["--image-rate", "2"]).await;
    assert_eq!(server.video("cam").await["duration_s"], 6.0);
    let path = server.path_of("cam").await;
    for frame in [11, 2, 10] {
        assert_eq!(number_on(&picture(server.get(&format!("{path}/frames/{frame}?width=80"))).await), frame);
    }
    assert_problem(server.get(&format!("{path}/frames/4")), 422, "shot4.JPG").await;
}

#[tokio::test]
async fn metrics_count_and_a_signal_lets_replies_finish() {
    let folder = numbered_folder();
    let mut server = Server::start(folder.path(), &[]).await;
    let path = server.path_of("numbered.mp4").await;
    picture(server.get(&format!("{path}/frames/1"))).await;
    let metrics = server.get("/metrics").send().await.unwrap().text().await.unwrap();
    assert!(metrics.contains("\nframesift_charged_frames_total 1\n"), "{metrics}");
    assert!(
        metrics.contains(r#"framesift_requests_total{route="/v1/videos/{id}/frames/{n}",status="200"} 1"#),
        "{metrics}"
    );

    let slow = tokio::spawn(picture(server.get(&format!("{path}/frames/99?width=4000"))));
    tokio::time::sleep(Duration::from_millis(150)).await;
    signal(&server.process, libc::SIGTERM);
    assert_eq!(number_on(&slow.await.unwrap()), 99);
    assert!(server.process.wait().await.unwrap().success());
}
