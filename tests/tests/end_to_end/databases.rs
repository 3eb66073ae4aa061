//! The ledger on a database that is set up badly, is not the one meant, or goes silent.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use framesift_tests::programs::{ANY_PORT, Outcome, Server, command};
use framesift_tests::services::{Postgres, until};
use reqwest::Url;
use sqlx::{Connection, PgConnection};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use crate::YARD;

async fn serve(ledger: &str) -> Server {
    Server::start_with(
        &YARD.path("video"),
        &["--track", "off"],
        vec![("FRAMESIFT_LEDGER", ledger.to_owned())],
    )
    .await
}

async fn frames_charged(server: &Server) -> u64 {
    server.manage("usage --format json").await.json()["total"]["frames"].as_u64().unwrap()
}

async fn status_of(server: &Server, path: &str) -> u16 {
    server.get(path).send().await.unwrap().status().as_u16()
}

fn address_in(url: &str) -> SocketAddr {
    Url::parse(url).unwrap().socket_addrs(|| None).unwrap()[0]
}

/// Stands between a server and PostgreSQL. The connection that next sends the `fatal` words passes them on, and
/// then carries nothing more and stays open, as when a machine loses its power.
struct Relay {
    url: String,
    fatal: Arc<Mutex<Option<&'static str>>>,
}

impl Relay {
    async fn start(postgres: &Postgres) -> Self {
        let (socket, target) = (TcpListener::bind(ANY_PORT).await.unwrap(), address_in(&postgres.url));
        let url = postgres.url.replace(&target.to_string(), &socket.local_addr().unwrap().to_string());
        let relay = Self { url, fatal: Arc::default() };
        let fatal = relay.fatal.clone();
        tokio::spawn(async move {
            while let Ok((client, _)) = socket.accept().await {
                tokio::spawn(Self::carry(client, target, fatal.clone()));
            }
        });
        relay
    }

    async fn carry(
        mut client: TcpStream,
        target: SocketAddr,
        fatal: Arc<Mutex<Option<&str>>>,
    ) -> std::io::Result<()> {
        let (mut database, mut asked, mut answered) =
            (TcpStream::connect(target).await?, [0; 8192], [0; 8192]);
        loop {
            tokio::select! {
                Ok(length @ 1..) = client.read(&mut asked) => {
                    database.write_all(&asked[..length]).await?;
                    let text = String::from_utf8_lossy(&asked[..length]);
                    if fatal.lock().unwrap().take_if(|words| text.contains(*words)).is_some() {
                        return std::future::pending().await;
                    }
                }
                Ok(length @ 1..) = database.read(&mut answered) => client.write_all(&answered[..length]).await?,
                else => return Ok(()),
            }
        }
    }
}

#[tokio::test]
async fn a_replica_that_is_cut_off_holding_the_lock_stops_neither_the_other_nor_itself_for_good() {
    let postgres = Postgres::start().await;
    let relay = Relay::start(&postgres).await;
    let (cut_off, mut other) = (serve(&relay.url).await, serve(&postgres.url).await);
    other.connect.token = cut_off.connect.token.clone();
    let frame = cut_off.path_of("yard.mp4").await + "/frames/1";

    *relay.fatal.lock().unwrap() = Some("INSERT INTO charges");
    let meanwhile = async {
        until("it is cut off", async || relay.fatal.lock().unwrap().is_none()).await;
        status_of(&other, &format!("{frame}0")).await
    };
    let (own, others) = tokio::join!(cut_off.get(&frame).send(), meanwhile);
    let refusal = own.unwrap().text().await.unwrap();
    assert!(refusal.contains("the ledger failed"), "{refusal}");
    assert_eq!((others, frames_charged(&other).await), (200, 1));
    assert_eq!((status_of(&cut_off, &frame).await, frames_charged(&other).await), (200, 2));
}

#[tokio::test]
async fn no_charge_is_lost_when_a_database_that_does_not_wait_for_its_disk_crashes() {
    let mut postgres = Postgres::start().await;
    let mut owner = PgConnection::connect(&postgres.url).await.unwrap();
    for setting in ["ALTER SYSTEM SET synchronous_commit = off", "ALTER SYSTEM SET wal_writer_delay = '10s'"]
    {
        sqlx::raw_sql(setting).execute(&mut owner).await.unwrap();
    }
    postgres.restart().await;
    let server = serve(&postgres.url).await;
    let video = server.path_of("yard.mp4").await;
    for frame in 0..5 {
        assert_eq!(status_of(&server, &format!("{video}/frames/{frame}")).await, 200);
    }
    postgres.restart().await;
    assert_eq!(frames_charged(&server).await, 5);
}

#[tokio::test]
async fn a_database_with_another_machines_name_must_show_its_certificate() {
    let (postgres, state) = (Postgres::start().await, tempfile::tempdir().unwrap());
    // `hostaddr` is where it connects. The name is not looked up.
    let here = address_in(&postgres.url).ip().to_string();
    let url = format!("{}?hostaddr={here}", postgres.url.replace(&here, "db.invalid"));
    let add_token = async |url: &str| {
        let mut adding = command("framesift-server");
        adding.args(["token", "add", "office", "--ledger", url, "--state"]).arg(state.path());
        Outcome::of(adding.spawn().unwrap()).await
    };
    add_token(&url).await.assert_error("does not support TLS; in its URL");
    assert_eq!(add_token(&format!("{url}&sslmode=disable")).await.code, 0);
}

#[tokio::test]
async fn a_token_is_not_revoked_in_a_ledger_that_the_server_has_left() {
    let postgres = Postgres::start().await;
    let Server { process, state, .. } = Server::start(&YARD.path("video"), &[]).await;
    drop(process);
    let variables = vec![("FRAMESIFT_LEDGER", postgres.url.clone())];
    let Server { process, state, .. } = Server::start_on(&YARD.path("video"), &[], variables, state).await;
    for order in ["token revoke first", "token add office", "usage"] {
        let mut forgetful = command("framesift-server");
        forgetful.args(order.split(' ')).arg("--state").arg(state.path());
        Outcome::of(forgetful.spawn().unwrap()).await.assert_error("give its --ledger");
    }
    drop(process);
    let back = Server::start_on(&YARD.path("video"), &[], Vec::new(), state).await;
    assert_eq!(back.manage("token revoke first").await.code, 0);
}
