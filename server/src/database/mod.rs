//! Tables that carry a format version, in a SQLite file or in PostgreSQL. The agent's store is opened this way too.

mod place;

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{anyhow, ensure};
use sqlx::any::AnyPoolOptions;
use sqlx::{Any, AnyConnection, AnyPool, AssertSqlSafe, Connection};
use tokio::time::timeout;

use place::{BUSY, sqlite_code};
pub use place::{Place, PostgresUrl};

pub type Transaction = sqlx::Transaction<'static, Any>;

/// How long to wait for another process that is writing, or for PostgreSQL to answer.
const PATIENCE: Duration = Duration::from_secs(20);
/// Longer than any wait for a lock.
const SILENCE: Duration = Duration::from_secs(30);
const PING_PATIENCE: Duration = Duration::from_secs(3);
/// So many rows go into one statement. Each count is prepared apart.
pub const ROWS_AT_ONCE: usize = 24;

/// Format `n` is what the first `n` migrations make.
pub struct Schema {
    /// Tells schemas apart that share a PostgreSQL database.
    pub name: &'static str,
    pub sqlite: &'static [&'static str],
    pub postgres: &'static [&'static str],
    /// Whether a commit to a file waits for the disk. It outlasts a kill either way.
    pub is_synced: bool,
    /// Whether `PRAGMA incremental_vacuum` can make its file smaller.
    pub shrinks: bool,
}

#[derive(Clone)]
pub struct Database {
    pub pool: AnyPool,
    place: Arc<Place>,
    beginning: Arc<str>,
}

impl Database {
    /// Creates or migrates it as needed. A newer format is refused, and left as it is.
    pub async fn open(place: Place, schema: &Schema) -> anyhow::Result<Self> {
        sqlx::any::install_default_drivers();
        let opening = async {
            // Not from the pool, which answers a failure by trying again until it times out.
            let options = place.options()?;
            let connecting = timeout(PATIENCE, AnyConnection::connect_with(&options));
            let mut connection = connecting.await.map_err(|_| anyhow!("it does not answer"))??;
            migrate(&mut connection, &place, schema).await?;
            let (settings, is_file) = (place.settings(schema), matches!(place, Place::File(_)));
            let pool = AnyPoolOptions::new()
                .max_connections(if is_file { 2 } else { 4 })
                .acquire_timeout(2 * PATIENCE)
                .test_before_acquire(false)
                .after_connect(move |connection, _| Box::pin(run(connection, settings.clone())));
            let pool = match is_file {
                true => pool,
                false => pool
                    .before_acquire(|it, _| Box::pin(answers(it)))
                    .after_release(|it, _| Box::pin(answers(it))),
            };
            let pool = pool.connect_with(options).await?;
            connection.close().await?;
            anyhow::Ok(pool)
        };
        let pool = opening.await.map_err(|error| {
            let cause = error.downcast_ref().map_or_else(|| error.to_string(), |error| place.explain(error));
            anyhow!("cannot open {place}: {cause}")
        })?;
        Ok(Self { pool, beginning: place.beginning(schema).into(), place: Arc::new(place) })
    }

    pub async fn open_file(path: &Path, schema: &Schema) -> anyhow::Result<Self> {
        Self::open(Place::File(path.to_owned()), schema).await
    }

    pub fn place(&self) -> &Place {
        &self.place
    }

    pub fn explain(&self, error: &sqlx::Error) -> String {
        self.place.explain(error)
    }

    /// One at a time, among all processes.
    pub async fn begin_writing(&self) -> sqlx::Result<Transaction> {
        in_time(self.pool.begin_with(AssertSqlSafe(self.beginning.clone()))).await
    }

    /// Waits until all that has been committed is on the disk.
    ///
    /// A checkpoint would not do. Any reader can keep it from syncing, and the commit after it waits for the disk.
    pub async fn flush(&self) -> sqlx::Result<()> {
        let Place::File(path) = self.place() else { return Ok(()) };
        // SQLite holds no lock on its log, so closing this drops none. It removes the log only once all is synced.
        let opening = async {
            let mut log = tokio::fs::canonicalize(path).await?.into_os_string();
            log.push("-wal");
            tokio::fs::File::open(log).await
        };
        match opening.await {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            log => Ok(log?.sync_data().await?),
        }
    }
}

/// For what no request's deadline ends. sqlx has neither a timeout nor keepalive, and would wait for ever for a
/// PostgreSQL whose machine has gone.
pub async fn in_time<T>(asking: impl Future<Output = sqlx::Result<T>>) -> sqlx::Result<T> {
    timeout(SILENCE, asking).await.map_err(io::Error::from)?
}

/// The pool drops a connection that fails this. Its own ping would wait, and keep the connection's place taken.
async fn answers(connection: &mut AnyConnection) -> sqlx::Result<bool> {
    timeout(PING_PATIENCE, connection.ping()).await.map_err(io::Error::from)?.map(|()| true)
}

/// `($1, $2), ($3, $4)` for two rows of two columns.
pub fn placeholders(rows: usize, columns: usize) -> String {
    let row = |row: usize| (1..=columns).map(|at| format!("${}", row * columns + at)).collect::<Vec<_>>();
    (0..rows).map(|at| format!("({})", row(at).join(", "))).collect::<Vec<_>>().join(", ")
}

async fn migrate(connection: &mut AnyConnection, place: &Place, schema: &Schema) -> anyhow::Result<()> {
    run(connection, place.settings(schema)).await?;
    if let Place::File(_) = place {
        // A file's first page settles whether it can shrink.
        let pages: i64 = sqlx::query_scalar("PRAGMA page_count").fetch_one(&mut *connection).await?;
        let shrinking = if schema.shrinks && pages == 0 { "PRAGMA auto_vacuum = INCREMENTAL;" } else { "" };
        // Of two processes that make a file together, SQLite refuses one here without waiting.
        let started = std::time::Instant::now();
        while let Err(error) = run(connection, format!("{shrinking} PRAGMA journal_mode = WAL")).await {
            ensure!(sqlite_code(&error) == Some(BUSY) && started.elapsed() < PATIENCE, error);
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }
    let mut transaction = connection.begin_with(AssertSqlSafe(place.beginning(schema))).await?;
    let name = schema.name;
    let (migrations, asking) = match place {
        Place::File(_) => (schema.sqlite, "PRAGMA user_version".to_owned()),
        Place::Postgres(_) => {
            let table = format!("CREATE TABLE IF NOT EXISTS {name}_formats (format BIGINT PRIMARY KEY)");
            run(&mut transaction, table).await?;
            (schema.postgres, format!("SELECT COALESCE(MAX(format), 0) FROM {name}_formats"))
        }
    };
    let format: i64 = sqlx::query_scalar(AssertSqlSafe(asking)).fetch_one(&mut *transaction).await?;
    ensure!(
        format as usize <= migrations.len(),
        "it has format {format}, from a newer framesift; this one reads up to {}",
        migrations.len()
    );
    for (made, migration) in (1..).zip(migrations).skip(format as usize) {
        let marking = match place {
            Place::File(_) => format!("PRAGMA user_version = {made}"),
            Place::Postgres(_) => format!("INSERT INTO {name}_formats VALUES ({made})"),
        };
        run(&mut transaction, format!("{migration}; {marking}")).await?;
    }
    Ok(transaction.commit().await?)
}

async fn run(connection: &mut AnyConnection, script: String) -> sqlx::Result<()> {
    sqlx::raw_sql(AssertSqlSafe(script)).execute(connection).await.map(drop)
}
