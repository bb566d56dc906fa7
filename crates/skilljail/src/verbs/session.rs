//! `status`, `release` and `dev`: the skills that are installed, and those in play.

use std::fmt::Write;
use std::path::Path;

use anyhow::Result;
use serde_json::json;
use skilljail_core::skill::{Digest, Skill};
use skilljail_core::text::{listed, printable};
use skilljail_store::approval::indented;
use skilljail_store::ledger::{Effect, InPlay};
use skilljail_store::lock::Standing;

use crate::setting::Setting;

/// A skill's state in one word, and what more there is to say.
fn state_of(setting: &Setting, skill: &Skill) -> Result<(&'static str, String)> {
    let standing = setting.store.standing(skill, &Digest::of(skill)?)?;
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

pub fn status(setting: &Setting) -> Result<bool> {
    let (installed, mut text, mut skills) = (setting.installed(), String::new(), Vec::new());
    let width = installed.iter().map(|skill| skill.name.chars().count()).max().unwrap_or(0).min(40);
    for skill in &installed {
        let (state, detail) =
            state_of(setting, skill).unwrap_or_else(|error| ("broken", printable(error)));
        writeln!(text, "{}", format!("{:<width$}  {state:<10}  {detail}", skill.name).trim_end())?;
        skills.push(json!({"name": skill.name, "id": skill.id, "path": skill.root, "state": state, "detail": detail}));
    }
    if installed.is_empty() {
        text.push_str("No skills are installed here.\n");
    }

    let mut in_play = Vec::new();
    for session in
        setting.session.clone().map_or_else(|| setting.store.sessions(), |session| vec![session])
    {
        let ledger = if setting.session.is_some() {
            session.read()?
        } else {
            session.read().unwrap_or_default()
        };
        let is_running =
            ledger.client.pid.is_some_and(|pid| Path::new(&format!("/proc/{pid}")).exists());
        for entry in ledger.skills.iter().rev().filter(|_| is_running || setting.session.is_some())
        {
            let state = if entry.active { "active" } else { "held" };
            let place = if setting.session.is_some() {
                "this session".into()
            } else {
                format!("session {}", session.id)
            };
            writeln!(text, "{} is {state} in {place}.", entry.skill.name)?;
            in_play.push(json!({"session": session.id, "name": entry.skill.name, "state": state}));
        }
    }
    let warnings = setting.catalog().warnings();
    setting.report(
        json!({"skills": skills, "in_play": in_play, "warnings": warnings}),
        text + &indented("Warning: ", &warnings),
    );
    Ok(true)
}

pub fn release(setting: &Setting) -> Result<bool> {
    let session = setting.require_session()?;
    let names = session.update(|ledger| {
        let names: Vec<_> = ledger.skills.iter().map(|entry| entry.skill.name.clone()).collect();
        ledger.tickets.clear();
        session.release(ledger).map(|()| names)
    })?;
    let text = if names.is_empty() {
        "No skill is in play.".into()
    } else {
        format!("Released: {}. Claude is no longer jailed.", listed(&names, 8))
    };
    setting.report(json!({"released": names}), text);
    Ok(true)
}

pub fn develop(setting: &Setting, text: &str) -> Result<bool> {
    let (session, skill, workspace) =
        (setting.require_session()?, setting.skill(text)?, setting.workspace()?);
    let offer = setting.store.offer(&skill, &workspace)?;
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
        setting.machine().show(&skill.root)
    );
    setting.report(json!({"skill": skill.name, "path": skill.root}), text);
    Ok(true)
}
