//! Traces: `video,frame,label,score` for every frame, so that a policy can be tried without any video.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, ensure};
use framesift_belief::Score;
use framesift_belief::fit::Labelled;
use framesift_proto::Seconds;

use super::numbers;
use super::sheet::{Cell, Sheet};

/// A trace has no clock. Any interval does, as long as fitting and testing share it.
const INTERVAL: Seconds = Seconds(1.0);

/// Videos come in the order in which they first appear.
pub fn read(path: &Path) -> anyhow::Result<Vec<Labelled>> {
    parse(path).with_context(|| path.display().to_string())
}

fn parse(path: &Path) -> anyhow::Result<Vec<Labelled>> {
    let sheet = Sheet::read(path, &["video"])?;
    let [names, frames, labels, scores] =
        ["video", "frame", "label", "score"].map(|name| sheet.required(&[name]));
    let (names, frames, labels, scores) = (names?, frames?, labels?, numbers::decimals(&scores?)?);
    ensure!(!names.is_empty(), "it has no rows below its header");

    let (mut order, mut rows, bare) = (HashMap::new(), Vec::new(), numbers::any_bare(&frames));
    for (row, name) in names.iter().enumerate() {
        let next = order.len();
        rows.push((*order.entry(name.text).or_insert(next), numbers::whole(frames[row], bare)?, row));
    }
    let numbers: Vec<u64> = rows.iter().map(|(_, frame, _)| *frame).collect();
    let counts_on = |row: usize| row > 0 && numbers.get(row).copied() == numbers[row - 1].checked_add(1);
    rows.sort_unstable();
    let of_video =
        |rows: &[(usize, u64, usize)]| {
            // A slip in a video's first or last row leaves no hole in it.
            if let [(.., row)] = *rows
                && (counts_on(row) || counts_on(row + 1))
            {
                return Err(names[row]
                    .error("has one frame, numbered as part of the video beside it; is it misspelt?"));
            }
            if let Some([(_, before, _), (.., row)]) =
                rows.windows(2).find(|pair| pair[0].1.checked_add(1) != Some(pair[1].1))
            {
                return Err(frames[*row]
                    .error(format_args!("follows frame {before}; a trace needs every frame once")));
            }
            let frames = rows.iter().map(|&(.., row)| Ok((label(labels[row])?, Score(scores[row]))));
            Ok(Labelled { interval: INTERVAL, frames: frames.collect::<anyhow::Result<_>>()? })
        };
    rows.chunk_by(|one, next| one.0 == next.0).map(of_video).collect()
}

fn label(cell: Cell) -> anyhow::Result<bool> {
    match (cell.text.to_lowercase().as_str(), numbers::whole(cell, false).ok()) {
        ("true" | "yes", _) | (_, Some(1)) => Ok(true),
        ("false" | "no", _) | (_, Some(0)) => Ok(false),
        _ => Err(cell.error("is not 0 or 1")),
    }
}
