//! Reversible changes to the text of a settings file. All else stays as it was written.

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstNode, CstObject, CstObjectProp, CstRootNode};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::settings::is_launcher;
use super::wrapper::USER_HOOK;
use crate::text::printable;

#[derive(Debug, thiserror::Error)]
pub enum MalformedSettings {
    #[error("it is not valid JSON; correct it: {0}")]
    Json(String),
    #[error("it is not a JSON object; correct it")]
    Root,
    #[error("its `{0}` is not an object; correct it")]
    NotAnObject(String),
    #[error("its `hooks.{0}` is not a list; correct it")]
    Event(String),
}

/// One key that was set, with what it takes to put it back.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KeyEdit {
    pub path: Vec<String>,
    /// `None` if the key was not there.
    pub before: Option<Value>,
    pub after: Value,
    /// How many objects on the way to it were made for it.
    made_parents: usize,
}

/// A settings file's text, parsed so that its layout survives a change.
pub struct SettingsText {
    bom: &'static str,
    root: CstRootNode,
    top: CstObject,
}

impl SettingsText {
    pub fn parse(text: &str) -> Result<Self, MalformedSettings> {
        let body = text.strip_prefix('\u{feff}');
        let (bom, body) = body.map_or(("", text), |body| ("\u{feff}", body));
        let body = if body.trim().is_empty() { "{}\n" } else { body };
        // The parser below is lenient, and would accept what the client does not.
        serde_json::from_str::<Value>(body)
            .map_err(|it| MalformedSettings::Json(it.to_string()))?;
        let root = CstRootNode::parse(body, &ParseOptions::default())
            .map_err(|error| MalformedSettings::Json(error.to_string()))?;
        Ok(Self { bom, top: root.object_value().ok_or(MalformedSettings::Root)?, root })
    }

    pub fn text(&self) -> String {
        format!("{}{}", self.bom, self.root)
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.root.to_string()).unwrap_or_default()
    }

    pub(super) fn top(&self) -> &CstObject {
        &self.top
    }

    fn get(&self, path: &[String]) -> Option<Value> {
        path.iter().try_fold(&self.json(), |value, key| value.get(key)).cloned()
    }

    /// `None` if the key has that value already.
    pub fn set(&self, path: &[&str], value: Value) -> Result<Option<KeyEdit>, MalformedSettings> {
        let path = Vec::from_iter(path.iter().map(|key| key.to_string()));
        let before = self.get(&path);
        if before.as_ref() == Some(&value) {
            return Ok(None);
        }
        let made_parents = (1..path.len()).filter(|end| self.get(&path[..*end]).is_none()).count();
        self.write(&path, &value)?;
        Ok(Some(KeyEdit { path, before, after: value, made_parents }))
    }

    fn write(&self, path: &[String], value: &Value) -> Result<(), MalformedSettings> {
        let Some((name, parents)) = path.split_last() else { return Ok(()) };
        let mut object = self.top.clone();
        for key in parents {
            let inner = last_or_new(&object, key, CstInputValue::Object(Vec::new())).object_value();
            object = inner.ok_or_else(|| MalformedSettings::NotAnObject(printable(key)))?;
        }
        last_or_new(&object, name, CstInputValue::Null).set_value(to_cst(value));
        Ok(())
    }

    fn remove(&self, path: &[String]) -> Option<()> {
        let (name, parents) = path.split_last()?;
        let enter = |object: CstObject, key: &String| last_property(&object, key)?.object_value();
        remove_entry(last_property(&parents.iter().try_fold(self.top.clone(), enter)?, name)?);
        Some(())
    }

    /// A key that the user has changed since stays as it is now.
    pub fn revert(&self, edit: &KeyEdit) {
        if self.get(&edit.path).as_ref() != Some(&edit.after) {
            return;
        }
        match &edit.before {
            Some(before) => _ = self.write(&edit.path, before),
            None => _ = self.remove(&edit.path),
        }
        for end in (1..edit.path.len()).rev().take(edit.made_parents) {
            if self.get(&edit.path[..end]) == Some(Value::Object(Default::default())) {
                self.remove(&edit.path[..end]);
            }
        }
    }

    /// Takes `entry` out of the colon-separated list at `path`, to which the user has added others.
    pub fn remove_from_list(&self, path: &[&str], entry: &str) {
        let path = Vec::from_iter(path.iter().map(|key| key.to_string()));
        let Some(Value::String(list)) = self.get(&path) else { return };
        let rest = Vec::from_iter(list.split(':').filter(|it| *it != entry)).join(":");
        if rest != list {
            let _ = self.write(&path, &rest.into());
        }
    }

    /// The hook handlers that have `args`, which no shell prefix applies to.
    fn exec_form_hooks(&self) -> Vec<(CstObject, String, Vec<Value>)> {
        let events = last_property(&self.top, "hooks").and_then(|it| it.object_value());
        let lists = events.iter().flat_map(CstObject::properties).filter_map(|it| it.array_value());
        let groups = lists.flat_map(|list| list.elements());
        let handlers = groups.filter_map(|group| member(&group, "hooks")?.as_array());
        let describe = |handler: CstNode| {
            let json: Value = serde_json::from_str(&handler.to_string()).ok()?;
            let (command, arguments) = (json["command"].as_str()?, json["args"].as_array()?);
            Some((handler.as_object()?, command.to_owned(), arguments.clone()))
        };
        handlers.flat_map(|list| list.elements()).filter_map(describe).collect()
    }

    /// Puts `wrapper` before each hook in exec form, and returns the programs of those that it changed.
    pub fn wrap_hooks(&self, wrapper: &str) -> Vec<String> {
        let mut hooks = self.exec_form_hooks();
        hooks.retain(|(_, command, _)| command != wrapper && !is_launcher(command));
        for (handler, command, arguments) in &hooks {
            let first = [USER_HOOK.into(), command.as_str().into()];
            set_command(handler, &wrapper.into(), &[&first, &arguments[..]].concat());
        }
        hooks.into_iter().map(|(_, command, _)| command).collect()
    }

    pub fn unwrap_hooks(&self) {
        for (handler, _, arguments) in self.exec_form_hooks() {
            if let [flag, command, rest @ ..] = &arguments[..]
                && flag == USER_HOOK
            {
                set_command(&handler, command, rest);
            }
        }
    }
}

