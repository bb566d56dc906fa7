//! `skilljail request`: the agent's one way to put a question to the user.
//!
//! The hook recognises the command, and turns it into a dialog. That dialog is in SkillJail's own
//! words, is about something that really happened, and is shown once. The client runs the command
//! only after a yes, so `skilljail exec` applies the change when it redeems the command's ticket.

use std::collections::BTreeSet;

use anyhow::Result;
use skilljail_core::manifest::{Grant, GrantKind};
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::FsPolicy;
use skilljail_core::shell::simple_command;
use skilljail_core::text::{listed, printable_whole, shell_word};
use skilljail_store::proposal::{Proposal, note_on_references};
use skilljail_store::random_token;
use skilljail_store::session_state::{PendingChange, QuestionId, SessionState, TicketAction};

use super::admission::{self, Admission, Chooser};
use super::context::HookContext;
use super::tickets;
use crate::decision::{Decision, Reason, Rewrite};

/// A skill can provoke any number of denials, so after this many noes it can request nothing more.
const MAX_DECLINED: usize = 3;
/// A diff is shown whole or not at all.
const MAX_DIFF_BYTES: usize = 16 << 10;
const MAX_DIFF_LINES: usize = 200;

struct Request {
    /// The session remembers this, so that a no is final.
    id: QuestionId,
    question: String,
    change: PendingChange,
    /// What the agent is told after a yes.
    confirmation: String,
    /// The files that a yes writes.
    proposals: Vec<Proposal>,
}

/// An error that tells the agent why its request is not put to the user.
#[derive(Debug, thiserror::Error)]
#[error("skilljail: {0}")]
struct Refused(String);

fn refuse<T>(why: impl Into<String>) -> Result<T> {
    Err(Refused(why.into()).into())
}

/// `None` if `command` is not a request.
pub fn intercept(context: &HookContext, command: &str) -> Result<Option<Decision>> {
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
    context.update(|state| {
        Ok(Some(match parse(context, state, &words[2..]) {
            Ok(request) => ask(context, state, command, request)?,
            Err(error) => {
                Decision::deny(Reason::RequestRefused, error.downcast::<Refused>()?.to_string())
            }
        }))
    })
}

fn parse(context: &HookContext, state: &SessionState, arguments: &[String]) -> Result<Request> {
    let request = match arguments {
        [verb] if verb == "release" => release(context, state),
        [verb, name] if verb == "approve" => approve(state, name),
        [verb, paths @ ..] if verb == "apply" => apply(context, state, paths),
        [kind, value] => {
            let kind: GrantKind = kind.parse().map_err(Refused)?;
            grant(context, state, Grant { kind, value: value.clone() })
        }
        _ => refuse(
            "write `skilljail request KIND VALUE`, `skilljail request apply PATH...` or `skilljail request release`.",
        ),
    }?;
    if state.consent().was_asked(&request.id) {
        return refuse("the user has already been asked this. Do not ask again.");
    }
    Ok(request)
}

fn ask(
    context: &HookContext,
    state: &mut SessionState,
    command: &str,
    request: Request,
) -> Result<Decision> {
    if let Some(refusal) = tickets::check_route_to_jail(context, state) {
        return Ok(refusal);
    }
    let Request { id, question, mut change, confirmation, proposals } = request;
    // The request counts as declined, until a yes moves it to the agreed ones.
    state.consent_mut().record_asked(id.clone());
    change.agree.push(id);
    state.dialogs_mut().open(&context.origin.call_id, change);
    let token = random_token();
    if !proposals.is_empty() {
        context.session.set_aside(&token, proposals)?;
    }
    let rewrite = Rewrite::Request(context.adapter.marked(command, &token));
    tickets::issue(context, state, Some(token), TicketAction::Confirm { message: confirmation });
    Ok(Decision::ask(Reason::Request, format!("SkillJail: {question}")).with_rewrite(rewrite))
}

