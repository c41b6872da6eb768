//! The fleet's certificate authority, and the key that signs releases.

use std::sync::Arc;
use std::time::Duration;

use base64::prelude::*;
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose, PublicKeyData, SerialNumber, SignatureAlgorithm, date_time_ymd,
};
use rustls::ServerConfig;
use weir_c2::{PublicKey, SigningKey};
use weir_net::{ClientAuth, Tls, Trust};
use x509_cert::der::Decode;

use crate::error::{Error, Result};
use crate::model::{DAY, Identity, now};
use crate::vault::{Vault, new_id, random};

const AUTHORITY_LIFE: u64 = 50 * 365 * DAY;
/// For replicas whose clocks differ.
const BACKDATING: u64 = 600;
const KEY_PLACE: &str = "authority key";
const SEED_PLACE: &str = "signing key";

pub struct Authority {
    pub pem: String,
    pub der: Vec<u8>,
    pub signing: SigningKey,
    issuer: Issuer<'static, KeyPair>,
}

/// What a verified client certificate says.
pub struct Peer {
    pub id: String,
    pub key: String,
    pub expires: u64,
}

impl Peer {
    pub fn of(der: &[u8]) -> Option<Self> {
        let certificate = x509_cert::Certificate::from_der(der).ok()?;
        let fields = certificate.tbs_certificate();
        Some(Self {
            id: fields.subject().to_string().strip_prefix("CN=")?.to_owned(),
            key: BASE64_STANDARD.encode(fields.subject_public_key_info().subject_public_key.raw_bytes()),
            expires: fields.validity().not_after.to_unix_duration().as_secs(),
        })
    }
}

fn named(mut params: CertificateParams, name: &str, from: u64, until: u64) -> CertificateParams {
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, name);
    let time = |seconds| date_time_ymd(1970, 1, 1) + Duration::from_secs(seconds);
    (params.not_before, params.not_after) = (time(from), time(until));
    params.serial_number = Some(SerialNumber::from_slice(&random::<16>()));
    params
}

/// Valid from 1970, for devices that boot without a clock.
fn authority_params(name: &str) -> CertificateParams {
    let mut params = named(CertificateParams::default(), name, 0, now() + AUTHORITY_LIFE);
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
    params
}

impl Identity {
    pub fn generate(vault: &Vault) -> Result<Self> {
        let key = KeyPair::generate().map_err(Error::internal)?;
        let certificate = authority_params(&format!("weir fleet {}", new_id())).self_signed(&key);
        Ok(Self {
            certificate: certificate.map_err(Error::internal)?.pem(),
            sealed_key: vault.seal_text(KEY_PLACE, &key.serialize_pem()),
            sealed_signing_seed: vault.seal_text(SEED_PLACE, &hex::encode(SigningKey::generate().seed())),
        })
    }
}

impl Authority {
    pub fn open(identity: &Identity, vault: &Vault) -> Result<Self> {
        let key = vault.unseal_text(KEY_PLACE, &identity.sealed_key).map_err(|_| {
            Error::invalid("the database was made with another master key; give every replica the same --key-file")
        })?;
        let mut seed = [0; 32];
        hex::decode_to_slice(vault.unseal_text(SEED_PLACE, &identity.sealed_signing_seed)?, &mut seed)
            .map_err(Error::internal)?;
        let der = pem::parse(&identity.certificate).map_err(Error::internal)?.into_contents();
        let name = Peer::of(&der).ok_or_else(|| Error::internal("the authority's certificate is unreadable"))?.id;
        let issuer = Issuer::new(authority_params(&name), KeyPair::from_pem(&key).map_err(Error::internal)?);
        Ok(Self { pem: identity.certificate.clone(), der, signing: SigningKey::from_seed(seed), issuer })
    }

    /// Makes a certificate for `hosts`, whose key lives only in this process.
    pub fn server_config(&self, hosts: Vec<String>) -> Result<Arc<ServerConfig>> {
        let params = CertificateParams::new(hosts).map_err(Error::invalid)?;
        let params = named(params, "weir-fleet", 0, now() + AUTHORITY_LIFE);
        let key = KeyPair::generate().map_err(Error::internal)?;
        let chain = self.sign(params, ExtendedKeyUsagePurpose::ServerAuth, &key)?.pem() + &self.pem;
        let config = || {
            let identity = weir_net::Identity::from_pem(chain.as_bytes(), key.serialize_pem().as_bytes(), None)?;
            Tls::new(Some(identity), Some(Trust::from_pem(self.pem.as_bytes())?)).server_config(ClientAuth::Want)
        };
        config().map_err(Error::internal)
    }

    pub fn certify(&self, device: &str, key: &impl PublicKeyData, life: u64) -> Result<rcgen::Certificate> {
        let params = named(CertificateParams::default(), device, now() - BACKDATING, now() + life);
        self.sign(params, ExtendedKeyUsagePurpose::ClientAuth, key)
    }

    fn sign(
        &self,
        mut params: CertificateParams,
        purpose: ExtendedKeyUsagePurpose,
        key: &impl PublicKeyData,
    ) -> Result<rcgen::Certificate> {
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![purpose];
        params.use_authority_key_identifier_extension = true;
        params.signed_by(key, &self.issuer).map_err(Error::internal)
    }
}

pub struct DeviceKey(pub PublicKey);

impl PublicKeyData for DeviceKey {
    fn der_bytes(&self) -> &[u8] {
        &self.0.0
    }

    fn algorithm(&self) -> &'static SignatureAlgorithm {
        &rcgen::PKCS_ED25519
    }
}
