//! For a jail with no broker, which cannot be kept from making a protected name: finds those that
//! have appeared, and moves them out of the way before the client's next step.

mod quarantine;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use skilljail_core::backend::Backend;
use skilljail_core::git::checked::Checked;
use skilljail_core::git::history::{self, Entry, History};
use skilljail_core::git::layout::Role;
use skilljail_core::input::read_bytes;
use skilljail_core::machine::Machine;
use skilljail_core::net::NetPolicy;
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::{Access, Files, Kind, Policy, Refusal};
use skilljail_jail::{Mount, Plan, Source};
use skilljail_store::Store;
use skilljail_store::proposal::hash_of;

use quarantine::Quarantine;
pub use quarantine::Swept;

/// A protected file that no mount covers is put back from memory, up to this size.
const MAX_SAVED_BYTES: u64 = 2 << 20;

/// A protected entry as it was last seen.
#[derive(Clone, PartialEq)]
struct Seen {
    kind: Kind,
    inode: u64,
    ctime: (i64, i64),
    refusal: Refusal,
}

/// What to put back if the jail changes an entry.
pub enum Original {
    File { content: Vec<u8>, mode: u32 },
    Link(PathBuf),
}

#[derive(Default)]
struct Listing {
    protected: BTreeMap<CanonicalPath, Seen>,
    /// Every folder's inode, by which one that was moved into place is known.
    folders: BTreeMap<CanonicalPath, u64>,
}

pub struct Sweeper {
    machine: Machine,
    session: Option<String>,
    files: Files,
    net: NetPolicy,
    mounts: Vec<Mount>,
    is_seatbelt: bool,
    history: History,
    roots: Vec<CanonicalPath>,
    /// The inode of each file that a mount covers. The mount goes if the user replaces the file.
    covered: BTreeMap<CanonicalPath, u64>,
    known: Listing,
    originals: BTreeMap<CanonicalPath, Original>,
    /// How many commands have been started.
    commands: u64,
    /// The jail has no process.
    is_idle: bool,
    /// It has had none since before the last sweep, so whatever has changed is the user's doing.
    is_clean: bool,
}

impl Sweeper {
    /// `None` where a broker refuses these names, or where nothing on the host can be written.
    pub fn new(
        machine: &Machine,
        policy: &Policy,
        plan: &Plan,
        session: Option<&str>,
    ) -> Option<Self> {
        let is_seatbelt = plan.walls.backend == Backend::Seatbelt;
        let mounted =
            plan.mounts.iter().filter(|mount| mount.writable && mount.source == Source::Host);
        let granted = policy
            .files
            .rules()
            .iter()
            .filter(|rule| rule.access == Access::Write && !rule.private);
        let mut roots: Vec<_> = match (plan.walls.broker, is_seatbelt) {
            (true, _) => return None,
            (_, true) => granted.map(|rule| rule.path.base().clone()).collect(),
            _ => mounted.map(|mount| mount.at.clone()).collect(),
        };
        roots.sort();
        roots.dedup_by(|inner, outer| inner.is_within(outer));
        let inode =
            |mount: &Mount| Some((mount.at.clone(), mount.at.symlink_metadata().ok()?.ino()));
        (!roots.is_empty()).then(|| Self {
            machine: machine.clone(),
            session: session.map(String::from),
            files: policy.files.clone(),
            net: policy.net.clone(),
            mounts: plan.mounts.clone(),
            is_seatbelt,
            history: History::new(history::Store::new(machine, policy)),
            roots,
            covered: plan.mounts.iter().filter(|mount| !mount.writable).filter_map(inode).collect(),
            known: Listing::default(),
            originals: BTreeMap::new(),
            commands: 0,
            is_idle: true,
            is_clean: true,
        })
    }

    /// An error means that the command must not start.
    pub fn before_command(&mut self) -> std::io::Result<Swept> {
        let swept = self.sweep();
        if self.is_clean {
            self.files.set_references(None);
            let listing = self.list();
            self.remember(listing);
        }
        let repositories = self.known.folders.keys().filter(|folder| folder.ends_with(".git"));
        for repository in repositories.flat_map(|it| with_submodules(it, &self.known)) {
            self.history.begin_writing(&self.files, &repository)?;
        }
        (self.is_idle, self.is_clean) = (false, false);
        Ok(swept)
    }

    /// To be called as the command is sent to the jail, whose init counts them too.
    pub fn count_command(&mut self) {
        self.commands += 1;
        (self.is_idle, self.is_clean) = (false, false);
    }

