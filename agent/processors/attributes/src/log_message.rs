use weir_api::prelude::*;

use crate::logging::{Level, emit};

/// Writes a message to the agent's log for each item.
///
/// Control characters other than line feed and tab are written as escapes.
#[derive(Processor)]
#[route(success, "Every item, unchanged.", role = done)]
#[route(failure, "An expression failed for this item.", only = native)]
pub struct LogMessage {
    /// The level of the message. Nothing is written if the agent does not log that level.
    #[property(default = "info")]
    log_level: Expr<Level>,
    /// Text to put directly before the message.
    #[property]
    log_prefix: Option<Expr>,
    /// The message.
    #[property]
    log_message: Option<Expr>,
    name: String,
}

impl Build for LogMessage {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        Ok(Task::transform(Self { name: setup.name().to_owned(), ..self }))
    }
}

impl Transform for LogMessage {
    fn apply(&mut self, item: &mut Item) -> Result<Route> {
        let parts = self.log_prefix.iter().chain(&self.log_message);
        emit(&self.name, *self.log_level.get(item)?, || parts.map(|part| part.text(item)).collect())?;
        Ok(Self::SUCCESS)
    }
}

#[cfg(test)]
mod tests {
    use weir_testkit::Rig;

    use super::*;
    use crate::logging::logged;

    #[test]
    fn logs_at_the_level_that_the_item_asks_for() {
        let settings = [("log-level", "${level}"), ("Log prefix", "pump: "), ("log-message", "${text}")];
        let rig = Rig::new(LogMessage::DESCRIPTOR).set_all(&settings);
        let rows = [("WARN", "is hot"), ("trace", "is not shown"), ("debug", "\u{1b}[2J\r")];
        let feed = |rig: Rig, (level, text)| rig.input_with("", &[("level", level), ("text", text)]);
        let expected = ["WARN pump: is hot", r"DEBUG pump: \u{1b}[2J\r"];
        assert_eq!(logged(&rows.into_iter().fold(rig.clone(), feed), "pump: "), expected);
        assert_eq!(feed(rig, ("loud", "")).run().routes(), ["failure"]);
    }
}
