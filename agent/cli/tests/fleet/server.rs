//! A small server written from `docs/fleet-protocol.md`. Without TLS it is a plain C2 server.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair, PublicKeyData, date_time_ymd};
use serde_json::{Value, json};
use weir_c2::{EnrolRequest, Grant, Operation, Order, PublicKey, Release, RenewRequest, SigningKey, Token, routes};
use weir_net::rustls::{ServerConfig, ServerConnection, StreamOwned};
use weir_net::{ClientAuth, Identity, Tls, Trust};
use weir_rig::wait_until;

pub const DEVICE: &str = "pump";
const SECRET: &str = "open-sesame";

#[derive(Default)]
pub struct State {
    /// Offered until a heartbeat names its sequence number.
    pub release: Option<Value>,
    /// By id. Each is sent until it is acknowledged; one with a `payload` goes as an order.
    pub operations: BTreeMap<String, Value>,
    /// Answers the next heartbeat of a plain agent, as it is.
    pub reply: Option<String>,
    pub files: BTreeMap<String, Vec<u8>>,
    /// Statuses by path.
    pub refusals: BTreeMap<&'static str, u16>,
    pub wants_renewal: bool,
    pub issues_expired: bool,
    /// Answers at once, as if the hold had run out.
    pub is_hasty: bool,
    pub heartbeats: Vec<Value>,
    pub acknowledgements: Vec<Value>,
    /// The path of each request, when it came, and the bytes of its connection so far, in both directions.
    pub calls: Vec<(String, Instant, usize)>,
    device_key: Option<PublicKey>,
}

pub struct Server {
    pub url: String,
    pub key: SigningKey,
    authority: CertifiedIssuer<'static, KeyPair>,
    tls: Option<Arc<ServerConfig>>,
    state: Mutex<State>,
    changed: Condvar,
}

struct DeviceKey(PublicKey);

impl PublicKeyData for DeviceKey {
    fn der_bytes(&self) -> &[u8] {
        &self.0.0
    }

    fn algorithm(&self) -> &'static rcgen::SignatureAlgorithm {
        &rcgen::PKCS_ED25519
    }
}

fn certificate(name: &str) -> CertificateParams {
    let mut parameters = CertificateParams::new([name.to_owned()]).unwrap();
    parameters.distinguished_name.push(rcgen::DnType::CommonName, name);
    parameters.not_before = date_time_ymd(1970, 1, 1);
    parameters
}

