//! Reads modules.

use weir_record::Value;

use crate::ber::{CLASSES, CONTEXT, MAX_DEPTH, Tag};
use crate::primitive::{self, BIT_STRING, ENUMERATED, INTEGER};
use crate::syntax::{Component, Group, Grouping, Module, Preset, Syntax};
use crate::tokens::{Parsed, Tokens};

pub fn modules(text: &str) -> Parsed<Vec<Module>> {
    let (mut parser, mut modules) =
        (Parser { tokens: Tokens::new(text), tagging: "", is_extensible: false }, Vec::new());
    while modules.is_empty() || !parser.tokens.peek().is_empty() {
        modules.push(parser.module()?);
    }
    Ok(modules)
}

struct Parser<'a> {
    tokens: Tokens<'a>,
    /// The module's default: EXPLICIT, IMPLICIT or AUTOMATIC.
    tagging: &'a str,
    is_extensible: bool,
}

impl Parser<'_> {
    fn module(&mut self) -> Parsed<Module> {
        let mut module = Module { name: self.tokens.name()?.into(), ..Module::default() };
        self.tokens.skip_bracket("{")?;
        self.tokens.expect("DEFINITIONS")?;
        (self.tagging, self.is_extensible) = ("EXPLICIT", false);
        while !self.tokens.take("::=") {
            match self.tokens.name()? {
                tagging @ ("IMPLICIT" | "AUTOMATIC") => self.tagging = tagging,
                word => self.is_extensible |= word == "EXTENSIBILITY",
            }
        }
        self.tokens.expect("BEGIN")?;
        if self.tokens.take("EXPORTS") {
            while self.tokens.next()? != ";" {}
        }
        if self.tokens.take("IMPORTS") {
            let mut names: Vec<&str> = Vec::new();
            while !self.tokens.take(";") {
                if self.tokens.take("FROM") {
                    let source = self.tokens.name()?;
                    module.imports.extend(names.drain(..).map(|name| (name.into(), source.into())));
                } else if !self.tokens.skip_bracket("{")? {
                    names.push(self.tokens.next()?);
                }
            }
        }
        while !self.tokens.take("END") {
            self.assignment(&mut module)?;
        }
        Ok(module)
    }

    /// Only those of types are kept.
    fn assignment(&mut self, module: &mut Module) -> Parsed<()> {
        let name = self.tokens.name()?;
        self.tokens.skip_bracket("{")?;
        if !self.tokens.take("::=") {
            let is_macro = self.tokens.take("MACRO");
            while self.tokens.next()? != if is_macro { "END" } else { "::=" } {}
            return if is_macro { Ok(()) } else { self.value().map(drop) };
        }
        if self.tokens.take("CLASS") {
            self.tokens.skip_bracket("{")?;
            if self.tokens.take("WITH") {
                self.tokens.expect("SYNTAX")?;
                self.tokens.skip_bracket("{")?;
            }
        } else if module.types.insert(name.into(), self.syntax(0)?).is_some() {
            return Err(format!("`{name}` is defined twice"));
        }
        Ok(())
    }

    /// Passes over a value, and returns it if it is simple.
    fn value(&mut self) -> Parsed<Option<Preset>> {
        let mut is_simple = true;
        while !self.tokens.skip_bracket("{")? {
            let token = self.tokens.next()?;
            if self.tokens.take(":") || self.tokens.take(".") {
                is_simple = false;
                continue;
            }
            let quoted = |mark| token.strip_prefix(mark).and_then(|text| text.strip_suffix(mark));
            let preset = if let Some(digits) = quoted('\'') {
                self.tokens.next()?;
                Preset::Value(digits.into())
            } else if matches!(token, "TRUE" | "FALSE") {
                Preset::Value(Value::Bool(token == "TRUE"))
            } else {
                let value = token.parse().ok().map(Value::Int).or(quoted('"').map(Value::from));
                value.map_or_else(|| Preset::Named(token.into()), Preset::Value)
            };
            return Ok(is_simple.then_some(preset));
        }
        Ok(None)
    }

    fn syntax(&mut self, depth: usize) -> Parsed<Syntax> {
        if depth > MAX_DEPTH {
            return Err(self.tokens.wanted("a type that is less deeply nested"));
        }
        if self.tokens.take("[") {
            let class = CLASSES.iter().position(|class| self.tokens.take(class)).map_or(CONTEXT, |class| class as u8);
            let number = self.tokens.peek().parse().map_err(|_| self.tokens.wanted("the number of a tag"))?;
            self.tokens.next()?;
            self.tokens.expect("]")?;
            let is_implicit =
                self.tokens.take("IMPLICIT") || !self.tokens.take("EXPLICIT") && self.tagging != "EXPLICIT";
            return Ok(Syntax::Tagged {
                tag: Tag { class, number },
                is_implicit,
                inner: self.syntax(depth + 1)?.into(),
            });
        }
        let syntax = match self.tokens.name()? {
            "CHOICE" => self.group(Grouping::Choice, depth)?,
            "SEQUENCE" if self.tokens.peek() == "{" => self.group(Grouping::Sequence, depth)?,
            "SET" if self.tokens.peek() == "{" => self.group(Grouping::Set, depth)?,
            word @ ("SEQUENCE" | "SET") => {
                self.tokens.take("SIZE");
                self.tokens.skip_bracket("(")?;
                self.tokens.expect("OF")?;
                if self.tokens.peek().starts_with(char::is_lowercase) {
                    self.tokens.next()?;
                }
                Syntax::List(Tag::universal(if word == "SET" { 17 } else { 16 }), self.syntax(depth + 1)?.into())
            }
            "ANY" => {
                if self.tokens.take("DEFINED") {
                    self.tokens.expect("BY")?;
                    self.tokens.name()?;
                }
                Syntax::Open
            }
            word => self.named(word)?,
        };
        while self.tokens.skip_bracket("(")? {}
        Ok(syntax)
    }

    fn named(&mut self, word: &str) -> Parsed<Syntax> {
        if let Some((number, second_word)) = primitive::named(word) {
            second_word.map(|word| self.tokens.expect(word)).transpose()?;
            let has_names = matches!(number, INTEGER | BIT_STRING | ENUMERATED) && self.tokens.take("{");
            return Ok(Syntax::Primitive(number, if has_names { self.named_numbers()? } else { Vec::new() }));
        }
        let (mut module, mut name) = (None, word);
        if self.tokens.take(".") {
            if self.tokens.take("&") {
                return self.tokens.name().map(|_| Syntax::Open);
            }
            (module, name) = (Some(word.into()), self.tokens.name()?);
        }
        // Parameters that are values only serve constraints.
        self.tokens.skip_bracket("{")?;
        Ok(Syntax::Reference { module, name: name.into() })
    }

    /// A name without a number gets the least that is free, or after the extension marker, the next above the last.
    fn named_numbers(&mut self) -> Parsed<Vec<(String, i64)>> {
        let (mut names, mut is_addition) = (Vec::new(), false);
        while !self.tokens.take("}") {
            if self.tokens.take("...") {
                is_addition = true;
            } else if !self.tokens.take(",") {
                let (name, mut ahead) = (self.tokens.name()?, self.tokens);
                let number = ahead.take("(").then(|| ahead.peek().parse::<i64>().ok());
                self.tokens.skip_bracket("(")?;
                names.extend((number != Some(None)).then_some((name, number.flatten(), is_addition)));
            }
        }
        let taken: Vec<_> = names.iter().filter(|(.., is_addition)| !is_addition).filter_map(|it| it.1).collect();
        let mut next = 0;
        let numbered = |(name, given, is_addition): (&str, Option<i64>, bool)| {
            let number = given.or_else(|| (next..i64::MAX).find(|number| !taken.contains(number))).unwrap_or(next);
            if given.is_none() || is_addition {
                next = number.saturating_add(1);
            }
            (name.into(), number)
        };
        Ok(names.into_iter().map(numbered).collect())
    }

    fn group(&mut self, grouping: Grouping, depth: usize) -> Parsed<Syntax> {
        self.tokens.expect("{")?;
        let (mut components, mut markers) = (Vec::new(), 0);
        while !self.tokens.take("}") {
            // The double brackets around a version's additions mean nothing in BER.
            if self.tokens.take("[") {
                self.tokens.expect("[")?;
                if self.tokens.peek().starts_with(char::is_numeric) {
                    self.tokens.next()?;
                    self.tokens.expect(":")?;
                }
            }
            if self.tokens.take("...") {
                markers += 1;
                if self.tokens.take("!") {
                    self.value()?;
                }
            } else {
                components.push(self.component(markers == 1, depth)?);
            }
            while self.tokens.take("]") {}
            if self.tokens.peek() != "}" {
                self.tokens.expect(",")?;
            }
        }
        let is_tagged = |it: &Component| it.name.is_some() && matches!(it.syntax, Syntax::Tagged { .. });
        let has_automatic_tags = self.tagging == "AUTOMATIC" && !components.iter().any(is_tagged);
        Ok(Syntax::Group(Group {
            grouping,
            components,
            is_extensible: self.is_extensible || markers > 0,
            has_automatic_tags,
        }))
    }

    fn component(&mut self, is_addition: bool, depth: usize) -> Parsed<Component> {
        let name = match self.tokens.name()? {
            "COMPONENTS" => self.tokens.expect("OF").map(|()| None)?,
            name => Some(name.into()),
        };
        let (syntax, has_default) = (self.syntax(depth + 1)?, self.tokens.take("DEFAULT"));
        let default = if has_default { self.value()? } else { None };
        let is_optional = has_default || self.tokens.take("OPTIONAL") || is_addition;
        Ok(Component { name, syntax, is_optional, is_addition, default })
    }
}
