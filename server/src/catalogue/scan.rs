//! Brings what is known about the files up to date. Only those that are new or changed are read.

mod intake;

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

use super::index::{File, Index};
use super::naming::{Named, Naming};
use super::placing::Placement;
use super::stills::{self, Still};
use crate::quarantine::Quarantine;
use crate::storage::{Source, Storage, StorageError, paths};
use intake::Unread;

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
    /// Some file has been kept out of its camera for now.
    pub is_holding_back: bool,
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
            is_holding_back: false,
            naming,
            quarantine,
            stop,
            rest_until,
        };
        index.load(storage, root, |file, placement| scanner.adopt(file, placement, None)).await?;
        Ok(scanner)
    }

    pub async fn scan(mut self, is_first: bool) -> anyhow::Result<(Self, Scan)> {
        let (mut scanner, compared) = spawn_blocking(move || {
            let compared = self.compare(is_first);
            (self, compared)
        })
        .await?;
        let Compared { mut scan, mut unread, gone } = compared?;
        scan.files_changed = std::mem::take(&mut scanner.is_holding_back)
            || is_first
            || !unread.is_empty()
            || !gone.is_empty();
        if !gone.is_empty() {
            scanner.index.forget(&gone).await?;
        }
        if !is_first {
            scanner.spare_what_others_have_read(&mut unread).await?;
        }
        scanner.read(unread, &mut scan).await?;
        Ok((scanner, scan))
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
}

struct Compared {
    scan: Scan,
    unread: Vec<Unread>,
    gone: Vec<Arc<Path>>,
}
