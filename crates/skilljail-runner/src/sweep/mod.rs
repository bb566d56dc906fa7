//! The sweep, for a jail with no broker. Mounts can protect a name that exists, but cannot stop one
//! from being created. So after each command, and before each of the client's tool calls, this
//! compares the writable directories with a baseline and quarantines the new protected names.

mod listing;
mod quarantine;
mod seatbelt;

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;

use skilljail_core::backend::Backend;
use skilljail_core::git::checked::Checked;
use skilljail_core::git::history::{Entry, History};
use skilljail_core::git::layout::Role;
use skilljail_core::host_env::HostEnv;
use skilljail_core::input::read_bytes;
use skilljail_core::net::NetPolicy;
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::{Access, FileKind, FsPolicy, Policy, Refusal};
use skilljail_jail::plan::Plan;
use skilljail_jail::{BackendConfig, Mount, Source};
use skilljail_store::Store;
use skilljail_store::proposal::hash_of;

use listing::{Listing, ProtectedEntry};
pub use quarantine::SweepReport;
use quarantine::{Original, Quarantine};

/// The largest protected file that is saved in memory, to be restored if the jail changes it.
const MAX_SAVED_BYTES: u64 = 2 << 20;

/// Whether the jail can have changed anything since the last sweep.
#[derive(Clone, Copy, PartialEq)]
enum Activity {
    /// It may have a process.
    Running,
    /// It has no process, but what its last ones did has yet to be swept.
    Ended,
    /// It has had no process since before the last sweep, so whatever has changed is the user's doing.
    Swept,
}

pub struct Sweeper {
    host: HostEnv,
    session: Option<String>,
    files: FsPolicy,
    net: NetPolicy,
    mounts: Vec<Mount>,
    is_seatbelt: bool,
    history: History,
    /// The host's directories that the jail can write.
    roots: Vec<CanonicalPath>,
    /// The inode under each read-only mount. The kernel detaches the mount if the user replaces the file.
    mounted_inodes: BTreeMap<CanonicalPath, u64>,
    baseline: Listing,
    originals: BTreeMap<CanonicalPath, Original>,
    /// How many commands have been started.
    commands: u64,
    activity: Activity,
}

impl Sweeper {
    /// `None` where a broker refuses these names, or where nothing on the host can be written.
    pub fn new(
        host: &HostEnv,
        policy: &Policy,
        backend: &BackendConfig,
        plan: &Plan,
        session: Option<&str>,
    ) -> Option<Self> {
        let is_seatbelt = backend.backend == Backend::Seatbelt;
        // Seatbelt mounts nothing, whatever its plan lists.
        let mounts = if is_seatbelt { &[][..] } else { &plan.mounts };
        let mounted = mounts.iter().filter(|mount| mount.writable && mount.source == Source::Host);
        let granted = policy
            .files
            .rules()
            .iter()
            .filter(|rule| rule.access == Access::Write && !rule.private);
        let mut roots: Vec<_> = match (backend.broker, is_seatbelt) {
            (true, _) => return None,
            (_, true) => granted.map(|rule| rule.path.base().clone()).collect(),
            _ => mounted.map(|mount| mount.at.clone()).collect(),
        };
        roots.sort();
        roots.dedup_by(|inner, outer| inner.is_within(outer));
        let inode =
            |mount: &Mount| Some((mount.at.clone(), mount.at.symlink_metadata().ok()?.ino()));
        (!roots.is_empty()).then(|| Self {
            host: host.clone(),
            session: session.map(String::from),
            files: policy.files.clone(),
            net: policy.net.clone(),
            mounts: mounts.to_vec(),
            is_seatbelt,
            history: History::of(host),
            roots,
            mounted_inodes: mounts
                .iter()
                .filter(|mount| !mount.writable)
                .filter_map(inode)
                .collect(),
            baseline: Listing::default(),
            originals: BTreeMap::new(),
            commands: 0,
            activity: Activity::Swept,
        })
    }

    /// Takes the baseline, and records each repository's trusted history. On an error, the command
    /// must not start.
    pub fn before_command(&mut self) -> std::io::Result<SweepReport> {
        let report = self.sweep();
        if self.activity == Activity::Swept {
            self.files.forget_references();
            let listing = self.list();
            self.set_baseline(listing);
        }
        for repository in self.baseline.repositories() {
            self.history.begin_writing(&self.files, repository)?;
        }
        self.activity = Activity::Running;
        Ok(report)
    }

    /// Counts a command that has been sent to the jail. Init keeps the same count.
    pub fn count_command(&mut self) {
        self.commands += 1;
        self.activity = Activity::Running;
    }

    /// Takes init's report that the jail is empty. The report is stale if a command has been sent since.
    pub fn set_empty_after(&mut self, commands: u64) {
        if commands == self.commands {
            self.set_empty();
        }
    }

    pub fn set_empty(&mut self) {
        if self.activity == Activity::Running {
            self.activity = Activity::Ended;
        }
    }

