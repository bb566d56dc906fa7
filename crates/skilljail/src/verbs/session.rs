//! The verbs that change a session's lifecycle state: `release`, `off`, `on`, `pause`, `resume` and `abort`.

use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};
use serde_json::json;
use skilljail_core::ceiling::{Ceiling, Forbidden};
use skilljail_core::client::names::{AGENT, PRODUCT};
use skilljail_core::text::listed;
use skilljail_store::lifecycle::LifecycleState;
use skilljail_store::session_state::SessionState;

use crate::context::CliContext;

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
