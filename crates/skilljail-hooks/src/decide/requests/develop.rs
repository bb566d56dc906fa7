//! `request dev DIR`: lets the agent write one skill, as a skill that creates skills must.

use anyhow::Result;
use skilljail_core::path::CanonicalPath;
use skilljail_core::skill::Skill;
use skilljail_core::text::shell_word;
use skilljail_store::session_state::{PendingChange, QuestionId, SessionState, Widening};

use super::request::{Request, check_requests_are_open, refuse};
use crate::decide::context::HookContext;

/// By convention, a skill's trial runs are kept beside it, in a directory with this after its name.
const TRIALS_SUFFIX: &str = "-workspace";

pub fn request(context: &HookContext, state: &SessionState, named: &str) -> Result<Request> {
    check_requests_are_open(context, state)?;
    let host = context.host();
    let directory = CanonicalPath::lexical(context.origin.cwd.join(host.expand(named)));
    let Some(loaded) = context.governing(state) else {
        return refuse("no skill is in play, so write the files as they are.");
    };
    let skill = checked(context, state, &directory)?;
    let trials = CanonicalPath::lexical(format!("{}{TRIALS_SUFFIX}", directory.display()));
    let trials =
        checked(context, state, &trials).ok().filter(|it| !it.instructions_file().exists());
    let (shown, name) = (host.show(&directory), shell_word(&skill.name));
    let also = trials.iter().map(|it| format!(", and its trial runs in {}", host.show(&it.root)));
    let question = format!(
        "\"{}\" wants to write the skill in {shown}{}. Allow it, for this session?\nLater sessions will see its description, and ask you before they use it.",
        loaded.skill.name,
        String::from_iter(also)
    );
    let confirmation = format!(
        "{shown} can be written for this session, and its files run in a jail. When it is done, the user can type /skilljail approve {name}, with --own if it is to have no jail."
    );
    let id = QuestionId::develop(&skill);
    let widen = [skill].into_iter().chain(trials).map(Widening::Develop).collect();
    Ok(Request::new(id, question, PendingChange { widen, ..Default::default() }, confirmation))
}

/// The skill that is or would be in `directory`, if a dialog may let it be written.
fn checked(
    context: &HookContext,
    state: &SessionState,
    directory: &CanonicalPath,
) -> Result<Skill> {
    let (host, workspace) = (context.host(), state.client().workspace(context.host())?);
    if !Skill::may_be_written_in(host, &workspace, directory) {
        return refuse(
            "name one folder in the user's or this project's folder of skills. Elsewhere in the project, no request is needed.",
        );
    }
    let skill = Skill::to_be_written(directory);
    let lock = context.session.store.lock(&skill)?;
    // Another session may have such a skill loaded, and would run the new code with those rights.
    let has_rights = lock.is_some_and(|it| {
        it.trusted
            || !it.grants.is_empty()
            || !it.risk_summary.reach.is_empty()
            || !it.outside.is_empty()
    });
    let is_plain = CanonicalPath::resolve(directory).is_ok_and(|it| it == *directory)
        && !skill.is_also_a_plugin();
    if has_rights || !is_plain {
        let directory = shell_word(host.show(directory));
        return refuse(format!(
            "that skill has more than the project, or is a link or a plugin. Only the user can let it be edited, by typing: /skilljail dev {directory}"
        ));
    }
    Ok(skill)
}
