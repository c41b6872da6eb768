use weir_api::{Descriptor, Dialect};
use weir_processors_lookup::LookupRecord;
use weir_processors_records::ConvertRecord;
use weir_processors_sql::*;
use weir_testkit::{Output, Outputs, Rig};

use crate::support::{Database, POOL, query_at};

fn from_avro(item: &Output) -> String {
    let rig = Rig::new(ConvertRecord::DESCRIPTOR).knowing(weir_processors_avro::COMPONENTS);
    let rig = rig.knowing(weir_processors_json::COMPONENTS).set("Record Reader", "avro").set("Record Writer", "json");
    rig.input(&item.content).outcome().unwrap()
}

/// The numbers in results that have no others than their `id`.
fn ids(out: &Outputs) -> Vec<u32> {
    out.texts("success").concat().split(|it: char| !it.is_ascii_digit()).filter_map(|it| it.parse().ok()).collect()
}

fn follow(database: &Database, table: &str, maximum: &str) -> Rig {
    let settings = [("Table Name", table), ("Maximum-value Columns", maximum), ("Columns to Return", "id")];
    database
        .rig(QueryDatabaseTableRecord::DESCRIPTOR)
        .set_all(&settings)
        .set("Record Writer", "json")
        .set("schedule", "1 hour")
}

