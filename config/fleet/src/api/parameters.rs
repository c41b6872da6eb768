//! The parameters of a class or a device. All are sealed; a secret is never opened for the API.

use serde::Deserialize;
use serde_json::json;

use crate::error::{Error, Result};
use crate::flows::is_parameter_name;
use crate::http::{Call, Response, empty};
use crate::model::{Parameter, check_name};
use crate::store::{State, under};

const LARGEST: usize = 128 << 10;

pub trait Owner: 'static {
    /// Where the parameters of the owner `name` are stored.
    fn folder(state: &State, name: &str) -> Result<String>;
}

pub struct OfDevice;
pub struct OfClass;

impl Owner for OfDevice {
    fn folder(state: &State, name: &str) -> Result<String> {
        state.device(name).map(|_| format!("device/{name}"))
    }
}

impl Owner for OfClass {
    fn folder(_: &State, name: &str) -> Result<String> {
        check_name("a class", name).map(|()| format!("class/{name}"))
    }
}

pub async fn list<O: Owner>(call: Call) -> Result<Response> {
    let state = call.fleet.store.read();
    let views = under(&state.parameters, &O::folder(&state, &call.path[0])?).map(|(place, parameter)| {
        let value = (!parameter.secret).then(|| call.fleet.vault.unseal_text(place, &parameter.sealed)).transpose()?;
        Ok(json!({ "name": place.rsplit('/').next(), "secret": parameter.secret, "value": value }))
    });
    call.page(views.collect::<Result<Vec<_>>>()?.into_iter(), |view| view)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Setting {
    value: String,
    secret: Option<bool>,
}

pub async fn set<O: Owner>(mut call: Call) -> Result<Response> {
    let Setting { value, secret } = call.json_up_to(LARGEST).await?;
    let (path, vault) = (call.path.clone(), call.fleet.vault.clone());
    if !is_parameter_name(&path[1]) || path[1].trim() != path[1] {
        return Err(Error::invalid(
            "the name of a parameter must be 1 to 128 letters, digits, spaces, `.`, `_` or `-`",
        ));
    }
    call.write(move |state, change, actor| {
        let place = format!("{}/{}", O::folder(state, &path[0])?, path[1]);
        let known = state.parameters.get(&place);
        // Forgetting the flag while changing a secret must not show it.
        let secret = secret.unwrap_or(known.is_some_and(|known| known.secret));
        // The same value again must not make a new release.
        let is_same =
            |it: &Parameter| it.secret == secret && vault.unseal_text(&place, &it.sealed).is_ok_and(|it| it == value);
        if !known.is_some_and(|known| is_same(known)) {
            change.put(&place, &Parameter { sealed: vault.seal_text(&place, &value), secret });
            change.audit(actor, "parameter.set", &place, if secret { "a secret" } else { "" });
        }
        empty()
    })
    .await
}

pub async fn unset<O: Owner>(call: Call) -> Result<Response> {
    let path = call.path.clone();
    call.write(move |state, change, actor| {
        let place = format!("{}/{}", O::folder(state, &path[0])?, path[1]);
        state.parameters.get(&place).ok_or_else(|| Error::missing("such parameter"))?;
        change.remove::<Parameter>(&place);
        change.audit(actor, "parameter.remove", &place, "");
        empty()
    })
    .await
}
