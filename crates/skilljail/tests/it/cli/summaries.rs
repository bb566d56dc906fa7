//! What `release`, `audit`, `check`, `status` and `project` say in summary.

use serde_json::json as value;

use super::json;
use crate::govern::set_ceiling;
use crate::harness::{Server, World, as_administrator};
use crate::session::rig::Rig;

fn take_turn(rig: &Rig, script: &str) {
    rig.hook("session-start", value!({"hook_event_name": "UserPromptSubmit"})).ok();
    rig.load("one").ok();
    rig.exec(script).ok();
    rig.hook("stop", value!({"hook_event_name": "Stop"})).ok();
}

#[test]
fn a_release_counts_only_the_writes_that_were_not_undone() {
    let rig = Rig::pending("");
    for file in ["a.txt", "Makefile", "setup.py"] {
        rig.world.write(format!("project/{file}"), "mine");
    }
    let undo = |flags: &[&str]| {
        rig.world.skilljail(&[&["undo", "--yes", "--session", "one"], flags].concat()).ok();
    };
    take_turn(&rig, "echo one > Makefile; echo one > setup.py");
    undo(&[]);
    rig.verb("release").ok().says("Released: s").never_says("wrote");

    // The turn that is undone is not the only one that changed the Makefile.
    take_turn(&rig, "echo two > a.txt; echo two > Makefile");
    take_turn(&rig, "echo three > Makefile; echo three > setup.py");
    undo(&["--turn"]);
    assert_eq!(rig.world.read("project/Makefile"), "two\n");
    rig.verb("release").ok().says("s wrote 2 files").says("Makefile").never_says("setup.py");
}
