//! GrokReader.

use std::sync::Arc;

use jiff::tz::TimeZone;
use weir_api::Subject;
use weir_api::prelude::*;
use weir_expr::date::Reading;
use weir_expr::regex::Captures;
use weir_record::{
    By, Decoder, Field, Formats, GivenSchema, MAX_RECORD_SIZE, ReaderService, Record, Schema, Schemas, Type, Value,
};

use super::{Capture, Grok, Library, Resource};
use crate::lines::Lines;

const STACK_TRACE: &str = "stackTrace";
const RAW: &str = "_raw";

/// Reads lines of text as records, with Grok expressions such as `%{IP:client} %{INT:size:int}`.
///
/// Each named pattern, and each group `(?<name>...)`, is a field. Quotes around a value are dropped. The field
/// `stackTrace` gets a Java stack trace that follows a line, and `_raw` all the text of the record. The suffixes
/// `:int`, `:long`, `:float`, `:double`, `:boolean` and `:date:PATTERN` give a field its type. A record may have 16
/// MiB. The text is UTF-8, and other bytes become U+FFFD.
///
/// Every standard pattern of NiFi is known, from `WORD`, `NUMBER`, `IP` and `TIMESTAMP_ISO8601` to `SYSLOGBASE` and
/// `COMBINEDAPACHELOG`, which also reads nginx's logs. Those for host names, IPv6 and access logs check less than
/// NiFi's do.
///
/// A native flow skips blank lines, and keeps lines before the first match as records with only `_raw`. An imported
/// flow drops those lines as NiFi does, has only strings unless a schema is given, and leaves out a field that lies
/// inside another.
#[derive(Service)]
pub struct GrokReader {
    /// Where the schema comes from.
    #[property(default = "string-fields-from-grok-expression")]
    schema_access_strategy: Strategy,
    #[property(flatten)]
    given: GivenSchema,
    /// The expressions, one to a line, or the path of a file of them. The first that matches part of a line counts.
    #[property(alias = "Grok Expression")]
    grok_expressions: Resource,
    /// More patterns, or the path of a file of them: on each line a name, a space and the pattern.
    #[property(alias = "Grok Pattern File", expand)]
    grok_patterns: Option<Resource>,
    /// What becomes of a line that no expression matches.
    #[property(default = "append-to-previous-message")]
    no_match_behavior: NoMatch,
}

#[derive(Choice, Clone, Copy)]
enum Strategy {
    /// The fields of the expressions, then `stackTrace` and `_raw`.
    #[choice(name = "string-fields-from-grok-expression", alias = "Use String Fields From Grok Expression")]
    Fields,
    /// `Schema Name` is looked up in `Schema Registry`.
    #[choice(name = "schema-name", alias = "Use 'Schema Name' Property")]
    Name,
    /// `Schema Text` is the schema.
    #[choice(name = "schema-text-property", alias = "Use 'Schema Text' Property")]
    Text,
}

#[derive(Choice, Clone, Copy, PartialEq, Eq)]
enum NoMatch {
    /// Unless it is part of a stack trace, it is added to the last text field of the record before it.
    #[choice(name = "append-to-previous-message")]
    Append,
    /// Unless it is part of a stack trace, it is dropped.
    #[choice(name = "skip-line")]
    Skip,
    /// It becomes a record that has only `_raw`.
    #[choice(name = "raw-line")]
    Raw,
}

struct Settings {
    groks: Vec<Grok>,
    schema: Arc<Schema>,
    no_match: NoMatch,
    is_native: bool,
}

impl Provide for GrokReader {
    type Service = ReaderService;

