use std::net::SocketAddr;
use std::path::PathBuf;

use tokio::sync::mpsc;
use weir_api::prelude::*;
use weir_api::{Property, policy};
use weir_listening::{Binding, Place, udp};

use crate::message::Version;
use crate::trap_receiver::{Admission, Receiver};
use crate::usm::{Level, User};

const SOCKET_BUFFER: usize = 1024 * 1024;
const MOST_UNACKNOWLEDGED: usize = 256;
const BOOTS: &str = "boots.1";
const USERS: &str = "USM Users Input Method";

/// Makes an empty item of each trap or inform, with its values as attributes.
///
/// An inform is acknowledged only once it is safe; NiFi ignores informs. A trap has no acknowledgement, so a crash can
/// lose the last second of them. What is malformed or not admitted is dropped, and reported as a fault.
///
/// Versions 1 and 2c each admit both. With version 3, a trap of any engine is admitted if its user is known, and its
/// clock is not checked. Senders of informs learn our engine id by themselves.
///
/// Tested with Net-SNMP's snmptrap and snmpinform, except for 3DES, which they lack.
#[derive(Processor)]
#[processor(name = "ListenTrapSNMP", input = forbidden, serial)]
#[route(success, "A trap or an inform.")]
#[route(failure, "One with an error status.")]
#[writes("snmp$OID$SYNTAX", "Each value, as `GetSNMP` writes it.")]
#[writes("snmp$peerAddress", "The sender, as `address/port`.")]
#[writes("snmp$typeString", "`V1TRAP`, `TRAP` or `INFORM`.")]
#[writes("snmp$enterprise", "In version 1, the kind of the device.")]
#[writes("snmp$agentAddress", "In version 1, the address that the device gives.")]
#[writes("snmp$genericTrapType", "In version 1, the kind of the trap, with `snmp$specificTrapType`.")]
#[writes("snmp$timestamp", "In version 1, the device's running time in hundredths of a second.")]
pub struct ListenTrapSnmp {
    /// The port.
    #[property(name = "SNMP Manager Port", alias = "Port", expand)]
    port: u16,
    #[property(flatten)]
    binding: Binding,
    /// The version. Unset, it is 3 if there are users, and otherwise 1.
    #[property(name = "SNMP Version", java_default = "SNMPv1")]
    version: Option<Version>,
    /// The community that a native flow admits. As in NiFi, an imported flow admits any.
    #[property(name = "SNMP Community", default = "public")]
    community: Secret,
    /// The least protection in version 3. Unset, each user needs all for which it has passphrases.
    #[property(name = "SNMP Security Level")]
    level: Option<Level>,
    /// Which property gives the users. Unset, it is the first of them that is given.
    #[property(name = "USM Users Input Method", alias = "snmp-usm-users-source", alias = "USM Users Source")]
    source: Option<UserSource>,
    /// A file with a JSON array of users, each with `securityName`, `authProtocol`, `authPassphrase`, `privProtocol`
    /// and `privPassphrase`.
    #[property(name = "USM Users JSON File Path", alias = "snmp-usm-users-file-path")]
    file: Option<PathBuf>,
    /// That array itself.
    #[property(name = "USM Users JSON Content", alias = "snmp-usm-users-json-content")]
    json: Option<Secret>,
    /// Users without passphrases.
    #[property(name = "SNMP Users Security Names", alias = "snmp-usm-security-names")]
    names: Vec<String>,
}

#[derive(Choice, Clone, Copy)]
enum UserSource {
    /// The file.
    #[choice(name = "usm-json-file-path", alias = "Json File Path")]
    File,
    /// The array.
    #[choice(name = "usm-json-content", alias = "Json Content")]
    Json,
    /// The names.
    #[choice(name = "usm-security-names", alias = "Security Names")]
    Names,
}

impl ListenTrapSnmp {
    fn users(&self) -> Result<Vec<User>, String> {
        match (self.source, &self.file, &self.json) {
            (Some(UserSource::File) | None, Some(file), _) => {
                parse_users(&policy::read_to_string(file).map_err(|error| format!("{}: {error}", file.display()))?)
            }
            (Some(UserSource::Json) | None, _, Some(json)) => parse_users(json.expose()),
            (Some(UserSource::Names) | None, ..) => {
                self.names.iter().map(|name| User::new(name, None, (None, ""), (None, ""))).collect()
            }
            _ => Ok(Vec::new()),
        }
    }
}

fn parse_users(json: &str) -> Result<Vec<User>, String> {
    // Parsed without a type, whose errors would quote values.
    let list: serde_json::Value =
        serde_json::from_str(json.trim_start_matches('\u{feff}')).map_err(|it| it.to_string())?;
    let user = |entry: &serde_json::Value| {
        let text = |key: &str| entry[key].as_str().unwrap_or_default();
        let word = |key| Some(text(key)).filter(|word| !word.is_empty());
        let (hash, cipher) = (word("authProtocol").map(Property::parse), word("privProtocol").map(Property::parse));
        let (authentication, privacy) =
            ((hash.transpose()?, text("authPassphrase")), (cipher.transpose()?, text("privPassphrase")));
        // A protocol whose passphrase is misspelt must not leave the user open.
        let level = privacy
            .0
            .map(|_| Level::Private)
            .or(authentication.0.filter(|_| privacy.1.is_empty()).map(|_| Level::Signed));
        User::new(text("securityName"), level, authentication, privacy)
    };
    list.as_array().ok_or("expected a JSON array of users")?.iter().map(user).collect()
}

impl Build for ListenTrapSnmp {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        let has_users = self.file.is_some() || self.json.is_some() || !self.names.is_empty();
        let admission = if self.version.map_or(has_users, |version| version == Version::V3) {
            let users = self.users().or_blame(USERS)?;
            if users.is_empty() {
                return Err(Error::property(USERS, "version 3 needs users"));
            }
            Admission::Users(users, self.level)
        } else {
            Admission::Community((setup.dialect() == Dialect::Native).then_some(self.community))
        };
        // RFC 3411's form for an id of arbitrary bytes.
        let engine_id = [&[0x80, 0, 0, 0, 5], setup.agent_id().as_bytes(), &self.port.to_be_bytes()].concat();
        let place = self.binding.place(setup.dialect())?;
        Ok(Task::listener(Server { place, port: self.port, admission, engine_id, state: setup.state() }))
    }
}

struct Server {
    place: Place,
    port: u16,
    admission: Admission,
    engine_id: Vec<u8>,
    state: State,
}

impl Listener for Server {
    async fn listen(&mut self, mut intake: Intake) -> Result<()> {
        let socket = udp::bind(SocketAddr::new(self.place.address()?, self.port), SOCKET_BUFFER)?.into_std()?;
        let outgoing = socket.try_clone()?;
        let boots = self.state.get::<i64>(BOOTS)?.unwrap_or_default() + 1;
        if matches!(self.admission, Admission::Users(..)) {
            self.state.set(BOOTS, &boots);
            intake.commit();
        }
        intake.ready();
        let (waiting, mut acknowledgements) = mpsc::channel(MOST_UNACKNOWLEDGED);
        let receiver = Receiver::new(&self.admission, &self.engine_id, boots, intake.clone(), &outgoing, waiting);
        let acknowledge = async {
            while let Some((receipt, sender, message)) = acknowledgements.recv().await {
                receipt.safe_soon().await;
                // A sender that gets no answer asks again.
                let _ = outgoing.send_to(&message, sender);
            }
        };
        Ok(tokio::join!(udp::serve(tokio::net::UdpSocket::from_std(socket)?, receiver, &intake), acknowledge).0?)
    }
}
