//! Why a request got no answer and what would help, in words that hold no URL.

use std::error::Error;
use std::{io, iter};

use anyhow::anyhow;
use rustls::{AlertDescription, CertificateError};

use super::request::Peer;
use super::verifier::lacks_authority;

pub(super) enum Fault {
    /// No connection was made, which may pass.
    Unreachable(anyhow::Error),
    /// The connection ended before an answer, which may pass.
    BrokeOff(anyhow::Error),
    /// Another try would end the same way.
    Lasting(anyhow::Error),
}

impl Fault {
    /// `place` is the host, with the proxy that leads to it.
    pub(super) fn of(error: &reqwest::Error, place: &str, peer: &Peer) -> Self {
        let tls_error = causes(error).find_map(|cause| cause.downcast_ref::<rustls::Error>());
        if let Some(message) = tls_error.and_then(|error| explain_tls(error, place, peer)) {
            return Self::Lasting(anyhow!(message));
        }
        let message = anyhow!("cannot reach {place}: {}", root_cause(error));
        if error.is_connect() { Self::Unreachable(message) } else { Self::BrokeOff(message) }
    }

    pub(super) fn into_error(self) -> anyhow::Error {
        match self {
            Self::Unreachable(error) | Self::BrokeOff(error) | Self::Lasting(error) => error,
        }
    }
}

impl From<anyhow::Error> for Fault {
    fn from(error: anyhow::Error) -> Self {
        Self::Lasting(error)
    }
}

/// `None` for a fault that may pass.
fn explain_tls(error: &rustls::Error, place: &str, peer: &Peer) -> Option<String> {
    use AlertDescription::{BadCertificate, CertificateExpired, CertificateRequired, CertificateUnknown, UnknownCA};
    match error {
        rustls::Error::InvalidCertificate(fault) => {
            Some(format!("cannot trust {place}: {}", explain_certificate(fault)))
        }
        rustls::Error::AlertReceived(
            BadCertificate | CertificateExpired | CertificateRequired | CertificateUnknown | UnknownCA,
        ) => Some(format!(
            "{place} wants a client certificate that it trusts ({error}); \
             put one in ~/.config/containers/certs.d/HOST:PORT as NAME.cert and NAME.key"
        )),
        rustls::Error::InvalidMessage(rustls::InvalidMessage::InvalidContentType) => {
            let remedy = match peer {
                Peer::Registry { .. } => "`insecure = true` in registries.conf allows plain HTTP",
                Peer::PkgRepository => "its URL may need to begin http://",
            };
            Some(format!("{place} does not speak TLS; {remedy}"))
        }
        _ => None,
    }
}

fn explain_certificate(fault: &CertificateError) -> String {
    match fault {
        CertificateError::NotValidForNameContext { presented, .. } if presented.is_empty() => {
            "its certificate names no host; it needs a subjectAltName".to_owned()
        }
        CertificateError::NotValidForNameContext { .. } => {
            format!("{:.300}; use one of those names", fault.to_string())
        }
        CertificateError::ExpiredContext { .. } => {
            "its certificate has expired; renew it, or check this machine's clock".to_owned()
        }
        CertificateError::NotValidYetContext { .. } => {
            "its certificate is not valid yet; check this machine's clock".to_owned()
        }
        CertificateError::Other(_) if lacks_authority(fault) => {
            "its certificate is its own authority; name that very certificate with --ca-file".to_owned()
        }
        _ if lacks_authority(fault) => {
            "no trusted authority signed its certificate; name a private authority with --ca-file".to_owned()
        }
        _ => format!("its certificate is not valid: {fault}"),
    }
}

/// The innermost error, which says the most and holds no URL.
pub(super) fn root_cause(error: &(dyn Error + 'static)) -> String {
    causes(error).last().unwrap_or(error).to_string()
}

fn causes<'e>(error: &'e (dyn Error + 'static)) -> impl Iterator<Item = &'e (dyn Error + 'static)> {
    iter::successors(Some(error), |&error| match error.downcast_ref::<io::Error>() {
        // Its `source` would skip the error that it wraps.
        Some(wrapper) => wrapper.get_ref().map(|inner| inner as &(dyn Error + 'static)),
        None => error.source(),
    })
}
