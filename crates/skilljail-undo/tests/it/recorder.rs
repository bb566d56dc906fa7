//! The recorder, with the test in the place of the broker.

use std::fs;
use std::path::{Path, PathBuf};

use skilljail_undo::journal::FileOp;
use skilljail_undo::{
    CurrentJournal, Failure, HasWriter, JournalOwner, NotSaved, Outcome, Reason, Recorder,
    RootDirs, end_activation,
};

use crate::invariants::CANARY;
use crate::{CLOSED, Scratch};

impl Scratch {
    pub fn recorder_in(
        &self,
        roots: RootDirs,
        session: Option<&str>,
        has_writer: HasWriter,
    ) -> Recorder {
        Recorder::new(CurrentJournal::new(self.owner(session)), roots, has_writer)
    }

    pub fn owner(&self, session: Option<&str>) -> JournalOwner {
        JournalOwner {
            skill: "s".into(),
            skill_id: "id".into(),
            project: self.path("project"),
            session: session.map(String::from),
        }
    }

    pub fn roots(&self, relative: &str) -> RootDirs {
        RootDirs::open([self.path(relative)]).unwrap()
    }

    pub fn recorder(&self) -> Recorder {
        self.recorder_in(self.roots("project"), None, CLOSED)
    }

    pub fn write(&self, recorder: &mut Recorder, relative: &str, content: &str) {
        let path = self.path(relative);
        recorder.around(self, FileOp::Write(&path), || fs::write(&path, content).is_ok());
    }

    pub fn remove(&self, recorder: &mut Recorder, relative: &str) {
        let path = self.path(relative);
        recorder.around(self, FileOp::Remove(&path), || fs::remove_file(&path).is_ok());
    }

    pub fn rename(&self, recorder: &mut Recorder, from: &str, to: &str) {
        let (from, to) = (&self.path(from), &self.path(to));
        let op = FileOp::Move { from, to, exchange: false };
        recorder.around(self, op, || fs::rename(from, to).is_ok());
    }
}

fn put_back(paths: &[&str]) -> Vec<(PathBuf, Outcome)> {
    paths.iter().map(|path| (path.into(), Outcome::PutBack)).collect()
}

#[test]
fn writes_renames_and_removals_are_undone() {
    let scratch = Scratch::new();
    let mut recorder = scratch.recorder();
    let [from, to, link] =
        ["project/dir", "project/moved", "project/link"].map(|it| scratch.path(it));
    scratch.write(&mut recorder, "project/a", "new a");
    let rename = FileOp::Move { from: &from, to: &to, exchange: false };
    recorder.around(&scratch, rename, || fs::rename(&from, &to).is_ok());
    recorder.around(&scratch, FileOp::Remove(&link), || fs::remove_file(&link).is_ok());
    assert_eq!(recorder.end_jail(&scratch), NotSaved::default());
    assert!(!from.exists() && !link.exists());

    assert!(scratch.undo_latest().iter().all(|(_, outcome)| *outcome == Outcome::PutBack));
    assert_eq!([scratch.read("project/a"), scratch.read("project/dir/b")], ["old a", "old b"]);
    assert!(link.is_symlink() && !to.exists());
}

#[test]
fn nothing_outside_the_roots_is_recorded_even_if_the_broker_asks() {
    let scratch = Scratch::new();
    let (mut recorder, inside) = (scratch.recorder(), scratch.path("project/a"));
    scratch.write(&mut recorder, "project/dir/b", "new b");
    let mut made = 0;
    for name in ["outside/secret", "outside", "project/../outside/secret", "project-2/secret"] {
        let path = &scratch.path(name);
        for op in [
            FileOp::Touch(path),
            FileOp::Write(path),
            FileOp::Remove(path),
            FileOp::Link { from: path, to: &inside },
            FileOp::Move { from: path, to: &inside, exchange: true },
            FileOp::Move { from: &inside, to: path, exchange: false },
        ] {
            recorder.around(&scratch, op, || {
                made += 1;
                true
            });
        }
    }
    let not_saved = recorder.end_jail(&scratch);
    assert_eq!((made, not_saved.cause), (24, Some(Failure::OutsideRoots)));
    let stored = scratch.stored();
    assert!(stored.contains("old b"), "{stored}");
    assert!(![CANARY, "outside\"", "secret"].iter().any(|it| stored.contains(it)), "{stored}");
}

