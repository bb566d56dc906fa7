//! Asks the policy about a path, reports refusals, and announces the changes that are allowed.

use std::collections::{HashMap, HashSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use rustix::fs::{self, AtFlags};
use rustix::io::Errno;
use skilljail_core::git::layout::{self, Role};
use skilljail_core::mutex::lock_ignoring_poison as lock;
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::{Access, FileKind, FsPolicy, ReferenceSlot, Refusal};

use crate::caller::Caller;
use crate::config::Config;
use crate::path_fd::{Inode, PathFd, open_parent};
use crate::protocol::{Attempt, Change, Message, Notice, Query, Refused, SensitiveRefusal};
use crate::reply::SyscallResult;
use crate::resolve::Resolver;
use crate::supervisor::{NO_ANSWER, SupervisorLink};

/// File times come from the kernel's coarse clock, which can lag the real one by this much.
const CLOCK_SLACK: Duration = Duration::from_millis(20);

/// A smaller file is copied for undo in a few milliseconds, while the whole jail waits.
const MIN_DEFERRED_BYTES: i64 = 4 << 20;

/// An inode with its birth time, since a deleted file's inode number is soon reused.
type FileId = (Inode, Option<SystemTime>);

pub struct AccessControl {
    pub config: Arc<Config>,
    pub supervisor: Arc<SupervisorLink>,
    /// The syscall has done nothing, and is to be tried again; see [`Self::defer_for_backup`].
    pub awaits_backup: bool,
    /// The broker cannot see the host's settings, so the supervisor finds the policy's references.
    references: ReferenceSlot,
    has_fresh_references: bool,
    /// Git directories whose history the supervisor has recorded since a command last ended.
    recorded_repositories: HashSet<(PathBuf, FileId)>,
    /// Files that the jail has hard-linked, and whose every name is therefore one that it may write.
    own_hard_links: HashSet<FileId>,
    linked_secrets: Mutex<Option<LinkedSecrets>>,
}

/// The workspace's unreadable files that have a second name, and when they were searched for.
type LinkedSecrets = (SystemTime, HashMap<Inode, Refusal>);

fn file_id(file: &PathFd) -> FileId {
    (file.inode(), std::fs::metadata(file.magic_link()).and_then(|file| file.created()).ok())
}

fn has_other_names(file: &PathFd) -> bool {
    file.kind() == FileKind::File && file.stat.st_nlink > 1
}

impl AccessControl {
    pub fn new(mut config: Config, supervisor: Arc<SupervisorLink>) -> Self {
        Self {
            references: config.files.detach_references(),
            config: Arc::new(config),
            supervisor,
            awaits_backup: false,
            has_fresh_references: false,
            recorded_repositories: HashSet::new(),
            own_hard_links: HashSet::new(),
            linked_secrets: Mutex::default(),
        }
    }

    pub fn policy(&self) -> &FsPolicy {
        &self.config.files
    }

    pub fn resolver<'a>(&'a self, caller: &'a Caller) -> Resolver<'a> {
        Resolver { process: caller, view: self.config.isolation.host_view.as_ref() }
    }

    /// Rules go by path, so this also refuses a hard link to a file that is unreadable by its other name.
    pub fn check_read(&self, path: &CanonicalPath, file: &PathFd) -> Result<(), Refusal> {
        let policy = &self.config.files;
        policy.decide(Access::Read, path)?;
        if !has_other_names(file)
            || self.own_hard_links.contains(&file_id(file))
            || !policy.may_link_to_secret(path)
        {
            return Ok(());
        }
        // `link` updates the file's ctime, so a search that is newer than that still holds.
        let ctime = Duration::new(file.stat.st_ctime.max(0) as u64, file.stat.st_ctime_nsec as u32);
        let changed = SystemTime::UNIX_EPOCH + ctime + CLOCK_SLACK;
        let mut linked_secrets = lock(&self.linked_secrets);
        linked_secrets.take_if(|(searched, _)| changed >= *searched);
        let search = || (SystemTime::now(), policy.linked_secrets());
        let (_, secrets) = linked_secrets.get_or_insert_with(search);
        secrets.get(&file.inode()).cloned().map_or(Ok(()), Err)
    }

    /// The policy's answer for a write, from what the broker already knows.
    pub fn decide_write(&self, path: &CanonicalPath, kind: FileKind) -> Result<(), Refusal> {
        if self.config.is_install_target(path) {
            return Ok(());
        }
        self.policy().decide_write(path, kind).map(drop)
    }

    /// For a write that is about to be made. First gets from the supervisor what the answer depends on.
    pub fn check_write(&mut self, path: &CanonicalPath, kind: FileKind) -> Result<(), Refusal> {
        let is_host_file = self.config.is_host_file(path);
        if is_host_file && layout::role(path) == Role::Ordinary {
            self.fetch_references()?;
        }
        let verdict = self.decide_write(path, kind);
        if is_host_file && matches!(verdict, Ok(()) | Err(Refusal::Git(_))) {
            self.record_history(path)?;
        }
        verdict
    }

    /// For a change to a file's content or mode, which would show under each of its hard links.
    pub fn check_modify(&mut self, path: &CanonicalPath, file: &PathFd) -> Result<(), Refusal> {
        self.check_write(path, FileKind::File)?;
        if has_other_names(file)
            && !self.policy().is_private(path)
            && !self.own_hard_links.contains(&file_id(file))
        {
            return Err(Refusal::RunsOutside(
                "a hard link to a file that may lie elsewhere; replace it instead of changing it",
            ));
        }
        Ok(())
    }

    /// [`Self::check_read`], with a refusal reported and turned into the syscall's error.
    pub fn require_read(
        &self,
        caller: &Caller,
        path: &CanonicalPath,
        file: &PathFd,
    ) -> SyscallResult<()> {
        self.check_read(path, file)
            .map_err(|refusal| self.deny_access(caller, Access::Read, path, &refusal))
    }

    /// [`Self::check_write`], with a refusal reported and turned into the syscall's error.
    pub fn require_write(
        &mut self,
        caller: &Caller,
        path: &CanonicalPath,
        kind: FileKind,
    ) -> SyscallResult<()> {
        self.check_write(path, kind).map_err(|refusal| self.deny_write(caller, path, &refusal))
    }

    /// `file` is as it was before the jail gave it the name `link`.
    pub fn note_hard_link(&mut self, file: &PathFd, link: &CanonicalPath) {
        if !has_other_names(file) && !self.policy().is_private(link) {
            self.own_hard_links.insert(file_id(file));
        }
    }

    /// Makes an allowed change. If it is to a host file, the supervisor first saves what undo needs.
    pub fn change<T>(
        &self,
        change: Change,
        make: impl FnOnce() -> SyscallResult<T>,
    ) -> SyscallResult<T> {
        self.announce(change, || (), make)
    }

    /// As [`Self::change`], for a `make` that creates `path`. It runs under the caller's umask.
    pub fn create<T>(
        &self,
        caller: &Caller,
        path: &Path,
        make: impl FnOnce() -> SyscallResult<T>,
    ) -> SyscallResult<T> {
        // Reading the umask from `/proc` takes about as long as the supervisor's answer does.
        self.announce(Change::Touch(path.into()), || caller.adopt_umask(), make)
    }

    fn announce<T>(
        &self,
        change: Change,
        meanwhile: impl FnOnce(),
        make: impl FnOnce() -> SyscallResult<T>,
    ) -> SyscallResult<T> {
        let (Change::Touch(path)
        | Change::Write(path)
        | Change::Remove(path)
        | Change::Link { to: path, .. }
        | Change::Move { from: path, .. }) = &change;
        let is_host_file = self.config.is_host_file(&CanonicalPath::assume(path));
        match self.supervisor.changes().filter(|_| is_host_file) {
            Some(mut changes) => changes.announce(change, meanwhile, make),
            None => {
                meanwhile();
                make()
            }
        }
    }

    /// Fails, and sets [`Self::awaits_backup`], while the supervisor is copying `file`, a large one
    /// at `path` whose content `change` would destroy. The syscall must not have changed anything yet.
    pub fn defer_for_backup(
        &mut self,
        path: &CanonicalPath,
        file: &PathFd,
        change: fn(PathBuf) -> Change,
    ) -> SyscallResult<()> {
        self.awaits_backup = file.stat.st_size >= MIN_DEFERRED_BYTES
            && self.config.is_host_file(path)
            && self
                .supervisor
                .changes()
                .is_some_and(|mut it| !it.is_ready_for(change(path.to_path_buf())));
        if self.awaits_backup { Err(Errno::AGAIN) } else { Ok(()) }
    }

    /// Removes a path whose removal has been allowed.
    pub fn unlink(&self, path: &CanonicalPath, is_dir: bool) -> SyscallResult<()> {
        let (parent, name) = open_parent(path)?;
        let flags = if is_dir { AtFlags::REMOVEDIR } else { AtFlags::empty() };
        self.change(Change::Remove(path.to_path_buf()), || fs::unlinkat(parent, name, flags))
    }

    pub fn deny_write(&self, caller: &Caller, path: &Path, refusal: &Refusal) -> Errno {
        self.deny_access(caller, Access::Write, path, refusal)
    }

    pub fn deny_access(
        &self,
        caller: &Caller,
        access: Access,
        path: &Path,
        refusal: &Refusal,
    ) -> Errno {
        let attempt = if access == Access::Read { Attempt::Read } else { Attempt::Write };
        self.deny(Some(caller), attempt(path.into()), refusal)
    }

    /// Reports a refusal, once for each command, and returns the error for the syscall.
    ///
    /// A path that the command line of `prober` does not mention is marked as a mere probe.
    pub fn deny(&self, prober: Option<&Caller>, mut attempt: Attempt, refusal: &Refusal) -> Errno {
        let is_reported = self.supervisor.is_first_refusal(&attempt);
        let is_sensitive = refusal.class().is_some() || matches!(attempt, Attempt::Write(_));
        if !is_reported && !is_sensitive {
            return Errno::ACCESS;
        }
        let why = match &attempt {
            Attempt::Write(path) => self.policy().explain(&CanonicalPath::assume(path), refusal),
            _ => refusal.into(),
        };
        self.supervisor.debug(|| match refusal {
            // Its text can quote what the jail wrote.
            Refusal::Content(_) => "refused for its content".into(),
            refusal => format!("refused: {refusal}"),
        });
        let mut named = true;
        if let Attempt::Read(path)
        | Attempt::Write(path)
        | Attempt::Run(path)
        | Attempt::Look(path)
        | Attempt::List(path)
        | Attempt::Socket(path) = &mut attempt
        {
            named = prober.is_none_or(|prober| prober.mentions(path));
            *path = path.to_string_lossy().into_owned().into();
        }
        let refused = Refused { attempt, why, named };
        if is_reported {
            self.supervisor.send(&Message::Refused(refused.clone()), &[]);
        }
        if is_sensitive {
            let process = prober.map(|it| (it.executable().into(), it.command_line()));
            let sensitive = SensitiveRefusal { refused, is_reported, process };
            self.supervisor.notify(Notice::Sensitive(sensitive.into()));
        }
        Errno::ACCESS
    }

    /// For when a file that can refer to others has changed.
    pub fn expire_references(&mut self) {
        self.has_fresh_references = false;
    }

    /// Between commands, the user may change an instruction file or a hook, or make a commit.
    pub fn end_command(&mut self) {
        self.expire_references();
        self.recorded_repositories.clear();
    }

    fn fetch_references(&mut self) -> Result<(), Refusal> {
        if !self.has_fresh_references {
            let references = self.supervisor.ask(Query::References);
            self.references.set(references.ok_or(Refusal::Content(NO_ANSWER.into()))?);
            self.has_fresh_references = true;
        }
        Ok(())
    }

    /// Before the jail changes a repository, has the supervisor record the history that it can trust.
    fn record_history(&mut self, path: &CanonicalPath) -> Result<(), Refusal> {
        // `git status` writes the index, which holds no history.
        let is_index = path.ends_with("index.lock") || path.ends_with(".git/index");
        let Some(repository) = self.policy().repository_holding(path).filter(|_| !is_index) else {
            return Ok(());
        };
        // A missing repository cannot be written to.
        let Ok(dir) = repository.symlink_metadata() else { return Ok(()) };
        let key = (repository.to_path_buf(), ((dir.dev(), dir.ino()), dir.created().ok()));
        if !self.recorded_repositories.contains(&key) {
            let verdict = self.supervisor.ask_permission(Query::BeginGitWrite(key.0.clone()));
            verdict.map_err(|problem| {
                Refusal::Content(format!("its history cannot be put on record first: {problem}"))
            })?;
            self.recorded_repositories.insert(key);
        }
        Ok(())
    }
}
