//! NiFi Expression Language, with Java's dates, numbers and regular expressions.
