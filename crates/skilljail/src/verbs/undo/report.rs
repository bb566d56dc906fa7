//! What an activation changed, and what becomes of each change, in words and in JSON.

use std::collections::HashMap;
use std::path::Path;

use serde_json::{Value, json};
use skilljail_core::journal::Header;
use skilljail_core::text::printable;
use skilljail_store::undo::{Action, Activation, Item, Verdict};

use crate::context::CliContext;

/// The text shows this many lines under each heading. `--json` has them all.
const MAX_SHOWN: usize = 100;
const MAX_OTHERS: usize = 3;

pub struct Report<'a> {
    pub cli: &'a CliContext<'a>,
    pub project: &'a Path,
    pub activation: &'a Activation,
    pub others: &'a [Activation],
}

fn outcome(verdict: &Verdict) -> (&'static str, Option<&str>) {
    match verdict {
        Verdict::PutBack => ("put-back", None),
        Verdict::LeftAlone(why) => ("left-alone", Some(why)),
        Verdict::Failed(why) => ("failed", Some(why)),
    }
}

fn told(items: &[Item]) -> impl Iterator<Item = &Item> {
    items.iter().filter(|item| {
        !item.is_destination || item.verdict != Verdict::PutBack || item.replaced.is_some()
    })
}

impl Report<'_> {
    pub fn json(&self, items: &[Item], undone: bool) -> Value {
        let change = |item: &Item| {
            let (outcome, reason) = outcome(&item.verdict);
            let [to, earlier, first, replaced] =
                [&item.to, &item.earlier, &item.first, &item.replaced]
                    .map(|path| path.as_deref().map(Path::to_string_lossy));
            json!({"path": item.path.to_string_lossy(), "action": item.action, "to": to, "outcome": outcome, "reason": reason, "earlier": earlier, "first": first, "replaced": replaced})
        };
        let about = |one: &Activation| {
            let Header { skill, session, .. } = &one.header;
            json!({"activation": one.id(), "skill": skill, "session": session, "began": one.began()})
        };
        let mut report = about(self.activation);
        report["undone"] = undone.into();
        report["changes"] = told(items).map(change).collect();
        report["others"] = self.others.iter().map(about).collect();
        report
    }

    pub fn text(&self, items: &[Item], heading: &str) -> String {
        let mut text = self.changes(items, heading);
        for (index, other) in self.others.iter().take(MAX_OTHERS).enumerate() {
            text += if index == 0 { "Also kept:\n" } else { "" };
            let (id, skill) = (other.id(), printable(&other.header.skill));
            text += &format!("  --activation {id}  {}  {skill}\n", other.began());
        }
        text
    }

    fn changes(&self, items: &[Item], heading: &str) -> String {
        let (skill, began) = (printable(&self.activation.header.skill), self.activation.began());
        if items.is_empty() {
            return format!(
                "There is nothing to undo: all that {skill} changed from {began} on is as it was.\n"
            );
        }
        let mut text = format!("{skill} changed files from {began} on.\n");
        for (heading, wanted) in
            [(heading, "put-back"), ("Left alone", "left-alone"), ("Cannot be put back", "failed")]
        {
            let lines = self.lines(told(items).filter(|item| outcome(&item.verdict).0 == wanted));
            if !lines.is_empty() {
                text += &format!("{heading}:\n");
                text.extend(lines.iter().take(MAX_SHOWN).map(|line| format!("  {line}\n")));
            }
            if lines.len() > MAX_SHOWN {
                text += &format!("  and {} more; --json has them all\n", lines.len() - MAX_SHOWN);
            }
        }
        text
    }

    /// What went the same way as its folder is only counted.
    fn lines<'a>(&self, items: impl Iterator<Item = &'a Item>) -> Vec<String> {
        let (mut groups, mut group_of) =
            (Vec::<(&Item, usize)>::new(), HashMap::<&Path, usize>::new());
        for item in items {
            let follows = |group: &usize| {
                let top = groups[*group].0;
                let moved = || Some(top.to.as_ref()?.join(item.path.strip_prefix(&top.path).ok()?));
                (top.action, &top.verdict, moved()) == (item.action, &item.verdict, item.to.clone())
                    && item.action != Action::Changed
                    && item.versions().next().is_none()
            };
            let group =
                item.path.parent().and_then(|folder| group_of.get(folder)).copied().filter(follows);
            group_of.insert(&item.path, group.unwrap_or(groups.len()));
            match group {
                Some(group) => groups[group].1 += 1,
                None => groups.push((item, 0)),
            }
        }
        groups.into_iter().map(|(item, inside)| self.line(item, inside)).collect()
    }

    fn line(&self, item: &Item, inside: usize) -> String {
        let action = format!("{:?}", item.action).to_lowercase();
        let mut line = format!("{action}  {}", self.show(&item.path));
        line.extend(item.to.iter().map(|to| format!(" -> {}", self.show(to))));
        line.extend((inside > 0).then(|| format!(", with {inside} inside")));
        let shared = item
            .was_shared
            .then_some("back to your version from between two of the skill's changes");
        let in_project = format!("{}/", self.project.display());
        let why =
            outcome(&item.verdict).1.or(shared).map(|why| printable(why.replace(&in_project, "")));
        line.extend(why.map(|why| format!(" ({why})")));
        line.extend(
            item.versions()
                .map(|(which, copy)| format!("\n           {which} version: {}", self.show(copy))),
        );
        line
    }

    fn show(&self, path: &Path) -> String {
        match path.strip_prefix(self.project) {
            Ok(rest) if rest.iter().next().is_some() => printable(rest.display()),
            _ => self.cli.machine().show(path),
        }
    }
}
