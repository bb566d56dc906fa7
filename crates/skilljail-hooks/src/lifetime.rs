//! The life of a session and of its turns: skills go from active to held, and are then released.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use skilljail_core::input::consult;
use skilljail_core::settings::Settings;
use skilljail_store::audit::{Event, Summary};
use skilljail_store::config::AfterTurn;
use skilljail_store::force::Force;
use skilljail_store::ledger::{Ledger, remember};
use skilljail_store::state::State;

use crate::files::pinning;
use crate::holding::CannotHold;
use crate::{Call, Reply, agents, batch, client, entering, loading, styles};

pub fn start(call: &Call) -> Result<Reply> {
    let source = &*call.input.source;
    let client = client::describe(call);
    if let Some(env_file) = &client.env_file {
        write_hand_over(call, env_file)?;
    }
    call.session
        .update_client_state(|state| state.invocation = client::invocation(call, &client))?;
    let ledger = call.session.update(|ledger| {
        let is_new = !ledger.client.is_known();
        ledger.inherits |= is_new && matches!(source, "fork" | "resume" | "compact");
        if source == "compact" && !is_new {
            ledger.client.env_file = client.env_file.or(ledger.client.env_file.take());
        } else {
            call.session.catch_up(ledger)?;
            ledger.client = client;
            ledger.end_turn();
            call.session.reconnect(ledger)?;
        }
        anyhow::Ok(ledger.clone())
    })?;
    if source == "startup" {
        call.session.store.forget_old_sessions();
        call.session.store.prune_journals();
        let _ = call.session.store.expire_logs();
    }
    // `claude --agent NAME` preloads that agent's skills.
    let preloaded = agents::preload(call)?;
    let sealed_agents = call.update(|ledger| {
        let own = call
            .input
            .agent_type
            .iter()
            .flat_map(|it| call.session.catalog(ledger).plugin_agents(it));
        let mut entries: Vec<_> = own.filter_map(|agent| ledger.entry(&agent).cloned()).collect();
        entries
            .retain(|entry| call.session.force(ledger, entry).is_ok_and(|it| it == Force::Sealed));
        entries.iter().map(|entry| styles::offer(call, ledger, entry)).collect::<Result<Vec<_>>>()
    })?;
    let held = ledger
        .skills
        .iter()
        .map(|entry| entering::note_for_model(call, &ledger, entry))
        .collect::<Result<Vec<_>>>()?;
    let warnings =
        if source == "compact" { Vec::new() } else { call.session.catalog(&ledger).warnings() };
    let standstill = ledger.state.standstill().filter(|_| ledger.is_in_play()).map(String::from);
    let outdated = (call.machine().plugin().is_none() && Settings::of_user(call.machine()).has_outdated_hooks())
        .then(|| "its hooks in settings.json are from an older version, and one is missing. Run `skilljail install` again.".into());
    let warnings: Vec<_> = warnings
        .iter()
        .chain(&standstill)
        .chain(&outdated)
        .map(|warning| format!("SkillJail: {warning}"))
        .collect();
    let reply = Reply::default()
        .telling_model([held, preloaded].concat().join("\n"))
        .telling_user([warnings, sealed_agents].concat().join("\n"));
    styles::hold(call, reply)
}

pub fn has_hand_over(call: &Call, env_file: &Path) -> bool {
    consult(env_file).is_some_and(|text| text.contains(&call.session.hand_over()))
}

fn write_hand_over(call: &Call, env_file: &Path) -> Result<()> {
    skilljail_store::make_folder(env_file.parent().unwrap_or(env_file))?;
    fs::write(env_file, call.session.hand_over())
        .with_context(|| format!("cannot write {}", env_file.display()))
}

pub fn open_turn(call: &Call) -> Result<Reply> {
    if call.session.is_in_play() {
        if let Some(refusal) = batch::hold_back(call)? {
            return Ok(refusal);
        }
        call.session.sweep().context(CannotHold)?;
        call.update(|ledger| {
            ledger.turn_open = true;
            ledger.note_activity();
            Ok(())
        })?;
    }
    // A plugin may have been turned on, or a style chosen, since the session began.
    let reply = styles::hold(call, loading::scheduled(call)?).context(CannotHold)?;
    if call.session.is_in_play() { batch::with_alerts(call, reply) } else { Ok(reply) }
}

/// Follows the main conversation's turns. One that is still open when the next begins ended by Esc.
pub fn follow_turn(call: &Call, ledger: &mut Ledger) {
    let id = &call.input.prompt_id;
    if call.agent().is_some() || id.is_empty() || *id == ledger.turn_id {
        return;
    }
    if ledger.turn_open && call.event().starts_with("UserPrompt") {
        ledger.turns += 1;
        ledger.pause_turn();
        if ledger.working.is_empty() && ledger.tickets.is_empty() {
            ledger.end_turn();
        }
    }
    ledger.turn_id.clone_from(id);
}

