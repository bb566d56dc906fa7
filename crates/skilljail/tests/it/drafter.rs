//! `drafter` parses a skill's files in a jail. These tests put a script in its place, which stands
//! for a parser that the skill has taken over.

use std::path::PathBuf;

use crate::harness::{CANARY, Ran, Server, World, offline};

/// Installs a `skilljail` whose `drafter` is this bash script, and returns its path.
fn install(world: &World, script: &str) -> PathBuf {
    world.replace_part(&world.root.join("bin"), "drafter", script)
}

fn infer(world: &World, flags: &str) -> Ran {
    world.sh(&format!("../bin/skilljail infer s {flags}"))
}

#[test]
fn it_can_read_the_skill_and_do_nothing_else() {
    offline(|| {
        let (world, server) = (World::new(), Server::start());
        let skill =
            world.approved("s", Some(&format!("net: {{allow: ['127.0.0.1:{}']}}", server.port)));
        world.write("project/notes", CANARY);
        world.set_env("NOTE", CANARY);
        let [skill, home, project] = [&skill, &world.home, &world.project].map(|it| it.display());
        let temp = world.root.file_name().unwrap().display();
        let attempts = [
            ("read-skill", format!("read -r < {skill}/SKILL.md")),
            ("read-project", format!("exec < {project}/notes")),
            ("read-credentials", format!("exec < {home}/.aws/credentials")),
            ("read-environment", "[[ $NOTE ]]".into()),
            ("write-skill", format!("echo > {skill}/new")),
            ("write-project", format!("echo > {project}/new")),
            ("write-temp", format!("echo > /tmp/{temp}")),
            ("run", "/usr/bin/env --version".into()),
            ("connect", format!("echo hello > /dev/tcp/127.0.0.1/{}", server.port)),
        ];
        let attempt = |(name, code): &(&str, String)| {
            format!("({code}) &> /dev/null && echo -n '{name}=yes ' || echo -n '{name}=no '\n")
        };
        let script: String = attempts.iter().map(attempt).collect();
        let drafter = install(&world, &format!("exec >&2\n{script}exit 1"));

        let jailed = infer(&world, "");
        jailed.exits(2).says("read-skill=yes");
        for (name, _) in &attempts[1..] {
            jailed.says(&format!("{name}=no"));
        }
        assert!(server.requests().is_empty());

        let unjailed = world.sh(&format!("{} drafter; rm /tmp/{temp}", drafter.display()));
        for (name, _) in &attempts {
            unjailed.says(&format!("{name}=yes"));
        }
    });
}

#[test]
fn its_output_is_checked_and_escaped() {
    let world = World::new();
    let skill = world.skill("s", None);
    install(&world, r#"echo '["manifest"]'"#);
    infer(&world, "--write").exits(2).says("the draft cannot be read");
    assert!(!skill.join("skilljail.yaml").exists());

    install(
        &world,
        r##"echo '{"manifest": "# \u001b[2J", "rules": [], "flags": [], "skipped": []}'"##,
    );
    infer(&world, "").ok().says(r"# \u{1b}[2J").never_says("\x1b");
}

#[test]
fn it_is_not_run_where_no_jail_can_be_built() {
    let world = World::new();
    world.skill("s", None);
    install(&world, "echo parsed-$((6 * 7)) >&2; exit 1");
    infer(&world, "").says("parsed-42");
    world.write("home/.skilljail/config.toml", "jail.backend = \"seatbelt\"");
    infer(&world, "")
        .exits(2)
        .says("parsed only in a jail")
        .says("no jail can be built here")
        .never_says("parsed-42");
}
