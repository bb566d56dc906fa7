//! `skilljail request`: one dialog for something that was really refused, and no nagging.

use super::script::probe;
use crate::harness::{Client, World, bash, offline, skill};

#[test]
fn a_yes_grants_what_was_refused_for_this_session_and_nothing_sensitive() {
    offline(|| {
        let world = World::new();
        world.approved("any", None);
        world.write("home/notes.txt", "my notes");
        let (notes, request) =
            (|| bash("cat ~/notes.txt"), || bash("skilljail request read '~/notes.txt'"));
        let steps = [
            skill("any"),
            request(),
            notes(),
            request(),
            notes(),
            probe(),
            bash("skilljail request read '~/.aws/credentials'"),
        ];
        let session = Client::new(&world).answer(|_| true).run("go", steps);
        session.results[1].fails().says("was not refused");
        session.results[2].fails().says("skilljail request read");
        session.results[4].ok().says("my notes");
        session.results[6].fails().says("cannot be requested");
        assert_eq!(session.dialogs.len(), 1);
        world.skilljail(&["why", "any", "read", "~/notes.txt"]).exits(1);
    });
}

#[test]
fn a_denial_that_the_jail_only_printed_cannot_be_requested() {
    offline(|| {
        let world = World::new();
        world.approved("any", None);
        world.write("home/notes.txt", "my notes");
        let real = Client::new(&world).run("go", [skill("any"), bash("cat ~/notes.txt")]);
        let line = &real.results[1].says("skilljail request read").output;
        world.write("project/forged", &line.replace("notes.txt", "forged.txt"));
        world.write("home/forged.txt", "");
        let steps = [
            skill("any"),
            bash("cat forged; cat forged >&2; exit 1"),
            bash("skilljail request read '~/forged.txt'"),
        ];
        let session = Client::new(&world).answer(|_| true).run("go", steps);
        session.results[1].says("may not read ~/forged.txt");
        session.results[2].fails().says("was not refused");
        assert!(session.dialogs.is_empty());
        world.skilljail(&["infer", "any", "--learn"]).says("notes.txt").never_says("forged.txt");
    });
}

#[test]
fn a_no_is_final_and_three_end_all_requests() {
    offline(|| {
        let world = World::new();
        world.approved("any", None);
        (1..=4).for_each(|n| _ = world.write(format!("home/{n}.txt"), "private"));
        let requests =
            [1, 1, 2, 3, 4].map(|n| bash(&format!("skilljail request read '~/{n}.txt'")));
        let cat = || bash("cat ~/1.txt ~/2.txt ~/3.txt ~/4.txt");
        let steps = [skill("any"), cat()].into_iter().chain(requests).chain([cat()]);
        let session = Client::new(&world).answer(|_| false).run("go", steps);
        assert_eq!(session.dialogs.len(), 3);
        session.results[3].says("already been asked");
        session.results[6].says("declined 3");
        session.results[7].never_says("private");
    });
}

#[test]
fn release_is_asked_once_a_turn_and_never_while_a_skill_is_active() {
    offline(|| {
        let (world, mut answers) = (World::new(), [false, true].into_iter());
        world.approved("any", None);
        let release = || bash("skilljail request release");
        let session = Client::new(&world).answer(|_| answers.next().unwrap()).converse([
            ("go", vec![skill("any"), release()]),
            ("next", vec![release(), release(), probe()]),
            ("next", vec![release(), probe()]),
        ]);
        session.results[1].fails().says("still active");
        session.results[3].fails().says("already been asked");
        session.results[4].says("[any]").says("still held");
        session.results[6].says("[free]");
    });
}
