//! Answers the jailed server's questions, and logs what it does and is refused.

use std::time::{Duration, Instant};

use anyhow::Result;
use skilljail_core::denial::{Denial, Reader};
use skilljail_core::manifest::Limit;
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::Access;
use skilljail_core::skill::Skill;
use skilljail_core::text::word;
use skilljail_mcp::{Answer, Question, Target};
use skilljail_store::Store;
use skilljail_store::audit::{Audit, Event};
use skilljail_store::lock::Lock;
use skilljail_store::session::Session;

use super::allowance::Allowance;
use super::reach::Reach;
use crate::context::CliContext;
use skilljail_runner::Changes;
use skilljail_runner::Supervisor;

pub struct Gate<'a> {
    store: Store<'a>,
    session: Option<&'a Session<'a>>,
    skill: &'a Skill,
    changes: &'a Changes,
    lock: Lock,
    audit: Audit,
    reach: Reach<'a>,
    allowance: Allowance,
    /// The manifest's and the user's own, which hold whatever the flags say.
    limits: skilljail_store::allowance::Allowance,
    /// What the server was last allowed, to be logged once it has opened that path.
    allowed: Option<(Access, CanonicalPath)>,
    was_too_fast: bool,
}

impl<'a> Gate<'a> {
    pub fn new(
        cli: &'a CliContext<'a>,
        supervisor: &'a Supervisor,
        lock: Lock,
        audit: Audit,
        reach: Reach<'a>,
        allowance: Allowance,
    ) -> Result<Self> {
        let (store, session) = (cli.store, cli.session.as_ref());
        Ok(Self {
            store,
            session,
            skill: &supervisor.skill,
            changes: &supervisor.changes,
            limits: store.allowance(lock.manifest.limits)?,
            lock,
            audit,
            reach,
            allowance,
            allowed: None,
            was_too_fast: false,
        })
    }

    /// An error ends the server, so that nothing happens that the log does not have.
    pub fn answer(&mut self, question: Question) -> Result<Answer> {
        Ok(match question {
            Question::May { access, target, bytes } => self.may(access, &target, bytes)?,
            Question::Opened => self.log_allowed().map(|()| Answer::Yes)?,
            Question::Ways(folder) => self
                .reach
                .ways_from(&CanonicalPath::assume(folder))
                .map_or(Answer::Yes, Answer::Only),
            Question::Which(targets) => {
                let is_readable = |Target { path, is_folder }: &Target| {
                    self.reach.judge(Access::Read, &CanonicalPath::assume(path), *is_folder).is_ok()
                };
                Answer::Each(targets.iter().map(is_readable).collect())
            }
        })
    }

    fn may(&mut self, access: Access, target: &Target, bytes: u64) -> Result<Answer> {
        let path = CanonicalPath::assume(&target.path);
        let shown = self.reach.show(&path);
        let because = |reason: String| Denial::new(format!("{access} {shown}"), reason, None);
        let pace = self.allowance.pace(Instant::now());
        // One entry stands for a run of calls that came too fast, or they could fill the disk.
        let is_repeat = std::mem::replace(&mut self.was_too_fast, pace.is_err()) && pace.is_err();
        let verdict = pace
            .and_then(|()| self.check_approval())
            .map_err(because)
            .and_then(|()| self.reach.judge(access, &path, target.is_folder))
            .and_then(|()| self.check_limits(access, bytes))
            .and_then(|()| self.allowance.spend(access, bytes).map_err(because));
        self.allowed = verdict.is_ok().then_some((access, path));
        Ok(match verdict {
            Ok(()) => Answer::Yes,
            Err(denial) if is_repeat => Answer::No(self.line(&denial)),
            Err(denial) => Answer::No(self.refuse(&denial)?),
        })
    }

    fn log_allowed(&mut self) -> Result<()> {
        let Some((access, path)) = self.allowed.take() else { return Ok(()) };
        let paths = vec![self.reach.show(&path)];
        let event = match access {
            Access::Read => Event::Read { paths },
            Access::Write => {
                self.changes.leave_out(&path);
                Event::Write { paths }
            }
        };
        Ok(self.audit.record(&self.skill.name, event)?)
    }

    fn check_limits(&self, access: Access, bytes: u64) -> Result<(), Denial> {
        let limit = if access == Access::Read { Limit::Reads } else { Limit::Writes };
        let limits = &self.limits;
        if access == Access::Write && bytes > limits.of(Limit::FileSize) {
            return Err(limits.denial(Limit::FileSize));
        }
        if self.allowance.used(access) < limits.of(limit) {
            Ok(())
        } else {
            Err(limits.denial(limit))
        }
    }

    fn check_approval(&self) -> Result<(), String> {
        if self.session.is_some_and(Session::stands_still) {
            return Err("its session is paused or aborted".into());
        }
        let still_grants = |now: &Lock| {
            now.manifest == self.lock.manifest
                && self.lock.grants.iter().all(|grant| now.grants.contains(grant))
        };
        match self.store.lock(self.skill).map_err(|error| error.to_string())? {
            Some(lock) if still_grants(&lock) => Ok(()),
            _ => Err("its approval has been withdrawn or changed; start the server again".into()),
        }
    }

    pub fn end(&self, allowed: Duration) -> Result<String> {
        let reason = format!(
            "time limit reached, {}; --max-duration raises it",
            humantime::format_duration(allowed)
        );
        self.refuse(&Denial::new("go on serving files".into(), reason, None))
    }

    fn refuse(&self, denial: &Denial) -> Result<String> {
        self.audit.record(&self.skill.name, denial.into())?;
        Ok(self.line(denial))
    }

    pub fn line(&self, denial: &Denial) -> String {
        denial.line(&self.skill.name, Reader::Shell { typed: &word(&self.skill.name) })
    }
}
