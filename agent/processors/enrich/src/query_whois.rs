use std::num::NonZeroUsize;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::timeout;
use weir_api::prelude::*;

use crate::parser::{Parser, ParserProperties, write_groups};

const LONGEST_ANSWER: usize = 1024 * 1024;
const LONGEST_VALUE: usize = 1024;
const KEY_GROUP: &str = "Key lookup group (multiline / batch)";

/// Asks a Whois server about a value, or about many at once, and writes the answer as attributes.
///
/// An answer may have 1 MiB. While the server cannot be reached or closes without a word, the items wait; NiFi takes
/// such an empty answer for `not found`. A value that is empty, has a control character or is over 1,024 bytes long
/// takes `not found` without being sent. Unlike in NiFi, the parser `RegEx` always writes its last group too, and
/// spaces around a key do not count.
///
/// Tested against a fake written from RFC 3912.
#[derive(Processor)]
#[route(found, "The answer has groups for the value.")]
#[route(not_found, "It has none.", name = "not found")]
#[writes("enrich.whois.record0.group*", "Each group, counted from 0.")]
pub struct QueryWhois {
    /// What to ask about.
    #[property(name = "Lookup value", alias = "QUERY_INPUT")]
    value: Expr,
    /// Words to put before the values, such as `origin`.
    #[property]
    whois_query_type: Option<String>,
    /// The server's name or address.
    #[property]
    whois_server: String,
    /// Its port.
    #[property(default = "43")]
    whois_server_port: u16,
    /// The time for connecting, and how long the server may be silent. The whole answer may take twenty times as long.
    #[property(name = "Whois Query Timeout", alias = "WHOIS_TIMEOUT", default = "1500 ms")]
    timeout: Duration,
    #[property(flatten)]
    parser: ParserProperties,
    /// The most values in one query. More than 1 needs a parser and a key group.
    #[property(default = "25", native_default = "1")]
    batch_size: NonZeroUsize,
    /// How a query is framed.
    #[property(default = "None")]
    bulk_protocol: Bulk,
    /// The group that repeats the value in each row of an answer about many. `Split` counts it from 1.
    #[property(name = "Key lookup group (multiline / batch)", alias = "KEY_GROUP")]
    key_group: Option<usize>,
}

#[derive(Choice, Clone, Copy, PartialEq)]
enum Bulk {
    /// Between a line `begin` and a line `end`.
    #[choice(name = "Begin/End")]
    BeginEnd,
    /// Not at all.
    #[choice(name = "None")]
    Bare,
}

impl Build for QueryWhois {
    fn build(self, _: &mut Setup<'_>) -> Result<Task> {
        if self.timeout.is_zero() {
            return Err(Error::property("Whois Query Timeout", "it must be more than zero"));
        }
        let is_bulk = self.batch_size.get() > 1;
        let parser = self.parser.build(is_bulk)?;
        let key = match (&parser, self.key_group) {
            _ if !is_bulk => None,
            (Parser::Split(_), Some(group @ 1..)) => Some(group - 1),
            (Parser::Pattern(pattern), Some(group)) if group < pattern.group_names().len() => Some(group),
            _ => return Err(Error::property(KEY_GROUP, "a batch needs a parser, and one of its groups as the key")),
        };
        Ok(Task::sink(Asker { settings: self, parser, key }))
    }
}

struct Asker {
    settings: QueryWhois,
    parser: Parser,
    /// Absent if values are sent one by one.
    key: Option<usize>,
}

impl Sink for Asker {
    type Link = ();

    async fn connect(&mut self) -> Result<()> {
        Ok(())
    }

    async fn deliver(&mut self, (): &mut (), batch: &Batch) -> Result<()> {
        loop {
            let mut asked = Vec::new();
            while asked.len() < self.settings.batch_size.get()
                && let Some(item) = batch.next()
            {
                match self.settings.value.text(&item).map(|value| value.trim().to_owned()) {
                    Ok(value) if is_askable(&value) => asked.push((value, item)),
                    Ok(_) => batch.delivered(item, QueryWhois::NOT_FOUND),
                    Err(error) => batch.failed(item, error),
                }
            }
            if asked.is_empty() {
                return Ok(());
            }
            if let Err(error) = self.enrich(&mut asked, batch).await {
                batch.failed(asked.swap_remove(0).1, error);
                return Ok(());
            }
        }
    }
}

fn is_askable(value: &str) -> bool {
    (1..=LONGEST_VALUE).contains(&value.len()) && !value.contains(char::is_control)
}

impl Asker {
    /// After an error no item has a verdict.
    async fn enrich(&self, asked: &mut Vec<(String, Item)>, batch: &Batch) -> Result<()> {
        let answer = self.ask(&self.query(asked)).await?;
        let answer = String::from_utf8_lossy(&answer);
        let rows = if self.key.is_some() { self.parser.rows(&answer)? } else { vec![self.parser.groups(&answer)?] };
        for (value, mut item) in asked.drain(..) {
            let row = rows.iter().rfind(|row| match self.key {
                Some(key) => row.get(key).copied().flatten().is_some_and(|key| key.trim() == value),
                None => !row.is_empty(),
            });
            row.inspect(|groups| write_groups(&mut item, "whois", 0, groups));
            batch.delivered(item, if row.is_some() { QueryWhois::FOUND } else { QueryWhois::NOT_FOUND });
        }
        Ok(())
    }

    fn query(&self, asked: &[(String, Item)]) -> String {
        let words = self.settings.whois_query_type.as_deref().unwrap_or_default().trim();
        let values: String = asked.iter().flat_map(|(value, _)| [value, "\r\n"]).collect();
        match self.settings.bulk_protocol {
            Bulk::BeginEnd => format!("{}\r\n{values}end\r\n", format!("begin {words}").trim_end()),
            Bulk::Bare => format!("{words} {values}").trim_start().to_owned(),
        }
    }

    async fn ask(&self, query: &str) -> Result<Vec<u8>> {
        let QueryWhois { whois_server: host, whois_server_port: port, timeout: limit, .. } = &self.settings;
        let mut stream = weir_net::connect(host, *port, None, None, *limit).await.map_err(Error::unavailable)?;
        let mut answer = Vec::new();
        let exchange = async {
            stream.write_all(query.as_bytes()).await?;
            while answer.len() <= LONGEST_ANSWER && timeout(*limit, stream.read_buf(&mut answer)).await?? > 0 {}
            std::io::Result::Ok(())
        };
        let outcome = timeout(limit.saturating_mul(20), exchange).await.unwrap_or_else(|late| Err(late.into()));
        outcome.map_err(|error| Error::refused(error).context(format_args!("no answer from {host}")))?;
        match answer.len() {
            0 => Err(Error::refused(format_args!("{host} closed the connection without an answer"))),
            1..=LONGEST_ANSWER => Ok(answer),
            _ => Err(Error::invalid("the answer is larger than 1 MiB")),
        }
    }
}
