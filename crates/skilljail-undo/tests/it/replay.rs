//! Replay and planning, on journals that are damaged, or that an earlier release wrote.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use skilljail_undo::{Failure, Outcome, Reason};

use crate::Scratch;
use crate::invariants::replay_and_plan;

fn lines(records: &[Value]) -> Vec<u8> {
    records.iter().flat_map(|record| format!("{record}\n").into_bytes()).collect()
}

fn outcomes(records: &[Value]) -> Vec<Outcome> {
    let items = replay_and_plan(&Scratch::new().root, &lines(records));
    items.into_iter().map(|item| item.outcome).collect()
}

fn stat(kind: Value, inode: u64, size: u64, time: i64) -> Value {
    json!({"kind": kind, "inode": [1, inode, 0], "mode": 0o644, "owner": [0, 0], "size": size,
        "links": inode, "modified": [time, time], "changed": time})
}

/// Says that the skill created `path`, and was killed while it wrote there.
fn created(path: &str) -> Value {
    json!({"was": {"path": path, "state": null, "at": i64::MAX}})
}

#[test]
fn only_a_path_inside_the_roots_is_planned() {
    assert_eq!(outcomes(&[created("@/project/a")]), [Outcome::PutBack]);
    let outside = Outcome::Failed(Reason::Error(Failure::OutsideRoots));
    assert_eq!(outcomes(&[created("@/outside/secret")]), [outside]);
    for path in ["@/project/../outside/secret", "@/project/link/secret", "project/a", "/", ""] {
        assert_eq!(outcomes(&[created(path)]), [], "{path}");
    }
}

#[test]
fn a_failed_backup_is_read_with_or_without_its_typed_cause() {
    let before = stat(json!("file"), 1, 5, 0);
    let was = json!({"was": {"path": "@/project/gone", "state": before, "at": 0}});
    for (lost, cause) in [
        (json!({"inode": [1, 1, 0], "why": "text"}), Failure::Other("text".into())),
        (json!({"inode": [1, 1, 0], "why": "text", "cause": "backups-full"}), Failure::BackupsFull),
        (json!({"inode": [1, 1, 0], "why": "text", "cause": {"os": 28}}), Failure::Os(28)),
    ] {
        let expected = Outcome::Failed(Reason::NotBackedUp(cause));
        assert_eq!(outcomes(&[was.clone(), json!({"lost": lost})]), [expected]);
    }
}

#[test]
fn a_truncated_line_costs_no_other_record() {
    let mut journal = lines(&[created("@/project/dir/b")]);
    journal.truncate(20);
    journal.push(b'\n');
    journal.extend(lines(&[created("@/project/a")]));
    let scratch = Scratch::new();
    let items = replay_and_plan(&scratch.root, &journal);
    assert_eq!(items.iter().map(|it| &it.path).collect::<Vec<_>>(), [&scratch.path("project/a")]);
}

/// Well-formed records with few paths and inodes, so that they refer to each other, and with
/// extreme numbers.
fn record() -> impl Strategy<Value = Value> {
    let path =
        "(@/project|@/project|@/outside|@|)(/(a|dir|b|link|secret|\\.git|HEAD|\\.\\.?)){0,2}";
    let path = prop::string::string_regex(path).unwrap();
    let kind = select(vec![json!("file"), json!("folder"), json!("other"), json!({"link": ".."})]);
    let (size, time) = (select(vec![0, 5, u64::MAX]), select(vec![i64::MIN, 0, i64::MAX]));
    let copy = select(vec!["1-1-0-5-0-0", "../a", ""]);
    (0..14, path, kind, 1..3_u64, size, time, copy).prop_map(
        |(tag, path, kind, number, size, at, copy)| {
            let (state, inode) = (stat(kind, number, size, at), json!([1, number, 0]));
            match tag {
                0 | 1 => json!({"was": {"path": path, "state": state, "at": at}}),
                2 | 3 => json!({"was": {"path": path, "state": null, "at": at}}),
                4 => json!({"again": {"path": path, "at": at}}),
                5 => json!({"left": {"path": path, "state": (size > 0).then_some(state)}}),
                6 => json!({"saved": {"inode": inode, "bytes": size}}),
                7 => json!({"spared": {"inode": inode, "copy": copy}}),
                8 => json!({"lost": {"inode": inode, "why": copy}}),
                9 => json!({"contested": {"inode": inode}}),
                10 => json!({"undoing": {"path": path, "at": at}}),
                11 => json!({"undone": {"path": path}}),
                12 => json!({"restored": {"path": path, "state": state, "was": [1, 1, 0]}}),
                _ => json!({"owed": {"path": path, "mode": 0}}),
            }
        },
    )
}

#[test]
fn any_journal_keeps_the_invariants() {
    let scratch = Scratch::new();
    let config = ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    };
    let records = prop::collection::vec(record(), 0..30);
    let damage = prop::collection::vec(any::<(prop::sample::Index, u8)>(), 0..4);
    proptest!(config, |(records in records, damage in damage)| {
        let mut journal = lines(&records);
        for (index, byte) in damage {
            journal.insert(index.index(journal.len() + 1), byte);
        }
        replay_and_plan(&scratch.root, &journal);
    });
}
