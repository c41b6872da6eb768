//! What a database says about its tables.

use weir_api::Result;
use weir_record::{Type, Value};

use super::{Flavor, Lease};

pub struct TableColumn {
    pub name: String,
    /// Only what changes how a value is bound is told apart. The rest is `Any`.
    pub kind: Type,
    /// It may not be null, and has no default.
    pub is_required: bool,
    pub is_key: bool,
    pub is_computed: bool,
}

const POSTGRES_COLUMNS: &str = "SELECT attname::text, format_type(atttypid, NULL), \
    (attnotnull AND NOT atthasdef AND attidentity = '')::int, \
    EXISTS (SELECT 1 FROM pg_index WHERE indrelid = attrelid AND indisprimary AND attnum = ANY (indkey))::int, \
    (COALESCE(to_jsonb(a) ->> 'attgenerated', '') <> '')::int \
    FROM pg_attribute a WHERE attrelid = to_regclass(?) AND attnum > 0 AND NOT attisdropped ORDER BY attnum";
const MYSQL_COLUMNS: &str = "SELECT column_name, CAST(data_type AS CHAR), \
    is_nullable = 'NO' AND column_default IS NULL AND extra = '', column_key = 'PRI', \
    extra LIKE '%VIRTUAL GENERATED%' OR extra LIKE '%STORED GENERATED%' \
    FROM information_schema.columns WHERE table_name = ? AND table_schema = COALESCE(?, DATABASE()) \
    ORDER BY ordinal_position";
const SQLITE_COLUMNS: &str = "SELECT name, lower(type), \
    `notnull` AND dflt_value IS NULL AND hidden = 0 AND NOT (pk = 1 AND lower(type) = 'integer'), pk > 0, hidden > 0 \
    FROM pragma_table_xinfo(?)";

/// Each gives the catalog, schema, name, type and remarks, in JDBC's terms.
const POSTGRES_TABLES: &str = "SELECT current_database()::text AS c, nspname::text AS s, relname::text AS n, \
    CASE WHEN nspname = 'information_schema' OR left(nspname, 3) = 'pg_' THEN 'SYSTEM ' ELSE '' END || CASE relkind \
    WHEN 'r' THEN 'TABLE' WHEN 'p' THEN 'PARTITIONED TABLE' WHEN 'v' THEN 'VIEW' WHEN 'm' THEN 'MATERIALIZED VIEW' \
    ELSE 'FOREIGN TABLE' END AS t, obj_description(pg_class.oid, 'pg_class') AS r \
    FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace WHERE relkind IN ('r', 'p', 'v', 'm', 'f')";
const MYSQL_TABLES: &str = "SELECT CAST(table_schema AS CHAR) AS c, NULL AS s, table_name AS n, CAST(CONCAT( \
    IF(table_schema IN ('mysql', 'sys', 'information_schema', 'performance_schema'), 'SYSTEM ', ''), \
    IF(table_type LIKE '%VIEW', 'VIEW', 'TABLE')) AS CHAR) AS t, CAST(table_comment AS CHAR) AS r \
    FROM information_schema.tables";
const SQLITE_TABLES: &str = "SELECT NULL AS c, NULL AS s, name AS n, \
    IIF(substr(name, 1, 7) = 'sqlite_', 'SYSTEM ', '') || upper(type) AS t, NULL AS r \
    FROM sqlite_schema WHERE type IN ('table', 'view')";

fn kind_of(declared: &str, flavor: Flavor) -> Type {
    match declared {
        _ if declared.ends_with("[]") => Type::Array(Box::default()),
        _ if declared == "bytea" || declared.ends_with("blob") || declared.ends_with("binary") => Type::Bytes,
        _ if flavor == Flavor::Sqlite => Type::Any,
        _ if declared == "datetime" || declared.starts_with("timestamp") => Type::Timestamp,
        "date" => Type::Date,
        "time" | "time without time zone" => Type::Time,
        "smallint" | "integer" | "bigint" | "tinyint" | "mediumint" | "int" => Type::Long,
        _ => Type::Any,
    }
}

impl Lease<'_> {
    /// The columns of the table with these parts to its name; none if there is no such table.
    pub fn columns(&mut self, parts: &[String]) -> Result<Vec<TableColumn>> {
        let (flavor, part) = (self.flavor(), |from_end| Value::from(parts.iter().nth_back(from_end).cloned()));
        let rows = match flavor {
            Flavor::Postgres => self.select(POSTGRES_COLUMNS, &[flavor.join(parts).into()]),
            Flavor::MySql => self.select(MYSQL_COLUMNS, &[part(0), part(1)]),
            Flavor::Sqlite => self.select(SQLITE_COLUMNS, &[part(0)]),
        };
        let column = |row: &Vec<Value>| {
            let is = |index: usize| row[index].as_i64() == Some(1);
            let (name, kind) = (row[0].to_text().into_owned(), kind_of(&row[1].to_text(), flavor));
            TableColumn { name, kind, is_required: is(2), is_key: is(3), is_computed: is(4) }
        };
        Ok(rows?.iter().map(column).collect())
    }

    /// The quoted columns of the primary key.
    pub fn primary_key(&mut self, parts: &[String]) -> Result<Vec<String>> {
        Ok(self.columns(parts)?.iter().filter(|it| it.is_key).map(|it| self.flavor().quote(&it.name)).collect())
    }

    /// The tables whose schema and name are `LIKE` these.
    pub fn tables(&mut self, schema: &str, name: &str) -> Result<Vec<[String; 5]>> {
        let (all, escape) = match self.flavor() {
            Flavor::Postgres => (POSTGRES_TABLES, ""),
            Flavor::MySql => (MYSQL_TABLES, ""),
            Flavor::Sqlite => (SQLITE_TABLES, " ESCAPE '\\'"),
        };
        let sql =
            format!("SELECT * FROM ({all}) a WHERE (s IS NULL OR s LIKE ?) AND n LIKE ?{escape} ORDER BY c, s, n");
        let rows = self.select(&sql, &[schema.into(), name.into()])?;
        Ok(rows.iter().map(|row| std::array::from_fn(|index| row[index].to_text().into_owned())).collect())
    }
}
