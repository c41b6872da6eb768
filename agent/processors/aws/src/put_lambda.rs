use base64::prelude::*;
use weir_api::prelude::*;
use weir_http::Method;
use weir_processors_http::shared::ItemBody;

use crate::access::Access;
use crate::client::{Aws, Call};
use crate::courier::one_by_one;
use crate::fault::Answered;
use crate::wire::{check_size, escaped, query, set_known, whole_answer};

const LARGEST_PAYLOAD: usize = 6 << 20;

/// Calls a Lambda function with each item's content, and waits for its result.
///
/// The content must be JSON of up to 6 MiB. A function that takes longer than `Communications Timeout` is called again.
///
/// Tested against moto, which does not run the function; results and errors against a fake.
#[derive(Processor)]
#[route(success, "The function returned.", role = done)]
#[route(failure, "The function threw an error, or the content was rejected.")]
#[writes("aws.lambda.result.status.code", "The answer's status.")]
#[writes("aws.lambda.result.payload", "What the function returned.")]
#[writes("aws.lambda.result.log", "The last 4 KB of its log.")]
#[writes("aws.lambda.result.function.error", "The kind of error that it threw.")]
#[writes("aws.lambda.exception.message", "On failure, the reason.")]
#[writes("aws.lambda.exception.error.code", "The service's code for that.")]
#[writes("aws.lambda.exception.status.code", "The status of that answer.")]
#[writes("aws.lambda.exception.request.id", "The id of that request.")]
pub struct PutLambda {
    /// The function's name or ARN.
    #[property(name = "Amazon Lambda Name")]
    function: String,
    /// Its version or alias.
    #[property(name = "Amazon Lambda Qualifier", alias = "Amazon Lambda Qualifier (version)", default = "$LATEST")]
    qualifier: String,
    #[property(flatten)]
    access: Access,
}

impl Build for PutLambda {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        let mut aws = self.access.open("lambda", setup)?;
        Ok(one_by_one(aws.canceller(), Self::SUCCESS, move |item| {
            self.invoke(&mut aws, item).map_err(|fault| {
                let attributes = [
                    ("aws.lambda.exception.message", &*fault.message),
                    ("aws.lambda.exception.error.code", &fault.code),
                    ("aws.lambda.exception.status.code", &fault.status),
                    ("aws.lambda.exception.request.id", &fault.request_id),
                ];
                set_known(item, &attributes);
                fault.error
            })
        }))
    }
}

impl PutLambda {
    fn invoke(&self, aws: &mut Aws, item: &mut Item) -> Answered<()> {
        check_size(item.len(), LARGEST_PAYLOAD)?;
        let (path, body) =
            (format!("/2015-03-31/functions/{}/invocations", escaped(self.function.trim())), ItemBody(item));
        let mut call = Call { body: Some(&body), ..aws.call(Method::POST, path) };
        // Unsaid it is the latest, and an ARN may then name a version of its own.
        if !matches!(self.qualifier.trim(), "" | "$LATEST") {
            call.query = query([("Qualifier", self.qualifier.trim())]);
        }
        call.headers.add("X-Amz-Invocation-Type", "RequestResponse");
        call.headers.add("X-Amz-Log-Type", "Tail");
        let mut response = aws.send(&call)?;
        let payload = whole_answer(&mut response)?;
        let header = |name| response.headers.get(name).unwrap_or_default();
        let log = BASE64_STANDARD.decode(header("X-Amz-Log-Result")).unwrap_or_default();
        let attributes = [
            ("aws.lambda.result.status.code", &*response.status.to_string()),
            ("aws.lambda.result.payload", &payload),
            ("aws.lambda.result.log", &String::from_utf8_lossy(&log)),
            ("aws.lambda.result.function.error", header("X-Amz-Function-Error")),
        ];
        set_known(item, &attributes);
        match header("X-Amz-Function-Error") {
            "" => Ok(()),
            _ => Err(Error::invalid(format!("the function failed: {payload:.500}")).into()),
        }
    }
}
