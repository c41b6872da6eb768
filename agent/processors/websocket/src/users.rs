//! Basic authentication against a Jetty users file.

use base64::prelude::{BASE64_STANDARD, Engine};
use md5::{Digest, Md5};

pub(crate) struct Users(Vec<User>);

struct User {
    name: String,
    /// Comparing digests takes a time that says nothing about the password.
    digest: Vec<u8>,
    has_role: bool,
}

pub(crate) enum Admission {
    Granted,
    Unknown,
    WithoutRole,
}

impl Users {
    /// Errors never quote the file.
    pub fn parse(text: &str, roles: &[String]) -> Result<Self, String> {
        let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim).zip(1..);
        let entries = lines.filter(|(line, _)| !line.is_empty() && !line.starts_with(['#', '!']));
        let user = |(line, number)| parse_user(line, roles).map_err(|fault| format!("line {number}: {fault}"));
        entries.map(user).collect::<Result<_, _>>().map(Self)
    }

    pub fn admit(&self, authorization: Option<&str>) -> Admission {
        let user = || {
            let (_, encoded) =
                authorization?.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("Basic"))?;
            let login = BASE64_STANDARD.decode(encoded.trim()).ok()?;
            let (name, password) = login.split_at(login.iter().position(|&byte| byte == b':')?);
            let digest = Md5::digest(&password[1..]);
            self.0.iter().find(|user| user.name.as_bytes() == name && user.digest == digest[..])
        };
        user()
            .map_or(Admission::Unknown, |user| if user.has_role { Admission::Granted } else { Admission::WithoutRole })
    }
}

fn parse_user(line: &str, roles: &[String]) -> Result<User, &'static str> {
    let (name, rest) = line.split_once([':', '=']).ok_or("expected `user: password, role`")?;
    let mut words = rest.split(',').map(str::trim);
    let password = words.next().filter(|password| !password.is_empty()).ok_or("the password is missing")?;
    let digest = match password.split_once(':') {
        Some(("MD5", digits)) => hex::decode(digits).map_err(|_| "the MD5 digest is not hexadecimal")?,
        Some(("OBF" | "CRYPT", _)) => return Err("OBF and CRYPT passwords are not read; use MD5 or plain text"),
        _ => Md5::digest(password).to_vec(),
    };
    let is_wanted = |role: &str| roles.iter().any(|wanted| wanted == role);
    let has_role = is_wanted("**") || words.any(|role| is_wanted("*") || is_wanted(role));
    Ok(User { name: name.trim().to_owned(), digest, has_role })
}

/// Whether a servlet's path specification covers `path`.
pub(crate) fn covers(specification: &str, path: &str) -> bool {
    match (specification.strip_suffix("/*"), specification.strip_prefix('*')) {
        (Some(base), _) => path.strip_prefix(base).is_some_and(|rest| rest.is_empty() || rest.starts_with('/')),
        (None, Some(ending)) => path.ends_with(ending),
        (None, None) => specification == "/" || specification == path,
    }
}
