//! What a person is shown of secrets and narrowed rules, and how they grant them.

use serde_json::{Value, json};

use super::{SKILL, give_secret, works};
use crate::harness::{CANARY, Client, World, bash, offline, skill};

const MANIFEST: &str = "net: {allow: [GET a.test/v1/**, b.test]}
env: {secret: [{name: KEY, hosts: [a.test, b.test]}]}";
const SHOWN: &str = "use your secret KEY at a.test, b.test, without seeing it";

#[test]
fn check_compile_and_approve_show_each_secret_with_its_hosts_and_never_its_value() {
    let world = World::new();
    world.set_env("KEY", CANARY);
    world.skill(SKILL, Some(MANIFEST));
    world.skilljail(&["approve", "--all", "--yes"]).fails().says("approve it by name");
    world.skilljail(&["check", SKILL]).ok().says(SHOWN).says("download from a.test/v1/**");
    world
        .skilljail(&["compile", SKILL])
        .ok()
        .says(SHOWN)
        .says("GET a.test/v1/**")
        .never_says(CANARY);
    world.skilljail(&["approve", SKILL, "--yes"]).ok().says(SHOWN).never_says(CANARY);
    let report: Value =
        serde_json::from_str(&world.skilljail(&["compile", SKILL, "--json"]).stdout).unwrap();
    assert_eq!(report["secrets"][0]["hosts"], json!(["a.test", "b.test"]));

    world.skill(SKILL, Some(&MANIFEST.replace("[a.test, b.test]", "[a.test, c.test]")));
    world
        .skilljail(&["approve", SKILL])
        .says("+ env.secret: KEY@c.test")
        .says("- env.secret: KEY@b.test")
        .says("KEY is of no use at c.test until that is in net.allow");
}

#[test]
fn why_answers_for_a_secret_and_for_a_request() {
    let world = World::new();
    world.set_env("KEY", CANARY);
    world.approved(SKILL, Some(MANIFEST));
    for (kind, value, code, reason) in [
        ("secret", "KEY", 0, "for a.test, b.test; its value comes from your environment"),
        ("secret", "KEY@b.test", 0, "it is in env.secret"),
        ("secret", "KEY@c.test", 1, "it is only for a.test, b.test"),
        ("secret", "OTHER", 1, "it is not in env.secret"),
        ("env", "KEY", 1, "the jail sees only a placeholder"),
        ("net", "a.test", 0, "for some methods or paths only"),
        ("net", "a.test/v1/x", 0, "net.allow: GET a.test/v1/**"),
        ("net", "PUT a.test/v1/x", 1, "no rule for this host allows"),
    ] {
        world.skilljail(&["why", SKILL, kind, value]).exits(code).says(reason).never_says(CANARY);
    }
}

#[test]
fn a_typed_grant_gives_a_secret_and_env_pass_does_not_uncover_it() {
    let world = World::new();
    world.set_env("KEY", CANARY);
    world.approved(SKILL, Some("uses: [workspace]\nnet: {allow: [a.test]}"));
    let grant = |kind, value| world.skilljail(&["grant", SKILL, kind, value, "--yes"]);
    grant("secret", "KEY").exits(2).says("write NAME@HOST");
    grant("secret", "KEY@a.test").ok().says("use your secret KEY at a.test").never_says("Note");
    grant("env", "KEY").ok().says("env.pass does not pass its real value");
    works(&world, "env").says("KEY=skilljail_");
}

#[test]
fn no_dialog_and_no_request_grants_a_secret() {
    offline(|| {
        let world = World::new();
        give_secret(&world, "a.test");
        world.skill("new", Some(MANIFEST));
        let steps = [
            skill("new"),
            skill(SKILL),
            bash("false"),
            bash("skilljail request secret KEY@b.test"),
        ];
        let session = Client::new(&world).attended().answer(|_| true).run("go", steps);
        session.results[0].says(SHOWN).says("/skilljail approve new");
        session.results[3].says("cannot be requested");
        assert!(session.dialogs.is_empty(), "{session}");
    });
}

#[test]
fn a_secret_that_could_not_be_kept_is_an_error_with_its_line() {
    let world = World::new();
    for (secret, problem) in [
        ("KEY", "give it keys, from: name, hosts"),
        ("{name: KEY}", "needs one `name` and its `hosts`"),
        ("{name: KEY, host: a.test}", "did you mean `hosts`?"),
        ("{name: KEY, hosts: ['*:443']}", "would give the secret to any host"),
        ("{name: KEY, hosts: [GET a.test]}", "name the host alone"),
        ("{name: ANTHROPIC_API_KEY, hosts: [a.test]}", "belongs to the client"),
    ] {
        world.skill(SKILL, Some(&format!("env:\n  secret: [{secret}]")));
        world.skilljail(&["check", SKILL]).fails().says("skilljail.yaml:2: ").says(problem);
    }
}
