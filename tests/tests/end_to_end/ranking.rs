//! Shots, subtitles and rankings.

use std::path::Path;
use std::time::Duration;

use framesift_proto::{Shots, Speech};
use framesift_tests::footage::ffmpeg;
use framesift_tests::link::Profile;
use framesift_tests::programs::{Agent, Outcome, Server, sqlite};
use framesift_tests::skip;
use rand::{Rng, SeedableRng, rngs::StdRng};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::YARD;
use crate::bill::until_carried;

const SRT: &str = "1\n00:00:00,500 --> 00:00:01,500\nGood morning\n\n2\n00:00:02,200 --> 00:00:03,400\n<i>Zoë</i> sails to Reykjavik\n";

/// `film.mp4` has cuts at 2 and 3.6 s, and lasts 6 s.
fn edited() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let takes = ["testsrc2=d=2", "smptebars=d=1.6", "rgbtestsrc=d=2.4"]
        .map(|take| format!("-f lavfi -i {take}:s=160x96:r=25"));
    ffmpeg(
        folder.path(),
        &format!("{} -filter_complex concat=3 -pix_fmt yuv420p -sc_threshold 0 film.mp4", takes.join(" ")),
    );
    folder
}

async fn shots(server: &Server, name: &str, options: &str) -> Shots {
    serde_json::from_value(
        server.json(&format!("{}/shots?wait=100{options}", server.path_of(name).await)).await,
    )
    .unwrap()
}

/// AP and inferred AP for each topic, by trec_eval's Python binding and by `eval`.
async fn assert_measured_as_trec_eval_does(run: &Path, qrels: &Path) -> Value {
    let mut script = std::process::Command::new("python3");
    script.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("peers/trec.py")).args([run, qrels]);
    let output = script
        .env("PYTHONPATH", std::env::var_os("FRAMESIFT_TREC_EVAL").unwrap_or_default())
        .output()
        .unwrap();
    let theirs: Value =
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("use ./run test: {output:?}"));
    let [run, qrels] = [run, qrels].map(|path| path.to_str().unwrap());
    let ours =
        Agent::default().run(["eval", "--run", run, "--qrels", qrels, "--format", "json"]).await.json();
    assert_eq!(ours["topics"].as_array().unwrap().len(), theirs.as_object().unwrap().len());
    for topic in ours["topics"].as_array().unwrap() {
        for (own, other) in [("ap", "map"), ("inferred_ap", "infAP")] {
            let expected = theirs[topic["topic"].as_str().unwrap()][other].as_f64().unwrap();
            assert!((topic[own].as_f64().unwrap() - expected).abs() < 1e-9, "{topic} {theirs}");
        }
    }
    ours
}

#[tokio::test]
async fn shots_are_the_takes_of_a_film_and_the_bursts_of_a_fixed_camera() {
    let folder = edited();
    std::fs::copy(YARD.path("video/yard.mp4"), folder.path().join("yard.mp4")).unwrap();
    let server = Server::start(folder.path(), &[]).await;
    let ends = |shots: &Shots| shots.shots.iter().map(|shot| [shot.start.0, shot.end.0]).collect::<Vec<_>>();
    let is_near = |found: &[i64; 2], expected: [i64; 2], slack| {
        (0..2).all(|at| (found[at] - expected[at]).abs() <= slack)
    };
    let film = ends(&shots(&server, "film.mp4", "").await);
    assert!(film.len() == 3 && is_near(&film[1], [2000, 3600], 200) && film[2][1] == 6000, "{film:?}");
    let page = shots(&server, "film.mp4", "&max_bytes=100").await;
    assert_eq!(page.next_ms.unwrap().0, film[page.shots.len()][0]);

    let yard = ends(&shots(&server, "yard.mp4", "").await);
    for event in &YARD.events {
        let during = [event.first_frame.0, event.last_frame.0 + 1].map(|frame| frame as i64 * 100);
        assert!(yard.iter().any(|shot| is_near(shot, during, 600)), "{yard:?}");
    }
}

