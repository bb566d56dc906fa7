//! Which entries a timeline or a page shows.

use std::time::SystemTime;

use clap::Args;
use skilljail_core::manifest::parse_duration;
use skilljail_store::audit::Entry;

use crate::context::CliContext;

#[derive(Args)]
pub struct Filter {
    /// Only this skill's entries
    #[arg(long)]
    skill: Option<String>,
    /// Only these kinds, such as command,request,write
    #[arg(long, value_name = "KIND", value_delimiter = ',', value_parser = kind)]
    event: Vec<String>,
    /// Only what was refused
    #[arg(long)]
    denied: bool,
    /// From this long ago (2h, 7d), or from this time in UTC (2026-12-01, "2026-12-01 09:30:00")
    #[arg(long, value_name = "WHEN", value_parser = moment)]
    since: Option<SystemTime>,
    /// Up to this time, written as for --since
    #[arg(long, value_name = "WHEN", value_parser = moment)]
    until: Option<SystemTime>,
    /// Only entries that hold this text, in any case
    #[arg(long, value_name = "TEXT")]
    grep: Option<String>,
}

/// A mistyped kind would match nothing, and so pass `--fail-on-denial`.
fn kind(text: &str) -> Result<String, String> {
    let event = serde_json::json!({"event": text});
    match serde_json::from_value::<skilljail_store::audit::Event>(event) {
        Err(error) if error.to_string().starts_with("unknown variant") => {
            Err(error.to_string().replacen("variant", "kind", 1))
        }
        _ => Ok(text.into()),
    }
}

fn moment(text: &str) -> Result<SystemTime, &'static str> {
    let ago = parse_duration(text).and_then(|ago| SystemTime::now().checked_sub(ago));
    let at = ["", ":00", " 00:00:00"]
        .iter()
        .find_map(|rest| humantime::parse_rfc3339_weak(&format!("{text}{rest}")).ok());
    at.or(ago).ok_or("write a time ago, such as 2h, or a date, such as 2026-12-01")
}

fn holds(value: &serde_json::Value, text: &str) -> bool {
    match value {
        serde_json::Value::String(string) => string.to_lowercase().contains(text),
        serde_json::Value::Array(items) => items.iter().any(|item| holds(item, text)),
        serde_json::Value::Object(fields) => fields.values().any(|field| holds(field, text)),
        _ => false,
    }
}

impl Filter {
    pub fn apply(&self, cli: &CliContext, mut entries: Vec<Entry>) -> Vec<Entry> {
        // A skill that has since been removed is still known to the log by its name.
        let name_of = |text: &String| cli.skill(text).map_or_else(|_| text.clone(), |it| it.name);
        let (skill, text) =
            (self.skill.as_ref().map(name_of), self.grep.as_deref().map(str::to_lowercase));
        entries.retain(|Entry { ts, skill: name, event, .. }| {
            let time = || humantime::parse_rfc3339(ts).unwrap_or(SystemTime::UNIX_EPOCH);
            skill.as_ref().is_none_or(|skill| skill == name)
                && (self.event.is_empty() || self.event.contains(&event.kind()))
                && (!self.denied || event.is_denial())
                && self.since.is_none_or(|since| time() >= since)
                && self.until.is_none_or(|until| time() <= until)
                && text
                    .as_ref()
                    .is_none_or(|text| holds(&serde_json::json!([event.to_string(), event]), text))
        });
        entries
    }
}
