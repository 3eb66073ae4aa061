use std::str::FromStr;

use framesift_proto::{ByteCount, ConnectString};
use framesift_server::ledger::{Ledger, Quota, TokenEntry};
use framesift_server::terminal::{self, Format};
use framesift_server::{State, private};

use crate::existing_ledger;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make a token, and print its connect string this once
    Add {
        name: String,
        #[command(flatten)]
        quota: QuotaArguments,
    },
    /// Each token's quota, and what it has used
    List {
        #[arg(long, value_enum, default_value_t)]
        format: Format,
    },
    /// Change a token's quotas; one that is left out stays
    #[command(group = clap::ArgGroup::new("change").args(["daily", "monthly"]).multiple(true).required(true))]
    Quota {
        name: String,
        #[command(flatten)]
        quota: QuotaArguments,
    },
    /// End a token. Its usage stays in the ledger
    Revoke { name: String },
}

#[derive(clap::Args)]
pub struct QuotaArguments {
    /// The most bytes on the link in a day (UTC), such as 5MB, or none
    #[arg(long, value_name = "BYTES")]
    daily: Option<Most>,
    /// The same for a calendar month
    #[arg(long, value_name = "BYTES")]
    monthly: Option<Most>,
}

#[derive(Clone)]
struct Most(Option<ByteCount>);

impl FromStr for Most {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        (!text.eq_ignore_ascii_case("none")).then(|| text.parse()).transpose().map(Self)
    }
}

impl QuotaArguments {
    fn applied_to(self, before: Quota) -> Quota {
        Quota {
            daily: self.daily.map_or(before.daily, |most| most.0),
            monthly: self.monthly.map_or(before.monthly, |most| most.0),
        }
    }
}

impl Command {
    pub async fn run(self, state: &State) -> anyhow::Result<()> {
        match self {
            Self::Add { name, quota } => {
                private::create_folder(&state.folder)?;
                let ledger = Ledger::open(state.ledger_in_use()?).await?;
                let token = ledger.add_token(&name, quota.applied_to(Quota::default())).await?;
                let line = match state.address() {
                    Some(address) => ConnectString { token: Some(token), ..address }.reveal(),
                    None => {
                        tracing::warn!(
                            "no server has run with {}, so this is the token alone",
                            state.folder.display()
                        );
                        token.reveal().to_owned()
                    }
                };
                Ok(terminal::print(&(line + "\n"))?)
            }
            Self::List { format } => {
                Ok(terminal::print(&list(&existing_ledger(state).await?.tokens().await?, format)?)?)
            }
            Self::Quota { name, quota } => {
                existing_ledger(state).await?.change_quota(&name, |before| quota.applied_to(before)).await
            }
            Self::Revoke { name } => existing_ledger(state).await?.revoke_token(&name).await,
        }
    }
}

fn list(tokens: &[TokenEntry], format: Format) -> anyhow::Result<String> {
    let rows = tokens.iter().map(|TokenEntry { name, created, allowance }| {
        let figures = [
            Some(allowance.day_bytes),
            allowance.quota.daily,
            Some(allowance.month_bytes),
            allowance.quota.monthly,
        ];
        let [today, daily, month, monthly] =
            figures.map(|bytes| bytes.map(|bytes| format.bytes(bytes)).unwrap_or_default());
        let state = if allowance.is_revoked { "revoked" } else { "in use" };
        [name.clone(), created.to_string(), state.to_owned(), today, daily, month, monthly]
    });
    match format {
        Format::Table => Ok(terminal::grid(
            ["name", "created", "state", "today", "daily quota", "this month", "monthly quota"],
            rows,
        )),
        Format::Csv => terminal::csv(
            ["name", "created", "state", "day_bytes", "daily_quota", "month_bytes", "monthly_quota"],
            rows,
        ),
        Format::Json => terminal::json(&serde_json::json!({ "tokens": tokens })),
    }
}
