use std::error::Error;
use std::io;

use framesift_proto::{Problem, ProblemKind};

use super::pinning;

#[derive(Clone, Debug, thiserror::Error)]
pub enum LinkError {
    #[error("the byte budget is spent")]
    Spent,
    #[error("cannot connect: {0}")]
    Unreachable(String),
    /// The request may or may not have been served.
    #[error("the connection keeps failing: {0}")]
    Broken(String),
    #[error("{0}")]
    Refused(Problem),
    /// What answers is not the server that was meant, or does not keep to the API.
    #[error("{0}")]
    Untrustworthy(String),
}

impl LinkError {
    /// The server's own reason, if it gave one.
    pub fn kind(&self) -> Option<ProblemKind> {
        if let Self::Refused(problem) = self { Some(problem.kind) } else { None }
    }

    pub fn may_pass(&self) -> bool {
        match self {
            Self::Unreachable(_) | Self::Broken(_) => true,
            Self::Refused(problem) => {
                matches!(problem.kind, ProblemKind::Unavailable | ProblemKind::TooManyRequests)
            }
            Self::Spent | Self::Untrustworthy(_) => false,
        }
    }
}

impl From<io::Error> for LinkError {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::QuotaExceeded {
            Self::Spent
        } else {
            Self::Unreachable(error.to_string())
        }
    }
}

impl From<reqwest::Error> for LinkError {
    fn from(error: reqwest::Error) -> Self {
        // `io::Error::source` skips the error that it wraps.
        fn inner<'a>(error: &&'a (dyn Error + 'static)) -> Option<&'a (dyn Error + 'static)> {
            let wrapped = error.downcast_ref::<io::Error>().and_then(io::Error::get_ref);
            wrapped.map(|wrapped| wrapped as &dyn Error).or_else(|| (*error).source())
        }
        let root = std::iter::successors(Some(&error as &dyn Error), inner).last().unwrap_or(&error);
        match root.downcast_ref::<rustls::Error>() {
            Some(rustls::Error::InvalidCertificate(why)) if *why == pinning::MISMATCH => {
                Self::Untrustworthy("its certificate is not the one in the connect string".to_owned())
            }
            Some(rustls::Error::InvalidCertificate(_)) => Self::Untrustworthy(format!(
                "its certificate is not trusted ({root}); use the whole connect string, with its #sha256= part"
            )),
            Some(rustls::Error::InvalidMessage(_)) if error.is_connect() => {
                Self::Untrustworthy("it does not speak TLS".to_owned())
            }
            _ if root.to_string().starts_with("invalid HTTP") => Self::Untrustworthy(
                "it does not speak plain HTTP; use the connect string that it printed".to_owned(),
            ),
            _ => Self::Broken(root.to_string()),
        }
    }
}
