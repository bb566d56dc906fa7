//! Undo never removes the last copy of anything, whatever the changes and the file system.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use rustix::fs::{CWD, RenameFlags, renameat_with};
use skilljail_undo::journal::FileOp;
use skilljail_undo::{Outcome, Recorder, RootDirs, end_turn, undo};
use tempfile::TempDir;

use crate::{CLOSED, Scratch, regular_files};

const CASES: usize = 100;
const IN_NAMESPACE: &str = "SKILLJAIL_TEST_OWN_MOUNTS";
/// The first five exist at the start, and `twin` is a hard link to `b`.
const FILES: [&str; 9] = ["a", "b", "dir/c", "dir/d", "twin", "new", "other", "dir/new", "moved/c"];
const DIRS: [&str; 2] = ["dir", "moved"];

#[derive(Clone, Copy, Debug)]
enum Step {
    Append(&'static str),
    Remove(&'static str),
    Chmod(&'static str),
    Touch(&'static str),
    Rename(&'static str, &'static str),
    Exchange(&'static str, &'static str),
    Link(&'static str, &'static str),
    /// What `mv` does across file systems.
    CopyAndRemove(&'static str, &'static str),
    EndCommand,
    Prompt,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    None,
    /// Every device number in the journal differs from the present one, as after a reboot.
    NewDeviceNumber,
    NoRoom,
    RecorderKilled,
    /// The line at this index, modulo their number, is unreadable.
    DamagedLine(usize),
}

fn case() -> impl Strategy<Value = (Vec<Step>, Fault)> {
    let (file, dir) = (|| prop::sample::select(&FILES[..]), || prop::sample::select(&DIRS[..]));
    let pair = |step: fn(_, _) -> Step| (file(), file()).prop_map(move |(a, b)| step(a, b));
    let step = prop_oneof![
        2 => file().prop_map(Step::Append),
        1 => file().prop_map(Step::Remove),
        2 => file().prop_map(Step::Chmod),
        1 => file().prop_map(Step::Touch),
        5 => pair(Step::Rename),
        1 => (dir(), dir()).prop_map(|(a, b)| Step::Rename(a, b)),
        1 => pair(Step::Exchange),
        1 => pair(Step::Link),
        2 => pair(Step::CopyAndRemove),
        1 => Just(Step::EndCommand),
        1 => Just(Step::Prompt),
    ];
    let fault = prop_oneof![
        3 => Just(Fault::None),
        1 => Just(Fault::NewDeviceNumber),
        1 => Just(Fault::NoRoom),
        1 => Just(Fault::RecorderKilled),
        2 => (0..100_usize).prop_map(Fault::DamagedLine),
    ];
    (prop::collection::vec(step, 1..12), fault)
}

/// All files have one size and one mtime, as in a container image, so only inodes tell them apart.
fn populate(project: &Path) {
    fs::create_dir_all(project.join("dir")).unwrap();
    for name in &FILES[..4] {
        let mut file = File::create(project.join(name)).unwrap();
        write!(file, "[{name:>8}]").unwrap();
        file.set_modified(SystemTime::UNIX_EPOCH).unwrap();
    }
    fs::hard_link(project.join("b"), project.join("twin")).unwrap();
}

/// Each file's mode, mtime and content.
fn files_in(root: &Path) -> BTreeMap<PathBuf, (u32, SystemTime, String)> {
    let describe = |path: PathBuf| {
        let (text, found) = (fs::read_to_string(&path).ok()?, path.metadata().ok()?);
        Some((path, (found.permissions().mode(), found.modified().unwrap(), text)))
    };
    regular_files(root).into_iter().filter_map(describe).collect()
}

fn take(step: Step, project: &Path, scratch: &Scratch, recorder: &mut Recorder) {
    let at = |name| project.join(name);
    let mut change = |op: FileOp, make: &dyn Fn() -> std::io::Result<()>| {
        let mut has_worked = false;
        recorder.around(scratch, op, || {
            has_worked = make().is_ok();
            has_worked
        });
        has_worked
    };
    match step {
        // The broker refuses to change a file that has another name which the jail did not make.
        Step::Append(name)
        | Step::Chmod(name)
        | Step::Touch(name)
        | Step::CopyAndRemove(_, name)
            if rustix::fs::stat(at(name)).is_ok_and(|it| it.st_nlink > 1) => {}
        Step::Append(name) => {
            let open = || File::options().append(true).create(true).open(at(name));
            change(FileOp::Write(&at(name)), &|| open()?.write_all(b"+"));
        }
        Step::Remove(name) => _ = change(FileOp::Remove(&at(name)), &|| fs::remove_file(at(name))),
        Step::Chmod(name) => {
            let chmod = || fs::set_permissions(at(name), fs::Permissions::from_mode(0o700));
            change(FileOp::Touch(&at(name)), &chmod);
        }
        Step::Touch(name) => {
            change(FileOp::Touch(&at(name)), &|| {
                File::open(at(name))?.set_modified(SystemTime::now())
            });
        }
        Step::Rename(from, to) | Step::Exchange(from, to) => {
            let (from, to, exchange) = (&at(from), &at(to), matches!(step, Step::Exchange(..)));
            let flags = if exchange { RenameFlags::EXCHANGE } else { RenameFlags::empty() };
            change(FileOp::Move { from, to, exchange }, &|| {
                Ok(renameat_with(CWD, from, CWD, to, flags)?)
            });
        }
        Step::Link(from, to) => {
            let (from, to) = (&at(from), &at(to));
            change(FileOp::Link { from, to }, &|| fs::hard_link(from, to));
        }
        Step::CopyAndRemove(from, to) => {
            let Ok(content) = fs::read(at(from)) else { return };
            if from != to && change(FileOp::Write(&at(to)), &|| fs::write(at(to), &content)) {
                change(FileOp::Remove(&at(from)), &|| fs::remove_file(at(from)));
            }
        }
        Step::EndCommand => _ = recorder.end_command(scratch),
        Step::Prompt => {
            recorder.end_command(scratch);
            end_turn(scratch, "session");
        }
    }
}

fn edit_journals(scratch: &Scratch, edit: impl Fn(String) -> String) {
    for (path, (.., text)) in files_in(&scratch.path("state/undo")) {
        if path.extension().is_some_and(|it| it == "jsonl") {
            fs::write(path, edit(text)).unwrap();
        }
    }
}

fn check(project: &Path, state_in: &Path, (steps, fault): (Vec<Step>, Fault)) {
    let (mut scratch, context) = (Scratch::under(state_in), format!("{fault:?} after {steps:?}"));
    scratch.config.max_mb = if fault == Fault::NoRoom { 0 } else { 1 };
    let (before, roots) = (files_in(project), RootDirs::open([project]).unwrap());
    let mut recorder = scratch.recorder_in(roots, Some("session"), CLOSED);
    steps.into_iter().for_each(|step| take(step, project, &scratch, &mut recorder));
    if fault != Fault::RecorderKilled {
        recorder.end_jail(&scratch);
    }
    drop(recorder);
    match fault {
        Fault::DamagedLine(index) => edit_journals(&scratch, |text| {
            let lines: Vec<_> = text.lines().filter(|line| !line.is_empty()).collect();
            let line = lines[index % lines.len()];
            text.replacen(line, &line.replacen('"', "X", 1), 1)
        }),
        // The backups' names have the device number too, so only journals with none can be edited.
        Fault::NewDeviceNumber if !scratch.stored().contains("\"saved") => {
            edit_journals(&scratch, |text| text.replace("node\":[", "node\":[9"));
        }
        _ => {}
    }

    let contents = || [project, &scratch.path("state")].map(files_in).into_iter().flatten();
    let has = |original: &str| contents().any(|(_, (.., text))| text.starts_with(original));
    let originals: Vec<_> = before.values().map(|(.., text)| text).filter(|it| has(it)).collect();
    let Some(journal) = scratch.journals().pop() else { return };
    let items = undo(&scratch, &journal, CLOSED).unwrap();
    let outcomes: Vec<_> = items.iter().map(|it| (&it.path, &it.outcome)).collect();
    for original in originals {
        assert!(has(original), "{original} is lost: {context}\n{outcomes:#?}");
    }
    if matches!(fault, Fault::None | Fault::NewDeviceNumber) {
        assert_eq!(files_in(project), before, "{context}\n{outcomes:#?}");
        assert!(items.iter().all(|it| it.outcome == Outcome::PutBack), "{context}\n{outcomes:#?}");
    }
}

/// Fills `lower` with a project for each case, and runs the cases where `mount` then shows those.
fn check_all(lower: &Path, mount: impl FnOnce() -> PathBuf, elsewhere: &Path) {
    let count = std::env::var("PROPTEST_CASES").map_or(CASES, |it| it.parse().unwrap());
    (0..count).for_each(|index| populate(&lower.join(index.to_string())));
    let (root, mut runner) = (mount(), TestRunner::deterministic());
    for index in 0..count {
        // With the state on another file system, no backup can be a hard link.
        let state_in = if index % 2 == 0 { &root } else { elsewhere };
        check(
            &root.join(index.to_string()),
            state_in,
            case().new_tree(&mut runner).unwrap().current(),
        );
    }
}

fn on_disk() -> TempDir {
    TempDir::new_in(Path::new(env!("CARGO_TARGET_TMPDIR")).canonicalize().unwrap()).unwrap()
}

#[test]
fn nothing_is_lost_on_a_disk() {
    let dir = on_disk();
    check_all(dir.path(), || dir.path().into(), Path::new("/dev/shm"));
}

#[test]
fn nothing_is_lost_on_tmpfs() {
    let dir = TempDir::new_in("/dev/shm").unwrap();
    check_all(dir.path(), || dir.path().into(), on_disk().path());
}

/// The test runs itself again in a mount namespace. Root's overlayfs can rename a lower directory
/// and keeps inode numbers; that of a user namespace may do neither.
#[test]
fn nothing_is_lost_on_the_lower_layer_of_overlayfs() {
    let Ok(options) = std::env::var(IN_NAMESPACE) else {
        let as_root = fs::metadata("/proc/self")
            .is_ok_and(|it| std::os::unix::fs::MetadataExt::uid(&it) == 0);
        let ways = [("-rm", "userxattr"), ("-m", "redirect_dir=on")];
        for (flags, options) in &ways[..1 + usize::from(as_root)] {
            let (dir, mut rerun) = (on_disk(), Command::new("unshare"));
            rerun.arg(flags).arg(std::env::current_exe().unwrap()).arg("lower_layer_of_overlayfs");
            let output = rerun.env(IN_NAMESPACE, options).current_dir(&dir).output().unwrap();
            let text = String::from_utf8_lossy(&output.stdout);
            assert!(text.contains("ok. 1 passed"), "{options}: {text}");
        }
        return;
    };
    ["lower", "upper", "work", "merged"].iter().for_each(|name| fs::create_dir(name).unwrap());
    let mount = || {
        let options = format!("lowerdir=lower,upperdir=upper,workdir=work,{options}");
        let status =
            Command::new("mount").args(["-t", "overlay", "-o", &options, "x", "merged"]).status();
        assert!(status.unwrap().success());
        fs::canonicalize("merged").unwrap()
    };
    check_all(Path::new("lower"), mount, Path::new("/dev/shm"));
    // overlayfs leaves this with mode 000, which would keep an ordinary user from cleaning up.
    fs::set_permissions("work/work", fs::Permissions::from_mode(0o700)).unwrap();
}
