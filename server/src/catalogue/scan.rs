//! Brings what is known about the files up to date. Only those that are new or changed are read.

use std::collections::{BTreeMap, HashSet};
use std::num::NonZero;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

use super::index::{Facts, File, Index};
use super::naming::{Named, Naming};
use super::placing::Placement;
use super::stills::{self, Still};
use super::walk::{self, Stamp};
use crate::clip::{Clip, Deadline};
use crate::quarantine::Quarantine;

/// Reading a file may take this long, and as long again for each `BYTES_PER_DEADLINE`.
const DEADLINE: Duration = Duration::from_secs(60);
const BYTES_PER_DEADLINE: u64 = 10_000_000;
/// Files that keep growing are read for no more than about a tenth of the time.
const REREADING_DUTY: u32 = 10;
const SLOW_READING: Duration = Duration::from_millis(250);
/// What has been read is saved in batches of this many files, or after this long.
const BATCH: usize = 500;
const BATCH_TIME: Duration = Duration::from_secs(5);

pub struct Known {
    pub file: Arc<File>,
    pub named: Option<Named>,
    pub placement: Option<Placement>,
}

pub struct Scanner {
    pub root: Arc<Path>,
    pub index: Index,
    pub known: BTreeMap<Arc<Path>, Known>,
    naming: Naming,
    quarantine: Arc<Quarantine>,
    stop: CancellationToken,
    /// Files that have only grown are not read again before this.
    rest_until: Instant,
}

/// What a scan finds besides video files.
pub struct Scan {
    pub stills: Vec<Still>,
    /// Names, and why they could not be looked at.
    pub unreadable: Vec<(String, String)>,
    pub files_changed: bool,
    /// Without the reading of files.
    pub took: Duration,
}

impl Scanner {
    pub async fn new(
        root: &Path,
        naming: Naming,
        index: Index,
        quarantine: Arc<Quarantine>,
        stop: CancellationToken,
    ) -> anyhow::Result<Self> {
        let mut known = BTreeMap::new();
        let keep = |mut file: File, placement| {
            if !quarantine.is_empty() && quarantine.holds(&file.identity()) {
                file.outcome = Err(CRASHED.to_owned());
            }
            known.insert(file.path.clone(), Known { file: Arc::new(file), named: None, placement });
        };
        index.load(root, keep).await?;
        Ok(Self { root: root.into(), index, known, naming, quarantine, stop, rest_until: Instant::now() })
    }

    pub async fn scan(mut self, is_first: bool) -> anyhow::Result<(Self, Scan)> {
        let (mut scanner, mut scan, unread, gone) = spawn_blocking(move || {
            let (scan, unread, gone) = self.compare(is_first);
            (self, scan, unread, gone)
        })
        .await?;
        scan.files_changed = is_first || !unread.is_empty() || !gone.is_empty();
        if !gone.is_empty() {
            scanner.index.forget(&gone).await?;
        }
        if unread.len() > BATCH {
            tracing::info!("indexing {} files", unread.len());
        }
        scanner.read(unread).await?;
        Ok((scanner, scan))
    }

    /// Walks the folder. Also returns the files that must be read, and those that are gone. It blocks.
    fn compare(&mut self, is_first: bool) -> (Scan, Vec<Unread>, Vec<Arc<Path>>) {
        let started = Instant::now();
        let (mut stills, mut unreadable, mut unread, mut present) =
            (Vec::new(), Vec::new(), Vec::new(), HashSet::new());
        let below = walk::text(if self.root.is_file() {
            self.root.parent().unwrap_or(&self.root)
        } else {
            &self.root
        })
        .len();
        for (path, found) in walk::walk(&self.root) {
            let name = |written| self.naming.read(&walk::text(&path), below, written);
            match (found, self.known.get_mut(path.as_path())) {
                (Err(reason), _) => unreadable.push((path, reason)),
                (Ok(found), _) if stills::is_jpeg(&path) => stills.push(Still { path, stamp: found.stamp }),
                (Ok(found), known) => {
                    let resting = |known: &Known| {
                        started < self.rest_until && found.stamp.bytes > known.file.stamp.bytes
                    };
                    present.extend(known.as_ref().map(|known| known.file.path.clone()));
                    match known.filter(|known| known.file.stamp == found.stamp || resting(known)) {
                        Some(known) if is_first => known.named = name(found.written),
                        Some(_) => {}
                        None => unread.push(Unread {
                            named: name(found.written),
                            path: path.into(),
                            stamp: found.stamp,
                        }),
                    }
                }
            }
        }
        // A folder that fails for a moment must not cost the places of all its files.
        let is_hidden = |path: &Path| {
            unreadable
                .iter()
                .any(|(folder, _)| path != folder && path.starts_with(folder) && !folder.is_symlink())
        };
        let gone = self
            .known
            .extract_if(.., |path, _| !present.contains(path) && !is_hidden(path))
            .map(|(path, _)| path)
            .collect();
        let unreadable =
            unreadable.into_iter().map(|(path, reason)| (walk::name(&self.root, &path), reason)).collect();
        (Scan { stills, unreadable, files_changed: false, took: started.elapsed() }, unread, gone)
    }

