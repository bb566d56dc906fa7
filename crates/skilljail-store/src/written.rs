//! The line that says what a session's jails have written, and which of it the user will later
//! [run without reading](skilljail_core::run_later). It is made from the audit log, less
//! the writes that have been undone.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use skilljail_core::host_env::HostEnv;
use skilljail_core::input::list_dir;
use skilljail_core::run_later::{self, Kind, PACKAGE_JSON, package_json_hash};
use skilljail_core::text::{listed, shortened};
use skilljail_undo::{PlanItem, StoredJournal};

use crate::audit::Event;
use crate::session::Session;
use crate::{Result, stored};

const PART: &str = "written";
const UNDONE_PART: &str = "undone";
/// The most files that a line names. It is more than there are kinds.
const MAX_NAMED: usize = 10;
const MAX_PATH_CHARS: usize = 70;
/// The most entries that are looked at in directories that may have been moved.
const MAX_WALKED: usize = 50_000;
/// Starts what the audit log has in place of a variable's value.
const REDACTED: &str = "[$";

/// How much the user has been told.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Told {
    /// The offset in the audit log up to which its writes have been reported.
    offset: u64,
    /// The hash of the project's `package.json` at that time, and empty if it had none.
    package_json: Option<String>,
}

/// The write entries of which an undo has put back some paths. The log's own `undo` entry has only counts.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Undone {
    /// The paths of each entry that are still changed, by the entry's `prev`, which is unique in a log.
    remaining: BTreeMap<String, Vec<String>>,
}

/// The write entries of a part of the log.
#[derive(Default)]
struct Written {
    skills: BTreeSet<String>,
    paths: BTreeSet<PathBuf>,
}

impl Session<'_> {
    /// Call it as a skill comes into play, before it can have changed `project`.
    pub fn watch_writes(&self, project: &Path) -> Result<()> {
        self.update_part(PART, |told: &mut Told| {
            told.package_json.get_or_insert_with(|| hash_in(project));
        })
    }

    /// Whether a skill has been in play in this session.
    pub fn has_watched_writes(&self) -> bool {
        self.is_in_play() || self.load_part(PART).is_ok_and(|told: Told| told != Told::default())
    }

    /// The line about the writes since the last call, if one of them is run later.
    pub fn take_written(&self, project: &Path) -> Result<Option<String>> {
        self.update_part(PART, |told: &mut Told| {
            let (written, offset) = self.written_from(told.offset)?;
            let before =
                std::mem::replace(told, Told { offset, package_json: Some(hash_in(project)) });
            let runs_the_same = before.package_json == told.package_json;
            let files = written.files(project);
            let mut named = run_later_in(&files, project);
            named.retain(|(_, path)| !runs_the_same || *path != project.join(PACKAGE_JSON));
            let line = written.line(self.store.machine, project, files.len(), &named);
            Ok((!named.is_empty()).then(|| {
                format!("SkillJail: in this turn {line} /skilljail undo --turn lists the changes.")
            }))
        })?
    }

    /// The line about all of the session's writes, if there were any.
    pub fn written_in_session(&self, project: &Path) -> Result<Option<String>> {
        let (written, _) = self.written_from(0)?;
        let files = written.files(project);
        let named = run_later_in(&files, project);
        let line = written.line(self.store.machine, project, files.len(), &named);
        Ok((!files.is_empty()).then(|| format!("In this session {line}")))
    }

    /// Every path that the session's jails and file tools have written, and no undo has put back.
    pub fn written_paths(&self) -> Result<BTreeSet<PathBuf>> {
        Ok(self.written_from(0)?.0.paths)
    }

    /// Stops counting the writes that an undo of `journal` has put back. A write of the same path
    /// from before the journal's activation or turn still counts.
    pub fn forget_undone(&self, journal: &StoredJournal, items: &[PlanItem]) -> Result<()> {
        let put_back = items.iter().filter(|item| item.is_put_back());
        let put_back = BTreeSet::from_iter(put_back.map(|item| &item.path));
        let (began, mut writes) = (stored::timestamp(journal.began()), Vec::new());
        self.audit().read_from(0, |entry| {
            if let Event::Write { paths } = entry.event
                && entry.skill == journal.header.skill
                && entry.ts >= began
            {
                writes.push((entry.prev, paths));
            }
        })?;
        if writes.is_empty() {
            return Ok(());
        }
        self.update_part(UNDONE_PART, |undone: &mut Undone| {
            for (entry, paths) in writes {
                let remaining = undone.remaining.entry(entry).or_insert(paths);
                remaining.retain(|path| !put_back.contains(&self.store.machine.expand(path)));
            }
        })
    }

    fn written_from(&self, offset: u64) -> Result<(Written, u64)> {
        let Undone { mut remaining } = self.load_part(UNDONE_PART)?;
        let mut written = Written::default();
        let next = self.audit().read_from(offset, |entry| {
            if let Event::Write { paths } = entry.event {
                let paths = remaining.remove(&entry.prev).unwrap_or(paths);
                written.skills.extend((!paths.is_empty()).then_some(entry.skill));
                written.paths.extend(paths.iter().map(|path| self.store.machine.expand(path)));
            }
        })?;
        Ok((written, next))
    }
}

