use std::cell::Cell;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::ensure;
use framesift_proto::Size;
use framesift_vision::{Backend, DeviceChoice, Network};
use tokio_util::sync::CancellationToken;

use super::spending::Spending;
use super::{Exit, cancel_at_signals};
use crate::expedition::{Expedition, Findings};
use crate::footage::{Video, Window};
use crate::labels::Truth;
use crate::report::plot::{self, MAX_PLOTTED_VIDEOS};
use crate::report::{self, Exhibit, Format, Progress, Report, html};
use crate::scorer::{Question, Scorer};
use crate::search::Stopped;
use crate::sources::Sources;
use crate::store::Store;
use crate::strategy::Strategy;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("question").required(true))]
pub struct Arguments {
    #[command(flatten)]
    sources: Sources,
    #[command(flatten)]
    window: Window,
    /// What to look for, in words: "a car"
    #[arg(long = "for", value_name = "TEXT", group = "question")]
    text: Option<String>,
    /// A picture of what to look for
    #[arg(long, value_name = "IMAGE", group = "question")]
    like: Option<PathBuf>,
    /// A concept that `train` made
    #[arg(long, value_name = "NAME", group = "question")]
    concept: Option<String>,
    /// Your own TorchScript module, from a batch of RGB pictures to a probability for each
    #[arg(long, value_name = "FILE", group = "question")]
    model: Option<PathBuf>,
    /// The size of those pictures [default: what the module's input_size() says, or else 224x224]
    #[arg(long, value_name = "WIDTHxHEIGHT", conflicts_with_all = ["text", "like", "concept"])]
    model_size: Option<Size>,
    /// The network that compares pictures for --like [default: siglip]
    #[arg(long, conflicts_with_all = ["text", "concept", "model"])]
    features: Option<Network>,
    #[command(flatten)]
    spending: Spending,
    #[command(flatten)]
    strategy: Strategy,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Write one file for a browser, with timelines, best frames, the cost and what may have been missed
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    /// Draw each video's belief and the frames seen
    #[arg(long, value_name = "FILE.svg")]
    plot: Option<PathBuf>,
    /// Ranges to draw in the plot as the truth
    #[arg(long, value_name = "FILE", requires = "plot")]
    labels: Option<PathBuf>,
    /// Where the network runs
    #[arg(long, value_enum, default_value_t)]
    device: DeviceChoice,
}

impl Arguments {
    async fn question(&self, backend: Backend) -> anyhow::Result<Question> {
        match (&self.like, &self.concept, &self.model) {
            (Some(picture), ..) => Question::example(picture, self.features.unwrap_or(Network::Siglip)),
            (_, Some(concept), _) => Question::concept(concept),
            (.., Some(model)) => Question::model(model, self.model_size, backend).await,
            _ => Question::phrase(self.text.as_deref().unwrap_or_default()),
        }
    }

    fn truth(&self, question: &Question, videos: &[Video]) -> anyhow::Result<Option<Truth>> {
        self.labels.as_ref().map(|path| Truth::read(path, question.name(), &[], videos)).transpose()
    }
}

pub async fn run(mut arguments: Arguments) -> anyhow::Result<Exit> {
    let (deadline, backend) = (arguments.spending.budget().deadline(), Backend::choose(arguments.device)?);
    let question = Arc::new(arguments.question(backend).await?);
    arguments.window.standard = if let Question::Model { size, .. } = *question { Some(size) } else { None };
    arguments.strategy.check()?;
    arguments.plot.as_deref().map(plot::check_path).transpose()?;
    arguments.report.as_deref().map(|path| report::check_path(path, "--report", "html")).transpose()?;
    // A mistyped source is told before any weights are downloaded.
    let origins = arguments.sources.origins()?;
    let store = Store::open(&crate::home::folder()?).await?;
    let scorer = Scorer::load(question.clone(), backend, store.clone()).await?;
    let job = (question.name(), arguments.window, arguments.strategy.identity());
    let run = arguments.spending.begin(&arguments.sources, origins, job).await?;

    let label = question
        .network()
        .map_or_else(|| question.name().to_owned(), |network| format!("{network} on {backend}"));
    let progress = Progress::new(label, deadline, &run.fleet);
    let expedition = Expedition {
        fleet: &run.fleet,
        sources: &arguments.sources,
        window: arguments.window,
        question: &question,
        strategy: &arguments.strategy,
        scorer,
        store: &store,
        onlooker: &|standing| progress.show(standing),
        deadline,
        halt: CancellationToken::new(),
        impatience: CancellationToken::new(),
    };
    let can_be_plotted = |videos: &[&Video]| {
        let count = videos.len();
        ensure!(
            count <= MAX_PLOTTED_VIDEOS,
            "--plot draws at most {MAX_PLOTTED_VIDEOS} videos, and there are {count}"
        );
        arguments.truth(&question, &videos.iter().copied().cloned().collect::<Vec<_>>()).map(drop)
    };
    let is_interrupted = Cell::new(false);
    let findings = tokio::select! {
        findings = expedition.run(arguments.plot.is_some().then_some(can_be_plotted)) => findings,
        // A second signal cuts the closing short.
        Err(error) = cancel_at_signals([&expedition.halt, &expedition.impatience], || is_interrupted.set(true)) => {
            Err(error.into())
        }
    };
    drop(expedition);
    drop(progress);

    let outcome = async {
        let findings = findings?;
        let stopped = if is_interrupted.get() { Stopped::Interrupted } else { findings.stopped() };
        let mut report = Report::new(&question, &arguments.strategy, &run.fleet, &findings, stopped)?;
        report.spent.earlier_bytes = run.earlier;
        anyhow::Ok((stopped, conclude(&arguments, &question, &report, &findings, &store).await?))
    }
    .await;
    run.end(outcome.as_ref().ok().map(|(stopped, _)| matches!(stopped, Stopped::Budget | Stopped::Settled)));
    let (_, exit) = outcome?;
    // The result stands, and a full disk may be why there is no room to trim.
    store.trim().await.unwrap_or_else(|error| tracing::warn!("{error}"));
    Ok(exit)
}

/// Prints the result, and writes the files that were asked for.
async fn conclude(
    arguments: &Arguments,
    question: &Question,
    report: &Report,
    findings: &Findings,
    store: &Store,
) -> anyhow::Result<Exit> {
    report::print(&report.render(arguments.format)?)?;
    if matches!(arguments.format, Format::Csv | Format::Vtt) {
        tracing::info!("{}", report.closing());
    }
    report::warn_of(&report.unreachable);
    if let Some(path) = &arguments.plot {
        let Findings { videos, bought, .. } = findings;
        let truth = arguments.truth(question, videos)?;
        let truth = truth.as_ref().map(|truth| truth.videos.as_slice());
        plot::save(path, &plot::beliefs(question.name(), videos, &findings.belief(), bought, truth)?)?;
    }
    if let Some(path) = &arguments.report {
        plot::save(path, &html::render(&Exhibit::of_search(report, findings, store).await?, store).await?)?;
    }
    Ok(match report.videos.iter().any(|video| !video.ranges.is_empty()) {
        _ if !report.unreachable.is_empty() => Exit::Partial,
        true => Exit::Success,
        false => Exit::NothingFound,
    })
}
