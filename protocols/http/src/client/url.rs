//! The addresses of requests.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use ureq::http::Uri;
use weir_net::Credentials;

use super::Error;

const NEVER_IN_A_URL: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'`');

/// An `http` or `https` URL. A user's name and password in it are kept apart, and never shown.
#[derive(Clone, Debug)]
pub struct Url {
    pub(super) uri: Uri,
    pub(super) credentials: Option<Credentials>,
}

impl Url {
    pub fn host(&self) -> &str {
        self.uri.host().unwrap_or_default()
    }

    pub fn path(&self) -> &str {
        self.uri.path()
    }

    pub fn is_secure(&self) -> bool {
        self.uri.scheme_str() == Some("https")
    }

    /// The path and the query.
    pub(super) fn target(&self) -> &str {
        self.uri.path_and_query().map_or("/", |target| target.as_str())
    }

    /// Whether both name the same server, reached in the same way.
    pub fn same_origin(&self, other: &Self) -> bool {
        self.uri.scheme() == other.uri.scheme() && self.uri.authority() == other.uri.authority()
    }

    /// Resolves the `Location` of a redirect.
    pub(super) fn join(&self, location: &str) -> Result<Self, Error> {
        let scheme = self.uri.scheme_str().unwrap_or_default();
        let authority = self.uri.authority().map_or("", |authority| authority.as_str());
        if location.split(['/', '?']).next().is_some_and(|first| first.contains(':')) {
            return location.parse();
        }
        if location.starts_with("//") {
            return format!("{scheme}:{location}").parse();
        }
        let (path, query) = location.split_at(location.find('?').unwrap_or(location.len()));
        let path = match path.bytes().next() {
            None => Cow::from(self.path()),
            Some(b'/') => path.into(),
            Some(_) => format!("{}/{path}", self.path().rsplit_once('/').map_or("", |(parent, _)| parent)).into(),
        };
        let mut segments = Vec::new();
        for segment in path.split('/').skip(1) {
            match segment {
                "." => {}
                ".." => drop(segments.pop()),
                name => segments.push(name),
            }
        }
        format!("{scheme}://{authority}/{}{query}", segments.join("/")).parse()
    }
}

impl FromStr for Url {
    type Err = Error;

    /// Escapes what no URL may hold, such as spaces and line breaks, and leaves the rest as written.
    fn from_str(text: &str) -> Result<Self, Error> {
        // The text is left out of errors, as it may hold a password or a key.
        let invalid = |why: &dyn fmt::Display| Error::Invalid(format!("the URL is not valid: {why}"));
        let escaped = Cow::from(utf8_percent_encode(text.trim(), NEVER_IN_A_URL));
        let no_scheme = || invalid(&"it must start with http:// or https://");
        let uri: Uri =
            escaped.parse().map_err(|error| if text.contains("://") { invalid(&error) } else { no_scheme() })?;
        let (Some(scheme @ ("http" | "https")), Some(authority)) = (uri.scheme_str(), uri.authority()) else {
            return Err(no_scheme());
        };
        if let Some((login, server)) = authority.as_str().rsplit_once('@') {
            let (user, password) = login.split_once(':').unwrap_or((login, ""));
            let [user, password] = [user, password].map(|it| percent_decode_str(it).decode_utf8_lossy().into_owned());
            let bare: Self =
                format!("{scheme}://{server}{}", uri.path_and_query().map_or("", |it| it.as_str())).parse()?;
            return Ok(Self { credentials: Some(Credentials { user, password }), ..bare });
        }
        if authority.host().is_empty() || (authority.port().is_none() && authority.host() != authority.as_str()) {
            return Err(invalid(&"its host is missing, or its port is not a number up to 65535"));
        }
        Ok(Self { uri, credentials: None })
    }
}

impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.uri.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_only_what_must_be_and_hides_the_login() {
        let url: Url = " https://me:p%40ss@h:8443/a b/é%20?q=x\r\nEvil: 1 ".parse().unwrap();
        assert_eq!(url.to_string(), "https://h:8443/a%20b/%C3%A9%20?q=x%0D%0AEvil:%201");
        assert_eq!(url.credentials.unwrap().password, "p@ss");
        for bad in ["", "h/x", "ftp://h/", "http://", "http://:80/", "http://h:99999/", "http://h:x/", "http://a b/"] {
            assert!(bad.parse::<Url>().is_err(), "{bad}");
        }
    }

    #[test]
    fn resolves_locations() {
        let base: Url = "http://h:1/a/b?old".parse().unwrap();
        for (location, expected) in [
            ("https://other/x", "https://other/x"),
            ("//other/x", "http://other/x"),
            ("/x?to=http://y/../z", "http://h:1/x?to=http://y/../z"),
            ("c/", "http://h:1/a/c/"),
            ("../../c", "http://h:1/c"),
            ("?new", "http://h:1/a/b?new"),
        ] {
            assert_eq!(base.join(location).unwrap().to_string(), expected);
        }
    }
}
