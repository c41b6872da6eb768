//! The XML in which NiFi saves advanced rules.

use quick_xml::Reader;
use quick_xml::events::Event;
use weir_api::{Property, ValueInfo};

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

#[derive(Default)]
pub struct Criteria {
    pub uses_original: bool,
    pub rules: Vec<RuleText>,
}

#[derive(Default)]
pub struct RuleText {
    pub name: String,
    pub conditions: Vec<String>,
    /// Attributes and their values.
    pub actions: Vec<(String, String)>,
}

impl Property for Criteria {
    const INFO: ValueInfo = String::INFO;

    fn parse(text: &str) -> Result<Self, String> {
        let mut document = Document(Reader::from_str(text));
        document.0.config_mut().expand_empty_elements = true;
        document.criteria().map_err(|error| {
            let read = text.bytes().take(document.0.buffer_position() as usize);
            format!("line {} of the rules: {error}", read.filter(|&byte| byte == b'\n').count() + 1)
        })
    }
}

struct Document<'a>(Reader<&'a [u8]>);

impl Document<'_> {
    fn criteria(&mut self) -> Outcome<Criteria> {
        let mut criteria = Criteria::default();
        while self.child(&["criteria"])?.is_some() {
            while let Some(name) = self.child(&["flowFilePolicy", "rules"])? {
                if name == "rules" {
                    criteria.rules.push(self.rule()?);
                    continue;
                }
                criteria.uses_original = match self.text()?.trim() {
                    "USE_ORIGINAL" => true,
                    "USE_CLONE" => false,
                    other => return Err(format!("`{other}` is neither USE_CLONE nor USE_ORIGINAL").into()),
                };
            }
        }
        Ok(criteria)
    }

    fn rule(&mut self) -> Outcome<RuleText> {
        let mut rule = RuleText::default();
        while let Some(name) = self.child(&["name", "conditions", "actions", "id", "comments"])? {
            match name {
                "name" => rule.name = self.text()?,
                "conditions" => {
                    let [Some(expression), _] = self.fields(["expression", "id"])? else {
                        return Err("a condition needs an <expression>".into());
                    };
                    rule.conditions.push(expression);
                }
                "actions" => {
                    let [Some(attribute), Some(value), _] = self.fields(["attribute", "value", "id"])? else {
                        return Err("an action needs an <attribute> and a <value>".into());
                    };
                    rule.actions.push((attribute, value));
                }
                _ => drop(self.text()?),
            }
        }
        if rule.name.trim().is_empty() || rule.conditions.is_empty() || rule.actions.is_empty() {
            return Err("a rule needs a <name>, <conditions> and <actions>".into());
        }
        Ok(rule)
    }

    fn fields<const N: usize>(&mut self, names: [&'static str; N]) -> Outcome<[Option<String>; N]> {
        let mut values = [const { None }; N];
        while let Some(name) = self.child(&names)? {
            let (_, value) = names.iter().zip(&mut values).find(|(it, _)| **it == name).expect("it is one of them");
            if value.replace(self.text()?).is_some() {
                return Err(format!("<{name}> is given twice").into());
            }
        }
        Ok(values)
    }

    /// Enters the next child, which must have one of these names, or leaves the current element.
    fn child(&mut self, names: &[&'static str]) -> Outcome<Option<&'static str>> {
        let expected = || format!("expected <{}>", names.join(">, <"));
        loop {
            match self.0.read_event()? {
                Event::Start(element) => {
                    let known = names.iter().copied().find(|&name| name == element.name().as_ref());
                    return Ok(Some(known.ok_or_else(|| format!("{}, not <{}>", expected(), &*element))?));
                }
                Event::End(_) => return Ok(None),
                Event::Eof if names == ["criteria"] => return Ok(None),
                Event::Eof => return Err("the XML ends early".into()),
                Event::Text(text) if text.trim().is_empty() => {}
                Event::Decl(_) | Event::Comment(_) => {}
                _ => return Err(expected().into()),
            }
        }
    }

    /// The rest of the current element.
    fn text(&mut self) -> Outcome<String> {
        let mut text = String::new();
        loop {
            match self.0.read_event()? {
                Event::Text(part) => text += &part.xml10_content(),
                Event::CData(part) => text += &part.xml10_content(),
                Event::GeneralRef(name) => text += &quick_xml::escape::unescape(&format!("&{};", &*name))?,
                Event::Comment(_) => {}
                Event::End(_) => return Ok(text),
                _ => return Err("expected text or an end tag".into()),
            }
        }
    }
}
