//! ValidateCsv.

use std::borrow::Cow;

use weir_api::ErrorKind;
use weir_api::prelude::*;
use weir_pieces::Draft;
use weir_record::{MAX_RECORD_SIZE, TextInput};

use crate::cell_rules::{Rule, Rules, Seen};
use crate::lexer::{Lexer, Row};
use crate::syntax::{Mark, Preset, Syntax};

const MESSAGE: &str = "validation.error.message";

/// Checks each row of CSV against a rule for each column.
///
/// The rules are `ParseInt()`, `ParseLong()`, `ParseDouble()`, `ParseBigDecimal()`, `ParseBool()`, `ParseChar()`,
/// `ParseDate("yyyy-MM-dd")`, `LMinMax(0, 9)`, `DMinMax(0.5, 9.5)`, `Strlen(2, 4)`, `StrMinMax(1, 8)`,
/// `StrRegEx("[a-z]+")`, `RequireSubStr("a", "b")`, `ForbidSubStr("a", "b")`, `IsIncludedIn("a", "b")`, `NotNull()`,
/// `StrNotNullOrEmpty()`, `Equals()`, `Unique()`, `UniqueHashCode()` and `RequireHashCode(97)`. An empty value breaks
/// them, unless they are inside `Optional(...)`. `Null` allows anything.
///
/// Empty lines are passed over. The content may have any size, a row 16 MiB, and the values that must be unique 64 MiB.
/// Unlike in NiFi, the messages quote the rule, nothing may follow a date, and a quote counts only at the start of a
/// value. Line by line, content that is not UTF-8 is invalid as a whole.
#[derive(Processor)]
#[route(valid, "The input, or line by line the header and the valid rows.")]
#[route(invalid, "The input, or line by line the header and the invalid rows.")]
#[writes("validation.error.message", "On `invalid`: what is wrong with the first invalid row.")]
#[writes("count.valid.lines", "Line by line, on `valid`: its rows.")]
#[writes("count.invalid.lines", "Line by line, on `invalid`: its rows.")]
#[writes("count.total.lines", "Line by line: the rows of the input, without the header.")]
pub struct ValidateCsv {
    /// The rules, separated by commas. Without them, each row must have as many values as the header.
    #[property(alias = "validate-csv-schema")]
    schema: Option<Expr<Rules>>,
    /// The attribute to check instead of the content, with `FlowFile validation`.
    #[property(name = "CSV Source Attribute", expand)]
    source_attribute: Option<String>,
    /// Whether the first row is a header, which is not checked.
    #[property(alias = "validate-csv-header", default = "true")]
    header: bool,
    /// What stands between values. Escapes such as `\t` count.
    #[property(alias = "validate-csv-delimiter", default = ",")]
    delimiter_character: Expr<Mark>,
    /// What stands around a value that has delimiters or line breaks.
    #[property(alias = "validate-csv-quote", default = "\"")]
    quote_character: Expr<Mark>,
    /// How many lines a row may span. 0 for any number.
    #[property(default = "0")]
    max_lines_per_row: u32,
    /// What is written between rows. In reading, LF, CRLF and CR end a row.
    #[property(name = "End of Line Symbols", alias = "validate-csv-eol", default = "\\n")]
    line_ending: Expr<Mark>,
    /// Whether the input is judged whole, or divided.
    #[property(alias = "validate-csv-strategy", default = "FlowFile validation")]
    validation_strategy: Strategy,
    /// Whether the message names every bad value of the first invalid row.
    #[property(alias = "validate-csv-violations", alias = "Include all violations", default = "false")]
    include_violations: bool,
}

#[derive(Choice, Clone, Copy, PartialEq)]
enum Strategy {
    /// One invalid row makes the input invalid.
    #[choice(name = "FlowFile validation")]
    Whole,
    /// The valid rows make one item, and the invalid rows another.
    #[choice(name = "Line by line validation")]
    Lines,
}

