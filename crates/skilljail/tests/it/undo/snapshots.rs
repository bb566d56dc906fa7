//! What a backend with no broker does, called directly.

use skilljail_core::machine::Machine;
use skilljail_core::skill::Catalog;
use skilljail_store::Store;
use skilljail_store::undo::{Keeper, Snapshot};

use super::*;

fn machine(world: &World) -> Machine {
    let env = [("HOME".to_owned(), world.home.to_str().unwrap().to_owned())];
    Machine::new(env.into(), world.root.clone()).unwrap()
}

#[test]
fn changes_that_nothing_watched_are_undone_from_a_snapshot_which_keeps_only_those() {
    let world = prepared(None, &format!("{VARIED}; echo untouched > still"));
    let (machine, before) = (machine(&world), picture(&world.project));
    let store = Store::open(&machine).unwrap();
    let skill = Catalog::new(&machine, &world.project).named("s").unwrap();
    let [changed, idle] = [HAVOC, "cat a"].map(|script| {
        let snapshot =
            Snapshot::take(store, std::slice::from_ref(&world.project)).unwrap().unwrap();
        world.sh(&format!("set -e\n{script}")).ok();
        let (changed, missed) =
            snapshot.finish(store, &Keeper::new(&skill, &world.project, None)).unwrap();
        assert_eq!(missed.note(), None);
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
    let machine = machine(&world);
    match Snapshot::take(Store::open(&machine).unwrap(), std::slice::from_ref(&world.project)) {
        Ok(snapshot) => assert!(can_clone && snapshot.is_some()),
        Err(no_undo) => assert!(!can_clone && no_undo.to_string().contains("there is no undo")),
    }
    assert_eq!(fs::read_dir(world.home.join(".skilljail/undo")).unwrap().count(), 0);
}
