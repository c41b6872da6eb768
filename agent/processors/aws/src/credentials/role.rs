//! Temporary keys from the Security Token Service.

use std::sync::Arc;

use weir_api::prelude::*;
use weir_api::{Property, policy};
use weir_http::client::Settings;

use super::environment::variable;
use super::{Grant, Identity};
use crate::access::checked_region;
use crate::client::{Aws, Endpoint, time_of};
use crate::wire::{query, whole_answer, xml, xml_text};

/// The way to the service. What is unset comes from the environment.
#[derive(Clone, Default)]
pub struct Sts {
    pub region: Option<String>,
    pub endpoint: Option<Endpoint>,
    pub settings: Settings,
}

pub struct Role {
    pub arn: String,
    pub session: Option<String>,
    pub external_id: Option<String>,
    pub seconds: Option<u32>,
}

impl Role {
    pub fn assume(&self, sts: &Sts, caller: Arc<Identity>) -> Result<Grant> {
        let proof = self.external_id.as_deref().map(|id| ("ExternalId", id));
        // The caller's keys may have been replaced since the last time, an hour ago.
        caller.forget();
        self.ask(sts, caller, "AssumeRole", proof)
    }

    pub fn assume_with_token(&self, sts: &Sts, token: &str) -> Result<Grant> {
        self.ask(sts, Arc::new(Identity::anonymous()), "AssumeRoleWithWebIdentity", Some(("WebIdentityToken", token)))
    }

    pub fn assume_with_token_file(&self, sts: &Sts, path: &str) -> Result<Grant> {
        self.assume_with_token(sts, policy::read_to_string(path).or_unavailable(path)?.trim())
    }

    fn ask(&self, sts: &Sts, caller: Arc<Identity>, action: &str, proof: Option<(&str, &str)>) -> Result<Grant> {
        let region = sts.region.clone().or_else(|| variable("AWS_REGION"));
        let mut aws =
            Aws::new("sts", checked_region(region.as_deref().unwrap_or("us-west-2"))?, caller, sts.settings.clone());
        aws.own_endpoint = match (&sts.endpoint, variable("AWS_ENDPOINT_URL_STS")) {
            (None, Some(url)) => Some(Endpoint::parse(&url).or_unavailable("AWS_ENDPOINT_URL_STS")?),
            (own, _) => own.clone(),
        };
        let seconds = self.seconds.unwrap_or(3600).to_string();
        let fields = [
            ("Action", action),
            ("Version", "2011-06-15"),
            ("RoleArn", &self.arn),
            ("RoleSessionName", self.session.as_deref().unwrap_or("weir")),
            ("DurationSeconds", &seconds),
        ];
        let response = aws.form(&query(fields.into_iter().chain(proof)));
        let mut response = response.map_err(|fault| fault.error.context(format_args!("cannot assume {}", self.arn)))?;
        let text = whole_answer(&mut response)?;
        let answer = xml(&text, &format!("{action}Response"))?;
        let fields = ["AccessKeyId", "SecretAccessKey", "SessionToken", "Expiration"];
        Grant::temporary(fields.map(|name| xml_text(answer.root(), name)), time_of(&response))
    }
}
