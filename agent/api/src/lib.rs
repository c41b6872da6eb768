//! What a weir processor sees. `docs/writing-a-processor.md` is the guide.
//!
//! A processor is one struct: `#[derive(Processor)]` turns its fields into properties, and one of the shapes
//! ([`Transform`], [`Splitter`], [`Source`], [`Listener`], [`Sink`], [`Worker`]) gives it its behaviour.

mod attributes;
mod batch;
mod content;
mod counter;
mod descriptor;
mod error;
pub mod host;
mod id;
mod intake;
mod item;
mod pacing;
mod parts;
mod property;
pub mod provenance;
mod session;
mod setup;
mod shapes;
mod shared_map;
mod state;
mod streaming;
mod whole;

pub use attributes::Attributes;
pub use batch::Batch;
pub use content::{Content, ContentWriter, Contents, LARGE_CONTENT, Seekable};
pub use descriptor::*;
pub use error::{Classify, Error, ErrorKind, Result};
pub use id::ItemId;
pub use intake::{Intake, Receipt};
pub use item::{Item, WHOLE_CONTENT_LIMIT};
pub use pacing::Vacancy;
pub use parts::Parts;
pub use property::{Charset, Dynamic, Expr, Program, Property, Secret, Service, Size, parse_choice};
pub use session::{Held, Session};
pub use setup::{Build, Properties, Provide, Setup};
pub use shapes::{Listener, Progress, Sink, Source, Splitter, Task, Transform, Worker, blocking};
pub use shared_map::{Retention, SharedMap, Transaction};
pub use state::State;
pub use streaming::{ContentPieces, Gatherer};
pub use weir_expr::{NoAttributes, Regex, Subject};
pub use weir_flow::{Dialect, normalize};
pub use weir_macros::{Choice, Processor, Properties, Service};
pub use weir_policy as policy;

/// All that most processors need.
pub mod prelude {
    pub use std::time::Duration;

    pub use crate::{
        Attributes, Batch, Build, Charset, Choice, Classify, Content, Contents, Dialect, Dynamic, Error, Expr, Held,
        Intake, Item, Listener, NoAttributes, Parts, Processor, Progress, Properties, Provide, Receipt, Regex, Result,
        Route, Secret, Service, Session, Setup, Sink, Size, Source, Splitter, State, Task, Transform, Worker, blocking,
    };
}
