//! Reads the JSON object that Claude Code writes to a hook's standard input.

use std::io::Read;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::Value;

const MAX_PAYLOAD_BYTES: u64 = 256 << 20;

/// The fields that SkillJail uses, from all events. A field that an event lacks is empty.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Payload {
    pub hook_event_name: String,
    pub session_id: String,
    pub transcript_path: PathBuf,
    pub cwd: PathBuf,
    pub prompt_id: String,
    pub permission_mode: String,
    pub agent_id: Option<String>,
    pub agent_type: Option<String>,
    pub tool_name: String,
    pub tool_input: Value,
    pub tool_use_id: String,
    pub error: Value,
    pub prompt: String,
    pub command_name: String,
    pub command_args: String,
    pub command_source: String,
    pub source: String,
    pub reason: String,
    pub file_path: Option<PathBuf>,
    pub directory: Option<PathBuf>,
    pub background_tasks: Vec<serde::de::IgnoredAny>,
}

/// The `tool_calls` field, which only `PostToolBatch` has.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct BatchPayload {
    pub tool_calls: Vec<BatchEntry>,
}

/// One call of a batch. Its input is as the model wrote it, before any hook's rewrite.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct BatchEntry {
    pub tool_name: String,
    pub tool_input: Value,
    pub tool_use_id: String,
    pub tool_response: Value,
}

/// The events that hooks/hooks.json subscribes to, by Claude Code's names for them.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub enum HookEvent {
    SessionStart,
    SessionEnd,
    UserPromptSubmit,
    UserPromptExpansion,
    PreSkillShellCommand,
    PreToolUse,
    PostToolUse,
    PostToolUseFailure,
    PostToolBatch,
    Stop,
    StopFailure,
    SubagentStart,
    SubagentStop,
    DirectoryAdded,
    ConfigChange,
    FileChanged,
    #[serde(other)]
    Unknown,
}

pub fn read(from: impl Read) -> Result<(Payload, BatchPayload)> {
    let mut bytes = Vec::new();
    from.take(MAX_PAYLOAD_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() as u64 <= MAX_PAYLOAD_BYTES,
        "the hook's input is larger than the limit of 256 MiB"
    );
    let problem = "the hook's input is not what Claude Code sends";
    // serde would also fill a struct from an array, and so read `[]` as a payload with no fields.
    ensure!(bytes.trim_ascii_start().starts_with(b"{"), "{problem}: it is not a JSON object");
    let bytes = replace_lone_surrogates(bytes);
    let payload: Payload = serde_json::from_slice(&bytes).context(problem)?;
    let batch = match payload.event() {
        HookEvent::PostToolBatch => serde_json::from_slice(&bytes).context(problem)?,
        _ => BatchPayload::default(),
    };
    Ok((payload, batch))
}

/// Replaces each unpaired UTF-16 surrogate escape by U+FFFD.
///
/// A JavaScript string can hold one, as when a tool's output is cut inside an emoji, and serde would
/// reject the whole payload. U+FFFD is also what Claude Code passes to the kernel in a path.
fn replace_lone_surrogates(mut json: Vec<u8>) -> Vec<u8> {
    let code_unit = |json: &[u8], at: usize| {
        let digits = json.get(at..at + 6)?.strip_prefix(b"\\u")?;
        u16::from_str_radix(std::str::from_utf8(digits).ok()?, 16).ok()
    };
    let is_low = |unit| matches!(unit, Some(0xdc00..0xe000));
    let mut at = 0;
    while at < json.len() {
        at += match (json[at], code_unit(&json, at)) {
            (_, Some(0xd800..0xdc00)) if is_low(code_unit(&json, at + 6)) => 12,
            (_, Some(0xd800..0xe000)) => {
                json[at + 2..at + 6].copy_from_slice(b"fffd");
                6
            }
            (b'\\', _) => 2,
            _ => 1,
        };
    }
    json
}

impl Payload {
    pub fn read(from: impl Read) -> Result<Self> {
        read(from).map(|(payload, _)| payload)
    }

    /// Whether to block the call or prompt when SkillJail fails to decide about it.
    pub fn must_block(&self, in_play: bool) -> bool {
        match self.event() {
            HookEvent::UserPromptExpansion | HookEvent::PreSkillShellCommand => true,
            HookEvent::PreToolUse => in_play || self.tool_name == "Skill",
            HookEvent::ConfigChange | HookEvent::PostToolBatch => in_play,
            _ => false,
        }
    }

    pub(super) fn event(&self) -> HookEvent {
        HookEvent::deserialize(Value::from(&*self.hook_event_name)).unwrap_or(HookEvent::Unknown)
    }

    /// A string field of the tool's input.
    pub(super) fn field(&self, name: &str) -> Option<&str> {
        self.tool_input[name].as_str()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lone_surrogate_becomes_the_replacement_character() {
        let json = br#"{"prompt": "\ud83d \ud83d\ude00 \\ud83d \ude00"}"#;
        assert_eq!(Payload::read(&json[..]).unwrap().prompt, "\u{fffd} \u{1f600} \\ud83d \u{fffd}");
    }

    #[test]
    fn only_a_json_object_with_fields_of_the_right_types_is_read() {
        assert_eq!(Payload::read(&b"\n {\"tool_name\": \"Bash\"}"[..]).unwrap().tool_name, "Bash");
        let bad_batch = r#"{"hook_event_name": "PostToolBatch", "tool_calls": 1}"#;
        for text in ["", "[]", " [\"Stop\", \"one\"]", "null", "{", r#"{"cwd": 1}"#, bad_batch] {
            assert!(Payload::read(text.as_bytes()).is_err(), "{text}");
        }
    }

    #[test]
    fn a_failure_blocks_whatever_could_load_a_skill_or_escape_one() {
        // Each row has the outcome with no skill in play, and with one.
        for (event, tool, expected) in [
            ("UserPromptExpansion", "", [true, true]),
            ("PreSkillShellCommand", "Bash", [true, true]),
            ("PreToolUse", "Skill", [true, true]),
            ("PreToolUse", "Read", [false, true]),
            ("ConfigChange", "", [false, true]),
            ("PostToolBatch", "", [false, true]),
            ("Stop", "", [false, false]),
        ] {
            let payload = Payload {
                hook_event_name: event.into(),
                tool_name: tool.into(),
                ..Payload::default()
            };
            assert_eq!(
                [false, true].map(|in_play| payload.must_block(in_play)),
                expected,
                "{event}"
            );
        }
    }

    #[test]
    fn every_event_in_hooks_json_is_known() {
        let file: Value =
            serde_json::from_str(include_str!("../../../../hooks/hooks.json")).unwrap();
        for name in file["hooks"].as_object().unwrap().keys() {
            let payload = Payload { hook_event_name: name.clone(), ..Payload::default() };
            assert_ne!(payload.event(), HookEvent::Unknown, "{name}");
        }
    }
}
