//! `request release`: lets go of the held skills.

use anyhow::Result;
use skilljail_core::text::listed;
use skilljail_store::session_state::{PendingChange, QuestionId, SessionState};

use super::request::{Request, refuse};
use crate::decide::context::HookContext;

pub fn request(context: &HookContext, state: &SessionState) -> Result<Request> {
    if state.skills().is_empty() {
        return refuse("no skill is held.");
    }
    if state.skills().any_active() {
        return refuse("a skill is still active, and none is released before its turn ends.");
    }
    let skills =
        Vec::from_iter(state.skills().iter().rev().filter(|it| !it.skill.is_project_jail()));
    let always_jails = context.session.store.always_jails()?;
    if skills.is_empty() && always_jails {
        return refuse("the user has turned `always_jail` on, so the project's jail stays.");
    }
    let names = match listed(skills.iter().map(|loaded| &loaded.skill.name), 4) {
        names if names.is_empty() => "text from a plugin's hook".into(),
        names => names,
    };
    let outcome = if always_jails { "stay in the project's jail" } else { "are no longer jailed" };
    let (model, clear) = (context.vocabulary().model, context.vocabulary().clear_command);
    let written = context.session.written_in_session(&state.client().project)?;
    let written = written.map(|line| format!("\n{line}")).unwrap_or_default();
    Ok(Request {
        id: QuestionId::release(state.turn_count()),
        question: format!(
            "{model} is still jailed because it used {names}. Let it out?\nSay yes if you have moved on to other work. What the skill told {model} stays in this conversation; {clear} removes it.{written}"
        ),
        change: PendingChange { release: true, ..Default::default() },
        confirmation: format!("released. Commands and tools {outcome}."),
        proposals: Vec::new(),
    })
}
