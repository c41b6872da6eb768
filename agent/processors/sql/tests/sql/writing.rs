use weir_api::Dialect;
use weir_processors_sql::PutSql;

use crate::support::{Database, query_at};

pub fn values_pass_unchanged(database: &Database) {
    database.ask(database.pick([
        r#"CREATE TABLE "odd; table" (id int, "order" numeric(30, 10), seen_at timestamp(6), note text, raw bytea)"#,
        "CREATE TABLE `odd; table` (id int, `order` decimal(30, 10), seen_at datetime(6), note text, raw blob)",
        r#"CREATE TABLE "odd; table" (id int, "order" text, seen_at text, note text, raw blob)"#,
    ]));
    let (exact, time, note) = ("12345678901234567890.9944000000", "2024-03-31 02:30:00.123456", "é'); -- ? 😀");
    let record = format!(r#"{{"ID":-1,"order":{exact},"seenAt":"{time}","note":"{note}","raw":"6869"}}"#);
    let put = database.put_records("odd; table", "INSERT").set("Binary String Format", "Hexadecimal");
    put.input(record).outcome().unwrap();

    let table = database.pick([r#""odd; table""#, "`odd; table`", "`odd; table`"]);
    let arguments = [
        ("sql.args.1.value", "2"),
        ("sql.args.1.type", "4"),
        ("sql.args.2.value", exact),
        ("sql.args.2.type", "3"),
        ("sql.args.3.value", time),
        ("sql.args.3.type", "93"),
        ("sql.args.4.type", "12"),
        ("sql.args.5.value", "aGk="),
        ("sql.args.5.type", "-3"),
        ("sql.args.5.format", "base64"),
    ];
    let sql = format!("INSERT INTO {table} /* why? */ VALUES (?, ?, ?, ?, ?);\n");
    database.put_sql().input_with(sql, &arguments).outcome().unwrap();

    let (all, raw) = (format!("SELECT * FROM {table} ORDER BY id"), database.pick(["\\x6869", "hi", "hi"]));
    assert_eq!(database.ask(&all), format!("-1\t{exact}\t{time}\t{note}\t{raw}\n2\t{exact}\t{time}\tNULL\t{raw}"));
    let (json, quote) = (query_at(&database.url()).input(all).outcome().unwrap(), database.pick(["", "", "\""]));
    let first =
        format!(r#"[{{"id":-1,"order":{quote}{exact}{quote},"seen_at":"{time}","note":"{note}","raw":[104,105]}},"#);
    assert!(json.starts_with(&first), "{json}");
}

pub fn a_violation_fails_one_item(database: &Database) {
    database.put_sql().input("CREATE TABLE parts (id int PRIMARY KEY)").outcome().unwrap();
    let put = database.put_sql().set("SQL Statement", "INSERT INTO parts VALUES (?)");
    let ids = ["1", "2", "1", "3", "4", "4", "5"];
    let out = ids.iter().fold(put, |rig, id| rig.input_with(id, &[("sql.args.1.value", id)])).input("no value").run();
    assert_eq!(out.texts("success"), ["1", "2", "3", "4", "5"]);
    assert_eq!(out.texts("failure"), ["1", "4", "no value"]);
    let failed = out.on("failure");
    assert_eq!(failed[0].attribute("error.sql.state"), database.pick(["23505", "23000", ""]));
    assert!(failed[2].attribute("error.message").contains("takes 1 values, but 0"));

    let many: String = (100..3000).map(|id| format!(r#"{{"id":{id}}}"#)).collect();
    let put = database.put_records("parts", "INSERT").input(r#"{"id":6}"#).input(format!(r#"{many}{{"id":6}}"#));
    let out = put.input(r#"{"id":8}{"id"#).input(r#"{"id":7}"#).run();
    assert_eq!((out.on("success").len(), out.on("failure").len()), (2, 2));
    assert!(
        out.on("failure")[0].attribute("putdatabaserecord.error").contains(database.pick(["dupl", "Dupl", "UNIQUE"]))
    );

    let out = database.put_sql().input("BEGIN").input("INSERT INTO parts VALUES (9)").input("INSERT nonsense").run();
    assert_eq!(out.texts("failure"), ["BEGIN", "INSERT nonsense"]);
    assert_eq!(database.ask("SELECT id FROM parts ORDER BY id"), "1\n2\n3\n4\n5\n6\n7\n9");

    let key = database.pick(["serial", "int AUTO_INCREMENT", "integer"]);
    database.ask(&format!("CREATE TABLE keyed (id {key} PRIMARY KEY, n int)"));
    let insert = "INSERT INTO keyed (n) VALUES (7);";
    let out = database.put_sql().set("Obtain Generated Keys", true).input(insert).input(insert).run();
    assert_eq!(out.on("success")[1].attribute("sql.generated.key"), "2");
}

pub fn statement_types(database: &Database) {
    database.ask("CREATE TABLE pumps (id int PRIMARY KEY, state varchar(9) NOT NULL, site varchar(9) DEFAULT 'home')");
    let put = |kind, records: &str| database.put_records("pumps", kind).input(records).outcome();
    let all = || database.ask("SELECT * FROM pumps ORDER BY id");
    put("INSERT", r#"{"id":1,"state":"on"}{"id":2,"state":"on","site":null,"other":1}"#).unwrap();
    put("UPSERT", r#"{"id":2,"state":"off"}{"id":3,"state":"new"}"#).unwrap();
    put("INSERT_IGNORE", r#"{"id":3,"state":"lost"}{"id":4,"state":"on"}"#).unwrap();
    put("UPDATE", r#"{"site":"away","id":1}"#).unwrap();
    assert_eq!(all(), "1\ton\taway\n2\toff\tNULL\n3\tnew\thome\n4\ton\thome");
    assert!(put("INSERT", r#"{"id":5}"#).unwrap_err().contains("no field for the column `state`"));
    assert!(put("UPDATE", r#"{"state":"all"}"#).unwrap_err().contains("no field for the column `id`"));
    put("DELETE", r#"{"state":"off","site":null}"#).unwrap();

    let paths = [("Statement Type Record Path", "/op"), ("Data Record Path", "/after")];
    let changes = r#"{"op":"d","after":{"id":3}}{"op":"u","after":{"id":4,"state":"off"}}"#;
    database.put_records("pumps", "Use Record Path").set_all(&paths).input(changes).outcome().unwrap();
    let put = database.put_records("pumps", "Use statement.type Attribute").set("Field Containing SQL", "sql");
    put.input_with(r#"{"sql":"DELETE FROM pumps WHERE id = 1"}"#, &[("statement.type", "SQL")]).outcome().unwrap();
    assert_eq!(all(), "4\toff\thome");
}

pub fn fragments(database: &Database) {
    database.ask("CREATE TABLE steps (id int PRIMARY KEY)");
    let mut agent = database.rig(PutSql::DESCRIPTOR).dialect(Dialect::Java).connected().start();
    let feed = |agent: &weir_testkit::Running, id, index, sql: &str| {
        agent.feed_with(sql, &[("fragment.identifier", id), ("fragment.index", index), ("fragment.count", "2")]);
    };
    feed(&agent, "good", "1", "UPDATE steps SET id = 2 WHERE id = 1");
    feed(&agent, "bad", "0", "INSERT INTO steps VALUES (5)");
    agent.feed("INSERT INTO steps VALUES (9)");
    agent.wait_for("success", 1);
    agent.restart();
    feed(&agent, "bad", "1", "INSERT INTO steps VALUES (9)");
    feed(&agent, "good", "0", "INSERT INTO steps VALUES (1)");
    agent.wait_for("success", 3);
    assert_eq!(agent.stop().on("failure").len(), 2);
    assert_eq!(database.ask("SELECT id FROM steps ORDER BY id"), "2\n9");

    let settings = [("Support Fragmented Transactions", "true"), ("Transaction Timeout", "10 ms")];
    let agent = database.put_sql().set_all(&settings).connected().start();
    feed(&agent, "alone", "0", "DELETE FROM steps");
    agent.wait_for("failure", 1);
}

pub fn faults_of_the_set_up_hold_the_queue(database: &Database) {
    let agent = database.put_records("later", "INSERT").set("Rollback On Failure", true).input(r#"{"id":1}"#).start();
    agent.wait_for_fault("there is no table");
    database.ask("CREATE TABLE later (id int)");
    agent.wait_for("success", 1);
    let hostile = database.put_records("${table}", "INSERT").input_with(r#"{"id":2}"#, &[("table", "later; --")]);
    assert!(hostile.outcome().unwrap_err().contains("there is no table"));
    assert_eq!(database.ask("SELECT id FROM later"), "1");
}

/// A trigger raises the server's error for a deadlock, until it is dropped.
pub fn a_deadlock_is_retried(database: &Database) {
    database.ask("CREATE TABLE locked (id int)");
    database.ask(database.pick([
        "CREATE FUNCTION jam() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE deadlock_detected; END'; \
         CREATE TRIGGER jam BEFORE INSERT ON locked FOR EACH ROW EXECUTE FUNCTION jam()",
        "CREATE TRIGGER jam BEFORE INSERT ON locked FOR EACH ROW SIGNAL SQLSTATE '40001' SET MYSQL_ERRNO = 1213",
        "",
    ]));
    let agent =
        database.put_sql().input("INSERT INTO locked VALUES (1)").input("INSERT INTO locked VALUES (2)").start();
    agent.wait_for_fault("SQLSTATE 40");
    database.ask(database.pick(["DROP TRIGGER jam ON locked", "DROP TRIGGER jam", ""]));
    agent.wait_for("success", 2);
    assert_eq!(database.ask("SELECT id FROM locked"), "1\n2");
}

pub fn moments_and_nested_values(database: &Database) {
    let columns =
        database.pick(["a timestamptz, b timestamptz, tags text[]", "a datetime(3), b datetime(3), tags json", ""]);
    database.ask(&format!("CREATE TABLE nested ({columns}, more json)"));
    let record = r#"{"a":"2024-01-01T03:00:00.250+03:00","b":1704067200250,"tags":["x,\"y",null],"more":{"n":1.50}}"#;
    database.put_records("nested", "INSERT").input(record).outcome().unwrap();
    let tag = database.pick(["tags[1]", "JSON_VALUE(tags, '$[0]')", ""]);
    assert_eq!(database.ask(&format!("SELECT {tag}, more FROM nested WHERE a = b")), "x,\"y\t{\"n\":1.50}");
}
