//! What the person is told, and an organisation's ceiling.

mod alerts;
mod ceiling;
mod turn_end;

pub use ceiling::set_ceiling;
use serde_json::{Value, json};

use crate::harness::Ran;
use crate::session::rig::Rig;

/// What a hook had the client show to the user.
#[track_caller]
fn shown(hook: &Ran) -> String {
    let reply: Value = serde_json::from_str(&hook.ok().stdout).unwrap_or_default();
    reply["systemMessage"].as_str().unwrap_or_default().into()
}

fn event(rig: &Rig, program: &str, name: &str) -> String {
    shown(&rig.hook(program, json!({"hook_event_name": name})))
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "no {part:?} in {text:?}"));
}
