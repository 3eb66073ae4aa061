use std::fmt;
use std::str::FromStr;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use ring::digest::{SHA256, digest};
use url::{Host, Url};

/// None of these repeats the text, which may hold a token.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ConnectError {
    #[error("the server's address is not a URL: {0}")]
    Syntax(#[from] url::ParseError),
    #[error("a server's address starts with https:// or http://, not {0}://")]
    Scheme(String),
    #[error(
        "http:// would show the token to the network; use the https:// connect string that the server printed"
    )]
    PlainText,
    #[error("a token is 1 to 200 letters, digits or any of - . _ ~")]
    Token,
    #[error("the connect string does not end in a whole fingerprint (https://…#sha256= and 43 characters)")]
    Fingerprint,
}

/// A bearer token. It has no `Display`, and `Debug` hides it, so that it reaches no log.
#[derive(Clone, PartialEq, Eq)]
pub struct Token(String);

impl Token {
    pub fn from_entropy(entropy: [u8; 16]) -> Self {
        Self(BASE64_URL_SAFE_NO_PAD.encode(entropy))
    }

    pub fn reveal(&self) -> &str {
        &self.0
    }

    /// Safe to store, and to compare in a time that depends on its content.
    pub fn digest(&self) -> String {
        BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, self.0.as_bytes()))
    }
}

impl FromStr for Token {
    type Err = ConnectError;

    fn from_str(text: &str) -> Result<Self, ConnectError> {
        let text = text.trim();
        // These need no escaping in a URL, a header or a shell.
        let plain = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._~".contains(&byte));
        if plain && (1..=200).contains(&text.len()) {
            Ok(Self(text.to_owned()))
        } else {
            Err(ConnectError::Token)
        }
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Token(hidden)")
    }
}

/// The SHA-256 of a certificate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fingerprint([u8; 32]);

impl Fingerprint {
    pub fn of(certificate_der: &[u8]) -> Self {
        Self(digest(&SHA256, certificate_der).as_ref().try_into().expect("SHA-256 has 32 bytes"))
    }
}

impl FromStr for Fingerprint {
    type Err = ConnectError;

    fn from_str(text: &str) -> Result<Self, ConnectError> {
        let bytes =
            text.strip_prefix("sha256=").and_then(|digits| BASE64_URL_SAFE_NO_PAD.decode(digits).ok());
        bytes.and_then(|bytes| bytes.try_into().ok()).map(Self).ok_or(ConnectError::Fingerprint)
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sha256={}", BASE64_URL_SAFE_NO_PAD.encode(self.0))
    }
}

/// All that an agent needs to reach a server: `https://TOKEN@HOST:PORT#sha256=FINGERPRINT`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConnectString {
    /// Without token or fingerprint. Its path ends in `/`.
    pub address: Url,
    pub token: Option<Token>,
    pub fingerprint: Option<Fingerprint>,
}

impl ConnectString {
    pub fn uses_tls(&self) -> bool {
        self.address.scheme() == "https"
    }

    /// The whole string, token included.
    pub fn reveal(&self) -> String {
        let mut url = self.address.clone();
        url.set_username(self.token.as_ref().map_or("", Token::reveal)).expect("http URLs take a user name");
        url.set_fragment(self.fingerprint.map(|fingerprint| fingerprint.to_string()).as_deref());
        url.into()
    }
}

impl FromStr for ConnectString {
    type Err = ConnectError;

    fn from_str(text: &str) -> Result<Self, ConnectError> {
        let mut address = Url::parse(text)?;
        let fingerprint = address.fragment().map(str::parse).transpose()?;
        match address.scheme() {
            "https" => {}
            "http" if !is_loopback(&address) || fingerprint.is_some() => return Err(ConnectError::PlainText),
            "http" => {}
            other => return Err(ConnectError::Scheme(other.to_owned())),
        }
        let secret = address.password().unwrap_or(address.username());
        let token = (!secret.is_empty()).then(|| secret.parse()).transpose()?;
        address.set_username("").and(address.set_password(None)).expect("http URLs take a user name");
        address.set_fragment(None);
        address.set_query(None);
        address.set_path(&format!("{}/", address.path().trim_end_matches('/')));
        Ok(Self { address, token, fingerprint })
    }
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_connect_string_round_trips_and_hides_its_token() {
        let text = format!("https://s3cret@ship.example:7878/#{}", Fingerprint::of(b"certificate"));
        let parsed: ConnectString = text.parse().unwrap();
        assert_eq!(parsed.reveal(), text);
        assert_eq!(parsed.address.as_str(), "https://ship.example:7878/");
        assert!(!format!("{parsed:?}").contains("s3cret"));
    }

    #[test]
    fn plain_http_is_for_loopback_only() {
        for host in ["127.0.0.1:1", "localhost", "[::1]:80"] {
            assert!(format!("http://{host}").parse::<ConnectString>().is_ok());
        }
        assert_eq!("http://t@ship.example".parse::<ConnectString>(), Err(ConnectError::PlainText));
    }

    #[test]
    fn a_cut_off_fingerprint_is_not_ignored() {
        assert_eq!(
            "https://t@ship.example#sha256=abc".parse::<ConnectString>(),
            Err(ConnectError::Fingerprint)
        );
    }
}
