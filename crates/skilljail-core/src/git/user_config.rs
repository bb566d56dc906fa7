//! Finds and reads the config files that the user's own git reads, with all that they include.

use std::path::{Path, PathBuf};

use super::config::{self, Setting, is_false};
use crate::host_env::HostEnv;
use crate::input::read_optional;
use crate::path::CanonicalPath;
use crate::programs::{developer_dir, is_program};

/// git's own bound on nested includes.
pub(super) const MAX_INCLUDE_DEPTH: usize = 10;

/// A file that includes itself twice would otherwise be read a thousand times.
pub(super) const MAX_SETTINGS: usize = 20_000;

const SYSTEM_FILE: &str = "/etc/gitconfig";

pub(super) fn config_home(host: &HostEnv) -> PathBuf {
    host.var("XDG_CONFIG_HOME").map_or_else(|| host.home.join(".config"), PathBuf::from)
}

/// The system's config and the global one, in git's order. They need not exist.
pub(crate) fn files(host: &HostEnv) -> Vec<PathBuf> {
    let mut files = system_files(host);
    match host.var("GIT_CONFIG_GLOBAL") {
        Some(file) => files.push(file.into()),
        None => files.extend([config_home(host).join("git/config"), host.home.join(".gitconfig")]),
    }
    files
}

/// The config files of the repository itself.
pub(crate) fn repository_files(git_directory: &Path) -> [PathBuf; 2] {
    ["config", "config.worktree"].map(|name| git_directory.join(name))
}

fn system_files(host: &HostEnv) -> Vec<PathBuf> {
    if host.var("GIT_CONFIG_NOSYSTEM").is_some_and(|value| !is_false(value)) {
        return Vec::new();
    }
    if let Some(file) = host.var("GIT_CONFIG_SYSTEM") {
        return vec![file.into()];
    }
    // The git of Homebrew or conda keeps the file below its own prefix.
    let bin = host.path_list("PATH").into_iter().find(|dir| is_program(&dir.join("git")));
    match bin.map(|bin| bin.with_file_name("etc/gitconfig")) {
        Some(own) if own.exists() => vec![own],
        Some(own) if !own.starts_with("/usr") => vec![SYSTEM_FILE.into(), own],
        // Apple's git first reads the one that comes with Xcode, which names the default branch.
        _ => {
            let apples = developer_dir(host, &[]).map(|it| it.join("usr/share/git-core/gitconfig"));
            apples.into_iter().chain([SYSTEM_FILE.into()]).collect()
        }
    }
}

/// The settings of one file: none if it is missing, and `None` if it is not valid.
pub(super) fn read(file: &Path) -> Option<Vec<Setting>> {
    // The parser refuses control characters, which people put in aliases for colour.
    let is_control = |c: char| c.is_ascii_control() && !matches!(c, '\n' | '\t');
    config::parse(&read_optional(file).unwrap_or_default().replace(is_control, " "))
}

/// The settings that apply in a repository, each with the directory of the file that has it.
///
/// An include whose condition can come to hold, as `onbranch:` can, counts as if it did.
pub(crate) fn settings(host: &HostEnv, git_directory: &Path) -> Vec<(PathBuf, Setting)> {
    let mut all = Vec::new();
    for file in files(host).into_iter().chain(repository_files(git_directory)) {
        collect(host, git_directory, &file, 0, &mut all);
    }
    all.extend(from_environment(host).map(|setting| (git_directory.into(), setting)));
    all
}

/// The settings in `GIT_CONFIG_KEY_n` and `GIT_CONFIG_VALUE_n`.
pub(super) fn from_environment(host: &HostEnv) -> impl Iterator<Item = Setting> {
    let count = host.var("GIT_CONFIG_COUNT").and_then(|count| count.parse().ok());
    (0..count.unwrap_or(0).min(MAX_SETTINGS)).filter_map(|index| {
        let (section, rest) = host.var(&format!("GIT_CONFIG_KEY_{index}"))?.split_once('.')?;
        let (subsection, key) = rest.rsplit_once('.').map_or((None, rest), |(a, b)| (Some(a), b));
        let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        let is_valid = is_name(section) && is_name(key) && !rest.contains('\n');
        is_valid.then(|| Setting {
            section: section.to_lowercase(),
            subsection: subsection.map(Into::into),
            key: key.to_lowercase(),
            value: host.var(&format!("GIT_CONFIG_VALUE_{index}")).unwrap_or_default().into(),
        })
    })
}

fn collect(
    host: &HostEnv,
    git_directory: &Path,
    file: &Path,
    depth: usize,
    all: &mut Vec<(PathBuf, Setting)>,
) {
    let dir = file.with_file_name("");
    for setting in read(file).into_iter().flatten() {
        if let Some(include) = Include::of(host, git_directory, &dir, &setting)
            && depth < MAX_INCLUDE_DEPTH
            && all.len() < MAX_SETTINGS
        {
            collect(host, git_directory, &include.file, depth + 1, all);
        }
        all.push((dir.clone(), setting));
    }
}

pub(super) struct Include {
    pub file: PathBuf,
    /// That of an `includeIf`, written so that it means the same in any file.
    pub condition: Option<String>,
}

impl Include {
    /// `None` if `setting`, of a file in `dir`, includes nothing or is only for other projects.
    pub fn of(host: &HostEnv, git_directory: &Path, dir: &Path, setting: &Setting) -> Option<Self> {
        let condition = match (&*setting.section, &setting.subsection, &*setting.key) {
            ("include", None, "path") => None,
            ("includeif", Some(text), "path") => Some(condition(host, git_directory, dir, text)?),
            _ => return None,
        };
        Some(Self { file: dir.join(host.expand(&setting.value)), condition })
    }
}

/// `None` for a `gitdir:` condition that no repository in the project can meet.
fn condition(host: &HostEnv, git_directory: &Path, dir: &Path, text: &str) -> Option<String> {
    let Some((kind @ ("gitdir" | "gitdir/i"), pattern)) = text.split_once(':') else {
        return Some(text.into());
    };
    let pattern = match pattern.split_once('/') {
        Some((".", rest)) => dir.join(rest),
        Some(("~" | "", _)) => host.expand(pattern),
        _ => return Some(text.into()),
    };
    // A jail has only those of the host's symlinks that lead to a granted path.
    let pattern = pattern.to_string_lossy();
    let literal = pattern.split(['*', '?', '[', '\\']).next()?;
    let (base, rest) = pattern.split_at(literal.rfind('/')?);
    let base = CanonicalPath::resolve(&Path::new("/").join(base)).ok()?;

    let lower = |path: &Path| PathBuf::from(path.to_string_lossy().to_lowercase());
    let may_hold = lower(git_directory).starts_with(lower(&base))
        || lower(&base).starts_with(lower(git_directory.parent()?));
    may_hold.then(|| format!("{kind}:{}{rest}", literal_pattern(&base).trim_end_matches('/')))
}

/// `path` as a `gitdir:` pattern that matches nothing else.
pub(super) fn literal_pattern(path: &Path) -> String {
    let escape = |text: String, c: char| text.replace(c, &format!("\\{c}"));
    ['\\', '*', '?', '['].into_iter().fold(path.to_string_lossy().into(), escape)
}
