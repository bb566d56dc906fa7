//! Writes a draft as a `skilljail.yaml`.
//!
//! Each proposal is one line under a key that is already there, and each comment starts with `##`.
//! So a user can uncomment any set of lines and still have a valid manifest.

use std::collections::BTreeMap;

use skilljail_core::classes::Class;
use skilljail_core::manifest::GrantKind;
use skilljail_core::text::printable;

use crate::draft::{Draft, Evidence, Rule, is_proposable};
use crate::paths;

/// The size of one list. A manifest may not exceed 64 KiB, and a draft has at most fifteen long lists.
const MAX_LIST_BYTES: usize = 4000;
const MAX_EVIDENCE_SHOWN: usize = 2;

const INTRODUCTION: &str = "\
## Drafted by `skilljail infer`. Only `workspace` is in force.
## Reach goes beyond it: read the evidence, then remove the `# ` from each line that you accept.
## To be narrower instead, delete `- workspace` and accept the lines marked as narrower.
";

impl Draft {
    /// A `skilljail.yaml` with `uses: [workspace]` in force and every rule commented out.
    pub fn manifest(&self) -> String {
        manifest(self)
    }
}

fn manifest(draft: &Draft) -> String {
    let mut text = String::new();
    let flags = draft.flags.iter().map(|flag| {
        format!("RISK {}: {} ({})", flag.kind, printable(&flag.detail), cited(&flag.evidence))
    });
    list(&mut text, "", "## ", flags);
    text += INTRODUCTION;
    text += "version: 1\nuses:\n  - workspace\n";
    rules(&mut text, "  ", draft, GrantKind::Use);

    let mut open = "";
    use GrantKind::{Env, Exec, Listen, Net, Read, Secret, Tool, Write};
    for kind in [Net, Listen, Env, Secret, Tool, Read, Write, Exec] {
        if draft.rules.iter().any(|rule| rule.grant.kind == kind) {
            let (section, key) = kind.key().split_once('.').unwrap_or_default();
            if std::mem::replace(&mut open, section) != section {
                text += &format!("{section}:\n");
            }
            text += &format!("  {key}:\n");
            rules(&mut text, "    ", draft, kind);
        }
    }
    if open == "exec" {
        text += "  # shell: true  # for pipes and redirections, which `workspace` allows\n";
    }
    declarations(&mut text, draft);
    let skipped = draft.skipped.iter();
    let skipped =
        skipped.map(|it| format!("Left out, {}: {}", printable(&it.file), printable(&it.reason)));
    list(&mut text, "", "## ", skipped);
    text
}

fn rules(text: &mut String, indent: &str, draft: &Draft, kind: GrantKind) {
    for (reach, heading) in [(true, "Reach"), (false, "Narrower")] {
        let wanted = |rule: &&Rule| {
            rule.grant.kind == kind && rule.reach == reach && is_proposable(&rule.grant)
        };
        let lines: Vec<String> = draft.rules.iter().filter(wanted).map(proposal).collect();
        if !lines.is_empty() {
            *text += &format!("{indent}## {heading}:\n");
            list(text, indent, "# - ", lines.into_iter());
        }
    }
}

fn proposal(rule: &Rule) -> String {
    let classes: Vec<String> = classes(rule).iter().map(Class::to_string).collect();
    let item = match (rule.grant.kind, rule.grant.value.split_once('@')) {
        (GrantKind::Secret, Some((name, host))) => {
            format!("{{name: {}, hosts: [{}]}}", quoted(name), quoted(host))
        }
        _ => quoted(&rule.grant.value),
    };
    let mut line = format!("{item}  # {}", cited(&rule.evidence));
    if !classes.is_empty() {
        line += &format!("; also declare {}", classes.join(" and "));
    }
    line
}

fn declarations(text: &mut String, draft: &Draft) {
    let mut first: BTreeMap<Class, &Rule> = BTreeMap::new();
    for rule in &draft.rules {
        for class in classes(rule) {
            first.entry(class).or_insert(rule);
        }
    }
    if !first.is_empty() {
        *text += "declare:\n  ## Reach. Replace each reason with what the skill needs it for:\n";
    }
    let lines = first.iter().map(|(class, rule)| {
        let why = format!("to {} {}", rule.grant.kind, rule.grant.value);
        format!("{{class: {class}, why: {}}}", quoted(&why))
    });
    list(text, "  ", "# - ", lines);
}

fn classes(rule: &Rule) -> Vec<Class> {
    let mut classes = paths::classes(&rule.grant);
    classes.extend(rule.class.filter(|class| !classes.contains(class)));
    classes
}

/// Appends `lines` up to the size limit, and then says how many more there are.
fn list(text: &mut String, indent: &str, marker: &str, mut lines: impl Iterator<Item = String>) {
    let end = text.len() + MAX_LIST_BYTES;
    while let Some(line) = lines.next() {
        let line = format!("{indent}{marker}{line}\n");
        if text.len() + line.len() > end {
            let rest = 1 + lines.count();
            *text += &format!("{indent}## And {rest} more: see `skilljail infer --json`.\n");
            return;
        }
        *text += &line;
    }
}

fn cited(evidence: &[Evidence]) -> String {
    let locations: Vec<String> = evidence.iter().take(MAX_EVIDENCE_SHOWN).map(printable).collect();
    match evidence.len() {
        0 => "refused in a jailed run".into(),
        1..=MAX_EVIDENCE_SHOWN => locations.join(", "),
        _ => locations.join(", ") + " and more",
    }
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", printable(text).replace('\\', r"\\").replace('"', "\\\""))
}
