//! Proposals: refused changes to protected project files, kept so that a person can accept them.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rustix::fs::{self, AtFlags, Mode, OFlags};
use serde::{Deserialize, Serialize};
use similar::TextDiff;
use skilljail_core::git::history::Entry;
use skilljail_core::host_env::HostEnv;
use skilljail_core::input::{list_dir, read_bytes};
use skilljail_core::journal::Tree;
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::FsPolicy;
use skilljail_core::skill::{Skill, sha256};
use skilljail_core::text::{listed, printable, printable_whole};

use crate::session::Session;
use crate::{Result, Store, StoreError, stored};

/// The oldest go when there are more.
const MAX_KEPT: usize = 200;
const KEPT_DAYS: u64 = 7;
pub const MAX_FILE_BYTES: u64 = 2 << 20;
const DIFF_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(2);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Proposal {
    pub path: PathBuf,
    pub project: PathBuf,
    pub skill: Skill,
    /// The session whose jail was refused.
    pub session: Option<String>,
    /// The hash of the file as it was then. `None` if there was none.
    before: Option<String>,
    /// In hex. `None` to remove the file.
    content: Option<String>,
    is_executable: bool,
}

/// The proposals that one dialog shows. They are set aside, so that a jail cannot swap them.
#[derive(Serialize, Deserialize)]
struct Shown {
    proposals: Vec<Proposal>,
}

pub fn hash_of(file: &Path) -> Option<String> {
    read_bytes(file, MAX_FILE_BYTES).ok().map(|bytes| sha256(&bytes))
}

/// Warns of files that a change would have the client load or run, since its diff does not show them.
pub fn note_on_references(
    host: &HostEnv,
    files: &FsPolicy,
    path: &CanonicalPath,
    content: &[u8],
) -> String {
    let brought = files.newly_referenced_by(path, Entry::File(content));
    if brought.is_empty() {
        return String::new();
    }
    let names = listed(brought.iter().map(|file| host.show(file)), 5);
    format!("Note: it refers to {names}, which a jail could have written. Read that first.\n")
}

/// A diff must show every byte that it would write, so one that is not UTF-8 becomes `\xe9`.
fn with_escapes(bytes: &[u8]) -> String {
    bytes.utf8_chunks().map(|it| format!("{}{}", it.valid(), it.invalid().escape_ascii())).collect()
}

fn is_executable(file: &Path) -> bool {
    file.metadata().is_ok_and(|file| file.permissions().mode() & 0o100 != 0)
}

impl Proposal {
    /// `content` is in hex.
    pub fn new(
        path: PathBuf,
        project: &Path,
        skill: &Skill,
        session: Option<&str>,
        content: Option<String>,
        is_executable: bool,
    ) -> Self {
        let (skill, session) = (skill.clone(), session.map(String::from));
        Self {
            before: hash_of(&path),
            path,
            project: project.into(),
            skill,
            session,
            content,
            is_executable,
        }
    }

    pub fn content(&self) -> Option<Vec<u8>> {
        self.content.as_ref().and_then(|content| hex::decode(content).ok())
    }

    /// Whether this takes the place of a change that is still waiting, without building on it.
    pub fn discards(&self, earlier: &Self) -> bool {
        (&self.path, &self.session, &self.before)
            == (&earlier.path, &earlier.session, &earlier.before)
            && self
                .content
                .as_ref()
                .zip(earlier.content.as_ref())
                .is_some_and(|(new, old)| !new.starts_with(old))
    }

    /// Whether the file is still the one that the change was made to.
    fn is_current(&self) -> bool {
        let exists = self.path.symlink_metadata().is_ok();
        !self.path.is_symlink()
            && exists == self.before.is_some()
            && hash_of(&self.path) == self.before
    }

    /// The whole change as a unified diff that is safe to show, or why it cannot be shown.
    pub fn diff(&self, name: &str) -> std::result::Result<String, String> {
        if !self.is_current() {
            return Err(format!("{name} has changed since; run the command again"));
        }
        let [old, new] = [read_bytes(&self.path, MAX_FILE_BYTES).ok(), self.content()]
            .map(|bytes| with_escapes(&bytes.unwrap_or_default()));
        let remark = match (&self.before, &self.content, self.is_executable) {
            (_, None, _) => " (removed)",
            (None, _, false) => " (new)",
            (None, _, true) => " (new, executable)",
            (.., true) if !is_executable(&self.path) => " (made executable)",
            (.., false) if is_executable(&self.path) => " (no longer executable)",
            _ => "",
        };
        // Only `\n` ends a line here, so that a lone `\r` shows as what it is.
        let [old, new] = [&old, &new].map(|text| Vec::from_iter(text.split_inclusive('\n')));
        let diff = TextDiff::configure().timeout(DIFF_TIMEOUT).diff_slices(&old, &new);
        let mut shown = format!("--- {name}{remark}\n");
        for hunk in diff.unified_diff().context_radius(2).iter_hunks() {
            shown += &format!("{}\n", hunk.header());
            for change in hunk.iter_changes() {
                let parts = change.value().trim_end_matches('\n').split('\t').map(printable_whole);
                shown += &format!("{}{}\n", change.tag(), parts.collect::<Vec<_>>().join("\t"));
            }
        }
        Ok(shown)
    }

