//! Serial lines. Other users of a line embed [`LineSettings`] and open a [`Line`].

mod line;
mod listen;

pub use line::{Line, LineSettings};
pub use listen::ListenSerial;

pub static COMPONENTS: &[&weir_api::Descriptor] = &[ListenSerial::DESCRIPTOR];
