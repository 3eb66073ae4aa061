use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Context;
use clap::ValueEnum;
use framesift_belief::fit::{Fit, Labelled};
use framesift_belief::policy::CLIP_FRAMES;
use framesift_belief::{Accuracy, Axis, Knowledge, PolicyName};
use framesift_proto::{FrameCount, FrameIndex, Share};
use framesift_vision::{Backend, DeviceChoice};

use super::{Exit, Format, LabelArguments, eval_ranking};
use crate::budget::Budget;
use crate::evaluation::{Clip, Evaluation, evaluate};
use crate::labels::{Truth, trace};
use crate::report::{self, counter, plot};
use crate::scorer::{Question, Scorer};
use crate::sources::Sources;
use crate::stock::Footage;
use crate::store::Store;
use crate::survey::{Survey, filled};

#[derive(clap::Args)]
#[command(mut_arg("sources", |sources| sources.required(false).required_unless_present_any(["trace", "run"]).requires("labels")))]
pub struct Arguments {
    #[command(flatten)]
    sources: Sources,
    #[command(flatten)]
    labels: LabelArguments,
    /// Whose rows of the labels are the truth. Without --for, it is also the trained concept to score with
    #[arg(long, value_name = "NAME", required_unless_present_any = ["trace", "run", "rank"])]
    concept: Option<String>,
    /// Score with this phrase
    #[arg(long = "for", value_name = "TEXT")]
    text: Option<String>,
    /// Instead of video, a CSV of video,frame,label,score to test on...
    #[arg(long, value_name = "FILE", requires = "fit", conflicts_with_all = ["sources", "labels", "concept", "text"])]
    trace: Option<PathBuf>,
    /// ...and another to fit to
    #[arg(long, value_name = "FILE", requires = "trace")]
    fit: Option<PathBuf>,
    /// [default: all four]
    #[arg(long, value_name = "P,P", value_delimiter = ',', ignore_case = true)]
    policy: Vec<PolicyName>,
    /// [default: 0% to 10% in steps of 0.5%]
    #[arg(long, value_name = "0.5%,1%", value_delimiter = ',', value_parser = share, allow_hyphen_values = true)]
    budgets: Vec<Share>,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Draw accuracy against budget
    #[arg(long, value_name = "FILE.svg")]
    plot: Option<PathBuf>,
    /// Where the network runs
    #[arg(long, value_enum, default_value_t)]
    device: DeviceChoice,
    #[command(flatten)]
    rankings: eval_ranking::Arguments,
}

fn share(text: &str) -> Result<Share, String> {
    match text.parse() {
        Ok(Budget::Share(share)) => Ok(share),
        _ => Err("each budget is a share of the frames from 0% to 100%, such as 0.5%".to_owned()),
    }
}

struct TestSet {
    name: String,
    clips: Vec<Clip>,
    knowledge: Knowledge,
    as_in_the_paper: bool,
}

pub async fn run(mut arguments: Arguments) -> anyhow::Result<Exit> {
    let Arguments { sources, labels, concept, text, format, device, rankings, .. } = &arguments;
    if let Some((run, qrels)) = rankings.run.as_ref().zip(rankings.qrels.as_ref()) {
        return eval_ranking::of_files(run, qrels, *format);
    }
    if rankings.rank {
        let (topic, backend) = ([concept, text].map(Option::as_deref), Backend::choose(*device)?);
        return eval_ranking::of_footage(rankings, sources, labels, topic, backend, *format).await;
    }
    arguments.plot.as_deref().map(plot::check_path).transpose()?;
    if arguments.policy.is_empty() {
        arguments.policy = PolicyName::value_variants().to_vec();
    }
    if arguments.budgets.is_empty() {
        arguments.budgets = (0..=20).map(|step| Share(f64::from(step) / 200.0)).collect();
    }
    arguments.budgets.sort_by(|one, other| one.0.total_cmp(&other.0));
    arguments.budgets.dedup();

    let set = match arguments.trace.as_ref().zip(arguments.fit.as_ref()) {
        Some((test, fit)) => TestSet {
            name: test.file_name().unwrap_or_default().display().to_string(),
            clips: trace::read(test)?.into_iter().map(evenly_spaced).collect(),
            knowledge: Knowledge::Fitted(Arc::new(
                Fit::new(&trace::read(fit)?).with_context(|| fit.display().to_string())?,
            )),
            as_in_the_paper: false,
        },
        None => score_every_frame(&arguments).await?,
    };
    let progress = counter("Searching", (arguments.policy.len() * arguments.budgets.len()) as u64);
    let evaluation =
        evaluate(&set.clips, &set.knowledge, &arguments.policy, &arguments.budgets, || progress.inc(1))
            .await?;
    drop(progress);

    report::print(&match arguments.format {
        Format::Table => table(&evaluation),
        Format::Json => report::json(&evaluation)?,
    })?;
    if let Some(path) = &arguments.plot {
        plot::save(path, &plot::curves(&set.name, &evaluation, set.as_in_the_paper)?)?;
    }
    Ok(Exit::Success)
}

