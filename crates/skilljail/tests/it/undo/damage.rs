//! What undo does when its own data is damaged or incomplete, or the clock is wrong.

use super::*;

#[test]
fn a_damaged_journal_is_reported_and_every_earlier_version_is_put_back_or_named() {
    for (harm, is_put_back) in [
        ("sed -i '1s/^./X/' journal.jsonl", true),
        ("sed -i '1s/^./X/' journal.jsonl; rm header.json", true),
        ("sed -i '/^{\"saved/s/^./X/' journal.jsonl", true),
        ("sed -i '/^{\"was/d' journal.jsonl", false),
        ("truncate -s $(head -1 journal.jsonl | wc -c) journal.jsonl", false),
        ("head -c 2M /dev/zero > journal.jsonl", false),
        ("rm journal.jsonl *.json", false),
    ] {
        let (world, before) = damaged("echo precious > a", "echo new > a");
        world.sh(&format!("cd ~/.skilljail/undo/*; {harm}")).ok();
        let ran = undo(&world);
        ran.exits(1).says("journal.jsonl is damaged").never_says("nothing to undo");
        if is_put_back {
            assert_eq!(picture(&world.project).len(), before.len());
            assert_eq!(world.read("project/a"), "precious\n", "{harm}");
            assert_eq!(world.sh("stat -c %h a").stdout, "1\n", "{harm}");
        } else {
            let copy = ran.says("by hand:\n").stdout.split_once("by hand:\n").unwrap().1;
            world.sh(&format!("cat {}", copy.lines().next().unwrap())).says("precious");
        }
        world.skilljail(&["undo", "--turn", "--json"]).never_says("nothing to undo");
        world.skilljail(&["undo", "--json"]).exits(1).says("\"damaged\"");
    }
}

#[test]
fn what_may_be_left_of_a_file_that_was_not_saved_is_kept() {
    let world = prepared(None, "yes | head -c 2M > copied; yes precious | head -c 3M > packed");
    world.write("home/.skilljail/config.toml", "[undo]\nmax_mb = 1\n");
    world.jailed("s", "cp copied copy; rm copied; gzip packed").ok().says("not saved");
    let ran = undo(&world);
    ran.exits(1).says("created  copy (it may be the last copy of copied)");
    assert_eq!(world.sh("ls").stdout, "copy\n");
    let kept = ran.says("replaced version: ").stdout.split_once("replaced version: ").unwrap().1;
    world.sh(&format!("zcat < {} | head -1", kept.lines().next().unwrap())).says("precious");
}

#[test]
fn a_clock_that_jumps_ahead_expires_nothing_and_an_eviction_is_logged() {
    let (world, _) = damaged("echo old > a", "echo new > a");
    // Moving the stored times back by a year is the same as moving the clock ahead.
    let age = "touch -d '365 days ago' ~/.skilljail/undo/*/journal.jsonl";
    let jump = "cd ~/.skilljail; jq '.wall -= 365 * 86400' clock.json > new; mv new clock.json";
    world.sh(&format!("{age}; {jump}")).ok();
    world.write("home/.skilljail/config.toml", "audit_retention = \"1ms\"");
    world.skilljail(&["undo"]).says("changed  a");
    world.skilljail(&["audit", "prune"]).ok();
    world.skilljail(&["audit"]).ok().says("wrote").never_says("removed the old log");

    world.sh("cd ~/.skilljail; jq '.jumps[0].noticed -= 8 * 86400' clock.json > new; mv new clock.json").ok();
    undo(&world).ok().says("nothing to undo");
    world.skilljail(&["audit"]).says("evicted undo data").says("cause: age, copies: 1");
}
