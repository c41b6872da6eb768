use std::future::pending;

use tokio::io::AsyncBufReadExt;
use tokio::time::timeout;
use weir_api::Property;
use weir_api::prelude::*;
use weir_net::Tls;
use weir_processors_http::{AccessTokens, time_limit};

use crate::client::{Account, Connection, Login, Protection};
use crate::headers::mailboxes;
use crate::letter::LetterProperties;

const TLS_PORT: u16 = 465;
const KEEP_CONNECTION: Duration = Duration::from_secs(10);
const IMPLICIT_TLS: &str = "mail.smtp.ssl.enable";
const REQUIRE_TLS: &str = "mail.smtp.starttls.required";
const READ_TIMEOUT: &str = "mail.smtp.timeout";
const CONNECT_TIMEOUT: &str = "mail.smtp.connectiontimeout";
const OUR_NAME: &str = "mail.smtp.localhost";
const ENVELOPE_SENDER: &str = "mail.smtp.from";
const OPTIONS: [&str; 6] = [IMPLICIT_TLS, REQUIRE_TLS, READ_TIMEOUT, CONNECT_TIMEOUT, OUR_NAME, ENVELOPE_SENDER];

/// Sends a mail for each item.
///
/// Content of any size is streamed, as the text or as an attachment. Mails that follow each other share a connection. A
/// mail goes to all its recipients or to none, and one that is sent again after a lost answer keeps its `Message-ID`.
///
/// | Outcome | Means |
/// |---|---|
/// | No connection, a TLS fault, a refused login, 421, 530 | The server is unavailable, and all mail waits |
/// | Other 4xx, 5xx for the sender, no answer to the mail | The mail is retried, and set aside if others pass |
/// | 5xx for a recipient or the mail, a mail over the server's size, a bad address | `failure` |
///
/// Port 465 speaks TLS from the start. Unlike NiFi, it never goes on in the clear once STARTTLS is asked for, and
/// always checks the server's certificate. Logins use PLAIN, LOGIN or XOAUTH2. Addresses must be ASCII. Control
/// characters in a header's value become spaces.
///
/// Tested against aiosmtpd.
#[derive(Processor)]
#[route(success, "The server took the mail.", role = done)]
#[route(failure, "The mail was refused for good or, in an imported flow, could not be sent.")]
#[refused(
    "SMTP Socket Factory",
    "Java classes cannot be loaded",
    unless = "javax.net.ssl.SSLSocketFactory",
    unless = "javax.net.SocketFactory"
)]
pub struct PutEmail {
    /// The server's name or address.
    #[property(name = "SMTP Hostname")]
    host: Expr,
    /// Its port.
    #[property(name = "SMTP Port", default = "25")]
    port: Expr<u16>,
    /// Require STARTTLS. Unset, a native flow does so if it has a login or an SSL Context Service.
    #[property(name = "SMTP STARTTLS", alias = "SMTP TLS", java_default = "false", cpp_default = "false")]
    start_tls: Option<Expr<bool>>,
    /// Our certificate and the authorities for TLS. Unset, the server is checked against the system's authorities.
    #[property(name = "SSL Context Service", only = native)]
    tls: Option<Service<Tls>>,
    /// Log in, if there is a user and the server offers it.
    #[property(name = "SMTP Auth", default = "true")]
    logs_in: Expr<bool>,
    /// The user.
    #[property(name = "SMTP Username")]
    user: Option<Expr>,
    /// That user's password.
    #[property(name = "SMTP Password")]
    password: Option<Expr<Secret>>,
    /// What proves the user.
    #[property(default = "password-based-authorization-mode")]
    authorization_mode: Proof,
    /// The source of tokens for `Use OAuth2`.
    #[property(name = "OAuth2 Access Token Provider")]
    tokens: Option<Service<AccessTokens>>,
    /// The time for connecting, and how long the server may be silent or take nothing.
    #[property(default = "2 mins", only = native)]
    timeout: Duration,
    #[property(flatten)]
    letter: LetterProperties,
    /// Jakarta Mail's options `mail.smtp.ssl.enable` (TLS from the start), `mail.smtp.starttls.required`,
    /// `mail.smtp.timeout` and `mail.smtp.connectiontimeout` (milliseconds), `mail.smtp.localhost` (our name) and
    /// `mail.smtp.from` (the sender on the envelope). Others are refused.
    #[property(dynamic)]
    options: Dynamic<Expr>,
}

#[derive(Choice, Clone, Copy, PartialEq)]
enum Proof {
    /// The password.
    #[choice(name = "password-based-authorization-mode", alias = "Use Password")]
    Password,
    /// A token.
    #[choice(name = "oauth-based-authorization-mode", alias = "Use OAuth2")]
    Token,
}