impl Build for ValidateCsv {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        if self.schema.is_none() && !self.header {
            return Err(Error::property("Schema", "it is needed where there is no header"));
        }
        if let (Some(delimiter), Some(quote)) = (self.delimiter_character.constant(), self.quote_character.constant()) {
            syntax(delimiter, quote).or_blame("Delimiter Character")?;
        }
        Ok(Task::splitter(Validator {
            text: TextInput::new(Charset::UTF_8, self.validation_strategy == Strategy::Lines),
            drafts: [Draft::new(setup.contents()), Draft::new(setup.contents())],
            row: Row::default(),
            settings: self,
        }))
    }
}

fn syntax(Mark(delimiter): &Mark, Mark(quote): &Mark) -> Result<Syntax> {
    if delimiter == quote || [delimiter, quote].iter().any(|mark| mark.is_empty() || mark.contains(['\r', '\n'])) {
        return Err(Error::invalid("the delimiter and the quote must differ, and be neither empty nor a line break"));
    }
    Ok(Syntax { separator: delimiter.clone(), quote: quote.clone(), ..Preset::Custom.syntax() })
}

struct Validator {
    settings: ValidateCsv,
    text: TextInput,
    row: Row,
    /// The valid rows, and the invalid ones.
    drafts: [Draft; 2],
}

#[derive(Default)]
struct Verdict {
    counts: [u64; 2],
    first_fault: Option<String>,
}

impl Splitter for Validator {
    fn split(&mut self, input: &mut Item, parts: &mut Parts) -> Result<Option<Route>> {
        self.drafts.iter_mut().for_each(Draft::clear);
        let verdict = self.judge(input);
        self.text.close();
        let Verdict { counts, first_fault } = match verdict {
            Err(error) if error.kind() == ErrorKind::Invalid => {
                input.set(MESSAGE, error.to_string());
                return Ok(Some(ValidateCsv::INVALID));
            }
            other => other?,
        };
        if self.settings.validation_strategy == Strategy::Whole {
            return Ok(Some(ValidateCsv::VALID));
        }
        let outputs = [(ValidateCsv::VALID, "count.valid.lines"), (ValidateCsv::INVALID, "count.invalid.lines")];
        for (side, (route, attribute)) in outputs.into_iter().enumerate() {
            if counts[side] > 0 || (side == 0 && first_fault.is_none()) {
                let mut part = input.child();
                self.drafts[side].finish(&mut part)?;
                part.set(attribute, itoa::Buffer::new().format(counts[side]));
                part.set("count.total.lines", itoa::Buffer::new().format(counts[0] + counts[1]));
                if let (1, Some(fault)) = (side, &first_fault) {
                    part.set(MESSAGE, fault);
                }
                parts.push(part, route)?;
            }
        }
        Ok(None)
    }
}

