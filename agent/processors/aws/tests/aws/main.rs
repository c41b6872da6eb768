mod credentials;
mod faults;
mod messages;
mod s3;
mod signing;

use std::sync::LazyLock;

use serde_json::{Value, json};
use weir_api::Descriptor;
use weir_rig::AwsServer;
use weir_testkit::Rig;

static MINIO: LazyLock<AwsServer> = LazyLock::new(AwsServer::minio);
static MOTO: LazyLock<AwsServer> = LazyLock::new(AwsServer::moto);

const KEYS: [(&str, &str); 2] = [("Access Key", AwsServer::ACCESS_KEY), ("Secret Key", AwsServer::SECRET_KEY)];

fn without_keys(descriptor: &'static Descriptor, url: &str) -> Rig {
    Rig::new(descriptor).set_all(&[("Endpoint Override URL", url), ("Region", AwsServer::REGION), ("penalty", "1 ms")])
}

fn at(descriptor: &'static Descriptor, url: &str) -> Rig {
    without_keys(descriptor, url).set_all(&KEYS)
}

/// For the delivery suite.
fn through(descriptor: &'static Descriptor, port: u16) -> Rig {
    at(descriptor, &format!("http://127.0.0.1:{port}")).set("Communications Timeout", "2 sec")
}

/// Makes a bucket in MinIO.
fn bucket(name: &str) -> &str {
    MINIO.ask("s3", "create_bucket", json!({ "Bucket": name }));
    name
}

fn object(bucket: &str, key: &str) -> Value {
    MINIO.ask("s3", "get_object", json!({ "Bucket": bucket, "Key": key }))
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
