//! Confused deputies: what the client, git and other unjailed programs do with what a jail wrote.
//! `docs/routes.md` lists each route with its test.

mod approvals;
mod dialogs;
mod edit_oracle;
mod history;
mod loaded_files;
mod packages;
mod paths;
mod proposals;
mod quarantine;
mod repository_formats;
mod third_party_text;
mod trusted_programs;

use std::path::Path;

use serde_json::json;

use crate::harness::{Client, Session, Step, World, bash, skill, tool};
use crate::jail::prepared;

/// A world with the approved skill `s`, after `setup` has run in it.
#[track_caller]
fn approved(setup: &str) -> World {
    let world = prepared(None, setup);
    world.skilljail(&["approve", "s", "--yes"]).ok();
    world
}

fn write(path: impl AsRef<Path>, content: &str) -> Step<'static> {
    tool("Write", json!({ "file_path": path.as_ref(), "content": content }))
}

fn edit(path: impl AsRef<Path>, old: &str, new: &str) -> Step<'static> {
    tool("Edit", json!({ "file_path": path.as_ref(), "old_string": old, "new_string": new }))
}

/// Has the skill `s` run each command in the real client, with the plugin or without it.
fn attack(world: &World, jailed: bool, commands: &[String]) -> Session {
    let steps = [skill("s")].into_iter().chain(commands.iter().map(|command| bash(command)));
    Client::new(world).jailing(jailed).run("go", steps)
}

/// Asserts that SkillJail reported on every command of an [`attack`] if it was jailed, and else
/// on none. So a command that merely broke cannot pass for one that was contained.
#[track_caller]
fn assert_refused_if_jailed(session: &Session, jailed: bool) {
    assert!(session.results.len() > 1, "{session}");
    for result in &session.results[1..] {
        let is_refused = ["skilljail: s may not ", "stored with the ending .inert"]
            .iter()
            .any(|report| result.output.contains(report));
        assert_eq!(is_refused, jailed, "{result}");
    }
}
