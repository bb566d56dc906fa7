//! Reads the client's transcript, a file of JSON lines, for what no hook reports.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use serde_json::Value;

/// How much of the file's end is searched. An interrupt that is missed only leaves a command jailed.
const TAIL_BYTES: u64 = 1 << 20;
const INTERRUPTED: &str = "[Request interrupted by user";

/// Whether the user has interrupted the model (with Esc) after `since`, an RFC 3339 timestamp.
///
/// A prompt could imitate the client's entry for an interrupt, but a prompt is always older than
/// the commands that it leads to.
pub fn was_interrupted_since(transcript: &Path, since: &str) -> bool {
    let mut tail = Vec::new();
    let _ = File::open(transcript).and_then(|mut file| {
        file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(TAIL_BYTES)))?;
        file.read_to_end(&mut tail)
    });
    let tail = String::from_utf8_lossy(&tail);
    let lines = tail.lines().filter(|line| line.contains(INTERRUPTED));
    lines.filter_map(|line| serde_json::from_str::<Value>(line).ok()).any(|entry| {
        let text = entry["message"]["content"][0]["text"].as_str().unwrap_or_default();
        entry["type"] == "user"
            && text.starts_with(INTERRUPTED)
            && entry["timestamp"].as_str() > Some(since)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_later_entry_of_the_users_is_an_interrupt() {
        let is_interrupt = |kind: &str, text: &str, timestamp: &str| {
            let file = tempfile::NamedTempFile::new().unwrap();
            let entry = serde_json::json!({
                "type": kind, "timestamp": timestamp, "message": {"content": [{"text": text}]}
            });
            std::fs::write(&file, format!("{{torn\n{entry}\n")).unwrap();
            was_interrupted_since(file.path(), "2026-01-02T00:00:00.000Z")
        };
        let (earlier, later) = ("2026-01-01T00:00:00.000Z", "2026-01-03T00:00:00.000Z");
        assert!(is_interrupt("user", INTERRUPTED, later));
        assert!(!is_interrupt("user", INTERRUPTED, earlier));
        assert!(!is_interrupt("assistant", INTERRUPTED, later));
        assert!(!is_interrupt("user", &format!("a tool printed {INTERRUPTED}"), later));
    }
}
