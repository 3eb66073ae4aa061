//! What a search found and what it cost, and the forms in which that is printed.

mod exhibit;
pub mod html;
mod lane;
pub mod plot;
mod progress;
mod row;
pub mod shots;
mod table;
mod text;

use std::path::Path;

use anyhow::{anyhow, bail, ensure};
use framesift_belief::{Belief, Summary};
use framesift_proto::{ByteCount, Cost, FrameCount, FrameIndex, FrameRange, Limit, Seconds};
use jiff::Timestamp;
use serde::Serialize;

pub use exhibit::{Closing, Exhibit};
pub use framesift_server::terminal::{csv, grid, json, print, printable};
pub use lane::{Card, Lane};
pub use progress::{Progress, Rationed, counter, transfer};
use row::Row;
pub use text::{clock, duration, first_of, local_time};

use crate::expedition::Findings;
use crate::fleet::Fleet;
use crate::footage::Video;
use crate::link::{Account, Bill};
use crate::scorer::Question;
use crate::search::Stopped;
use crate::site::{Site, Skipped, Unreached};
use crate::strategy::{Coverage, Strategy};

const STRIP_CELLS: u64 = 72;

#[derive(Clone, Copy, Default, clap::ValueEnum, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    #[default]
    Table,
    Json,
    Csv,
    /// WebVTT, to load in a player as subtitles
    Vtt,
}

#[derive(Serialize)]
pub struct Report {
    pub question: String,
    pub videos: Vec<VideoReport>,
    pub spent: Spent,
    pub limit: Limit,
    pub stopped: Stopped,
    pub skipped: Vec<Skipped>,
    pub unreachable: Vec<Unreached>,
}

#[derive(Serialize)]
pub struct VideoReport {
    pub name: String,
    pub source: String,
    /// These three are of the part that was searched.
    pub frames: FrameCount,
    pub duration_s: Seconds,
    /// What downloading it would cost.
    pub bytes: ByteCount,
    pub frames_seen: FrameCount,
    #[serde(flatten)]
    pub coverage: Coverage,
    pub ranges: Vec<Range>,
    /// What a trained concept calls a match, in footage that is too strange to it for that to count.
    pub unjudged: Vec<Stretch>,
    /// For how long the thing is expected to be in view outside the ranges.
    pub expected_missed_s: Seconds,
    /// The longest stretch outside the ranges of which no frame was seen, and that a track does not account for.
    pub longest_unseen: Option<Stretch>,
    #[serde(skip)]
    strip: Vec<f64>,
}

#[derive(Clone, Copy, Serialize)]
pub struct Stretch {
    #[serde(flatten)]
    pub frames: FrameRange,
    pub start_s: Seconds,
    pub end_s: Seconds,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start_time: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub end_time: Option<Timestamp>,
}

#[derive(Serialize)]
pub struct Range {
    #[serde(flatten)]
    pub stretch: Stretch,
    pub confidence: f64,
    pub best_frame: FrameIndex,
}

/// Rounded down, so that nothing is ever called certain.
fn confidence(probability: f64) -> f64 {
    (probability.min(0.999) * 1000.0).floor() / 1000.0
}

impl Stretch {
    fn of(video: &Video, FrameRange { first_frame, last_frame }: FrameRange) -> Self {
        let (start_s, end_s) = (video.timeline.start_of(first_frame), video.timeline.end_of(last_frame));
        let frames =
            FrameRange { first_frame: video.number_of(first_frame), last_frame: video.number_of(last_frame) };
        Self {
            frames,
            start_s,
            end_s,
            start_time: video.info.clock_at(start_s),
            end_time: video.info.clock_at(end_s),
        }
    }
}

