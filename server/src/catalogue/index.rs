//! What is known about each video file, kept on disk so that none is read twice.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use framesift_proto::{Problem, ProblemKind, Seconds, Size, Stride, Timeline, Version};
use futures_util::TryStreamExt;
use moka::future::Cache;
use serde::{Deserialize, Serialize};
use sqlx::SqlitePool;

use super::placing::{Micros, Placement};
use super::walk::Stamp;
use crate::clip::Clip;
use crate::database::{self, Durability};

/// `facts` is an `Outcome` and `clip` a `Clip`, both in postcard.
const MIGRATIONS: &[&str] = &["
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
    ) STRICT"];
const CLIPS_BYTES: u64 = 48_000_000;
/// A camera has many files, and each keeps its spans in memory. A jittery one gets a looser fit.
const MAX_SPANS_PER_SEGMENT: usize = 4;

/// A file as it was when it was read.
#[derive(Debug)]
pub struct File {
    pub path: Arc<Path>,
    pub stamp: Stamp,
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

impl File {
    /// Names this file as it is now, without reading it.
    pub fn identity(&self) -> Version {
        self.stamp.identity(&self.path)
    }
}

impl Facts {
    pub fn of(clip: &Clip, version: Version, is_segment: bool) -> Self {
        let mut intervals: Vec<f64> = clip.times.windows(2).map(|pair| (pair[1] - pair[0]).0).collect();
        let usual = *intervals.select_nth_unstable_by(clip.packets.len() / 2, f64::total_cmp).1;
        let mut timeline = Timeline::fit(&clip.times, Seconds(usual / 8.0));
        while is_segment
            && timeline.spans.len() > MAX_SPANS_PER_SEGMENT + timeline.gaps.len() + clip.packets.len() / 1000
        {
            let by = Seconds(timeline.tolerance_s.0.max(1e-3));
            timeline = timeline.loosened(by);
        }
        timeline.keyframes = Stride::pack(clip.keyframes());
        timeline.spans.shrink_to_fit();
        timeline.keyframes.shrink_to_fit();
        Self { content: clip.content.clone(), version, size: clip.size, timeline }
    }
}

#[derive(Clone)]
pub struct Index {
    pool: SqlitePool,
    clips: Cache<Version, Arc<Clip>>,
}

impl Index {
    pub async fn open(path: &Path) -> anyhow::Result<Self> {
        let weight = |_: &_, clip: &Arc<Clip>| {
            u32::try_from(16 * clip.checksums.len() + 64 * clip.entrances.len() + 400).unwrap_or(u32::MAX)
        };
        let clips = Cache::builder().max_capacity(CLIPS_BYTES).weigher(weight).build();
        // An agent may hold frames by a place in here, so no commit may be lost.
        Ok(Self { pool: database::open(path, MIGRATIONS, Durability::Full).await?, clips })
    }

    /// Calls `each` with every file at or below `root`.
    pub async fn load(
        &self,
        root: &Path,
        mut each: impl FnMut(File, Option<Placement>),
    ) -> anyhow::Result<()> {
        // `0` is the byte after `/`.
        let folder = root.as_os_str().as_bytes().strip_suffix(b"/").unwrap_or(root.as_os_str().as_bytes());
        let query = sqlx::query_as(
            "SELECT path, bytes, changed_ns, facts, placement FROM files WHERE path = $1 OR (path > $2 AND path < $3)",
        );
        let mut rows =
            query.bind(folder).bind([folder, b"/"].concat()).bind([folder, b"0"].concat()).fetch(&self.pool);
        while let Some(row) = rows.try_next().await? {
            let (path, bytes, changed_ns, facts, placement): (Vec<u8>, u64, i64, Vec<u8>, Option<Vec<u8>>) =
                row;
            let file = File {
                path: Path::new(OsStr::from_bytes(&path)).into(),
                stamp: Stamp { bytes, changed_ns },
                outcome: postcard::from_bytes(&facts)?,
            };
            each(file, placement.as_deref().map(postcard::from_bytes).transpose()?);
        }
        Ok(())
    }

