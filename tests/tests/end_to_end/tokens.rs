//! What a site's owner controls, and what stays secret.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use framesift_proto::ConnectString;
use framesift_tests::link::Profile;
use framesift_tests::programs::{Agent, Outcome, Server, command, signal};
use framesift_tests::services::until;
use reqwest::Method;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::api::assert_problem;
use crate::{YARD, ball_search};

/// From here on the server is asked with a new token.
async fn switch_to_new_token(server: &mut Server, arguments: &str) {
    let added = server.manage(&format!("token add {arguments}")).await;
    server.connect = added.stdout.trim().parse().unwrap_or_else(|_| panic!("{added:?}"));
}

#[tokio::test]
async fn tokens_are_added_listed_and_revoked_while_the_server_runs() {
    let mut server = Server::start(&YARD.path("video"), &["--tls"]).await;
    let (first, frame) = (server.token().to_owned(), server.path_of("yard.mp4").await + "/frames/1");
    let budget = server.request(Method::POST, "/v1/budgets").body("{}").send().await.unwrap();
    let budget =
        format!("/v1/budgets/{}", budget.json::<serde_json::Value>().await.unwrap()["id"].as_str().unwrap());
    switch_to_new_token(&mut server, "Office --monthly 1.5gb").await;
    assert_eq!(server.get(&frame).send().await.unwrap().status(), 200);
    assert_problem(server.get(&budget), 404, "no budget").await;
    server.manage("token add office").await.assert_error("already");
    server.manage("token add other --daily 5").await.assert_error("a number and a unit");
    server.manage("token revoke nobody").await.assert_error("no token");

    assert_eq!(server.manage("token revoke OFFICE").await.code, 0);
    assert_problem(server.get(&frame), 401, "revoked").await;
    until("listing is refused too", async || server.get("/v1/videos").send().await.unwrap().status() == 401)
        .await;
    let server = server.crash_and_restart().await;
    assert_eq!(server.anonymous(Method::GET, &frame).bearer_auth(first).send().await.unwrap().status(), 200);
    let listed = server.manage("token list --format json").await.json();
    let rows = listed["tokens"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| json!([it["name"], it["revoked"], it["quota"]["monthly"]]));
    assert_eq!(Vec::from_iter(rows), [json!(["first", false, null]), json!(["office", true, 1_500_000_000])]);
}

#[tokio::test]
async fn a_token_from_the_environment_is_never_printed_and_ends_when_it_is_changed() {
    let server =
        Server::start_with(&YARD.path("video"), &[], vec![("FRAMESIFT_TOKEN", "given".to_owned())]).await;
    let ask = async |server: &Server| {
        server.anonymous(Method::GET, "/v1/videos").bearer_auth("given").send().await.unwrap().status()
    };
    assert_eq!((server.connect.token.is_none(), ask(&server).await.as_u16()), (true, 200));
    let Server { process, state, .. } = server;
    drop(process);
    let server = Server::start_on(&YARD.path("video"), &["--no-first-token"], Vec::new(), state).await;
    assert_eq!((server.connect.token.is_none(), ask(&server).await.as_u16()), (true, 401));
}

#[tokio::test]
async fn no_token_is_printed_into_systemds_journal() {
    let state = tempfile::tempdir().unwrap();
    let as_systemd = ["sh", "-c", "export JOURNAL_STREAM=$(stat -Lc %d:%i /proc/$$/fd/1); exec \"$@\"", "sh"];
    let mut starting = framesift_tests::programs::wrapped(&as_systemd, "framesift-server");
    starting.arg(YARD.path("video")).args(["--listen", "127.0.0.1:0", "--state"]).arg(state.path());
    let mut server = starting.spawn().unwrap();
    let mut lines = BufReader::new(server.stdout.take().unwrap()).lines();
    let line = lines.next_line().await.unwrap().unwrap();
    assert!(line.starts_with("http://127.0.0.1:"), "{line}");
}

#[tokio::test]
async fn a_quota_caps_the_whole_link_and_usage_adds_up_to_what_crossed() {
    let mut server = Server::start(&YARD.path("video"), &["--tls"]).await;
    switch_to_new_token(&mut server, "ship --daily 60KB").await;
    let (link, source) = server.behind(Profile::default()).await;
    let outcome = Agent::default().run(ball_search(&source, "--budget 1MB --format json")).await;
    assert!(outcome.code == 3 && outcome.stderr.contains("daily quota of 60.0 kB"), "{outcome:?}");
    let carried = link.counts().total();
    assert!((50_000..63_000).contains(&carried), "{carried}");

    let total =
        async || server.manage("usage --format json").await.json()["total"]["link_bytes"].as_u64().unwrap();
    until("the closed connection is in the ledger", async || total().await >= carried).await;
    assert!(total().await < carried * 115 / 100);
    let usage = server.manage("usage --by token,video --format json").await.json();
    let (row, spent) = (&usage["usage"][1], &outcome.json()["spent"]["ledgers"][0]);
    assert_eq!(
        json!([row["token"], row["video"], row["frames"], row["picture_bytes"]]),
        json!(["ship", "yard.mp4", spent["frames"], spent["bytes"]])
    );
    assert_eq!(server.manage("usage --to 2020-01-01 --format csv").await.stdout.lines().count(), 1);

    assert_problem(server.get("/openapi.json"), 402, "quota").await;
    assert_eq!(server.manage("token quota ship --monthly 1GB").await.code, 0);
    assert_problem(server.get("/openapi.json"), 402, "daily quota").await;
    assert_eq!(server.manage("token quota ship --daily none").await.code, 0);
    assert_eq!(server.get("/openapi.json").send().await.unwrap().status(), 200);
}

