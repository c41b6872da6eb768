//! Requests to whichever node answers.

use std::sync::Arc;
use std::time::Instant;

use weir_api::ErrorKind;
use weir_api::prelude::*;
use weir_expr::json::Json;
use weir_http::client::{self, Cancel, Client, Request, Settings, Url};
use weir_http::{Headers, Method};

use super::Cluster;
use super::nodes::Node;

const LARGEST_ANSWER: u64 = 64 << 20;
const QUOTED_OF_ANSWER: usize = 500;

pub struct Call<'a> {
    pub method: Method,
    /// The path and the query, already escaped, such as `/_bulk?refresh=true`.
    pub target: &'a str,
    pub headers: &'a Headers,
    pub body: Option<&'a [u8]>,
}

pub struct Reply {
    pub status: u16,
    pub text: String,
    retry_after: Option<Duration>,
}

impl Reply {
    pub fn is_success(&self) -> bool {
        self.status / 100 == 2
    }

    /// The cluster's own explanation. An answer without one came from something in front of the cluster.
    pub fn explanation(&self) -> Option<String> {
        Json::parse(&self.text).ok()?.get("error").map(explain)
    }

    /// An answer that is not a success, as an error to retry.
    pub fn refusal(&self) -> Error {
        let cause = self.explanation().unwrap_or_else(|| self.text.split_whitespace().collect::<Vec<_>>().join(" "));
        let cause = &cause[..cause.floor_char_boundary(QUOTED_OF_ANSWER)];
        let error = Error::refused(format!("the cluster answered {}: {cause}", self.status));
        self.retry_after.into_iter().fold(error, Error::retry_after)
    }
}

/// The `error` of an answer, in one line.
pub(crate) fn explain(error: &Json<'_>) -> String {
    let causes = std::iter::successors(Some(error), |error| error.get("caused_by"));
    let parts: Vec<_> = causes.flat_map(|it| [it.get("type"), it.get("reason")]).flatten().map(Json::to_text).collect();
    if parts.is_empty() { error.to_text().into_owned() } else { parts.join(": ") }
}

/// One task's way to the cluster. It blocks.
pub struct Connection {
    cluster: Arc<Cluster>,
    client: Client,
    /// The first is the one in use.
    nodes: Vec<Node>,
    /// When the list of nodes was asked for, and how long it is good.
    sniffed: Option<(Instant, Duration)>,
    has_failed: bool,
}

impl Connection {
    pub fn new(cluster: Arc<Cluster>) -> Self {
        let (client, nodes) = (Client::new(cluster.settings.clone()), cluster.hosts.clone());
        Self { cluster, client, nodes, sniffed: None, has_failed: false }
    }

    pub fn canceller(&self) -> Cancel {
        self.client.canceller()
    }

    /// Any status is a reply. The error is *unavailable* if no node answered, and *invalid* if none ever will.
    pub fn send(&mut self, call: &Call<'_>) -> Result<Reply> {
        if self.cluster.sniffing.is_enabled {
            self.sniff_if_due();
        }
        let mut untried = self.nodes.len();
        loop {
            let outcome = self.cluster.exchange(&mut self.client, &self.nodes[0], call);
            match &outcome {
                Ok(reply) if matches!(reply.status, 502..=504) => {}
                Err(error) if error.kind() != ErrorKind::Invalid => {}
                _ => return outcome,
            }
            self.nodes.rotate_left(1);
            self.has_failed = true;
            untried -= 1;
            if untried == 0 {
                return outcome;
            }
        }
    }

    fn sniff_if_due(&mut self) {
        let Cluster { sniffing, settings, hosts, .. } = &*self.cluster;
        let is_after_failure = std::mem::take(&mut self.has_failed) && sniffing.follows_failure;
        if !is_after_failure && self.sniffed.is_some_and(|(when, good_for)| when.elapsed() < good_for) {
            return;
        }
        self.sniffed =
            Some((Instant::now(), if is_after_failure { sniffing.failure_delay } else { sniffing.interval }));
        let mut client = Client::new(Settings { read_timeout: sniffing.timeout, ..settings.clone() });
        let target = "/_nodes/http?filter_path=nodes.*.roles,nodes.*.http.publish_address";
        let call = Call { method: Method::GET, target, headers: &Headers::default(), body: None };
        let found = self.cluster.exchange(&mut client, &self.nodes[0], &call).and_then(|reply| match reply.status {
            200 => Ok(sniffing.select(&Json::parse(&reply.text)?, &self.nodes[0])),
            _ => Err(reply.refusal()),
        });
        match found {
            Ok(mut nodes) => {
                let in_use = nodes.iter().position(|node| *node == self.nodes[0]);
                nodes.rotate_left(in_use.unwrap_or(0));
                let last_resort: Vec<_> = hosts.iter().filter(|host| !nodes.contains(host)).cloned().collect();
                self.nodes = [nodes, last_resort].concat();
            }
            Err(error) => log::warn!("cannot list the nodes of the search cluster: {error}"),
        }
    }
}

impl Cluster {
    fn exchange(&self, client: &mut Client, node: &Node, call: &Call<'_>) -> Result<Reply> {
        let url: Url = format!("{}{}{}", node.0, self.path_prefix, call.target).parse().map_err(Error::invalid)?;
        let host = url.host().to_owned();
        let silent = |cause| Error::unavailable(cause).context(format_args!("no answer from {host}"));
        let mut headers = self.headers.clone();
        call.headers.iter().for_each(|(name, value)| headers.set(name.to_owned(), value));
        let token = self.authorization.as_ref().map(|tokens| tokens.token()).transpose()?;
        if let Some(token) = &token {
            headers.set("Authorization", format!("Bearer {token}"));
        }
        let body = call.body.as_ref().map(|body| body as _);
        let request = Request { headers, body, gzip: self.compresses, ..Request::new(call.method.clone(), url) };
        let mut response = client.send(request).map_err(|error| match error {
            client::Error::Invalid(cause) => Error::invalid(cause),
            client::Error::Io(cause) => silent(cause),
        })?;
        if let (401, Some(tokens), Some(token)) = (response.status, &self.authorization, &token) {
            tokens.forget(token);
        }
        let bytes = match response.read_up_to(LARGEST_ANSWER + 1) {
            Ok(bytes) if bytes.len() as u64 > LARGEST_ANSWER => {
                return Err(Error::invalid("the answer is over 64 MiB"));
            }
            Err(cause) if response.is_success() => return Err(silent(cause)),
            // A refusal stands even if its text was cut short.
            read => read.unwrap_or_default(),
        };
        if let Some(warning) = response.headers.get("Warning").filter(|_| self.is_strict && response.is_success()) {
            return Err(Error::invalid(format!("the cluster warns: {warning}")));
        }
        let text = self.charset.decode(&bytes).into_owned();
        Ok(Reply { status: response.status, text, retry_after: response.retry_after() })
    }
}