impl Validator {
    /// Where the input is judged whole, an invalid row is an error.
    fn judge(&mut self, input: &Item) -> Result<Verdict> {
        let Self { settings, text, row, drafts } = self;
        let divides = settings.validation_strategy == Strategy::Lines;
        let (delimiter, quote) = (settings.delimiter_character.get(input)?, settings.quote_character.get(input)?);
        let (mut lexer, ending) = (Lexer::new(syntax(&delimiter, &quote)?), settings.line_ending.get(input)?);
        let mut rules = settings.schema.as_ref().map(|schema| schema.get(input)).transpose()?;
        match settings.source_attribute.as_ref().filter(|_| !divides) {
            Some(name) => text.open(&input.get(name).unwrap_or_default().into_owned().into())?,
            None => text.open(&input.content())?,
        }
        let (mut verdict, mut seen) = (Verdict::default(), Seen::default());
        let (mut line, mut awaits_header) = (1, settings.header);
        while let Some(read) = next_row(&mut lexer, text, row, settings.max_lines_per_row)? {
            let (spelt, first_line) = (text.take(row.length), line);
            let spelt = spelt.trim_end_matches(['\r', '\n']);
            line += 1 + memchr::memchr_iter(b'\n', spelt.as_bytes()).count() as u64;
            if spelt.is_empty() {
                continue;
            }
            let is_header = std::mem::take(&mut awaits_header);
            let fault = match (read, &rules) {
                (Err(error), _) if is_header => return Err(error.context("the header")),
                (Err(error), _) => Some(error.to_string()),
                (Ok(()), Some(rules)) if !is_header => fault(row, rules, &mut seen, settings.include_violations)?,
                (Ok(()), Some(_)) => None,
                (Ok(()), None) => {
                    let anything = Rule::new("Null").map_err(Error::fatal)?;
                    rules = Some(Cow::Owned(Rules(vec![anything; row.cells.len()])));
                    None
                }
            };
            let side = usize::from(fault.is_some());
            verdict.counts[side] += u64::from(!is_header);
            if let (Some(fault), None) = (fault, &verdict.first_fault) {
                let fault = format!("line {first_line}: {fault}");
                if !divides {
                    return Err(Error::invalid(fault));
                }
                verdict.first_fault = Some(fault);
            }
            for draft in drafts[side..=side.max(is_header.into())].iter_mut().filter(|_| divides) {
                if !draft.is_empty() {
                    draft.push(ending.0.as_bytes())?;
                }
                draft.push(spelt.as_bytes())?;
            }
        }
        if rules.is_none() { Err(Error::invalid("there is neither a schema nor a header")) } else { Ok(verdict) }
    }
}

/// A row that cannot be read gets the length of its first line, so that reading goes on after that.
fn next_row(lexer: &mut Lexer, text: &mut TextInput, row: &mut Row, most_lines: u32) -> Result<Option<Result<()>>> {
    let spans_too_many = |spelt: &str| most_lines > 0 && spelt.lines().nth(most_lines as usize).is_some();
    let error = loop {
        match lexer.row(text.text(), text.is_all(), row) {
            Ok(true) if spans_too_many(&text.text()[..row.length]) => {
                break Error::invalid(format!("the row spans more than {most_lines} lines"));
            }
            Ok(true) => return Ok(Some(Ok(()))),
            Ok(false) if text.is_all() => return Ok(None),
            Ok(false) if text.text().len() > MAX_RECORD_SIZE => {
                return Err(Error::invalid(format!("a row does not end within {} MiB", MAX_RECORD_SIZE >> 20)));
            }
            Ok(false) => text.extend()?,
            Err(error) => break error,
        }
    };
    row.length = loop {
        let rest = text.text();
        match rest.find(['\r', '\n']).filter(|&end| end + 1 < rest.len()) {
            Some(end) => break end + 1 + usize::from(rest[end..].starts_with("\r\n")),
            None if text.is_all() => break rest.len(),
            None if rest.len() > MAX_RECORD_SIZE => return Err(error),
            None => text.extend()?,
        }
    };
    Ok(Some(Err(error)))
}

fn fault(row: &Row, Rules(rules): &Rules, seen: &mut Seen, names_all: bool) -> Result<Option<String>> {
    if row.cells.len() != rules.len() {
        let is_undivided =
            matches!(&row.cells[..], [cell] if cell.as_str().is_some_and(|it| it.contains([',', ';', '\t', '|'])));
        let hint = if is_undivided { "; is `Delimiter Character` right?" } else { "" };
        return Ok(Some(format!("the row has {} values, not {}{hint}", row.cells.len(), rules.len())));
    }
    let mut faults = Vec::new();
    for (column, (cell, rule)) in row.cells.iter().zip(rules).enumerate() {
        if !rule.allows(column, cell.as_str().unwrap_or_default(), seen)? {
            faults.push(format!("{} in column {} fails {}", cell.describe(), column + 1, rule.spelling));
            if !names_all {
                break;
            }
        }
    }
    Ok((!faults.is_empty()).then(|| faults.join("; ")))
}

#[cfg(test)]
mod tests {
    use weir_testkit::Rig;

    use super::*;

