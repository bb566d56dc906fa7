//! `dev`: lets a skill's directory be written for the rest of a session, with its permissions frozen.

use anyhow::Result;
use serde_json::json;
use skilljail_core::client::paths;
use skilljail_core::path::CanonicalPath;
use skilljail_core::skill::{INSTRUCTIONS, Skill};
use skilljail_store::approval::indented;
use skilljail_store::lock::ApprovalStatus;
use skilljail_store::session_state::{LoadedSkill, PendingChange, Widening};

use crate::context::CliContext;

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