impl Server {
    pub fn start(is_fleet: bool) -> Arc<Self> {
        let mut parameters = certificate("authority");
        parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let authority = CertifiedIssuer::self_signed(parameters, KeyPair::generate().unwrap()).unwrap();
        let key = KeyPair::generate().unwrap();
        let chain = certificate("127.0.0.1").signed_by(&key, &authority).unwrap().pem() + &authority.pem();
        let identity = Identity::from_pem(chain.as_bytes(), key.serialize_pem().as_bytes(), None).unwrap();
        let tls = Tls::new(Some(identity), Some(Trust::from_pem(authority.pem().as_bytes()).unwrap()));
        let tls = is_fleet.then(|| tls.server_config(ClientAuth::Want).unwrap());
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http{}://{}", if is_fleet { "s" } else { "" }, listener.local_addr().unwrap());
        let (state, changed) = Default::default();
        let server = Arc::new(Self { url, key: SigningKey::generate(), authority, tls, state, changed });
        let shared = Arc::clone(&server);
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let server = Arc::clone(&shared);
                thread::spawn(move || server.serve(stream));
            }
        });
        server
    }

    pub fn token(&self) -> String {
        Token::new(&self.url, self.authority.der(), SECRET).encode()
    }

    /// Whatever is changed through it takes effect when it is dropped.
    pub fn state(&self) -> MutexGuard<'_, State> {
        let state = self.state.lock();
        self.changed.notify_all();
        state
    }

    pub fn calls(&self, path: &str) -> Vec<(Instant, usize)> {
        self.state().calls.iter().filter(|call| call.0 == path).map(|call| (call.1, call.2)).collect()
    }

    /// Offers a signed release as it is, and waits for a report on it that is in none of the `passing` states.
    #[track_caller]
    pub fn offer(&self, signed: Value, passing: &[&str]) -> Value {
        let (sequence, mut state) = (signed["sequence"].clone(), self.state());
        state.release = Some(signed);
        state.heartbeats.clear();
        drop(state);
        self.report(|report| report["sequence"] == sequence && !passing.iter().any(|state| report["state"] == *state))
    }

    pub fn signed(&self, release: &Release) -> Value {
        json!(self.key.sign(release))
    }

    /// Returns the last word on it.
    #[track_caller]
    pub fn push(&self, release: &Release) -> Value {
        self.offer(self.signed(release), &["fetching", "probation"])
    }

    #[track_caller]
    pub fn report(&self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        self.heartbeat(|heartbeat| is_wanted(&heartbeat["weir"]["release"]))["weir"]["release"].take()
    }

    #[track_caller]
    pub fn heartbeat(&self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        let find = || self.state.lock().heartbeats.iter().rfind(|it| is_wanted(it)).cloned();
        wait_until("the heartbeat comes", || find().is_some());
        find().unwrap()
    }

    pub fn order(&self, sequence: u64, operation: Operation) -> Value {
        let id = operation.identifier.clone();
        self.ask(&id, json!(self.key.sign(&Order { device: DEVICE.to_owned(), sequence, operation })))
    }

    /// Returns the acknowledgement.
    #[track_caller]
    pub fn ask(&self, id: &str, operation: Value) -> Value {
        self.state().operations.insert(id.to_owned(), operation);
        self.acknowledgement(id)
    }

    #[track_caller]
    pub fn acknowledgement(&self, id: &str) -> Value {
        let find = || self.state.lock().acknowledgements.iter().position(|it| it["operationId"] == id);
        wait_until("the operation is acknowledged", || find().is_some());
        let index = find().unwrap();
        self.state().acknowledgements.remove(index)
    }

    fn serve(&self, socket: TcpStream) -> io::Result<()> {
        let socket = Counted(socket, 0);
        match &self.tls {
            Some(tls) => {
                let stream = StreamOwned::new(ServerConnection::new(tls.clone()).unwrap(), socket);
                self.converse(stream, |it| (it.conn.peer_certificates().is_some(), it.sock.1))
            }
            None => self.converse(socket, |it| (true, it.1)),
        }
    }

    fn converse<S: Read + Write>(&self, stream: S, inspect: impl Fn(&S) -> (bool, usize)) -> io::Result<()> {
        let mut stream = BufReader::new(stream);
        loop {
            let lines = stream.by_ref().lines().take_while(|line| !line.as_ref().is_ok_and(String::is_empty));
            let head: Vec<String> = lines.collect::<io::Result<_>>()?;
            let Some(path) = head.first().and_then(|line| line.split(' ').nth(1)) else { return Ok(()) };
            let header = |name| head.iter().find_map(|line| line.strip_prefix(name));
            let mut body = vec![0; header("Content-Length: ").map_or(0, |length| length.parse().unwrap())];
            stream.read_exact(&mut body)?;
            if header("Content-Encoding: ").is_some() {
                body = gunzip(&body);
            }
            let (is_known, bytes) = inspect(stream.get_ref());
            let (status, body) = self.answer(path, &body, is_known, bytes);
            let headers = match status {
                204 => String::new(),
                503 => "retry-after: 1\r\ncontent-length: 0\r\n".to_owned(),
                _ => format!("content-length: {}\r\n", body.len()),
            };
            let head = format!("HTTP/1.1 {status} No Content\r\ndate: Thu, 01 Jan 2026 00:00:00 GMT\r\n{headers}\r\n");
            stream.get_mut().write_all(&[head.as_bytes(), &body].concat())?;
        }
    }

    fn answer(&self, path: &str, body: &[u8], is_known: bool, bytes: usize) -> (u16, Vec<u8>) {
        let mut state = self.state.lock();
        state.calls.push((path.to_owned(), Instant::now(), bytes));
        let json = |value: Value| (200, value.to_string().into_bytes());
        match path {
            _ if state.refusals.contains_key(path) => (state.refusals[path], Vec::new()),
            routes::ENROL => {
                let request: EnrolRequest = serde_json::from_slice(body).unwrap();
                if request.verify().is_err() || request.secret != SECRET {
                    return (403, br#"{"error": "the token is unknown"}"#.to_vec());
                }
                state.device_key = Some(request.public_key);
                json(self.grant(&mut state))
            }
            routes::RENEW => {
                serde_json::from_slice::<RenewRequest>(body).unwrap().verify(&state.device_key.unwrap()).unwrap();
                json(self.grant(&mut state))
            }
            _ if !is_known => (401, Vec::new()),
            routes::HEARTBEAT => self.hold(state, serde_json::from_slice(body).unwrap()),
            routes::ACKNOWLEDGE => {
                let acknowledgement: Value = serde_json::from_slice(body).unwrap();
                state.operations.remove(acknowledgement["operationId"].as_str().unwrap());
                state.acknowledgements.push(acknowledgement);
                (204, Vec::new())
            }
            _ if body.is_empty() => state.files.get(path).map_or((404, Vec::new()), |file| (200, file.clone())),
            _ => (204, state.files.insert(path.to_owned(), body.to_vec()).map(|_| Vec::new()).unwrap_or_default()),
        }
    }

    fn grant(&self, state: &mut State) -> Value {
        let mut parameters = certificate(DEVICE);
        if std::mem::take(&mut state.issues_expired) {
            parameters.not_after = date_time_ymd(2001, 1, 1);
        }
        state.wants_renewal = false;
        let certificate = parameters.signed_by(&DeviceKey(state.device_key.unwrap()), &self.authority).unwrap().pem();
        json!(Grant { device: DEVICE.to_owned(), certificate, signing_key: self.key.public_key() })
    }

    fn hold(&self, mut state: MutexGuard<State>, heartbeat: Value) -> (u16, Vec<u8>) {
        let (reported, hold) = (heartbeat["weir"]["release"]["sequence"].clone(), heartbeat["weir"]["hold"].as_u64());
        let deadline = Instant::now() + Duration::from_secs(hold.unwrap_or(weir_c2::DEFAULT_HOLD.into()));
        state.heartbeats.push(heartbeat);
        loop {
            if let Some(reply) = state.reply.take() {
                return (200, reply.into_bytes());
            }
            let release = state.release.as_ref().filter(|release| release["sequence"] != reported);
            let (orders, plain): (Vec<_>, Vec<_>) = state.operations.values().partition(|it| it["payload"].is_string());
            if release.is_some() || !state.operations.is_empty() || state.wants_renewal {
                let directions = json!({"release": release, "orders": orders, "renew": state.wants_renewal});
                return (200, json!({"requestedOperations": plain, "weir": directions}).to_string().into_bytes());
            }
            if self.tls.is_none() || state.is_hasty || self.changed.wait_until(&mut state, deadline).timed_out() {
                return (204, Vec::new());
            }
        }
    }
}

pub fn gunzip(bytes: &[u8]) -> Vec<u8> {
    let mut plain = Vec::new();
    flate2::read::GzDecoder::new(bytes).read_to_end(&mut plain).unwrap();
    plain
}

struct Counted(TcpStream, usize);

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|length| self.1 += length)
    }
}

impl Write for Counted {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).inspect(|length| self.1 += length)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
