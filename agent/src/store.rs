//! What was paid for, and what was computed from it. It is kept so that neither is needed twice.

use std::path::Path;

use framesift_proto::FrameIndex;
use framesift_server::database::{self, Durability};
use framesift_vision::Embedding;
use sqlx::SqlitePool;

use crate::footage::{Bought, Video};

const MIGRATIONS: &[&str] = &["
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
    ) STRICT"];

#[derive(Debug, thiserror::Error)]
#[error("the store failed: {0}")]
pub struct StoreError(String);

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        Self(error.to_string())
    }
}

/// A stored picture.
#[derive(Clone, Copy, Debug)]
pub struct Stored(i64);

/// Names the weights that made an embedding.
#[derive(Clone, Debug)]
pub struct WeightsId(pub String);

#[derive(Clone)]
pub struct Store(SqlitePool);

impl Store {
    pub async fn open(home: &Path) -> anyhow::Result<Self> {
        // This outlasts a kill. A power cut may cost the last few frames, which can be bought again.
        database::open(&home.join("store.sqlite"), MIGRATIONS, Durability::Normal).await.map(Self)
    }

    /// The frames of this video that are held, ascending.
    pub async fn frames(&self, video: &Video) -> Result<Vec<(FrameIndex, Stored)>, StoreError> {
        let query = sqlx::query_as(
            "SELECT instant, id FROM frames WHERE version = $1 AND look = $2 ORDER BY instant",
        );
        let rows =
            query.bind(&video.info.version.0).bind(video.look().to_string()).fetch_all(&self.0).await?;
        Ok(rows.into_iter().filter_map(|(key, id)| Some((video.frame_held_by(key)?, Stored(id)))).collect())
    }

    /// If another agent has stored the same picture meanwhile, that one stays.
    pub async fn add_frame(&self, video: &Video, bought: &Bought) -> Result<Stored, StoreError> {
        let query = sqlx::query_scalar(
            "INSERT INTO frames (version, look, instant, jpeg) VALUES ($1, $2, $3, $4)
             ON CONFLICT DO UPDATE SET stored_at = unixepoch() RETURNING id",
        );
        let query = query
            .bind(&video.info.version.0)
            .bind(video.look().to_string())
            .bind(bought.key)
            .bind(&bought.jpeg[..]);
        // Read to the end, since only then does SQLite commit, or report that it could not.
        let ids: Vec<i64> = query.fetch_all(&self.0).await?;
        Ok(Stored(*ids.first().ok_or(sqlx::Error::RowNotFound)?))
    }

    pub async fn jpeg(&self, stored: Stored) -> Result<Vec<u8>, StoreError> {
        Ok(sqlx::query_scalar("SELECT jpeg FROM frames WHERE id = $1")
            .bind(stored.0)
            .fetch_one(&self.0)
            .await?)
    }

    pub async fn embedding(
        &self,
        stored: Stored,
        weights: &WeightsId,
    ) -> Result<Option<Embedding>, StoreError> {
        let query = sqlx::query_scalar("SELECT vector FROM embeddings WHERE frame = $1 AND weights = $2");
        Ok(query.bind(stored.0).bind(&weights.0).fetch_optional(&self.0).await?.map(from_blob))
    }

    pub async fn add_embedding(
        &self,
        stored: Stored,
        weights: &WeightsId,
        embedding: &Embedding,
    ) -> Result<(), StoreError> {
        let query = sqlx::query("INSERT OR IGNORE INTO embeddings VALUES ($1, $2, $3)");
        Ok(query.bind(stored.0).bind(&weights.0).bind(to_blob(embedding)).execute(&self.0).await.map(drop)?)
    }

    pub async fn phrase(&self, weights: &WeightsId, phrase: &str) -> Result<Option<Embedding>, StoreError> {
        let query = sqlx::query_scalar("SELECT vector FROM phrases WHERE weights = $1 AND phrase = $2");
        Ok(query.bind(&weights.0).bind(phrase).fetch_optional(&self.0).await?.map(from_blob))
    }

    pub async fn add_phrase(
        &self,
        weights: &WeightsId,
        phrase: &str,
        embedding: &Embedding,
    ) -> Result<(), StoreError> {
        let query = sqlx::query("INSERT OR IGNORE INTO phrases VALUES ($1, $2, $3)");
        Ok(query.bind(&weights.0).bind(phrase).bind(to_blob(embedding)).execute(&self.0).await.map(drop)?)
    }
}

fn to_blob(embedding: &Embedding) -> Vec<u8> {
    embedding.0.iter().flat_map(|value| value.to_le_bytes()).collect()
}

fn from_blob(blob: Vec<u8>) -> Embedding {
    Embedding(blob.as_chunks().0.iter().map(|bytes| f32::from_le_bytes(*bytes)).collect())
}
