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
use crate::setting::Setting;

pub struct Gate<'a> {
    store: Store<'a>,
    session: Option<&'a Session<'a>>,
    skill: &'a Skill,
    lock: Lock,
    audit: Audit,
    reach: Reach<'a>,
    allowance: Allowance,
    /// What to log once the server has opened the path that it was last allowed.
    allowed: Option<Event>,
    was_too_fast: bool,
}

impl<'a> Gate<'a> {
    pub fn new(
        setting: &'a Setting<'a>,
        skill: &'a Skill,
        lock: Lock,
        audit: Audit,
        reach: Reach<'a>,
        allowance: Allowance,
    ) -> Self {
        let (store, session) = (setting.store, setting.session.as_ref());
        Self {
            store,
            session,
            skill,
            lock,
            audit,
            reach,
            allowance,
            allowed: None,
            was_too_fast: false,
        }
    }

    /// An error ends the server, so that nothing happens that the log does not have.
    pub fn answer(&mut self, question: Question) -> Result<Answer> {
        Ok(match question {
            Question::May { access, target, bytes } => self.may(access, &target, bytes)?,
            Question::Opened => {
                self.allowed
                    .take()
                    .map(|it| self.audit.record(&self.skill.name, it))
                    .transpose()?;
                Answer::Yes
            }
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
        self.allowed = verdict.is_ok().then(|| match access {
            Access::Read => Event::Read { paths: vec![shown] },
            Access::Write => Event::Write { paths: vec![shown] },
        });
        Ok(match verdict {
            Ok(()) => Answer::Yes,
            Err(denial) if is_repeat => Answer::No(self.line(&denial)),
            Err(denial) => Answer::No(self.refuse(&denial)?),
        })
    }

    /// The manifest's and the user's own limits hold here too, whatever the flags say.
    fn check_limits(&self, access: Access, bytes: u64) -> Result<(), Denial> {
        let limit = if access == Access::Read { Limit::Reads } else { Limit::Writes };
        let limits = self.store.allowance(self.lock.manifest.limits);
        let limits = limits.map_err(|error| Denial::new(access.to_string(), error, None))?;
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
