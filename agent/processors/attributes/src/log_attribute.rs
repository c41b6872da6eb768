use std::borrow::Cow;

use weir_api::prelude::*;
use weir_expr::date;

use crate::logging::{Level, emit};

const MAX_PAYLOAD: u64 = 1024 * 1024;

/// Writes each item's attributes, and perhaps its content, to the agent's log.
///
/// An attribute is logged if it passes both `Attributes to Log` settings and neither `Attributes to Ignore` one.
/// Attributes are sorted by name. Control characters other than line feed and tab are written as escapes.
#[derive(Processor)]
#[route(success, "Every item, unchanged.", role = done)]
#[route(failure, "An expression failed for this item.", only = native)]
#[difference(
    java = "An attribute is two lines: `Key: 'name'`, then `Value: 'value'`.",
    cpp = "It is one: `key:name value:value`."
)]
#[inert("FlowFiles To Log", "every item is logged, in batches of the engine's choosing", unless = "0", unless = "1")]
pub struct LogAttribute {
    /// The level of the message. Nothing is written if the agent does not log that level.
    #[property(default = "info")]
    log_level: Level,
    /// Text for the rule above and below each message, which tells several of these processors apart.
    #[property]
    log_prefix: Option<Expr>,
    /// Logs only these attributes, with commas between them.
    #[property(name = "Attributes to Log")]
    wanted: Vec<String>,
    /// Logs only attributes whose whole name matches.
    #[property(name = "Attributes to Log Regular Expression", alias = "attributes-to-log-regex", alias = "Attributes to Log by Regular Expression", only = java)]
    wanted_pattern: Option<Regex>,
    /// Leaves out these attributes, with commas between them.
    #[property(name = "Attributes to Ignore")]
    ignored: Vec<String>,
    /// Leaves out attributes whose whole name matches.
    #[property(name = "Attributes to Ignore Regular Expression", alias = "attributes-to-ignore-regex", alias = "Attributes to Ignore by Regular Expression", only = java)]
    ignored_pattern: Option<Regex>,
    /// Whether `entryDate`, `lineageStartDate` and `fileSize` come before the attributes.
    #[property(name = "Log FlowFile Properties", default = "true", only = java)]
    log_properties: bool,
    /// The layout of the attributes.
    #[property(default = "Line per Attribute", only = java)]
    output_format: Layout,
    /// Whether the content is logged too, if it is under 1 MB.
    #[property(default = "false")]
    log_payload: bool,
    /// The encoding of the content.
    #[property(default = "UTF-8", only = java)]
    character_set: Expr<Charset>,
    /// Whether the content is logged as hexadecimal digits.
    #[property(default = "false", only = cpp)]
    hexencode_payload: bool,
    /// Breaks the logged content after every so many characters. 0 never does.
    #[property(default = "0", only = cpp)]
    maximum_payload_line_length: usize,
    name: String,
    is_cpp: bool,
}

#[derive(Choice, Clone, Copy, PartialEq)]
enum Layout {
    /// Each attribute by itself, between two rules.
    #[choice(name = "Line per Attribute")]
    Lines,
    /// All on one line, as `{name=value, ...}`.
    #[choice(name = "Single Line")]
    SingleLine,
}

impl Build for LogAttribute {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        Ok(Task::transform(Self { name: setup.name().to_owned(), is_cpp: setup.dialect() == Dialect::Cpp, ..self }))
    }
}

impl Transform for LogAttribute {
    fn apply(&mut self, item: &mut Item) -> Result<Route> {
        emit(&self.name, self.log_level, || self.describe(item))?;
        Ok(Self::SUCCESS)
    }
}

impl LogAttribute {
    fn describe(&self, item: &Item) -> Result<String> {
        let prefix = self.log_prefix.as_ref().map(|prefix| prefix.text(item)).transpose()?.unwrap_or_default();
        let entries = self.entries(item)?;
        let mut lines = vec![format!("logging for FlowFile {}", item.id())];
        if self.output_format == Layout::SingleLine {
            let pairs: Vec<String> = entries.iter().map(|(name, value)| format!("{name}={value}")).collect();
            lines[0] += &format!(" {prefix}{{{}}}", pairs.join(", ").replace('\n', "\\n"));
        } else {
            let rule = format!("{prefix:-^50}");
            lines.push(rule.clone());
            lines.extend(entries.iter().map(|(name, value)| match self.is_cpp {
                true => format!("key:{name} value:{value}"),
                false => format!("Key: '{name}'\n\tValue: '{value}'"),
            }));
            lines.push(rule);
        }
        if self.log_payload {
            lines.extend(self.is_cpp.then(|| "Payload:".to_owned()));
            lines.push(self.payload(item)?);
        }
        Ok(lines.join("\n"))
    }

