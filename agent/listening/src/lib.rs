//! What all listeners on TCP and UDP share: binding, TLS, limits, holding senders back, and acknowledging only what is
//! safe. A protocol brings its framing and replies as a [`tcp::Conversation`] or a [`udp::Mailbox`].

mod apart;
mod connection;
mod place;
mod replies;
pub mod tcp;
pub mod udp;
mod unread;

pub use apart::task;
pub use place::{Binding, Place, Security, delimiter_bytes, object_to_tls_over_udp, sender_text, socket_buffer};
pub use replies::Replies;
pub use unread::Unread;

/// `None` if the deadline comes first.
async fn before<T>(deadline: Option<std::time::Instant>, work: impl Future<Output = T>) -> Option<T> {
    match deadline {
        Some(deadline) => tokio::time::timeout_at(deadline.into(), work).await.ok(),
        None => Some(work.await),
    }
}
