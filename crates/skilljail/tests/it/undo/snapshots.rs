//! Undo from a snapshot, which backends with no broker use. These tests call the library directly.

use skilljail_core::client::Catalog;
use skilljail_core::host_env::HostEnv;
use skilljail_store::Store;
use skilljail_store::undo::journal_owner;
use skilljail_undo::{CurrentJournal, NotSaved, RootDirs, SnapshotError, TreeSnapshot};

use super::*;

pub fn host(world: &World) -> HostEnv {
    let env = [("HOME".to_owned(), world.home.to_str().unwrap().to_owned())];
    HostEnv::new(env.into(), world.root.clone()).unwrap()
}

fn take(store: &Store, world: &World) -> Result<Option<TreeSnapshot>, SnapshotError> {
    TreeSnapshot::take(store, RootDirs::open([&world.project]).unwrap())
}

#[test]
fn changes_that_nothing_watched_are_undone_from_a_snapshot_which_keeps_only_those() {
    let world = prepared(None, &format!("{VARIED}; echo untouched > still"));
    let (host, before) = (host(&world), picture(&world.project));
    let store = Store::open(&host).unwrap();
    let skill = Catalog::new(&host, &world.project).named("s").unwrap();
    let [changed, idle] = [HAVOC, "cat a"].map(|script| {
        let snapshot = take(&store, &world).unwrap().unwrap();
        world.sh(&format!("set -e\n{script}")).ok();
        let mut journal = CurrentJournal::new(journal_owner(&skill, &world.project, None));
        let (changed, not_saved) = snapshot.finish(&store, &mut journal).unwrap();
        assert_eq!(not_saved, NotSaved::default());
        changed
    });
    assert!(changed.contains(&world.project.join("new/inner/file")) && idle.is_empty());
    world.sh("grep -r untouched ~/.skilljail").exits(1);
    undo(&world).ok().says("renamed  src -> lib").never_says("Left alone");
    assert_is_as(&world, &before);
}

#[test]
fn a_large_workspace_has_a_snapshot_only_where_files_can_be_cloned() {
    let world = prepared(None, "truncate -s 64M large");
    let can_clone = world.sh("cp --reflink=always large ~/clone").code == 0;
    let host = host(&world);
    match take(&Store::open(&host).unwrap(), &world) {
        Ok(snapshot) => assert!(can_clone && snapshot.is_some()),
        Err(error) => assert!(!can_clone && matches!(error, SnapshotError::CannotClone(_))),
    }
    assert_eq!(fs::read_dir(world.home.join(".skilljail/undo")).unwrap().count(), 0);
}
