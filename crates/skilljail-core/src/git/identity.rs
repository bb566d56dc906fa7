//! Builds a jail's global git config from the user's: name, email address and preferences, but no
//! credential and no setting that names a program.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use globset::GlobBuilder;

use super::config::{self, Setting};
use super::harmless::is_harmless;
use crate::classes::Class;
use crate::host_env::HostEnv;
use crate::input::read_optional;
use crate::path::Matcher;

/// git's own bound on nested includes.
const MAX_INCLUDE_DEPTH: usize = 10;

/// A file that includes itself twice would otherwise be read a thousand times.
const MAX_SETTINGS: usize = 20_000;

pub struct Identity {
    /// The text of the jail's global git config.
    pub config: String,
    /// The text of its global ignore file.
    pub ignore: String,
}

impl Identity {
    pub fn of(host: &HostEnv, git_directory: &Path, ignore_file: &str) -> Self {
        let settings: Vec<Setting> = settings_in(host, git_directory, &global_files(host))
            .into_iter()
            .map(|(_, setting)| setting)
            .collect();

        // No signing key is in the jail, and a detached `git gc` would outlive the command.
        let mut config =
            format!("[core]\nexcludesfile = {ignore_file}\n[gc]\nautodetach = false\n");
        let is_inherited = |setting: &&Setting| {
            is_harmless(setting) && setting.subsection.is_none() && setting.key != "gpgsign"
        };
        for Setting { section, key, value, .. } in settings.iter().filter(is_inherited) {
            let value = value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
            let _ = writeln!(config, "[{section}]\n{key} = \"{value}\"");
        }

        let chosen = settings.iter().rfind(|setting| setting.shape() == "core.excludesfile");
        let own = chosen.map_or_else(
            || config_home(host).join("git/ignore"),
            |setting| host.expand(&setting.value),
        );
        let mut ignore = read_optional(own).unwrap_or_default();
        // `git add -A` fails on a file that it cannot read, so the secrets that the jail is denied
        // are ignored.
        for name in [Class::Secrets, Class::Ssh].iter().flat_map(|class| class.spec().names) {
            let _ = write!(ignore, "\n{name}");
        }
        for template in crate::classes::TEMPLATES {
            let _ = write!(ignore, "\n!{template}");
        }
        Self { config, ignore: ignore + "\n" }
    }
}

fn config_home(host: &HostEnv) -> PathBuf {
    host.var("XDG_CONFIG_HOME").map_or_else(|| host.home.join(".config"), PathBuf::from)
}

pub(crate) fn global_files(host: &HostEnv) -> Vec<PathBuf> {
    match host.var("GIT_CONFIG_GLOBAL") {
        Some(file) => vec![file.into()],
        None => vec![config_home(host).join("git/config"), host.home.join(".gitconfig")],
    }
}

/// The settings of `files` and of what they include, each with the directory of the file that has it.
pub(crate) fn settings_in(
    host: &HostEnv,
    git_directory: &Path,
    files: &[PathBuf],
) -> Vec<(PathBuf, Setting)> {
    let mut all = Vec::new();
    files.iter().for_each(|file| collect(host, git_directory, file, 0, &mut all));
    all
}

fn collect(
    host: &HostEnv,
    git_directory: &Path,
    file: &Path,
    depth: usize,
    all: &mut Vec<(PathBuf, Setting)>,
) {
    let (dir, settings) =
        (file.with_file_name(""), read_optional(file).and_then(|text| config::parse(&text)));
    for setting in settings.into_iter().flatten() {
        let condition = setting.subsection.as_deref().unwrap_or_default();
        let included = match setting.shape().as_str() {
            "include.path" => true,
            "includeif.*.path" => condition_matches(host, condition, git_directory),
            _ => false,
        };
        if included && depth < MAX_INCLUDE_DEPTH && all.len() < MAX_SETTINGS {
            collect(host, git_directory, &dir.join(host.expand(&setting.value)), depth + 1, all);
        }
        all.push((dir.clone(), setting));
    }
}

/// Evaluates `includeIf "gitdir:…"`, which people use for a separate work identity. Other conditions
/// never match.
fn condition_matches(host: &HostEnv, condition: &str, git_directory: &Path) -> bool {
    let Some((kind @ ("gitdir" | "gitdir/i"), pattern)) = condition.split_once(':') else {
        return false;
    };
    let start = if pattern.starts_with(['/', '~']) { "" } else { "**/" };
    let end = if pattern.ends_with('/') { "**" } else { "" };
    let pattern = host.expand(&format!("{start}{pattern}{end}"));
    let glob = GlobBuilder::new(&pattern.to_string_lossy())
        .literal_separator(true)
        .case_insensitive(kind != "gitdir")
        .build();
    glob.is_ok_and(|glob| Matcher::exact(&glob).is_ok_and(|it| it.is_match(git_directory)))
}
