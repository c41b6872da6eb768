use weir_api::prelude::*;
use weir_http::Method;

use super::{Place, versioned};
use crate::wire::value_of;

/// Deletes an object from S3. One that does not exist counts as deleted.
///
/// Tested against MinIO.
#[derive(Processor)]
#[processor(name = "DeleteS3Object")]
#[route(success, "The object is gone.", role = done)]
#[route(failure, "The store rejected the request.")]
#[writes("s3.statusCode", "On failure, the answer's status.")]
#[writes("s3.errorCode", "On failure, the store's code.")]
#[writes("s3.errorMessage", "On failure, the reason.")]
#[inert("FullControl User List", "deleting grants nothing", unless = "${s3.permissions.full.users}")]
#[inert("Read Permission User List", "deleting grants nothing", unless = "${s3.permissions.read.users}")]
#[inert("Read ACL User List", "deleting grants nothing", unless = "${s3.permissions.readacl.users}")]
#[inert("Write ACL User List", "deleting grants nothing", unless = "${s3.permissions.writeacl.users}")]
pub struct DeleteS3Object {
    #[property(flatten)]
    place: Place,
    /// The version to delete for good. Unset, a bucket that keeps versions only marks the object as deleted.
    #[property]
    version: Option<Expr>,
}

impl Build for DeleteS3Object {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        self.place.task(setup, Self::SUCCESS, move |s3, object, item| {
            let call = s3.call(Method::DELETE, object, &versioned(value_of(&self.version, item)?.as_deref(), &[]));
            s3.aws.text(&call).map(drop)
        })
    }
}
