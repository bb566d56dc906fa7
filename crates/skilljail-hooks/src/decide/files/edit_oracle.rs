//! Detects an edit that was used as an oracle for a closed file.
//!
//! The client looks for an edit's old text in the file before it calls any hook. Its answer tells
//! the model whether a guess at the content was right, even if a hook then refuses the edit. So each
//! batch is checked afterwards, before the model sees those answers.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::Result;
use skilljail_core::classes::credentials_at;
use skilljail_core::compose::Flow;
use skilljail_core::denial::Denial;
use skilljail_core::path::CanonicalPath;
use skilljail_core::pins::Pin;
use skilljail_core::policy::{Access, FileKind};
use skilljail_core::skill::Skill;

use super::jail_view::JailView;
use super::plans::is_own_plan;
use crate::decide::context::HookContext;
use crate::event::{BatchedCall, BatchedKind, UncheckedEdit};

/// The kernel takes file timestamps from a coarse clock, which lags by up to one timer tick.
const TIMER_TICK: Duration = Duration::from_millis(10);

/// The warning for the user, if an edit in this batch was tried on a closed file.
pub fn find(
    context: &HookContext,
    calls: &[BatchedCall],
    batch_began: Option<SystemTime>,
) -> Result<Option<String>> {
    if !calls.iter().any(|call| matches!(call.kind, BatchedKind::Edit(_))) {
        return Ok(None);
    }
    let state = context.state()?;
    let Some(loaded) = context.governing(&state) else { return Ok(None) };
    let confinement = context.session.confinement(&state, loaded)?;
    if confinement.is_trusted() {
        return Ok(None);
    }
    let policy = context.session.resolve_policy(&state, &loaded.skill, &confinement)?;
    let view = JailView::new(context, &loaded.skill, &confinement, &policy.files);
    for (index, call) in calls.iter().enumerate() {
        let BatchedKind::Edit(edit) = &call.kind else { continue };
        let is_followed_by = |kind| calls[index..].iter().any(|later| later.kind == kind);
        // An edit that passed the hook before a skill loaded was none of that skill's doing.
        let precedes_skill = is_followed_by(BatchedKind::LoadSkill);
        if is_own_plan(context, &state, Access::Read, &edit.path)?
            || (precedes_skill && !edit.was_rejected)
        {
            continue;
        }
        // Later code can have changed directory or replaced a symlink, and so hidden which file the
        // client compared.
        let is_uncertain = edit.was_rejected
            && (precedes_skill || is_followed_by(BatchedKind::RunCode))
            && (edit.was_relative || may_have_been_symlink(&view, &edit.path, batch_began));
        if let Some(file) = closed_file(&view, edit).or(is_uncertain.then(|| edit.path.clone())) {
            return report(context, &loaded.skill, &file, is_uncertain).map(Some);
        }
    }
    Ok(None)
}

/// The file that the client compared, if the jail could not have read it.
fn closed_file(view: &JailView, edit: &UncheckedEdit) -> Option<PathBuf> {
    let Ok(in_jail) = view.resolve(&edit.path, &mut Pin::default()).map(|it| it.path) else {
        return Some(edit.path.clone());
    };
    let reveals_something = edit.path.exists() || edit.suggested_other_file;
    let compared = CanonicalPath::resolve(&edit.path).ok().filter(|_| reveals_something)?;
    // The jail's `/tmp/x` is not the host's, which is the one that the client compared.
    let is_hosts = view.files.is_private(&in_jail) && view.on_host(&in_jail) != *compared;
    (is_hosts || view.check(Access::Read, &in_jail).is_err()).then(|| compared.to_path_buf())
}

/// Whether the jail may have replaced a component of `path` since the batch began. Replacing a
/// directory entry changes the ctime of both the entry and its directory.
fn may_have_been_symlink(view: &JailView, path: &Path, batch_began: Option<SystemTime>) -> bool {
    let Some(began) = batch_began else { return true };
    let has_changed = |path: &Path| {
        path.symlink_metadata().ok().is_none_or(|stat| {
            let ctime = Duration::new(stat.ctime().max(0) as u64, stat.ctime_nsec() as u32);
            SystemTime::UNIX_EPOCH + ctime + TIMER_TICK >= began
        })
    };
    let mut pin = Pin::default();
    let _ = view.resolve(path, &mut pin);
    let steps = pin.steps.iter().map(CanonicalPath::lexical);
    // The jail can replace what it can write, except for the workspace's own roots.
    let replaceable = steps.filter(|step| {
        !view.files.workspace().contains(step)
            && view.files.decide_write(step, FileKind::Folder).is_ok()
    });
    replaceable
        .map(|step| view.on_host(&step))
        .any(|step| has_changed(&step) && step.parent().is_some_and(has_changed))
}

/// Logs the probe, records any credentials as read, and returns the warning.
fn report(context: &HookContext, skill: &Skill, file: &Path, is_uncertain: bool) -> Result<String> {
    let (shown, words) = (context.host().show(file), context.vocabulary());
    let (model, edit) = (words.model, words.edit_tool);
    let action = format!("test a guess at {shown} with {edit}");
    context.audit_denial(skill, &Denial::new(action, "the turn was ended", None))?;
    if let Some(class) = credentials_at(context.host(), file) {
        let flow = Flow { class, reader: Some(skill.name.clone()), hosts: Vec::new() };
        context.record(|state| state.record_flow(flow))?;
    }
    let status = if is_uncertain {
        "which may have led to a closed file at the time"
    } else {
        "which is closed to it"
    };
    Ok(format!(
        "SkillJail ended this turn: under \"{}\", {model} tried to {edit} {shown}, {status}. {edit}'s answer tells whether a guess at the content was right. {model} has not seen it, and will with your next message; {} or {} removes it.",
        skill.name, words.rewind_command, words.clear_command
    ))
}
