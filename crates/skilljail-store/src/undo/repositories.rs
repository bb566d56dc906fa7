//! What the user has done in a git repository rests on how the skill left it.
//!
//! Its files make sense only together: a loose ref that is put back hides a newer packed one, and
//! an object that is removed breaks every commit made on it since.

use std::collections::{HashMap, HashSet};
use std::io::Read;
use std::path::Path;

use skilljail_core::journal::{Kind, Stamp};

use super::item::{Item, Verdict};
use super::plan::Survey;

/// They hold content, and never say which content is wanted.
const STORES: [&str; 2] = ["objects", "lfs"];
/// The user names what is below these, so a name there says nothing of its role.
const BRANCHES: [&str; 2] = ["refs", "logs"];
/// How the names begin of what git writes when it is only asked to look, as by `git status`.
const LOOKS: [&str; 4] = ["index", "sharedindex.", "fsmonitor--daemon", "FETCH_HEAD"];

#[derive(PartialEq)]
enum Role {
    /// One that is left behind would stop git, and nothing rests on it.
    Lock,
    Content,
    Look,
    State,
}

/// When anyone but the skill last wrote to a repository.
#[derive(Clone, Copy, Default)]
struct Used {
    at_all: Option<i64>,
    /// By more than a look.
    in_earnest: Option<i64>,
}

pub(super) fn spare_those_in_use(survey: &Survey, items: &mut [Item]) {
    let mut repositories: HashMap<&Path, Vec<usize>> = HashMap::new();
    for (at, item) in items.iter().enumerate() {
        if let Some(root) = item.path.ancestors().find(|folder| folder.ends_with(".git")) {
            repositories.entry(root).or_default().push(at);
        }
    }
    let mut spared = Vec::new();
    for (root, inside) in repositories {
        let repository =
            Repository { survey, root, items: inside.iter().map(|&at| &items[at]).collect() };
        let paths = repository.relied_on();
        spared.extend(inside.into_iter().filter(|&at| paths.contains(&*items[at].path)));
    }
    for at in spared {
        items[at].verdict = Verdict::LeftAlone("its repository has been used since".into());
    }
}

struct Repository<'a> {
    survey: &'a Survey<'a>,
    root: &'a Path,
    items: Vec<&'a Item>,
}

impl Repository<'_> {
    /// The paths that the skill changed before the user's last use, and that this may rest on.
    fn relied_on(&self) -> HashSet<&Path> {
        let (used, is_wrecked) = (self.used(), self.is_wrecked());
        let is_relied_on = |item: &Item| {
            let last_use = match (self.role(&item.path), &item.before) {
                (Role::Lock, _) => None,
                // Even a look leaves an index that names the skill's objects.
                (_, None) => used.at_all,
                (Role::Content, Some(_)) => None,
                (Role::Look | Role::State, Some(_)) => used.in_earnest.filter(|_| !is_wrecked),
            };
            last_use >= Some(self.survey.story.entries[&item.path].since)
        };
        let wanted = self.items.iter().filter(|item| item.verdict == Verdict::PutBack);
        let (relied_on, free): (Vec<&Item>, Vec<_>) = wanted.partition(|item| is_relied_on(item));
        // What is only moved back within the repository is not lost to it.
        let moved: HashSet<_> = free.iter().filter_map(|item| item.to.as_ref()).collect();
        let stays = |item: &&Item| !(item.is_destination && moved.contains(&item.path));
        relied_on.into_iter().filter(stays).map(|item| &*item.path).collect()
    }

    /// Git takes no folder for a repository without a sound `HEAD`, so nobody is using this one.
    fn is_wrecked(&self) -> bool {
        let (head, mut text) = (self.root.join("HEAD"), Vec::new());
        let _ = self.survey.tree.read(&head).and_then(|file| file.take(40).read_to_end(&mut text));
        let is_commit = text.len() == 40 && text.iter().all(u8::is_ascii_hexdigit);
        !(is_commit || text.starts_with(b"ref: refs/"))
            && self.items.iter().any(|item| item.path == head)
    }

    fn role(&self, path: &Path) -> Role {
        if path.extension().is_some_and(|extension| extension == "lock") {
            return Role::Lock;
        }
        let mut place = self.root.to_owned();
        for name in path.strip_prefix(self.root).unwrap_or(path) {
            place.push(name);
            let name = name.to_string_lossy();
            // A submodule or a work tree can have any name.
            let is_repository =
                || matches!(self.survey.tree.look(&place.join("HEAD")), Ok(Some(_)));
            if BRANCHES.contains(&&*name) {
                break;
            } else if STORES.contains(&&*name) && !is_repository() {
                return Role::Content;
            } else if LOOKS.iter().any(|look| name.starts_with(look)) && !is_repository() {
                return Role::Look;
            }
        }
        Role::State
    }

    /// An undo gives a file a new ctime, and git never gives one an old date.
    fn written_since_began(&self, file: &Stamp) -> Option<i64> {
        let (began, (seconds, nanoseconds)) = (self.survey.began, file.modified);
        let written = seconds.saturating_mul(1_000_000_000).saturating_add(nanoseconds);
        Some(written.min(file.changed)).filter(|&at| file.kind != Kind::Folder && at >= began)
    }

    fn used(&self) -> Used {
        let mut used = Used::default();
        let mut note = |path: &Path, at: Option<i64>| {
            let role = at.map(|_| self.role(path));
            if role != Some(Role::Lock) {
                used.at_all = used.at_all.max(at);
            }
            if role == Some(Role::State) {
                used.in_earnest = used.in_earnest.max(at);
            }
        };
        // The version that undo goes back to is from after the beginning only if it is the user's.
        for (path, entry) in &self.survey.story.entries {
            let before = entry.before.as_ref().filter(|_| path.starts_with(self.root));
            note(path, before.and_then(|before| self.written_since_began(before)));
        }
        for item in &self.items {
            if matches!(item.verdict, Verdict::LeftAlone(_))
                && !self.survey.story.entries[&item.path].is_as_left(&item.now)
            {
                // A removal leaves no date.
                note(&item.path, Some(item.now.as_ref().map_or(i64::MAX, |now| now.changed)));
            }
        }
        let mut stores = Vec::new();
        self.find_others_files(self.root, &mut note, |folder| {
            let is_store = self.role(folder) == Role::Content;
            stores.extend((is_store && folder.ends_with("objects")).then(|| folder.to_owned()));
            !is_store
        });
        // Only new objects tell a `git add` from a look. They are many, so they come last.
        for store in stores.iter().filter(|_| used.at_all > used.in_earnest).collect::<Vec<_>>() {
            self.find_others_files(
                store,
                &mut |_, at| used.in_earnest = used.in_earnest.max(at),
                |_| true,
            );
        }
        used
    }

    /// Notes when each file was written of which the journal has no change.
    fn find_others_files(
        &self,
        top: &Path,
        note: &mut impl FnMut(&Path, Option<i64>),
        mut enters: impl FnMut(&Path) -> bool,
    ) {
        let (Survey { story, tree, .. }, mut pending) = (self.survey, vec![top.to_owned()]);
        while let Some(path) = pending.pop() {
            let Ok(Some(found)) = tree.look(&path) else { continue };
            if found.kind != Kind::Folder {
                let is_skills =
                    story.entries.get(&path).is_some_and(|entry| story.has_changed(entry));
                note(&path, self.written_since_began(&found).filter(|_| !is_skills));
            } else if enters(&path) {
                pending.extend(tree.list(&path).into_iter().flatten().map(|name| path.join(name)));
            }
        }
    }
}
