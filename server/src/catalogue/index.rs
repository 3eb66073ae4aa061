//! What is known about each video file, kept so that none is read twice. Replicas share it, and so agree on versions.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use framesift_proto::{Problem, ProblemKind, Seconds, Size, Stride, Timeline, Version};
use futures_util::TryStreamExt;
use moka::future::Cache;
use serde::{Deserialize, Serialize};
use sqlx::any::AnyRow;
use sqlx::{AssertSqlSafe, FromRow};

use super::placing::{Micros, Placement};

use crate::database::{Database, Place, Schema, Transaction, in_time, placeholders};
use crate::frame_table::FrameTable;
use crate::storage::{Source, Stamp, Storage};

/// An agent may hold frames by a place in here, so no commit may be lost.
const SCHEMA: Schema =
    Schema { name: "index", sqlite: &[IN_SQLITE], postgres: &[IN_POSTGRES], is_synced: true, shrinks: false };
/// `facts` is an `Outcome` and `clip` a `FrameTable`, both in postcard. `changed_ns` is a stamp's mark.
const IN_SQLITE: &str = "
    CREATE TABLE files (
        path BLOB PRIMARY KEY,
        bytes INTEGER NOT NULL,
        changed_ns INTEGER NOT NULL,
        facts BLOB NOT NULL,
        placement BLOB,
        clip BLOB
    ) STRICT;
    CREATE TABLE cameras (
        name TEXT PRIMARY KEY,
        epoch INTEGER NOT NULL,
        frontier_us INTEGER NOT NULL
    ) STRICT";
const IN_POSTGRES: &str = "
    CREATE TABLE files (
        path BYTEA PRIMARY KEY,
        bytes BIGINT NOT NULL,
        changed_ns BIGINT NOT NULL,
        facts BYTEA NOT NULL,
        placement BYTEA,
        clip BYTEA
    );
    CREATE TABLE cameras (name TEXT PRIMARY KEY, epoch BIGINT NOT NULL, frontier_us BIGINT NOT NULL)";
const ROWS: &str = "SELECT path, bytes, changed_ns, facts, placement FROM files";
const PATHS_AT_ONCE: usize = 200;
const TABLES_BYTES: u64 = 48_000_000;
/// A camera has many files, and each keeps its spans in memory. A jittery one gets a looser fit.
const MAX_SPANS_PER_SEGMENT: usize = 4;

/// A file as it was when it was read.
pub struct File {
    pub source: Source,
    pub outcome: Outcome,
}

/// What stays in memory of a video, or why it is none.
pub type Outcome = Result<Facts, String>;

#[derive(Debug, Serialize, Deserialize)]
pub struct Facts {
    pub content: Version,
    /// The content that it had when first seen, as long as it has only grown since.
    pub version: Version,
    pub size: Size,
    pub timeline: Timeline,
}

pub type Row = (File, Option<Placement>);

pub struct Change<'a> {
    pub row: Row,
    pub table: Option<&'a FrameTable>,
    /// The file as this process knew it before, from which the row's version and place may come.
    pub follows: Option<Stamp>,
}

/// The number from which a camera's version follows, and the furthest instant ever placed under it.
pub type Camera = (i64, Micros);

impl File {
    /// Whether the two are one video, though one may have grown.
    pub fn is_version_of(&self, other: &Self) -> bool {
        matches!((&self.outcome, &other.outcome), (Ok(one), Ok(another)) if one.version == another.version)
    }
}

impl Facts {
    pub fn of(table: &FrameTable, version: Version, is_segment: bool) -> Self {
        let mut intervals: Vec<f64> = table.times.windows(2).map(|pair| (pair[1] - pair[0]).0).collect();
        let usual = *intervals.select_nth_unstable_by(table.packets.len() / 2, f64::total_cmp).1;
        let mut timeline = Timeline::fit(&table.times, Seconds(usual / 8.0));
        while is_segment
            && timeline.spans.len() > MAX_SPANS_PER_SEGMENT + timeline.gaps.len() + table.packets.len() / 1000
        {
            let by = Seconds(timeline.tolerance_s.0.max(1e-3));
            timeline = timeline.loosened(by);
        }
        timeline.keyframes = Stride::pack(table.keyframes());
        timeline.spans.shrink_to_fit();
        timeline.keyframes.shrink_to_fit();
        Self { content: table.content.clone(), version, size: table.size, timeline }
    }
}

