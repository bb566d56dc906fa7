//! What one skill may cost. Whatever a limit leaves out is listed in the draft.

use std::time::Duration;

/// Files and folders. Public skills have about a hundred at most.
pub const ENTRIES: usize = 2000;
pub const FOLDER_DEPTH: usize = 16;
/// A larger script is a bundle or a table, and its syntax tree takes many times its size.
pub const FILE_BYTES: u64 = 512 << 10;
/// Applies once to the text read, and once to the code parsed.
pub const SKILL_BYTES: usize = 16 << 20;
pub const TREE_DEPTH: usize = 200;
/// Code in a string in code, such as `bash -c "python -c '…'"`.
pub const EMBEDDING: u8 = 3;
/// Remembered constants are short, so that `a=$a$a` cannot double for ever.
pub const CONSTANT_BYTES: usize = 512;
pub const VALUE_BYTES: usize = 16 << 10;
/// Distinct rules, flags and omissions, each.
pub const FINDINGS: usize = 5000;
/// Places kept for one rule or flag.
pub const EVIDENCE: usize = 8;
/// Parsing is bounded by counting its work, which gives the same draft on every machine. The
/// clock is for work that the parser does not report.
pub const PARSE_TIME: Duration = Duration::from_secs(10);

/// The units of work allowed for a snippet. One unit is 100 parser steps or one chunk of input.
pub fn parse_work(bytes: usize) -> usize {
    200 + bytes / 2
}