    /// With `None`, the caller knows by other means that the jail has no process.
    pub fn note_idle(&mut self, after_commands: Option<u64>) {
        self.is_idle = after_commands.is_none_or(|commands| commands == self.commands);
    }

    pub fn sweep(&mut self) -> Swept {
        if self.is_clean {
            return Swept::default();
        }
        let mut listing = self.list();
        let new = listing.folders.iter().filter(|(folder, _)| {
            folder.ends_with(".git") && !self.known.folders.contains_key(*folder)
        });
        for (repository, _) in new {
            let _ = self.history.disown(&self.files, repository);
        }
        let accepted =
            self.session().and_then(|it| it.client_state().ok()).unwrap_or_default().accepted;
        let mut quarantine = Quarantine::new(&self.machine);
        // What is in a folder comes before the folder itself.
        for (path, seen) in listing.protected.clone().into_iter().rev() {
            let is_accepted = || {
                accepted
                    .iter()
                    .any(|(file, hash)| *file == *path && hash_of(file).as_ref() == Some(hash))
            };
            if !self.is_jails_work(&path, &seen)
                || (seen.kind == Kind::File && is_accepted())
                || self.is_harmless(&path, &seen)
            {
                continue;
            }
            let inert = self.files.inert_name(&path).filter(|_| seen.kind == Kind::File);
            let original = self.originals.get(&path).filter(|_| inert.is_none());
            if quarantine.take(&path, seen.kind, inert.as_deref(), original) {
                listing.protected.remove(&path);
                listing
                    .protected
                    .extend(self.look(&path).filter(|_| original.is_some()).map(|it| (path, it)));
            } else if seen.kind != Kind::Folder {
                // It is tried again at the next sweep.
                listing.protected.remove(&path);
            }
        }
        self.remember(listing);
        self.is_clean = self.is_idle && quarantine.swept.stuck.is_empty();
        if self.is_idle {
            self.history.end_writing();
        }
        quarantine.swept
    }

