//! `approve`: shows what skills ask for, and saves their locks on a yes. Also `approve --export`.

mod batch;
mod import;

use anyhow::{Result, bail, ensure};
use serde_json::json;
use skilljail_core::ceiling::{Ceiling, Forbidden};
use skilljail_core::skill::Skill;
use skilljail_core::text::{listed, shell_word};
use skilljail_store::approval::{Export, Offer, indented};
use skilljail_store::lock::ApprovalStatus;
use skilljail_store::project::Holder;

use crate::arguments::ApproveArgs;
use crate::context::CliContext;
use crate::risk_flags;
use batch::Batch;

pub fn approve(cli: &CliContext, arguments: &ApproveArgs) -> Result<bool> {
    if arguments.export {
        let named: Result<Vec<_>> = arguments.skill.iter().map(|text| cli.skills(text)).collect();
        return export(
            cli,
            &if arguments.skill.is_empty() { cli.installed() } else { named?.concat() },
        );
    }

    if !Ceiling::load()?.allows_unjailed() && arguments.is_unjailed() {
        bail!(Forbidden("a skill with no jail".into()));
    }
    let (mut is_done, mut texts) = (true, Vec::new());
    for text in &arguments.skill {
        let plugin = installed_plugin(cli, arguments, text)?;
        if let Some(plugin) = &plugin {
            is_done &= super::setup::approve_plugin(cli, plugin, arguments.trust, arguments.yes)?;
        }
        // `PLUGIN:*` with --trust also means its skills, if it has any.
        let has_skills = || text.ends_with(":*") && cli.skills(text).is_ok();
        texts.extend((plugin.is_none() || has_skills()).then_some(text));
    }
    if texts.is_empty() && !arguments.skill.is_empty() {
        return Ok(is_done);
    }
    Ok(approve_skills(cli, arguments, texts)? && is_done)
}

/// The installed plugin whose code `text` means. Such code is approved by making a copy of it.
fn installed_plugin(
    cli: &CliContext,
    arguments: &ApproveArgs,
    text: &str,
) -> Result<Option<String>> {
    let is_set_up = cli.store.setup()?.is_some();
    if let Some(plugin) = text.strip_suffix(":*") {
        let is_meant =
            arguments.trust && arguments.from.is_none() && cli.code_of_pattern(text).is_some();
        return Ok(is_meant.then(|| plugin.into()));
    }
    let Some(code) = cli.skill(text).ok().filter(|it| it.is_code()) else { return Ok(None) };
    ensure!(
        !arguments.own && arguments.from.is_none(),
        "a plugin's code takes neither --own nor --from"
    );
    ensure!(
        is_set_up,
        "a plugin's code has no jail yet; run `{} setup` first",
        cli.host().command_name()
    );
    let name = code.name.split(':').next().unwrap_or_default();
    let is_installed = !code.has_path_id()
        || cli.catalog().originals().iter().any(|it| it.plugin.root == code.root);
    Ok(is_installed.then(|| name.into()))
}

fn approve_skills(cli: &CliContext, arguments: &ApproveArgs, texts: Vec<&String>) -> Result<bool> {
    let mut batch = Batch::default();
    if arguments.skill.is_empty() {
        batch = batch_of(cli, arguments, None, &[])?;
    }
    // Named skills come first, so that `PLUGIN:*` does not report them as skipped.
    let (patterns, names): (Vec<_>, Vec<_>) = texts.into_iter().partition(|it| it.ends_with(":*"));
    for text in names.into_iter().chain(patterns) {
        let Batch { offers, skipped } = batch_of(cli, arguments, Some(text), &batch.offers)?;
        batch.offers.extend(offers);
        batch.skipped.extend(skipped);
    }
    batch.offers.retain(|Offer { skill, .. }| {
        let ban = Ceiling::admitting(cli.host(), skill, None).err();
        ban.map(|ban| batch.skipped.push(format!("{}: {ban}", skill.name))).is_none()
    });
    if let Some(offer) = batch.offers.iter().find(|offer| arguments.own && !offer.may_be_own()) {
        bail!(
            "{} comes from a plugin or from your account, and changes with no edit of yours; use --trust, which holds while its files stay the same",
            offer.skill.name
        );
    }
    batch.offers.iter_mut().for_each(|offer| offer.lock.trusted |= arguments.is_unjailed());
    let own_note = if arguments.own {
        "As your own work it needs no new approval, whoever edits it: you, an unjailed agent, or `git pull`.\n"
    } else {
        ""
    };
    let assessed = risk_flags::of_skills(cli, batch.offers.iter().map(|it| &it.skill), None);
    let flags = assessed.chunks(1).map(|one| risk_flags::in_words(one, risk_flags::MAX_SHOWN));
    let summaries = batch.offers.iter().zip(flags).map(|(offer, flags)| offer.summary() + &flags);
    let summary = String::from_iter(summaries) + own_note;
    if !batch.offers.is_empty() && !cli.confirm(arguments.yes, &summary, "Approve?")? {
        return Ok(false);
    }
    for offer in &batch.offers {
        cli.store.approve(cli.session_id(), &offer.skill, &offer.lock)?;
        if arguments.own {
            cli.store.mark_own(&offer.skill)?;
        }
    }
    cli.review_jails();
    let names: Vec<_> = batch.offers.iter().map(|offer| &offer.skill.name).collect();
    let outcome = if names.is_empty() {
        "Nothing to approve.".into()
    } else {
        format!("Approved: {}.", listed(&names, 20))
    };
    let shown = if arguments.yes { &*summary } else { "" };
    let flags = assessed.iter().map(|(skill, it)| (skill.name.clone(), risk_flags::to_json(it)));
    cli.report(
        json!({"approved": names, "skipped": batch.skipped, "risk_flags": serde_json::Map::from_iter(flags)}),
        format!("{shown}{}{outcome}", indented("Skipped ", &batch.skipped)),
    );
    Ok(batch.skipped.is_empty())
}

