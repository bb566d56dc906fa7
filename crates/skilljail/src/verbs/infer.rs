//! `infer`: a draft manifest from a skill's files, and from what its jailed runs were refused.

use std::fs::File;
use std::io::Write;
use std::process::{Command, Output, Stdio};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::{Value, json};
use skilljail_core::classes::Class;
use skilljail_core::denial::Denial;
use skilljail_core::machine::Machine;
use skilljail_core::manifest::{Grant, SIDECAR};
use skilljail_core::net::NetRefusal;
use skilljail_core::skill::Skill;
use skilljail_core::text::printable_whole;
use skilljail_store::audit::{Decision, Event};

use crate::arguments::Infer;
use crate::context::CliContext;

const UNREADABLE: &str = "the draft cannot be read; install SkillJail again";

pub fn infer(cli: &CliContext, arguments: &Infer) -> Result<bool> {
    let (machine, skill) = (cli.machine(), cli.skill(&arguments.skill)?);
    let observed = if arguments.learn { refused_to(cli, &skill)? } else { Vec::new() };
    let task = json!({
        "name": skill.name, "root": skill.root.as_os_str(), "minimal": arguments.minimal,
        "plugin": skill.plugin.as_ref().map(|plugin| plugin.as_os_str()), "observed": observed,
    });
    let mut report = draft(machine, &task)?;
    let manifest = report["manifest"].as_str().context(UNREADABLE)?;
    // A plugin's folder is replaced at its next update, and a command has no folder.
    let is_own = skill.plugin.is_none() && !skill.is_command();
    let file = if is_own { skill.root.join(SIDECAR) } else { skill.users_manifest(machine) };
    let mut text = manifest.to_owned();
    if arguments.write {
        let shown = machine.show(&file);
        ensure!(
            skill.manifest(machine)?.is_none(),
            "{} already has a manifest; remove it first, or run this without --write",
            skill.name
        );
        skilljail_store::make_folder(file.parent().unwrap_or(&file))?;
        File::create_new(&file)
            .and_then(|mut file| file.write_all(manifest.as_bytes()))
            .with_context(|| format!("cannot write {shown}"))?;
        text = format!(
            "Wrote {shown}. Inferred reach is commented out there; uncomment what the skill should have, then approve it."
        );
    }
    report["skill"] = json!(skill.name);
    report["written"] = json!(arguments.write.then(|| file.to_string_lossy()));
    cli.report(report, text);
    Ok(true)
}

fn refused_to(cli: &CliContext, skill: &Skill) -> Result<Vec<(Grant, Option<Class>)>> {
    let entries = cli.store.whole_log()?.entries.into_iter();
    let refusals =
        entries.filter(|entry| entry.skill == skill.name).filter_map(|entry| match entry.event {
            Event::Denial { grant, class, .. } => Some((grant?, class)),
            // The log has no paths, and the whole host would undo a rule that was narrowed.
            Event::Request {
                host, port, decision: Decision::Deny, reason: Some(reason), ..
            } if NetRefusal::was_of_destination(&reason) => {
                Some((Denial::of_host(&host.parse().ok()?, port, "").grant?, None))
            }
            _ => None,
        });
    Ok(refusals.collect())
}

fn draft(machine: &Machine, task: &Value) -> Result<Value> {
    let program = machine.install.join("drafter");
    let mut drafter = Command::new(&program)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .map_err(|error| {
            anyhow!("cannot start {}: {error}; install SkillJail again", machine.show(&program))
        })?;
    // If it has stopped reading, its status says why.
    let _ = drafter.stdin.take().map(|mut input| input.write_all(task.to_string().as_bytes()));
    let Output { status, stdout, stderr } = drafter.wait_with_output()?;
    if !status.success() {
        let said = String::from_utf8_lossy(&stderr);
        match said.trim() {
            "" => bail!("inference stopped ({status}); write the skill's {SIDECAR} by hand"),
            said => bail!("{}", printable_whole(said)),
        }
    }
    serde_json::from_slice(&stdout).context(UNREADABLE)
}
