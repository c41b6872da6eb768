//! Syslog framing and parsing.
