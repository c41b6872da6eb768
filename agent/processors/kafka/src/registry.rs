//! Confluent's schema registry.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use weir_api::ErrorKind;
use weir_api::prelude::*;
use weir_http::Method;
use weir_http::client::{Authentication, Client, Request, Settings, Url};
use weir_net::{Credentials, Tls};
use weir_processors_http::shared::{is_token, one_line};
use weir_processors_http::time_limit;
use weir_record::{ConfluentEncoding, RemoteRegistry, Schema, SchemaRegistry};

const LARGEST_ANSWER: u64 = 4 * 1024 * 1024;
const MOST_REFERENCES: usize = 100;
/// How long a failed look-up is not repeated.
const PAUSE: Duration = Duration::from_secs(10);
/// The registry's codes for an unknown subject, version and schema, and for a version that is no number.
const NOT_THERE: [u64; 4] = [40401, 40402, 40403, 42202];

/// Fetches Avro schemas from a Confluent Schema Registry, by subject or by id. It registers none.
///
/// While the registry cannot be reached, schemas that were fetched serve on, and items that need another wait. An answer
/// may have 4 MiB, and a schema 100 references. It is tested against a fake that follows Confluent's API reference.
#[derive(Service)]
pub struct ConfluentSchemaRegistry {
    /// The registry's addresses, separated by commas. They are tried in order.
    #[property(name = "Schema Registry URLs", alias = "url", default = "http://localhost:8081", expand)]
    urls: Vec<String>,
    /// What to trust, and a client certificate.
    #[property(name = "SSL Context Service", alias = "ssl-context")]
    tls: Option<Service<Tls>>,
    /// How long the registry may be silent.
    #[property(alias = "timeout", default = "30 secs")]
    communications_timeout: Duration,
    /// How many schemas are kept.
    #[property(default = "1000")]
    cache_size: usize,
    /// After this long a schema is fetched again.
    #[property(default = "1 hour")]
    cache_expiration: Duration,
    /// How the user is sent, if there is one.
    #[property(default = "NONE", native_default = "BASIC")]
    authentication_type: Scheme,
    /// The user, or an API key.
    #[property(expand)]
    username: Option<String>,
    /// Its password or secret.
    #[property]
    password: Option<Secret>,
    /// Each `request.header.NAME` is sent as the header NAME.
    #[property(dynamic)]
    headers: Dynamic<Secret>,
}

#[derive(Choice, Clone, Copy)]
enum Scheme {
    /// Not at all.
    #[choice(name = "NONE")]
    Anonymous,
    /// HTTP Basic.
    #[choice(name = "BASIC")]
    Basic,
    /// HTTP Digest.
    #[choice(name = "DIGEST")]
    Digest,
}

impl Provide for ConfluentSchemaRegistry {
    type Service = SchemaRegistry;

    fn provide(self, _: &mut Setup<'_>) -> Result<SchemaRegistry> {
        self.urls.iter().try_for_each(|url| url.parse::<Url>().map(drop)).or_blame("Schema Registry URLs")?;
        let header = |(property, value): &(String, Secret)| {
            let name = property.strip_prefix("request.header.").filter(|name| is_token(name));
            let name = name.ok_or("the name must be `request.header.` and that of a header").or_blame(property)?;
            Ok((name.to_owned(), one_line(value.expose()).to_string()))
        };
        let user = self.username.as_deref().filter(|user| !user.is_empty());
        let login = Credentials::from_settings(user, self.password.as_ref().map(Secret::expose));
        let timeout = time_limit(self.communications_timeout, "Communications Timeout")?;
        let settings = Settings {
            tls: self.tls.as_deref().cloned().unwrap_or_default(),
            connect_timeout: timeout,
            read_timeout: timeout,
            authentication: match self.authentication_type {
                Scheme::Anonymous => None,
                Scheme::Basic => login.map(Authentication::Basic),
                Scheme::Digest => login.map(Authentication::Digest),
            },
            ..Settings::default()
        };
        let headers = self.headers.iter().map(header).collect::<Result<_>>()?;
        let client = Mutex::new(Client::new(settings));
        Ok(SchemaRegistry::Remote(Box::new(Registry { service: self, headers, client, cache: Mutex::default() })))
    }
}

