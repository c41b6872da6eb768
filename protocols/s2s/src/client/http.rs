//! The client's side of the HTTP transport.

use std::cell::Cell;
use std::io::{self, BufRead, BufReader, Read};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::Value;
use weir_http::Method;
use weir_http::client::{self, Body, Cancel, Request, Response};

use super::peers::Address;
use super::{Keeper, Settings};
use crate::beside::beside;
use crate::decode::read_packets;
use crate::encode::{Encoder, Sent};
use crate::wire::{BadChecksum, Code, Delivery, Framing};
use crate::{BUFFER_SIZE, Packets, invalid, rest};

const LARGEST_REPLY: u64 = 1024 * 1024;

pub struct Api {
    main: Caller,
    /// Extends a transaction while `main` is busy with its data.
    side: Caller,
    cancels: [Cancel; 2],
}

struct Transaction {
    url: String,
    time_to_live: Duration,
}

impl Api {
    pub fn new(settings: &Arc<Settings>) -> Self {
        let [main, side] = [(); 2].map(|()| Caller::new(settings));
        Self { cancels: [&main, &side].map(|caller| caller.client.lock().canceller()), main, side }
    }

    pub async fn get(&self, url: String) -> io::Result<Value> {
        self.main.ask(Method::GET, url).await.map(|(_, reply)| reply)
    }

    pub async fn send(&self, peer: &Address, port: &str, packets: Arc<dyn Packets>) -> io::Result<Delivery> {
        let transaction = self.begin(peer, "input", port).await?;
        let (caller, url) = (self.main.clone(), format!("{}/flow-files", transaction.url));
        let upload = beside(move |_| {
            let upload = Upload { packets: &*packets, settings: &caller.settings, sent: Cell::default() };
            let checksum = caller.call(Method::POST, &url, "text/plain", Some(&upload))?.read_up_to(64)?;
            let sent = upload.sent.get();
            io::Result::Ok((sent.count, checksum.trim_ascii() == sent.checksum.to_string().as_bytes()))
        });
        let (count, is_intact) = self.extending(&transaction, upload).await?;
        if !is_intact {
            self.end(&transaction, Code::BAD_CHECKSUM, "").await?;
            return Err(Code::BAD_CHECKSUM.refusal(""));
        }
        let code = self.end(&transaction, Code::CONFIRM, "").await?;
        Ok(Delivery { count, is_full: code.is_full_after_delivery("")? })
    }

    /// One request both checks the checksum and drops the peer's copies, so the packets are set aside before it.
    pub async fn receive(&self, peer: &Address, port: &str, keeper: &impl Keeper) -> io::Result<bool> {
        let mut inbox = keeper.inbox();
        let transaction = self.begin(peer, "output", port).await?;
        let (caller, url) = (self.main.clone(), format!("{}/flow-files", transaction.url));
        let download = beside(move |_| {
            let response = caller.call(Method::GET, &url, "application/octet-stream", None)?;
            let has_data = response.status == 202;
            let mut body = BufReader::with_capacity(BUFFER_SIZE, response);
            if body.fill_buf()?.is_empty() || !has_data {
                return Ok(None);
            }
            read_packets(&mut body, framing(&caller.settings), &mut inbox).map(|checksum| Some((inbox, checksum)))
        });
        let Some((inbox, checksum)) = self.extending(&transaction, download).await? else { return Ok(false) };
        let aside = self.extending(&transaction, keeper.set_aside(inbox, peer, port)).await?;
        let verdict = self.end(&transaction, Code::CONFIRM, &format!("&checksum={checksum}")).await;
        let verdict = verdict.and_then(|code| match code {
            Code::CONFIRM | Code::FINISHED => Ok(true),
            other => Err(other.refusal("")),
        });
        let cause = verdict.as_ref().err().and_then(io::Error::get_ref);
        keeper.settle(aside, cause.is_some_and(|cause| cause.is::<BadChecksum>())).await?;
        verdict
    }

    async fn begin(&self, peer: &Address, kind: &str, port: &str) -> io::Result<Transaction> {
        let scheme = if peer.is_secure { "https" } else { "http" };
        let all = format!("{scheme}://{peer}/nifi-api/data-transfer/{kind}-ports/{port}/transactions");
        let (Response { headers, .. }, _) = self.main.ask(Method::POST, all.clone()).await?;
        // Only the id is taken, so that the data goes to this peer whatever a proxy has made of the location.
        let id = headers.get("Location").and_then(|location| location.rsplit('/').next()).filter(|id| rest::is_id(id));
        let id = id.ok_or_else(|| invalid("the reply names no transaction"))?;
        let seconds = headers.get(rest::TIME_TO_LIVE).and_then(|seconds| seconds.parse().ok()).unwrap_or(30);
        Ok(Transaction { url: format!("{all}/{id}"), time_to_live: Duration::from_secs(seconds.clamp(1, 3600)) })
    }

