use std::path::{Path, PathBuf};

use anyhow::anyhow;
use framesift_retrieval::{Channel, LIST_LENGTH, Pool};
use framesift_vision::{Backend, DeviceChoice};
use tokio_util::sync::CancellationToken;

use super::spending::Spending;
use super::{Exit, cancel_at_signals};
use crate::fleet::Fleet;
use crate::footage::Window;
use crate::ranking::{Example, Query, Ranker, Ranking, Terms};
use crate::report::{self, shots};
use crate::scorer::{Question, read_picture};
use crate::sources::Sources;
use crate::store::Store;

const TABLE_ROWS: usize = 20;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("question").required(true).multiple(true))]
pub struct Arguments {
    #[command(flatten)]
    sources: Sources,
    #[command(flatten)]
    window: Window,
    /// The topic, in words: a name, a thing or a description
    #[arg(long = "for", value_name = "TEXT", group = "question")]
    text: Option<String>,
    /// A picture of it, or a shot as VIDEO@TIME. It can be repeated
    #[arg(long, value_name = "IMAGE", group = "question")]
    like: Vec<PathBuf>,
    #[command(flatten)]
    spending: Spending,
    #[command(flatten)]
    method: Method,
    /// How many shots to print [default: 20 in a table, and otherwise 1000]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=LIST_LENGTH as i64))]
    top: Option<u16>,
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: shots::Format,
    /// The topic's name in TREC's format [default: its words]
    #[arg(long, value_name = "NAME")]
    id: Option<String>,
    /// Where the network runs
    #[arg(long, value_enum, default_value_t)]
    device: DeviceChoice,
}

#[derive(clap::Args)]
pub struct Method {
    /// The channel whose shots are listed, unless it has none [default: predicted from the topic]
    #[arg(long, value_name = "CHANNEL", ignore_case = true)]
    trust: Option<Channel>,
    /// A shot's score from its frames' [default: max]
    #[arg(long, ignore_case = true)]
    pool: Option<Pool>,
    /// Seconds to wait for a server to find shots and read subtitles [default: 120; footage in a bucket is not read]
    #[arg(long, value_name = "SECONDS")]
    wait: Option<u32>,
}

impl Method {
    pub fn query(&self, topic: Option<&str>, examples: Vec<Example>) -> anyhow::Result<Query> {
        let topic = topic.map(Question::phrase).transpose()?.map(|phrase| phrase.name().to_owned());
        Ok(Query {
            topic: topic.unwrap_or_default(),
            examples,
            trust: self.trust,
            pool: self.pool.unwrap_or_default(),
        })
    }

    pub async fn rank(
        &self,
        ranker: &Ranker,
        query: &Query,
        (sources, window): (&Sources, Window),
        fleet: &Fleet,
        halt: &CancellationToken,
    ) -> anyhow::Result<Ranking> {
        ranker.rank(query, &Terms { fleet, sources, window, wait: self.wait, halt }).await
    }
}

fn example(given: &Path) -> anyhow::Result<Example> {
    match given.to_str().and_then(|text| text.rsplit_once('@')).filter(|_| !given.exists()) {
        Some((video, time)) => {
            let time =
                time.parse().map_err(|why| anyhow!("--like {given:?} is no file, and {time:?} {why}"))?;
            Ok(Example::Shot { video: video.to_owned(), time })
        }
        None => read_picture(given).map(Example::Picture),
    }
}

pub async fn run(arguments: Arguments) -> anyhow::Result<Exit> {
    let Arguments { sources, window, text, like, spending, method, top, format, id, device } = arguments;
    let query =
        method.query(text.as_deref(), like.iter().map(|given| example(given)).collect::<Result<_, _>>()?)?;
    let store = Store::open(&crate::home::folder()?).await?;
    let (ranker, halt) = (Ranker::new(&store, Backend::choose(device)?).await?, CancellationToken::new());
    let job = (&query.topic, like, window, query.trust, query.pool);
    let run = spending.begin(&sources, sources.origins()?, job).await?;
    let on_signal = || tracing::info!("Interrupted: ranking what has been seen.");
    let outcome = tokio::select! {
        ranking = method.rank(&ranker, &query, (&sources, window), &run.fleet, &halt) => ranking,
        Err(error) = cancel_at_signals([&halt], on_signal) => Err(error.into()),
    };
    let is_whole = !halt.is_cancelled() && run.fleet.sites.iter().all(|site| site.link.trouble().is_none());
    run.end(outcome.is_ok().then_some(is_whole));
    let mut ranking = outcome?;
    ranking.spent.earlier_bytes = run.earlier;

    let rows = if format == shots::Format::Table { TABLE_ROWS } else { LIST_LENGTH };
    ranking.shots.truncate(top.map_or(rows, usize::from));
    let topic = if query.topic.is_empty() { "examples" } else { &query.topic };
    report::print(&shots::render(&ranking, id.as_deref().unwrap_or(topic), format)?)?;
    if matches!(format, shots::Format::Csv | shots::Format::Trec) {
        tracing::info!("{}", shots::closing(&ranking));
    }
    report::warn_of(&ranking.unreached);
    // The result stands, and a full disk may be why there is no room to trim.
    store.trim().await.unwrap_or_else(|error| tracing::warn!("{error}"));
    Ok(if ranking.unreached.is_empty() { Exit::Success } else { Exit::Partial })
}
