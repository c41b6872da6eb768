use std::fs;
use std::path::PathBuf;

use tempfile::TempDir;
use weir_rig::{Process, Signal, command, find_program, free_port, wait_for_port, wait_until};

use super::Arrivals;

/// nginx reads a body only to pass it on, so it passes each request to itself, and keeps the body as a file.
const CONFIG: &str = r#"
daemon off;
master_process off;
pid nginx.pid;
events {}
http {
    log_format bodies '$status\t$http_x_note\t$request_body_file';
    access_log off;
    client_body_temp_path bodies;
    proxy_temp_path temp;
    fastcgi_temp_path temp;
    scgi_temp_path temp;
    uwsgi_temp_path temp;
    client_max_body_size 0;
    server {
        LISTEN
        access_log access.log bodies;
        location / {
            if ($http_x_note = refuse) {
                return 500;
            }
            client_body_in_file_only on;
            proxy_ignore_client_abort on;
            proxy_pass_request_body off;
            proxy_set_header Content-Length "";
            proxy_pass http://unix:DIR/inner.sock;
        }
    }
    server {
        listen unix:DIR/inner.sock;
        return 200;
    }
}
"#;

/// A real HTTP server that keeps everything it has answered with 200. It refuses a request with `X-Note: refuse`.
pub struct Nginx {
    process: Option<Process>,
    pub arrivals: Arrivals,
    port: u16,
    scheme: &'static str,
    dir: TempDir,
}

pub struct Request {
    /// The header `X-Note`.
    pub note: String,
    pub body: Vec<u8>,
}

impl Nginx {
    /// A server that refuses connections until it is started.
    pub fn down() -> Self {
        Self::new("http", ";")
    }

    pub fn up() -> Self {
        let mut server = Self::down();
        server.start();
        server
    }

    /// A running HTTPS server, with a certificate that is valid from now on.
    pub fn with_tls() -> Self {
        let mut server = Self::new("https", " ssl; ssl_certificate server.pem; ssl_certificate_key server.key;");
        let new_key = "req -x509 -days 2 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
        for certificate in [
            "-subj /CN=authority -keyout ca.key -out ca.pem",
            "-subj /CN=server -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key \
             -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
        ] {
            let arguments = new_key.split(' ').chain(certificate.split(' '));
            let output = command("openssl").args(arguments).current_dir(&server.dir).output().unwrap();
            assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        }
        server.start();
        server
    }

    fn new(scheme: &'static str, listen_options: &str) -> Self {
        let (dir, port) = (TempDir::new().unwrap(), free_port());
        let config = CONFIG.replace("LISTEN", &format!("listen 127.0.0.1:{port}{listen_options}"));
        fs::write(dir.path().join("nginx.conf"), config.replace("DIR", dir.path().to_str().unwrap())).unwrap();
        let body_of =
            |entry: &str| parse(entry).map(|request| String::from_utf8(request.body).unwrap()).unwrap_or_default();
        Self { process: None, arrivals: Arrivals::new(&dir.path().join("access.log"), body_of), port, scheme, dir }
    }

    pub fn url(&self) -> String {
        format!("{}://127.0.0.1:{}/", self.scheme, self.port)
    }

    pub fn ca_certificate(&self) -> PathBuf {
        self.dir.path().join("ca.pem")
    }

    pub fn start(&mut self) {
        let mut command = command(find_program("nginx").expect("nginx is installed"));
        command.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(self.dir.path());
        self.process = Some(Process::spawn(&mut command, &self.dir.path().join("error.log")));
        wait_for_port(self.port);
    }

    pub fn stop(&mut self) {
        self.process.take().expect("the server runs").end(Signal::SIGTERM);
    }

    pub fn requests(&self) -> Vec<Request> {
        let log = fs::read_to_string(self.dir.path().join("access.log")).unwrap();
        log.split_inclusive('\n').filter_map(parse).collect()
    }

    #[track_caller]
    pub fn wait_for_requests(&self, count: usize) -> Vec<Request> {
        wait_until(&format!("{count} requests arrive"), || self.requests().len() >= count);
        self.requests()
    }
}

fn parse(entry: &str) -> Option<Request> {
    let (note, file) = entry.strip_prefix("200\t")?.strip_suffix('\n')?.split_once('\t')?;
    Some(Request { note: note.to_owned(), body: if file == "-" { Vec::new() } else { fs::read(file).unwrap() } })
}
