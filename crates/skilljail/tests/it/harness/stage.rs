//! Finds the checkout and its built binaries, and copies them into a world.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use super::process::run;

const PLUGIN_DIRS: [&str; 4] = [".claude-plugin", "hooks", "commands", "skills"];

pub fn repo() -> PathBuf {
    let compiled_in = || Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    env::var_os("SKILLJAIL_TEST_REPO").map_or_else(compiled_in, PathBuf::from)
}

/// The path of a built program. It is found relative to this test's own executable, so that a
/// build still works after it has been moved.
pub fn binary(name: &str) -> PathBuf {
    let test = env::current_exe().unwrap();
    let beside_deps = || test.ancestors().nth(2).unwrap().to_owned();
    let dir = env::var_os("SKILLJAIL_TEST_PROGRAMS").map_or_else(beside_deps, PathBuf::from);
    let path = dir.join(name);
    assert!(path.is_file(), "{} is missing: run `cargo build --workspace` first", path.display());
    path
}

pub fn plugin(stage: &Path) {
    for name in PLUGIN_DIRS {
        let source = repo().join(name);
        if source.exists() {
            copy(&source, &stage.join(name));
        }
    }
    link(&binary("skilljail"), &stage.join("target/release/skilljail"));
}

/// Hard-links a program, or copies it across file systems.
pub fn link(from: &Path, to: &Path) {
    fs::create_dir_all(to.parent().unwrap()).unwrap();
    if fs::hard_link(from, to).is_err() {
        copy(from, to);
    }
}

/// Copies a file or a tree in a child process. If this process held an executable open for
/// writing, another test's fork would inherit it, and running it would fail with ETXTBSY.
pub fn copy(from: &Path, to: &Path) {
    fs::create_dir_all(to.parent().unwrap()).unwrap();
    run(Command::new("cp").arg("-RT").arg(from).arg(to)).ok();
}
