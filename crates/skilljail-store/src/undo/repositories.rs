//! A commit that the user has made since may rest on objects that the skill wrote.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use skilljail_core::journal::Kind;

use super::item::{Item, Verdict};
use super::plan::Survey;

/// They hold content, and never say which content is wanted.
const STORES: [&str; 2] = ["objects", "lfs"];

/// Nothing is removed from a repository that anyone but the skill has used since the activation began.
pub(super) fn spare_those_in_use(survey: &Survey, items: &mut [Item]) {
    let is_not_skills = |item: &&Item| item.verdict != Verdict::PutBack;
    let others: HashSet<_> =
        items.iter().filter(is_not_skills).map(|item| item.path.clone()).collect();
    let mut in_use: HashMap<PathBuf, bool> = HashMap::new();
    for item in
        items.iter_mut().filter(|item| item.before.is_none() && item.verdict == Verdict::PutBack)
    {
        let Some(repository) = item.path.ancestors().find(|folder| folder.ends_with(".git")) else {
            continue;
        };
        // A lock that is left behind would stop git, and nothing rests on it.
        let is_lock = item.path.extension().is_some_and(|extension| extension == "lock");
        let used = in_use
            .entry(repository.into())
            .or_insert_with(|| is_in_use(survey, &others, repository));
        if *used && !is_lock {
            item.verdict = Verdict::LeftAlone("its repository has been used since".into());
        }
    }
}

fn is_in_use(survey: &Survey, others: &HashSet<PathBuf>, repository: &Path) -> bool {
    let mut pending = vec![repository.to_owned()];
    while let Some(path) = pending.pop() {
        let Ok(Some(found)) = survey.tree.look(&path) else { continue };
        if found.kind == Kind::Folder {
            let names = survey.tree.list(&path).into_iter().flatten();
            let names = names.filter(|name| !STORES.iter().any(|store| name == store));
            pending.extend(names.map(|name| path.join(name)));
        } else if found.changed >= survey.began {
            let is_skills = survey.story.entries.get(&path).is_some_and(|entry| {
                let is_untouched =
                    survey.story.has_changed(entry) || entry.is_as_left(&Some(found));
                // Undo goes back to a version from after the beginning only if that is the user's.
                let is_older =
                    entry.before.as_ref().is_none_or(|before| before.changed < survey.began);
                is_untouched && is_older && !others.contains(&path)
            });
            if !is_skills {
                return true;
            }
        }
    }
    false
}
