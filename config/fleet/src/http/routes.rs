//! Every route, and who may use it. No handler runs before its caller is known.

use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use hyper::body::Incoming;
use hyper::header::{HeaderValue, RETRY_AFTER};
use hyper::{Request, StatusCode};
use percent_encoding::percent_decode_str;

use super::{Call, Link, Response, json};
use crate::api::{access, commands, devices, flows, live, overview, page, parameters, rollouts, session, stock};
use crate::device::{acknowledge, downloads, enrolment, heartbeat};
use crate::error::{Error, Result};
use crate::model::Role;
use crate::server::Fleet;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// It needs no credentials, or its body holds them.
    Anyone,
    Viewer,
    Operator,
    Device,
}

type Answer = Pin<Box<dyn Future<Output = Result<Response>>>>;

pub struct Route {
    pub method: &'static str,
    pub path: &'static str,
    pub access: Access,
    handler: fn(Call) -> Answer,
}

macro_rules! routes {
    ($($method:ident $path:literal $access:ident $handler:path;)*) => {
        pub const ROUTES: &[Route] = &[$(Route {
            method: stringify!($method),
            path: $path,
            access: Access::$access,
            handler: |call| Box::pin($handler(call)),
        },)*];
    };
}

routes! {
    POST "/c2/heartbeat" Device heartbeat::answer;
    POST "/c2/acknowledge" Device acknowledge::operation;
    POST "/c2/bundles/{command}" Device acknowledge::bundle;
    GET "/c2/assets/{sha256}" Device downloads::asset;
    GET "/c2/flows/{flow}" Device downloads::flow;
    POST "/c2/enrol" Anyone enrolment::enrol;
    POST "/c2/renew" Anyone enrolment::renew;

    POST "/api/v1/session" Anyone session::log_in;
    GET "/api/v1/session" Viewer session::show;
    DELETE "/api/v1/session" Viewer session::log_out;
    GET "/api/v1/summary" Viewer overview::summary;
    GET "/api/v1/audit" Viewer overview::audit;
    GET "/api/v1/openapi.json" Viewer page::description;

    GET "/api/v1/devices" Viewer devices::list;
    POST "/api/v1/devices" Operator stock::add;
    GET "/api/v1/devices/{device}" Viewer devices::show;
    PATCH "/api/v1/devices/{device}" Operator devices::change;
    DELETE "/api/v1/devices/{device}" Operator devices::remove;
    POST "/api/v1/devices/{device}/revoke" Operator devices::revoke;
    GET "/api/v1/devices/{device}/live" Viewer live::show;
    GET "/api/v1/devices/{device}/commands" Viewer commands::list;
    POST "/api/v1/devices/{device}/commands" Operator commands::create;
    GET "/api/v1/devices/{device}/commands/{command}" Viewer commands::show;
    GET "/api/v1/devices/{device}/commands/{command}/result" Operator commands::result;
    GET "/api/v1/devices/{device}/parameters" Viewer parameters::list::<parameters::OfDevice>;
    PUT "/api/v1/devices/{device}/parameters/{name}" Operator parameters::set::<parameters::OfDevice>;
    DELETE "/api/v1/devices/{device}/parameters/{name}" Operator parameters::unset::<parameters::OfDevice>;

    GET "/api/v1/classes/{class}/parameters" Viewer parameters::list::<parameters::OfClass>;
    PUT "/api/v1/classes/{class}/parameters/{name}" Operator parameters::set::<parameters::OfClass>;
    DELETE "/api/v1/classes/{class}/parameters/{name}" Operator parameters::unset::<parameters::OfClass>;
    GET "/api/v1/classes/{class}/flows" Viewer flows::list;
    POST "/api/v1/classes/{class}/flows" Operator flows::create;
    GET "/api/v1/classes/{class}/flows/{version}" Viewer flows::show;
    POST "/api/v1/classes/{class}/validate" Operator flows::validate;
    POST "/api/v1/assets" Operator flows::upload;
    GET "/api/v1/assets/{sha256}" Viewer flows::asset;

    GET "/api/v1/rollouts" Viewer rollouts::list;
    POST "/api/v1/rollouts" Operator rollouts::create;
    GET "/api/v1/rollouts/{rollout}" Viewer rollouts::show;
    GET "/api/v1/rollouts/{rollout}/devices" Viewer rollouts::devices;
    POST "/api/v1/rollouts/{rollout}/pause" Operator rollouts::pause;
    POST "/api/v1/rollouts/{rollout}/resume" Operator rollouts::resume;
    POST "/api/v1/rollouts/{rollout}/rollback" Operator rollouts::roll_back;

    GET "/api/v1/tokens" Operator access::tokens;
    POST "/api/v1/tokens" Operator access::create_token;
    DELETE "/api/v1/tokens/{token}" Operator access::remove_token;
    GET "/api/v1/keys" Operator access::keys;
    POST "/api/v1/keys" Operator access::create_key;
    DELETE "/api/v1/keys/{name}" Operator access::remove_key;
    GET "/api/v1/users" Operator access::users;
    PUT "/api/v1/users/{name}" Operator access::set_user;
    DELETE "/api/v1/users/{name}" Operator access::remove_user;

    GET "/metrics" Viewer overview::metrics;
    GET "/healthz" Anyone overview::health;
    GET "/" Anyone page::serve;
    GET "/web/{file}" Anyone page::serve;
}

