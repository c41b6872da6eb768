//! What the processors that fetch a listed file share.

use weir_api::prelude::*;

/// What becomes of a file once its content is safe.
#[derive(Choice, Clone, Copy, PartialEq, Eq)]
pub enum Completion {
    /// It stays.
    #[choice(name = "None")]
    None,
    /// It moves to `Move Destination Directory`.
    #[choice(name = "Move File")]
    Move,
    /// It is deleted.
    #[choice(name = "Delete File")]
    Delete,
}

impl Completion {
    /// The directory to move to, if that is the strategy.
    pub fn destination(self, directory: Option<Expr>) -> Result<Option<Expr>> {
        let directory = directory.filter(|directory| directory.constant().is_none_or(|text| !text.is_empty()));
        match self {
            Self::Move => directory.map(Some).ok_or("a value is required").or_blame("Move Destination Directory"),
            Self::None | Self::Delete => Ok(None),
        }
    }
}

#[derive(Choice, Clone, Copy)]
pub enum LogLevel {
    /// The finest detail.
    #[choice(name = "TRACE")]
    Trace,
    /// Detail for finding faults.
    #[choice(name = "DEBUG")]
    Debug,
    /// Ordinary news.
    #[choice(name = "INFO")]
    Info,
    /// Something may be wrong.
    #[choice(name = "WARN")]
    Warn,
    /// Something is wrong.
    #[choice(name = "ERROR", alias = "FATAL", alias = "CRITICAL")]
    Error,
    /// No line.
    #[choice(name = "NONE", alias = "OFF")]
    None,
}

impl LogLevel {
    pub fn log(self, target: &str, error: &Error) {
        use log::Level::{Debug, Error, Info, Trace, Warn};
        if let Some(&level) = [Trace, Debug, Info, Warn, Error].get(self as usize) {
            log::log!(target: target, level, "{error}");
        }
    }
}

/// The value of a path for an item. The flow may write `..` in it, but no attribute can add one.
pub fn confined_path(path: &Expr, item: &Item) -> Result<String> {
    let steps_up = |text: &str| text.split(['/', '\\']).filter(|part| *part == "..").count();
    let text = path.text(item)?;
    let steps = steps_up(&text);
    if text.contains('\0') || (steps > 0 && steps > path.text(&NoAttributes).map_or(0, |own| steps_up(&own))) {
        return Err(Error::invalid(format!("the path {text:?} leaves its directory")));
    }
    Ok(text.into_owned())
}
