//! The trusted history of one repository, as it is stored between jails and sessions.

use std::collections::{BTreeMap, BTreeSet, HashSet, VecDeque};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use gix_hash::ObjectId;
use serde::{Deserialize, Serialize};

use super::missed_update::MissedUpdate;
use super::version::matches;
use crate::git::repository::{Mode, Repository, Tips, loose_path};
use crate::git::{Entry, ReadError};
use crate::input::{list_dir, read_bytes};

/// How many of the latest reflog entries are examined for what the user did between two jails.
const MAX_HEAD_MOVES: usize = 50;
const MAX_CHECKED_OUT: usize = 200;
const MAX_REFLOG_BYTES: u64 = 64 << 20;
/// How many commits one search reads.
const MAX_COMMITS: usize = 20_000;

/// Object IDs are in hexadecimal.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TrustRecord {
    /// The tips from before any jail wrote to the repository. Their ancestors are trusted too.
    baseline: Vec<String>,
    /// Later versions that no jail can have made: a [`version_key`], and a blob's ID.
    versions: BTreeSet<(String, String)>,
    /// Commits that the user has checked out since. A file in one counts as tracked, so git may
    /// remove it. Its content is not trusted, since it may come from a jail's commit.
    checked_out: Vec<String>,
    /// The tips that jails have left behind, by which a clone or a copy is recognised.
    left_by_jails: BTreeSet<String>,
    /// The latest first.
    pub missed_updates: Vec<MissedUpdate>,
    /// `None` while a jail may be writing, and after one has crashed.
    pub idle: Option<IdleSnapshot>,
}

/// The state of the repository when the last jail stopped writing to it.
#[derive(Clone, Serialize, Deserialize)]
pub struct IdleSnapshot {
    since: SystemTime,
    /// The length of each worktree's `logs/HEAD`.
    reflogs: BTreeMap<String, u64>,
}

/// One entry of a reflog.
struct HeadMove {
    commit: ObjectId,
    /// `git commit` created it, as opposed to a checkout, a merge or a reset moving to it.
    is_new_commit: bool,
}

fn reflogs(git_dir: &Path) -> impl Iterator<Item = (String, PathBuf)> {
    let dirs = list_dir(git_dir.join("worktrees")).into_iter().chain([git_dir.into()]);
    dirs.map(move |dir| {
        let name = dir.strip_prefix(git_dir).unwrap_or(&dir).to_string_lossy().into_owned();
        (name, dir.join("logs/HEAD"))
    })
}

impl IdleSnapshot {
    pub fn take(git_dir: &Path) -> Self {
        let length = |file: PathBuf| file.metadata().map_or(0, |file| file.len());
        let reflogs = reflogs(git_dir).map(|(name, file)| (name, length(file))).collect();
        Self { since: SystemTime::now(), reflogs }
    }

    /// The entries that have been appended to the reflogs since the snapshot.
    fn head_moves(&self, git_dir: &Path) -> Vec<HeadMove> {
        // A line is `OLD NEW AUTHOR TIME`, a tab, and a message.
        let parse = |line: &str| {
            let (fields, message) = line.split_once('\t')?;
            let commit = fields.split(' ').nth(1)?.parse().ok()?;
            Some(HeadMove { commit, is_new_commit: message.starts_with("commit") })
        };
        let mut moves = Vec::new();
        for (name, file) in reflogs(git_dir) {
            let start = self.reflogs.get(&name).copied().unwrap_or(0);
            if file.metadata().is_ok_and(|file| file.len() > start) {
                let log = read_bytes(&file, MAX_REFLOG_BYTES).unwrap_or_default();
                let added = String::from_utf8_lossy(log.get(start as usize..).unwrap_or_default());
                moves.extend(added.lines().rev().take(MAX_HEAD_MOVES).filter_map(parse));
            }
        }
        moves
    }

    /// Whether the snapshot is older than the object `id`, going by the birth time of its loose
    /// file. git creates no file for an object that it already has.
    fn predates(&self, git_dir: &Path, id: ObjectId) -> bool {
        let file = loose_path(&git_dir.join("objects"), id).symlink_metadata();
        file.and_then(|file| file.created()).is_ok_and(|created| created > self.since)
    }
}

/// A symlink's key ends in `/`, so that a file's content cannot pass for a symlink's target.
fn version_key(path: &Path, mode: Mode) -> String {
    format!("{}{}", path.to_string_lossy(), if mode == Mode::Symlink { "/" } else { "" })
}

fn parse_ids<'a>(ids: impl IntoIterator<Item = &'a String>) -> impl Iterator<Item = ObjectId> {
    ids.into_iter().filter_map(|id| id.parse().ok())
}

impl TrustRecord {
    /// For a repository that has no record yet. `others` are the records of all other repositories.
    ///
    /// If it holds a commit that a jail left in another repository, it is a clone or a copy, and
    /// inherits that one's record. Otherwise all of its history is trusted.
    pub fn initial(
        repository: &mut Repository,
        others: impl Iterator<Item = Self>,
    ) -> Result<Self, ReadError> {
        let is_related =
            |other: &Self| parse_ids(&other.left_by_jails).any(|id| repository.contains(id));
        let inherited = others.filter(is_related).reduce(|mut all, other| {
            all.baseline.extend(other.baseline);
            all.versions.extend(other.versions);
            all.checked_out.extend(other.checked_out);
            all.left_by_jails.extend(other.left_by_jails);
            all
        });
        if let Some(inherited) = inherited {
            return Ok(Self { idle: None, missed_updates: Vec::new(), ..inherited });
        }
        let baseline = repository.tips()?.commits.iter().map(ObjectId::to_string).collect();
        Ok(Self { baseline, ..Self::default() })
    }

