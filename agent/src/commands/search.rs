use std::path::PathBuf;

use anyhow::{bail, ensure};
use framesift_belief::{Axis, PolicyName};
use framesift_proto::{FrameCount, Limit, Share};
use framesift_vision::{Backend, DeviceChoice, Network};
use futures_util::future::join_all;
use tokio::signal::ctrl_c;

use super::Exit;
use crate::budget::Budget;
use crate::buyer::Buyer;
use crate::footage::{Footage, USUAL_OVERHEAD, USUAL_PICTURE, Window};
use crate::labels::Truth;
use crate::report::plot::{self, MAX_PLOTTED_VIDEOS};
use crate::report::{self, Format, Progress, Report, Spent, VideoReport};
use crate::scorer::{Question, Scorer};
use crate::search::{self, Eyes, Stopped};
use crate::site::Sources;
use crate::store::Store;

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
    /// The network that compares pictures for --like [default: siglip]
    #[arg(long, conflicts_with_all = ["text", "concept"])]
    features: Option<Network>,
    /// The most to spend on all sources together: 2%, 300frames or 5MB [default: 10% of the frames, at
    /// least 30 and at most 2 MB]
    #[arg(long, allow_hyphen_values = true)]
    budget: Option<Budget>,
    /// How frames are chosen
    #[arg(long, value_enum, default_value_t)]
    policy: PolicyName,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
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
    fn question(&self) -> anyhow::Result<Question> {
        match (&self.like, &self.concept) {
            (Some(picture), _) => Question::example(picture, self.features.unwrap_or(Network::Siglip)),
            (_, Some(concept)) => Question::concept(concept),
            _ => Question::phrase(self.text.as_deref().unwrap_or_default()),
        }
    }
}

pub async fn run(arguments: Arguments) -> anyhow::Result<Exit> {
    let (question, backend) = (arguments.question()?, Backend::choose(arguments.device)?);
    arguments.plot.as_deref().map(plot::check_path).transpose()?;
    let store = Store::open(&crate::home::folder()?).await?;
    let budget = arguments.budget.unwrap_or_default();
    let footage = Footage::open(&arguments.sources, arguments.window, Some(budget)).await?;
    let (videos, limit) = (&footage.videos, budget.limit(footage.frames()));
    ensure!(
        arguments.plot.is_none() || videos.len() <= MAX_PLOTTED_VIDEOS,
        "--plot draws at most {MAX_PLOTTED_VIDEOS} videos, and there are {}",
        videos.len()
    );
    let truth = arguments.labels.map(|path| Truth::read(&path, question.name(), &[], videos)).transpose()?;

    let scorer = Scorer::new(&question, backend, &store).await?;
    let axes = videos.iter().map(|video| Axis::new(&video.timeline, &[])).collect();
    let mut policy = arguments.policy.start(&scorer.knowledge, axes, share(budget, footage.frames()));
    let mut buyer = Buyer::new(&footage, &scorer, &store, limit);
    let mut progress = Progress::new(format!("{} on {backend}", scorer.encoder.network), limit, &footage);
    let searching = async {
        buyer.recall(policy.as_mut()).await?;
        search::run(policy.as_mut(), &mut buyer, limit.frames, |policy, buyer| {
            progress.show(policy, buyer.spent())
        })
        .await
    };
    let stopped = tokio::select! {
        stopped = searching => stopped?,
        _ = ctrl_c() => Stopped::Interrupted,
    };
    drop(progress);
    // Another Ctrl-C cuts the closing short, and leaves the figures as they are known here.
    let accounts = join_all(footage.sites.iter().map(|site| site.link.close(ctrl_c()))).await;

    if stopped != Stopped::Interrupted && buyer.bought.is_empty() && buyer.recalled.0 == 0 {
        match buyer.unreached.last() {
            Some(lost) => bail!("{}: {}", lost.source, lost.reason),
            None => bail!("{}", nothing_seen(budget, limit, footage.frames(), stopped)),
        }
    }
    let belief = policy.belief();
    let report = Report {
        question: question.name().to_owned(),
        videos: videos
            .iter()
            .enumerate()
            .map(|(at, video)| VideoReport::new(belief.as_ref(), at, video))
            .collect(),
        spent: Spent::new(
            footage.meter.bill(),
            footage.sites.iter().map(AsRef::as_ref).zip(accounts),
            buyer.recalled,
        ),
        limit,
        stopped,
        skipped: footage.skipped.clone(),
        unreachable: buyer.unreached,
    };
    report::print(&report.render(arguments.format)?)?;
    if matches!(arguments.format, Format::Csv | Format::Vtt) {
        tracing::info!("{}", report.closing_lines());
    }
    report::warn_of(&report.unreachable);
    if let Some(path) = &arguments.plot {
        let truth = truth.as_ref().map(|truth| truth.videos.as_slice());
        plot::save(path, &plot::beliefs(question.name(), videos, belief.as_ref(), &buyer.bought, truth)?)?;
    }
    Ok(match report.videos.iter().any(|video| !video.ranges.is_empty()) {
        _ if !report.unreachable.is_empty() => Exit::Partial,
        true => Exit::Success,
        false => Exit::NothingFound,
    })
}

/// For the policies that divide their budget beforehand. Bytes are turned into frames of the usual size.
fn share(budget: Budget, footage: FrameCount) -> Share {
    if let Budget::Share(share) = budget {
        return share;
    }
    let Limit { frames, bytes } = budget.limit(footage);
    let affordable = bytes.map(|bytes| FrameCount(bytes.0 / (USUAL_PICTURE + USUAL_OVERHEAD).0));
    Share(frames.into_iter().chain(affordable).fold(footage, FrameCount::min).0 as f64 / footage.0 as f64)
}

/// Looking at nothing must not read as finding nothing.
fn nothing_seen(budget: Budget, limit: Limit, footage: FrameCount, stopped: Stopped) -> String {
    match stopped {
        Stopped::Budget if limit.bytes.is_none() => {
            format!("a budget of {budget} buys none of the {footage}")
        }
        Stopped::Budget => format!("a budget of {budget} is too small to buy a frame"),
        _ => "no frame could be decoded".to_owned(),
    }
}
