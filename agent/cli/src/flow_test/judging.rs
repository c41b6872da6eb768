//! Compares what came with what was expected, and words the difference.

use std::collections::BTreeSet;

use serde_json::Value;

use super::file::{At, Expectation, Expected, Wanted, json_values};
use super::{Miss, Sample};

const MOST_LISTED: usize = 5;
/// How many characters of a text are shown, and how many of them come before a difference.
const WIDTH: usize = 100;
const LEAD: usize = 30;

pub fn judge(Expectation { at, in_any_order }: &Expectation, seen: &[Sample], secrets: &[String]) -> Vec<Miss> {
    let At { place, line, list } = at;
    let count: u64 = list.iter().map(|it| it.count as u64).sum();
    if count != seen.len() as u64 {
        let message = format!("{place}: expected {}, got {}", items(count), items(seen.len() as u64));
        return vec![Miss { line: *line, message, details: listed(seen, secrets) }];
    }
    let pairs: Vec<_> = match in_any_order {
        true => leftovers(list, seen),
        false => list.iter().flat_map(|it| std::iter::repeat_n(it, it.count)).zip(0..).collect(),
    };
    let miss = |(expected, index): (&Expected, usize)| {
        let details = differences(expected, &seen[index], secrets);
        (!details.is_empty()).then(|| Miss {
            line: expected.line,
            message: format!("{place}: item {} differs", index + 1),
            details,
        })
    };
    pairs.into_iter().filter_map(miss).take(MOST_LISTED).collect()
}

fn items(count: u64) -> String {
    match count {
        0 => "nothing".to_owned(),
        1 => "1 item".to_owned(),
        _ => format!("{count} items"),
    }
}

pub fn listed(seen: &[Sample], secrets: &[String]) -> Vec<String> {
    let line = |(sample, number): (&Sample, usize)| {
        let reason = sample.attributes.get("dead.letter.reason").map(|it| format!(": {}", hide(it, secrets)));
        format!("item {number}: {}{}", quote(&text(&sample.content, secrets), 0), reason.unwrap_or_default())
    };
    let more = (seen.len() > MOST_LISTED).then(|| format!("and {} more", seen.len() - MOST_LISTED));
    seen.iter().zip(1..).take(MOST_LISTED).map(line).chain(more).collect()
}

/// Gives as many items as can be to expectations that they meet, and pairs up the rest.
fn leftovers<'a>(list: &'a [Expected], seen: &[Sample]) -> Vec<(&'a Expected, usize)> {
    let met_by = |sample| Vec::from_iter((0..list.len()).filter(|&it| differences(&list[it], sample, &[]).is_empty()));
    let mut matching = Matching { list, fits: seen.iter().map(met_by).collect(), taken: vec![Vec::new(); list.len()] };
    let (mut strays, mut tried) = (Vec::new(), BTreeSet::new());
    for item in 0..seen.len() {
        // Where one search has found no room, the next would find none either.
        if matching.place(item, &mut tried) { tried.clear() } else { strays.push(item) }
    }
    let wants =
        |(expected, taken): (&'a Expected, &Vec<usize>)| std::iter::repeat_n(expected, expected.count - taken.len());
    list.iter().zip(&matching.taken).flat_map(wants).zip(strays).collect()
}

struct Matching<'a> {
    list: &'a [Expected],
    /// For each item, the expectations that it meets.
    fits: Vec<Vec<usize>>,
    /// For each expectation, its items.
    taken: Vec<Vec<usize>>,
}

impl Matching<'_> {
    /// Finds room for an item, if need be by moving another that also fits elsewhere.
    fn place(&mut self, item: usize, tried: &mut BTreeSet<usize>) -> bool {
        if let Some(&free) = self.fits[item].iter().find(|&&it| self.taken[it].len() < self.list[it].count) {
            self.taken[free].push(item);
            return true;
        }
        for full in self.fits[item].clone() {
            if tried.insert(full)
                && let Some(seat) = (0..self.taken[full].len()).find(|&seat| self.place(self.taken[full][seat], tried))
            {
                self.taken[full][seat] = item;
                return true;
            }
        }
        false
    }
}

