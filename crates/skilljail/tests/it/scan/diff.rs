//! `diff`, and the approved text that it needs.

use super::{json, scripted};
use crate::harness::{CANARY, World};

#[test]
fn it_shows_each_kind_of_change_and_hostile_text_stays_text() {
    let world = World::new();
    scripted(&world, "s", "one\ntwo\n");
    let dir = world.skill_dir("s");
    world.write(dir.join("gone.md"), "old advice\n");
    world.write(dir.join("tool"), "true\n");
    world.skilljail(&["diff", "s"]).exits(1).says("s is not approved");
    world.skilljail(&["approve", "s", "--yes"]).ok();
    world.skilljail(&["diff", "s"]).ok().says("has not changed");

    world.write(dir.join("run.sh"), "one\n\x1b[2J\u{202e}two\rhidden\0\n--- forged\n");
    world.write(dir.join("new\n\x1b]0;.md"), "added\n");
    let edits = "rm gone.md; chmod +x tool; ln -s ~/.ssh/id_ed25519 key; ln -sf ~/.aws/credentials SKILL.md";
    world.sh(&format!("cd {}; {edits}", dir.display())).ok();
    world
        .skilljail(&["diff", "s"])
        .ok()
        .says("--- run.sh\n@@ -1,2 +1,3 @@\n one\n-two\n+\\u{1b}[2J\\u{202e}two\\rhidden\\u{0}\n+--- forged\n")
        .says("--- new\\n\\u{1b}]0;.md (new)\n")
        .says("--- gone.md (removed)\n@@ -1 +0,0 @@\n-old advice")
        .says("--- tool (made executable)")
        .says("--- key (new, a symlink)")
        .says("--- SKILL.md (a symlink)")
        .never_says("\x1b")
        .never_says(CANARY);
    assert_eq!(
        json(&world.skilljail(&["diff", "s", "--json"]))["files"].as_array().unwrap().len(),
        6
    );
}

#[test]
fn the_approved_text_is_bounded_and_goes_with_the_approval() {
    let world = World::new();
    let dir = world.skill("s", None);
    world.write(dir.join("huge.txt"), &"x".repeat(257 << 10));
    for part in 0..9 {
        world.write(dir.join(format!("{part}.csv")), &part.to_string().repeat(250 << 10));
    }
    world.skilljail(&["approve", "s", "--yes"]).ok();
    let size = world
        .sh("cat ~/.skilljail/approved/* | wc -c")
        .ok()
        .stdout
        .trim()
        .parse::<usize>()
        .unwrap();
    assert!((1 << 20..(2 << 20) + (64 << 10)).contains(&size), "{size}");
    world.jailed("s", "cat ~/.skilljail/approved/*").fails();

    world.write(dir.join("huge.txt"), "small\n");
    world.write(dir.join("SKILL.md"), "New.\n");
    let diff = world.skilljail(&["diff", "s"]);
    diff.ok().says("256 KiB a file and 2 MiB a skill").says("-Instructions of s.");
    diff.says("--- huge.txt\nThe old version was not kept, so this is all of the new one.\n");

    world.skilljail(&["revoke", "s"]).ok();
    assert_eq!(world.sh("ls ~/.skilljail/approved").ok().stdout, "");
}