/// For everything that a browser may see. Devices are spared them.
const BROWSER_HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; font-src 'self'; \
         connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "no-referrer"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-store"),
];

pub async fn answer(fleet: Arc<Fleet>, link: Rc<Link>, request: Request<Incoming>) -> Response {
    let is_for_devices = request.uri().path().starts_with("/c2/");
    // Boxed, so that a held heartbeat keeps nothing of its request.
    let outcome = match Box::pin(admit(fleet.clone(), link, request)).await {
        Ok(handler) => handler.await,
        Err(error) => Err(error),
    };
    let mut response = outcome.unwrap_or_else(refusal);
    fleet.counters.responses[usize::from(response.status().as_u16() / 100)].fetch_add(1, Relaxed);
    if !is_for_devices {
        for (name, value) in BROWSER_HEADERS {
            response.headers_mut().insert(name, HeaderValue::from_static(value));
        }
    }
    response
}

async fn admit(fleet: Arc<Fleet>, link: Rc<Link>, request: Request<Incoming>) -> Result<Answer> {
    let (head, body) = request.into_parts();
    let mut matching =
        ROUTES.iter().filter_map(|route| Some((route, capture(route.path, head.uri.path())?))).peekable();
    matching.peek().ok_or_else(|| Error::missing("such route"))?;
    let (route, path) = matching
        .find(|(route, _)| route.method == head.method)
        .ok_or_else(|| Error::new(StatusCode::METHOD_NOT_ALLOWED, "this route does not take that method"))?;
    let query = form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes()).into_owned().collect();
    let mut call = Call { fleet, link, actor: String::new(), role: None, path, query, headers: head.headers, body };
    match route.access {
        Access::Anyone => {}
        Access::Device => call.actor = enrolment::identify(&call.fleet, &call.link).await?,
        Access::Viewer | Access::Operator => {
            let (actor, role) = session::identify(&call, route.method != "GET").await?;
            if route.access == Access::Operator && role != Role::Operator {
                return Err(Error::forbidden("this needs the role `operator`"));
            }
            (call.actor, call.role) = (actor, Some(role));
        }
    }
    Ok((route.handler)(call))
}

/// The parts of `path` that stand for the placeholders of `pattern`, if it fits.
fn capture(pattern: &str, path: &str) -> Option<Vec<String>> {
    let (mut parts, mut captured) = (path.split('/'), Vec::new());
    for expected in pattern.split('/') {
        let part = parts.next()?;
        if expected.starts_with('{') {
            let text = percent_decode_str(part).decode_utf8().ok()?;
            let is_plain = !text.is_empty() && !text.contains(|c: char| c == '/' || c.is_control());
            captured.push(is_plain.then(|| text.into_owned())?);
        } else if part != expected {
            return None;
        }
    }
    parts.next().is_none().then_some(captured)
}

fn refusal(error: Error) -> Response {
    if error.status == StatusCode::INTERNAL_SERVER_ERROR {
        log::error!("{error}");
    }
    let mut body = serde_json::json!({ "error": error.message });
    if !error.findings.is_empty() {
        body["findings"] = serde_json::json!(error.findings);
    }
    let mut response = json(&body).unwrap_or_default();
    *response.status_mut() = error.status;
    response.headers_mut().extend(error.retry_after.map(|seconds| (RETRY_AFTER, seconds.into())));
    response
}
