//! Both presets act as the user, so only a typed command grants them.

use super::{Agent, GpgKey, world_on};
use crate::harness::{Client, Server, bash, offline, skill};

#[test]
fn approving_all_skills_grants_neither_preset() {
    let world = world_on("native");
    for preset in ["git-sign", "ssh-agent"] {
        world.skill(preset, Some(&format!("uses: [workspace, {preset}]")));
    }
    world.skill("plain", None);
    world.skilljail(&["approve", "--all", "--yes"]);
    let run = |skill| world.skilljail(&["run", "--skill", skill, "--", "true"]);
    run("plain").ok();
    run("git-sign").fails().says("approve");
    run("ssh-agent").fails().says("approve");
}

#[test]
fn a_session_cannot_request_them_and_uses_them_once_they_are_typed() {
    offline(|| {
        let world = world_on("native");
        let _key = GpgKey::new(&world);
        let commit = || bash("git commit -q --allow-empty -m two");
        let client = || Client::new(&world).attended().answer(|_| true);
        let requests = ["git-sign", "ssh-agent"].map(|it| format!("skilljail request use {it}"));
        let session =
            client().run("go", [skill("s"), commit(), bash(&requests[0]), bash(&requests[1])]);
        assert!(session.dialogs.is_empty(), "{:#?}", session.dialogs);
        session.results[1].fails().says("by typing: /skilljail grant s use git-sign");
        session.results[2].fails();
        session.results[3].fails();

        let _agent = Agent::empty(&world);
        for preset in ["git-sign", "ssh-agent"] {
            world.skilljail(&["grant", "s", "use", preset, "--yes"]).ok();
        }
        let session = client().run("go", [skill("s"), commit(), bash("ssh-add -l")]);
        session.results[1].ok().never_says("skilljail:");
        session.results[2].says("it holds no key; run ssh-add outside the jail");
        world.sh("git verify-commit HEAD").ok();
    });
}

#[test]
fn the_dialog_for_a_host_says_that_the_agent_will_log_in_there() {
    offline(|| {
        let (world, server) = (world_on("native"), Server::start());
        world.skilljail(&["grant", "s", "use", "ssh-agent", "--yes"]).ok();
        let host = format!("127.0.0.1:{}", server.port);
        let steps = [
            skill("s"),
            bash(&format!("curl {host}")),
            bash(&format!("skilljail request net {host}")),
        ];
        let session = Client::new(&world).attended().answer(|_| false).run("go", steps);
        let dialogs = format!("{:?}", session.dialogs);
        assert!(dialogs.contains(&format!("log in as you at {host}")), "{dialogs}");
    });
}
