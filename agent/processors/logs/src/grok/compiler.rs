//! Turns a Grok expression into one regular expression, and a list of what it captures.

use weir_api::Regex;
use weir_expr::date::DateFormat;
use weir_expr::regex::Captures;
use weir_record::Type;

use super::Library;

const MAX_DEPTH: usize = 64;
const MAX_EXPANSION: usize = 256 * 1024;
/// Keeps a number from starting in the middle of another.
const NUMBER_GUARD: &str = r"(?<![-+.\d])";

/// A field of an expression.
#[derive(Clone)]
pub struct Capture {
    pub name: String,
    /// What its suffix asks for: `%{INT:size:int}`.
    pub kind: Type,
    /// The pattern of `%{DATA:time:date:yyyy-MM-dd}`.
    pub date_format: Option<DateFormat>,
    /// Whether it lies within another field.
    pub is_nested: bool,
    /// One for each place where the name stands.
    groups: Vec<usize>,
}

impl Capture {
    /// What it matched in `line`, once for each of its places that took part. Quotes around a text are dropped.
    #[inline]
    pub fn texts<'a>(&self, line: &'a str, found: &Captures) -> impl Iterator<Item = &'a str> {
        self.groups.iter().filter_map(move |&group| Some(unquoted(&line[found.get(group)?])))
    }
}

#[inline]
fn unquoted(text: &str) -> &str {
    match text.as_bytes() {
        [first @ (b'"' | b'\''), inner @ .., last] if first == last && !inner.contains(first) => {
            &text[1..text.len() - 1]
        }
        _ => text,
    }
}

/// A compiled expression. It matches anywhere in a text.
#[derive(Clone)]
pub struct Grok {
    pub regex: Regex,
    pub captures: Vec<Capture>,
}

impl Grok {
    /// With `captures_unnamed`, `%{INT}` is a field too, under the name `INT`.
    pub fn new(expression: &str, library: &Library<'_>, captures_unnamed: bool) -> Result<Self, String> {
        let mut compiler = Compiler { library, captures_unnamed, out: String::new(), places: Vec::new() };
        compiler.expand(expression, Context { depth: 0, is_nested: false, follows_literal: true })?;
        let regex = Regex::new(&compiler.out).map_err(|error| error.to_string())?;
        let mut captures = Vec::<Capture>::new();
        let groups = regex.group_names().iter().enumerate();
        for (group, place) in
            groups.filter_map(|(group, name)| Some((group, name.as_ref()?[1..].parse::<usize>().ok()?)))
        {
            let Some(place) = compiler.places.get(place) else { continue };
            let index = captures.iter().position(|known| known.name == place.name).unwrap_or(captures.len());
            if index == captures.len() {
                captures.push(place.clone());
            }
            captures[index].groups.push(group);
            captures[index].is_nested &= place.is_nested;
        }
        Ok(Self { regex, captures })
    }
}

struct Compiler<'a> {
    library: &'a Library<'a>,
    captures_unnamed: bool,
    out: String,
    /// The group of the nth is named `gN`, since fields may have any name, and the same one twice.
    places: Vec<Capture>,
}

#[derive(Clone, Copy)]
struct Context {
    depth: usize,
    is_nested: bool,
    /// Whether what comes before cannot be part of a number.
    follows_literal: bool,
}

