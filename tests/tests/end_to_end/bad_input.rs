use axum::Router;
use axum::routing::{get, post};
use framesift_proto::Fingerprint;
use framesift_tests::programs::{ANY_PORT, Agent, Outcome, Server, command};
use serde_json::json;
use tokio::net::TcpListener;

use crate::{YARD, ball_search};

#[tokio::test]
async fn each_mistake_gets_one_line_that_names_it() {
    let (agent, video) = (Agent::default(), YARD.argument("video"));
    let empty = tempfile::tempdir().unwrap();
    for (source, options, cause) in [
        ("/no/such/folder", "--budget 1%", "/no/such/folder: No such file"),
        (empty.path().to_str().unwrap(), "--budget 1%", "no video to search"),
        (&YARD.argument("ball.png"), "--budget 1%", "not a video"),
        (&video, "--budget lots", "such as 2%"),
        (&video, "--budget -5%", "such as 2%"),
        (&video, "--budget 150%", "more than 100%"),
        (&video, "--budget 0.01%", "buys none of the 600 frames"),
        (&video, "--budget 2KB", "too small"),
        ("ftp://localhost", "--budget 1%", "not ftp://"),
        ("http://localhost:1", "--budget 1%", "needs a token"),
    ] {
        agent.run(ball_search(source, options)).await.assert_error(cause);
    }
    agent.run(["search", &video, "--for", " "]).await.assert_error("needs some words");
    agent.run(["search", &video, "--like", "gone.png"]).await.assert_error("gone.png");
    agent.run(["search", &video, "--like", "/dev/zero"]).await.assert_error("it is over 200");
    Outcome::of(
        command("framesift-server").arg("/no/such/folder").arg("--state").arg(empty.path()).spawn().unwrap(),
    )
    .await
    .assert_error("/no/such/folder");
}

#[tokio::test]
async fn both_programs_describe_themselves_without_the_secrets_in_their_environment() {
    let pages = tempfile::tempdir().unwrap();
    for (program, option, page) in [
        ("framesift", "site", "framesift-search.1"),
        ("framesift-server", "--ledger", "framesift-server-usage.1"),
    ] {
        let run = async |arguments: &[&str]| {
            Outcome::of(
                command(program)
                    .args(arguments)
                    .env("FRAMESIFT_LEDGER", "postgres://me:s3cret@db")
                    .spawn()
                    .unwrap(),
            )
            .await
        };
        for said in [run(&["--help"]).await, run(&["completions", "bash"]).await] {
            assert!(
                said.code == 0 && said.stdout.contains(option) && !said.stdout.contains("s3cret"),
                "{said:?}"
            );
        }
        assert_eq!(run(&["manual", pages.path().to_str().unwrap()]).await.code, 0);
        assert!(pages.path().join(page).exists());
    }
}

#[tokio::test]
async fn the_wrong_server_token_or_certificate_is_named() {
    let (plain, secure) =
        (Server::start(&YARD.path("video"), &[]).await, Server::start(&YARD.path("video"), &["--tls"]).await);
    let (token, other) = (secure.token(), Fingerprint::of(b"another certificate"));
    // Bound and not listening, so that nothing else can take the port.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind(ANY_PORT).unwrap();
    for (source, cause) in [
        (format!("http://guess@{}", plain.address()), "the token is wrong"),
        (format!("http://{token}@{}", closed.local_addr().unwrap()), "Connection refused"),
        (format!("https://{token}@{}#{other}", secure.address()), "not the one in the connect string"),
        (format!("https://{token}@{}", secure.address()), "not trusted"),
        (format!("https://{token}@{}#{other}", plain.address()), "does not speak TLS"),
        (format!("http://{token}@{}", secure.address()), "does not speak plain HTTP"),
    ] {
        let outcome = Agent::default().run(["ls", &source, "--patience", "1"]).await;
        outcome.assert_error(cause);
        assert!(!outcome.stderr.contains(token));
    }
}

#[tokio::test]
async fn a_reply_that_is_not_a_jpeg_is_named_and_not_stored() {
    let jpeg = std::fs::read(YARD.path("stills/0.jpg")).unwrap();
    for (body, cause) in [
        (b"<html>Log in first</html>".to_vec(), "not a JPEG"),
        (jpeg[..900].to_vec(), "not a JPEG"),
        (vec![0; 99_000], "longer than"),
    ] {
        let video = json!({"id": "v", "name": "v", "frames": 9, "duration_s": 9, "width": 8, "height": 8, "version": "1", "bytes": 1});
        let budget = json!({"id": "b", "limit": {}, "spent": {"frames": 0, "bytes": 0}});
        let impostor = Router::new()
            .route("/v1/videos", get(axum::Json(json!({"videos": [video], "next": null}))))
            .route("/v1/budgets", post(axum::Json(budget)))
            .fallback(async move || body);
        let listener = TcpListener::bind(ANY_PORT).await.unwrap();
        let source = format!("http://token@{}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, impostor).into_future());

        let agent = Agent::default();
        for _ in 0..2 {
            agent.run(ball_search(&source, "--budget 3frames --fresh")).await.assert_error(cause);
        }
    }
}

#[tokio::test]
async fn an_unreadable_file_is_named_and_the_rest_are_searched() {
    let folder = tempfile::tempdir().unwrap();
    let video = std::fs::read(YARD.path("video/yard.mp4")).unwrap();
    std::fs::write(folder.path().join("cut off.mp4"), &video[..video.len() / 2]).unwrap();
    std::fs::write(folder.path().join("whole.mp4"), video).unwrap();
    let outcome =
        Agent::default().run(ball_search(folder.path().to_str().unwrap(), "--budget 5% --format json")).await;
    assert!(outcome.code == 0 && outcome.stderr.contains("Skipping \"cut off.mp4\""), "{outcome:?}");
    assert_eq!(
        (&outcome.json()["skipped"][0]["name"], &outcome.json()["videos"][0]["name"]),
        (&"cut off.mp4".into(), &"whole.mp4".into())
    );
}
