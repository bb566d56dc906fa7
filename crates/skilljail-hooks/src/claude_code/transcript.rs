//! Reads the skills of a continued conversation from Claude Code's transcript, a file of JSON lines.
//!
//! Only entries that Claude Code itself wrote count, since a tool's output can imitate any text.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail};
use serde_json::Value;

use super::payload::Payload;
use crate::adapter::{History, SESSION_MARK};

/// How Claude Code begins a skill's text. A conversation from before SkillJail has no other trace.
const SKILL_MARK: &str = "Base directory for this skill: ";
const POLL_INTERVAL: Duration = Duration::from_millis(50);
const MAX_POLLS: u32 = 100;

/// The file can exist before the old conversation has been copied into it, so this waits until it
/// mentions the current call.
pub fn history(payload: &Payload) -> Result<History> {
    // A subagent's calls go to a transcript of its own, but its turn's id is in this one.
    let current =
        if payload.agent_id.is_some() { &payload.prompt_id } else { &payload.tool_use_id };
    for _ in 0..MAX_POLLS {
        if let Ok(file) = File::open(&payload.transcript_path)
            && let Some(history) = scan(BufReader::new(file), &payload.session_id, current)?
        {
            return Ok(history);
        }
        std::thread::sleep(POLL_INTERVAL);
    }
    bail!(
        "this session continues another, and without its transcript SkillJail cannot tell which skills it holds; type /skilljail release"
    )
}

/// `None` if no line mentions `current_id`.
fn scan(lines: impl BufRead, own_session: &str, current_id: &str) -> io::Result<Option<History>> {
    let (mut history, mut is_complete) = (History::default(), false);
    for line in lines.split(b'\n') {
        let line = String::from_utf8_lossy(&line?).into_owned();
        is_complete |= line.contains(current_id);
        if line.contains(SESSION_MARK) || line.contains(SKILL_MARK) {
            add_entry(&mut history, &serde_json::from_str(&line).unwrap_or_default(), own_session);
        }
    }
    Ok(is_complete.then_some(history))
}

fn add_entry(history: &mut History, entry: &Value, own_session: &str) {
    let attachment = &entry["attachment"];
    if attachment["type"] == "hook_additional_context" {
        let notes = attachment["content"].as_array().into_iter().flatten();
        let mut sessions = notes.filter_map(|note| between(note, SESSION_MARK, ']'));
        if let Some(parent) = sessions.rfind(|id| *id != own_session) {
            history.parent_session = Some(parent.into());
        }
    }
    let text = &entry["message"]["content"][0]["text"];
    if entry["isMeta"] == true
        && let Some(directory) = between(text, SKILL_MARK, '\n').map(PathBuf::from)
    {
        history.skill_directories.retain(|other| *other != directory);
        history.skill_directories.push(directory);
    }
}

fn between<'a>(text: &'a Value, prefix: &str, end: char) -> Option<&'a str> {
    Some(text.as_str()?.strip_prefix(prefix)?.split_once(end)?.0)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn scanned(entries: &[Value]) -> Option<History> {
        let text: String = entries.iter().map(|entry| format!("{entry}\n")).collect();
        scan(text.as_bytes(), "own", "call-1").unwrap()
    }

    fn note(kind: &str, session: &str) -> Value {
        json!({"attachment": {"type": kind, "content": [format!("{SESSION_MARK}{session}] text")]}})
    }

    fn skill(directory: &str, is_meta: bool) -> Value {
        let text = format!("{SKILL_MARK}{directory}\ntext");
        json!({"isMeta": is_meta, "message": {"content": [{"text": text}]}})
    }

    #[test]
    fn the_latest_other_session_and_the_loaded_skills_are_found() {
        let notes = ["old", "parent", "own"].map(|id| note("hook_additional_context", id));
        let skills = ["/a", "/b", "/a"].map(|directory| skill(directory, true));
        let history = scanned(&[&notes[..], &skills, &[json!({"id": "call-1"})]].concat()).unwrap();
        assert_eq!(history.parent_session.as_deref(), Some("parent"));
        assert_eq!(history.skill_directories, ["/b", "/a"].map(PathBuf::from));
    }

    #[test]
    fn text_that_imitates_the_clients_entries_is_ignored() {
        let entries = [note("file", "forged"), skill("/forged", false), json!({"id": "call-1"})];
        assert_eq!(scanned(&entries), Some(History::default()));
    }

    #[test]
    fn a_transcript_without_the_current_call_gives_no_answer() {
        assert_eq!(scanned(&[skill("/a", true)]), None);
    }
}
