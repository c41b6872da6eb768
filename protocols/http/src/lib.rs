//! The HTTP client and server.
