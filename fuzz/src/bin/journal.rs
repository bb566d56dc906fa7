//! An undo journal, through replay to a plan. In the input, `@` stands for the scratch directory.
#![no_main]

#[path = "../../../crates/skilljail-undo/tests/it/invariants.rs"]
mod invariants;

use std::path::PathBuf;
use std::sync::LazyLock;

static ROOT: LazyLock<PathBuf> = LazyLock::new(|| {
    let home = std::env::var("SKILLJAIL_FUZZ_HOME").expect("run this with scripts/fuzz");
    let root = PathBuf::from(home).canonicalize().unwrap().join("journal");
    invariants::populate(&root);
    root
});

libfuzzer_sys::fuzz_target!(|journal: &[u8]| {
    invariants::replay_and_plan(&ROOT, journal);
});