    fn entries<'a>(&self, item: &'a Item) -> Result<Vec<(&'a str, Cow<'a, str>)>> {
        let mut entries = Vec::new();
        if self.log_properties {
            for (name, millis) in [("entryDate", item.entry_date()), ("lineageStartDate", item.lineage_start())] {
                entries.push((name, date::date_to_text(date::from_millis(millis.cast_signed())?).into()));
            }
            entries.push(("fileSize", item.len().to_string().into()));
        }
        let properties = entries.len();
        for (name, value) in item.attributes() {
            let matches = |pattern: &Option<Regex>| pattern.as_ref().map(|pattern| pattern.matches(name)).transpose();
            let is_in = |names: &[String]| names.iter().any(|listed| listed == name);
            let wanted =
                (self.wanted.is_empty() || is_in(&self.wanted)) && matches(&self.wanted_pattern)? != Some(false);
            let ignored = is_in(&self.ignored) || matches(&self.ignored_pattern)? == Some(true);
            entries.extend((wanted && !ignored).then_some((name, value)));
        }
        entries[properties..].sort_unstable();
        Ok(entries)
    }

    fn payload(&self, item: &Item) -> Result<String> {
        if item.len() >= MAX_PAYLOAD {
            return Ok("(the content is not logged, as it has 1 MB or more)".into());
        }
        let bytes = item.read()?;
        let text = if self.hexencode_payload {
            hex::encode(&bytes).into()
        } else {
            self.character_set.get(item)?.decode(&bytes)
        };
        let mut out = String::with_capacity(text.len());
        for (index, next) in text.chars().enumerate() {
            out.extend((index > 0 && index.is_multiple_of(self.maximum_payload_line_length)).then_some('\n'));
            out.push(next);
        }
        Ok(out)
    }
}

#[cfg(test)]
mod tests {
    use weir_testkit::Rig;

    use super::*;
    use crate::Pairs;
    use crate::logging::logged;

    #[test]
    fn logs_what_is_asked_for() {
        const LINE: (&str, &str) = ("Output Format", "Single Line");
        const BARE: (&str, &str) = ("Log FlowFile Properties", "false");
        const PAYLOAD: (&str, &str) = ("Log Payload", "true");
        const ONLY_A: (&str, &str) = ("Attributes to Log", "a");
        let patterns = [("attributes-to-log-regex", "."), ("attributes-to-ignore-regex", "b"), LINE, BARE];
        let hex = [PAYLOAD, ("Hexencode Payload", "true"), ("Maximum Payload Line Length", "4")];
        let rows: &[(Dialect, Pairs<'_>, &str)] = &[
            (Dialect::Java, &[ONLY_A], "Key: 'fileSize'\n\tValue: '3'\nKey: 'a'\n\tValue: '1'\n-----"),
            (Dialect::Java, &[LINE, BARE, ("Attributes to Ignore", "uuid, filename")], r"{a=1, b=x\ny, path=./}"),
            (Dialect::Java, &patterns, "valve{a=1}"),
            (Dialect::Java, &[LINE, ONLY_A, PAYLOAD, ("Character Set", "ISO-8859-1")], "a=1}\nzoë"),
            (Dialect::Java, &[("Log Level", "error")], "ERROR logging for FlowFile "),
            (Dialect::Cpp, &[ONLY_A], "\nkey:a value:1\n-----"),
            (Dialect::Cpp, &hex, "Payload:\n7a6f\neb"),
        ];
        for (dialect, properties, expected) in rows {
            let rig =
                Rig::new(LogAttribute::DESCRIPTOR).dialect(*dialect).set("Log Prefix", "valve").set_all(properties);
            let messages = logged(&rig.input_with(b"zo\xeb", &[("a", "1"), ("b", "x\ny")]), "valve");
            assert!(matches!(&messages[..], [only] if only.contains(expected)), "{messages:?}");
        }
    }

    #[test]
    fn leaves_out_large_content() {
        let rig = Rig::new(LogAttribute::DESCRIPTOR).set_all(&[("Log Prefix", "tank"), ("Log Payload", "true")]);
        assert!(logged(&rig.input(vec![b'x'; 1 << 20]), "tank")[0].ends_with("as it has 1 MB or more)"));
    }
}
