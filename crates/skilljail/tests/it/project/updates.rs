//! A plugin's update costs one dialog, or one typed line.

use super::{agreeing, assert_dialogs};
use crate::harness::{World, offline, skill};
use crate::session::script::write_kit;

const DEPLOYS: &str = "fs: {read: [~/.aws]}\ndeclare: [{class: cloud-creds, why: deploys}]";

fn with_approved_kit() -> World {
    let world = World::new();
    world.set_env("CLAUDE_CODE_PLUGIN_DIRS", write_kit(&world, 4));
    world.skilljail(&["approve", "kit:s1", "kit:s2", "kit:s3", "kit:s4", "--yes"]).ok();
    world
}

fn update(world: &World) {
    world.sh("for page in ../kit/skills/*/SKILL.md; do echo More. >> $page; done").ok();
}

#[test]
fn an_update_takes_one_dialog() {
    offline(|| {
        let world = with_approved_kit();
        update(&world);
        let session =
            agreeing(&world).run("go", [skill("kit:s1"), skill("kit:s2"), skill("kit:s4")]);
        assert_dialogs(&session, &["has changed since you approved it"]);
        session.results[2].ok();
    });
}

#[test]
fn with_sensitive_grants_it_takes_one_typed_line_which_names_what_has_gained() {
    offline(|| {
        let world = with_approved_kit();
        world
            .skilljail(&["grant", "kit:s2", "read", "~/.aws", "--why", "it deploys", "--yes"])
            .ok();
        update(&world);
        world.write("kit/skills/s3/skilljail.yaml", DEPLOYS);
        let line = "/skilljail approve 'kit:*' kit:s3";
        let session = agreeing(&world).run("go", [skill("kit:s1")]);
        assert_dialogs(&session, &[]);
        session.results[0].fails().says(line).says("+ fs.read: ~/.aws");

        world
            .skilljail(&["approve", "kit:*", "--yes"])
            .exits(1)
            .says("kit:s3: it needs sensitive access");
        update(&world);
        let typed = agreeing(&world).converse([(line, vec![])]);
        assert!(!typed.replies[0].contains("Skipped"), "{typed}");
        world.skilljail(&["status"]).never_says("changed");
        world.skilljail(&["why", "kit:s2", "read", "~/.aws/credentials"]).ok();
    });
}
