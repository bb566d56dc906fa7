//! `approve --from`: takes approvals from an export.
//!
//! An export is often kept in a project, where a skill can edit it. So it can bring only ordinary
//! reach. Trust, secrets and sensitive or over-broad access still need a command that names them.

use std::path::Path;

use anyhow::{Context, Result};
use skilljail_core::manifest::Manifest;
use skilljail_core::policy::{Policy, Risk, Scope};
use skilljail_core::skill::Skill;
use skilljail_core::text::{listed, printable, shell_word};
use skilljail_store::approval::{Export, hash};
use skilljail_store::lock::{ApprovalStatus, Lock, UserGrant};

use super::batch::Batch;
use crate::context::CliContext;

fn is_sensitive(manifest: &Manifest, risk: &Risk) -> bool {
    risk.needs_typed_approval() || !risk.over_broad.is_empty() || !manifest.declare.is_empty()
}

/// An exported approval holds for the skill here that has the very same files.
///
/// `is_named` when the user typed the skill's name, and `trusts` when they typed `--trust`.
pub fn batch(
    cli: &CliContext,
    skills: &[Skill],
    file: &Path,
    is_named: bool,
    trusts: bool,
) -> Result<Batch> {
    let (workspace, mut batch) = (cli.workspace()?, Batch::default());
    for exported in Export::load(&cli.cwd.join(file))?.approvals {
        let by_id = skills.iter().find(|skill| skill.id == exported.id);
        let Some(skill) = by_id.or_else(|| skills.iter().find(|skill| skill.name == exported.name))
        else {
            continue;
        };
        let (name, mut offer) = (shell_word(&skill.name), cli.store.offer(skill, &workspace)?);
        let mut skip = |reason: String| batch.skipped.push(format!("{}: {reason}", skill.name));
        let changes = offer.lock.files.diff(&exported.files);
        if !changes.is_empty() {
            skip(format!("its files differ from the approved ones: {}", listed(changes, 5)));
            continue;
        }
        // The summary that a person sees is computed here, and never taken from the export.
        let risk_of = |manifest: &Manifest| {
            Policy::resolve(manifest, Scope::new(cli.host(), &workspace, skill))
                .map(|policy| policy.risk)
                .with_context(|| {
                    format!("the approval of {} in {}", skill.name, printable(file.display()))
                })
        };
        let Lock { manifest, trusted, grants, .. } = exported;
        let mut risk_summary = risk_of(&manifest)?;
        let approved = match &offer.standing {
            ApprovalStatus::Approved(lock) => Some(lock.clone()),
            _ => None,
        };
        // Naming a skill accepts what its own files ask for, and not what the export says instead.
        let is_typed =
            approved.as_ref().is_some_and(|lock| hash(&lock.manifest) == hash(&manifest))
                || (is_named && hash(&offer.lock.manifest) == hash(&manifest));
        let needs_typing = is_sensitive(&manifest, &risk_summary)
            || (!is_named && approved.is_none() && offer.needs_explicit_approval());
        if needs_typing && !is_typed {
            skip(format!(
                "it needs sensitive or over-broad access; see it with `skilljail approve {name}`"
            ));
            continue;
        }

        let mut kept = Vec::new();
        for granted in grants {
            let UserGrant { grant, declare, .. } = &granted;
            let mut alone = Manifest { declare: declare.clone(), ..Manifest::default() };
            alone.add(grant);
            let is_ordinary = !grant.is_secret()
                && risk_of(&alone).is_ok_and(|risk| !is_sensitive(&alone, &risk));
            if is_ordinary || offer.lock.grants.contains(&granted) {
                kept.push(granted);
            } else {
                let why = if declare.is_empty() { "" } else { " --why REASON" };
                skip(format!(
                    "only one grant, which must be typed: `skilljail grant {name} {grant}{why}`"
                ));
            }
        }
        let was_trusted = approved.is_some_and(|lock| lock.trusted);
        if trusted && !was_trusted && !trusts {
            skip(format!(
                "only its trust, so it stays jailed; that must be typed: `skilljail approve {name} --trust`"
            ));
        }
        for note in &offer.lock.risk_summary.notes {
            if !risk_summary.notes.contains(note) {
                risk_summary.notes.push(note.clone());
            }
        }
        offer.lock = Lock {
            manifest_sha256: hash(&manifest),
            manifest,
            risk_summary,
            trusted: trusted && was_trusted,
            grants: kept,
            ..offer.lock
        };
        batch.offers.push(offer);
    }
    Ok(batch)
}
