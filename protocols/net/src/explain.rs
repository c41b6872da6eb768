//! Says what a TLS failure means and what to do about it.

use std::io;

use rustls::pki_types::UnixTime;
use rustls::{AlertDescription as Alert, CertificateError, Error, InvalidMessage};

/// Rewords a TLS failure for the person who must mend it. Any other error passes unchanged.
pub fn explain(error: io::Error) -> io::Error {
    match error.get_ref().and_then(|inner| inner.downcast_ref::<Error>()) {
        Some(cause) => io::Error::new(error.kind(), format!("TLS failed: {}", describe(cause))),
        None => error,
    }
}

fn describe(error: &Error) -> String {
    match error {
        Error::InvalidCertificate(problem) => format!("the peer's certificate {}", describe_certificate(problem)),
        Error::NoCertificatesPresented => "the peer sent no certificate, and one is required".into(),
        Error::AlertReceived(Alert::CertificateRequired) => "the peer requires a client certificate".into(),
        Error::AlertReceived(Alert::UnknownCA) => "the peer does not trust the issuer of our certificate".into(),
        Error::AlertReceived(Alert::CertificateExpired) => {
            "the peer says that our certificate has expired or is not yet valid".into()
        }
        Error::AlertReceived(Alert::BadCertificate | Alert::CertificateUnknown | Alert::UnsupportedCertificate) => {
            "the peer refused our certificate".into()
        }
        Error::AlertReceived(Alert::HandshakeFailure) => {
            "the peer refused the handshake; it may want a client certificate, or share no cipher with us".into()
        }
        Error::AlertReceived(Alert::ProtocolVersion) | Error::PeerIncompatible(_) => {
            format!("the peer shares no TLS version or cipher with us ({error})")
        }
        Error::InvalidMessage(InvalidMessage::InvalidContentType | InvalidMessage::UnknownProtocolVersion) => {
            "the peer does not speak TLS on this port".into()
        }
        other => other.to_string(),
    }
}

fn describe_certificate(problem: &CertificateError) -> String {
    // Dates only, so that a fault which repeats is the same line each time.
    match problem {
        CertificateError::NotValidYetContext { time, not_before } => format!(
            "is not yet valid: it starts on {} and this device's clock says {}, so the clock is probably not set",
            date(*not_before),
            date(*time)
        ),
        CertificateError::ExpiredContext { time, not_after } => {
            format!("expired on {} (this device's clock says {})", date(*not_after), date(*time))
        }
        CertificateError::UnknownIssuer => {
            "comes from an authority that is not trusted; name its CA certificate in the TLS settings".into()
        }
        CertificateError::BadSignature => "is not signed by the trusted authority whose name it bears".into(),
        CertificateError::NotValidForNameContext { expected, presented } => format!(
            "is not for {}: its subject alternative names are [{}], and the common name does not count",
            expected.to_str(),
            presented.join(", ")
        ),
        CertificateError::Other(cause) => match cause.to_string().as_str() {
            "UnsupportedCertVersion" => "is X.509 version 1; issue it again with a subject alternative name".into(),
            "CaUsedAsEndEntity" => "is self-signed or an authority's own, and is not trusted as a peer".into(),
            other => format!("is not valid: {other}"),
        },
        other => format!("is not valid: {other}"),
    }
}

fn date(time: UnixTime) -> jiff::civil::Date {
    let instant = i64::try_from(time.as_secs()).ok().and_then(|seconds| jiff::Timestamp::from_second(seconds).ok());
    jiff::tz::Offset::UTC.to_datetime(instant.unwrap_or(jiff::Timestamp::MAX)).date()
}
