//! Labels as a table of ranges: a row for each time that a concept is in view.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;
use std::path::Path;

use anyhow::{bail, ensure};
use unicode_normalization::UnicodeNormalization;

use super::sheet::{Cell, Sheet};
use super::{numbers, times};
use crate::footage::Video;
use crate::moment::Moment;

const VIDEO: &[&str] = &["video", "camera", "file", "filename", "file_name", "clip"];
const CONCEPT: &[&str] = &["concept", "label", "class", "object", "category"];
const FRAMES: [&[&str]; 2] = [&["first_frame", "start_frame"], &["last_frame", "end_frame"]];
const TIMES: [&[&str]; 2] = [
    &["start_time", "start_s", "start_seconds", "start", "from"],
    &["end_time", "end_s", "end_seconds", "end", "to"],
];

/// For each video, each frame's label. A video without a row for the concept never shows it.
pub fn read(path: &Path, concept: &str, videos: &[Video]) -> anyhow::Result<Vec<Vec<bool>>> {
    let sheet = Sheet::read(path, VIDEO)?;
    let (names, concepts) = (sheet.required(VIDEO)?, sheet.column(CONCEPT)?);
    let known = [VIDEO, FRAMES[0], FRAMES[1], TIMES[0], TIMES[1]].concat();
    if let Some(other) = sheet.titles().find(|title| concepts.is_none() && !known.contains(title)) {
        bail!("it has no `concept` column; give `{other}` that name if it is one, or else add one");
    }
    let wanted = rows_of(concept, concepts.as_deref(), &names)?;
    let of_rows = videos_of(&names, videos)?;

    let mut labels: Vec<Vec<bool>> =
        videos.iter().map(|video| vec![false; video.frames().0 as usize]).collect();
    let rows: Vec<(usize, usize)> = wanted.into_iter().filter_map(|row| Some((row, of_rows[row]?))).collect();
    for ((_, video), frames) in rows.iter().zip(ranges(&sheet, &rows, videos)?) {
        labels[*video][frames.start as usize..frames.end as usize].fill(true);
    }
    Ok(labels)
}

/// Those that it has rows for, as each is first spelt, or else `only` that one.
pub fn concepts(path: &Path, only: Option<&str>) -> anyhow::Result<Vec<String>> {
    let sheet = Sheet::read(path, VIDEO)?;
    let (names, mut known) = (sheet.required(VIDEO)?, HashSet::new());
    if let Some(only) = only {
        return rows_of(only, sheet.column(CONCEPT)?.as_deref(), &names).map(|_| vec![only.to_owned()]);
    }
    let cells = sheet.required(CONCEPT)?;
    rows_of(cells.first().map_or("", |cell| cell.text), Some(&cells), &names)?;
    Ok(cells.iter().filter(|cell| known.insert(plain(cell.text))).map(|cell| cell.text.to_owned()).collect())
}

/// The same for any letter case, and however an accent was encoded.
fn folded(text: &str) -> String {
    text.nfkc().collect::<String>().to_lowercase()
}

/// So that `A car.` finds the rows of `car`.
fn plain(concept: &str) -> String {
    let concept =
        folded(concept).trim_end_matches(['.', ',', ';']).split_whitespace().collect::<Vec<_>>().join(" ");
    ["a ", "an ", "the "]
        .iter()
        .find_map(|article| concept.strip_prefix(article))
        .unwrap_or(&concept)
        .to_owned()
}

fn rows_of(concept: &str, concepts: Option<&[Cell]>, names: &[Cell]) -> anyhow::Result<Vec<usize>> {
    ensure!(!names.is_empty(), "it has no rows below its header");
    if let Some(empty) = names.iter().chain(concepts.unwrap_or_default()).find(|cell| cell.text.is_empty()) {
        return Err(empty.error("is empty"));
    }
    let Some(concepts) = concepts else { return Ok((0..names.len()).collect()) };
    let wanted = plain(concept);
    let rows: Vec<usize> = (0..names.len()).filter(|row| plain(concepts[*row].text) == wanted).collect();
    let known: BTreeSet<_> = concepts.iter().map(|cell| plain(cell.text)).collect();
    ensure!(
        !rows.is_empty(),
        "it has no row for {concept:?}, only for {:?}",
        known.iter().take(20).collect::<Vec<_>>()
    );
    Ok(rows)
}

