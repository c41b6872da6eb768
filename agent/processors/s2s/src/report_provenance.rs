use std::collections::{HashSet, VecDeque};
use std::io::Write;
use std::num::NonZeroU32;

use serde_json::{Map, Value, json};
use weir_api::prelude::*;
use weir_api::provenance::{Cursor, Event, EventType, REPORTER};
use weir_api::{ContentWriter, ItemId, Property, ValueInfo, ValueKind};

const PLACE_KEY: &str = "place";
const TASK_ID: &str = "reporting.task.uuid";
const TASK_TYPE: &str = "SiteToSiteProvenanceReportingTask";
const MOST_OWN_ITEMS: usize = 4096;
const NIFI_EVENT_TYPES: &str = "CREATE, RECEIVE, FETCH, SEND, UPLOAD, REMOTE_INVOCATION, DOWNLOAD, DROP, EXPIRE, FORK, \
                                JOIN, CLONE, CONTENT_MODIFIED, ATTRIBUTES_MODIFIED, ROUTE, ADDINFO, REPLAY, UNKNOWN";

/// Emits the agent's lineage events as the JSON arrays of NiFi's `SiteToSiteProvenanceReportingTask`.
///
/// ```yaml
/// lineage: { type: ReportProvenance, schedule: 30 sec, event_type_to_include: "RECEIVE, SEND, DROP" }
/// uplink: { type: PutSiteToSite, from: lineage, url: "http://nifi.example.com:8080/nifi", port: Provenance }
/// ```
///
/// A report is made as soon as a batch is full, and otherwise on the schedule (by default after a second) and at a
/// clean stop. Until then events are only in memory: a crash loses them, and those that are overwritten first are
/// counted in a fault. Events of the reports themselves are left out.
///
/// Any step that only changes an item or passes it on is a `ROUTE`. `updatedAttributes` has all of the item's
/// attributes and `previousAttributes` none. There is no `transitUri`, `contentURI` or process group.
///
/// Tested through `PutSiteToSite` and `ListenSiteToSite`; the fields follow NiFi 2.11's source.
#[derive(Processor)]
#[processor(input = forbidden, serial)]
#[route(success, "A report.")]
#[refused("Record Writer", "reports are always JSON; follow this with a ConvertRecord")]
#[writes("mime.type", "`application/json`.")]
#[writes("reporting.task.name", "The processor's name.")]
#[writes("reporting.task.uuid", "The processor's id.")]
#[writes("reporting.task.type", "`SiteToSiteProvenanceReportingTask`.")]
#[writes("reporting.task.transaction.id", "A UUID for each report.")]
pub struct ReportProvenance {
    /// The most events in one report.
    #[property(default = "1000")]
    batch_size: NonZeroU32,
    /// A URL whose host becomes each event's `actorHostname`.
    #[property(name = "Instance URL", default = "http://${hostname(true)}:8080/nifi", expand)]
    instance_url: String,
    /// Each event's `platform`.
    #[property(default = "nifi", expand)]
    platform: String,
    /// Report only events of these types.
    #[property(name = "Event Type to Include", alias = "s2s-prov-task-event-filter", expand)]
    types: Vec<TypeName>,
    /// Leave out events of these types.
    #[property(name = "Event Type to Exclude", alias = "s2s-prov-task-event-filter-exclude", expand)]
    excluded_types: Vec<TypeName>,
    /// Report only processors whose type matches.
    #[property(name = "Component Type to Include", alias = "s2s-prov-task-type-filter", expand)]
    component_type: Option<Regex>,
    /// Leave out processors whose type matches.
    #[property(name = "Component Type to Exclude", alias = "s2s-prov-task-type-filter-exclude", expand)]
    excluded_component_type: Option<Regex>,
    /// Report only the processors with these ids. The id of a process group matches nothing.
    #[property(name = "Component ID to Include", alias = "s2s-prov-task-id-filter", expand)]
    ids: Vec<String>,
    /// Leave out the processors with these ids.
    #[property(name = "Component ID to Exclude", alias = "s2s-prov-task-id-filter-exclude", expand)]
    excluded_ids: Vec<String>,
    /// Report only processors whose name matches.
    #[property(name = "Component Name to Include", alias = "s2s-prov-task-name-filter", expand)]
    component_name: Option<Regex>,
    /// Leave out processors whose name matches.
    #[property(name = "Component Name to Exclude", alias = "s2s-prov-task-name-filter-exclude", expand)]
    excluded_component_name: Option<Regex>,
    /// Where to begin when the processor is added to a running flow.
    #[property(default = "beginning-of-stream")]
    start_position: Start,
    /// Write `null` for a field without a value, rather than leave it out.
    #[property(default = "false")]
    include_null_values: bool,
}

