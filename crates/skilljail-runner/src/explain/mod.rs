//! Turns the broker's refusals into denials that the user can act on.
//!
//! The broker cannot see the host's files, so it reports every attempt on a path outside the jail.
//! Most are for files that do not exist, or are probes for optional settings. Those are dropped here.

mod macos;
mod network;
mod probes;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use skilljail_core::authorize::ApprovedPolicy;
use skilljail_core::denial::{Denial, rule_for};
use skilljail_core::git::missing_program::MissingProgram;
use skilljail_core::host_env::HostEnv;
use skilljail_core::manifest::{Grant, GrantKind};
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::system::GIT_CONFIG;
use skilljail_core::policy::{Access, FsRule};
use skilljail_core::programs::{is_privileged, is_program};
use skilljail_jail::seatbelt::GitLimit;
use skilljail_jail::{Attempt, Refused, seatbelt};

use crate::auditor::Auditor;
use crate::tool_state::{self, ToolState};
use crate::unsupported::UnsupportedUses;
use macos::{refused_listen, refused_port, refused_service};
pub use network::refused_connect;
use network::refused_lookup;
pub use probes::is_unneeded;

const NO_TMP: &str = "on macOS the jail has no /tmp of its own; use $TMPDIR";

#[derive(Clone)]
pub struct Explainer {
    host: HostEnv,
    policy: Arc<ApprovedPolicy>,
    auditor: Arc<Auditor>,
    has_broker: bool,
    needs_outside: Arc<AtomicBool>,
    pub unsupported: Arc<UnsupportedUses>,
    tool_state: Arc<ToolState>,
}

impl Explainer {
    pub fn new(
        host: &HostEnv,
        policy: Arc<ApprovedPolicy>,
        auditor: Arc<Auditor>,
        has_broker: bool,
    ) -> Self {
        let (needs_outside, unsupported, tool_state) = Default::default();
        Self {
            host: host.clone(),
            policy,
            auditor,
            has_broker,
            needs_outside,
            unsupported,
            tool_state,
        }
    }

    /// Whether something has been refused since the last call that no rule can allow in a jail,
    /// such as `sudo` or Docker's socket.
    pub fn take_needs_outside(&self) -> bool {
        self.needs_outside.swap(false, Ordering::Relaxed)
    }

    /// Audits a refusal that another message explains.
    pub fn audit_only(&self, refused: &Refused) {
        self.explain(refused).inspect(|denial| self.auditor.audit_denial(denial));
    }

    /// Audits the refusal and queues it to be shown, unless it is noise.
    pub fn report(&self, refused: &Refused) {
        let Some(mut denial) = self.explain(refused) else { return self.note_probe(refused) };
        // The log gets the exact path. A part of a secret in a wider rule could not be redacted.
        self.auditor.audit_denial(&denial);
        if let Some((access, path)) = file_access(&refused.attempt) {
            denial =
                tool_state::widen(&self.host, &self.policy, access, path, refused.named, denial);
        }
        let files = &self.policy.files;
        match &refused.attempt {
            Attempt::Read(path) => {
                let path = CanonicalPath::assume(path);
                if files.is_dotenv(&path) && !files.has_stand_in(&path) && self.has_broker {
                    let grant = Some(Grant { kind: GrantKind::Use, value: "dotenv".into() });
                    denial = Denial { grant, class: None, ..denial };
                } else if files.has_stand_in(&path) && !self.has_broker {
                    denial.reason += "; the dotenv preset needs a Linux jail with a broker";
                }
            }
            Attempt::Write(path) if cfg!(target_os = "macos") => {
                let limit = GitLimit::at(files, &CanonicalPath::assume(path));
                let has_no_workaround = limit.is_some_and(|it| it != GitLimit::NewRepository);
                self.needs_outside.fetch_or(has_no_workaround, Ordering::Relaxed);
            }
            Attempt::Service(name) if name == seatbelt::LAUNCH_SERVICES => {
                self.needs_outside.store(true, Ordering::Relaxed)
            }
            Attempt::Socket(_) => self.needs_outside.store(true, Ordering::Relaxed),
            Attempt::Run(path) | Attempt::Look(path) if is_privileged(path) => {
                self.needs_outside.store(true, Ordering::Relaxed)
            }
            _ => {}
        }
        let written = if let Attempt::Write(path) = &refused.attempt { Some(path) } else { None };
        self.auditor.show(denial, written.cloned());
    }

