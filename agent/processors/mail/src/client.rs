//! The client's side of one connection.

use std::io;

use base64::prelude::{BASE64_STANDARD, Engine};
use weir_api::ErrorKind;
use weir_api::prelude::*;
use weir_net::Tls;

use crate::letter::Letter;
use crate::wire::{Wire, within};

const MOST_REPLY_LINES: usize = 100;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Protection {
    None,
    StartTls,
    Tls,
}

/// Mails with the same account share a connection.
#[derive(PartialEq)]
pub(crate) struct Account {
    pub host: String,
    pub port: u16,
    pub protection: Protection,
    pub login: Option<Login>,
    pub our_name: String,
    pub timeout: Duration,
    pub connect_timeout: Duration,
}

#[derive(PartialEq)]
pub(crate) struct Login {
    pub user: String,
    pub secret: String,
    pub is_token: bool,
}

struct Reply {
    code: u16,
    lines: Vec<String>,
}

impl Reply {
    /// The words after an extension's name in the answer to EHLO.
    fn extension(&self, name: &str) -> Option<impl Iterator<Item = &str>> {
        self.lines.iter().skip(1).find_map(|line| {
            let mut words = line.split([' ', '=']);
            words.next().filter(|word| word.eq_ignore_ascii_case(name)).map(|_| words)
        })
    }

    /// `permanent` is what 5xx means at this step.
    fn expect(self, class: u16, step: &str, permanent: ErrorKind) -> Result<Self> {
        let kind = match self.code {
            code if code / 100 == class => return Ok(self),
            // The server is closing, or wants a login.
            421 | 530 => ErrorKind::Unavailable,
            552 if permanent == ErrorKind::Refused => ErrorKind::Invalid,
            500.. => permanent,
            _ if permanent == ErrorKind::Unavailable => permanent,
            _ => ErrorKind::Refused,
        };
        Err(Error::new(
            kind,
            format_args!("the server answered {step} with {} {:.200}", self.code, self.lines.join(" ")),
        ))
    }
}

pub(crate) struct Connection {
    pub account: Account,
    pub wire: Wire,
    largest: Option<u64>,
}

impl Connection {
    pub async fn open(account: Account, tls: &Tls) -> Result<Self> {
        let Account { host, port, protection, timeout, .. } = &account;
        let implicit = (*protection == Protection::Tls).then_some(tls);
        let mut wire =
            Wire::new(weir_net::connect(host, *port, implicit, None, account.connect_timeout).await?, *timeout);
        reply(&mut wire).await?.expect(2, "the connection", ErrorKind::Unavailable)?;
        let mut offers = hello(&mut wire, &account.our_name).await?;
        if *protection == Protection::StartTls {
            if offers.extension("STARTTLS").is_none() {
                return Err(Error::unavailable("the server does not offer STARTTLS"));
            }
            ask(&mut wire, "STARTTLS").await?.expect(2, "STARTTLS", ErrorKind::Unavailable)?;
            wire = Wire::new(within(*timeout, wire.into_stream().start_tls(host, tls)).await?, *timeout);
            offers = hello(&mut wire, &account.our_name).await?;
        }
        if let (Some(login), Some(methods)) = (&account.login, offers.extension("AUTH")) {
            log_in(&mut wire, login, &methods.map(str::to_ascii_uppercase).collect::<Vec<_>>()).await?;
        }
        let largest =
            offers.extension("SIZE").and_then(|mut words| words.next()?.parse().ok()).filter(|size| *size > 0);
        Ok(Self { account, wire, largest })
    }

    /// After an error the connection must be dropped.
    pub async fn send(&mut self, letter: &Letter) -> Result<()> {
        if let Some(largest) = self.largest.filter(|largest| letter.least_size() > *largest) {
            return Err(Error::invalid(format_args!("the mail is larger than the server's limit of {largest} bytes")));
        }
        let wire = &mut self.wire;
        // A sender that is not allowed is mostly a fault of the set-up, which all mails share.
        ask(wire, &format!("MAIL FROM:<{}>", letter.sender)).await?.expect(2, "the sender", ErrorKind::Refused)?;
        for recipient in &letter.recipients {
            ask(wire, &format!("RCPT TO:<{recipient}>")).await?.expect(2, "a recipient", ErrorKind::Invalid)?;
        }
        ask(wire, "DATA").await?.expect(3, "DATA", ErrorKind::Invalid)?;
        let verdict = async {
            letter.write(wire).await?;
            reply(wire).await
        };
        // A server may hang up on one mail every time.
        let verdict = verdict.await.map_err(|error| Error::refused(error).context("the mail was not confirmed"))?;
        verdict.expect(2, "the mail", ErrorKind::Invalid).map(drop)
    }

    pub async fn quit(mut self) {
        // All that was sent is confirmed, so a failure costs nothing.
        let _ = within(Duration::from_secs(1), ask(&mut self.wire, "QUIT")).await;
    }
}

async fn hello(wire: &mut Wire, name: &str) -> Result<Reply> {
    let mut offers = ask(wire, &format!("EHLO {name}")).await?;
    if offers.code / 100 == 5 {
        offers = ask(wire, &format!("HELO {name}")).await?;
    }
    offers.expect(2, "our greeting", ErrorKind::Unavailable)
}

async fn log_in(wire: &mut Wire, Login { user, secret, is_token }: &Login, methods: &[String]) -> Result<()> {
    let offers = |method: &str| methods.iter().any(|offered| offered == method);
    let encode = |text: &str| BASE64_STANDARD.encode(text);
    let lines = match is_token {
        // The empty line fetches the verdict after a challenge that only explains a refusal.
        true => vec![
            format!("AUTH XOAUTH2 {}", encode(&format!("user={user}\x01auth=Bearer {secret}\x01\x01"))),
            String::new(),
        ],
        false if offers("PLAIN") => vec![format!("AUTH PLAIN {}", encode(&format!("\0{user}\0{secret}")))],
        false if offers("LOGIN") => vec!["AUTH LOGIN".to_owned(), encode(user), encode(secret)],
        false => return Err(Error::unavailable("the server offers neither PLAIN nor LOGIN for a login")),
    };
    let mut code = 334;
    for line in &lines {
        if code == 334 {
            code = ask(wire, line).await?.code;
        }
    }
    // The server's words are left out, since some repeat what they were sent.
    if code == 235 { Ok(()) } else { Err(Error::unavailable(format_args!("the server refused the login with {code}"))) }
}

async fn ask(wire: &mut Wire, command: &str) -> io::Result<Reply> {
    wire.say(command).await?;
    reply(wire).await
}

async fn reply(wire: &mut Wire) -> io::Result<Reply> {
    let mut lines = Vec::new();
    while lines.len() < MOST_REPLY_LINES {
        let line = wire.line().await?.ok_or_else(|| io::Error::other("the server closed the connection"))?;
        let Some(code) = line.get(..3).and_then(|code| code.parse().ok()) else { break };
        lines.push(line.get(4..).unwrap_or_default().replace(char::is_control, " "));
        if line.get(3..4) != Some("-") {
            return Ok(Reply { code, lines });
        }
    }
    Err(io::Error::other("the server does not speak SMTP"))
}
