//! TransformXml.

use std::path::Component;
use std::time::Instant;

use weir_api::prelude::*;
use weir_record::{LookupService, Record, Value};
use xslt2::bumpalo::Bump;
use xslt2::xsd_schema::types::XmlValue;
use xslt2::xsd_schema::xpath::XmlItem;
use xslt2::{Compiler, NameTable, QName, TransformOptions, XPathValue, XsltFunctions};

use crate::apart::{Apart, Desk};
use crate::stylesheet::{Origin, Stylesheet};
use crate::{MAX_NAMES, source};

const MAX_TREES: usize = 512 << 20;

/// Transforms XML with a stylesheet in XSLT 1.0 or 2.0.
///
/// A stylesheet that says it is 3.0 runs if it uses nothing that 3.0 added. What it added, extension functions other
/// than `exsl:node-set`, `xsl:import-schema` and `xsl:result-document` with an `href` are refused by name. Included
/// stylesheets and other documents come from files, never from a server. Any entity but XML's own five is an error.
/// The output may be in UTF-8, UTF-16, US-ASCII or ISO-8859-1. Indentation differs from NiFi's, and text is sorted
/// without regard to its language.
///
/// Each document may have 16 MiB, and the trees of one transformation 512 MiB. A variable that holds a tree takes about
/// 120 KB of that each time it is set. Endless recursion fails the item, but there is no limit of time.
///
/// Tested against Saxon-HE 12 and xsltproc.
#[derive(Processor)]
#[route(success, "The content was replaced.")]
#[route(failure, "The content is not XML, or the stylesheet stopped with an error.")]
pub struct TransformXml {
    /// The stylesheet, or the path of its file. A path that an expression gives may not have `..` in it.
    #[property(name = "XSLT Document", alias = "XSLT file name")]
    document: Option<Expr>,
    /// Instead, a service with one coordinate, whose values are stylesheets.
    #[property(name = "XSLT Lookup", alias = "xslt-controller")]
    lookup: Option<Service<LookupService>>,
    /// What is looked up.
    #[property(name = "XSLT Lookup Key", alias = "xslt-controller-key")]
    key: Option<Expr>,
    /// Whether to indent the output, whatever the stylesheet says.
    #[property(alias = "indent-output", default = "true")]
    indent: bool,
    /// Whether to refuse content with a DOCTYPE, and let `document()` and its like read only in the directory of the
    /// stylesheet's file.
    #[property(default = "true")]
    secure_processing: bool,
    /// How many compiled stylesheets are kept. With 0, each item reads its stylesheet anew.
    #[property(default = "10")]
    cache_size: u32,
    /// A stylesheet that was not used for this long is read anew. 0 for never.
    #[property(alias = "cache-ttl-after-last-access", default = "60 secs")]
    cache_duration: Duration,
    /// The name of a parameter of the stylesheet, and its value.
    #[property(dynamic)]
    parameters: Dynamic<Expr>,
}

impl Build for TransformXml {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        if self.document.is_some() == self.lookup.is_some() {
            return Err(Error::property("XSLT Document", "give either this or XSLT Lookup"));
        }
        let coordinates = self.lookup.as_ref().map(|lookup| lookup.required_keys());
        if coordinates.as_ref().is_some_and(|coordinates| coordinates.len() != 1 || self.key.is_none()) {
            return Err(Error::property("XSLT Lookup", "it must require one coordinate, given in XSLT Lookup Key"));
        }
        let (name, contents) = (setup.name().to_owned(), setup.contents());
        let transformer = Transformer { settings: self, coordinates: coordinates.unwrap_or_default(), name, contents };
        Apart::start(true, move |desk| transformer.shift(desk))
    }
}

struct Transformer {
    settings: TransformXml,
    coordinates: Vec<String>,
    name: String,
    contents: Contents,
}

impl Transformer {
    fn shift(&self, desk: &mut Desk) -> Result<()> {
        let TransformXml { document, indent, secure_processing, cache_size, cache_duration, .. } = &self.settings;
        let (names, functions) = (NameTable::new(), XsltFunctions::new());
        let compile = |origin: &Origin| {
            Stylesheet::compile(Compiler::new(&names, &functions), origin, *indent, *secure_processing)
        };
        // The most recently used is first.
        let mut cache = Vec::new();
        if let Some(given) = document.as_ref().and_then(Expr::constant) {
            let origin = Origin::of(given).or_blame("XSLT Document")?;
            cache.push((compile(&origin).or_blame("XSLT Document")?, origin, Instant::now()));
        }
        let mut apply = |item: &mut Item| {
            let origin = self.origin(item)?;
            cache.truncate(*cache_size as usize);
            cache.retain(|(.., used)| cache_duration.is_zero() || used.elapsed() < *cache_duration);
            let stylesheet = match cache.iter().position(|(_, known, _)| *known == origin) {
                Some(index) => cache.remove(index).0,
                None => compile(&origin)?,
            };
            let outcome = self.transform(&stylesheet, item);
            cache.insert(0, (stylesheet, origin, Instant::now()));
            outcome
        };
        while desk.serve(&mut apply) && names.len() < MAX_NAMES {}
        Ok(())
    }

    fn origin(&self, item: &Item) -> Result<Origin> {
        match &self.settings {
            TransformXml { document: Some(document), .. } => match Origin::of(&document.text(item)?)? {
                Origin::File(path)
                    if document.constant().is_none() && path.components().any(|it| it == Component::ParentDir) =>
                {
                    Err(Error::invalid(format!("the path {} has `..` in it", path.display())))
                }
                origin => Ok(origin),
            },
            TransformXml { lookup: Some(lookup), key: Some(key), .. } => {
                let key = key.text(item)?;
                let coordinates = Record::from_pairs([(&self.coordinates[0], Value::from(&*key))])?;
                let found = lookup.entries(&self.contents)?.find(&coordinates, item)?;
                let text = found.ok_or_else(|| Error::invalid(format!("no stylesheet has the key `{key}`")))?;
                Ok(Origin::Text(text.to_text().trim().to_owned()))
            }
            _ => Err(Error::fatal("there is no stylesheet")),
        }
    }

    fn transform(&self, Stylesheet { compiled, documents }: &Stylesheet<'_>, item: &mut Item) -> Result<Route> {
        let (text, arena) = (source::text(&item.content(), !self.settings.secure_processing)?, Bump::new());
        arena.set_allocation_limit(Some(MAX_TREES));
        let mut run = compiled.transformation(&arena, TransformOptions::default()).with_resolver(documents.clone());
        for (name, value) in &self.settings.parameters {
            let value = XmlItem::Atomic(XmlValue::untyped(&*value.text(item)?));
            run = run.with_param(QName::local(name), XPathValue::Item(value));
        }
        let outcome = run.transform_source("urn:weir:content", &text).map_err(Error::invalid)?;
        for message in &outcome.messages {
            log::info!(target: &self.name, "{}", message.content);
        }
        let output = compiled.serialize_primary_to_bytes(&outcome).map_err(Error::invalid)?;
        item.set_content(self.contents.copy(&output[..])?);
        Ok(TransformXml::SUCCESS)
    }
}
