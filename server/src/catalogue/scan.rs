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
use crate::frame_table::{Deadline, DecodeError, FrameTable};
use crate::quarantine::Quarantine;
use crate::storage::{Source, Storage, StorageError, paths};

/// Reading a file may take this long, and as long again for each `BYTES_PER_DEADLINE`.
const DEADLINE: Duration = Duration::from_secs(60);
const BYTES_PER_DEADLINE: u64 = 10_000_000;
/// Files that keep growing are read for no more than about a tenth of the time.
const REREADING_DUTY: u32 = 10;
const SLOW_READING: Duration = Duration::from_millis(250);
/// What has been read is saved in batches of this many files, or after this long.
const BATCH: usize = 500;
const BATCH_TIME: Duration = Duration::from_secs(5);
/// Reading an object is mostly waiting.
const OBJECTS_AT_ONCE: usize = 16;

pub struct Known {
    pub file: Arc<File>,
    pub named: Option<Named>,
    pub placement: Option<Placement>,
}

pub struct Scanner {
    pub root: Arc<Path>,
    pub storage: Storage,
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
        (storage, root): (&Storage, &Path),
        naming: Naming,
        index: Index,
        quarantine: Arc<Quarantine>,
        stop: CancellationToken,
    ) -> anyhow::Result<Self> {
        let (known, rest_until) = (BTreeMap::new(), Instant::now());
        let mut scanner = Self {
            root: root.into(),
            storage: storage.clone(),
            index: index.clone(),
            known,
            naming,
            quarantine,
            stop,
            rest_until,
        };
        index.load(storage, root, |file, placement| _ = scanner.adopt(file, placement)).await?;
        Ok(scanner)
    }

    fn adopt(&mut self, mut file: File, placement: Option<Placement>) -> &mut Known {
        if !self.quarantine.is_empty() && self.quarantine.holds(&file.source.identity()) {
            file.outcome = Err(CRASHED.to_owned());
        }
        let path = file.source.path.clone();
        let known = Known {
            file: Arc::new(file),
            named: self.known.remove(&path).and_then(|it| it.named),
            placement,
        };
        self.known.entry(path).or_insert(known)
    }

    pub async fn scan(mut self, is_first: bool) -> anyhow::Result<(Self, Scan)> {
        let (mut scanner, compared) = spawn_blocking(move || {
            let compared = self.compare(is_first);
            (self, compared)
        })
        .await?;
        let Compared { mut scan, mut unread, gone } = compared?;
        scan.files_changed = is_first || !unread.is_empty() || !gone.is_empty();
        if !gone.is_empty() {
            scanner.index.forget(&gone).await?;
        }
        if !is_first {
            unread = scanner.not_read_elsewhere(unread).await?;
        }
        if unread.len() > BATCH {
            tracing::info!("indexing {} files", unread.len());
        }
        scanner.read(unread, &mut scan).await?;
        Ok((scanner, scan))
    }

    /// Takes over what another process knows of these files, and returns those that must still be read.
    async fn not_read_elsewhere(&mut self, mut unread: Vec<Unread>) -> anyhow::Result<Vec<Unread>> {
        let paths: Vec<_> = unread.iter().map(|unread| unread.source.path.clone()).collect();
        for (file, placement) in self.index.look_up(&self.storage, &paths).await? {
            self.adopt(file, placement);
        }
        unread.retain_mut(|Unread { source, named }| {
            let known =
                self.known.get_mut(&source.path).filter(|known| known.file.source.stamp == source.stamp);
            known.map(|known| known.named = named.take()).is_none()
        });
        Ok(unread)
    }

    /// Takes over what another process has saved while this one read a changed file, so that its version follows
    /// from that. Returns whether that is as far on as this reading.
    async fn was_read_meanwhile(&mut self, source: &Source, named: &Option<Named>) -> anyhow::Result<bool> {
        let Some(before) = self.known.get(&source.path).map(|known| known.file.source.stamp) else {
            return Ok(false);
        };
        let saved = self.index.look_up(&self.storage, std::slice::from_ref(&source.path)).await?.pop();
        let Some((file, placement)) =
            saved.filter(|(file, _)| file.source.stamp != before && file.outcome.is_ok())
        else {
            return Ok(false);
        };
        let is_as_far = file.source.stamp == source.stamp
            || file.source.stamp.bytes > source.stamp.bytes.max(before.bytes);
        self.adopt(file, placement).named.clone_from(named);
        Ok(is_as_far)
    }

    /// Lists the files. It blocks.
    fn compare(&mut self, is_first: bool) -> Result<Compared, StorageError> {
        let started = Instant::now();
        let (mut stills, mut unreadable, mut unread, mut present) =
            (Vec::new(), Vec::new(), Vec::new(), HashSet::new());
        let [below_root, below_parent] =
            [&self.root, self.root.parent().unwrap_or(&self.root)].map(|folder| paths::text(folder).len());
        for (path, found) in self.storage.list(&self.root)? {
            let below = if *path == *self.root { below_parent } else { below_root };
            let name = |written| self.naming.read(&paths::text(&path), below, written);
            let source = |stamp| Source { path: path.as_path().into(), stamp, storage: self.storage.clone() };
            match (found, self.known.get_mut(path.as_path())) {
                (Err(reason), _) => unreadable.push((path, reason)),
                (Ok(found), _) if stills::is_jpeg(&path) => stills.push(Still(source(found.stamp))),
                (Ok(found), known) => {
                    let resting = |known: &Known| {
                        started < self.rest_until && found.stamp.bytes > known.file.source.stamp.bytes
                    };
                    present.extend(known.as_ref().map(|known| known.file.source.path.clone()));
                    match known.filter(|known| known.file.source.stamp == found.stamp || resting(known)) {
                        Some(known) if is_first => known.named = name(found.written),
                        Some(_) => {}
                        None => {
                            unread.push(Unread { named: name(found.written), source: source(found.stamp) })
                        }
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
            unreadable.into_iter().map(|(path, reason)| (paths::name(&self.root, &path), reason)).collect();
        Ok(Compared {
            scan: Scan { stills, unreadable, files_changed: false, took: started.elapsed() },
            unread,
            gone,
        })
    }

    async fn read(&mut self, unread: Vec<Unread>, scan: &mut Scan) -> anyhow::Result<()> {
        let (quarantine, stop) = (self.quarantine.clone(), self.stop.clone());
        let readings = stream::iter(unread).take_until(stop.clone().cancelled_owned()).map(move |unread| {
            let (quarantine, stop) = (quarantine.clone(), stop.clone());
            spawn_blocking(move || unread.read(&quarantine, stop))
        });
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        let mut readings = std::pin::pin!(readings.buffer_unordered(if self.storage.is_bucket() {
            OBJECTS_AT_ONCE
        } else {
            cores
        }));
        let (mut batch, mut saved_at, mut rereading) = (Vec::new(), Instant::now(), Duration::ZERO);
        while let Some(Reading { unread: Unread { source, named }, table, took }) =
            readings.try_next().await?
        {
            let (path, stamp) = (source.path.clone(), source.stamp);
            match &table {
                // Leaving the file out would pass for a whole list.
                Err(DecodeError::Storage(error @ StorageError::Failed(_))) => {
                    self.index.save(&batch).await?;
                    return Err(error.clone().into());
                }
                // The next scan tries again.
                Err(DecodeError::Storage(error)) => {
                    scan.unreadable.push((paths::name(&self.root, &path), error.to_string()));
                    continue;
                }
                _ if self.was_read_meanwhile(&source, &named).await? => continue,
                _ => {}
            }
            let before = self
                .known
                .get(&path)
                .and_then(|known| Some((known.file.outcome.as_ref().ok()?, known.placement)));
            let mut inherited = None;
            if let (Some((facts, placement)), Ok(table)) = (before, &table) {
                let is_longer =
                    self.known.get(&path).is_some_and(|known| stamp.bytes > known.file.source.stamp.bytes);
                let only_grew = table.content == facts.content
                    || is_longer
                        && self
                            .index
                            .table(&path, facts)
                            .await
                            .is_ok_and(|earlier| table.extends(&earlier, named.is_some()));
                rereading += if is_longer { took } else { Duration::ZERO };
                inherited = only_grew.then(|| (facts.version.clone(), placement));
            }
            let (version, placement) = inherited.unzip();
            let outcome = table.as_ref().map(|table| {
                Facts::of(table, version.unwrap_or_else(|| table.content.clone()), named.is_some())
            });
            let file = Arc::new(File { outcome: outcome.map_err(ToString::to_string), source });
            if table.as_ref().err().is_none_or(DecodeError::is_final) {
                batch.push((file.clone(), table.ok(), placement.flatten()));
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

struct Compared {
    scan: Scan,
    unread: Vec<Unread>,
    gone: Vec<Arc<Path>>,
}

struct Unread {
    source: Source,
    named: Option<Named>,
}

struct Reading {
    unread: Unread,
    table: Result<FrameTable, DecodeError>,
    took: Duration,
}

impl Unread {
    fn read(self, quarantine: &Quarantine, stop: CancellationToken) -> Reading {
        let (started, identity) = (Instant::now(), self.source.identity());
        let deadline = Deadline {
            at: started + DEADLINE.mul_f64(1.0 + self.source.stamp.bytes as f64 / BYTES_PER_DEADLINE as f64),
            stop,
        };
        let table = if quarantine.holds(&identity) {
            Err(DecodeError::Unsupported(CRASHED.to_owned()))
        } else {
            quarantine.watching(&identity, || crate::decode::index(&self.source, &deadline))
        };
        Reading { unread: self, table, took: started.elapsed() }
    }
}
