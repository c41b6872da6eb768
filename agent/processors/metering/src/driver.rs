//! Runs a processor that remembers series, so that its state and its items are committed together.

use std::time::Instant;

use weir_api::prelude::*;
use weir_record::{Reader, Recoder, Writer};

const BATCH: usize = 256;

#[derive(Default)]
pub struct Made {
    pub items: Vec<(Item, Route)>,
    /// Something for the operator to know.
    pub remark: Option<&'static str>,
}

pub trait Meter: Send {
    /// An error leaves the series as they were.
    fn take(&mut self, input: &Item, reader: &mut Reader, writer: &Writer) -> Result<Made>;

    /// Does what is due without input.
    fn expire(&mut self, _writer: &Writer) -> Result<Made> {
        Ok(Made::default())
    }

    fn deadline(&self) -> Option<Instant> {
        None
    }

    fn save(&mut self);
}

pub struct Driver {
    recoder: Recoder,
    /// Absent while it is lent to another thread.
    meter: Option<Box<dyn Meter>>,
}

impl Driver {
    pub fn task(recoder: Recoder, meter: Box<dyn Meter>) -> Task {
        Task::worker(Self { recoder, meter: Some(meter) })
    }
}

impl Worker for Driver {
    async fn work(&mut self, session: &mut Session) -> Result<()> {
        let mut meter = self.meter.take().ok_or_else(|| Error::fatal("the last run was cut short"))?;
        let inputs = session.take(BATCH);
        // With more input waiting, no series can be called silent.
        let is_caught_up = inputs.len() < BATCH;
        for mut input in inputs {
            let (size, outcome) = (input.len(), move |reader: &mut Reader, writer: &Writer| {
                (meter.take(&input, reader, writer), meter, input)
            });
            let made;
            (made, meter, input) = self.recoder.run(size, outcome).await;
            match made {
                Ok(made) => {
                    made.hand_over(session);
                    session.consume(input);
                }
                Err(error) => session.fail(input, error.noted_in("record.error.message")),
            }
        }
        if is_caught_up && meter.deadline().is_some_and(|due| due <= Instant::now()) {
            let made;
            (made, meter) = self.recoder.run(0, move |_, writer| (meter.expire(writer), meter)).await;
            made?.hand_over(session);
        }
        meter.save();
        self.meter = Some(meter);
        Ok(())
    }

    fn deadline(&self) -> Option<Instant> {
        self.meter.as_ref()?.deadline()
    }
}

impl Made {
    fn hand_over(self, session: &mut Session) {
        self.items.into_iter().for_each(|(item, route)| session.send(item, route));
        self.remark.inspect(|remark| session.report(remark));
    }
}
