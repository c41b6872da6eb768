//! The places where AWS's own tools look for credentials, in their order.

use serde_json::Value;
use weir_api::policy;
use weir_api::prelude::*;
use weir_http::Method;
use weir_http::client::{Client, Request, Response, Settings, Url};

use super::Grant;
use super::files::from_profile;
use super::role::{Role, Sts};
use crate::client::time_of;
use crate::signing::Keys;
use crate::wire::{json_text, whole_answer};

const CONTAINER_SERVICE: &str = "http://169.254.170.2";
const INSTANCE_SERVICE: &str = "http://169.254.169.254";
/// Most devices are no EC2 instance, and nothing answers there.
const LOCAL_TIMEOUT: Duration = Duration::from_secs(2);

pub fn variable(name: &str) -> Option<String> {
    policy::variable(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

pub fn search(sts: &Sts) -> Result<Grant> {
    if let (Some(id), Some(secret)) = (variable("AWS_ACCESS_KEY_ID"), variable("AWS_SECRET_ACCESS_KEY")) {
        return Ok(Grant::lasting(Keys { id, secret, token: variable("AWS_SESSION_TOKEN") }));
    }
    if let (Some(arn), Some(path)) = (variable("AWS_ROLE_ARN"), variable("AWS_WEB_IDENTITY_TOKEN_FILE")) {
        let role = Role { arn, session: variable("AWS_ROLE_SESSION_NAME"), external_id: None, seconds: None };
        return role.assume_with_token_file(sts, &path);
    }
    if let Some(name) = variable("AWS_PROFILE") {
        return named_profile(&name, sts);
    }
    if let Some(grant) = from_profile("default", sts)? {
        return Ok(grant);
    }
    let mut client = Client::new(Settings { connect_timeout: LOCAL_TIMEOUT, ..Settings::default() });
    let relative = variable("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI").map(|path| format!("{CONTAINER_SERVICE}{path}"));
    if let Some(url) = relative.or_else(|| variable("AWS_CONTAINER_CREDENTIALS_FULL_URI")) {
        return from_container(&mut client, &url).map_err(|error| error.context("the container's credential service"));
    }
    let nothing = "there are none in the environment or the profile files";
    if variable("AWS_EC2_METADATA_DISABLED").is_some_and(|value| value.eq_ignore_ascii_case("true")) {
        return Err(Error::unavailable(nothing));
    }
    from_instance(&mut client)
        .map_err(|error| error.context(format_args!("{nothing}, nor from an EC2 instance's role")))
}

pub fn named_profile(name: &str, sts: &Sts) -> Result<Grant> {
    from_profile(name, sts)?.ok_or_else(|| Error::unavailable(format!("there is no profile `{name}` with keys")))
}

/// ECS, EKS and Greengrass.
fn from_container(client: &mut Client, url: &str) -> Result<Grant> {
    let token = match variable("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE") {
        Some(path) => Some(policy::read_to_string(&path).or_unavailable(&path)?),
        None => variable("AWS_CONTAINER_AUTHORIZATION_TOKEN"),
    };
    grant(ask(client, Method::GET, url, token.as_deref().map(|token| ("Authorization", token.trim())))?)
}

/// Version 2 of the instance metadata service.
fn from_instance(client: &mut Client) -> Result<Grant> {
    let base = variable("AWS_EC2_METADATA_SERVICE_ENDPOINT");
    let base = base.as_deref().unwrap_or(INSTANCE_SERVICE).trim_end_matches('/');
    let lifetime = Some(("X-aws-ec2-metadata-token-ttl-seconds", "60"));
    let token = whole_answer(&mut ask(client, Method::PUT, &format!("{base}/latest/api/token"), lifetime)?)?;
    let token = Some(("X-aws-ec2-metadata-token", token.trim()));
    let roles = format!("{base}/latest/meta-data/iam/security-credentials/");
    let role = whole_answer(&mut ask(client, Method::GET, &roles, token)?)?;

    grant(ask(client, Method::GET, &format!("{roles}{}", role.trim()), token)?)
}

fn ask(client: &mut Client, method: Method, url: &str, header: Option<(&'static str, &str)>) -> Result<Response> {
    let body = (method == Method::PUT).then_some(&"" as _);
    let mut request = Request { body, ..Request::new(method, url.parse::<Url>().map_err(Error::unavailable)?) };
    header.into_iter().for_each(|(name, value)| request.headers.add(name, value));
    match client.send(request).map_err(Error::unavailable)? {
        response if response.is_success() => Ok(response),
        response => Err(Error::unavailable(format!("it answered {}", response.status))),
    }
}

fn grant(mut response: Response) -> Result<Grant> {
    let json: Value = serde_json::from_str(&whole_answer(&mut response)?).unwrap_or_default();
    let fields = ["AccessKeyId", "SecretAccessKey", "Token", "Expiration"].map(|name| json_text(&json, name));
    Grant::temporary(fields, time_of(&response))
}
