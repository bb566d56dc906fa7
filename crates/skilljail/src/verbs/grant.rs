//! `grant`: one more rule for an approved skill, kept in its lock across updates.

use anyhow::{Result, bail};
use serde_json::json;
use skilljail_core::classes::REGISTRY;
use skilljail_core::manifest::{Declaration, Grant, GrantKind, Manifest};
use skilljail_core::policy::{Policy, Risk, Scope};
use skilljail_core::text::{listed, shell_word};
use skilljail_store::approval::{abilities, indented};
use skilljail_store::audit::Event;
use skilljail_store::lock::UserGrant;

use crate::arguments::GrantArgs;
use crate::context::CliContext;

pub fn grant(cli: &CliContext, arguments: &GrantArgs) -> Result<bool> {
    let (workspace, grant) = (cli.workspace()?, cli.grant(arguments.kind, &arguments.value)?);
    let why = arguments.why.as_deref().map(str::trim).filter(|why| !why.is_empty());
    let (mut changed, mut parts, mut notes) = (Vec::new(), Vec::new(), Vec::new());
    for skill in cli.skills(&arguments.skill)? {
        let Some(mut lock) = cli.store.lock(&skill)? else { continue };
        let scope = Scope::new(cli.host(), &workspace, &skill);
        let risk = risk_of(&grant, &lock.manifest_in(workspace.project()), scope)?;
        let mut declare = Vec::new();
        // A preset declares its own classes, and is shown in full.
        let is_preset = grant.kind == GrantKind::Use;
        if is_preset {
            let alone = Manifest { uses: vec![grant.value.as_str().into()], ..Manifest::default() };
            parts = abilities(&alone, &risk).split_off(1);
        }
        for (class, _) in risk.classes.into_iter().filter(|_| !is_preset) {
            let Some(why) = why else {
                bail!(
                    "{} is in the sensitive class {class} ({}); say why with --why TEXT",
                    shell_word(&grant.value),
                    class.spec().about
                )
            };
            declare.push(Declaration { class, why: why.into() });
        }
        let granted = UserGrant {
            grant: grant.clone(),
            here: arguments.here.then(|| workspace.project().to_path_buf()),
            declare,
        };
        lock.grants.retain(|other| (&other.grant, &other.here) != (&granted.grant, &granted.here));
        lock.grants.push(granted);
        // A rule that is fine alone can clash with another (R3), and must not leave the skill unusable.
        Policy::resolve_approved(&lock.manifest_in(workspace.project()), scope)?;
        notes = risk
            .over_broad
            .into_iter()
            .map(|broad| format!("this is very wide access: {broad} (R4)"))
            .chain(risk.notes)
            .collect();
        changed.push((skill, lock));
    }
    if changed.is_empty() {
        eprintln!(
            "skilljail: {0} is not approved; run `skilljail approve {0}` first",
            shell_word(&arguments.skill)
        );
        return Ok(false);
    }

    let names: Vec<_> = changed.iter().map(|(skill, _)| &skill.name).collect();
    let place = if arguments.here { "in this project" } else { "in every project" };
    let summary = |verb| {
        format!(
            "{} {verb} {}, {place}.\n{}{}",
            listed(&names, 4),
            grant.describe(),
            indented("  - ", &parts),
            indented("Note: ", &notes)
        )
    };
    if !cli.confirm(arguments.yes, &summary("would be able to"), "Grant it?")? {
        return Ok(false);
    }
    for (skill, lock) in &changed {
        cli.store
            .audit(cli.session_id())
            .with_skill_hash(&lock.tree_sha256)
            .record(&skill.name, Event::Grant { grant: grant.clone(), lasting: true })?;
        cli.store.save_lock(skill, lock)?;
    }
    cli.report(
        json!({"skills": names, "grant": grant, "here": arguments.here}),
        summary("may now"),
    );
    Ok(true)
}

/// The risk that `grant` adds. It is resolved alone, with every class declared, to see which it opens.
fn risk_of(grant: &Grant, beside: &Manifest, scope: Scope) -> Result<Risk> {
    let with_grant = |mut manifest: Manifest| {
        manifest.add(grant);
        Policy::resolve_approved(&manifest, scope).map(|policy| policy.risk)
    };
    // Whether a secret or a variable takes effect depends on the other rules, and they open no class.
    if matches!(grant.kind, GrantKind::Secret | GrantKind::Env) {
        let (known, mut notes) = (
            Policy::resolve_approved(beside, scope)?.risk.notes,
            with_grant(beside.clone())?.notes,
        );
        notes.retain(|note| !known.contains(note));
        return Ok(Risk { notes, ..Risk::default() });
    }
    let declare =
        REGISTRY.iter().map(|spec| Declaration { class: spec.class, why: String::new() }).collect();
    Ok(with_grant(Manifest { declare, ..Manifest::default() })?)
}
