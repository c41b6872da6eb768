use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};
use std::sync::Mutex;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{free_port, python_program};

/// MinIO or moto, with a boto3 client aimed at it. Both end when this is dropped, or with this process.
pub struct AwsServer {
    pub port: u16,
    client: Mutex<Child>,
    _dir: TempDir,
}

impl AwsServer {
    pub const ACCESS_KEY: &str = "weir-test";
    pub const SECRET_KEY: &str = "weir-test-secret";
    pub const REGION: &str = "us-east-1";

    /// S3 and STS, with signatures checked.
    pub fn minio() -> Self {
        Self::start("minio")
    }

    /// Imitates the other services.
    pub fn moto() -> Self {
        Self::start("moto")
    }

    fn start(kind: &str) -> Self {
        let (dir, port) = (TempDir::new().expect("a temporary directory"), free_port());
        let mut command = python_program("python");
        command.args(["-c", include_str!("aws.py"), kind, &port.to_string(), &free_port().to_string()]);
        command.env("HOME", dir.path()).envs([
            ("AWS_ACCESS_KEY_ID", Self::ACCESS_KEY),
            ("AWS_SECRET_ACCESS_KEY", Self::SECRET_KEY),
            ("AWS_DEFAULT_REGION", Self::REGION),
            ("AWS_EC2_METADATA_DISABLED", "true"),
        ]);
        let client = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("Python starts");
        let server = Self { port, client: Mutex::new(client), _dir: dir };
        server.ask("s3", "list_buckets", json!({}));
        server
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// Calls a method of boto3. Bytes and streams in its answer are text, with a character for each byte.
    #[track_caller]
    pub fn ask(&self, service: &str, method: &str, arguments: Value) -> Value {
        let mut line = String::new();
        {
            let mut client = self.client.lock().expect("no request has panicked");
            let request = json!([service, method, arguments]);
            writeln!(client.stdin.as_mut().expect("a pipe"), "{request}").expect("the client runs");
            BufReader::new(client.stdout.as_mut().expect("a pipe")).read_line(&mut line).expect("the client answers");
        }
        let answer: Value = serde_json::from_str(&line).expect("the client answers");
        assert!(answer.is_object(), "{method} failed: {answer}");
        answer
    }
}

impl Drop for AwsServer {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        let _ = self.client.get_mut().map(Child::wait);
    }
}
