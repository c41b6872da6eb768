//! A type's reference page: Markdown that also reads well in a terminal.

use weir_api::{Descriptor, Factory, Field, Input, PropertyInfo, Role, RouteInfo, Unsupported, ValueInfo, ValueKind};
pub use weir_engine::check::native_key as key;
use weir_engine::check::{Catalog, is_service};
use weir_flow::Dialect;

pub fn kind(is_service: bool) -> &'static str {
    if is_service { "service" } else { "processor" }
}

/// The first sentence of a type's description.
pub fn summary(descriptor: &Descriptor) -> String {
    let paragraph = one_line(descriptor.doc.split("\n\n").next().unwrap_or_default());
    paragraph.split_inclusive(". ").next().unwrap_or_default().trim_end().to_owned()
}

pub fn one_line(doc: &str) -> String {
    doc.split_whitespace().collect::<Vec<_>>().join(" ")
}

pub fn is_required(property: &PropertyInfo) -> bool {
    !property.value.optional && property.default(Dialect::Native).is_none()
}

pub fn value_kind(kind: ValueKind) -> &'static str {
    match kind {
        ValueKind::Text => "text",
        ValueKind::Boolean => "boolean",
        ValueKind::Integer => "integer",
        ValueKind::Number => "number",
        ValueKind::Duration => "duration",
        ValueKind::Size => "size",
        ValueKind::Path => "path",
        ValueKind::Regex => "regex",
        ValueKind::Choice(_) => "choice",
        ValueKind::Service(_) => "service",
    }
}

/// The service types that fit a property; none unless it names a service.
pub fn providers(kind: ValueKind, catalog: &Catalog) -> Vec<&'static Descriptor> {
    let ValueKind::Service(wanted) = kind else { return Vec::new() };
    let fits = |it: &&&Descriptor| matches!(it.factory, Factory::Service { provides, .. } if provides() == wanted());
    catalog.components.iter().filter(fits).copied().collect()
}

/// What a property may give in place of a service.
pub fn short_names(kind: ValueKind, catalog: &Catalog) -> Vec<&'static str> {
    providers(kind, catalog).iter().flat_map(|descriptor| descriptor.short_names()).copied().collect()
}

/// A sentence, if the type has short names.
pub fn shortly(descriptor: &Descriptor) -> String {
    match descriptor.short_names() {
        [] => String::new(),
        names => format!(" Short name: {}.", codes(names, " or ")),
    }
}

pub fn page(descriptor: &Descriptor, feature: &str, catalog: &Catalog) -> String {
    let input = match descriptor.input {
        _ if is_service(descriptor) => "A service.",
        Input::Required => "A processor that needs an input.",
        Input::Optional => "A processor that may have an input.",
        Input::Forbidden => "A processor that takes no input.",
    };
    let serial = if descriptor.serial && !is_service(descriptor) { " It runs as one task." } else { "" };
    let (name, doc, aliases) =
        (descriptor.name, descriptor.doc.trim(), also(descriptor.aliases) + &shortly(descriptor));
    let mut page = format!("# {name}\n\n{doc}\n\n{input}{serial} Cargo feature: `{feature}`.{aliases}\n");
    let mut section = |title: &str, entries: Vec<String>| {
        if !entries.is_empty() {
            page += &format!("\n## {title}\n\n- {}\n", entries.join("\n- "));
        }
    };
    section("Properties", descriptor.properties().map(|info| property(info, catalog)).collect());
    let dynamic = descriptor.dynamic().map(|(doc, value)| format!("{} ({})", one_line(doc), traits(value).join(", ")));
    section("Dynamic properties", Vec::from_iter(dynamic));
    section("Outputs", descriptor.routes.iter().map(route).collect());
    section("Attributes written", descriptor.writes.iter().map(|(name, doc)| format!("`{name}`: {doc}")).collect());
    let differences = descriptor.differences.iter().map(|it| format!("Java: {}\n  C++: {}", it.java, it.cpp));
    section("Differences between dialects", differences.collect());
    section("Properties that weir does not act on", descriptor.all_fields().into_iter().filter_map(unused).collect());
    page
}

fn property(info: &PropertyInfo, catalog: &Catalog) -> String {
    let mut facts = traits(info.value);
    facts.extend(is_required(info).then(|| "required".to_owned()));
    facts.extend(info.expand.then(|| "Expression Language at load".to_owned()));
    facts.extend(info.unit.map(|unit| format!("a bare number is in {unit}")));
    let native = info.default(Dialect::Native);
    facts.extend(native.map(|default| format!("default {}", code(default))));
    for dialect in [Dialect::Java, Dialect::Cpp].into_iter().filter(|dialect| info.default(*dialect) != native) {
        facts.push(format!("in {dialect} flows {}", info.default(dialect).map_or("no default".to_owned(), code)));
    }
    let (key, name, doc) = (key(info.name), info.name, one_line(info.doc));
    let mut entry = format!("`{key}` ({name}): {}.\n  {doc}{}", facts.join(", "), also(info.aliases));
    if let ValueKind::Choice(choices) = info.value.kind {
        entry.extend(
            choices.iter().map(|it| format!("\n  - {}: {}{}", code(it.name), one_line(it.doc), also(it.aliases))),
        );
    }
    entry.extend(providers(info.value.kind, catalog).iter().map(|it| match it.short_names() {
        [] => format!("\n  - `{}`", it.name),
        names => format!("\n  - `{}`, or for its defaults just {}", it.name, codes(names, " or ")),
    }));
    entry
}

fn traits(value: ValueInfo) -> Vec<String> {
    let traits = [(true, value_kind(value.kind)), (value.secret, "secret"), (value.expression, "Expression Language")];
    traits.into_iter().filter(|(applies, _)| *applies).map(|(_, name)| name.to_owned()).collect()
}

fn route(route: &RouteInfo) -> String {
    let unconnected = match route.role {
        Role::Main => "connect or drop it",
        Role::Done => "if unconnected, items end here",
        Role::Failure => "if unconnected, items become dead letters",
        Role::Retry => "if unconnected, items are retried in place",
    };
    let only = match route.only {
        Some(Dialect::Java) => "; not in cpp flows".to_owned(),
        Some(dialect) => format!("; only in {dialect} flows"),
        None => String::new(),
    };
    format!("`{}` ({unconnected}{only}): {}{}", route.name, one_line(route.doc), also(route.aliases))
}

fn unused(field: &Field) -> Option<String> {
    let Field::Unsupported(Unsupported { name, reason, inert, harmless, .. }) = field else { return None };
    let treatment = match harmless {
        _ if *inert => "has no effect".to_owned(),
        [] => "is refused".to_owned(),
        _ => format!("is refused unless it is {}", codes(harmless, " or ")),
    };
    Some(format!("`{name}` {treatment}: {reason}."))
}

fn also(aliases: &[&str]) -> String {
    if aliases.is_empty() { String::new() } else { format!(" Also named {}.", codes(aliases, ", ")) }
}

fn codes(texts: &[&str], separator: &str) -> String {
    texts.iter().copied().map(code).collect::<Vec<_>>().join(separator)
}

fn code(text: &str) -> String {
    let text = crate::text::printable(text);
    match text.as_str() {
        "" => "empty".to_owned(),
        _ if text.contains('`') => format!("`` {text} ``"),
        _ => format!("`{text}`"),
    }
}