impl Build for PutEmail {
    fn build(mut self, _: &mut Setup<'_>) -> Result<Task> {
        self.letter.check()?;
        time_limit(self.timeout, "Timeout")?;
        if let Some((name, _)) = self.options.iter().find(|(name, _)| !OPTIONS.contains(&name.as_str())) {
            return Err(Error::property(
                name,
                format_args!("this is neither a property nor one of {}", OPTIONS.join(", ")),
            ));
        }
        self.tokens.take_if(|_| self.authorization_mode == Proof::Password);
        if self.authorization_mode == Proof::Token && (self.tokens.is_none() || self.user.is_none()) {
            return Err(Error::property("Authorization Mode", "OAuth2 needs a user and a token provider"));
        }
        Ok(Task::sink(Mailer { tls: self.tls.as_deref().cloned().unwrap_or_default(), settings: self }))
    }
}

impl PutEmail {
    fn option<T: Property>(&self, name: &str, item: &Item) -> Result<Option<T>> {
        let Some((_, value)) = self.options.iter().find(|(own, _)| own == name) else { return Ok(None) };
        T::parse(&value.text(item)?).map(Some).map_err(|cause| Error::invalid(cause).context(name))
    }

    async fn login(&self, item: &Item) -> Result<Option<Login>> {
        let user = self.user.as_ref().map(|user| user.text(item)).transpose()?.unwrap_or_default().into_owned();
        if user.is_empty() || !*self.logs_in.get(item)? {
            return Ok(None);
        }
        let secret = match (self.tokens.clone(), &self.password) {
            (Some(tokens), _) => blocking(move || tokens.token()).await?,
            (None, Some(password)) => password.get(item)?.expose().to_owned(),
            (None, None) => String::new(),
        };
        Ok(Some(Login { user, secret, is_token: self.tokens.is_some() }))
    }

    async fn account(&self, item: &Item) -> Result<Account> {
        let (host, port, login) =
            (self.host.text(item)?.trim().to_owned(), *self.port.get(item)?, self.login(item).await?);
        let our_name = self.option(OUR_NAME, item)?.unwrap_or_else(|| "localhost".to_owned());
        if [&host, &our_name].iter().any(|name| name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_graphic())) {
            return Err(Error::invalid("the server's name, or ours, is not a host name"));
        }
        let starts_tls = match &self.start_tls {
            Some(asked) => *asked.get(item)?,
            None => login.is_some() || self.tls.is_some(),
        };
        let protection = if self.option(IMPLICIT_TLS, item)?.unwrap_or(port == TLS_PORT) {
            Protection::Tls
        } else if starts_tls || self.option(REQUIRE_TLS, item)? == Some(true) {
            Protection::StartTls
        } else {
            Protection::None
        };
        let limit = |name| {
            let given = self.option::<u64>(name, item)?.filter(|milliseconds| *milliseconds > 0);
            Result::<_>::Ok(given.map_or(self.timeout, Duration::from_millis))
        };
        let (timeout, connect_timeout) = (limit(READ_TIMEOUT)?, limit(CONNECT_TIMEOUT)?);
        Ok(Account { host, port, protection, login, our_name, timeout, connect_timeout })
    }
}

pub(crate) struct Mailer {
    settings: PutEmail,
    tls: Tls,
}

impl Mailer {
    async fn send(&self, link: &mut Option<Connection>, item: &Item) -> Result<()> {
        let mut letter = self.settings.letter.compose(item)?;
        if let Some(sender) =
            mailboxes(&self.settings.option::<String>(ENVELOPE_SENDER, item)?.unwrap_or_default())?.pop()
        {
            letter.sender = sender.address;
        }
        let account = self.settings.account(item).await?;
        let mut connection = match link.take().filter(|connection| connection.account == account) {
            Some(connection) => connection,
            None => Connection::open(account, &self.tls).await.map_err(Error::unavailable)?,
        };
        connection.send(&letter).await?;
        *link = Some(connection);
        Ok(())
    }
}

impl Sink for Mailer {
    type Link = Option<Connection>;

    async fn connect(&mut self) -> Result<Self::Link> {
        Ok(None)
    }

    async fn deliver(&mut self, link: &mut Self::Link, batch: &Batch) -> Result<()> {
        while let Some(item) = batch.next() {
            match self.send(link, &item).await {
                Ok(()) => batch.delivered(item, PutEmail::SUCCESS),
                Err(error) => batch.failed(item, error),
            }
        }
        Ok(())
    }

    async fn idle(&mut self, link: &mut Self::Link) -> Result<()> {
        if let Some(connection) = link {
            // A server that speaks unasked is closing.
            let _ = timeout(KEEP_CONNECTION, connection.wire.stream.fill_buf()).await;
            self.close(link.take()).await;
        }
        pending().await
    }

    async fn close(&mut self, link: Self::Link) {
        if let Some(connection) = link {
            connection.quit().await;
        }
    }
}
