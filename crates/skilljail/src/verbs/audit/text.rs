//! What the timeline and the page have in common.

use skilljail_core::text::printable;
use skilljail_store::audit::LogEntry;

pub fn latest(entries: &[LogEntry], max: usize) -> &[LogEntry] {
    &entries[entries.len().saturating_sub(max)..]
}

/// The timestamp to the second.
pub fn time_of(entry: &LogEntry) -> String {
    printable(entry.ts.get(..19).unwrap_or(&entry.ts).replace('T', " "))
}
