use anyhow::{bail, ensure};
use framesift_belief::policy::{Auto, Unlabelled};
use framesift_belief::{Axis, Policy};
use framesift_proto::{FrameCount, Limit};
use framesift_vision::{Backend, DeviceChoice};
use futures_util::future::join_all;
use tokio::signal::ctrl_c;

use super::Exit;
use crate::budget::Budget;
use crate::eyes::{Buyer, Video};
use crate::link::Meter;
use crate::report::{self, Format, Progress, Report, Skipped, Spent, VideoReport};
use crate::scorer::{QuestionArguments, Scorer};
use crate::search::{self, Eyes, Stopped};
use crate::site::{self, Sources};
use crate::store::Store;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    sources: Sources,
    #[command(flatten)]
    question: QuestionArguments,
    /// The most to spend on all sources together: 2%, 300frames or 5MB [default: 10% of the frames, at
    /// least 30 and at most 2 MB]
    #[arg(long, allow_hyphen_values = true)]
    budget: Option<Budget>,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Where the network runs
    #[arg(long, value_enum, default_value_t)]
    device: DeviceChoice,
}

pub async fn run(arguments: Arguments) -> anyhow::Result<Exit> {
    let (question, backend) = (arguments.question.read()?, Backend::choose(arguments.device)?);
    let store = Store::open(&crate::home::folder()?).await?;
    let budget = arguments.budget.unwrap_or_default();
    let meter = Meter::new(budget.bytes());
    let sites = arguments.sources.sites(&meter).await?;
    if budget == Budget::Default {
        tracing::info!("No --budget given: using {budget}.");
    }

    let (listings, mut unreached) = site::list(&sites).await?;
    let videos = Video::all(&sites, &listings, &mut unreached).await?;
    let footage: FrameCount = videos.iter().map(|video| video.info.frames).sum();
    ensure!(
        !videos.is_empty(),
        "there is no video to search in {}",
        sites.iter().map(|site| site.name.as_str()).collect::<Vec<_>>().join(", ")
    );
    let limit = budget.limit(footage);

    let scorer = Scorer::new(&question, backend, &store).await?;
    let axes = videos.iter().map(|video| Axis::new(&video.timeline, &[])).collect();
    let mut policy: Box<dyn Policy> = Box::new(Auto::new(Unlabelled::new(scorer.scale), axes));
    let mut buyer = Buyer::new(&sites, &videos, &scorer, &store, limit);
    let mut recalled = FrameCount(0);

    let mut progress =
        Progress::new(format!("{} on {backend}", scorer.encoder.network), limit, &meter, &videos);
    let searching = async {
        buyer.recall(policy.as_mut(), &mut recalled).await?;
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
    unreached.append(&mut buyer.unreached);
    // Another Ctrl-C cuts the closing short, and leaves the figures as they are known here.
    let accounts = join_all(sites.iter().map(|site| site.link.close(ctrl_c()))).await;

    policy.settle();
    let reports: Vec<_> =
        videos.iter().enumerate().map(|(at, video)| VideoReport::new(policy.as_ref(), at, video)).collect();
    if stopped != Stopped::Interrupted && reports.iter().all(|video| video.frames_seen.0 == 0) {
        match unreached.last() {
            Some(lost) => bail!("{}: {}", lost.source, lost.reason),
            None => bail!("{}", nothing_seen(budget, limit, footage, stopped)),
        }
    }
    let report = Report {
        question: question.name().to_owned(),
        videos: reports,
        spent: Spent::new(meter.bill(), sites.iter().zip(accounts), recalled),
        limit,
        stopped,
        skipped: Skipped::all(&sites, &listings),
        unreachable: unreached,
    };
    report::print(&report.render(arguments.format)?)?;
    report::warn_of(&report.unreachable);
    Ok(match report.videos.iter().any(|video| !video.ranges.is_empty()) {
        _ if !report.unreachable.is_empty() => Exit::Partial,
        true => Exit::Success,
        false => Exit::NothingFound,
    })
}

/// Looking at nothing must not read as finding nothing.
fn nothing_seen(budget: Budget, limit: Limit, footage: FrameCount, stopped: Stopped) -> String {
    match stopped {
        Stopped::Budget if limit.frames == Some(FrameCount(0)) => {
            format!("a budget of {budget} buys none of the {footage}")
        }
        Stopped::Budget => format!("a budget of {budget} is too small to buy a frame"),
        _ => "no frame could be decoded".to_owned(),
    }
}
