//! `revoke`: withdraws an approval, a project's profile, or one grant. Running jails follow at once.

use anyhow::Result;
use serde_json::json;
use skilljail_core::manifest::{Grant, GrantKind};
use skilljail_core::net::HostRule;
use skilljail_core::profile;
use skilljail_core::skill::{PROJECT_JAIL, Skill};
use skilljail_core::text::{listed, shell_word};
use skilljail_store::audit::Event;
use skilljail_store::project::{Holder, ProfileSource};

use crate::context::CliContext;

pub fn revoke(cli: &CliContext, text: &str, rule: Option<(GrantKind, String)>) -> Result<bool> {
    let is_done = match (if text == PROJECT_JAIL { "*" } else { text }, rule) {
        ("*", None) => whole_profile(cli),
        (text, None) => approvals(cli, text),
        (text, Some((kind, value))) => one_grant(cli, text, kind, &value),
    };
    cli.review_jails();
    // A copy must lose the code that is no longer approved.
    cli.store.follow_plugins(cli.client())?;
    is_done
}

/// The holder that `PLUGIN:*` names.
fn plugin_of(text: &str, skills: &[Skill]) -> Option<Holder> {
    skills.first().and_then(Holder::plugin).filter(|_| text.ends_with(":*"))
}

fn approvals(cli: &CliContext, text: &str) -> Result<bool> {
    let (skills, mut revoked) = (cli.skills_and_code(text)?, Vec::new());
    if let Some(plugin) = plugin_of(text, &skills) {
        cli.store.withdraw(&plugin, None, None)?;
    }
    for skill in skills {
        revoked.extend(cli.store.revoke(cli.session_id(), &skill)?.then_some(skill.name));
    }
    let outcome = if revoked.is_empty() {
        format!("{} was not approved.", shell_word(text))
    } else {
        format!("Revoked: {}.", listed(&revoked, 20))
    };
    cli.report(json!({"revoked": revoked}), outcome);
    Ok(!revoked.is_empty())
}

fn whole_profile(cli: &CliContext) -> Result<bool> {
    let (root, project) = (cli.workspace()?.repository().root.clone(), Holder::project());
    let had_any = cli.store.update_project(&root, |record| {
        record.of_other_checkouts.clear();
        record.profile.take().is_some()
    })? | cli.store.withdraw(&project, None, Some(&root))?;
    if had_any {
        cli.store.audit(cli.session_id()).record(&project.name, Event::Revocation)?;
    }
    let text = if had_any {
        "Revoked: this project's profile."
    } else {
        "This project has no approved profile."
    };
    cli.report(json!({"revoked": Vec::from_iter(had_any.then_some("*"))}), text);
    Ok(had_any)
}

fn one_grant(cli: &CliContext, text: &str, kind: GrantKind, value: &str) -> Result<bool> {
    let workspace = cli.workspace()?;
    let top = if text == "*" { &workspace.repository().checkout } else { workspace.project() };
    let grant = cli.grant(kind, value, top)?;
    let holders =
        if text == "*" { from_profile(cli, &grant)? } else { from_skills(cli, text, &grant)? };
    let outcome = if holders.is_empty() {
        format!("{} has no grant `{grant}`. {}", shell_word(text), where_else(cli, text, &grant)?)
    } else {
        let command = format!("skilljail revoke {} {grant}", shell_word(text));
        cli.store.audit(cli.session_id()).record(text, Event::Start { command, trusted: false })?;
        format!("Revoked `{grant}` from {}.", listed(&holders, 4))
    };
    cli.report(json!({"revoked": holders, "grant": grant}), outcome);
    Ok(!holders.is_empty())
}

/// A rule of the team's file stays, since the approval is of that file as it is.
fn from_profile(cli: &CliContext, grant: &Grant) -> Result<Vec<String>> {
    let (root, project) = (cli.workspace()?.repository().root.clone(), Holder::project());
    let was_drafted = cli.store.update_project(&root, |record| {
        let draft = record.profile.as_mut().filter(|it| it.source == ProfileSource::Draft);
        draft.is_some_and(|draft| draft.manifest.remove(grant))
    })?;
    let was_granted = cli.store.withdraw(&project, Some(grant), Some(&root))?;
    Ok(Vec::from_iter((was_drafted || was_granted).then_some(project.name)))
}

fn from_skills(cli: &CliContext, text: &str, grant: &Grant) -> Result<Vec<String>> {
    let (skills, mut holders) = (cli.skills_and_code(text)?, Vec::new());
    if let Some(plugin) = plugin_of(text, &skills)
        && cli.store.withdraw(&plugin, Some(grant), None)?
    {
        holders.push(plugin.name);
    }
    for skill in skills {
        let mut had_it = cli.store.withdraw(&Holder::skill(&skill), Some(grant), None)?;
        if let Some(mut lock) = cli.store.lock(&skill)?
            && lock.grants.extract_if(.., |granted| is_same(&granted.grant, grant)).count() > 0
        {
            cli.store.save_lock(&skill, &lock)?;
            had_it = true;
        }
        holders.extend(had_it.then_some(skill.name));
    }
    Ok(holders)
}

/// A lock may have a host as it was typed, in any letter case.
fn is_same(a: &Grant, b: &Grant) -> bool {
    let host = |it: &Grant| it.value.parse::<HostRule>().ok().filter(|_| it.kind == GrantKind::Net);
    a == b || host(a).is_some_and(|rule| Some(rule) == host(b))
}

/// Where else the rule may come from, and how to withdraw it there.
fn where_else(cli: &CliContext, text: &str, grant: &Grant) -> Result<String> {
    let record = cli.store.project_of(&cli.workspace()?)?;
    let approved = record.profile.filter(|it| it.manifest.grants().contains(grant));
    let holder = record.grants.iter().find(|it| it.grant == *grant).map(|it| &*it.holder.name);
    let command = cli.host().command_name();
    Ok(match (approved.map(|it| it.source), holder) {
        (Some(ProfileSource::File { .. }), _) => {
            format!("It is in {}: remove it there, and approve that again.", profile::FILE)
        }
        (Some(ProfileSource::Draft), _) => {
            format!("The project has it: {command} revoke '*' {grant}")
        }
        (None, Some(holder)) => {
            format!("{holder} has it: {command} revoke {} {grant}", shell_word(holder))
        }
        (None, None) if text == "*" => format!("`{command} project` lists the rules."),
        (None, None) => {
            format!(
                "`{command} check` lists a skill's rules; those of its manifest go with its approval."
            )
        }
    })
}
