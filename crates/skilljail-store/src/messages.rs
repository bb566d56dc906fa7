//! What the agent and the user are told about a session. The hooks and the runner share these
//! texts, and no decision is ever made from one.

use skilljail_core::authorize::AuthorizeError;
use skilljail_core::ceiling::{self, Ban};
use skilljail_core::skill::Skill;
use skilljail_core::text::shell_word;

use crate::effective::SealReason;
use crate::lifecycle::LifecycleState;
use crate::session_state::{SessionState, TicketRefusal};

pub(crate) const NO_SKILL_LOADED: &str = "no skill is in play in this session; run it again";

/// Why nothing runs in this state, and what the user can do. `None` for a state that is not halted.
pub fn halted(lifecycle: LifecycleState) -> Option<&'static str> {
    Some(match lifecycle {
        LifecycleState::Pending | LifecycleState::Active => return None,
        LifecycleState::Paused => {
            "this session is paused. The user can type /skilljail resume, or /skilljail abort"
        }
        LifecycleState::Disconnected => {
            "this session has lost its client. The user can start Claude Code with --continue, or run `skilljail abort`"
        }
        LifecycleState::Aborted => {
            "this session was aborted. The user can type /skilljail release, or restart Claude Code with --continue to go on in the jail"
        }
        LifecycleState::Completed => {
            "this session has ended. The user can start Claude Code with --continue"
        }
    })
}

/// A bad token and a lockout read the same, so that whoever guesses tokens learns nothing. The
/// audit log has the reason.
pub fn ticket_refusal(refusal: TicketRefusal) -> String {
    match refusal {
        TicketRefusal::UnknownToken | TicketRefusal::LockedOut => "authentication failed".into(),
        TicketRefusal::Halted(lifecycle) => {
            format!("not run, because {}.", halted(lifecycle).unwrap_or_default())
        }
        TicketRefusal::NoSkillLoaded => format!("not run, because {NO_SKILL_LOADED}"),
    }
}

/// The cause and the fix of [`SealReason::ApprovalsMoved`].
pub fn approvals_moved(settings_file: &str) -> String {
    AuthorizeError::ApprovalsMoved { settings_file: settings_file.into() }.to_string()
}

/// The cause of [`SealReason::Banned`].
pub fn banned(skill: &Skill, ban: &Ban) -> String {
    format!("{} cannot run, because {ban}", shell_word(&skill.name))
}

/// Why a skill that the user has trusted meets a refusal. See [`crate::Store::is_trust_overruled`].
pub fn trust_overruled(skill: &Skill) -> String {
    let name = shell_word(&skill.name);
    format!("skilljail: {name} is jailed although it is trusted, because of {}.", ceiling::NAME)
}

/// What the agent is told whenever it is stopped because `skill` is sealed.
pub fn sealed(state: &SessionState, skill: &Skill, reason: &SealReason) -> String {
    let name = shell_word(&skill.name);
    let mut lines = vec![match reason {
        SealReason::ApprovalsMoved { settings_file } => {
            format!("skilljail: {name} is sealed: {}.", approvals_moved(settings_file))
        }
        SealReason::Banned(ban) => format!("skilljail: {}.", banned(skill, ban)),
        SealReason::NotApproved | SealReason::Changed { .. } => format!(
            "skilljail: {name} is not approved, so it is sealed: its files can be read, and nothing else can be done. The user can type: /skilljail approve {name}"
        ),
    }];
    if state.dialogs().offered(&skill.name).is_some() {
        lines
            .push(format!("skilljail: to ask the user now, run: skilljail request approve {name}"));
    }
    lines.extend(release_hint(state, skill));
    lines.join("\n")
}

/// A release can be requested only while no skill is active.
pub(crate) fn release_hint(state: &SessionState, skill: &Skill) -> Option<String> {
    if skill.is_project_jail() {
        return None;
    }
    (!state.skills().any_active()).then(|| {
        format!("skilljail: {} is still held, because its text is in this conversation. If the user has moved on to other work, run: skilljail request release", skill.name)
    })
}