    /// Notes the tips that a jail has left. If it may have hidden some, a clone is recognised by
    /// the baseline too.
    pub fn add_jails_tips(&mut self, tips: &Tips) {
        let baseline: HashSet<_> = self.baseline.iter().collect();
        let commits = tips.commits.iter().map(ObjectId::to_string);
        self.left_by_jails.extend(commits.filter(|tip| !baseline.contains(tip)));
        if !tips.is_complete {
            self.left_by_jails.extend(self.baseline.iter().cloned());
        }
    }

    /// Trusts one version of `path`, which is relative to the checkout.
    pub fn add_version(&mut self, path: &Path, mode: Mode, blob: ObjectId) {
        self.versions.insert((version_key(path, mode), blob.to_string()));
    }

    /// Whether `wanted` is among the single versions of `path` that are trusted.
    pub fn has_version(&self, path: &Path, wanted: Entry) -> bool {
        let mode = if matches!(wanted, Entry::Link(_)) { Mode::Symlink } else { Mode::File };
        let key = version_key(path, mode);
        let blobs = self.versions.iter().filter(|(other, _)| *other == key).map(|(_, blob)| blob);
        parse_ids(blobs).any(|blob| matches(wanted, mode, blob))
    }

    /// Whether a trusted commit has `wanted` at `path`.
    ///
    /// A commit that cannot be read is skipped. If no other one has `wanted`, its error is returned.
    pub fn search_commits(
        &self,
        repository: &mut Repository,
        path: &Path,
        wanted: Entry,
    ) -> Result<bool, ReadError> {
        // Each commit comes with whether its parents are trusted too.
        let mut pending = VecDeque::new();
        if matches!(wanted, Entry::Anything) {
            pending.extend(parse_ids(&self.checked_out).map(|id| (id, false)));
        }
        pending.extend(parse_ids(&self.baseline).map(|id| (id, true)));
        let mut seen: HashSet<_> = parse_ids(&self.baseline).collect();
        let mut outcome = Ok(false);
        while let Some((id, with_parents)) = pending.pop_front() {
            let found = repository.commit(id).and_then(|commit| {
                let parents = commit.parents.into_iter().filter(|_| with_parents);
                let unseen = parents.filter(|it| seen.len() < MAX_COMMITS && seen.insert(*it));
                pending.extend(unseen.map(|parent| (parent, true)));
                repository.find(commit.tree, path)
            });
            match found {
                Ok(Some((mode, id))) if matches(wanted, mode, id) => return Ok(true),
                Ok(_) | Err(ReadError::MissingObject(_)) => {}
                Err(error) => outcome = Err(error),
            }
        }
        outcome
    }

    /// Trusts what the user has committed since the last jail. This must run before the next jail's
    /// first write, which could forge the reflog.
    pub fn add_users_commits(&mut self, git_dir: &Path, is_protected: impl Fn(&Path) -> bool) {
        let Some(idle) = self.idle.take() else { return };
        let moves = idle.head_moves(git_dir);
        let has_commits = moves.iter().any(|it| it.is_new_commit);
        let mut repository = has_commits.then(|| Repository::open(git_dir).ok()).flatten();
        for HeadMove { commit, is_new_commit } in moves {
            if let Some(repository) = repository.as_mut().filter(|_| is_new_commit) {
                // A commit that cannot be read adds no trust.
                let is_new = |blob| idle.predates(git_dir, blob);
                let _ = self.add_new_versions(repository, commit, is_new, &is_protected);
            }
            let commit = commit.to_string();
            self.checked_out.retain(|other| *other != commit);
            self.checked_out.push(commit);
        }
        self.checked_out.drain(..self.checked_out.len().saturating_sub(MAX_CHECKED_OUT));
    }

    /// The user's commit can hold a jail's content, from its parent or from an index that the jail
    /// prepared. So a protected file's version is trusted only if its blob is new, and no
    /// unprotected file in the commit has the same blob.
    fn add_new_versions(
        &mut self,
        repository: &mut Repository,
        commit: ObjectId,
        is_new: impl Fn(ObjectId) -> bool,
        is_protected: impl Fn(&Path) -> bool,
    ) -> Result<(), ReadError> {
        let commit = repository.commit(commit)?;
        let base = match commit.parents[..] {
            [] => None,
            [parent] => Some(repository.commit(parent)?.tree),
            // A merge can make a new blob out of a jail's lines.
            _ => return Ok(()),
        };
        let mut changed = repository.files(commit.tree, base)?;
        changed
            .retain(|file| file.mode == Mode::File && is_new(file.id) && is_protected(&file.path));
        let all =
            if changed.is_empty() { Vec::new() } else { repository.files(commit.tree, None)? };
        for file in changed {
            if all.iter().all(|other| other.id != file.id || is_protected(&other.path)) {
                self.add_version(&file.path, file.mode, file.id);
            }
        }
        Ok(())
    }
}
