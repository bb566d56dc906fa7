//! Brings the project's profile into the dialog of the first skill that would use it.

use anyhow::Result;
use skilljail_core::manifest::Manifest;
use skilljail_core::text::printable;
use skilljail_store::effective::Confinement;
use skilljail_store::project::{ProfileOffer, ProjectRecord};
use skilljail_store::session_state::{
    LoadedSkill, PendingChange, QuestionId, SessionState, Widening,
};

use super::admission::{self, Admission, Chooser};
use super::context::HookContext;
use crate::decision::Decision;

/// The project's record, and the profile that waits for approval, or why its file cannot be used.
fn pending(
    context: &HookContext,
    state: &SessionState,
) -> Result<(ProjectRecord, skilljail_store::Result<Option<ProfileOffer>>)> {
    let (store, workspace) = (context.session.store, state.client().workspace(context.host())?);
    let record = store.project_of(&workspace)?;
    let offer = store.pending_profile(&record, &workspace);
    Ok((record, offer))
}

/// `admission`, with the profile added to its question if that is still to be asked.
///
/// A no to a dialog blocks the skill, so the profile is shown once in a session, and the skill can
/// then be had without it. After that it is shown only with a skill's first approval.
pub fn add_to(
    context: &HookContext,
    state: &mut SessionState,
    admission: Admission,
) -> Result<Admission> {
    let Some(change) = admission.change() else { return Ok(admission) };
    let Some(loaded) = change.load.last().cloned() else { return Ok(admission) };
    let approval = change.approve.iter().find(|it| it.skill.id == loaded.skill.id);
    let manifest = match (approval, context.session.confinement(state, &loaded)?) {
        (Some(approval), _) => approval.lock.manifest.clone(),
        (None, Confinement::Jailed(permissions)) if !permissions.is_tight() => {
            permissions.manifest().clone()
        }
        _ => return Ok(admission),
    };
    if !manifest.uses_workspace() || !may_ask(context, state)? {
        return Ok(admission);
    }
    let (record, Ok(Some(offer))) = pending(context, state)? else { return Ok(admission) };
    if !offer.fits_a_dialog() || (was_shown(&record, &offer) && approval.is_none()) {
        return Ok(admission);
    }
    let asked = question(context, state, record, offer, &loaded, manifest)?;
    state.consent_mut().record_asked(QuestionId::profile());
    Ok(admission.and(asked))
}

fn may_ask(context: &HookContext, state: &SessionState) -> Result<bool> {
    Ok(context.origin.can_ask
        && !context.is_strict()?
        && !state.consent().was_asked(&QuestionId::profile()))
}

fn was_shown(record: &ProjectRecord, offer: &ProfileOffer) -> bool {
    record.offered.as_ref() == Some(&offer.profile.source)
}

/// For `request project`. `None` if nothing waits that a dialog may approve.
pub fn on_request(context: &HookContext, state: &SessionState) -> Result<Option<Admission>> {
    let Some(loaded) = context.governing(state) else { return Ok(None) };
    let Confinement::Jailed(permissions) = context.session.confinement(state, loaded)? else {
        return Ok(None);
    };
    let (record, offer) = pending(context, state)?;
    let offer = offer.ok().flatten().filter(ProfileOffer::fits_a_dialog);
    offer
        .map(|it| question(context, state, record, it, loaded, permissions.manifest().clone()))
        .transpose()
}

/// The question that approves `offer`. This also records that the profile has been shown.
fn question(
    context: &HookContext,
    state: &SessionState,
    record: ProjectRecord,
    offer: ProfileOffer,
    loaded: &LoadedSkill,
    manifest: Manifest,
) -> Result<Admission> {
    let (session, root) = (&context.session, record.root.clone());
    session.store.update_project(&root, |it| it.offered = Some(offer.profile.source.clone()))?;
    let question = offer.summary()
        + "Yes approves that for this project, from now on. /skilljail project shows it.\n";
    let record = ProjectRecord { profile: Some(offer.profile.clone()), ..record };
    let change = PendingChange {
        agree: vec![QuestionId::profile()],
        ..PendingChange::widening(Widening::ApproveProfile { root, profile: offer.profile.into() })
    };
    let asked = Admission::Ask { question, change };
    if state.flows().is_empty() {
        return Ok(asked);
    }
    // The profile's hosts are a new way out for the credentials that have been read (R1).
    let widened = session.preview(state, loaded, manifest, &record)?;
    Ok(asked.and(admission::of_switch(context, state, &loaded.skill, &widened, Chooser::Person)?))
}

/// Adds to the decision that has loaded a skill a word on a profile that no dialog has shown.
pub fn mention(
    context: &HookContext,
    state: &SessionState,
    decision: Decision,
) -> Result<Decision> {
    let governing =
        context.governing(state).map(|it| context.session.confinement(state, it)).transpose()?;
    if !decision.is_allow() || !governing.is_some_and(|it| it.takes_profile()) {
        return Ok(decision);
    }
    let (record, offer) = pending(context, state)?;
    Ok(match offer {
        Err(error) => decision.tell_user([format!("SkillJail: this project's profile grants nothing: {}", printable(error))]),
        Ok(Some(offer)) if !offer.fits_a_dialog() => decision.tell_user([
            "SkillJail: this project's .skilljail.yaml asks for sensitive or very wide access, and grants nothing yet. See it with /skilljail project.".into(),
        ]),
        Ok(Some(offer)) if !was_shown(&record, &offer) && may_ask(context, state)? => decision.tell_model([
            "This project's usual needs are not approved yet. Before you install packages or start a server, ask for all of them at once by running: skilljail request project".into(),
        ]),
        Ok(_) => decision,
    })
}