    pub async fn save(&self, files: &[(Arc<File>, Option<Clip>, Option<Placement>)]) -> anyhow::Result<()> {
        let mut transaction = database::begin_writing(&self.pool).await?;
        for (file, clip, placement) in files {
            sqlx::query("INSERT OR REPLACE INTO files VALUES ($1, $2, $3, $4, $5, $6)")
                .bind(file.path.as_os_str().as_bytes())
                .bind(file.stamp.bytes as i64)
                .bind(file.stamp.changed_ns)
                .bind(postcard::to_stdvec(&file.outcome)?)
                .bind(placement.as_ref().map(postcard::to_stdvec).transpose()?)
                .bind(clip.as_ref().map(postcard::to_stdvec).transpose()?)
                .execute(&mut *transaction)
                .await?;
        }
        Ok(transaction.commit().await?)
    }

    pub async fn forget(&self, paths: &[Arc<Path>]) -> anyhow::Result<()> {
        let mut transaction = database::begin_writing(&self.pool).await?;
        for path in paths {
            sqlx::query("DELETE FROM files WHERE path = $1")
                .bind(path.as_os_str().as_bytes())
                .execute(&mut *transaction)
                .await?;
        }
        Ok(transaction.commit().await?)
    }

    /// The number from which a camera's version follows, and the furthest instant ever placed under it.
    pub async fn camera(&self, name: &str) -> anyhow::Result<Option<(i64, Micros)>> {
        Ok(sqlx::query_as("SELECT epoch, frontier_us FROM cameras WHERE name = $1")
            .bind(name)
            .fetch_optional(&self.pool)
            .await?)
    }

    pub async fn save_camera(
        &self,
        name: &str,
        (epoch, frontier): (i64, Micros),
        moved: &[(Arc<Path>, Option<Placement>)],
    ) -> anyhow::Result<()> {
        let mut transaction = database::begin_writing(&self.pool).await?;
        let query = sqlx::query("INSERT OR REPLACE INTO cameras VALUES ($1, $2, $3)");
        query.bind(name).bind(epoch).bind(frontier).execute(&mut *transaction).await?;
        for (path, placement) in moved {
            let query = sqlx::query("UPDATE files SET placement = $2 WHERE path = $1")
                .bind(path.as_os_str().as_bytes());
            query
                .bind(placement.as_ref().map(postcard::to_stdvec).transpose()?)
                .execute(&mut *transaction)
                .await?;
        }
        Ok(transaction.commit().await?)
    }

    /// The whole table of a file's frames. Only the recent ones stay in memory.
    pub async fn clip(&self, path: &Path, facts: &Facts) -> Result<Arc<Clip>, Problem> {
        let loading = async {
            let failed = |error: &dyn std::fmt::Display| {
                ProblemKind::Internal.because(format!("the index failed: {error}"))
            };
            let query = sqlx::query_scalar("SELECT clip FROM files WHERE path = $1 AND clip IS NOT NULL")
                .bind(path.as_os_str().as_bytes());
            let blob: Option<Vec<u8>> =
                query.fetch_optional(&self.pool).await.map_err(|error| failed(&error))?;
            let blob = blob.ok_or_else(|| ProblemKind::NotFound.because("its file is gone"))?;
            let clip: Clip = postcard::from_bytes(&blob).map_err(|error| failed(&error))?;
            // The file has been read again, and the list that says so is not out yet.
            (clip.content == facts.content)
                .then(|| Arc::new(clip))
                .ok_or_else(|| ProblemKind::Unavailable.because("its file is being indexed"))
        };
        self.clips.try_get_with_by_ref(&facts.content, loading).await.map_err(Arc::unwrap_or_clone)
    }
}