fn set_command(handler: &CstObject, command: &Value, arguments: &[Value]) {
    last_or_new(handler, "command", CstInputValue::Null).set_value(to_cst(command));
    last_or_new(handler, "args", CstInputValue::Null).set_value(to_cst(&arguments.into()));
}

/// Of two keys with one name, the client reads the last.
fn last_property(object: &CstObject, name: &str) -> Option<CstObjectProp> {
    object.properties().into_iter().rfind(|key| key.decoded_name().as_deref() == Some(name))
}

pub(super) fn last_or_new(object: &CstObject, name: &str, empty: CstInputValue) -> CstObjectProp {
    last_property(object, name).unwrap_or_else(|| object.append(name, empty))
}

/// Removes a property or an element. If the closing bracket shares its line, the line break before
/// it goes too, or else the bracket would be left alone in the first column.
pub(super) fn remove_entry(entry: impl Into<CstNode>) {
    let entry: CstNode = entry.into();
    let next = entry.next_siblings().find(|it| !it.is_whitespace());
    if matches!(next.and_then(|it| it.token_char()), Some(']' | '}')) {
        entry.previous_siblings().take_while(CstNode::is_trivia).for_each(CstNode::remove);
    }
    entry.remove();
}

pub(super) fn member(object: &CstNode, name: &str) -> Option<CstNode> {
    last_property(&object.as_object()?, name)?.value()
}

pub(super) fn to_cst(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(to_cst).collect()),
        Value::Object(fields) => CstInputValue::Object(
            fields.iter().map(|(name, field)| (name.clone(), to_cst(field))).collect(),
        ),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn reverting_restores_each_key_and_keeps_what_the_user_changed_since() {
        let hook = json!({"hooks": {"Stop": [{"hooks": [{"command": "fmt", "args": ["-w"]}]}]}});
        for before in [json!({}), json!({"env": {}}), json!({"env": {"A": "0", "Z": "z"}}), hook] {
            let file = SettingsText::parse(&before.to_string()).unwrap();
            let edits =
                ["A", "B"].map(|name| file.set(&["env", name], json!("1")).unwrap().unwrap());
            file.wrap_hooks("/run");
            assert!(file.wrap_hooks("/run").is_empty());
            assert_eq!(file.set(&["env", "A"], json!("1")).unwrap(), None);
            edits.iter().rev().for_each(|edit| file.revert(edit));
            file.unwrap_hooks();
            assert_eq!(file.json(), before);
        }
        let file = SettingsText::parse("").unwrap();
        let edit = file.set(&["env", "A"], json!("1")).unwrap().unwrap();
        file.set(&["env", "A"], json!("mine")).unwrap();
        file.revert(&edit);
        assert_eq!(file.json(), json!({"env": {"A": "mine"}}));
    }
}
