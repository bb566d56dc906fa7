//! Edits SkillJail's entries in the text of a settings file, and leaves the rest as it was written.

use jsonc_parser::cst::{CstArray, CstInputValue, CstNode};
use serde_json::{Map, Value};

use super::settings::{holds_launcher, is_launcher};
pub use super::settings_edit::MalformedSettings;
use super::settings_edit::{SettingsText, last_or_new, member, remove_entry, to_cst};
use crate::text::printable;

/// Returns `text` with SkillJail's hooks replaced by `wanted`, a list of hook groups for each event.
pub fn set(text: &str, wanted: &Value) -> Result<String, MalformedSettings> {
    let file = SettingsText::parse(text)?;
    if installed(&file.json()) == *wanted {
        return Ok(text.into());
    }
    let hooks = last_or_new(file.top(), "hooks", CstInputValue::Object(Vec::new()));
    let events = hooks.object_value().ok_or(MalformedSettings::NotAnObject("hooks".into()))?;
    for event in events.properties() {
        let Some(groups) = event.array_value() else { continue };
        if remove_ours(&groups) && groups.elements().is_empty() {
            remove_entry(event);
        }
    }
    for (name, wanted) in wanted.as_object().into_iter().flatten() {
        let groups = last_or_new(&events, name, CstInputValue::Array(Vec::new())).array_value();
        let groups = groups.ok_or_else(|| MalformedSettings::Event(printable(name)))?;
        for group in wanted.as_array().into_iter().flatten() {
            groups.append(to_cst(group));
        }
    }
    if events.properties().is_empty() {
        remove_entry(hooks);
    }
    Ok(file.text())
}

/// The groups that hold a hook of SkillJail's, by event.
fn installed(settings: &Value) -> Value {
    let mut found = Map::new();
    for (event, groups) in settings["hooks"].as_object().into_iter().flatten() {
        let groups = groups.as_array().into_iter().flatten();
        let ours: Vec<_> = groups.filter(|group| holds_launcher(group)).cloned().collect();
        if !ours.is_empty() {
            found.insert(event.clone(), ours.into());
        }
    }
    found.into()
}

/// Removes SkillJail's handlers, and the groups that this empties. Returns whether there were any.
fn remove_ours(groups: &CstArray) -> bool {
    let is_ours = |handler: &CstNode| {
        let command = member(handler, "command").and_then(|command| command.as_string_lit());
        command.and_then(|text| text.decoded_value().ok()).is_some_and(|text| is_launcher(&text))
    };
    let mut found = false;
    for group in groups.elements() {
        let Some(handlers) = member(&group, "hooks").and_then(|list| list.as_array()) else {
            continue;
        };
        let (ours, others): (Vec<_>, Vec<_>) = handlers.elements().into_iter().partition(is_ours);
        found |= !ours.is_empty();
        if others.is_empty() && !ours.is_empty() {
            remove_entry(group);
        } else {
            ours.into_iter().for_each(remove_entry);
        }
    }
    found
}
