//! Which entries a timeline or a page shows.

use std::time::SystemTime;

use skilljail_store::audit::LogEntry;

use crate::arguments::AuditFilter;
use crate::context::CliContext;

/// Searches the string values, and not the keys. `text` is in lower case.
fn contains_text(value: &serde_json::Value, text: &str) -> bool {
    match value {
        serde_json::Value::String(string) => string.to_lowercase().contains(text),
        serde_json::Value::Array(items) => items.iter().any(|item| contains_text(item, text)),
        serde_json::Value::Object(fields) => {
            fields.values().any(|field| contains_text(field, text))
        }
        _ => false,
    }
}

pub fn apply(cli: &CliContext, filter: &AuditFilter, mut entries: Vec<LogEntry>) -> Vec<LogEntry> {
    // A skill that has since been removed is still known to the log by its name.
    let name_of = |text: &String| cli.skill(text).map_or_else(|_| text.clone(), |it| it.name);
    let (skill, text) =
        (filter.skill.as_ref().map(name_of), filter.grep.as_deref().map(str::to_lowercase));
    entries.retain(|LogEntry { ts, skill: name, event, .. }| {
        let time = || humantime::parse_rfc3339(ts).unwrap_or(SystemTime::UNIX_EPOCH);
        skill.as_ref().is_none_or(|skill| skill == name)
            && (filter.event.is_empty() || filter.event.contains(&event.kind()))
            && (!filter.denied || event.is_denial())
            && filter.since.is_none_or(|since| time() >= since)
            && filter.until.is_none_or(|until| time() <= until)
            && text.as_ref().is_none_or(|text| {
                contains_text(&serde_json::json!([event.to_string(), event]), text)
            })
    });
    entries
}
