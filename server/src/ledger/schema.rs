//! The ledger's tables.

use crate::database::Schema;

const BUDGETS_IN_SQLITE: &str = "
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
    CREATE INDEX charges_in_order ON charges (budget, number)";

const BUDGETS_IN_POSTGRES: &str = "
    CREATE TABLE budgets (
        id TEXT PRIMARY KEY,
        payer TEXT NOT NULL,
        limit_frames BIGINT,
        limit_bytes BIGINT,
        spent_frames BIGINT NOT NULL DEFAULT 0,
        spent_bytes BIGINT NOT NULL DEFAULT 0,
        created_at BIGINT NOT NULL DEFAULT extract(epoch FROM now())
    );
    CREATE TABLE charges (
        number BIGSERIAL PRIMARY KEY,
        budget TEXT NOT NULL REFERENCES budgets,
        video TEXT NOT NULL,
        version TEXT NOT NULL,
        instant_us BIGINT NOT NULL,
        frame BIGINT NOT NULL,
        look TEXT NOT NULL,
        deliveries BIGINT NOT NULL,
        bytes BIGINT NOT NULL,
        charged_at BIGINT NOT NULL DEFAULT extract(epoch FROM now()),
        UNIQUE (budget, video, version, instant_us, look)
    );
    CREATE INDEX charges_in_order ON charges (budget, number)";

/// A day is `YYYY-MM-DD` in UTC. An empty `payer` or `video` is for what belongs to none.
macro_rules! tokens {
    () => {
        "
    CREATE TABLE tokens (
        payer TEXT PRIMARY KEY,
        name TEXT NOT NULL,
        digest TEXT NOT NULL UNIQUE,
        is_given BIGINT NOT NULL,
        created_at BIGINT NOT NULL,
        revoked_at BIGINT,
        daily_quota BIGINT,
        monthly_quota BIGINT,
        day TEXT NOT NULL DEFAULT '1970-01-01',
        day_bytes BIGINT NOT NULL DEFAULT 0,
        month_bytes BIGINT NOT NULL DEFAULT 0
    );
    CREATE UNIQUE INDEX token_names ON tokens (name) WHERE revoked_at IS NULL;
    CREATE TABLE usage (
        day TEXT NOT NULL,
        payer TEXT NOT NULL,
        video TEXT NOT NULL,
        frames BIGINT NOT NULL,
        picture_bytes BIGINT NOT NULL,
        other_bytes BIGINT NOT NULL,
        storage_bytes BIGINT NOT NULL,
        PRIMARY KEY (day, payer, video)
    )"
    };
}

pub const SCHEMA: Schema = Schema {
    name: "ledger",
    sqlite: &[
        BUDGETS_IN_SQLITE,
        concat!(
            tokens!(),
            ";
        -- Format 1 knows a video only by its id.
        INSERT INTO usage
        SELECT date(charged_at, 'unixepoch'), payer, video, count(*), sum(bytes), 0, 0
        FROM charges JOIN budgets ON budget = id GROUP BY 1, 2, 3"
        ),
    ],
    postgres: &[BUDGETS_IN_POSTGRES, tokens!()],
    is_synced: false,
    shrinks: false,
};
