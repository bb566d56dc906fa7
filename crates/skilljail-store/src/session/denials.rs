//! Explains denials to the agent, and records the rules that it may then request.

use std::path::{Path, PathBuf};

use skilljail_core::ceiling::Ceiling;
use skilljail_core::classes::Class;
use skilljail_core::client::{paths, plugin_state};
use skilljail_core::denial::{Audience, Denial};
use skilljail_core::manifest::{Grant, GrantKind};
use skilljail_core::policy::PLUGIN_STATE;
use skilljail_core::profile::is_project_need;
use skilljail_core::skill::Skill;
use skilljail_core::text::shell_word;

use super::Session;
use crate::Result;
use crate::bounded::push_unique;
use crate::messages::{release_hint, trust_overruled};
use crate::project::Holder;
use crate::session_state::{QuestionId, SessionState};

const ALWAYS_HINT: &str = "skilljail: end a request with --always if this project will need it again, so that the user is asked only once.";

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
        let (mut lines, mut hints) = (Vec::new(), Vec::new());
        let ceiling = Ceiling::in_force();
        for mut denial in denials.iter().cloned() {
            let written = self.written_path(state, &denial).filter(|_| may_request);
            if let Some(hint) =
                written.as_ref().and_then(|it| self.hint_for_writing_skill(state, it))
            {
                push_unique(&mut hints, hint);
                denial.grant = None;
            } else if written.is_some_and(|path| plugin_state::contains(skill, &path)) {
                let grant = Grant { kind: GrantKind::Use, value: PLUGIN_STATE.into() };
                denial = Denial { grant: Some(grant), class: None, ..denial };
            } else if may_request && could_be_proposed(&denial) {
                push_unique(&mut hints, "skilljail: to propose a change to a protected project file, use the Write or Edit tool, which asks the user.".into());
            }
            let denial = ceiling.review(denial);
            let was_declined = |grant| {
                let mut holders = Holder::all_of(skill, false).into_iter();
                holders.any(|holder| state.consent().was_asked(&QuestionId::grant(&holder, grant)))
            };
            let may_request = may_request && !denial.requestable().is_some_and(was_declined);
            if let Some(grant) = denial.requestable() {
                state.consent_mut().record_denied(skill, grant.clone());
                if may_request && is_project_need(grant) {
                    push_unique(&mut hints, ALWAYS_HINT.into());
                }
            }
            lines.push(denial.line(&skill.name, Audience::Agent { may_request }));
        }
        lines.extend(hints);
        if !denials.is_empty() && self.store.is_trust_overruled(skill) {
            lines.push(trust_overruled(skill));
        }
        lines.extend(release_hint(state, skill).filter(|_| !denials.is_empty()));
        if skill.is_project_jail() && !denials.is_empty() && !self.store.always_jails()? {
            lines.push("skilljail: this session is jailed because a plugin's hook has put text into it. If the user wants it let out, run: skilljail request release".into());
        }
        Ok(lines)
    }

    /// Lets the agent request `grant`, the port of a server that is running, and returns the line that says so.
    pub fn offer_port(
        &self,
        state: &mut SessionState,
        skill: &Skill,
        grant: Grant,
    ) -> Result<String> {
        let how = if self.store.config()?.strict {
            format!("they can type: /skilljail grant {} {grant} --here", shell_word(&skill.name))
        } else {
            format!("run: skilljail request {grant}")
        };
        let line = format!(
            "skilljail: a server in the jail is listening on port {}, and the user's browser cannot reach it yet. If they need to open it, {how}",
            grant.value
        );
        state.consent_mut().record_denied(skill, grant);
        Ok(line)
    }

    /// The path of a refused write to an agent's settings, from the rule that would allow it.
    fn written_path(&self, state: &SessionState, denial: &Denial) -> Option<PathBuf> {
        let grant = denial.grant.as_ref().filter(|_| denial.class == Some(Class::AgentConfig))?;
        Some(match grant.value.strip_prefix("$WORKSPACE/") {
            Some(rest) => state.client().project.join(rest),
            None => self.store.machine.expand(&grant.value),
        })
    }

    /// How to get to write the skill that `path` is a part of, unless it may be written already.
    pub fn hint_for_writing_skill(&self, state: &SessionState, path: &Path) -> Option<String> {
        let host = self.store.machine;
        let directory = paths::skill_directory(host, path)?;
        state.consent().editable_directories().all(|it| *it != directory).then(|| {
            let directory = shell_word(host.show(&directory));
            format!("skilljail: to ask the user to let you write all of that skill, run: skilljail request dev {directory}")
        })
    }
}
