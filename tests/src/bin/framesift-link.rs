use std::net::SocketAddr;
use std::num::NonZero;
use std::time::Duration;

use clap::Parser;
use framesift_tests::link::{Preset, Profile, Simulator};
use tokio::signal::unix::{SignalKind, signal};

/// Simulates a slow and unreliable link in front of a server. Prints the address that it listens on,
/// and on Ctrl-C or SIGTERM the bytes that it carried, as JSON.
#[derive(Parser)]
struct Arguments {
    /// The server, as HOST:PORT
    server: String,
    #[arg(long, default_value = "127.0.0.1:7879")]
    listen: SocketAddr,
    /// What the other options start from [default: a perfect link]
    #[arg(long)]
    preset: Option<Preset>,
    /// In each direction
    #[arg(long)]
    kbit_per_s: Option<NonZero<u64>>,
    #[arg(long)]
    round_trip_ms: Option<u64>,
    #[arg(long)]
    jitter_ms: Option<u64>,
    /// Freeze for this long...
    #[arg(long, requires = "stall_every_bytes")]
    stall_ms: Option<u64>,
    /// ...once in about so many bytes
    #[arg(long, requires = "stall_ms")]
    stall_every_bytes: Option<NonZero<u64>>,
    /// Reset a connection once in about so many bytes
    #[arg(long)]
    reset_every_bytes: Option<NonZero<u64>>,
    /// Be down for this long...
    #[arg(long, requires = "outage_every_s")]
    outage_s: Option<u64>,
    /// ...at the end of each period of this length
    #[arg(long, requires = "outage_s")]
    outage_every_s: Option<NonZero<u64>>,
    #[arg(long, default_value_t = 0)]
    seed: u64,
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let given = Arguments::parse();
    let preset = given.preset.map(Profile::from).unwrap_or_default();
    let profile = Profile {
        bits_per_second: given.kbit_per_s.map(|rate| rate.get() * 1000).or(preset.bits_per_second),
        round_trip: given.round_trip_ms.map_or(preset.round_trip, Duration::from_millis),
        jitter: given.jitter_ms.map_or(preset.jitter, Duration::from_millis),
        stalls: given
            .stall_ms
            .map(Duration::from_millis)
            .zip(given.stall_every_bytes.map(NonZero::get))
            .or(preset.stalls),
        reset_every: given.reset_every_bytes.map(NonZero::get),
        outages: given
            .outage_s
            .map(Duration::from_secs)
            .zip(given.outage_every_s.map(|period| Duration::from_secs(period.get()))),
        seed: given.seed,
    };
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let server = tokio::net::lookup_host(&given.server)
        .await?
        .next()
        .ok_or_else(|| anyhow::anyhow!("{} has no address", given.server))?;
    let simulator = Simulator::start(given.listen, server, profile).await?;
    println!("{}", simulator.address);
    tokio::select! {
        _ = interrupt.recv() => {}
        _ = terminate.recv() => {}
    }
    println!("{}", serde_json::to_string(&simulator.counts())?);
    Ok(())
}
