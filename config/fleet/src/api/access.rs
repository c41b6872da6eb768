//! Enrolment tokens, API keys and users. A secret is shown once, and only its hash is kept.

use serde::{Deserialize, Serialize};
use serde_json::json;
use weir_c2::{Token, sha256};

use crate::error::{Error, Result};
use crate::http::{Call, Response, empty, json};
use crate::model::*;
use crate::server::Fleet;
use crate::store::{Change, State};
use crate::vault::{new_id, new_secret};

pub const LONGEST_LIFE: u64 = 30 * 365 * DAY;

/// All that a client needs.
#[derive(Serialize, Deserialize)]
pub struct Profile {
    pub server: String,
    pub authority: String,
    pub key: String,
}

impl Profile {
    pub fn generate(fleet: &Fleet) -> Self {
        Self { server: fleet.url.clone(), authority: fleet.authority.pem.clone(), key: new_secret() }
    }
}

pub fn checked_life(seconds: u64) -> Result<u64> {
    let life = Some(seconds).filter(|seconds| (1..=LONGEST_LIFE).contains(seconds));
    life.ok_or_else(|| Error::invalid("`lifetime` must be between a second and 30 years"))
}

pub async fn tokens(call: Call) -> Result<Response> {
    call.page(call.fleet.store.read().tokens.values(), |token| &**token)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NewToken {
    class: String,
    #[serde(default)]
    labels: Labels,
    lifetime: Option<u64>,
    uses: Option<std::num::NonZeroU32>,
}

pub async fn create_token(mut call: Call) -> Result<Response> {
    let NewToken { class, labels, lifetime, uses } = call.json().await?;
    check_name("a class", &class)?;
    check_labels(&labels)?;
    let (secret, expires) = (new_secret(), now() + checked_life(lifetime.unwrap_or(DAY))?);
    let token = EnrolmentToken { id: new_id(), class, labels, expires, uses: uses.map_or(1, u32::from), used: 0 };
    let mut view = json!(token);
    view["token"] = Token::new(&call.fleet.url, &call.fleet.authority.der, &secret).encode().into();
    call.write(move |_, change, actor| {
        change.put(&sha256(secret.as_bytes()), &token);
        change.audit(actor, "token.create", &token.id, format!("for {} devices of {}", token.uses, token.class));
        Ok(())
    })
    .await?;
    json(&view)
}

pub async fn remove_token(call: Call) -> Result<Response> {
    let id = call.path[0].clone();
    call.write(move |state, change, actor| {
        let (hash, _) = state.tokens.iter().find(|(_, it)| it.id == id).ok_or_else(|| Error::missing("such token"))?;
        change.remove::<EnrolmentToken>(hash);
        change.audit(actor, "token.remove", &id, "");
        empty()
    })
    .await
}

pub async fn keys(call: Call) -> Result<Response> {
    call.page(call.fleet.store.read().keys.values(), |key| &**key)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NewKey {
    name: String,
    role: Role,
    lifetime: Option<u64>,
}

pub async fn create_key(mut call: Call) -> Result<Response> {
    let NewKey { name, role, lifetime } = call.json().await?;
    check_name("a key", &name)?;
    let (profile, life) = (Profile::generate(&call.fleet), lifetime.map(checked_life).transpose()?);
    call.write(move |state, change, actor| {
        if state.keys.values().any(|key| key.name == name) {
            return Err(Error::conflict(format_args!("there is a key `{name}`; remove it first")));
        }
        change.audit(actor, "key.create", &name, format!("{role:?}").to_lowercase());
        let key = ApiKey { name, role, created: now(), expires: life.map(|life| now() + life) };
        change.put(&sha256(profile.key.as_bytes()), &key);
        json(&profile)
    })
    .await
}

pub async fn remove_key(call: Call) -> Result<Response> {
    let name = call.path[0].clone();
    call.write(move |state, change, actor| {
        let (hash, _) = state.keys.iter().find(|(_, it)| it.name == name).ok_or_else(|| Error::missing("such key"))?;
        change.remove::<ApiKey>(hash);
        change.audit(actor, "key.remove", &name, "");
        empty()
    })
    .await
}

pub async fn users(call: Call) -> Result<Response> {
    call.page(call.fleet.store.read().users.iter(), |(name, user)| json!({ "name": name, "role": user.role }))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct UserChange {
    role: Option<Role>,
    password: Option<String>,
}

pub async fn set_user(mut call: Call) -> Result<Response> {
    let (UserChange { role, password }, name) = (call.json().await?, call.path[0].clone());
    check_name("a user", &name)?;
    if ["server", "unknown"].contains(&name.as_str()) {
        return Err(Error::invalid(format_args!("`{name}` has a meaning in the audit log; choose another name")));
    }
    let password = match password {
        Some(password) => Some(call.fleet.passwords.hash(password).await?),
        None => None,
    };
    call.write(move |state, change, actor| {
        let (known, has_new_password) = (state.users.get(&name), password.is_some());
        let user = role.or(known.map(|it| it.role)).zip(password.or_else(|| known.map(|it| it.password.clone())));
        let (role, password) = user.ok_or_else(|| Error::invalid("a new user needs a role and a password"))?;
        if role != Role::Operator {
            keep_an_operator(state, &name)?;
        }
        end_logins(state, change, &name);
        change.put(&name, &User { role, password });
        let detail = format!("{role:?}{}", if has_new_password { ", with a new password" } else { "" });
        change.audit(actor, "user.set", &name, detail.to_lowercase());
        json(&json!({ "name": name, "role": role }))
    })
    .await
}

pub async fn remove_user(call: Call) -> Result<Response> {
    let name = call.path[0].clone();
    call.write(move |state, change, actor| {
        state.users.get(&name).ok_or_else(|| Error::missing("such user"))?;
        keep_an_operator(state, &name)?;
        end_logins(state, change, &name);
        change.remove::<User>(&name);
        change.audit(actor, "user.remove", &name, "");
        empty()
    })
    .await
}

fn keep_an_operator(state: &State, leaving: &str) -> Result<()> {
    let remains = state.users.iter().any(|(name, user)| name != leaving && user.role == Role::Operator);
    remains.then_some(()).ok_or_else(|| Error::conflict("this is the last operator; add another first"))
}

pub fn end_logins(state: &State, change: &mut Change, user: &str) {
    state.logins.iter().filter(|(_, login)| login.user == user).for_each(|(hash, _)| change.remove::<Login>(hash));
}
