//! The accounting rules in docs/architecture.md, for clips.

use std::sync::LazyLock;
use std::time::Duration;

use framesift_tests::footage::ffmpeg;
use framesift_tests::link::Profile;
use framesift_tests::programs::{Agent, Outcome, Server};
use framesift_tests::services::{Postgres, until};
use futures_util::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::api::assert_problem;
use crate::bill::until_carried;

/// `noise.mp4`: 20 s at about 1.2 MB a second, all keyframes.
static NOISE: LazyLock<TempDir> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    let input = "-f lavfi -i color=gray:s=256x192:d=1,noise=alls=100:allf=t";
    ffmpeg(folder.path(), &format!("{input} -preset ultrafast -g 1 -qp 20 .second.mp4"));
    ffmpeg(folder.path(), "-stream_loop 19 -i .second.mp4 -c copy noise.mp4");
    folder
});
const SHORT: &str = "from=1&to=1.4";

async fn budget(server: &Server, limit: Value) -> String {
    let reply = server.request(Method::POST, "/v1/budgets").json(&limit).send().await.unwrap();
    reply.json::<Value>().await.unwrap()["id"].as_str().unwrap().to_owned()
}

async fn spent(server: &Server, budget: &str) -> [u64; 2] {
    let spent = server.json(&format!("/v1/budgets/{budget}")).await["spent"].clone();
    ["frames", "bytes"].map(|field| spent[field].as_u64().unwrap())
}

async fn whole(server: &Server, query: &str) -> Vec<u8> {
    let path = format!("{}/clip?{query}", server.path_of("noise.mp4").await);
    server.get(&path).send().await.unwrap().bytes().await.unwrap().into()
}

fn command(source: &str, out: &TempDir, options: &str) -> Vec<String> {
    let options =
        format!("--from 1 --to 1.4 --pad 0 --format json --out {}/a.mp4 {options}", out.path().display());
    ["clip", source, "noise.mp4"].into_iter().chain(options.split_whitespace()).map(str::to_owned).collect()
}

#[tokio::test]
async fn rules_1_to_4_a_clip_is_one_look_whose_parts_are_charged_before_they_leave() {
    let server = Server::start(NOISE.path(), &["--track", "off"]).await;
    let (id, clip) = (
        budget(&server, json!({"frames": 1, "bytes": 10_500})).await,
        server.path_of("noise.mp4").await + "/clip",
    );
    let ask = |query: &str| server.get(&format!("{clip}?{query}")).header("framesift-budget", &id);
    let part = |range: &str| ask(SHORT).header("range", format!("bytes={range}"));

    assert_problem(ask(SHORT), 402, "the budget has frames=1, bytes=10500 left").await;
    assert_problem(ask("from=30&to=40"), 404, "lasts 20 s").await;
    assert_problem(ask("from=2&to=1"), 400, "is not before").await;
    assert_problem(ask("from=2"), 400, "missing field `to`").await;
    assert_problem(part("0-9").header("if-match", "\"other\""), 409, "changed since it was quoted").await;
    for range in ["99999999-", "5-4", "0-1,5-6", "-0"] {
        assert_problem(part(range), 416, "is not one range").await;
    }
    let head = server.request(Method::HEAD, &format!("{clip}?{SHORT}")).header("framesift-budget", &id);
    assert_eq!((head.send().await.unwrap().status().as_u16(), spent(&server, &id).await), (405, [0, 0]));

    let (last, all) = (part("-500").send().await.unwrap(), whole(&server, SHORT).await);
    let stated =
        ["framesift-cost", "framesift-left", "content-range"].map(|name| last.headers()[name].clone());
    let range = format!("bytes {}-{}/{}", all.len() - 500, all.len() - 1, all.len());
    assert_eq!(stated, ["frames=1, bytes=500", "frames=0, bytes=10000", &range]);
    assert_eq!(last.bytes().await.unwrap(), all[all.len() - 500..]);

    let racing = (0..30).map(async |at: usize| {
        let reply = part(&format!("{}-{}", 1000 * at, 1000 * at + 999)).send().await.unwrap();
        reply.status() == 206 && reply.bytes().await.unwrap() == all[1000 * at..][..1000]
    });
    assert_eq!(join_all(racing).await.into_iter().filter(|came| *came).count(), 10);
    let rows = server.json(&format!("/v1/budgets/{id}/charges")).await["charges"].clone();
    let look =
        format!("clip:{}", server.json(&format!("{clip}/quote?{SHORT}")).await["sha256"].as_str().unwrap());
    assert_eq!(
        json!([
            rows.as_array().unwrap().len(),
            rows[0]["look"],
            rows[0]["frame"],
            rows[0]["deliveries"],
            rows[0]["bytes"]
        ]),
        json!([1, look, 25, 11, 10_500])
    );
}

