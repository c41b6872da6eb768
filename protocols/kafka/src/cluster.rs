//! Finding brokers, and keeping connections to them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::connection::{Api, Connection};
use crate::{Access, Address, Code, Error, Put, Reader, Result};

const METADATA: Api = Api(3, 4);
const FIND_COORDINATOR: Api = Api(10, 1);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Partition {
    pub topic: String,
    pub index: i32,
}

impl Partition {
    pub fn new(topic: &str, index: i32) -> Self {
        Self { topic: topic.to_owned(), index }
    }
}

impl std::fmt::Display for Partition {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "partition {} of `{}`", self.index, self.topic)
    }
}

/// The next offset to read in each partition.
pub type Offsets = BTreeMap<Partition, i64>;

/// The leader of each partition of a topic, if it has one.
pub type Leaders = Vec<Option<Address>>;

/// Paces the attempts at something that may soon succeed.
pub struct Retries {
    deadline: Instant,
    pause: Duration,
    has_reconnected: bool,
}

impl Retries {
    pub fn new(patience: Duration) -> Self {
        Self { deadline: Instant::now() + patience, pause: Duration::from_millis(10), has_reconnected: false }
    }

    /// Pauses, or returns the error if another attempt is of no use. An outage is the caller's to wait out.
    pub async fn after(&mut self, error: Error) -> Result<()> {
        let is_worthwhile = match error.code {
            Code::NETWORK_EXCEPTION => !std::mem::replace(&mut self.has_reconnected, true),
            code => code.is_passing() && Instant::now() < self.deadline,
        };
        if !is_worthwhile {
            return Err(error);
        }
        tokio::time::sleep(self.pause).await;
        self.pause = (self.pause * 2).min(Duration::from_millis(500));
        Ok(())
    }
}

/// Every method is safe to cancel: a connection is out of the pool while it is in use.
pub struct Cluster {
    pub(crate) access: Arc<Access>,
    idle: Vec<Connection>,
    /// The brokers of the latest metadata, which serve if the configured ones are down.
    known: Vec<Address>,
}

impl Cluster {
    pub fn new(access: Arc<Access>) -> Self {
        Self { access, idle: Vec::new(), known: Vec::new() }
    }

    pub(crate) fn take_idle(&mut self, address: &Address) -> Option<Connection> {
        self.idle.retain_mut(|connection| !connection.has_ended());
        self.idle.iter().position(|connection| connection.address == *address).map(|index| self.idle.remove(index))
    }

    pub(crate) async fn take(&mut self, address: &Address) -> Result<Connection> {
        match self.take_idle(address) {
            Some(connection) => Ok(connection),
            None => Connection::open(&self.access, address).await,
        }
    }

    pub(crate) fn keep(&mut self, connection: Connection) {
        self.idle.push(connection);
    }

    pub(crate) async fn call(&mut self, address: &Address, api: Api, body: &[u8], wait: Duration) -> Result<Vec<u8>> {
        let mut connection = self.take(address).await?;
        let answer = connection.call_slow(api, body, wait).await?;
        self.keep(connection);
        Ok(answer)
    }

    pub(crate) async fn call_any(&mut self, api: Api, body: &[u8]) -> Result<Vec<u8>> {
        let connected = self.idle.iter().map(|connection| &connection.address);
        let mut candidates: Vec<Address> = Vec::new();
        for address in connected.chain(&self.access.brokers).chain(&self.known) {
            if !candidates.contains(address) {
                candidates.push(address.clone());
            }
        }
        let mut first_fault = None;
        for address in candidates {
            match self.call(&address, api, body, Duration::ZERO).await {
                Ok(answer) => return Ok(answer),
                Err(error) => first_fault = first_fault.or(Some(error)),
            }
        }
        Err(first_fault.unwrap_or_else(|| Error::other("no broker is given")))
    }

