//! Answers the jailed file server's questions, and audits what it does and what it is refused.

use std::time::{Duration, Instant};

use anyhow::Result;
use skilljail_core::ceiling::Ceiling;
use skilljail_core::denial::{Audience, Denial};
use skilljail_core::manifest::Limit;
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::Access;
use skilljail_core::skill::Skill;
use skilljail_core::text::shell_word;
use skilljail_mcp::{Answer, Question, Target};
use skilljail_store::audit::{Audit, Event};
use skilljail_store::limits::EffectiveLimits;
use skilljail_store::lock::Lock;
use skilljail_store::session::Session;
use skilljail_store::{Store, StoreError};

use super::path_filter::PathFilter;
use super::quota::Quota;
use crate::supervisor::Supervisor;

pub struct GateOptions<'a> {
    pub store: Store<'a>,
    /// No call is served while this session is halted.
    pub session: Option<&'a Session<'a>>,
    pub skill: &'a Skill,
    pub supervisor: &'a Supervisor,
    /// The approval that the server was started under.
    pub lock: &'a Lock,
    pub audit: Audit,
    pub paths: PathFilter<'a>,
    /// The manifest's and the user's limits, which no flag can raise.
    pub limits: EffectiveLimits,
}

pub struct Gate<'a> {
    options: GateOptions<'a>,
    quota: Quota,
    /// The access that was allowed last. It is audited once the server has opened the path.
    allowed: Option<(Access, CanonicalPath)>,
    was_rate_limited: bool,
}

/// Why no call at all is served.
#[derive(Debug, thiserror::Error)]
enum Suspension {
    #[error("its session is paused or aborted")]
    SessionHalted,
    #[error("its approval has been withdrawn or changed; start the server again")]
    ApprovalChanged,
    #[error(transparent)]
    LockUnreadable(#[from] StoreError),
}

impl<'a> Gate<'a> {
    pub fn new(options: GateOptions<'a>, quota: Quota) -> Self {
        Self { options, quota, allowed: None, was_rate_limited: false }
    }

    /// On an error the caller must kill the server, so that nothing happens that is not audited.
    ///
    /// The paths in a question are the server's claims. If it lies, the jail still holds.
    pub fn answer(&mut self, question: Question) -> Result<Answer> {
        let paths = &self.options.paths;
        Ok(match question {
            Question::May { access, target, bytes } => self.decide(access, &target, bytes)?,
            Question::Opened => self.audit_allowed().map(|()| Answer::Yes)?,
            Question::Ways(directory) => paths
                .children_leading_in(&CanonicalPath::assume(directory))
                .map_or(Answer::Yes, Answer::Only),
            Question::Which(targets) => {
                let is_readable = |Target { path, is_folder }: &Target| {
                    paths.check(Access::Read, &CanonicalPath::assume(path), *is_folder).is_ok()
                };
                Answer::Each(targets.iter().map(is_readable).collect())
            }
        })
    }

    fn decide(&mut self, access: Access, target: &Target, bytes: u64) -> Result<Answer> {
        let path = CanonicalPath::assume(&target.path);
        let action = format!("{access} {}", self.options.store.machine.show(&path));
        let denial = |reason: &dyn ToString| Denial::new(action.clone(), reason.to_string(), None);
        let rate = self.quota.check_rate(Instant::now());
        // A run of calls that come too fast is audited once, or it could fill the disk.
        let is_repeat =
            std::mem::replace(&mut self.was_rate_limited, rate.is_err()) && rate.is_err();
        let verdict = rate
            .map_err(|error| denial(&error))
            .and_then(|()| self.check_not_suspended().map_err(|error| denial(&error)))
            .and_then(|()| self.options.paths.check(access, &path, target.is_folder))
            .and_then(|()| self.check_limits(access, bytes))
            .and_then(|()| self.quota.spend(access, bytes).map_err(|error| denial(&error)));
        self.allowed = verdict.is_ok().then_some((access, path));
        Ok(match verdict {
            Ok(()) => Answer::Yes,
            Err(denial) if is_repeat => Answer::No(self.line(&denial)),
            Err(denial) => Answer::No(self.refuse(&denial)?),
        })
    }

    fn audit_allowed(&mut self) -> Result<()> {
        let Some((access, path)) = self.allowed.take() else { return Ok(()) };
        let GateOptions { store, skill, supervisor, audit, .. } = &self.options;
        let paths = vec![store.machine.show(&path)];
        let event = match access {
            Access::Read => Event::Read { paths },
            Access::Write => {
                supervisor.skip_write_audit(&path);
                Event::Write { paths }
            }
        };
        Ok(audit.record(&skill.name, event)?)
    }

    fn check_limits(&self, access: Access, bytes: u64) -> Result<(), Denial> {
        let limits = &self.options.limits;
        let calls = if access == Access::Read { Limit::Reads } else { Limit::Writes };
        if access == Access::Write && bytes > limits.of(Limit::FileSize) {
            Err(limits.denial(Limit::FileSize))
        } else if self.quota.used(access) >= limits.of(calls) {
            Err(limits.denial(calls))
        } else {
            Ok(())
        }
    }

    /// The lock is read for each call, so that a revocation holds at once. A grant that was added
    /// meanwhile does not stop the server.
    fn check_not_suspended(&self) -> Result<(), Suspension> {
        let GateOptions { store, session, skill, lock, .. } = &self.options;
        if session.is_some_and(Session::is_halted) {
            return Err(Suspension::SessionHalted);
        }
        let still_covers = |now: Lock| {
            now.manifest == lock.manifest && lock.grants.iter().all(|it| now.grants.contains(it))
        };
        store
            .lock(skill)?
            .is_some_and(still_covers)
            .then_some(())
            .ok_or(Suspension::ApprovalChanged)
    }

    /// Audits that the server has run for `max_duration`, and returns the line that says so.
    pub fn time_out(&self, max_duration: Duration) -> Result<String> {
        let reason = format!(
            "time limit reached, {}; --max-duration raises it",
            humantime::format_duration(max_duration)
        );
        self.refuse(&Denial::new("go on serving files".into(), reason, None))
    }

    fn refuse(&self, denial: &Denial) -> Result<String> {
        self.options.audit.record(&self.options.skill.name, denial.into())?;
        Ok(self.line(denial))
    }

    pub fn line(&self, denial: &Denial) -> String {
        let name = &self.options.skill.name;
        Ceiling::in_force()
            .review(denial.clone())
            .line(name, Audience::Shell { typed: &shell_word(name) })
    }
}
