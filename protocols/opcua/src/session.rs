//! Chooses among a server's endpoints, and logs in.

use std::str::FromStr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use weir_net::Credentials;

use crate::channel::{Channel, LARGEST_MESSAGE, Security, beside};
use crate::codec::{Decoder, Encoder, malformed};
use crate::error::{Result, error};
use crate::keys::{Certificate, Identity, Trust};
use crate::policy::Policy;
use crate::rsa::random;

const GET_ENDPOINTS: u16 = 428;
const CREATE_SESSION: u16 = 461;
const ACTIVATE_SESSION: u16 = 467;
const CLOSE_SESSION: u16 = 473;
const ANONYMOUS_TOKEN: u16 = 321;
const USER_NAME_TOKEN: u16 = 324;
/// Short, since a controller has few sessions, and keeps that of a broken connection for this long.
const SESSION_MILLIS: f64 = 90_000.0;

/// A URL such as `opc.tcp://plc:4840/path`.
pub struct Endpoint {
    pub(crate) url: String,
    pub(crate) host: String,
    pub(crate) port: u16,
}

impl FromStr for Endpoint {
    type Err = &'static str;

    fn from_str(url: &str) -> std::result::Result<Self, Self::Err> {
        let parse = || {
            let authority =
                url.strip_prefix("opc.tcp://")?.split('/').next().filter(|authority| !authority.contains('@'))?;
            let (host, port) =
                authority.rsplit_once(':').filter(|_| !authority.ends_with(']')).unwrap_or((authority, "4840"));
            (!host.is_empty()).then_some(Self { url: url.to_owned(), host: host.to_owned(), port: port.parse().ok()? })
        };
        parse().ok_or("expected a URL such as opc.tcp://plc:4840, without a user name")
    }
}

pub struct Options {
    pub endpoint: Endpoint,
    pub application_uri: String,
    /// With it the channel is secured, and without it not.
    pub identity: Option<Arc<Identity>>,
    /// Unset, the strongest that the server offers.
    pub policy: Option<Policy>,
    /// Whether a secured channel is encrypted as well as signed.
    pub encrypts: bool,
    /// Without it any server is believed, and gets the password even in clear text.
    pub trust: Option<Trust>,
    pub login: Option<Credentials>,
    pub timeout: Duration,
}

/// One way into a server.
struct Offer {
    chain: Vec<u8>,
    mode: u32,
    policy_uri: String,
    /// The id of each way to log in, its kind, and the URI of the policy that protects it.
    logins: Vec<(String, u32, String)>,
}

fn offers(answer: &mut Decoder<'_>) -> Result<Vec<Offer>> {
    let mut offers = Vec::new();
    for _ in 0..answer.count()? {
        answer.skip_texts(3)?;
        answer.localized()?;
        answer.u32()?;
        answer.skip_texts(2)?;
        answer.skip_text_array()?;
        let mut offer = Offer {
            chain: answer.bytes()?.to_vec(),
            mode: answer.u32()?,
            policy_uri: answer.text()?,
            logins: Vec::new(),
        };
        for _ in 0..answer.count()? {
            let (id, kind) = (answer.text()?, answer.u32()?);
            answer.skip_texts(2)?;
            offer.logins.push((id, kind, answer.text()?));
        }
        answer.skip_texts(1)?;
        answer.u8()?;
        offers.push(offer);
    }
    Ok(offers)
}

impl Options {
    fn choose(&self, mut offers: Vec<Offer>) -> Result<(Policy, Offer)> {
        let mode = if self.identity.is_some() { 2 + u32::from(self.encrypts) } else { 1 };
        let suits = |policy: &Policy| {
            (*policy == Policy::None) == (mode == 1) && self.policy.is_none_or(|wanted| wanted == *policy)
        };
        let rank = |(index, offer): (usize, &Offer)| {
            Some((Policy::of(&offer.policy_uri).filter(suits).filter(|_| offer.mode == mode)?, index))
        };
        if let Some((policy, index)) = offers.iter().enumerate().filter_map(rank).max() {
            return Ok((policy, offers.swap_remove(index)));
        }
        let name = |offer: &Offer| {
            let mode = ["", " (Sign)", " (SignAndEncrypt)"].get(offer.mode.saturating_sub(1) as usize).unwrap_or(&"");
            format!("{:.40}{mode}", offer.policy_uri.rsplit('#').next().unwrap_or_default())
        };
        let (names, hint): (Vec<_>, _) = (
            offers.iter().take(16).map(name).collect(),
            if mode == 1 { ", which needs a client certificate" } else { "" },
        );
        Err(error(format!("the server's security does not suit the settings: it offers {}{hint}", names.join(", "))))
    }

    fn believed(&self, offer: &Offer) -> Result<Certificate> {
        self.trust.iter().try_for_each(|trust| trust.check(&offer.chain, &self.endpoint.host))?;
        Certificate::first_of(&offer.chain).map_err(|cause| error(format!("the server's certificate: {cause}")))
    }

