use std::net::{IpAddr, SocketAddr};
use std::num::NonZeroUsize;
use std::time::Instant;

use weir_api::prelude::*;
use weir_listening::udp::{self, Mailbox};
use weir_listening::{Binding, Place, sender_text, socket_buffer};
use weir_record::{Joining, Recoder, RecordIo};

/// What waits is not yet safe, so a steady trickle must not keep it waiting, nor a flood take much memory.
const LONGEST_WAIT: Duration = Duration::from_secs(1);
const MOST_BYTES: usize = 1024 * 1024;
const MOST_SENDERS: usize = 64;

/// Reads each UDP datagram as records, and joins those of one sender into an item.
///
/// A batch also ends after a second, with a megabyte in memory, or with 64 senders. UDP has no acknowledgements: a crash can
/// lose the last seconds, and what is sent while the store is full is lost.
#[derive(Processor)]
#[processor(name = "ListenUDPRecord", input = forbidden, serial)]
#[route(success, "The records of one sender.")]
#[route(parse_failure, "A datagram that is too large, cannot be read or has no record.", name = "parse.failure", role = failure)]
#[writes("udp.sender", "The sender's IP address; in a flow from NiFi, after a slash.")]
#[writes("udp.port", "The port that received the datagrams.")]
#[writes("record.count", "The number of records.")]
#[writes("mime.type", "The writer's media type.")]
#[inert("Max Size of Message Queue", "nothing is dropped from a queue", unless = "10000")]
#[inert("Character Set", "the reader decodes the datagrams", unless = "UTF-8")]
pub struct ListenUdpRecord {
    /// The port.
    #[property(alias = "Listening Port", expand)]
    port: u16,
    #[property(flatten)]
    binding: Binding,
    #[property(flatten)]
    io: RecordIo,
    /// The most datagrams in a batch.
    #[property(default = "1000")]
    batch_size: NonZeroUsize,
    /// A batch ends when no datagram has come for this long.
    #[property(default = "50 ms")]
    poll_timeout: Duration,
    /// The largest datagram.
    #[property(default = "65507 B")]
    receive_buffer_size: Size,
    /// The kernel's buffer for the socket, within `net.core.rmem_max`.
    #[property(name = "Max Size of Socket Buffer", default = "1 MB", native_default = "4 MB")]
    socket_buffer: Size,
    /// Takes only datagrams from this host and `Sending Host Port`.
    #[property(expand)]
    sending_host: Option<String>,
    /// The port that they must come from.
    #[property(expand)]
    sending_host_port: Option<u16>,
}

struct Server {
    settings: ListenUdpRecord,
    place: Place,
    recoder: Recoder,
    dialect: Dialect,
}

impl Build for ListenUdpRecord {
    fn build(mut self, setup: &mut Setup<'_>) -> Result<Task> {
        self.sending_host.take_if(|host| host.is_empty());
        if self.sending_host.is_some() != self.sending_host_port.is_some() {
            return Err(Error::property("Sending Host", "give both Sending Host and Sending Host Port, or neither"));
        }
        let (dialect, recoder) = (setup.dialect(), self.io.recoder(setup));
        Ok(Task::listener(Server { place: self.binding.place(dialect)?, recoder, dialect, settings: self }))
    }
}

impl Listener for Server {
    async fn listen(&mut self, intake: Intake) -> Result<()> {
        let settings = &self.settings;
        let socket =
            udp::bind(SocketAddr::new(self.place.address()?, settings.port), socket_buffer(settings.socket_buffer))?;
        if let Some((host, port)) = settings.sending_host.as_deref().zip(settings.sending_host_port) {
            socket.connect((host, port)).await.or_unavailable(format_args!("cannot listen to {host}"))?;
        }
        intake.ready();
        let (port, now) = (socket.local_addr()?.port().to_string(), Instant::now());
        let (senders, count, memory) = Default::default();
        let batch = Gathered { server: self, intake: intake.clone(), port, senders, count, memory, first: now };
        Ok(udp::serve(socket, batch, &intake).await?)
    }
}

struct Gathered<'a> {
    server: &'a Server,
    intake: Intake,
    port: String,
    senders: Vec<(IpAddr, Attributes, Vec<Item>)>,
    count: usize,
    memory: usize,
    first: Instant,
}

impl Mailbox for Gathered<'_> {
    fn take(&mut self, sender: IpAddr, datagram: &[u8]) {
        let Server { settings, dialect, .. } = self.server;
        let index = self.senders.iter().position(|(known, ..)| *known == sender).unwrap_or_else(|| {
            let text = sender_text(sender.to_canonical(), *dialect);
            let attributes = [("udp.sender", &*text), ("udp.port", &self.port)];
            self.senders.push((sender, Attributes::from_iter(attributes), Vec::new()));
            self.senders.len() - 1
        });
        let (_, attributes, messages) = &mut self.senders[index];
        let mut item = Item::from_bytes(datagram);
        item.set_all(attributes);
        if self.count == 0 {
            self.first = Instant::now();
        }
        self.count += 1;
        self.memory += item.footprint();
        if item.len() > settings.receive_buffer_size.0 {
            let error = Error::invalid("the datagram is larger than the Receive Buffer Size");
            self.intake.reject(item, error.via(ListenUdpRecord::PARSE_FAILURE));
        } else {
            messages.push(item);
        }
        if self.count == settings.batch_size.get() || self.memory >= MOST_BYTES || self.senders.len() == MOST_SENDERS {
            self.flush();
        }
    }

    fn end_burst(&mut self) -> Option<Instant> {
        let timeout = self.server.settings.poll_timeout.min(LONGEST_WAIT);
        (self.count > 0).then(|| (Instant::now() + timeout).min(self.first + LONGEST_WAIT))
    }

    fn flush(&mut self) {
        for (_, attributes, messages) in self.senders.drain(..) {
            let (mut head, joining) = (Item::new(), Joining { needs_records: true, ..Joining::PLAIN });
            head.set_all(&attributes);
            let joined = self.server.recoder.now(|reader, writer| joining.join(reader, writer, messages, head));
            joined.hand_over(ListenUdpRecord::SUCCESS, ListenUdpRecord::PARSE_FAILURE, &mut self.intake);
        }
        (self.count, self.memory) = (0, 0);
        if !self.intake.is_empty() {
            self.intake.commit();
        }
    }
}
