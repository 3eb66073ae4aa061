//! The server's certificate, and the connect string that carries its fingerprint to an agent.

use std::net::{IpAddr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;
use framesift_proto::{ConnectString, Fingerprint};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::TlsAcceptor;
use url::Url;

/// When TLS is spoken, and with which certificate.
pub enum Tls {
    /// With the server's own certificate, except on loopback.
    OffLoopback,
    /// With the server's own certificate.
    Always,
    Given {
        certificate: PathBuf,
        key: PathBuf,
    },
}

pub(crate) struct Identity {
    pub acceptor: TlsAcceptor,
    fingerprint: Fingerprint,
}

impl Tls {
    pub(crate) fn identity(self, address: IpAddr, state: &Path) -> anyhow::Result<Option<Identity>> {
        let (certificate, key) = match self {
            Self::OffLoopback if address.is_loopback() => return Ok(None),
            Self::OffLoopback | Self::Always => {
                let both = state.join("certificate.pem");
                if !both.exists() {
                    crate::private::create_if_missing(&both, self_signed()?.as_bytes())?;
                }
                (both.clone(), both)
            }
            Self::Given { certificate, key } => (certificate, key),
        };
        let unreadable =
            |path: &Path, what: &str| format!("cannot read a PEM {what} from {}", path.display());
        let chain: Vec<CertificateDer> = CertificateDer::pem_file_iter(&certificate)
            .and_then(Iterator::collect)
            .with_context(|| unreadable(&certificate, "certificate"))?;
        let fingerprint =
            Fingerprint::of(chain.first().with_context(|| unreadable(&certificate, "certificate"))?);
        let key = PrivateKeyDer::from_pem_file(&key).with_context(|| unreadable(&key, "private key"))?;

        let mut config = rustls::ServerConfig::builder_with_provider(cryptography())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(chain, key)
            .context("the certificate and key cannot be used together")?;
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        // Tickets cost every connection about what they would save the few that resume.
        config.send_tls13_tickets = 0;
        Ok(Some(Identity { acceptor: Arc::new(config).into(), fingerprint }))
    }
}

/// What both programs speak TLS with.
#[allow(deprecated, reason = "the post-quantum key exchange that ring lacks adds 2.3 kB to every connection")]
pub fn cryptography() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

fn self_signed() -> anyhow::Result<String> {
    let (mut draft, key) =
        (rcgen::CertificateParams::new(["localhost".to_owned()])?, rcgen::KeyPair::generate()?);
    // Of several certificates with one name, a balancer that uses OpenSSL can trust only the first.
    draft
        .distinguished_name
        .push(rcgen::DnType::CommonName, format!("framesift {:08x}", rand::random::<u32>()));
    Ok(draft.self_signed(&key)?.pem() + &key.serialize_pem())
}

/// Without a token.
pub(crate) fn connect_string(
    listening: SocketAddr,
    public_address: Option<&str>,

    identity: Option<&Identity>,
) -> anyhow::Result<ConnectString> {
    let host = match public_address {
        Some(address) => address.to_owned(),
        None if listening.ip().is_unspecified() => gethostname::gethostname().to_string_lossy().into_owned(),
        None => listening.to_string(),
    };
    let has_port = host.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
    let port = if has_port { String::new() } else { format!(":{}", listening.port()) };
    let scheme = if identity.is_some() { "https" } else { "http" };
    let address = Url::parse(&format!("{scheme}://{host}{port}/"))
        .with_context(|| format!("`{host}` is not HOST or HOST:PORT"))?;
    Ok(ConnectString { address, token: None, fingerprint: identity.map(|identity| identity.fingerprint) })
}