struct Registry {
    service: ConfluentSchemaRegistry,
    headers: Vec<(String, String)>,
    client: Mutex<Client>,
    /// By the path that was asked for.
    cache: Mutex<HashMap<String, Cached>>,
}

#[derive(Clone)]
struct Cached {
    outcome: Result<Arc<Schema>>,
    since: Instant,
    life: Duration,
}

fn version_path(subject: &str, version: &str) -> String {
    let [subject, version] = [subject, version].map(|part| utf8_percent_encode(part, NON_ALPHANUMERIC));
    format!("/subjects/{subject}/versions/{version}")
}

impl RemoteRegistry for Registry {
    fn named(&self, name: &str, version: Option<&str>) -> Result<Arc<Schema>> {
        self.get(version_path(name, version.unwrap_or("latest")), None)
            .map_err(|it| it.context(format_args!("schema `{name}`")))
    }

    fn with_id(&self, id: u32) -> Result<Arc<Schema>> {
        self.get(format!("/schemas/ids/{id}"), Some(id)).map_err(|error| error.context(format_args!("schema {id}")))
    }
}

impl Registry {
    fn get(&self, path: String, id: Option<u32>) -> Result<Arc<Schema>> {
        let known = self.cache.lock().get(&path).cloned();
        if let Some(fresh) = known.as_ref().filter(|known| known.since.elapsed() < known.life) {
            return fresh.outcome.clone();
        }
        let (outcome, life) = match (self.fetch(&path, id), known.and_then(|known| known.outcome.ok())) {
            (Ok(schema), _) => (Ok(schema), self.service.cache_expiration),
            (Err(error), _) if error.kind() == ErrorKind::Invalid => (Err(error), PAUSE),
            (Err(_), Some(stale)) => (Ok(stale), PAUSE + self.service.communications_timeout),
            (Err(error), None) => return Err(error),
        };
        let mut cache = self.cache.lock();
        if cache.len() >= self.service.cache_size {
            let least_useful = cache.iter().min_by_key(|(_, it)| (it.outcome.is_ok(), it.since)).map(|it| it.0.clone());
            least_useful.map(|path| cache.remove(&path));
        }
        cache.insert(path, Cached { outcome: outcome.clone(), since: Instant::now(), life });
        outcome
    }

    fn fetch(&self, path: &str, id: Option<u32>) -> Result<Arc<Schema>> {
        let answer = self.ask(path)?;
        let mut referred = HashMap::new();
        let mut pending = vec![answer.clone()];
        while let Some(referrer) = pending.pop() {
            for reference in referrer["references"].as_array().into_iter().flatten() {
                let [name, subject] = ["name", "subject"].map(|field| reference[field].as_str().unwrap_or_default());
                if referred.len() > MOST_REFERENCES {
                    return Err(Error::invalid("it has more than 100 references"));
                } else if !referred.contains_key(name) {
                    let answer = self.ask(&version_path(subject, &reference["version"].to_string()))?;
                    referred.insert(name.to_owned(), definition(&answer)?);
                    pending.push(answer);
                }
            }
        }
        let mut whole = definition(&answer)?;
        let text = match referred.is_empty() {
            true => answer["schema"].as_str().unwrap_or_default().to_owned(),
            false => {
                inline(&mut whole, "", &mut referred);
                whole.to_string()
            }
        };
        let mut schema = Schema::from_avro(&text)?;
        let own = Arc::make_mut(&mut schema);
        own.registered_id = id.or_else(|| answer["id"].as_u64()?.try_into().ok());
        own.registered_as = answer["subject"].as_str().map(str::to_owned);
        Ok(schema)
    }

