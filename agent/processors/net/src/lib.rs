//! TLS and proxy services.
