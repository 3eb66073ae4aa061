//! Every figure in docs/benchmarks.md, as Markdown. `./run bench` installs the peers and runs this.

mod accuracy;
mod clips;
mod commands;
mod decoding;
mod deployment;
mod feedback;
mod hours;
mod load;
mod lookalikes;
mod page;
mod plot;
mod ranking;
mod scoring;
mod sift;

use std::path::PathBuf;

use clap::{Parser, ValueEnum};

#[derive(Parser)]
struct Arguments {
    /// [default: all]
    benchmarks: Vec<Benchmark>,
    /// Keeps generated footage between runs, and takes the plots
    #[arg(long)]
    work: PathBuf,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Benchmark {
    Hours,
    RoundTrips,
    MovingCamera,
    Track,
    Scoring,
    StartUp,
    Detector,
    Phrases,
    Traces,
    Concepts,
    Decode,
    SearchCpu,
    Cached,
    Archive,
    Soak,
    Kills,
    Sites,
    Bucket,
    Ranking,
    StoredShots,
    Sift,
    SiftSpeed,
    Feedback,
    Lookalikes,
    Clips,
    Page,
    Commands,
}

fn data(path: &str) -> PathBuf {
    framesift_tests::skip::shared_data(path).expect("the benchmarks need ../shared/data")
}

/// A script below the tests' folder, with the peers that `./run bench` has installed.
fn python(script: &str) -> tokio::process::Command {
    let mut command =
        tokio::process::Command::new(std::env::var_os("FRAMESIFT_PEERS_PYTHON").expect("use ./run bench"));
    command.arg(PathBuf::from(env!("CARGO_MANIFEST_DIR")).join(script));
    command
}

fn text(path: &std::path::Path) -> &str {
    path.to_str().expect("a path in UTF-8")
}

fn header(columns: &[&str]) {
    println!("| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()));
}

#[tokio::main]
async fn main() {
    let Arguments { benchmarks, work } = Arguments::parse();
    std::fs::create_dir_all(&work).unwrap();
    for benchmark in if benchmarks.is_empty() { Benchmark::value_variants() } else { &benchmarks } {
        println!("\n## {benchmark:?}\n");
        match benchmark {
            Benchmark::Hours => hours::events(&work).await,
            Benchmark::RoundTrips => hours::round_trips(&work).await,
            Benchmark::MovingCamera => hours::moving_camera().await,
            Benchmark::Track => decoding::track(&work).await,
            Benchmark::Scoring => scoring::frames().await,
            Benchmark::StartUp => scoring::start_up().await,
            Benchmark::Detector => scoring::detector(&work).await,
            Benchmark::Phrases => accuracy::phrases().await,
            Benchmark::Traces => accuracy::traces().await,
            Benchmark::Concepts => accuracy::concepts(&work).await,
            Benchmark::Decode => decoding::random_frames(&work).await,
            Benchmark::SearchCpu => decoding::whole_search(&work).await,
            Benchmark::Cached => load::cached_frames().await,
            Benchmark::Archive => load::archive().await,
            Benchmark::Soak => load::soak().await,
            Benchmark::Kills => deployment::kills().await,
            Benchmark::Sites => deployment::sites().await,
            Benchmark::Bucket => deployment::bucket(&work).await,
            Benchmark::Ranking => ranking::topics(&work).await,
            Benchmark::StoredShots => ranking::stored_shots(&work).await,
            Benchmark::Sift => sift::drives().await,
            Benchmark::SiftSpeed => sift::speed().await,
            Benchmark::Feedback => feedback::run(&work).await,
            Benchmark::Lookalikes => lookalikes::run(&work).await,
            Benchmark::Clips => clips::run(&work).await,
            Benchmark::Commands => commands::run().await,
            Benchmark::Page => page::run(&work).await,
        }
    }
}