#[derive(Choice, Clone, Copy, PartialEq, Eq)]
enum Start {
    /// With the oldest event in memory.
    #[choice(name = "beginning-of-stream")]
    Beginning,
    /// With the next event.
    #[choice(name = "end-of-stream")]
    End,
}

/// Any of NiFi's, since a flow may name one that never happens here.
struct TypeName(&'static str);

impl Property for TypeName {
    const INFO: ValueInfo = ValueInfo::of(ValueKind::Text);

    fn parse(text: &str) -> Result<Self, String> {
        let known = NIFI_EVENT_TYPES.split(", ").find(|name| name.eq_ignore_ascii_case(text));
        known.map(Self).ok_or_else(|| format!("`{text}` is not one of {NIFI_EVENT_TYPES}"))
    }
}

impl Build for ReportProvenance {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        let authority = self.instance_url.split_once("://").and_then(|(_, rest)| rest.split('/').next());
        let authority = authority.ok_or_else(|| Error::invalid("`Instance URL` must be like http://host:8080/nifi"))?;
        let host = authority.rsplit('@').next().unwrap_or(authority);
        let host = host.rsplit_once(':').filter(|_| !host.ends_with(']')).map_or(host, |(host, _)| host).to_owned();
        let (id, name) = (setup.id().to_owned(), setup.name().to_owned());
        let (state, contents) = (setup.state(), setup.contents());
        Ok(Task::listener(Reporter { settings: self, id, name, host, state, contents, own: OwnItems::default() }))
    }
}

impl ReportProvenance {
    fn wants(&self, event: &Event) -> bool {
        let matches = |pattern: &Regex, text: &str| pattern.matches(text).unwrap_or(false);
        let passes = |included: &Option<Regex>, excluded: &Option<Regex>, text: &str| {
            included.as_ref().is_none_or(|it| matches(it, text))
                && !excluded.as_ref().is_some_and(|it| matches(it, text))
        };
        let (component, has_type) =
            (&event.component, |types: &[TypeName]| types.iter().any(|it| it.0 == event.kind.name()));
        (self.types.is_empty() || has_type(&self.types))
            && !has_type(&self.excluded_types)
            && (self.ids.is_empty() || self.ids.contains(&component.id))
            && !self.excluded_ids.contains(&component.id)
            && passes(&self.component_type, &self.excluded_component_type, component.type_name)
            && passes(&self.component_name, &self.excluded_component_name, &component.name)
    }
}

struct Reporter {
    settings: ReportProvenance,
    id: String,
    name: String,
    host: String,
    state: State,
    contents: Contents,
    own: OwnItems,
}

impl Listener for Reporter {
    async fn listen(&mut self, mut intake: Intake) -> Result<()> {
        let (journal, stopping) = (intake.journal(), intake.stopping());
        let first = if self.settings.start_position == Start::End { journal.end() } else { Cursor::default() };
        let (mut cursor, mut ordinal): (Cursor, u64) = self.state.get(PLACE_KEY)?.unwrap_or((first, 0));
        let (batch_size, mut missed) = (u64::from(self.settings.batch_size.get()), 0);
        intake.ready();
        loop {
            stopping.run_until_cancelled(journal.due(cursor, batch_size)).await;
            let (end, is_last) = (journal.end(), stopping.is_cancelled());
            let (mut report, mut count, before) = (self.contents.writer(), 0, ordinal);
            while cursor.journal != end.journal || cursor.entries < end.entries {
                intake.room().await;
                let reading = journal.read(&mut cursor);
                if reading.missed > 0 {
                    missed += reading.missed;
                    intake.report(format_args!("{missed} events were overwritten before they could be reported"));
                } else if reading.lacks_snapshots {
                    intake.report("events are reported without their attributes, since they come too fast");
                }
                for event in &reading.events {
                    if !self.own.claim(event, &self.id) && self.settings.wants(event) {
                        report.write_all(if count == 0 { b"[" } else { b"," })?;
                        report.write_all(self.spell(event, ordinal).to_string().as_bytes())?;
                        (count, ordinal) = (count + 1, ordinal + 1);
                    }
                    if count == batch_size {
                        self.emit(std::mem::replace(&mut report, self.contents.writer()), &mut intake)?;
                        count = 0;
                    }
                }
                if !intake.is_empty() {
                    self.state.set(PLACE_KEY, &(cursor, ordinal));
                    intake.commit();
                }
            }
            if count > 0 {
                self.emit(report, &mut intake)?;
            }
            // Saving a place that only the reports' own events have moved would keep an idle agent writing.
            if ordinal > before || is_last {
                self.state.set(PLACE_KEY, &(cursor, ordinal));
                intake.commit();
            }
            if is_last {
                return Ok(());
            }
        }
    }
}

