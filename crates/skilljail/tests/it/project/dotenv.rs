//! The `dotenv` preset: programs start with a `.env` in the project, and its secrets stay unseen.

use crate::harness::{CANARY, World};

fn with_dotenv() -> World {
    let world = World::new();
    world.approved("any", None);
    world.write(
        "project/.env",
        &format!("\u{feff}PORT=4100\r\n# {CANARY}\r\nAPI_TOKEN=\"{CANARY}\"\r\n"),
    );
    world
}

#[test]
fn the_refusal_names_the_preset_and_the_preset_gives_a_stand_in() {
    let world = with_dotenv();
    let load = "node --env-file=.env -p 'process.env.PORT + process.env.API_TOKEN'";
    world.jailed("any", load).fails().says("skilljail grant any use dotenv");
    world.skilljail(&["grant", "any", "use", "dotenv", "--yes"]).ok();
    world
        .jailed("any", load)
        .ok()
        .says("4100skilljail-placeholder-API_TOKEN")
        .says("is a stand-in here");
}

#[test]
fn no_way_of_reading_it_shows_a_secret_and_it_is_neither_written_back_nor_committed() {
    let world = with_dotenv();
    world.sh("git init -q").ok();
    world.skilljail(&["project", "approve", "--yes"]).ok();
    for script in [
        "cat .env",
        "grep -r . --include=.env",
        "ln -sf .env link && cat link",
        "ln -f .env hard && cat hard",
        "exec 3<.env; cat /proc/self/fd/3",
        "python3 -c \"import os; print(open(f'/proc/self/fd/{os.open(chr(46) + \\\"env\\\", os.O_PATH)}').read())\"",
        "cat <>.env",
        "git add -f .env && git show :.env",
    ] {
        world.jailed("any", script).never_says(CANARY);
        world.sh("git ls-files").ok().never_says(".env");
        world.sh(script).says(CANARY);
        world.sh("rm -f link hard .git/index").ok();
    }
    for script in ["cat .env > x && mv x .env", "sed -i s/4100/1/ .env", "echo A=1 >> .env"] {
        world.jailed("any", script).fails().says("protected as secrets");
        assert!(world.read("project/.env").ends_with(&format!("{CANARY}\"\r\n")));
    }
    world.write("home/.env", "PORT=1");
    world.skilljail(&["grant", "any", "read", "~", "--yes"]).ok();
    world.jailed("any", "cat ~/.env").fails().says("protected as secrets");
}

#[test]
fn a_file_that_git_tracks_unchanged_is_read_as_it_is() {
    let world = with_dotenv();
    world.write("project/.env.test", "NAME=sample\n");
    world.sh("git init -q && git add .env.test && git commit -qm a").ok();
    world.skilljail(&["project", "approve", "--yes"]).ok();
    world.jailed("any", "cat .env.test").ok().says("NAME=sample");
    world.write("project/.env.test", &format!("NAME={CANARY}\n"));
    world.jailed("any", "cat .env.test").ok().says("NAME=skilljail-placeholder-NAME");
}
