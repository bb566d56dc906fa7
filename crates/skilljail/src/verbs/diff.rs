//! `diff`: the text of a skill that has changed since it was approved.

use anyhow::Result;
use serde_json::json;
use skilljail_core::text::{printable_whole, shell_word};
use skilljail_store::lock::{Changes, MAX_KEPT_FILE_BYTES, MAX_KEPT_SKILL_BYTES};
use skilljail_store::setup::Plan;
use skilljail_store::text_diff::{Content, FileDiff};

use crate::context::CliContext;

pub fn diff(cli: &CliContext, text: &str) -> Result<bool> {
    let skill = cli.skill(text)?;
    let (name, skilljail) = (&skill.name, cli.host().command_name());
    let Some(lock) = cli.store.lock(&skill)? else {
        let hint = format!("see `{skilljail} check {}`", shell_word(name));
        cli.report(
            json!({"skill": name, "approved_at": null, "has_approved_text": false, "files": []}),
            format!("{name} is not approved, so there is nothing to compare it with; {hint}."),
        );
        return Ok(false);
    };
    let Changes { mut files, has_approved_text } = cli.store.changes_since(&skill, &lock)?;
    let day = printable_whole(lock.approved_at.split('T').next().unwrap_or_default());
    let is_lost =
        |file: &FileDiff| file.old.as_ref().is_some_and(|it| it.content == Content::NotKept);
    // `setup`'s copy of a plugin stays as it was approved, while the original is updated.
    let pinned = cli.store.setup()?.map(|setup| setup.plugins).unwrap_or_default();
    let waiting = name.split_once(':').map(|(plugin, _)| plugin);
    let waiting = waiting.filter(|it| pinned.get(*it).is_some_and(|it| it.has_update()));
    let heading = if let Some(plugin) = waiting.filter(|_| files.is_empty()) {
        files = Plan::new(cli.store, cli.workspace()?)?.update_of(plugin)?;
        format!(
            "{name} still runs as you approved it on {day}. This update of its plugin waits for `{skilljail} setup`:"
        )
    } else if files.is_empty() {
        format!("{name} has not changed since you approved it on {day}.")
    } else if !has_approved_text {
        format!(
            "{name} has changed since you approved it on {day}. That approval kept no text, as an older SkillJail made it, so each changed file is shown whole. The next approval keeps it."
        )
    } else if files.iter().any(is_lost) {
        format!(
            "{name} has changed since you approved it on {day}. An approval keeps only text, up to {} KiB a file and {} MiB a skill.",
            MAX_KEPT_FILE_BYTES >> 10,
            MAX_KEPT_SKILL_BYTES >> 20
        )
    } else {
        format!("{name} has changed since you approved it on {day}.")
    };
    let shown: Vec<_> = files.iter().map(FileDiff::render).collect();
    let each = files.iter().zip(&shown).map(|(file, diff)| {
        let change = match (&file.old, &file.new) {
            (None, _) => "new",
            (_, None) => "removed",
            _ => "changed",
        };
        json!({"path": printable_whole(&file.name), "change": change, "diff": diff})
    });
    let report = json!({
        "skill": name, "approved_at": lock.approved_at, "has_approved_text": has_approved_text,
        "files": Vec::from_iter(each),
    });
    cli.report(report, format!("{heading}\n{}", shown.concat()));
    Ok(true)
}
