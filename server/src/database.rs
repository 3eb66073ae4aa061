//! SQLite files that carry a format version. The agent's store is opened this way too.

use std::fs::{DirBuilder, OpenOptions};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, ensure};
pub use sqlx::sqlite::SqliteSynchronous as Durability;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions};
use sqlx::{AssertSqlSafe, Sqlite, SqlitePool, Transaction};

/// How long to wait for another process that is writing.
const BUSY_TIMEOUT: Duration = Duration::from_secs(20);

pub fn create_private_folder(path: &Path) -> anyhow::Result<()> {
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(path)
        .with_context(|| format!("cannot create {}", path.display()))
}

/// Opens or creates a database whose format `n` is what the first `n` of `migrations` make.
pub async fn open(
    path: &Path,
    migrations: &[&'static str],
    durability: Durability,
) -> anyhow::Result<SqlitePool> {
    migrated(path, migrations, durability)
        .await
        .map_err(|error| anyhow::anyhow!("cannot open {}: {error}", path.display()))
}

async fn migrated(
    path: &Path,
    migrations: &[&'static str],
    durability: Durability,
) -> anyhow::Result<SqlitePool> {
    // SQLite gives its journal the permissions of this file. It is opened here only while it does
    // not exist, because closing any descriptor of it would drop this process's locks.
    OpenOptions::new().write(true).create_new(true).mode(0o600).open(path).ok();
    let options = SqliteConnectOptions::new()
        .filename(path)
        .journal_mode(SqliteJournalMode::Wal)
        .synchronous(durability)
        .busy_timeout(BUSY_TIMEOUT);
    let pool =
        SqlitePoolOptions::new().max_connections(2).test_before_acquire(false).connect_with(options).await?;

    let mut transaction = begin_writing(&pool).await?;
    let format: u32 = sqlx::query_scalar("PRAGMA user_version").fetch_one(&mut *transaction).await?;
    ensure!(
        format as usize <= migrations.len(),
        "it has format {format}, from a newer framesift; this one reads up to {}",
        migrations.len()
    );
    for (done, migration) in migrations.iter().enumerate().skip(format as usize) {
        let script = format!("{migration}; PRAGMA user_version = {}", done + 1);
        sqlx::raw_sql(AssertSqlSafe(script)).execute(&mut *transaction).await?;
    }
    transaction.commit().await?;
    Ok(pool)
}

/// Takes the write lock before anything is read, so that what was read still holds at the commit.
pub async fn begin_writing(pool: &SqlitePool) -> sqlx::Result<Transaction<'static, Sqlite>> {
    pool.begin_with("BEGIN IMMEDIATE").await
}
