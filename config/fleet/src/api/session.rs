//! Who calls the API: the bearer of a key, or a browser with a session cookie.

use hyper::header::{HeaderValue, SET_COOKIE};
use serde::Deserialize;
use serde_json::json;
use weir_c2::sha256;

use crate::error::{Error, Result};
use crate::http::{Call, Response, empty, json};
use crate::model::{HOUR, LONGEST_NAME, Login, Role, clipped, now};
use crate::vault::new_secret;

/// The prefix makes browsers keep it to this host, and to HTTPS.
const COOKIE: &str = "__Host-weir-session";
const LIFE: u64 = 12 * HOUR;

fn cookie(call: &Call) -> Option<&str> {
    call.header("cookie")?.split(';').find_map(|pair| pair.trim().strip_prefix(COOKIE)?.strip_prefix('='))
}

/// Another site can have a browser send the cookie, but cannot learn this.
fn csrf_token(cookie: &str) -> String {
    sha256(format!("csrf {cookie}").as_bytes())
}

pub async fn identify(call: &Call, is_change: bool) -> Result<(String, Role)> {
    let bearer = call.header("authorization").and_then(|value| value.split_once(' '));
    let key = bearer.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, key)| key.trim());
    let secret = key.or_else(|| cookie(call)).ok_or_else(|| Error::unauthenticated("log in, or send an API key"))?;
    // So that a caller sees their own changes on every replica. While the database is down, reading goes on.
    if !call.fleet.store.is_down() {
        drop(call.fleet.store.catch_up().await);
    }
    let (state, hash) = (call.fleet.store.read(), sha256(secret.as_bytes()));
    if key.is_some() {
        let key = state.keys.get(&hash).filter(|key| key.expires.is_none_or(|expires| expires > now()));
        let key = key.ok_or_else(|| Error::unauthenticated("the API key is unknown or has expired"))?;
        return Ok((format!("key:{}", key.name), key.role));
    }
    let login = state.logins.get(&hash).filter(|login| login.expires > now());
    let user = login.and_then(|login| state.users.get_key_value(&login.user));
    let (name, user) = user.ok_or_else(|| Error::unauthenticated("the session has ended; log in again"))?;
    // Hashes are compared, so that the time taken tells nothing.
    let given = sha256(call.header("x-csrf-token").unwrap_or_default().as_bytes());
    if is_change && given != sha256(csrf_token(secret).as_bytes()) {
        return Err(Error::forbidden("the header X-CSRF-Token is missing or wrong"));
    }
    Ok((name.clone(), user.role))
}

#[derive(Deserialize)]
struct Credentials {
    user: String,
    password: String,
}

pub async fn log_in(mut call: Call) -> Result<Response> {
    // No form on another site can send this type.
    if !call.header("content-type").is_some_and(|value| value.starts_with("application/json")) {
        return Err(Error::invalid("the content type must be application/json"));
    }
    let Credentials { user, password } = call.json().await?;
    let (store, address, user) = (&call.fleet.store, call.link.address, clipped(&user, LONGEST_NAME + 1));
    store.catch_up().await?;
    let known = store.read().users.get(&user).cloned();
    let verdict =
        call.fleet.passwords.verify(&user, address, password, known.as_ref().map(|it| it.password.clone())).await;
    let refusal = match verdict {
        Err(error) if error.retry_after.is_some() => return Err(error),
        verdict => verdict.err(),
    };
    let secret = new_secret();
    let (hash, name, is_refused) = (sha256(secret.as_bytes()), user.clone(), refusal.is_some());
    let record = store.write(move |state, change| {
        // What was typed for an unknown name may well be a password.
        let actor = if known.is_some() { name.as_str() } else { "unknown" };
        let is_unchanged =
            |now: &&std::sync::Arc<crate::model::User>| known.as_ref().is_some_and(|it| it.password == now.password);
        let user = state.users.get(&name).filter(is_unchanged).filter(|_| !is_refused);
        change.audit(actor, if user.is_some() { "login" } else { "login.refused" }, actor, format!("from {address}"));
        if user.is_some() {
            change.put(&hash, &Login { user: name.clone(), expires: now() + LIFE });
        }
        Ok(user.map(|user| user.role))
    });
    let role =
        record.await?.ok_or_else(|| refusal.unwrap_or_else(|| Error::unauthenticated("the password has changed")))?;
    with_cookie(json(&json!({ "user": user, "role": role, "csrfToken": csrf_token(&secret) }))?, &secret, LIFE)
}

fn with_cookie(mut response: Response, secret: &str, life: u64) -> Result<Response> {
    let value = format!("{COOKIE}={secret}; Max-Age={life}; Path=/; Secure; HttpOnly; SameSite=Strict");
    response.headers_mut().insert(SET_COOKIE, HeaderValue::try_from(value).map_err(Error::internal)?);
    Ok(response)
}

pub async fn show(call: Call) -> Result<Response> {
    json(&json!({ "user": call.actor, "role": call.role, "csrfToken": cookie(&call).map(csrf_token) }))
}

pub async fn log_out(call: Call) -> Result<Response> {
    if let Some(hash) = cookie(&call).map(|secret| sha256(secret.as_bytes())) {
        let forget = call.fleet.store.write(move |_, change| {
            change.remove::<Login>(&hash);
            Ok(())
        });
        forget.await?;
    }
    with_cookie(empty()?, "", 0)
}
