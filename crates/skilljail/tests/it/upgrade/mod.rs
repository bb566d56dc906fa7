//! Upgrading: state that the released version wrote must open whole in this one.
//!
//! Each test has the released programs, built by `scripts/build-released`, write the state. They
//! also serve as the oracle for what that state means. Committed fixtures could not do this, since
//! locks are keyed by absolute path and undo journals record inode numbers.

mod approvals;
mod approved_text;
mod audit;
mod programs;
mod sessions;
mod toolchains;
mod undo;

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};
use skilljail_core::host_env::BINARIES;

use crate::harness::{Ran, World, binary, link, run};

/// The id of the session in which [`Version::hook`] calls a hook.
const SESSION: &str = "one";

/// One version of SkillJail's programs, run in a world.
struct Version<'a> {
    world: &'a World,
    programs: PathBuf,
    /// Its hooks are symlinks to `skilljail`.
    is_one_program: bool,
}

/// The released version and the version under test, which share `world` and its state directory.
fn versions(world: &World) -> (Version<'_>, Version<'_>) {
    let current = binary("skilljail").parent().unwrap().to_owned();
    let released = std::env::var_os("SKILLJAIL_TEST_RELEASED")
        .map_or_else(|| current.with_file_name("released").join("debug"), PathBuf::from);
    assert!(
        released.join("skilljail").is_file(),
        "{} has no programs: run scripts/build-released first",
        released.display()
    );
    (
        Version { world, programs: released, is_one_program: false },
        Version { world, programs: current, is_one_program: true },
    )
}

impl Version<'_> {
    /// Both versions run from one directory, as after an upgrade in place, since a session's env
    /// file names the path of `skilljail`. So this first installs this version's programs there.
    fn command(&self, program: &str) -> Command {
        let install = self.world.root.join("install");
        let origin = install.join("origin");
        if origin.read_link().ok().as_ref() != Some(&self.programs) {
            let _ = fs::remove_dir_all(&install);
            for name in BINARIES {
                if self.is_one_program && name != "skilljail" {
                    symlink("skilljail", install.join(name)).unwrap();
                } else {
                    link(&self.programs.join(name), &install.join(name));
                }
            }
            symlink(&self.programs, origin).unwrap();
        }
        self.world.command(install.join(program))
    }

    #[track_caller]
    fn skilljail(&self, args: &[&str]) -> Ran {
        run(self.command("skilljail").args(args))
    }

    #[track_caller]
    fn json(&self, args: &[&str]) -> Value {
        let ran = self.skilljail(&[args, &["--json"]].concat());
        serde_json::from_str(&ran.stdout).unwrap_or_else(|error| panic!("{error}\n{ran}"))
    }

    /// Runs a bash script in the jail of `skill`. Without `--yes`, that takes a valid approval.
    #[track_caller]
    fn jailed(&self, skill: &str, script: &str) -> Ran {
        self.skilljail(&["run", "--skill", skill, "--", "bash", "-c", script])
    }

    /// Calls a hook program as Claude Code would, with this test process standing in for the
    /// client. The event is `PreToolUse` unless `fields` say otherwise.
    #[track_caller]
    fn hook(&self, program: &str, fields: Value) -> Ran {
        let mut event = json!({
            "hook_event_name": "PreToolUse", "session_id": SESSION, "cwd": self.world.project,
            "permission_mode": "bypassPermissions",
        });
        event.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        let input = File::open(self.world.write("event.json", &event.to_string())).unwrap();
        run(self
            .command(program)
            .env("CLAUDE_PID", std::process::id().to_string())
            .env("CLAUDE_ENV_FILE", self.world.root.join("env.sh"))
            .stdin(input))
    }

    /// `source` is `startup` or `resume`.
    #[track_caller]
    fn start_session(&self, source: &str) {
        let event = json!({"hook_event_name": "SessionStart", "source": source});
        self.hook("session-start", event).ok();
    }

    #[track_caller]
    fn end_session(&self) {
        self.hook("stop", json!({"hook_event_name": "SessionEnd"})).ok();
    }

    /// The model calls the Skill tool, in a tool call whose id is the skill's name.
    #[track_caller]
    fn load(&self, skill: &str) -> Ran {
        let input = json!({ "skill": skill });
        self.hook(
            "pre-skill",
            json!({"tool_name": "Skill", "tool_use_id": skill, "tool_input": input}),
        )
    }

    /// Runs a bash script as the session's shell does, through `skilljail exec`.
    #[track_caller]
    fn exec(&self, script: &str) -> Ran {
        self.skilljail(&["exec", "--session", SESSION, "--", "bash", "-c", script])
    }
}

/// A `PreToolUse` hook's `permissionDecision`: `deny`, `ask`, or `none` if it lets the call proceed.
#[track_caller]
fn decision(hook: &Ran) -> String {
    let reply: Value = serde_json::from_str(&hook.ok().stdout).unwrap_or_default();
    reply["hookSpecificOutput"]["permissionDecision"].as_str().unwrap_or("none").into()
}

/// Asserts that `current` holds all of `released`. It may add keys to an object, and nothing else.
#[track_caller]
fn assert_extends(current: &Value, released: &Value) {
    match (current, released) {
        (Value::Object(fields), Value::Object(released_fields)) => {
            for (key, value) in released_fields {
                let field = fields.get(key).unwrap_or_else(|| panic!("no {key} in {current:#}"));
                assert_extends(field, value);
            }
        }
        (Value::Array(items), Value::Array(released_items)) => {
            assert_eq!(items.len(), released_items.len(), "{current:#}\nwas {released:#}");
            items.iter().zip(released_items).for_each(|(item, was)| assert_extends(item, was));
        }
        _ => assert_eq!(current, released),
    }
}
