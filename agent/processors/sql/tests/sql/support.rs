use tempfile::TempDir;
use weir_api::Descriptor;
use weir_processors_sql::{DbcpConnectionPool, ExecuteSql, PutDatabaseRecord, PutSql};
use weir_rig::{MySql, PostgreSql, command, printed};
use weir_testkit::Rig;

pub const POOL: &str = "Database Connection Pooling Service";

pub enum Database {
    Postgres(PostgreSql),
    MySql(MySql),
    Sqlite(TempDir),
}

pub fn rig_at(url: &str, descriptor: &'static Descriptor) -> Rig {
    let rig = Rig::new(descriptor).knowing(weir_processors_json::COMPONENTS).knowing(weir_processors_avro::COMPONENTS);
    rig.service(POOL, DbcpConnectionPool::DESCRIPTOR, &[("Database Connection URL", url)])
}

pub fn query_at(url: &str) -> Rig {
    rig_at(url, ExecuteSql::DESCRIPTOR).set("Output Format", "JSON")
}

pub fn put_records_at(url: &str, table: &str, kind: &str) -> Rig {
    let settings = [("Record Reader", "json"), ("Table Name", table), ("Statement Type", kind)];
    rig_at(url, PutDatabaseRecord::DESCRIPTOR).set_all(&settings).unwired("retry")
}

impl Database {
    pub fn postgres() -> Self {
        let mut server = PostgreSql::new(None);
        server.ask("CREATE USER edge SUPERUSER PASSWORD 'sesame'");
        server.demand_passwords();
        Self::Postgres(server)
    }

    pub fn mariadb() -> Self {
        Self::MySql(MySql::mariadb(None))
    }

    pub fn sqlite() -> Self {
        Self::Sqlite(TempDir::new().unwrap())
    }

    /// The one of three that suits PostgreSQL, MySQL or SQLite.
    pub fn pick<'a>(&self, [postgres, mysql, sqlite]: [&'a str; 3]) -> &'a str {
        match self {
            Self::Postgres(_) => postgres,
            Self::MySql(_) => mysql,
            Self::Sqlite(_) => sqlite,
        }
    }

    pub fn port(&self) -> u16 {
        match self {
            Self::Postgres(server) => server.port,
            Self::MySql(server) => server.port,
            Self::Sqlite(_) => 0,
        }
    }

    pub fn url_at(&self, port: u16) -> String {
        match self {
            Self::Postgres(_) => format!("jdbc:postgresql://127.0.0.1:{port}/postgres?user=edge&password=sesame"),
            Self::MySql(_) => format!("jdbc:mysql://127.0.0.1:{port}/plant?user=edge&password=sesame"),
            Self::Sqlite(dir) => format!("jdbc:sqlite:{}/plant.db", dir.path().display()),
        }
    }

    pub fn url(&self) -> String {
        self.url_at(self.port())
    }

    /// Asks the database's own client.
    pub fn ask(&self, sql: &str) -> String {
        match self {
            Self::Postgres(server) => server.ask(sql),
            Self::MySql(server) => server.ask(sql),
            Self::Sqlite(dir) => {
                let options = ["-tabs", "-nullvalue", "NULL", "-cmd", ".timeout 60000", "plant.db", sql];
                printed(command("sqlite3").current_dir(dir).args(options))
            }
        }
    }

    pub fn rig(&self, descriptor: &'static Descriptor) -> Rig {
        rig_at(&self.url(), descriptor)
    }

    pub fn put_sql(&self) -> Rig {
        self.rig(PutSql::DESCRIPTOR).unwired("retry")
    }

    pub fn put_records(&self, table: &str, kind: &str) -> Rig {
        put_records_at(&self.url(), table, kind)
    }
}