    /// Follows no symlink, and uses no temp file, which a running jail could open.
    fn write(&self) -> io::Result<()> {
        let tree = Tree::host()?;
        let missing: Vec<_> = self.path.ancestors().skip(1).take_while(|it| !it.exists()).collect();
        for folder in missing.into_iter().rev() {
            let (parent, name) = tree.parent(folder)?;
            fs::mkdirat(parent, name, Mode::from(0o777))?;
        }
        let (parent, name) = tree.parent(&self.path)?;
        let Some(content) = self.content() else {
            return Ok(fs::unlinkat(parent, name, AtFlags::empty())?);
        };
        let flags =
            OFlags::WRONLY | OFlags::CREATE | OFlags::TRUNC | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let mut file = File::from(fs::openat(parent, name, flags, Mode::from(0o666))?);
        file.write_all(&content)?;
        let mode = file.metadata()?.permissions().mode() & 0o777;
        let wanted = if self.is_executable { mode | (mode & 0o444) >> 2 } else { mode & !0o111 };
        if self.is_executable == (mode & 0o100 != 0) {
            Ok(())
        } else {
            file.set_permissions(PermissionsExt::from_mode(wanted))
        }
    }
}

fn load(file: PathBuf) -> Option<Proposal> {
    stored::load(&file, "remove it").ok().flatten()
}

impl Store<'_> {
    fn proposal_file(&self, path: &Path) -> PathBuf {
        self.path("proposals")
            .join(format!("{}.json", &sha256(path.as_os_str().as_encoded_bytes())[..24]))
    }

    /// Replaces any earlier one for that file.
    pub fn propose(&self, proposal: &Proposal) -> Result<()> {
        let mut kept = list_dir(self.path("proposals"));
        if kept.len() >= MAX_KEPT {
            kept.sort_by_cached_key(|file| file.metadata().and_then(|it| it.modified()).ok());
            stored::remove(&kept[0])?;
        }
        stored::save(&self.proposal_file(&proposal.path), proposal)
    }

    pub fn proposal_for(&self, file: &Path) -> Option<Proposal> {
        load(self.proposal_file(file))
    }

    /// Those for the file at `path`, or for the files below it.
    pub fn proposals_at(&self, path: &Path) -> Vec<Proposal> {
        if let Some(own) = self.proposal_for(path) {
            return vec![own];
        }
        let all = list_dir(self.path("proposals")).into_iter().filter_map(load);
        let mut below: Vec<_> = all.filter(|proposal| proposal.path.starts_with(path)).collect();
        below.sort_by(|a, b| a.path.cmp(&b.path));
        below
    }

    /// Writes what a person has accepted. Nothing is written if any file has changed since.
    pub fn apply(&self, proposals: &[Proposal]) -> Result<()> {
        if let Some(stale) = proposals.iter().find(|proposal| !proposal.is_current()) {
            return Err(StoreError::file(
                &stale.path,
                "it has changed since the diff was made",
                "run the command again",
            ));
        }
        for proposal in proposals {
            proposal.write().map_err(StoreError::io(&proposal.path))?;
            stored::remove(&self.proposal_file(&proposal.path))?;
        }
        Ok(())
    }

    pub(crate) fn forget_old_proposals(&self) {
        let old = list_dir(self.path("proposals"))
            .into_iter()
            .filter(|it| stored::is_older_than_days(it, KEPT_DAYS));
        old.for_each(|file| drop(stored::remove(&file)));
    }
}

impl Session<'_> {
    fn shown_file(&self, token: &str) -> PathBuf {
        self.folder.join(format!("{}.apply", &sha256(token.as_bytes())[..24]))
    }

    /// `token` is that of the request's ticket, which is redeemed only after a yes.
    pub fn set_aside(&self, token: &str, proposals: Vec<Proposal>) -> Result<()> {
        stored::save(&self.shown_file(token), &Shown { proposals })
    }

    /// Applies what was set aside for `token`, if anything was, and journals it for undo.
    pub fn apply_set_aside(&self, token: &str, project: &Path) -> Result<()> {
        let file = self.shown_file(token);
        let Some(Shown { proposals }) = stored::load(&file, "run the request again")? else {
            return Ok(());
        };
        stored::remove(&file)?;
        let call = |proposal: &Proposal| format!("{token} {}", printable(proposal.path.display()));
        for proposal in &proposals {
            self.before_write(&call(proposal), &proposal.skill, project, &proposal.path)?;
        }
        let applied = self.store.apply(&proposals);
        for proposal in
            proposals.iter().filter(|proposal| !proposal.is_current() || applied.is_ok())
        {
            self.accept_write(proposal.path.clone())?;
            self.after_write(&call(proposal))?;
        }
        applied
    }
}
