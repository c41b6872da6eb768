//! Membership of a consumer group by the classic protocol, and the group's offsets.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use crate::cluster::Coordinator;
use crate::connection::Api;
use crate::wire::{malformed, millis, put_topics};
use crate::{Access, Assignor, Cluster, Code, Offsets, Partition, Put, Reader, Result};

const OFFSET_COMMIT: Api = Api(8, 3);
const OFFSET_FETCH: Api = Api(9, 3);
const JOIN: Api = Api(11, 2);
const HEARTBEAT: Api = Api(12, 1);
const LEAVE: Api = Api(13, 1);
const SYNC: Api = Api(14, 1);
/// The generation of a consumer that has not joined, and picks its partitions itself.
const OUTSIDER: i32 = -1;

#[derive(Clone)]
pub struct GroupSettings {
    pub id: String,
    pub session_timeout: Duration,
    /// How long the group waits for its members in a rebalance.
    pub rebalance_timeout: Duration,
    /// In order of preference.
    pub assignors: Vec<Assignor>,
}

/// It outlasts errors and cancellations, so that it comes back as the same member.
pub struct Group {
    pub cluster: Cluster,
    coordinator: Coordinator,
    settings: GroupSettings,
    member: String,
    generation: i32,
    /// As the leader: the topics of all members, and the sizes that were shared out.
    shared: Option<(Vec<String>, BTreeMap<String, usize>)>,
}

impl Group {
    pub fn new(access: Arc<Access>, settings: GroupSettings) -> Self {
        let (cluster, coordinator) = (Cluster::new(access), Coordinator::new(settings.id.clone(), false));
        Self { cluster, coordinator, settings, member: String::new(), generation: OUTSIDER, shared: None }
    }

    async fn call<T>(&mut self, api: Api, body: &[u8], read: impl Fn(&mut Reader<'_>) -> Result<T>) -> Result<T> {
        let waits_for_others = api.0 == JOIN.0 || api.0 == SYNC.0;
        let wait = if waits_for_others { self.settings.rebalance_timeout } else { Duration::ZERO };
        let outcome = self.coordinator.call(&mut self.cluster, (api, body, wait), read).await;
        if outcome.as_ref().is_err_and(|error| error.code == Code::UNKNOWN_MEMBER_ID) {
            self.member.clear();
        }
        outcome.map_err(|error| error.about(format_args!("group `{}`", self.settings.id)))
    }

    fn request(&self) -> Vec<u8> {
        let mut request = Vec::new();
        request.string(&self.settings.id).i32(self.generation).string(&self.member);
        request
    }

    /// Returns this member's partitions. An error may [ask to join again](Code::asks_to_rejoin).
    pub async fn join(&mut self, topics: &[String]) -> Result<Vec<Partition>> {
        let (mut subscription, mut request) = (Vec::new(), Vec::new());
        topics.iter().fold(subscription.i16(0).count(topics.len()), |out, topic| out.string(topic)).i32(-1);
        let GroupSettings { id, session_timeout, rebalance_timeout, assignors } = &self.settings;
        request.string(id).i32(millis(*session_timeout)).i32(millis(*rebalance_timeout));
        request.string(&self.member).string("consumer").count(assignors.len());
        assignors.iter().fold(&mut request, |out, assignor| Put::bytes(out.string(assignor.name()), &subscription));
        let answer = self.call(JOIN, &request, |it| it.code()?.check().map(|()| it.0.to_vec())).await?;

        let mut answer = Reader(&answer);
        let (generation, strategy, leader) = (answer.i32()?, answer.string()?, answer.string()?);
        (self.generation, self.member, self.shared) = (generation, answer.string()?.to_owned(), None);
        let mut request = self.request();
        if leader == self.member {
            self.share_out(strategy, answer, &mut request).await?;
        } else {
            request.count(0);
        }
        let read = |answer: &mut Reader<'_>| {
            answer.code()?.check()?;
            let (mut share, mut partitions) = (Reader(answer.bytes()?), Vec::new());
            if let Ok(_version) = share.i16() {
                share.topics(|topic, index, _| {
                    partitions.push(Partition::new(topic, index));
                    Ok(())
                })?;
            }
            partitions.sort();
            Ok(partitions)
        };
        self.call(SYNC, &request, read).await
    }