#[derive(Clone)]
pub struct Index {
    database: Database,
    tables: Cache<Version, Arc<FrameTable>>,
}

impl Index {
    pub async fn open(place: Place) -> anyhow::Result<Self> {
        let weight = |_: &_, table: &Arc<FrameTable>| {
            u32::try_from(16 * table.checksums.len() + 64 * table.entrances.len() + 400).unwrap_or(u32::MAX)
        };
        let tables = Cache::builder().max_capacity(TABLES_BYTES).weigher(weight).build();
        Ok(Self { database: Database::open(place, &SCHEMA).await?, tables })
    }

    /// Calls `each` with every file at or below `root`.
    pub async fn load(
        &self,
        storage: &Storage,
        root: &Path,
        mut each: impl FnMut(File, Option<Placement>),
    ) -> anyhow::Result<()> {
        // `0` is the byte after `/`.
        let folder = root.as_os_str().as_bytes().strip_suffix(b"/").unwrap_or(root.as_os_str().as_bytes());
        let query =
            sqlx::query(AssertSqlSafe(format!("{ROWS} WHERE path = $1 OR (path > $2 AND path < $3)")));
        let query = query.bind(folder).bind([folder, b"/"].concat()).bind([folder, b"0"].concat());
        let mut rows = query.fetch(&self.database.pool);
        while let Some(row) = in_time(rows.try_next()).await? {
            let (file, placement) = file_in(&row, storage)?;
            each(file, placement);
        }
        Ok(())
    }

    /// Those of `paths` that it has. Another process may have read them.
    pub async fn look_up(&self, storage: &Storage, paths: &[Arc<Path>]) -> anyhow::Result<Vec<Row>> {
        look_up(&mut *self.database.pool.acquire().await?, storage, paths).await
    }

    /// Returns the row that stands for each. One that another process has saved meanwhile stays as it is.
    pub async fn save(&self, storage: &Storage, changes: Vec<Change<'_>>) -> anyhow::Result<Vec<Row>> {
        let paths: Vec<_> = changes.iter().map(|change| change.row.0.source.path.clone()).collect();
        let (mut transaction, mut standing) = (self.database.begin_writing().await?, Vec::new());
        let saved = look_up(&mut transaction, storage, &paths).await?;
        let mut saved: HashMap<_, _> =
            saved.into_iter().map(|row| (row.0.source.path.clone(), row)).collect();
        let sql = "INSERT INTO files VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (path) DO UPDATE
                   SET bytes = $2, changed_ns = $3, facts = $4, placement = $5, clip = $6";
        for Change { row: (file, placement), table, follows } in changes {
            if let Some(other) =
                saved.remove(&file.source.path).filter(|it| Some(it.0.source.stamp) != follows)
            {
                standing.push(other);
                continue;
            }
            let query = sqlx::query(sql)
                .bind(file.source.path.as_os_str().as_bytes())
                .bind(file.source.stamp.bytes as i64)
                .bind(file.source.stamp.mark)
                .bind(postcard::to_stdvec(&file.outcome)?)
                .bind(placement.as_ref().map(postcard::to_stdvec).transpose()?)
                .bind(table.map(postcard::to_stdvec).transpose()?);
            in_time(query.execute(&mut *transaction)).await?;
            standing.push((file, placement));
        }
        in_time(transaction.commit()).await?;
        Ok(standing)
    }

    pub async fn forget(&self, paths: &[Arc<Path>]) -> anyhow::Result<()> {
        let mut transaction = self.database.begin_writing().await?;
        for path in paths {
            let query = sqlx::query("DELETE FROM files WHERE path = $1").bind(path.as_os_str().as_bytes());
            in_time(query.execute(&mut *transaction)).await?;
        }
        Ok(in_time(transaction.commit()).await?)
    }

    pub async fn start_placing(&self) -> anyhow::Result<Placing> {
        Ok(Placing(self.database.begin_writing().await?))
    }

