use framesift_proto::{ByteCount, FrameCount, Seconds};

use super::text::{clock, duration, local_time, percent};
use super::{Closing, Range, Report, Spent, Stretch, VideoReport, grid, printable};
use crate::search::Stopped;
use crate::site::Unreached;

const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

pub fn render(report: &Report) -> String {
    let many_sources = report.videos.iter().any(|video| video.source != report.videos[0].source);
    let lines = report.videos.iter().flat_map(|video| video_lines(video, many_sources));
    lines.chain([closing(report).to_string()]).map(|line| line + "\n").collect()
}

pub fn closing(report: &Report) -> Closing {
    let found = match report.ranges().count() {
        0 => "No range".to_owned(),
        1 => "1 range".to_owned(),
        many => format!("{many} ranges"),
    };
    let why = match report.stopped {
        Stopped::Budget => "the budget is spent",
        Stopped::Settled => "more frames would not change the answer",
        Stopped::Interrupted => "it was interrupted",
        Stopped::Unreachable => "the rest could not be reached",
    };
    let missed = Seconds(report.videos.iter().map(|video| video.expected_missed_s.0).sum());
    let unseen = report
        .videos
        .iter()
        .filter_map(|video| video.longest_unseen)
        .map(length)
        .reduce(|one, other| if one < other { other } else { one });
    Closing {
        found: format!(
            "{found} found for \"{}\". The search stopped because {why}.",
            printable(&report.question)
        ),
        doubt: format!("In all, {}.{}", doubt(missed, unseen), blink(report)),
        cost: cost(
            &report.spent,
            report.videos.iter().map(|video| video.frames).sum(),
            report.videos.iter().map(|video| video.bytes).sum(),
        ),
        unreached: report.unreachable.clone(),
        skipped: report.skipped.clone(),
    }
}

fn length(stretch: Stretch) -> Seconds {
    stretch.end_s - stretch.start_s
}

/// Why part of a video has no answer, if that is so.
pub fn unjudged(video: &VideoReport) -> Option<Unreached> {
    let reason = format!(
        "the concept cannot judge {:?}: it calls {} a match, but was trained on nothing like it. \
         Label some of it and train again, or use --for",
        video.name,
        unjudged_time(video)?
    );
    Some(Unreached { source: video.source.clone(), reason })
}

fn unjudged_time(video: &VideoReport) -> Option<String> {
    let ([from, _], [_, to]) = (ends(*video.unjudged.first()?), ends(*video.unjudged.last()?));
    let time = Seconds(video.unjudged.iter().map(|stretch| length(*stretch).0).sum());
    Some(format!("{} between {from} and {to}", duration(time)))
}

/// Said with every result, so that finding nothing is not taken for there being nothing.
fn doubt(missed: Seconds, unseen: Option<Seconds>) -> String {
    let hiding = unseen.map(|unseen| {
        format!(", and an event of up to {} could hide between the frames seen", duration(unseen))
    });
    format!("an expected {} of it is missed{}", duration(missed), hiding.unwrap_or_default())
}

/// What a change track itself can miss.
fn blink(report: &Report) -> String {
    match report.videos.iter().map(|video| video.coverage.track_interval_s.0).fold(0.0, f64::max) {
        0.0 => String::new(),
        interval => format!(
            " The change track misses what is tiny, faint or gone in {}.",
            duration(Seconds(interval))
        ),
    }
}

/// By the user's clock, where the footage has one.
pub fn ends(stretch: Stretch) -> [String; 2] {
    [(stretch.start_s, stretch.start_time), (stretch.end_s, stretch.end_time)]
        .map(|(elapsed, time)| time.map_or_else(|| clock(elapsed), local_time))
}

fn video_lines(video: &VideoReport, with_source: bool) -> Vec<String> {
    let name = if with_source { format!("{}: {}", video.source, video.name) } else { video.name.clone() };
    let strip: String =
        video.strip.iter().map(|p| BARS[((p * BARS.len() as f64) as usize).min(BARS.len() - 1)]).collect();
    let mut lines = vec![
        format!(
            "{}  ({}, {} of {} seen)",
            printable(&name),
            clock(video.duration_s),
            video.frames_seen.0,
            video.frames
        ),
        format!("  {strip}"),
    ];
    if let Some(time) = unjudged_time(video) {
        lines.push(format!("  not judged: {time}, which is unlike what the concept was trained on"));
    } else if video.ranges.is_empty() {
        lines.push("  nothing found in the frames seen".to_owned());
    }
    if !video.ranges.is_empty() {
        let rows = video.ranges.iter().map(|Range { stretch, confidence, best_frame }| {
            let [from, to] = ends(*stretch);
            [
                from,
                to,
                format!("{}-{}", stretch.frames.first_frame, stretch.frames.last_frame),
                percent(*confidence),
                best_frame.to_string(),
            ]
        });
        lines.extend(
            grid(["from", "to", "frames", "confidence", "best frame"], rows)
                .lines()
                .map(|line| format!("  {line}")),
        );
    }
    let unseen = video.longest_unseen.map(|unseen| {
        format!("; longest stretch unseen: {} from {}", duration(length(unseen)), ends(unseen)[0])
    });
    lines.push(format!(
        "  expected missed: {}{}",
        duration(video.expected_missed_s),
        unseen.unwrap_or_default()
    ));
    lines.push(String::new());
    lines
}

/// Beside the `frames` that were searched, and their `download`.
pub fn cost(spent: &Spent, frames: FrameCount, download: ByteCount) -> String {
    let share = 100.0 * spent.bytes.0 as f64 / download.0.max(1) as f64;
    let decimals = (1.0 - share.log10()).clamp(0.0, 6.0).ceil() as usize;
    let mut line = format!(
        "Spent {} of {frames} and {}: {share:.decimals$}% of the {download} that a download would cost.",
        spent.frames.0, spent.bytes
    );
    if spent.unconfirmed_bytes.0 > 0 {
        line += &format!(" That includes {} for replies that were lost.", spent.unconfirmed_bytes);
    }
    if spent.earlier_bytes.0 > 0 {
        line += &format!(" Earlier runs of this search spent {} of it.", spent.earlier_bytes);
    }
    if spent.storage_bytes.0 > 0 {
        line += &format!(" Apart from that, {} was read from object storage.", spent.storage_bytes);
    }
    if spent.reused_frames.0 > 0 {
        line += &format!(" {} came free from the store.", spent.reused_frames);
    }
    line
}
