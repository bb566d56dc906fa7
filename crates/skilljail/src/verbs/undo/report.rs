//! What an activation changed, and what becomes of each change, in words and in JSON.

use std::collections::HashMap;
use std::path::Path;

use serde_json::{Value, json};
use skilljail_core::skill::is_id_of_code;
use skilljail_core::text::printable;
use skilljail_undo::journal::Header;
use skilljail_undo::{Action, Damage, Outcome, PlanItem, Reason, StoredJournal, git_dir_of};

use crate::context::CliContext;

/// The text shows this many lines under each heading. `--json` has them all.
const MAX_SHOWN: usize = 100;
const MAX_OTHERS: usize = 3;

/// How much is being undone.
#[derive(Clone, Copy)]
pub enum Extent {
    /// A whole activation, which has changes from this many turns.
    Activation {
        turns: usize,
    },
    Turn,
}

pub struct Report<'a> {
    pub cli: &'a CliContext<'a>,
    pub project: &'a Path,
    /// Never empty. A turn has one for each skill that changed a file in it, the latest first.
    pub journals: &'a [StoredJournal],
    pub extent: Extent,
    /// The project's other journals, which `--activation` can pick.
    pub others: &'a [StoredJournal],
    /// What is wrong with `journals`.
    pub damage: &'a [Damage],
}

/// The outcome's name in `--json`.
fn outcome_name(outcome: &Outcome) -> &'static str {
    match outcome {
        Outcome::PutBack => "put-back",
        Outcome::LeftAlone(_) => "left-alone",
        Outcome::Failed(_) => "failed",
    }
}

fn action_name(action: Action) -> &'static str {
    match action {
        Action::Created => "created",
        Action::Changed => "changed",
        Action::Renamed => "renamed",
        Action::Deleted => "deleted",
    }
}

fn began(journal: &StoredJournal) -> String {
    humantime::format_rfc3339_seconds(journal.began()).to_string()
}

/// The items to report. A rename is one line, so its target is left out unless it has more to say.
fn reported(items: &[PlanItem]) -> impl Iterator<Item = &PlanItem> {
    items.iter().filter(|it| !it.is_rename_target || !it.is_put_back() || it.replaced.is_some())
}

fn first_lines(lines: &[String]) -> String {
    let mut text =
        String::from_iter(lines.iter().take(MAX_SHOWN).map(|line| format!("  {line}\n")));
    if lines.len() > MAX_SHOWN {
        text += &format!("  and {} more; --json has them all\n", lines.len() - MAX_SHOWN);
    }
    text
}

fn is_in_one_git_dir(a: &PlanItem, b: &PlanItem) -> bool {
    git_dir_of(&a.path).is_some_and(|dir| git_dir_of(&b.path) == Some(dir))
}