#[test]
fn a_symlink_in_the_roots_is_not_followed() {
    let scratch = Scratch::new();
    std::os::unix::fs::symlink("../outside/secret", scratch.path("project/file-link")).unwrap();
    let mut recorder = scratch.recorder();
    scratch.write(&mut recorder, "project/a", "new a");
    for name in ["project/link/secret", "project/file-link", "project/link/"] {
        let path = &scratch.path(name);
        assert!(path.exists());
        for op in [FileOp::Write(path), FileOp::Remove(path)] {
            recorder.around(&scratch, op, || true);
        }
    }
    recorder.end_jail(&scratch);
    assert!(scratch.stored().contains("old a") && !scratch.stored().contains(CANARY));
    assert_eq!(scratch.undo_latest(), put_back(&["project/a"]));
}

#[test]
fn a_root_that_is_one_file_or_has_an_exclusion_reaches_no_further() {
    let scratch = Scratch::new();
    let secret = scratch.path("outside/secret");
    fs::write(scratch.path("outside/file"), "old file").unwrap();
    for roots in [scratch.roots("outside/file"), scratch.roots("outside").excluding(&secret)] {
        let mut recorder = scratch.recorder_in(roots, None, CLOSED);
        scratch.write(&mut recorder, "outside/file", "changed");
        recorder.around(&scratch, FileOp::Write(&secret), || true);
        assert_eq!(recorder.end_jail(&scratch).first, [secret.as_path()]);
        assert!(scratch.stored().contains("old file") && !scratch.stored().contains(CANARY));
        assert_eq!(scratch.undo_latest(), put_back(&["outside/file"]));
    }
}

#[test]
fn the_hosts_root_directory_is_never_opened_as_a_root() {
    let paths = ["/", "/no-such-top-level-entry"];
    for roots in [RootDirs::open(paths), RootDirs::open_replaceable(paths)] {
        assert_eq!(roots.unwrap().paths().count(), 0);
    }
}

#[test]
fn a_replaceable_root_is_followed_when_it_is_removed_and_made_again() {
    let scratch = Scratch::new();
    let [dir, file] = ["project/dir", "project/dir/b"].map(|it| scratch.path(it));
    let mut recorder =
        scratch.recorder_in(RootDirs::open_replaceable([&dir]).unwrap(), None, CLOSED);
    recorder.around(&scratch, FileOp::Remove(&file), || fs::remove_file(&file).is_ok());
    recorder.around(&scratch, FileOp::Remove(&dir), || fs::remove_dir(&dir).is_ok());
    recorder.around(&scratch, FileOp::Touch(&dir), || fs::create_dir(&dir).is_ok());
    scratch.write(&mut recorder, "project/dir/new", "new");
    recorder.end_jail(&scratch);
    assert_eq!(scratch.undo_latest(), put_back(&["project/dir/b", "project/dir/new"]));
    assert_eq!(scratch.read("project/dir/b"), "old b");
}

#[test]
fn written_paths_come_in_batches_once_for_each_command_even_with_undo_off() {
    let mut scratch = Scratch::new();
    scratch.config.enabled = false;
    let (mut recorder, file) = (scratch.recorder(), scratch.path("project/a"));
    for _command in 0..2 {
        scratch.write(&mut recorder, "project/a", "1");
        scratch.write(&mut recorder, "project/missing/fails", "1");
        assert!(recorder.take_written().is_empty());
        assert!(!recorder.tick());
        assert_eq!(recorder.take_written(), [file.as_path()]);
        scratch.write(&mut recorder, "project/a", "2");
        recorder.end_command(&scratch);
        assert!(recorder.take_written().is_empty());
    }
    for number in 0..600 {
        recorder.around(&scratch, FileOp::Touch(&file.with_extension(number.to_string())), || true);
    }
    assert_eq!(recorder.take_written().len(), 512);
    recorder.end_jail(&scratch);
    assert_eq!(recorder.take_written().len(), 88);
    assert!(!scratch.path("state").exists());
}

