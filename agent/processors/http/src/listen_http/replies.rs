//! Bodies for answers, which input items set. They are kept in the state, by the path below the base path.

use weir_api::prelude::*;
use weir_http::StatusCode;
use weir_http::server::Response;

const LARGEST_BODY: u64 = 1024 * 1024;
const BATCH: usize = 16;

pub(super) struct Replies(State);

impl Replies {
    pub fn new(state: State) -> Self {
        Self(state)
    }

    pub fn get(&self, path: &str, status: StatusCode) -> Option<Response> {
        let (content_type, body): (String, Vec<u8>) = self.0.get(path).ok()??;
        Some(Response::new(status, body).with("content-type", &content_type))
    }

    pub async fn follow(&self, intake: &Intake) {
        loop {
            let mut session = intake.inputs().await;
            for item in session.take(BATCH) {
                match self.keep(&item) {
                    Ok(()) => session.consume(item),
                    Err(error) => session.fail(item, error),
                }
            }
            session.commit();
            tokio::task::yield_now().await;
        }
    }

    fn keep(&self, item: &Item) -> Result<()> {
        if item.get("http.type").as_deref() != Some("response_body") {
            return Err(Error::invalid("an input needs the attribute `http.type` with the value `response_body`"));
        }
        if item.len() > LARGEST_BODY {
            return Err(Error::invalid("the body of an answer is limited to 1 MiB"));
        }
        let path = item.get("filename").unwrap_or_default();
        if item.is_empty() {
            self.0.remove(&path);
        } else {
            let content_type = item.get("mime.type").unwrap_or("application/octet-stream".into());
            self.0.set(&path, &(content_type, item.read()?));
        }
        Ok(())
    }
}
