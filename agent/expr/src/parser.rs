//! Turns a property value into a tree, checking names, argument counts and types on the way.

use crate::cursor::Cursor;
use crate::error::{Error, Result};
use crate::expression::{Node, Reducer, Values};
use crate::functions::{self, Argument, Call, Function, Type};
use crate::number::Number;
use crate::regex::Regex;
use crate::subject::Scope;
use crate::value::{Kind, Value};

type Typed = (Node, Kind);

/// Gives the tree, and whether it looks up names that are known only at run time.
pub(crate) fn parse(text: &str, scope: &Scope) -> Result<(Node, bool)> {
    let mut parser = Parser { scope, has_late_names: false };
    let root = parser.template(Cursor::new(text), false)?;
    Ok((root, parser.has_late_names))
}

struct Parser<'a> {
    scope: &'a Scope,
    has_late_names: bool,
}

/// What stands before the first colon.
enum Head {
    One(Typed),
    /// Several values, and how tests on them combine.
    Many(Values, Reducer),
}

impl Parser<'_> {
    /// Reads text with expressions in it: a whole property, or a string inside an expression.
    fn template(&mut self, mut input: Cursor<'_>, is_string: bool) -> Result<Node> {
        let (mut parts, mut text) = (Vec::new(), String::new());
        let end_text = |text: &mut String, parts: &mut Vec<Node>| {
            let text = std::mem::take(text);
            parts.push(Node::Constant(if is_string { text.replace(r"\\", r"\") } else { text }.into()));
        };
        while input.peek().is_some() {
            text += input.take_while(|next| next != '$');
            let dollars = input.take_while(|next| next == '$');
            if input.peek() != Some('{') {
                text += dollars;
                continue;
            }
            // Before a brace each pair of dollars is one dollar, and an odd one out starts an expression.
            let mut ahead = input;
            let parsed = (dollars.len() % 2 == 1).then(|| self.expression(&mut ahead));
            if !matches!(parsed, Some(Ok(_))) && !is_closed(input) {
                text = text + dollars + input.rest();
                break;
            }
            text += &dollars[..dollars.len() / 2];
            if let Some((node, _)) = parsed.transpose()? {
                input = ahead;
                if !text.is_empty() {
                    end_text(&mut text, &mut parts);
                }
                parts.push(node);
            }
        }
        if !text.is_empty() || parts.is_empty() {
            end_text(&mut text, &mut parts);
        }
        Ok(if parts.len() == 1 { parts.remove(0) } else { Node::Concatenation(parts) })
    }

    /// Reads what follows a `$`.
    fn expression(&mut self, input: &mut Cursor<'_>) -> Result<Typed> {
        expect(input, "{")?;
        input.descend()?;
        let mut calls = Vec::new();
        let head = self.head(input, &mut calls)?;
        let mut kind = if let Head::One((_, kind)) = head { kind } else { Kind::Text };
        let mut reducer = None;
        while reducer.is_none() && token(input, ":") {
            skip_blank(input);
            let (start, name) = (*input, name(input));
            if matches!(name, "join" | "count") {
                let mut arguments = self.arguments(input)?;
                reducer = Some(match (name, arguments.pop(), arguments.is_empty()) {
                    ("count", None, _) => (Reducer::Count, Kind::Number),
                    ("join", Some((delimiter, _)), true) => (Reducer::Join(Box::new(delimiter)), Kind::Text),
                    _ => return Err(start.error("`join` takes one argument and `count` none")),
                });
            } else {
                let function = functions::find(name, true).map_err(|error| error.at(start.text, start.at))?;
                kind = self.call(function, kind, start, input, &mut calls)?;
            }
        }
        if token(input, ":") {
            return Err(input.error("nothing can follow `join` or `count`; wrap it as `${literal(${...}):...}`"));
        }
        input.ascend();
        input
            .expect("}")
            .map_err(|_| input.error("expected `:` or `}`; put a name with special characters in quotes"))?;
        Ok(match (head, reducer) {
            (Head::One((node, _)), None) if calls.is_empty() => (node, kind),
            (Head::One((node, _)), None) => (Node::Chain(Box::new(node), calls), kind),
            (Head::One((node, _)), Some((reducer, kind))) => {
                (Node::Each(Values::Listed(vec![node]), calls, reducer), kind)
            }
            (Head::Many(values, test), None) if kind == Kind::Boolean => (Node::Each(values, calls, test), kind),
            (Head::Many(values, Reducer::All), Some((reducer, kind))) => (Node::Each(values, calls, reducer), kind),
            _ => {
                return Err(
                    input.error("an `any...` function must end in a test, and `all...` in a test, `join` or `count`")
                );
            }
        })
    }

    fn head(&mut self, input: &mut Cursor<'_>, calls: &mut Vec<Call>) -> Result<Head> {
        skip_blank(input);
        let start = *input;
        let name_node = match input.peek() {
            Some('#') => return self.operand(input).map(Head::One),
            Some('$' | '\'' | '"') => self.operand(input)?.0,
            _ => {
                let name = name(input);
                if name.is_empty() || name.starts_with(|first: char| first.is_ascii_digit()) {
                    return Err(start.error("expected a name; put one that starts with a digit or symbol in quotes"));
                }
                skip_blank(input);
                if input.peek() == Some('(') {
                    return self.first_call(name, start, input, calls);
                }
                Node::Constant(name.to_owned().into())
            }
        };
        Ok(Head::One((self.attribute(name_node), Kind::Text)))
    }

    fn attribute(&mut self, name: Node) -> Node {
        match name.constant() {
            Some(name) => Node::Attribute { name: name.to_owned(), fallback: self.scope.fallback(name) },
            None => {
                self.has_late_names = true;
                Node::Indirect(Box::new(name))
            }
        }
    }

    fn first_call(
        &mut self,
        name: &str,
        start: Cursor<'_>,
        input: &mut Cursor<'_>,
        calls: &mut Vec<Call>,
    ) -> Result<Head> {
        let placed = |error: Error| error.at(start.text, start.at);
        let test = if name.starts_with("any") { Reducer::Any } else { Reducer::All };
        let values = match name {
            "anyAttribute" | "allAttributes" => {
                let names = self.arguments(input)?;
                if names.is_empty()
                    || names.iter().any(|(name, _)| name.constant().is_some_and(|name| name.trim().is_empty()))
                {
                    return Err(start.error(format!("`{name}` takes the names of attributes")));
                }
                Values::Listed(names.into_iter().map(|(name, _)| self.attribute(name)).collect())
            }
            "anyMatchingAttribute" | "allMatchingAttributes" => {
                let patterns = self.arguments(input)?;
                let constant: Option<Vec<&str>> = patterns.iter().map(|(pattern, _)| pattern.constant()).collect();
                let constant = constant.filter(|patterns| !patterns.is_empty());
                let constant =
                    constant.ok_or_else(|| start.error(format!("`{name}` takes constant regular expressions")))?;
                Values::Matching(constant.into_iter().map(Regex::new).collect::<Result<_>>().map_err(placed)?)
            }
            "anyDelineatedValue" | "allDelineatedValues" => {
                let Ok([(whole, _), (delimiter, _)]) = <[Typed; 2]>::try_from(self.arguments(input)?) else {
                    return Err(start.error(format!("`{name}` takes a text and a delimiter")));
                };
                let delimiter = Argument::new(delimiter, Type::Regex).map_err(placed)?;
                Values::Delineated(Box::new([Argument::new(whole, Type::Any)?, delimiter]))
            }
            _ => {
                let kind = self.call(functions::find(name, false).map_err(placed)?, Kind::Text, start, input, calls)?;
                return Ok(Head::One((Node::Constant(Value::Null), kind)));
            }
        };
        Ok(Head::Many(values, test))
    }

    /// Reads the arguments of a function that was named at `start`, adds the call and gives the kind of its result.
    fn call(
        &mut self,
        function: &'static Function,
        subject: Kind,
        start: Cursor<'_>,
        input: &mut Cursor<'_>,
        calls: &mut Vec<Call>,
    ) -> Result<Kind> {
        self.has_late_names |= function.name == "evaluateELString";
        let call = Call::new(function, subject, self.arguments(input)?);
        calls.push(call.map_err(|error| error.at(start.text, start.at))?);
        if function.result == Kind::Date && self.scope.dates_as_numbers {
            calls.push(Call::new(functions::find("toNumber", true)?, Kind::Date, Vec::new())?);
            return Ok(Kind::Number);
        }
        Ok(function.result)
    }

    fn arguments(&mut self, input: &mut Cursor<'_>) -> Result<Vec<Typed>> {
        expect(input, "(")?;
        let mut arguments = Vec::new();
        while !token(input, ")") {
            if !arguments.is_empty() && !input.eat(",") {
                return Err(input.error("expected `,` or `)`"));
            }
            arguments.push(self.operand(input)?);
        }
        Ok(arguments)
    }

    fn operand(&mut self, input: &mut Cursor<'_>) -> Result<Typed> {
        if token(input, "$") {
            return self.expression(input);
        }
        let start = *input;
        if input.eat("#{") {
            let name = input.take_while(|next| next != '}').trim().trim_matches(['\'', '"']);
            input.expect("}")?;
            let value =
                self.scope.parameters.get(name).ok_or_else(|| start.error(format!("unknown parameter `{name}`")))?;
            return Ok((Node::Constant(value.clone().into()), Kind::Text));
        }
        if matches!(input.peek(), Some('\'' | '"')) {
            let text = string(input)?;
            let node = self.template(input.embedded(&text), true).map_err(|error| error.at(start.text, start.at))?;
            return Ok((node, Kind::Text));
        }
        let (value, kind) = match input.take_while(|next| next.is_ascii_alphanumeric() || "+-.".contains(next)) {
            "null" => (Value::Null, Kind::Text),
            word @ ("true" | "false") => ((word == "true").into(), Kind::Boolean),
            word => {
                let decimal = || word.parse().ok().filter(|_| word.contains(['.', 'e', 'E'])).map(Number::Decimal);
                let number = word.parse().ok().map(Number::Whole).or_else(decimal);
                let unknown =
                    || start.error("expected a quoted string, a 64-bit number, true, false, null or `${...}`");
                (number.ok_or_else(unknown)?.into(), Kind::Number)
            }
        };
        Ok((Node::Constant(value), kind))
    }
}

fn name<'t>(input: &mut Cursor<'t>) -> &'t str {
    input.take_while(|next| !"${}()[],:;/*' \t\r\n".contains(next))
}

/// Skips white space and comments.
fn skip_blank(input: &mut Cursor<'_>) {
    input.skip_spaces();
    while !input.rest().starts_with("#{") && input.eat("#") {
        input.take_while(|next| next != '\n');
        input.skip_spaces();
    }
}

fn token(input: &mut Cursor<'_>, token: &str) -> bool {
    skip_blank(input);
    input.eat(token)
}

fn expect(input: &mut Cursor<'_>, token: &str) -> Result<()> {
    skip_blank(input);
    input.expect(token)
}

/// Reads a quoted string. `\\` stays doubled, since an expression inside the string has yet to read it.
fn string(input: &mut Cursor<'_>) -> Result<String> {
    let (start, quote, mut text) = (*input, input.next(), String::new());
    loop {
        match input.next() {
            None => return Err(start.error("this string is not closed")),
            Some('\\') => match input.next() {
                Some(itself @ ('\'' | '"')) => text.push(itself),
                Some('n') => text.push('\n'),
                Some('r') => text.push('\r'),
                Some('t') => text.push('\t'),
                other => text.extend(std::iter::once('\\').chain(other)),
            },
            next if next == quote => return Ok(text),
            Some(next) => text.push(next),
        }
    }
}

/// Whether the brace at the cursor has a partner. To NiFi, one without is plain text.
fn is_closed(mut input: Cursor<'_>) -> bool {
    let mut open = 0_usize;
    while let Some(next) = input.peek() {
        match next {
            '\'' | '"' if string(&mut input).is_ok() => continue,
            '{' => open += 1,
            '}' if open == 1 => return true,
            '}' => open -= 1,
            _ => {}
        }
        input.next();
    }
    false
}