    async fn share_out(&mut self, strategy: &str, mut answer: Reader<'_>, request: &mut Vec<u8>) -> Result<()> {
        let assignor = *self.settings.assignors.iter().find(|it| it.name() == strategy).ok_or_else(malformed)?;
        let mut members = answer.list(|it| {
            // Later versions of a subscription only add to its end.
            let (member, mut subscription) = (it.string()?, Reader(it.bytes()?));
            Ok((member, subscription.i16().and_then(|_version| subscription.list(Reader::string))?))
        })?;
        members.sort();
        let (members, subscriptions): (Vec<_>, Vec<_>) = members.into_iter().unzip();
        let topics = Vec::from_iter(BTreeSet::from_iter(subscriptions.iter().flatten().map(|it| (*it).to_owned())));
        let sizes = sizes(&mut self.cluster, &topics).await?;
        request.count(members.len());
        for (member, share) in members.into_iter().zip(assignor.assign(&subscriptions, &sizes)) {
            let mut encoded = Vec::new();
            put_partitions(encoded.i16(0), &share);
            Put::bytes(request.string(member), encoded.i32(-1));
        }
        self.shared = Some((topics, sizes));
        Ok(())
    }

    /// Whether this member leads the group, and there are now other partitions than it shared out.
    pub async fn is_outdated(&mut self) -> Result<bool> {
        let Some((topics, shared)) = &self.shared else { return Ok(false) };
        Ok(sizes(&mut self.cluster, topics).await? != *shared)
    }

    pub async fn heartbeat(&mut self) -> Result<()> {
        self.call(HEARTBEAT, &self.request(), |answer| answer.code()?.check()).await
    }

    /// Spares the others the wait for the session to time out.
    pub async fn leave(&mut self) -> Result<()> {
        let (member, mut request) = (std::mem::take(&mut self.member), Vec::new());
        if member.is_empty() {
            return Ok(());
        }
        request.string(&self.settings.id).string(&member);
        self.call(LEAVE, &request, |answer| answer.code()?.check()).await
    }

    /// Partitions without an offset are left out.
    pub async fn committed(&mut self, partitions: &[Partition]) -> Result<Offsets> {
        let mut request = Vec::new();
        put_partitions(request.string(&self.settings.id), partitions);
        let read = |answer: &mut Reader<'_>| {
            let mut offsets = Offsets::new();
            answer.topics(|topic, index, answer| {
                let (offset, _metadata) = (answer.i64()?, answer.string()?);
                offsets.extend((offset >= 0).then(|| (Partition::new(topic, index), offset)));
                answer.code()?.check()
            })?;
            answer.code()?.check().map(|()| offsets)
        };
        self.call(OFFSET_FETCH, &request, read).await
    }

    pub async fn commit(&mut self, offsets: &Offsets) -> Result<()> {
        let mut request = self.request();
        // The broker's own retention time.
        request.i64(-1);
        let entries = offsets.iter().map(|(it, offset)| (&*it.topic, (it.index, *offset)));
        put_topics(&mut request, entries, |out, &(index, offset)| _ = out.i32(index).i64(offset).string(""));
        self.call(OFFSET_COMMIT, &request, |answer| answer.topics(|_, _, answer| answer.code()?.check())).await
    }
}

pub fn put_partitions<'a>(out: &mut Vec<u8>, partitions: impl IntoIterator<Item = &'a Partition>) {
    put_topics(out, partitions.into_iter().map(|it| (&*it.topic, it.index)), |out, index| _ = out.i32(*index));
}

async fn sizes(cluster: &mut Cluster, topics: &[String]) -> Result<BTreeMap<String, usize>> {
    let described = cluster.topics(Some(topics), false).await?;
    Ok(described.into_iter().filter_map(|(name, leaders)| Some((name, leaders.ok()?.len()))).collect())
}
