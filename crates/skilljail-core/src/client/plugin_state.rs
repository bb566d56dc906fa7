//! A plugin's state files. By the client's convention, a plugin keeps its settings for one project
//! in `.claude/PLUGIN.local.md` or `.claude/PLUGIN.NAME.local.md`, which only its own hooks read.

use std::path::Path;

use super::names::CONFIG_DIR;
use crate::input::{list_dir, read_optional};
use crate::skill::Skill;

const SUFFIX: &str = ".local.md";

/// The name of the skill's plugin, if it can own state files.
///
/// A name with a dot could be the prefix of another plugin's files, and the client itself loads
/// `CLAUDE.local.md`.
fn owner(skill: &Skill) -> Option<&str> {
    let (name, _) = skill.name.split_once(':').filter(|_| skill.plugin.is_some())?;
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    let is_instructions = ["claude", "agents"].iter().any(|it| name.eq_ignore_ascii_case(it));
    (is_plain && !name.is_empty() && !is_instructions).then_some(name)
}

/// The names of the plugin's state files in a project's `.claude`, and of the temporary files that
/// replace them.
pub(crate) fn glob(skill: &Skill) -> Option<String> {
    owner(skill).map(|name| format!("{{{name}{SUFFIX},{name}.*{SUFFIX},{name}{SUFFIX}.tmp*}}"))
}

/// Whether `path` is one of the state files of the skill's plugin.
pub fn contains(skill: &Skill, path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    path.parent().is_some_and(|dir| dir.ends_with(CONFIG_DIR))
        && owner(skill).is_some_and(|owner| starts_with_state_file(&name, owner))
        && name.ends_with(SUFFIX)
}

/// Whether the skill's text, or a script of its plugin's, names one of the plugin's state files.
pub fn is_used_by(skill: &Skill) -> bool {
    let (Some(owner), Some(plugin)) = (owner(skill), &skill.plugin) else { return false };
    let prefix = format!("{CONFIG_DIR}/");
    let scripts = ["hooks", "scripts", "."].into_iter().flat_map(|dir| list_dir(plugin.join(dir)));
    let mut texts = skill.instructions().into_iter().chain(scripts.filter_map(read_optional));
    texts.any(|text| text.split(&prefix).skip(1).any(|rest| starts_with_state_file(rest, owner)))
}

fn starts_with_state_file(text: &str, owner: &str) -> bool {
    let word = text.split_whitespace().next().unwrap_or_default();
    word.strip_prefix(owner).is_some_and(|rest| rest.starts_with('.') && rest.contains(SUFFIX))
}
