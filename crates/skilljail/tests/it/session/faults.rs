//! A session outlives the loss of the state directory, a full disk and oversized input.

use serde_json::json;

use super::rig::{Rig, Ticker};
use crate::harness::{Ran, as_administrator, run, until};

fn type_command(rig: &Rig, arguments: &str) -> Ran {
    let typed = json!({"hook_event_name": "UserPromptExpansion", "command_name": "skilljail:skilljail", "command_source": "plugin", "command_args": arguments});
    rig.world.set_env("CLAUDE_PLUGIN_ROOT", rig.world.plugin());
    rig.hook("pre-skill", typed)
}

#[test]
fn when_the_state_vanishes_the_jail_ends_and_nothing_runs_until_a_release() {
    for loss in [
        "rm -r ~/.skilljail",
        "mv ~/.skilljail ~/old; mkdir ~/.skilljail",
        "rm -r ~/.skilljail/sessions",
    ] {
        let rig = Rig::new("");
        rig.exec(Ticker::START).ok();
        let ticker = Ticker::of(&rig.world);
        ticker.advances();
        rig.world.sh(loss).ok();
        until("the jail has ended", || !ticker.is_alive());

        rig.call("Bash", json!({"command": "true"})).exits(2).says("/skilljail release");
        rig.call("Read", json!({"file_path": "~/.bashrc"})).exits(2).says("/skilljail release");
        // A command that the hook had already let through meets the shim.
        let shell = || rig.world.sh("source ../one.sh; echo ran");
        shell().exits(125).says("/skilljail release").never_says("ran");
        type_command(&rig, "release").ok();
        shell().ok().says("ran");
    }
}

#[test]
fn a_jail_that_fills_the_disk_can_clean_up_be_released_and_gives_the_space_back() {
    as_administrator(|| {
        let rig = Rig::pending("");
        let small = "cp -a ~/.skilljail ~/kept; mount -t tmpfs -o size=12m,nr_inodes=400,mode=700 x ~/.skilljail";
        rig.world.sh(&format!("{small}; cp -a ~/kept/. ~/.skilljail")).ok();
        let doctor = || rig.world.skilljail(&["doctor"]);
        rig.load("one").ok();
        for fill in ["cat /dev/zero > /tmp/0", "touch /tmp/{0..500}"] {
            rig.exec(fill).exits(1).says("No space left").never_says("cannot use");
            doctor().exits(1).says("PROBLEM disk: the disk that holds ~/.skilljail is full");
            rig.call("Bash", json!({"command": "rm /tmp/*"})).ok();
            rig.exec("rm /tmp/*").ok();
        }
        doctor().never_says("is full");

        // This process takes whatever space is freed.
        let keep_full =
            "(for _ in {1..3000}; do cat /dev/zero >> /tmp/0; sleep 0.01; done) >/dev/null 2>&1 &";
        let free =
            || rig.world.sh("stat -f -c %a ~/.skilljail").stdout.trim().parse::<u64>().unwrap();
        let end = || rig.hook("stop", json!({"hook_event_name": "SessionEnd"}));
        for finish in [&|| type_command(&rig, "release"), &end as &dyn Fn() -> Ran] {
            rig.load("one").ok();
            rig.exec(keep_full);
            until("the disk is full", || free() == 0);
            finish().ok().never_says("No space");
            assert!(free() > 2000);
        }
        rig.world.sh("umount -l ~/.skilljail").ok();
    });
}

#[test]
fn a_path_of_200_kb_is_refused_without_being_resolved() {
    let rig = Rig::new("");
    let path = "a/".repeat(100_000);
    rig.call("Read", json!({"file_path": path})).ok().says("deny").says("too long");
    let mut why = rig.world.command("strace");
    why.args(["-e", "trace=/readlink"]).arg(rig.binary("skilljail").get_program());
    let ran = run(why.args(["why", "s", "read", &path[..100_000]]));
    assert!(ran.fails().stderr.matches("readlink").count() < 500);
}

#[test]
fn a_skill_with_too_many_files_can_only_be_trusted_and_an_update_is_noticed() {
    let rig = Rig::pending("");
    let deep = format!("~/.claude/skills/s/{}", "d/".repeat(45));
    rig.world.sh(&format!("mkdir -p {deep}; echo 1 > {deep}file")).ok();
    rig.world.skilljail(&["approve", "s", "--yes"]).fails().says("40 folders deep").says("--trust");
    rig.world.jailed("s", "true").exits(125);
    rig.world.skilljail(&["approve", "s", "--trust", "--yes"]).ok();
    rig.load("one").ok().never_says("deny");
    rig.exec("cat ~/.bashrc").ok();
    rig.world.sh(&format!("echo 22 > {deep}file")).ok();
    rig.world.jailed("s", "true").exits(125).says("has changed");
}
