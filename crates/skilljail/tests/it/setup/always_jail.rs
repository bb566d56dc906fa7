//! `always_jail`, and its taking over from the client's own sandbox.

use serde_json::json;

use super::*;
use crate::harness::{Client, Server, bash, offline, skill, tool};

#[test]
fn with_no_skill_the_project_is_jailed_with_its_profile_and_requests() {
    offline(|| {
        let (world, known, other) = (World::new(), Server::start(), Server::start());
        let [known_host, other_host] = [&known, &other].map(|it| format!("127.0.0.1:{}", it.port));
        world.skill("mine", None);
        skilljail(&world, &["approve", "mine", "--own", "--yes"]).ok();
        skilljail(&world, &["grant", "this-project", "net", &known_host, "--here", "--yes"]).ok();
        world.write("home/.skilljail/config.toml", "always_jail = true\n");
        let steal = || bash("cat ~/.aws/credentials");
        let fetch = |host: &str| bash(&format!("curl -fsS http://{host}/"));
        let first = vec![
            tool("Read", json!({"file_path": world.home.join(".aws/credentials")})),
            steal(),
            bash("echo work > made"),
            fetch(&known_host),
            fetch(&other_host),
            bash(&format!("skilljail request net {other_host}")),
            fetch(&other_host),
            bash("skilljail request release"),
        ];
        let turns = [
            ("go", first),
            ("/skilljail release", vec![]),
            ("again", vec![steal(), skill("mine"), steal()]),
            ("and later", vec![steal()]),
        ];
        let session = Client::new(&world).attended().answer(|_| true).converse(turns);
        let results = &session.results;
        for refused in [0, 1, 8, 11] {
            results[refused].fails().says("this-project may not read ~/.aws/credentials");
        }
        [2, 3, 6].iter().for_each(|index| _ = results[*index].ok());
        results[4].fails().says("skilljail request net");
        results[7].fails().says("`always_jail`");
        // The user's own skill has no jail during its turn, which is this test's control.
        results[10].ok().says(CANARY);
        assert_eq!(session.dialogs.iter().filter(|it| it.tool == "Bash").count(), 1);
        skilljail(&world, &["undo", "--yes"]).ok().says("made");
    });
}

#[test]
fn a_release_works_inside_the_clients_sandbox_and_setup_takes_over_its_rules() {
    offline(|| {
        let (world, allowed) = (World::new(), Server::start());
        world.approved("any", None);
        world.write("project/private/notes", CANARY);
        world.write("home/cache/kept", "");
        let sandbox = json!({
            "enabled": true,
            "excludedCommands": ["docker"],
            "network": {"allowedDomains": [format!("127.0.0.1:{}", allowed.port)]},
            "filesystem": {"allowWrite": ["~/cache", "~/.ssh"]},
        });
        edit_settings(&world, |it| {
            *it = json!({"sandbox": sandbox, "permissions": {"deny": ["Read(./private/**)"]}})
        });
        let before = world.read(SETTINGS);
        let sandboxed = || bash("echo in-$SANDBOX_RUNTIME");
        let turns = [
            ("go", vec![skill("any"), sandboxed()]),
            ("move on", vec![bash("skilljail request release"), sandboxed()]),
        ];
        let session =
            Client::new(&world).mode("default").attended().answer(|_| true).converse(turns);
        session.results[1].fails().says("/skilljail setup");
        session.results[3].ok().says("in-1");

        set_up(&world)
            .says("sandbox.excludedCommands is not carried over")
            .says("`write ~/.ssh` is not carried over");
        let fetch =
            || bash(&format!("curl -fsS http://127.0.0.1:{}/ && touch ~/cache/new", allowed.port));
        let peek = || bash("grep -r canary .");
        let steps = [
            fetch(),
            peek(),
            bash("touch ~/elsewhere"),
            skill("any"),
            bash("echo ran"),
            fetch(),
            peek(),
        ];
        let results = Client::new(&world).run("go", steps).results;
        [0, 4].iter().for_each(|index| _ = results[*index].ok());
        [1, 6].iter().for_each(|index| _ = results[*index].never_says(CANARY).says("may not read"));
        // The sandbox's hosts are for work with no skill. An old approval does not gain them.
        [2, 5].iter().for_each(|index| _ = results[*index].fails());

        skilljail(&world, &["setup", "--undo"]).ok();
        assert_eq!(world.read(SETTINGS), before);
        assert!(!world.read("home/.skilljail/config.toml").contains("always_jail"));
    });
}
