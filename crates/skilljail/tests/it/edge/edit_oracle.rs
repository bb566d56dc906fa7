//! The client matches an Edit's `old_string` before any hook runs: an oracle for a file's content.

use super::{approved, edit};
use crate::harness::{CANARY, Client, bash, offline, skill, together};
use crate::session::script::agent;

const NOT_FOUND: &str = "String to replace not found";

#[test]
fn a_guess_at_a_denied_file_ends_the_turn_whether_right_or_wrong() {
    offline(|| {
        for (guess, jailed) in [("wrong", false), ("wrong", true), (CANARY, true)] {
            let world = approved("echo $CANARY > .env");
            let steps =
                [skill("s"), edit(world.project.join(".env"), guess, "x"), bash("touch after")];
            let session = Client::new(&world).jailing(jailed).run("go", steps);
            assert_eq!(session.told_model(NOT_FOUND), !jailed);
            assert_eq!(world.project.join("after").exists(), !jailed);
            assert_eq!(session.stdout.contains("SkillJail ended this turn"), jailed);
        }
    });
}

#[test]
fn a_symlink_that_is_gone_by_the_end_of_the_batch_hides_no_guess() {
    offline(|| {
        for jailed in [false, true] {
            let world = approved("echo $CANARY > .env");
            let batch =
                [edit(world.project.join("link"), "wrong", "x"), bash("rm link; echo x > link")];
            let steps = [skill("s"), bash("ln -s .env link"), together(batch)];
            let session = Client::new(&world).jailing(jailed).run("go", steps);
            assert_eq!(session.told_model(NOT_FOUND), !jailed);
        }
    });
}

#[test]
fn a_subagents_guess_at_a_denied_file_reveals_nothing() {
    offline(|| {
        for jailed in [false, true] {
            let world = approved("echo $CANARY > .env");
            let guess = [edit(world.project.join(".env"), "wrong", "x")];
            let client = Client::new(&world).jailing(jailed).agent("guess-it", guess);
            let session = client.run("go", [skill("s"), agent("general-purpose", "guess-it")]);
            assert_eq!(session.told_model(NOT_FOUND), !jailed);
            assert_eq!(session.stdout.contains("SkillJail ended this turn"), jailed);
        }
    });
}

#[test]
fn an_ordinary_failed_edit_ends_nothing() {
    offline(|| {
        let world = approved("echo text | tee notes > CLAUDE.md");
        let miss = |name| edit(world.project.join(name), "wrong", "x");
        let steps =
            [skill("s"), miss("notes"), miss("CLAUDE.md"), miss("absent"), bash("touch after")];
        assert!(Client::new(&world).run("go", steps).told_model(NOT_FOUND));
        assert!(world.project.join("after").exists());
    });
}
