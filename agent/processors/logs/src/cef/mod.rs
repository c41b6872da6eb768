//! ArcSight's Common Event Format.

mod event;
mod reader;
mod values;

pub use event::{Event, HEADER_FIELDS};
pub use reader::CefReader;
pub use values::{Kind, Typing};
