use weir_api::Dialect;
use weir_net::testing::TestCa;
use weir_processors_sql::{OdbcService, PutSql, QueryDatabaseTable};
use weir_rig::{MySql, PostgreSql};
use weir_testkit::{Delivery, Rig};

use crate::support::{Database, put_records_at, query_at, rig_at};

fn answer(url: &str, sql: &str) -> String {
    query_at(url).input(sql).outcome().unwrap()
}

/// The fault with which an item stays queued.
fn fault(url: &str, text: &str) -> String {
    let agent = query_at(url).input("SELECT 1").start();
    let fault = agent.wait_for_fault(text);
    assert!(agent.stop().on("failure").is_empty());
    fault
}

pub fn odbc(database: &Database) {
    let (url, port) = (database.url(), database.port());
    let string = match database {
        Database::Postgres(_) => format!(
            "Driver={{PostgreSQL ANSI}};Server=127.0.0.1;Port={port};Database=postgres;Uid=edge;Pwd={{sesame}};"
        ),
        Database::MySql(_) => {
            format!("DRIVER=MariaDB Unicode; SERVER=127.0.0.1; PORT={port}; DB=plant; USER=edge; PASSWORD=sesame")
        }
        Database::Sqlite(_) => url.replace("jdbc:sqlite:", "Driver=libsqlite3odbc.so;Database="),
    };
    let rig = |descriptor| {
        Rig::new(descriptor).dialect(Dialect::Cpp).service(
            "DB Controller Service",
            OdbcService::DESCRIPTOR,
            &[("Connection String", &string)],
        )
    };
    database.ask("CREATE TABLE users (id int, name text)");
    let values = [("sql.args.1.value", "7"), ("sql.args.2.value", "Ada"), ("sql.args.2.type", "4")];
    rig(PutSql::DESCRIPTOR).input_with("INSERT INTO users VALUES (?, ?)", &values).outcome().unwrap();
    let settings = [("Table Name", "users"), ("Maximum-value Columns", "id"), ("Columns to Return", "name")];
    let out = rig(QueryDatabaseTable::DESCRIPTOR)
        .set_all(&settings)
        .set("Output Format", "JSON")
        .set("schedule", "1 hour")
        .run();
    assert_eq!(out.texts("success"), [r#"[{"name":"Ada"}]"#]);
    assert_eq!(["maxvalue.id", "fragment.count"].map(|it| out.one("success").attribute(it)), ["7", "1"]);
}

pub fn passwords(database: &Database) {
    assert!(!fault(&database.url().replace("sesame", "barley"), "cannot log in").contains("barley"));
    fault(&format!("{}&sslmode=require", database.url()), "offers no TLS");
    if let Database::Postgres(server) = database {
        server.ask("SET password_encryption = md5; CREATE USER older PASSWORD 'sesame'");
        assert_eq!(answer(&database.url().replace("edge", "older"), "SELECT user"), r#"[{"user":"older"}]"#);
    }
}

pub fn delivery(database: &Database) {
    let timeout = database.pick(["2", "2000", ""]);
    let url = |port| format!("{}&socketTimeout={timeout}&connectTimeout={timeout}", database.url_at(port));
    let table = |name| database.ask(&format!("CREATE TABLE {name} (id serial PRIMARY KEY, marker text)"));
    let received = |name| move || database.ask(&format!("SELECT marker FROM {name} ORDER BY id"));
    ["by_sql", "by_record", "published"].into_iter().for_each(|name| drop(table(name)));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let rig = |port| rig_at(&url(port), PutSql::DESCRIPTOR).unwired("retry");
            let statement = |marker: &str| format!("INSERT INTO by_sql (marker) VALUES ('{marker}')");
            Delivery::sink(database.port(), rig, received("by_sql")).message(statement).run();
        });
        scope.spawn(|| {
            let rig = |port| put_records_at(&url(port), "by_record", "INSERT");
            let record = |marker: &str| format!(r#"{{"marker":"{marker}"}}"#);
            Delivery::sink(database.port(), rig, received("by_record")).message(record).run();
        });
        let settings = [("Table Name", "published"), ("Maximum-value Columns", "id"), ("schedule", "20 ms")];
        let rig =
            |port| rig_at(&url(port), QueryDatabaseTable::DESCRIPTOR).set_all(&settings).set("Output Format", "JSON");
        let publish = |marker: &str| drop(database.ask(&format!("INSERT INTO published (marker) VALUES ('{marker}')")));
        Delivery::source(database.port(), rig, publish).run();
    });
}