impl Reporter {
    fn emit(&self, mut report: ContentWriter, intake: &mut Intake) -> Result<()> {
        report.write_all(b"]")?;
        let mut item = Item::from_content(report.finish()?);
        item.set("reporting.task.transaction.id", item.id().to_string());
        item.set("reporting.task.name", &self.name);
        item.set(TASK_ID, &self.id);
        item.set("reporting.task.type", TASK_TYPE);
        item.set("mime.type", "application/json");
        intake.push(item, ReportProvenance::SUCCESS);
        Ok(())
    }

    fn spell(&self, event: &Event, ordinal: u64) -> Value {
        let uuids = |ids: &[ItemId]| ids.iter().map(ItemId::to_string).collect::<Vec<_>>();
        let time = jiff::Timestamp::from_millisecond(event.time.cast_signed()).unwrap_or_default();
        let (item, size) = event.snapshot.as_ref().map(|(item, size)| (item, size)).unzip();
        let attributes = item.into_iter().flat_map(Item::attributes);
        let mut fields = json!({
            "eventId": Item::new().id().to_string(),
            "eventOrdinal": ordinal,
            "eventType": event.kind.name(),
            "timestampMillis": event.time,
            "timestamp": format!("{time:.3}"),
            "durationMillis": -1,
            "lineageStart": item.map(Item::lineage_start),
            "details": event.details,
            "relationship": event.route,
            "componentId": event.component.id,
            "componentType": event.component.type_name,
            "componentName": event.component.name,
            "entityId": event.item.to_string(),
            "entityType": "org.apache.nifi.flowfile.FlowFile",
            "entitySize": size,
            "updatedAttributes": attributes.map(|(name, value)| (name.to_owned(), value.into())).collect::<Map<_, _>>(),
            "previousAttributes": {},
            "actorHostname": self.host,
            "parentIds": uuids(&event.parents),
            "childIds": uuids(&event.children),
            "platform": self.settings.platform,
            "application": "weir",
        });
        if let Some(fields) = fields.as_object_mut().filter(|_| !self.settings.include_null_values) {
            fields.retain(|_, value| !value.is_null());
        }
        fields
    }
}

/// The latest reports, and what was made from them alone.
#[derive(Default)]
struct OwnItems {
    ids: HashSet<ItemId>,
    order: VecDeque<ItemId>,
}

impl OwnItems {
    /// Whether the event is about a report. Those from before a restart are known by their attribute.
    fn claim(&mut self, event: &Event, task: &str) -> bool {
        let is_own = event.component.type_name == REPORTER
            || self.ids.contains(&event.item)
            || (event.kind == EventType::Join && event.parents.iter().all(|parent| self.ids.contains(parent)))
            || event.snapshot.as_ref().is_some_and(|(item, _)| item.stored_attributes().get(TASK_ID) == Some(task));
        for &id in event.children.iter().chain([&event.item]).filter(|_| is_own) {
            self.order.extend(self.ids.insert(id).then_some(id));
            if self.order.len() > MOST_OWN_ITEMS
                && let Some(oldest) = self.order.pop_front()
            {
                self.ids.remove(&oldest);
            }
        }
        is_own
    }
}
