//! Objects in S3, and in the stores that speak its protocol.

mod checksum;
mod delete;
mod fetch;
mod list;
mod parts;
mod put;
mod tag;

use weir_api::Subject;
use weir_api::prelude::*;
use weir_http::{Headers, Method};

pub use self::delete::DeleteS3Object;
pub use self::fetch::FetchS3Object;
pub use self::list::ListS3;
pub use self::put::PutS3Object;
pub use self::tag::TagS3Object;
use crate::access::{Access, region_for};
use crate::client::{Aws, Call, http_time};
use crate::courier::one_by_one;
use crate::fault::Answered;
use crate::wire::{elements, escaped_path, query, required, set_known, unescaped, xml, xml_text};

const LONGEST_KEY: usize = 1024;

#[derive(Properties)]
#[refused(
    "Signer Override",
    "requests are signed with Signature Version 4",
    unless = "Default Signature",
    unless = "AWSS3V4SignerType"
)]
#[refused("Custom Signer Class Name", "a signer in Java cannot run here")]
#[refused("Custom Signer Module Location", "a signer in Java cannot run here")]
#[refused("Encryption Service", "only PutS3Object's Server Side Encryption is available")]
#[inert("Use Chunked Encoding", "content is streamed with its length", unless = "true")]
struct S3Access {
    #[property(flatten)]
    access: Access,
    /// Name the bucket in the path instead of the host. That is always so with `Endpoint Override URL`, and for a
    /// bucket whose name has a dot.
    #[property(default = "false")]
    use_path_style_access: bool,
}

impl S3Access {
    fn open(&self, setup: &Setup<'_>) -> Result<S3> {
        let (aws, region) = (self.access.open("s3", setup)?, self.access.account.region()?);
        Ok(S3 { uses_paths: self.use_path_style_access || aws.own_endpoint.is_some(), aws, region })
    }
}

/// The object that an item stands for.
#[derive(Properties)]
#[inert("Owner", "S3 decides who owns an object", unless = "${s3.owner}")]
#[inert("Write Permission User List", "an object has no such permission", unless = "${s3.permissions.write.users}")]
struct Place {
    /// The bucket's name.
    #[property(default = "${s3.bucket}")]
    bucket: Expr,
    /// The object's key, of up to 1,024 bytes.
    #[property(default = "${filename}")]
    object_key: Expr,
    #[property(flatten)]
    access: S3Access,
}

impl Place {
    /// A sink that does `act` to each item's object.
    fn task(
        self,
        setup: &Setup<'_>,
        route: Route,
        mut act: impl FnMut(&mut S3, &Object, &mut Item) -> Answered<()> + Send + 'static,
    ) -> Result<Task> {
        let mut s3 = self.access.open(setup)?;
        Ok(one_by_one(s3.aws.canceller(), route, move |item| {
            let object = s3.enter_region(item).and_then(|()| self.object(item, s3.uses_paths));
            object.map_err(Into::into).and_then(|object| act(&mut s3, &object, item)).map_err(|fault| {
                let (status, code, message) = (&*fault.status, &*fault.code, &*fault.message);
                set_known(item, &[("s3.statusCode", status), ("s3.errorCode", code), ("s3.errorMessage", message)]);
                fault.error
            })
        }))
    }

    fn object(&self, item: &Item, uses_paths: bool) -> Result<Object> {
        let bucket = checked_bucket(&required(&self.bucket, "Bucket", item)?)?;
        let key = match self.object_key.constant() {
            Some(key) if key.is_empty() => item.get("filename").unwrap_or_default(),
            _ => self.object_key.text(item)?,
        };
        // The first would address the bucket itself. With the second, a proxy that tidies paths would leave it.
        let is_astray = key.trim_matches(['/', '.']).is_empty()
            || ((uses_paths || !is_host_name(&bucket)) && key.split('/').any(|part| part == ".."));
        if is_astray || key.len() > LONGEST_KEY {
            return Err(Error::invalid(format!("{key:.200?} cannot be an object's key")));
        }
        Ok(Object { bucket, key: key.into_owned() })
    }
}

