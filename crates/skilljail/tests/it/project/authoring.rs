//! The user's own skills: marking one, reading one that is not approved, and writing one from a jail.

use serde_json::json;

use super::{agreeing, assert_dialogs};
use crate::harness::{CANARY, Client, World, bash, offline, skill, tool};
use crate::session::script::{PROBE, probe, read, write_kit};

#[test]
fn an_own_skill_has_no_jail_through_its_edits_and_a_plugins_cannot_be_one() {
    offline(|| {
        let world = World::new();
        let (own, kit) = (world.skill("mine", None), write_kit(&world, 1));
        let declined = Client::new(&world).attended().answer(|_| false).run("go", [skill("mine")]);
        assert_dialogs(&declined, &["/skilljail approve mine --own"]);
        let typed = agreeing(&world).plugin_dir(&kit).converse([
            ("/skilljail approve kit:s1 --own", vec![]),
            ("/skilljail approve mine --own", vec![]),
        ]);
        assert!(typed.replies[0].contains("comes from a plugin"), "{typed}");

        world.write(own.join("more.md"), "An edit.");
        world.skilljail(&["status"]).says("mine  own");
        world.jailed("mine", PROBE).says("[free]");
        let session = agreeing(&world).run("go", [skill("mine"), probe()]);
        assert_dialogs(&session, &[]);
        session.results[1].says("[free]");

        world.skilljail(&["approve", "mine", "--yes"]).ok();
        world.jailed("mine", PROBE).says("[mine]");
    });
}

#[test]
fn a_jail_that_may_edit_an_own_skill_takes_its_mark_away() {
    offline(|| {
        let world = World::new();
        let own = world.skill("mine", None);
        world.approved("any", None);
        world.skilljail(&["approve", "mine", "--own", "--yes"]).ok();
        let edit = || bash(&format!("echo more >> {}/SKILL.md", own.display()));
        let session = agreeing(&world).converse([
            ("go", vec![skill("any"), edit(), bash("skilljail request dev ~/.claude/skills/mine")]),
            ("/skilljail dev mine", vec![]),
            ("go", vec![skill("any"), edit()]),
        ]);
        session.results[1].fails().says("skilljail request dev");
        session.results[2].fails().says("by typing: /skilljail dev ~/.claude/skills/mine");
        session.results[4].ok();
        world.jailed("mine", "true").exits(125).says("has changed");
    });
}

#[test]
fn reading_an_unapproved_skill_asks_and_a_no_leaves_the_session_free() {
    offline(|| {
        let world = World::new();
        let page = world.skill("new", None).join("SKILL.md");
        let diff = || bash(&format!("diff /dev/null {}; true", page.display()));
        let mut answers = [false, false, true].into_iter();
        let client = Client::new(&world).attended().answer(|_| answers.next().unwrap());
        let request = bash("skilljail request approve new");
        let session = client.run(
            "go",
            [read(&page), probe(), diff(), request, probe(), read(&page), probe(), diff()],
        );
        assert_dialogs(&session, &["about to use the files of \"new\""; 3]);
        session.results[0].fails().never_says("Instructions of new");
        session.results[1].says("[free]");
        session.results[2].fails().says("skilljail request approve new");
        session.results[4].says("[free]");
        session.results[5].ok().says("Instructions of new");
        session.results[6].says("[new]");
        session.results[7].ok().says("Instructions of new");
    });
}

#[test]
fn a_skill_writes_tries_and_packs_a_new_skill_after_one_yes() {
    offline(|| {
        for place in ["home", "project"] {
            let world = World::new();
            world.approved("creator", None);
            let new = world.root.join(place).join(".claude/skills/new");
            let (path, page) = (new.display(), new.join("SKILL.md"));
            let make = || {
                bash(&format!("mkdir -p {path}/scripts && echo 'echo ran' > {path}/scripts/go.sh"))
            };
            let follow_advice = crate::harness::computed(|results| {
                let line = results[1]
                    .output
                    .lines()
                    .find_map(|it| it.split_once("run: skilljail request dev "));
                bash(&format!("skilljail request dev {}", line.expect("advice").1))
            });
            let steps = [
                skill("creator"),
                make(),
                follow_advice,
                make(),
                tool(
                    "Write",
                    json!({"file_path": page, "content": "---\ndescription: New.\n---\nFirst.\n"}),
                ),
                read(&page),
                tool(
                    "Edit",
                    json!({"file_path": page, "old_string": "First", "new_string": "Second"}),
                ),
                bash(&format!("bash {path}/scripts/go.sh")),
                bash(&format!(
                    "mkdir -p {path}-workspace/1 && tar -C {path} -cf {path}-workspace/1/new.tar . && echo $SKILLJAIL_SKILL"
                )),
                bash(&format!("mkdir {path}/.claude-plugin")),
                bash(&format!("ln -s ~/.aws/credentials {path}-workspace/SKILL.md")),
                bash(&format!("mkdir {path}/../another")),
                bash(&format!("echo {{}} > {path}/../../settings.json")),
            ];
            let session = agreeing(&world).run("go", steps);
            assert_dialogs(&session, &["wants to write the skill in"]);
            session.results[3..9].iter().for_each(|result| _ = result.ok());
            session.results[7].says("ran");
            session.results[8].says("creator");
            session.results[9..].iter().for_each(|result| _ = result.fails().says("may not write"));
            assert!(world.read(&page).contains("Second") && !session.told_model(CANARY));
            world.skilljail(&["check", "new"]).says("is unapproved");
        }
    });
}

#[test]
fn a_request_to_write_a_skill_names_a_skills_folder_and_nothing_else() {
    offline(|| {
        let world = World::new();
        world.approved("any", None);
        world.sh("ln -s ~/.ssh ~/.claude/skills/link").ok();
        let places = [
            "~/.claude",
            "~/.claude/skills",
            "~/.claude/skills/../plugins",
            "~/.claude/skills/link",
            "node_modules/a/.claude/skills/b",
        ];
        let requests = places.map(|place| bash(&format!("skilljail request dev {place}")));
        let session = agreeing(&world).run("go", [skill("any")].into_iter().chain(requests));
        assert_dialogs(&session, &[]);
        session.results[1..].iter().for_each(|result| _ = result.fails().says("skilljail: "));
    });
}
