use std::io::{Read, Write};

use weir_api::ContentWriter;
use weir_api::prelude::*;
use weir_http::{Headers, Method};

use super::checksum::Checksum;
use super::{Object, Place, S3, describe, paid_by_us, user_metadata, versioned};
use crate::client::Call;
use crate::fault::Answered;
use crate::wire::{PIECE, set_known, unescaped, value_of};

/// Replaces an item's content with an object from S3.
///
/// An object of any size is streamed. When a connection breaks after bringing something, the rest of the same version
/// is asked for. The object's user metadata become attributes under their own names.
///
/// Tested against MinIO; broken downloads against a fake.
#[derive(Processor)]
#[processor(name = "FetchS3Object")]
#[route(success, "The item holds the object.")]
#[route(failure, "There is no such object, or it is archived.")]
#[writes("s3.bucket", "The bucket.")]
#[writes("s3.url", "The object's address.")]
#[writes("filename", "The last part of the object's name.")]
#[writes("path", "What comes before that.")]
#[writes("absolute.path", "Both.")]
#[writes("mime.type", "The object's content type.")]
#[writes("hash.value", "The checksum that the store keeps.")]
#[writes("hash.algorithm", "Its kind.")]
#[writes("s3.etag", "The object's ETag.")]
#[writes("s3.version", "Its version.")]
#[writes("s3.sseAlgorithm", "How the store encrypts it.")]
#[writes("s3.expirationTime", "When a lifecycle rule removes it, in milliseconds since 1970.")]
#[writes("s3.expirationTimeRuleId", "That rule.")]
#[writes("s3.statusCode", "On failure, the answer's status.")]
#[writes("s3.errorCode", "On failure, the store's code.")]
#[writes("s3.errorMessage", "On failure, the reason.")]
#[difference(
    java = "The name is the one that PutS3Object left in `Content-Disposition`. Without that header it is not changed.",
    cpp = "The name is the key."
)]
pub struct FetchS3Object {
    #[property(flatten)]
    place: Place,
    /// The version. Unset, it is the latest.
    #[property]
    version: Option<Expr>,
    /// Agree to pay for the request, where the bucket demands that.
    #[property(default = "false")]
    requester_pays: bool,
    /// How much of the object to skip, such as `10 KB`.
    #[property]
    range_start: Option<Expr<Size>>,
    /// The most to fetch.
    #[property]
    range_length: Option<Expr<Size>>,
}

impl Build for FetchS3Object {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        let (contents, dialect) = (setup.contents(), setup.dialect());
        self.place.task(setup, Self::SUCCESS, move |s3, object, item| {
            let size = |size: &Option<Expr<Size>>| size.as_ref().map(|size| size.get(item).map(|it| it.0)).transpose();
            let (start, length) = (size(&self.range_start)?.unwrap_or(0), size(&self.range_length)?);
            if length == Some(0) {
                return Err(Error::invalid("Range Length must be at least 1 B").into());
            }
            let call = s3.call(Method::GET, object, &versioned(value_of(&self.version, item)?.as_deref(), &[]));
            let (mut writer, last) = (contents.writer(), length.map(|length| start.saturating_add(length - 1)));
            let headers = download(s3, paid_by_us(call, self.requester_pays), start, last, &mut writer)?;
            item.set_content(writer.finish().map_err(Error::unavailable)?);
            note(&headers, object, dialect, item);
            item.set("s3.url", s3.url(object));
            Ok(())
        })
    }
}

fn download(
    s3: &mut S3,
    mut call: Call<'_>,
    start: u64,
    last: Option<u64>,
    writer: &mut ContentWriter,
) -> Answered<Headers> {
    let (mut first_headers, mut piece) = (None, vec![0; PIECE]);
    call.headers.add("x-amz-checksum-mode", "ENABLED");
    loop {
        let position = start + writer.len();
        let is_range = position > 0 || last.is_some();
        if is_range {
            call.headers
                .set("Range", format!("bytes={position}-{}", last.map(|it| it.to_string()).unwrap_or_default()));
        }
        let mut response = s3.aws.send(&call).map_err(|fault| match first_headers {
            Some(_) => Error::unavailable(fault.error).context("cannot resume the download").into(),
            None => fault,
        })?;
        let tag = response.headers.get("ETag").filter(|_| !is_range || response.status == 206);
        let tag =
            tag.ok_or_else(|| Error::refused("the answer is not the object, or not the range that was asked for"))?;
        call.headers.set("If-Match", tag);
        let headers = first_headers.get_or_insert_with(|| response.headers.clone());
        loop {
            match response.read(&mut piece) {
                Ok(0) => return Ok(std::mem::take(headers)),
                Ok(length) => writer.write_all(&piece[..length]).map_err(Error::unavailable)?,
                Err(_) if start + writer.len() > position => break,
                Err(cause) => return Err(Error::unavailable(cause).context("the download was cut short").into()),
            }
        }
    }
}

fn note(headers: &Headers, object: &Object, dialect: Dialect, item: &mut Item) {
    let name = match headers.get("Content-Disposition") {
        _ if dialect == Dialect::Cpp => Some(object.key.clone()),
        Some(kind) if kind == "inline" || kind == "attachment" || kind.contains(';') => Some(object.key.clone()),
        name => name.map(unescaped),
    };
    user_metadata(headers).iter().for_each(|(name, value)| item.set(name, value));
    if let Some(name) = name {
        match name.rsplit_once('/').filter(|(_, file)| !file.is_empty()) {
            Some((path, file)) => set_known(item, &[("path", path), ("absolute.path", &name), ("filename", file)]),
            None => item.set("filename", name),
        }
    }
    if let Some((kind, sum)) = Checksum::REAL.iter().find_map(|kind| Some((kind, headers.get(&kind.header())?))) {
        set_known(item, &[("hash.algorithm", &kind.to_string()), ("hash.value", sum)]);
    }
    set_known(item, &[("s3.bucket", &object.bucket), ("mime.type", headers.get("Content-Type").unwrap_or_default())]);
    describe(headers, item);
}