#[tokio::test]
async fn subtitles_of_every_kind_are_searched_and_only_matches_are_sent() {
    let folder = edited();
    let path = |name: &str| folder.path().join(name);
    std::fs::write(path("film.en.SRT"), SRT).unwrap();
    for (codec, name) in
        [("mov_text", "text.mp4"), ("srt", "srt.mkv"), ("ass", "ass.mkv"), ("webvtt", "vtt.mkv")]
    {
        ffmpeg(folder.path(), &format!("-i film.mp4 -i film.en.SRT -c:v copy -c:s {codec} {name}"));
    }
    for kind in ["vtt", "ass"] {
        ffmpeg(
            folder.path(),
            &format!(
                "-i film.mp4 -i film.en.SRT -map 0 -c copy {kind}-beside.mp4 -map 1 {kind}-beside.{kind}"
            ),
        );
    }
    let server = Server::start(folder.path(), &["--track", "off"]).await;
    let ask = async |query: &str| {
        serde_json::from_value::<Speech>(server.json(&format!("/v1/speech?{query}")).await).unwrap()
    };

    let found = ask("all=zoe+SAILING").await;
    assert_eq!((found.cues.len(), found.unread), (7, 0), "{found:?}");
    for cue in &found.cues {
        assert_eq!(
            (cue.start_ms.0, cue.end_ms.0, cue.text.as_str()),
            (2200, 3400, "Zoë sails to Reykjavik"),
            "{found:?}"
        );
    }
    let one = format!("any=morning+zoe&videos={}", found.cues[0].video);
    for (query, cues, matches) in [
        ("all=zoe+morning", 0, 0),
        ("any=%22text:*%20OR%20(", 0, 0),
        (&one, 2, 2),
        ("any=zoe&max_bytes=300", 2, 7),
    ] {
        let found = ask(query).await;
        assert_eq!((found.cues.len(), found.matches), (cues, matches), "{query}");
    }
    assert_eq!(
        server.anonymous(reqwest::Method::GET, "/v1/speech?any=zoe").send().await.unwrap().status(),
        401
    );

    std::fs::write(path("film.en.SRT"), "A transcript with no times").unwrap();
    let server = server.crash_and_restart().await;
    let found = server.json("/v1/speech?any=zoe").await;
    assert_eq!(json!([found["matches"], found["first_unread"]["name"]]), json!([6, "film.en.SRT"]));
}

#[tokio::test]
async fn eval_agrees_with_trec_eval_on_sampled_judgements_with_ties() {
    let (folder, mut random) = (tempfile::tempdir().unwrap(), StdRng::seed_from_u64(5));
    let (mut run, mut qrels) = (String::new(), String::new());
    for (topic, document) in (0..12).flat_map(|topic| (0..60).map(move |document| (topic, document))) {
        if random.random_bool(0.8) {
            run += &format!("t{topic} Q0 d{document} 1 {} tag\n", random.random_range(-10..10));
        }
        if random.random_bool(0.8) {
            qrels += &format!("t{topic}\t0\td{document}\t{}\r\n", random.random_range(-1..3));
        }
    }
    let [run_path, qrels_path] = ["run", "qrels"].map(|name| folder.path().join(name));
    std::fs::write(&run_path, &run).and(std::fs::write(&qrels_path, qrels)).unwrap();
    let mean = &assert_measured_as_trec_eval_does(&run_path, &qrels_path).await["mean"];
    assert!(mean["inferred_ap"].as_f64() > mean["ap"].as_f64());

    std::fs::write(&run_path, run + "t1 Q0 d1\n").unwrap();
    let arguments = ["eval", "--run", run_path.to_str().unwrap(), "--qrels", qrels_path.to_str().unwrap()];
    Agent::default().run(arguments).await.assert_error("is not `topic Q0 document rank score tag`");
}

