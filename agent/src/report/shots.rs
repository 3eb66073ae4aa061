//! The forms in which a ranking is printed.

use std::ops::Range;

use framesift_proto::{FrameIndex, FrameRange};
use serde::Serialize;
use serde_json::json;

use super::{Closing, Row, Stretch, csv, grid, printable, table};
use crate::footage::Video;
use crate::ranking::{Ranked, Ranking};

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Table,
    Json,
    Csv,
    /// A run, for trec_eval
    Trec,
}

#[derive(Serialize)]
struct Shot<'a> {
    video: &'a str,
    source: &'a str,
    #[serde(flatten)]
    stretch: Stretch,
    score: f64,
    /// `None` if no picture of it was seen.
    best_frame: Option<FrameIndex>,
    #[serde(skip_serializing_if = "Option::is_none")]
    said: Option<&'a str>,
}

pub fn render(ranking: &Ranking, topic: &str, format: Format) -> anyhow::Result<String> {
    let shots = ranking.shots.iter().map(|Ranked { video, frames, score, best, said, .. }| {
        let video = &ranking.videos[*video];
        Shot {
            video: &video.info.name,
            source: &video.site.name,
            stretch: stretch(video, frames),
            score: (score * 1e6).round() / 1e6,
            best_frame: best.map(|(frame, _)| video.number_of(frame)),
            said: said.as_deref(),
        }
    });
    let text = |value: Option<String>| value.unwrap_or_default();
    match format {
        Format::Table => {
            let has_many_sources = ranking.has_many_sources();
            let rows = (1_u32..).zip(shots).map(|(rank, shot)| {
                let [from, to] = table::ends(shot.stretch);
                let name = if has_many_sources {
                    format!("{}: {}", shot.source, shot.video)
                } else {
                    shot.video.to_owned()
                };
                let (best, said) = (shot.best_frame.map(|frame| frame.to_string()), shot.said.map(printable));
                [
                    rank.to_string(),
                    printable(&name),
                    from,
                    to,
                    format!("{:.3}", shot.score),
                    text(best),
                    text(said),
                ]
            });
            let grid = grid(["rank", "video", "from", "to", "score", "best frame", "said"], rows);
            Ok(format!("{grid}\n{}\n", closing(ranking)))
        }
        Format::Json => super::json(&json!({
            "topic": topic,
            "trusted": ranking.trusted,
            "why": ranking.why,
            "shots": shots.collect::<Vec<_>>(),
            "all_shots": ranking.all_shots,
            "unseen_shots": ranking.unseen_shots,
            "spent": ranking.spent,
            "skipped": ranking.skipped,
            "unreachable": ranking.unreached,
        })),
        Format::Csv => csv(
            Row::header("score").chain(["said"]),
            shots.map(|Shot { video, source, stretch, score, best_frame, said }| {
                let row = Row { video, source, concept: topic, stretch, score, best_frame };
                row.cells().chain([said.unwrap_or_default().to_owned()])
            }),
        ),
        // trec_eval goes by the scores and breaks ties its own way, so they count down.
        Format::Trec => Ok(String::from_iter(ranking.shots.iter().enumerate().map(|(at, shot)| {
            let (name, score) = (document(ranking, shot.video, &shot.frames), ranking.shots.len() - at);
            format!("{} Q0 {name} {} {score} framesift\n", word(topic), at + 1)
        }))),
    }
}

pub fn closing(ranking: &Ranking) -> Closing {
    let Ranking { videos, trusted, why, shots, all_shots, unseen_shots, .. } = ranking;
    let (frames, download) =
        (videos.iter().map(Video::frames).sum(), videos.iter().map(Video::download).sum());
    Closing {
        found: format!(
            "The best {} of {all_shots} shots, trusting {trusted}: {}.",
            shots.len(),
            printable(why)
        ),
        doubt: match unseen_shots {
            0 => "A picture was seen of every shot.".to_owned(),
            unseen => format!("No picture was seen of {unseen} of the shots."),
        },
        cost: table::cost(&ranking.spent, frames, download),
        unreached: ranking.unreached.clone(),
        skipped: ranking.skipped.clone(),
    }
}

/// What TREC's files call a shot: its video and its start.
pub fn document(ranking: &Ranking, video: usize, frames: &Range<FrameIndex>) -> String {
    let video = &ranking.videos[video];
    let Stretch { start_s, start_time, .. } = stretch(video, frames);
    let source = if ranking.has_many_sources() { format!("{}:", video.site.name) } else { String::new() };
    let start = start_time.map_or_else(|| format!("{:.3}", start_s.0), |time| format!("{time:.3}"));
    word(&format!("{source}{}@{start}", video.info.name))
}

/// Without the white space that parts TREC's columns, which is escaped as in a URL.
pub fn word(text: &str) -> String {
    let escaped = |letter: char| match letter {
        _ if letter != '%' && !letter.is_whitespace() && !letter.is_control() => letter.to_string(),
        _ => letter.to_string().bytes().map(|byte| format!("%{byte:02X}")).collect(),
    };
    text.chars().map(escaped).collect()
}

fn stretch(video: &Video, frames: &Range<FrameIndex>) -> Stretch {
    Stretch::of(video, FrameRange::new(frames.start.0, frames.end.0 - 1))
}
