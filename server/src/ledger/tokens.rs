//! Who may ask. Only a token's digest is kept.

use anyhow::{bail, ensure};
use framesift_proto::{Limit, Problem, ProblemKind, Token};
use jiff::Timestamp;
use serde::Serialize;
use sqlx::any::AnyRow;
use sqlx::{AnyConnection, Row};

use super::quota::{self, Allowance, Quota};
use super::rows::{self, bytes};
use super::{Ledger, Payer, today};
use crate::database::Transaction;

const MAX_NAME_LETTERS: usize = 60;

#[derive(Serialize)]
pub struct TokenEntry {
    pub name: String,
    pub created: Timestamp,
    #[serde(flatten)]
    pub allowance: Allowance,
}

impl Ledger {
    /// A revoked token's name may be given again.
    pub async fn add_token(&self, name: &str, quota: Quota) -> anyhow::Result<Token> {
        let name = &normalised(name);
        ensure!(
            (1..=MAX_NAME_LETTERS).contains(&name.chars().count()) && !name.contains(char::is_control),
            "a token's name is 1 to {MAX_NAME_LETTERS} printable characters"
        );
        let (token, mut transaction) =
            (Token::from_entropy(rand::random()), self.database.begin_writing().await?);
        ensure!(
            in_use(&mut transaction, name).await?.is_none(),
            "there is a token {name:?} already; revoke it first"
        );
        insert(&mut transaction, name, &token, false, quota).await?;
        self.commit_for_good(transaction).await?;
        Ok(token)
    }

    /// Makes one only if none was ever made, so that revoking the last locks everyone out.
    pub(crate) async fn first_token(&self) -> anyhow::Result<Option<Token>> {
        let (token, mut transaction) =
            (Token::from_entropy(rand::random()), self.database.begin_writing().await?);
        let made = sqlx::query("SELECT 1 FROM tokens WHERE is_given = 0");
        if !made.fetch_all(&mut *transaction).await?.is_empty() {
            return Ok(None);
        }
        insert(&mut transaction, "first", &token, false, Quota::default()).await?;
        self.commit_for_good(transaction).await?;
        Ok(Some(token))
    }

    /// Gives the token from the environment a name, by which it has a quota and usage like any other.
    pub(crate) async fn enrol_given(&self, token: &Token) -> anyhow::Result<()> {
        let mut transaction = self.database.begin_writing().await?;
        let mut name = "env".to_owned();
        for number in 2.. {
            if in_use(&mut transaction, &name).await?.is_none() {
                break;
            }
            name = format!("env-{number}");
        }
        insert(&mut transaction, &name, token, true, Quota::default()).await?;
        Ok(transaction.commit().await?)
    }

    pub async fn revoke_token(&self, name: &str) -> anyhow::Result<()> {
        let (mut transaction, payer, _) = self.begin_changing(name).await?;
        let query = sqlx::query("UPDATE tokens SET revoked_at = $2 WHERE payer = $1");
        query.bind(payer.0).bind(Timestamp::now().as_second()).execute(&mut *transaction).await?;
        self.commit_for_good(transaction).await
    }

    pub async fn change_quota(&self, name: &str, change: impl FnOnce(Quota) -> Quota) -> anyhow::Result<()> {
        let (mut transaction, payer, quota) = self.begin_changing(name).await?;
        let query = sqlx::query("UPDATE tokens SET daily_quota = $2, monthly_quota = $3 WHERE payer = $1");
        let [daily, monthly] = columns(change(quota));
        query.bind(payer.0).bind(daily).bind(monthly).execute(&mut *transaction).await?;
        self.commit_for_good(transaction).await
    }

    /// Oldest first.
    pub async fn tokens(&self) -> anyhow::Result<Vec<TokenEntry>> {
        let rows = sqlx::query("SELECT * FROM tokens ORDER BY created_at, name")
            .fetch_all(&self.database.pool)
            .await?;
        let entry = |row: &AnyRow| {
            let created = Timestamp::from_second(row.try_get("created_at")?)?;
            Ok(TokenEntry { name: row.try_get("name")?, created, allowance: allowance_in(row)?.on(today()) })
        };
        rows.iter().map(entry).collect()
    }

