//! What must hold for any bytes that are read as a journal. The `journal` fuzz target shares this.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::symlink;
use std::path::{Component, Path};

use skilljail_undo::journal::JournalLog;
use skilljail_undo::{PlanContext, PlanItem, RootDirs, plan};

/// The content of a file outside the project.
pub const CANARY: &str = "canary-7f3a";

/// Creates the files that the journals under test refer to.
pub fn populate(root: &Path) {
    for (file, content) in [
        ("project/a", "old a"),
        ("project/dir/b", "old b"),
        ("project/.git/HEAD", "ref: refs/heads/main"),
        ("outside/secret", CANARY),
    ] {
        fs::create_dir_all(root.join(file).parent().unwrap()).unwrap();
        fs::write(root.join(file), content).unwrap();
    }
    symlink("../outside", root.join("project/link")).unwrap();
}

/// Replays `journal`, in which `@` stands for `root`, and plans an undo of `root/project`.
pub fn replay_and_plan(root: &Path, journal: &[u8]) -> Vec<PlanItem> {
    let parts: Vec<_> = journal.split(|&byte| byte == b'@').collect();
    let mut file: File = tempfile::tempfile_in(root).unwrap();
    file.write_all(&parts.join(root.as_os_str().as_encoded_bytes())).unwrap();
    let mut log = JournalLog::new(file);
    log.catch_up().unwrap();

    let (state, project, backups_dir) = (log.state(), root.join("project"), &root.join("copies"));
    for path in state.paths.keys().chain(state.pending_modes.keys()) {
        let is_plain = !path.components().any(|part| part == Component::ParentDir);
        assert!(is_plain && path.is_absolute() && path.parent().is_some(), "{path:?}");
    }
    assert!(state.backups.keys().all(|name| !name.contains(['/', '.'])), "{:?}", state.backups);

    let roots = &RootDirs::open([&project, backups_dir]).unwrap();
    let context =
        PlanContext { state, roots, backups_dir, began: 0, has_writer: |_| None, is_preview: true };
    let items = plan(&context);
    assert!(items.is_sorted_by(|a, b| a.path < b.path));
    for item in items.iter().filter(|item| item.is_put_back()) {
        assert!(state.paths.contains_key(&item.path), "{:?}", item.path);
        let in_roots = |path: &Path| path.starts_with(&project) || path.starts_with(backups_dir);
        assert!(in_roots(&item.path), "{:?} is outside the roots", item.path);
    }
    items
}