#[tokio::test]
async fn a_saved_site_is_a_source_and_keeps_its_certificate() {
    let (server, other) = (
        Server::start(&YARD.path("video"), &["--tls"]).await,
        Server::start(&YARD.path("video"), &["--tls"]).await,
    );
    let (agent, pasted) = (Agent::default(), YARD.path("pasted"));
    std::fs::write(&pasted, format!("\u{feff}\r\n'{}' \r\n", server.connect.reveal())).unwrap();
    let adding =
        agent.command(["site", "add", "Ship"]).stdin(std::fs::File::open(pasted).unwrap()).spawn().unwrap();
    assert_eq!(Outcome::of(adding).await.code, 0);
    assert_eq!(agent.run(["ls", "ship", "--format", "json"]).await.json()["videos"][0]["source"], "ship");
    let listed = agent.run(["site", "list"]).await.stdout;
    assert!(listed.contains(server.connect.address.as_str()) && !listed.contains(server.token()), "{listed}");

    let beside_a_folder =
        agent.command(["ls", "ship"]).current_dir(agent.home.path().join("sites")).spawn().unwrap();
    Outcome::of(beside_a_folder).await.assert_error("write @ship or ./ship");
    agent.run(["site", "add", "ship", &other.connect.reveal()]).await.assert_error("--replace");
    let Server { process, state, .. } = other;
    drop(process);
    let (address, certificate) = (server.address(), server.state.path().join("certificate.pem"));
    std::fs::copy(state.path().join("certificate.pem"), certificate).unwrap();
    let server = server.crash_and_restart().await;
    agent.run(["ls", "@ship"]).await.assert_error("its certificate is not the one");
    assert_eq!(agent.run(["site", "add", "ship", &server.source_at(address), "--replace"]).await.code, 0);
    assert_eq!(agent.run(["ls", "ship"]).await.code, 0);
    assert_eq!(agent.run(["site", "remove", "ship"]).await.code, 0);
    agent.run(["ls", "ship"]).await.assert_error("No such file");
}

#[tokio::test]
async fn no_secret_reaches_a_log_a_report_or_the_servers_disk_and_all_state_is_private() {
    let (work, agent) = (tempfile::tempdir().unwrap(), Agent::default());
    let (state, home) = (work.path().join("state"), work.path().join("home"));
    let mut starting = command("framesift-server");
    starting.arg(YARD.path("video")).args(["--tls", "--listen", "127.0.0.1:0", "--state"]).arg(&state);
    let log = std::fs::File::create(work.path().join("log")).unwrap();
    let mut server = starting.env("FRAMESIFT_LOG", "trace").stderr(log).spawn().unwrap();
    let source = BufReader::new(server.stdout.take().unwrap()).lines().next_line().await.unwrap().unwrap();
    let token = source.parse::<ConnectString>().unwrap().token.unwrap().reveal().to_owned();

    let mut said = String::new();
    for arguments in [
        ball_search(&source, "--budget 5frames --format json"),
        ball_search(&source, "--budget 5frames --format csv"),
        ball_search(source.trim_start_matches("https://"), ""),
        ball_search(&source.replace("://", ":/"), ""),
        ball_search(&source, &format!("--budget {source}")),
        vec![source.clone()],
        ["site", "add", &source].map(str::to_owned).to_vec(),
        ["site", "add", "ship", &source].map(str::to_owned).to_vec(),
    ] {
        let running =
            agent.command(arguments).env("FRAMESIFT_LOG", "trace").env("FRAMESIFT_HOME", &home).spawn();
        let Outcome { stdout, stderr, .. } = Outcome::of(running.unwrap()).await;
        said.extend([stdout, stderr]);
    }
    assert!(said.contains("yard.mp4") && !said.contains(&token), "{said}");

    let everything = [files_below(&state), files_below(&home)].concat();
    assert!(everything.len() > 12);
    for path in everything.iter().chain([&state, &home]) {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
    }
    signal(&server, libc::SIGTERM);
    assert!(server.wait().await.unwrap().success());
    let holds_token =
        |path: &Path| std::fs::read(path).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains(&token));
    assert_eq!(
        Vec::from_iter(files_below(work.path()).into_iter().filter(|path| holds_token(path.as_path()))),
        [home.join("sites/ship")]
    );
}

fn files_below(folder: &Path) -> Vec<std::path::PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| [files_below(&path), vec![path]].concat()).collect()
}
