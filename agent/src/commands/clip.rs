use std::fmt::Write;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail, ensure};
use framesift_proto::{ByteCount, ClipQuote, Limit, ProblemKind, Seconds, Sound, VideoInfo};
use framesift_server::Layout;
use serde_json::json;

use super::{Exit, Format};
use crate::budget::Budget;
use crate::clip::{self, Offer, PADDING};
use crate::link::LinkError;
use crate::moment::Moment;
use crate::report;
use crate::site::Site;
use crate::sources::Sources;

#[derive(clap::Args)]
pub struct Arguments {
    /// A saved site's name, a server's connect string or URL, a folder or a file
    // Parsed later, since clap would repeat a bad one, token and all.
    #[arg(value_parser = clap::builder::PathBufValueParser::new())]
    source: PathBuf,
    /// Its name, as `ls` and `search` print it
    video: String,
    /// Where to start: 90, 1:30 or, for footage with a clock, "2026-03-29 14:05"
    #[arg(long, value_name = "T")]
    from: Moment,
    /// Where to end
    #[arg(long, value_name = "T")]
    to: Moment,
    /// The MP4 to write
    #[arg(long, value_name = "FILE", required_unless_present = "quote")]
    out: Option<PathBuf>,
    /// Seconds to add on each side
    #[arg(long, value_name = "SECONDS", default_value_t = PADDING.0, allow_hyphen_values = true)]
    pad: f64,
    /// Fetch a small re-encoded version, in place of the pictures as they were recorded
    #[arg(long)]
    small: bool,
    /// Only say how large both versions are
    #[arg(long)]
    quote: bool,
    /// The most that this run may spend, such as 5MB [default: what the clip takes]
    #[arg(long, allow_hyphen_values = true)]
    budget: Option<Budget>,
    /// Replace FILE if it is there
    #[arg(long)]
    force: bool,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    layout: Layout,
    /// Seconds to keep trying a server that has stopped answering [default: 120]
    #[arg(long, value_name = "SECONDS")]
    patience: Option<u32>,
}

impl Arguments {
    fn range(&self, video: &VideoInfo) -> anyhow::Result<Range<Seconds>> {
        let time =
            |option: &str, moment: Moment| moment.in_video(video).map_err(|why| anyhow!("{option} {why}"));
        let (from, to) = (time("--from", self.from)?, time("--to", self.to)?);
        ensure!(from <= to, "--from is after --to");
        ensure!(
            from < video.duration_s && to.0 >= 0.0,
            "that is outside {:?}, which runs {}",
            video.name,
            stretch(video, Seconds(0.0)..video.duration_s)
        );
        Ok(clip::padded(from..to, Seconds(self.pad), video))
    }

    fn limit(&self) -> anyhow::Result<Option<ByteCount>> {
        let bytes = |budget: Budget| budget.bytes().context("a clip's budget is in bytes, such as 5MB");
        self.budget.map(bytes).transpose()
    }
}

pub async fn run(arguments: Arguments) -> anyhow::Result<Exit> {
    ensure!(arguments.pad >= 0.0, "--pad is a number of seconds, 0 or more");
    let (limit, out) = (arguments.limit()?, arguments.out.as_deref().filter(|_| !arguments.quote));
    out.map(|out| clip::check_destination(out, arguments.force)).transpose()?;
    let sources = Sources::one(&arguments.source, &arguments.video, &arguments.layout, arguments.patience);
    let (sites, meter) = sources.open(limit).await?;
    let (site, listed) = (&sites[0], sources.list(&sites[0]).await?);
    sources.check(&sites, &[&listed])?;
    let video = the_one(&listed.listing.videos, &arguments.video)?;
    let range = arguments.range(video)?;

    let outcome = match out {
        Some(out) => fetch(&arguments, site, video, range, out).await,
        None => quote_both(site, video, range).await,
    };
    let account = site.link.close(std::future::pending::<()>()).await;
    let ((text, mut report), bytes, lost) = (outcome?, meter.bill().total(), meter.bill().unconfirmed);
    report["video"] = json!(video.name);
    let ledger = account.map(|account| account.budget);
    report["spent"] = json!({ "bytes": bytes, "unconfirmed_bytes": lost, "ledger": ledger });
    report::print(&match arguments.format {
        Format::Table if site.is_local() => format!("{text}\n"),
        Format::Table if lost.0 == 0 => format!("{text}\nSpent {bytes}.\n"),
        Format::Table => format!("{text}\nSpent {bytes}. That includes {lost} for replies that were lost.\n"),
        Format::Json => report::json(&report)?,
    })?;
    Ok(Exit::Success)
}

