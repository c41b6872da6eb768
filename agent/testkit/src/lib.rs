//! Runs processors through the real parser and engine in tests.
