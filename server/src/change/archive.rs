//! The change track on disk. All of it can be made again from the footage.

use std::ops::Range;
use std::path::Path;

use framesift_proto::track::{Mover, uncovered};
use framesift_proto::{Millis, Track};
use futures_util::TryStreamExt;

use super::Tracking;
use super::cuts::Cutter;
use super::watcher::Watcher;
use crate::catalogue::Video;
use crate::database::{Database, Schema};

const SCHEMA: Schema =
    Schema { name: "track", sqlite: MIGRATIONS, postgres: &[], is_synced: false, shrinks: false };

/// A stretch is footage that one watcher has gone through. `changes` and `under_way` are `Track`s
/// and `state` is a `Watcher` and a `Cutter`, all in postcard. What `changes` calls untracked was a gap in the recording.
const MIGRATIONS: &[&str] = &[
    "
    CREATE TABLE stretches (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        video TEXT NOT NULL,
        from_ms INTEGER NOT NULL,
        to_ms INTEGER NOT NULL,
        under_way BLOB NOT NULL,
        served_at INTEGER NOT NULL DEFAULT (unixepoch()),
        UNIQUE (video, from_ms)
    ) STRICT;
    CREATE TABLE changes (
        stretch INTEGER NOT NULL REFERENCES stretches ON DELETE CASCADE,
        from_ms INTEGER NOT NULL,
        to_ms INTEGER NOT NULL,
        changes BLOB NOT NULL
    ) STRICT;
    CREATE INDEX changes_in_order ON changes (stretch, to_ms);
    CREATE TABLE watchers (
        saved INTEGER PRIMARY KEY AUTOINCREMENT,
        stretch INTEGER NOT NULL UNIQUE REFERENCES stretches ON DELETE CASCADE,
        state BLOB NOT NULL
    ) STRICT",
    "
    -- They had no `Cutter`.
    DELETE FROM watchers;
    CREATE TABLE cuts (
        stretch INTEGER NOT NULL REFERENCES stretches ON DELETE CASCADE,
        at_ms INTEGER NOT NULL
    ) STRICT;
    CREATE INDEX cuts_in_order ON cuts (stretch, at_ms)",
];
/// Each takes 240 kB. A stretch whose watcher is gone is followed by a new one.
const KEPT_WATCHERS: i64 = 128;

/// The ends of a gap move by less than this when a camera's timeline is fitted again.
const LEAST_FILLING: Millis = Millis(500);

/// Names a video's pictures, and which of them are compared.
#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize)]
pub struct Key(String);

impl Key {
    pub fn of(video: &Video, tracking: Tracking) -> Self {
        Self(format!(
            "{}{}",
            video.info.version,
            if tracking == Tracking::Keyframes { " keyframes" } else { "" }
        ))
    }
}

/// Where a pass has got to.
pub struct Stretch {
    pub key: Key,
    pub covers: Range<Millis>,
    /// `None` until a picture has been seen.
    pub watcher: Option<Watcher>,
    pub cutter: Cutter,
}

#[derive(Clone)]
pub struct Archive(Database);

impl Archive {
    pub async fn open(path: &Path) -> anyhow::Result<Self> {
        Database::open_file(path, &SCHEMA).await.map(Self)
    }

    /// Ascending.
    pub async fn covered(&self, key: &Key) -> anyhow::Result<Vec<Range<Millis>>> {
        let query = sqlx::query_as("SELECT from_ms, to_ms FROM stretches WHERE video = $1 ORDER BY from_ms");
        let rows: Vec<(i64, i64)> = query.bind(&key.0).fetch_all(&self.0.pool).await?;
        Ok(rows.into_iter().map(|(from, to)| Millis(from)..Millis(to)).collect())
    }

    /// The stretch that can go on from `at`, or else an empty one there.
    pub async fn stretch_until(&self, key: Key, at: Millis) -> anyhow::Result<Stretch> {
        let query = sqlx::query_as(
            "SELECT from_ms, state FROM stretches JOIN watchers ON stretch = id WHERE video = $1 AND to_ms = $2",
        );
        let row: Option<(i64, Vec<u8>)> = query.bind(&key.0).bind(at.0).fetch_optional(&self.0.pool).await?;
        let (from, state) = row.unzip();
        let (watcher, cutter) = state.as_deref().map(postcard::from_bytes).transpose()?.unzip();
        Ok(Stretch { key, covers: from.map_or(at, Millis)..at, watcher, cutter: cutter.unwrap_or_default() })
    }

