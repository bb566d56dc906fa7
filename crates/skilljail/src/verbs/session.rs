//! `status`, `dev` and the verbs that move a session on: the skills that are installed, and those in play.

use std::fmt::Write;
use std::time::SystemTime;

use anyhow::Result;
use serde_json::json;
use skilljail_core::skill::{Digest, Skill};
use skilljail_core::text::{listed, printable};
use skilljail_store::approval::indented;
use skilljail_store::ledger::{Effect, InPlay, Ledger};
use skilljail_store::lock::Standing;
use skilljail_store::state::State;

use crate::context::CliContext;

/// A skill's state in one word, and what more there is to say.
fn state_of(cli: &CliContext, skill: &Skill) -> Result<(&'static str, String)> {
    let standing = cli.store.standing(skill, &Digest::of(skill)?)?;
    let detail = match &standing {
        Standing::Unapproved => String::new(),
        Standing::Changed(_, changes) => listed(changes, 3),
        Standing::Approved(lock) => listed(
            lock.risk_summary.reach.iter().chain(lock.grants.iter().map(|granted| &granted.grant)),
            4,
        ),
    };
    Ok((standing.name(), detail))
}

pub fn status(cli: &CliContext) -> Result<bool> {
    let (installed, mut text, mut skills) = (cli.installed(), String::new(), Vec::new());
    let width = installed.iter().map(|skill| skill.name.chars().count()).max().unwrap_or(0).min(40);
    for skill in &installed {
        let (state, detail) =
            state_of(cli, skill).unwrap_or_else(|error| ("broken", printable(error)));
        writeln!(text, "{}", format!("{:<width$}  {state:<10}  {detail}", skill.name).trim_end())?;
        skills.push(json!({"name": skill.name, "id": skill.id, "path": skill.root, "state": state, "detail": detail}));
    }
    if installed.is_empty() {
        text.push_str("No skills are installed here.\n");
    }

    let (mut in_play, mut sessions) = (Vec::new(), Vec::new());
    for session in cli.session.clone().map_or_else(|| cli.store.sessions(), |session| vec![session])
    {
        let ledger = if cli.session.is_some() {
            session.read()?
        } else {
            session.read().unwrap_or_default()
        };
        // A disconnected session has jails until its grace runs out.
        let is_live = ledger.client.is_running()
            || session.grace_left(&ledger).is_some_and(|left| !left.is_zero());
        if cli.session.is_none() && (!is_live || ledger.skills.is_empty()) {
            continue;
        }
        let place = if cli.session.is_some() {
            "this session".into()
        } else {
            format!("session {}", session.id)
        };
        for entry in ledger.skills.iter().rev() {
            let state = if entry.active { "active" } else { "held" };
            writeln!(text, "{} is {state} in {place}.", entry.skill.name)?;
            in_play.push(json!({"session": session.id, "name": entry.skill.name, "state": state}));
        }
        if ledger.state != State::Pending {
            writeln!(text, "The state of {place} is {}.", ledger.state)?;
        }
        let locked = ledger.lockout.left(SystemTime::now()).map(|left| left.as_secs().div_ceil(60));
        if let Some(minutes) = locked {
            writeln!(
                text,
                "After too many bad tickets, it runs no command for {minutes} minutes."
            )?;
        }
        sessions.push(json!({"id": session.id, "state": ledger.state, "locked_minutes": locked}));
    }
    let warnings = cli.catalog().warnings();
    cli.report(
        json!({"skills": skills, "in_play": in_play, "sessions": sessions, "warnings": warnings}),
        text + &indented("Warning: ", &warnings),
    );
    Ok(true)
}

pub fn release(cli: &CliContext) -> Result<bool> {
    let session = cli.require_session()?;
    let names = session.update(|ledger| {
        if matches!(ledger.state, State::Paused | State::Disconnected) {
            return anyhow::Ok(Err(ledger.state));
        }
        let names: Vec<_> = ledger.skills.iter().map(|entry| entry.skill.name.clone()).collect();
        ledger.tickets.clear();
        session.release(ledger)?;
        Ok(Ok(names))
    })?;
    let names = match names {
        Ok(names) => names,
        Err(state) => return Ok(refuse(cli, state, "released")),
    };
    let text = if names.is_empty() {
        "No skill is in play.".into()
    } else {
        format!("Released: {}. Claude is no longer jailed.", listed(&names, 8))
    };
    cli.report(json!({"released": names}), text);
    Ok(true)
}

pub fn pause(cli: &CliContext) -> Result<bool> {
    let text = "Paused. Every jailed process is frozen, and no tool runs until /skilljail resume.";
    transit(cli, State::Paused, "paused", text)
}

pub fn resume(cli: &CliContext) -> Result<bool> {
    transit(cli, State::Active, "resumed", "Resumed. Claude is still jailed.")
}

pub fn abort(cli: &CliContext) -> Result<bool> {
    let text =
        "Aborted. Every jailed process was killed, and no tool runs until /skilljail release.";
    transit(cli, State::Aborted, "aborted", text)
}

fn transit(cli: &CliContext, to: State, done: &str, text: &str) -> Result<bool> {
    let session = cli.require_session()?;
    // The other ways to `active` are a skill's and a client's.
    let is_allowed = |ledger: &Ledger| {
        ledger.state.may_become(to) && (to != State::Active || ledger.state == State::Paused)
    };
    // Looked at first, so that a mistyped id leaves no session behind.
    let ledger = session.read()?;
    let refused = if !is_allowed(&ledger) {
        Some(ledger.state)
    } else {
        session.update(|ledger| {
            if !is_allowed(ledger) {
                return Ok(Some(ledger.state));
            }
            session.transit(ledger, to).map(|()| None)
        })?
    };
    if let Some(state) = refused {
        return Ok(refuse(cli, state, done));
    }
    cli.report(json!({"session": session.id, "state": to}), text);
    Ok(true)
}

fn refuse(cli: &CliContext, state: State, done: &str) -> bool {
    let way_on = match state {
        State::Pending => " No skill is in play.",
        State::Paused => " Resume or abort it first.",
        State::Disconnected => " Start Claude Code with --continue, or abort it.",
        State::Active | State::Aborted | State::Completed => "",
    };
    let text = if state.to_string() == done {
        format!("This session is already {state}.")
    } else {
        format!("This session is {state}, so it cannot be {done}.{way_on}")
    };
    cli.report(json!({"session": cli.session_id(), "state": state, "error": text}), &text);
    false
}

pub fn develop(cli: &CliContext, text: &str) -> Result<bool> {
    let (session, skill, workspace) = (cli.require_session()?, cli.skill(text)?, cli.workspace()?);
    let offer = cli.store.offer(&skill, &workspace)?;
    session.update(|ledger| {
        ledger.in_development.retain(|(id, _)| *id != skill.id);
        ledger.in_development.push((skill.id.clone(), offer.lock.manifest_in(workspace.project())));
        let entry = InPlay {
            skill: skill.clone(),
            tree: offer.lock.tree_sha256.clone(),
            active: false,
            agent: None,
        };
        let was_open = ledger.turn_open;
        session
            .apply(ledger, Effect { enter: vec![entry], ..Effect::default() })
            .map(|()| ledger.turn_open = was_open)
    })?;
    let abilities = indented("  - ", &offer.abilities());
    let text = format!(
        "For this session, {} can be edited. It stays jailed, and whatever its manifest becomes it can only:\n{abilities}",
        cli.machine().show(&skill.root)
    );
    cli.report(json!({"skill": skill.name, "path": skill.root}), text);
    Ok(true)
}
