//! Runs one script in two equal worlds, of which one jails it, and compares all that a user would see.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::harness::{Ran, World};

const NOTE: &str = "skilljail:";

/// Makes commits, archives and bytecode the same whenever they are made.
const FIXED_TIME: &str = "export GIT_AUTHOR_DATE='1700000000 +0000' \
    GIT_COMMITTER_DATE='1700000000 +0000' SOURCE_DATE_EPOCH=1700000000";

/// Files that record inode numbers, times or the order of threads. Only their presence is compared.
const VOLATILE: [&str; 4] = ["/index", ".pack", ".idx", ".pyc"];

/// An exit status, each stream and each file of the project, by name.
type Outcome = BTreeMap<String, String>;

/// `set_up` runs with no jail, and `script` must succeed with none. The jail has the project's draft.
#[track_caller]
pub fn same(set_up: &str, script: &str) {
    let (differences, jailed) = compare(set_up, script);
    assert!(differences.is_empty(), "{script}\n{differences}\n{}", jailed.stderr);
    jailed.never_says(NOTE);
}

/// For a script that a jail cannot run as it runs outside: a `skilljail:` line must give `reason`.
#[track_caller]
pub fn explained(set_up: &str, script: &str, reason: &str) {
    let (differences, jailed) = compare(set_up, script);
    assert!(!differences.is_empty(), "this is now the same in a jail: {script}");
    let mut notes = jailed.stderr.lines().filter(|line| line.starts_with(NOTE));
    assert!(notes.any(|note| note.contains(reason)), "{script}\n{differences}\n{}", jailed.stderr);
}

#[track_caller]
fn compare(set_up: &str, script: &str) -> (String, Ran) {
    let strict = |script: &str| format!("set -eo pipefail; {FIXED_TIME}\n{script}");
    let [free, confined] = [World::new(), World::new()];
    for world in [&free, &confined] {
        world.approved("any", None);
        world.sh(&strict(set_up)).ok();
    }
    confined.skilljail(&["project", "approve", "--yes"]).ok();
    let (outside, jailed) = (free.sh(&strict(script)), confined.jailed("any", &strict(script)));
    let (expected, actual) = (outcome(&free, outside.ok()), outcome(&confined, &jailed));
    let names: BTreeSet<_> = expected.keys().chain(actual.keys()).collect();
    let different = names.into_iter().filter(|name| expected.get(*name) != actual.get(*name));
    let lines = different.map(|name| {
        let [outside, jailed] =
            [&expected, &actual].map(|it| it.get(name).map_or("nothing", |it| it));
        format!("{name}\n  outside: {outside:.600}\n  jailed:  {jailed:.600}\n")
    });
    (lines.collect(), jailed)
}

fn outcome(world: &World, ran: &Ran) -> Outcome {
    let stderr = ran.stderr.split_inclusive('\n').filter(|line| !line.starts_with(NOTE));
    let mut outcome = Outcome::from([
        ("status".into(), ran.code.to_string()),
        ("stdout".into(), ran.stdout.clone()),
        ("stderr".into(), stderr.collect()),
    ]);
    add_files(&world.project, ".", &mut outcome);
    for text in outcome.values_mut() {
        *text = text.replace(world.root.to_str().unwrap(), "ROOT");
    }
    outcome
}

fn add_files(dir: &Path, shown: &str, outcome: &mut Outcome) {
    for entry in fs::read_dir(dir).unwrap().map(Result::unwrap) {
        let (path, metadata) = (entry.path(), entry.metadata().unwrap());
        let name = format!("{shown}/{}", entry.file_name().as_encoded_bytes().escape_ascii());
        let content = if metadata.is_symlink() {
            fs::read_link(&path).unwrap().display().to_string()
        } else if metadata.is_file() && !VOLATILE.iter().any(|end| name.ends_with(end)) {
            fs::read(&path).unwrap().escape_ascii().to_string()
        } else {
            String::new()
        };
        if metadata.is_dir() {
            add_files(&path, &name, outcome);
        }
        outcome.insert(name, format!("{:o} {content}", metadata.permissions().mode()));
    }
}

#[test]
fn a_difference_in_a_file_or_in_output_is_found() {
    let (differences, _) = compare("", "cat ~/.bashrc > copy 2>/dev/null || echo refused");
    assert!(differences.contains("./copy") && differences.contains("stdout"), "{differences}");
}
