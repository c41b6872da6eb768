//! Who a device is: enrolling, renewing, and recognising it by its certificate.

use std::sync::atomic::Ordering::Relaxed;

use weir_c2::{EnrolRequest, Grant, PublicKey, RenewRequest, sha256};

use crate::authority::DeviceKey;
use crate::error::{Error, Result};
use crate::http::{Call, Link, Response, json};
use crate::model::{Device, EnrolmentToken, clipped, is_name_character, now};
use crate::server::Fleet;
use crate::store::State;

/// The id of the device that is at the other end of `link`.
pub async fn identify(fleet: &Fleet, link: &Link) -> Result<String> {
    let peer = link.peer.as_ref().ok_or_else(|| Error::unauthenticated("this route needs a device's certificate"))?;
    if !fleet.store.read().devices.contains_key(&peer.id) {
        // It may have enrolled with another replica a moment ago.
        fleet.store.catch_up().await?;
    }
    recognise(&fleet.store.read(), link).map(|_| peer.id.clone())
}

/// Asked anew for every request and whenever a held one wakes, since a connection outlives what it began with.
pub fn recognise<'a>(state: &'a State, link: &Link) -> Result<&'a Device> {
    let peer = link.peer.as_ref().filter(|peer| peer.expires >= now());
    let peer = peer.ok_or_else(|| Error::unauthenticated("the certificate has expired"))?;
    let device = state.devices.get(&peer.id).filter(|device| device.key == peer.key && !device.revoked);
    device.map(|device| &**device).ok_or_else(revoked)
}

fn revoked() -> Error {
    Error::forbidden("this device is revoked")
}

pub async fn enrol(mut call: Call) -> Result<Response> {
    let request: EnrolRequest = call.json().await?;
    let (fleet, hash, address) = (call.fleet, sha256(request.secret.as_bytes()), call.link.address);
    let unknown = || Error::forbidden("the token is unknown or withdrawn");
    if !fleet.store.read().tokens.contains_key(&hash) {
        fleet.store.catch_up().await?;
        fleet.store.read().tokens.get(&hash).ok_or_else(unknown)?;
    }
    request.verify().map_err(|_| Error::forbidden("the proof does not match the key"))?;
    let public_key = request.public_key;
    let register = fleet.store.write(move |state, change| {
        let (token, key) = (state.tokens.get(&hash).ok_or_else(unknown)?, String::from(public_key));
        let ids = ids_for(&request.name, &key);
        if let Some(id) = ids.iter().find(|id| state.devices.get(*id).is_some_and(|device| device.key == key)) {
            return if state.devices[id].revoked { Err(revoked()) } else { Ok(id.clone()) };
        }
        if token.expires < now() {
            return Err(Error::forbidden("the token has expired"));
        }
        if token.used >= token.uses {
            return Err(Error::forbidden("the token is used up"));
        }
        let id = ids.into_iter().find(|id| !state.devices.contains_key(id));
        let id = id.ok_or_else(|| Error::conflict("the name is taken"))?;
        let (class, labels) = (token.class.clone(), token.labels.clone());
        change.audit(&format!("token:{}", token.id), "device.enrol", &id, format!("into {class}, from {address}"));
        change.put(&id, &Device { class, labels, key, token: Some(token.id.clone()), enrolled: now(), revoked: false });
        change.put(&hash, &EnrolmentToken { used: token.used + 1, ..EnrolmentToken::clone(token) });
        Ok(id)
    });
    grant(&fleet, register.await?, public_key)
}

/// The name that the device asks for, and a second choice for when another has that. A token never takes over a name.
fn ids_for(name: &str, key: &str) -> [String; 2] {
    let plain = name.replace(|c| !is_name_character(c), "-");
    let plain = clipped(plain.trim_start_matches(['.', '_', '-']), 54);
    let plain = if plain.is_empty() { "device".to_owned() } else { plain };
    let second = format!("{plain}-{}", &sha256(key.as_bytes())[..8]);
    [plain, second]
}

/// It needs no certificate, so it is also the way back for a device whose certificate expired while it was offline.
pub async fn renew(mut call: Call) -> Result<Response> {
    let request: RenewRequest = call.json().await?;
    call.fleet.store.catch_up().await?;
    let device = call.fleet.store.read().devices.get(&request.device).filter(|device| !device.revoked).cloned();
    let key = device.and_then(|device| PublicKey::try_from(device.key.clone()).ok());
    let key = key.filter(|key| request.verify(key).is_ok());
    let key = key.ok_or_else(|| Error::forbidden("this device is unknown or revoked, or has another key"))?;
    call.fleet.counters.renewals.fetch_add(1, Relaxed);
    grant(&call.fleet, request.device, key)
}

fn grant(fleet: &Fleet, device: String, key: PublicKey) -> Result<Response> {
    let certificate = fleet.authority.certify(&device, &DeviceKey(key), fleet.certificate_life)?.pem();
    json(&Grant { device, certificate, signing_key: fleet.authority.signing.public_key() })
}
