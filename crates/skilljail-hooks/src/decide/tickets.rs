//! Issues tickets. A ticket lets one command run once, and tells `skilljail exec` in which jail.

use std::time::SystemTime;

use skilljail_store::random_token;
use skilljail_store::session_state::{LoadedSkill, SessionState, TicketAction};

use super::context::HookContext;
use crate::decision::{Decision, Reason, Rewrite};

/// Issues the ticket for `command`, and adds any rewrite that it needs to `decision`.
///
/// A command that the user is asked about is always guarded, because the use of its token is what
/// shows that they said yes. An unguarded command is matched to its ticket by its text.
pub fn send_to_jail(
    context: &HookContext,
    state: &mut SessionState,
    command: &str,
    under: LoadedSkill,
    decision: Decision,
) -> Decision {
    let (adapter, action) = (context.adapter, TicketAction::Run { command: command.into(), under });
    if !decision.is_ask() && !adapter.needs_guard(state.client()) {
        issue(context, state, None, action);
        return decision;
    }
    if !adapter.can_guard(command) {
        return Decision::deny(
            Reason::MalformedCall,
            "skilljail: this command is not valid shell by itself, so it cannot be guarded. Check its `if` and `fi`.",
        );
    }
    let token = random_token();
    let rewrite = Rewrite::Command(adapter.guarded(command, &token));
    issue(context, state, Some(token), action);
    decision.with_rewrite(rewrite)
}

pub fn issue(
    context: &HookContext,
    state: &mut SessionState,
    token: Option<String>,
    action: TicketAction,
) {
    let call = &context.origin.call_id;
    state.issue_ticket(call, context.subagent(), token, action, SystemTime::now());
}

/// A refusal, if the client's shell has no way to reach `skilljail exec`.
pub fn check_route_to_jail(context: &HookContext, state: &SessionState) -> Option<Decision> {
    let (runner, words) = (context.host().install.join("skilljail"), context.vocabulary());
    let message = if !runner.exists() {
        format!(
            "skilljail: not run, because {} is missing. The user can build it with `cargo build --release` in the plugin's folder.",
            context.host().show(&runner)
        )
    } else if !context.adapter.has_shim(state.client()) {
        format!(
            "skilljail: not run, because {0}'s shell is not set up to enter the jail. The user can restart {0} with {1}, or type /clear. /skilljail release would go on with no jail.",
            words.client, words.continue_flag
        )
    } else {
        return None;
    };
    Some(Decision::deny(Reason::JailUnreachable, message))
}
