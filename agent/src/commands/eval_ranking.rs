//! `eval` for rankings: of labelled video, or from TREC's files.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use framesift_proto::Cost;
use framesift_retrieval::{Channel, Entry, Judgement, average_precision, inferred_average_precision};
use framesift_vision::Backend;
use serde::Serialize;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::rank::Method;
use super::{Exit, Format, LabelArguments};
use crate::fleet::Fleet;
use crate::footage::Window;
use crate::labels::{self, Truth, trec};
use crate::ranking::{Ranker, Ranking};
use crate::report::{self, counter, printable, shots};
use crate::sources::Sources;
use crate::store::Store;

#[derive(clap::Args)]
#[group(id = "of_rankings")]
#[command(
    next_help_heading = "Rankings",
    mut_arg("trust", |it| it.requires("rank")),
    mut_arg("pool", |it| it.requires("rank")),
    mut_arg("wait", |it| it.requires("rank"))
)]
pub struct Arguments {
    /// Rank shots for each concept of the labels, or for --concept alone, each with its own --budget
    #[arg(long, requires = "sources", conflicts_with_all = ["policy", "budgets", "plot", "classes"])]
    pub rank: bool,
    #[command(flatten)]
    method: Method,
    /// Write which shots the labels make relevant, as TREC's judgements
    #[arg(long, value_name = "FILE", requires = "rank")]
    save_qrels: Option<PathBuf>,
    /// Instead of video, a ranking in TREC's format...
    #[arg(long, value_name = "FILE", requires = "qrels", conflicts_with_all = ["sources", "trace", "labels", "concept", "text", "policy", "budgets", "plot"])]
    pub run: Option<PathBuf>,
    /// ...and its judgements, in which -1 marks what was pooled and not judged
    #[arg(long, value_name = "FILE", requires = "run")]
    pub qrels: Option<PathBuf>,
}

#[derive(Serialize)]
struct Measured {
    topic: String,
    relevant: usize,
    ap: f64,
    inferred_ap: f64,
    #[serde(flatten)]
    made: Option<Made>,
}

/// Of a ranking that was made here.
#[derive(Serialize)]
struct Made {
    trusted: Channel,
    channels: Channels,
    spent: Cost,
}

/// The average precision of each alone. Where speech is trusted the others see only its shots, and have none.
#[derive(Clone, Copy, Serialize)]
struct Channels {
    speech: Option<f64>,
    detectors: Option<f64>,
    examples: Option<f64>,
}

impl Measured {
    fn new(topic: String, judgements: Vec<Judgement>, relevant: usize) -> Self {
        let ap = average_precision(judgements.iter().map(|it| *it == Judgement::Relevant), relevant);
        Self {
            topic,
            relevant,
            ap,
            inferred_ap: inferred_average_precision(judgements, relevant),
            made: None,
        }
    }
}

pub fn of_files(run: &Path, qrels: &Path, format: Format) -> anyhow::Result<Exit> {
    let topics = trec::read(run, qrels)?.into_iter();
    print(
        &Vec::from_iter(
            topics.map(|(topic, judgements, relevant)| Measured::new(topic, judgements, relevant)),
        ),
        format,
    )
}

/// `concept` picks the labels' rows, and `text` is what is asked instead of its name.
pub async fn of_footage(
    Arguments { method, save_qrels, .. }: &Arguments,
    sources: &Sources,
    LabelArguments { labels, budget, .. }: &LabelArguments,
    [concept, text]: [Option<&str>; 2],
    backend: Backend,
    format: Format,
) -> anyhow::Result<Exit> {
    let path = labels.clone().unwrap_or_default();
    let concepts = labels::concepts(&path, concept.or(text)).with_context(|| path.display().to_string())?;
    let store = Store::open(&crate::home::folder()?).await?;
    let (ranker, halt) = (Ranker::new(&store, backend).await?, CancellationToken::new());
    let (mut all, mut qrels, progress) =
        (Vec::new(), String::new(), counter("Ranking", concepts.len() as u64));
    for concept in concepts {
        let query = method.query(Some(text.unwrap_or(&concept)), Vec::new())?;
        let budget = budget.unwrap_or_default();
        let (sites, meter) = sources.open(budget.bytes()).await?;
        let fleet = Fleet::new(sites, meter, budget);
        let ranking = method.rank(&ranker, &query, (sources, Window::default()), &fleet, &halt).await?;
        if let Some(lost) = ranking.unreached.first() {
            bail!("{lost}");
        }
        let Truth { videos: truth, .. } = Truth::read(&path, &concept, &[], &ranking.videos)?;
        let (is_relevant, missed) = ranking.reel.relevance(&truth);
        let judged = (0..is_relevant.len())
            .filter(|_| save_qrels.is_some())
            .map(|shot| (ranking.reel.shot(shot), is_relevant[shot]));
        let missed_shots = missed.iter().map(|lost| (lost.clone(), true, "+unshot"));
        for ((video, frames), is_relevant, mark) in
            judged.map(|(shot, is)| (shot, is, "")).chain(missed_shots)
        {
            let document = shots::document(&ranking, video, &frames);
            writeln!(qrels, "{} 0 {document}{mark} {}", shots::word(&query.topic), u8::from(is_relevant))?;
        }
        all.push(measure(query.topic, &ranking, &is_relevant, missed.len()));
        progress.inc(1);
    }
    drop(progress);
    let exit = print(&all, format)?;
    save_qrels.as_deref().map(|path| report::plot::save(path, &qrels)).transpose()?;
    store.trim().await?;
    Ok(exit)
}

