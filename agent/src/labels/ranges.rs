//! Labels as a table of ranges: a row for each time that a concept is in view.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use anyhow::{bail, ensure};

use super::extents::{self, Extents};
use super::names::{folded, videos_of};
use super::sheet::{Cell, Sheet};
use crate::footage::Video;

const VIDEO: &[&str] = &["video", "camera", "file", "filename", "file_name", "clip"];
const CONCEPT: &[&str] = &["concept", "label", "class", "object", "category"];

/// For each video, each frame's label. A video without a row for the concept never shows it.
pub fn read(path: &Path, concept: &str, videos: &[Video]) -> anyhow::Result<Vec<Vec<bool>>> {
    let sheet = Sheet::read(path, VIDEO)?;
    let (names, concepts) = (sheet.required(VIDEO)?, sheet.column(CONCEPT)?);
    let known = [VIDEO, &extents::TITLES.as_flattened().concat()].concat();
    if let Some(other) = sheet.titles().find(|title| concepts.is_none() && !known.contains(title)) {
        bail!("it has no `concept` column; give `{other}` that name if it is one, or else add one");
    }
    let wanted = rows_of(concept, concepts.as_deref(), &names)?;
    let is_near_miss = |other: &String| *other != plain(concept) && other.contains(&plain(concept));
    if let Some(other) = concepts.iter().flatten().map(|cell| plain(cell.text)).find(is_near_miss) {
        tracing::info!("Rows for {other:?} do not count as {concept:?}.");
    }
    let (of_rows, extents) = (videos_of(&names, videos)?, Extents::new(&sheet)?);

    let mut labels: Vec<Vec<bool>> =
        videos.iter().map(|video| vec![false; video.frames().0 as usize]).collect();
    for (row, video) in wanted.into_iter().filter_map(|row| Some((row, of_rows[row]?))) {
        let frames = extents.frames(row, &videos[video])?;
        labels[video][frames.start as usize..frames.end as usize].fill(true);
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
    if let Some(dirty) = concepts.unwrap_or_default().iter().find(|it| it.text.contains(char::is_control)) {
        return Err(dirty.error("has a control character"));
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
