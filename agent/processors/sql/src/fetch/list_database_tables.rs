use std::collections::BTreeMap;

use weir_api::prelude::*;
use weir_record::{Field, Record, Schema, Type, Value, Writer, WriterService};

use super::polling::{Poll, Polling};
use crate::database::{Flavor, Pool};

const LISTED: &str = "listed/1";
const FIELDS: [&str; 7] = ["name", "catalog", "schema", "fullname", "type", "remarks", "count"];

/// Makes an item for each table that it has not listed yet.
///
/// A table that is dropped is forgotten. One whose rows cannot be counted is left for the next run. MySQL's databases
/// are catalogs, and it has no schemas; SQLite has neither. Tested against PostgreSQL, MariaDB and SQLite.
#[derive(Processor)]
#[processor(input = forbidden, serial)]
#[route(success, "An item without content for each table, or one with a record for each.")]
#[writes("db.table.name", "The table's name.")]
#[writes("db.table.catalog", "Its catalog, if it has one.")]
#[writes("db.table.schema", "Its schema, if it has one.")]
#[writes("db.table.fullname", "Those three, joined by dots. For PostgreSQL the catalog is left out.")]
#[writes("db.table.type", "Its type.")]
#[writes("db.table.remarks", "Its comment, if it has one.")]
#[writes("db.table.count", "The number of its rows, with `Include Count`.")]
pub struct ListDatabaseTables {
    /// The database.
    #[property(name = "Database Connection Pooling Service", alias = "list-db-tables-db-connection")]
    pool: Service<Pool>,
    /// Lists only this catalog.
    #[property(alias = "list-db-tables-catalog")]
    catalog: Option<String>,
    /// Lists only schemas that match, where `%` is any text and `_` any character.
    #[property(alias = "list-db-tables-schema-pattern")]
    schema_pattern: Option<String>,
    /// Lists only tables that match.
    #[property(alias = "list-db-tables-name-pattern")]
    table_name_pattern: Option<String>,
    /// The types to list, such as `TABLE`, `VIEW`, `PARTITIONED TABLE` or `SYSTEM TABLE`. Empty, all are.
    #[property(alias = "list-db-tables-types", default = "TABLE")]
    table_types: Vec<String>,
    /// Counts the rows of each table.
    #[property(alias = "list-db-include-count", default = "false")]
    include_count: bool,
    /// After this time a table is listed again. Zero means never.
    #[property(alias = "list-db-refresh-interval", default = "0 sec")]
    refresh_interval: Duration,
    /// Writes the listing as records, whose fields are named like the attributes.
    #[property]
    record_writer: Option<Service<WriterService>>,
}

impl Build for ListDatabaseTables {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        let writer = self.record_writer.as_ref().map(|service| service.writer(setup.contents()));
        let lister = Lister { settings: self, writer, state: setup.state(), name: setup.name().into(), next: None };
        Ok(Polling::task(lister, setup))
    }
}

struct Lister {
    settings: ListDatabaseTables,
    writer: Option<Writer>,
    state: State,
    name: String,
    /// When each table was listed, in milliseconds since 1970, once this many items have gone on.
    next: Option<(BTreeMap<String, i64>, u64)>,
}

impl Lister {
    fn write(&self, tables: Vec<[Value; 7]>, parts: &mut Parts) -> Result<()> {
        let names = FIELDS.map(|field| format!("db.table.{field}"));
        let Some(writer) = self.writer.as_ref().filter(|_| !tables.is_empty()) else {
            return tables.iter().try_for_each(|values| {
                let mut item = Item::new();
                names
                    .iter()
                    .zip(values)
                    .filter(|it| !it.1.is_null())
                    .for_each(|(name, it)| item.set(name, it.to_text()));
                parts.push(item, ListDatabaseTables::SUCCESS)
            });
        };
        let field =
            |name: &String| Field::new(&**name, if name.ends_with("count") { Type::Long } else { Type::String });
        let (schema, mut item) = (Schema::new(names.iter().map(field))?.into(), Item::new());
        let (mut set, mut record) = (writer.begin(&item, &schema)?, Record::default());
        for values in tables {
            record.reuse(&schema).clone_from_slice(&values);
            set.write(&mut record)?;
        }
        set.finish(&mut item)?;
        parts.push(item, ListDatabaseTables::SUCCESS)
    }
}

impl Poll for Lister {
    fn gather(&mut self, parts: &mut Parts) -> Result<()> {
        let settings = &self.settings;
        let given = |text: &Option<String>| text.clone().filter(|text| !text.is_empty());
        let pattern = |text| given(text).unwrap_or_else(|| "%".into());
        let known: BTreeMap<String, i64> = self.state.get(LISTED)?.unwrap_or_default();
        let (now, refresh) = (jiff::Timestamp::now().as_millisecond(), settings.refresh_interval.as_millis());
        let (mut lease, mut listed, mut new) = (settings.pool.lease(Duration::ZERO)?, BTreeMap::new(), Vec::new());
        let (flavor, types) = (lease.flavor(), &settings.table_types);
        for [catalog, schema, name, kind, remarks] in
            lease.tables(&pattern(&settings.schema_pattern), &pattern(&settings.table_name_pattern))?
        {
            let is_elsewhere = given(&settings.catalog).is_some_and(|wanted| !catalog.is_empty() && wanted != catalog);
            if is_elsewhere || !(types.is_empty() || types.iter().any(|wanted| wanted.eq_ignore_ascii_case(&kind))) {
                continue;
            }
            let outer = if flavor == Flavor::MySql { &catalog } else { &schema };
            let path: Vec<_> = [outer, &name].into_iter().filter(|part| !part.is_empty()).cloned().collect();
            let table = flavor.join(&path);
            if let Some(&time) =
                known.get(&table).filter(|&&time| refresh == 0 || u128::from(now.abs_diff(time)) < refresh)
            {
                listed.insert(table, time);
                continue;
            }
            let count = match settings.include_count.then(|| lease.count(&table, "1=1")).transpose() {
                Ok(count) => Value::from(count.map(|count| count as i64)),
                Err(error) if !lease.is_idle() => return Err(error),
                Err(error) => {
                    log::warn!(target: &self.name, "cannot count the rows of {table}: {error}");
                    continue;
                }
            };
            let text = |text: String| Value::from(Some(text).filter(|text| !text.is_empty()));
            new.push([text(name), text(catalog), text(schema), text(path.join(".")), text(kind), text(remarks), count]);
            listed.insert(table, now);
        }
        self.write(new, parts)?;
        self.next = Some((listed, parts.len()));
        Ok(())
    }

    fn can_pause(&self, _: u64) -> bool {
        false
    }

    fn note(&mut self, passed: u64) {
        if let Some((listed, _)) = self.next.take_if(|(_, count)| *count == passed) {
            self.state.set(LISTED, &listed);
        }
    }
}
