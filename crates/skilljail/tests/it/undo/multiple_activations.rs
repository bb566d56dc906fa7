//! Several activations, undone one after the other.

use super::interrupted::is_killed_at;
use super::*;
use crate::harness::{Client, bash, offline, skill};

const FILES: &str = "mkdir d; echo v0 | tee f g d/inner";
const FIRST: &str = "echo v1 > f; mv g h; echo n > n; mv d e";
const SECOND: &str = "echo v2 > f; echo x > h; rm -r n e";

/// The kept activations, the last one first.
fn activations(world: &World) -> Vec<String> {
    let report: Value = serde_json::from_str(&world.skilljail(&["undo", "--json"]).stdout).unwrap();
    let all = [&report].into_iter().chain(report["others"].as_array().unwrap());
    all.map(|one| one["activation"].as_str().unwrap().into()).collect()
}

#[track_caller]
fn undo_one(world: &World, id: &str) -> Ran {
    world.skilljail(&["undo", "--activation", id, "--yes"])
}

#[test]
fn activations_that_changed_the_same_files_are_undone_in_turn() {
    for is_elsewhere in [false, true] {
        let world = prepared(None, &format!("{FILES}; git init -q; git add .; git commit -qm 0"));
        let _state = is_elsewhere.then(|| keep_state_elsewhere(&world));
        let scripts = [
            &format!("{FIRST}; git add .; git commit -qm 1"),
            "mv f swap; mv swap f; mv h i; echo more >> n; git gc -q",
            "mv i h",
            SECOND,
        ];
        let pictures = scripts.map(|script| damage(&world, script));
        for (id, before) in activations(&world).iter().zip(pictures.iter().rev()) {
            undo_one(&world, id).ok().never_says("Left alone");
            assert_is_as(&world, before);
        }
        assert_eq!(world.read("project/g"), "v0\n");
    }
}

#[test]
fn an_edit_between_two_undos_is_still_the_users() {
    let (world, _) = damaged(FILES, FIRST);
    works(&world, SECOND);
    undo(&world).ok();
    world.sh("touch -r f ../date; echo ME > f; touch -r ../date f").ok();
    undo_one(&world, &activations(&world)[1]).ok().says("changed  f (it has been changed since");
    assert_eq!(world.sh("cat f g n").stdout, "ME\nv0\n");
}

#[test]
fn an_undo_that_was_killed_still_lets_the_one_before_it_be_undone() {
    let world = prepared(None, FILES);
    for nth in 1.. {
        let before = damage(&world, FIRST);
        works(&world, SECOND);
        let was_killed = is_killed_at(&world, "write", nth);
        undo(&world).ok();
        undo_one(&world, &activations(&world)[1]).ok().never_says("Left alone");
        assert_is_as(&world, &before);
        if !was_killed {
            break;
        }
    }
}

#[test]
fn a_skill_that_goes_on_after_a_later_one_was_undone_loses_nothing() {
    offline(|| {
        let world = prepared(None, FILES);
        world.approved("s", None);
        let before = picture(&world.project);
        let other = world.skill("other", None);
        let interlude = crate::harness::computed(|_| {
            world.jailed(&other, SECOND).ok();
            world.skilljail(&["undo", "--skill", "other", "--yes"]).ok();
            bash("echo again > h")
        });
        let session =
            Client::new(&world).converse([("go", vec![skill("s"), bash(FIRST), interlude])]);
        session.results.iter().for_each(|result| _ = result.ok());
        for id in activations(&world) {
            undo_one(&world, &id).ok().never_says("Left alone");
        }
        assert_is_as(&world, &before);
    });
}

#[test]
fn undoing_an_older_activation_does_not_make_it_the_last() {
    let (world, before) = damaged("", "touch older");
    works(&world, "touch newer");
    undo_one(&world, &activations(&world)[1]).ok().says("created  older");
    undo(&world).ok().says("created  newer");
    assert_is_as(&world, &before);
}