/// Without a key, it is the bucket.
#[derive(Clone, PartialEq, serde::Serialize, serde::Deserialize)]
struct Object {
    bucket: String,
    key: String,
}

type Pairs = Vec<(String, String)>;

struct S3 {
    aws: Aws,
    region: Expr,
    uses_paths: bool,
}

impl S3 {
    fn enter_region(&mut self, item: &dyn Subject) -> Result<()> {
        self.aws.region = region_for(&self.region, item)?;
        Ok(())
    }

    fn call(&self, method: Method, Object { bucket, key }: &Object, parameters: &[(&str, &str)]) -> Call<'static> {
        let mut call = self.aws.call(method, format!("/{}", escaped_path(key)));
        if self.uses_paths || !is_host_name(bucket) {
            call.path = format!("/{bucket}{}", if key.is_empty() { "" } else { &call.path });
        } else {
            call.endpoint.host.insert_str(0, &format!("{bucket}."));
        }
        Call { query: query(parameters.iter().copied()), ..call }
    }

    fn url(&self, object: &Object) -> String {
        let call = self.call(Method::GET, object, &[]);
        call.endpoint.url(&call.path)
    }

    fn tags(&mut self, call: &Call<'_>) -> Answered<Pairs> {
        let text = self.aws.text(call)?;
        let answer = xml(&text, "Tagging")?;
        let pair = |tag| (xml_text(tag, "Key").to_owned(), xml_text(tag, "Value").to_owned());
        Ok(elements(answer.root(), "Tag").map(pair).collect())
    }
}

fn checked_bucket(name: &str) -> Result<String> {
    let name = name.trim();
    let is_allowed = |character: char| character.is_ascii_alphanumeric() || "._-".contains(character);
    if !name.starts_with(|first: char| first.is_ascii_alphanumeric()) || !name.chars().all(is_allowed) {
        return Err(Error::invalid(format!("{name:?} is not the name of a bucket; a folder belongs in the key")));
    }
    Ok(name.to_owned())
}

/// Whether S3's certificate covers the bucket's own host.
fn is_host_name(bucket: &str) -> bool {
    bucket.len() < 64 && bucket.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
}

fn versioned<'a>(version: Option<&'a str>, others: &[(&'a str, &'a str)]) -> Vec<(&'a str, &'a str)> {
    others.iter().copied().chain(version.map(|version| ("versionId", version))).collect()
}

fn paid_by_us(mut call: Call<'_>, requester_pays: bool) -> Call<'_> {
    if requester_pays {
        call.headers.add("x-amz-request-payer", "requester");
    }
    call
}

fn user_metadata(headers: &Headers) -> Pairs {
    let own = |(name, value): (&str, &str)| {
        Some((name.to_ascii_lowercase().strip_prefix("x-amz-meta-")?.to_owned(), value.to_owned()))
    };
    headers.iter().filter_map(own).collect()
}

/// Writes what an answer says of a stored object.
fn describe(headers: &Headers, item: &mut Item) {
    let header = |name| headers.get(name).unwrap_or_default();
    let expiration = |field| header("x-amz-expiration").split(field).nth(1).and_then(|rest| rest.split('"').nth(1));
    let expiry = expiration("expiry-date=").and_then(http_time).map(|time| time.as_millisecond().to_string());
    let attributes = [
        ("s3.etag", header("ETag").trim_matches('"')),
        ("s3.version", header("x-amz-version-id")),
        ("s3.sseAlgorithm", header("x-amz-server-side-encryption")),
        ("s3.expirationTime", &expiry.unwrap_or_default()),
        ("s3.expirationTimeRuleId", &unescaped(expiration("rule-id=").unwrap_or_default())),
    ];
    set_known(item, &attributes);
}
