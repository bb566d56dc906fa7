//! The denials and notes that the user is shown after a command.

use std::path::PathBuf;
use std::sync::atomic::Ordering;

use skilljail_core::ceiling::Ceiling;
use skilljail_core::client::{paths, plugin_state};
use skilljail_core::denial::Denial;
use skilljail_core::mutex::lock_ignoring_poison;

use super::Supervisor;
use crate::auditor::PendingDenial;
use crate::host_checks;
use crate::withheld::Withheld;

impl Supervisor {
    /// Queues the denials that may explain why a command has failed. It reads the jail's mounts.
    pub(super) fn explain_failure(&self, withheld: &Withheld, status: i32) {
        self.show(self.egress.take_missing_secrets());
        self.show(withheld.repository(self.changes.host(), &self.policy.files));
        self.show(self.toolchains.take_denials(self.jail.monitor_pid()));
        self.show(self.noexec_denial(status));
    }

    /// Queues the other denials that are known only once a command has ended.
    pub(super) fn explain_command(&self, withheld: Withheld, has_failed: bool) {
        self.show(self.explainer.take_tool_state(withheld.command(), has_failed));
        self.show(self.toolchains.take_dropped(withheld.command()));
        self.show(withheld.denials(has_failed, &self.policy.files, &self.named_variables));
        self.show(self.explainer.unsupported.take_denials(has_failed));
    }

    fn show(&self, denials: impl IntoIterator<Item = Denial>) {
        denials.into_iter().for_each(|denial| self.auditor.show(denial, None));
    }

    /// Explains a shell's exit code for a program that it found and could not execute.
    fn noexec_denial(&self, status: i32) -> Option<Denial> {
        const CANNOT_EXECUTE: i32 = 126;
        let host = self.changes.host();
        let cause = (status == CANNOT_EXECUTE).then(|| host_checks::noexec_state(host))??;
        Some(Denial::new("run a program from /tmp or $DATA".into(), cause, None))
    }

    /// What was refused since the last call.
    pub fn take_denials(&self) -> Vec<Denial> {
        let mut denials = Vec::new();
        for PendingDenial { mut denial, written } in self.auditor.take_pending() {
            // In a session, a yes to a proposal's diff is a narrower way out than a lasting grant.
            // A skill's files and a plugin's state change often, and each has a request of its own.
            let has_own_request = |path: &PathBuf| {
                paths::skill_directory(self.changes.host(), path).is_some()
                    || plugin_state::contains(&self.auditor.skill(), path)
            };
            let written = written.filter(|path| !has_own_request(path));
            if !self.is_single_use && written.is_some_and(|it| self.protected.is_proposed(&it)) {
                denial.grant = None;
            }
            denials.push(denial);
        }
        [denials, self.monitor.take_denials()].concat()
    }

    /// The lines about protected files and undo since the last call. With `may_request`, they say
    /// how to apply a proposal.
    pub fn take_notes(&self, may_request: bool) -> Vec<String> {
        let offers_outside = self.explainer.take_needs_outside()
            && may_request
            && !self.is_single_use
            && Ceiling::in_force().allows_unjailed();
        let outside = offers_outside.then(|| "skilljail: no jail can allow that. To ask the user to run that one command with no jail, run: skilljail request outside -- COMMAND".into());
        [self.protected.take_notes(may_request), self.changes.take_notes(), Vec::from_iter(outside)]
            .concat()
    }

    /// The lines about a backend that is weaker than the best. `is_unexplained` says that a command
    /// failed with no denial or note, which such a backend may have caused unseen.
    pub fn take_backend_notes(&self, is_unexplained: bool) -> Vec<String> {
        let backend = self.jail.backend();
        let refuses = backend.enforcement().refuses;
        let hint = (is_unexplained && !refuses.is_empty()).then(|| {
            format!(
                "skilljail: this jail ({backend}) cannot tell what it refused. Beyond the manifest, it refuses {}.",
                refuses.join("; and ")
            )
        });
        let unseen_reads = (is_unexplained && self.jail.plan().has_direct_reads && !self.has_hinted_at_reads.swap(true, Ordering::Relaxed)).then(|| {
            "skilljail: with `reads = \"direct\"` in config.toml, a file that this jail may not read fails with no note of why.".into()
        });
        lock_ignoring_poison(&self.backend_warning)
            .take()
            .into_iter()
            .chain(hint.or(unseen_reads))
            .collect()
    }
}
