//! CPython's own tests, from Debian's package, have the same outcomes in a `native` jail as outside.
//!
//! `cpython.tsv` lists the tests that are left out, and those that are expected to differ.

use std::collections::{BTreeMap, BTreeSet};
use std::thread;

use skilljail_core::path::name_matches;

use crate::harness::{World, offline};
use crate::jail::prepared;

/// A difference counts only if it shows this many times in a row, since a busy machine can fail any
/// test that has a timeout.
const TRIES: usize = 3;

/// By test: `passed`, `failed` or `skipped`, and the traceback or the reason.
type Outcomes = BTreeMap<String, (String, String)>;

/// The patterns of this kind in `cpython.tsv` that are about `module`.
fn listed(kind: &str, module: &str) -> Vec<&'static str> {
    let rows =
        include_str!("cpython.tsv").lines().filter(|row| !row.is_empty() && !row.starts_with('#'));
    let pattern = |row: &'static str| match row.split('\t').collect::<Vec<_>>()[..] {
        [found @ ("differs" | "left-out"), pattern, reason] if !reason.is_empty() => {
            (found == kind && pattern.split('.').next() == Some(module)).then_some(pattern)
        }
        _ => panic!("not a kind, a pattern and a reason: {row}"),
    };
    rows.filter_map(pattern).collect()
}

fn world() -> World {
    let world = prepared(None, "mkdir ../tmp");
    world.write("home/.skilljail/config.toml", "jail.backend = \"native\"\n");
    world.write("project/cpython.py", include_str!("cpython.py"));
    world
}

/// Runs the module outside a jail and in one, side by side. `cpython.py` describes the filters.
fn run_both(module: &str, filters: impl Iterator<Item = String>) -> [Outcomes; 2] {
    let filters: String = filters.map(|filter| format!(" '{filter}'")).collect();
    let script = format!("/usr/bin/python3 -B cpython.py {module}{filters}");
    thread::scope(|threads| {
        let outside = threads.spawn(|| world().sh(&format!("TMPDIR=${{PWD%/*}}/tmp {script}")));
        let inside = world().jailed("s", &script);
        [outside.join().unwrap(), inside].map(|ran| serde_json::from_str(&ran.ok().stdout).unwrap())
    })
}

fn differences([outside, inside]: &[Outcomes; 2]) -> BTreeSet<String> {
    let differs = |test: &&String| {
        let [outside, inside] =
            [outside, inside].map(|side| side.get(*test).map(|(outcome, _)| outcome));
        outside != inside
    };
    outside.keys().chain(inside.keys()).filter(differs).cloned().collect()
}

fn has_parity(module: &str) {
    let left_out = listed("left-out", module).into_iter().map(|pattern| format!("-{pattern}"));
    let mut sides = run_both(module, left_out);
    let passed =
        Vec::from_iter(sides[0].iter().filter(|(_, it)| it.0 == "passed").map(|(test, _)| test));
    assert!(passed.len() > 50, "only {} tests pass with no jail: {:#?}", passed.len(), sides[0]);

    let (expected, found) = (listed("differs", module), differences(&sides));
    // A test that this machine cannot pass even outside says nothing about its row.
    let is_stale = |pattern: &&&str| {
        passed.iter().any(|test| name_matches(pattern, test) && !found.contains(*test))
    };
    let stale: Vec<_> = expected.iter().filter(is_stale).collect();
    assert!(
        stale.is_empty(),
        "these no longer differ, so take them out of cpython.tsv: {stale:#?}"
    );

    let is_new = |test: &String| !expected.iter().any(|pattern| name_matches(pattern, test));
    let mut new: BTreeSet<_> = found.into_iter().filter(is_new).collect();
    for _ in 1..TRIES {
        // A failure in setting up a whole class has a name with spaces, and cannot be run alone.
        if new.is_empty() || new.iter().any(|test| test.contains(' ')) {
            break;
        }
        println!("running again: {new:?}");
        sides = run_both(module, new.iter().map(|test| format!("+{test}")));
        new = differences(&sides);
    }
    let describe = |test: &String| {
        let [outside, inside] =
            sides.each_ref().map(|side| side.get(test).cloned().unwrap_or_default());
        format!(
            "{test}\noutside: {} {}\nin the jail: {} {}\n",
            outside.0, outside.1, inside.0, inside.1
        )
    };
    assert!(new.is_empty(), "{}", new.iter().map(describe).collect::<String>());
}

#[test]
fn os_behaves_as_outside() {
    offline(|| has_parity("test_os"));
}

#[test]
fn shutil_behaves_as_outside() {
    offline(|| has_parity("test_shutil"));
}

#[test]
fn tempfile_behaves_as_outside() {
    offline(|| has_parity("test_tempfile"));
}

#[test]
fn subprocess_behaves_as_outside() {
    offline(|| has_parity("test_subprocess"));
}

#[test]
fn socket_behaves_as_outside() {
    offline(|| has_parity("test_socket"));
}

#[test]
fn multiprocessing_behaves_as_outside() {
    offline(|| has_parity("test_multiprocessing_fork"));
}
