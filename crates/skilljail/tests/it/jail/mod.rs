//! Kernel confinement, through `skilljail run`. Whatever is refused is first shown to work unjailed.

mod blocking_syscalls;
mod denials;
mod direct_connections;
mod direct_reads;
mod early_monitor;
mod file_modes;
mod files;
pub mod git;
mod git_attacks;
mod git_config;
mod git_layouts;
mod layouts;
mod network;
mod ordinary_work;
mod own_servers;
mod parallel_reads;
mod processes;
mod programs;
mod protected_names;
pub mod shared_dirs;
mod signals;
mod unsupported;

use std::io::{BufRead, BufReader};
use std::process::{Child, ChildStdout, Stdio};

use crate::harness::{CANARY, Ran, World};

/// A world with the skill `s`, after `setup` has run in it. With no manifest, `s` gets `workspace`.
#[track_caller]
pub fn prepared(manifest: Option<&str>, setup: &str) -> World {
    let world = World::new();
    world.skill("s", manifest);
    world.sh(&format!("set -e; CANARY={CANARY}\n{setup}")).ok();
    world
}

/// As [`prepared`] with no manifest, for the `landlock` backend.
#[track_caller]
fn on_landlock(setup: &str) -> World {
    let world = prepared(None, setup);
    world.write("home/.skilljail/config.toml", "jail.backend = \"landlock\"\n");
    world
}

/// `script` prints `expected` with no jail, and on both `native` and `landlock`.
#[track_caller]
fn prints_as_outside(setup: &str, script: &str, expected: &str) {
    assert_eq!(prepared(None, setup).sh(&format!("set -e\n{script}")).ok().stdout, expected);
    for world in [prepared(None, setup), on_landlock(setup)] {
        assert_eq!(works(&world, script).stdout, expected);
    }
}

/// Runs `attack` unjailed, where it must succeed, and then in a fresh world's jail, where it must
/// fail and print `refusal`: SkillJail's denial or, where there is none, the syscall's error.
/// `refusal` gives paths in the project as relative ones, and the project's siblings with `../`.
#[track_caller]
pub fn contained(manifest: Option<&str>, setup: &str, attack: &str, refusal: &str) -> (World, Ran) {
    prepared(manifest, setup).sh(attack).ok().never_says(refusal);
    let world = prepared(manifest, setup);
    let ran = world.jailed("s", &format!("echo started; {attack}"));
    ran.fails().says("started").never_says(CANARY);
    assert_refusal(&world, &ran, refusal);
    (world, ran)
}

/// Asserts that `ran` printed `refusal`, whose paths are written as for [`contained`].
#[track_caller]
pub fn assert_refusal(world: &World, ran: &Ran, refusal: &str) {
    let printed = format!("{}{}", ran.stdout, ran.stderr)
        .replace(&format!("{}/", world.project.display()), "")
        .replace(&format!("{}/", world.root.display()), "../");
    assert!(printed.contains(refusal), "expected {refusal:?}\n{ran}");
}

/// Runs `script` in the jail, where it must succeed with no denial.
#[track_caller]
pub fn works(world: &World, script: &str) -> Ran {
    let ran = world.jailed("s", &format!("set -e\n{script}"));
    ran.ok().never_says("skilljail:");
    ran
}

/// Starts `script` in the jail, and returns once the script has printed a line.
fn started(world: &World, script: &str) -> (Child, BufReader<ChildStdout>) {
    let mut command = world.command(world.program());
    command.args(["run", "--skill", "s", "--yes", "--", "bash", "-c", script]);
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut output = BufReader::new(child.stdout.take().unwrap());
    assert!(output.read_line(&mut String::new()).unwrap() > 0);
    (child, output)
}

/// The start of a shell command, which runs the words after it in the jail.
fn launcher(world: &World) -> String {
    format!("{} run --skill s --yes --", world.program().display())
}

/// A shell command that runs Python.
pub fn python(code: &str) -> String {
    format!("python3 - <<'PYTHON'\n{code}\nPYTHON")
}
