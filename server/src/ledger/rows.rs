//! The ledger's tables.

use framesift_proto::{Budget, ByteCount, Charge, Cost, FrameCount, FrameIndex, Limit, Version, VideoId};
use sqlx::{SqliteConnection, SqliteExecutor, SqlitePool};

use super::batch::Sent;
use super::{Item, Payer};

pub const MIGRATIONS: &[&str] = &["
    CREATE TABLE budgets (
        id TEXT PRIMARY KEY,
        payer TEXT NOT NULL,
        limit_frames INTEGER,
        limit_bytes INTEGER,
        spent_frames INTEGER NOT NULL DEFAULT 0,
        spent_bytes INTEGER NOT NULL DEFAULT 0,
        created_at INTEGER NOT NULL DEFAULT (unixepoch())
    ) STRICT;
    CREATE TABLE charges (
        number INTEGER PRIMARY KEY,
        budget TEXT NOT NULL REFERENCES budgets,
        video TEXT NOT NULL,
        version TEXT NOT NULL,
        instant_us INTEGER NOT NULL,
        frame INTEGER NOT NULL,
        look TEXT NOT NULL,
        deliveries INTEGER NOT NULL,
        bytes INTEGER NOT NULL,
        charged_at INTEGER NOT NULL DEFAULT (unixepoch()),
        UNIQUE (budget, video, version, instant_us, look)
    ) STRICT;
    CREATE INDEX charges_in_order ON charges (budget, number)"];

pub async fn insert_budget(pool: &SqlitePool, payer: &Payer, id: &str, limit: Limit) -> sqlx::Result<()> {
    sqlx::query("INSERT INTO budgets (id, payer, limit_frames, limit_bytes) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING")
        .bind(id)
        .bind(&payer.0)
        .bind(limit.frames.map(|frames| frames.0 as i64))
        .bind(limit.bytes.map(|bytes| bytes.0 as i64))
        .execute(pool)
        .await
        .map(drop)
}

pub async fn budget(
    database: impl SqliteExecutor<'_>,
    payer: &Payer,
    id: &str,
) -> sqlx::Result<Option<Budget>> {
    let row: Option<(Option<u64>, Option<u64>, u64, u64)> =
        sqlx::query_as("SELECT limit_frames, limit_bytes, spent_frames, spent_bytes FROM budgets WHERE id = $1 AND payer = $2")
            .bind(id)
            .bind(&payer.0)
            .fetch_optional(database)
            .await?;
    Ok(row.map(|(limit_frames, limit_bytes, frames, bytes)| Budget {
        id: id.to_owned(),
        limit: Limit { frames: limit_frames.map(FrameCount), bytes: limit_bytes.map(ByteCount) },
        spent: Cost { frames: FrameCount(frames), bytes: ByteCount(bytes) },
    }))
}

pub async fn set_spent(database: &mut SqliteConnection, budget: &Budget) -> sqlx::Result<()> {
    sqlx::query("UPDATE budgets SET spent_frames = $2, spent_bytes = $3 WHERE id = $1")
        .bind(&budget.id)
        .bind(budget.spent.frames.0 as i64)
        .bind(budget.spent.bytes.0 as i64)
        .execute(database)
        .await
        .map(drop)
}

type Query<'a> = sqlx::query::Query<'a, sqlx::Sqlite, sqlx::sqlite::SqliteArguments>;

fn about<'a>(item: &'a Item, sql: &'static str) -> Query<'a> {
    sqlx::query(sql)
        .bind(&item.budget)
        .bind(&item.video.0)
        .bind(&item.version.0)
        .bind(item.instant_us)
        .bind(item.look.to_string())
}

pub async fn was_charged(database: &mut SqliteConnection, item: &Item) -> sqlx::Result<bool> {
    let sql = "SELECT 1 FROM charges WHERE (budget, video, version, instant_us, look) = ($1, $2, $3, $4, $5)";
    Ok(about(item, sql).fetch_optional(database).await?.is_some())
}

pub async fn add_deliveries(database: &mut SqliteConnection, item: &Item, sent: Sent) -> sqlx::Result<()> {
    let sql = "INSERT INTO charges (budget, video, version, instant_us, look, deliveries, bytes, frame)
               VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
               ON CONFLICT (budget, video, version, instant_us, look)
               DO UPDATE SET deliveries = charges.deliveries + $6, bytes = charges.bytes + $7";
    about(item, sql)
        .bind(sent.deliveries as i64)
        .bind(sent.bytes.0 as i64)
        .bind(sent.frame.0 as i64)
        .execute(database)
        .await
        .map(drop)
}

pub async fn charges(
    pool: &SqlitePool,
    budget: &str,
    after: i64,
    count: u32,
) -> sqlx::Result<Vec<(i64, Charge)>> {
    let rows = sqlx::query_as(
        "SELECT number, video, version, frame, instant_us, look, deliveries, bytes, charged_at FROM charges
         WHERE budget = $1 AND number > $2 ORDER BY number LIMIT $3",
    );
    let rows = rows.bind(budget).bind(after).bind(count).fetch_all(pool).await?;
    let charges = rows.into_iter().map(
        |(number, video, version, frame, instant_us, look, deliveries, bytes, charged_at)| {
            let (video, version, frame, bytes) =
                (VideoId(video), Version(version), FrameIndex(frame), ByteCount(bytes));
            (number, Charge { video, version, frame, instant_us, look, deliveries, bytes, charged_at })
        },
    );
    Ok(charges.collect())
}
