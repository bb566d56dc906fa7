//! `audit`: the log as a timeline.

use std::fmt::Write;

use anyhow::Result;
use serde_json::json;
use skilljail_core::text::{listed, printable};
use skilljail_store::audit::{Decision, Event, Summary};

use crate::setting::Setting;

/// The text shows this many of the latest entries. `--json` has them all.
const MAX_SHOWN: usize = 200;

pub fn audit(setting: &Setting, skill: Option<&str>, fail_on_denial: bool) -> Result<bool> {
    let mut log = setting
        .session
        .as_ref()
        .map_or_else(|| setting.store.whole_log(), |session| session.audit().read())?;
    if let Some(text) = skill {
        let name = setting.skill(text).map_or_else(|_| text.into(), |skill| skill.name);
        log.entries.retain(|entry| entry.skill == name);
    }
    let summary = Summary::of(&log.entries);
    let hidden = log.entries.len().saturating_sub(MAX_SHOWN);
    let mut text = if hidden > 0 {
        format!("({hidden} earlier entries; --json has them)\n")
    } else {
        String::new()
    };
    for entry in &log.entries[hidden..] {
        let time = entry.ts.get(..19).unwrap_or(&entry.ts).replace('T', " ");
        writeln!(
            text,
            "{}  {}  {}",
            printable(time),
            printable(&entry.skill),
            printable(describe(&entry.event))
        )?;
    }
    writeln!(text, "In all: {}.", totals(&summary))?;
    if log.unreadable > 0 {
        writeln!(text, "{} lines could not be read.", log.unreadable)?;
    }
    setting.report(
        json!({"entries": log.entries, "summary": summary, "unreadable": log.unreadable}),
        text,
    );
    Ok(!fail_on_denial || (summary.denials == 0 && log.unreadable == 0))
}

fn totals(Summary { skills, commands, requests, denials }: &Summary) -> String {
    let skills = if skills.is_empty() { "no skill".into() } else { listed(skills, 5) };
    format!("{skills}; commands {commands}, requests {requests}, refused {denials}")
}

fn describe(event: &Event) -> String {
    match event {
        Event::Approval { trusted, .. } => if *trusted { "trusted" } else { "approved" }.into(),
        Event::Revocation => "revoked".into(),
        Event::Grant { grant, lasting } => {
            format!("granted {grant}{}", if *lasting { "" } else { " for the session" })
        }
        Event::Activation { active, .. } => if *active { "activated" } else { "held" }.into(),
        Event::Release => "released".into(),
        Event::State { to, .. } => format!("session {to}"),
        Event::Command { command, status } => format!("ran (exit {status}) {command}"),
        Event::Denial { action, reason, .. } => format!("REFUSED {action} ({reason})"),
        Event::Request { method, host, port, decision, reason } => {
            let refused = if *decision == Decision::Deny { "REFUSED " } else { "" };
            format!(
                "{refused}{method} {host}:{port}{}",
                reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default()
            )
        }
        Event::Unjailed { command } => format!("UNJAILED {command}"),
        Event::Summary(summary) => format!("session ended: {}", totals(summary)),
    }
}