impl VideoReport {
    pub fn new(belief: &dyn Belief, at: usize, video: &Video, coverage: Coverage) -> Self {
        let Video { site, info, timeline, .. } = video;
        let stretch = |frames: FrameRange| Stretch::of(video, frames);
        let summary = Summary::of(belief, at, timeline);
        let ranges = summary.hits.into_iter().map(|hit| Range {
            stretch: stretch(hit.frames),
            confidence: confidence(hit.confidence),
            best_frame: video.number_of(hit.best_frame),
        });
        Self {
            name: info.name.clone(),
            source: site.name.clone(),
            frames: video.frames(),
            duration_s: (timeline.end() - timeline.start_of(FrameIndex(0))).rounded(),
            bytes: video.download(),
            frames_seen: FrameCount(belief.scores(at).values().flatten().count() as u64),
            coverage,
            ranges: ranges.collect(),
            unjudged: Vec::new(),
            expected_missed_s: summary.expected_missed.rounded(),
            longest_unseen: summary.longest_unseen.map(stretch),
            strip: framesift_belief::strip(belief, at, video.frames(), STRIP_CELLS),
        }
    }
}

#[derive(Serialize)]
pub struct Spent {
    pub frames: FrameCount,
    /// The whole bill.
    pub bytes: ByteCount,
    /// The part of it that is the most that lost replies can have cost.
    pub unconfirmed_bytes: ByteCount,
    /// The part of it that unfinished runs of the same search had spent.
    pub earlier_bytes: ByteCount,
    /// What servers read from their buckets for these frames. It is no part of the bill.
    pub storage_bytes: ByteCount,
    /// Frames that were in the store, and cost nothing.
    pub reused_frames: FrameCount,
    /// Each server's own record.
    pub ledgers: Vec<Ledger>,
}

#[derive(Serialize)]
pub struct Ledger {
    source: String,
    budget: String,
    frames: FrameCount,
    /// Of JPEG alone.
    bytes: ByteCount,
    /// False if the link failed before the server could say whether a lost reply was charged.
    confirmed: bool,
}

impl Spent {
    /// Adds what earlier runs, with budgets of their own, spent of a question's `total`. Returns that.
    pub fn raise_to(&mut self, total: Cost) -> Cost {
        let earlier = Cost {
            frames: total.frames.saturating_sub(self.frames),
            bytes: total.bytes.saturating_sub(self.bytes),
        };
        (self.frames, self.bytes) = (self.frames + earlier.frames, self.bytes + earlier.bytes);
        self.earlier_bytes += earlier.bytes;
        self.reused_frames = self.reused_frames.saturating_sub(earlier.frames);
        earlier
    }

    pub fn new<'a>(
        bill: Bill,
        accounts: impl Iterator<Item = (&'a Site, &'a Option<Account>)> + Clone,
        reused_frames: FrameCount,
    ) -> Self {
        let opened = accounts.clone().filter_map(|(_, account)| account.as_ref());
        let frames = opened.clone().map(|account| account.charged().frames).sum();
        let storage_bytes = opened.map(|account| account.storage).sum();
        let ledgers = accounts.filter_map(|(site, account)| {
            account.as_ref().map(|account| Ledger {
                source: site.name.clone(),
                confirmed: account.is_confirmed(),
                budget: account.budget.id.clone(),
                frames: account.budget.spent.frames,
                bytes: account.budget.spent.bytes,
            })
        });
        let (bytes, unconfirmed_bytes, ledgers) = (bill.total(), bill.unconfirmed, ledgers.collect());
        let earlier_bytes = ByteCount(0);
        Self { frames, bytes, unconfirmed_bytes, earlier_bytes, storage_bytes, reused_frames, ledgers }
    }
}

pub fn warn_of(unreached: &[Unreached]) {
    for lost in unreached {
        tracing::warn!("The result is partial. {}", printable(&lost.to_string()));
    }
}

