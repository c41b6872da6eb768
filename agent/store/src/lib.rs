//! A compressed, checkpointed log of queues and keyed state.
