//! ArcSight's Common Event Format.

mod event;
mod parse;
mod reader;
mod values;

pub use event::{Event, HEADER_FIELDS};
pub use parse::ParseCef;
pub use reader::CefReader;
pub use values::{Kind, Typing};