    /// Reports a refusal that has raised an alert, unless [`Self::report`] has. That may have taken
    /// it for a probe, or never have seen it.
    pub fn report_if_missed(&self, refused: &Refused, is_reported: bool) {
        if !is_reported || self.explain(refused).is_none() {
            self.report(&Refused { named: true, ..refused.clone() });
        }
    }

    /// Remembers that a tool looked for its own state, which is reported only if the command fails.
    fn note_probe(&self, refused: &Refused) {
        let Some((access, path)) = file_access(&refused.attempt) else { return };
        let Some(dir) = tool_state::tool_dir(&self.host, path) else { return };
        // Only an exact match counts: `~/.cache` is optional, but each directory in it is one tool's.
        let is_optional = probes::is_probed_dir(&self.host, &dir);
        let is_on_the_way = self.policy.programs.path.iter().any(|it| it.starts_with(path));
        let is_missed = access == Access::Write || path.exists();
        if is_missed && !is_optional && !is_on_the_way && !is_unneeded(&self.policy, path) {
            self.tool_state.note_probe(dir, access);
        }
    }

    /// The denials of tools' state that may explain a failure. It must be called after every command.
    pub fn take_tool_state(&self, command: &str, has_failed: bool) -> Vec<Denial> {
        self.tool_state.take_denials(&self.host, &self.policy, command, has_failed)
    }

    /// `None` if the attempt would have failed without the jail too, or if no program would miss it.
    fn explain(&self, refused: &Refused) -> Option<Denial> {
        match &refused.attempt {
            Attempt::Read(path) => self.refused_read(path, refused),
            Attempt::Write(path) => self.refused_write(path, refused),
            Attempt::Look(path) => self.refused_stat(path, refused),
            Attempt::Run(path) => match MissingProgram::at(path) {
                Some(program) => Some(program.denial()),
                None => path.is_file().then(|| self.refused_exec(path)),
            },
            Attempt::List(path) => Some(Denial::new(
                format!("list all of {}", self.host.show(path)),
                "only the granted places in it are shown",
                None,
            )),
            Attempt::Socket(path) => {
                // The C library tries these for each lookup of a user or a host, and then falls back.
                let is_name_service =
                    path.to_string_lossy().contains("nscd") || path.starts_with("/run/systemd");
                let action = format!("connect to {}", self.host.show(path));
                (path.exists() && !is_name_service)
                    .then(|| Denial::new(action, &refused.why.reason, None))
            }
            Attempt::LookUp(name) => refused_lookup(&self.policy.net, name),
            Attempt::Dial(host, port) if host == "*" => Some(refused_port(*port)),
            Attempt::Dial(host, port) => refused_connect(host.parse().ok()?, *port),
            Attempt::Listen(port) => Some(refused_listen(*port)),
            Attempt::Service(name) => refused_service(name, !self.policy.secrets.is_empty()),
        }
    }

    fn refused_read(&self, path: &Path, refused: &Refused) -> Option<Denial> {
        let (files, why) = (&self.policy.files, &refused.why);
        let is_missing = !path.exists() && !files.is_private(&CanonicalPath::assume(path));
        // `mkdir -p` opens each directory on its way down to one that it may write.
        let is_below =
            |rule: &FsRule| rule.access == Access::Write && rule.path.base().starts_with(path);
        let is_on_the_way =
            why.class.is_none() && why.grantable && files.rules().iter().any(is_below);
        // The C library tries `/etc/shadow` on a mere lookup, and its mode refuses that anyway.
        let is_unreadable_anyway =
            || !refused.named && rustix::fs::access(path, rustix::fs::Access::READ_OK).is_err();
        if is_missing || is_on_the_way || is_unreadable_anyway() {
            return None;
        }
        self.refused_access(Access::Read, path, refused)
    }

