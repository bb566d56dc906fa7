//! Skills and model steps that the session tests share.

use std::path::{Path, PathBuf};

use serde_json::json;

use crate::harness::{Client, Step, World, bash, tool};

/// Prints the skill whose jail it is in, or `[free]` with the canary.
pub const PROBE: &str =
    "cat ~/.aws/credentials 2>/dev/null && echo '[free]' || echo \"[$SKILLJAIL_SKILL]\"";

pub fn probe() -> Step<'static> {
    bash(PROBE)
}

pub fn read(path: impl AsRef<Path>) -> Step<'static> {
    tool("Read", json!({ "file_path": path.as_ref() }))
}

/// Starts a subagent, whose script is the one marked `prompt`, and waits for it.
pub fn agent(kind: &str, prompt: &str) -> Step<'static> {
    let input = json!({ "description": "d", "prompt": prompt, "subagent_type": kind, "run_in_background": false });
    tool("Agent", input)
}

/// Writes a skill in `folder`. `keys` are further lines of frontmatter.
pub fn write_skill(world: &World, folder: &str, keys: &str, body: &str) -> PathBuf {
    let text = format!("---\ndescription: A skill for a test.\n{keys}\n---\n{body}\n");
    world.write(format!("{folder}/SKILL.md"), &text).parent().unwrap().into()
}

/// Writes a plugin called `kit`, with the skills `s1`, `s2` and so on.
pub fn write_kit(world: &World, skills: usize) -> PathBuf {
    world.write("kit/.claude-plugin/plugin.json", r#"{"name": "kit", "version": "1.0.0"}"#);
    for n in 1..=skills {
        write_skill(world, &format!("kit/skills/s{n}"), "", &format!("Instructions of s{n}."));
    }
    world.root.join("kit")
}

pub fn approve(world: &World, skill: impl AsRef<Path>) {
    world.skilljail(&["approve", skill.as_ref().to_str().unwrap(), "--yes"]).ok();
}

/// A client with a person who says yes to every dialog.
pub fn agreeing(world: &World) -> Client<'_> {
    Client::new(world).attended().answer(|_| true)
}

/// The directory in which the client keeps its memory of the project.
pub fn memory(world: &World) -> PathBuf {
    let project = world.project.to_str().unwrap().replace(|c: char| !c.is_alphanumeric(), "-");
    world.home.join(format!(".claude/projects/{project}/memory"))
}