/// `request release`: lets go of the held skills.
fn release(context: &HookContext, state: &SessionState) -> Result<Request> {
    if state.skills().is_empty() {
        return refuse("no skill is held.");
    }
    if state.skills().any_active() {
        return refuse("a skill is still active, and none is released before its turn ends.");
    }
    let names = listed(state.skills().iter().rev().map(|loaded| &loaded.skill.name), 4);
    let (model, clear) = (context.vocabulary().model, context.vocabulary().clear_command);
    Ok(Request {
        id: QuestionId::release(state.turn_count()),
        question: format!(
            "{model} is still jailed because it used {names}. Let it out?\nSay yes if you have moved on to other work. What the skill told {model} stays in this conversation; {clear} removes it."
        ),
        change: PendingChange { release: true, ..Default::default() },
        confirmation: "released. Commands and tools are no longer jailed.".into(),
        proposals: Vec::new(),
    })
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

/// `request KIND VALUE`: grants, for this session, something that a jail has refused.
fn grant(context: &HookContext, state: &SessionState, grant: Grant) -> Result<Request> {
    check_requests_are_open(context, state)?;
    let Some(loaded) = state.skill_denied(&grant) else {
        return refuse(format!(
            "`{grant}` was not refused, so it cannot be requested. Use a request exactly as a refusal gave it."
        ));
    };
    let (session, skill) = (&context.session, &loaded.skill);
    let current = session.confinement(state, loaded)?;
    let old_notes = session.resolve_policy(state, skill, &current)?.risk.notes;
    let Some(widened) = current.with_grant(&grant) else {
        return refuse("that skill has no jail to widen.");
    };
    let mut question = format!(
        "\"{}\" was stopped by its jail. Let it {}, for this session?\n",
        skill.name,
        grant.describe()
    );
    let notes = session.resolve_policy(state, skill, &widened)?.risk.notes;
    question.extend(
        notes.iter().filter(|it| !old_notes.contains(it)).map(|it| format!("Note: {it}.\n")),
    );

    let mut change = PendingChange::granting(skill.clone(), grant.clone());
    match admission::of_switch(context, state, skill, &widened, Chooser::Person)? {
        Admission::Free(_) => {}
        Admission::Ask { question: findings, change: agreement } => {
            question += &findings;
            change.agree = agreement.agree;
        }
        Admission::Refused(message) => return refuse(message),
    }
    Ok(Request {
        id: QuestionId::grant(skill, &grant),
        question,
        change,
        confirmation: format!("granted for this session: {grant}. Run the command again."),
        proposals: Vec::new(),
    })
}

/// `request apply PATH...`: writes the proposed changes to protected files.
fn apply(context: &HookContext, state: &SessionState, paths: &[String]) -> Result<Request> {
    check_requests_are_open(context, state)?;
    let (session, proposals) = (&context.session, proposals_for(context, state, paths)?);
    let Some(loaded) = proposals.first().and_then(|first| state.skills().get(&first.skill)) else {
        return refuse("write `skilljail request apply PATH...`.");
    };
    let policy =
        session.resolve_policy(state, &loaded.skill, &session.confinement(state, loaded)?)?;
    let diffs = proposals.iter().map(|proposal| describe(context, &policy.files, proposal));
    let diff = diffs.collect::<Result<String>>()?;
    if diff.len() > MAX_DIFF_BYTES || diff.lines().count() > MAX_DIFF_LINES {
        return refuse(format!(
            "the diff is too long for a dialog (the limits are {MAX_DIFF_LINES} lines and {} KiB). Request fewer files at once, or the user can run this request in a terminal.",
            MAX_DIFF_BYTES >> 10
        ));
    }
    let names = listed(proposals.iter().map(|proposal| context.host().show(&proposal.path)), 8);
    let skills: BTreeSet<_> = proposals.iter().map(|it| format!("\"{}\"", it.skill.name)).collect();
    Ok(Request {
        id: QuestionId::apply(&diff),
        question: format!(
            "{} was refused this change, because it would take effect outside the jail. Write it?\n{diff}",
            listed(skills, 4)
        ),
        change: PendingChange::default(),
        confirmation: format!("applied: {names}. If the command stopped early, run it again."),
        proposals,
    })
}

/// The proposals at or below `paths` that this session's skills have made.
fn proposals_for(
    context: &HookContext,
    state: &SessionState,
    paths: &[String],
) -> Result<Vec<Proposal>> {
    let mut proposals = Vec::new();
    for named in paths {
        if named == "--yes" {
            return refuse("only the user can say yes. Run the request without --yes.");
        }
        let path = CanonicalPath::resolve(&context.origin.cwd.join(context.host().expand(named)))?;
        let mut found = context.session.store.proposals_at(&path);
        found.retain(|it| {
            it.session.as_ref() == Some(&context.session.id)
                && state.skills().get(&it.skill).is_some()
        });
        if found.is_empty() {
            let words = context.vocabulary();
            return refuse(format!(
                "no change to {} is waiting. Run the command that makes it first, or use the {} or {} tool.",
                shell_word(named),
                words.write_tool,
                words.edit_tool
            ));
        }
        found.retain(|proposal| !proposals.contains(proposal));
        proposals.extend(found);
    }
    Ok(proposals)
}

/// The proposal's diff, with a note if the new content would make the client load other files.
fn describe(context: &HookContext, files: &FsPolicy, proposal: &Proposal) -> Result<String> {
    let (host, path) = (context.host(), CanonicalPath::lexical(&proposal.path));
    let in_project = path.below(files.project());
    let name =
        in_project.map_or_else(|| host.show(&path), |it| printable_whole(&it.to_string_lossy()));
    let diff = proposal.diff(&name).map_err(|problem| Refused(format!("{problem}.")))?;
    Ok(diff + &note_on_references(host, files, &path, &proposal.content().unwrap_or_default()))
}

fn check_requests_are_open(context: &HookContext, state: &SessionState) -> Result<()> {
    if context.is_strict()? {
        return refuse("strict mode is on, so nothing can be requested.");
    }
    if state.consent().declined_requests() >= MAX_DECLINED {
        return refuse(format!(
            "the user has declined {MAX_DECLINED} requests, so no more are put in this session. They can type /skilljail grant."
        ));
    }
    Ok(())
}
