//! `skilljail request`: the agent's one way to put a question to the user.
//!
//! The hook recognises the command, and turns it into a dialog. That dialog is in SkillJail's own
//! words, is about something that really happened, and is shown once. The client runs the command
//! only after a yes, so `skilljail exec` applies the change when it redeems the command's ticket.

mod apply;
mod develop;
mod grant;
mod outside;
mod release;
mod request;

use anyhow::Result;
use skilljail_core::manifest::{Grant, GrantKind};
use skilljail_core::shell::simple_command;
use skilljail_core::text::shell_word;
use skilljail_store::random_token;
use skilljail_store::session_state::{LoadedSkill, QuestionId, SessionState, TicketAction};

use super::admission::Admission;
use super::context::HookContext;
use super::{profile, tickets};
use crate::decision::{Decision, Reason, Rewrite};
use grant::Lasting;
use request::{Refused, Request, check_requests_are_open, refuse};

/// `None` if `command` is not a request.
pub fn intercept(context: &HookContext, command: &str) -> Result<Option<Decision>> {
    if let Some(rest) = command.trim().strip_prefix(outside::PREFIX) {
        return answer(context, outside::PREFIX, |state| outside::request(context, state, rest))
            .map(Some);
    }
    let command = command.trim().trim_end_matches("2>&1").trim_end();
    let is_request = |part: &str| part.trim_start().starts_with("skilljail request ");
    let Some(words) = simple_command(command).filter(|_| is_request(command)) else {
        let is_chained = context.session.is_in_play()
            && !command.contains('\n')
            && command.split(['&', ';']).any(is_request);
        let hint =
            "skilljail: run `skilljail request` as a command of its own, exactly as it was given.";
        return Ok(is_chained.then(|| Decision::deny(Reason::RequestRefused, hint)));
    };
    answer(context, command, |state| parse(context, state, &words[2..])).map(Some)
}

/// `command` is what the client will be given to run.
fn answer(
    context: &HookContext,
    command: &str,
    make: impl FnOnce(&SessionState) -> Result<Request>,
) -> Result<Decision> {
    context.update(|state| {
        let refusal = match make(state) {
            Ok(request) if !state.consent().was_asked(&request.id) => {
                return ask(context, state, command, request);
            }
            Ok(_) => Refused("the user has already been asked this. Do not ask again.".into()),
            Err(error) => error.downcast()?,
        };
        Ok(Decision::deny(Reason::RequestRefused, refusal.to_string()))
    })
}

fn parse(context: &HookContext, state: &SessionState, arguments: &[String]) -> Result<Request> {
    let (always, words): (Vec<_>, Vec<_>) =
        arguments.iter().cloned().partition(|it| it == "--always");
    let lasting = if always.is_empty() { Lasting::Session } else { Lasting::Always };
    match &words[..] {
        [verb] if verb == "release" => release::request(context, state),
        [verb] if verb == "project" => project(context, state),
        [verb, name] if verb == "approve" => approve(state, name),
        [verb, directory] if verb == "dev" => develop::request(context, state, directory),
        [verb, paths @ ..] if verb == "apply" => apply::request(context, state, paths),
        [kind, value] => {
            let kind: GrantKind = kind.parse().map_err(Refused)?;
            grant::request(context, state, Grant { kind, value: value.clone() }, lasting)
        }
        _ => refuse(
            "write `skilljail request KIND VALUE [--always]`, or after `request` one of `apply PATH...`, `dev DIR`, `outside -- COMMAND`, `project` and `release`.",
        ),
    }
}

fn ask(
    context: &HookContext,
    state: &mut SessionState,
    command: &str,
    request: Request,
) -> Result<Decision> {
    // A release must work even where no command can reach the runner.
    let no_route = tickets::check_route_to_jail(context, state);
    let is_direct = request.change.release
        && (no_route.is_some() || context.adapter.is_sandboxed(state.client()));
    if let Some(refusal) = no_route.filter(|_| !is_direct) {
        return Ok(refusal);
    }
    let decision = open_dialog(context, state, &request);
    if is_direct {
        return Ok(decision.with_rewrite(Rewrite::Request(context.adapter.inert(command))));
    }
    let token = random_token();
    if !request.proposals.is_empty() {
        context.session.set_aside(&token, request.proposals)?;
    }
    let rewrite = Rewrite::Request(context.adapter.marked(command, &token));
    tickets::issue(
        context,
        state,
        Some(token),
        TicketAction::Confirm { message: request.confirmation },
    );
    Ok(decision.with_rewrite(rewrite))
}

/// Puts the request's question in a dialog on the current tool call. The request counts as declined
/// until the user says yes.
fn open_dialog(context: &HookContext, state: &mut SessionState, request: &Request) -> Decision {
    let mut change = request.change.clone();
    change.agree.push(request.id.clone());
    state.consent_mut().record_asked(request.id.clone());
    state.dialogs_mut().open(&context.origin.call_id, change);
    Decision::ask(Reason::Request, format!("SkillJail: {}", request.question))
}

/// `request approve NAME`: puts a question that an earlier call could not.
fn approve(state: &SessionState, name: &str) -> Result<Request> {
    let Some(offered) = state.dialogs().offered(name) else {
        return refuse(format!(
            "nothing is waiting for approval under the name {}.",
            shell_word(name)
        ));
    };
    Ok(Request {
        id: QuestionId::approve(name, state.turn_count()),
        question: offered.question.clone(),
        change: offered.change.clone(),
        confirmation: "approved. Repeat the call.".into(),
        proposals: Vec::new(),
    })
}

/// `request project`: approves the project's profile, which no skill's dialog has shown.
fn project(context: &HookContext, state: &SessionState) -> Result<Request> {
    check_requests_are_open(context, state)?;
    let Some(Admission::Ask { question, change }) = profile::on_request(context, state)? else {
        return refuse(
            "no profile waits that a dialog may approve. The user can type /skilljail project.",
        );
    };
    Ok(Request::new(
        QuestionId::profile(),
        question,
        change,
        "the project's profile is approved.".into(),
    ))
}

/// Puts the question about `grant` in the dialog of the current tool call, in place of refusing that
/// call first. `None` if it may not be asked.
pub fn ask_directly(
    context: &HookContext,
    loaded: &LoadedSkill,
    grant: Grant,
    opening: &str,
) -> Result<Option<Decision>> {
    context.update(|state| {
        let request = check_requests_are_open(context, state).and_then(|()| {
            grant::to_widen(context, state, loaded, grant, Lasting::Session, opening)
        });
        match request {
            Ok(request) if !state.consent().was_asked(&request.id) => {
                Ok(Some(open_dialog(context, state, &request)))
            }
            Err(error) if !error.is::<Refused>() => Err(error),
            _ => Ok(None),
        }
    })
}
