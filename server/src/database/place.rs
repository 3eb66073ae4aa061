//! Where a database is, and what differs between SQLite and PostgreSQL.

use std::fmt;
use std::fs::OpenOptions;
use std::net::IpAddr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::str::FromStr;

use anyhow::{anyhow, ensure};
use sqlx::ConnectOptions;
use sqlx::any::AnyConnectOptions;
use sqlx::postgres::{PgConnectOptions, PgSslMode};
use url::Url;

use super::{PATIENCE, Schema};

// SQLite's result codes.
pub(super) const BUSY: u32 = 5;
const IO_ERROR: u32 = 10;
const CORRUPT: u32 = 11;
const FULL: u32 = 13;
const NOT_A_DATABASE: u32 = 26;

#[derive(Clone)]
pub enum Place {
    File(PathBuf),
    Postgres(PostgresUrl),
}

/// It may hold a password, which nothing shows.
#[derive(Clone)]
pub struct PostgresUrl(Url);

impl FromStr for PostgresUrl {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let url =
            Url::parse(text.trim()).ok().filter(|url| ["postgres", "postgresql"].contains(&url.scheme()));
        url.map(Self).ok_or_else(|| anyhow!("a shared ledger is a URL such as postgres://HOST/DATABASE"))
    }
}

impl PostgresUrl {
    /// Left alone, sqlx trusts any certificate and does without TLS if it is refused. Whoever is on the way to
    /// another machine could then read the password, and let in tokens of their own.
    fn with_safe_default(&self) -> sqlx::Result<Url> {
        let (mut url, options) = (self.0.clone(), PgConnectOptions::from_url(&self.0)?);
        let stated = |name: &str| {
            self.0.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
        };
        let is_loopback = |host: &str| {
            host == "localhost"
                || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
        };
        let address = stated("hostaddr").or_else(|| std::env::var("PGHOSTADDR").ok());
        let is_here = options.get_socket().is_some()
            || options.get_host().starts_with('/')
            || (is_loopback(options.get_host()) && address.as_deref().is_none_or(is_loopback));
        let is_chosen = !matches!(options.get_ssl_mode(), PgSslMode::Prefer) || stated("sslmode").is_some();
        if !is_here && !is_chosen {
            url.query_pairs_mut().append_pair("sslmode", "verify-full");
        }
        Ok(url)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            Self::Postgres(PostgresUrl(url)) => {
                write!(f, "the PostgreSQL database {}{}", url.host_str().unwrap_or_default(), url.path())
            }
        }
    }
}

impl Place {
    pub(super) fn options(&self) -> anyhow::Result<AnyConnectOptions> {
        let url = match self {
            Self::Postgres(url) => url.with_safe_default()?.into(),
            Self::File(path) => {
                // SQLite gives its journal the permissions of this file. It is opened here only while it
                // does not exist, because closing any descriptor of it would drop this process's locks.
                if let Err(error) = OpenOptions::new().write(true).create_new(true).mode(0o600).open(path) {
                    ensure!(path.exists(), error);
                }
                let absolute = std::path::absolute(path)?;
                let escaped = absolute.as_os_str().as_bytes().iter().map(|byte| format!("%{byte:02x}"));
                format!("sqlite:{}", escaped.collect::<String>())
            }
        };
        Ok(url.parse()?)
    }

    /// What each connection is told first.
    pub(super) fn settings(&self, schema: &Schema) -> String {
        let (patience, sync) = (PATIENCE.as_millis(), if schema.is_synced { "FULL" } else { "NORMAL" });
        match self {
            Self::File(_) => format!("PRAGMA busy_timeout = {patience}; PRAGMA synchronous = {sync}"),
            // A replica that freezes or loses its network while it writes must not stop the others for long.
            // And a database that does not wait for its disk would lose charges in a crash.
            Self::Postgres(_) => format!(
                "SET lock_timeout = {patience}; SET idle_in_transaction_session_timeout = {half};
                 SET tcp_keepalives_idle = '{half}ms'; SET tcp_keepalives_interval = '{half}ms'; SET tcp_user_timeout = {patience};
                 SELECT set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), false);
                 SET client_min_messages = warning",
                half = patience / 2
            ),
        }
    }

    /// Takes the one write lock before anything is read, so that what was read still holds at the commit.
    pub(super) fn beginning(&self, schema: &Schema) -> String {
        match self {
            Self::File(_) => "BEGIN IMMEDIATE".to_owned(),
            // At this level each later statement sees all that was committed before the lock was given.
            Self::Postgres(_) => format!(
                "BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock({})",
                crc32fast::hash(schema.name.as_bytes())
            ),
        }
    }

    /// The cause, in words that say what to do.
    pub(super) fn explain(&self, error: &sqlx::Error) -> String {
        let cause = error.as_database_error().map_or_else(|| error.to_string(), |it| it.message().to_owned());
        match sqlite_code(error).filter(|_| matches!(self, Self::File(_))) {
            Some(BUSY) => format!("another program has kept it locked for {} s", PATIENCE.as_secs()),
            Some(FULL | IO_ERROR) => format!("the disk is full or failing ({cause})"),
            Some(CORRUPT | NOT_A_DATABASE) => {
                format!("it is damaged ({cause}); move it away to start afresh")
            }
            _ if is_about_tls(error) => format!(
                "{cause}; in its URL, sslrootcert=FILE names an authority to trust, and sslmode=disable does without TLS"
            ),
            _ => cause,
        }
    }
}

fn is_about_tls(error: &sqlx::Error) -> bool {
    match error {
        sqlx::Error::Io(cause) => cause.get_ref().is_some_and(|cause| cause.is::<rustls::Error>()),
        _ => matches!(error, sqlx::Error::Tls(_)),
    }
}

pub(super) fn sqlite_code(error: &sqlx::Error) -> Option<u32> {
    Some(error.as_database_error()?.code()?.parse::<u32>().ok()? & 0xff)
}
