//! Samples of the flow's items, for `DESCRIBE tap`.

use std::time::Duration;

use futures_util::future::select_all;
use weir_c2::{Operation, Sample};
use weir_engine::tap::TapOptions;

use crate::operations::Answer;
use crate::session::Session;

/// Defaults and limits.
const COUNT: (u64, u64) = (10, 100);
const SECONDS: (u64, u64) = (5, 30);
/// The engine has few taps, and an operator on the device may want one too.
const MOST_CONNECTIONS: usize = 6;

impl Session {
    pub fn tap(&mut self, operation: &Operation) -> Result<Answer, String> {
        let number = |name, (usual, most): (u64, u64)| {
            operation.text(name).and_then(|it| it.parse().ok()).unwrap_or(usual).min(most)
        };
        let (monitor, wanted) = (self.pilot.monitor().ok_or("the agent is not running")?, operation.text("processor"));
        let status = monitor.status();
        let mut taps = Vec::new();
        for queue in &status.queues {
            let source = queue.sources.iter().find_map(|output| {
                let processor = status.processors.iter().find(|it| it.id == output.processor)?;
                let is_wanted = wanted.as_ref().is_none_or(|it| *it == processor.id || *it == processor.name);
                is_wanted.then_some((&processor.name, &output.route))
            });
            if let Some(source) = source.filter(|_| taps.len() < MOST_CONNECTIONS) {
                taps.push((source, monitor.tap(TapOptions { connection: queue.id.clone(), ..TapOptions::default() })?));
            }
        }
        if taps.is_empty() {
            return Err("no such processor feeds a connection".to_owned());
        }
        let mut seen = Vec::new();
        let collect = async {
            while (seen.len() as u64) < number("count", COUNT) {
                let next = taps.iter_mut().map(|(source, tap)| Box::pin(async { (*source, tap.next().await) }));
                seen.push(select_all(next).await.0);
                taps.rotate_left(1);
            }
        };
        let runtime =
            tokio::runtime::Builder::new_current_thread().enable_time().build().map_err(|it| it.to_string())?;
        _ = runtime
            .block_on(async { tokio::time::timeout(Duration::from_secs(number("seconds", SECONDS)), collect).await });
        let (flows, mut answer) = (self.flows.lock(), Answer::done());
        let samples = seen.into_iter().map(|((processor, route), sample)| Sample {
            processor: processor.clone(),
            relationship: route.clone(),
            attributes: sample.attributes.into_iter().map(|(name, value)| (name, flows.redact(&value))).collect(),
            size: sample.size,
            content: flows.redact(&sample.content),
        });
        answer.extra.samples = Some(samples.collect());
        Ok(answer)
    }
}
