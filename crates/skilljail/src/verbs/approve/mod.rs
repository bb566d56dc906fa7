//! `approve` and `revoke`.

mod batch;
mod import;

use anyhow::Result;
use serde_json::json;
use skilljail_core::skill::Skill;
use skilljail_core::text::{listed, shell_word};
use skilljail_store::approval::{Export, Offer, indented};
use skilljail_store::lock::ApprovalStatus;

use crate::arguments::ApproveArgs;
use crate::context::CliContext;
use batch::Batch;

pub fn approve(cli: &CliContext, arguments: &ApproveArgs) -> Result<bool> {
    let skills =
        arguments.skill.as_deref().map_or_else(|| Ok(cli.installed()), |text| cli.skills(text))?;
    if arguments.export {
        return export(cli, &skills);
    }
    let is_named = arguments.skill.as_ref().is_some_and(|text| !text.ends_with(":*"));
    // Two marketplaces can each have a plugin of one name. `PLUGIN:*` means the one that is loaded.
    let (skills, of_other_plugins): (Vec<_>, Vec<_>) = skills.iter().cloned().partition(|skill| {
        is_named || arguments.skill.is_none() || skill.shares_plugin_with(&skills[0])
    });
    let mut batch = match &arguments.from {
        Some(file) => import::batch(cli, &skills, file, is_named, arguments.trust)?,
        None if is_named => Batch {
            offers: vec![cli.store.offer(&skills[0], &cli.workspace()?)?],
            skipped: Vec::new(),
        },
        None => in_bulk(cli, &skills, arguments.trust)?,
    };
    batch.skipped.extend(of_other_plugins.iter().map(|skill| {
        format!(
            "{}: it is another plugin's, so approve it by its path, {}",
            skill.name,
            cli.host().show(&skill.root)
        )
    }));
    batch.offers.iter_mut().for_each(|offer| offer.lock.trusted |= arguments.trust);

    let summary: String = batch.offers.iter().map(Offer::summary).collect();
    if !batch.offers.is_empty() && !cli.confirm(arguments.yes, &summary, "Approve?")? {
        return Ok(false);
    }
    for offer in &batch.offers {
        cli.store.approve(cli.session_id(), &offer.skill, &offer.lock)?;
    }
    let names: Vec<_> = batch.offers.iter().map(|offer| &offer.skill.name).collect();
    let outcome = if names.is_empty() {
        "Nothing to approve.".into()
    } else {
        format!("Approved: {}.", listed(&names, 20))
    };
    let shown = if arguments.yes { &*summary } else { "" };
    cli.report(
        json!({"approved": names, "skipped": batch.skipped}),
        format!("{shown}{}{outcome}", indented("Skipped ", &batch.skipped)),
    );
    Ok(batch.skipped.is_empty())
}

/// Offers each skill that needs no approval by name. With `again`, approved ones are offered too.
fn in_bulk(cli: &CliContext, skills: &[Skill], again: bool) -> Result<Batch> {
    let (workspace, mut batch) = (cli.workspace()?, Batch::default());
    for skill in skills {
        match cli.store.offer(skill, &workspace) {
            Ok(Offer { standing: ApprovalStatus::Approved(_), .. }) if !again => {}
            Ok(offer) if offer.needs_explicit_approval() => batch
                .skipped
                .push(format!("{}: it needs sensitive access, so approve it by name", skill.name)),
            Ok(offer) if offer.is_over_broad() => batch.skipped.push(format!(
                "{}: it is over-broad ({}), so approve it by name",
                skill.name,
                listed(&offer.lock.risk_summary.over_broad, 3)
            )),
            Ok(offer) => batch.offers.push(offer),
            Err(error) => batch.skipped.push(format!("{}: {error}", skill.name)),
        }
    }
    Ok(batch)
}

fn export(cli: &CliContext, skills: &[Skill]) -> Result<bool> {
    let mut approvals = Vec::new();
    for skill in skills {
        if let Some(mut lock) = cli.store.lock(skill)? {
            // A `--here` grant and a path as an id name this machine's directories, and are not portable.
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

pub fn revoke(cli: &CliContext, text: &str) -> Result<bool> {
    let mut revoked = Vec::new();
    for skill in cli.skills(text)? {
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
