//! Keeps the store within its limit.

use std::time::Duration;

use super::Store;

/// A store that has outgrown its limit is cut to this share of it, so that this is seldom needed.
const TRIMMED: f64 = 0.8;
/// A frame and its embedding seldom take more bytes than this.
const FRAME_BYTES: u64 = 16_000;
/// Other agents cannot write while frames are dropped, and give up after a time.
const FRAMES_AT_ONCE: u64 = 4000;
/// SQLite keeps no queue. Whoever waits for its lock tries again every 100 ms.
const OTHERS_TURN: Duration = Duration::from_millis(120);

impl Store {
    /// The frames of the videos that were searched longest ago go first.
    pub async fn trim(&self) -> anyhow::Result<()> {
        if self.count("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size").await?
            <= self.limit.0
        {
            return Ok(());
        }
        let in_use = "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
        let wanted = (TRIMMED * self.limit.0 as f64) as u64;
        while let excess @ 1.. = self.count(in_use).await?.saturating_sub(wanted) {
            let frames = excess.div_ceil(FRAME_BYTES).min(FRAMES_AT_ONCE);
            let oldest = sqlx::query(
                "DELETE FROM frames WHERE id IN
                 (SELECT id FROM frames LEFT JOIN searched USING (version) ORDER BY last_at, id LIMIT $1) RETURNING id",
            );
            if self.rows::<()>(oldest.bind(frames as i64)).await?.is_empty() {
                self.run(sqlx::query("DELETE FROM tracks; DELETE FROM shots")).await?;
                break;
            }
            self.run(sqlx::query("PRAGMA incremental_vacuum")).await?;
            if frames == FRAMES_AT_ONCE {
                tokio::time::sleep(OTHERS_TURN).await;
            }
        }
        let rest = "DELETE FROM tracks WHERE version NOT IN (SELECT version FROM frames);
                    DELETE FROM shots WHERE version NOT IN (SELECT version FROM frames);
                    DELETE FROM searched WHERE version NOT IN (SELECT version FROM frames);
                    PRAGMA incremental_vacuum";
        self.run(sqlx::query(rest)).await?;
        // A file that was made unable to shrink in steps is rewritten, once.
        if self.count("PRAGMA auto_vacuum").await? == 0 {
            self.run(sqlx::query("PRAGMA auto_vacuum = INCREMENTAL; VACUUM")).await?;
        }
        self.run(sqlx::query("PRAGMA wal_checkpoint(TRUNCATE)")).await
    }

    async fn count(&self, sql: &'static str) -> anyhow::Result<u64> {
        Ok(self.rows::<(i64,)>(sqlx::query(sql)).await?[0].0 as u64)
    }
}
