use weir_api::prelude::*;

use crate::sending::{Destination, Form, Sender, Transport};

/// Sends each item's content as one UDP datagram, of at most 65,507 bytes.
///
/// UDP has no acknowledgements, so `success` means only that the datagram has left. While the network is down, or once the
/// destination has answered that nobody listens, items wait; those sent before that answer came are lost.
///
/// Tested against rsyslog.
#[derive(Processor)]
#[processor(name = "PutUDP")]
#[route(success, "The datagram was sent.", role = done)]
#[route(
    failure,
    "The content is too large or the destination is not valid; in an imported flow, also one that cannot be reached."
)]
pub struct PutUdp {
    #[property(flatten)]
    destination: Destination,
}

struct Unchanged;

impl Form for Unchanged {}

impl Build for PutUdp {
    fn build(self, _: &mut Setup<'_>) -> Result<Task> {
        let (destination, transport, form) = (self.destination, Transport::Udp, Box::new(Unchanged));
        Ok(Task::sink(Sender { destination, transport, form, success: Self::SUCCESS, failure: Self::FAILURE }))
    }
}