    /// Keeps what ended in `stretch` after `since`. False if another process has covered any of that meanwhile.
    pub async fn save(
        &self,
        stretch: &Stretch,
        since: Millis,
        changes: &Track,
        cuts: &[Millis],
    ) -> anyhow::Result<bool> {
        let Stretch { key, covers, watcher, cutter } = stretch;
        let mut transaction = self.0.begin_writing().await?;
        let taken = sqlx::query("SELECT 1 FROM stretches WHERE video = $1 AND from_ms < $3 AND to_ms > $2");
        if taken
            .bind(&key.0)
            .bind(since.0)
            .bind(covers.end.0)
            .fetch_optional(&mut *transaction)
            .await?
            .is_some()
        {
            return Ok(false);
        }
        let movers = watcher.iter().flat_map(|watcher| watcher.under_way(covers.end)).collect();
        // If another process expired a stretch that goes on, this would put it back as one in which nothing changed.
        let query = sqlx::query_scalar(
            "INSERT INTO stretches (video, from_ms, to_ms, under_way) VALUES ($1, $2, $3, $4)
             ON CONFLICT DO UPDATE SET to_ms = $3, under_way = $4, served_at = unixepoch() RETURNING id",
        );
        let under_way = postcard::to_stdvec(&Track { movers, ..Track::default() })?;
        let query = query.bind(&key.0).bind(covers.start.0).bind(covers.end.0).bind(under_way);
        let id: i64 = query.fetch_one(&mut *transaction).await?;

        let starts =
            changes.movers.iter().map(|mover| mover.start()).chain(changes.shifts.iter().map(|it| it.at_ms));
        if let Some(earliest) = starts.min() {
            let query = sqlx::query("INSERT INTO changes VALUES ($1, $2, $3, $4)");
            let query =
                query.bind(id).bind(earliest.0).bind(covers.end.0).bind(postcard::to_stdvec(changes)?);
            query.execute(&mut *transaction).await?;
        }
        for cut in cuts {
            sqlx::query("INSERT INTO cuts VALUES ($1, $2)")
                .bind(id)
                .bind(cut.0)
                .execute(&mut *transaction)
                .await?;
        }
        if let Some(watcher) = watcher {
            let query = sqlx::query("INSERT OR REPLACE INTO watchers (stretch, state) VALUES ($1, $2)");
            query.bind(id).bind(postcard::to_stdvec(&(watcher, cutter))?).execute(&mut *transaction).await?;
            sqlx::query("DELETE FROM watchers WHERE saved <= (SELECT saved FROM watchers ORDER BY saved DESC LIMIT 1 OFFSET $1)")
                .bind(KEPT_WATCHERS)
                .execute(&mut *transaction)
                .await?;
        }
        transaction.commit().await?;
        Ok(true)
    }

    /// Drops the tracks of videos that have been gone for a month. Another process may be serving others than `served`.
    pub async fn expire_others(&self, served: &[Key]) -> anyhow::Result<()> {
        let touch = sqlx::query(
            "UPDATE stretches SET served_at = unixepoch() WHERE video IN (SELECT value FROM json_each($1))",
        );
        touch.bind(serde_json::to_string(served)?).execute(&self.0.pool).await?;
        sqlx::query("DELETE FROM stretches WHERE served_at < unixepoch('now', '-30 days')")
            .execute(&self.0.pool)
            .await?;
        Ok(())
    }

    /// Drops what is known about footage that has been deleted.
    pub async fn forget_before(&self, key: &Key, start: Millis) -> anyhow::Result<()> {
        for sql in [
            "DELETE FROM stretches WHERE video = $1 AND to_ms <= $2",
            "DELETE FROM changes WHERE stretch IN (SELECT id FROM stretches WHERE video = $1) AND to_ms <= $2",
            "DELETE FROM cuts WHERE stretch IN (SELECT id FROM stretches WHERE video = $1) AND at_ms <= $2",
        ] {
            sqlx::query(sql).bind(&key.0).bind(start.0).execute(&self.0.pool).await?;
        }
        Ok(())
    }

    /// Ascending.
    pub async fn cuts(&self, key: &Key, window: &Range<Millis>) -> anyhow::Result<Vec<Millis>> {
        let query = sqlx::query_scalar(
            "SELECT at_ms FROM stretches JOIN cuts ON stretch = id WHERE video = $1 AND at_ms > $2 AND at_ms < $3 ORDER BY at_ms",
        );
        let cuts = query.bind(&key.0).bind(window.start.0).bind(window.end.0).fetch_all(&self.0.pool).await?;
        Ok(cuts.into_iter().map(Millis).collect())
    }

    pub async fn read(&self, key: &Key, video: &Video, window: &Range<Millis>) -> anyhow::Result<Track> {
        // One statement, so that it sees the worker's saves whole.
        let query = sqlx::query_as(
            "SELECT from_ms, to_ms, under_way FROM stretches WHERE video = $1 AND from_ms < $3 AND to_ms > $2
             UNION ALL
             SELECT 0, 0, changes FROM stretches JOIN changes ON stretch = id
             WHERE video = $1 AND changes.from_ms < $3 AND changes.to_ms > $2",
        );
        let mut rows = query.bind(&key.0).bind(window.start.0).bind(window.end.0).fetch(&self.0.pool);
        let (mut parts, mut covered) = (Vec::new(), Vec::new());
        while let Some(row) = rows.try_next().await? {
            let (from, to, changes): (i64, i64, Vec<u8>) = row;
            covered.extend((from < to).then_some(Millis(from)..Millis(to)));
            parts.push(postcard::from_bytes::<Track>(&changes)?.during(window));
        }
        covered.sort_by_key(|stretch| stretch.start);
        // A file may have grown into what was a gap when the pass went by.
        let filled =
            parts.iter().flat_map(|part| &part.untracked).flat_map(|gap| uncovered(gap, video.gaps(gap)));
        let movers =
            filled.filter(|late| late.end - late.start > LEAST_FILLING).map(Mover::everywhere).collect();
        parts.push(Track { movers, ..Track::default() });
        Ok(Track { untracked: uncovered(window, covered), ..Track::joined(parts) })
    }
}
