//! Where the client keeps its files on this host.

use std::path::{Path, PathBuf};

use super::names::{CONFIG_DIR, MANAGED_DIR, SKILLS_DIR};
use crate::host_env::HostEnv;
use crate::input::list_dir;

pub fn user_settings(host: &HostEnv) -> PathBuf {
    host.client_dir().join("settings.json")
}

/// A project's shared settings, then its local ones, which override them.
pub fn project_settings(project: &Path) -> [PathBuf; 2] {
    ["settings.json", "settings.local.json"].map(|name| project.join(CONFIG_DIR).join(name))
}

pub fn managed_settings() -> PathBuf {
    Path::new(MANAGED_DIR).join("managed-settings.json")
}

/// [`managed_settings`], and then its drop-in files. A later one overrides.
pub fn managed_settings_files() -> Vec<PathBuf> {
    let mut drop_ins = list_dir(managed_settings().with_extension("d"));
    drop_ins.retain(|file| file.extension().is_some_and(|it| it == "json"));
    [vec![managed_settings()], drop_ins].concat()
}

/// The two places of the file that holds the signed-in account and the user's MCP servers. The
/// first is used when `CLAUDE_CONFIG_DIR` is set.
pub fn state_files(host: &HostEnv) -> [PathBuf; 2] {
    [host.client_dir(), &host.home].map(|dir| dir.join(".claude.json"))
}

pub fn user_skills(host: &HostEnv) -> PathBuf {
    host.client_dir().join("skills")
}

/// The directory of the personal or project skill that `path` is a part of, or would be.
pub fn skill_directory(host: &HostEnv, path: &Path) -> Option<PathBuf> {
    let personal = user_skills(host);
    let holds_skills = |dir: &Path| dir == personal || dir.ends_with(SKILLS_DIR);
    // The outermost, since a skill's own files may have such a directory among them.
    path.ancestors().filter(|dir| dir.parent().is_some_and(holds_skills)).last().map(Into::into)
}

pub fn user_commands(host: &HostEnv) -> PathBuf {
    host.client_dir().join("commands")
}

/// Where plan mode saves its plans.
pub fn plans(host: &HostEnv) -> PathBuf {
    host.client_dir().join("plans")
}

/// Holds each project's transcripts, saved tool output and memory.
pub fn projects(host: &HostEnv) -> PathBuf {
    host.client_dir().join("projects")
}

/// Holds the files that the client's shell sources in one session.
pub fn session_env(host: &HostEnv, session_id: &str) -> PathBuf {
    host.client_dir().join("session-env").join(session_id)
}
