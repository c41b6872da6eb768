//! The marks that make a file CSV, and the properties that choose them.

use weir_api::prelude::*;
use weir_api::{Property, Subject, ValueInfo};
use weir_record::Text;

const CUSTOM_ONLY: [&str; 7] = [
    "Value Separator",
    "Record Separator",
    "Quote Character",
    "Escape Character",
    "Comment Marker",
    "Null String",
    "Trim Fields",
];

/// Text in which Java's escapes count. One character stands for itself, even a backslash.
#[derive(Clone)]
pub struct Mark(pub Text);

impl Property for Mark {
    const INFO: ValueInfo = String::INFO;

    fn parse(text: &str) -> Result<Self, String> {
        if text.len() == 1 {
            return Ok(Self(text.into()));
        }
        weir_expr::unescape_json(text).map(|text| Self(text.into())).map_err(|error| error.to_string())
    }
}

#[derive(Choice, Clone, Copy, PartialEq, Eq)]
pub enum Preset {
    /// What the other properties say.
    #[choice(name = "custom", alias = "Custom Format", alias = "default", alias = "Default Format")]
    Custom,
    /// Commas, double quotes and CRLF.
    #[choice(name = "rfc-4180")]
    Rfc4180,
    /// The same, for a spreadsheet.
    #[choice(name = "excel", alias = "Microsoft Excel")]
    Excel,
    /// Tabs, double quotes and CRLF. Spaces around values are dropped.
    #[choice(name = "tdf", alias = "Tab-Delimited")]
    Tabs,
    /// Tabs, backslash escapes, no quotes, and `\N` for null.
    #[choice(name = "mysql", alias = "MySQL Format")]
    MySql,
    /// Vertical bars, double quotes and backslash escapes.
    #[choice(name = "informix-unload")]
    Informix,
    /// Commas, double quotes and LF.
    #[choice(name = "informix-unload-csv", alias = "Informix Unload Escape Disabled")]
    InformixCsv,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Trim {
    Nothing,
    OutsideQuotes,
    Everything,
}

/// A mark that is empty is not in use.
#[derive(Clone)]
pub struct Syntax {
    pub separator: Text,
    /// Whether the separator is only the usual one, which a file may overrule.
    pub is_separator_open: bool,
    pub terminator: Text,
    pub quote: Text,
    pub escape: Text,
    pub comment: Text,
    pub null: Option<Text>,
    pub trim: Trim,
    pub skips_empty_lines: bool,
}

/// The properties that reading and writing share.
#[derive(Clone, Properties)]
pub struct CsvFormat {
    /// A known format. Only `custom` uses the separators, the marks, `Null String` and `Trim Fields`.
    #[property(name = "CSV Format", default = "custom")]
    pub preset: Preset,
    /// One or more characters between values. Escapes such as `\t` and `\u0001` count. Without it a comma is written,
    /// and `Detect Layout` finds what a file has.
    #[property(default = ",", native_default = "")]
    value_separator: Option<Expr<Mark>>,
    /// What ends a record. In reading, LF, CRLF and CR always do too.
    #[property(default = "\\n")]
    record_separator: Mark,
    /// The character around a value that has separators or line breaks. Inside, it is doubled.
    #[property(default = "\"")]
    quote_character: Option<Expr<Mark>>,
    /// The character that takes the meaning from a mark after it, and makes `n`, `r` and `t` a line break or a tab.
    /// Empty for none.
    #[property(default = "\\", native_default = "")]
    escape_character: Option<Expr<Mark>>,
    /// The character that starts a line of comment.
    #[property]
    comment_marker: Option<Expr<Mark>>,
    /// The text that stands for null. An empty value is always read as null.
    #[property]
    null_string: Option<Mark>,
    /// The encoding. In reading, a byte order mark overrules it.
    #[property(alias = "csvutils-character-set", default = "UTF-8")]
    pub character_set: Charset,
}

impl CsvFormat {
    /// Refuses marks that no item could use, and warns of those that the preset overrules.
    pub fn check(&self, setup: &mut Setup<'_>) -> Result<()> {
        for property in CUSTOM_ONLY {
            self.warn_if_overruled(property, setup);
        }
        self.resolve(None, Trim::Nothing, true).map(drop)
    }

    pub fn warn_if_overruled(&self, property: &str, setup: &mut Setup<'_>) {
        if self.preset != Preset::Custom && setup.dialect() == Dialect::Native && setup.is_set(property) {
            setup.warn(property, "it counts only where `csv_format` is `custom`");
        }
    }

