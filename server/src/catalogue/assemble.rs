//! Makes videos of the files: a camera's segments together, and every other file by itself.

use std::collections::BTreeMap;
use std::sync::Arc;

use framesift_proto::Version;

use super::Entry;
use super::placing::{self, Candidate, Micros};
use super::scan::{Known, Scanner};
use super::video::{Segment, Video};
use crate::storage::paths;

pub async fn assemble(scanner: &mut Scanner) -> anyhow::Result<BTreeMap<String, Entry>> {
    let Scanner { root, storage, index, known, is_holding_back, .. } = scanner;
    // Pictures of another shape would be squeezed, so they make a camera of their own.
    let mut cameras: BTreeMap<Box<str>, BTreeMap<u32, Vec<&mut Known>>> = BTreeMap::new();
    let mut alone = Vec::new();
    for known in known.values_mut() {
        match (&known.named, &known.file.outcome) {
            (Some(named), Ok(facts)) if known.file.source.path != *root => {
                let aspect =
                    (20.0 * f64::from(facts.size.width) / f64::from(facts.size.height)).round() as u32;
                cameras.entry(named.camera.clone()).or_default().entry(aspect).or_default().push(known);
            }
            _ => alone.push(known),
        }
    }

    let mut entries = BTreeMap::new();
    for (camera, shapes) in cameras {
        let has_many_shapes = shapes.len() > 1;
        for (aspect, mut files) in shapes {
            if files.len() == 1 && !files[0].named.as_ref().is_some_and(|named| named.is_recorders) {
                alone.append(&mut files);
                continue;
            }
            files.sort_by_cached_key(|known| candidate(known).map(|candidate| candidate.named));
            if let Some(settled) = files.array_windows().position(|[before, file]| is_early(before, file)) {
                files.truncate(settled + 1);
                *is_holding_back = true;
            }
            let key = format!("{}/{camera}/{aspect}", paths::text(root));
            let mut placing = index.start_placing().await?;
            let before = placing.camera(&key).await?;
            if let Some((epoch, _)) = before {
                // Another process may have placed these.
                let unplaced =
                    files.iter_mut().filter(|known| known.placement.is_none_or(|it| it.epoch != epoch));
                let mut unplaced: BTreeMap<_, _> =
                    unplaced.map(|known| (known.file.source.path.clone(), known)).collect();
                for (file, placement) in
                    placing.look_up(storage, &Vec::from_iter(unplaced.keys().cloned())).await?
                {
                    if let Some(known) =
                        unplaced.get_mut(&file.source.path).filter(|known| known.file.is_version_of(&file))
                    {
                        known.placement = placement;
                    }
                }
            }
            let candidates: Vec<_> = files.iter().filter_map(|known| candidate(known)).collect();
            let carried_on = before.and_then(|(epoch, frontier)| {
                let (placements, is_stable) = placing::place(&candidates, epoch, frontier);
                is_stable.then_some((epoch, frontier, placements))
            });
            let (epoch, frontier, placements) = carried_on.unwrap_or_else(|| {
                let epoch = rand::random();
                (epoch, Micros::MIN, placing::place(&candidates, epoch, Micros::MIN).0)
            });

            let (mut segments, mut moved) = (Vec::new(), Vec::new());
            for (known, placement) in files.into_iter().zip(placements) {
                if std::mem::replace(&mut known.placement, placement) != placement {
                    moved.push((known.file.source.path.clone(), placement));
                }
                match placement {
                    Some(placement) => segments.push(Segment::new(known.file.clone(), placement)),
                    None => alone.push(known),
                }
            }
            let after = (epoch, segments.last().map_or(frontier, |last| frontier.max(last.end())));
            if !moved.is_empty() || before != Some(after) {
                placing.finish(&key, after, &moved).await?;
            }
            let name = if has_many_shapes {
                format!("{camera} ({:.2}:1)", f64::from(aspect) / 20.0)
            } else {
                camera.to_string()
            };
            entries.insert(
                name.clone(),
                Ok(Arc::new(Video::of_camera(name, Version::of(&epoch.to_le_bytes()), segments))),
            );
        }
    }

    for Known { file, named, .. } in alone {
        let name = paths::name(root, &file.source.path);
        let entry = match &file.outcome {
            Ok(facts) => Ok(Arc::new(Video::of_file(
                name.clone(),
                file.clone(),
                named.as_ref().map(|named| named.start(facts.timeline.end())),
            ))),
            Err(reason) if file.source.path == *root || paths::has_video_extension(&file.source.path) => {
                Err(reason.clone())
            }
            Err(_) => continue,
        };
        entries.insert(name, entry);
    }
    Ok(entries)
}

/// Whether the gap before a file may yet be filled. Once the file is placed, that would cost the camera its version.
fn is_early(before: &Known, file: &Known) -> bool {
    file.placement.is_none()
        && file.named.as_ref().is_some_and(|named| named.is_settling(jiff::Timestamp::now()))
        && candidate(file).zip(candidate(before)).is_some_and(|(file, before)| file.leaves_gap_after(&before))
}

fn candidate(known: &Known) -> Option<Candidate> {
    let (named, facts) = known.named.as_ref().zip(known.file.outcome.as_ref().ok())?;
    Some(Candidate {
        named: named.start(facts.timeline.end()).as_microsecond(),
        is_precise: named.is_precise,
        duration: facts.timeline.end(),
        known: known.placement,
    })
}
