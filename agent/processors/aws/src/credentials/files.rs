//! NiFi's credentials file, and the profiles that AWS's own tools keep.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;

use weir_api::policy;
use weir_api::prelude::*;

use super::environment::variable;
use super::role::{Role, Sts};
use super::{Grant, Identity};
use crate::signing::Keys;

const LONGEST_CHAIN: usize = 5;

/// The settings of one section, by names in lower case.
#[derive(Default)]
struct Profile(HashMap<String, String>);

impl Profile {
    /// Lines before any heading belong to `default`.
    fn add(&mut self, text: &str, name: &str) {
        let mut is_inside = name == "default";
        for line in text.trim_start_matches('\u{feff}').lines().map(str::trim) {
            if let Some((heading, _)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
                is_inside = heading.trim().trim_start_matches("profile ").trim() == name;
            } else if let Some((key, value)) = line.split_once(['=', ':']).filter(|_| is_inside) {
                // No value has a space, so what follows one is a comment.
                let value = value.split_whitespace().next().unwrap_or_default().trim_matches('"');
                self.0.insert(key.trim().to_ascii_lowercase(), value.to_owned());
            }
        }
    }

    fn get(&self, name: &str) -> Option<String> {
        self.0.get(name).filter(|value| !value.is_empty()).cloned()
    }

    fn keys(&self) -> Option<Keys> {
        let either = |one, other| self.get(one).or_else(|| self.get(other));
        Some(Keys {
            id: either("aws_access_key_id", "accesskey")?,
            secret: either("aws_secret_access_key", "secretkey")?,
            token: either("aws_session_token", "sessiontoken"),
        })
    }
}

pub fn from_file(path: &Path, name: &str) -> Result<Grant> {
    let mut profile = Profile::default();
    profile.add(&policy::read_to_string(path).or_unavailable(path.display())?, name);
    let keys = profile.keys().ok_or("it must give accessKey and secretKey, or the keys of the profile");
    keys.map(Grant::lasting).or_unavailable(path.display())
}

/// `None` if the shared files have no credentials under this name.
pub fn from_profile(name: &str, sts: &Sts) -> Result<Option<Grant>> {
    follow(name, sts, LONGEST_CHAIN)
}

fn follow(name: &str, sts: &Sts, steps_left: usize) -> Result<Option<Grant>> {
    let mut profile = Profile::default();
    for (setting, file) in [("AWS_CONFIG_FILE", "config"), ("AWS_SHARED_CREDENTIALS_FILE", "credentials")] {
        let Some(path) = variable(setting).or_else(|| Some(format!("{}/.aws/{file}", variable("HOME")?))) else {
            continue;
        };
        match policy::read_to_string(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            text => profile.add(&text.or_unavailable(&path)?, name),
        }
    }
    let fault = |what: &str| Error::unavailable(format!("the profile `{name}` {what}"));
    let Some(arn) = profile.get("role_arn") else {
        let unusable = ["credential_process", "sso_session", "sso_start_url"].into_iter();
        return match (profile.keys(), unusable.into_iter().find(|setting| profile.get(setting).is_some())) {
            (None, Some(setting)) => Err(fault(&format!("needs {setting}, which weir does not have"))),
            (keys, _) => Ok(keys.map(Grant::lasting)),
        };
    };
    let seconds = profile.get("duration_seconds").and_then(|seconds| seconds.parse().ok());
    let role =
        Role { arn, session: profile.get("role_session_name"), external_id: profile.get("external_id"), seconds };
    if let Some(path) = profile.get("web_identity_token_file") {
        return role.assume_with_token_file(sts, &path).map(Some);
    }
    let keys = match profile.get("source_profile") {
        Some(source) if source == name => profile.keys(),
        Some(source) if steps_left > 0 => follow(&source, sts, steps_left - 1)?.map(|grant| grant.keys),
        _ => None,
    };
    let keys = keys.ok_or_else(|| fault("has no source_profile that leads to keys"))?;
    role.assume(sts, Arc::new(Identity::fixed(keys))).map(Some)
}