/// One test and one store, since embedding is most of the work.
#[tokio::test]
async fn real_topics_are_ranked_by_the_right_channel_within_the_budget() {
    let Some(library) = skip::shared_data("library").filter(|_| !skip::without_siglip()) else { return };
    let (folder, agent) = (tempfile::tempdir().unwrap(), Agent::default());
    for (name, given) in [
        ("telescope.mp4", "telescope.mp4"),
        ("dog.mp4", "=a dog.mp4"),
        ("cat.mp4", "cat.mp4"),
        ("junction.mp4", "junction.mp4"),
    ] {
        std::fs::copy(library.join(name), folder.path().join(given)).unwrap();
    }
    let server = Server::start(folder.path(), &[]).await;
    let (link, source) = server.behind(Profile::default()).await;
    let run =
        async |command: &str, options: &[&str]| agent.run([&[command, &source], options].concat()).await;
    let rank = async |options: &[&str]| run("rank", &[options, &["--format", "json"]].concat()).await.json();
    let first = |ranking: &Value| json!([ranking["trusted"], ranking["shots"][0]["video"]]);

    let spoken = rank(&["--for", "greenbelt", "--budget", "12KB"]).await;
    assert_eq!(first(&spoken), json!(["speech", "telescope.mp4"]));
    let shot = &spoken["shots"][0];
    assert!(shot["start_s"].as_f64() < Some(10.0) && shot["end_s"].as_f64() > Some(10.0), "{shot}");
    assert!(shot["said"].as_str().unwrap().contains("Greenbelt"));
    assert!(
        (link.counts().total()..=12_000).contains(&spoken["spent"]["bytes"].as_u64().unwrap()),
        "{spoken}"
    );

    let (slow, far) =
        server.behind(Profile { round_trip: Duration::from_millis(300), ..Profile::default() }).await;
    let mut command =
        agent.command(["rank", &far, "--for", "greenbelt", "--budget", "12KB", "--format", "json"]);
    let mut killed = command.spawn().unwrap();
    until_carried(&slow, 500).await;
    killed.kill().await.unwrap();
    let spent = &Outcome::of(command.spawn().unwrap()).await.json()["spent"];
    assert!(spent["earlier_bytes"].as_u64() > Some(500), "{spent}");
    assert!((slow.counts().total()..=12_000).contains(&spent["bytes"].as_u64().unwrap()), "{spent}");

    let few = rank(&["--for", "Puppies", "--budget", "2frames"]).await;
    assert!(few["spent"]["frames"] == 2 && few["unseen_shots"].as_u64() > Some(0), "{few}");
    assert_eq!(first(&rank(&["--for", "Puppies"]).await), json!(["detectors", "=a dog.mp4"]));
    let free = async |options: &[&str]| rank(&[options, &["--budget", "0frames"]].concat()).await;
    let overridden = free(&["--for", "a dog", "--trust", "examples", "--pool", "mean"]).await;
    assert_eq!(
        (first(&overridden), &overridden["unseen_shots"]),
        (json!(["examples", "=a dog.mp4"]), &0.into())
    );
    assert_eq!(first(&free(&["--like", "cat.mp4@0:01"]).await), json!(["examples", "cat.mp4"]));
    let unspoken = free(&["--for", "a dog in Zxqville"]).await;
    assert_eq!(first(&unspoken), json!(["detectors", "=a dog.mp4"]));
    assert!(unspoken["why"].as_str().unwrap().contains("no subtitle"));

    let mut store = sqlite(&agent.home.path().join("store.sqlite")).await;
    let damage =
        sqlx::query("UPDATE sheets SET embeddings = zeroblob(length(embeddings))").execute(&mut store).await;
    assert!(damage.unwrap().rows_affected() > 0);
    assert_eq!(free(&["--for", "a dog in Zxqville"]).await["shots"], unspoken["shots"]);

    let held = ["--for", "a dog", "--budget", "0frames", "--format"];
    assert!(run("rank", &[&held[..], &["csv"]].concat()).await.stdout.contains("'=a dog.mp4"));
    let [labels, trec, qrels] = ["labels.csv", "run", "qrels"].map(|name| agent.home.path().join(name));
    // Wrong on purpose, so that the precision is no round figure.
    std::fs::write(&labels, "video,concept,start_s,end_s\n=a dog.mp4,a dog,0,6\ntelescope.mp4,a dog,8,13\n")
        .unwrap();
    std::fs::write(&trec, run("rank", &[&held[..], &["trec"]].concat()).await.stdout).unwrap();
    let options =
        ["json", "--rank", "--labels", labels.to_str().unwrap(), "--save-qrels", qrels.to_str().unwrap()];
    let mean = run("eval", &[&held[2..], &options].concat()).await.json()["mean"].clone();
    assert!((0.5..1.0).contains(&mean["ap"].as_f64().unwrap()), "{mean}");
    assert_eq!(assert_measured_as_trec_eval_does(&trec, &qrels).await["mean"]["ap"], mean["ap"]);

    for (shot, cause) in [
        ("cow.mp4@1", "neither a picture here nor one of the videos"),
        ("cat.mp4@99", "outside what is ranked"),
    ] {
        run("rank", &["--like", shot, "--budget", "1MB"]).await.assert_error(cause);
    }
    let without_wordnet =
        agent.command(["rank", &source, "--for", "a cat"]).env("WNSEARCHDIR", folder.path()).spawn();
    Outcome::of(without_wordnet.unwrap()).await.assert_error("install wordnet-base");
}
