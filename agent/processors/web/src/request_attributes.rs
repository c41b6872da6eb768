//! What the attributes of an item say about its request.

use percent_encoding::percent_decode;
use weir_api::prelude::*;
use weir_http::server::Request;
use weir_net::spaced_name;

pub(crate) fn describe(request: &Request, is_secure: bool, charset: Charset) -> Attributes {
    let mut attributes = Attributes::new();
    let mut set = |name: &str, value: &str| attributes.set(name, value);
    let (remote, local) = (request.peer.ip().to_string(), request.local.ip().to_canonical().to_string());
    let (scheme, usual_port) = if is_secure { ("https", "443") } else { ("http", "80") };
    let bound = request.local.to_string();
    let host = request.headers.get("Host").unwrap_or(&bound);
    let (name, port) = host.rsplit_once(':').filter(|_| !host.ends_with(']')).unwrap_or((host, usual_port));
    set("http.method", request.method.as_str());
    set("http.protocol", &format!("{:?}", request.version));
    set("http.request.uri", request.uri.path());
    set("http.request.url", &format!("{scheme}://{host}{}", request.uri.path()));
    set("http.remote.host", &remote);
    set("http.remote.addr", &remote);
    set("http.local.name", &local);
    set("http.local.addr", &local);
    set("http.server.name", name);
    set("http.server.port", port);
    if let Some(content_type) = request.headers.get("Content-Type") {
        set("mime.type", content_type);
    }
    if let Some(query) = request.uri.query() {
        set("http.query.string", &unescape(query.as_bytes(), charset));
        each_parameter(query.as_bytes(), charset, &mut |name, value| set(&format!("http.query.param.{name}"), value));
    }
    for (name, value) in request.headers.joined() {
        set(&format!("http.headers.{name}"), &value);
    }
    let cookies = request.headers.all("Cookie").flat_map(|line| line.split(';'));
    for (name, value) in cookies.filter_map(|cookie| cookie.trim().split_once('=')) {
        set(&format!("http.cookie.{name}.value"), value.trim_matches('"'));
    }
    if let Some(names) = &request.names {
        set("http.subject.dn", &spaced_name(&names.subject));
        set("http.issuer.dn", &spaced_name(&names.issuer));
    }
    attributes
}

pub(crate) fn each_parameter(encoded: &[u8], charset: Charset, visit: &mut dyn FnMut(&str, &str)) {
    for pair in encoded.split(|&byte| byte == b'&').filter(|pair| !pair.is_empty()) {
        let mut halves = pair.splitn(2, |&byte| byte == b'=').map(|half| unescape(half, charset));
        visit(&halves.next().unwrap_or_default(), &halves.next().unwrap_or_default());
    }
}

fn unescape(encoded: &[u8], charset: Charset) -> String {
    let spaced: Vec<u8> = encoded.iter().map(|&byte| if byte == b'+' { b' ' } else { byte }).collect();
    charset.decode(&percent_decode(&spaced).collect::<Vec<_>>()).into_owned()
}
