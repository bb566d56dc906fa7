//! `infer`: a draft manifest from a skill's files, and from what its jailed runs were refused.

use std::fs::File;
use std::io::Write;

use anyhow::{Context, Result, ensure};
use serde_json::json;
use skilljail_core::manifest::SIDECAR;
use skilljail_infer::Options;
use skilljail_store::audit::{Decision, Event};

use crate::arguments::Infer;
use crate::setting::Setting;

pub fn infer(setting: &Setting, arguments: &Infer) -> Result<bool> {
    let (machine, skill) = (setting.machine(), setting.skill(&arguments.skill)?);
    let mut draft = skilljail_infer::infer(&skill, Options { minimal: arguments.minimal })?;
    if arguments.learn {
        for entry in
            setting.store.whole_log()?.entries.into_iter().filter(|entry| entry.skill == skill.name)
        {
            match entry.event {
                Event::Denial { grant: Some(grant), class, .. } => draft.add_observed(grant, class),
                Event::Request { host, port, decision: Decision::Deny, .. } => {
                    let denial = host
                        .parse()
                        .ok()
                        .map(|host| skilljail_core::denial::Denial::of_host(&host, port, ""));
                    denial
                        .and_then(|denial| denial.grant)
                        .into_iter()
                        .for_each(|grant| draft.add_observed(grant, None));
                }
                _ => {}
            }
        }
    }
    let manifest = draft.manifest();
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
        "skill": skill.name, "rules": draft.rules, "flags": draft.flags, "skipped": draft.skipped,
        "manifest": manifest, "written": arguments.write.then_some(file),
    });
    setting.report(report, text);
    Ok(true)
}
