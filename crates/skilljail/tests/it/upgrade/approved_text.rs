//! `diff`, where the released version made the approval and kept no text.

use super::versions;
use crate::harness::World;

#[test]
fn diff_says_that_an_old_approval_has_no_text() {
    let world = World::new();
    let (released, current) = versions(&world);
    let (script, approve) = (world.skill("s", None).join("run.sh"), ["approve", "s", "--yes"]);
    world.write(&script, "first\n");
    released.skilljail(&approve).ok();
    world.write(&script, "second\n");
    current.skilljail(&["diff", "s"]).ok().says("an older SkillJail made it").says("+second");

    // The text of an earlier approval is not taken for that of a later one.
    current.skilljail(&approve).ok();
    world.write(&script, "third\n");
    released.skilljail(&approve).ok();
    world.write(&script, "fourth\n");
    current.skilljail(&["diff", "s"]).ok().says("was not kept").never_says("second");
}
