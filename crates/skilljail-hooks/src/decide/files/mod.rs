//! The client's own file tools.
//!
//! They run in the client's process, outside any jail. So this is a policy check made before the
//! call, and not containment, and [`pins`] closes the TOCTOU gap between the check and the open.

pub mod edit_oracle;
mod jail_view;
mod jailed;
mod jailed_call;
mod limits;
pub mod pins;
mod plans;
mod protected;

use std::path::Path;

use anyhow::{Context, Result};
use skilljail_core::path::{CanonicalPath, MAX_PATH_BYTES};
use skilljail_core::policy::Access;
use skilljail_core::skill::Skill;
use skilljail_store::effective::Confinement;
use skilljail_store::session_state::{LoadedSkill, SessionState};

use super::activate;
use super::context::{CannotJail, HookContext};
use super::implicit_load::{self, FileUse};
use crate::adapter::DialogTopic;
use crate::decision::{Decision, Reason};
use crate::event::FileAccess;

use jail_view::JailView;
use jailed_call::JailedCall;

pub fn decide(context: &HookContext, file: &FileAccess) -> Result<Decision> {
    if file.path.as_os_str().len() > MAX_PATH_BYTES {
        let refusal = "skilljail: that path is too long; no file's path can be over 4096 bytes.";
        return Ok(match context.session.is_in_play() {
            true => Decision::deny(Reason::OutsidePolicy, refusal),
            false => Decision::allow(Reason::NoSkillInPlay),
        });
    }
    let state = context.state()?;
    if state.is_in_play() {
        // The client loads the instructions and skills that are beside any file it opens. A jail
        // with no broker may have planted some.
        context.session.sweep()?;
    }
    if plans::is_own_plan(context, &state, file.access(), &file.path)? {
        return Ok(Decision::default());
    }
    let owner = implicit_load::skill_at(context, &state, &file.path);
    if let Some(skill) = owner.filter(|_| file.operation.reads_content()) {
        return read_skill_file(context, file, &skill);
    }
    let Some(loaded) = context.governing(&state) else {
        return unjailed(context, file, Reason::NoSkillInPlay);
    };
    match context.session.confinement(&state, loaded)? {
        Confinement::Trusted => unjailed(context, file, Reason::SkillIsTrusted),
        confinement => confined(context, &state, loaded, confinement, file, Decision::default()),
    }
}

/// Reading a skill's file holds that skill, and the read is checked against that skill's policy.
fn read_skill_file(context: &HookContext, file: &FileAccess, skill: &Skill) -> Result<Decision> {
    let hold = |state: &mut SessionState| {
        let loaded = implicit_load::as_loaded(state, skill)?;
        let admission = implicit_load::admit(context, state, &loaded, FileUse::Read)?;
        let decision = if context.adapter.shows_dialog(DialogTopic::SkillFile(&file.path)) {
            activate::with_dialog(context, state, admission)?
        } else {
            activate::with_request(context, state, &skill.name, admission)?
        };
        Ok((decision, loaded, state.clone()))
    };
    let (decision, loaded, state) = context.update(hold).context(CannotJail)?;
    if decision.is_deny() {
        return Ok(decision);
    }
    match context.session.confinement(&state, &loaded)? {
        Confinement::Trusted => Ok(decision.if_allowed_because(Reason::SkillIsTrusted)),
        confinement => confined(context, &state, &loaded, confinement, file, decision),
    }
}

/// Checks the call against the policy and limits of a jailed or sealed skill. If it passes, the
/// result builds on `decision`.
fn confined(
    context: &HookContext,
    state: &SessionState,
    LoadedSkill { skill, .. }: &LoadedSkill,
    confinement: Confinement,
    file: &FileAccess,
    decision: Decision,
) -> Result<Decision> {
    let policy = context.session.resolve_policy(state, skill, &confinement)?;
    let view = JailView::new(context, skill, &confinement, &policy.files);
    let seal = if let Confinement::Sealed(seal) = confinement { Some(seal) } else { None };
    let decision =
        jailed::decide(&JailedCall { context, state, skill, seal, view, file }, decision)?;
    if decision.is_deny() {
        return Ok(decision);
    }
    match limits::charge(context, skill, policy.limits, &file.operation)? {
        Some(denial) => context.deny(skill, denial),
        None => Ok(decision.if_allowed_because(Reason::WithinPolicy)),
    }
}

fn unjailed(context: &HookContext, file: &FileAccess, reason: Reason) -> Result<Decision> {
    let is_skilljails_state = |path: CanonicalPath| path.is_within(&context.host().state);
    if file.access() == Access::Write
        && CanonicalPath::resolve(&file.path).is_ok_and(is_skilljails_state)
    {
        return Ok(Decision::ask(
            Reason::SelfGrant,
            "SkillJail: this file decides what skills may do. Allow the change only if you asked for it.",
        ));
    }
    if file.operation.reads_content() {
        implicit_load::record_credential_reads(context, std::slice::from_ref(&file.path))?;
    }
    Ok(Decision::allow(reason))
}

/// Records a write that a file tool has made: for the pins, for the sweep, and for undo.
pub fn after_write(context: &HookContext, path: &Path) -> Result<()> {
    let session = &context.session;
    pins::keep_for_session(context, path)?;
    if session.may_sweep() {
        // This write passed the hook, so no sweep is to move the file away.
        session.accept_write(CanonicalPath::resolve(path)?.to_path_buf())?;
    }
    Ok(session.after_write(&context.origin.call_id)?)
}
