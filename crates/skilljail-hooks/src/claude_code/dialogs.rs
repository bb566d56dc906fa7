//! When Claude Code can be relied on to show a hook's question.
//!
//! Claude Code has its own questions about paths that look sensitive or odd, such as `.mcp.json` or
//! `a~1`. Such a question replaces the hook's, and bypass mode then skips it, so the call would run
//! with no dialog at all. This module lists the cases in which that is known not to happen.

use std::path::Path;

use skilljail_core::client::{Settings, names};
use skilljail_core::host_env::HostEnv;
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::FsPolicy;

use super::payload::Payload;
use super::{directories, tools};
use crate::adapter::DialogTopic;

/// In these permission modes, Claude Code shows a dialog whenever a hook asks for one.
const ASKING_MODES: [&str; 5] = ["", "default", "acceptEdits", "auto", "dontAsk"];
/// Claude Code has no question of its own about these files, at the top of a project.
const INSTRUCTION_FILES: [&str; 3] = ["CLAUDE.md", "CLAUDE.local.md", "AGENTS.md"];

pub fn is_shown(host: &HostEnv, payload: &Payload, topic: DialogTopic) -> bool {
    if ASKING_MODES.contains(&&*payload.permission_mode) {
        return true;
    }
    match topic {
        // Claude Code checks the arguments of programs that it knows, and a skill's script is not one.
        DialogTopic::Command { runs_skill_script } => runs_skill_script,
        DialogTopic::OtherTool => tools::is_mcp(&payload.tool_name) || !may_name_a_path(payload),
        DialogTopic::SkillFile(path) => {
            is_plain_markdown(path)
                && CanonicalPath::resolve(path).is_ok_and(|resolved| is_plain_markdown(&resolved))
        }
        DialogTopic::ProtectedFile { named, resolved, files } => {
            named == &**resolved && is_plain_instruction_file(resolved, files)
        }
        DialogTopic::Memory { named, relative, project } => {
            let memory = directories::memory(payload);
            // Claude Code has no question about a note at the top of the memory that it is using.
            let stem = relative.to_str().and_then(|name| name.strip_suffix(".md"));
            named == memory.join(relative)
                && stem.is_some_and(|stem| is_plain(stem) && !stem.contains('/'))
                && memory.is_dir()
                && !Settings::all(host, project).iter().any(Settings::moves_memory)
        }
    }
}

/// Whether Claude Code finds nothing odd in this part of a path, for writing or for reading.
fn is_plain(text: &str) -> bool {
    text.chars().all(|c| c.is_alphanumeric() || "/-_ ".contains(c)) && !text.contains(" /")
}

/// Whether it finds nothing odd in reading this Markdown file. For a read, dots in names are fine.
fn is_plain_markdown(path: &Path) -> bool {
    let stem = path.to_str().and_then(|path| path.strip_suffix(".md"));
    stem.is_some_and(|stem| {
        stem.split('.').all(is_plain) && !stem.contains("./") && !stem.contains("..")
    })
}

/// Claude Code does have a question about any file in a plugin's directory.
fn is_plain_instruction_file(path: &CanonicalPath, files: &FsPolicy) -> bool {
    let project = files.project();
    INSTRUCTION_FILES.iter().any(|name| project.join(name) == **path)
        && project.to_str().is_some_and(is_plain)
        && !project.join(names::PLUGIN_DIR).exists()
        && !files.references().trees().any(|tree| path.is_within(tree))
}

/// Whether the tool's input has a field that Claude Code may check as a path.
fn may_name_a_path(payload: &Payload) -> bool {
    let keys = payload.tool_input.as_object().into_iter().flat_map(|input| input.keys());
    keys.map(|key| key.to_lowercase())
        .any(|key| ["path", "file", "dir", "attachment"].iter().any(|word| key.contains(word)))
}
