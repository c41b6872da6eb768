use futures_util::future::LocalBoxFuture;
use weir_api::prelude::*;
use weir_listening::delimiter_bytes;
use weir_net::Tls;
use weir_record::{OptionalRecordIo, Recoder};

use crate::sending::{Destination, Form, Sender, Transport};

/// Sends each item's content, or its records, over TCP or TLS.
///
/// An item counts as delivered once the server's kernel has acknowledged all of it, not when it has entered our own buffer.
/// After a fault the rest is sent again, so a server may see items twice, or the start of one and then the whole. What a
/// server or proxy had acknowledged and not yet read when it died is lost. What the server says is discarded.
///
/// A new TLS connection waits half a second for the server to refuse our certificate. Up to 16 destinations are kept
/// connected.
///
/// Tested against rsyslog and socat.
#[derive(Processor)]
#[processor(name = "PutTCP")]
#[route(success, "The server's kernel has the item.", role = done)]
#[route(
    failure,
    "The records or the destination are not valid; in an imported flow, also a server that cannot be reached."
)]
#[writes("record.count.transmitted", "The number of records; 0 if the content was sent as it is.")]
#[difference(
    java = "`\\n`, `\\r` and `\\t` in the delimiter are understood.",
    cpp = "The delimiter is sent as it is written, and no attribute is set."
)]
pub struct PutTcp {
    #[property(flatten)]
    destination: Destination,
    /// Follows each item. In a flow from NiFi, it does not follow records.
    #[property]
    outgoing_message_delimiter: Option<Expr<String>>,
    /// The encoding of the delimiter.
    #[property(default = "UTF-8", expand, only = java)]
    character_set: Charset,
    /// Whether each item has a connection of its own, whose end marks the item's.
    #[property(name = "Connection Per FlowFile", default = "false")]
    connection_per_item: bool,
    /// Makes the connection use TLS.
    #[property(name = "SSL Context Service")]
    tls: Option<Service<Tls>>,
    /// What is sent. Unless it is given, a native flow sends records if it has a reader.
    #[property(java_default = "FLOWFILE_ORIENTED", only = java)]
    transmission_strategy: Option<Strategy>,
    #[property(flatten)]
    records: OptionalRecordIo,
}

#[derive(Clone, Copy, Choice)]
enum Strategy {
    /// The content as it is.
    #[choice(name = "FLOWFILE_ORIENTED")]
    Content,
    /// The content's records, one after another; JSON has a line for each, and no array. Nothing is sent of an item with a bad record.
    #[choice(name = "RECORD_ORIENTED")]
    Records,
}

enum Delimiter {
    Fixed(Vec<u8>),
    Computed(Expr<String>),
}

struct Body {
    recoder: Option<Recoder>,
    delimiter: Delimiter,
    charset: Charset,
    dialect: Dialect,
}

impl Build for PutTcp {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        let recoder = match self.transmission_strategy {
            Some(Strategy::Content) => None,
            Some(Strategy::Records) => {
                let missing = || Error::property("Record Reader", "the Transmission Strategy needs one");
                Some(self.records.build(setup)?.ok_or_else(missing)?)
            }
            None => self.records.build(setup)?,
        };
        let (dialect, charset) = (setup.dialect(), self.character_set);
        let delimiter = match self.outgoing_message_delimiter.filter(|_| recoder.is_none() || dialect != Dialect::Java)
        {
            Some(text) if text.constant().is_none() => Delimiter::Computed(text),
            text => {
                Delimiter::Fixed(encode(text.as_ref().and_then(Expr::constant).map_or("", |it| it), charset, dialect))
            }
        };
        Ok(Task::sink(Sender {
            destination: self.destination,
            transport: Transport::Tcp { tls: self.tls, connection_per_item: self.connection_per_item },
            form: Box::new(Body { recoder, delimiter, charset, dialect }),
            success: Self::SUCCESS,
            failure: Self::FAILURE,
        }))
    }
}

fn encode(delimiter: &str, charset: Charset, dialect: Dialect) -> Vec<u8> {
    if dialect == Dialect::Cpp { delimiter.into() } else { delimiter_bytes(delimiter, charset) }
}

impl Form for Body {
    fn convert<'a>(&'a self, item: &'a mut Item) -> Option<LocalBoxFuture<'a, Result<Content>>> {
        let (recoder, input) = (self.recoder.as_ref()?, item.clone());
        Some(Box::pin(async move {
            let converting = recoder.run(input.len(), move |reader, writer| {
                writer.attempt(|| {
                    let (mut records, mut written, mut count) = (reader.open(&input)?, Item::new(), 0);
                    records.in_sets(
                        u64::MAX,
                        |schema| writer.begin_lone(&input, schema),
                        |set| {
                            count = set.count();
                            set.finish(&mut written)
                        },
                    )?;
                    Ok((written.content(), count))
                })
            });
            let (content, count) = converting.await?;
            item.set("record.count.transmitted", itoa::Buffer::new().format(count));
            Ok(content)
        }))
    }

    fn append(&self, item: &mut Item, out: &mut Vec<u8>) -> Result<()> {
        match &self.delimiter {
            Delimiter::Fixed(bytes) => out.extend_from_slice(bytes),
            Delimiter::Computed(text) => out.extend(encode(&text.text(item)?, self.charset, self.dialect)),
        }
        if self.recoder.is_none() && self.dialect != Dialect::Cpp {
            item.set("record.count.transmitted", "0");
        }
        Ok(())
    }
}
