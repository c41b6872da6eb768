//! Reads keys and certificates from PEM text and from PKCS#12 and JKS stores.

use std::path::Path;
use std::sync::Arc;

use p12_keystore::Pkcs12Archive;
use pkcs8::EncryptedPrivateKeyInfoRef;
use ring::digest;
use rustls::RootCertStore;
use rustls::crypto::ring::sign::any_supported_type;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;
use x509_cert::Certificate;
use x509_cert::der::{Decode, Encode};

use crate::TlsError;

type Result<T> = std::result::Result<T, TlsError>;
type Certificates = Vec<CertificateDer<'static>>;

const JKS_MAGIC: [u8; 4] = [0xFE, 0xED, 0xFE, 0xED];

/// A private key and its certificate chain: who we are.
#[derive(Clone)]
pub struct Identity(pub(crate) Arc<CertifiedKey>);

impl Identity {
    /// Reads PEM text. The two arguments may be the same text, and the certificates may come in any order.
    pub fn from_pem(certificates: &[u8], key: &[u8], password: Option<&str>) -> Result<Self> {
        Self::new(pem_certificates(certificates)?, &pem_key(key, password)?)
    }

    /// Reads PEM files, which may be one and the same.
    pub fn from_pem_files(certificates: &Path, key: &Path, password: Option<&str>) -> Result<Self> {
        let chain = from_file(certificates, pem_certificates)?;
        from_file(key, |text| Self::new(chain, &pem_key(text, password)?))
    }

    /// Reads the first key of a PKCS#12 or JKS store. As in Java, the content decides which of the two it is.
    /// Only JKS can protect the key with a password of its own.
    pub fn from_store(path: &Path, password: &str, key_password: Option<&str>) -> Result<Self> {
        from_file(path, |bytes| {
            let no_key = || TlsError::new("the store holds no private key");
            if bytes.starts_with(&JKS_MAGIC) {
                let store = open_jks(bytes, password)?;
                let alias = store.aliases().into_iter().find(|alias| store.is_private_key_entry(alias));
                let entry = store
                    .get_private_key_entry(&alias.ok_or_else(no_key)?, key_password.unwrap_or(password).as_bytes())
                    .map_err(|_| TlsError::new("cannot decrypt the private key: the key password is wrong"))?;
                let chain = entry.certificate_chain.into_iter().map(|certificate| certificate.content.into());
                Self::new(chain.collect(), &PrivateKeyDer::Pkcs8(entry.private_key.into()))
            } else {
                let store = open_pkcs12(bytes, password)?;
                let key = store.keys.first().ok_or_else(no_key)?.key.as_der();
                Self::new(pkcs12_certificates(&store), &PrivateKeyDer::Pkcs8(key.into()))
            }
        })
    }

    /// Picks the key's own certificate from `pool`, followed by its issuers.
    fn new(pool: Certificates, key: &PrivateKeyDer) -> Result<Self> {
        let key = any_supported_type(key).map_err(|_| {
            TlsError::new("the private key is damaged, or is not RSA (2048 to 4096 bits), P-256, P-384 or Ed25519")
        })?;
        let mut pool = pool.into_iter().map(|der| Ok((parse(&der)?, der))).collect::<Result<Vec<_>>>()?;
        let public_key = key.public_key().map(|info| info.to_vec());
        let mut next = pool
            .iter()
            .position(|(parsed, _)| parsed.tbs_certificate().subject_public_key_info().to_der().ok() == public_key);
        let mut chain = Vec::new();
        while let Some(index) = next {
            let (child, der) = pool.remove(index);
            chain.push(der);
            next = pool.iter().position(|(it, _)| it.tbs_certificate().subject() == child.tbs_certificate().issuer());
        }
        if chain.is_empty() {
            return Err(TlsError::new("the private key does not belong to the certificate"));
        }
        Ok(Self(Arc::new(CertifiedKey::new(chain, key))))
    }
}

/// The certificates that vouch for peers: whom we believe.
#[derive(Clone)]
pub struct Trust {
    pub(crate) certificates: Certificates,
    system: bool,
}

impl Trust {
    /// The operating system's authorities. They are read when first needed.
    pub fn system() -> Self {
        Self { certificates: Vec::new(), system: true }
    }

    /// Reads PEM text.
    pub fn from_pem(text: &[u8]) -> Result<Self> {
        Self::new(pem_certificates(text)?)
    }

    /// Reads a PEM file.
    pub fn from_pem_file(path: &Path) -> Result<Self> {
        from_file(path, Self::from_pem)
    }

    /// Reads a PKCS#12 or JKS store. As in Java, a JKS store also opens without its password.
    pub fn from_store(path: &Path, password: &str) -> Result<Self> {
        from_file(path, |bytes| {
            if !bytes.starts_with(&JKS_MAGIC) {
                return Self::new(pkcs12_certificates(&open_pkcs12(bytes, password)?));
            }
            let store = open_jks(bytes, password)?;
            let certificates = store.aliases().into_iter().filter_map(|alias| {
                let trusted = store.get_trusted_certificate_entry(&alias).ok().map(|entry| entry.certificate);
                trusted.or_else(|| store.get_private_key_entry_certificate_chain(&alias).ok()?.into_iter().next())
            });
            Self::new(certificates.map(|certificate| certificate.content.into()).collect())
        })
    }

