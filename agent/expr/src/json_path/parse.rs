//! The syntax of paths and of their filters.

use super::filter::{Filter, OPERATORS, Operand};
use super::function::{Call, FUNCTIONS};
use super::{Path, Segment, Selector};
use crate::cursor::Cursor;
use crate::error::Result;
use crate::json::{Json, escaped_char};
use crate::regex::{Flags, Regex};

pub(super) fn whole_path(mut input: Cursor<'_>) -> Result<Path> {
    let path = path(&mut input, " ")?;
    if input.peek().is_some() {
        Err(input.error("expected `.` or `[`; write an unusual name as ['name']"))
    } else {
        Ok(path)
    }
}

/// Reads from `$` or `@`. A bare name ends at a dot, a bracket or one of `stops`.
fn path(input: &mut Cursor<'_>, stops: &str) -> Result<Path> {
    let mut path = Path { relative: input.next() == Some('@'), segments: Vec::new(), calls: Vec::new() };
    loop {
        let deep = input.eat("..");
        let dotted = deep || input.eat(".");
        let selector = if input.eat("[") {
            bracketed(input)?
        } else if !dotted {
            return Ok(path);
        } else if input.eat("*") {
            Selector::Wildcard
        } else {
            let name = input.take_while(|next| !".[(".contains(next) && !stops.contains(next));
            if name.is_empty() {
                return Err(input.error("expected a name"));
            }
            if input.eat("(") {
                path.segments.extend(deep.then_some(Segment { deep, selector: Selector::Wildcard }));
                path.calls.push(call(name, input)?);
                continue;
            }
            Selector::Names(vec![name.to_owned()])
        };
        if !path.calls.is_empty() {
            return Err(input.error("only a function can follow a function"));
        }
        path.segments.push(Segment { deep, selector });
    }
}

fn token(input: &mut Cursor<'_>, token: &str) -> bool {
    input.skip_spaces();
    input.eat(token)
}

/// Reads one or more items with `separator` between them.
fn separated<T>(input: &mut Cursor<'_>, separator: &str, item: fn(&mut Cursor<'_>) -> Result<T>) -> Result<Vec<T>> {
    let mut items = Vec::new();
    while items.is_empty() || token(input, separator) {
        input.skip_spaces();
        items.push(item(input)?);
    }
    Ok(items)
}

/// Reads items with commas between them, perhaps none, and the closing bracket.
fn list<T>(input: &mut Cursor<'_>, closing: &str, item: fn(&mut Cursor<'_>) -> Result<T>) -> Result<Vec<T>> {
    if token(input, closing) {
        return Ok(Vec::new());
    }
    input.descend()?;
    let items = separated(input, ",", item)?;
    input.ascend();
    input.expect(closing).map(|()| items)
}

fn call(name: &str, input: &mut Cursor<'_>) -> Result<Call> {
    let known = FUNCTIONS.iter().find(|(known, _)| *known == name);
    let &(_, function) = known.ok_or_else(|| input.error(format!("unknown function `{name}`")))?;
    Ok(Call { function, arguments: list(input, ")", operand)? })
}

fn bracketed(input: &mut Cursor<'_>) -> Result<Selector> {
    let selector = if token(input, "*") {
        Selector::Wildcard
    } else if input.eat("?") {
        token(input, "");
        input.expect("(")?;
        Selector::Filter(parenthesised(input)?)
    } else if matches!(input.peek(), Some('\'' | '"')) {
        Selector::Names(separated(input, ",", string)?)
    } else {
        let start = *input;
        let from = index(input).ok();
        if token(input, ":") {
            input.skip_spaces();
            Selector::Slice(from, index(input).ok())
        } else {
            *input = start;
            Selector::Indices(separated(input, ",", index)?)
        }
    };
    input.skip_spaces();
    input.expect("]").map(|()| selector)
}

fn index(input: &mut Cursor<'_>) -> Result<i64> {
    let mut ahead = *input;
    let index = ahead.take_while(|next| next.is_ascii_digit() || next == '-').parse();
    let index = index.map_err(|_| input.error("expected an index, a quoted name, `*` or `?(`"))?;
    *input = ahead;
    Ok(index)
}

fn string(input: &mut Cursor<'_>) -> Result<String> {
    let quote =
        input.next().filter(|quote| matches!(quote, '\'' | '"')).ok_or_else(|| input.error("expected a quote"))?;
    let mut out = String::new();
    loop {
        match input.next() {
            None => return Err(input.error("expected the closing quote")),
            Some('\\') => {
                let itself = input.peek();
                out.extend(escaped_char(input).or(itself));
            }
            Some(next) if next == quote => return Ok(out),
            Some(next) => out.push(next),
        }
    }
}

/// Reads what follows `(` in a filter.
fn parenthesised(input: &mut Cursor<'_>) -> Result<Filter> {
    input.descend()?;
    let any = separated(input, "||", |input| separated(input, "&&", condition).map(Filter::All))?;
    input.ascend();
    input.expect(")").map(|()| Filter::Any(any))
}

fn condition(input: &mut Cursor<'_>) -> Result<Filter> {
    if input.eat("!") {
        input.descend()?;
        input.skip_spaces();
        let negated = condition(input)?;
        input.ascend();
        return Ok(Filter::Not(Box::new(negated)));
    }
    if input.eat("(") {
        return parenthesised(input);
    }
    let left = operand(input)?;
    if token(input, "=~") {
        input.skip_spaces();
        return Ok(Filter::Matches(left, regex(input)?));
    }
    match (OPERATORS.iter().find(|(spelling, _)| input.eat_any_case(spelling)), left) {
        (Some(&(_, operator)), left) => {
            input.skip_spaces();
            Ok(Filter::Compare(left, operator, operand(input)?))
        }
        (None, Operand::Path(path)) => Ok(Filter::Exists(path)),
        (None, Operand::Value(_)) => Err(input.error("expected an operator")),
    }
}

fn regex(input: &mut Cursor<'_>) -> Result<Regex> {
    input.expect("/")?;
    let mut escaped = false;
    let pattern = input.take_while(|next| {
        let ends = next == '/' && !escaped;
        escaped = next == '\\' && !escaped;
        !ends
    });
    input.expect("/")?;
    let mut flags = Flags::default();
    input.take_while(|letter| flags.set(letter, true));
    Regex::with_flags(pattern, flags)
}

fn operand(input: &mut Cursor<'_>) -> Result<Operand> {
    match input.peek() {
        Some('$' | '@') => path(input, " \t\r\n<>=!~&|,)").map(Operand::Path),
        _ => literal(input).map(Operand::Value),
    }
}

/// Reads JSON in which strings may also have single quotes.
fn literal(input: &mut Cursor<'_>) -> Result<Json<'static>> {
    if input.eat("[") {
        return list(input, "]", literal).map(Json::Array);
    }
    if input.eat("{") {
        let member = |input: &mut Cursor<'_>| {
            let name = string(input)?;
            input.skip_spaces();
            input.expect(":")?;
            input.skip_spaces();
            Ok((name.into(), literal(input)?))
        };
        return list(input, "}", member).map(Json::Object);
    }
    if matches!(input.peek(), Some('\'' | '"')) {
        return string(input).map(|text| Json::String(text.into()));
    }
    match input.take_while(|next| next.is_ascii_alphanumeric() || "+-.".contains(next)) {
        "null" => Ok(Json::Null),
        word @ ("true" | "false") => Ok(Json::Bool(word == "true")),
        number if number.parse().is_ok_and(f64::is_finite) => Ok(Json::Number(number.to_owned().into())),
        _ => Err(input.error("expected a path or a value")),
    }
}
