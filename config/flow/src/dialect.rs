//! Which agent a flow was written for.

use std::fmt;
use std::str::FromStr;

/// The agent whose defaults, relationships and attributes a flow expects.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Dialect {
    /// weir's own, with defaults that lose nothing.
    #[default]
    Native,
    /// Apache NiFi and the Java MiNiFi agent.
    Java,
    /// MiNiFi C++.
    Cpp,
}

impl Dialect {
    /// The cron rules of each dialect, by the name of their library.
    pub(crate) const CRON_NAMES: &[(&str, Self)] =
        &[("spring", Self::Native), ("quartz", Self::Java), ("cpp", Self::Cpp)];
}

impl fmt::Display for Dialect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Native => "native",
            Self::Java => "java",
            Self::Cpp => "cpp",
        })
    }
}

impl FromStr for Dialect {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.to_ascii_lowercase().as_str() {
            "native" => Ok(Self::Native),
            "java" => Ok(Self::Java),
            "cpp" | "c++" => Ok(Self::Cpp),
            _ => Err("expected `java`, `cpp` or `native`".to_owned()),
        }
    }
}