/// The video that each row names, if it is among these.
fn videos_of(names: &[Cell], videos: &[Video]) -> anyhow::Result<Vec<Option<usize>>> {
    let parts = |name: &str| -> Vec<String> {
        folded(name).split(['/', '\\']).filter(|part| !["", "."].contains(part)).map(str::to_owned).collect()
    };
    // Each video under its file's name, and under that without its extension.
    let mut by_file: HashMap<String, Vec<(usize, Vec<String>)>> = HashMap::new();
    for (at, video) in videos.iter().enumerate() {
        let mut folders = parts(&video.info.name);
        let file = folders.pop().unwrap_or_default();
        for name in file.rsplit_once('.').map(|(stem, _)| stem).into_iter().chain([file.as_str()]) {
            by_file.entry(name.to_owned()).or_default().push((at, folders.clone()));
        }
    }
    let exact: HashMap<&str, usize> =
        videos.iter().enumerate().map(|(at, video)| (video.info.name.as_str(), at)).collect();
    let mut named_as: HashMap<usize, Vec<String>> = HashMap::new();
    let mut found = Vec::new();
    for cell in names {
        let mut folders = parts(cell.text);
        let namesakes = folders.pop().and_then(|file| by_file.get(&file)).into_iter().flatten();
        // The row or the source may leave out leading folders, but they may not name different ones.
        let fitting = namesakes
            .filter(|(_, own)| own.ends_with(&folders) || folders.ends_with(own))
            .map(|(video, _)| *video);
        found.push(match exact.get(cell.text).map_or_else(|| fitting.collect(), |video| vec![*video])[..] {
            [] => None,
            [video] => {
                let earlier = named_as.entry(video).or_insert_with(|| folders.clone());
                if !earlier.ends_with(&folders) && !folders.ends_with(earlier) {
                    return Err(cell.error(format_args!(
                        "and a row in another folder could both be the source's {:?}",
                        videos[video].info.name
                    )));
                }
                Some(video)
            }
            _ => return Err(cell.error("could be more than one of the videos")),
        });
    }

    let unnamed: Vec<_> = (0..videos.len())
        .filter(|video| !named_as.contains_key(video))
        .map(|video| &videos[video].info.name)
        .collect();
    match (unnamed.first(), names.iter().zip(&found).find(|(_, video)| video.is_none())) {
        // Likely a misspelling, which would turn a video's events into negative examples.
        (Some(name), Some((cell, _))) => {
            return Err(cell.error(format_args!("is not among the videos, while {name:?} has no row")));
        }
        (Some(name), None) => {
            tracing::info!("Videos without any row count as empty: {name:?} and {} more.", unnamed.len() - 1)
        }
        (None, _) => {}
    }
    Ok(found)
}

/// The frames of each of these rows, in its video.
fn ranges(sheet: &Sheet, rows: &[(usize, usize)], videos: &[Video]) -> anyhow::Result<Vec<Range<u64>>> {
    // A camera's frame numbers shift when its oldest files go, so clock times come first.
    let by_clock = sheet
        .column(&TIMES[0][..1])?
        .is_some_and(|times| rows.iter().all(|(row, _)| !times[*row].text.is_empty()));
    let by_frame = !by_clock && sheet.column(FRAMES[0])?.is_some();
    if !by_frame && sheet.column(TIMES[0])?.is_none() {
        bail!(
            "it needs the columns first_frame and last_frame, start_s and end_s, or start_time and end_time"
        );
    }
    let [starts, ends] = if by_frame { FRAMES } else { TIMES }.map(|names| sheet.required(names));
    let (starts, ends) = (starts?, ends?);
    let moments = if by_frame { Vec::new() } else { times::read(&[&starts[..], &ends[..]].concat())? };

    let bare = numbers::any_bare(&starts) || numbers::any_bare(&ends);
    let range =
        |&(row, video): &(usize, usize)| {
            let Video { info, timeline, first_frame, .. } = &videos[video];
            let (start, end) = (starts[row], ends[row]);
            if by_frame {
                let (first, last) = (numbers::whole(start, bare)?, numbers::whole(end, bare)?);
                let searched = |number: u64| number.saturating_sub(first_frame.0).min(timeline.frames().0);
                return match last {
                    _ if last < first => Err(end.error("is before the first")),
                    _ if last >= info.frames.0 => Err(end.error(format_args!(
                        "is past the end: {:?} has frames 0 to {}",
                        info.name,
                        info.frames.0 - 1
                    ))),
                    _ => Ok(searched(first)..searched(last + 1)),
                };
            }
            let from = moments[row].in_video(info).map_err(|why| start.error(why))?;
            let to = moments[starts.len() + row].in_video(info).map_err(|why| end.error(why))?;
            // A recorder deletes old footage, so a clock time may lie outside it.
            let is_outside = from.0 < 0.0 || from >= info.duration_s;
            match to {
                _ if to <= from => Err(end.error("is not after the start")),
                _ if is_outside && !matches!(moments[row], Moment::Clock(_)) => Err(start
                    .error(format_args!("is outside {:?}, which lasts {} s", info.name, info.duration_s.0))),
                _ => Ok(timeline.first_from(from).0..timeline.first_from(to).0),
            }
        };
    rows.iter().map(range).collect()
}