    /// The marks for an item. Unless `is_strict`, an expression that gives no valid mark gets the usual one.
    pub fn syntax(&self, item: &dyn Subject, trim: Trim, is_strict: bool) -> Result<Syntax> {
        self.resolve(Some(item), trim, is_strict).map_err(|error| match error.property_name() {
            Some(property) => Error::invalid(format!("{property}: {error}")),
            None => error,
        })
    }

    fn resolve(&self, item: Option<&dyn Subject>, trim: Trim, is_strict: bool) -> Result<Syntax> {
        if self.preset != Preset::Custom {
            return Ok(self.preset.syntax());
        }
        let mark = |property, given: &Option<Expr<Mark>>, usual: &str, lengths: [usize; 2]| {
            let Some(given) = given else { return Ok(None) };
            let Mark(mark) = match (given.constant(), item) {
                (Some(constant), _) => constant.clone(),
                (None, Some(item)) => given.get(item)?.into_owned(),
                (None, None) => return Ok(None),
            };
            if (lengths[0]..=lengths[1]).contains(&mark.chars().count()) && !mark.contains(['\r', '\n']) {
                return Ok(Some(mark));
            } else if !is_strict {
                return Ok(Some(usual.into()));
            }
            let wanted = if lengths[1] == 1 { "one character" } else { "1 to 16 characters" };
            Err(Error::property(property, format!("{mark:?} is not {wanted} other than a line break")))
        };
        let separator = mark("Value Separator", &self.value_separator, ",", [1, 16])?;
        let mut syntax = Syntax {
            is_separator_open: separator.is_none(),
            separator: separator.unwrap_or(Text::const_new(",")),
            terminator: self.record_separator.0.clone(),
            quote: mark("Quote Character", &self.quote_character, "\"", [usize::from(!is_strict), 1])?
                .unwrap_or_default(),
            escape: mark("Escape Character", &self.escape_character, "\\", [0, 1])?.unwrap_or_default(),
            comment: mark("Comment Marker", &self.comment_marker, "", [0, 1])?.unwrap_or_default(),
            null: self.null_string.as_ref().map(|null| null.0.clone()),
            trim,
            skips_empty_lines: true,
        };
        if syntax.terminator.is_empty() {
            return Err(Error::property("Record Separator", "it is empty"));
        }
        let is_known = item.is_some() || self.value_separator.as_ref().is_none_or(|given| given.constant().is_some());
        if is_known && [&syntax.quote, &syntax.escape, &syntax.comment, &syntax.terminator].contains(&&syntax.separator)
        {
            return Err(Error::property("Value Separator", format!("{:?} is also another mark", syntax.separator)));
        }
        // A quote that escapes itself is a doubled quote.
        if syntax.escape == syntax.quote {
            syntax.escape.clear();
        }
        Ok(syntax)
    }
}

impl Preset {
    pub fn syntax(self) -> Syntax {
        let (separator, terminator, quote, escape) = match self {
            Self::Rfc4180 | Self::Excel => (",", "\r\n", "\"", ""),
            Self::Tabs => ("\t", "\r\n", "\"", ""),
            Self::MySql => ("\t", "\n", "", "\\"),
            Self::Informix => ("|", "\n", "\"", "\\"),
            Self::Custom | Self::InformixCsv => (",", "\n", "\"", ""),
        };
        Syntax {
            separator: separator.into(),
            is_separator_open: separator == ",",
            terminator: terminator.into(),
            quote: quote.into(),
            escape: escape.into(),
            comment: Text::default(),
            null: (self == Self::MySql).then(|| "\\N".into()),
            trim: if self == Self::Tabs { Trim::OutsideQuotes } else { Trim::Nothing },
            skips_empty_lines: !matches!(self, Self::Rfc4180 | Self::Excel | Self::MySql),
        }
    }
}

/// For each byte, whether it starts a line break or one of these marks.
pub fn first_bytes(marks: &[&Text]) -> [bool; 256] {
    let mut table = [false; 256];
    for byte in marks.iter().filter_map(|mark| mark.bytes().next()).chain(*b"\r\n") {
        table[usize::from(byte)] = true;
    }
    table
}

/// Whether a mark that is in use stands at `at`. Most are one byte, which needs no call to compare.
#[inline]
pub fn stands_at(mark: &str, text: &str, at: usize) -> bool {
    match mark.as_bytes() {
        [] => false,
        [byte] => text.as_bytes().get(at) == Some(byte),
        bytes => text.as_bytes()[at..].starts_with(bytes),
    }
}
