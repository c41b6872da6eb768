//! Media types that a flow defines, in the XML format of Apache Tika.

use std::cmp::Reverse;
use std::io::Read;
use std::ops::RangeInclusive;

use roxmltree::{Document, Node};

use super::{HEAD, Kind};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const LARGEST_FILE: u64 = 1024 * 1024;
const DEEPEST_MATCH: usize = 32;

#[derive(Default)]
pub struct Custom {
    /// Media types with their extensions. The other fields index this one.
    kinds: Vec<(String, String)>,
    globs: Vec<(glob::Pattern, usize)>,
    /// With the highest priority first.
    magics: Vec<(u64, Match, usize)>,
}

struct Match {
    offsets: RangeInclusive<usize>,
    value: Vec<u8>,
    mask: Vec<u8>,
    /// If there are any, one of them must hold too.
    inner: Vec<Match>,
}

impl Custom {
    /// `given` is XML, or the path of a file.
    pub fn load(given: &str) -> Result<Self> {
        let mut xml = given.trim().to_owned();
        if !xml.starts_with('<') {
            let file = weir_api::policy::open(std::mem::take(&mut xml))?;
            if file.take(LARGEST_FILE + 1).read_to_string(&mut xml)? as u64 > LARGEST_FILE {
                return Err("the file has more than 1 MiB".into());
            }
        }
        let (document, mut custom) = (Document::parse(&xml)?, Self::default());
        for (index, kind) in children(document.root_element(), "mime-type").enumerate() {
            let mut extension = None;
            if children(kind, "root-XML").next().is_some() {
                return Err("`root-XML` is not supported".into());
            }
            for glob in children(kind, "glob") {
                if glob.attribute("isregex") == Some("true") {
                    return Err("`isregex` is not supported".into());
                }
                let pattern = required(glob, "pattern")?;
                extension = extension.or(pattern.strip_prefix('*').filter(|rest| rest.starts_with('.')));
                custom.globs.push((glob::Pattern::new(pattern)?, index));
            }
            for magic in children(kind, "magic") {
                let priority = number(magic.attribute("priority").unwrap_or("50"))?;
                custom.magics.extend(matches(magic, 0)?.into_iter().map(|it| (priority, it, index)));
            }
            custom.kinds.push((required(kind, "type")?.to_owned(), extension.unwrap_or_default().to_owned()));
        }
        custom.magics.sort_by_key(|magic| Reverse(magic.0));
        if custom.kinds.is_empty() { Err("it defines no `mime-type`".into()) } else { Ok(custom) }
    }

    pub fn by_content(&self, head: &[u8]) -> Option<Kind<'_>> {
        self.magics.iter().find(|magic| magic.1.holds(head)).map(|magic| self.kind(magic.2))
    }

    pub fn by_name(&self, name: &str) -> Option<Kind<'_>> {
        let options = glob::MatchOptions { case_sensitive: false, ..Default::default() };
        self.globs.iter().find(|glob| glob.0.matches_with(name, options)).map(|glob| self.kind(glob.1))
    }

    fn kind(&self, index: usize) -> Kind<'_> {
        (&self.kinds[index].0, &self.kinds[index].1)
    }
}

impl Match {
    fn holds(&self, head: &[u8]) -> bool {
        let mask = || self.mask.iter().chain(std::iter::repeat(&0xFF));
        let is_equal =
            |found: &[u8]| found.iter().zip(&self.value).zip(mask()).all(|((a, b), mask)| (a ^ b) & mask == 0);
        self.offsets.clone().map_while(|offset| head.get(offset..offset + self.value.len())).any(is_equal)
            && (self.inner.is_empty() || self.inner.iter().any(|inner| inner.holds(head)))
    }
}

fn children<'a, 'x>(node: Node<'a, 'x>, name: &'static str) -> impl Iterator<Item = Node<'a, 'x>> {
    node.children().filter(move |child| child.tag_name().name() == name)
}

fn required<'a>(node: Node<'a, '_>, name: &str) -> Result<&'a str> {
    Ok(node.attribute(name).ok_or_else(|| format!("a `{}` lacks its `{name}`", node.tag_name().name()))?)
}

fn number(text: &str) -> Result<u64> {
    let parsed = text.strip_prefix("0x").map_or_else(|| text.parse(), |digits| u64::from_str_radix(digits, 16));
    Ok(parsed.map_err(|_| format!("`{text}` is not a number"))?)
}

fn matches(parent: Node<'_, '_>, depth: usize) -> Result<Vec<Match>> {
    let read = |node: Node<'_, '_>| {
        let (kind, offset) = (node.attribute("type").unwrap_or("string"), node.attribute("offset").unwrap_or("0"));
        let (first, last) = offset.split_once(':').unwrap_or((offset, offset));
        if number(first)? >= HEAD as u64 || depth > DEEPEST_MATCH {
            return Err("a `match` must start within 8 KiB, and be nested 32 deep at most".into());
        }
        Ok(Match {
            offsets: number(first)? as usize..=number(last)?.min(HEAD as u64) as usize,
            value: bytes(kind, required(node, "value")?)?,
            mask: node.attribute("mask").map_or(Ok(Vec::new()), |mask| bytes(kind, mask))?,
            inner: matches(node, depth + 1)?,
        })
    };
    children(parent, "match").map(read).collect()
}

fn bytes(kind: &str, text: &str) -> Result<Vec<u8>> {
    Ok(match kind {
        "string" => text.strip_prefix("0x").map_or_else(|| unescape(text), |digits| Ok(hex::decode(digits)?))?,
        "byte" => vec![u8::try_from(number(text)?)?],
        "big16" => u16::try_from(number(text)?)?.to_be_bytes().into(),
        "big32" => u32::try_from(number(text)?)?.to_be_bytes().into(),
        "little16" => u16::try_from(number(text)?)?.to_le_bytes().into(),
        "little32" => u32::try_from(number(text)?)?.to_le_bytes().into(),
        other => return Err(format!("a `match` of the type `{other}` is not supported").into()),
    })
}

fn unescape(mut text: &str) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    while let Some((plain, escape)) = text.split_once('\\') {
        bytes.extend(plain.bytes());
        let octal = escape.bytes().take(3).take_while(|digit| matches!(digit, b'0'..=b'7')).count();
        let (byte, length) = match escape.bytes().next() {
            Some(b'x') => (u8::from_str_radix(escape.get(1..3).unwrap_or_default(), 16)?, 3),
            Some(b'0'..=b'7') => (u8::from_str_radix(&escape[..octal], 8)?, octal),
            Some(b'n') => (b'\n', 1),
            Some(b'r') => (b'\r', 1),
            Some(b't') => (b'\t', 1),
            Some(other) if other.is_ascii() => (other, 1),
            _ => return Err("a backslash escapes nothing".into()),
        };
        bytes.push(byte);
        text = &escape[length..];
    }
    bytes.extend(text.bytes());
    Ok(bytes)
}
