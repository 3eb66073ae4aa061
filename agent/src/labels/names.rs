//! Which video a row of the labels names.

use std::collections::HashMap;

use unicode_normalization::UnicodeNormalization;

use super::sheet::Cell;
use crate::footage::Video;
use crate::report::first_of;

/// The same for any letter case, and however an accent was encoded.
pub fn folded(text: &str) -> String {
    text.nfkc().collect::<String>().to_lowercase()
}

/// The video that each row names, if it is among these.
pub fn videos_of(names: &[Cell], videos: &[Video]) -> anyhow::Result<Vec<Option<usize>>> {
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
        (Some(name), None) => tracing::warn!(
            "Videos without any row count as never showing it: {}. --video leaves out any that are not labelled.",
            first_of(name, unnamed.len())
        ),
        (None, Some((cell, _))) => {
            tracing::info!("Rows for other videos are left out, such as those for {:?}.", cell.text)
        }
        (None, None) => {}
    }
    Ok(found)
}