    fn provide(self, setup: &mut Setup<'_>) -> Result<ReaderService> {
        let library = Library::new(self.grok_patterns.as_ref().map_or("", |own| &own.0)).or_blame("Grok Patterns")?;
        let expressions = self.grok_expressions.0.lines().filter(|line| !line.trim().is_empty());
        let groks: Result<Vec<_>, _> = expressions.map(|line| Grok::new(line, &library, false)).collect();
        let (groks, is_native) = (groks.or_blame("Grok Expressions")?, setup.dialect() == Dialect::Native);
        if groks.iter().all(|grok| grok.captures.is_empty()) && (is_native || groks.is_empty()) {
            return Err(Error::property("Grok Expressions", "it names no field, as `%{WORD:level}` does"));
        }
        let mut fields = Vec::<Field>::new();
        for capture in groks.iter().flat_map(|grok| &grok.captures).filter(|it| is_native || !it.is_nested) {
            let kind = if is_native { capture.kind.clone() } else { Type::String };
            match fields.iter_mut().find(|known| *known.name == capture.name) {
                Some(known) if known.kind != kind => known.kind = Type::String,
                Some(_) => {}
                None => fields.push(Field::new(&*capture.name, kind)),
            }
        }
        for name in [STACK_TRACE, RAW] {
            if fields.iter().all(|known| *known.name != *name) {
                fields.push(Field::new(name, Type::String));
            }
        }
        let by = match self.schema_access_strategy {
            Strategy::Fields => None,
            Strategy::Name => Some(By::Name),
            Strategy::Text => Some(By::Text),
        };
        let schemas = self.given.source(by, setup)?.map_or(Schemas::Stated, Schemas::Given);
        let schema = Arc::new(Schema::new(fields)?);
        let settings = Arc::new(Settings { groks, schema, no_match: self.no_match_behavior, is_native });
        Ok(ReaderService::of_format(schemas, Formats::default(), move || GrokDecoder {
            plan: Plan::new(&settings.groks, &settings.schema),
            settings: Arc::clone(&settings),
            lines: Lines::new(Charset::UTF_8),
            found: Captures::default(),
            ahead: Line::End,
            blanks: 0,
        }))
    }
}

/// Where the captures go in records of one schema.
struct Plan {
    schema: Arc<Schema>,
    /// For each expression and field, the index of its capture.
    sources: Vec<Vec<Option<usize>>>,
    stack_trace: Option<usize>,
    raw: Option<usize>,
}