#[test]
fn a_change_after_the_checkpoint_is_the_users() {
    let scratch = Scratch::new();
    let mut recorder = scratch.recorder();
    scratch.write(&mut recorder, "project/a", "the skill's");
    assert!(!recorder.tick());
    fs::write(scratch.path("project/a"), "the user's version").unwrap();
    recorder.end_jail(&scratch);
    let left_alone = (PathBuf::from("project/a"), Outcome::LeftAlone(Reason::ChangedSince));
    assert_eq!(scratch.undo_latest(), [left_alone]);
}

#[test]
fn a_file_that_is_still_open_moves_to_the_next_activations_journal() {
    /// Stands in for the lease: a file has a writer for as long as it says so.
    const BY_CONTENT: HasWriter =
        |file| Some(std::io::read_to_string(file).ok()?.starts_with("open"));
    let scratch = Scratch::new();
    let mut recorder = scratch.recorder_in(scratch.roots("project"), Some("session"), BY_CONTENT);
    scratch.write(&mut recorder, "project/a", "open, first activation");
    assert!(recorder.tick());
    recorder.end_command(&scratch);
    end_activation(&scratch, "session", "id");

    scratch.write(&mut recorder, "project/new", "new");
    fs::write(scratch.path("project/a"), "closed").unwrap();
    recorder.end_jail(&scratch);
    assert_eq!(scratch.journals().len(), 2);
    assert_eq!(scratch.undo_latest(), put_back(&["project/a", "project/new"]));
    assert_eq!(scratch.read("project/a"), "open, first activation");
}

#[test]
fn a_change_goes_ahead_when_it_cannot_be_saved() {
    let mut scratch = Scratch::new();
    scratch.config.max_mb = 0;
    let mut recorder = scratch.recorder();
    scratch.write(&mut recorder, "project/a", "new a");
    let (first, cause) = (vec![scratch.path("project/a")], Some(Failure::BackupsFull));
    assert_eq!(recorder.end_jail(&scratch), NotSaved { count: 1, first, cause });
    let failed = Outcome::Failed(Reason::NotBackedUp(Failure::BackupsFull));
    assert_eq!(scratch.undo_latest(), [(Path::new("project/a").into(), failed)]);
    assert_eq!(scratch.read("project/a"), "new a");
}

#[test]
fn a_journal_that_could_not_be_opened_is_tried_again_at_the_next_command() {
    let scratch = Scratch::new();
    fs::write(scratch.path("state"), "in the way").unwrap();
    let mut recorder = scratch.recorder();
    scratch.write(&mut recorder, "project/a", "new a");
    assert_eq!(recorder.end_command(&scratch).first, [scratch.path("project/a")]);
    fs::remove_file(scratch.path("state")).unwrap();
    scratch.write(&mut recorder, "project/dir/b", "new b");
    assert_eq!(recorder.end_jail(&scratch), NotSaved::default());
    assert_eq!(scratch.undo_latest(), put_back(&["project/dir/b"]));
}

#[test]
fn a_run_whose_empty_journal_was_deleted_still_records_a_later_change() {
    let scratch = Scratch::new();
    let mut recorder = scratch.recorder();
    recorder.around(&scratch, FileOp::Touch(&scratch.path("project/a")), || false);
    recorder.end_command(&scratch);
    assert!(scratch.journals().is_empty());
    scratch.write(&mut recorder, "project/a", "new a");
    recorder.end_jail(&scratch);
    assert_eq!(scratch.undo_latest(), put_back(&["project/a"]));
}
