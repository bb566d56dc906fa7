//! `approve` and `revoke`.

use std::path::Path;

use anyhow::{Context, Result};
use serde_json::json;
use skilljail_core::policy::{Policy, Scope};
use skilljail_core::skill::Skill;
use skilljail_core::text::{listed, printable, word};
use skilljail_store::approval::{Export, Offer, indented};
use skilljail_store::lock::{Lock, Standing};

use crate::arguments::Approve;
use crate::setting::Setting;

/// What is to be approved, and what is not, each with the reason.
#[derive(Default)]
struct Batch {
    offers: Vec<Offer>,
    skipped: Vec<String>,
}

pub fn approve(setting: &Setting, arguments: &Approve) -> Result<bool> {
    let skills = arguments
        .skill
        .as_deref()
        .map_or_else(|| Ok(setting.installed()), |text| setting.skills(text))?;
    if arguments.export {
        return export(setting, &skills);
    }
    let is_named = arguments.skill.as_ref().is_some_and(|text| !text.ends_with(":*"));
    let mut batch = match &arguments.from {
        Some(file) => imported(setting, &skills, file)?,
        None if is_named => Batch {
            offers: vec![setting.store.offer(&skills[0], &setting.workspace()?)?],
            skipped: Vec::new(),
        },
        None => in_bulk(setting, &skills, arguments.trust)?,
    };
    batch.offers.iter_mut().for_each(|offer| offer.lock.trusted |= arguments.trust);

    let summary: String = batch.offers.iter().map(Offer::summary).collect();
    if !batch.offers.is_empty() && !setting.confirm(arguments.yes, &summary, "Approve?")? {
        return Ok(false);
    }
    for offer in &batch.offers {
        setting.store.approve(setting.session_id(), &offer.skill, &offer.lock)?;
    }
    let names: Vec<_> = batch.offers.iter().map(|offer| &offer.skill.name).collect();
    let outcome = if names.is_empty() {
        "Nothing to approve.".into()
    } else {
        format!("Approved: {}.", listed(&names, 20))
    };
    let shown = if arguments.yes { &*summary } else { "" };
    setting.report(
        json!({"approved": names, "skipped": batch.skipped}),
        format!("{shown}{}{outcome}", indented("Skipped ", &batch.skipped)),
    );
    Ok(batch.skipped.is_empty())
}

fn in_bulk(setting: &Setting, skills: &[Skill], again: bool) -> Result<Batch> {
    let (workspace, mut batch) = (setting.workspace()?, Batch::default());
    for skill in skills {
        match setting.store.offer(skill, &workspace) {
            Ok(Offer { standing: Standing::Approved(_), .. }) if !again => {}
            Ok(offer) if offer.needs_naming() => batch
                .skipped
                .push(format!("{}: it needs sensitive access, so approve it by name", skill.name)),
            Ok(offer) => batch.offers.push(offer),
            Err(error) => batch.skipped.push(format!("{}: {error}", skill.name)),
        }
    }
    Ok(batch)
}

fn export(setting: &Setting, skills: &[Skill]) -> Result<bool> {
    let mut approvals = Vec::new();
    for skill in skills {
        if let Some(mut lock) = setting.store.lock(skill)? {
            // What names this machine's folders means nothing on another.
            lock.grants.retain(|granted| granted.here.is_none());
            if lock.id.starts_with('/') {
                lock.id.clone_from(&lock.name);
            }
            approvals.push(lock);
        }
    }
    print!("{}", Export { approvals }.to_json());
    Ok(true)
}

/// An exported approval holds for the skill here that has the very same files.
fn imported(setting: &Setting, skills: &[Skill], file: &Path) -> Result<Batch> {
    let (workspace, mut batch) = (setting.workspace()?, Batch::default());
    for carried in Export::load(&setting.cwd.join(file))?.approvals {
        let Some(skill) = skills
            .iter()
            .find(|skill| skill.id == carried.id)
            .or_else(|| skills.iter().find(|skill| skill.name == carried.name))
        else {
            continue;
        };
        let mut offer = setting.store.offer(skill, &workspace)?;
        let changes = offer.lock.files.changes_since(&carried.files);
        if !changes.is_empty() {
            batch.skipped.push(format!(
                "{}: its files differ from the approved ones: {}",
                skill.name,
                listed(changes, 5)
            ));
            continue;
        }
        // The summary that a person sees is worked out here, and not taken from the file.
        let Lock { manifest, trusted, grants, .. } = carried;
        let resolved = Policy::resolve(&manifest, Scope::new(setting.machine(), &workspace, skill));
        let risk_summary = resolved
            .with_context(|| {
                format!("the approval of {} in {}", skill.name, printable(file.display()))
            })?
            .risk;
        offer.lock = Lock {
            manifest_sha256: skilljail_store::approval::hash(&manifest),
            manifest,
            risk_summary,
            trusted,
            grants,
            ..offer.lock
        };
        batch.offers.push(offer);
    }
    Ok(batch)
}

pub fn revoke(setting: &Setting, text: &str) -> Result<bool> {
    let mut revoked = Vec::new();
    for skill in setting.skills(text)? {
        revoked.extend(setting.store.revoke(setting.session_id(), &skill)?.then_some(skill.name));
    }
    let outcome = if revoked.is_empty() {
        format!("{} was not approved.", word(text))
    } else {
        format!("Revoked: {}.", listed(&revoked, 20))
    };
    setting.report(json!({"revoked": revoked}), outcome);
    Ok(!revoked.is_empty())
}