    /// Writes the token that says who the user is.
    fn put_token(&self, out: &mut Encoder, offer: &Offer, nonce: &[u8]) -> Result<()> {
        let logins = offer.logins.iter().filter(|(_, kind, _)| *kind == u32::from(self.login.is_some()));
        let best =
            logins.map(|(id, _, uri)| (Policy::of(if uri.is_empty() { &offer.policy_uri } else { uri }), id)).max();
        let mut token = Encoder::default();
        let Some(Credentials { user, password }) = &self.login else {
            let (_, id) = best.ok_or_else(|| error("the server wants a user name"))?;
            out.object(ANONYMOUS_TOKEN, token.text(id));
            return Ok(());
        };
        let (policy, id) = best.ok_or_else(|| error("the server takes no user names"))?;
        token.text(id).text(user);
        match policy.ok_or_else(|| error("the server wants the password under an obsolete security policy"))? {
            Policy::None if offer.mode != 3 && self.trust.is_some() => {
                return Err(error("the server wants the password in clear text"));
            }
            Policy::None => token.bytes(password.as_bytes()).null(),
            policy => {
                let mut secret = Encoder::default();
                secret.bytes(&[password.as_bytes(), nonce].concat());
                token
                    .bytes(&self.believed(offer)?.key.encrypt(policy.padding_hash(), &secret.0)?)
                    .text(policy.encryption_uri())
            }
        };
        out.object(USER_NAME_TOKEN, &token);
        Ok(())
    }
}

/// A session on a connection of its own.
pub struct Client {
    pub(crate) channel: Channel,
    /// How long the session may go unused, and when it was used last.
    patience: Duration,
    used: Instant,
}

impl Client {
    pub async fn connect(options: &Options) -> Result<Box<Self>> {
        let mut channel = Box::pin(Channel::open(&options.endpoint, None, options.timeout)).await?;
        let mut request = channel.request(GET_ENDPOINTS);
        let answer = channel.call(request.text(&options.endpoint.url).null().null()).await?;
        let (policy, offer) = options.choose(offers(&mut Decoder(&answer))?)?;
        if let Some(identity) = options.identity.clone() {
            channel.close().await;
            let security = Security { policy, encrypts: options.encrypts, identity, server: options.believed(&offer)? };
            channel = Box::pin(Channel::open(&options.endpoint, Some(security), options.timeout)).await?;
        }
        let mut client = Box::new(Self { channel, patience: Duration::ZERO, used: Instant::now() });
        let nonce = client.create(options).await?;
        match client.activate(options, &offer, nonce).await {
            Ok(()) => Ok(client),
            Err(cause) => {
                client.close().await;
                Err(error(format!("cannot log in: {cause}")))
            }
        }
    }

    /// Returns the server's nonce.
    async fn create(&mut self, options: &Options) -> Result<Vec<u8>> {
        const CLIENT: u32 = 1;
        let (mut request, nonce) = (self.channel.request(CREATE_SESSION), random(32)?);
        let own = options.identity.as_ref().map_or(&[][..], |identity| &identity.certificate.der);
        request.text(&options.application_uri).text("urn:weir").localized("weir").u32(CLIENT).null().null().null();
        request.null().text(&options.endpoint.url).text("weir").bytes(&nonce).bytes_or_null(own);
        let answer = self.call(request.raw(&SESSION_MILLIS.to_le_bytes()).u32(LARGEST_MESSAGE)).await?;
        let mut answer = Decoder(&answer);
        answer.node()?;
        self.channel.authentication = answer.node()?.ok_or_else(malformed)?;
        self.patience = Duration::from_millis(f64::from_le_bytes(answer.array()?).min(SESSION_MILLIS) as u64) * 3 / 4;
        let server_nonce = answer.bytes()?.to_vec();
        if let Some(security) = &self.channel.security {
            answer.skip_texts(1)?;
            // The list that we chose from came unsigned, and may have been thinned on its way.
            if options.choose(offers(&mut answer)?).is_ok_and(|(best, _)| best > security.policy) {
                return Err(error("the server now offers a stronger security policy than it did at first"));
            }
            let certificates = answer.count()?;
            answer.skip_texts(2 * certificates + 1)?;
            security.server.verify(security.policy, &[own, &nonce].concat(), answer.bytes()?)?;
        }
        Ok(server_nonce)
    }

    async fn activate(&mut self, options: &Options, offer: &Offer, nonce: Vec<u8>) -> Result<()> {
        let mut request = self.channel.request(ACTIVATE_SESSION);
        match self.channel.security.clone() {
            Some(Security { policy, identity, server, .. }) => {
                let proof = [&server.der[..], &nonce].concat();
                let signature = beside(Box::new(move || identity.sign(policy, &proof))).await?;
                request.text(policy.signature_uri()).bytes(&signature)
            }
            None => request.null().null(),
        };
        options.put_token(request.null().null(), offer, &nonce)?;
        self.call(request.null().null()).await.map(drop)
    }

    pub(crate) async fn call(&mut self, request: &Encoder) -> Result<Vec<u8>> {
        self.used = Instant::now();
        Box::pin(self.channel.call(request)).await
    }

    /// Until when it may be used without another request. Neither the session nor the channel is ever renewed.
    pub fn fresh_until(&self) -> Instant {
        self.channel.wears_out.min(self.used + self.patience)
    }

    /// Frees the session at the server, if that is quick.
    pub async fn close(&mut self) {
        let mut request = self.channel.request(CLOSE_SESSION);
        if tokio::time::timeout(Duration::from_secs(1), self.call(request.u8(1))).await.is_ok() {
            self.channel.close().await;
        }
    }
}
