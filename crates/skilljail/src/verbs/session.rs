//! `status`, `dev`, and the verbs that change a session's lifecycle state:
//! `release`, `off`, `on`, `pause`, `resume` and `abort`.

use std::fmt::Write;
use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};
use serde_json::json;
use skilljail_core::ceiling::{Ceiling, Forbidden};
use skilljail_core::client::names::{AGENT, PRODUCT};
use skilljail_core::client::paths;
use skilljail_core::path::CanonicalPath;
use skilljail_core::skill::{Digest, INSTRUCTIONS, Skill};
use skilljail_core::text::{listed, printable};
use skilljail_store::approval::indented;
use skilljail_store::lifecycle::LifecycleState;
use skilljail_store::lock::ApprovalStatus;
use skilljail_store::session_state::{LoadedSkill, PendingChange, SessionState, Widening};

use crate::context::CliContext;

/// A skill's approval status in one word, and what more there is to say.
fn approval_of(cli: &CliContext, skill: &Skill) -> Result<(&'static str, String)> {
    if let Err(ban) = Ceiling::admitting(cli.host(), skill, None) {
        return Ok(("blocked", ban.to_string()));
    }
    let status = cli.store.approval_status(skill, &Digest::of(skill)?)?;
    let detail = match &status {
        ApprovalStatus::Unapproved => String::new(),
        ApprovalStatus::Changed(_, changes) => listed(changes, 3),
        ApprovalStatus::Approved(lock) => listed(
            lock.risk_summary.reach.iter().chain(lock.grants.iter().map(|granted| &granted.grant)),
            4,
        ),
    };
    let is_own = matches!(&status, ApprovalStatus::Approved(lock) if cli.store.is_own(skill, lock));
    Ok((if is_own { "own" } else { status.name() }, detail))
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
        let (state, detail) =
            approval_of(cli, skill).unwrap_or_else(|error| ("broken", printable(error)));
        writeln!(text, "{}", format!("{:<width$}  {state:<10}  {detail}", skill.name).trim_end())?;
        skills.push(json!({"name": skill.name, "id": skill.id, "path": skill.root, "state": state, "detail": detail}));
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

pub fn release(cli: &CliContext) -> Result<bool> {
    let session = cli.require_session()?;
    session.end_jails_if_disk_is_full();
    let names = session.update_state(|state| {
        if matches!(state.lifecycle(), LifecycleState::Paused | LifecycleState::Disconnected) {
            return anyhow::Ok(Err(state.lifecycle()));
        }
        let names: Vec<_> = state.skills().iter().map(|entry| entry.skill.name.clone()).collect();
        state.clear_tickets();
        session.release_skills(state)?;
        session.clear_temp();
        Ok(Ok(names))
    })?;
    let names = match names {
        Ok(names) => names,
        Err(state) => return Ok(refuse(cli, state, None)),
    };
    let text = if names.is_empty() {
        "No skill is in play.".into()
    } else if cli.store.always_jails()? {
        format!(
            "Released: {}. {AGENT} stays in the project's jail, since `always_jail` is on.",
            listed(&names, 8)
        )
    } else {
        format!("Released: {}. {AGENT} is no longer jailed.", listed(&names, 8))
    };
    let project = session.load_state()?.client().project.clone();
    let written = session.written_in_session(&project).ok().flatten().filter(|_| !names.is_empty());
    cli.report(json!({"released": names}), format!("{text}\n{}", written.unwrap_or_default()));
    Ok(true)
}

pub fn turn_off(cli: &CliContext, time: Duration) -> Result<bool> {
    let session = cli.require_session()?;
    ensure!(
        session.load_state()?.client().is_known(),
        "there is no session {}; `skilljail status` lists them",
        session.id
    );
    ensure!(Ceiling::in_force().allows_off(), Forbidden("`off`".into()));
    if cli.store.config()?.strict {
        cli.report(
            json!({"session": session.id, "off": false}),
            "Strict mode is on, so the jails stay on.",
        );
        return Ok(false);
    }
    session.update_state(|state| session.set_off(state, Some(time)))?;
    let text = format!(
        "SkillJail is off in this session, for {} or until /skilljail on. Skills can do anything that you can, and what they start meanwhile stays outside the jail.",
        humantime::format_duration(time)
    );
    cli.report(json!({"session": session.id, "off": true, "seconds": time.as_secs()}), text);
    Ok(true)
}

pub fn turn_on(cli: &CliContext) -> Result<bool> {
    let session = cli.require_session()?;
    let was_off = session.load_state()?.off_for(SystemTime::now()).is_some();
    if was_off {
        session.update_state(|state| session.set_off(state, None))?;
    }
    let text = if was_off { "SkillJail is on again." } else { "SkillJail is already on." };
    cli.report(json!({"session": session.id, "off": false}), text);
    Ok(true)
}

pub fn pause(cli: &CliContext) -> Result<bool> {
    let text = "Paused. Every jailed process is frozen, and no tool runs until /skilljail resume.";
    transition(cli, LifecycleState::Paused, text)
}

pub fn resume(cli: &CliContext) -> Result<bool> {
    transition(cli, LifecycleState::Active, &format!("Resumed. {AGENT} is still jailed."))
}

pub fn abort(cli: &CliContext) -> Result<bool> {
    let text =
        "Aborted. Every jailed process was killed, and no tool runs until /skilljail release.";
    let session = cli.require_session()?;
    session.end_jails_if_disk_is_full();
    let is_aborted = transition(cli, LifecycleState::Aborted, text)?;
    if is_aborted {
        session.clear_temp();
    }
    Ok(is_aborted)
}

fn transition(cli: &CliContext, to: LifecycleState, text: &str) -> Result<bool> {
    let session = cli.require_session()?;
    // `resume` only ends a pause. The other ways to `active` are a skill's load and a client's return.
    let is_allowed = |state: &SessionState| {
        state.lifecycle().may_become(to)
            && (to != LifecycleState::Active || state.lifecycle() == LifecycleState::Paused)
    };
    // Checked first without the flock, which creates the directory, so that a mistyped id
    // leaves no session behind.
    let state = session.load_state()?;
    let refused = if !is_allowed(&state) {
        Some(state.lifecycle())
    } else {
        session.update_state(|state| {
            if !is_allowed(state) {
                return Ok(Some(state.lifecycle()));
            }
            session.transition(state, to).map(|()| None)
        })?
    };
    if let Some(state) = refused {
        return Ok(refuse(cli, state, Some(to)));
    }
    cli.report(json!({"session": session.id, "state": to}), text);
    Ok(true)
}

/// `wanted` is the state that the verb asked for, and `None` for `release`.
fn refuse(cli: &CliContext, state: LifecycleState, wanted: Option<LifecycleState>) -> bool {
    let hint = match state {
        LifecycleState::Pending => " No skill is in play.".into(),
        LifecycleState::Paused => " Resume or abort it first.".into(),
        LifecycleState::Disconnected => format!(" Start {PRODUCT} with --continue, or abort it."),
        _ => String::new(),
    };
    let cannot_be = |done: &str| format!("This session is {state}, so it cannot be {done}.{hint}");
    let text = match wanted {
        None => cannot_be("released"),
        Some(LifecycleState::Active) => cannot_be("resumed"),
        Some(wanted) if wanted == state => format!("This session is already {state}."),
        Some(wanted) => cannot_be(&wanted.to_string()),
    };
    cli.report(json!({"session": cli.session_id(), "state": state, "error": text}), &text);
    false
}

pub fn develop(cli: &CliContext, text: &str) -> Result<bool> {
    let (session, workspace) = (cli.require_session()?, cli.workspace()?);
    let path = CanonicalPath::resolve(&cli.cwd.join(cli.host().expand(text)))?;
    let is_new = !path.join(INSTRUCTIONS).exists()
        && paths::skill_directory(cli.host(), &path).is_some_and(|it| it == *path);
    if is_new {
        let change = PendingChange::widening(Widening::Develop(Skill::to_be_written(&path)));
        session.update_state(|state| session.apply_change(state, change))?;
        let text =
            format!("For this session, a new skill can be written in {}.", cli.host().show(&path));
        cli.report(
            json!({"skill": path.file_name().map(|it| it.to_string_lossy()), "path": path}),
            text,
        );
        return Ok(true);
    }
    let skill = cli.skill(text)?;
    cli.ceiling_for(&skill)?;
    let offer = cli.store.offer(&skill, &workspace)?;
    let was_own =
        matches!(&offer.standing, ApprovalStatus::Approved(lock) if cli.store.is_own(&skill, lock));
    session.update_state(|state| {
        state.consent_mut().develop(&skill, offer.lock.manifest_in(workspace.project()));
        session.apply_change(state, PendingChange::widening(Widening::Develop(skill.clone())))?;
        let tree = offer.lock.tree_sha256.clone();
        session.hold(state, LoadedSkill { skill: skill.clone(), tree, active: false, agent: None })
    })?;
    let abilities = indented("  - ", &offer.abilities());
    let text = format!(
        "For this session, {} can be edited. It stays jailed, and whatever its manifest becomes it can only:\n{abilities}",
        cli.host().show(&skill.root)
    );
    let own_note = if was_own {
        "A jail can now write it, so it is no longer marked as your own. When you have read the changes, approve it with --own again."
    } else {
        ""
    };
    cli.report(json!({"skill": skill.name, "path": skill.root}), text + own_note);
    Ok(true)
}