impl Plan {
    fn new(groks: &[Grok], schema: &Arc<Schema>) -> Self {
        let sources = |grok: &Grok| {
            let source = |field| grok.captures.iter().position(|it| schema.resolve(&it.name) == Some(field));
            (0..schema.fields().len()).map(source).collect()
        };
        let (stack_trace, raw) = (schema.resolve(STACK_TRACE), schema.resolve(RAW));
        Self { schema: Arc::clone(schema), sources: groks.iter().map(sources).collect(), stack_trace, raw }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Line {
    Unread,
    /// By the expression with this index.
    Matched(usize),
    Unmatched,
    End,
}

struct GrokDecoder {
    settings: Arc<Settings>,
    plan: Plan,
    lines: Lines,
    /// The current line, which no record has yet, its groups, and how many blank lines were skipped before it.
    ahead: Line,
    found: Captures,
    blanks: usize,
}

impl GrokDecoder {
    #[inline]
    fn advance(&mut self) -> Result<()> {
        (self.ahead, self.blanks) = (Line::End, 0);
        while self.lines.advance()? {
            if self.settings.is_native && self.lines.is_blank() {
                self.blanks = (self.blanks + 1).min(MAX_RECORD_SIZE);
                continue;
            }
            self.ahead = Line::Unmatched;
            for (index, grok) in self.settings.groks.iter().enumerate() {
                if grok.regex.find(self.lines.line(), &mut self.found)? {
                    self.ahead = Line::Matched(index);
                    break;
                }
            }
            break;
        }
        Ok(())
    }

    #[inline]
    fn fill(&self, grok: usize, values: &mut [Value]) -> Result<()> {
        let (line, captures) = (self.lines.line(), &self.settings.groks[grok].captures);
        for (value, source) in values.iter_mut().zip(&self.plan.sources[grok]) {
            match source {
                Some(index) => set(value, &captures[*index], line, &self.found)?,
                None => *value = Value::Missing,
            }
        }
        Ok(())
    }

    /// Adds the lines that match nothing to the record of the line before them.
    #[cold]
    fn continue_record(&mut self, grok: usize, values: &mut [Value]) -> Result<()> {
        let (fields, sources) = (self.plan.schema.fields(), &self.plan.sources[grok]);
        let is_text = |&index: &usize| fields[index].kind == Type::String && values[index].as_str().is_some();
        let last = (0..values.len()).filter(is_text).filter(|&index| sources[index].is_some());
        let last = last.max_by_key(|&index| sources[index]);
        let (mut is_in_trace, mut size) = (false, 0);
        while self.ahead == Line::Unmatched {
            let line = self.lines.line();
            is_in_trace = starts_stack_trace(line) || (is_in_trace && continues_stack_trace(line));
            if is_in_trace || self.settings.no_match == NoMatch::Append {
                size += line.len() + self.blanks + 1;
                if size > MAX_RECORD_SIZE {
                    let most = MAX_RECORD_SIZE >> 20;
                    return Err(Error::invalid(format!("more than {most} MiB of lines that match nothing follow it")));
                }
                for field in
                    [if is_in_trace { self.plan.stack_trace } else { last }, self.plan.raw].into_iter().flatten()
                {
                    match &mut values[field] {
                        Value::String(text) => text.extend(std::iter::repeat_n("\n", self.blanks + 1).chain([line])),
                        other => other.set_str(line),
                    }
                }
            }
            self.advance()?;
        }
        Ok(())
    }
}

#[inline]
fn set(value: &mut Value, capture: &Capture, line: &str, found: &Captures) -> Result<()> {
    let mut texts = capture.texts(line, found);
    match (texts.next(), texts.next(), &capture.date_format) {
        (None, ..) => *value = Value::Missing,
        (Some(text), None, None) => value.set_str(text),
        (Some(text), None, Some(format)) => *value = format.parse(text, &TimeZone::system(), Reading::Existing)?.into(),
        (Some(_), Some(_), _) => *value = Value::Array(capture.texts(line, found).map(Value::from).collect()),
    }
    Ok(())
}

fn starts_stack_trace(line: &str) -> bool {
    let class = line.split(' ').next().unwrap_or_default();
    class.ends_with("Exception:") || class.ends_with("Error:") || (class == line && line.ends_with("Exception"))
}

fn continues_stack_trace(line: &str) -> bool {
    let text = line.trim_ascii_start();
    let is_frame =
        text.len() < line.len() && ["at ", "... ", "[CIRCULAR REFERENCE:"].iter().any(|it| text.starts_with(it));
    is_frame || text.starts_with("Caused by: ") || text.starts_with("Suppressed: ")
}

impl Decoder for GrokDecoder {
    const IS_TEXTUAL: bool = true;

    fn open(&mut self, content: &Content, _: &dyn Subject, given: Option<&Arc<Schema>>) -> Result<Option<Arc<Schema>>> {
        if let Some(given) = given.filter(|given| !Arc::ptr_eq(given, &self.plan.schema)) {
            self.plan = Plan::new(&self.settings.groks, given);
        }
        self.ahead = Line::Unread;
        self.lines.open(content).map(|()| Some(Arc::clone(&self.plan.schema)))
    }

    fn next(&mut self, record: &mut Record) -> Result<bool> {
        let no_match = self.settings.no_match;
        let keeps_unmatched = no_match == NoMatch::Raw || (no_match == NoMatch::Append && self.settings.is_native);
        while self.ahead == Line::Unread || (self.ahead == Line::Unmatched && !keeps_unmatched) {
            self.advance()?;
        }
        let (line, values) = (self.ahead, record.reuse(&self.plan.schema));
        // Set aside for its buffer.
        let mut raw = self.plan.raw.map(|field| std::mem::take(&mut values[field])).unwrap_or_default();
        match line {
            Line::Unread | Line::End => return Ok(false),
            Line::Matched(grok) => self.fill(grok, values)?,
            Line::Unmatched if self.plan.raw.is_none() && self.settings.is_native => {
                let line = Value::from(self.lines.line()).describe();
                return Err(Error::invalid(format!(
                    "{line} matches no expression, and the schema has no `{RAW}` for it"
                )));
            }
            Line::Unmatched => values.fill(Value::Missing),
        }
        if let Some(field) = self.plan.raw {
            raw.set_str(self.lines.line());
            values[field] = raw;
        }
        self.advance()?;
        if let (Line::Matched(grok), Line::Unmatched, NoMatch::Append | NoMatch::Skip) = (line, self.ahead, no_match) {
            self.continue_record(grok, values)?;
        }
        Ok(true)
    }

    fn close(&mut self) {
        self.lines.close();
    }
}
