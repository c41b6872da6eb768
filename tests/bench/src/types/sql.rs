//! The family `sql`, on PostgreSQL. PutDatabaseRecord and ExecuteSQL also run on MariaDB and SQLite.

use serde_json::{Value, json};
use weir_rig::{MySql, PostgreSql, command, printed};

use super::Case;
use super::run::{Figure, Run};

const TABLE: &str = "CREATE TABLE readings (id BIGINT, reading DECIMAL(10, 2), note TEXT)";
const ROW_SIZE: usize = 200;

fn pool(url: String) -> Value {
    json!({ "type": "DBCPConnectionPool", "database_connection_url": url })
}

/// Runs a case with the pool of a table that has this many rows.
fn on_postgres(rows: usize, case: impl FnOnce(Value) -> Option<Figure>) -> Option<Figure> {
    let server = PostgreSql::new(None);
    server.ask(&format!(
        "{TABLE}; INSERT INTO readings SELECT n, n / 100.0, repeat(md5(n::text), 5) FROM generate_series(1, {rows}) n; \
         CREATE INDEX ON readings (id)"
    ));
    case(pool(format!("jdbc:postgresql://127.0.0.1:{}/postgres?user=weir", server.port)))
}

fn on_mariadb(rows: usize, case: impl FnOnce(Value) -> Option<Figure>) -> Option<Figure> {
    let server = MySql::mariadb(None);
    server
        .ask(&format!("{TABLE}; INSERT INTO readings SELECT seq, seq / 100, REPEAT(MD5(seq), 5) FROM seq_1_to_{rows}"));
    case(pool(format!("jdbc:mariadb://127.0.0.1:{}/plant?user=edge&password=sesame", server.port)))
}

fn on_sqlite(run: &Run, rows: usize, case: impl FnOnce(Value) -> Option<Figure>) -> Option<Figure> {
    let file = run.new_dir().join("plant.db");
    let fill = format!(
        "INSERT INTO readings SELECT value, value / 100.0, hex(randomblob(80)) FROM generate_series(1, {rows})"
    );
    printed(command("sqlite3").arg(&file).args([TABLE, &fill]));
    case(pool(format!("jdbc:sqlite:{}", file.display())))
}

/// As many rows as fill one item.
fn rows(run: &Run) -> usize {
    (run.item_size() / ROW_SIZE).max(1)
}

fn pass_records(run: &Run, processor: Value) -> Option<Figure> {
    let row = |id| format!(r#"{{"id":{id},"reading":994.44,"note":"{:x<160}"}}"#, "");
    run.pass(&run.records(["[", ",", "]"], |_, id| row(id)), processor, "success")
}

fn put_records(run: &Run, pool: Value) -> Option<Figure> {
    let put = json!({
        "type": "PutDatabaseRecord", "database_connection_pooling_service": pool, "record_reader": "json",
        "statement_type": "INSERT", "table_name": "readings",
    });
    pass_records(run, put)
}

fn execute(run: &Run, pool: Value) -> Option<Figure> {
    let execute = json!({
        "type": "ExecuteSQL", "database_connection_pooling_service": pool, "sql_query": "SELECT * FROM readings",
    });
    run.pass(&run.text(), execute, "success")
}

/// `size` names the property that says how many rows an item covers.
fn read_table(run: &Run, mut processor: Value, size: &str) -> Option<Figure> {
    let count = if run.is_large { 1 } else { run.scaled(100_000) };
    on_postgres(count * rows(run), |pool| {
        processor["database_connection_pooling_service"] = pool;
        (processor["table_name"], processor["maximum_value_columns"]) = ("readings".into(), "id".into());
        processor[size] = rows(run).into();
        run.receive(processor, "success", count, || {})
    })
}

fn look_up(run: &Run, mut service: Value) -> Option<Figure> {
    (!run.is_large).then_some(())?;
    on_postgres(1000, |pool| {
        service["database_connection_pooling_service"] = pool;
        (service["table_name"], service["lookup_key_column"]) = ("readings".into(), "id".into());
        let lookup = json!({
            "type": "LookupRecord", "record_reader": "json", "record_writer": "json", "lookup_service": service,
            "result_recordpath": "/found", "dynamic": { "key": "/id" },
        });
        pass_records(run, lookup)
    })
}

pub const CASES: &[Case] = &[
    ("PutDatabaseRecord, PostgreSQL", |run| on_postgres(1, |pool| put_records(run, pool))),
    ("PutDatabaseRecord, MariaDB", |run| on_mariadb(1, |pool| put_records(run, pool))),
    ("PutDatabaseRecord, SQLite", |run| on_sqlite(run, 1, |pool| put_records(run, pool))),
    ("PutSQL", |run| {
        (!run.is_large).then_some(())?;
        on_postgres(1, |pool| {
            let sql = "INSERT INTO readings (note) VALUES (?)";
            let put = json!({ "type": "PutSQL", "jdbc_connection_pool": pool, "sql_statement": sql });
            run.pass(&run.text().with(json!({ "sql.args.1.value": "x".repeat(ROW_SIZE) })), put, "success")
        })
    }),
    ("ExecuteSQL, PostgreSQL", |run| on_postgres(rows(run), |pool| execute(run, pool))),
    ("ExecuteSQL, MariaDB", |run| on_mariadb(rows(run), |pool| execute(run, pool))),
    ("ExecuteSQL, SQLite", |run| on_sqlite(run, rows(run), |pool| execute(run, pool))),
    ("QueryDatabaseTable", |run| read_table(run, json!({ "type": "QueryDatabaseTable" }), "max_rows_per_flowfile")),
    ("QueryDatabaseTableRecord", |run| {
        read_table(run, json!({ "type": "QueryDatabaseTableRecord", "record_writer": "json" }), "max_rows_per_flowfile")
    }),
    ("GenerateTableFetch", |run| {
        (!run.is_large).then(|| read_table(run, json!({ "type": "GenerateTableFetch" }), "partition_size"))?
    }),
    ("ListDatabaseTables", |run| {
        let (count, server) = ((!run.is_large).then(|| run.scaled(2000))?, PostgreSql::new(None));
        server.ask(&(0..count).map(|number| format!("CREATE TABLE t{number} ();")).collect::<String>());
        let pool = pool(format!("jdbc:postgresql://127.0.0.1:{}/postgres?user=weir", server.port));
        run.receive(
            json!({ "type": "ListDatabaseTables", "database_connection_pooling_service": pool }),
            "success",
            count,
            || {},
        )
    }),
    ("DatabaseRecordLookupService", |run| look_up(run, json!({ "type": "DatabaseRecordLookupService" }))),
    ("SimpleDatabaseLookupService", |run| {
        look_up(run, json!({ "type": "SimpleDatabaseLookupService", "lookup_value_column": "note" }))
    }),
];
