//! `string.find`, `match`, `gmatch` and `gsub`, on our own [`Matcher`].

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use mlua::{Lua, LuaString, MultiValue, Table, Value};

use super::clock::Clock;
use super::matcher::{Captured, Matcher};
use super::{nested, out_of_memory};

const SPECIALS: &[u8] = b"^$*+?.([%-";

/// The text, the pattern and where to start.
type Search = (LuaString, LuaString, Option<i64>);

pub fn install(lua: &Lua, clock: &Arc<Clock>, memory_limit: usize) -> mlua::Result<()> {
    let library: Table = lua.globals().get("string")?;
    let [for_find, for_match, for_gmatch, for_gsub] = std::array::from_fn(|_| Arc::clone(clock));
    library.set("find", lua.create_function(move |lua, arguments| find(lua, &for_find, arguments))?)?;
    library.set("match", lua.create_function(move |lua, search| first_match(lua, &for_match, search))?)?;
    library.set("gmatch", lua.create_function(move |lua, search| each_match(lua, for_gmatch.clone(), search))?)?;
    library.set(
        "gsub",
        lua.create_function(move |lua, arguments| nested(|| replace(lua, &for_gsub, memory_limit, arguments)))?,
    )
}

/// Lua counts from 1, and backwards from -1.
fn offset(position: Option<i64>, length: usize) -> usize {
    let distance = usize::try_from(position.unwrap_or(1).unsigned_abs()).unwrap_or(usize::MAX);
    if position.unwrap_or(1) < 0 { length.saturating_sub(distance) } else { distance.saturating_sub(1) }
}

/// The pattern without a leading `^`, and where a match may begin.
fn anchored(pattern: &[u8], from: usize, length: usize) -> (&[u8], RangeInclusive<usize>) {
    pattern.strip_prefix(b"^").map_or((pattern, from..=length), |rest| (rest, from..=from.min(length)))
}

fn captures(
    lua: &Lua,
    matcher: &Matcher<'_>,
    text: &[u8],
    whole: &Range<usize>,
    least: usize,
) -> mlua::Result<MultiValue> {
    (0..matcher.capture_count().max(least)).map(|index| capture(lua, text, matcher.capture(index, whole)?)).collect()
}

fn capture(lua: &Lua, text: &[u8], captured: Captured) -> mlua::Result<Value> {
    match captured {
        Captured::Text(range) => lua.create_string(&text[range]).map(Value::String),
        Captured::Position(at) => lua.pack(at + 1),
    }
}

fn find(
    lua: &Lua,
    clock: &Clock,
    (text, pattern, from, is_plain): (LuaString, LuaString, Option<i64>, bool),
) -> mlua::Result<MultiValue> {
    let (text, pattern) = (text.as_bytes(), pattern.as_bytes());
    let (from, mut matcher) = (offset(from, text.len()), Matcher::new(&text, clock));
    let found = if is_plain || !pattern.iter().any(|byte| SPECIALS.contains(byte)) {
        let start = text.get(from..).and_then(|rest| memchr::memmem::find(rest, &pattern));
        start.map(|start| from + start..from + start + pattern.len())
    } else {
        let (pattern, starts) = anchored(&pattern, from, text.len());
        matcher.search(pattern, starts, None)?
    };
    match found {
        Some(whole) => lua.pack_multi((whole.start + 1, whole.end, captures(lua, &matcher, &text, &whole, 0)?)),
        None => lua.pack_multi(Value::Nil),
    }
}

fn first_match(lua: &Lua, clock: &Clock, (text, pattern, from): Search) -> mlua::Result<MultiValue> {
    let (text, pattern) = (text.as_bytes(), pattern.as_bytes());
    let (pattern, starts) = anchored(&pattern, offset(from, text.len()), text.len());
    let mut matcher = Matcher::new(&text, clock);
    match matcher.search(pattern, starts, None)? {
        Some(whole) => captures(lua, &matcher, &text, &whole, 1),
        None => lua.pack_multi(Value::Nil),
    }
}

fn each_match(lua: &Lua, clock: Arc<Clock>, (text, pattern, from): Search) -> mlua::Result<mlua::Function> {
    let (from, mut last_end) = (offset(from, text.as_bytes().len()), None);
    let next = lua.create_function_mut(move |lua, (text, pattern): (LuaString, LuaString)| {
        let text = text.as_bytes();
        let mut matcher = Matcher::new(&text, &clock);
        let found = matcher.search(&pattern.as_bytes(), last_end.unwrap_or(from)..=text.len(), last_end)?;
        let Some(whole) = found else { return Ok(MultiValue::new()) };
        last_end = Some(whole.end);
        captures(lua, &matcher, &text, &whole, 1)
    })?;
    // Bound in Lua, where the collector sees them.
    next.bind((text, pattern))
}

