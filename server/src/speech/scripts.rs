//! Which files may hold a video's subtitles.

use std::collections::HashMap;
use std::io::Read;
use std::sync::Arc;

use super::lines::{self, Line};
use crate::catalogue::{Snapshot, Video};
use crate::quarantine::Quarantine;
use crate::storage::{Source, paths};

const MAX_SIDECAR_BYTES: u64 = 20_000_000;
/// A video of more files than this is a recorder's, which embeds no speech, and is not opened to make sure.
const MOST_OPENED: usize = 200;

/// A file that may hold subtitles.
#[derive(Clone)]
pub struct Script {
    pub source: Source,
    pub is_sidecar: bool,
    /// Their video, and which of its files they are timed from.
    pub video: Arc<Video>,
    pub file: usize,
}

impl Script {
    pub fn all(footage: &Snapshot) -> Vec<Self> {
        let mut sidecars: HashMap<String, Vec<&Source>> = HashMap::new();
        for sidecar in &footage.sidecars {
            owners(&paths::text(&sidecar.path.with_extension("")).to_lowercase())
                .for_each(|owner| sidecars.entry(owner.to_owned()).or_default().push(sidecar));
        }
        // A sidecar goes with the longest name that it could be for.
        let (mut scripts, mut claims) = (Vec::new(), Vec::new());
        for video in footage.by_name.values().flatten() {
            let is_opened = video.files().len() <= MOST_OPENED;
            for (file, source) in video.files().enumerate().take_while(|_| is_opened || !sidecars.is_empty())
            {
                let script = |source: &Source, is_sidecar| Self {
                    source: source.clone(),
                    is_sidecar,
                    video: video.clone(),
                    file,
                };
                scripts.extend(is_opened.then(|| script(source, false)));
                for name in [source.path.with_extension(""), source.path.to_path_buf()]
                    .map(|it| paths::text(&it).to_lowercase())
                {
                    claims.extend(
                        sidecars.get(&name).into_iter().flatten().map(|it| (name.len(), script(it, true))),
                    );
                }
            }
        }
        claims.sort_by(|one, other| (&one.1.source.path, other.0).cmp(&(&other.1.source.path, one.0)));
        let best = claims.chunk_by(|one, next| one.1.source.path == next.1.source.path);
        scripts.extend(
            best.flat_map(|all| all.iter().take_while(|claim| claim.0 == all[0].0))
                .map(|claim| claim.1.clone()),
        );
        scripts
    }

    /// It blocks.
    pub fn read(&self, quarantine: &Quarantine) -> anyhow::Result<Vec<Line>> {
        if !self.is_sidecar {
            return Ok(
                quarantine.watching(&self.source.identity(), || crate::decode::subtitles(&self.source))?
            );
        }
        anyhow::ensure!(
            self.source.stamp.bytes <= MAX_SIDECAR_BYTES,
            "it is over {} MB",
            MAX_SIDECAR_BYTES / 1_000_000
        );
        let mut bytes = Vec::new();
        self.source.open_unchanged()?.read_to_end(&mut bytes)?;
        lines::parse(&bytes).map_err(anyhow::Error::msg)
    }
}

/// The names that a sidecar could be for: `talk.en.forced`, `talk.en` and `talk`.
fn owners(stem: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(stem), |name| {
        let (shorter, tag) = name.rsplit_once('.')?;
        (tag.starts_with(char::is_alphabetic) && !tag.contains('/')).then_some(shorter)
    })
}