/// What one name or `PLUGIN:*` covers, or with `None` every installed skill, less those in `done`.
fn batch_of(
    cli: &CliContext,
    arguments: &ApproveArgs,
    text: Option<&str>,
    done: &[Offer],
) -> Result<Batch> {
    let all = text.map_or_else(|| Ok(cli.installed()), |text| cli.skills(text))?;
    let is_plugin = text.is_some_and(|text| text.ends_with(":*"));
    let is_named = text.is_some() && !is_plugin;
    // Two marketplaces can each have a plugin of one name. `PLUGIN:*` means the one that is loaded.
    let new = all.iter().filter(|skill| done.iter().all(|offer| offer.skill.id != skill.id));
    let (skills, of_other_plugins): (Vec<_>, Vec<_>) =
        new.cloned().partition(|skill| !is_plugin || skill.shares_plugin_with(&all[0]));
    let mut batch = match &arguments.from {
        Some(file) => import::batch(cli, &skills, file, is_named, arguments.trust)?,
        None if is_named => {
            let offer = |skill| match arguments.is_unjailed() {
                true => Ok(cli.store.offer_to_trust(skill, &cli.workspace()?)?),
                false => Ok(cli.store.offer(skill, &cli.workspace()?)?),
            };
            Batch { offers: skills.iter().map(offer).collect::<Result<_>>()?, skipped: Vec::new() }
        }
        None => in_bulk(cli, &skills, arguments.is_unjailed(), is_plugin)?,
    };
    batch.skipped.extend(of_other_plugins.iter().map(|skill| {
        format!(
            "{}: it is another plugin's, so approve it by its path, {}",
            skill.name,
            cli.host().show(&skill.root)
        )
    }));
    Ok(batch)
}

/// Offers each skill that needs no approval by name. With `again`, approved ones are offered too.
///
/// Naming a plugin also accepts its updated skills that keep the sensitive access they had.
fn in_bulk(cli: &CliContext, skills: &[Skill], again: bool, is_plugin: bool) -> Result<Batch> {
    let (workspace, mut batch) = (cli.workspace()?, Batch::default());
    for skill in skills {
        match cli.store.offer(skill, &workspace) {
            Ok(Offer { standing: ApprovalStatus::Approved(_), .. }) if !again => {}
            Ok(offer) if is_plugin && offer.is_plain_update() => batch.offers.push(offer),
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
    let (mut approvals, mut left_out) = (Vec::new(), Vec::new());
    for skill in skills {
        if let Some(mut lock) = cli.store.lock(skill)? {
            // A `--here` grant and a path as an id name this machine's directories, and are not portable.
            let local = lock.grants.extract_if(.., |granted| granted.here.is_some());
            left_out.extend(
                local.map(|it| format!("{}'s grant for one project, `{}`", skill.name, it.grant)),
            );
            if cli.store.is_own(skill, &lock) {
                left_out.push(format!("that {} is your own work", skill.name));
            }
            if lock.id.starts_with('/') {
                lock.id.clone_from(&lock.name);
            }
            approvals.push(lock);
        }
    }
    let record =
        cli.workspace().ok().map(|it| cli.store.project_of(&it)).transpose()?.unwrap_or_default();
    left_out.extend(record.profile.map(|_| {
        "this project's profile. Commit .skilljail.yaml (`skilljail project init --write`), and run `skilljail project approve` there".into()
    }));
    // A skill's typed grants are in its lock too, and have been listed.
    let others = record.grants.iter().filter(|it| !it.is_typed || it.holder == Holder::project());
    left_out.extend(others.map(|it| {
        format!("the grant `{}` to {} in this project", it.grant, shell_word(&it.holder.name))
    }));
    if approvals.is_empty() {
        let state = cli.host().show(&cli.host().state);
        eprintln!(
            "skilljail: the export is empty, because {state} has no approval of these skills; run this as the user who approved them"
        );
    }
    eprint!("{}", indented("skilljail: the export leaves out ", &left_out));
    print!("{}", Export { approvals }.to_json());
    Ok(true)
}
