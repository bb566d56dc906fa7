//! An agent that reads or runs a skill's files has taken in that skill's text, although the client
//! has loaded nothing. This module notices that, and holds the skill.

use std::path::{Path, PathBuf};

use anyhow::Result;
use skilljail_core::classes::credentials_at;
use skilljail_core::compose::Flow;
use skilljail_core::path::CanonicalPath;
use skilljail_core::skill::{Digest, Skill};
use skilljail_store::effective::{Confinement, SealReason};
use skilljail_store::lock::ApprovalStatus;
use skilljail_store::session_state::{LoadedSkill, PendingChange, SessionState};

use super::admission::{self, Admission, Chooser};
use super::context::HookContext;

/// How a tool call uses a skill's files.
#[derive(Clone, Copy, PartialEq)]
pub enum FileUse {
    Read,
    /// The call runs the skill's script, and so runs in that skill's jail.
    Run,
}

/// The installed skill that `path` is a part of.
pub fn skill_at(context: &HookContext, state: &SessionState, path: &Path) -> Option<Skill> {
    let resolved = CanonicalPath::resolve(path).ok().filter(|it| it.exists())?;
    if let Some(loaded) = state.skills().iter().find(|it| resolved.is_within(&it.skill.root)) {
        return Some(loaded.skill.clone());
    }
    let mut known_roots = state.client().skill_roots.iter().map(PathBuf::as_path);
    let named = CanonicalPath::lexical(path);
    let root = known_roots.find(|root| resolved.starts_with(root)).or_else(|| {
        // A skill that was installed during the session is recognised by its location.
        let mut ancestors = named.ancestors().chain(resolved.ancestors());
        ancestors.find(|directory| context.adapter.is_skill_directory(directory))
    })?;
    context.catalog(state).at(root).ok().filter(|skill| !skill.is_skilljails_own(context.host()))
}

/// `skill` as the session has it, or as it would have it once held.
pub fn as_loaded(state: &SessionState, skill: &Skill) -> Result<LoadedSkill> {
    Ok(match state.skills().get(skill) {
        Some(loaded) => loaded.clone(),
        None => LoadedSkill::held(skill.clone())?,
    })
}

/// What it takes to use the files of `used`: to hold that skill, and perhaps to switch to it.
pub fn admit(
    context: &HookContext,
    state: &SessionState,
    used: &LoadedSkill,
    file_use: FileUse,
) -> Result<Admission> {
    let (session, governing) = (&context.session, context.governing(state));
    let is_new = state.skills().get(&used.skill).is_none();
    let governs_already = governing.is_some_and(|it| it.skill.id == used.skill.id);
    if governs_already || (!is_new && file_use == FileUse::Read) {
        return Ok(Admission::empty());
    }
    // An active skill goes on governing after a read, unless it is trusted: then the text that was
    // read would have no jail at all.
    let current = governing.map(|it| session.confinement(state, it)).transpose()?;
    let under_trusted = current.is_some_and(|it| it.is_trusted());
    // Nor does reading back a skill that is being written take the place of the one that writes it.
    let is_being_written = governing.is_some() && state.consent().is_developing(&used.skill);
    let takes_over = file_use == FileUse::Run
        || under_trusted
        || !(state.skills().any_active() || is_being_written);
    let (mut admission, mut confinement) = (Admission::empty(), session.confinement(state, used)?);
    if let Confinement::Sealed(SealReason::Banned(ban)) = &confinement {
        return admission::refuse_banned(context, &used.skill, ban);
    }
    if is_new && context.origin.can_ask && needs_approval(context, state, used, &confinement)? {
        (admission, confinement) = admission::of_first_use(context, state, used, true)?;
        if let Admission::Ask { question, .. } = &mut admission {
            let (model, name) = (context.vocabulary().model, &used.skill.name);
            question.insert_str(
                0,
                &format!(
                    "{model} is about to use the files of \"{name}\", and may then follow them.\n"
                ),
            );
        }
    }
    if takes_over {
        admission = admission.and(admission::of_switch(
            context,
            state,
            &used.skill,
            &confinement,
            Chooser::Model,
        )?);
    }
    if !is_new {
        return Ok(admission);
    }
    let load =
        vec![LoadedSkill { active: under_trusted && state.skills().any_active(), ..used.clone() }];
    Ok(admission.and(Admission::Free(PendingChange {
        load,
        beneath: !takes_over,
        ..Default::default()
    })))
}

/// Whether holding the skill would seal the session, now or once SkillJail is on again.
fn needs_approval(
    context: &HookContext,
    state: &SessionState,
    LoadedSkill { skill, .. }: &LoadedSkill,
    confinement: &Confinement,
) -> Result<bool> {
    Ok(match confinement {
        Confinement::Sealed(SealReason::ApprovalsMoved { .. }) | Confinement::Jailed(_) => false,
        Confinement::Sealed(_) => true,
        Confinement::Trusted => {
            let status = context.session.store.approval_status(skill, &Digest::of(skill)?)?;
            !matches!(status, ApprovalStatus::Approved(_)) && !state.consent().is_developing(skill)
        }
    })
}

/// Records the credentials among `paths`, which are about to be read outside any jail. Composition
/// rule R1 then asks before a later skill brings a host that they could be sent to.
pub fn record_credential_reads(context: &HookContext, paths: &[PathBuf]) -> Result<()> {
    let spellings = paths.iter().filter(|path| path.exists()).flat_map(|path| {
        [CanonicalPath::lexical(path)].into_iter().chain(CanonicalPath::resolve(path))
    });
    for class in spellings.filter_map(|path| credentials_at(context.host(), &path)) {
        context
            .record(|state| state.record_flow(Flow { class, reader: None, hosts: Vec::new() }))?;
    }
    Ok(())
}
