//! Budgets and charges as rows. Each statement here and beside it suits both databases.

use framesift_proto::{Budget, ByteCount, Charge, Cost, FrameCount, FrameIndex, Limit, Version, VideoId};
use sqlx::any::AnyArguments;
use sqlx::{Any, AnyConnection, AnyPool, AssertSqlSafe, Executor, Row};

use super::batch::Sent;
use super::{Item, Payer};
use crate::database::{ROWS_AT_ONCE, placeholders};

type Query<'a> = sqlx::query::Query<'a, Any, AnyArguments>;

pub async fn insert_budget(
    database: impl Executor<'_, Database = Any>,
    payer: &Payer,
    id: &str,
    limit: Limit,
) -> sqlx::Result<()> {
    sqlx::query("INSERT INTO budgets (id, payer, limit_frames, limit_bytes) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING")
        .bind(id)
        .bind(&payer.0)
        .bind(limit.frames.map(|frames| frames.0 as i64))
        .bind(limit.bytes.map(|bytes| bytes.0 as i64))
        .execute(database)
        .await
        .map(drop)
}

pub async fn budget(
    database: impl Executor<'_, Database = Any>,
    payer: &Payer,
    id: &str,
) -> sqlx::Result<Option<Budget>> {
    // PostgreSQL would fail the whole transaction.
    if id.contains('\0') {
        return Ok(None);
    }
    let row: Option<(Option<i64>, Option<i64>, i64, i64)> =
        sqlx::query_as("SELECT limit_frames, limit_bytes, spent_frames, spent_bytes FROM budgets WHERE id = $1 AND payer = $2")
            .bind(id)
            .bind(&payer.0)
            .fetch_optional(database)
            .await?;
    Ok(row.map(|(limit_frames, limit_bytes, spent_frames, spent_bytes)| Budget {
        id: id.to_owned(),
        limit: Limit { frames: limit_frames.map(frames), bytes: limit_bytes.map(bytes) },
        spent: Cost { frames: frames(spent_frames), bytes: bytes(spent_bytes) },
    }))
}

pub async fn set_spent(database: &mut AnyConnection, budget: &Budget) -> sqlx::Result<()> {
    sqlx::query("UPDATE budgets SET spent_frames = $2, spent_bytes = $3 WHERE id = $1")
        .bind(&budget.id)
        .bind(budget.spent.frames.0 as i64)
        .bind(budget.spent.bytes.0 as i64)
        .execute(database)
        .await
        .map(drop)
}

pub fn about<'a>(query: Query<'a>, item: &Item) -> Query<'a> {
    query.bind(&item.budget).bind(&item.video.0).bind(&item.version.0).bind(item.instant_us).bind(&item.look)
}

/// Those of `items` that have been charged before.
pub async fn charged<'a>(database: &mut AnyConnection, items: &[&'a Item]) -> sqlx::Result<Vec<&'a Item>> {
    let mut found = Vec::new();
    for items in items.chunks(ROWS_AT_ONCE) {
        let sql = format!(
            "SELECT column6 FROM (VALUES {}) AS asked WHERE EXISTS (SELECT 1 FROM charges
             WHERE (budget, video, version, instant_us, look) = (column1, column2, column3, column4, column5))",
            placeholders(items.len(), 6)
        );
        let query = (0_i64..)
            .zip(items)
            .fold(sqlx::query(AssertSqlSafe(sql)), |query, (at, item)| about(query, item).bind(at));
        for row in query.fetch_all(&mut *database).await? {
            found.push(items[row.try_get::<i64, _>(0)? as usize]);
        }
    }
    Ok(found)
}

pub async fn add_deliveries(database: &mut AnyConnection, sent: &[(&Item, Sent)]) -> sqlx::Result<()> {
    for sent in sent.chunks(ROWS_AT_ONCE) {
        let sql = format!(
            "INSERT INTO charges (budget, video, version, instant_us, look, deliveries, bytes, frame) VALUES {}
             ON CONFLICT (budget, video, version, instant_us, look) DO UPDATE
             SET deliveries = charges.deliveries + excluded.deliveries, bytes = charges.bytes + excluded.bytes",
            placeholders(sent.len(), 8)
        );
        let query = sent.iter().fold(sqlx::query(AssertSqlSafe(sql)), |query, (item, sent)| {
            about(query, item)
                .bind(sent.deliveries as i64)
                .bind(sent.bytes.0 as i64)
                .bind(sent.frame.0 as i64)
        });
        query.execute(&mut *database).await?;
    }
    Ok(())
}

pub async fn charges(
    pool: &AnyPool,
    budget: &str,
    after: i64,
    count: u32,
) -> sqlx::Result<Vec<(i64, Charge)>> {
    let rows = sqlx::query_as(
        "SELECT number, video, version, frame, instant_us, look, deliveries, bytes, charged_at FROM charges
         WHERE budget = $1 AND number > $2 ORDER BY number LIMIT $3",
    );
    let rows: Vec<(_, _, _, i64, _, _, i64, _, _)> =
        rows.bind(budget).bind(after).bind(i64::from(count)).fetch_all(pool).await?;
    let charges = rows.into_iter().map(
        |(number, video, version, frame, instant_us, look, deliveries, sent, charged_at)| {
            let (video, version, frame) = (VideoId(video), Version(version), FrameIndex(frame as u64));
            let (deliveries, bytes) = (deliveries as u64, bytes(sent));
            (number, Charge { video, version, frame, instant_us, look, deliveries, bytes, charged_at })
        },
    );
    Ok(charges.collect())
}

pub fn frames(column: i64) -> FrameCount {
    FrameCount(column as u64)
}

pub fn bytes(column: i64) -> ByteCount {
    ByteCount(column as u64)
}
