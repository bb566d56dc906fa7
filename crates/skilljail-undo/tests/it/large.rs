//! The cost of a change follows that change, and not what came before it or what waits beside it.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use skilljail_undo::journal::FileOp;
use skilljail_undo::{Outcome, Recorder, end_turn, latest_turn, undo};

use crate::Scratch;

const FILES: usize = 2500;

fn session_recorder(scratch: &Scratch) -> Recorder {
    let is_the_log = |file: &File| Some(file.metadata().ok()?.len() % 7 == 0);
    scratch.recorder_in(scratch.roots("project"), Some("session"), is_the_log)
}

/// The length of each segment, oldest first.
fn segment_lengths(scratch: &Scratch) -> Vec<u64> {
    let journal = fs::read_dir(scratch.path("state/undo")).unwrap().next().unwrap().unwrap().path();
    let later = (1..).map(|number| format!("turn-{number}-journal.jsonl"));
    let names = ["journal.jsonl".to_owned()].into_iter().chain(later);
    names.map_while(|name| Some(journal.join(name).metadata().ok()?.len())).collect()
}

fn count_files(dir: &Path) -> usize {
    fs::read_dir(dir).map_or(0, Iterator::count)
}

fn with_large_tree() -> Scratch {
    let scratch = Scratch::new();
    fs::create_dir_all(scratch.path("project/tree/sub")).unwrap();
    (0..FILES).for_each(|name| {
        fs::write(scratch.path(&format!("project/tree/sub/{name}")), "old").unwrap()
    });
    scratch
}

#[test]
fn a_large_turn_leaves_hooks_an_empty_segment_and_is_still_undone_as_one() {
    let scratch = Scratch::new();
    let mut recorder = session_recorder(&scratch);
    scratch.write(&mut recorder, "project/a", "first");
    recorder.end_command(&scratch);
    end_turn(&scratch, "session");

    // This file counts as open throughout, since its length is always a multiple of 7.
    scratch.write(&mut recorder, "project/dir/b", "1234567");
    (0..500).for_each(|name| scratch.write(&mut recorder, &format!("project/dir/{name}"), "new"));
    recorder.end_command(&scratch);
    assert!(matches!(segment_lengths(&scratch)[..], [_, (100_000..), (..2000)]));
    File::options()
        .append(true)
        .open(scratch.path("project/dir/b"))
        .unwrap()
        .write_all(b"7654321")
        .unwrap();
    scratch.write(&mut recorder, "project/dir/0", "newer");
    scratch.write(&mut recorder, "project/dir/b", "12345");
    recorder.end_jail(&scratch);

    let items = undo(&scratch, &latest_turn(&scratch.journals()).unwrap()[0], |_| None).unwrap();
    assert!(items.iter().all(|it| it.is_put_back() && !it.has_user_version));
    assert_eq!(count_files(&scratch.path("project/dir")), 1);
    assert_eq!([scratch.read("project/a"), scratch.read("project/dir/b")], ["first", "old b"]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_hook_reads_none_of_the_records_of_an_earlier_large_command() {
    use skilljail_undo::{after_file_tool, before_file_tool};
    let bytes_read = || {
        let io = fs::read_to_string("/proc/thread-self/io").unwrap();
        io.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap()
    };
    let scratch = with_large_tree();
    let mut recorder = session_recorder(&scratch);
    scratch.rename(&mut recorder, "project/tree", "project/moved");
    (0..500).for_each(|name| scratch.write(&mut recorder, &format!("project/{name}"), "new"));
    recorder.end_command(&scratch);

    let at_start = bytes_read();
    let (session, file) = (scratch.path("state/sessions/session"), scratch.path("project/a"));
    for _turn in 0..2 {
        before_file_tool(&scratch, &session, "call", scratch.owner(Some("session")), &file)
            .unwrap();
        fs::write(&file, "new").unwrap();
        after_file_tool(&scratch, &session, "call").unwrap();
        end_turn(&scratch, "session");
    }
    let (read, stored) = (bytes_read() - at_start, segment_lengths(&scratch).iter().sum::<u64>());
    assert!(read < 150_000 && stored > 800_000, "{read} of {stored}");
}

#[test]
fn renaming_a_large_directory_takes_a_short_record_for_each_entry() {
    let scratch = with_large_tree();
    let mut recorder = session_recorder(&scratch);
    scratch.rename(&mut recorder, "project/tree", "project/moved");
    let lengths = segment_lengths(&scratch);
    assert!(lengths[0] < 1000 * 800 + 1500 * 150, "{lengths:?}");
    for name in (0..FILES).step_by(100) {
        scratch.write(&mut recorder, &format!("project/moved/sub/{name}"), "changed!");
        scratch.remove(&mut recorder, &format!("project/moved/sub/{}", name + 1));
    }
    scratch.rename(&mut recorder, "project/moved/sub", "project/again");
    recorder.end_jail(&scratch);

    assert!(scratch.undo_latest().iter().all(|(_, outcome)| *outcome == Outcome::PutBack));
    assert!((0..FILES).all(|name| scratch.read(&format!("project/tree/sub/{name}")) == "old"));
    assert!(!scratch.path("project/moved").exists() && !scratch.path("project/again").exists());
}

#[test]
fn a_failed_rename_of_a_large_directory_changes_nothing() {
    let scratch = with_large_tree();
    let mut recorder = session_recorder(&scratch);
    let (from, to) = (&scratch.path("project/tree"), &scratch.path("project/moved"));
    recorder.around(&scratch, FileOp::Move { from, to, exchange: false }, || false);
    recorder.end_jail(&scratch);
    assert!(!scratch.journals()[0].has_lasting_change().unwrap());
}

#[test]
fn other_changes_go_ahead_while_a_large_file_is_saved_and_a_stale_copy_is_not_used() {
    for is_changed_meanwhile in [false, true] {
        let scratch = Scratch::new();
        scratch.fill("project/large", 5000);
        let (mut recorder, large) = (scratch.recorder(), scratch.path("project/large"));
        assert!(!recorder.is_ready_for(&scratch, FileOp::Write(&large)));
        scratch.write(&mut recorder, "project/a", "new a");
        while !recorder.is_ready_for(&scratch, FileOp::Write(&large)) {
            std::thread::yield_now();
        }
        if is_changed_meanwhile {
            fs::write(&large, "the user's").unwrap();
        }
        let before = scratch.read("project/large");
        scratch.write(&mut recorder, "project/large", "the skill's");
        recorder.end_jail(&scratch);
        scratch.undo_latest();
        assert!(scratch.read("project/large") == before && scratch.stored().len() < 10_000);
    }
}
