//! `status` and `question`: what is installed, what is in play, and what the user was last asked.

use std::fmt::Write;
use std::time::SystemTime;

use anyhow::Result;
use serde_json::json;
use skilljail_core::ceiling::Ceiling;
use skilljail_core::skill::{Digest, Skill};
use skilljail_core::text::{listed, printable};
use skilljail_store::approval::indented;
use skilljail_store::lifecycle::LifecycleState;
use skilljail_store::lock::ApprovalStatus;

use crate::context::CliContext;

/// What `status` says of one skill.
struct Row {
    state: &'static str,
    detail: String,
    /// A line for each part of its approval that it does not get on this machine.
    above_ceiling: Vec<String>,
}

impl Row {
    fn new(state: &'static str, detail: String) -> Self {
        Self { state, detail, above_ceiling: Vec::new() }
    }

    fn of(cli: &CliContext, skill: &Skill) -> Result<Self> {
        if let Err(ban) = Ceiling::admitting(cli.host(), skill, None) {
            return Ok(Self::new("blocked", ban.to_string()));
        }
        let status = cli.store.approval_status(skill, &Digest::of(skill)?)?;
        Ok(match &status {
            ApprovalStatus::Unapproved => Self::new(status.name(), String::new()),
            ApprovalStatus::Changed(_, changes) => Self::new(status.name(), listed(changes, 3)),
            ApprovalStatus::Approved(lock) => {
                let granted = lock.grants.iter().map(|granted| &granted.grant);
                Self {
                    state: if cli.store.is_own(skill, lock) { "own" } else { status.name() },
                    detail: listed(lock.risk_summary.reach.iter().chain(granted), 4),
                    above_ceiling: if lock.trusted { Vec::new() } else { lock.above_ceiling() },
                }
            }
        })
    }
}

pub fn question(cli: &CliContext) -> Result<bool> {
    let question = cli.require_session()?.latest_question()?;
    let text = if question.is_empty() { "This session has had no dialog." } else { &question };
    cli.report(json!({"question": question}), text);
    Ok(true)
}

pub fn status(cli: &CliContext) -> Result<bool> {
    let (installed, mut text, mut skills) = (cli.installed(), String::new(), Vec::new());
    let width = installed.iter().map(|skill| skill.name.chars().count()).max().unwrap_or(0).min(40);
    for skill in &installed {
        let Row { state, detail, above_ceiling } =
            Row::of(cli, skill).unwrap_or_else(|error| Row::new("broken", printable(error)));
        writeln!(text, "{}", format!("{:<width$}  {state:<10}  {detail}", skill.name).trim_end())?;
        text += &indented("  Note: ", &above_ceiling);
        skills.push(json!({"name": skill.name, "id": skill.id, "path": skill.root, "state": state, "detail": detail, "above_ceiling": above_ceiling}));
    }
    if installed.is_empty() {
        text.push_str("No skills are installed here.\n");
    }

    let (mut in_play, mut sessions) = (Vec::new(), Vec::new());
    for session in cli.session.clone().map_or_else(|| cli.store.sessions(), |session| vec![session])
    {
        let state = if cli.session.is_some() {
            session.load_state()?
        } else {
            session.load_state().unwrap_or_default()
        };
        // A disconnected session keeps its jails until its grace period ends.
        let is_live = state.client().is_running()
            || session.remaining_grace(&state).is_some_and(|left| !left.is_zero());
        if cli.session.is_none() && (!is_live || state.skills().is_empty()) {
            continue;
        }
        let place = if cli.session.is_some() {
            "this session".into()
        } else {
            format!("session {}", session.id)
        };
        for entry in state.skills().iter().rev() {
            let role = if entry.active { "active" } else { "held" };
            writeln!(text, "{} is {role} in {place}.", entry.skill.name)?;
            in_play.push(json!({"session": session.id, "name": entry.skill.name, "state": role}));
        }
        if state.lifecycle() != LifecycleState::Pending {
            writeln!(text, "The state of {place} is {}.", state.lifecycle())?;
        }
        let off = state.off_for(SystemTime::now()).map(|left| left.as_secs().div_ceil(60));
        if let Some(minutes) = off {
            writeln!(text, "The jails of {place} are OFF, for {minutes} more minutes.")?;
        }
        let locked = state
            .tickets()
            .lockout()
            .left(SystemTime::now())
            .map(|left| left.as_secs().div_ceil(60));
        if let Some(minutes) = locked {
            writeln!(
                text,
                "After too many bad tickets, it runs no command for {minutes} minutes."
            )?;
        }
        sessions
            .push(json!({"id": session.id, "state": state.lifecycle(), "locked_minutes": locked, "off_minutes": off}));
    }
    let warnings = cli.catalog().warnings();
    cli.report(
        json!({"skills": skills, "in_play": in_play, "sessions": sessions, "warnings": warnings}),
        text + &indented("Warning: ", &warnings),
    );
    Ok(true)
}