    fn by_line(schema: &str) -> Rig {
        Rig::new(ValidateCsv::DESCRIPTOR).set("Schema", schema).set("Validation Strategy", "Line by line validation")
    }

    #[test]
    fn each_rule_tells_good_values_from_bad() {
        let rows = [
            ("ParseInt()", "-7\n+1", "2147483648\n1.0\n\"\""),
            ("Optional(ParseLong())", "2147483648\n\"\"", "x"),
            ("ParseDouble()", "1e3\nNaN", "inf\n1.2.3"),
            ("ParseBigDecimal()", "994.440", "NaN"),
            ("ParseBool()", "Y\nfalse", "ja"),
            ("ParseChar()", "é", "ab"),
            ("ParseDate(\"dd/MM/yyyy\")", "29/02/2024", "29/02/2023\n2024-02-01"),
            ("LMinMax(1, 5)", "5", "6"),
            ("DMinMax(0.5,1)", "0.5", "0.4"),
            ("Strlen(1,3)", "a\nabc", "ab"),
            ("StrMinMax(2,3)", "ab", "a"),
            ("StrRegEx(\"\\([a-z]{1,2}\")", "(ab", "(abc"),
            ("RequireSubStr(\"a\", \"b\")", "xb", "x"),
            ("ForbidSubStr(\"a\", \"b\")", "x", "xb"),
            ("IsIncludedIn(\"a\", \"b\")", "b", "ab"),
            ("Equals()", "a\na", "b"),
            ("Unique()", "Aa\nBB", "Aa"),
            ("UniqueHashCode()", "Aa", "BB"),
            ("RequireHashCode(97)", "a", "b"),
        ];
        for (rule, good, bad) in rows {
            let out = by_line(rule).set("Header", false).input(format!("{good}\n{bad}\n")).run();
            assert_eq!([out.one("valid").text(), out.one("invalid").text()], [good, bad], "{rule}");
        }
    }

    #[test]
    fn divides_rows_under_the_header_and_goes_on_after_a_broken_one() {
        let content = "\u{feff}id,note\r\n1,\"a\r\nb\"\r\n\r\nx,c\r\n2,\"open\r\n3,d\r\n4\r\n";
        let out = by_line("ParseInt(), Null").input(content).run();
        let (valid, invalid) = (out.one("valid"), out.one("invalid"));
        assert_eq!([valid.text(), invalid.text()], ["id,note\n1,\"a\r\nb\"\n3,d", "id,note\nx,c\n2,\"open\n4"]);
        assert_eq!([valid.attribute("count.valid.lines"), valid.attribute("count.total.lines")], ["2", "5"]);
        assert_eq!(invalid.attribute("count.invalid.lines"), "3");
        assert!(invalid.attribute(MESSAGE).starts_with("line 5: "), "{invalid:?}");
    }

    #[test]
    fn judges_an_input_whole() {
        let rig = || Rig::new(ValidateCsv::DESCRIPTOR).set("Delimiter Character", "\\t");
        let large = "a\tb\n".repeat(100_000);
        let out = rig().input(&large).input("a\tb\n1\n").input("").run();
        assert!(out.texts("valid") == [large]);
        assert_eq!(out.texts("invalid"), ["a\tb\n1\n", ""]);
        let all = rig().set_all(&[("Schema", "ParseInt,ParseInt"), ("Include Violations", "true")]);
        let out = all.set("CSV Source Attribute", "rows").input_with("", &[("rows", "a\tb\nx\ty")]).run();
        assert!(out.one("invalid").attribute(MESSAGE).contains("column 2 fails ParseInt"));
        assert_eq!(rig().set("Max Lines Per Row", 1).input("a\n\"1\n2\"").run().routes(), ["invalid"]);
        for schema in ["ParseInt(1)", "Nothing()", "LMinMax(2,1)", "Optional(ParseInt()"] {
            assert!(rig().set("Schema", schema).problems().contains(schema), "{schema}");
        }
    }
}
