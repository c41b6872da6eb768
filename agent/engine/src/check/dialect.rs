//! Settling which agent an imported flow was written for.

use weir_api::{Descriptor, Field};
use weir_flow::{Component, Dialect, Findings, Flow, Kind, Origin, Place, Prioritizer, Schedule, Severity, normalize};

use super::Catalog;

pub fn decide(flow: &Flow, catalog: &Catalog, findings: &mut Findings) -> Dialect {
    if let Some(dialect) = shown(flow, catalog, findings) {
        return dialect;
    }
    let Some((place, difference)) = first_difference(flow, catalog) else { return Dialect::Java };
    let message = format!(
        "the file does not show which MiNiFi agent it is for, and {difference}; \
         give `--dialect java` or `--dialect cpp`"
    );
    findings.error(Kind::Dialect, place, message);
    // The more lenient rules find only faults that hold in both.
    Dialect::Cpp
}

/// The dialect, if it is stated or the flow shows it.
pub fn shown(flow: &Flow, catalog: &Catalog, findings: &mut Findings) -> Option<Dialect> {
    if let Origin::Known(dialect) = flow.origin {
        return Some(dialect);
    }
    let clues = clues(flow, catalog);
    let clue_to = |dialect| clues.iter().find(|(hinted, _)| *hinted == dialect).map(|(_, clue)| clue.as_str());
    let (dialect, reason) = match (clue_to(Dialect::Java), clue_to(Dialect::Cpp)) {
        (Some(clue), None) => (Dialect::Java, format!("only the Java agent has {clue}")),
        (None, Some(clue)) => (Dialect::Cpp, format!("only MiNiFi C++ has {clue}")),
        (None, None) if flow.origin == Origin::LikelyJava => (Dialect::Java, "it has Java's layout".to_owned()),
        _ => return None,
    };
    let message = format!("the flow is read in the `{dialect}` dialect, as {reason}; `--dialect` overrides this");
    findings.add(Severity::Note, Kind::Dialect, Place::default(), message);
    Some(dialect)
}

fn components<'a>(flow: &'a Flow, catalog: &'a Catalog) -> impl Iterator<Item = (&'a Component, &'static Descriptor)> {
    let services = flow.services.iter().filter(|service| !service.implicit);
    let all = flow.processors.iter().map(|processor| &processor.component).chain(services);
    all.filter_map(|component| Some((component, catalog.find(&component.type_name)?)))
}

/// The properties and connected relationships that only one agent has.
fn clues(flow: &Flow, catalog: &Catalog) -> Vec<(Dialect, String)> {
    let mut clues = Vec::new();
    for (component, descriptor) in components(flow, catalog) {
        for property in &component.properties {
            if let Some(Field::Property(info)) = descriptor.field(&property.name) {
                clues.extend(info.only.map(|only| (only, format!("{}'s `{}`", descriptor.name, property.name))));
            }
        }
    }
    for output in flow.connections.iter().flat_map(|connection| &connection.from) {
        let descriptor = catalog.find(&flow.processors[output.processor].component.type_name);
        let Some((descriptor, written)) = descriptor.zip(output.relationship.as_deref()) else { continue };
        let Some(route) = descriptor.routes.iter().find(|route| route.answers_to(written)) else { continue };
        // A route is declared under its Java name, and Java takes no other.
        let only = if normalize(route.name) == normalize(written) { route.only } else { Some(Dialect::Cpp) };
        clues.extend(only.map(|only| (only, format!("{}'s relationship `{written}`", descriptor.name))));
    }
    clues
}

/// A part of the flow that would behave differently in the two dialects.
fn first_difference<'a>(flow: &'a Flow, catalog: &'a Catalog) -> Option<(Place<'a>, String)> {
    let of_types = components(flow, catalog).find_map(|(component, descriptor)| {
        let is_given = |name| {
            let mut fields = component.properties.iter().filter_map(|property| descriptor.field(&property.name));
            fields.any(|field| matches!(field, Field::Property(info) if info.name == name))
        };
        let mut properties = descriptor.properties();
        let default = properties.find(|it| it.default(Dialect::Java) != it.default(Dialect::Cpp) && !is_given(it.name));
        let difference = match default {
            Some(property) => format!("they differ in the default of `{}`", property.name),
            None if descriptor.differences.is_empty() => return None,
            None => format!("their {} differs (see `weir catalog {0}`)", descriptor.name),
        };
        Some((component.place(), difference))
    });
    let of_cron = flow.processors.iter().find_map(|processor| {
        let schedule = processor.schedule.as_ref()?;
        let Schedule::Cron(text) = &schedule.value else { return None };
        let numbers_weekdays = text.split_whitespace().nth(5)?.starts_with(|c: char| c.is_ascii_digit());
        let place = processor.component.place().at(schedule.line);
        (numbers_weekdays && processor.cron_dialect.is_none())
            .then(|| (place, "they number weekdays differently".to_owned()))
    });
    let of_order = flow.connections.iter().find_map(|connection| {
        let reorders = connection.prioritizers.iter().any(|it| *it != Prioritizer::FirstInFirstOut);
        reorders.then(|| (Place::line(connection.line), "only Java obeys prioritizers".to_owned()))
    });
    let of_state = flow.processors.iter().find(|it| it.disabled || it.retry.is_some()).map(|processor| {
        (processor.component.place(), "only Java retries relationships and leaves a processor disabled".to_owned())
    });
    of_types.or(of_cron).or(of_order).or(of_state)
}
