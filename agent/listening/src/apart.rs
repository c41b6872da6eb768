//! A listener on a thread of its own.

use tokio_util::sync::CancellationToken;
use weir_api::host::AnyListener;
use weir_api::prelude::*;

/// With `is_slow`, the listener runs beside the actors, so that it may take long over what it receives.
pub fn task(listener: impl Listener + Send, is_slow: bool) -> Task {
    if is_slow { Task::listener(Apart(Some(Box::new(listener)))) } else { Task::listener(listener) }
}

struct Apart(Option<Box<dyn AnyListener + Send>>);

impl Listener for Apart {
    async fn listen(&mut self, intake: Intake) -> Result<()> {
        let mut listener = self.0.take().ok_or_else(|| Error::fatal("the listener's thread was abandoned"))?;
        let abandoned = CancellationToken::new();
        let _ends_the_thread = abandoned.clone().drop_guard();
        let serve = move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            let ended = runtime.map(|runtime| runtime.block_on(abandoned.run_until_cancelled(listener.listen(intake))));
            (Some(listener), ended)
        };
        let ended;
        (self.0, ended) = blocking(serve).await;
        ended?.unwrap_or(Ok(()))
    }
}
