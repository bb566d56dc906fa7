//! Edits SkillJail's entries in the text of a settings file, and leaves the rest as it was written.

use anyhow::{Context, Result};
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstObject, CstObjectProp, CstRootNode};
use serde_json::{Map, Value};
use skilljail_core::settings::{holds_launcher, is_launcher};
use skilljail_core::text::printable;

/// `text`, in which SkillJail's only hooks are `wanted`: a list of groups for each event.
pub fn set(text: &str, wanted: &Value) -> Result<String> {
    let body = text.strip_prefix('\u{feff}').unwrap_or(text);
    let mark = &text[..text.len() - body.len()];
    let body = if body.trim().is_empty() { "{}\n" } else { body };
    // The parser below is lenient, and would accept what the client does not.
    let json: Value = serde_json::from_str(body).context("it is not valid JSON; mend it")?;
    if installed(&json) == *wanted {
        return Ok(text.into());
    }

    let root = CstRootNode::parse(body, &ParseOptions::default())?;
    let settings = root.object_value().context("it is not a JSON object; mend it")?;
    let hooks = last_or_new(&settings, "hooks", CstInputValue::Object(Vec::new()));
    let events = hooks.object_value().context("its `hooks` is not an object; mend it")?;
    for event in events.properties() {
        let Some(groups) = event.array_value() else { continue };
        if take_ours(&groups) && groups.elements().is_empty() {
            event.remove();
        }
    }
    for (name, wanted) in wanted.as_object().into_iter().flatten() {
        let groups = last_or_new(&events, name, CstInputValue::Array(Vec::new())).array_value();
        let problem = || format!("its `hooks.{}` is not a list; mend it", printable(name));
        let groups = groups.with_context(problem)?;
        for group in wanted.as_array().into_iter().flatten() {
            groups.append(input(group));
        }
    }
    if events.properties().is_empty() {
        hooks.remove();
    }
    Ok(format!("{mark}{root}"))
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
fn take_ours(groups: &CstArray) -> bool {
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
            group.remove();
        } else {
            ours.into_iter().for_each(CstNode::remove);
        }
    }
    found
}

/// Of two keys with one name, the client reads the last.
fn last(object: &CstObject, name: &str) -> Option<CstObjectProp> {
    object.properties().into_iter().rfind(|key| key.decoded_name().as_deref() == Some(name))
}

fn last_or_new(object: &CstObject, name: &str, empty: CstInputValue) -> CstObjectProp {
    last(object, name).unwrap_or_else(|| object.append(name, empty))
}

fn member(object: &CstNode, name: &str) -> Option<CstNode> {
    last(&object.as_object()?, name)?.value()
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(fields) => CstInputValue::Object(
            fields.iter().map(|(name, field)| (name.clone(), input(field))).collect(),
        ),
    }
}