impl Compiler<'_> {
    fn expand(&mut self, pattern: &str, context: Context) -> Result<(), String> {
        let mut rest = pattern.strip_prefix(NUMBER_GUARD).filter(|_| context.follows_literal).unwrap_or(pattern);
        while let Some(next) = rest.chars().next() {
            if self.out.len() > MAX_EXPANSION {
                return Err(format!("its patterns come to more than {} KiB", MAX_EXPANSION >> 10));
            }
            if let Some((reference, after)) = reference(rest) {
                let before = &pattern[..pattern.len() - rest.len()];
                let follows_literal = ends_in_literal(before).unwrap_or(context.follows_literal);
                self.insert(reference, Context { depth: context.depth + 1, follows_literal, ..context })?;
                rest = after;
            } else if let Some((name, after)) = name_after("(?<", rest) {
                self.open_group(name, context)?;
                rest = after;
            } else if let Some((name, after)) = name_after(r"\k<", rest) {
                let place = self.places.iter().rposition(|place| place.name == name);
                self.out += &format!(r"\k<g{}>", place.ok_or_else(|| format!("no group is named `{name}`"))?);
                rest = after;
            } else {
                let taken;
                (taken, rest) = rest.split_at(rest.ceil_char_boundary(if next == '\\' { 2 } else { 1 }));
                self.out += taken;
            }
        }
        Ok(())
    }

    /// Writes out `PATTERN`, `PATTERN:field`, `PATTERN:field:type` or `PATTERN:field=definition`.
    fn insert(&mut self, reference: &str, mut context: Context) -> Result<(), String> {
        let (head, definition) = reference.split_once('=').map_or((reference, None), |(head, own)| (head, Some(own)));
        let (name, field) = head.split_once(':').map_or((head, None), |(name, field)| (name, Some(field)));
        let definition = definition.or_else(|| self.library.get(name));
        let definition = definition.ok_or_else(|| format!("there is no pattern `{name}`"))?;
        if context.depth > MAX_DEPTH {
            return Err(format!("the pattern `{name}` contains itself, or lies more than {MAX_DEPTH} deep"));
        }
        match field.or(self.captures_unnamed.then_some(name)).filter(|field| *field != "UNWANTED") {
            Some(field) => {
                self.open_group(field, context)?;
                context.is_nested = true;
            }
            None => self.out += "(?:",
        }
        self.expand(definition, context)?;
        self.out.push(')');
        Ok(())
    }

    fn open_group(&mut self, field: &str, context: Context) -> Result<(), String> {
        let mut parts = field.splitn(3, [':', ';']);
        let (name, suffix, format) = (parts.next().unwrap_or_default(), parts.next(), parts.next());
        let kind = match suffix.unwrap_or("string").to_ascii_lowercase().as_str() {
            "string" | "text" => Type::String,
            "byte" | "short" | "int" | "integer" | "long" => Type::Long,
            "float" | "double" => Type::Double,
            "boolean" => Type::Boolean,
            "date" | "datetime" => Type::Timestamp,
            other => {
                return Err(format!("`{other}` is not one of the types int, long, float, double, boolean and date"));
            }
        };
        let date_format = format.filter(|_| kind == Type::Timestamp).map(DateFormat::new).transpose();
        let date_format = date_format.map_err(|error| error.to_string())?;
        self.out += &format!("(?<g{}>", self.places.len());
        self.places.push(Capture {
            name: name.into(),
            kind,
            date_format,
            is_nested: context.is_nested,
            groups: vec![],
        });
        Ok(())
    }
}

/// What is inside `%{...}` at the start of `text`, and what follows. `%{2}` is a regular expression's own.
fn reference(text: &str) -> Option<(&str, &str)> {
    let inside =
        text.strip_prefix("%{").filter(|inside| inside.starts_with(|it: char| it.is_alphabetic() || it == '_'))?;
    let mut depth = 1;
    let end = inside.find(|next| {
        depth += i32::from(next == '{') - i32::from(next == '}');
        depth == 0
    })?;
    Some((&inside[..end], &inside[end + 1..]))
}

fn name_after<'a>(opening: &str, text: &'a str) -> Option<(&'a str, &'a str)> {
    text.strip_prefix(opening).filter(|rest| !rest.starts_with(['=', '!']))?.split_once('>')
}

/// Whether a pattern surely ends in a character that no number has. `None` if it matches no character at all.
fn ends_in_literal(pattern: &str) -> Option<bool> {
    let pattern = pattern.trim_end_matches("(?:");
    let repeated = pattern.strip_suffix('+').unwrap_or(pattern);
    Some(match repeated.as_bytes() {
        [] | [b'^'] => return None,
        [.., b'\\', escaped] => b"st[(|{]):/\" ".contains(escaped),
        [.., b'?', _] | [.., b'?', _, _] => false,
        [.., last] => b" =:/\",;_#@".contains(last),
    })
}
