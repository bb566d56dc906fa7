//! `undo`: shows what a skill's last activation or the last turn changed, and puts it back.

mod report;

use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use skilljail_core::path::CanonicalPath;
use skilljail_core::skill::is_id_of_code;
use skilljail_core::text::shell_word;
use skilljail_runner::HAS_WRITER;
use skilljail_store::StoreError;
use skilljail_store::audit::Event;
use skilljail_undo::{Outcome, PlanItem, StoredJournal};

use crate::arguments::UndoArgs;
use crate::context::CliContext;
use report::{Extent, Report};

pub fn undo(cli: &CliContext, arguments: &UndoArgs) -> Result<bool> {
    cli.store.prune_journals();
    let project = cli.workspace()?.project().clone();
    let (here, elsewhere): (Vec<_>, _) = journals_of_skill(cli, arguments.skill.as_deref())?
        .into_iter()
        .partition(|it| it.may_belong_to(&project));
    // A journal that could be any project's is reported, but must not stand in the way of others.
    let (mut anonymous, here): (Vec<_>, Vec<_>) =
        here.into_iter().partition(StoredJournal::is_anonymous);
    let mut others = candidates(cli, arguments, here)?;
    if others.is_empty() {
        others = std::mem::take(&mut anonymous);
    }
    if others.is_empty() {
        return report_nothing(cli, &elsewhere).map(|()| true);
    }
    let (journals, extent) = if arguments.turn {
        let turn = latest_turn(arguments, &others)?;
        others.retain(|other| turn.iter().all(|it| it.short_id() != other.short_id()));
        (turn, Extent::Turn)
    } else {
        let journal = others.remove(0);
        let turns = journal.turns().flatten().count();
        (vec![journal], Extent::Activation { turns })
    };
    if journals.is_empty() {
        cli.report(nothing_as_json(), "There is no turn left to undo in this conversation.");
        return Ok(true);
    }
    let mut damage = Vec::from_iter(journals.iter().flat_map(StoredJournal::damage));
    let is_whole = damage.is_empty();
    damage.extend(anonymous.iter().flat_map(StoredJournal::damage));
    let damage = &damage;
    let report =
        Report { cli, project: &project, journals: &journals, extent, others: &others, damage };
    if !arguments.yes {
        let items = skilljail_undo::preview_all(&journals, HAS_WRITER).map_err(StoreError::from)?;
        let shown = report.text(&items, false);
        if items.iter().all(|item| !item.is_put_back()) {
            cli.report(report.json(&items, false), shown);
            return Ok(none_failed(&items) && is_whole);
        }
        if !cli.confirm(false, &shown, "Undo it?")? {
            cli.report(report.json(&items, false), "");
            return Ok(false);
        }
    }
    let (mut items, mut logged) = (Vec::new(), Ok(()));
    for journal in &journals {
        let done =
            skilljail_undo::undo(&cli.store, journal, HAS_WRITER).map_err(StoreError::from)?;
        // The user must see what was put back, even if that cannot be logged.
        logged = logged.and(log_undo(cli, journal, &done));
        items.extend(done);
    }
    items.sort_by(|a, b| a.path.cmp(&b.path));
    cli.report(report.json(&items, true), report.text(&items, true));
    logged.map(|()| none_failed(&items) && is_whole)
}

/// The activations that can be undone, starting with the one that `arguments` pick.
fn candidates(
    cli: &CliContext,
    arguments: &UndoArgs,
    mut journals: Vec<StoredJournal>,
) -> Result<Vec<StoredJournal>> {
    // A journal that cannot be read stays in the list, so that the user sees its error. So does one
    // whose turns cancel each other out, if they are to be undone one by one.
    journals.retain(|it| {
        it.has_lasting_change().unwrap_or(true) || (arguments.turn && it.turns().next().is_some())
    });
    // What a hook wrote after the skill is not what the user means to take back.
    journals.sort_by_key(|it| is_id_of_code(&it.header.skill_id));
    if let Some(id) = &arguments.activation {
        journals.sort_by_key(|it| it.short_id() != *id);
        ensure!(
            journals.first().is_some_and(|it| it.short_id() == *id),
            "no activation {} is kept for this project; `{} undo` lists those that are",
            shell_word(id),
            cli.host().command_name()
        );
    } else if let (None, Some(session)) = (&arguments.skill, cli.session_id()) {
        // The sort is stable: this session's journals come first, each group newest first.
        journals.sort_by_key(|it| it.header.session.as_deref() != Some(session));
    }
    Ok(journals)
}

/// The latest turn in the conversation of the first candidate, or only in that activation if it was
/// picked by its ID. Outside a conversation, each `skilljail run` is a turn.
fn latest_turn(arguments: &UndoArgs, candidates: &[StoredJournal]) -> Result<Vec<StoredJournal>> {
    let count = if arguments.activation.is_some() { 1 } else { candidates.len() };
    let mut journals = candidates[..count].to_vec();
    journals.retain(|it| it.header.session == candidates[0].header.session);
    Ok(skilljail_undo::latest_turn(&journals).map_err(StoreError::from)?)
}

fn log_undo(cli: &CliContext, journal: &StoredJournal, items: &[PlanItem]) -> Result<()> {
    let restored = items.iter().filter(|item| item.is_put_back()).count();
    if restored > 0 {
        let event = Event::Undo { restored, left: items.len() - restored };
        cli.store.audit(cli.session_id()).record(&journal.header.skill, event)?;
        if let Some(session) = &journal.header.session {
            cli.store.session(session)?.forget_undone(journal, items)?;
        }
    }
    Ok(())
}

fn nothing_as_json() -> Value {
    json!({"undone": false, "changes": [], "others": []})
}

fn report_nothing(cli: &CliContext, elsewhere: &[StoredJournal]) -> Result<()> {
    let mut text = "There is nothing to undo in this project.".to_owned();
    if !cli.store.config()?.undo.enabled {
        text += " Undo is turned off in config.toml.";
    } else if let Some(other) = elsewhere.iter().find(|it| it.has_owner()) {
        text += &format!(
            " For another, give --workspace {}",
            shell_word(other.header.project.0.display())
        );
    }
    cli.report(nothing_as_json(), text);
    Ok(())
}

fn none_failed(items: &[PlanItem]) -> bool {
    !items.iter().any(|item| matches!(item.outcome, Outcome::Failed(_)))
}

/// The journals of the skill that `text` names, or all of them. A skill that did harm may have been
/// uninstalled, so a name or path that is not in the catalog is compared with the journals' headers.
fn journals_of_skill(cli: &CliContext, text: Option<&str>) -> Result<Vec<StoredJournal>> {
    let mut journals = skilljail_undo::list_journals(&cli.store);
    let Some(text) = text else { return Ok(journals) };
    match cli.skill(text) {
        Ok(skill) => journals.retain(|it| it.header.skill_id == skill.id || !it.has_owner()),
        Err(unknown) => {
            let path = CanonicalPath::resolve(&cli.cwd.join(text))?;
            journals
                .retain(|it| it.header.skill == text || *path == *Path::new(&it.header.skill_id));
            ensure!(!journals.is_empty(), unknown);
        }
    }
    Ok(journals)
}
