//! `undo`: shows what a skill's last activation changed, and puts it back.

mod report;

use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::json;
use skilljail_core::path::CanonicalPath;
use skilljail_core::text::shell_word;
use skilljail_runner::HAS_WRITER;
use skilljail_store::StoreError;
use skilljail_store::audit::Event;
use skilljail_undo::{Outcome, PlanItem, StoredJournal};

use crate::arguments::UndoArgs;
use crate::context::CliContext;
use report::Report;

pub fn undo(cli: &CliContext, arguments: &UndoArgs) -> Result<bool> {
    cli.store.prune_journals();
    let project = cli.workspace()?.project().clone();
    let (mut here, elsewhere): (Vec<_>, _) = journals_of_skill(cli, arguments.skill.as_deref())?
        .into_iter()
        .partition(|it| it.header.project.0 == *project);
    // A journal that cannot be read stays in the list, so that the user sees its error.
    here.retain(|it| it.has_lasting_change().unwrap_or(true));
    if let Some(id) = &arguments.activation {
        here.sort_by_key(|it| it.short_id() != *id);
        ensure!(
            here.first().is_some_and(|it| it.short_id() == *id),
            "no activation {} is kept for this project; `skilljail undo` lists those that are",
            shell_word(id)
        );
    } else if let (None, Some(session)) = (&arguments.skill, cli.session_id()) {
        // The sort is stable: this session's journals come first, each group newest first.
        here.sort_by_key(|it| it.header.session.as_deref() != Some(session));
    }
    let Some((journal, others)) = here.split_first() else {
        return report_nothing(cli, &elsewhere).map(|()| true);
    };
    let report = Report { cli, project: &project, journal, others };
    if !arguments.yes {
        let items = skilljail_undo::preview(journal, HAS_WRITER).map_err(StoreError::from)?;
        let shown = report.text(&items, "Undo would put back");
        if items.iter().all(|item| !item.is_put_back()) {
            cli.report(report.json(&items, false), shown);
            return Ok(none_failed(&items));
        }
        if !cli.confirm(false, &shown, "Undo it?")? {
            cli.report(report.json(&items, false), "");
            return Ok(false);
        }
    }
    let items = skilljail_undo::undo(&cli.store, journal, HAS_WRITER).map_err(StoreError::from)?;
    cli.report(report.json(&items, true), report.text(&items, "Put back"));
    let restored = items.iter().filter(|item| item.is_put_back()).count();
    if restored > 0 {
        let event = Event::Undo { restored, left: items.len() - restored };
        cli.store.audit(cli.session_id()).record(&journal.header.skill, event)?;
    }
    Ok(none_failed(&items))
}

fn report_nothing(cli: &CliContext, elsewhere: &[StoredJournal]) -> Result<()> {
    let mut text = "There is nothing to undo in this project.".to_owned();
    if !cli.store.config()?.undo.enabled {
        text += " Undo is turned off in config.toml.";
    } else if let Some(other) = elsewhere.first() {
        text += &format!(
            " For another, give --workspace {}",
            shell_word(other.header.project.0.display())
        );
    }
    cli.report(json!({"undone": false, "changes": [], "others": []}), text);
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
        Ok(skill) => journals.retain(|it| it.header.skill_id == skill.id),
        Err(unknown) => {
            let path = CanonicalPath::resolve(&cli.cwd.join(text))?;
            journals
                .retain(|it| it.header.skill == text || *path == *Path::new(&it.header.skill_id));
            ensure!(!journals.is_empty(), unknown);
        }
    }
    Ok(journals)
}