    pub fn sweep(&mut self) -> SweepReport {
        if self.activity == Activity::Swept {
            return SweepReport::default();
        }
        let mut listing = self.list();
        let new = listing.directories.iter().filter(|(directory, _)| {
            directory.ends_with(".git") && !self.baseline.directories.contains_key(*directory)
        });
        for (repository, _) in new {
            let _ = self.history.disown(&self.files, repository);
        }
        // The changes that the user has said yes to, which the client then wrote.
        let client = self.session().and_then(|it| it.client_state().ok()).unwrap_or_default();
        let mut quarantine = Quarantine::new(&self.host);
        // In reverse, so that a directory's contents come before the directory.
        for (path, entry) in listing.protected.clone().into_iter().rev() {
            let is_accepted = || {
                client.accepted_hashes(&path).any(|hash| hash_of(&path).as_deref() == Some(hash))
            };
            if !self.was_changed_by_jail(&path, &entry)
                || (entry.kind == FileKind::File && is_accepted())
                || self.is_allowed_change(&path, &entry)
            {
                continue;
            }
            let inert = self.files.inert_name(&path).filter(|_| entry.kind == FileKind::File);
            let original = self.originals.get(&path).filter(|_| inert.is_none());
            if quarantine.take(&path, entry.kind, inert.as_deref(), original) {
                listing.protected.remove(&path);
                listing.protected.extend(
                    self.protected_entry_at(&path)
                        .filter(|_| original.is_some())
                        .map(|it| (path, it)),
                );
            } else if entry.kind != FileKind::Folder {
                // Left out of the baseline, it is tried again at the next sweep.
                listing.protected.remove(&path);
            }
        }
        self.set_baseline(listing);
        if self.activity == Activity::Ended {
            self.history.end_writing();
            if quarantine.report.stuck.is_empty() {
                self.activity = Activity::Swept;
            }
        }
        quarantine.report
    }

    fn session(&self) -> Option<skilljail_store::session::Session<'_>> {
        Store { machine: &self.host }.session(self.session.as_ref()?).ok()
    }

    fn set_baseline(&mut self, listing: Listing) {
        self.originals.retain(|path, _| listing.protected.contains_key(path));
        let changed = listing
            .protected
            .iter()
            .filter(|(path, entry)| self.baseline.protected.get(*path) != Some(entry));
        for (path, entry) in changed {
            let needs_copy =
                self.is_changeable(path, entry) && self.files.package_dir(path).is_none();
            let original = path.read_link().map(Original::Symlink).or_else(|_| {
                let mode = path.metadata()?.mode() & 0o777;
                read_bytes(path, if needs_copy { MAX_SAVED_BYTES } else { 0 })
                    .map(|content| Original::File { content, mode })
            });
            self.originals.extend(original.ok().map(|original| (path.clone(), original)));
        }
        self.baseline = listing;
    }

    /// Whether no mount keeps the jail from changing this entry.
    fn is_changeable(&self, path: &CanonicalPath, entry: &ProtectedEntry) -> bool {
        let has_lost_mount =
            self.mounted_inodes.get(path).is_some_and(|inode| *inode != entry.inode);
        let nearest = self.mounts.iter().rfind(|mount| path.is_within(&mount.at));
        has_lost_mount || nearest.is_none_or(|mount| mount.writable)
    }

    fn was_changed_by_jail(&self, path: &CanonicalPath, entry: &ProtectedEntry) -> bool {
        let before = self.baseline.protected.get(path);
        let is_same = |before: &ProtectedEntry| {
            before == entry || (before.kind == FileKind::Folder && entry.kind == FileKind::Folder)
        };
        if before.is_some_and(is_same) {
            return false;
        }
        if !self.is_seatbelt {
            // If a mount covered the old file, only the user can have replaced it.
            return self.is_changeable(path, before.unwrap_or(entry));
        }
        seatbelt::may_have_bypassed_profile(&self.files, &self.baseline.directories, path)
            || (before.is_none()
                && self.files.classes(Access::Write, path).is_empty()
                && !matches!(entry.refusal, Refusal::Git(_)))
    }

    /// Whether a broker would have allowed this change.
    fn is_allowed_change(&mut self, path: &CanonicalPath, entry: &ProtectedEntry) -> bool {
        let Self { files, history, .. } = self;
        let content =
            || read_bytes(path, MAX_SAVED_BYTES).ok().filter(|_| entry.kind == FileKind::File);
        let check = match entry.refusal {
            Refusal::Git(Role::Checked(check)) => check,
            Refusal::Git(Role::Entry) => Checked::Pointer,
            Refusal::Git(_) => return false,
            _ if entry.kind == FileKind::Folder || files.package_dir(path).is_some() => {
                return false;
            }
            _ => {
                let link = path
                    .read_link()
                    .ok()
                    .map(|target| target.into_os_string().into_encoded_bytes());
                let content = content().unwrap_or_default();
                let blob = link.as_deref().map_or(Entry::File(&content), Entry::Link);
                return history.matches_committed(files, path)
                    && files
                        .newly_referenced_by(path, blob)
                        .iter()
                        .all(|it| history.matches_committed(files, it));
            }
        };
        let old = match self.originals.get(path) {
            Some(Original::File { content, .. }) => &content[..],
            _ => &[],
        };
        content().is_some_and(|new| check.validate(files, &self.net, old, &new).is_ok())
    }
}