#[test]
fn tls_modes_check_what_they_say() {
    let (authority, stranger) = (TestCa::new(), TestCa::new());
    let (right, misnamed) = (&authority.server, authority.issue("elsewhere", &["elsewhere.invalid"]));
    let (ours, theirs) = (authority.certificate.display(), stranger.certificate.display());

    let [certificate, key] = [&misnamed.certificate, &misnamed.key].map(|file| std::fs::read_to_string(file).unwrap());
    let server = PostgreSql::new(Some((&certificate, &key)));
    let url = |parameters: &str| format!("jdbc:postgresql://127.0.0.1:{}/postgres?user=weir&{parameters}", server.port);
    for parameters in ["", "sslmode=require", &format!("sslmode=verify-ca&sslrootcert={ours}")] {
        assert_eq!(answer(&url(parameters), "SELECT 1 AS a"), r#"[{"a":1}]"#);
    }
    fault(&url(&format!("ssl=true&sslrootcert={ours}")), "cannot start TLS");
    fault(&url(&format!("sslmode=require&sslrootcert={theirs}")), "cannot start TLS");
    fault(&url("sslmode=disable"), "pg_hba.conf");

    let server = MySql::mariadb(Some((&right.certificate, &right.key)));
    server.ask("ALTER USER edge@localhost REQUIRE SSL");
    let url = format!("jdbc:mariadb://127.0.0.1:{}/plant?user=edge&password=sesame&sslMode=verify-full", server.port);
    assert_eq!(answer(&format!("{url}&serverSslCert={ours}"), "SELECT 1 AS a"), r#"[{"a":1}]"#);
    fault(&format!("{url}&serverSslCert={theirs}"), "cannot start TLS");
}

#[test]
fn mysql_logs_in_with_caching_sha2() {
    let database = Database::MySql(MySql::oracle());
    let logs_in = |parameters| assert_eq!(answer(&(database.url() + parameters), "SELECT 1 AS a"), r#"[{"a":1}]"#);
    fault(&(database.url() + "&useSSL=false"), "allowPublicKeyRetrieval");
    logs_in("&useSSL=false&allowPublicKeyRetrieval=true");
    // Now the server's cache has the password.
    logs_in("&sslMode=DISABLED");
    database.ask("FLUSH PRIVILEGES");
    logs_in("&sslMode=REQUIRED");
    crate::writing::values_pass_unchanged(&database);
    crate::writing::statement_types(&database);
    crate::reading::tables(&database);
}

#[test]
fn what_cannot_work_is_refused_by_name() {
    for (url, expected) in [
        ("jdbc:oracle:thin:scott/sesame@db:1521:plant", "oracle is not supported"),
        ("jdbc:sqlserver://db;password=sesame", "sqlserver is not supported"),
        ("postgres://edge:sesame@db/plant", "not of the form"),
        ("jdbc:postgresql://a:1,b:2/plant?user=edge", "one host"),
        ("jdbc:postgresql://db/plant?user=edge&gssEncMode=require", "gssEncMode cannot be honoured"),
        ("jdbc:sqlite::memory:", "name a file"),
    ] {
        let problems = query_at(url).connected().problems();
        assert!(problems.contains(expected) && !problems.contains("sesame"), "{url}: {problems}");
    }
    let warnings =
        |parameters| query_at(&format!("jdbc:mysql://db/plant?user=edge{parameters}")).connected().warnings();
    assert!(warnings("&useSSL=false").contains("identity is not checked"));
    assert!(!warnings("").contains("identity"));
}

#[test]
fn sqlite_reaches_no_other_file() {
    let database = Database::sqlite();
    let copy = database.url().replace("jdbc:sqlite:", "") + ".copy";
    let out =
        database.put_sql().input(format!("ATTACH '{copy}' AS other")).input(format!("VACUUM INTO '{copy}'")).run();
    assert_eq!(out.on("failure").len(), 2);
    assert!(!std::path::Path::new(&copy).exists());
}
