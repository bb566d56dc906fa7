//! The files that the client loads without being asked, and that can refer to further files.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::imports::INSTRUCTION_FILES;
use super::names::{CONFIG_DIR, MANAGED_DIR, SKILLS_DIR};
use super::paths;
use super::plugin_code::MCP_FILE;
use crate::host_env::HostEnv;
use crate::input::list_dir;
use crate::path::FoldedPath;
use crate::skill::INSTRUCTIONS;

const JSON_FILES: [&str; 3] = [".claude/settings.json", ".claude/settings.local.json", MCP_FILE];
const RULE_DIRS: [&str; 1] = [".claude/rules"];
const DEFINITION_DIRS: [&str; 3] = [".claude/agents", ".claude/commands", SKILLS_DIR];
/// How deep a rule, a command or an agent is looked for in its directory.
const MAX_DEPTH: usize = 8;

#[derive(Clone, Copy)]
pub enum ConfigKind {
    /// An instruction file or a rule, which can import others.
    Instructions,
    /// Settings, or a list of MCP servers.
    Json,
    /// A skill, a command or an agent, whose frontmatter can have hooks and servers.
    Definition,
}

/// What the client takes a file of this name for, and the project directory that it applies to.
pub fn classify(path: &Path) -> Option<(ConfigKind, PathBuf)> {
    let path = FoldedPath::new(path);
    let named = |names: &[&str]| {
        let name = names.iter().rfind(|name| path.ends_with(name))?;
        Some(path.before(path.count() - name.split('/').count()))
    };
    let markdown_below = |dirs: &[&str]| {
        let starts_dir = |index: &usize| dirs.iter().any(|dir| path.has_at(*index, dir));
        let index = path.ends_with("*.md").then(|| (0..path.count()).rfind(starts_dir))?;
        index.map(|index| path.before(index))
    };
    let instructions = named(&INSTRUCTION_FILES).or_else(|| markdown_below(&RULE_DIRS));
    (instructions.map(|project| (ConfigKind::Instructions, project)))
        .or_else(|| Some((ConfigKind::Json, named(&JSON_FILES)?)))
        .or_else(|| Some((ConfigKind::Definition, markdown_below(&DEFINITION_DIRS)?)))
}

/// Whether a directory with an entry of this name has files for [`in_directory`] to find.
pub fn is_marker(name: &OsStr) -> bool {
    let mut markers = INSTRUCTION_FILES.iter().chain(&[MCP_FILE, CONFIG_DIR]);
    markers.any(|marker| name.eq_ignore_ascii_case(marker))
}

/// The user's and the organisation's files, which apply to every project. Some may not exist.
pub fn of_user(host: &HostEnv) -> Vec<(PathBuf, ConfigKind)> {
    let managed = Path::new(MANAGED_DIR);
    let mut files = Vec::new();
    for dir in [host.client_dir(), &*managed.join(CONFIG_DIR)] {
        files.extend(in_config_dir(dir));
        files.push((dir.join("CLAUDE.md"), ConfigKind::Instructions));
    }
    files.push((managed.join("CLAUDE.md"), ConfigKind::Instructions));
    let mut json = vec![paths::managed_settings(), managed.join("managed-mcp.json")];
    json.extend(list_dir(managed.join("managed-settings.d")));
    json.push(paths::user_settings(host));
    files.extend(json.into_iter().map(|file| (file, ConfigKind::Json)));
    files
}

/// The files that the client loads when it works in `dir` or below it. Some may not exist.
pub fn in_directory(dir: &Path) -> Vec<PathBuf> {
    let named = INSTRUCTION_FILES.iter().chain(&JSON_FILES).map(|name| dir.join(name));
    named.chain(in_config_dir(&dir.join(CONFIG_DIR)).map(|(file, _)| file)).collect()
}

/// The rules and definitions in one `.claude` directory.
fn in_config_dir(dir: &Path) -> impl Iterator<Item = (PathBuf, ConfigKind)> + use<> {
    let rules = markdown_in(&dir.join("rules"), MAX_DEPTH).into_iter();
    let skills = list_dir(dir.join("skills")).into_iter().map(|skill| skill.join(INSTRUCTIONS));
    let others = ["agents", "commands"].map(|kind| markdown_in(&dir.join(kind), MAX_DEPTH));
    let definitions = skills.chain(others.concat()).map(|file| (file, ConfigKind::Definition));
    rules.map(|file| (file, ConfigKind::Instructions)).chain(definitions)
}

/// The Markdown files below `dir`, following symlinks.
fn markdown_in(dir: &Path, depth: usize) -> Vec<PathBuf> {
    let expand = |path: PathBuf| match path.extension() {
        Some(extension) if extension == "md" && !path.is_dir() => vec![path],
        _ if depth > 0 => markdown_in(&path, depth - 1),
        _ => Vec::new(),
    };
    list_dir(dir).into_iter().flat_map(expand).collect()
}
