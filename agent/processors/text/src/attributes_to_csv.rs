use weir_api::Subject;
use weir_api::prelude::*;
use weir_expr::is_formula;
use weir_expr::regex::Flags;
use weir_processors_attributes::{CORE_ATTRIBUTES, Destination};

use crate::pattern::Pattern;

/// Writes attributes as one row of CSV.
///
/// The listed attributes come first, then those that match the pattern in the order in which they were set, then the
/// core attributes. With neither a list nor a pattern, all are written.
#[derive(Processor)]
#[processor(name = "AttributesToCSV")]
#[route(success, "The row was written.")]
#[route(failure, "An expression failed.")]
#[writes("CSVData", "The row, if it goes to an attribute.")]
#[writes("CSVSchema", "The names, if they are included and go to an attribute.")]
#[writes("mime.type", "`text/csv`, if the row is the content.")]
pub struct AttributesToCsv {
    /// Names, separated by commas. One that has a comma stands in double quotes.
    #[property]
    attribute_list: Option<Expr>,
    /// A pattern for the whole names of further attributes.
    #[property(alias = "attributes-regex")]
    attributes_regular_expression: Option<Expr>,
    /// Where the row goes: to the attribute `CSVData`, or in place of the content.
    #[property(default = "flowfile-attribute")]
    destination: Destination,
    /// Include `path`, `filename`, `uuid`, `mime.type` and their like. If not, they are written only when listed.
    #[property(default = "true")]
    include_core_attributes: bool,
    /// Write `null` for a listed or core attribute that is missing or empty.
    #[property(default = "false")]
    null_value: bool,
    /// Write the names too: as a first line of the content, or as an attribute.
    #[property(default = "false")]
    include_schema: bool,
    /// Put `'` before text that a spreadsheet would run as a formula: text that starts with `=`, `+`, `-`, `@`, a tab
    /// or CR, and is not a number. Not in NiFi.
    #[property(default = "false", native_default = "true")]
    protect_formulas: bool,
}

impl Build for AttributesToCsv {
    fn build(self, _: &mut Setup<'_>) -> Result<Task> {
        let given =
            self.attributes_regular_expression.as_ref().map(Expr::expression).filter(|it| !it.source().is_empty());
        let pattern =
            given.map(|it| Pattern::new(it, Flags::default(), "Attributes Regular Expression")).transpose()?;
        let (chosen, core, names, values) = Default::default();
        Ok(Task::transform(Writer { settings: self, pattern, chosen, core, names, values }))
    }
}

struct Writer {
    settings: AttributesToCsv,
    pattern: Option<Pattern>,
    chosen: Attributes,
    core: Attributes,
    names: String,
    values: String,
}

impl Writer {
    fn choose(&mut self, item: &Item) -> Result<()> {
        let Self { settings, pattern, chosen, core, .. } = self;
        let nothing = if settings.null_value { "null" } else { "" };
        let list = settings.attribute_list.as_ref().map(|list| list.text(item)).transpose()?.unwrap_or_default();
        let mut is_quoted = false;
        let names = list.split(|character| {
            is_quoted ^= character == '"';
            character == ',' && !is_quoted
        });
        chosen.clear();
        for name in names.map(str::trim).filter(|name| !name.is_empty()) {
            let unquoted =
                name.strip_prefix('"').and_then(|it| it.strip_suffix('"')).map(|it| it.replace("\"\"", "\""));
            let name = unquoted.as_deref().unwrap_or(name);
            chosen.set(name, item.get(name).as_deref().filter(|value| !value.is_empty()).unwrap_or(nothing));
        }
        let regex = pattern.as_mut().map(|pattern| pattern.get(item)).transpose()?;
        let (takes_all, mut outcome) = (chosen.is_empty(), Ok(()));
        item.for_each_attribute(&mut |name, value| match regex.map_or(Ok(takes_all), |regex| regex.matches(name)) {
            Ok(true) if !CORE_ATTRIBUTES.contains(&name) && chosen.get(name).is_none() => chosen.set(name, value),
            Ok(_) => {}
            Err(error) => outcome = Err(error),
        });
        if settings.include_core_attributes {
            core.clear();
            item.for_each_attribute(&mut |name, value| {
                if CORE_ATTRIBUTES.contains(&name) {
                    core.set(name, if value.is_empty() { nothing } else { value });
                }
            });
            CORE_ATTRIBUTES
                .iter()
                .for_each(|name| core.get(name).into_iter().for_each(|value| chosen.set(name, value)));
        }
        Ok(outcome?)
    }
}

impl Transform for Writer {
    fn apply(&mut self, item: &mut Item) -> Result<Route> {
        self.choose(item)?;
        let Self { settings, chosen, names, values, .. } = self;
        write_row(chosen.iter().map(|(_, value)| value), settings.protect_formulas, values);
        write_row(
            chosen.iter().map(|(name, _)| name).filter(|_| settings.include_schema),
            settings.protect_formulas,
            names,
        );
        if settings.destination == Destination::Content {
            names.extend([if settings.include_schema { "\n" } else { "" }, values.as_str()]);
            item.set_bytes(names.as_bytes());
            item.set("mime.type", "text/csv");
        } else {
            item.set("CSVData", values);
            if settings.include_schema {
                item.set("CSVSchema", names);
            }
        }
        Ok(AttributesToCsv::SUCCESS)
    }
}

fn write_row<'a>(cells: impl Iterator<Item = &'a str>, protects: bool, row: &mut String) {
    row.clear();
    for (index, cell) in cells.enumerate() {
        let guard = if protects && is_formula(cell) { "'" } else { "" };
        // A spreadsheet in another locale splits at a semicolon or a tab, and would find a formula behind it.
        let needs_quotes = cell.contains([',', '"', '\r', '\n']) || (protects && cell.contains([';', '\t']));
        let quote = if needs_quotes { "\"" } else { "" };
        row.extend([if index > 0 { "," } else { "" }, quote, guard]);
        cell.split_inclusive('"').for_each(|run| row.extend([run, if run.ends_with('"') { "\"" } else { "" }]));
        row.push_str(quote);
    }
}

#[cfg(test)]
mod tests {
    use weir_testkit::Rig;

    use super::*;

    fn rig() -> Rig {
        let attributes = [("k1", "say \"hi\""), ("a,b", "-1"), ("k2", "=1+1"), ("filename", "f")];
        Rig::new(AttributesToCsv::DESCRIPTOR).set("include-schema", true).input_with("", &attributes)
    }

    #[test]
    fn chooses_orders_and_quotes() {
        let chosen =
            rig().set("attribute-list", r#"none, "a,b""#).set("attributes-regex", "k.|path").set("null-value", true);
        let content = chosen.set("include-core-attributes", false).set("destination", "flowfile-content").outcome();
        assert_eq!(content.unwrap(), "none,\"a,b\",k1,k2\nnull,-1,\"say \"\"hi\"\"\",'=1+1");
        let out = rig().dialect(Dialect::Java).set("attribute-list", "k2").run();
        assert_eq!(out.one("success").attribute("CSVSchema"), "k2,path,filename,uuid");
        assert!(out.one("success").attribute("CSVData").starts_with("=1+1,./,f,"));
    }

    #[test]
    fn a_bad_pattern_fails_the_item() {
        assert!(rig().set("attributes-regex", "(${k2}").outcome().unwrap_err().contains("invalid regular expression"));
    }
}