    /// Describes these topics, or without any list all that are not Kafka's own. With `creates`, a broker that is set
    /// to do so creates those that are missing.
    pub async fn topics(
        &mut self,
        names: Option<&[String]>,
        creates: bool,
    ) -> Result<BTreeMap<String, Result<Leaders>>> {
        let mut request = Vec::new();
        request.i32(names.map_or(-1, |names| names.len() as i32));
        for name in names.unwrap_or_default() {
            request.string(name);
        }
        let answer = self.call_any(METADATA, request.i8(creates.into())).await?;
        let mut answer = Reader(&answer);
        let _throttle = answer.i32()?;
        let brokers = answer.list(|it| Ok((it.i32()?, Address::read(it)?, it.string()?)))?;
        let (_cluster, _controller) = (answer.string()?, answer.i32()?);
        let mut topics = BTreeMap::new();
        for _ in 0..answer.count()? {
            let (code, name, is_internal) = (answer.code()?, answer.string()?, answer.take(1)? != [0]);
            let mut partitions = answer.list(|it| {
                let (_code, index, leader) = (it.code()?, it.i32()?, it.i32()?);
                let (_replicas, _in_sync) = (it.list(Reader::i32)?, it.list(Reader::i32)?);
                Ok((index, brokers.iter().find(|(id, ..)| *id == leader).map(|(_, address, _)| address.clone())))
            })?;
            partitions.sort();
            let code = if code == Code::NONE && partitions.is_empty() { Code::LEADER_NOT_AVAILABLE } else { code };
            let leaders = code.check().map(|()| partitions.into_iter().map(|(_, leader)| leader).collect());
            if names.is_some() || !is_internal {
                topics.insert(name.to_owned(), leaders.map_err(|error| error.about(format_args!("topic `{name}`"))));
            }
        }
        self.known = brokers.into_iter().map(|(_, address, _)| address).collect();
        Ok(topics)
    }

    /// The entries by the broker that leads their partition, and why any are left out.
    pub async fn by_leader<T>(
        &mut self,
        entries: BTreeMap<Partition, T>,
    ) -> Result<(BTreeMap<Address, BTreeMap<Partition, T>>, Option<Error>)> {
        let mut names: Vec<_> = entries.keys().map(|partition| partition.topic.clone()).collect();
        names.dedup();
        let topics = self.topics(Some(&names), false).await?;
        let (mut led, mut fault) = (BTreeMap::<_, BTreeMap<_, _>>::new(), None);
        for (partition, entry) in entries {
            match topics.get(&partition.topic).map(|topic| topic.as_ref().map(|it| it.get(partition.index as usize))) {
                Some(Ok(Some(Some(leader)))) => drop(led.entry(leader.clone()).or_default().insert(partition, entry)),
                Some(Ok(Some(None))) => fault = Some(Error::from(Code::LEADER_NOT_AVAILABLE).about(partition)),
                Some(Err(error)) => fault = Some(error.clone()),
                _ => fault = Some(Error::from(Code::UNKNOWN_TOPIC_OR_PARTITION).about(partition)),
            }
        }
        Ok((led, fault))
    }
}

/// The broker that keeps a group or a transaction.
pub struct Coordinator {
    pub key: String,
    is_for_transactions: bool,
    address: Option<Address>,
}

impl Coordinator {
    pub fn new(key: String, is_for_transactions: bool) -> Self {
        Self { key, is_for_transactions, address: None }
    }

    /// Sends a request until `read` finds no passing fault in what follows the answer's throttle time.
    pub async fn call<T>(
        &mut self,
        cluster: &mut Cluster,
        (api, body, wait): (Api, &[u8], Duration),
        read: impl Fn(&mut Reader<'_>) -> Result<T>,
    ) -> Result<T> {
        let mut retries = Retries::new(cluster.access.patience);
        loop {
            let answer = async {
                let address = self.find(cluster).await?;
                let answer = cluster.call(&address, api, body, wait).await?;
                let mut answer = Reader(&answer);
                answer.i32().and_then(|_throttle| read(&mut answer))
            };
            match answer.await {
                Ok(value) => return Ok(value),
                Err(error) => {
                    self.address.take_if(|_| error.code.is_passing() && error.code != Code::CONCURRENT_TRANSACTIONS);
                    retries.after(error).await?;
                }
            }
        }
    }

    async fn find(&mut self, cluster: &mut Cluster) -> Result<Address> {
        if let Some(address) = &self.address {
            return Ok(address.clone());
        }
        let mut request = Vec::new();
        let answer =
            cluster.call_any(FIND_COORDINATOR, request.string(&self.key).i8(self.is_for_transactions.into())).await?;
        let mut answer = Reader(&answer);
        answer.i32().and_then(|_throttle| answer.code())?.check()?;
        let (_message, _id) = (answer.string()?, answer.i32()?);
        Ok(self.address.insert(Address::read(&mut answer)?).clone())
    }
}
