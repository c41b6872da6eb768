//! How a device gets its certificate, and later ones.

use std::str::FromStr;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::{Deserialize, Serialize};

use crate::{Error, PublicKey, SigningKey};

const TOKEN_PREFIX: &str = "weir1.";
const ENROL: &str = "weir enrol 1";
const RENEW: &str = "weir renew 1";

/// What an operator pastes: `weir1.URL.FINGERPRINT.SECRET`, with the URL and the fingerprint in URL-safe base64.
#[derive(Clone, PartialEq, Eq)]
pub struct Token {
    /// `https://host:port`
    pub url: String,
    /// The SHA-256 of the authority's certificate in DER.
    pub fingerprint: [u8; 32],
    /// Letters, digits, `-` and `_`.
    pub secret: String,
}

impl Token {
    pub fn new(url: &str, authority_der: &[u8], secret: &str) -> Self {
        Self { url: url.to_owned(), fingerprint: fingerprint(authority_der), secret: secret.to_owned() }
    }

    pub fn encode(&self) -> String {
        let (url, fingerprint) = (URL_SAFE_NO_PAD.encode(&self.url), URL_SAFE_NO_PAD.encode(self.fingerprint));
        format!("{TOKEN_PREFIX}{url}.{fingerprint}.{}", self.secret)
    }

    pub fn names(&self, certificate_der: &[u8]) -> bool {
        fingerprint(certificate_der) == self.fingerprint
    }
}

fn fingerprint(der: &[u8]) -> [u8; 32] {
    ring::digest::digest(&ring::digest::SHA256, der).as_ref().try_into().expect("SHA-256 has 32 bytes")
}

impl FromStr for Token {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        // Mail and terminals wrap long lines.
        let text: String = text.split_whitespace().collect();
        let parse = || {
            let mut parts = text.strip_prefix(TOKEN_PREFIX)?.splitn(3, '.');
            let url = String::from_utf8(URL_SAFE_NO_PAD.decode(parts.next()?).ok()?).ok()?;
            let fingerprint = URL_SAFE_NO_PAD.decode(parts.next()?).ok()?.try_into().ok()?;
            Some(Self { url, fingerprint, secret: parts.next().filter(|it| !it.is_empty())?.to_owned() })
        };
        parse().ok_or(Error::Token)
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct EnrolRequest {
    /// The token's.
    pub secret: String,
    /// What the device would like to be called; by default its host name.
    pub name: String,
    pub public_key: PublicKey,
    pub proof: String,
}

impl EnrolRequest {
    pub fn new(secret: &str, name: &str, key: &SigningKey) -> Self {
        let proof = key.signature(ENROL, secret);
        Self { secret: secret.to_owned(), name: name.to_owned(), public_key: key.public_key(), proof }
    }

    /// Checks that the sender has the private half of `public_key`.
    pub fn verify(&self) -> Result<(), Error> {
        self.public_key.verify(ENROL, &self.secret, &self.proof)
    }
}

/// Asks for a new certificate for the same key. A copy of it gets nobody more than a certificate that they cannot use.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RenewRequest {
    pub device: String,
    pub proof: String,
}

impl RenewRequest {
    pub fn new(device: &str, key: &SigningKey) -> Self {
        Self { device: device.to_owned(), proof: key.signature(RENEW, device) }
    }

    /// Checks it against the key with which the device enrolled.
    pub fn verify(&self, enrolled: &PublicKey) -> Result<(), Error> {
        enrolled.verify(RENEW, &self.device, &self.proof)
    }
}

/// Answers an enrolment or a renewal.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Grant {
    /// The device's id, which is also the common name of its certificate.
    pub device: String,
    /// In PEM.
    pub certificate: String,
    /// The key that signs releases and orders. A device keeps the one that it got at enrolment.
    pub signing_key: PublicKey,
}

/// The body of a refusal.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Refusal {
    pub error: String,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_survives_wrapping_but_not_cutting() {
        let token = Token::new("https://fleet.example:8443", b"certificate", "s3cret");
        let text = token.encode();
        assert!(format!(" {}\r\n{}\n", &text[..40], &text[40..]).parse() == Ok(token));
        assert!(text[..60].parse::<Token>() == Err(Error::Token));
    }

    #[test]
    fn proofs_need_the_key() {
        let (key, other) = (SigningKey::generate(), SigningKey::generate().public_key());
        let request = EnrolRequest::new("s3cret", "pump", &key);
        assert_eq!(request.verify(), Ok(()));
        assert_eq!(EnrolRequest { public_key: other, ..request }.verify(), Err(Error::Signature));
        assert_eq!(RenewRequest::new("a", &key).verify(&key.public_key()), Ok(()));
        assert_eq!(RenewRequest::new("a", &key).verify(&other), Err(Error::Signature));
    }
}
