//! The error for an invalid entry of `net.allow`.

use super::host::HostError;

/// What is wrong with a rule, and how to fix it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RuleError {
    #[error("a rule names a host, not a URL; write {mend}")]
    Url {
        /// The rule to write instead.
        mend: String,
    },
    #[error(
        "a method is in capitals, and several are joined by commas; write GET,POST example.com"
    )]
    Method,
    #[error(
        "a path has no query, space or dot segment, one * at most in a segment, and ** once, \
         as a whole segment; write example.com/api/**"
    )]
    Path,
    #[error("a rule with a method or a path has at most 256 bytes; shorten it with * or **")]
    TooLong,
    #[error("address ranges are not supported; write each address with its port")]
    Range,
    #[error("a wildcard stands alone or as the whole first label; write *.example.com or *")]
    Wildcard,
    #[error(transparent)]
    Host(#[from] HostError),
}
