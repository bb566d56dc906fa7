//! `undo --turn`, in the real client.

use serde_json::json;

use super::*;
use crate::harness::{Client, Step, bash, computed, offline, say, skill, tool};

const TURN: [&str; 3] = ["undo", "--turn", "--yes"];

fn write(world: &World, name: &str, content: &str) -> Step<'static> {
    tool("Write", json!({ "file_path": world.project.join(name), "content": content }))
}

#[test]
fn a_turn_is_undone_by_itself_and_the_activation_goes_on() {
    offline(|| {
        let world = prepared(None, &format!("{VARIED}; git init -q; git add a; git commit -qm 0"));
        world.approved("s", None);
        let before = picture(&world.project);
        let after_first = std::cell::OnceCell::new();
        let second = computed(|_| {
            after_first.get_or_init(|| picture(&world.project));
            bash("echo two >> a; echo two >> moved; rm -r src; git commit --allow-empty -qm 2")
        });
        let fourth = computed(|_| {
            assert_is_as(&world, after_first.get().unwrap());
            bash("echo four >> moved; mv a docs; touch fourth")
        });
        let first = bash("echo one >> a; mv b moved; git commit --allow-empty -qm 1");
        let session = Client::new(&world).attended().converse([
            ("one", vec![skill("s"), first, write(&world, "note", "one")]),
            ("two", vec![second, write(&world, "note", "two")]),
            ("three", vec![bash("cat a")]),
            ("/skilljail undo", vec![]),
            ("/skilljail undo --turn", vec![]),
            ("/skilljail undo --turn --yes", vec![]),
            ("four", vec![fourth]),
            ("/skilljail undo", vec![]),
            ("/skilljail undo --yes", vec![]),
        ]);
        session.results.iter().for_each(|result| _ = result.ok().never_says("skilljail:"));
        for (reply, said, unsaid) in [
            (3, "created  note", "Left"),
            (3, "from 2 turns; --turn", "Also kept"),
            (4, "changed  note", "renamed"),
            (5, "deleted  src, with 3 inside", "Left"),
            (7, "renamed  b -> moved", "src"),
            (7, "created  fourth", "Left"),
            (8, "Put back", "Left"),
        ] {
            let reply = &session.replies[reply];
            assert!(reply.contains(said) && !reply.contains(unsaid), "{said}: {reply}");
            assert_eq!(reply.matches(".git").count(), 1, "{reply}");
        }
        assert_is_as(&world, &before);
    });
}

#[test]
fn turns_are_walked_back_across_skills_and_activations_to_the_start_of_the_conversation() {
    offline(|| {
        let world = prepared(None, "echo 0 > a");
        world.approved("s", None);
        world.approved("other", None);
        works(&world, "touch earlier");
        let both = vec![skill("s"), bash("echo 2 >> a"), skill("other"), bash("echo 22 >> a")];
        let session = Client::new(&world).converse([
            ("one", vec![skill("s"), bash("echo 1 >> a")]),
            ("two", both),
            ("three", vec![bash("echo 3 >> a")]),
        ]);
        session.results.iter().for_each(|result| _ = result.ok());
        for left in ["0\n1\n2\n22\n", "0\n1\n", "0\n"] {
            world.skilljail(&TURN[..2]).fails().says("changed  a").never_says("Left alone");
            world.skilljail(&TURN).ok().never_says("Left alone");
            assert_eq!(world.read("project/a"), left);
        }
        world.skilljail(&TURN).ok().says("no turn left");
        assert!(world.project.join("earlier").exists());
    });
}

#[test]
fn a_turn_that_the_user_interrupts_is_a_turn_of_its_own() {
    offline(|| {
        let world = prepared(None, "");
        world.approved("s", None);
        let settings = json!({ "permissions": { "allow": ["Bash"], "ask": ["Edit(refused)"] } });
        let mut terminal = Client::new(&world).mode("default").settings(settings).in_terminal();
        terminal
            .types("/s", [bash("touch first"), write(&world, "refused", "x")])
            .sees("Do you want")
            .presses("Escape")
            .sees("Rejected write");
        terminal.types("go on", [bash("touch second"), say("DONE")]).sees("DONE");
        world.skilljail(&TURN).ok().says("created  second");
        assert_eq!(world.sh("ls").stdout, "first\n");
    });
}

#[test]
fn outside_a_conversation_each_run_is_a_turn() {
    let (world, before) = damaged("echo 0 > a", "echo 1 >> a");
    let between = damage(&world, "echo 2 >> a");
    world.skilljail(&["undo"]).never_says("--turn");
    for expected in [between, before] {
        world.skilljail(&TURN).ok();
        assert_is_as(&world, &expected);
    }
}