impl Report<'_> {
    pub fn json(&self, items: &[PlanItem], undone: bool) -> Value {
        let change = |item: &PlanItem| {
            let (outcome, reason) =
                (outcome_name(&item.outcome), item.outcome.reason().map(Reason::to_string));
            let [to, earlier, first, replaced] =
                [&item.renamed_to, &item.earlier, &item.first, &item.replaced]
                    .map(|path| path.as_deref().map(Path::to_string_lossy));
            json!({"path": item.path.to_string_lossy(), "action": item.action, "to": to, "outcome": outcome, "reason": reason, "earlier": earlier, "first": first, "replaced": replaced})
        };
        let about = |journal: &StoredJournal| {
            let Header { skill, session, .. } = &journal.header;
            json!({"activation": journal.short_id(), "skill": skill, "session": session, "began": began(journal)})
        };
        let mut report = about(&self.journals[0]);
        report["undone"] = undone.into();
        report["changes"] = reported(items).map(change).collect();
        report["others"] = self.others.iter().map(about).collect();
        if !self.damage.is_empty() {
            let damage = |Damage { file, unnamed_backups }: &Damage| {
                let copies = Vec::from_iter(unnamed_backups.iter().map(|it| it.to_string_lossy()));
                json!({"file": file.to_string_lossy(), "copies": copies})
            };
            report["damaged"] = self.damage.iter().map(damage).collect();
        }
        report
    }

    fn damage_text(&self, Damage { file, unnamed_backups }: &Damage) -> String {
        let mut text = format!(
            "The journal {} is damaged, so it may not list all that was changed. Its saved copies are all kept.\n",
            self.show(file)
        );
        if !unnamed_backups.is_empty() {
            text += "These are earlier versions of files that it no longer names; copy them back by hand:\n";
            text += &first_lines(&Vec::from_iter(unnamed_backups.iter().map(|it| self.show(it))));
        }
        text
    }

    pub fn text(&self, items: &[PlanItem], undone: bool) -> String {
        let mut text = String::from_iter(self.damage.iter().map(|it| self.damage_text(it)));
        if !items.is_empty() || self.damage.is_empty() {
            text += &self.changes(items, if undone { "Put back" } else { "Undo would put back" });
        }
        match self.extent {
            Extent::Activation { turns: turns @ 2.. } if !undone => {
                text += &format!(
                    "These changes are from {turns} turns; --turn takes only the latest.\n"
                );
            }
            Extent::Turn if !undone && !items.iter().any(PlanItem::is_put_back) => {
                text += "To reach the turn before it, pass over this one with --turn --yes.\n";
            }
            _ => {}
        }
        text.extend(self.hint_at_later_hook(items));
        for (index, other) in self.others.iter().take(MAX_OTHERS).enumerate() {
            text += if index == 0 { "Also kept:\n" } else { "" };
            let (id, skill) = (other.short_id(), printable(&other.header.skill));
            text += &format!("  --activation {id}  {}  {skill}\n", began(other));
        }
        text
    }

    /// A formatter hook rewrites each file that a skill has written, and undo then leaves that alone.
    fn hint_at_later_hook(&self, items: &[PlanItem]) -> Option<String> {
        let is_changed_since =
            |it: &PlanItem| it.outcome == Outcome::LeftAlone(Reason::ChangedSince);
        let is_hooks = |it: &&StoredJournal| is_id_of_code(&it.header.skill_id);
        let hook =
            self.others.iter().find(is_hooks).filter(|_| items.iter().any(is_changed_since))?;
        Some(format!(
            "A hook has changed files here too. If that is what changed these, undo it first with --activation {}, or use --turn.\n",
            hook.short_id()
        ))
    }

    fn changes(&self, items: &[PlanItem], heading: &str) -> String {
        let skills: Vec<_> = self
            .journals
            .iter()
            .rev()
            .map(|it| if it.has_owner() { &*it.header.skill } else { "A skill" })
            .collect();
        let first = self.journals.iter().min_by_key(|it| it.began());
        let (skill, began) =
            (printable(skills.join(" and ")), first.map(began).unwrap_or_default());
        if items.is_empty() {
            return format!(
                "There is nothing to undo: all that {skill} changed from {began} on is as it was.\n"
            );
        }
        let mut text = match self.extent {
            Extent::Activation { .. } => format!("{skill} changed files from {began} on.\n"),
            Extent::Turn => format!("{skill} changed files in the turn from {began} on.\n"),
        };
        let (mut put_back, mut left_alone, mut failed) = (Vec::new(), Vec::new(), Vec::new());
        for item in reported(items) {
            match item.outcome {
                Outcome::PutBack => put_back.push(item),
                Outcome::LeftAlone(_) => left_alone.push(item),
                Outcome::Failed(_) => failed.push(item),
            }
        }
        for (heading, items) in
            [(heading, put_back), ("Left alone", left_alone), ("Cannot be put back", failed)]
        {
            let lines = self.lines(items);
            if !lines.is_empty() {
                text += &format!("{heading}:\n{}", first_lines(&lines));
            }
        }
        text
    }

    /// One line for each item, except that an item which was created, deleted or renamed along with
    /// its directory is only counted on that directory's line, and that a `.git` is one line.
    fn lines(&self, items: Vec<&PlanItem>) -> Vec<String> {
        let (mut groups, mut group_of) =
            (Vec::<(&PlanItem, usize)>::new(), HashMap::<&Path, usize>::new());
        for item in items {
            let belongs_in = |group: &usize| {
                let top = groups[*group].0;
                let inside = item.path.strip_prefix(&top.path).ok();
                let moved_to = top.renamed_to.as_ref().zip(inside).map(|(to, rest)| to.join(rest));
                (top.action, &top.outcome, &moved_to)
                    == (item.action, &item.outcome, &item.renamed_to)
                    && item.action != Action::Changed
                    && item.kept_backups().next().is_none()
            };
            let group =
                item.path.parent().and_then(|dir| group_of.get(dir)).copied().filter(belongs_in);
            group_of.insert(&item.path, group.unwrap_or(groups.len()));
            match group {
                Some(group) => groups[group].1 += 1,
                None => groups.push((item, 0)),
            }
        }
        let mut lines = Vec::new();
        for run in groups.chunk_by(|(a, _), (b, _)| is_in_one_git_dir(a, b)) {
            lines.push(match (git_dir_of(&run[0].0.path), run) {
                (Some(dir), [(item, inside)]) if dir == item.path => self.line(item, *inside),
                (Some(dir), _) => self.git_line(dir, run),
                (None, _) => self.line(run[0].0, run[0].1),
            });
        }
        lines
    }

    /// The line for all of `groups`, which are in the git directory `dir`.
    fn git_line(&self, dir: &Path, groups: &[(&PlanItem, usize)]) -> String {
        let (top, _) = groups[0];
        let is_whole = top.path == dir;
        let action = if is_whole { top.action } else { Action::Changed };
        let inside =
            groups.iter().map(|(_, inside)| inside + 1).sum::<usize>() - usize::from(is_whole);
        let mut line = format!("{}  {}", action_name(action), self.show(dir));
        let renamed_to = top.renamed_to.as_ref().filter(|_| is_whole);
        line.extend(renamed_to.map(|to| format!(" -> {}", self.show(to))));
        line += &format!(", with {inside} inside");

        // A path that only goes with another in the same `.git` adds nothing to that one's reason.
        let is_derived = |it: &&Reason| matches!(it, Reason::DependsOn(on) if on.starts_with(dir));
        let reasons = groups.iter().filter_map(|(item, _)| item.outcome.reason());
        let mut notes: Vec<_> =
            reasons.filter(|it| !is_derived(it)).map(|it| self.reason(it)).collect();
        notes.sort();
        notes.dedup();
        if groups.iter().any(|(item, _)| item.kept_backups().next().is_some()) {
            notes.push("--json names the versions that are kept".into());
        }
        line.extend((!notes.is_empty()).then(|| format!(" ({})", notes.join("; "))));
        line
    }

    fn reason(&self, reason: &Reason) -> String {
        let short = |path: &Path| {
            let inside = path.strip_prefix(self.project).ok().filter(|it| it.parent().is_some());
            inside.unwrap_or(path).into()
        };
        match reason {
            Reason::DependsOn(path) => printable(Reason::DependsOn(short(path))),
            Reason::MayBeLastCopy(path) => printable(Reason::MayBeLastCopy(short(path))),
            _ => printable(reason),
        }
    }

    fn line(&self, item: &PlanItem, inside: usize) -> String {
        let mut line = format!("{}  {}", action_name(item.action), self.show(&item.path));
        line.extend(item.renamed_to.iter().map(|to| format!(" -> {}", self.show(to))));
        line.extend((inside > 0).then(|| format!(", with {inside} inside")));
        match item.outcome.reason() {
            Some(reason) => line += &format!(" ({})", self.reason(reason)),
            None if item.has_user_version => {
                line += " (back to your version from between two of the skill's changes)";
            }
            None => {}
        }
        for (which, backup) in
            [("earlier", &item.earlier), ("first", &item.first), ("replaced", &item.replaced)]
        {
            line.extend(
                backup.iter().map(|it| format!("\n           {which} version: {}", self.show(it))),
            );
        }
        line
    }

    fn show(&self, path: &Path) -> String {
        match path.strip_prefix(self.project) {
            Ok(rest) if rest.iter().next().is_some() => printable(rest.display()),
            _ => self.cli.host().show(path),
        }
    }
}
