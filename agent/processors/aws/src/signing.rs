//! Signature Version 4.

use std::collections::BTreeMap;

use jiff::Timestamp;
use ring::{digest, hmac};
use weir_http::Headers;

use crate::wire::escaped_path;

#[derive(Clone)]
pub struct Keys {
    pub id: String,
    pub secret: String,
    /// Comes with temporary keys.
    pub token: Option<String>,
}

/// What a signature covers besides the headers.
pub struct Signed<'a> {
    pub method: &'a str,
    /// As it is sent.
    pub path: &'a str,
    /// Escaped, and sorted by name.
    pub query: &'a str,
    pub payload_hash: &'a str,
    pub service: &'a str,
    pub region: &'a str,
    pub time: Timestamp,
}

impl Signed<'_> {
    /// Signs all of `headers`, which must hold `Host`, and adds those of the signature.
    pub fn sign(&self, keys: &Keys, headers: &mut Headers) {
        let Self { method, query, payload_hash, service, region, .. } = self;
        let time = self.time.strftime("%Y%m%dT%H%M%SZ").to_string();
        headers.set("X-Amz-Date", &time);
        if let Some(token) = &keys.token {
            headers.set("X-Amz-Security-Token", token);
        }
        let sorted: BTreeMap<_, _> = headers.iter().map(|(name, value)| (name.to_ascii_lowercase(), value)).collect();
        let names = Vec::from_iter(sorted.keys().map(String::as_str)).join(";");
        let mut lines = String::new();
        for (name, value) in &sorted {
            lines.extend([name, ":", &Vec::from_iter(value.split_ascii_whitespace()).join(" "), "\n"]);
        }
        // All services but S3 escape the path a second time.
        let path = if *service == "s3" { self.path.to_owned() } else { escaped_path(self.path).to_string() };
        let request = format!("{method}\n{path}\n{query}\n{lines}\n{names}\n{payload_hash}");

        let scope = format!("{}/{region}/{service}/aws4_request", &time[..8]);
        let text = format!("AWS4-HMAC-SHA256\n{time}\n{scope}\n{}", sha256(request.as_bytes()));
        let step = |key: Vec<u8>, text: &str| {
            hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), text.as_bytes()).as_ref().to_vec()
        };
        let signature = hex::encode(scope.split('/').chain([&*text]).fold(format!("AWS4{}", keys.secret).into(), step));
        headers.set(
            "Authorization",
            format!("AWS4-HMAC-SHA256 Credential={}/{scope}, SignedHeaders={names}, Signature={signature}", keys.id),
        );
    }
}

pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(digest::digest(&digest::SHA256, bytes))
}