    /// The whole table of a file's frames. Only the recent ones stay in memory.
    pub async fn table(&self, path: &Path, facts: &Facts) -> Result<Arc<FrameTable>, Problem> {
        let loading = async {
            let failed = |error: &dyn std::fmt::Display| {
                ProblemKind::Unavailable.because(format!("the index failed: {error}"))
            };
            let query = sqlx::query_scalar("SELECT clip FROM files WHERE path = $1 AND clip IS NOT NULL")
                .bind(path.as_os_str().as_bytes());
            let blob: Option<Vec<u8>> = in_time(query.fetch_optional(&self.database.pool))
                .await
                .map_err(|error| failed(&self.database.explain(&error)))?;
            let blob = blob.ok_or_else(|| ProblemKind::NotFound.because("its file is gone"))?;
            let table: FrameTable = postcard::from_bytes(&blob).map_err(|error| failed(&error))?;
            // The file has been read again, and the list that says so is not out yet.
            (table.content == facts.content)
                .then(|| Arc::new(table))
                .ok_or_else(|| ProblemKind::Unavailable.because("its file is being indexed"))
        };
        self.tables.try_get_with_by_ref(&facts.content, loading).await.map_err(Arc::unwrap_or_clone)
    }
}

/// The right to give a camera's files their places, which one process has at a time.
pub struct Placing(Transaction);

impl Placing {
    pub async fn camera(&mut self, name: &str) -> anyhow::Result<Option<Camera>> {
        let query = sqlx::query_as("SELECT epoch, frontier_us FROM cameras WHERE name = $1");
        Ok(in_time(query.bind(name).fetch_optional(&mut *self.0)).await?)
    }

    pub async fn look_up(&mut self, storage: &Storage, paths: &[Arc<Path>]) -> anyhow::Result<Vec<Row>> {
        look_up(&mut self.0, storage, paths).await
    }

    pub async fn finish(
        mut self,
        name: &str,
        (epoch, frontier): Camera,
        moved: &[(Arc<Path>, Option<Placement>)],
    ) -> anyhow::Result<()> {
        let query = sqlx::query(
            "INSERT INTO cameras VALUES ($1, $2, $3) ON CONFLICT (name) DO UPDATE SET epoch = $2, frontier_us = $3",
        );
        in_time(query.bind(name).bind(epoch).bind(frontier).execute(&mut *self.0)).await?;
        for (path, placement) in moved {
            let query = sqlx::query("UPDATE files SET placement = $2 WHERE path = $1")
                .bind(path.as_os_str().as_bytes());
            let query = query.bind(placement.as_ref().map(postcard::to_stdvec).transpose()?);
            in_time(query.execute(&mut *self.0)).await?;
        }
        Ok(in_time(self.0.commit()).await?)
    }
}

async fn look_up(
    database: &mut sqlx::AnyConnection,
    storage: &Storage,
    paths: &[Arc<Path>],
) -> anyhow::Result<Vec<Row>> {
    let mut files = Vec::new();
    for paths in paths.chunks(PATHS_AT_ONCE) {
        let query =
            sqlx::query(AssertSqlSafe(format!("{ROWS} WHERE path IN {}", placeholders(1, paths.len()))));
        let query = paths.iter().fold(query, |query, path| query.bind(path.as_os_str().as_bytes()));
        for row in in_time(query.fetch_all(&mut *database)).await? {
            files.push(file_in(&row, storage)?);
        }
    }
    Ok(files)
}

fn file_in(row: &AnyRow, storage: &Storage) -> anyhow::Result<Row> {
    let (path, bytes, mark, facts, placement) =
        <(Vec<u8>, i64, i64, Vec<u8>, Option<Vec<u8>>)>::from_row(row)?;
    let (path, stamp) = (Path::new(OsStr::from_bytes(&path)).into(), Stamp { bytes: bytes as u64, mark });
    let file = File {
        source: Source { path, stamp, storage: storage.clone() },
        outcome: postcard::from_bytes(&facts)?,
    };
    Ok((file, placement.as_deref().map(postcard::from_bytes).transpose()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn only_a_change_that_follows_from_the_saved_row_replaces_it() {
        let folder = tempfile::tempdir().unwrap();
        let index = Index::open(Place::File(folder.path().join("index"))).await.unwrap();
        let stamp = |bytes| Stamp { bytes, mark: 0 };
        for (bytes, follows, stands) in
            [(1, None, 1), (2, Some(1), 2), (3, Some(1), 2), (3, None, 2), (3, Some(2), 3)]
        {
            let source =
                Source { path: Path::new("/a").into(), stamp: stamp(bytes), storage: Storage::Folder };
            let row = (File { source, outcome: Err(String::new()) }, None);
            let change = Change { row, table: None, follows: follows.map(stamp) };
            assert_eq!(
                index.save(&Storage::Folder, vec![change]).await.unwrap()[0].0.source.stamp,
                stamp(stands)
            );
        }
    }
}
