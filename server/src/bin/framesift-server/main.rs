mod tokens;
mod usage;

use std::net::SocketAddr;
use std::num::NonZero;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use clap::{CommandFactory, Parser};
use framesift_server::database::Place;
use framesift_server::ledger::Ledger;
use framesift_server::terminal::{self, Describe};
use framesift_server::{
    Config, DEFAULT_MAX_RATE, Footage, Layout, Server, State, StateArguments, Tls, Tracking,
};
use tokio::signal::unix::{SignalKind, signal};

/// Serves single frames of footage as JPEGs, and accounts for each.
///
/// Prints the connect string that `framesift` takes as its SOURCE. On first start it has a new token in it,
/// which is shown only this once, unless FRAMESIFT_TOKEN gives one.
#[derive(Parser)]
#[command(name = "framesift-server", version, subcommand_negates_reqs = true)]
struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    serving: Serving,
    #[command(flatten)]
    state: StateArguments,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Add, list, limit and revoke tokens
    #[command(subcommand)]
    Token(tokens::Command),
    /// What was used, by day, token and video
    Usage(usage::Arguments),
    #[command(flatten)]
    Describe(Describe),
}

#[derive(clap::Args)]
struct Serving {
    /// A folder of videos, of a recorder's segments or of numbered JPEGs; one video; or s3://BUCKET/PREFIX
    #[arg(required = true)]
    folder: Option<PathBuf>,
    #[command(flatten)]
    layout: Layout,
    /// Anywhere but on loopback, only TLS is spoken
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7878")]
    listen: SocketAddr,
    /// HOST or HOST:PORT for the connect string, if agents reach this server by another address
    #[arg(long, value_name = "HOST")]
    public_address: Option<String>,
    /// Make no token, as where stdout goes to a log; `token add` makes one. With stdout in systemd's journal, none is made anyway
    #[arg(long)]
    no_first_token: bool,
    /// Requests a second, beyond which they get 429
    #[arg(long, value_name = "N", default_value_t = DEFAULT_MAX_RATE)]
    max_rate: NonZero<u32>,
    /// Which footage gets a change track, which lets a search skip what stands still [default: all, or for a bucket on-request]
    #[arg(long, value_enum)]
    track: Option<Tracking>,
    /// Speak TLS on loopback too, as behind a tunnel
    #[arg(long)]
    tls: bool,
    /// Your own certificate chain, in PEM
    #[arg(long, value_name = "FILE", requires = "key")]
    cert: Option<PathBuf>,
    /// Its private key, in PEM
    #[arg(long, value_name = "FILE", requires = "cert")]
    key: Option<PathBuf>,
}

#[tokio::main]
async fn main() -> ExitCode {
    terminal::start_logging("warn,framesift_server=info", false);
    run().await.map_or_else(
        |error| {
            terminal::complain("framesift-server", &error);
            ExitCode::from(2)
        },
        |()| ExitCode::SUCCESS,
    )
}

async fn run() -> anyhow::Result<()> {
    let Arguments { command, serving, state } = terminal::arguments()?;
    match command {
        None => serve(serving, state.resolve()?).await,
        Some(Command::Token(command)) => command.run(&state.resolve()?).await,
        Some(Command::Usage(arguments)) => usage::run(arguments, &state.resolve()?).await,
        Some(Command::Describe(command)) => command.run(Arguments::command()),
    }
}

/// Looking in the wrong folder must not read as a server that has no tokens.
async fn existing_ledger(state: &State) -> anyhow::Result<Ledger> {
    let place = state.ledger_in_use()?;
    if let Place::File(path) = &place {
        let hint = || format!("cannot read {}; give the server's --state, as its user", path.display());
        path.metadata().with_context(hint)?;
    }
    Ledger::open(place).await
}

/// systemd names the journal's stream by its device and inode (systemd.exec(5)).
fn prints_to_journal() -> bool {
    let stdout =
        std::fs::metadata("/proc/self/fd/1").map(|stream| format!("{}:{}", stream.dev(), stream.ino()));
    stdout.is_ok_and(|stdout| std::env::var("JOURNAL_STREAM") == Ok(stdout))
}

async fn serve(arguments: Serving, state: State) -> anyhow::Result<()> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);

    let token = std::env::var("FRAMESIFT_TOKEN").ok().filter(|token| !token.is_empty());
    let has_given_token = token.is_some();
    let server = Server::start(Config {
        footage: Footage::open(&arguments.folder.unwrap_or_default(), arguments.layout).await?,
        max_rate: arguments.max_rate,
        tracking: arguments.track,
        listen: arguments.listen,
        public_address: arguments.public_address,
        state,
        makes_first_token: !arguments.no_first_token && !prints_to_journal(),
        given_token: token.map(|token| token.parse()).transpose().context("FRAMESIFT_TOKEN")?,
        tls: match arguments.cert.zip(arguments.key) {
            Some((certificate, key)) => Tls::Given { certificate, key },
            None if arguments.tls => Tls::Always,
            None => Tls::OffLoopback,
        },
    })
    .await?;
    println!("{}", server.connect_string().reveal());
    tracing::info!("listening at {}", server.connect_string().address);
    if !has_given_token {
        tracing::info!(
            "a token is shown only when it is made; `framesift-server token add NAME` makes another"
        );
    }

    tokio::select! {
        _ = interrupt.recv() => {}
        _ = terminate.recv() => {}
    }
    tracing::info!("finishing the requests under way");
    server.shut_down().await;
    Ok(())
}
