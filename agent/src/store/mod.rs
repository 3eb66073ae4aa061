//! What was paid for, and what was computed from it. It is kept so that neither is needed twice.

mod page;
mod sheets;
mod trim;

use std::ops::Range;
use std::path::Path;

use anyhow::anyhow;
use bytesize::ByteSize;
use framesift_belief::{Detail, View};
use framesift_proto::{Area, FrameIndex, Millis, Track};
use framesift_server::database::{Database, Schema};
use framesift_vision::{Embedding, Network};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::any::{AnyArguments, AnyRow};
use sqlx::{Any, AssertSqlSafe, FromRow};

pub use sheets::{SCENES, Sheet};

use crate::footage::{Bought, Video};

/// A power cut may cost the last few frames, which can be bought again.
const SCHEMA: Schema =
    Schema { name: "store", sqlite: MIGRATIONS, postgres: &[], is_synced: false, shrinks: true };
const MIGRATIONS: &[&str] = &[
    "
    CREATE TABLE frames (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        version TEXT NOT NULL,
        look TEXT NOT NULL,
        -- Microseconds since 1970 for footage with a clock, and the frame's number for any other.
        instant INTEGER NOT NULL,
        stored_at INTEGER NOT NULL DEFAULT (unixepoch()),
        jpeg BLOB NOT NULL,
        UNIQUE (version, look, instant)
    ) STRICT;
    CREATE TABLE embeddings (
        frame INTEGER NOT NULL REFERENCES frames ON DELETE CASCADE,
        weights TEXT NOT NULL,
        vector BLOB NOT NULL,
        PRIMARY KEY (frame, weights)
    ) STRICT;
    CREATE TABLE phrases (
        weights TEXT NOT NULL,
        phrase TEXT NOT NULL,
        vector BLOB NOT NULL,
        PRIMARY KEY (weights, phrase)
    ) STRICT",
    "
    -- The view that a look was bought as: an area's four sides, a byte each, and a `Detail`.
    ALTER TABLE frames ADD COLUMN area BLOB NOT NULL DEFAULT x'00008048';
    ALTER TABLE frames ADD COLUMN detail INTEGER NOT NULL DEFAULT 0;
    CREATE TABLE tracks (
        version TEXT PRIMARY KEY,
        -- A `Track` of all time, in postcard.
        track BLOB NOT NULL
    ) STRICT;
    CREATE TABLE searched (
        version TEXT PRIMARY KEY,
        last_at REAL NOT NULL
    ) STRICT",
    "
    -- The CRC-32 of each row's blob, in which SQLite would not notice damage. Older rows have none.
    ALTER TABLE frames ADD COLUMN crc INTEGER;
    ALTER TABLE embeddings ADD COLUMN crc INTEGER;
    ALTER TABLE phrases ADD COLUMN crc INTEGER;
    ALTER TABLE tracks ADD COLUMN crc INTEGER",
    "
    CREATE TABLE shots (
        version TEXT PRIMARY KEY,
        -- `Shots` of all time, in postcard.
        shots BLOB NOT NULL,
        crc INTEGER NOT NULL
    ) STRICT;
    -- Copies of embeddings, which can be made again. `look` is the standard one of their region.
    CREATE TABLE sheets (
        id INTEGER PRIMARY KEY,
        version TEXT NOT NULL,
        look TEXT NOT NULL,
        weights TEXT NOT NULL,
        count INTEGER NOT NULL,
        crc INTEGER NOT NULL,
        -- Each frame's id and instant, in postcard.
        pictures BLOB NOT NULL,
        embeddings BLOB NOT NULL
    ) STRICT;
    CREATE INDEX sheets_of_video ON sheets (version, look, weights, count);
    CREATE TRIGGER outdate_sheets AFTER DELETE ON frames BEGIN
        DELETE FROM sheets WHERE version = old.version;
    END",
];
const DEFAULT_LIMIT: ByteSize = ByteSize::gb(2);
const ALL_TIME: Range<Millis> = Millis(i64::MIN)..Millis(i64::MAX);

/// A blob and its checksum.
type Sealed = (Vec<u8>, Option<i64>);

/// A stored picture.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct Stored(i64);

/// Names the weights that made an embedding.
#[derive(Clone, Debug)]
pub struct WeightsId(String);

impl WeightsId {
    /// A cached file's own name is a hash of its content.
    pub fn of(network: Network, file: &Path) -> Self {
        let hash: String = file.file_name().unwrap_or_default().to_string_lossy().chars().take(16).collect();
        Self(format!("{network} {hash}"))
    }
}

