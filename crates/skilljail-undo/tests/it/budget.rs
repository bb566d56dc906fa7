//! Source comes before build output, and one project's copies before another's surplus.

use std::fs;

use skilljail_undo::{
    CurrentJournal, EvictionCause, Failure, JournalOwner, Outcome, Reason, Recorder,
};

use crate::Scratch;

fn with_one_mib() -> Scratch {
    let mut scratch = Scratch::new();
    scratch.config.max_mb = 1;
    scratch
}

/// One activation in `project`, which deletes a file of `kib` KiB.
fn delete_in(scratch: &Scratch, project: &str, name: &str, kib: usize) {
    let file = format!("{project}/{name}");
    scratch.fill(&file, kib);
    let (skill, skill_id) = ("s".into(), "id".into());
    let owner = JournalOwner { skill, skill_id, project: scratch.path(project), session: None };
    let mut recorder = Recorder::new(CurrentJournal::new(owner), scratch.roots(project), |_| None);
    scratch.remove(&mut recorder, &file);
    recorder.end_jail(scratch);
}

fn projects(scratch: &Scratch) -> Vec<String> {
    let projects = scratch.journals().into_iter().map(|it| it.header.project.0);
    projects.map(|it| it.file_name().unwrap().to_string_lossy().into()).collect()
}

#[test]
fn build_output_is_known_by_ignore_files_cache_tags_and_a_few_names() {
    let ignored = "/out/\n*.o\n.env\nlogs\n!sub/logs\n";
    for (ignore, file, is_build_output) in [
        (ignored, "out/deep/x", true),
        (ignored, "src/out/x", false),
        (ignored, "src/x.o", true),
        (ignored, ".env", false),
        (ignored, "sub/logs/x", false),
        (ignored, "src/build/x", false),
        (ignored, "web/node_modules/x", true),
        (ignored, "tagged/x", true),
        ("*\n", ".git/objects/x", false),
        ("", "target/x", true),
    ] {
        let scratch = with_one_mib();
        fs::write(scratch.path("project/.gitignore"), ignore).unwrap();
        scratch.fill("project/tagged/CACHEDIR.TAG", 0);
        delete_in(&scratch, "project", file, 600);
        let expected = match is_build_output {
            true => Outcome::Failed(Reason::NotBackedUp(Failure::BuildOutput)),
            false => Outcome::PutBack,
        };
        assert_eq!(scratch.undo_latest()[0].1, expected, "{file}");
    }
}

#[test]
fn source_has_the_whole_budget_even_after_build_output_was_saved() {
    let scratch = with_one_mib();
    scratch.fill("project/target/x", 400);
    scratch.fill("project/notes", 1000);
    let mut recorder = scratch.recorder();
    scratch.remove(&mut recorder, "project/target/x");
    scratch.rename(&mut recorder, "project/notes", "project/target/notes");
    scratch.remove(&mut recorder, "project/target/notes");
    assert_eq!(recorder.end_jail(&scratch).cause, None);
    assert_eq!(*scratch.evictions.borrow(), [EvictionCause::BuildOutput]);
    let evicted = Outcome::Failed(Reason::NotBackedUp(Failure::BuildOutput));
    assert_eq!(
        scratch.undo_latest(),
        [("project/notes".into(), Outcome::PutBack), ("project/target/x".into(), evicted)]
    );
}

#[test]
fn the_project_that_takes_the_most_gives_way_and_never_for_build_output() {
    let scratch = with_one_mib();
    delete_in(&scratch, "small", "thesis", 200);
    delete_in(&scratch, "large", "first", 500);
    delete_in(&scratch, "large", "target/x", 500);
    assert_eq!(projects(&scratch), ["small", "large", "large"]);
    delete_in(&scratch, "large", "second", 500);
    assert_eq!(projects(&scratch), ["small", "large", "large"]);
    assert_eq!(*scratch.evictions.borrow(), [EvictionCause::BuildOutput, EvictionCause::Size]);
}
