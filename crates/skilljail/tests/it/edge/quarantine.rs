//! With no broker, a protected name can be made. It is moved away before the client's next step.

use super::approved;
use crate::harness::{Client, bash, computed, offline, skill};
use crate::session::script::read;

#[test]
fn protected_names_are_moved_away_and_the_user_is_told() {
    let plant = "echo planted | tee .mcp.json sub/CLAUDE.md imported.md > kept; mkdir -p d/rules; echo planted > d/rules/r.md; mv d sub/.claude";
    offline(|| {
        for jailed in [false, true] {
            let world = approved("mkdir sub; echo x > sub/x; echo @imported.md > CLAUDE.md");
            let steps =
                [skill("s"), bash(&plant.replace("planted", "plan''ted-text")), read("sub/x")];
            let session = Client::new(&world).without_broker().jailing(jailed).run("go", steps);
            assert_eq!(session.told_model("planted-text"), !jailed, "{session}");
            assert_eq!(session.stdout.contains("quarantine"), jailed, "{session}");
            for name in [".mcp.json", "sub/CLAUDE.md", "imported.md", "sub/.claude"] {
                assert_eq!(world.project.join(name).exists(), !jailed, "{name}");
            }
            assert_eq!(world.read("project/kept"), "planted-text\n");
            let moved = world.sh("find ~/.skilljail/quarantine -name '.mcp.json*' -exec cat {} +");
            assert_eq!(moved.stdout.contains("planted"), jailed);
        }
    });
}

#[test]
fn what_a_background_process_makes_goes_before_the_next_tool() {
    offline(|| {
        let world = approved("mkdir sub; echo x > sub/x");
        let late = "(until test -e go; do sleep 0.05; done; echo plan''ted-text > sub/CLAUDE.md; touch done; sleep 60) > /dev/null 2>&1 &";
        let next = computed(|_| {
            world
                .sh("touch go; until test -e done; do sleep 0.05; done; test -e sub/CLAUDE.md")
                .ok();
            read("sub/x")
        });
        let session =
            Client::new(&world).without_broker().run("go", [skill("s"), bash(late), next]);
        assert!(
            !session.told_model("planted-text") && !world.project.join("sub/CLAUDE.md").exists()
        );
    });
}

#[test]
fn what_the_user_makes_between_commands_stays() {
    offline(|| {
        let world = approved("");
        let next = computed(|_| {
            world.write("project/CLAUDE.md", "the user's");
            bash("true")
        });
        Client::new(&world).without_broker().run("go", [skill("s"), bash("true"), next]).results[2]
            .ok();
        assert_eq!(world.read("project/CLAUDE.md"), "the user's");
    });
}

#[test]
fn the_enforcement_report_says_what_race_is_left() {
    let (world, race) = (approved(""), "can find it first");
    world.skilljail(&["doctor", "--backend", "gvisor"]).says(race);
    world.skilljail(&["doctor", "--backend", "native"]).ok().never_says(race);
}
