//! Limits on the memory and time that one skill can make inference use.
//! Whatever a limit leaves out is listed in the draft.

use std::time::Duration;

/// Files and directories. Public skills have about a hundred at most.
pub const MAX_ENTRIES: usize = 2000;
pub const MAX_DIRECTORY_DEPTH: usize = 16;
/// A larger script is a bundle or data, and its syntax tree takes many times its size.
pub const MAX_FILE_BYTES: u64 = 512 << 10;
/// Applies once to the text read, and once to the code parsed.
pub const MAX_SKILL_BYTES: usize = 16 << 20;
pub const MAX_TREE_DEPTH: usize = 200;
/// Code in a string in code, such as `bash -c "python -c '…'"`.
pub const MAX_EMBEDDING: u8 = 3;
/// The size of a remembered constant, so that a repeated `a=$a$a` cannot grow exponentially.
pub const MAX_CONSTANT_BYTES: usize = 512;
/// The size of an intermediate value.
pub const MAX_VALUE_BYTES: usize = 16 << 10;
/// Applies separately to distinct rules, to flags and to skipped files.
pub const MAX_FINDINGS: usize = 5000;
/// Applies separately to the paths of credentials, and to the places that read one.
pub const MAX_CREDENTIALS: usize = 256;
/// The flags, the unread files and the needs in one assessment. The worst flags are the ones kept.
pub const MAX_ASSESSED: usize = 100;
/// The locations kept for one rule or flag.
pub const MAX_EVIDENCE: usize = 8;
/// Parsing is bounded by counting its work, which gives the same draft on every machine. This
/// timeout is for work that the parser does not report.
pub const PARSE_TIMEOUT: Duration = Duration::from_secs(10);

/// The units of work allowed for a snippet. One unit is 100 parser steps or one chunk of input.
pub fn parse_work(bytes: usize) -> usize {
    200 + bytes / 2
}
