//! Reading partitions.

use std::time::Duration;

use crate::connection::Api;
use crate::records::Stored;
use crate::wire::{malformed, millis, put_topics};
use crate::{Address, Cluster, Code, Offsets, Partition, Put, Reader, Received, Result};

const FETCH: Api = Api(1, 6);
/// The first that is given batches in Zstandard.
const FETCH_ZSTD: Api = Api(1, 10);
const LIST_OFFSETS: Api = Api(2, 2);
/// The id of a client that is no broker.
const CONSUMER: i32 = -1;

#[derive(Clone, Copy)]
pub struct FetchSettings {
    /// Whether to leave out transactions that are open or were aborted.
    pub is_committed_only: bool,
    /// How long a broker with nothing new holds its answer back.
    pub wait: Duration,
    pub bytes: i32,
    pub partition_bytes: i32,
}

/// What one partition gave.
pub struct Fetched<'a> {
    pub partition: Partition,
    pub code: Code,
    /// The first offset and the producer of each aborted transaction that is yet to be reached, the next one last.
    aborted: Vec<(i64, i64)>,
    /// The producers whose batches are left out at present.
    aborting: Vec<i64>,
    batches: Reader<'a>,
}

impl Cluster {
    /// The first or the next offset of each partition, all of which `leader` must lead.
    pub async fn ends(
        &mut self,
        leader: &Address,
        partitions: &[Partition],
        is_earliest: bool,
        settings: FetchSettings,
    ) -> Result<Offsets> {
        let (mut request, time) = (Vec::new(), if is_earliest { -2 } else { -1 });
        request.i32(CONSUMER).i8(settings.is_committed_only.into());
        let entries = partitions.iter().map(|it| (&*it.topic, it.index));
        put_topics(&mut request, entries, |out, index| _ = out.i32(*index).i64(time));
        let answer = self.call(leader, LIST_OFFSETS, &request, Duration::ZERO).await?;
        let (mut answer, mut offsets) = (Reader(&answer), Offsets::new());
        let _throttle = answer.i32()?;
        answer.topics(|topic, index, answer| {
            let (partition, code, _time) = (Partition::new(topic, index), answer.code()?, answer.i64()?);
            code.check().map_err(|error| error.about(&partition))?;
            offsets.insert(partition, answer.i64()?);
            Ok(())
        })?;
        Ok(offsets)
    }

    /// Waits for messages from `leader`. It serves the partitions in the order given, until its answer is full.
    pub async fn fetch<'a>(
        &mut self,
        leader: &Address,
        positions: &[(Partition, i64)],
        settings: FetchSettings,
        answer: &'a mut Vec<u8>,
    ) -> Result<Vec<Fetched<'a>>> {
        let mut connection = self.take(leader).await?;
        let (is_modern, mut request) = (connection.speaks(FETCH_ZSTD), Vec::new());
        let if_modern = |bytes: &'static [u8]| if is_modern { bytes } else { &[] };
        request.i32(CONSUMER).i32(millis(settings.wait)).i32(1).i32(settings.bytes);
        // No fetch session, no leader epochs, and so no topics to forget.
        request.i8(settings.is_committed_only.into()).raw(if_modern(&[0, 0, 0, 0, 0xFF, 0xFF, 0xFF, 0xFF]));
        let entries = positions.iter().map(|(it, offset)| (&*it.topic, (it.index, *offset)));
        put_topics(&mut request, entries, |out, &(index, offset)| {
            out.i32(index).raw(if_modern(&[0xFF; 4])).i64(offset).i64(-1).i32(settings.partition_bytes);
        });
        request.raw(if_modern(&[0; 4]));
        *answer = connection.call_slow(if is_modern { FETCH_ZSTD } else { FETCH }, &request, settings.wait).await?;
        self.keep(connection);

        let (mut answer, mut fetched) = (Reader(answer), Vec::new());
        let throttle = answer.count()?;
        if is_modern {
            answer.code()?.check()?;
            let _session = answer.i32()?;
            // Since Kafka 2.0 the broker answers at once, and leaves the waiting to us.
            if throttle > 0 {
                tokio::time::sleep(Duration::from_millis(throttle as u64)).await;
            }
        }
        answer.topics(|topic, index, answer| {
            let (code, _watermarks) = (answer.code()?, answer.take(24)?);
            let mut aborted = answer.list(|it| it.i64().and_then(|producer| Ok((it.i64()?, producer))))?;
            aborted.sort_by(|one, other| other.cmp(one));
            let (partition, batches) = (Partition::new(topic, index), Reader(answer.bytes()?));
            fetched.push(Fetched { partition, code, aborted, aborting: Vec::new(), batches });
            Ok(())
        })?;
        Ok(fetched)
    }
}

impl Fetched<'_> {
    pub fn size(&self) -> usize {
        self.batches.0.len()
    }

    /// Visits the messages of the next batch from `position` on, and moves that past them. False at the end.
    pub fn next_batch(&mut self, position: &mut i64, mut visit: impl FnMut(Received<'_>)) -> Result<bool> {
        let Some(batch) = Stored::read(&mut self.batches)? else { return Ok(false) };
        while let Some((_, producer)) = self.aborted.pop_if(|(first, _)| *first < batch.next_offset) {
            self.aborting.push(producer);
        }
        if batch.is_control() {
            // A producer has one transaction at a time, so any mark of its own ends the aborted one.
            self.aborting.retain(|producer| *producer != batch.producer);
        } else if !(batch.is_transactional() && self.aborting.contains(&batch.producer)) {
            for received in batch.messages(&batch.expand()?) {
                let received = received?;
                if received.offset >= *position {
                    *position = received.offset.checked_add(1).ok_or_else(malformed)?;
                    visit(received);
                }
            }
        }
        *position = batch.next_offset.max(*position);
        Ok(true)
    }
}