    fn refused_write(&self, path: &Path, refused: &Refused) -> Option<Denial> {
        let why = &refused.why;
        let denial = |reason| Denial::new(format!("write {}", self.host.show(path)), reason, None);
        if path.with_extension("") == Path::new(GIT_CONFIG) {
            let reason = "a jail has a read-only copy of them; leave out --global, or use `git -c`";
            return Some(Denial::new("change the user's git settings".into(), reason, None));
        }
        let is_credential = why.class.is_some_and(|class| class.is_credential());
        if let Ok(rest) = path.strip_prefix("/private/tmp")
            && why.grantable
            && !is_credential
        {
            return (rest != Path::new("")).then(|| denial(NO_TMP));
        }
        // A `mkdir` of a directory that exists, but is hidden from the jail. The usual advice, a
        // grant of that path, would open all that it contains.
        let is_hidden =
            || self.policy.files.decide(Access::Read, &CanonicalPath::assume(path)).is_err();
        let is_one_tools = tool_state::tool_dir(&self.host, path).is_some();
        if why.grantable && why.class.is_none() && path.is_dir() && is_hidden() && !is_one_tools {
            let reason = "it is out of view; to ask for a folder inside it, run `mkdir -p` with that one's full path";
            let is_probe = !refused.named && self.is_probe(path, Access::Write, false);
            return (!is_probe).then(|| denial(reason));
        }
        self.refused_access(Access::Write, path, refused)
    }

    fn refused_access(&self, access: Access, path: &Path, refused: &Refused) -> Option<Denial> {
        let Refused { why, named, .. } = refused;
        // The system's own credentials are reported even inside a directory that programs probe.
        let is_system_credential = why.class.is_some_and(|class| class.is_credential())
            && !path.starts_with(&self.host.home)
            && !["/etc/ssh", "/private/etc/ssh", "/System"].iter().any(|it| path.starts_with(it));
        let is_probe =
            !named && !is_system_credential && self.is_probe(path, access, why.class.is_some());
        let project = self.policy.files.project();
        (!is_probe && !is_unneeded(&self.policy, path))
            .then(|| Denial::of_path(&self.host, project, access, path, why))
    }

    fn refused_stat(&self, path: &Path, refused: &Refused) -> Option<Denial> {
        let programs = &self.policy.programs;
        if is_program(path) && programs.path.iter().any(|dir| path.parent() == Some(dir)) {
            // A search of `PATH` goes on, and may find an allowed program of the same name.
            let mut same_name = (programs.path.iter())
                .filter_map(|dir| CanonicalPath::resolve(&dir.join(path.file_name()?)).ok());
            let finds_other = same_name.any(|other| other.exists() && programs.may_run(&other));
            return (!finds_other).then(|| self.refused_exec(path));
        }
        // Programs stat all manner of dotfiles and system directories that they never need.
        let in_home = path.strip_prefix(&self.host.home);
        let matters = refused.named
            || refused.why.class.is_some()
            || in_home.is_ok_and(|rest| !rest.to_string_lossy().starts_with('.'))
            || path.starts_with(self.policy.files.project());
        let is_above_path = programs.path.iter().any(|dir| dir.starts_with(path));
        self.refused_read(path, refused).filter(|_| matters && !is_above_path)
    }

    fn is_probe(&self, path: &Path, access: Access, is_sensitive: bool) -> bool {
        probes::is_probe(&self.host, self.policy.files.project(), path, access, is_sensitive)
    }

    fn refused_exec(&self, path: &Path) -> Denial {
        let action = format!("run {}", self.host.show(path));
        if is_privileged(path) {
            return Denial::new(action, "it is a privileged program", None);
        }
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let on_path = self.policy.programs.find(&name).and_then(|found| found.canonicalize().ok());
        let value = if on_path.as_deref() == Some(path) {
            name.into_owned()
        } else {
            rule_for(&self.host, self.policy.files.project(), path)
        };
        Denial::new(action, "it is not in exec.allow", Some(Grant { kind: GrantKind::Exec, value }))
    }
}

pub fn file_access(attempt: &Attempt) -> Option<(Access, &Path)> {
    match attempt {
        Attempt::Read(path) | Attempt::Look(path) => Some((Access::Read, path)),
        Attempt::Write(path) => Some((Access::Write, path)),
        _ => None,
    }
}
