//! What the processors that list files or objects share. `docs/writing-a-processor.md` is the guide.
//!
//! A processor embeds [`Listing`] and implements [`Lister`]. What is new is decided by identity and never by a clock:
//! [`Seen`] holds a fingerprint of each entry that was listed and still exists.

pub mod fetching;
mod file_record;
mod lister;
mod seen;
mod settings;
mod source;

pub use file_record::FileRecord;
pub use lister::{Entry, Lister, Next, Page};
pub use seen::{Fingerprint, Seen};
pub use settings::Listing;
