//! Benchmarks beside Fluent Bit and rsyslog.
