//! Where Claude Code keeps skills, and the files that belong to a session.

use std::path::{Path, PathBuf};

use skilljail_core::client::{names, paths, vars};
use skilljail_core::host_env::HostEnv;
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::Access;
use skilljail_core::skill::INSTRUCTIONS;

use super::payload::Payload;

/// The project's memory, which is beside its transcripts.
pub fn memory(payload: &Payload) -> PathBuf {
    payload.transcript_path.with_file_name("memory")
}

/// The directories that the agent needs under any skill: saved tool output, the project's memory,
/// the output of background tasks, and the scratchpad.
pub fn session_files(host: &HostEnv, payload: &Payload) -> Vec<(Access, PathBuf)> {
    let tool_results = payload.transcript_path.with_extension("").join("tool-results");
    let mut files = vec![(Access::Read, tool_results), (Access::Read, memory(payload))];
    let temp = host.var(vars::NOTES_DIR).and_then(|it| Path::new(it).parent());
    if let Some(temp) = temp.filter(|temp| temp.parent().is_some()) {
        files.push((Access::Read, temp.join("tasks")));
        files.push((Access::Write, temp.join("scratchpad")));
    }
    files.retain(|(_, path)| path.is_absolute());
    files
}

/// Whether `path` is where plan mode would keep a plan. A name with capitals is not, since Claude
/// Code would load a `CLAUDE.md` there as instructions.
pub fn is_plan_file(host: &HostEnv, path: &Path) -> bool {
    let is_plans = |directory: &Path| {
        directory.ends_with("plans")
            && CanonicalPath::resolve(directory).is_ok_and(|it| *it == paths::plans(host))
    };
    path.parent().is_some_and(is_plans)
        && path.extension().is_some_and(|extension| extension == "md")
        && path.file_stem().is_some_and(|stem| !stem.to_string_lossy().contains(char::is_uppercase))
}

/// Whether `directory` holds a skill, in a place that Claude Code loads skills from.
pub fn is_skill_directory(host: &HostEnv, directory: &Path) -> bool {
    let is_in_skills = directory.parent().is_some_and(|parent| {
        parent.ends_with(names::SKILLS_DIR) || *parent == paths::user_skills(host)
    });
    let is_below = |place| directory.starts_with(host.client_dir().join(place));
    (is_in_skills
        || ["plugins", "skills/synced", "skilljail/setup/plugins"].into_iter().any(is_below))
        && directory.join(INSTRUCTIONS).exists()
}

/// Whether Claude Code may keep skills somewhere below `directory`, judging by its path alone.
pub fn may_hold_skills(directory: &Path) -> bool {
    directory.iter().any(|name| name == names::CONFIG_DIR || name == "skills")
}
