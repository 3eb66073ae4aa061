//! Reads new and changed files, and saves what was learned. Of processes that share an index, the first to save a file wins.

use std::collections::HashMap;
use std::num::NonZero;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

use super::{Known, Scan, Scanner};
use crate::catalogue::index::{Change, Facts, File, Row};
use crate::catalogue::naming::Named;
use crate::catalogue::placing::Placement;
use crate::frame_table::{Deadline, DecodeError, FrameTable};
use crate::quarantine::Quarantine;
use crate::storage::{Source, Stamp, StorageError, paths};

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
const CRASHED: &str = "it has crashed the decoder, and is left alone until it changes";

pub struct Unread {
    pub source: Source,
    pub named: Option<Named>,
}

struct Reading {
    unread: Unread,
    table: Result<FrameTable, DecodeError>,
    took: Duration,
}

impl Scanner {
    pub(super) fn adopt(&mut self, mut file: File, placement: Option<Placement>, named: Option<Named>) {
        if !self.quarantine.is_empty() && self.quarantine.holds(&file.source.identity()) {
            file.outcome = Err(CRASHED.to_owned());
        }
        self.known.insert(file.source.path.clone(), Known { file: Arc::new(file), named, placement });
    }

    /// Takes over another process's row for a file, and returns whether that is as far on as what was listed here.
    fn defer_to(&mut self, (file, placement): Row, Unread { source, named }: &Unread) -> bool {
        let (saved, before) = (file.source.stamp, self.known_stamp(source));
        let has_grown_on = before.is_some_and(|before| saved.bytes > source.stamp.bytes.max(before.bytes));
        let is_as_far = saved == source.stamp || (has_grown_on && file.outcome.is_ok());
        self.adopt(file, placement, named.clone());
        is_as_far
    }

    fn known_stamp(&self, source: &Source) -> Option<Stamp> {
        self.known.get(&source.path).map(|known| known.file.source.stamp)
    }

    /// Only to save reading, which in a bucket is paid for.
    pub(super) async fn spare_what_others_have_read(
        &mut self,
        unread: &mut Vec<Unread>,
    ) -> anyhow::Result<()> {
        let paths: Vec<_> = unread.iter().map(|unread| unread.source.path.clone()).collect();
        let rows = self.index.look_up(&self.storage, &paths).await?;
        let mut rows: HashMap<_, _> = rows.into_iter().map(|row| (row.0.source.path.clone(), row)).collect();
        unread
            .retain(|unread| !rows.remove(&unread.source.path).is_some_and(|row| self.defer_to(row, unread)));
        Ok(())
    }

    pub(super) async fn read(&mut self, unread: Vec<Unread>, scan: &mut Scan) -> anyhow::Result<()> {
        if unread.len() > BATCH {
            tracing::info!("indexing {} files", unread.len());
        }
        let (quarantine, stop) = (self.quarantine.clone(), self.stop.clone());
        let readings = stream::iter(unread).take_until(stop.clone().cancelled_owned()).map(move |unread| {
            let (quarantine, stop) = (quarantine.clone(), stop.clone());
            spawn_blocking(move || unread.read(&quarantine, stop))
        });
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        let at_once = if self.storage.is_bucket() { OBJECTS_AT_ONCE } else { cores };
        let mut readings = std::pin::pin!(readings.buffer_unordered(at_once));
        let (mut batch, mut saved_at, mut rereading) = (Vec::new(), Instant::now(), Duration::ZERO);
        while let Some(reading) = readings.try_next().await? {
            let source = &reading.unread.source;
            match &reading.table {
                // Leaving the file out would pass for a whole list.
                Err(DecodeError::Storage(error @ StorageError::Failed(_))) => {
                    self.save(batch).await?;
                    return Err(error.clone().into());
                }
                // The next scan tries again.
                Err(DecodeError::Storage(error)) => {
                    scan.unreadable.push((paths::name(&self.root, &source.path), error.to_string()));
                }
                // The next start does.
                Err(error) if !error.is_final() => {
                    let file = Arc::new(File { source: source.clone(), outcome: Err(error.to_string()) });
                    self.known.insert(
                        source.path.clone(),
                        Known { file, named: reading.unread.named, placement: None },
                    );
                }
                table => {
                    rereading +=
                        if table.is_ok() && self.has_grown(source) { reading.took } else { Duration::ZERO };
                    batch.push(reading);
                }
            }
            if batch.len() == BATCH || saved_at.elapsed() > BATCH_TIME {
                self.save(std::mem::take(&mut batch)).await?;
                saved_at = Instant::now();
            }
        }
        if rereading > SLOW_READING {
            self.rest_until = Instant::now() + rereading * REREADING_DUTY;
        }
        self.save(batch).await
    }

    fn has_grown(&self, source: &Source) -> bool {
        let known = self.known.get(&source.path).filter(|known| known.file.outcome.is_ok());
        known.is_some_and(|known| source.stamp.bytes > known.file.source.stamp.bytes)
    }

    /// A reading that loses to a row which is not as far on is saved again, as what follows from that row.
    async fn save(&mut self, mut batch: Vec<Reading>) -> anyhow::Result<()> {
        while !batch.is_empty() {
            let mut changes = Vec::new();
            for reading in &batch {
                let (row, table) = (self.row_for(reading).await, reading.table.as_ref().ok());
                changes.push(Change { row, table, follows: self.known_stamp(&reading.unread.source) });
            }
            let mut standing = self.index.save(&self.storage, changes).await?.into_iter();
            batch.retain(|reading| standing.next().is_some_and(|row| !self.defer_to(row, &reading.unread)));
        }
        Ok(())
    }

    /// A file that has only grown keeps its version and its place.
    async fn row_for(&self, Reading { unread: Unread { source, named }, table, .. }: &Reading) -> Row {
        let mut inherited = None;
        if let (Some(known), Ok(table)) = (self.known.get(&source.path), table)
            && let Ok(facts) = &known.file.outcome
        {
            let extends = |earlier: Arc<FrameTable>| table.extends(&earlier, named.is_some());
            let only_grew = table.content == facts.content
                || (self.has_grown(source) && self.index.table(&source.path, facts).await.is_ok_and(extends));
            inherited = only_grew.then(|| (facts.version.clone(), known.placement));
        }
        let (version, placement) = inherited.unzip();
        let facts = |table: &FrameTable| {
            Facts::of(table, version.unwrap_or_else(|| table.content.clone()), named.is_some())
        };
        let outcome = table.as_ref().map(facts).map_err(ToString::to_string);
        (File { source: source.clone(), outcome }, placement.flatten())
    }
}

impl Unread {
    fn read(self, quarantine: &Quarantine, stop: CancellationToken) -> Reading {
        let (started, identity) = (Instant::now(), self.source.identity());
        let time = DEADLINE.mul_f64(1.0 + self.source.stamp.bytes as f64 / BYTES_PER_DEADLINE as f64);
        let deadline = Deadline::after(time, stop);
        let table = if quarantine.holds(&identity) {
            Err(DecodeError::Unsupported(CRASHED.to_owned()))
        } else {
            quarantine.watching(&identity, || crate::decode::index(&self.source, &deadline))
        };
        Reading { unread: self, table, took: started.elapsed() }
    }
}
