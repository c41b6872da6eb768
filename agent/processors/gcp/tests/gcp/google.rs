//! A fake of Cloud Storage, Pub/Sub and BigQuery, written from their references.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use weir_api::Descriptor;
use weir_http::testing::{FakeServer, Heard, reply};
use weir_processors_gcp::GcpCredentialsControllerService;
use weir_testkit::Rig;

const PAGE: usize = 25;
const GRANULE: usize = 256 * 1024;

/// There is one bucket, `plant`, and one dataset, `plant`, which lies in Zurich. Whatever holds `poison` is rejected.
#[derive(Default)]
pub struct Cloud {
    /// The metadata and the content, by name.
    pub objects: BTreeMap<String, (Value, String)>,
    pub messages: Vec<String>,
    pub jobs: Vec<(Value, String)>,
    /// Each is the answer to one request.
    pub mishaps: Vec<String>,
    /// So many of the next uploads succeed without an answer.
    pub lost_answers: usize,
    pub sessions: Vec<(String, Value, Vec<u8>)>,
    pub are_jobs_instant: bool,
    generation: u64,
}

pub struct Google {
    pub cloud: Arc<Mutex<Cloud>>,
    pub server: FakeServer,
    pub port: u16,
}

impl Google {
    pub fn start() -> Self {
        let cloud = Arc::<Mutex<Cloud>>::default();
        let served = cloud.clone();
        let server = FakeServer::start(move |heard| served.lock().answer(heard));
        Self { cloud, port: server.url.rsplit(':').next().unwrap().parse().unwrap(), server }
    }
}

pub fn logged_in(descriptor: &'static Descriptor, port: u16, login: &[(&str, &str)]) -> Rig {
    let rig = Rig::new(descriptor).set("Endpoint Override URL", format!("http://127.0.0.1:{port}"));
    rig.service("GCP Credentials Provider Service", GcpCredentialsControllerService::DESCRIPTOR, login)
}

pub fn anonymous(descriptor: &'static Descriptor, port: u16) -> Rig {
    logged_in(descriptor, port, &[("Credentials Location", "Use Anonymous credentials")]).set("Project ID", "p")
}

pub fn error(status: u16, reason: &str, message: &str) -> String {
    reply(status, &[], &json!({ "error": { "message": message, "errors": [{ "reason": reason }] } }).to_string())
}

fn ok(resource: &Value) -> String {
    reply(200, &[], &resource.to_string())
}

impl Cloud {
    pub fn store(&mut self, mut object: Value, content: &str) -> Value {
        self.generation += 1;
        object["bucket"] = "plant".into();
        object["size"] = content.len().to_string().into();
        object["generation"] = self.generation.to_string().into();
        object["updated"] = "2024-01-01T00:00:00.123Z".into();
        object["owner"] = json!({ "entity": "user-a-b@example.com" });
        self.objects.insert(object["name"].as_str().unwrap().into(), (object.clone(), content.into()));
        object
    }

    fn answer(&mut self, heard: &Heard) -> String {
        let (path, query) = heard.line.split_once('?').unwrap_or((&heard.line, ""));
        let query: BTreeMap<_, _> = form_urlencoded::parse(query.as_bytes()).collect();
        let parameter = |name| query.get(name).map_or("", |value| value);
        let is_whole = heard.headers.get("Content-Length").unwrap_or("0") == heard.body.len().to_string();
        if let Ok(session) = parameter("upload_id").parse() {
            return self.chunk(session, heard, is_whole);
        }
        if !is_whole {
            return String::new();
        }
        if let Some(mishap) = self.mishaps.pop() {
            return mishap;
        }
        match (path, parameter("uploadType")) {
            _ if path.contains("/b/") && !path.contains("/b/plant/") => {
                error(404, "notFound", "The specified bucket does not exist.")
            }
            (_, "multipart") => {
                let (text, boundary) =
                    (heard.text(), heard.headers.get("Content-Type").unwrap().split_once("boundary=").unwrap().1);
                let parts: Vec<_> =
                    text.split(&format!("\r\n--{boundary}")).filter_map(|it| it.split_once("\r\n\r\n")).collect();
                self.finish(&heard.line, serde_json::from_str(parts[0].1).unwrap(), parts[1].1)
            }
            (_, "resumable") => {
                self.sessions.push((heard.line.clone(), serde_json::from_slice(&heard.body).unwrap(), Vec::new()));
                let (host, id) = (heard.headers.get("Host").unwrap(), self.sessions.len() - 1);
                reply(200, &[&format!("Location: http://{host}{}?upload_id={id}", &path[5..])], "")
            }
            ("GET /storage/v1/b/plant/o", _) => {
                let wanted = |name: &str| name.starts_with(parameter("prefix")) && name > parameter("pageToken");
                let items: Vec<_> =
                    self.objects.iter().filter(|it| wanted(it.0)).map(|it| &it.1.0).take(PAGE).collect();
                let next = items.get(PAGE - 1).map(|last| &last["name"]);
                ok(&json!({ "kind": "storage#objects", "items": items, "nextPageToken": next }))
            }
            ("POST /v1/projects/p/topics/t:publish", _) => self.publish(heard),
            ("GET /bigquery/v2/projects/p/datasets/plant", _) => ok(&json!({ "location": "europe-west6" })),
            _ if path.contains("/jobs/") && parameter("location") == "europe-west6" => {
                let job =
                    self.jobs.iter().find(|job| job.0["jobReference"]["jobId"] == path.rsplit('/').next().unwrap());
                job.map_or_else(|| error(404, "notFound", "Not found: Job"), |job| ok(&job.0))
            }
            _ => {
                let name = percent_decode_str(path.rsplit('/').next().unwrap()).decode_utf8_lossy();
                match self.objects.get(&*name) {
                    Some((object, content)) if parameter("alt") == "media" => media(object, content, heard),
                    Some((object, _)) => ok(object),
                    None => error(404, "notFound", "No such object"),
                }
            }
        }
    }

