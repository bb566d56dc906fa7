//! `check` and `compose`: what a skill would get, with nothing run and nothing stored.

use anyhow::Result;
use serde_json::json;
use skilljail_core::compose::{Action, Finding, Principal, Privilege, check_transition};
use skilljail_core::manifest::Manifest;
use skilljail_core::policy::{Policy, Scope, Violation};
use skilljail_core::skill::Skill;
use skilljail_core::text::listed;
use skilljail_store::approval::{Offer, indented};
use skilljail_store::effective::Permissions;
use skilljail_store::lock::ApprovalStatus;

use crate::context::CliContext;
use crate::risk_flags;

const MAX_FLAGS_SHOWN: usize = 5;

/// The policy in force for an approved skill, or else the one that approving it would give.
pub fn policy_of(cli: &CliContext, skill: &Skill) -> Result<(Offer, Policy)> {
    let workspace = cli.workspace()?;
    let mut offer = cli.store.offer(skill, &workspace)?;
    if let ApprovalStatus::Approved(lock) = &offer.standing {
        offer.lock = lock.clone();
    }
    let policy = permissions_of(cli, &offer)?.resolve(Scope::new(cli.host(), &workspace, skill))?;
    Ok((offer, policy))
}

/// The rules of the offer's lock, with the project's.
pub fn permissions_of(cli: &CliContext, offer: &Offer) -> Result<Permissions> {
    let workspace = cli.workspace()?;
    let (manifest, record) =
        (offer.lock.manifest_in(workspace.project()), cli.store.project_of(&workspace)?);
    Ok(cli.store.preview(&offer.skill, manifest, &workspace, &record))
}

pub fn check(cli: &CliContext, text: &str, strict: bool) -> Result<bool> {
    let skill = cli.skill(text)?;
    cli.ceiling_for(&skill)?;
    let (offer, policy) = policy_of(cli, &skill)?;
    let source = skill.manifest(cli.host())?.map(|written| written.file);
    let origin = source
        .as_ref()
        .map_or("It has no manifest, so it gets `uses: [workspace]`.".into(), |file| {
            format!("Its manifest, in {}, is valid.", cli.host().show(file))
        });
    let passes = !strict || policy.risk.over_broad.is_empty();
    let assessed = risk_flags::of_skills(cli, [&skill], None);
    let flags = risk_flags::in_words(&assessed, MAX_FLAGS_SHOWN);
    // A mistake in config.toml is reported with the risk flags, and says nothing about the manifest.
    let limits = cli.store.effective_limits(policy.limits);
    let lowered = limits.map(|limits| limits.lowered()).unwrap_or_default();
    let report = json!({
        "skill": skill.name, "state": offer.standing.name(), "ok": passes, "source": source,
        "manifest": offer.lock.manifest, "risk": policy.risk, "lowered_limits": lowered,
        "outside": offer.lock.outside, "users_manifest": skill.users_manifest(cli.host()),
        "risk_flags": risk_flags::to_json(&assessed[0].1),
    });
    let broad = indented("Over-broad (R4): ", &policy.risk.over_broad);
    cli.report(
        report,
        format!(
            "{}{}{broad}{flags}{origin} The skill is {}.",
            offer.summary(),
            indented("Note: ", &lowered),
            offer.standing.name()
        ),
    );
    Ok(passes)
}

pub fn compose(cli: &CliContext, texts: &[String], strict: bool) -> Result<bool> {
    let strict = strict || cli.store.config()?.strict;
    let (mut findings, mut flows, mut previous) = (Vec::new(), Vec::new(), None);
    for text in texts {
        let skill = cli.skill(text)?;
        let mut deny = |rule, message| {
            findings.push(Finding { rule, action: Action::Deny, message, key: String::new() })
        };
        let (offer, policy) = match policy_of(cli, &skill) {
            Ok(resolved) => resolved,
            Err(error) => {
                let Some(violation) = violation_of(cli, &skill) else { return Err(error) };
                deny(violation.id(), format!("{error:#}"));
                continue;
            }
        };
        if let ApprovalStatus::Changed(_, changes) = &offer.standing {
            deny(
                "R5",
                format!(
                    "{} has changed since it was approved: {}.",
                    skill.name,
                    listed(changes, 5)
                ),
            );
        }
        let extent =
            if offer.lock.trusted { Privilege::Trusted } else { Privilege::Jailed(policy.risk) };
        let party = Principal { id: skill.id, name: skill.name, extent };
        findings.extend(check_transition(previous.as_ref(), &party, &flows, strict));
        flows.extend(party.flows());
        previous = Some(party);
    }
    let passes = findings.iter().all(|finding| finding.action == Action::Ask);
    let line = |finding: &Finding| {
        format!(
            "{} {}: {}\n",
            finding.rule,
            if finding.action == Action::Ask { "asks" } else { "refuses" },
            finding.message
        )
    };
    let text: String = findings.iter().map(line).collect();
    cli.report(
        json!({"ok": passes, "findings": findings}),
        if text.is_empty() { "No rule objects to this order." } else { &text },
    );
    Ok(passes)
}

/// The composition rule that the skill's manifest breaks by itself, or with the user's grants.
fn violation_of(cli: &CliContext, skill: &Skill) -> Option<Violation> {
    let workspace = cli.workspace().ok()?;
    let written = skill.manifest(cli.host()).ok()?;
    let written = written.map_or_else(Manifest::workspace_only, |it| it.manifest);
    let granted = cli.store.lock(skill).ok()?.map(|lock| lock.manifest_in(workspace.project()));
    let scope = Scope::new(cli.host(), &workspace, skill);
    [written].into_iter().chain(granted).find_map(|it| Policy::violation(&it, scope))
}
