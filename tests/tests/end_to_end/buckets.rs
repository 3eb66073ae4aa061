//! Footage in SeaweedFS. That its frames are exact is tested with the folders'.

use std::collections::HashMap;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use axum::extract::Query;
use axum::http::StatusCode;
use framesift_tests::bucket::{Bucket, SECRET};
use framesift_tests::footage::{ffmpeg, number_on, numbered_input};
use framesift_tests::programs::{ANY_PORT, Agent, Outcome, Server, command};
use framesift_tests::services::until;

use crate::api::{assert_problem, picture};
use crate::{YARD, tracked_ball_search};

#[tokio::test]
async fn a_search_reads_only_ranges_and_a_track_only_on_request_and_both_are_reported() {
    let Some(bucket) = Bucket::start().await else { return };
    let work = tempfile::tempdir().unwrap();
    let noisy = "-vf noise=alls=6:allf=t -crf 12 -preset ultrafast -g 5 -c:a aac -shortest";
    ffmpeg(work.path(), &format!("-i {} -f lavfi -i sine {noisy} yard.mp4", YARD.argument("video/yard.mp4")));
    bucket.upload(work.path(), "a b/").await;
    let (size, server) =
        (work.path().join("yard.mp4").metadata().unwrap().len(), bucket.serve("a b", &[]).await);
    let read = || bucket.traffic.object_bytes.load(Relaxed);
    let for_the_index = read();

    let outcome = Agent::default()
        .run(tracked_ball_search(&server.connect.reveal(), "--budget 2% --format json"))
        .await;
    let report = outcome.json();
    assert!(outcome.stderr.contains("With --wait") && report["videos"][0]["tracked_s"] == 0.0, "{outcome:?}");
    assert!(read() < size / 8, "{} of {size}, {for_the_index} of it for the index", read());
    assert_eq!(report["spent"]["storage_bytes"], read() - for_the_index);
    until("usage has it all", async || {
        server.manage("usage --format json").await.json()["total"]["storage_bytes"] == read()
    })
    .await;
    let metrics = server.get("/metrics").send().await.unwrap().text().await.unwrap();
    assert!(metrics.contains(&format!("framesift_storage_bytes_total {}\n", read())), "{metrics}");

    let requests = bucket.traffic.requests.load(Relaxed);
    tokio::time::sleep(Duration::from_secs(6)).await;
    assert_eq!(bucket.traffic.requests.load(Relaxed), requests, "an idle server asks the bucket nothing");
    let (before, server) = (read(), server.crash_and_restart().await);
    assert_eq!(read(), before, "the index outlasts a restart");

    let report = Agent::default()
        .run(tracked_ball_search(&server.connect.reveal(), "--wait 60 --budget 5% --format json"))
        .await
        .json();
    assert!(
        report["videos"][0]["tracked_s"].as_f64() > Some(59.0) && read() - before < size * 11 / 10,
        "{report}"
    );
    assert_eq!(report["videos"][0]["ranges"].as_array().unwrap().len(), 3);
}

