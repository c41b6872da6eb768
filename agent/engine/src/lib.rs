//! Actors, queues, scheduling and the ledger.
