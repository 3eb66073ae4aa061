//! What searches find, for what they spend.

use std::path::Path;
use std::time::Instant;

use framesift_tests::labels::{self, Verdict};
use framesift_tests::link::Profile;
use framesift_tests::programs::{Agent, Server};
use futures_util::{StreamExt, stream};
use serde_json::Value;

use crate::{data, header, text};

const TRACES: [&str; 6] =
    ["taipei", "jackson", "imagenet-vid-all", "imagenet-vid-paper", "kitti-car", "kitti-pedestrian"];
/// What a policy that never matches counts as.
const NEVER: f64 = 0.16;

fn percent(share: &Value) -> f64 {
    100.0 * share.as_f64().unwrap()
}

/// Each from an empty store, through a perfect link over TLS.
pub async fn phrases() {
    header(&[
        "video", "phrase", "budget", "frames", "bytes", "ranges", "missed", "false", "F1", "exit", "seconds",
    ]);
    let server = Server::start(&data("videos"), &["--tls"]).await;
    let present = [
        ("room.mp4", "person", "5%"),
        ("crossing.mp4", "car", "10%"),
        ("car-park.mp4", "car", "10%"),
        ("*", "car", "10%"),
    ];
    for (video, concept, budget) in
        present.into_iter().chain(["giraffe", "boat", "fire"].map(|absent| ("*", absent, "10%")))
    {
        let ((_link, source), started) = (server.behind(Profile::default()).await, Instant::now());
        let outcome = Agent::default()
            .run([
                "search",
                &source,
                "--video",
                video,
                "--for",
                &format!("a {concept}"),
                "--budget",
                budget,
                "--format",
                "json",
            ])
            .await;
        let (report, mut found, mut truth) = (outcome.json(), Vec::new(), Vec::new());
        // Videos are judged as one, each at its own million.
        for (million, name) in (0..)
            .step_by(1_000_000)
            .zip(report["videos"].as_array().unwrap().iter().map(|video| video["name"].as_str().unwrap()))
        {
            let moved = |range: framesift_proto::FrameRange| {
                framesift_proto::FrameRange::new(million + range.first_frame.0, million + range.last_frame.0)
            };
            found.extend(labels::found(&report, name).into_iter().map(moved));
            truth.extend(labels::read(&data("videos.labels.csv"), name, concept).into_iter().map(moved));
        }
        let (Verdict { ranges, missed_events, false_ranges, f1 }, spent) =
            (Verdict::of(&found, &truth), &report["spent"]);
        let (f1, video) =
            (if f1.is_nan() { "-".to_owned() } else { format!("{f1:.3}") }, video.replace('*', "all three"));
        let (frames, bytes, code, seconds) =
            (&spent["frames"], &spent["bytes"], outcome.code, started.elapsed().as_secs_f64());
        println!(
            "| {video} | a {concept} | {budget} | {frames} | {bytes} | {ranges} | {missed_events} | {false_ranges} | {f1} | {code} | {seconds:.1} |"
        );
    }
}

