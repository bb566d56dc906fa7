//! Finds, on this machine, the fixed places that are protected: classes and SkillJail itself.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::Scope;
use super::files::{Access, Guard, Guarded};
use crate::classes::{Class, REGISTRY};
use crate::machine::{BINARIES, Machine};
use crate::path::{CanonicalPath, Spelling};

/// `.claude/skills/NAME` is the deepest entry that people commonly make a link.
const LINK_SEARCH_DEPTH: usize = 2;

/// `path` itself, what it leads to, and each link between. Dotfiles are often links into a project.
pub fn spellings(path: &Path) -> Vec<CanonicalPath> {
    let mut all = vec![CanonicalPath::assume(path)];
    if let Ok((target, links)) = CanonicalPath::trace(path) {
        let last_links = links
            .into_iter()
            .filter(|link| !path.parent().is_some_and(|dir| dir.starts_with(&link.at)));
        all.extend(
            last_links.map(|link| CanonicalPath::assume(link.at)).filter(|link| !link.is_dir()),
        );
        all.push(target);
    }
    all.dedup();
    all
}

pub fn class_places(scope: Scope) -> Vec<(CanonicalPath, Class)> {
    let machine = scope.machine;
    let in_home: HashSet<_> = fs::read_dir(&machine.home)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.file_name())
        .collect();
    let mut places = Vec::new();
    let mut add = |paths: Vec<CanonicalPath>, class| {
        places.extend(paths.into_iter().map(|path| (path, class)))
    };
    for members in &REGISTRY {
        for place in members.places {
            let path = match Path::new(place).strip_prefix("~/.claude") {
                Ok(rest) => machine.claude.join(rest),
                Err(_) => machine.expand(place),
            };
            // Most of these do not exist, and so cannot be links.
            let first = path.strip_prefix(&machine.home).ok().and_then(|rest| rest.iter().next());
            let may_be_link = first.map_or(place.starts_with('~'), |first| in_home.contains(first));
            add(
                if may_be_link { spellings(&path) } else { vec![CanonicalPath::assume(path)] },
                members.class,
            );
        }
    }
    for place in scope.workspace.steering_git(machine) {
        add(spellings(&place), Class::GitHooks);
    }
    let project = scope.workspace.project();
    let mut linked = Vec::new();
    for (path, is_link) in links_and_folders(project) {
        let spelling = Spelling::new(&path);
        for members in
            REGISTRY.iter().filter(|members| members.is_named_in(&spelling, spelling.count() - 1))
        {
            linked.extend(is_link.then(|| (path.clone(), members.class)));
            linked.extend(
                links_below(&path, LINK_SEARCH_DEPTH).into_iter().map(|link| (link, members.class)),
            );
        }
    }
    // A personal skill that is a link into this project is loaded by every later session.
    let personal = links_below(&machine.claude.join("skills"), 1);
    linked.extend(personal.into_iter().map(|link| (link, Class::AgentConfig)));
    for (link, class) in linked {
        // A link that a project ships must not make that whole project unusable.
        add(
            spellings(&link).into_iter().filter(|place| !project.is_within(place)).collect(),
            class,
        );
    }
    places
}

fn links_and_folders(dir: &Path) -> impl Iterator<Item = (PathBuf, bool)> + use<> {
    fs::read_dir(dir).into_iter().flatten().flatten().filter_map(|entry| {
        let kind = entry.file_type().ok().filter(|kind| !kind.is_file())?;
        Some((entry.path(), kind.is_symlink()))
    })
}

fn links_below(dir: &Path, depth: usize) -> Vec<PathBuf> {
    let mut links = Vec::new();
    for (path, is_link) in links_and_folders(dir) {
        if is_link {
            links.push(path);
        } else if depth > 1 {
            links.extend(links_below(&path, depth - 1));
        }
    }
    links
}

/// SkillJail's state, its binaries, and the plugin files that start them.
pub fn own_places(machine: &Machine) -> Vec<Guard> {
    let guard = |place, from| Guard { place, from, reason: Guarded::SkillJail };
    let mut places: Vec<PathBuf> = BINARIES.iter().map(|name| machine.install.join(name)).collect();
    places.push(machine.standalone());
    if let Some(plugin) = machine.plugin() {
        places.extend(["hooks", "commands", ".claude-plugin"].map(|name| plugin.join(name)));
        // The launcher would start what was planted in another of the folders that it knows.
        let builds = ["release", "built", "build"].map(|name| plugin.join("target").join(name));
        places.extend(builds.into_iter().filter(|folder| *folder != machine.install));
    }
    let written =
        places.into_iter().map(|place| guard(CanonicalPath::assume(place), Access::Write));
    written.chain([guard(machine.state.clone(), Access::Read)]).collect()
}
