//! Certificates and private keys, and whether a server is believed.

use num_bigint::BigUint;
use ring::rand::SystemRandom;
use ring::signature::{RsaKeyPair, RsaPublicKeyComponents};
use weir_net::rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use weir_net::rustls::pki_types::{CertificateDer, UnixTime};
use weir_net::rustls::{self, RootCertStore, server::ParsedCertificate};

use crate::error::{Result, error};
use crate::policy::Policy;
use crate::rsa::PublicKey;

/// The elements that follow each other in DER, each as its tag, its content, and all of it.
fn elements(mut der: &[u8]) -> impl Iterator<Item = (u8, &[u8], &[u8])> {
    std::iter::from_fn(move || {
        let (&[tag, first], rest) = der.split_first_chunk()?;
        let digits =
            rest.get(..if first < 0x80 { 0 } else { usize::from(first & 0x7F) }).filter(|digits| digits.len() < 4)?;
        let length = if first < 0x80 {
            first.into()
        } else {
            digits.iter().fold(0, |length, digit| length << 8 | usize::from(*digit))
        };
        let whole = der.split_off(..2 + digits.len() + length)?;
        Some((tag, &whole[2 + digits.len()..], whole))
    })
}

/// The content of an element, then of one inside that, and so on.
fn descend<'a>(der: &'a [u8], path: &[usize]) -> Option<&'a [u8]> {
    path.iter().try_fold(der, |der, &index| Some(elements(der).nth(index)?.1))
}

/// The DER of a file, which may be PEM.
fn der_of(file: &[u8], label: &str) -> Vec<u8> {
    match pem::parse_many(file) {
        Ok(blocks) if !blocks.is_empty() => {
            blocks.iter().filter(|block| block.tag().ends_with(label)).flat_map(pem::Pem::contents).copied().collect()
        }
        _ => file.to_vec(),
    }
}

/// An RSA certificate.
#[derive(Clone)]
pub(crate) struct Certificate {
    pub der: Vec<u8>,
    pub key: PublicKey,
}

impl Certificate {
    /// The first of a chain.
    pub fn first_of(chain: &[u8]) -> Result<Self> {
        let read = || {
            let der = elements(chain).next()?.2.to_vec();
            let key = descend(Self::field(&der, 5)?, &[1])?.get(1..)?;
            let [modulus, exponent] = [0, 1].map(|index| descend(key, &[0, index]).map(BigUint::from_bytes_be));
            let key = PublicKey { modulus: modulus?, exponent: exponent? };
            ((2048..=4096).contains(&key.modulus.bits()) && key.exponent.bits() <= 33).then_some(Self { der, key })
        };
        read().ok_or_else(|| error("the certificate is damaged, or its key is not RSA of 2,048 to 4,096 bits"))
    }

    /// Counted from the serial number.
    fn field(der: &[u8], index: usize) -> Option<&[u8]> {
        Some(elements(descend(der, &[0, 0])?).filter(|(tag, ..)| *tag != 0xA0).nth(index)?.1)
    }

    /// The URI among its alternative names.
    pub fn uri(&self) -> Option<String> {
        const ALTERNATIVE_NAMES: &[u8] = &[0x55, 0x1D, 0x11];
        let extensions = descend(elements(descend(&self.der, &[0, 0])?).last()?.1, &[0])?;
        let (_, extension, _) =
            elements(extensions).find(|(_, one, _)| descend(one, &[0]) == Some(ALTERNATIVE_NAMES))?;
        let (_, uri, _) = elements(descend(elements(extension).last()?.1, &[0])?).find(|(tag, ..)| *tag == 0x86)?;
        String::from_utf8(uri.to_vec()).ok()
    }

    pub fn verify(&self, policy: Policy, message: &[u8], signature: &[u8]) -> Result<()> {
        let key = RsaPublicKeyComponents { n: self.key.modulus.to_bytes_be(), e: self.key.exponent.to_bytes_be() };
        key.verify(policy.verification(), message, signature).map_err(|_| error("the server's signature is wrong"))
    }
}

/// The client's certificate and private key.
pub struct Identity {
    pub(crate) certificate: Certificate,
    pair: RsaKeyPair,
    secret: BigUint,
}

impl Identity {
    /// Each is DER or PEM. The key is PKCS#1, or PKCS#8 without a password.
    pub fn new(certificate: &[u8], key: &[u8]) -> Result<Self> {
        let (certificate, key) =
            (Certificate::first_of(&der_of(certificate, "CERTIFICATE"))?, der_of(key, "PRIVATE KEY"));
        let read = |key| Some((RsaKeyPair::from_der(key).ok()?, descend(key, &[0, 1])?, descend(key, &[0, 3])?));
        let parts = read(&key).or_else(|| read(descend(&key, &[0, 2])?));
        let (pair, modulus, secret) =
            parts.ok_or_else(|| error("the key is damaged, has a password, or is not RSA"))?;
        if BigUint::from_bytes_be(modulus) != certificate.key.modulus {
            return Err(error("the key does not belong to the certificate"));
        }
        Ok(Self { certificate, pair, secret: BigUint::from_bytes_be(secret) })
    }

    /// The application URI that the certificate names.
    pub fn uri(&self) -> Option<String> {
        self.certificate.uri()
    }

    pub(crate) fn sign(&self, policy: Policy, message: &[u8]) -> Result<Vec<u8>> {
        let mut signature = vec![0; self.certificate.key.size()];
        self.pair
            .sign(policy.signing(), &SystemRandom::new(), message, &mut signature)
            .map_err(|_| error("cannot sign"))?;
        Ok(signature)
    }

    pub(crate) fn decrypt(&self, policy: Policy, sealed: &[u8]) -> Option<Vec<u8>> {
        self.certificate.key.decrypt(&self.secret, policy.padding_hash(), sealed)
    }
}

/// The certificates of servers, or of authorities that vouch for them.
#[derive(Default)]
pub struct Trust(Vec<CertificateDer<'static>>);

impl Trust {
    /// Adds the certificates of a file in DER or PEM.
    pub fn add(&mut self, file: &[u8]) -> Result<()> {
        let (der, before) = (der_of(file, "CERTIFICATE"), self.0.len());
        self.0.extend(
            elements(&der)
                .filter(|(.., whole)| Certificate::field(whole, 5).is_some())
                .map(|(.., whole)| whole.to_vec().into()),
        );
        if self.0.len() == before { Err(error("it holds no certificate")) } else { Ok(()) }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A certificate that is itself listed needs no more. One of an authority must be valid now, and for `host`.
    pub(crate) fn check(&self, chain: &[u8], host: &str) -> Result<()> {
        let chain: Vec<CertificateDer<'_>> = elements(chain).map(|(.., whole)| whole.into()).collect();
        let (own, issuers) = chain.split_first().ok_or_else(|| error("the server shows no certificate"))?;
        if self.0.iter().any(|known| known[..] == own[..]) {
            return Ok(());
        }
        let (name, mut roots) = (weir_net::server_name(host)?, RootCertStore::empty());
        roots.add_parsable_certificates(self.0.iter().cloned());
        #[allow(deprecated, reason = "it lacks post-quantum key exchange, and only its signatures are used")]
        let algorithms = rustls::crypto::ring::default_provider().signature_verification_algorithms.all;
        let verdict = ParsedCertificate::try_from(own).and_then(|own| {
            verify_server_cert_signed_by_trust_anchor(&own, &roots, issuers, UnixTime::now(), algorithms)?;
            verify_server_name(&own, &name)
        });
        verdict.map_err(|cause| error(format!("the server's certificate is not trusted: {cause}")))
    }
}
