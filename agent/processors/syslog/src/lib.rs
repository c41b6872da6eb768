//! Syslog processors.
