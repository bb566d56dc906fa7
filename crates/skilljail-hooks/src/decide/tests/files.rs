//! The client's file tools under a skill.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use super::fixture::{Fixture, write};
use crate::decision::{Decision, Reason, Rewrite};
use crate::event::{
    Action, BatchedCall, BatchedKind, Event, FileAccess, FileChange, FileOperation, Prompt,
    UncheckedEdit,
};

const WORKSPACE: &str = "uses: [workspace]";

fn access(fixture: &Fixture, operation: FileOperation, path: impl AsRef<Path>) -> Decision {
    let path = fixture.project.join(path);
    fixture.call(Action::File(FileAccess { operation, path, is_ambiguous: false, fallback: None }))
}

fn overwrite() -> FileOperation {
    FileOperation::Write { change: FileChange::Overwrite("text".into()), bytes: 4 }
}

fn credentials(fixture: &Fixture) -> PathBuf {
    fixture.host.home.join(".aws/credentials")
}

#[test]
fn the_project_is_open_and_credentials_are_closed_even_through_a_symlink() {
    let fixture = Fixture::under_skill(WORKSPACE);
    symlink(credentials(&fixture), fixture.project.join("link")).unwrap();
    access(&fixture, overwrite(), "new/notes.txt").allows(Reason::WithinPolicy);
    for path in [credentials(&fixture), "link".into(), "/proc/self/environ".into()] {
        access(&fixture, FileOperation::Read, path).denies(Reason::OutsidePolicy);
    }
}

#[test]
fn tmp_is_redirected_to_the_jails_own_and_a_search_skips_secret_names() {
    let fixture = Fixture::under_skill(WORKSPACE);
    let rewrite = |operation, path| match access(&fixture, operation, path).rewrite {
        Some(Rewrite::File { path, exclude }) => (path, exclude),
        other => panic!("{other:?}"),
    };
    let (path, _) = rewrite(overwrite(), "/tmp/scratch");
    assert!(Path::new(&path.unwrap()).starts_with(&*fixture.host.state));
    let (path, exclude) = rewrite(FileOperation::Search, "");
    assert!(path.is_none() && exclude.contains(&".env"), "{exclude:?}");
}

#[test]
fn a_write_to_a_protected_file_asks_or_else_becomes_a_proposal() {
    let mut fixture = Fixture::under_skill(WORKSPACE);
    access(&fixture, overwrite(), "AGENTS.md").asks(Reason::ProtectedFile);
    fixture.shows_dialogs = false;
    access(&fixture, overwrite(), "AGENTS.md").denies(Reason::ProtectedFile);
    assert!(
        fixture.shell("skilljail request apply AGENTS.md").asks(Reason::Request).contains("+text")
    );
}

#[test]
fn reading_a_skills_file_holds_the_skill_and_listing_it_does_not() {
    let fixture = Fixture::new();
    let directory = fixture.install_approved("demo", WORKSPACE);
    access(&fixture, FileOperation::List, &directory).allows(Reason::NoSkillInPlay);
    assert_eq!(fixture.governing(), None);
    access(&fixture, FileOperation::Read, directory.join("SKILL.md")).allows(Reason::WithinPolicy);
    assert_eq!(fixture.governing().unwrap(), "demo");
}

#[test]
fn credentials_read_with_no_jail_make_a_later_skill_with_a_host_ask() {
    let fixture = Fixture::new();
    fixture.install_approved("online", "net: {allow: [docs.test]}");
    access(&fixture, FileOperation::Read, credentials(&fixture)).allows(Reason::NoSkillInPlay);
    assert!(fixture.load("online").asks(Reason::NeedsConsent).contains("(R1)"));
}

#[test]
fn a_limit_counts_only_the_calls_that_were_let_through() {
    let fixture = Fixture::under_skill("uses: [workspace]\nlimits: {writes: 1}");
    access(&fixture, overwrite(), credentials(&fixture)).denies(Reason::OutsidePolicy);
    access(&fixture, overwrite(), "one").allows(Reason::WithinPolicy);
    access(&fixture, overwrite(), "two").denies(Reason::OutsidePolicy);
}

#[test]
fn an_edit_of_a_closed_file_ends_the_turn_until_a_person_types() {
    let fixture = Fixture::under_skill(WORKSPACE);
    let batch = |path| {
        let edit = UncheckedEdit {
            path,
            was_relative: false,
            was_rejected: true,
            suggested_other_file: false,
        };
        Event::BatchFinished(vec![BatchedCall { id: "1".into(), kind: BatchedKind::Edit(edit) }])
    };
    let prompt = |is_notification| Event::Prompt(Prompt { text: "go on".into(), is_notification });
    write(&fixture.project.join("open"), "text");
    fixture.send(batch(fixture.project.join("open"))).allows(Reason::NothingToDecide);
    fixture.send(batch(credentials(&fixture))).ends_turn(Reason::EditOracle);
    fixture.send(prompt(true)).denies(Reason::EditOracle);
    fixture.send(prompt(false)).allows(Reason::NothingToDecide);
    fixture.send(prompt(true)).allows(Reason::NothingToDecide);
}
