use std::net::IpAddr;
use std::num::NonZeroUsize;
use std::time::Instant;

use weir_api::prelude::*;
use weir_listening::udp::{self, Mailbox, UdpPort};
use weir_listening::{Place, sender_text};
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
    #[property(flatten)]
    port: UdpPort,
    #[property(flatten)]
    io: RecordIo,
    /// The most datagrams in a batch.
    #[property(default = "1000")]
    batch_size: NonZeroUsize,
    /// A batch ends when no datagram has come for this long.
    #[property(default = "50 ms")]
    poll_timeout: Duration,
}

struct Server {
    settings: ListenUdpRecord,
    place: Place,
    recoder: Recoder,
    dialect: Dialect,
}

impl Build for ListenUdpRecord {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        let (dialect, recoder) = (setup.dialect(), self.io.recoder(setup));
        let (place, is_slow) = (self.port.place(dialect)?, recoder.now(|reader, _| reader.is_slow()));
        Ok(weir_listening::task(Server { place, recoder, dialect, settings: self }, is_slow))
    }
}

impl Listener for Server {
    async fn listen(&mut self, intake: Intake) -> Result<()> {
        let socket = self.settings.port.bind(&self.place).await?;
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
        if let Err(error) = settings.port.check_size(datagram) {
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