/// What to print: in words, and as JSON.
type Told = (String, serde_json::Value);

async fn quote_both(site: &Site, video: &VideoInfo, range: Range<Seconds>) -> anyhow::Result<Told> {
    let (mut lines, mut report) = (Vec::new(), json!({}));
    for (name, small) in [("original", false), ("small", true)] {
        match clip::quote(site, video, range.clone(), small).await {
            Ok(Offer { quote, .. }) => {
                lines.push(format!("{name}: {}", describe(&quote, video)));
                report[name] = json!(quote);
            }
            Err(LinkError::Refused(problem)) if problem.kind == ProblemKind::ReplyTooLarge => {
                lines.push(format!("{name}: none, since {}", report::printable(&problem.detail)));
                report[name] = json!(null);
            }
            Err(error) => bail!("{}: {error}", site.name),
        }
    }
    let text = lines.join("\n");
    ensure!(report["original"].is_object() || report["small"].is_object(), "{}", lines.join("; "));
    Ok((text, report))
}

async fn fetch(
    arguments: &Arguments,
    site: &Site,
    video: &VideoInfo,
    range: Range<Seconds>,
    out: &Path,
) -> anyhow::Result<Told> {
    let offer = clip::quote(site, video, range, arguments.small).await;
    let offer = offer.map_err(|error| anyhow!("{}: {error}", site.name))?;
    let (quote, earlier) = (&offer.quote, offer.arrived(out));
    let (name, other) = if arguments.small {
        ("small", "original: about")
    } else {
        ("original", "with --small: up to about")
    };
    tracing::info!("{name}: {}\n{other} {}", describe(quote, video), quote.other_bytes);
    if earlier.0 > 0 {
        tracing::info!("Resuming after the {earlier} that came before.");
    }

    let bar = report::transfer("Fetching", quote.bytes);
    let fetching = async {
        site.link.open_account(Limit { frames: None, bytes: arguments.limit()? }).await?;
        clip::fetch(site, &offer, out, arguments.force, |arrived| bar.set_position(arrived.0)).await
    };
    fetching.await.map_err(|error| match offer.arrived(out) {
        ByteCount(0) => error,
        kept => {
            anyhow!("{error:#}; {kept} of {} is kept, and the same command goes on from there", quote.bytes)
        }
    })?;
    let path = out.to_string_lossy();
    Ok((
        format!("Wrote {}, {}.", report::printable(&path), quote.bytes),
        json!({ "file": path, name: quote }),
    ))
}

/// `videos` are those that `name` matches as a pattern.
fn the_one<'a>(videos: &'a [VideoInfo], name: &str) -> anyhow::Result<&'a VideoInfo> {
    match (videos.iter().find(|video| video.name == name), videos) {
        (Some(video), _) | (None, [video]) => Ok(video),
        _ => {
            let names: Vec<_> = videos.iter().map(|video| &video.name).take(10).collect();
            bail!("{name:?} names {} videos, and a clip is of one: {names:?}", videos.len())
        }
    }
}

fn describe(quote: &ClipQuote, video: &VideoInfo) -> String {
    let ClipQuote { bytes, width, height, codec, .. } = quote;
    let sound = if quote.sound == Sound::None { "no sound" } else { "with sound" };
    let mut text =
        format!("{bytes}, {}, {width}x{height} {codec}, {sound}", stretch(video, quote.start_s..quote.end_s));
    let unrecorded = quote.end_s - quote.start_s - quote.duration_s;
    if unrecorded.0 > 0.5 {
        write!(text, ", less {} that was not recorded", report::duration(unrecorded)).ok();
    }
    if let Some(since) = &quote.re_encoded_since {
        write!(text, "; re-encoded, since {}", report::printable(since)).ok();
    }
    if quote.bucket_bytes.0 > 0 {
        write!(text, "; making it read {} from the bucket", quote.bucket_bytes).ok();
    }
    text + if quote.plays_in_browsers { "" } else { "; some browsers cannot play it" }
}

fn stretch(video: &VideoInfo, range: Range<Seconds>) -> String {
    let [from, to] = [range.start, range.end]
        .map(|time| video.clock_at(time).map_or_else(|| report::clock(time), report::local_time));
    format!("from {from} to {to}")
}
