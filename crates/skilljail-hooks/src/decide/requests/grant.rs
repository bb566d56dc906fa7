//! `request KIND VALUE [--always]`: one more rule, for the project or for the skill's plugin.

use anyhow::Result;
use skilljail_core::ceiling::{Ceiling, Forbidden};
use skilljail_core::env_vars::is_plain;
use skilljail_core::manifest::{Grant, GrantKind};
use skilljail_store::project::Holder;
use skilljail_store::session_state::{
    LoadedSkill, PendingChange, QuestionId, SessionState, Widening,
};

use super::request::{Request, check_requests_are_open, refuse};
use crate::decide::admission::{self, Admission, Chooser};
use crate::decide::context::HookContext;

#[derive(Clone, Copy, PartialEq)]
pub enum Lasting {
    Session,
    Always,
}

pub fn request(
    context: &HookContext,
    state: &SessionState,
    grant: Grant,
    lasting: Lasting,
) -> Result<Request> {
    check_requests_are_open(context, state)?;
    if Ceiling::in_force().forbids(&grant) {
        return refuse(format!("{}.", Forbidden(format!("`{grant}`"))));
    }
    let without_refusal =
        || context.governing(state).filter(|it| needs_no_refusal(context, state, it, &grant));
    let Some(loaded) = state.skill_denied(&grant).or_else(without_refusal) else {
        if grant.kind == GrantKind::Env && context.host().env.contains_key(&grant.value) {
            return refuse(format!(
                "that variable may hold a credential, so it cannot be requested. The user can type: /skilljail grant SKILL {grant} --here"
            ));
        }
        return refuse(format!(
            "`{grant}` was not refused, so it cannot be requested. Use a request exactly as a refusal gave it."
        ));
    };
    let opening = match grant.kind {
        GrantKind::Listen => "has a server in its jail that your browser cannot reach",
        _ => "was stopped by its jail",
    };
    to_widen(context, state, loaded, grant, lasting, opening)
}

/// Whether `grant` may be requested though it was never refused. A missing variable raises no
/// refusal, and nor does a rule that is granted for the session, which the user may want to last.
fn needs_no_refusal(
    context: &HookContext,
    state: &SessionState,
    loaded: &LoadedSkill,
    grant: &Grant,
) -> bool {
    let is_set_and_plain = grant.kind == GrantKind::Env
        && grant.kind.check(&grant.value).is_ok()
        && context.host().env.get(&grant.value).is_some_and(|value| is_plain(&grant.value, value));
    is_set_and_plain
        || state.consent().grants_of(&Holder::all_of(&loaded.skill, false)).any(|it| it == grant)
}

/// The question that gives `grant` to `loaded`, and to whoever shares its work.
pub fn to_widen(
    context: &HookContext,
    state: &SessionState,
    loaded: &LoadedSkill,
    grant: Grant,
    lasting: Lasting,
    opening: &str,
) -> Result<Request> {
    let (session, skill) = (&context.session, &loaded.skill);
    let current = session.confinement(state, loaded)?;
    let old_notes = session.resolve_policy(state, skill, &current)?.risk.notes;
    let Some(widened) = current.with_grant(&grant) else {
        return refuse("that skill has no jail to widen.");
    };
    let holder = Holder::of_request(skill, &current, &grant);
    let (id, who) = (QuestionId::grant(&holder, &grant), holder.describe(skill));
    let next_step = match grant.kind {
        GrantKind::Listen => "The server is published as it runs, with no restart.",
        _ => "Run the command again.",
    };
    let (span, widening) = match lasting {
        Lasting::Session => {
            ("for this session", Widening::GrantForSession { holder, grant: grant.clone() })
        }
        Lasting::Always => {
            let root = state.client().workspace(context.host())?.repository().root.to_path_buf();
            (
                "from now on, in this project",
                Widening::GrantAlways { root, holder, grant: grant.clone() },
            )
        }
    };
    let mut question =
        format!("\"{}\" {opening}. Let {who} {}, {span}?\n", skill.name, grant.describe());
    let notes = session.resolve_policy(state, skill, &widened)?.risk.notes;
    question.extend(
        notes.iter().filter(|it| !old_notes.contains(it)).map(|it| format!("Note: {it}.\n")),
    );
    let mut change = PendingChange::widening(widening);
    match admission::of_switch(context, state, skill, &widened, Chooser::Person)? {
        Admission::Free(_) => {}
        Admission::Ask { question: findings, change: agreement } => {
            question += &findings;
            change.agree = agreement.agree;
        }
        Admission::Refused(message) => return refuse(message),
    }
    Ok(Request::new(id, question, change, format!("granted {span}: {grant}. {next_step}")))
}
