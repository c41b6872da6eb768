//! A producer's identity, and its transactions.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::cluster::Coordinator;
use crate::connection::Api;
use crate::group::put_partitions;
use crate::records::Identity;
use crate::wire::millis;
use crate::{Cluster, Code, Partition, Put, Reader, Result};

const INIT_PRODUCER_ID: Api = Api(22, 0);
const ADD_PARTITIONS: Api = Api(24, 0);
const END_TRANSACTION: Api = Api(26, 0);

fn read_identity(answer: &mut Reader<'_>) -> Result<Identity> {
    answer.code()?.check()?;
    Ok(Identity { id: answer.i64()?, epoch: answer.i16()? })
}

/// An identity for a producer without transactions.
pub async fn new_identity(cluster: &mut Cluster) -> Result<Identity> {
    let answer = cluster.call_any(INIT_PRODUCER_ID, Vec::new().optional_string(None).i32(i32::MAX)).await?;
    let mut answer = Reader(&answer);
    answer.i32().and_then(|_throttle| read_identity(&mut answer))
}

pub struct Transactions {
    coordinator: Coordinator,
    timeout: Duration,
    /// The partitions of the open transaction.
    enlisted: BTreeSet<Partition>,
}

impl Transactions {
    pub fn new(id: String, timeout: Duration) -> Self {
        Self { coordinator: Coordinator::new(id, true), timeout, enlisted: BTreeSet::new() }
    }

    pub fn id(&self) -> &str {
        &self.coordinator.key
    }

    /// Also aborts what an earlier producer with this id has left open.
    pub async fn new_identity(&mut self, cluster: &mut Cluster) -> Result<Identity> {
        let mut request = Vec::new();
        request.string(self.id()).i32(millis(self.timeout));
        self.coordinator.call(cluster, (INIT_PRODUCER_ID, &request, Duration::ZERO), read_identity).await
    }

    fn request(&self, identity: Identity) -> Vec<u8> {
        let mut request = Vec::new();
        request.string(self.id()).i64(identity.id).i16(identity.epoch);
        request
    }

    pub async fn enlist(
        &mut self,
        cluster: &mut Cluster,
        identity: Identity,
        mut new: BTreeSet<Partition>,
    ) -> Result<()> {
        new.retain(|partition| !self.enlisted.contains(partition));
        if new.is_empty() {
            return Ok(());
        }
        let mut request = self.request(identity);
        put_partitions(&mut request, &new);
        let read = |answer: &mut Reader<'_>| {
            answer.topics(|topic, index, answer| match answer.code()? {
                Code::OPERATION_NOT_ATTEMPTED => Ok(()),
                code => code.check().map_err(|error| error.about(Partition::new(topic, index))),
            })
        };
        self.coordinator.call(cluster, (ADD_PARTITIONS, &request, Duration::ZERO), read).await?;
        self.enlisted.append(&mut new);
        Ok(())
    }

    pub async fn end(&mut self, cluster: &mut Cluster, identity: Identity, commits: bool) -> Result<()> {
        if std::mem::take(&mut self.enlisted).is_empty() {
            return Ok(());
        }
        let mut request = self.request(identity);
        request.i8(commits.into());
        self.coordinator.call(cluster, (END_TRANSACTION, &request, Duration::ZERO), |it| it.code()?.check()).await
    }
}
