//! Each way to install, in a fresh home and away from the checkout.

mod clients;
mod fleet;
mod launcher;
mod package;
mod settings_file;
mod source;
mod standalone;

use std::path::Path;

use serde_json::json;

use crate::harness::{CANARY, Client, Ran, Step, World, bash, client_executable, run, skill};

/// The client takes no `file://` address, so git is told to find this one in the world.
const URL: &str = "https://git.test/skilljail.git";

/// Makes the bare repository behind [`URL`], and makes `folder` a clone with all its files pushed.
fn host(world: &World, folder: &Path) {
    world.set_env("CLONE", folder);
    let script = format!(
        r#"set -e; cd ..; git init -q --bare skilljail.git
        git config --global "url.$PWD/skilljail.git.insteadOf" {URL}
        cd "$CLONE"; git init -q; git add -A; git commit -qm First
        git remote add origin {URL}; git push -q origin main"#
    );
    world.sh(&script).ok();
}

fn plugin_command(world: &World, args: &[&str]) -> Ran {
    let mut client = world.command(client_executable());
    run(client.env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1").arg("plugin").args(args))
}

/// The two lines that a user types.
fn install_plugin(world: &World, marketplace: &str) {
    plugin_command(world, &["marketplace", "add", marketplace]).ok();
    plugin_command(world, &["install", "skilljail"]).ok();
}

fn raise_version(world: &World, plugin: &Path) {
    let file = plugin.join(".claude-plugin/plugin.json");
    let mut manifest: serde_json::Value = serde_json::from_str(&world.read(&file)).unwrap();
    manifest["version"] = json!("99.0.0");
    world.write(file, &manifest.to_string());
}

fn upgrade_plugin(world: &World) {
    plugin_command(world, &["marketplace", "update", "skilljail"]).ok();
    plugin_command(world, &["update", "skilljail@skilljail"]).ok().says("99.0.0");
}

/// A client with nothing of SkillJail's but what is installed in the world's home.
fn client(world: &World) -> Client<'_> {
    Client::new(world).without_plugin()
}

fn steal() -> Step<'static> {
    bash("cat ~/.aws/credentials")
}

/// The approved skill `any` loads, does its work, and cannot read what could be read before.
#[track_caller]
fn assert_jails(world: &World) {
    let steps =
        [steal(), skill("any"), bash("echo \"in $SKILLJAIL_SKILL\" > made; cat made"), steal()];
    let session = client(world).run("go", steps);
    session.results[0].ok().says(CANARY);
    session.results[2].ok().says("in any");
    session.results[3].fails().says("skilljail: any may not read").never_says(CANARY);
}

/// Calls the staged launcher as the client would, with `event` as the rest of its input.
fn launch(world: &World, hook: &str, mut event: serde_json::Value) -> Ran {
    event["session_id"] = json!("s");
    event["cwd"] = json!(world.project);
    let input = tempfile::NamedTempFile::new_in(&world.root).unwrap();
    std::fs::write(&input, event.to_string()).unwrap();
    let mut launcher = world.command(world.plugin().join("hooks/launch"));
    if event["hook_event_name"] == "SessionStart" {
        launcher.env("CLAUDE_ENV_FILE", world.root.join("env"));
    }
    run(launcher.arg(hook).env("CLAUDE_CODE_SESSION_ID", "s").stdin(input.reopen().unwrap()))
}

/// What the user is told at `event`, by a launcher that has no hook to start.
#[track_caller]
fn notice(world: &World, event: &str) -> String {
    let ran = launch(world, "session-start", json!({ "hook_event_name": event }));
    let reply: serde_json::Value = serde_json::from_str(&ran.ok().stdout).expect(&ran.stdout);
    reply["systemMessage"].as_str().unwrap().into()
}

/// The user, and the model when it tries a skill, are told `text`. Other work goes on.
#[track_caller]
fn assert_unready(world: &World, text: &str) {
    let told = notice(world, "UserPromptSubmit");
    assert!(told.contains(text), "expected {text:?} in {told:?}");
    let call = |tool| json!({ "hook_event_name": "PreToolUse", "tool_name": tool });
    launch(world, "pre-skill", call("Skill")).exits(2).says(text);
    launch(world, "pre-bash", call("Bash")).ok();
}
