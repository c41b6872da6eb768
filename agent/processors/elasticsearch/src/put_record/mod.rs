mod action;
mod bulk;
mod courier;
mod document;
mod results;
mod tally;

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::mpsc;
use weir_api::prelude::*;
use weir_http::client::Cancel;
use weir_record::ReaderService;

use self::action::ActionProperties;
use self::courier::{Courier, Event};
use self::document::DateProperties;
use self::results::ResultProperties;
use self::tally::Tallies;
use crate::Cluster;

/// Indexes, updates or deletes one document for each record, in Elasticsearch or OpenSearch.
///
/// Content of any size is streamed into `_bulk` requests, and small items share a request. Each record gets its own
/// verdict. Only the records that may yet succeed are sent again, also after a restart. Without ids, a request whose
/// answer was lost indexes its records twice.
///
/// | Answer | For one record | For a whole request |
/// |---|---|---|
/// | 2xx | `successful` | |
/// | 401, 403, 408, 429, 5xx, or a closed or missing index | It is sent again | The same |
/// | 404 | `errors`; for a delete, see `Treat Not Found as Success` | It is sent again |
/// | 400, 413 | `errors` | It is halved until the records at fault are found |
/// | 400 for a URL parameter or a document type | | It is sent again |
/// | 409 and other 4xx | `errors` | It is sent again |
/// | None | | It is sent again |
///
/// Left unconnected, `retry` retries in place without limit, and `errors` leads to the dead-letter queue with the
/// cluster's reason. In an imported flow a request that fails as a whole takes `failure`, as in NiFi, unless the
/// answer is 503.
///
/// Unlike NiFi, it does not give up on a record that the cluster was too busy for. A record with an unusable id or
/// operation takes `errors` instead of failing its whole item, an id may be a number, and `successful` has the records
/// as they came.
///
/// Tested against OpenSearch 2.19. The answers of Elasticsearch 5 to 8, and those of a failing cluster, come from a fake.
#[derive(Processor)]
#[processor(serial)]
#[route(original, "Every record has its verdict, which may be `errors`.", alias = "success")]
#[route(successful, "The records that were accepted.", alias = "successful_records", role = done)]
#[route(failure, "The content cannot be read, or no request can be made of it.")]
#[route(errors, "The records that were rejected, as they came.", role = failure)]
#[route(retry, "Another attempt may succeed. If the item comes back, only what is left of it is sent.")]
#[route(error_responses, "With `Output Error Responses`, the cluster's answers for the rejected records, as JSON.")]
#[writes("elasticsearch.put.success.count", "On `original`, how many records were accepted.")]
#[writes("elasticsearch.put.error.count", "How many records were rejected.")]
#[writes("elasticsearch.put.error", "On `failure` and `retry`, the reason.")]
#[writes("elasticsearch.bulk.error", "On `errors`, the cluster's answer for the first record, as JSON.")]
#[writes("record.count", "On `successful` and `errors`, the number of records.")]
pub struct PutElasticsearchRecord {
    /// The cluster.
    #[property(alias = "el-rest-client-service")]
    client_service: Service<Cluster>,
    /// Reads the content. In a native flow a short name such as `json` or `csv` gives that format's defaults.
    #[property(alias = "put-es-record-reader")]
    record_reader: Service<ReaderService>,
    #[property(flatten)]
    action: ActionProperties,
    #[property(flatten)]
    dates: DateProperties,
    #[property(flatten)]
    results: ResultProperties,
    /// `BULK:name` adds a field to each action line, from a RecordPath. `HEADER:name` adds an HTTP header. Any other
    /// name is a URL parameter, such as `pipeline`. A blank value adds nothing.
    #[property(dynamic)]
    extras: Dynamic<Expr>,
}

impl Build for PutElasticsearchRecord {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        let tallies = Tallies(setup.state());
        let courier = Courier::new(self, tallies.clone(), setup)?;
        Ok(Task::sink(Putter { cancel: courier.canceller(), courier: Arc::new(Mutex::new(courier)), tallies }))
    }
}

struct Putter {
    courier: Arc<Mutex<Courier>>,
    cancel: Cancel,
    tallies: Tallies,
}

impl Drop for Putter {
    fn drop(&mut self) {
        self.cancel.cancel();
    }
}

impl Sink for Putter {
    type Link = ();

    async fn connect(&mut self) -> Result<()> {
        Ok(())
    }

    async fn deliver(&mut self, (): &mut (), batch: &Batch) -> Result<()> {
        let (sender, mut receiver) = mpsc::channel(1);
        let (courier, items) = (self.courier.clone(), batch.clone());
        // On the actor's thread no commit can fall between a tally and the rejected records that it counts.
        let record = async {
            while let Some(events) = receiver.recv().await {
                for event in events {
                    match event {
                        Event::Made(item, route) => batch.emit(item, route),
                        Event::Delivered(item) => batch.delivered(item, PutElasticsearchRecord::ORIGINAL),
                        Event::Failed(item, error) => batch.failed(item, error),
                        Event::Counted(id, tally) => self.tallies.store(id, tally),
                    }
                }
            }
        };
        tokio::join!(blocking(move || courier.lock().deliver(&items, &sender)), record);
        Ok(())
    }
}