    fn session(&self) -> Option<skilljail_store::session::Session<'_>> {
        Store { machine: &self.machine }.session(self.session.as_ref()?).ok()
    }

    fn remember(&mut self, listing: Listing) {
        self.originals.retain(|path, _| listing.protected.contains_key(path));
        let changed = listing
            .protected
            .iter()
            .filter(|(path, seen)| self.known.protected.get(*path) != Some(seen));
        for (path, seen) in changed {
            let is_open =
                self.is_uncovered(path, seen) && self.files.package_folder(path).is_none();
            let original = path.read_link().map(Original::Link).or_else(|_| {
                let mode = path.metadata()?.mode() & 0o777;
                read_bytes(path, if is_open { MAX_SAVED_BYTES } else { 0 })
                    .map(|content| Original::File { content, mode })
            });
            self.originals.extend(original.ok().map(|original| (path.clone(), original)));
        }
        self.known = listing;
    }

    /// Whether no mount keeps the jail from changing this entry.
    fn is_uncovered(&self, path: &CanonicalPath, seen: &Seen) -> bool {
        let has_lost_mount = self.covered.get(path).is_some_and(|inode| *inode != seen.inode);
        let nearest = self.mounts.iter().rfind(|mount| path.is_within(&mount.at));
        has_lost_mount || nearest.is_none_or(|mount| mount.writable)
    }

    fn is_jails_work(&self, path: &CanonicalPath, seen: &Seen) -> bool {
        let before = self.known.protected.get(path);
        let is_same = |before: &Seen| {
            before == seen || (before.kind == Kind::Folder && seen.kind == Kind::Folder)
        };
        if before.is_some_and(is_same) {
            return false;
        }
        if !self.is_seatbelt {
            // A file that was covered until now has been replaced by the user, since a jail could not.
            return self.is_uncovered(path, before.unwrap_or(seen));
        }
        // The sandbox refuses every protected name that it is shown, but looks into no moved folder.
        let has_moved = |folder: &Path| {
            let inode = folder.symlink_metadata().ok().map(|folder| folder.ino());
            self.known.folders.get(&CanonicalPath::assume(folder)).copied() != inode
        };
        path.parent().is_some_and(has_moved)
            || self.files.package_folder(path).is_some()
            || (before.is_none()
                && self.files.classes(Access::Write, path).is_empty()
                && !matches!(seen.refusal, Refusal::Git(_)))
    }

    /// Whether a broker would have let it be written.
    fn is_harmless(&mut self, path: &CanonicalPath, seen: &Seen) -> bool {
        let Self { files, history, .. } = self;
        let content = || read_bytes(path, MAX_SAVED_BYTES).ok().filter(|_| seen.kind == Kind::File);
        let check = match seen.refusal {
            Refusal::Git(Role::Checked(check)) => check,
            Refusal::Git(Role::Entry) => Checked::Pointer,
            Refusal::Git(_) => return false,
            _ if seen.kind == Kind::Folder || files.package_folder(path).is_some() => return false,
            _ => {
                let link = path
                    .read_link()
                    .ok()
                    .map(|target| target.into_os_string().into_encoded_bytes());
                let content = content().unwrap_or_default();
                let entry = link.as_deref().map_or(Entry::File(&content), Entry::Link);
                return history.has_as_it_is(files, path)
                    && files
                        .newly_referenced_by(path, entry)
                        .iter()
                        .all(|it| history.has_as_it_is(files, it));
            }
        };
        let old = match self.originals.get(path) {
            Some(Original::File { content, .. }) => &content[..],
            _ => &[],
        };
        content().is_some_and(|new| check.accept(files, &self.net, old, &new).is_ok())
    }

    /// `None` unless there is a protected entry at `path`.
    fn look(&self, path: &CanonicalPath) -> Option<Seen> {
        let kind = kind_of(path.symlink_metadata().ok()?.file_type());
        self.seen(path, kind, self.files.decide_write(path, kind).err()?)
    }

    fn seen(&self, path: &CanonicalPath, kind: Kind, refusal: Refusal) -> Option<Seen> {
        let is_protected = matches!(refusal, Refusal::Sensitive { .. } | Refusal::Git(_))
            || (matches!(refusal, Refusal::RunsOutside(_)) && kind == Kind::Special);
        let file = path.symlink_metadata().ok().filter(|_| is_protected)?;
        Some(Seen { kind, inode: file.ino(), ctime: (file.ctime(), file.ctime_nsec()), refusal })
    }

    fn list(&self) -> Listing {
        let (mut pending, mut listing) = (self.roots.clone(), Listing::default());
        while let Some(folder) = pending.pop() {
            let Ok(found) = folder.symlink_metadata() else { continue };
            listing.folders.insert(folder.clone(), found.ino());
            // A folder that a jail has made unlistable would hide what it holds.
            let is_hiding = !self.is_clean && found.is_dir() && found.mode() & 0o500 != 0o500;
            if is_hiding && self.mounts.iter().all(|mount| mount.at != folder || mount.writable) {
                quarantine::open_up(&folder);
            }
            for entry in fs::read_dir(&folder).into_iter().flatten().flatten() {
                let (path, Ok(kind)) =
                    (CanonicalPath::assume(entry.path()), entry.file_type().map(kind_of))
                else {
                    continue;
                };
                if let Err(refusal) = self.files.decide_write(&path, kind) {
                    listing
                        .protected
                        .extend(self.seen(&path, kind, refusal).map(|seen| (path.clone(), seen)));
                }
                if kind == Kind::Folder && path != self.machine.state {
                    pending.push(path);
                }
            }
        }
        listing.protected.extend(self.links_on_pinned_paths());
        listing
    }

    /// The client reads a file that it wrote again when that changes, through any symlink.
    fn links_on_pinned_paths(&self) -> Vec<(CanonicalPath, Seen)> {
        let pins = self
            .session()
            .and_then(|it| it.update_pins(|pins| pins.clone()).ok())
            .unwrap_or_default();
        let steps =
            pins.iter().flat_map(|pin| pin.steps.iter().filter(|step| !pin.links.contains(step)));
        let is_jails = |step: &CanonicalPath| {
            step.is_within_any(&self.roots) || step.is_within(&self.machine.state)
        };
        let links =
            steps.map(CanonicalPath::assume).filter(|step| is_jails(step) && step.is_symlink());
        let refusal = Refusal::RunsOutside("on the way to a file that Claude Code reads by itself");
        links
            .filter_map(|link| {
                Some((link.clone(), self.seen(&link, Kind::Special, refusal.clone())?))
            })
            .collect()
    }
}

fn kind_of(file_type: fs::FileType) -> Kind {
    match file_type {
        kind if kind.is_dir() => Kind::Folder,
        kind if kind.is_file() => Kind::File,
        _ => Kind::Special,
    }
}

fn with_submodules(repository: &CanonicalPath, listing: &Listing) -> Vec<CanonicalPath> {
    let modules = CanonicalPath::assume(repository.join("modules"));
    let inside = listing
        .folders
        .range(&modules..)
        .map(|(folder, _)| folder)
        .take_while(|it| it.is_within(&modules));
    let submodules =
        inside.filter(|folder| skilljail_core::git::layout::is_repository(folder, None));
    submodules.chain([repository]).cloned().collect()
}
