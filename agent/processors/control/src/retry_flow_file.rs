use weir_api::prelude::*;

use crate::BATCH;

/// Counts how often an item has come round a loop, and lets it out after so many times.
///
/// Connect the failure of a step to this, and `retry` back to that step.
#[derive(Processor)]
#[route(retry, "The item has tries left.", role = main)]
#[route(retries_exceeded, "It has none.", name = "retries_exceeded", role = main)]
#[route(failure, "The count or the maximum is not a number, or another processor was counting.")]
#[writes("flowfile.retries", "The count, under the name that `Retry Attribute` gives.")]
#[writes("flowfile.retries.uuid", "The id of the processor that counts.")]
#[difference(
    java = "Notes which processor counts, and removes both attributes when the retries are exceeded.",
    cpp = "Sets only the count, and leaves it on the item."
)]
pub struct RetryFlowFile {
    /// The attribute with the count.
    #[property(default = "flowfile.retries", expand)]
    retry_attribute: String,
    /// How often an item takes `retry`.
    #[property(default = "3")]
    maximum_retries: Expr<u64>,
    /// Make an item on `retry` wait for the penalty period.
    #[property(default = "true")]
    penalize_retries: bool,
    /// Fail an item whose count is not a number. If not, counting starts again.
    #[property(name = "Fail on Nonnumerical Overwrite", default = "false")]
    fails_on_text: bool,
    /// What to do with an item that another processor has counted in the same attribute.
    #[property(default = "fail")]
    reuse_mode: Reuse,
    /// Attributes for the items on `retries_exceeded`.
    #[property(dynamic)]
    attributes: Dynamic<Expr>,
}

#[derive(Choice, Clone, Copy, PartialEq)]
enum Reuse {
    /// Fail it.
    #[choice(name = "fail", alias = "Fail on Reuse")]
    Fail,
    /// Report it, and count from the start.
    #[choice(name = "warn", alias = "Warn on Reuse")]
    Warn,
    /// Count from the start.
    #[choice(name = "reset", alias = "Reset Reuse")]
    Reset,
}

impl Build for RetryFlowFile {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        let (id, is_cpp) = (setup.id().to_owned(), setup.dialect() == Dialect::Cpp);
        Ok(Task::worker(Retrier {
            owner_attribute: format!("{}.uuid", self.retry_attribute),
            id,
            is_cpp,
            settings: self,
        }))
    }
}

struct Retrier {
    settings: RetryFlowFile,
    owner_attribute: String,
    id: String,
    is_cpp: bool,
}

impl Retrier {
    fn retries_so_far(&self, item: &Item, session: &Session) -> Result<u64> {
        let RetryFlowFile { retry_attribute: name, fails_on_text, reuse_mode, .. } = &self.settings;
        let count = item.get(name).map_or(Ok(0), |count| count.trim().parse());
        if count.is_err() && *fails_on_text {
            return Err(Error::invalid(format!("`{name}` is not a count")));
        }
        if item.get(&self.owner_attribute).is_none_or(|owner| owner.trim().is_empty() || owner == self.id) {
            return Ok(count.unwrap_or(0));
        }
        let reuse = || format!("another processor has counted in `{name}`; give each its own Retry Attribute");
        match reuse_mode {
            Reuse::Fail => return Err(Error::invalid(reuse())),
            Reuse::Warn => session.report(reuse()),
            Reuse::Reset => {}
        }
        Ok(0)
    }

    /// After an error the item is unchanged.
    fn route(&self, item: &mut Item, session: &Session) -> Result<Route> {
        let (settings, count) = (&self.settings, self.retries_so_far(item, session)?);
        if count < *settings.maximum_retries.get(item)? {
            item.set(&settings.retry_attribute, itoa::Buffer::new().format(count + 1));
            if !self.is_cpp {
                item.set(&self.owner_attribute, &self.id);
            }
            return Ok(RetryFlowFile::RETRY);
        }
        let mut marked = item.clone();
        for (name, value) in &settings.attributes {
            let value = value.text(item)?;
            if self.is_cpp || !value.trim().is_empty() {
                marked.set(name, value);
            }
        }
        if !self.is_cpp {
            marked.remove(&settings.retry_attribute);
            marked.remove(&self.owner_attribute);
        }
        *item = marked;
        Ok(RetryFlowFile::RETRIES_EXCEEDED)
    }
}

impl Worker for Retrier {
    async fn work(&mut self, session: &mut Session) -> Result<()> {
        for mut item in session.take(BATCH) {
            match self.route(&mut item, session) {
                Ok(route) if route == RetryFlowFile::RETRY && self.settings.penalize_retries => {
                    session.send_penalized(item, route);
                }
                Ok(route) => session.send(item, route),
                Err(error) => session.fail(item, error),
            }
        }
        Ok(())
    }
}