#[tokio::test]
async fn long_listings_throttling_and_replaced_objects() {
    let Some(bucket) = Bucket::start().await else { return };
    let work = tempfile::tempdir().unwrap();
    for prefix in ["site/one/", "site/two/", "site/.hidden/"] {
        bucket.upload(&YARD.path("stills"), prefix).await;
    }
    let clip = |filter: &str| {
        ffmpeg(work.path(), &format!("{} -vf {filter} -g 10 -crf 5 clip.mp4", numbered_input(200)));
        std::fs::read(work.path().join("clip.mp4")).unwrap()
    };
    let key = "site/zü #1?%+.mp4";
    bucket.put(key, clip("null")).await;
    bucket.put("site-beside/clip.mp4", clip("null")).await;

    bucket.traffic.throttled_every.store(3, Relaxed);
    let server = bucket.serve("site", &[]).await;
    let listing = server.json("/v1/videos").await;
    let videos = listing["videos"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| (it["name"].as_str().unwrap(), it["frames"].as_u64().unwrap()));
    assert_eq!(Vec::from_iter(videos), [("one", 600), ("two", 600), (&key[5..], 200)]);
    let (path, stills) = (server.path_of(&key[5..]).await, server.path_of("two").await);
    assert_eq!(number_on(&picture(server.get(&format!("{path}/frames/77"))).await), 77);
    assert_eq!(picture(server.get(&format!("{stills}/frames/599"))).await.dimensions(), (192, 128));

    bucket.traffic.throttled_every.store(1, Relaxed);
    let refused = [format!("{path}/frames/120"), "/v1/videos".to_owned()];
    futures_util::future::join_all(refused.map(|path| assert_problem(server.get(&path), 503, "SlowDown")))
        .await;
    bucket.traffic.throttled_every.store(0, Relaxed);
    assert_eq!(number_on(&picture(server.get(&format!("{path}/frames/120"))).await), 120);

    bucket.put(key, clip("reverse")).await;
    assert_problem(server.get(&format!("{path}/frames/160")), 409, "changed").await;
    assert_ne!(server.video(&key[5..]).await["version"], listing["videos"][2]["version"]);
    assert_eq!(number_on(&picture(server.get(&format!("{path}/frames/77"))).await), 122);
    assert_eq!(bucket.serve(key, &[]).await.video(&key[5..]).await["frames"], 200);

    // As a replica is asked for what another has listed.
    let segment = |start: &str| format!("site/2026-03-29/00/yard/00.{start}.mp4");
    bucket.put(&segment("00"), clip("null")).await;
    let camera = server.path_of("yard").await;
    bucket.put(&segment("08"), clip("reverse")).await;
    tokio::time::sleep(Duration::from_millis(1100)).await;
    assert_eq!(
        number_on(&picture(server.get(&format!("{camera}/frames/at/2026-03-29T00:00:08.02Z"))).await),
        199
    );

    for (address, secret, cause) in
        [("s3://footage", "wrong", "SignatureDoesNotMatch"), ("s3://absent", SECRET, "NoSuchBucket")]
    {
        let mut starting = command("framesift-server");
        starting
            .args([address, "--listen", "127.0.0.1:0", "--state"])
            .arg(work.path())
            .envs(bucket.variables());
        Outcome::of(starting.env("AWS_SECRET_ACCESS_KEY", secret).spawn().unwrap()).await.assert_error(cause);
    }
}

/// Lists as ListObjectsV2 does, keys that SeaweedFS cannot hold among them, and refuses all else.
async fn strict_s3(Query(asked): Query<HashMap<String, String>>) -> Result<String, StatusCode> {
    let odd =
        ["site/0700//a.mp4", "site/0700//b.mp4", "site/0900\t.mp4", "site/1050/./c.mp4"].map(str::to_owned);
    let mut keys = Vec::from_iter((0..1100).map(|at| format!("site/{at:04}.mp4")).chain(odd));
    let (prefix, after) = (asked.get("prefix").ok_or(StatusCode::FORBIDDEN)?, asked.get("start-after"));
    keys.retain(|key| key.starts_with(prefix) && Some(key) > asked.get("continuation-token").or(after));
    keys.sort();
    let size = asked.get("max-keys").map_or(1000, |size| size.parse().unwrap());
    let next =
        keys.get(size).map(|_| format!("<NextContinuationToken>{}</NextContinuationToken>", keys[size - 1]));
    let object = |key: &String| {
        // Empty objects are not read.
        let size = u8::from(["0000.", "0699.", "0701.", "0901.", "1099."].iter().any(|it| key.contains(it)));
        format!(
            "<Contents><Key>{key}</Key><Size>{size}</Size><LastModified>2026-03-29T00:00:00Z</LastModified></Contents>"
        )
    };
    let page: String = keys.iter().take(size).map(object).chain(next).collect();
    Ok(format!("<ListBucketResult>{page}</ListBucketResult>"))
}

#[tokio::test]
async fn odd_keys_and_credentials_for_one_prefix_hide_nothing_else() {
    let listener = tokio::net::TcpListener::bind(ANY_PORT).await.unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(strict_s3)).into_future());
    let keys = [("AWS_ACCESS_KEY_ID", "test-key"), ("AWS_SECRET_ACCESS_KEY", SECRET), ("NO_PROXY", "*")];
    let variables = keys.into_iter().chain([("AWS_ENDPOINT_URL", endpoint.as_str())]);
    let variables = Vec::from_iter(variables.map(|(name, value)| (name, value.to_owned())));
    let all =
        ["0000.mp4", "0699.mp4", "0700//*", "0701.mp4", "0900\t.mp4", "0901.mp4", "1050/./*", "1099.mp4"];
    for (address, expected) in [("s3://footage/site", &all[..]), ("s3://footage/empty", &[])] {
        let listing =
            Server::start_with(address.as_ref(), &[], variables.clone()).await.json("/v1/videos").await;
        let skipped = listing["skipped"].as_array().into_iter().flatten();
        assert_eq!(Vec::from_iter(skipped.map(|it| it["name"].as_str().unwrap())), expected);
    }
}
