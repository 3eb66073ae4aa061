//! SIFT: its concepts beside the networks', and its speed beside OpenCV's.

use framesift_tests::labels;
use framesift_tests::programs::{Agent, Server};

use crate::{data, header, text};

const DRIVES: [&str; 3] = ["0001TP.mp4", "0006R0.mp4", "Seq05VD.mp4"];
const CONCEPTS: [&str; 3] = ["car", "pedestrian", "bicyclist"];
/// The last has SIFT's classifier on the networks' features.
const FEATURES: [&str; 4] = ["sift", "resnet18", "siglip", "resnet18,siglip"];

pub async fn speed() {
    crate::scoring::beside("peers/sift.py", &["sift"]).await;
}

/// Average precision on each CamVid drive, of concepts trained on the other two.
pub async fn drives() {
    header(&[&["concept", "held out", "frames with it", "chance"], &FEATURES[..]].concat());
    // A server's frames stay in the store, and so each is embedded once.
    let (server, agent) = (Server::start(&data("camvid"), &["--track", "off"]).await, Agent::default());
    let (source, labels) = (server.connect.reveal(), data("camvid.labels.csv"));
    let mut rows = Vec::new();
    for concept in CONCEPTS {
        let run = async |command: &str, drives: &[&str], options: &[&str]| {
            let fixed =
                [command, &source, "--labels", text(&labels), "--concept", concept, "--budget", "100%"];
            let videos = drives.iter().flat_map(|drive| ["--video", drive]);
            let outcome = agent.run(fixed.into_iter().chain(videos).chain(options.iter().copied())).await;
            assert_eq!(outcome.code, 0, "{outcome:?}");
            outcome
        };
        for held_out in DRIVES {
            let others: Vec<_> = DRIVES.into_iter().filter(|drive| *drive != held_out).collect();
            let frames = server.video(held_out).await["frames"].as_u64().unwrap();
            let with = labels::read(&labels, held_out, concept).iter().map(|range| range.frames().0).sum();
            let mut row = vec![by_chance(with, frames)];
            for features in FEATURES {
                eprint!("{}", run("train", &others, &["--features", features]).await.stdout);
                let evaluation = run("eval", &[held_out], &["--budgets", "0%", "--format", "json"]).await;
                row.push(evaluation.json()["average_precision"].as_f64().unwrap());
            }
            println!("| {concept} | {held_out} | {with} of {frames} | {} |", cells(row.iter().copied()));
            rows.push(row);
        }
    }
    let mean = |column: usize| rows.iter().map(|row| row[column]).sum::<f64>() / rows.len() as f64;
    println!("| mean | | | {} |", cells((0..=FEATURES.len()).map(mean)));
}

/// The mean average precision of all orders of the frames.
fn by_chance(with: u64, frames: u64) -> f64 {
    let share_of_others = (with - 1) as f64 / (frames - 1) as f64;
    let precision_at = |rank: u64| (1.0 + (rank - 1) as f64 * share_of_others) / rank as f64;
    (1..=frames).map(precision_at).sum::<f64>() / frames as f64
}

fn cells(precisions: impl Iterator<Item = f64>) -> String {
    precisions.map(|precision| format!("{precision:.2}")).collect::<Vec<_>>().join(" | ")
}
