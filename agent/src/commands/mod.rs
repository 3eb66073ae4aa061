mod clip;
mod eval;
mod eval_ranking;
mod fetch;
mod ls;
mod rank;
mod search;
mod site;
mod speed;
mod spending;
mod train;
mod ui;

use std::path::PathBuf;

use clap::CommandFactory;
use framesift_server::terminal::Describe;

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::budget::Budget;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the videos of some sources
    Ls(ls::Arguments),
    /// Find when something is in view
    Search(search::Arguments),
    /// Put an archive's shots in order for a topic
    Rank(rank::Arguments),
    /// Fetch a stretch of video as an MP4
    Clip(clip::Arguments),
    /// Search, browse and teach on a local page
    Ui(ui::Arguments),
    /// Learn a concept from labelled video
    Train(train::Arguments),
    /// Measure accuracy against budget, or a ranking's average precision
    Eval(eval::Arguments),
    /// Download a network's weights now, instead of when they are first needed
    Fetch(fetch::Arguments),
    /// Check and time the networks on this machine
    Speed(speed::Arguments),
    /// Keep servers' connect strings under short names
    #[command(subcommand)]
    Site(site::Command),
    #[command(flatten)]
    Describe(Describe),
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Table,
    Json,
}

#[derive(clap::Args)]
struct LabelArguments {
    /// A CSV of ranges, or a folder of ImageNet-VID annotations
    #[arg(long, value_name = "FILE")]
    labels: Option<PathBuf>,
    /// The ImageNet-VID classes that make a frame positive [default: the concept's name]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    classes: Vec<String>,
    /// What may be spent on fetching every frame from servers, 100% or a number of bytes, or else on each ranking
    #[arg(long, allow_hyphen_values = true)]
    budget: Option<Budget>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Success = 0,
    NothingFound = 1,
    Error = 2,
    /// A result was printed, but a source stayed out of reach.
    Partial = 3,
}

/// Each stage in turn, at Ctrl-C or SIGTERM.
async fn cancel_at_signals<const N: usize>(
    stages: [&CancellationToken; N],
    on_signal: impl Fn(),
) -> std::io::Result<()> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    for stage in stages {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
        on_signal();
        stage.cancel();
    }
    Ok(())
}

impl Command {
    pub async fn run(self) -> anyhow::Result<Exit> {
        match self {
            Self::Ls(arguments) => ls::run(arguments).await,
            Self::Search(arguments) => search::run(arguments).await,
            Self::Rank(arguments) => rank::run(arguments).await,
            Self::Clip(arguments) => clip::run(arguments).await,
            Self::Ui(arguments) => ui::run(arguments).await,
            Self::Train(arguments) => train::run(arguments).await,
            Self::Eval(arguments) => eval::run(arguments).await,
            Self::Fetch(arguments) => fetch::run(arguments).await,
            Self::Speed(arguments) => speed::run(arguments).await,
            Self::Site(command) => command.run(),
            Self::Describe(command) => command.run(crate::Arguments::command()).map(|()| Exit::Success),
        }
    }
}
