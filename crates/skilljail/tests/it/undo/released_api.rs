//! The deprecated undo API, which wraps the `skilljail-undo` crate, still records and restores.
#![allow(deprecated)]

use skilljail_core::client::Catalog;
use skilljail_core::journal::{Journal, Log, Moment, Record, Step};
use skilljail_store::Store;
use skilljail_store::undo::{Keeper, Snapshot, Verdict};

use super::snapshots::host;
use super::*;

#[test]
fn a_journal_is_written_read_and_undone() {
    let world = prepared(None, "echo old > small; echo too large > large");
    let host = host(&world);
    let store = Store::open(&host).unwrap();
    let skill = Catalog::new(&host, &world.project).named("s").unwrap();
    let keeper = Keeper::new(&skill, &world.project, None);
    let open = || keeper.open(store).unwrap().unwrap().0;

    let mut journal = Journal::new(open(), 5);
    for path in ["small", "large"].map(|name| world.project.join(name)) {
        journal.around(Step::Write(&path), || fs::write(&path, "changed")).unwrap();
    }
    journal.settle(Moment::Last);
    assert!(journal.missed.note().unwrap().contains("large: the saved copies are at their cap"));
    Log::new(open().log.into()).append(vec![Record::Ended]).unwrap();
    let story = journal.story();
    assert!(story.has_ended && story.has_changes());
    assert_eq!((story.entries.len(), story.saved_bytes, story.lost.len()), (2, 4, 1));
    let bytes = journal.bytes();
    journal.settle(Moment::Last);
    assert_eq!((journal.bytes(), journal.story().entries.len()), (bytes, 2));
    drop(journal);

    let items = store.activations()[0].undo(store, |_| None).unwrap();
    assert!(matches!(&items[0].verdict, Verdict::Failed(why) if why.contains("it was not saved")));
    assert_eq!(items[1].verdict, Verdict::PutBack);
    assert_eq!(world.read("project/small"), "old\n");
}

#[test]
fn a_snapshot_is_taken_and_undone() {
    let world = prepared(None, "echo old > a");
    let host = host(&world);
    let store = Store::open(&host).unwrap();
    let skill = Catalog::new(&host, &world.project).named("s").unwrap();
    let snapshot = Snapshot::take(store, std::slice::from_ref(&world.project)).unwrap().unwrap();
    world.sh("rm a").ok();
    let finished = snapshot.finish(store, &Keeper::new(&skill, &world.project, None)).unwrap();
    assert_eq!((finished.0, finished.1.note()), (vec![world.project.join("a")], None));
    undo(&world).ok().says("deleted  a");
    assert_eq!(world.read("project/a"), "old\n");
}