/// A look that was bought before.
#[derive(Clone, Copy)]
pub struct Held {
    pub frame: FrameIndex,
    /// What the store holds the frame by.
    pub key: i64,
    pub view: View,
    pub stored: Stored,
}

#[derive(Clone)]
pub struct Store {
    database: Database,
    limit: ByteSize,
}

impl Store {
    pub async fn open(home: &Path) -> anyhow::Result<Self> {
        let limit = std::env::var("FRAMESIFT_STORE_LIMIT").ok().filter(|limit| !limit.is_empty());
        let limit = limit.map_or(Ok(DEFAULT_LIMIT), |limit| {
            limit
                .trim()
                .parse()
                .map_err(|_| anyhow!("FRAMESIFT_STORE_LIMIT is {limit:?}, and not a size such as 500MB"))
        })?;
        Ok(Self { database: Database::open_file(&home.join("store.sqlite"), &SCHEMA).await?, limit })
    }

    async fn rows<T>(&self, query: sqlx::query::Query<'_, Any, AnyArguments>) -> anyhow::Result<Vec<T>>
    where
        T: for<'row> FromRow<'row, AnyRow>,
    {
        // Read to the end, since only then does SQLite commit, or report that it could not.
        let rows = query
            .fetch_all(&self.database.pool)
            .await
            .and_then(|rows| rows.iter().map(T::from_row).collect());
        rows.map_err(|error| self.failure(&error))
    }

    fn failure(&self, error: &sqlx::Error) -> anyhow::Error {
        anyhow!("cannot use {}: {}", self.database.place(), self.database.explain(error))
    }

    async fn run(&self, query: sqlx::query::Query<'_, Any, AnyArguments>) -> anyhow::Result<()> {
        self.rows::<()>(query).await.map(drop)
    }

    /// A damaged one counts as missing, so that it is made or bought again.
    async fn blob(
        &self,
        query: sqlx::query::Query<'_, Any, AnyArguments>,
    ) -> anyhow::Result<Option<Vec<u8>>> {
        Ok(self.rows(query).await?.pop().and_then(unsealed))
    }

    /// Changes a video's row in a table of postcards, and starts over if another agent has changed it meanwhile.
    async fn amend<T: Serialize + DeserializeOwned>(
        &self,
        [table, column]: [&'static str; 2],
        video: &Video,
        change: impl Fn(Option<T>) -> T,
    ) -> anyhow::Result<()> {
        let query = |sql: String| sqlx::query(AssertSqlSafe(sql)).bind(&video.info.version.0);
        loop {
            let reading = query(format!("SELECT {column}, crc FROM {table} WHERE version = $1"));
            let before: Option<Sealed> = self.rows(reading).await?.pop();
            let held = before.clone().and_then(unsealed).and_then(|blob| postcard::from_bytes(&blob).ok());
            let after = postcard::to_stdvec(&change(held))?;
            let writing = query(format!(
                "INSERT INTO {table} VALUES ($1, $2, $3)
                 ON CONFLICT DO UPDATE SET {column} = $2, crc = $3 WHERE {column} = $4 RETURNING 1"
            ));
            let writing = writing.bind(&after).bind(crc(&after)).bind(before.map(|(blob, _)| blob));
            if !self.rows::<()>(writing).await?.is_empty() {
                return Ok(());
            }
        }
    }

    /// The looks at this video that are held and that show its region, by ascending frame.
    pub async fn looks(&self, video: &Video) -> anyhow::Result<Vec<Held>> {
        let version = &video.info.version.0;
        self.run(
            sqlx::query("INSERT OR REPLACE INTO searched VALUES ($1, unixepoch('subsec'))").bind(version),
        )
        .await?;
        let query = sqlx::query(
            "SELECT instant, id, look, area, detail FROM frames WHERE version = $1 ORDER BY instant, id",
        );
        let rows = self.rows(query.bind(version)).await?;
        let held = |(key, id, look, area, detail): (i64, i64, String, Vec<u8>, i64)| {
            let area = Some(Area::from_sides(area.try_into().ok()?)).filter(|area| area.is_sound())?;
            let view = View { area, detail: *Detail::ALL.get(detail as usize)? };
            (video.framing.look(view).to_string() == look).then_some(Held {
                frame: video.frame_held_by(key)?,
                key,
                view,
                stored: Stored(id),
            })
        };
        Ok(rows.into_iter().filter_map(held).collect())
    }

    /// All that was bought of this video's track. The rest of time is untracked in it.
    pub async fn track(&self, video: &Video) -> anyhow::Result<Track> {
        let query =
            sqlx::query("SELECT track, crc FROM tracks WHERE version = $1").bind(&video.info.version.0);
        let held = self.blob(query).await?.and_then(|blob| postcard::from_bytes(&blob).ok());
        Ok(held.unwrap_or_else(|| Track::unknown(ALL_TIME)))
    }

    pub async fn add_track(
        &self,
        video: &Video,
        window: &Range<Millis>,
        bought: &Track,
    ) -> anyhow::Result<()> {
        let add =
            |held: Option<Track>| held.unwrap_or_else(|| Track::unknown(ALL_TIME)).updated(window, bought);
        self.amend(["tracks", "track"], video, add).await
    }

    /// It replaces the same look, which may have been damaged.
    pub async fn add_frame(&self, video: &Video, bought: &Bought) -> anyhow::Result<Stored> {
        let query = sqlx::query(
            "INSERT INTO frames (version, look, instant, jpeg, area, detail, crc) VALUES ($1, $2, $3, $4, $5, $6, $7)
             ON CONFLICT DO UPDATE SET stored_at = unixepoch(), jpeg = $4, area = $5, detail = $6, crc = $7 RETURNING id",
        );
        let query = query
            .bind(&video.info.version.0)
            .bind(video.framing.look(bought.view).to_string())
            .bind(bought.key)
            .bind(&bought.jpeg[..])
            .bind(bought.view.area.sides().to_vec())
            .bind(bought.view.detail as i64)
            .bind(crc(&bought.jpeg));
        let (id,) = self.rows(query).await?.pop().ok_or(sqlx::Error::RowNotFound)?;
        Ok(Stored(id))
    }

    /// `None` if it is damaged, or another agent has trimmed it away.
    pub async fn jpeg(&self, stored: Stored) -> anyhow::Result<Option<Vec<u8>>> {
        self.blob(sqlx::query("SELECT jpeg, crc FROM frames WHERE id = $1").bind(stored.0)).await
    }

    pub async fn embedding(&self, stored: Stored, weights: &WeightsId) -> anyhow::Result<Option<Embedding>> {
        let query = sqlx::query("SELECT vector, crc FROM embeddings WHERE frame = $1 AND weights = $2");
        Ok(self.blob(query.bind(stored.0).bind(&weights.0)).await?.map(from_blob))
    }

    pub async fn add_embedding(
        &self,
        stored: Stored,
        weights: &WeightsId,
        embedding: &Embedding,
    ) -> anyhow::Result<()> {
        let query =
            sqlx::query("INSERT OR REPLACE INTO embeddings SELECT id, $2, $3, $4 FROM frames WHERE id = $1");
        let blob = to_blob(embedding);
        self.run(query.bind(stored.0).bind(&weights.0).bind(&blob).bind(crc(&blob))).await
    }

    pub async fn phrase(&self, weights: &WeightsId, phrase: &str) -> anyhow::Result<Option<Embedding>> {
        let query = sqlx::query("SELECT vector, crc FROM phrases WHERE weights = $1 AND phrase = $2");
        Ok(self.blob(query.bind(&weights.0).bind(phrase)).await?.map(from_blob))
    }

    pub async fn add_phrase(
        &self,
        weights: &WeightsId,
        phrase: &str,
        embedding: &Embedding,
    ) -> anyhow::Result<()> {
        let (query, blob) =
            (sqlx::query("INSERT OR REPLACE INTO phrases VALUES ($1, $2, $3, $4)"), to_blob(embedding));
        self.run(query.bind(&weights.0).bind(phrase).bind(&blob).bind(crc(&blob))).await
    }
}

fn unsealed((blob, sum): Sealed) -> Option<Vec<u8>> {
    sum.is_none_or(|sum| sum == crc(&blob)).then_some(blob)
}

fn crc(blob: &[u8]) -> i64 {
    crc32fast::hash(blob).into()
}

fn to_blob(embedding: &Embedding) -> Vec<u8> {
    embedding.0.iter().flat_map(|value| value.to_le_bytes()).collect()
}

fn from_blob(blob: Vec<u8>) -> Embedding {
    Embedding(blob.as_chunks().0.iter().map(|bytes| f32::from_le_bytes(*bytes)).collect())
}
