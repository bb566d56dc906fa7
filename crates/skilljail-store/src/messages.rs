//! What the agent and the user are told about a session. The hooks and the runner share these
//! texts, and no decision is ever made from one.

use skilljail_core::authorize::AuthorizeError;
use skilljail_core::denial::{Audience, Denial};
use skilljail_core::manifest::{Grant, GrantKind};
use skilljail_core::skill::Skill;
use skilljail_core::text::shell_word;

use crate::Result;
use crate::effective::SealReason;
use crate::lifecycle::LifecycleState;
use crate::session::Session;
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

/// What the agent is told whenever it is stopped because `skill` is sealed.
pub fn sealed(state: &SessionState, skill: &Skill, reason: &SealReason) -> String {
    let name = shell_word(&skill.name);
    let mut lines = vec![match reason {
        SealReason::ApprovalsMoved { settings_file } => {
            format!("skilljail: {name} is sealed: {}.", approvals_moved(settings_file))
        }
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
fn release_hint(state: &SessionState, skill: &Skill) -> Option<String> {
    (!state.skills().any_active()).then(|| {
        format!("skilljail: {} is still held, because its text is in this conversation. If the user has moved on to other work, run: skilljail request release", skill.name)
    })
}

/// Whether the denial is of a write to a protected file of the project.
fn could_be_proposed(denial: &Denial) -> bool {
    let writes_project =
        |grant: &Grant| grant.kind == GrantKind::Write && grant.value.starts_with("$WORKSPACE");
    denial.class.is_some_and(|class| class.is_persistence())
        && denial.grant.as_ref().is_some_and(writes_project)
}

impl Session<'_> {
    /// Records `denials`, so that the agent can request their rules, and returns the lines that
    /// explain them to it.
    pub fn report_denials(
        &self,
        state: &mut SessionState,
        skill: &Skill,
        denials: &[Denial],
    ) -> Result<Vec<String>> {
        let may_request = !self.store.config()?.strict;
        for grant in denials.iter().filter_map(Denial::requestable) {
            state.consent_mut().record_denied(skill, grant.clone());
        }
        let line = |denial: &Denial| denial.line(&skill.name, Audience::Agent { may_request });
        let mut lines: Vec<_> = denials.iter().map(line).collect();
        if may_request && denials.iter().any(could_be_proposed) {
            lines.push("skilljail: to propose a change to a protected project file, use the Write or Edit tool, which asks the user.".into());
        }
        lines.extend(release_hint(state, skill).filter(|_| !denials.is_empty()));
        Ok(lines)
    }
}
