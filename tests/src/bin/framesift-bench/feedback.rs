//! Whether verdicts on the frames that the learner chooses teach more than verdicts on random ones.

use std::path::Path;
use std::time::{Duration, Instant};

use framesift_retrieval::average_precision;
use framesift_retrieval::feedback::{Candidate, Learner, Mark};
use framesift_tests::labels;
use framesift_tests::programs::{Outcome, Server, command, sqlite};
use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;

use crate::{data, header, text};

const VERDICTS: usize = 20;
const SEEDS: u64 = 100;
/// As the agent scores a phrase. `eval` checks that the two agree.
const LOGIT_SCALE: f32 = 112.67;
const THRESHOLD: f64 = 4.0;
const EVERYDAY_THINGS: usize = 40;

struct Frame {
    embedding: Vec<f32>,
    prior: f64,
    label: bool,
}

impl Frame {
    fn candidate(&self) -> Candidate<'_> {
        Candidate { embedding: &self.embedding, prior: self.prior }
    }
}

pub async fn run(work: &Path) {
    let server = Server::start(&data("camvid"), &[]).await;
    header(&["phrase", "measured on", "chance", "no verdicts", "random", "chosen", "chosen less random"]);
    let mut thinking = Duration::ZERO;
    for concept in ["car", "pedestrian", "bicyclist"] {
        let frames = embedded(&server, &work.join("camvid-home"), concept).await;
        let trials: Vec<_> = (0..SEEDS).map(|seed| trial(&frames, seed, &mut thinking)).collect();
        for (at, measured_on) in ["all frames", "the other half"].into_iter().enumerate() {
            let mean =
                |of: &dyn Fn([f64; 4]) -> f64| trials.iter().map(|it| of(it[at])).sum::<f64>() / SEEDS as f64;
            let [chance, before, random, chosen] = [0, 1, 2, 3].map(|column| mean(&|row| row[column]));
            let lead = chosen - random;
            let error = (mean(&|row| (row[3] - row[2] - lead).powi(2)) / (SEEDS - 1) as f64).sqrt();
            println!(
                "| a {concept} | {measured_on} | {chance:.3} | {before:.3} | {random:.3} | {chosen:.3} | {lead:+.3} ± {error:.3} |"
            );
        }
    }
    println!(
        "\nRetraining and choosing a frame took {:.1?}.",
        thinking / (3 * VERDICTS as u32 * SEEDS as u32)
    );
}

/// The search has stored a random half of the frames. For all frames, and for the other half, which nobody has seen:
/// the share that is positive, and the average precision before, after random verdicts and after chosen ones.
fn trial(frames: &[Frame], seed: u64, thinking: &mut Duration) -> [[f64; 4]; 2] {
    let mut all: Vec<_> = frames.iter().collect();
    all.shuffle(&mut StdRng::seed_from_u64(seed));
    let (stored, unseen) = all.split_at(all.len() / 2);
    let pool: Vec<_> = stored.iter().map(|frame| frame.candidate()).collect();
    let verdict = |at: usize| (at, Mark::Verdict(stored[at].label));

    let (random, mut chosen): (Vec<_>, _) = ((0..VERDICTS).map(verdict).collect(), Vec::new());
    let started = Instant::now();
    while chosen.len() < VERDICTS {
        let asked = Learner::new(&pool, &chosen).questions(1)[0];
        chosen.push(verdict(asked));
    }
    *thinking += started.elapsed();

    let scorers = [&[], &random[..], &chosen[..]].map(|marks| Learner::new(&pool, marks).retrained());
    [&all[..], unseen].map(|kept| {
        let positive = kept.iter().filter(|frame| frame.label).count();
        let [before, random, chosen] = scorers.each_ref().map(|scorer| {
            let mut ranked: Vec<_> = kept.iter().map(|it| (scorer.score(it.candidate()), it.label)).collect();
            ranked.sort_by(|one, other| other.0.total_cmp(&one.0));
            average_precision(ranked.into_iter().map(|it| it.1), positive)
        });
        [positive as f64 / kept.len() as f64, before, random, chosen]
    })
}

/// Has `eval` buy and embed every frame, which the home keeps for the next time, and reads them from its store.
async fn embedded(server: &Server, home: &Path, concept: &str) -> Vec<Frame> {
    let (truth, phrase) = (data("camvid.labels.csv"), format!("a {concept}"));
    let mut eval = command("framesift");
    eval.args([
        "eval",
        &server.connect.reveal(),
        "--labels",
        text(&truth),
        "--concept",
        concept,
        "--for",
        &phrase,
    ])
    .args("--budget 100% --policy uniform --budgets 0% --format json".split(' '))
    .env("FRAMESIFT_HOME", home);
    let evaluation = Outcome::of(eval.spawn().unwrap()).await.json();

    let mut store = sqlite(&home.join("store.sqlite")).await;
    let floats =
        |blob: &[u8]| -> Vec<f32> { blob.as_chunks().0.iter().map(|it| f32::from_le_bytes(*it)).collect() };
    let phrases = sqlx::query_as("SELECT phrase, vector FROM phrases ORDER BY rowid");
    let phrases: Vec<(String, Vec<u8>)> = phrases.fetch_all(&mut store).await.unwrap();
    let mut weights = floats(&phrases.iter().find(|it| it.0 == format!("a photo of {phrase}")).unwrap().1);
    for (_, everyday) in &phrases[..EVERYDAY_THINGS] {
        weights
            .iter_mut()
            .zip(floats(everyday))
            .for_each(|(weight, it)| *weight -= it / EVERYDAY_THINGS as f32);
    }

    let mut frames = Vec::new();
    for video in server.json("/v1/videos").await["videos"].as_array().unwrap() {
        let ranges = labels::read(&truth, video["name"].as_str().unwrap(), concept);
        let rows = sqlx::query_as(
            "SELECT instant, vector FROM frames JOIN embeddings ON frame = id WHERE version = $1 ORDER BY instant",
        );
        let rows: Vec<(u64, Vec<u8>)> =
            rows.bind(video["version"].as_str()).fetch_all(&mut store).await.unwrap();
        assert_eq!(video["frames"], rows.len());
        frames.extend(rows.into_iter().map(|(frame, blob)| {
            let embedding = floats(&blob);
            let cosine: f32 = weights.iter().zip(&embedding).map(|(weight, it)| weight * it).sum();
            let label = ranges.iter().any(|it| (it.first_frame.0..=it.last_frame.0).contains(&frame));
            Frame { embedding, prior: f64::from(LOGIT_SCALE * cosine) - THRESHOLD, label }
        }));
    }
    let wrong = frames.iter().filter(|frame| (frame.prior > 0.0) != frame.label).count() as f64;
    assert!((wrong - evaluation["full"]["error"].as_f64().unwrap() * frames.len() as f64).abs() < 1.5);
    frames
}