fn measure(topic: String, ranking: &Ranking, is_relevant: &[bool], missed: usize) -> Measured {
    let relevant = is_relevant.iter().filter(|is| **is).count() + missed;
    let judgement =
        |(shot, _): &Entry| if is_relevant[*shot] { Judgement::Relevant } else { Judgement::Irrelevant };
    let of_list =
        |list: &Vec<Entry>| Measured::new(topic.clone(), list.iter().map(judgement).collect(), relevant);
    let [speech, detectors, examples] = ranking.order.lists.each_ref().map(|list| of_list(list).ap);
    let is_whole = |_: &f64| ranking.trusted != Channel::Speech || ranking.unseen_shots == 0;
    let (speech, [detectors, examples]) =
        (Some(speech), [detectors, examples].map(|ap| Some(ap).filter(is_whole)));
    let spent = Cost { frames: ranking.spent.frames, bytes: ranking.spent.bytes };
    let made = Made { trusted: ranking.trusted, channels: Channels { speech, detectors, examples }, spent };
    Measured { made: Some(made), ..of_list(&ranking.order.fused) }
}

fn print(topics: &[Measured], format: Format) -> anyhow::Result<Exit> {
    let mean = |of: &dyn Fn(&Measured) -> Option<f64>| {
        Some(topics.iter().map(of).sum::<Option<f64>>()? / topics.len() as f64)
    };
    let alone = |of: fn(Channels) -> Option<f64>| mean(&|topic| of(topic.made.as_ref()?.channels));
    let channels = Channels {
        speech: alone(|it| it.speech),
        detectors: alone(|it| it.detectors),
        examples: alone(|it| it.examples),
    };
    let (ap, inferred_ap, channels) =
        (mean(&|it| Some(it.ap)), mean(&|it| Some(it.inferred_ap)), channels.speech.map(|_| channels));
    report::print(&match format {
        Format::Json => report::json(
            &json!({ "mean": { "ap": ap, "inferred_ap": inferred_ap, "channels": channels }, "topics": topics }),
        )?,
        Format::Table => {
            let row = |name: &str,
                       relevant: String,
                       figures: [Option<f64>; 2],
                       channels: Option<Channels>,
                       made: Option<&Made>| {
                let figure =
                    |figure: Option<f64>| figure.map_or("-".to_owned(), |figure| format!("{figure:.3}"));
                let [speech, detectors, examples] =
                    channels.map_or([None; 3], |it| [it.speech, it.detectors, it.examples]).map(figure);
                let [trusted, bytes] = made.map_or(["-"; 2].map(str::to_owned), |it| {
                    [it.trusted.to_string(), it.spent.bytes.to_string()]
                });
                [
                    printable(name),
                    relevant,
                    figure(figures[0]),
                    figure(figures[1]),
                    speech,
                    detectors,
                    examples,
                    trusted,
                    bytes,
                ]
            };
            let rows = topics.iter().map(|Measured { topic, relevant, ap, inferred_ap, made }| {
                row(
                    topic,
                    relevant.to_string(),
                    [Some(*ap), Some(*inferred_ap)],
                    made.as_ref().map(|made| made.channels),
                    made.as_ref(),
                )
            });
            let header = [
                "topic",
                "relevant",
                "AP",
                "inferred AP",
                "speech",
                "detectors",
                "examples",
                "trusted",
                "spent",
            ];
            report::grid(header, rows.chain([row("mean", "-".to_owned(), [ap, inferred_ap], channels, None)]))
        }
    })?;
    Ok(Exit::Success)
}
