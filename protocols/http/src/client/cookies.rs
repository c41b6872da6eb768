//! Cookies, kept in memory as RFC 6265 describes.

use std::net::IpAddr;
use std::time::{Duration, SystemTime};

use super::{Response, Url};

const MOST_COOKIES: usize = 100;
const LONGEST_COOKIE: usize = 4096;

#[derive(Default)]
pub(super) struct Jar(Vec<Cookie>);

struct Cookie {
    name: String,
    value: String,
    domain: String,
    subdomains: bool,
    path: String,
    secure: bool,
    expiry: Option<SystemTime>,
}

impl Jar {
    pub fn keep(&mut self, response: &Response) {
        for cookie in response.headers.all("Set-Cookie").filter_map(|text| Cookie::parse(text, &response.url)) {
            self.0.retain(|old| (&old.name, &old.domain, &old.path) != (&cookie.name, &cookie.domain, &cookie.path));
            self.0.push(cookie);
        }
        self.0.drain(..self.0.len().saturating_sub(MOST_COOKIES));
    }

    /// The `Cookie` header for a request to `url`.
    pub fn header(&self, url: &Url) -> Option<String> {
        let cookies = self.0.iter().filter(|cookie| cookie.applies_to(url));
        let pairs: Vec<_> = cookies.map(|cookie| format!("{}={}", cookie.name, cookie.value)).collect();
        (!pairs.is_empty()).then(|| pairs.join("; "))
    }
}

impl Cookie {
    fn parse(text: &str, from: &Url) -> Option<Self> {
        let mut parts = text.split(';');
        let (name, value) = parts.next().filter(|_| text.len() <= LONGEST_COOKIE)?.split_once('=')?;
        let mut cookie = Self {
            name: name.trim().into(),
            value: value.trim().into(),
            domain: from.host().to_ascii_lowercase(),
            subdomains: false,
            path: from.path().rsplit_once('/').map_or("", |(parent, _)| parent).into(),
            secure: false,
            expiry: None,
        };
        let mut max_age = None;
        for (key, value) in parts.map(|part| part.split_once('=').unwrap_or((part, ""))) {
            match (key.trim().to_ascii_lowercase().as_str(), value.trim()) {
                ("domain", domain) if domain.contains('.') && from.host().parse::<IpAddr>().is_err() => {
                    (cookie.domain, cookie.subdomains) = (domain.trim_start_matches('.').to_ascii_lowercase(), true);
                }
                ("path", path) if path.starts_with('/') => cookie.path = path.trim_end_matches('/').into(),
                ("secure", _) => cookie.secure = true,
                ("expires", date) => cookie.expiry = httpdate::parse_http_date(&date.replace('-', " ")).ok(),
                ("max-age", seconds) => max_age = seconds.parse::<i64>().ok(),
                _ => {}
            }
        }
        if let Some(seconds) = max_age {
            cookie.expiry = SystemTime::now().checked_add(Duration::from_secs(seconds.max(0).unsigned_abs()));
        }
        cookie.covers(from.host()).then_some(cookie)
    }

    fn covers(&self, host: &str) -> bool {
        let host = host.to_ascii_lowercase();
        host.strip_suffix(&self.domain).is_some_and(|rest| rest.is_empty() || (self.subdomains && rest.ends_with('.')))
    }

    fn applies_to(&self, url: &Url) -> bool {
        self.covers(url.host())
            && url.path().strip_prefix(&self.path).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
            && (url.is_secure() || !self.secure)
            && self.expiry.is_none_or(|expiry| SystemTime::now() < expiry)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cookie_goes_only_where_it_belongs() {
        let from = "https://a.plant.test/api/login".parse().unwrap();
        for (cookie, to, sent) in [
            ("k=v", "http://a.plant.test/api/x", true),
            ("k=v", "http://a.plant.test/apix", false),
            ("k=v; Path=/", "http://a.plant.test/", true),
            ("k=v", "http://b.a.plant.test/api", false),
            ("k=v; Domain=.plant.test", "http://b.plant.test/api", true),
            ("k=v; Domain=other.test", "http://other.test/api", false),
            ("k=v; Secure", "http://a.plant.test/api", false),
            ("k=v; Max-Age=0", "http://a.plant.test/api", false),
            ("k=v; Expires=Thu, 01-Jan-1970 00:00:01 GMT", "http://a.plant.test/api", false),
        ] {
            let jar = Jar(Cookie::parse(cookie, &from).into_iter().collect());
            assert_eq!(jar.header(&to.parse().unwrap()).as_deref(), sent.then_some("k=v"), "{cookie} to {to}");
        }
    }
}
