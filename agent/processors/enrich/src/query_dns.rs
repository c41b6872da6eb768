use std::io;
use std::net::IpAddr;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::timeout;
use weir_api::prelude::*;
use weir_api::{Property, ValueInfo, policy};
use weir_net::Questioner;

use crate::dns::{Answer, Question, RecordType};
use crate::parser::{Parser, ParserProperties, write_groups};

const PORT: u16 = 53;
const SYSTEM_SERVERS: &str = "/etc/resolv.conf";

/// Looks a name up in DNS, and writes the records as attributes.
///
/// Servers are asked in turn over UDP, and over TCP if the answer is long. Nothing is cached. While no server answers,
/// the item waits. One for which every server reports a fault, while others get answers, is set aside and retried
/// alone.
///
/// Unlike in NiFi, the parser `RegEx` writes its last group too, a value that cannot be a name takes `not found`, and
/// for `PTR` the value may be an IP address.
///
/// Tested against dnsmasq.
#[derive(Processor)]
#[processor(name = "QueryDNS")]
#[route(found, "The name has records of the type.")]
#[route(not_found, "It has none.", name = "not found")]
#[writes("enrich.dns.record*.group*", "Each group of each record, both counted from 0.")]
#[inert("Key lookup group (multiline / batch)", "names are looked up one by one", alias = "KEY_GROUP")]
pub struct QueryDns {
    /// The name to look up.
    #[property(name = "Lookup value", alias = "QUERY_INPUT")]
    name: Expr,
    /// The type of the records.
    #[property(name = "DNS Query Type", default = "TXT")]
    kind: RecordType,
    #[property(flatten)]
    parser: ParserProperties,
    /// Each as `host` or `host:port`. Unset, they are those of `/etc/resolv.conf`.
    #[property(name = "DNS Servers", alias = "DNS_SERVER")]
    servers: Vec<Server>,
    /// How long a server has in the first round. It doubles in each further round.
    #[property(name = "DNS Query Timeout", alias = "DNS_TIMEOUT", default = "1500 ms")]
    timeout: Duration,
    /// The number of rounds, from 1 to 10, before the look-up counts as failed.
    #[property(name = "DNS Query Retries", alias = "DNS_RETRIES", default = "1")]
    rounds: u8,
}

#[derive(Clone)]
struct Server(String, u16);

impl Property for Server {
    const INFO: ValueInfo = String::INFO;

    fn parse(text: &str) -> Result<Self, String> {
        match text.rsplit_once(':').filter(|_| text.parse::<IpAddr>().is_err() && !text.ends_with(']')) {
            Some((host, port)) => Ok(Self(host.to_owned(), u16::parse(port)?)),
            None => Ok(Self(text.to_owned(), PORT)),
        }
    }
}

impl Build for QueryDns {
    fn build(self, _: &mut Setup<'_>) -> Result<Task> {
        if self.timeout.is_zero() {
            return Err(Error::property("DNS Query Timeout", "it must be more than zero"));
        }
        if self.rounds > 10 {
            return Err(Error::property("DNS Query Retries", "it must be at most 10"));
        }
        Ok(Task::sink(Resolver { parser: self.parser.build(false)?, settings: self }))
    }
}

struct Resolver {
    settings: QueryDns,
    parser: Parser,
}

impl Sink for Resolver {
    type Link = ();

    async fn connect(&mut self) -> Result<()> {
        Ok(())
    }

    async fn deliver(&mut self, (): &mut (), batch: &Batch) -> Result<()> {
        let servers = if self.settings.servers.is_empty() { &system_servers()? } else { &self.settings.servers };
        while let Some(mut item) = batch.next() {
            match self.enrich(&mut item, servers).await {
                Ok(route) => batch.delivered(item, route),
                Err(error) => batch.failed(item, error),
            }
        }
        Ok(())
    }
}

impl Resolver {
    async fn enrich(&self, item: &mut Item, servers: &[Server]) -> Result<Route> {
        let QueryDns { name, kind, .. } = &self.settings;
        let name = name.text(item)?.trim().to_owned();
        let name = name.parse().ok().filter(|_| matches!(kind, RecordType::Ptr)).map_or(name, reverse_name);
        let id = getrandom::u32().or_unavailable("no random numbers")? as u16;
        let Some(question) = Question::new(id, &name, *kind) else { return Ok(QueryDns::NOT_FOUND) };
        let records = self.resolve(&question, servers).await?;
        for (number, record) in records.iter().enumerate() {
            write_groups(item, "dns", number, &self.parser.groups(record)?);
        }
        Ok(if records.is_empty() { QueryDns::NOT_FOUND } else { QueryDns::FOUND })
    }

    async fn resolve(&self, question: &Question, servers: &[Server]) -> Result<Vec<String>> {
        let mut failure = Error::unavailable("no DNS server is known");
        for round in 0..self.settings.rounds.max(1) {
            for server in servers {
                failure = match ask(server, question, self.settings.timeout.saturating_mul(1 << round)).await {
                    Ok(Answer::Records(records)) => return Ok(records),
                    Ok(Answer::Fault(2)) => Error::refused(format_args!("{} answered SERVFAIL", server.0)),
                    Ok(Answer::Fault(5)) => Error::refused(format_args!("{} answered REFUSED", server.0)),
                    Ok(Answer::Fault(code)) => Error::refused(format_args!("{} answered with code {code}", server.0)),
                    Ok(Answer::Truncated) => Error::refused(format_args!("{} cut its answer short", server.0)),
                    // A resolver is also silent about one name whose own servers are.
                    Err(error) if error.kind() == io::ErrorKind::TimedOut => Error::refused(error),
                    Err(error) => Error::unavailable(error),
                };
            }
        }
        Err(failure)
    }
}

/// Each question has a socket of its own, so that its port is as hard to guess as its id.
async fn ask(Server(host, port): &Server, question: &Question, limit: Duration) -> io::Result<Answer> {
    let mut socket = Questioner::open(host, *port, limit).await?;
    let answer = socket.ask(&question.bytes, limit, |message| question.read_answer(message)).await?;
    if !matches!(answer, Answer::Truncated) {
        return Ok(answer);
    }
    let mut stream = weir_net::connect(host, *port, None, None, limit).await?;
    let exchange = async {
        stream.write_all(&[&(question.bytes.len() as u16).to_be_bytes()[..], &question.bytes].concat()).await?;
        let mut message = vec![0; stream.read_u16().await?.into()];
        stream.read_exact(&mut message).await?;
        question.read_answer(&message).ok_or_else(|| io::Error::other("the DNS answer is malformed"))
    };
    timeout(limit, exchange).await?
}

fn system_servers() -> Result<Vec<Server>> {
    let text = policy::read_to_string(SYSTEM_SERVERS).or_unavailable("cannot read /etc/resolv.conf")?;
    let addresses = text.lines().filter_map(|line| line.strip_prefix("nameserver")?.split_whitespace().next());
    Ok(addresses.map(|address| Server(address.to_owned(), PORT)).collect())
}

fn reverse_name(address: IpAddr) -> String {
    match address {
        IpAddr::V4(v4) => v4.octets().iter().rev().map(|byte| format!("{byte}.")).collect::<String>() + "in-addr.arpa",
        IpAddr::V6(v6) => {
            let digits = format!("{:032x}", v6.to_bits());
            digits.chars().rev().flat_map(|digit| [digit, '.']).collect::<String>() + "ip6.arpa"
        }
    }
}