    /// Believes the operating system's authorities as well.
    pub fn and_system(self) -> Self {
        Self { system: true, ..self }
    }

    fn new(certificates: Certificates) -> Result<Self> {
        match RootCertStore::empty().add_parsable_certificates(certificates.iter().cloned()) {
            (0, _) => Err(TlsError::new("it holds no usable certificate")),
            _ => Ok(Self { certificates, system: false }),
        }
    }

    /// The authorities, for a check of its own.
    pub fn roots(&self) -> Result<Arc<RootCertStore>> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(self.certificates.iter().cloned());
        if self.system {
            roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        }
        if roots.is_empty() {
            return Err(TlsError::new("this system has no CA certificates: install them, or name a CA certificate"));
        }
        Ok(Arc::new(roots))
    }
}

pub(crate) fn parse(der: &[u8]) -> Result<Certificate> {
    Certificate::from_der(der).map_err(|error| TlsError::because("a certificate is damaged", error))
}

fn from_file<T>(path: &Path, read: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
    let content =
        weir_policy::read_for(path, weir_policy::Access::Tls).map_err(|error| TlsError::new(error.to_string()));
    content.and_then(|bytes| read(&bytes)).map_err(|error| TlsError::because(&path.display().to_string(), error))
}

fn pem_sections(text: &[u8]) -> Result<impl Iterator<Item = pem::Pem>> {
    // The parser's own message may quote the key.
    pem::parse_many(text).map(Vec::into_iter).map_err(|_| TlsError::new("the PEM text is damaged"))
}

fn pem_certificates(text: &[u8]) -> Result<Certificates> {
    let sections = pem_sections(text)?.filter(|section| section.tag() == "CERTIFICATE");
    let certificates: Certificates = sections.map(|section| section.into_contents().into()).collect();
    if certificates.is_empty() {
        return Err(TlsError::new("no PEM certificate was found"));
    }
    Ok(certificates)
}

fn pem_key(text: &[u8], password: Option<&str>) -> Result<PrivateKeyDer<'static>> {
    let section = pem_sections(text)?
        .find(|section| section.tag().ends_with("PRIVATE KEY"))
        .ok_or_else(|| TlsError::new("no PEM private key was found"))?;
    if section.headers().get("DEK-Info").is_some() {
        return Err(TlsError::new(
            "the private key is encrypted in OpenSSL's traditional way; convert it with `openssl pkcs8 -topk8`",
        ));
    }
    Ok(match section.tag() {
        "RSA PRIVATE KEY" => PrivateKeyDer::Pkcs1(section.into_contents().into()),
        "EC PRIVATE KEY" => PrivateKeyDer::Sec1(section.into_contents().into()),
        "ENCRYPTED PRIVATE KEY" => {
            let password =
                password.ok_or_else(|| TlsError::new("the private key is encrypted and needs a password"))?;
            let key = EncryptedPrivateKeyInfoRef::try_from(section.contents())
                .and_then(|encrypted| encrypted.decrypt(password))
                .map_err(|error| TlsError::because("cannot decrypt the private key (is the password right?)", error))?;
            PrivateKeyDer::Pkcs8(key.as_bytes().to_vec().into())
        }
        _ => PrivateKeyDer::Pkcs8(section.into_contents().into()),
    })
}

fn open_pkcs12(bytes: &[u8], password: &str) -> Result<Pkcs12Archive> {
    Pkcs12Archive::from_pkcs12(bytes, password)
        .map_err(|error| TlsError::because("cannot open it as a PKCS#12 or JKS store (is the password right?)", error))
}

fn pkcs12_certificates(store: &Pkcs12Archive) -> Certificates {
    store.certs.iter().map(|bag| bag.cert.as_der().to_vec().into()).collect()
}

fn open_jks(bytes: &[u8], password: &str) -> Result<jks::KeyStore> {
    // The library believes the lengths in a store before it checks the digest, so damage is caught here first.
    if !password.is_empty() && !jks_digest_matches(bytes, password) {
        return Err(TlsError::new("the password is wrong, or the JKS store is damaged"));
    }
    let mut store = jks::KeyStore::with_options(jks::KeyStoreOptions {
        ordered_aliases: true,
        case_exact_aliases: true,
        min_password_len: 0,
        password_bytes: java_characters,
        ..Default::default()
    });
    match store.load(bytes, password.as_bytes()) {
        Ok(()) | Err(jks::KeyStoreError::InvalidDigest) => Ok(store),
        Err(error) => Err(TlsError::because("the JKS store is damaged", error)),
    }
}

fn jks_digest_matches(bytes: &[u8], password: &str) -> bool {
    bytes.split_last_chunk::<{ digest::SHA1_OUTPUT_LEN }>().is_some_and(|(content, expected)| {
        let signed = [&java_characters(password.as_bytes()), &b"Mighty Aphrodite"[..], content].concat();
        digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, &signed).as_ref() == expected
    })
}

/// The library widens each byte, which is right for ASCII only.
fn java_characters(password: &[u8]) -> Vec<u8> {
    String::from_utf8_lossy(password).encode_utf16().flat_map(u16::to_be_bytes).collect()
}
