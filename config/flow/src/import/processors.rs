//! A processor's settings apart from its properties.

use std::time::Duration;

use super::graph::Role;
use super::group::make_id_unique;
use super::{Reader, evidence, fields, finish};
use crate::fields::{self, Fields, count, one_of, parallelism};
use crate::yaml::Node;
use crate::{
    Backoff, Component, Dialect, Format, Kind, Located, Processor, Property, Retry, Schedule, Source, parse_duration,
    without_package,
};

/// The period of a MiNiFi C++ processor that gives none.
const DEFAULT_PERIOD: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
enum Strategy {
    Timer,
    Event,
    Cron,
}

const STRATEGIES: &[(&str, Strategy)] = &[
    ("TIMER_DRIVEN", Strategy::Timer),
    ("EVENT_DRIVEN", Strategy::Event),
    ("CRON_DRIVEN", Strategy::Cron),
    ("PRIMARY_NODE_ONLY", Strategy::Timer),
];
const BACKOFFS: &[(&str, Backoff)] = &[("PENALIZE_FLOWFILE", Backoff::Penalize), ("YIELD_PROCESSOR", Backoff::Yield)];

impl Reader<'_, '_> {
    pub fn processor(&mut self, node: &Node, group: usize) {
        let mut fields = fields(node, "a processor", None, self.findings);
        let (mut component, has_id) = self.component(&mut fields, group);
        make_id_unique(&mut component, has_id, |id| self.graph.has_id(id), self.findings);
        self.graph.add(&component.id, &component.name, group, Role::Processor(self.flow.processors.len()));
        self.annotation_data(&mut fields, &mut component);
        let processor = Processor {
            tasks: fields.value("max concurrent tasks", parallelism, self.findings),
            penalty: fields.value("penalization period", parse_duration, self.findings),
            yield_period: fields.value("yield period", parse_duration, self.findings),
            retry: self.retry(&mut fields),
            dropped: fields.texts("auto-terminated relationships list", self.findings),
            ..self.scheduled(component, node, &mut fields)
        };
        finish(fields, self.findings);
        self.flow.processors.push(processor);
    }

    /// A processor with the settings that say when it runs.
    pub fn scheduled(&mut self, component: Component, node: &Node, fields: &mut Fields) -> Processor {
        let schedule = self.schedule(fields, component.group);
        let cron_dialect = match &schedule {
            Some(Located { value: Schedule::Cron(text), .. }) if self.flow.format == Format::Json && !self.is_cpp() => {
                // A Java agent that reads JSON is of release 2, whichever release exported the flow.
                let is_nifi_1 = self.values.context.home.is_none() && evidence::is_from_nifi_1(node);
                let has_year = text.split_whitespace().count() == 7;
                (!is_nifi_1 && !has_year).then_some(Dialect::Native)
            }
            _ => None,
        };
        Processor { component, schedule, cron_dialect, disabled: self.is_disabled(fields), ..Processor::default() }
    }

    /// An agent starts whatever is not disabled, even if it was exported as stopped.
    pub fn is_disabled(&mut self, fields: &mut Fields) -> bool {
        let states = |text: &str| one_of(text, &[("ENABLED", false), ("RUNNING", false), ("DISABLED", true)]);
        let Some(state) = fields.located("scheduledState", states, self.findings) else { return false };
        if state.value && self.is_cpp() {
            let message = "it runs although it is disabled, as in MiNiFi C++";
            self.findings.note(Kind::Ignored, fields.place.at(state.line), message);
        }
        state.value && !self.is_cpp()
    }

    fn schedule(&mut self, fields: &mut Fields, group: usize) -> Option<Located<Schedule>> {
        const PERIOD: &str = "scheduling period";
        let strategy = fields.located("scheduling strategy", |text| one_of(text, STRATEGIES), self.findings);
        let Located { value: strategy, line } =
            strategy.unwrap_or(Located { value: Strategy::Timer, line: fields.line });
        let (period, read): (_, fields::Read<Schedule>) = match strategy {
            Strategy::Event => {
                fields.skip(&[PERIOD]);
                return Some(Located { value: Schedule::OnInput, line });
            }
            Strategy::Cron => (fields.required(PERIOD, self.findings)?, |text| Ok(Schedule::Cron(text.to_owned()))),
            Strategy::Timer => match fields.text(PERIOD, self.findings) {
                Some(period) => (period, |text| parse_duration(text).map(Schedule::Every)),
                None => return Some(Located { value: Schedule::Every(DEFAULT_PERIOD), line }),
            },
        };
        let (value, place) = (self.value(Source::Text(period.value.to_owned()), group), fields.place.at(period.line));
        let schedule = match value.fault {
            Some(fault) => Err(fault),
            None => read(value.text.trim()).map_err(|cause| format!("is `{}`; {cause}", period.value)),
        };
        let schedule =
            schedule.map_err(|cause| self.findings.error(Kind::InvalidValue, place, format!("`{PERIOD}` {cause}")));
        Some(Located { value: schedule.ok()?, line: period.line })
    }

    fn retry(&mut self, fields: &mut Fields) -> Option<Retry> {
        let findings = &mut *self.findings;
        let retry = Retry {
            relationships: fields.texts("retriedRelationships", findings),
            count: fields.value("retryCount", count, findings).unwrap_or(Retry::COUNT),
            backoff: fields.value("backoffMechanism", |it| one_of(it, BACKOFFS), findings).unwrap_or(Backoff::Penalize),
            max_backoff: fields.value("maxBackoffPeriod", parse_duration, findings).unwrap_or(Retry::MAX_BACKOFF),
        };
        let place = fields.place.at(retry.relationships.first()?.line);
        if self.is_cpp() {
            self.findings.note(Kind::Ignored, place, "`retriedRelationships` has no effect, as in MiNiFi C++");
            return None;
        }
        Some(retry)
    }

    fn annotation_data(&mut self, fields: &mut Fields, component: &mut Component) {
        const RULES: &str = "Advanced Rules";
        let Some(Located { value: text, line }) = fields.text("annotation data", self.findings) else { return };
        if without_package(&component.type_name) == "UpdateAttribute" && !self.is_cpp() {
            let value = self.value(Source::Text(text.to_owned()), component.group);
            component.properties.retain(|property| property.name != RULES);
            component.properties.push(Property { name: RULES.to_owned(), line, value, dynamic: false });
        } else {
            let message = "`annotation data` has no effect: only the Java agent's UpdateAttribute reads it";
            self.findings.note(Kind::Ignored, fields.place.at(line), message);
        }
    }
}