/// Finds a path that cannot be written before the work is done, without touching what is there.
pub fn check_path(path: &Path, option: &str, extension: &str) -> anyhow::Result<()> {
    let is_named_so = path.extension().is_some_and(|given| given.eq_ignore_ascii_case(extension));
    let format = extension.to_uppercase();
    ensure!(is_named_so, "{option} writes {format}, so {} must end in .{extension}", path.display());
    ensure!(!path.is_dir(), "cannot write {}: it is a folder", path.display());
    let folder = std::path::absolute(path)?.with_file_name("");
    tempfile::tempfile_in(folder)
        .map(drop)
        .map_err(|error| anyhow!("cannot write {}: {}", path.display(), error.kind()))
}

/// Looking at nothing must not read as finding nothing.
pub fn nothing_seen(fleet: &Fleet, stopped: Stopped) -> String {
    let (budget, limit) = (fleet.budget, fleet.limit());
    match stopped {
        Stopped::Budget if limit.bytes.is_none() && limit.frames.is_some() => {
            format!("a budget of {budget} buys none of the {}", fleet.footage())
        }
        Stopped::Budget => format!("a budget of {budget} is too small to buy a frame"),
        _ => "no frame could be decoded".to_owned(),
    }
}

impl Report {
    /// It is an error if nothing was seen.
    pub fn new(
        question: &Question,
        strategy: &Strategy,
        fleet: &Fleet,
        findings: &Findings,
        stopped: Stopped,
    ) -> anyhow::Result<Self> {
        let (Findings { videos, coverage, unreached, .. }, belief) = (findings, findings.belief());
        let report = |(at, video): (usize, _)| VideoReport {
            unjudged: Vec::from_iter(belief.unjudged[at].iter().map(|it| Stretch::of(video, *it))),
            ..VideoReport::new(&belief, at, video, Coverage::clone(&coverage[at]))
        };
        let videos: Vec<_> = videos.iter().enumerate().map(report).collect();
        // With --moving, a track that shows no mover is the whole answer.
        let is_answered = strategy.moving
            && unreached.is_empty()
            && videos.iter().all(|video| video.longest_unseen.is_none());
        let has_seen_nothing =
            stopped != Stopped::Interrupted && videos.iter().all(|video| video.frames_seen.0 == 0);
        if videos.is_empty() || (has_seen_nothing && !is_answered) {
            bail!(unreached.last().map_or_else(|| nothing_seen(fleet, stopped), Unreached::to_string));
        }
        let accounts = fleet.sites.iter().map(AsRef::as_ref).zip(&findings.accounts);
        let unreachable =
            unreached.iter().cloned().chain(videos.iter().filter_map(table::unjudged)).collect();
        Ok(Self {
            question: question.name().to_owned(),
            videos,
            spent: Spent::new(fleet.meter.bill(), accounts, findings.recalled),
            limit: fleet.limit(),
            stopped,
            skipped: findings.skipped.clone(),
            unreachable,
        })
    }

    pub fn render(&self, format: Format) -> anyhow::Result<String> {
        match format {
            Format::Table => Ok(table::render(self)),
            Format::Json => json(self),
            Format::Csv => csv(
                Row::header("confidence"),
                self.ranges().map(|(video, &Range { stretch, confidence, best_frame })| {
                    let (source, concept, best_frame) = (&video.source, &self.question, Some(best_frame));
                    Row { video: &video.name, source, concept, stretch, score: confidence, best_frame }
                        .cells()
                }),
            ),
            Format::Vtt => Ok(text::web_vtt(self.ranges().map(|(video, range)| {
                let place = if self.videos.len() > 1 { format!(" in {}", video.name) } else { String::new() };
                (
                    range.stretch.start_s,
                    range.stretch.end_s,
                    format!("{}{place} ({})", self.question, text::percent(range.confidence)),
                )
            }))),
        }
    }

    pub fn closing(&self) -> Closing {
        table::closing(self)
    }

    fn ranges(&self) -> impl Iterator<Item = (&VideoReport, &Range)> {
        self.videos.iter().flat_map(|video| video.ranges.iter().map(move |range| (video, range)))
    }
}
