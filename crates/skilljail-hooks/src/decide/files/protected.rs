//! A file tool's write to a protected project file, or to the model's memory. Such a change takes
//! effect outside the jail, so it goes ahead only on the user's yes.

use std::os::unix::fs::PermissionsExt;

use anyhow::Result;
use skilljail_core::denial::Denial;
use skilljail_core::input::read_bytes;
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::Refusal;
use skilljail_core::text::shell_word;
use skilljail_store::proposal::{MAX_FILE_BYTES, Proposal, note_on_references};

use super::jailed_call::JailedCall;
use crate::adapter::DialogTopic;
use crate::decide::unanswered;
use crate::decision::{Decision, Reason};
use crate::event::FileChange;

/// Decides a write to the protected file `path`. `None` if it would leave the file as it is.
pub fn decide_write(
    call: &JailedCall,
    path: &CanonicalPath,
    change: &FileChange,
    refusal: &Refusal,
) -> Result<Option<Decision>> {
    let (context, files) = (call.context, call.view.files);
    let old = read_bytes(path, MAX_FILE_BYTES).ok();
    let new = change.applied_to(old.as_deref().unwrap_or_default());
    if new.is_some() && new.as_ref().map(String::as_bytes) == old.as_deref() {
        return Ok(None);
    }
    if call.seal.is_some() || context.is_strict()? {
        return call.refuse(path, refusal).map(Some);
    }
    let (shown, why) = (context.host().show(path), files.explain(path, refusal).reason);
    let problem = format!("\"{}\" may not write {shown} by itself ({why})", call.skill.name);
    let topic = DialogTopic::ProtectedFile { named: &call.file.path, resolved: path, files };
    let hint = context.session.hint_for_writing_skill(call.state, path);
    if !context.adapter.shows_dialog(topic) {
        return Ok(Some(propose(call, path, refusal, new, &problem)?.tell_model(hint)));
    }
    let text = match (&new, change) {
        (Some(text), _) | (None, FileChange::Replace { new: text, .. }) => text.as_bytes(),
        (None, _) => &[],
    };
    unanswered::watch_question(context)?;
    let note = note_on_references(context.host(), files, path, text);
    // The client's dialog shows the change itself below this question.
    let question = format!(
        "SkillJail: {problem}. The change would take effect outside the jail. Allow it?\n{note}"
    );
    Ok(Some(Decision::ask(Reason::ProtectedFile, question).tell_model(hint)))
}

/// Decides a write to the model's memory. `None` if `path` is elsewhere, or the skill is sealed.
pub fn decide_memory_write(
    call: &JailedCall,
    path: &CanonicalPath,
    change: &FileChange,
) -> Result<Option<Decision>> {
    let (adapter, model) = (call.context.adapter, call.context.vocabulary().model);
    let memory = adapter.memory_directory().and_then(|it| CanonicalPath::resolve(&it).ok());
    let Some(relative) = memory.and_then(|it| path.below(&it)).filter(|_| call.seal.is_none())
    else {
        return Ok(None);
    };
    let problem = format!(
        "\"{}\" wants to write to {model}'s memory, which later sessions will follow",
        call.skill.name
    );
    let (named, project) = (&call.file.path, call.view.files.project());
    if adapter.shows_dialog(DialogTopic::Memory { named, relative, project }) {
        unanswered::watch_question(call.context)?;
        let question = format!("SkillJail: {problem}. Allow it?");
        return call.back_up(path, Decision::ask(Reason::ProtectedFile, question)).map(Some);
    }
    let new = change.applied_to(&read_bytes(path, MAX_FILE_BYTES).unwrap_or_default());
    let refusal = Refusal::Content(format!("it is {model}'s memory"));
    propose(call, path, &refusal, new, &problem).map(Some)
}

/// For a call whose dialog the client might skip. Refuses it, and keeps its change as a proposal
/// for `skilljail request apply`, whose dialog is always shown.
fn propose(
    call: &JailedCall,
    path: &CanonicalPath,
    refusal: &Refusal,
    new: Option<String>,
    problem: &str,
) -> Result<Decision> {
    let Some(new) = new.filter(|new| new.len() as u64 <= MAX_FILE_BYTES) else {
        return call.refuse(path, refusal);
    };
    call.alert(path, refusal);
    let session = &call.context.session;
    let action = format!("write {}", call.context.host().show(path));
    let denial = Denial { class: refusal.class(), ..Denial::new(action, refusal, None) };
    call.context.audit_denial(call.skill, &denial)?;
    let is_executable = path.metadata().is_ok_and(|it| it.permissions().mode() & 0o100 != 0);
    session.store.propose(&Proposal::new(
        path.to_path_buf(),
        call.view.files.project(),
        call.skill,
        Some(&*session.id),
        Some(hex::encode(new)),
        is_executable,
    ))?;
    let message = format!(
        "skilljail: {problem}. The change is kept. To show it to the user and have it written, run: skilljail request apply {}",
        shell_word(path.display())
    );
    Ok(Decision::deny(Reason::ProtectedFile, message))
}
