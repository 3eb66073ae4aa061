//! The simulator itself, since other tests take its word.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use framesift_tests::link::{Profile, Simulator};
use framesift_tests::programs::{ANY_PORT, Outcome, command, signal};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

async fn echo_server() -> SocketAddr {
    let listener = TcpListener::bind(ANY_PORT).await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(async move {
        while let Ok((mut stream, _)) = listener.accept().await {
            tokio::spawn(async move {
                let (mut from, mut to) = stream.split();
                tokio::io::copy(&mut from, &mut to).await
            });
        }
    });
    address
}

async fn echo(address: SocketAddr, bytes: usize) -> std::io::Result<Duration> {
    let started = Instant::now();
    let sent: Vec<u8> = (0..bytes).map(|at| (at % 251) as u8).collect();
    let mut stream = TcpStream::connect(address).await?;
    stream.write_all(&sent).await?;
    let mut received = vec![0; bytes];
    stream.read_exact(&mut received).await?;
    assert_eq!(received, sent);
    Ok(started.elapsed())
}

#[tokio::test]
async fn it_slows_delays_and_counts_without_reordering() {
    let (round_trip, jitter) = (Duration::from_millis(100), Duration::from_millis(20));
    let profile = Profile { bits_per_second: Some(800_000), round_trip, jitter, ..Profile::default() };
    let link = Simulator::start(ANY_PORT, echo_server().await, profile).await.unwrap();
    // A handshake, a round trip, and 30 kB at 100 kB/s.
    assert!(echo(link.address, 30_000).await.unwrap() >= Duration::from_millis(500));
    assert_eq!((link.counts().up, link.counts().down), (30_000, 30_000));
}

#[tokio::test]
async fn it_stalls_resets_and_goes_down() {
    let server = echo_server().await;
    let start = |profile| Simulator::start(ANY_PORT, server, profile);
    let stalling =
        start(Profile { stalls: Some((Duration::from_millis(150), 1)), ..Profile::default() }).await.unwrap();
    assert!(echo(stalling.address, 10).await.unwrap() >= Duration::from_millis(300));

    let resetting = start(Profile { reset_every: Some(1), ..Profile::default() }).await.unwrap();
    assert_eq!(echo(resetting.address, 10).await.unwrap_err().kind(), std::io::ErrorKind::ConnectionReset);
    assert_eq!((resetting.counts().up, resetting.counts().resets), (10, 1));

    let hour = Duration::from_secs(3600);
    let failing = start(Profile { outages: Some((hour, hour)), ..Profile::default() }).await.unwrap();
    assert!(echo(failing.address, 10).await.is_err());
}

#[tokio::test]
async fn as_a_program_it_prints_its_counts() {
    let server = echo_server().await.to_string();
    let mut program = command("framesift-link")
        .args([&server, "--listen", "127.0.0.1:0", "--preset", "lte"])
        .spawn()
        .unwrap();
    let mut address = String::new();
    BufReader::new(program.stdout.as_mut().unwrap()).read_line(&mut address).await.unwrap();
    assert!(echo(address.trim().parse().unwrap(), 5000).await.unwrap() >= Duration::from_millis(120));
    signal(&program, libc::SIGTERM);
    assert_eq!(Outcome::of(program).await.json()["down"], 5000);
}
