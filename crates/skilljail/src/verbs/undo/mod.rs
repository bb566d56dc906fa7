//! `undo`: shows what a skill's last activation changed, and puts it back.

mod report;

use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::json;
use skilljail_core::journal::HasWriter;
use skilljail_core::path::CanonicalPath;
use skilljail_core::text::word;
use skilljail_store::audit::Event;
use skilljail_store::undo::{Activation, Item, Verdict};

use crate::context::CliContext;
use report::Report;

#[cfg(target_os = "linux")]
const HAS_WRITER: HasWriter = skilljail_jail::has_writer;
/// Only Linux has leases.
#[cfg(not(target_os = "linux"))]
const HAS_WRITER: HasWriter = |_| None;

#[derive(clap::Args)]
pub struct Undo {
    /// [default: the skill that last changed a file in this project]
    #[arg(long)]
    skill: Option<String>,
    /// Another than the last; the report lists them
    #[arg(long, value_name = "ID")]
    activation: Option<String>,
    /// Do not ask
    #[arg(long)]
    yes: bool,
}

pub fn undo(cli: &CliContext, arguments: &Undo) -> Result<bool> {
    cli.store.forget_old_changes();
    let project = cli.workspace()?.project().clone();
    let (mut here, elsewhere): (Vec<_>, _) = of_skill(cli, arguments.skill.as_deref())?
        .into_iter()
        .partition(|one| one.header.project.0 == *project);
    // One that cannot be read is kept, so that it is reported and not passed over.
    here.retain(|one| one.counts().unwrap_or(true));
    if let Some(id) = &arguments.activation {
        here.sort_by_key(|one| one.id() != *id);
        ensure!(
            here.first().is_some_and(|one| one.id() == *id),
            "no activation {} is kept for this project; `skilljail undo` lists those that are",
            word(id)
        );
    } else if let (None, Some(session)) = (&arguments.skill, cli.session_id()) {
        here.sort_by_key(|one| one.header.session.as_deref() != Some(session));
    }
    let Some((activation, others)) = here.split_first() else {
        return report_nothing(cli, &elsewhere).map(|()| true);
    };
    let report = Report { cli, project: &project, activation, others };
    if !arguments.yes {
        let items = activation.preview(HAS_WRITER)?;
        let shown = report.text(&items, "Undo would put back");
        if items.iter().all(|item| item.verdict != Verdict::PutBack) {
            cli.report(report.json(&items, false), shown);
            return Ok(is_whole(&items));
        }
        if !cli.confirm(false, &shown, "Undo it?")? {
            cli.report(report.json(&items, false), "");
            return Ok(false);
        }
    }
    let items = activation.undo(cli.store, HAS_WRITER)?;
    cli.report(report.json(&items, true), report.text(&items, "Put back"));
    let restored = items.iter().filter(|item| item.verdict == Verdict::PutBack).count();
    if restored > 0 {
        let event = Event::Undo { restored, left: items.len() - restored };
        cli.store.audit(cli.session_id()).record(&activation.header.skill, event)?;
    }
    Ok(is_whole(&items))
}

fn report_nothing(cli: &CliContext, elsewhere: &[Activation]) -> Result<()> {
    let mut text = "There is nothing to undo in this project.".to_owned();
    if !cli.store.config()?.undo.enabled {
        text += " Undo is turned off in config.toml.";
    } else if let Some(other) = elsewhere.first() {
        text +=
            &format!(" For another, give --workspace {}", word(other.header.project.0.display()));
    }
    cli.report(json!({"undone": false, "changes": [], "others": []}), text);
    Ok(())
}

fn is_whole(items: &[Item]) -> bool {
    !items.iter().any(|item| matches!(item.verdict, Verdict::Failed(_)))
}

/// A skill that did harm may well have been removed, so its journals also answer to its name and path.
fn of_skill(cli: &CliContext, text: Option<&str>) -> Result<Vec<Activation>> {
    let mut activations = cli.store.activations();
    let Some(text) = text else { return Ok(activations) };
    match cli.skill(text) {
        Ok(skill) => activations.retain(|one| one.header.skill_id == skill.id),
        Err(unknown) => {
            let path = CanonicalPath::resolve(&cli.cwd.join(text))?;
            activations.retain(|one| {
                one.header.skill == text || *path == *Path::new(&one.header.skill_id)
            });
            ensure!(!activations.is_empty(), unknown);
        }
    }
    Ok(activations)
}
