use base64::prelude::*;
use md5::{Digest, Md5};
use quick_xml::escape::escape;
use weir_api::prelude::*;
use weir_http::Method;

use super::{Place, versioned};
use crate::client::Call;
use crate::wire::{required, value_of};

/// Sets a tag on an object in S3, which allows ten.
///
/// Tested against MinIO.
#[derive(Processor)]
#[processor(name = "TagS3Object")]
#[route(success, "The object has the tag.", role = done)]
#[route(failure, "There is no such object, or the tag is empty or not allowed.")]
#[writes("s3.tag.*", "Each tag that the object now has.")]
#[writes("s3.statusCode", "On failure, the answer's status.")]
#[writes("s3.errorCode", "On failure, the store's code.")]
#[writes("s3.errorMessage", "On failure, the reason.")]
pub struct TagS3Object {
    #[property(flatten)]
    place: Place,
    /// The tag's name.
    #[property]
    tag_key: Expr,
    /// Its value.
    #[property]
    tag_value: Expr,
    /// Keep the object's other tags.
    #[property(default = "true")]
    append_tag: bool,
    /// The version. Unset, it is the latest.
    #[property(alias = "Version ID")]
    version: Option<Expr>,
}

impl Build for TagS3Object {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        self.place.task(setup, Self::SUCCESS, move |s3, object, item| {
            let key = required(&self.tag_key, "Tag Key", item)?.into_owned();
            let value = required(&self.tag_value, "Tag Value", item)?.into_owned();
            let parameters = value_of(&self.version, item)?;
            let call = s3.call(Method::GET, object, &versioned(parameters.as_deref(), &[("tagging", "")]));
            let mut tags = if self.append_tag { s3.tags(&call)? } else { Vec::new() };
            tags.retain(|(other, _)| *other != key);
            tags.push((key, value));

            let mut body = String::from("<Tagging><TagSet>");
            for (key, value) in &tags {
                body += &format!("<Tag><Key>{}</Key><Value>{}</Value></Tag>", escape(key), escape(value));
            }
            body += "</TagSet></Tagging>";
            let mut call = Call { method: Method::PUT, body: Some(&body), ..call };
            call.headers.add("Content-MD5", BASE64_STANDARD.encode(Md5::digest(&body)));
            s3.aws.text(&call)?;

            let former =
                Vec::from_iter(item.attribute_names().filter(|it| it.starts_with("s3.tag.")).map(str::to_owned));
            former.iter().for_each(|name| item.remove(name));
            tags.iter().for_each(|(key, value)| item.set(&format!("s3.tag.{key}"), value));
            Ok(())
        })
    }
}
