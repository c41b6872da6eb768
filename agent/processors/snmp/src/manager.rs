//! Asks devices: what GetSNMP and SetSNMP share.

use std::time::Instant;

use weir_api::prelude::*;
use weir_net::Questioner;

use crate::message::{
    Engine, Header, LARGEST_MESSAGE, Message, NOT_IN_TIME_WINDOW, Scoped, UNKNOWN_ENGINE, Version, fault_counter,
    with_community,
};
use crate::pdu::{GET, Pdu, REPORT, RESPONSE};
use crate::usm::{Cipher, Hash, Level, User};

/// What a device means by each counter of user-based security, from 1.
const FAULTS: [&str; 6] = [
    "the user lacks this security level",
    "the message is not in its time window",
    "it does not know the user",
    "it does not know the engine id",
    "the authentication passphrase or protocol differs",
    "the privacy passphrase or protocol differs",
];

#[derive(Properties)]
pub(crate) struct ManagerProperties {
    /// The device's name or address.
    #[property(name = "SNMP Agent Hostname", alias = "snmp-hostname", alias = "Host Name", default = "localhost")]
    host: Expr,
    /// Its port.
    #[property(name = "SNMP Agent Port", alias = "snmp-port", alias = "Port", default = "161")]
    port: Expr<u16>,
    /// The version. Unset, it is 3 if there is a security name, and otherwise 1.
    #[property(name = "SNMP Version", java_default = "SNMPv1")]
    version: Option<Version>,
    /// The community, for versions 1 and 2c. A device does not answer a wrong one.
    #[property(name = "SNMP Community", alias = "SNMP Community (v1 & v2c)", default = "public")]
    community: Secret,
    /// The user, for version 3.
    #[property(name = "SNMP Security Name", alias = "SNMP Security name / user name")]
    user: Option<String>,
    /// The protection in version 3. Unset, the passphrases that are given decide it.
    #[property(name = "SNMP Security Level")]
    level: Option<Level>,
    /// How messages are signed.
    #[property(name = "SNMP Authentication Protocol")]
    hash: Option<Hash>,
    /// The passphrase for that.
    #[property(name = "SNMP Authentication Passphrase")]
    authentication: Option<Secret>,
    /// How messages are encrypted.
    #[property(name = "SNMP Privacy Protocol", alias = "SNMP Private Protocol")]
    cipher: Option<Cipher>,
    /// The passphrase for that.
    #[property(name = "SNMP Privacy Passphrase", alias = "snmp-private-protocol-passphrase")]
    privacy: Option<Secret>,
    /// How often an unanswered request is sent again at once.
    #[property(name = "Number of Retries", alias = "snmp-retries", default = "0")]
    retries: u16,
    /// How long to wait for each answer. A bare number is milliseconds.
    #[property(alias = "snmp-timeout", alias = "Timeout (ms)", default = "5000", unit = "ms")]
    timeout: Duration,
}

pub(crate) struct Manager {
    settings: ManagerProperties,
    pub version: Version,
    user: Option<User>,
}

/// The device that was asked last.
pub(crate) struct Device {
    address: (String, u16),
    socket: Questioner,
    /// Its engine, and when that had this time.
    engine: Option<(Engine, Instant)>,
    last_id: i64,
}

impl Manager {
    pub fn new(settings: ManagerProperties) -> Result<Self> {
        if settings.timeout.is_zero() {
            return Err(Error::property("Timeout", "it must be more than zero"));
        }
        let name = settings.user.as_deref().unwrap_or_default();
        let version = settings.version.unwrap_or(if name.is_empty() { Version::V1 } else { Version::V3 });
        let [authentication, privacy] =
            [&settings.authentication, &settings.privacy].map(|it| it.as_ref().map_or("", Secret::expose));
        let user = (version == Version::V3)
            .then(|| User::new(name, settings.level, (settings.hash, authentication), (settings.cipher, privacy)));
        Ok(Self { user: user.transpose().or_blame("SNMP Security Level")?, version, settings })
    }