fn hash_in(project: &Path) -> String {
    package_json_hash(&project.join(PACKAGE_JSON)).unwrap_or_default()
}

fn run_later_in(files: &BTreeSet<PathBuf>, project: &Path) -> BTreeSet<(Kind, PathBuf)> {
    files.iter().filter_map(|file| run_later::classify(project, file)).collect()
}

impl Written {
    /// The written files that still exist, less git's own records.
    fn files(&self, project: &Path) -> BTreeSet<PathBuf> {
        let (mut files, mut dirs, mut has_lost_path) =
            (BTreeSet::new(), Vec::<PathBuf>::new(), false);
        let is_gits = |path: &Path| path.iter().any(|name| name == ".git");
        for path in &self.paths {
            match path.symlink_metadata() {
                Ok(found) if !found.is_dir() => _ = files.insert(path.clone()),
                Ok(_) if path == project || dirs.last().is_some_and(|it| path.starts_with(it)) => {}
                Ok(_) => dirs.push(path.clone()),
                Err(_) if path.to_string_lossy().contains(REDACTED) => {
                    _ = files.insert(path.clone())
                }
                Err(_) => has_lost_path = true,
            }
        }
        // The log has a directory's old and new names, and not the files that moved with it.
        let mut pending = VecDeque::from(dirs);
        for _ in (0..MAX_WALKED).take_while(|_| has_lost_path) {
            let Some(path) = pending.pop_front() else { break };
            match path.symlink_metadata() {
                Ok(found) if found.is_dir() => pending.extend(list_dir(&path)),
                _ => _ = files.insert(path),
            }
        }
        files.retain(|file| !is_gits(file) || run_later::classify(project, file).is_some());
        files
    }

    /// A sentence whose subject is the skills.
    fn line(
        &self,
        host: &HostEnv,
        project: &Path,
        count: usize,
        named: &BTreeSet<(Kind, PathBuf)>,
    ) -> String {
        let skills = listed(self.skills.iter().map(|name| shortened(name, MAX_PATH_CHARS)), 3);
        let wrote = format!("{skills} wrote {count} {}", if count == 1 { "file" } else { "files" });
        if named.is_empty() {
            return wrote + ".";
        }
        // The kinds take turns, so that many files of one kind hide none of another. Within a kind
        // the shallowest come first.
        let mut by_depth = Vec::from_iter(named);
        by_depth.sort_by_key(|(_, path)| path.iter().count());
        let mut seen = BTreeMap::<Kind, usize>::new();
        let mut ranked = Vec::from_iter(by_depth.into_iter().map(|(kind, path)| {
            (*seen.entry(*kind).and_modify(|rank| *rank += 1).or_default(), *kind, path)
        }));
        ranked.sort();
        let shown = ranked.into_iter().map(|(_, kind, path)| {
            let inside = path.strip_prefix(project).map(|rest| rest.display().to_string());
            let name = shortened(&inside.unwrap_or_else(|_| host.abbreviate(path)), MAX_PATH_CHARS);
            match kind {
                Kind::Executable => name + " (executable)",
                Kind::Packages => name + "/ (packages)",
                _ => name,
            }
        });
        format!(
            "{wrote}. Check these before you run or push the project: {}.",
            listed(shown, MAX_NAMED)
        )
    }
}