fn evenly_spaced(video: Labelled) -> Clip {
    let axis = Axis::even(FrameCount(video.frames.len() as u64), video.interval);
    (video, axis)
}

async fn score_every_frame(
    Arguments { sources, labels, concept, text, device, .. }: &Arguments,
) -> anyhow::Result<TestSet> {
    let concept = concept.as_deref().unwrap_or_default();
    let question = text.as_deref().map_or_else(|| Question::concept(concept), Question::phrase)?;
    let (backend, store) = (Backend::choose(*device)?, Store::open(&crate::home::folder()?).await?);
    let footage = Footage::open(sources, labels.budget).await?;
    let truth =
        Truth::read(&labels.labels.clone().unwrap_or_default(), concept, &labels.classes, &footage.videos)?;
    let survey = Survey::new(&footage, &store, labels.budget).await?;
    let scorer = Scorer::new(&question, backend, &store).await?;

    let progress = counter("Scoring", truth.in_use().map(|(_, labels)| labels.len() as u64).sum());
    let mut clips = Vec::new();
    for (at, labels) in truth.in_use() {
        let video = &footage.videos[at];
        let scores = survey
            .each(at, (0..video.frames().0).map(FrameIndex), &progress, async |_, shot| {
                scorer.score(&shot).await
            })
            .await?;
        let frames: Vec<_> = labels.iter().copied().zip(filled(&scores).unwrap_or_default()).collect();
        let interval = video.interval();
        if truth.as_in_the_paper {
            clips.extend(
                frames
                    .chunks(CLIP_FRAMES.0 as usize)
                    .map(|clip| evenly_spaced(Labelled { interval, frames: clip.to_vec() })),
            );
        } else if !frames.is_empty() {
            clips.push((Labelled { interval, frames }, Axis::new(&video.timeline, &[])));
        }
    }
    footage.hang_up().await;
    store.trim().await?;
    anyhow::ensure!(!clips.is_empty(), "no video is left to test on");
    Ok(TestSet {
        name: question.name().to_owned(),
        clips,
        knowledge: question.knowledge(),
        as_in_the_paper: truth.as_in_the_paper,
    })
}

fn table(Evaluation { videos, frames, full, average_precision, curves }: &Evaluation) -> String {
    let row = |name: String, budget: Share, frames: FrameCount, of: &Accuracy| {
        let [error, clip_error] = [of.error, of.clip_error].map(|share| format!("{:.2}%", 100.0 * share));
        let events = format!("{}/{}", of.events_found, of.events);
        [
            name,
            budget.to_string(),
            frames.0.to_string(),
            error,
            clip_error,
            format!("{:.3}", of.f1),
            events,
            of.false_ranges.to_string(),
        ]
    };
    let points = curves.iter().flat_map(|curve| {
        curve
            .points
            .iter()
            .map(|point| row(curve.policy.to_string(), point.budget, point.frames, &point.accuracy))
    });
    let rows = [row("every frame".to_owned(), Share(1.0), *frames, full)].into_iter().chain(points);
    let matches = curves.iter().map(|curve| match curve.match_budget {
        Some(budget) => format!("{} from {:.2}%", curve.policy, 100.0 * budget.0),
        None => format!("{} at none of these budgets", curve.policy),
    });
    let precision = average_precision
        .map(|it| format!(" Average precision on every frame: {it:.3}."))
        .unwrap_or_default();
    format!(
        "{}\nClips: {videos}.{precision} Within half a point of the error on every frame: {}.\n",
        report::grid(
            ["policy", "budget", "frames", "error", "mean over clips", "F1", "events found", "false ranges"],
            rows
        ),
        matches.collect::<Vec<_>>().join(", ")
    )
}
