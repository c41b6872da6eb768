//! Compiles stylesheets, and decides what they may read.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use quick_xml::events::Event;
use weir_api::prelude::*;
use xslt2::resolver::path_to_uri;
use xslt2::{CompiledStylesheet, Compiler, MemoryResolver, Resolver};

use crate::source;

const XSLT: &str = "http://www.w3.org/1999/XSL/Transform";
/// How the namespaces of other processors' extensions start.
const EXTENSIONS: [&str; 6] =
    ["java:", "xalan:", "http://exslt.org/", "http://saxon.sf.net/", "http://xml.apache.org/", "urn:schemas-microsoft"];

#[derive(Clone, PartialEq)]
pub enum Origin {
    Text(String),
    File(PathBuf),
}

impl Origin {
    pub fn of(given: &str) -> Result<Self> {
        let given = given.trim_start_matches('\u{feff}').trim();
        if given.starts_with('<') { Ok(Self::Text(given.to_owned())) } else { source::locate(given).map(Self::File) }
    }
}

pub struct Stylesheet<'a> {
    pub compiled: CompiledStylesheet<'a>,
    /// What `document()` and its like read through.
    pub documents: Arc<dyn Resolver>,
}

impl<'a> Stylesheet<'a> {
    pub fn compile(compiler: Compiler<'a>, origin: &Origin, indents: bool, is_secure: bool) -> Result<Self> {
        let (path, text) = match origin {
            Origin::Text(text) => (source::locate("stylesheet")?, text.clone()),
            Origin::File(path) => (path.clone(), source::text(&source::read(path)?, !is_secure)?),
        };
        let ((text, is_first_version), uri) = (vetted(text)?, path_to_uri(&path));
        let with_own = |files| Arc::new(MemoryResolver::with_fallback(Arc::new(files)).with(&uri, &text));
        // The library has no way to overrule `indent`, but an importing stylesheet has.
        let (version, indent) = (if is_first_version { "1.0" } else { "2.0" }, if indents { "yes" } else { "no" });
        let href = quick_xml::escape::escape(&uri);
        let outer = format!(
            r#"<xsl:stylesheet version="{version}" xmlns:xsl="{XSLT}" xmlns:exsl="http://exslt.org/common">
              <xsl:import href="{href}"/><xsl:output indent="{indent}"/>
              <xsl:function name="exsl:node-set"><xsl:param name="tree"/><xsl:sequence select="$tree"/></xsl:function>
            </xsl:stylesheet>"#
        );
        let compiled = compiler.with_resolver(with_own(Files::Modules)).compile_str(&outer, "urn:weir:stylesheet");
        let documents = with_own(match origin {
            _ if !is_secure => Files::Any,
            Origin::File(path) => Files::Within(path.parent().and_then(|it| it.canonicalize().ok())),
            Origin::Text(_) => Files::Within(None),
        });
        Ok(Self { compiled: compiled.or_invalid("not XSLT 1.0 or 2.0")?, documents })
    }
}

#[derive(Debug)]
enum Files {
    Modules,
    Any,
    Within(Option<PathBuf>),
}

impl Files {
    fn read(&self, uri: &str) -> Result<String> {
        let path = source::locate(uri)?;
        let is_in = |directory: &Path| path.canonicalize().is_ok_and(|path| path.starts_with(directory));
        if matches!(self, Self::Within(directory) if !directory.as_deref().is_some_and(is_in)) {
            return Err(Error::invalid("with Secure Processing, only files in the stylesheet's directory are read"));
        }
        let text = source::text(&source::read(&path)?, true)?;
        if matches!(self, Self::Modules) { Ok(vetted(text)?.0) } else { Ok(text) }
    }
}

impl Resolver for Files {
    fn resolve_text(&self, uri: &str) -> Result<String, String> {
        self.read(uri).map_err(|error| error.to_string())
    }
}

/// Refuses what would fail only once an item comes, and says whether the version is 1.0.
///
/// A later version than 2.0 becomes 2.0. Otherwise what XSLT 3.0 added would be ignored, as the standard demands, and
/// the result be wrong.
fn vetted(mut text: String) -> Result<(String, bool)> {
    let (mut parser, mut version, mut is_root) = (quick_xml::Reader::from_str(&text), None, true);
    let mut extensions = Vec::new();
    loop {
        let tag = match parser.read_event().or_invalid("the stylesheet is malformed")? {
            Event::Start(tag) | Event::Empty(tag) => tag,
            Event::Eof => break,
            _ => continue,
        };
        for attribute in tag.attributes().flatten() {
            let (name, value) = (attribute.key.into_inner(), &*attribute.value);
            let is_version = match tag.local_name().as_ref() {
                "stylesheet" | "transform" => name == "version",
                _ => name.ends_with(":version"),
            };
            if is_root && is_version {
                // The value is a slice of the text.
                let start = value.as_ptr().addr() - text.as_ptr().addr();
                version = value.trim().parse::<f32>().ok().map(|number| (number, start..start + value.len()));
            } else if name == "href" && tag.local_name().as_ref() == "result-document" {
                return Err(Error::invalid("xsl:result-document with an href is not supported"));
            } else if let Some(prefix) = name.strip_prefix("xmlns:") {
                extensions.extend(EXTENSIONS.iter().any(|it| value.starts_with(it)).then(|| format!("{prefix}:")));
            } else if let Some(call) = extensions.iter().find_map(|prefix| extension_call(value, prefix)) {
                return Err(Error::invalid(format!("the extension function `{call}` is not supported")));
            }
        }
        is_root = false;
    }
    let is_first_version = version.as_ref().is_some_and(|(number, _)| *number < 2.0);
    if let Some((_, place)) = version.filter(|(number, _)| *number > 2.0) {
        text.replace_range(place, "2.0");
    }
    Ok((text, is_first_version))
}

fn extension_call<'a>(expression: &'a str, prefix: &str) -> Option<&'a str> {
    let is_of_name = |mark: char| mark.is_alphanumeric() || matches!(mark, ':' | '-' | '_' | '.');
    let (before_last_bracket, _) = expression.rsplit_once('(')?;
    let mut calls = before_last_bracket.split('(').filter_map(|before| before.rsplit(|it| !is_of_name(it)).next());
    calls.find(|call| call.strip_prefix(prefix).is_some_and(|name| name != "node-set"))
}
