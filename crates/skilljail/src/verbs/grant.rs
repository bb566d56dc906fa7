//! `grant`: one more lasting rule, in an approved skill's lock or in the project's profile.

use anyhow::{Result, bail, ensure};
use serde_json::json;
use skilljail_core::ceiling::{Ceiling, Forbidden};
use skilljail_core::classes::REGISTRY;
use skilljail_core::manifest::{Declaration, Grant, GrantKind, Manifest};
use skilljail_core::policy::{Additions, Policy, Risk, Scope};
use skilljail_core::profile;
use skilljail_core::skill::PROJECT_JAIL;
use skilljail_core::text::{listed, shell_word};
use skilljail_store::approval::{abilities, indented, notes_on_added_rules};
use skilljail_store::audit::Event;
use skilljail_store::lock::UserGrant;
use skilljail_store::project::{Holder, ProjectGrant};

use crate::arguments::GrantArgs;
use crate::context::CliContext;

/// What a suggested command, or the help, has in the place of the user's own words.
const PLACEHOLDERS: [&str; 2] = ["REASON", "TEXT"];

/// What the user must see of a grant, and the classes that it opens.
#[derive(Default)]
struct Assessment {
    declare: Vec<Declaration>,
    details: String,
    is_sensitive: bool,
}

pub fn grant(cli: &CliContext, arguments: &GrantArgs) -> Result<bool> {
    let why = arguments.why.as_deref().map(str::trim).filter(|why| !why.is_empty());
    ensure!(
        !why.is_some_and(|why| PLACEHOLDERS.iter().any(|it| it.eq_ignore_ascii_case(why))),
        "--why needs your own reason in place of that word, such as --why \"it deploys the site\""
    );
    if ["*", PROJECT_JAIL].contains(&&*arguments.skill) {
        to_project(cli, arguments, why)
    } else {
        to_skills(cli, arguments, why)
    }
}

fn to_project(cli: &CliContext, arguments: &GrantArgs, why: Option<&str>) -> Result<bool> {
    let (workspace, skill) = (cli.workspace()?, profile::any_skill(cli.host()));
    let (repository, scope) = (workspace.repository(), Scope::new(cli.host(), &workspace, &skill));
    let grant = cli.grant(arguments.kind, &arguments.value, &repository.checkout)?;
    let mut record = cli.store.project_of(&workspace)?;
    let beside = cli.store.preview(&skill, Manifest::workspace_only(), &workspace, &record);
    let mut alone = Additions::default();
    alone.rules.add(&grant);
    let anchored = profile::anchor(alone, cli.host(), &workspace).rules.grants().pop();
    let Assessment { declare, details, .. } =
        assess(anchored.as_ref().unwrap_or(&grant), beside.manifest(), scope, why)?;
    let granted =
        ProjectGrant { holder: Holder::project(), grant: grant.clone(), declare, is_typed: true };
    record.add(granted.clone());
    // A rule that is fine alone can clash with another (R3), and must not leave every skill unusable.
    cli.store.preview(&skill, Manifest::workspace_only(), &workspace, &record).resolve(scope)?;
    let (what, root) = (profile::describe(&grant), cli.host().show(&repository.root));
    let summary = |verb| {
        format!("Each skill that may change this project ({root}) {verb} {what}.\n{details}")
    };
    if !cli.confirm(arguments.yes, &summary("would be able to"), "Grant it?")? {
        return Ok(false);
    }
    cli.store.grant_in_project(cli.session_id(), &repository.root, granted)?;
    cli.review_jails();
    cli.report(json!({"skills": ["*"], "grant": grant, "here": true}), summary("may now"));
    Ok(true)
}

