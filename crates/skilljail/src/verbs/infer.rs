//! `infer`: a draft manifest from a skill's files, and from what its jailed runs were refused.

use std::fs::File;
use std::io::Write;
use std::process::{Command, Output, Stdio};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::json;
use skilljail_core::classes::Class;
use skilljail_core::denial::Denial;
use skilljail_core::machine::Machine;
use skilljail_core::manifest::{Grant, SIDECAR};
use skilljail_core::skill::Skill;
use skilljail_core::text::printable_whole;
use skilljail_infer::Options;
use skilljail_infer::drafter::{PROGRAM, Report, Task};
use skilljail_store::audit::{Decision, Event};

use crate::arguments::Infer;
use crate::setting::Setting;

pub fn infer(setting: &Setting, arguments: &Infer) -> Result<bool> {
    let (machine, skill) = (setting.machine(), setting.skill(&arguments.skill)?);
    let observed = if arguments.learn { refused_to(setting, &skill)? } else { Vec::new() };
    let task = Task::new(&skill, Options { minimal: arguments.minimal }, observed);
    let Report { rules, flags, skipped, manifest } = draft(machine, &task)?;
    // A plugin's folder is replaced at its next update, and a command has no folder.
    let is_own = skill.plugin.is_none() && !skill.is_command();
    let file = if is_own { skill.root.join(SIDECAR) } else { skill.users_manifest(machine) };
    let mut text = manifest.clone();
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
    let report = json!({
        "skill": skill.name, "rules": rules, "flags": flags, "skipped": skipped,
        "manifest": manifest, "written": arguments.write.then_some(file),
    });
    setting.report(report, text);
    Ok(true)
}

fn refused_to(setting: &Setting, skill: &Skill) -> Result<Vec<(Grant, Option<Class>)>> {
    let entries = setting.store.whole_log()?.entries.into_iter();
    let refusals =
        entries.filter(|entry| entry.skill == skill.name).filter_map(|entry| match entry.event {
            Event::Denial { grant, class, .. } => Some((grant?, class)),
            Event::Request { host, port, decision: Decision::Deny, .. } => {
                Some((Denial::of_host(&host.parse().ok()?, port, "").grant?, None))
            }
            _ => None,
        });
    Ok(refusals.collect())
}

fn draft(machine: &Machine, task: &Task) -> Result<Report> {
    let (program, task) = (machine.install.join(PROGRAM), serde_json::to_vec(task)?);
    let mut drafter = Command::new(&program)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .map_err(|error| {
            anyhow!("cannot start {}: {error}; install SkillJail again", machine.show(&program))
        })?;
    // If it has stopped reading, its status says why.
    let _ = drafter.stdin.take().map(|mut input| input.write_all(&task));
    let Output { status, stdout, stderr } = drafter.wait_with_output()?;
    if !status.success() {
        let said = String::from_utf8_lossy(&stderr);
        match said.trim() {
            "" => bail!("inference stopped ({status}); write the skill's {SIDECAR} by hand"),
            said => bail!("{}", printable_whole(said)),
        }
    }
    serde_json::from_slice(&stdout).context("the draft cannot be read; install SkillJail again")
}
