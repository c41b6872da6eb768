//! Proof that no thread is stuck, for a watchdog.
//!
//! Each thread is handed a job that does nothing. A destination that is down, a full store and long work on the blocking
//! pool leave the threads free to do it; an endless loop, a deadlock or a disk that never answers do not.

use tokio::sync::oneshot;

use crate::keeper::{Request, Shared};

pub async fn take(shared: &Shared) -> bool {
    let (reply, keeper) = oneshot::channel();
    shared.request(Request::Pulse(reply));
    let mut answers = vec![keeper];
    for arbiter in shared.arbiters.lock().iter() {
        let (reply, answer) = oneshot::channel();
        arbiter.spawn_fn(move || _ = reply.send(()));
        answers.push(answer);
    }
    for answer in answers {
        if answer.await.is_err() {
            return false;
        }
    }
    true
}