fn differences(expected: &Expected, sample: &Sample, secrets: &[String]) -> Vec<String> {
    let mut lines = Vec::new();
    let shown = || quote(&text(&sample.content, secrets), 0);
    if let Some(content) = expected.content.as_ref().filter(|it| **it != sample.content) {
        lines.extend(text_difference(content, &sample.content, secrets));
    }
    if let Some(values) = &expected.json {
        match json_values(&sample.content) {
            Ok(got) => match (&values[..], &got[..]) {
                ([wanted], [got]) => json_difference("$", Some(wanted), Some(got), secrets, &mut lines),
                _ if values.len() != got.len() => {
                    lines.push(format!("expected {} JSON values, got {}: {}", values.len(), got.len(), shown()));
                }
                _ => values.iter().zip(&got).zip(1..).for_each(|((wanted, got), number)| {
                    json_difference(&format!("value {number}: $"), Some(wanted), Some(got), secrets, &mut lines);
                }),
            },
            Err(error) => lines.push(format!("the content is not JSON ({error}): {}", shown())),
        }
    }
    if let Some(pattern) = &expected.pattern
        && !pattern.is_found_in(&String::from_utf8_lossy(&sample.content)).unwrap_or(false)
    {
        lines.push(format!("the content does not match `{}`: {}", pattern.as_str(), shown()));
    }
    for (name, wanted) in &expected.attributes {
        let got = sample.attributes.get(name);
        let wanted = match wanted {
            Wanted::Absent if got.is_some() => "none".to_owned(),
            Wanted::Equal(value) if got != Some(value) => quote(&hide(value, secrets), 0),
            Wanted::Matching(pattern) if !got.is_some_and(|it| pattern.is_found_in(it).unwrap_or(false)) => {
                format!("a match of `{}`", pattern.as_str())
            }
            _ => continue,
        };
        let names = || Vec::from_iter(sample.attributes.keys().map(String::as_str)).join(", ");
        let got = got.map_or_else(|| format!("none (it has {})", names()), |it| quote(&hide(it, secrets), 0));
        lines.push(format!("attribute `{name}`: expected {wanted}, got {got}"));
    }
    lines
}

/// The first line that differs, from a little before the difference.
fn text_difference(expected: &[u8], got: &[u8], secrets: &[String]) -> Vec<String> {
    let (expected_text, got_text) = (text(expected, secrets), text(got, secrets));
    if expected_text == got_text || str::from_utf8(expected).is_err() || str::from_utf8(got).is_err() {
        let at = expected.iter().zip(got).take_while(|(a, b)| a == b).count();
        return vec![format!(
            "the content differs from byte {at} on; expected {} bytes, got {}",
            expected.len(),
            got.len()
        )];
    }
    let common: usize =
        expected_text.chars().zip(got_text.chars()).take_while(|(a, b)| a == b).map(|(a, _)| a.len_utf8()).sum();
    let start = expected_text[..common].rfind('\n').map_or(0, |end| end + 1);
    let (number, column) = (expected_text[..start].lines().count() + 1, expected_text[start..common].chars().count());
    let show =
        |text: &str| quote(text[start..].split_inclusive('\n').next().unwrap_or(""), column.saturating_sub(LEAD));
    vec![
        format!("the content differs in line {number}, column {}", column + 1),
        format!("expected {}", show(&expected_text)),
        format!("got      {}", show(&got_text)),
    ]
}

fn json_difference(
    path: &str,
    expected: Option<&Value>,
    got: Option<&Value>,
    secrets: &[String],
    lines: &mut Vec<String>,
) {
    match (expected, got) {
        _ if expected == got || lines.len() >= 2 * MOST_LISTED => {}
        (Some(Value::Object(expected)), Some(Value::Object(got))) => {
            for key in expected.keys().chain(got.keys().filter(|key| !expected.contains_key(*key))) {
                json_difference(
                    &format!("{path}.{}", hide(key, secrets)),
                    expected.get(key),
                    got.get(key),
                    secrets,
                    lines,
                );
            }
        }
        (Some(Value::Array(expected)), Some(Value::Array(got))) => {
            for index in 0..expected.len().max(got.len()) {
                json_difference(&format!("{path}[{index}]"), expected.get(index), got.get(index), secrets, lines);
            }
        }
        // 1.0 is 1.
        (Some(Value::Number(a)), Some(Value::Number(b))) if (a.is_f64() || b.is_f64()) && a.as_f64() == b.as_f64() => {}
        _ => {
            let show = |value: Option<&Value>| {
                value.map_or("nothing".to_owned(), |it| cut(&hide(&it.to_string(), secrets), 0))
            };
            lines.push(format!("{path}: expected {}, got {}", show(expected), show(got)));
        }
    }
}

fn text(content: &[u8], secrets: &[String]) -> String {
    hide(&String::from_utf8_lossy(content), secrets)
}

/// Hides secrets as they are, and as JSON spells them.
pub fn hide(text: &str, secrets: &[String]) -> String {
    secrets.iter().fold(text.to_owned(), |text, secret| {
        let in_json = Value::from(secret.as_str()).to_string();
        text.replace(secret, "<secret>").replace(&in_json[1..in_json.len() - 1], "<secret>")
    })
}

fn quote(text: &str, skipped: usize) -> String {
    format!("{:?}", cut(text, skipped))
}

fn cut(text: &str, skipped: usize) -> String {
    let mut rest = text.chars().skip(skipped);
    let shown: String = rest.by_ref().take(WIDTH).collect();
    format!("{}{shown}{}", if skipped > 0 { "..." } else { "" }, if rest.next().is_some() { "..." } else { "" })
}
