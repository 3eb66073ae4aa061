//! Where the server keeps what it must remember.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, bail};
use framesift_proto::ConnectString;

use crate::database::{Place, PostgresUrl};
use crate::private;

/// Names the database, without its password, for as long as the last start had one.
const LEDGER_NOTE: &str = "shared-ledger";

#[derive(clap::Args)]
pub struct StateArguments {
    /// Where the ledger, index, track and certificate are kept [default: ~/.local/state/framesift-server]
    #[arg(long, value_name = "DIR", env = "FRAMESIFT_STATE", global = true)]
    state: Option<PathBuf>,
    /// Keep the ledger, tokens and index in PostgreSQL, where replicas share them: postgres://HOST/DATABASE
    // Parsed later, since clap would repeat a bad one, password and all.
    #[arg(long, value_name = "URL", env = "FRAMESIFT_LEDGER", hide_env_values = true, global = true)]
    ledger: Option<OsString>,
}

pub struct State {
    /// Holds the ledger and the certificate.
    pub folder: PathBuf,
    /// Holds what is known about the footage. It may be the same folder.
    pub index_folder: PathBuf,
    /// Takes the ledger and the index instead.
    pub shared: Option<PostgresUrl>,
}

impl StateArguments {
    pub fn resolve(self) -> anyhow::Result<State> {
        let folder = self.state.or_else(|| Some(dirs::state_dir()?.join("framesift-server")));
        let folder = folder.context("there is no home folder; give --state")?;
        let shared = self.ledger.filter(|url| !url.is_empty()).map(|url| url.to_string_lossy().parse());
        Ok(State { index_folder: folder.clone(), folder, shared: shared.transpose()? })
    }
}

impl State {
    pub(crate) fn ledger(&self) -> Place {
        self.shared.clone().map_or_else(|| Place::File(self.folder.join("ledger.sqlite")), Place::Postgres)
    }

    /// For a command that is run beside the server. Without its `--ledger` that would find another ledger, and
    /// revoke a token there.
    pub fn ledger_in_use(&self) -> anyhow::Result<Place> {
        match std::fs::read_to_string(self.folder.join(LEDGER_NOTE)) {
            Ok(place) if self.shared.is_none() => {
                bail!("the server keeps its ledger in {place}; give its --ledger")
            }
            _ => Ok(self.ledger()),
        }
    }

    pub(crate) fn note_ledger(&self) -> anyhow::Result<()> {
        let note = self.folder.join(LEDGER_NOTE);
        match self.shared {
            Some(_) => private::replace(&note, self.ledger().to_string().as_bytes()),
            None if note.exists() => Ok(std::fs::remove_file(note)?),
            None => Ok(()),
        }
    }

    pub(crate) fn index(&self) -> Place {
        self.shared
            .clone()
            .map_or_else(|| Place::File(self.index_folder.join("index.sqlite")), Place::Postgres)
    }

    /// The connect string of the server's last start, which has no token.
    pub fn address(&self) -> Option<ConnectString> {
        std::fs::read_to_string(self.folder.join("address")).ok()?.trim().parse().ok()
    }

    pub(crate) fn save_address(&self, address: &ConnectString) -> anyhow::Result<()> {
        if self.address().as_ref() == Some(address) {
            return Ok(());
        }
        private::replace(&self.folder.join("address"), (address.reveal() + "\n").as_bytes())
    }
}
