//! Clips that are not made yet, and those that are kept no longer.

use framesift_tests::footage::{ffmpeg, numbered_folder};
use framesift_tests::programs::Server;
use framesift_tests::services::until;
use serde_json::Value;

use crate::api::assert_problem;

#[tokio::test]
async fn a_clip_that_is_not_made_in_time_is_charged_nothing_and_comes_when_asked_for_again() {
    let folder = tempfile::tempdir().unwrap();
    ffmpeg(folder.path(), "-f lavfi -i testsrc2=s=640x360:d=8 -preset ultrafast a.mp4");
    let server = Server::start(folder.path(), &["--track", "off"]).await;
    let video = server.path_of("a.mp4").await;
    let ask = |what: &str, prefer: &str| {
        server.get(&format!("{video}/{what}?from=0&to=8&small=true")).header("prefer", prefer)
    };
    let (quote, clip, ()) = tokio::join!(
        ask("clip/quote", "wait=0").send(),
        ask("clip", "respond-async, wait=0").send(),
        assert_problem(ask("clip", "wait=0"), 503, "still being made")
    );
    assert_eq!([quote, clip].map(|reply| reply.unwrap().status()), [202; 2]);
    assert_eq!(server.manage("usage --format json").await.json()["total"]["picture_bytes"], 0);
    until("it is made", async || ask("clip", "respond-async, wait=0").send().await.unwrap().status() == 200)
        .await;
}

#[tokio::test]
async fn the_clip_that_was_asked_for_longest_ago_makes_room() {
    let folder = numbered_folder();
    let server = Server::start(folder.path(), &["--track", "off"]).await;
    let video = server.path_of("numbered.mp4").await;
    let quote = async |at: u32| {
        let to = f64::from(at) / 10.0;
        server.json(&format!("{video}/clip/quote?from={to}&to={to}&small=true")).await
    };
    let mut quotes = Vec::new();
    for at in (0..32).chain([0, 32]) {
        quotes.push(quote(at).await);
    }
    // Without its footage, only a clip that is kept can be sent.
    std::fs::remove_file(folder.path().join("numbered.mp4")).unwrap();
    let status = async |quote: &Value| {
        let request = server.get(&format!("{video}/clip?from=0&to=1"));
        request.header("if-match", quote["sha256"].as_str().unwrap()).send().await.unwrap().status()
    };
    assert_eq!(
        [status(&quotes[0]).await, status(&quotes[2]).await, status(&quotes[1]).await],
        [200, 200, 404]
    );
}