pub fn execute(database: &Database) {
    let time = database.pick(["timestamptz", "datetime(3)", "text"]);
    database.ask(&format!("CREATE TABLE meters (id int, total decimal(8, 2), day date, seen {time}, name text)"));
    database.ask("INSERT INTO meters VALUES (1, 994.44, '2024-02-29', '2024-02-29 01:02:03.456', 'a')");
    database.ask("INSERT INTO meters VALUES (2, NULL, NULL, NULL, 'b')");
    let execute = || database.rig(ExecuteSql::DESCRIPTOR);
    let sql = "SELECT id, total, day, '?' AS q FROM meters WHERE id >= ? ORDER BY id";
    let out = execute().set("Max Rows Per Flow File", 1).input_with(sql, &[("sql.args.1.value", "1")]).run();
    let [first, second] = out.on("success") else { panic!("{:?}", out.texts("failure")) };
    let total = database.pick([r#""994.44""#, r#""994.44""#, "994.44"]);
    assert_eq!(from_avro(first), format!(r#"[{{"id":1,"total":{total},"day":"2024-02-29","q":"?"}}]"#));
    assert_eq!(
        ["fragment.index", "fragment.count", "executesql.row.count"].map(|it| second.attribute(it)),
        ["1", "2", "1"]
    );

    let logical = [("Use Avro Logical Types", "true"), ("Compression Format", "DEFLATE"), ("Set Auto Commit", "false")];
    let out = execute().set_all(&logical).input("SELECT total, seen, day FROM meters ORDER BY id").run();
    let json = from_avro(out.one("success"));
    assert!(json.starts_with(r#"[{"total":994.44,"seen":"#), "{json}");
    assert_eq!(json.contains("456,"), !matches!(database, Database::Sqlite(_)), "{json}");

    let out = execute()
        .input("SELECT id FROM meters WHERE id = 0")
        .input("UPDATE meters SET id = id")
        .input("SELECT nil")
        .run();
    assert_eq!(out.on("success").iter().map(from_avro).collect::<Vec<_>>(), ["[]", "[]"]);
    assert!(out.one("failure").attribute("executesql.error.message").contains("nil"));

    let timed = execute().dialect(Dialect::Cpp).set("SQL select query", "SELECT name FROM meters WHERE id = 1");
    assert_eq!(timed.set("schedule", "1 hour").run().texts("success"), ["[\n    {\n        \"name\": \"a\"\n    }\n]"]);

    let endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT COUNT(*) FROM n";
    let slow = database.pick(["SELECT pg_sleep(60)", "SELECT 1 FROM meters WHERE SLEEP(60)", endless]);
    let agent = query_at(&database.url()).set("Max Wait Time", "50 ms").input(slow).start();
    agent.wait_for_fault(database.pick(["timeout", "interrupted", "interrupted"]));
}

pub fn ties_are_neither_missed_nor_repeated(database: &Database) {
    database.ask("CREATE TABLE events (id int, day date, shift int)");
    let limits = [("Max Rows Per FlowFile", "2"), ("Maximum Number of Fragments", "2")];
    let mut agent = follow(database, "events", "day, shift").set_all(&limits).start();
    let (mut rng, mut day, mut shift, mut expected) = (fastrand::Rng::with_seed(8), 10, 0, Vec::new());
    for round in 0..12 {
        let mut rows = Vec::new();
        for _ in 0..if round < 6 { rng.u32(2..7) } else { 0 } {
            (day, shift) = [(day + 1, 0), (day, shift + 1), (day, shift), (day, shift)][rng.usize(..4)];
            // Some rows are alike in everything.
            expected.push(rng.u32(..3));
            rows.push(format!("({}, '2024-01-{day}', NULLIF({shift}, 0))", expected[expected.len() - 1]));
        }
        agent.settle();
        agent.restart_after(|| {
            drop((round < 6).then(|| database.ask(&format!("INSERT INTO events VALUES {}", rows.join(",")))))
        });
    }
    let out = agent.settle();
    let mut got = ids(&out);
    got.sort();
    expected.sort();
    assert_eq!(got, expected);
    assert_eq!(out.on("success").last().unwrap().attribute("maxvalue.day"), format!("2024-01-{day}"));
}

pub fn starting_points(database: &Database) {
    database
        .ask("CREATE TABLE counts (id int PRIMARY KEY, batch int); INSERT INTO counts VALUES (1, 1), (2, 1), (3, 2)");
    assert_eq!(ids(&follow(database, "counts", "id").dynamic("initial.maxvalue.id", 1).run()), [2, 3]);
    let custom =
        [("Custom Query", "SELECT * FROM counts WHERE id > 1;"), ("Additional WHERE Clause", "id = 1 OR id = 2")];
    assert_eq!(ids(&follow(database, "any", "id").set_all(&custom).set("Transaction Isolation Level", 8).run()), [2]);
    let whole =
        database.rig(QueryDatabaseTable::DESCRIPTOR).set("Table Name", "counts").set("schedule", "1 hour").run();
    assert_eq!(from_avro(whole.one("success")).matches("batch").count(), 3);

    let mut agent =
        follow(database, "counts", "batch").set("Initial Load Strategy", "Start at Current Maximum Values").start();
    assert!(ids(&agent.settle()).is_empty());
    agent.restart_after(|| drop(database.ask("INSERT INTO counts VALUES (4, 2), (5, 3)")));
    assert_eq!(ids(&agent.settle()), [4, 5]);
}

pub fn a_large_result_goes_on_after_a_restart(database: &Database) {
    database.ask(
        "CREATE TABLE bulk AS SELECT n AS id, n / 2500 AS batch, repeat('x', 500) AS pad \
         FROM generate_series(1, 9000) n",
    );
    let rig = follow(database, "bulk", "batch").set("Columns to Return", "id, pad").set("Max Rows Per FlowFile", 100);
    let mut agent = rig.start();
    agent.wait_for("success", 1);
    agent.restart();
    let mut got = ids(&agent.settle());
    got.sort();
    assert!(got.into_iter().eq(1..=9000));
}

pub fn pages(database: &Database) {
    database.ask("CREATE TABLE paged (id int PRIMARY KEY, tag varchar(9))");
    database.ask("INSERT INTO paged VALUES (10, 'a'), (20, 'b''s'), (30, 'b''s')");
    let settings = [("Table Name", "paged"), ("Maximum-value Columns", "tag"), ("Columns to Return", "id")];
    let rig = || database.rig(GenerateTableFetch::DESCRIPTOR).set_all(&settings).set("Partition Size", 2);
    let fetched = |queries: &[String]| ids(&queries.iter().fold(query_at(&database.url()), Rig::input).run());
    let mut agent = rig().input("").start();
    agent.wait_for("success", 2);
    database.ask("INSERT INTO paged VALUES (40, 'b''s')");
    agent.feed("");
    agent.feed("");
    assert_eq!(fetched(&agent.settle().texts("success")), [10, 20, 30, 40]);
    database.ask("INSERT INTO paged VALUES (15, 'b''s')");
    agent.feed("");
    assert_eq!(fetched(&agent.settle().texts("success")[3..]), [15, 20, 30, 40]);

    let ranged =
        rig().set("Column for Value Partitioning", "id").set("Partition Size", 10).set("schedule", "1 hour").run();
    assert_eq!(ranged.on("success")[3].attribute("generatetablefetch.offset"), "40");
    assert_eq!(fetched(&ranged.texts("success")), [10, 15, 20, 30, 40]);
    assert!(rig().set("Table Name", "absent").input("").outcome().unwrap_err().contains("absent"));
}

pub fn tables(database: &Database) {
    database.ask("CREATE TABLE list_a (id int); INSERT INTO list_a VALUES (1); CREATE VIEW list_v AS SELECT 1 AS one");
    let settings = [("Table Name Pattern", "list\\_%"), ("Include Count", "true"), ("schedule", "1 hour")];
    let rig = || database.rig(ListDatabaseTables::DESCRIPTOR).set_all(&settings);
    let mut agent = rig().start();
    let out = agent.settle();
    assert_eq!(
        out.one("success").attribute("db.table.fullname"),
        database.pick(["public.list_a", "plant.list_a", "list_a"])
    );
    assert_eq!(out.one("success").attribute("db.table.count"), "1");
    agent.restart_after(|| drop(database.ask("CREATE TABLE list_b (id int)")));
    let out = agent.settle();
    assert_eq!(
        out.on("success").iter().map(|it| it.attribute("db.table.name")).collect::<Vec<_>>(),
        ["list_a", "list_b"]
    );
    let views = rig().set("Table Types", "VIEW").set("Record Writer", "json").run();
    assert!(views.one("success").text().starts_with(r#"[{"db.table.name":"list_v""#));
}

pub fn look_ups(database: &Database) {
    database
        .ask("CREATE TABLE sites (id int, city text, rate decimal(5, 2)); INSERT INTO sites VALUES (1, 'Oslo', 1.25)");
    let url = database.url();
    let rig = |service: &'static Descriptor, columns| {
        let settings = [("Table Name", "sites"), ("Lookup Key Column", "id"), ("Cache Size", "1"), columns];
        Rig::new(LookupRecord::DESCRIPTOR)
            .knowing(weir_processors_json::COMPONENTS)
            .knowing(&[DbcpConnectionPool::DESCRIPTOR])
            .set_all(&[("Record Reader", "json"), ("Record Writer", "json"), ("Result RecordPath", "/at")])
            .dynamic("key", "/id")
            .service("Lookup Service", service, &settings)
            .service_of_service(
                "Lookup Service",
                POOL,
                &[("type", "DBCPConnectionPool"), ("Database Connection URL", &url)],
            )
    };
    let records = rig(DatabaseRecordLookupService::DESCRIPTOR, ("Lookup Value Columns", "city, rate"));
    let found = records.input(r#"{"id":1}{"id":2}{"id":"x' OR '1"}"#).outcome().unwrap();
    assert!(found.contains(r#""at":{"city":"Oslo","rate":1.25}"#) && found.matches("Oslo").count() == 1, "{found}");

    let agent =
        rig(SimpleDatabaseLookupService::DESCRIPTOR, ("Lookup Value Column", "city")).input(r#"{"id":1}"#).start();
    agent.wait_for("success", 1);
    database.ask("DELETE FROM sites");
    agent.feed(r#"{"id":1}"#);
    assert_eq!(agent.wait_for("success", 2).texts("success"), [r#"[{"id":1,"at":"Oslo"}]"#; 2]);
}