    fn chunk(&mut self, session: usize, heard: &Heard, is_whole: bool) -> String {
        let Some((line, metadata, held)) = self.sessions.get_mut(session) else {
            return error(404, "notFound", "No session");
        };
        let (range, total) = heard.headers.get("Content-Range").unwrap()["bytes ".len()..].split_once('/').unwrap();
        if range != "*" {
            assert_eq!(range.split('-').next().unwrap(), held.len().to_string());
            held.extend(&heard.body);
        }
        if held.len().to_string() == total {
            let (line, metadata, content) = (line.clone(), metadata.clone(), String::from_utf8(held.clone()).unwrap());
            return self.finish(&line, metadata, &content);
        }
        held.truncate(held.len() / GRANULE * GRANULE);
        match held.len() {
            _ if !is_whole => String::new(),
            0 => reply(308, &[], ""),
            size => reply(308, &[&format!("Range: bytes=0-{}", size - 1)], ""),
        }
    }

    fn finish(&mut self, line: &str, mut metadata: Value, content: &str) -> String {
        let answer = if line.contains("/jobs") {
            if self.jobs.iter().any(|job| job.0["jobReference"] == metadata["jobReference"]) {
                return error(409, "duplicate", "Already Exists: Job");
            }
            metadata["status"] = json!({ "state": if self.are_jobs_instant { "DONE" } else { "RUNNING" } });
            let answer = ok(&metadata);
            metadata["status"]["state"] = "DONE".into();
            metadata["statistics"] = json!({ "load": { "outputRows": content.lines().count().to_string() } });
            if content.contains("poison") {
                metadata["status"]["errorResult"] = json!({ "reason": "invalid", "message": "Too many errors" });
            } else if content.contains("unlucky") && !self.jobs.iter().any(|job| job.1 == content) {
                metadata["status"]["errorResult"] = json!({ "reason": "backendError" });
            }
            self.jobs.push((metadata, content.into()));
            answer
        } else if content.contains("poison") {
            error(400, "invalid", "Provided CRC32C doesn't match")
        } else if line.contains("ifGenerationMatch=0") && self.objects.contains_key(metadata["name"].as_str().unwrap())
        {
            error(412, "conditionNotMet", "At least one of the pre-conditions you specified did not hold.")
        } else {
            ok(&self.store(metadata, content))
        };
        let is_lost = self.lost_answers > 0;
        self.lost_answers -= usize::from(is_lost);
        if is_lost { String::new() } else { answer }
    }

    fn publish(&mut self, heard: &Heard) -> String {
        let request: Value = serde_json::from_slice(&heard.body).unwrap();
        let data = |message: &Value| {
            String::from_utf8(BASE64_STANDARD.decode(message["data"].as_str().unwrap()).unwrap()).unwrap()
        };
        let texts: Vec<_> = request["messages"].as_array().unwrap().iter().map(data).collect();
        if texts.len() > 1000 || texts.iter().any(|text| text.contains("poison")) {
            return error(400, "badRequest", "Invalid data in message.");
        }
        let ids: Vec<_> = (self.messages.len()..).take(texts.len()).map(|id| id.to_string()).collect();
        self.messages.extend(texts);
        ok(&json!({ "messageIds": ids }))
    }
}

fn media(object: &Value, content: &str, heard: &Heard) -> String {
    let etag = format!("ETag: {}", object["generation"]);
    let Some(range) = heard.headers.get("Range") else { return reply(200, &[&etag], content) };
    let (first, last) = range["bytes=".len()..].split_once('-').unwrap();
    reply(206, &[&etag], &content[first.parse().unwrap()..last.parse().map_or(content.len(), |last: usize| last + 1)])
}