    async fn end(&self, transaction: &Transaction, code: Code, query: &str) -> io::Result<Code> {
        let url = format!("{}?responseCode={}{query}", transaction.url, code.0);
        let (_, reply) = self.main.ask(Method::DELETE, url).await?;
        code_in(&reply).ok_or_else(|| invalid("the reply has no response code"))
    }

    async fn extending<T>(&self, transaction: &Transaction, work: impl Future<Output = T>) -> T {
        let extend = async {
            loop {
                tokio::time::sleep(transaction.time_to_live / 3).await;
                if let Err(error) = self.side.ask(Method::PUT, transaction.url.clone()).await {
                    log::debug!("cannot extend a transaction: {error}");
                }
            }
        };
        tokio::select! {
            outcome = work => outcome,
            never = extend => never,
        }
    }
}

impl Drop for Api {
    fn drop(&mut self) {
        self.cancels.iter().for_each(Cancel::cancel);
    }
}

#[derive(Clone)]
struct Caller {
    client: Arc<Mutex<client::Client>>,
    settings: Arc<Settings>,
}

impl Caller {
    fn new(settings: &Arc<Settings>) -> Self {
        let client = client::Client::new(client::Settings {
            tls: settings.tls.clone(),
            proxy: settings.proxy.clone(),
            interface: settings.interface.clone(),
            connect_timeout: settings.timeout,
            read_timeout: settings.timeout,
            write_timeout: settings.timeout,
            follow_redirects: false,
            ..Default::default()
        });
        Self { client: Arc::new(Mutex::new(client)), settings: Arc::clone(settings) }
    }

    async fn ask(&self, method: Method, url: String) -> io::Result<(Response, Value)> {
        let caller = self.clone();
        beside(move |_| {
            let mut response = caller.call(method, &url, rest::JSON, None)?;
            let reply = serde_json::from_slice(&response.read_up_to(LARGEST_REPLY)?).unwrap_or_default();
            Ok((response, reply))
        })
        .await
    }

    /// Any status but success is an error.
    fn call(&self, method: Method, url: &str, accept: &str, upload: Option<&Upload>) -> io::Result<Response> {
        let mut request = Request::new(method, url.parse().map_err(io::Error::other)?);
        self.settings.wishes().for_each(|(_, header, value)| request.headers.add(header, value));
        request.headers.add(rest::VERSION, "1");
        request.headers.add("Accept", accept);
        request.headers.add("Accept-Encoding", "identity");
        if let Some(upload) = upload {
            request.headers.add("Content-Type", "application/octet-stream");
            request.body = Some(upload);
            request.chunked = true;
        } else if [Method::POST, Method::PUT].contains(&request.method) {
            request.body = Some(&"");
        }
        let mut response = self.client.lock().send(request).map_err(io::Error::other)?;
        if response.is_success() {
            return Ok(response);
        }
        let body = response.read_up_to(4096).unwrap_or_default();
        let reply: Value = serde_json::from_slice(&body).unwrap_or_default();
        Err(match code_in(&reply) {
            Some(code) => code.refusal(reply["message"].as_str().unwrap_or_default()),
            None => {
                let start: String = String::from_utf8_lossy(&body).chars().take(200).collect();
                io::Error::other(format!("the server answered {} {start:?}", response.status))
            }
        })
    }
}

fn code_in(reply: &Value) -> Option<Code> {
    reply["responseCode"].as_u64()?.try_into().ok().map(Code)
}

fn framing(settings: &Settings) -> Framing {
    Framing { compressed: settings.compressed, has_codes: false }
}

struct Upload<'a> {
    packets: &'a dyn Packets,
    settings: &'a Settings,
    /// What the latest reading of the body came to.
    sent: Cell<Sent>,
}

impl Body for Upload<'_> {
    /// Unknown, and not needed for a body in chunks.
    fn size(&self) -> u64 {
        u64::MAX
    }

    fn open(&self) -> io::Result<Box<dyn Read + '_>> {
        Ok(Box::new(Noting(Encoder::new(self.packets, framing(self.settings), self.settings.limits), &self.sent)))
    }
}

struct Noting<'a>(Encoder<'a>, &'a Cell<Sent>);

impl Read for Noting<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|_| self.1.set(self.0.sent()))
    }
}
