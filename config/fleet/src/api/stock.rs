//! Adding a stock MiNiFi agent, which cannot enrol: the server makes its key, hands it out once, and forgets it.

use base64::prelude::*;
use p12_keystore::{Certificate, KeyStore, KeyStoreEntry, PrivateKey, PrivateKeyChain};
use rcgen::KeyPair;
use serde::Deserialize;
use serde_json::json;

use super::access::checked_life;
use crate::error::{Error, Result};
use crate::http::{Call, Response, json};
use crate::model::{DAY, Device, Labels, check_labels, check_name, now};
use crate::vault::new_secret;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NewDevice {
    id: String,
    class: String,
    #[serde(default)]
    labels: Labels,
    lifetime: Option<u64>,
}

pub async fn add(mut call: Call) -> Result<Response> {
    let NewDevice { id, class, labels, lifetime } = call.json().await?;
    check_name("a device", &id)?;
    check_name("a class", &class)?;
    check_labels(&labels)?;
    let (authority, key) = (&call.fleet.authority, KeyPair::generate().map_err(Error::internal)?);
    // Long, since the agent cannot renew it.
    let certificate = authority.certify(&id, &key, checked_life(lifetime.unwrap_or(3650 * DAY))?)?;
    let password = new_secret();
    let keystore = keystore(&id, &key, certificate.der(), &authority.der, &password).map_err(Error::internal)?;
    let credentials = json!({
        "id": id,
        "server": call.fleet.url,
        "authority": authority.pem,
        "certificate": certificate.pem(),
        "key": key.serialize_pem(),
        "keystore": BASE64_STANDARD.encode(keystore),
        "keystorePassword": password,
    });
    let key = BASE64_STANDARD.encode(key.public_key_raw());
    call.write(move |state, change, actor| {
        if state.devices.contains_key(&id) {
            return Err(Error::conflict(format_args!(
                "there is a device `{id}`; remove it to issue a new certificate"
            )));
        }
        change.audit(actor, "device.add", &id, format!("into {class}"));
        change.put(&id, &Device { class, labels, key, token: None, enrolled: now(), revoked: false });
        json(&credentials)
    })
    .await
}

/// Serves Java as both keystore and truststore.
fn keystore(id: &str, key: &KeyPair, own: &[u8], authority: &[u8], password: &str) -> p12_keystore::Result<Vec<u8>> {
    let (mut store, authority) = (KeyStore::new(), Certificate::from_der(authority)?);
    let chain = PrivateKeyChain::new(id, PrivateKey::from_der(key.serialized_der())?, [Certificate::from_der(own)?]);
    store.add_entry("device", KeyStoreEntry::PrivateKeyChain(chain));
    store.add_entry("authority", KeyStoreEntry::Certificate(authority));
    // The password is random, so stretching it would add nothing.
    store.writer(password).encryption_iterations(1000).mac_iterations(1000).write()
}
