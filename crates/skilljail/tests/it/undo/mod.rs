//! Undo, and the log of writes. Each test shows the damage before it shows the damage gone.

mod attributes;
mod damage;
mod external_writers;
mod interrupted;
mod large_files;
mod later_changes;
mod multiple_activations;
mod released_api;
mod repositories;
mod restoring;
mod sessions;
mod snapshots;
mod storage;
mod turns;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::harness::{Ran, World};
use crate::jail::works;

/// A little of everything that a workspace holds.
pub const VARIED: &str = "
    mkdir -p src/deep docs empty sealed
    for name in a b c d src/main src/deep/leaf docs/guide sealed/kept; do echo \"$name\" > $name; done
    echo '#!/bin/sh' > tool; chmod 750 tool; chmod 600 b; chmod 711 empty; chmod 555 sealed
    ln -s src/main link; ln -s nowhere dangling; mkfifo pipe; echo twin > one; ln one two
    echo odd > $'\\xff\\n'; touch -d 2001-02-03 a";

/// One change of each kind to [`VARIED`].
pub const HAVOC: &str = "
    echo scrambled > a; rm b link pipe one two $'\\xff\\n'; ln -sfn a dangling; chmod 644 tool; touch tool
    mv c swap; mv d c; mv swap d; mv src lib; echo more >> lib/main
    rm -r docs; echo file > docs; rmdir empty; chmod 755 sealed; rm sealed/kept
    mkdir -p new/inner; echo new > new/inner/file; ln -s .. new/up; chmod 500 new/inner";

/// A world whose read-only directories are made writable on drop, so that an ordinary user can remove it.
pub struct Scene(World);

impl std::ops::Deref for Scene {
    type Target = World;

    fn deref(&self) -> &World {
        &self.0
    }
}

impl Drop for Scene {
    fn drop(&mut self) {
        self.sh("chmod -R u+rwX .");
    }
}

#[track_caller]
pub fn prepared(manifest: Option<&str>, setup: &str) -> Scene {
    Scene(crate::jail::prepared(manifest, setup))
}

type Picture = BTreeMap<PathBuf, (u32, Option<(u64, i64, i64)>, Vec<u8>)>;

/// Each path's `st_mode`, a regular file's link count and mtime, and its content or symlink target.
pub fn picture(root: &Path) -> Picture {
    let (mut pending, mut picture) = (vec![root.to_owned()], Picture::new());
    while let Some(path) = pending.pop() {
        let found = path.symlink_metadata().unwrap();
        let content = if found.is_file() {
            fs::read(&path).unwrap_or_default()
        } else {
            path.read_link().unwrap_or_default().into_os_string().into_encoded_bytes()
        };
        if found.is_dir() {
            pending.extend(
                fs::read_dir(&path).into_iter().flatten().map(|entry| entry.unwrap().path()),
            );
        }
        let dated = found.is_file().then(|| (found.nlink(), found.mtime(), found.mtime_nsec()));
        picture.insert(path.strip_prefix(root).unwrap().into(), (found.mode(), dated, content));
    }
    picture
}

#[track_caller]
pub fn assert_is_as(world: &World, before: &Picture) {
    let now = picture(&world.project);
    let paths = before.keys().chain(now.keys()).filter(|path| before.get(*path) != now.get(*path));
    let wrong: Vec<_> = paths.take(5).map(|path| (path, before.get(path), now.get(path))).collect();
    assert!(wrong.is_empty(), "not as it was: {wrong:?}");
}

/// A world in which the skill `s` has run `script`, and a picture from before that.
#[track_caller]
fn damaged(setup: &str, script: &str) -> (Scene, Picture) {
    let world = prepared(None, setup);
    let before = damage(&world, script);
    (world, before)
}

#[track_caller]
fn damage(world: &World, script: &str) -> Picture {
    let before = picture(&world.project);
    works(world, script);
    assert!(picture(&world.project) != before, "the script changed nothing");
    before
}

const UNDO: [&str; 4] = ["undo", "--skill", "s", "--yes"];

#[track_caller]
fn undo(world: &World) -> Ran {
    world.skilljail(&UNDO)
}

/// The content of the first copy that a report names as `what`.
#[track_caller]
fn named(world: &World, ran: &Ran, what: &str) -> String {
    let (_, rest) = ran.says(what).stdout.split_once(&format!("{what}: ")).unwrap();
    world.sh(&format!("cat {}", rest.lines().next().unwrap())).ok().stdout.clone()
}

/// The binary itself, for a test that must start it in its own way.
fn binary(world: &World) -> PathBuf {
    world.plugin().join("target/release/skilljail")
}

/// Moves the state to another file system, where nothing can be saved or restored by a hard link.
fn keep_state_elsewhere(world: &World) -> tempfile::TempDir {
    let state = tempfile::TempDir::with_prefix_in("skilljail-test-", "/dev/shm").unwrap();
    assert_ne!(state.path().metadata().unwrap().dev(), world.project.metadata().unwrap().dev());
    world.set_env("SKILLJAIL_HOME", state.path());
    state
}

/// The content of each saved copy.
fn copies(world: &World) -> Vec<String> {
    let found = world.sh("cat ~/.skilljail/undo/*/copies/* 2>/dev/null | sort");
    found.stdout.lines().map(String::from).collect()
}

/// Each path in the audit log's `write` entries, from the project on.
fn logged_writes(world: &World) -> Vec<Vec<String>> {
    let log: Value =
        serde_json::from_str(&world.skilljail(&["audit", "--json"]).ok().stdout).unwrap();
    let project = format!("{}/", world.project.display());
    let batches =
        log["entries"].as_array().unwrap().iter().filter(|entry| entry["event"] == "write");
    let name = |path: &Value| path.as_str().unwrap().replace(&project, "");
    batches.map(|entry| entry["paths"].as_array().unwrap().iter().map(name).collect()).collect()
}
