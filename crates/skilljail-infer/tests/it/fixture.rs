//! Writes a skill to a temporary directory, and reads its draft as short lines.

use std::fs;
use std::path::Path;

use skilljail_core::path::CanonicalPath;
use skilljail_core::skill::Skill;
use skilljail_infer::{Draft, Options, infer};
use tempfile::TempDir;

pub fn directory(files: &[(&str, &str)]) -> TempDir {
    let directory = tempfile::tempdir().unwrap();
    for (name, text) in [("SKILL.md", "# A skill\n")].iter().chain(files) {
        let path = directory.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    directory
}

pub fn skill(root: &Path) -> Skill {
    let canonical = CanonicalPath::resolve(&root.canonicalize().unwrap()).unwrap();
    Skill { name: "a".into(), id: "a".into(), root: canonical, found_at: root.into(), plugin: None }
}

pub fn draft_at(root: &Path) -> Draft {
    let draft = infer(&skill(root), Options::default()).unwrap();
    for rule in &draft.rules {
        rule.grant.kind.check(&rule.grant.value).unwrap();
        assert!(!rule.evidence.is_empty(), "{rule:?}");
    }
    draft
}

pub fn draft(files: &[(&str, &str)]) -> Draft {
    draft_at(directory(files).path())
}

/// Every rule as `kind value`, except the `read $SKILL` that all drafts have.
pub fn listed(draft: &Draft) -> String {
    let lines = draft.rules.iter().map(|rule| format!("{} {}", rule.grant.kind, rule.grant.value));
    // Presets have tests of their own.
    let lines = lines.filter(|line| line != "read $SKILL" && !line.starts_with("use "));
    lines.collect::<Vec<_>>().join(", ")
}

/// Checks the rules for each text, as the content of the file `name`.
#[track_caller]
pub fn expect(name: &str, cases: &[(&str, &str)]) {
    let wrong = cases.iter().filter_map(|(text, rules)| {
        let found = listed(&draft(&[(name, text)]));
        (found != *rules).then(|| format!("{text}\n  gave: {found}\n  not:  {rules}\n"))
    });
    let wrong: String = wrong.collect();
    assert!(wrong.is_empty(), "{wrong}");
}

pub fn skips(draft: &Draft, file: &str, reason: &str) -> bool {
    draft.skipped.iter().any(|skipped| skipped.file == file && skipped.reason.contains(reason))
}