pub async fn traces() {
    let evaluate = async |trace: &str, fitted_on: &str, policies: &str| {
        let [test, fit] = ["test", fitted_on].map(|half| data(&format!("traces/{trace}.{half}.csv.gz")));
        let budgets = "0.25%,0.5%,1%,2%,4%,8%";
        Agent::default()
            .run([
                "eval",
                "--trace",
                text(&test),
                "--fit",
                text(&fit),
                "--budgets",
                budgets,
                "--policy",
                policies,
                "--format",
                "json",
            ])
            .await
            .json()
    };
    let both = async |trace| {
        (
            trace,
            evaluate(trace, "fit", "uniform,bisect,paper,auto").await,
            evaluate(trace, "test", "auto").await,
        )
    };
    let results: Vec<_> = stream::iter(TRACES).map(both).buffered(2).collect().await;
    let matched = |curve: &Value| curve["match_budget"].as_f64().unwrap_or(NEVER);

    header(&[
        "trace",
        "every frame",
        "match: uniform",
        "bisect",
        "paper",
        "auto",
        "ratio",
        "auto fitted on the test half",
        "error at 2%: uniform",
        "bisect",
        "paper",
        "auto",
    ]);
    let mut products = [1.0; 2];
    for (trace, evaluation, cheating) in &results {
        let curves = evaluation["curves"].as_array().unwrap();
        let best = curves[..3].iter().map(matched).fold(NEVER, f64::min);
        let ratios = [&curves[3], &cheating["curves"][0]].map(|auto| best / matched(auto));
        products = [0, 1].map(|at| products[at] * ratios[at]);
        let shown = |curve: &Value| {
            curve["match_budget"]
                .as_f64()
                .map_or("never".to_owned(), |budget| format!("{:.2}", 100.0 * budget))
        };
        let matches = curves.iter().map(shown).collect::<Vec<_>>().join(" | ");
        let errors = curves
            .iter()
            .map(|curve| format!("{:.2}", percent(&curve["points"][3]["error"])))
            .collect::<Vec<_>>()
            .join(" | ");
        println!(
            "| {trace} | {:.2} | {matches} | {:.2} | {} | {errors} |",
            percent(&evaluation["full"]["error"]),
            ratios[0],
            shown(&cheating["curves"][0])
        );
    }
    let [honest, cheating] = products.map(|product| product.powf(1.0 / TRACES.len() as f64));
    println!("\nGeometric mean of the ratios: {honest:.2}; fitted on the test halves: {cheating:.2}.\n");

    header(&[
        "`auto` on",
        "most points behind the best baseline",
        "calibration error at 0.25, 0.5, 1, 2, 4, 8%",
        "budgets with the lowest Brier score",
    ]);
    for (trace, evaluation, _) in &results {
        let of = |policy: usize, budget: usize, measure: &str| {
            evaluation["curves"][policy]["points"][budget][measure].as_f64().unwrap()
        };
        let lead = |budget: usize, measure: &str| {
            (0..3).map(|baseline| of(baseline, budget, measure)).fold(1.0, f64::min) - of(3, budget, measure)
        };
        let behind = (0..6).map(|budget| -100.0 * lead(budget, "error")).fold(0.0, f64::max);
        let calibration = (0..6)
            .map(|budget| format!("{:.3}", of(3, budget, "calibration_error")))
            .collect::<Vec<_>>()
            .join(", ");
        println!(
            "| {trace} | {behind:.2} | {calibration} | {} of 6 |",
            (0..6).filter(|budget| lead(*budget, "brier") > 0.0).count()
        );
    }
}

/// ResNet-18 concepts. The three clips are too few to hold one out, so there the test is on the training footage.
pub async fn concepts(work: &Path) {
    header(&[
        "concept",
        "trained on",
        "tested on",
        "training",
        "error on every frame",
        "`auto` at 2%",
        "at 10%",
        "`paper` at 10%",
        "`search` at 10%: F1",
    ]);
    for (set, concept, trained_on, tested_on) in
        [("videos", "car", "*", "*"), ("camvid", "pedestrian", "000*", "Seq05VD.mp4")]
    {
        let (agent, footage, labels) = (Agent::default(), data(set), data(&format!("{set}.labels.csv")));
        let run = async |command: &str, videos: &str, options: &[&str]| {
            agent
                .run(
                    [
                        &[
                            command,
                            text(&footage),
                            "--video",
                            videos,
                            "--concept",
                            concept,
                            "--labels",
                            text(&labels),
                        ],
                        options,
                    ]
                    .concat(),
                )
                .await
        };
        let started = Instant::now();
        eprint!("{}", run("train", trained_on, &[]).await.stdout);
        let seconds = started.elapsed().as_secs();
        let [curves, beliefs] = ["curves", "belief"].map(|plot| work.join(format!("{set}-{plot}.svg")));
        let evaluation = run(
            "eval",
            tested_on,
            &["--policy", "auto,paper,uniform,bisect", "--format", "json", "--plot", text(&curves)],
        )
        .await
        .json();
        let searched = if set == "videos" { "crossing.mp4" } else { tested_on };
        let report =
            run("search", searched, &["--budget", "10%", "--format", "json", "--plot", text(&beliefs)])
                .await
                .json();

        let [full, early, late, paper] =
            ["/full", "/curves/0/points/4", "/curves/0/points/20", "/curves/1/points/20"]
                .map(|point| percent(&evaluation.pointer(point).unwrap()["error"]));
        let f1 = Verdict::of(&labels::found(&report, searched), &labels::read(&labels, searched, concept)).f1;
        println!(
            "| {concept} | {set}/{trained_on} | {set}/{tested_on} | {seconds} s | {full:.1}% | {early:.1}% | {late:.1}% | {paper:.1}% | {f1:.2} on {searched} |"
        );
    }
}