fn replace(
    lua: &Lua,
    clock: &Clock,
    memory_limit: usize,
    (text, pattern, replacement, most): (LuaString, LuaString, Value, Option<i64>),
) -> mlua::Result<(LuaString, i64)> {
    let replacement = match replacement {
        Value::Table(_) | Value::Function(_) => replacement,
        other => Value::String(lua.unpack(other)?),
    };
    let (text, pattern) = (text.as_bytes(), pattern.as_bytes());
    let most = most.unwrap_or(i64::MAX).min(if pattern.starts_with(b"^") { 1 } else { i64::MAX });
    let (mut matcher, mut out) = (Matcher::new(&text, clock), Output { bytes: Vec::new(), limit: memory_limit });
    let (mut last_end, mut count) = (None, 0);
    while count < most {
        let from = last_end.unwrap_or(0);
        let (pattern, starts) = anchored(&pattern, from, text.len());
        let Some(whole) = matcher.search(pattern, starts, last_end)? else { break };
        out.add(&text[from..whole.start])?;
        (last_end, count) = (Some(whole.end), count + 1);
        let value = match &replacement {
            Value::String(template) => {
                expand(&template.as_bytes(), &matcher, &text, &whole, &mut out)?;
                continue;
            }
            Value::Table(table) => table.get(capture(lua, &text, matcher.capture(0, &whole)?)?)?,
            function => lua.convert::<mlua::Function>(function)?.call(captures(lua, &matcher, &text, &whole, 1)?)?,
        };
        match value {
            Value::Nil | Value::Boolean(false) => out.add(&text[whole])?,
            value => out.add(&lua.unpack::<LuaString>(value)?.as_bytes())?,
        }
    }
    out.add(&text[last_end.unwrap_or(0)..])?;
    Ok((lua.create_string(out.bytes)?, count))
}

fn expand(
    mut template: &[u8],
    matcher: &Matcher<'_>,
    text: &[u8],
    whole: &Range<usize>,
    out: &mut Output,
) -> mlua::Result<()> {
    while let Some(at) = memchr::memchr(b'%', template) {
        out.add(&template[..at])?;
        match template.get(at + 1) {
            Some(b'%') => out.add(b"%")?,
            Some(b'0') => out.add(&text[whole.clone()])?,
            Some(digit @ b'1'..=b'9') => match matcher.capture(usize::from(digit - b'1'), whole)? {
                Captured::Text(range) => out.add(&text[range])?,
                Captured::Position(at) => out.add((at + 1).to_string().as_bytes())?,
            },
            _ => return Err(mlua::Error::runtime("invalid use of '%' in replacement string")),
        }
        template = &template[at + 2..];
    }
    out.add(template)
}

/// Bytes outside the interpreter's memory, under the same limit.
struct Output {
    bytes: Vec<u8>,
    limit: usize,
}

impl Output {
    fn add(&mut self, bytes: &[u8]) -> mlua::Result<()> {
        if self.bytes.len() + bytes.len() > self.limit {
            return Err(out_of_memory());
        }
        self.bytes.extend_from_slice(bytes);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn agrees_with_the_interpreters_own_functions() {
        const PIECES: &str =
            "a b 1 . %a %d %S %. [ab] [^a] [a-c1] []a] [%d-] * + - ? ( ) () (a*) (.-) ^ $ %1 %b() %f[%w] % [";
        const PROBE: &str = "
            local text, pattern, from = ...
            local function show(is_ok, ...)
              local values = table.pack(...)
              for index = 1, values.n do values[index] = type(values[index]) .. tostring(values[index]) end
              return is_ok and table.concat(values, ' ') or 'error'
            end
            local function all()
              local found = {}
              for one, other in text:gmatch(pattern, from) do found[#found + 1] = show(true, one, other) end
              return table.concat(found, ',')
            end
            return {
              show(pcall(string.find, text, pattern, from)), show(pcall(string.find, text, pattern, from, true)),
              show(pcall(string.match, text, pattern, from)), show(pcall(all)),
              show(pcall(string.gsub, text, pattern, '<%0%1%%>')), show(pcall(string.gsub, text, pattern, 7, from)),
              show(pcall(string.gsub, text, pattern, { a = 'A', b = false, [2] = 2.5 })),
              show(pcall(string.gsub, text, pattern, function(_, second) return second end)),
            }";
        let (theirs, ours) = (Lua::new(), Lua::new());
        install(&ours, &Arc::new(Clock::new(Duration::MAX)), usize::MAX).unwrap();
        let probes = [&theirs, &ours].map(|lua| lua.load(PROBE).into_function().unwrap());
        let (mut random, pieces) = (fastrand::Rng::with_seed(7), PIECES.split(' ').collect::<Vec<_>>());
        for _ in 0..5000 {
            let text: String =
                (0..random.usize(..9)).filter_map(|_| random.choice("aab1(). ]".chars().collect::<Vec<_>>())).collect();
            let pattern: String = (0..random.usize(..6)).filter_map(|_| random.choice(&pieces).copied()).collect();
            let arguments = (text.as_str(), pattern.as_str(), random.bool().then(|| random.i64(-11..11)));
            let [expected, found] = probes.each_ref().map(|probe| probe.call::<Vec<String>>(arguments).unwrap());
            assert_eq!(found, expected, "{arguments:?}");
        }
    }
}