/// Drops a download after its first piece. Returns what stays charged once the rest has been refunded.
async fn charge_for_a_cut(server: &Server) -> i64 {
    let (id, path) = (budget(server, json!({})).await, server.path_of("noise.mp4").await);
    let request = server.get(&format!("{path}/clip?from=0&to=20")).header("framesift-budget", &id);
    let mut reply = request.send().await.unwrap();
    let size = reply.content_length().unwrap();
    assert_eq!(spent(server, &id).await, [1, size]);
    let came = reply.chunk().await.unwrap().unwrap().len() as u64;
    drop(reply);
    until("the rest is refunded", async || (came..size / 2).contains(&spent(server, &id).await[1])).await;
    spent(server, &id).await[1] as i64
}

#[tokio::test]
async fn rule_3_what_never_left_of_a_download_that_was_cut_is_refunded() {
    let postgres = Postgres::start().await;
    let replica = Server::start_with(
        NOISE.path(),
        &["--track", "off"],
        vec![("FRAMESIFT_LEDGER", postgres.url.clone())],
    )
    .await;
    charge_for_a_cut(&replica).await;

    let server = Server::start(NOISE.path(), &["--track", "off"]).await;
    let left = charge_for_a_cut(&server).await;
    let sql = "SELECT (SELECT bytes FROM charges), (SELECT sum(picture_bytes) FROM usage),
                      (SELECT day_bytes FROM tokens) - (SELECT sum(other_bytes) FROM usage)";
    let figures: (i64, i64, i64) = sqlx::query_as(sql).fetch_one(&mut server.ledger().await).await.unwrap();
    assert_eq!(figures, (left, left, left));
}

#[tokio::test]
async fn rule_5_the_bill_covers_all_that_crossed_and_stays_within_the_budget() {
    let (server, agent) = (Server::start(NOISE.path(), &["--tls", "--track", "off"]).await, Agent::default());
    let (expected, out) = (whole(&server, SHORT).await, tempfile::tempdir().unwrap());
    let size = expected.len() as u64;
    for (reset_every, most) in [(None, size * 11 / 10), (Some(size / 4), size * 3)] {
        let (link, source) = server.behind(Profile { reset_every, seed: 1, ..Profile::default() }).await;
        let report = agent.run(command(&source, &out, "--force")).await.json();
        let (bill, ledger) = (report["spent"]["bytes"].as_u64().unwrap(), &report["spent"]["ledger"]);
        // Without the link's own reckoning of headers, since loopback joins its packets.
        assert!(
            (link.counts().up + link.counts().down..most).contains(&bill),
            "{:?} and {report}",
            link.counts()
        );
        assert_eq!(link.counts().resets > 0, reset_every.is_some());
        assert!(std::fs::read(out.path().join("a.mp4")).unwrap() == expected);
        let charged = spent(&server, ledger["id"].as_str().unwrap()).await;
        assert!(
            json!({"frames": 1, "bytes": charged[1]}) == ledger["spent"] && charged[1] >= size,
            "{charged:?}, {report}"
        );
    }

    let (link, source) = server.behind(Profile::default()).await;
    let refused = agent.run(command(&source, &out, &format!("--force --budget {size}B"))).await;
    assert!(
        refused.code == 2 && refused.stderr.contains("the budget has") && link.counts().total() < 8000,
        "{refused:?}"
    );
    let budget = size * 6 / 5;
    for reset_every in [None, Some(size / 8)] {
        let (link, source) = server.behind(Profile { reset_every, seed: 2, ..Profile::default() }).await;
        let outcome = agent.run(command(&source, &out, &format!("--force --budget {budget}B"))).await;
        assert!(
            link.counts().total() <= budget && (outcome.code == 0) == reset_every.is_none(),
            "{outcome:?}"
        );
    }
}

#[tokio::test]
async fn rule_6_after_both_sides_are_killed_only_the_rest_is_bought() {
    let (agent, out) = (Agent::default(), tempfile::tempdir().unwrap());
    for options in ["", "--small"] {
        let server = Server::start(NOISE.path(), &["--track", "off"]).await;
        let expected = whole(&server, &format!("{SHORT}&small={}", !options.is_empty())).await;
        let size = expected.len() as u64;
        let (link, source) =
            server.behind(Profile { bits_per_second: Some(8 * size), ..Profile::default() }).await;
        let mut first = agent.command(command(&source, &out, options)).spawn().unwrap();
        until_carried(&link, 1000).await;
        let kept = || {
            out.path().read_dir().unwrap().map(|file| file.unwrap().metadata().unwrap().len()).sum::<u64>()
        };
        while kept() < size / 3 {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        first.kill().await.unwrap();
        let (server, kept) = (server.crash_and_restart().await, kept());
        let charged = sqlx::query_scalar::<_, i64>("SELECT spent_bytes FROM budgets WHERE id <> payer");
        assert!(charged.fetch_one(&mut server.ledger().await).await.unwrap() as u64 >= kept);
        assert!(!out.path().join("a.mp4").exists());

        let second =
            Outcome::of(agent.command(command(&server.connect.reveal(), &out, options)).spawn().unwrap())
                .await;
        assert_eq!(second.json()["spent"]["ledger"]["spent"]["bytes"], size - kept, "{second:?}");
        assert!(std::fs::read(out.path().join("a.mp4")).unwrap() == expected);
        std::fs::remove_file(out.path().join("a.mp4")).unwrap();
        assert_eq!(out.path().read_dir().unwrap().count(), 0);
    }
}
