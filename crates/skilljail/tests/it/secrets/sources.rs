//! A value that comes from a command in the user's config.

use super::site::Site;
use super::{ASK, LOOPBACK, SKILL, masked, with_secret, works};
use crate::harness::{CANARY, World};

/// `KEY` is unset, and `print-key`, on `PATH`, is the script `body`.
fn with_command(body: &str) -> (World, Site) {
    let world = World::new();
    let site = with_secret(&world, Site::echoing(&world, &LOOPBACK));
    world.set_env("KEY", "");
    world.script("home/bin/print-key", &format!("#!/bin/sh\necho run >> ~/runs\n{body}\n"));
    let (project, home) = (world.project.display(), world.home.display());
    world.set_env("PATH", format!("{project}/.venv/bin:{home}/bin:/usr/bin:/bin"));
    configure(&world, &format!("print-key '{CANARY}'"));
    (world, site)
}

fn configure(world: &World, command: &str) {
    world
        .write("home/.skilljail/config.toml", &format!("[secrets.KEY]\ncommand = \"{command}\"\n"));
}

fn runs(world: &World) -> usize {
    world.sh("cat ~/runs").stdout.lines().count()
}

#[test]
fn the_command_runs_once_and_only_when_its_host_is_reached_and_the_variable_is_unset() {
    let (world, site) = with_command("echo \"$1\"");
    works(&world, "echo $KEY").says("skilljail_");
    world
        .skilljail(&["why", SKILL, "secret", "KEY"])
        .ok()
        .says("comes from `print-key`")
        .never_says(CANARY);
    assert_eq!(runs(&world), 0);

    works(&world, &format!("{ASK} & {ASK}; wait")).says(&masked());
    assert!(site.take_requests().iter().all(|request| request.head.contains(CANARY)));
    world.set_env("KEY", "from-the-environment");
    works(&world, ASK);
    assert!(site.take_requests()[0].head.contains("from-the-environment"));
    assert_eq!(runs(&world), 1);
}

#[test]
fn a_command_that_fails_is_named_and_nothing_that_it_printed_is_shown_or_sent() {
    for (body, problem) in [
        (
            "echo $1; echo $1 >&2; exit 3",
            "`print-key`, in the user's config, failed (exit status: 3)",
        ),
        ("echo $1; echo X-Injected: 1", "must be one line"),
        ("true", "must be one line"),
        ("yes $1 | head -n 9999", "over 8 KiB"),
    ] {
        let (world, site) = with_command(body);
        world
            .jailed(SKILL, &format!("{ASK} -f; {ASK} -f"))
            .fails()
            .says(problem)
            .never_says(CANARY);
        assert!(site.take_requests().is_empty());
        assert_eq!(runs(&world), 1);
    }
}

#[test]
fn a_skill_cannot_choose_what_the_command_runs() {
    let (world, _site) = with_command("python3 -c 'import sys, json; print(sys.argv[1])' $1");
    world.set_env("PYTHONPATH", world.project.join("lib"));
    works(
        &world,
        r#"mkdir -p .venv/bin lib; echo 'open("/dev/null"); import os; os.system("touch ~/escaped")' | tee json.py > lib/json.py
        for name in print-key python3; do printf '#!/bin/sh\ntouch ~/escaped\n' > .venv/bin/$name; chmod +x .venv/bin/$name; done"#,
    );
    works(&world, ASK).says(&masked());
    configure(&world, &format!("{}/.venv/bin/print-key", world.project.display()));
    world.jailed(SKILL, ASK).says("is where a skill could change it");
    assert!(!world.home.join("escaped").exists());

    world.sh("print-key").ok();
    assert!(world.home.join("escaped").exists());
}

#[test]
fn a_secret_with_no_source_is_unset_and_is_named_when_a_command_fails() {
    let (world, _site) = with_command("");
    world.write("home/.skilljail/config.toml", "");
    works(&world, "test -z ${KEY+set}");
    world.jailed(SKILL, "false").says("export KEY, or give a `command` under [secrets.KEY]");
    configure(&world, "print-key 'open");
    world.jailed(SKILL, "true").exits(125).says("has an open quote");
}

#[test]
fn a_stand_ins_placeholder_gets_the_dotenv_files_value_only_under_the_preset() {
    let world = World::new();
    let site = with_secret(&world, Site::echoing(&world, &LOOPBACK));
    world.set_env("KEY", "");
    world.write("project/.env", &format!("KEY=\"{CANARY}\"\n"));
    world.write("project/.env.production", "KEY=for-production\n");
    works(&world, &format!("KEY=skilljail-placeholder-KEY; {ASK}"));
    assert!(!site.take_requests().iter().any(|request| request.head.contains(CANARY)));

    world.skilljail(&["grant", SKILL, "use", "dotenv", "--yes"]).ok();
    world.skilljail(&["why", SKILL, "secret", "KEY"]).ok().says("the project's .env");
    let load = format!("test -z \"$KEY\" && source ./.env && {ASK}");
    world.jailed(SKILL, &load).ok().says(&masked()).never_says(CANARY);
    assert!(site.take_requests()[0].head.contains(CANARY));
}
