use std::borrow::Cow;
use std::num::NonZeroUsize;

use jiff::Timestamp;
use ring::hmac;
use serde_json::{Map, Value, json};
use weir_api::prelude::*;
use weir_cloud::{Link, Message, Publisher, escape, json_array, publish_all, send, sink};
use weir_http::Method;
use weir_http::client::{Client, Request, Url};
use weir_processors_http::AccessTokens;
use weir_processors_http::shared::{ItemBody, given, is_token};

use crate::account::sign;
use crate::credentials::{exposed, needed};
use crate::storage::accepted;

const LARGEST_EVENT: u64 = 1 << 20;
/// The Basic tier takes 256 KB at once.
const LARGEST_BATCH: usize = 240_000;
const SIGNATURE_SECONDS: i64 = 3600;
/// Headers that mean something to HTTP or the service, and so cannot be an event's properties.
const RESERVED: [&str; 8] =
    ["accept", "authorization", "brokerproperties", "connection", "content-", "host", "proxy-", "x-ms-"];

/// Sends each item as an event to Azure Event Hubs, with its attributes as the event's properties.
///
/// It uses HTTPS where NiFi uses AMQP. Neighbouring items with one partition key share a request of up to 240 kB; if
/// that is rejected, it is halved until the items at fault are found. An event has at most 1 MiB. Content that is not
/// UTF-8 goes in a request of its own, with only the attributes whose names can be headers. Refused credentials, a
/// missing hub and throttling hold the queue. Tested against a fake written from the REST reference.
#[derive(Processor)]
#[route(success, "The hub has the event.", role = done)]
#[route(failure, "The item is too large, or the service rejected it.")]
#[inert("Transport Type", "events are sent over HTTPS")]
#[refused(
    "Use Azure Managed Identity",
    "use a policy or a token provider",
    alias = "use-managed-identity",
    unless = "false"
)]
#[refused("Event Hubs Identity Federation Token Provider", "use a policy or a token provider")]
pub struct PutAzureEventHub {
    /// The event hub.
    #[property(expand)]
    event_hub_name: String,
    /// Its namespace.
    #[property(expand)]
    event_hub_namespace: String,
    /// The end of the namespace's host name.
    #[property(default = ".servicebus.windows.net")]
    service_bus_endpoint: String,
    /// A URL to use in place of the namespace's own, such as a private address.
    #[property(name = "Endpoint Override URL", expand)]
    endpoint: Option<String>,
    /// Which login to use. Unset, the token provider if there is one, and else the policy.
    #[property]
    authentication_strategy: Option<Strategy>,
    /// A shared access policy that may send.
    #[property(expand)]
    shared_access_policy_name: Option<String>,
    /// That policy's key.
    #[property(alias = "Shared Access Policy Primary Key", expand)]
    shared_access_policy_key: Option<Secret>,
    /// The source of tokens of Microsoft Entra ID, as for a service principal.
    #[property(name = "Event Hubs Access Token Provider")]
    tokens: Option<Service<AccessTokens>>,
    /// The attribute whose value keeps events in one partition.
    #[property]
    partitioning_key_attribute_name: Option<String>,
    /// The most events in a request.
    #[property(alias = "max-batch-size", default = "100")]
    maximum_batch_size: NonZeroUsize,
    #[property(flatten)]
    link: Link,
}

#[derive(Choice, Clone, Copy)]
enum Strategy {
    /// A policy's name and key.
    #[choice(name = "SHARED_ACCESS_SIGNATURE")]
    Signature,
    /// The token provider.
    #[choice(name = "OAUTH2")]
    Token,
}

enum Login {
    Policy { name: String, key: hmac::Key },
    Tokens(Service<AccessTokens>),
}

struct Hub {
    client: Client,
    url: Url,
    /// What a signature is for, escaped.
    resource: String,
    login: Login,
    key_attribute: Option<String>,
}

