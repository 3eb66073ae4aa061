use framesift_proto::{ByteCount, FrameCount};

use super::text::{clock, grid, percent, printable};
use super::{Report, VideoReport};
use crate::search::Stopped;

const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

pub fn render(report: &Report) -> String {
    let many_sources = report.videos.iter().any(|video| video.source != report.videos[0].source);
    let mut lines: Vec<String> =
        report.videos.iter().flat_map(|video| video_lines(video, many_sources)).collect();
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
    lines.push(format!(
        "{found} found for \"{}\". The search stopped because {why}.",
        printable(&report.question)
    ));
    lines.push(cost(report));
    lines.join("\n") + "\n"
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
    if video.ranges.is_empty() {
        lines.push("  nothing found".to_owned());
    } else {
        let rows = video.ranges.iter().map(|range| {
            let frames = format!("{}-{}", range.frames.first_frame, range.frames.last_frame);
            [
                clock(range.start_s),
                clock(range.end_s),
                frames,
                percent(range.confidence),
                range.best_frame.to_string(),
            ]
        });
        lines.extend(
            grid(["from", "to", "frames", "confidence", "best frame"], rows)
                .lines()
                .map(|line| format!("  {line}")),
        );
    }
    lines.push(String::new());
    lines
}

fn cost(Report { spent, videos, .. }: &Report) -> String {
    let (frames, download): (FrameCount, ByteCount) =
        (videos.iter().map(|video| video.frames).sum(), videos.iter().map(|video| video.bytes).sum());
    let share = 100.0 * spent.bytes.0 as f64 / download.0.max(1) as f64;
    let decimals = (1.0 - share.log10()).clamp(0.0, 6.0).ceil() as usize;
    let mut line = format!(
        "Spent {} of {frames} and {}: {share:.decimals$}% of the {download} that a download would cost.",
        spent.frames.0, spent.bytes
    );
    if spent.unconfirmed_bytes.0 > 0 {
        line += &format!(" That includes {} for replies that were lost.", spent.unconfirmed_bytes);
    }
    if spent.reused_frames.0 > 0 {
        line += &format!(" {} came free from the store.", spent.reused_frames);
    }
    line
}
