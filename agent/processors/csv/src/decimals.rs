//! Numbers as a locale writes them: `1,5`, `1.234,5` and `1,234.5`.

use weir_api::prelude::*;
use weir_record::{Record, Schema, Text, Type, Value};

use crate::RowReader;

const GROUP_MARKS: [char; 6] = ['.', ',', ' ', '\u{a0}', '\u{202f}', '\''];

#[derive(Choice, Clone, Copy, PartialEq, Eq)]
pub enum DecimalSeparator {
    /// The values show it. One that could be read in two ways, such as `1,234` alone, is an error.
    Detect,
    /// `1,234.5`.
    Point,
    /// `1.234,5`.
    Comma,
    /// Only plain numbers such as `1234.5` are numbers, and the rest is text.
    None,
}

/// Rewrites the numbers of numeric columns in the plain form.
pub struct Decimals {
    setting: DecimalSeparator,
    /// The fields that hold numbers, and the decimal mark of each once it is known.
    columns: Vec<(usize, Option<char>)>,
    /// The mark of the first column that showed one.
    usual: Option<char>,
    /// Where commas separate values, `"1,2"` may as well be a list.
    trusts_commas: bool,
}

impl Decimals {
    pub fn new(setting: DecimalSeparator) -> Self {
        Self { setting, columns: Vec::new(), usual: None, trusts_commas: false }
    }

    /// Finds the numeric columns: by `given` if there is one, or else by the first rows.
    pub fn start(&mut self, rows: &RowReader, columns: &Schema, given: Option<&Schema>) {
        self.columns.clear();
        self.trusts_commas = rows.separator() != ",";
        let stated = match self.setting {
            DecimalSeparator::None => return,
            DecimalSeparator::Detect if rows.is_true_of_all(is_usual) => return,
            DecimalSeparator::Detect => None,
            DecimalSeparator::Point => Some('.'),
            DecimalSeparator::Comma => Some(','),
        };
        for (index, field) in columns.fields().iter().enumerate() {
            let vote = |text: &str| {
                // A column of nothing but `(1)` or `1-` is more likely text.
                let text =
                    respelt(text).filter(|_| text.contains(['.', ',']) || !text.is_ascii()).unwrap_or(text.into());
                if plain(&text, '.').or_else(|| plain(&text, ',')).is_some() { 1 } else { -1 }
            };
            let is_numeric = match given {
                Some(given) => given.field(&field.name).is_some_and(|it| it.kind.options().iter().all(is_number)),
                None => rows.first_values(index).map(vote).sum::<i32>() >= 0,
            };
            if is_numeric {
                let shown = || rows.first_values(index).find_map(|text| mark_of(text, self.trusts_commas));
                self.columns.push((index, stated.or_else(shown)));
            }
        }
        self.usual = self.columns.iter().find_map(|(_, mark)| *mark);
    }

    #[inline]
    pub fn apply(&mut self, record: &mut Record) -> Result<()> {
        for (index, mark) in &mut self.columns {
            let Value::String(text) = &mut record.values_mut()[*index] else { continue };
            let mut has_comma = false;
            if !is_usual(text) {
                if let Some(usual) = respelt(text) {
                    *text = usual;
                }
                has_comma = text.contains(',');
            }
            if !has_comma && mark.or(self.usual) != Some(',') {
                continue;
            }
            *mark = mark.or_else(|| mark_of(text, self.trusts_commas));
            let read = mark.or(self.usual.filter(|_| has_comma)).and_then(|mark| plain(text, mark));
            if let Some(read) = read {
                *text = read;
            } else if is_in_doubt(text, has_comma) {
                let (text, name) = (text.clone(), &record.schema().fields()[*index].name);
                return Err(Error::invalid(format!(
                    "field `{name}`: `{text}` can be read in more than one way; \
                     set `decimal_separator` to `comma` or `point`, or to `none` if it is text"
                )));
            }
        }
        Ok(())
    }
}

#[inline]
fn is_usual(text: &str) -> bool {
    !text.ends_with([')', '-']) && text.bytes().all(|byte| byte != b',' && byte.is_ascii())
}

/// A number with a typeset minus or wide digits, or a negative one of accountants, `(1.5)` or `1.5-`, in ASCII.
fn respelt(text: &str) -> Option<Text> {
    let in_brackets = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    let magnitude = in_brackets.or_else(|| text.strip_suffix('-'));
    let narrow = |next| match next {
        '−' => '-',
        '，'..='９' => char::from((u32::from(next) - 0xfee0) as u8),
        other => other,
    };
    let usual: Text = magnitude.map(|_| '-').into_iter().chain(magnitude.unwrap_or(text).chars().map(narrow)).collect();
    plain(&usual, '.').or_else(|| plain(&usual, ',')).map(|_| usual)
}

fn is_number(kind: &Type) -> bool {
    use Type::{BigInt, Byte, Decimal, Double, Float, Int, Long, Short};
    matches!(kind, Byte | Short | Int | Long | BigInt | Float | Double | Decimal { .. })
}

fn is_in_doubt(text: &str, has_comma: bool) -> bool {
    match (plain(text, '.'), plain(text, ',')) {
        (Some(one), Some(other)) => one != other,
        (None, None) => false,
        _ => has_comma,
    }
}

/// The decimal mark that a number shows beyond doubt.
fn mark_of(text: &str, trusts_commas: bool) -> Option<char> {
    let mark = text.chars().rfind(|next| matches!(next, '.' | ','))?;
    let other = if mark == '.' { ',' } else { '.' };
    let is_trusted = mark == '.' || trusts_commas || text.contains('.');
    (is_trusted && plain(text, mark).is_some() && plain(text, other).is_none()).then_some(mark)
}

/// The number with a point and no groups, if it is one with this decimal mark.
fn plain(text: &str, mark: char) -> Option<Text> {
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    let (mantissa, exponent) = unsigned.split_at(unsigned.find(['e', 'E']).unwrap_or(unsigned.len()));
    let (whole, fraction) = mantissa.split_once(mark).map_or((mantissa, None), |(whole, rest)| (whole, Some(rest)));
    let mut groups = whole.split(GROUP_MARKS);
    let first = groups.next().filter(|first| is_digits(first))?;
    let is_grouped =
        first.len() <= 3 && !first.starts_with('0') && groups.all(|group| group.len() == 3 && is_digits(group));
    let is_number = (first.len() == whole.len() || is_grouped)
        && fraction.is_none_or(is_digits)
        && exponent.get(1..).is_none_or(|power| is_digits(power.trim_start_matches(['+', '-'])));
    let kept = |next| if next == mark { Some('.') } else { Some(next).filter(|_| !GROUP_MARKS.contains(&next)) };
    is_number.then(|| text.chars().filter_map(kept).collect())
}
