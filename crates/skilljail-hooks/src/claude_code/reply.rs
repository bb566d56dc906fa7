//! Writes a neutral [`Decision`] as the JSON that Claude Code expects on a hook's standard output.

use serde_json::{Value, json};

use super::payload::{HookEvent, Payload};
use super::{question, tools};
use crate::decision::{Decision, Verdict};

/// The reply to `payload`. It is empty if there is nothing to say.
pub fn render(payload: &Payload, decision: &Decision) -> String {
    let (mut reply, mut specific) = verdict_fields(payload.event(), &decision.verdict);
    let input = decision.rewrite.as_ref().map(|rewrite| tools::rewritten_input(payload, rewrite));
    if let Some(input) = input.filter(|input| *input != payload.tool_input) {
        specific["updatedInput"] = input;
    }
    if !decision.for_model.is_empty() {
        specific["additionalContext"] = decision.for_model.join("\n").into();
    }
    if !decision.for_user.is_empty() {
        reply["systemMessage"] = decision.for_user.join("\n").into();
    }
    if specific != json!({}) {
        specific["hookEventName"] = payload.hook_event_name.as_str().into();
        reply["hookSpecificOutput"] = specific;
    }
    if reply == json!({}) { String::new() } else { reply.to_string() }
}

/// The top-level fields and the `hookSpecificOutput` fields that carry `verdict`.
fn verdict_fields(event: HookEvent, verdict: &Verdict) -> (Value, Value) {
    let has_dialog = matches!(event, HookEvent::PreToolUse | HookEvent::PreSkillShellCommand);
    let permission = |decision: &str, text: &str| json!({"permissionDecision": decision, "permissionDecisionReason": text.trim_end()});
    match verdict {
        // Claude Code's own `allow` would skip the user's permission rules.
        Verdict::Allow => (json!({}), json!({})),
        Verdict::EndTurn(text) => (json!({"continue": false, "stopReason": text}), json!({})),
        Verdict::Ask(text) if has_dialog => {
            (json!({}), permission("ask", &question::for_dialog(text)))
        }
        Verdict::Deny(text) if has_dialog => (json!({}), permission("deny", text)),
        Verdict::Ask(text) | Verdict::Deny(text) => {
            let specific = match event {
                HookEvent::UserPromptExpansion => json!({"suppressOriginalPrompt": true}),
                _ => json!({}),
            };
            (json!({"decision": "block", "reason": text.trim_end()}), specific)
        }
    }
}
