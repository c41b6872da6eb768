//! Discovery: from a site's URL to its port's id and its peers.

use std::io;
use std::str::FromStr;

use serde_json::Value;
use weir_http::client::Url;

use super::http::Api;
use super::peers::{Address, MOST_PEERS, Peer};
use super::{Direction, Settings, Transport, raw};
use crate::invalid;
use crate::rest::is_id;

/// The base of a site's REST interface, made from any URL that NiFi takes for a remote process group.
#[derive(Clone, Debug)]
pub struct SiteUrl(Url);

impl FromStr for SiteUrl {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.contains('@') {
            return Err("site-to-site takes a client certificate, not a login in the URL".into());
        }
        let site = text.trim().split(['?', '#']).next().unwrap_or_default().trim_end_matches('/');
        site.parse::<Url>().map_err(|error| error.to_string())?;
        let root =
            ["/nifi", "/nifi-api"].iter().find_map(|end| site.strip_suffix(end).filter(|it| !it.ends_with(":/")));
        format!("{}/nifi-api", root.unwrap_or(site)).parse().map(Self).map_err(|error| error.to_string())
    }
}

pub async fn discover(settings: &Settings, api: &Api) -> io::Result<(String, Vec<Peer>)> {
    let mut failures = Vec::new();
    for SiteUrl(url) in &settings.urls {
        match ask(settings, api, url).await {
            Ok(found) => return Ok(found),
            Err(error) => failures.push(format!("{url}: {error}")),
        }
    }
    Err(io::Error::other(failures.join("; ")))
}

async fn ask(settings: &Settings, api: &Api, url: &Url) -> io::Result<(String, Vec<Peer>)> {
    let site = &api.get(format!("{url}/site-to-site")).await?["controller"];
    let is_secure = site["siteToSiteSecure"].as_bool().ok_or_else(|| invalid("this is not a site-to-site server"))?;
    let port_id = port_id(settings, site)?;
    let peers = match settings.transport {
        Transport::Raw => {
            let port = site["remoteSiteListeningPort"].as_i64();
            let port = port.ok_or_else(|| invalid("the site does not offer the RAW transport"))?;
            raw::peers(settings, &Address::new(url.host(), port, is_secure)?).await?
        }
        Transport::Http => {
            if site["remoteSiteHttpListeningPort"].is_null() {
                return Err(invalid("the site does not offer the HTTP transport"));
            }
            let list = api.get(format!("{url}/site-to-site/peers")).await?;
            elements(&list["peers"]).take(MOST_PEERS).map(peer).collect::<io::Result<_>>()?
        }
    };
    if peers.is_empty() { Err(invalid("the site has no peers")) } else { Ok((port_id, peers)) }
}

fn peer(peer: &Value) -> io::Result<Peer> {
    let (host, port) = (peer["hostname"].as_str().unwrap_or_default(), peer["port"].as_i64().unwrap_or(-1));
    Ok(Peer::new(Address::new(host, port, peer["secure"] == true)?, peer["flowFileCount"].as_i64().unwrap_or(0)))
}

fn port_id(settings: &Settings, site: &Value) -> io::Result<String> {
    let kind = if settings.direction == Direction::Send { "input" } else { "output" };
    let ports = elements(&site[format!("{kind}Ports")]);
    let find = |field: &str, wanted: &str| ports.clone().find(|port| port[field] == wanted)?["id"].as_str();
    let listed = settings.port.iter().find_map(|wanted| find("id", wanted).or_else(|| find("name", wanted)));
    // A site may hide a port that it still serves.
    let unlisted = || settings.port.iter().map(String::as_str).find(|port| uuid::Uuid::try_parse(port).is_ok());
    listed.or_else(unlisted).filter(|id| is_id(id)).map(str::to_owned).ok_or_else(|| {
        let names: Vec<_> = ports.clone().filter_map(|port| port["name"].as_str()).take(20).collect();
        invalid(format_args!("there is no {kind} port {:?}; the site offers {names:?}", settings.port.join(" or ")))
    })
}

fn elements(array: &Value) -> std::slice::Iter<'_, Value> {
    array.as_array().map(|array| array.iter()).unwrap_or_default()
}

#[test]
fn any_url_of_a_site_leads_to_its_api() {
    for (given, base) in [
        ("http://nifi", "http://nifi/nifi-api"),
        ("https://h:8443/nifi/#/process-groups/1", "https://h:8443/nifi-api"),
        ("https://h/nifi-api/", "https://h/nifi-api"),
        ("https://h/behind/proxy", "https://h/behind/proxy/nifi-api"),
    ] {
        assert_eq!(given.parse::<SiteUrl>().unwrap().0.to_string(), base);
    }
}
