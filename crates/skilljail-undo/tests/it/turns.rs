//! A session's turns, undone one by one or all together.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use proptest::prelude::*;
use skilljail_undo::journal::FileOp;
use skilljail_undo::{
    NotSaved, Outcome, PlanItem, Reason, Recorder, end_turn, latest_turn, preview, preview_all,
    undo,
};

use crate::{CLOSED, Scratch, regular_files};

type Files = BTreeMap<PathBuf, (u32, Vec<u8>)>;

#[derive(Clone, Debug)]
enum Step {
    Write(&'static str),
    Remove(&'static str),
    Chmod(&'static str),
    Rename(&'static str, &'static str),
    /// Starts the next turn.
    Prompt,
    UndoTurn,
}

impl Scratch {
    fn session_recorder(&self) -> Recorder {
        self.recorder_in(self.roots("project"), Some("session"), CLOSED)
    }

    /// One turn with one command, which writes these files.
    fn turn(&self, recorder: &mut Recorder, files: &[(&str, &str)]) -> NotSaved {
        end_turn(self, "session");
        files.iter().for_each(|(name, content)| self.write(recorder, name, content));
        recorder.end_jail(self)
    }

    /// Also checks that the preview said what was then done.
    fn undo_turn(&self) -> Vec<PlanItem> {
        let turn = latest_turn(&self.journals()).unwrap();
        let planned = preview_all(&turn, CLOSED).unwrap();
        let done: Vec<_> = turn.iter().flat_map(|it| undo(self, it, CLOSED).unwrap()).collect();
        assert_eq!(summary(&planned), summary(&done));
        done
    }

    fn undo_activation(&self) -> Vec<PlanItem> {
        let Some(journal) = self.journals().pop() else { return Vec::new() };
        let planned = preview(&journal, CLOSED).unwrap();
        let done = undo(self, &journal, CLOSED).unwrap();
        assert_eq!(summary(&planned), summary(&done));
        done
    }

    /// Each regular file's mode and content.
    fn files(&self) -> Files {
        let read = |file: &Path| (file.metadata().unwrap().mode(), fs::read(file).unwrap());
        let files = regular_files(&self.path("project"));
        files.iter().map(|file| (file.clone(), read(file))).collect()
    }

    fn make(&self, recorder: &mut Recorder, step: &Step, content: &str) {
        let at = |name| format!("project/{name}");
        match *step {
            Step::Write(name) => self.write(recorder, &at(name), content),
            Step::Remove(name) => self.remove(recorder, &at(name)),
            Step::Chmod(name) => {
                let path = &self.path(&at(name));
                let flip = |old: fs::Metadata| fs::Permissions::from_mode(old.mode() ^ 0o010);
                let chmod = || fs::set_permissions(path, flip(path.metadata()?));
                recorder.around(self, FileOp::Touch(path), || chmod().is_ok());
            }
            Step::Rename(from, to) if from != to => self.rename(recorder, &at(from), &at(to)),
            _ => {}
        }
        recorder.end_jail(self);
    }
}

fn summary(items: &[PlanItem]) -> Vec<(&Path, String)> {
    items.iter().map(|it| (&*it.path, format!("{:?} {:?}", it.action, it.outcome))).collect()
}

fn step() -> impl Strategy<Value = Step> {
    let name = || prop::sample::select(vec!["a", "dir/b", "c"]);
    prop_oneof![
        3 => name().prop_map(Step::Write),
        1 => name().prop_map(Step::Remove),
        1 => name().prop_map(Step::Chmod),
        3 => (name(), name()).prop_map(|(from, to)| Step::Rename(from, to)),
        4 => Just(Step::Prompt),
        2 => Just(Step::UndoTurn),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_turns_are_undone_one_by_one_and_the_rest_together(
        steps in prop::collection::vec(step(), 1..24),
    ) {
        let scratch = Scratch::new();
        let (mut recorder, original) = (scratch.session_recorder(), scratch.files());
        // The project at the start of each turn that changed it, and of the current turn.
        let (mut starts, mut start) = (Vec::new(), original.clone());
        for (index, step) in steps.iter().enumerate() {
            if matches!(step, Step::Prompt | Step::UndoTurn) {
                starts.extend((scratch.files() != start).then_some(start));
                end_turn(&scratch, "session");
                if matches!(step, Step::UndoTurn) && let Some(expected) = starts.pop() {
                    let items = scratch.undo_turn();
                    prop_assert!(items.iter().all(PlanItem::is_put_back), "{:?}", summary(&items));
                    prop_assert_eq!(scratch.files(), expected);
                }
                start = scratch.files();
            } else {
                // Each write has a size of its own, since timestamps are too coarse to tell them apart.
                scratch.make(&mut recorder, step, &"x".repeat(10 + index));
            }
        }
        let items = scratch.undo_activation();
        prop_assert!(items.iter().all(PlanItem::is_put_back), "{:?}", summary(&items));
        prop_assert_eq!(scratch.files(), original);
        prop_assert!(scratch.journals().len() <= 1);
    }
}

#[test]
fn the_users_edit_between_two_turns_is_what_both_kinds_of_undo_go_back_to() {
    for undo in [Scratch::undo_turn, Scratch::undo_activation] {
        let scratch = Scratch::new();
        let mut recorder = scratch.session_recorder();
        scratch.turn(&mut recorder, &[("project/a", "first")]);
        fs::write(scratch.path("project/a"), "the user's").unwrap();
        scratch.turn(&mut recorder, &[("project/a", "second")]);
        assert!(undo(&scratch)[0].is_put_back());
        assert_eq!(scratch.read("project/a"), "the user's");
        assert!(scratch.stored().contains("old a"));
    }
}

#[test]
fn a_turn_that_is_left_alone_does_not_hide_the_one_before_it() {
    let scratch = Scratch::new();
    let mut recorder = scratch.session_recorder();
    scratch.turn(&mut recorder, &[("project/dir/b", "first")]);
    scratch.turn(&mut recorder, &[("project/a", "second")]);
    fs::write(scratch.path("project/a"), "the user's").unwrap();
    let left = scratch.undo_turn().remove(0);
    assert_eq!(left.outcome, Outcome::LeftAlone(Reason::ChangedSince));
    assert_eq!(scratch.undo_turn().len(), 1);
    assert_eq!([scratch.read("project/a"), scratch.read("project/dir/b")], ["the user's", "old b"]);
    assert_eq!(fs::read_to_string(left.earlier.unwrap()).unwrap(), "old a");
    assert!(scratch.undo_turn().is_empty());
}

#[test]
fn a_hard_link_from_one_turn_is_removed_after_its_file_was_written_in_the_next() {
    let scratch = Scratch::new();
    let (mut recorder, before) = (scratch.session_recorder(), scratch.files());
    let [from, to] = &["project/a", "project/twin"].map(|it| scratch.path(it));
    recorder.around(&scratch, FileOp::Link { from, to }, || fs::hard_link(from, to).is_ok());
    recorder.end_command(&scratch);
    scratch.turn(&mut recorder, &[("project/a", "written")]);
    scratch.undo_activation();
    assert_eq!(scratch.files(), before);
}

#[test]
fn the_versions_between_turns_neither_fill_the_limit_nor_pile_up() {
    for (size, turns) in [(300 << 10, 8), (10, 45)] {
        let mut scratch = Scratch::new();
        scratch.config.max_mb = 1;
        let (mut recorder, before) = (scratch.session_recorder(), scratch.files());
        for turn in 0..turns {
            let content = "x".repeat(size + turn);
            assert_eq!(
                scratch.turn(&mut recorder, &[("project/a", &content)]),
                NotSaved::default()
            );
        }
        assert!(scratch.journals()[0].turns().count() < turns);
        scratch.undo_turn();
        assert_eq!(scratch.read("project/a").len(), size + turns - 2);
        scratch.undo_activation();
        assert_eq!(scratch.files(), before);
    }
}