    /// A token from the environment holds only where it `is_given` still, so that changing it there ends the old one.
    pub(crate) async fn payer_of(&self, digest: &str, is_given: bool) -> Result<Payer, Problem> {
        let query = sqlx::query_as("SELECT payer, is_given, revoked_at FROM tokens WHERE digest = $1");
        let row: Option<(String, i64, Option<i64>)> = query
            .bind(digest)
            .fetch_optional(&self.database.pool)
            .await
            .map_err(|error| self.failure(&error))?;
        match row {
            Some((_, _, Some(_))) => Err(quota::revoked()),
            Some((payer, was_given, _)) if is_given || was_given == 0 => Ok(Payer(payer)),
            _ => Err(ProblemKind::Unauthorized.because("the token is wrong")),
        }
    }

    async fn begin_changing(&self, name: &str) -> anyhow::Result<(Transaction, Payer, Quota)> {
        let mut transaction = self.database.begin_writing().await?;
        let Some(row) = in_use(&mut transaction, &normalised(name)).await? else {
            bail!("no token in use is called {name:?}; `token list` names them");
        };
        Ok((transaction, Payer(row.try_get("payer")?), allowance_in(&row)?.quota))
    }

    /// A power cut must not take back a token that was handed out, or let a revoked one in again.
    async fn commit_for_good(&self, transaction: Transaction) -> anyhow::Result<()> {
        transaction.commit().await?;
        Ok(self.database.flush().await?)
    }
}

pub async fn allowance(database: &mut AnyConnection, payer: &Payer) -> sqlx::Result<Option<Allowance>> {
    let query = sqlx::query("SELECT * FROM tokens WHERE payer = $1").bind(&payer.0);
    query.fetch_optional(database).await?.as_ref().map(allowance_in).transpose()
}

pub async fn set_used(database: &mut AnyConnection, payer: &Payer, used: &Allowance) -> sqlx::Result<()> {
    sqlx::query("UPDATE tokens SET day = $2, day_bytes = $3, month_bytes = $4 WHERE payer = $1")
        .bind(&payer.0)
        .bind(used.day.to_string())
        .bind(used.day_bytes.0 as i64)
        .bind(used.month_bytes.0 as i64)
        .execute(database)
        .await
        .map(drop)
}

fn allowance_in(row: &AnyRow) -> sqlx::Result<Allowance> {
    let figure = |column: &str| row.try_get::<Option<i64>, _>(column).map(|figure| figure.map(bytes));
    Ok(Allowance {
        is_revoked: figure("revoked_at")?.is_some(),
        quota: Quota { daily: figure("daily_quota")?, monthly: figure("monthly_quota")? },
        day: row.try_get::<String, _>("day")?.parse().map_err(sqlx::Error::decode)?,
        day_bytes: bytes(row.try_get("day_bytes")?),
        month_bytes: bytes(row.try_get("month_bytes")?),
    })
}

fn normalised(name: &str) -> String {
    name.trim().to_lowercase()
}

fn columns(quota: Quota) -> [Option<i64>; 2] {
    [quota.daily, quota.monthly].map(|bytes| bytes.map(|bytes| bytes.0.try_into().unwrap_or(i64::MAX)))
}

async fn in_use(database: &mut AnyConnection, name: &str) -> sqlx::Result<Option<AnyRow>> {
    let query = sqlx::query("SELECT * FROM tokens WHERE name = $1 AND revoked_at IS NULL");
    query.bind(name).fetch_optional(database).await
}

/// A token that is known already stays as it is.
async fn insert(
    database: &mut AnyConnection,
    name: &str,
    token: &Token,
    is_given: bool,
    quota: Quota,
) -> sqlx::Result<()> {
    let (digest, [daily, monthly]) = (token.digest(), columns(quota));
    let payer = Payer(format!("token-{}", &digest[..12]));
    let query = sqlx::query(
        "INSERT INTO tokens (payer, name, digest, is_given, created_at, daily_quota, monthly_quota)
         VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT DO NOTHING",
    );
    let query = query.bind(&payer.0).bind(name).bind(digest).bind(i64::from(is_given));
    query.bind(Timestamp::now().as_second()).bind(daily).bind(monthly).execute(&mut *database).await?;
    rows::insert_budget(database, &payer, &payer.0, Limit::default()).await
}
