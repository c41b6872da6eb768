//! How TailFile follows logs. A [`tailer`] has one [`log`] per tailed name, and a log one [`generation`] per file.

pub mod body;
pub mod cut;
pub mod generation;
pub mod labels;
pub mod log;
pub mod names;
mod rotation;
pub mod selection;
mod survey;
pub mod tailer;
