use std::fs;
use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Stdio;
use std::sync::{Mutex, OnceLock};

use tempfile::TempDir;

use crate::{PATIENCE, Process, command, free_port, wait_until};

/// Where `tests/install-packages` puts it.
const INSTALLATION: &str = "/opt/weir-tests/opensearch/libexec/opensearch";
/// The others would only slow the start.
const MODULES: [&str; 2] = ["lang-painless", "transport-netty4"];
const NOBODY: u32 = 65534;
/// The server ends with the shell's input, which closes however the test process ends.
const SUPERVISOR: &str = r#"
exec 3<&0
{ read -r _ <&3; kill -KILL $$; rm -rf "$1"; } &
exec java -Xms256m -Xmx256m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -Djava.security.manager=allow \
    -Djava.io.tmpdir="$1" -Djna.tmpdir="$1" -Dopensearch.path.home="$1" -Dopensearch.path.conf="$1/config" \
    -Dlog4j2.disable.jmx=true -cp "$2/lib/*" org.opensearch.bootstrap.OpenSearch"#;

/// A real OpenSearch of one node, without security, which refuses requests over 1 MiB.
///
/// It is slow to start, so all the tests of a process share one, each with indexes of its own.
pub struct OpenSearch {
    pub port: u16,
    client: ureq::Agent,
    process: Mutex<Process>,
}

impl OpenSearch {
    pub fn shared() -> &'static Self {
        static SERVER: OnceLock<OpenSearch> = OnceLock::new();
        let server = SERVER.get_or_init(Self::start);
        wait_until("OpenSearch is ready", || {
            let mut process = server.process.lock().expect("OpenSearch has not ended");
            assert!(process.is_running(), "OpenSearch has ended:\n{}", process.log());
            server.try_request("GET", "/_cluster/health", "").is_ok_and(|(status, _)| status == 200)
        });
        server
    }

    fn start() -> Self {
        let installed = Path::new(INSTALLATION);
        assert!(installed.exists(), "OpenSearch is missing: run tests/install-packages");
        let (home, port) = (TempDir::new().expect("a temporary directory").keep(), free_port());
        for folder in ["bin", "config", "lib", "modules", "plugins"] {
            fs::create_dir(home.join(folder)).expect("a folder is made");
        }
        // The server follows no link out of its home.
        let modules = MODULES.map(|module| installed.join("modules").join(module));
        let copied = command("cp").arg("-R").args(modules).arg(home.join("modules")).status();
        assert!(copied.is_ok_and(|status| status.success()), "the modules cannot be copied");
        let settings = format!(
            "network.host: 127.0.0.1\nhttp.port: {port}\ntransport.port: {}\ndiscovery.type: single-node\n\
             http.max_content_length: 1mb\ncluster.routing.allocation.disk.threshold_enabled: false\n\
             indices.breaker.total.use_real_memory: false\n",
            free_port()
        );
        let logging = "appender.out.type=Console\nappender.out.name=out\n\
                       rootLogger.level=warn\nrootLogger.appenderRef.out.ref=out\n";
        for (file, text) in [("opensearch.yml", &*settings), ("log4j2.properties", logging)] {
            fs::write(home.join("config").join(file), text).expect("the configuration is written");
        }
        let mut shell = command("sh");
        shell
            .args(["-c", SUPERVISOR, "sh"])
            .args([&home, installed])
            .current_dir(&home)
            .stdin(Stdio::piped())
            .process_group(0);
        // It does not run as root, and only root can give a folder away.
        if [&home, &home.join("config")].iter().all(|folder| chown(folder, Some(NOBODY), Some(NOBODY)).is_ok()) {
            shell.uid(NOBODY).gid(NOBODY);
        }
        let config = ureq::Agent::config_builder().proxy(None).http_status_as_error(false);
        let client = config.timeout_global(Some(PATIENCE)).build().into();
        Self { port, client, process: Process::spawn(&mut shell, &home.join("log")).into() }
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// The answer to a request that must succeed.
    #[track_caller]
    pub fn request(&self, method: &str, target: &str, json: &str) -> String {
        let (status, answer) = self.try_request(method, target, json).expect("OpenSearch answers");
        assert!(status < 300, "{method} {target} gave {status}: {answer}");
        answer
    }

    /// The answer to a search for up to 10,000 documents, once all that were indexed can be found.
    #[track_caller]
    pub fn search(&self, indexes: &str) -> String {
        self.request("POST", &format!("/{indexes}/_refresh"), "");
        self.request("POST", &format!("/{indexes}/_search"), r#"{"size": 10000, "track_total_hits": true}"#)
    }

    fn try_request(&self, method: &str, target: &str, json: &str) -> Result<(u16, String), ureq::Error> {
        let request = ureq::http::Request::builder().method(method).uri(self.url() + target);
        let mut response = self.client.run(request.header("Content-Type", "application/json").body(json)?)?;
        Ok((response.status().as_u16(), response.body_mut().read_to_string()?))
    }
}