    fn ask(&self, path: &str) -> Result<Value> {
        let mut outcome = Err(Error::unavailable("no registry is given"));
        for base in &self.service.urls {
            outcome = self.ask_one(base, path);
            if outcome.as_ref().err().is_none_or(|error| error.kind() == ErrorKind::Invalid) {
                break;
            }
        }
        outcome
    }

    fn ask_one(&self, base: &str, path: &str) -> Result<Value> {
        let url = format!("{}{path}", base.trim_end_matches('/')).parse().or_invalid("the name cannot be asked for")?;
        let (mut request, mut client) = (Request::new(Method::GET, url), self.client.lock());
        request.headers.set("Accept", "application/vnd.schemaregistry.v1+json");
        self.headers.iter().for_each(|(name, value)| request.headers.set(name.clone(), value));
        let mut response = client.send(request).or_unavailable("no answer from the registry")?;
        let body = response.read_up_to(LARGEST_ANSWER).or_unavailable("the registry's answer broke off")?;
        let answer: Value = serde_json::from_slice(&body).unwrap_or_default();
        if response.is_success() && answer["schema"].is_string() {
            return Ok(answer);
        }
        let reason = answer["message"].as_str().unwrap_or("without a schema");
        // A 404 of any other kind comes from a wrong address.
        let is_missing = answer["error_code"].as_u64().is_some_and(|code| NOT_THERE.contains(&code));
        let kind = if is_missing { ErrorKind::Invalid } else { ErrorKind::Unavailable };
        let error = Error::new(kind, format!("the registry answered {}: {reason:.200}", response.status));
        Err(response.retry_after().into_iter().fold(error, Error::retry_after))
    }
}

fn definition(answer: &Value) -> Result<Value> {
    match answer["schemaType"].as_str() {
        None | Some("AVRO") => {
            serde_json::from_str(answer["schema"].as_str().unwrap_or_default()).or_invalid("it is not Avro")
        }
        Some(other) => Err(Error::invalid(format!("it is {other:.20}, and only Avro is supported"))),
    }
}

/// Puts each referred type where it is first used, as Avro wants it.
fn inline(kind: &mut Value, namespace: &str, referred: &mut HashMap<String, Value>) {
    match kind {
        Value::String(name) => {
            if let Some(definition) = referred.remove(&format!("{namespace}.{name}")).or_else(|| referred.remove(name))
            {
                *kind = definition;
                inline(kind, "", referred);
            }
        }
        Value::Array(kinds) => kinds.iter_mut().for_each(|kind| inline(kind, namespace, referred)),
        Value::Object(members) => {
            let text = |name| members.get(name).and_then(Value::as_str);
            let own = text("name").and_then(|name| name.rsplit_once('.')).map(|(namespace, _)| namespace);
            let namespace = own.or(text("namespace")).unwrap_or(namespace).to_owned();
            for (_, inner) in
                members.iter_mut().filter(|(name, _)| ["type", "fields", "items", "values"].contains(&name.as_str()))
            {
                inline(inner, &namespace, referred);
            }
        }
        _ => {}
    }
}

/// Tells a reader that content starts with the id of its schema. The strategy `confluent-encoded` needs no service.
#[derive(Service)]
pub struct ConfluentEncodedSchemaReferenceReader {}

/// Tells a writer to start content with the id of its schema. The strategy `confluent-encoded` needs no service.
#[derive(Service)]
pub struct ConfluentEncodedSchemaReferenceWriter {}

impl Provide for ConfluentEncodedSchemaReferenceReader {
    type Service = ConfluentEncoding;

    fn provide(self, _: &mut Setup<'_>) -> Result<ConfluentEncoding> {
        Ok(ConfluentEncoding)
    }
}

impl Provide for ConfluentEncodedSchemaReferenceWriter {
    type Service = ConfluentEncoding;

    fn provide(self, _: &mut Setup<'_>) -> Result<ConfluentEncoding> {
        Ok(ConfluentEncoding)
    }
}
