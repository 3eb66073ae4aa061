use std::net::SocketAddr;

use anyhow::{Context, ensure};
use framesift_proto::Token;
use framesift_vision::{Backend, DeviceChoice, Network};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use super::{Exit, cancel_at_signals};
use crate::report;
use crate::sources::Sources;
use crate::strategy::Strategy;
use crate::ui::{self, Desk};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    sources: Sources,
    /// A loopback address; port 0 is any free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:0")]
    listen: SocketAddr,
    /// The network that compares a dropped picture with the footage [default: siglip]
    #[arg(long)]
    features: Option<Network>,
    #[command(flatten)]
    strategy: Strategy,
    /// Where the network runs
    #[arg(long, value_enum, default_value_t)]
    device: DeviceChoice,
}

pub async fn run(
    Arguments { sources, listen, features, strategy, device }: Arguments,
) -> anyhow::Result<Exit> {
    ensure!(
        listen.ip().is_loopback(),
        "the page is plain HTTP, so it listens only on loopback, such as 127.0.0.1:8080; from elsewhere, reach it through `ssh -L`"
    );
    strategy.check()?;
    let listener = TcpListener::bind(listen).await.with_context(|| format!("cannot listen on {listen}"))?;
    let desk =
        Desk::open(sources, strategy, features.unwrap_or(Network::Siglip), Backend::choose(device)?).await?;
    let token = Token::from_entropy(rand::random());
    tracing::info!("Open this address in a browser. Whoever has it can spend. Ctrl-C ends the page.");
    // After the `#`, which a browser sends to nobody.
    report::print(&format!("http://{}/#{}\n", listener.local_addr()?, token.reveal()))?;
    let spent =
        ui::serve(listener, &token, desk, cancel_at_signals([&CancellationToken::new()], || ())).await?;
    tracing::info!("Spent {} and {}.", spent.frames, spent.bytes);
    Ok(Exit::Success)
}
