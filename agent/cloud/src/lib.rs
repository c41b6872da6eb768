//! What the processors for Azure and Google Cloud share. Their requests block, and run beside the actors.

mod download;
mod listing;
mod publishing;
mod requests;
mod sink;
mod tokens;

pub use download::{Download, Span};
pub use listing::{Column, Kind, Row, describe, lister};
pub use publishing::{Message, Publisher, json_array, publish_all};
pub use requests::{Link, escape, escape_path, optional, read_text, refusal, required, send};
pub use sink::{sink, sink_of_each};
pub use tokens::{TokenRequest, Tokens};

/// The name of the metadata that tells an object of our own, whose answer was lost, from one that is in the way.
pub const ITEM_MARK: &str = "weir_item";