pub fn close_turn(call: &Call) -> Result<Reply> {
    let ledger = call.session.read()?;
    if !ledger.is_in_play() && ledger.tickets.is_empty() && ledger.pending.is_empty() {
        return Ok(Reply::default());
    }
    let after_turn = call.session.store.config()?.after_turn;
    if call.event() == "Stop" && call.input.background_tasks.is_empty() {
        // An Esc ends a batch with no event.
        pinning::release(call, |_| true)?;
    }
    call.update(|ledger| {
        ledger.turns += 1;
        // Only `Stop` lists the background work, so after a failed turn there may be some.
        if call.event() != "Stop" || !call.input.background_tasks.is_empty() {
            ledger.pause_turn();
        } else {
            ledger.end_turn();
            // A pause or an abort is never undone by the end of a turn.
            if after_turn == AfterTurn::Release && ledger.state.standstill().is_none() {
                call.session.release(ledger)?;
            }
        }
        Ok(())
    })?;
    batch::with_alerts(call, Reply::default())
}

/// A subagent's end releases nothing: what it read comes back in its report.
pub fn subagent_stopped(call: &Call) -> Result<Reply> {
    if call.agent().is_some() {
        call.update(|ledger| {
            ledger.working.retain(|agent| Some(&**agent) != call.agent());
            ledger
                .tickets
                .retain(|ticket| ticket.agent.as_deref() != call.agent() || ticket.in_background);
            Ok(())
        })?;
    }
    Ok(Reply::default())
}

/// The ledger stays, so that a session that is resumed still holds its skills.
pub fn end(call: &Call) -> Result<Reply> {
    call.session.stop_jails();
    if call.session.is_in_play() {
        call.update(|ledger| {
            ledger.end_turn();
            match ledger.state {
                State::Active => call.session.transit(ledger, State::Completed)?,
                State::Paused => call.session.transit(ledger, State::Disconnected)?,
                _ => {}
            }
            Ok(())
        })?;
    }
    let audit = call.session.audit();
    let log = audit.read()?;
    if !log.entries.is_empty() {
        audit.record("", Event::Summary(Summary::of(&log.entries)))?;
    }
    call.session.clear_temp();
    Ok(Reply::default())
}

/// `/add-dir`, which only the user can type.
pub fn directory_added(call: &Call) -> Result<Reply> {
    call.update(|ledger| {
        if let Some(folder) =
            call.input.directory.clone().filter(|_| call.input.source == "slash_command")
        {
            remember(&mut ledger.client.added, folder);
        }
        Ok(Reply::default())
    })
}

/// A project file never turns SkillJail off, and the user's own does so only with no skill in play.
pub fn settings_changed(call: &Call) -> Result<Reply> {
    if let Some(file) = call.input.file_path.as_ref().filter(|_| call.session.may_sweep()) {
        // A jail with no broker may have made it, in a command that is still running.
        let before = consult(file);
        call.session.sweep()?;
        if consult(file) != before
            || before.is_none() && !call.session.client_state()?.alerts.is_empty()
        {
            return batch::with_alerts(call, Reply::deny("SkillJail moved this file away."));
        }
    }
    let changed = call
        .input
        .file_path
        .clone()
        .filter(|_| call.input.source.ends_with("settings"))
        .map(Settings::read);
    let is_users = matches!(&*call.input.source, "user_settings" | "policy_settings");
    // With no plugin, the user's file is what holds these hooks.
    let holds_hooks = call.input.source == "user_settings" && call.machine().plugin().is_none();
    let turns_off = |settings: &Settings| {
        let drops_hooks = holds_hooks && !settings.has_installed_hooks();
        let moves_state = !is_users && settings.moves_state();
        let other = drops_hooks.then_some("hooks").or(moves_state.then_some("SKILLJAIL_HOME"));
        settings.turns_off_skilljail().or(other.map(String::from))
    };
    Ok(match changed.and_then(|settings| turns_off(&settings).map(|key| (key, settings.file))) {
        Some((key, file)) if !is_users || call.session.is_in_play() => {
            let problem = format!(
                "SkillJail ignored `{key}` in {}, which would let skills out of their jails. It takes effect in the next session unless you remove it.",
                call.machine().show(&file)
            );
            Reply::deny(&problem).telling_user(problem)
        }
        _ => Reply::default(),
    })
}
