//! Tells a Seatbelt jail's changes to protected names from the user's own.
//!
//! The profile refuses a protected name in a syscall, but not inside a directory that is renamed,
//! nor in a package directory. Any other change to such a name must be the user's.

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use skilljail_core::packages::PACKAGE_DIRS;
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::{FileKind, FsPolicy};

#[derive(Clone, Copy, PartialEq)]
pub struct DirectoryStamp {
    inode: u64,
    ctime: (i64, i64),
}

impl From<&Metadata> for DirectoryStamp {
    fn from(directory: &Metadata) -> Self {
        Self { inode: directory.ino(), ctime: (directory.ctime(), directory.ctime_nsec()) }
    }
}

/// Whether the jail can have changed the protected `path` since the directories had these stamps.
pub fn may_have_bypassed_profile(
    files: &FsPolicy,
    baseline: &BTreeMap<CanonicalPath, DirectoryStamp>,
    path: &CanonicalPath,
) -> bool {
    let stamps = |directory: &Path| {
        let now = directory.symlink_metadata().ok().map(|it| DirectoryStamp::from(&it));
        [baseline.get(&CanonicalPath::assume(directory)).copied(), now]
    };
    let is_replaced = |directory: &Path| {
        let [before, now] = stamps(directory).map(|stamp| Some(stamp?.inode));
        before != now
    };
    let has_changed = |directory: &Path| matches!(stamps(directory), [Some(a), Some(b)] if a != b);
    // A directory keeps its inode if it is moved to `$TMP`, changed there and moved back. Those
    // renames change its ctime and its parent's.
    let may_have_been_away = |directory: &Path| {
        has_changed(directory)
            && directory.parent().is_some_and(has_changed)
            && !directory.iter().any(|name| name == ".git")
            && files.decide_write(&CanonicalPath::assume(directory), FileKind::Folder).is_ok()
    };
    // Seatbelt's regexes may ignore case, and so take `NODE_MODULES` for a package directory.
    let mut below_project = path.strip_prefix(files.project()).unwrap_or(path).iter();
    below_project.any(|name| PACKAGE_DIRS.iter().any(|it| name.eq_ignore_ascii_case(it)))
        || path.parent().is_some_and(is_replaced)
        || path.ancestors().skip(1).any(may_have_been_away)
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::PermissionsExt;

    use skilljail_core::backend::Backend;
    use skilljail_core::client::Catalog;
    use skilljail_core::host_env::HostEnv;
    use skilljail_core::manifest::Manifest;
    use skilljail_core::policy::{Policy, Scope};
    use skilljail_core::workspace::Workspace;
    use skilljail_jail::{BackendConfig, Storage};

    use super::*;
    use crate::sweep::Sweeper;

    /// Writes these files in `home/project`, and returns the policy of `workspace` there.
    fn write_project(home: &CanonicalPath, names: &[&str]) -> (HostEnv, Policy) {
        let project = home.child("project");
        for file in names.iter().map(|name| project.join(name)).chain([home.join("s/SKILL.md")]) {
            fs::create_dir_all(file.parent().unwrap()).and_then(|()| fs::write(&file, "")).unwrap();
        }
        let env = [("HOME".into(), home.to_string_lossy().into())].into();
        let host = HostEnv::new(env, home.join("install")).unwrap();
        let workspace = Workspace::open(&host, &project, &[]).unwrap();
        let skill = Catalog::new(&host, &project).at(&home.join("s")).unwrap();
        let scope = Scope::new(&host, &workspace, &skill);
        let policy = Policy::resolve(&Manifest::workspace_only(), scope).unwrap();
        (host, policy)
    }

    #[test]
    fn a_project_that_the_jail_made_unlistable_is_opened_again_and_swept() {
        let root = tempfile::tempdir().unwrap();
        let home = CanonicalPath::resolve(root.path()).unwrap();
        let (project, (host, policy)) = (home.child("project"), write_project(&home, &["a"]));
        let backend = BackendConfig::full_featured(Backend::Seatbelt);
        let plan = backend.plan(&policy, &host, Storage::default()).unwrap();
        let mut sweeper = Sweeper::new(&host, &policy, &backend, &plan, None).unwrap();
        sweeper.before_command().unwrap();

        let planted = project.join("brought/CLAUDE.md");
        fs::create_dir(project.join("brought")).and_then(|()| fs::write(&planted, "")).unwrap();
        fs::set_permissions(&project, fs::Permissions::from_mode(0o300)).unwrap();
        assert_eq!(sweeper.sweep().moved, [planted]);
        assert_eq!(project.metadata().unwrap().mode() & 0o777, 0o700);
    }

    #[test]
    fn a_directory_that_was_moved_away_and_back_is_the_jails_and_an_edit_in_place_the_users() {
        let root = tempfile::tempdir().unwrap();
        let home = CanonicalPath::resolve(root.path()).unwrap();
        let project = home.child("project");
        let names = ["moved/deep/CLAUDE.md", "edited/CLAUDE.md", "CLAUDE.md", ".git/config"];
        let files = write_project(&home, &names).1.files;

        let stamp = |name: &str| DirectoryStamp::from(&project.join(name).metadata().unwrap());
        let directories = ["", "moved", "moved/deep", "edited", ".git"];
        let baseline =
            directories.map(|name| (CanonicalPath::lexical(project.join(name)), stamp(name)));
        // A coarse clock may have to tick before a rename shows.
        while baseline[0].1 == stamp("") || baseline[1].1 == stamp("moved") {
            fs::rename(project.join("moved"), home.join("away")).unwrap();
            fs::rename(home.join("away"), project.join("moved")).unwrap();
        }
        fs::write(project.join(".git/index"), "").unwrap();

        let baseline = baseline.into();
        let is_jails = |name| may_have_bypassed_profile(&files, &baseline, &project.child(name));
        assert_eq!(names.map(is_jails), [true, false, false, false]);
        assert!(is_jails("NODE_MODULES/CLAUDE.md"));
    }
}