fn to_skills(cli: &CliContext, arguments: &GrantArgs, why: Option<&str>) -> Result<bool> {
    let workspace = cli.workspace()?;
    let grant = cli.grant(arguments.kind, &arguments.value, workspace.project())?;
    let (mut changed, mut details, mut is_sensitive) = (Vec::new(), String::new(), false);
    for skill in cli.skills_and_code(&arguments.skill)? {
        let Some(mut lock) = cli.store.lock(&skill)? else { continue };
        let scope = Scope::new(cli.host(), &workspace, &skill);
        let own = lock.manifest_in(workspace.project());
        let beside = cli.store.preview(&skill, own, &workspace, &cli.store.project_of(&workspace)?);
        let assessment = assess(&grant, beside.manifest(), scope, why)?;
        let here = arguments.here.then(|| workspace.project().to_path_buf());
        let granted = UserGrant { grant: grant.clone(), here, declare: assessment.declare };
        lock.grants.retain(|other| (&other.grant, &other.here) != (&granted.grant, &granted.here));
        lock.grants.push(granted);
        // A rule that is fine alone can clash with another (R3), and must not leave the skill unusable.
        Policy::resolve_approved(&lock.manifest_in(workspace.project()), scope)?;
        details = assessment.details;
        is_sensitive |= assessment.is_sensitive;
        changed.push((skill, lock));
    }
    if changed.is_empty() {
        eprintln!(
            "skilljail: {0} is not approved; run `{1} approve {0}` first",
            shell_word(&arguments.skill),
            cli.host().command_name()
        );
        return Ok(false);
    }
    let names: Vec<_> = changed.iter().map(|(skill, _)| &skill.name).collect();
    let place = if arguments.here { "in this project" } else { "in every project" };
    let summary =
        |verb| format!("{} {verb} {}, {place}.\n{details}", listed(&names, 4), grant.describe());
    if !cli.confirm(arguments.yes, &summary("would be able to"), "Grant it?")? {
        return Ok(false);
    }
    for (skill, lock) in &changed {
        // A lock's `here` is one directory. The project's record carries an ordinary rule to its
        // other folders and worktrees, unless `$WORKSPACE` would make it mean another file there.
        if arguments.here && !is_sensitive && !grant.value.starts_with("$WORKSPACE") {
            let (holder, grant) = (Holder::skill(skill), grant.clone());
            let granted = ProjectGrant { holder, grant, declare: Vec::new(), is_typed: true };
            cli.store.update_project(&workspace.repository().root, |it| it.add(granted))?;
        }
        cli.store
            .audit(cli.session_id())
            .with_skill_hash(&lock.tree_sha256)
            .record(&skill.name, Event::Grant { grant: grant.clone(), lasting: true })?;
        cli.store.save_lock(skill, lock)?;
    }
    cli.review_jails();
    cli.report(
        json!({"skills": names, "grant": grant, "here": arguments.here}),
        summary("may now"),
    );
    Ok(true)
}

fn assess(grant: &Grant, beside: &Manifest, scope: Scope, why: Option<&str>) -> Result<Assessment> {
    let (risk, mut assessment) = (risk_of(grant, beside, scope)?, Assessment::default());
    let ceiling = Ceiling::load()?;
    let barred = risk.classes.iter().find(|(class, _)| !ceiling.allows_class(*class));
    if let Some((class, _)) = barred {
        bail!(Forbidden(format!("`{grant}`, which opens the class {class},")));
    }
    ensure!(!ceiling.forbids(grant), Forbidden(format!("`{grant}`")));

    assessment.is_sensitive = risk.needs_typed_approval();
    if grant.kind == GrantKind::Use {
        // A preset declares its own classes, and is shown in full.
        let alone = Manifest { uses: vec![grant.value.as_str().into()], ..Manifest::default() };
        assessment.details = indented("  - ", &abilities(&alone, &risk).split_off(1));
    } else {
        for &(class, _) in &risk.classes {
            let Some(why) = why else {
                bail!(
                    "{} is in the sensitive class {class} ({}); say why with --why TEXT",
                    shell_word(&grant.value),
                    class.spec().about
                )
            };
            assessment.declare.push(Declaration { class, why: why.into() });
        }
    }
    assessment.details += &notes_on_added_rules(&risk, &ceiling);
    Ok(assessment)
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