impl Build for PutAzureEventHub {
    fn build(self, _: &mut Setup<'_>) -> Result<Task> {
        let login = match (self.authentication_strategy, self.tokens) {
            (None | Some(Strategy::Token), Some(tokens)) => Login::Tokens(tokens),
            (Some(Strategy::Token), None) => {
                return Err(Error::property("Event Hubs Access Token Provider", "this login needs a value"));
            }
            _ => {
                let name = needed(given(&self.shared_access_policy_name), "Shared Access Policy Name")?;
                let key = needed(exposed(&self.shared_access_policy_key), "Shared Access Policy Key")?;
                Login::Policy { name: escape(name).into(), key: hmac::Key::new(hmac::HMAC_SHA256, key.as_bytes()) }
            }
        };
        let namespace =
            format!("https://{}.{}", self.event_hub_namespace, self.service_bus_endpoint.trim_start_matches('.'));
        let (base, name) =
            (given(&self.endpoint).unwrap_or(&namespace).trim_end_matches('/'), escape(&self.event_hub_name));
        let mut hub = Hub {
            client: Client::new(self.link.settings()?),
            url: format!("{base}/{name}/messages?api-version=2014-01").parse().or_blame("Event Hub Namespace")?,
            resource: escape(&format!("{namespace}/{name}")).into(),
            login,
            key_attribute: self.partitioning_key_attribute_name,
        };
        let (cancel, batch_size) = (hub.client.canceller(), self.maximum_batch_size.get());
        Ok(sink(cancel, batch_size, move |batch| publish_all(&mut hub, batch, Self::SUCCESS)))
    }
}

impl Hub {
    fn partition_key<'a>(&self, item: &'a Item) -> Option<Cow<'a, str>> {
        item.get(self.key_attribute.as_ref()?).filter(|key| !key.is_empty())
    }

    fn authorization(&self) -> Result<String> {
        match &self.login {
            Login::Tokens(tokens) => Ok(format!("Bearer {}", tokens.token()?)),
            Login::Policy { name, key } => {
                let (resource, expiry) = (&self.resource, Timestamp::now().as_second() + SIGNATURE_SECONDS);
                let signature = sign(key, &format!("{resource}\n{expiry}"));
                Ok(format!("SharedAccessSignature sr={resource}&sig={}&se={expiry}&skn={name}", escape(&signature)))
            }
        }
    }
}

/// JSON that a header can hold.
fn in_ascii(value: &Value) -> String {
    let units = value.to_string().encode_utf16().collect::<Vec<_>>().into_iter();
    units.map(|unit| if unit < 0x7f { char::from(unit as u8).into() } else { format!("\\u{unit:04x}") }).collect()
}

impl Publisher for Hub {
    /// Nothing for content that a batch cannot hold.
    fn encode(&mut self, item: &Item) -> Result<Vec<u8>> {
        if item.len() > LARGEST_EVENT {
            return Err(Error::invalid("the content is over 1 MiB"));
        }
        let content = item.read()?;
        let Ok(text) = str::from_utf8(&content) else { return Ok(Vec::new()) };
        let properties: Map<_, _> = item.attributes().map(|(name, value)| (name.into(), value.into())).collect();
        let mut event = json!({ "Body": text });
        event["UserProperties"] = properties.into();
        if let Some(key) = self.partition_key(item) {
            event["BrokerProperties"] = json!({ "PartitionKey": key });
        }
        serde_json::to_vec(&event).map_err(Error::invalid)
    }

    fn has_room(&self, gathered: &[Message], size: usize, next: &Message) -> bool {
        !(gathered[0].encoded.is_empty() || next.encoded.is_empty())
            && size + next.encoded.len() <= LARGEST_BATCH
            && self.partition_key(&gathered[0].item) == self.partition_key(&next.item)
    }

    fn publish(&mut self, messages: &mut [Message]) -> Result<()> {
        let (first, authorization) = (&messages[0], self.authorization()?);
        let (content, mut events) = (ItemBody(&first.item), Vec::new());
        let mut request = Request::new(Method::POST, self.url.clone());
        if first.encoded.is_empty() {
            let is_free = |name: &str| is_token(name) && !RESERVED.iter().any(|it| name.to_lowercase().starts_with(it));
            for (name, value) in first.item.attributes().filter(|(name, _)| is_free(name)) {
                request.headers.add(name.to_owned(), in_ascii(&value.into()));
            }
            request.headers.add("Content-Type", "application/atom+xml;type=entry;charset=utf-8");
            request.body = Some(&content);
        } else {
            json_array(&mut events, messages.iter().map(|message| &*message.encoded));
            request.headers.add("Content-Type", "application/vnd.microsoft.servicebus.json");
            request.body = Some(&events);
        }
        if let Some(key) = self.partition_key(&first.item) {
            request.headers.add("BrokerProperties", in_ascii(&json!({ "PartitionKey": key })));
        }
        request.headers.add("Authorization", &*authorization);
        let response = send(&mut self.client, request)?;
        if let (401, Login::Tokens(tokens)) = (response.status, &self.login) {
            tokens.forget(authorization.trim_start_matches("Bearer "));
        }
        accepted(response).map(|mut response| response.discard())
    }
}