    /// The device that `item` names, which `last` may already be.
    pub async fn device<'a>(&self, last: &'a mut Option<Device>, item: &Item) -> Result<&'a mut Device> {
        let address = (self.settings.host.text(item)?.trim().to_owned(), *self.settings.port.get(item)?);
        if address.0.is_empty() {
            return Err(Error::invalid("the device's name is empty"));
        }
        let device = match last.take().filter(|device| device.address == address) {
            Some(device) => device,
            None => Device {
                socket: Questioner::open(&address.0, address.1, self.settings.timeout)
                    .await
                    .map_err(|it| self.silence(it))?,
                address,
                engine: None,
                last_id: getrandom::u32().or_unavailable("no random numbers")?.into(),
            },
        };
        Ok(last.insert(device))
    }

    /// Where items name their devices, one that is dead must not hold up the others.
    fn silence(&self, cause: std::io::Error) -> Error {
        let is_fixed = self.settings.host.constant().is_some() && self.settings.port.constant().is_some();
        if is_fixed { Error::unavailable(cause) } else { Error::refused(cause) }
    }

    /// Returns the device's answer, whatever its status.
    pub async fn ask(&self, device: &mut Device, mut request: Pdu) -> Result<Pdu> {
        request.id = device.next_id();
        let Some(user) = &self.user else {
            let message = with_community(self.version, self.settings.community.expose().as_bytes(), &request);
            let read = |answer: &[u8]| match Message::decode(answer)? {
                Message::Community { pdu, .. } if pdu.kind == RESPONSE && pdu.id == request.id => Some(pdu),
                _ => None,
            };
            return self.exchange(device, &message, read).await;
        };
        let mut request = Scoped::new(&Engine::default(), request);
        let mut fault = None;
        // The device may first have to tell its id, and then its clock.
        for _ in 0..3 {
            let (mut engine, learnt) = match device.engine.take() {
                Some(known) => known,
                None => {
                    let probe = Scoped::new(&Engine::default(), Pdu::new(GET, Vec::new()));
                    (self.secured(device, user, Engine::default(), &probe).await?.0, Instant::now())
                }
            };
            engine.time = engine.time.saturating_add(learnt.elapsed().as_secs().cast_signed());
            request.context_engine.clone_from(&engine.id);
            let (engine, answer) = self.secured(device, user, engine, &request).await?;
            device.engine = Some((engine, Instant::now()));
            if answer.kind == RESPONSE {
                return Ok(answer);
            }
            fault = (1..=6).find(|fault| answer.bindings.first().is_some_and(|(oid, _)| *oid == fault_counter(*fault)));
            if !matches!(fault, Some(NOT_IN_TIME_WINDOW | UNKNOWN_ENGINE)) {
                break;
            }
        }
        let reason = fault.map_or("it gives no known reason", |fault| FAULTS[fault as usize - 1]);
        Err(self.silence(std::io::Error::other(format!("{} refused the request: {reason}", device.address.0))))
    }

    /// Sends a message of version 3; to an unknown engine, as nobody.
    async fn secured(
        &self,
        device: &mut Device,
        user: &User,
        engine: Engine,
        request: &Scoped,
    ) -> Result<(Engine, Pdu)> {
        let (level, name) =
            if engine.id.is_empty() { (Level::Open, Vec::new()) } else { (user.level(), user.name.clone()) };
        let header = Header { id: device.next_id(), level, is_reportable: true, engine, user: name };
        let message = header.seal(Some(user), request).ok_or_else(|| Error::unavailable("no random numbers"))?;
        let read = |answer: &[u8]| {
            let Message::Secured(sealed) = Message::decode(answer)? else { return None };
            let pdu = sealed.open(user).ok().filter(|_| sealed.header.id == header.id)?.pdu;
            let is_answer = pdu.kind == RESPONSE && pdu.id == request.pdu.id && sealed.header.level == level;
            (is_answer || pdu.kind == REPORT).then_some((sealed.header.engine, pdu))
        };
        self.exchange(device, &message, read).await
    }

    async fn exchange<T>(&self, device: &mut Device, message: &[u8], read: impl Fn(&[u8]) -> Option<T>) -> Result<T> {
        if message.len() > LARGEST_MESSAGE {
            return Err(Error::invalid("the request does not fit a datagram"));
        }
        for _ in 0..self.settings.retries {
            if let Ok(answer) = device.socket.ask(message, self.settings.timeout, &read).await {
                return Ok(answer);
            }
        }
        device.socket.ask(message, self.settings.timeout, &read).await.map_err(|error| self.silence(error))
    }
}

impl Device {
    fn next_id(&mut self) -> i64 {
        self.last_id = (self.last_id + 1) % i64::from(i32::MAX);
        self.last_id
    }
}

/// What a processor does with a device for one item.
pub(crate) trait Operation: 'static {
    const SUCCESS: Route;

    async fn perform(&self, manager: &Manager, device: &mut Device, item: &mut Item) -> Result<()>;
}

pub(crate) struct Asking<O> {
    pub manager: Manager,
    pub operation: O,
    pub last: Option<Device>,
}

impl<O: Operation> Asking<O> {
    pub async fn perform(&mut self, item: &mut Item) -> Result<()> {
        let device = self.manager.device(&mut self.last, item).await?;
        let outcome = self.operation.perform(&self.manager, device, item).await;
        // The device may have a new address by the next attempt.
        self.last.take_if(|_| outcome.is_err());
        outcome
    }
}

impl<O: Operation> Sink for Asking<O> {
    type Link = ();

    async fn connect(&mut self) -> Result<()> {
        Ok(())
    }

    async fn deliver(&mut self, (): &mut (), batch: &Batch) -> Result<()> {
        while let Some(mut item) = batch.next() {
            match self.perform(&mut item).await {
                Ok(()) => batch.delivered(item, O::SUCCESS),
                Err(error) => batch.failed(item, error),
            }
        }
        Ok(())
    }
}
