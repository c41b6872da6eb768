//! TLS, proxies and time-outs.