    async fn read(&mut self, unread: Vec<Unread>) -> anyhow::Result<()> {
        let (quarantine, stop) = (self.quarantine.clone(), self.stop.clone());
        let readings = stream::iter(unread).take_until(stop.clone().cancelled_owned()).map(move |unread| {
            let (quarantine, stop) = (quarantine.clone(), stop.clone());
            spawn_blocking(move || unread.read(&quarantine, stop))
        });
        let mut readings = std::pin::pin!(
            readings.buffer_unordered(std::thread::available_parallelism().map_or(1, NonZero::get))
        );
        let (mut batch, mut saved_at, mut rereading) = (Vec::new(), Instant::now(), Duration::ZERO);
        while let Some(Reading { unread: Unread { path, stamp, named }, clip, took }) =
            readings.try_next().await?
        {
            let before = self
                .known
                .get(&path)
                .and_then(|known| Some((known.file.outcome.as_ref().ok()?, known.placement)));
            let mut inherited = None;
            if let (Some((facts, placement)), Ok(clip)) = (before, &clip) {
                let is_longer =
                    self.known.get(&path).is_some_and(|known| stamp.bytes > known.file.stamp.bytes);
                let only_grew = clip.content == facts.content
                    || is_longer
                        && self
                            .index
                            .clip(&path, facts)
                            .await
                            .is_ok_and(|earlier| clip.extends(&earlier, named.is_some()));
                rereading += if is_longer { took } else { Duration::ZERO };
                inherited = only_grew.then(|| (facts.version.clone(), placement));
            }
            let (version, placement) = inherited.unzip();
            let outcome = clip.as_ref().map(|clip| {
                Facts::of(clip, version.unwrap_or_else(|| clip.content.clone()), named.is_some())
            });
            let file = Arc::new(File {
                outcome: outcome.map_err(|(reason, _)| reason.clone()),
                path: path.clone(),
                stamp,
            });
            if clip.as_ref().err().is_none_or(|(_, is_final)| *is_final) {
                batch.push((file.clone(), clip.ok(), placement.flatten()));
            }
            self.known.insert(path, Known { file, named, placement: placement.flatten() });
            if batch.len() == BATCH || saved_at.elapsed() > BATCH_TIME {
                self.index.save(&std::mem::take(&mut batch)).await?;
                saved_at = Instant::now();
            }
        }
        if rereading > SLOW_READING {
            self.rest_until = Instant::now() + rereading * REREADING_DUTY;
        }
        if batch.is_empty() { Ok(()) } else { self.index.save(&batch).await }
    }
}

const CRASHED: &str = "it has crashed the decoder, and is left alone until it changes";

struct Unread {
    path: Arc<Path>,
    stamp: Stamp,
    named: Option<Named>,
}

struct Reading {
    unread: Unread,
    /// A failure also says whether it is worth remembering past a restart.
    clip: Result<Clip, (String, bool)>,
    took: Duration,
}

impl Unread {
    fn read(self, quarantine: &Quarantine, stop: CancellationToken) -> Reading {
        let (started, identity) = (Instant::now(), self.stamp.identity(&self.path));
        let deadline = Deadline {
            at: started + DEADLINE.mul_f64(1.0 + self.stamp.bytes as f64 / BYTES_PER_DEADLINE as f64),
            stop,
        };
        let clip = if quarantine.holds(&identity) {
            Err((CRASHED.to_owned(), false))
        } else {
            let indexed = quarantine.watching(&identity, || crate::decode::index(&self.path, &deadline));
            indexed.map_err(|error| (error.to_string(), error.is_final()))
        };
        Reading { unread: self, clip, took: started.elapsed() }
    }
}
