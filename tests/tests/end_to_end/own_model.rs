//! `--model`, with the modules that tests/models/make.py wrote.

use framesift_tests::labels::{Verdict, found};
use framesift_tests::link::Profile;
use framesift_tests::process::megabytes;
use framesift_tests::programs::{Agent, Server};
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::YARD;

fn model(name: &str) -> String {
    format!("{}/models/{name}", env!("CARGO_MANIFEST_DIR"))
}

#[tokio::test]
async fn a_model_is_sent_pictures_of_its_own_size_and_finds_what_it_knows() {
    let server = Server::start(&YARD.path("video"), &[]).await;
    let arguments = [
        "search",
        &server.connect.reveal(),
        "--model",
        &model("redness.pt"),
        "--budget",
        "5%",
        "--format",
        "json",
    ];
    let report = Agent::default().run(arguments).await.json();
    Verdict::of(&found(&report, "yard.mp4"), &YARD.events).assert_right(0.97);
    let charges = server
        .json(&format!("/v1/budgets/{}/charges", report["spent"]["ledgers"][0]["budget"].as_str().unwrap()))
        .await;
    assert_eq!(
        (&report["question"], &charges["charges"][0]["look"]),
        (&"redness".into(), &"64x48q70".into())
    );
}

#[tokio::test]
async fn a_file_of_the_wrong_shape_is_named_before_a_byte_is_spent() {
    let server = Server::start(&YARD.path("video"), &[]).await;
    let (link, source) = server.behind(Profile::default()).await;
    for (file, size, cause) in [
        ("classes.pt", "224", "gives shape [1, 3], and not one probability each"),
        ("logits.pt", "224", "end it with a sigmoid"),
        ("boxes.pt", "224", "it gives no tensor"),
        ("redness.pt", "100 X 50", "[1, 3, 50, 100]: shape '[1, 3072]' is invalid"),
        ("redness.pt", "9000x50", "outside 8 to 2048"),
        ("redness.pt", "large", "such as 640x360"),
        ("make.py", "224", "not TorchScript"),
        ("gone.pt", "224", "No such file"),
    ] {
        Agent::default()
            .run(["search", &source, "--model", &model(file), "--model-size", size])
            .await
            .assert_error(cause);
    }
    assert_eq!(link.counts().total(), 0);
}

#[tokio::test]
async fn speed_holds_every_backend_to_fp32_on_a_gpu_too() {
    let rows = Agent::default().run(["speed", "resnet18", "--seeded", "--format", "json"]).await;
    let is_sound = |row: &serde_json::Value| {
        row["cosine"].as_f64() >= Some(0.999) && row["frames_per_s"].as_f64() > Some(0.0)
    };
    assert!(rows.code == 0 && rows.json().as_array().unwrap().iter().all(is_sound), "{rows:?}");
    if !rows.stdout.contains("GPU") {
        framesift_tests::skip::no_gpu("it timed only the CPU");
    }
}

#[tokio::test]
async fn libtorch_is_not_started_until_a_network_is_needed() {
    let agent = Agent::default();
    let mut page = agent.command(["ui", &YARD.argument("stills"), "--device", "cpu"]).spawn().unwrap();
    let mut said = BufReader::new(page.stdout.take().unwrap()).lines();
    said.next_line().await.unwrap().expect("it prints its address");
    // Its operators take over 40 MB.
    assert!(megabytes(&page, "RssAnon") < 30.0, "{} MB", megabytes(&page, "RssAnon"));
}
