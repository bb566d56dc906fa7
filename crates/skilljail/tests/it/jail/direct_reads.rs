//! `jail.reads = "direct"`: the kernel opens what is read, and mounts cover the secrets.

use super::{prepared, works};
use crate::harness::{CANARY, World, run};

fn with_direct_reads(manifest: Option<&str>, setup: &str) -> World {
    let world = prepared(
        manifest,
        &format!("mkdir api; echo KEY={CANARY} | tee .env api/.env; echo old > a; {setup}"),
    );
    world.write("home/.skilljail/config.toml", "[jail]\nreads = \"direct\"");
    world
}

/// A mask over a file is `/dev/null`, on a mount that lets no device be opened.
fn reads_directly(world: &World) -> bool {
    works(world, "stat -c %F .env").stdout.contains("character")
}

#[test]
fn reads_skip_the_broker_and_writes_do_not() {
    let world = with_direct_reads(None, "touch file{1..300}");
    let mut traced = world.command("strace");
    traced.args(["-f", "-e", "trace=ioctl", "-o", "../trace"]).arg(world.program());
    let reads = "cat file*; stat -L file*";
    run(traced.args(["run", "--skill", "s", "--yes", "--", "sh", "-c", reads])).ok();
    let brokered = world.read("trace").matches("NOTIF_RECV").count();
    assert!((1..200).contains(&brokered), "{brokered}");

    works(
        &world,
        "cat a | cat /dev/stdin; head -c1 /dev/urandom; echo new > a; mv a api/b; git init -q; git add api/b",
    );
    world.jailed("s", "echo {} > .mcp.json").fails().says("may not write");
    world.skilljail(&["undo", "--yes"]).ok();
    assert_eq!(world.read("project/a"), "old\n");
    world.skilljail(&["doctor"]).says("direct reads: a secret or a FIFO that appears");
}

#[test]
fn secrets_stay_closed_and_cannot_be_moved_from_under_their_masks() {
    let world = with_direct_reads(Some("uses: [workspace]\nfs: {read: ['~']}"), "");
    let steal =
        "cat .env api/.env ~/.ssh/* ~/.aws/* node_modules/.env stolen /proc/self/root/$PWD/.env";
    world.sh(steal).says(CANARY);
    assert!(reads_directly(&world));
    for closed in ["~/.skilljail", "~/.aws"] {
        world.jailed("s", &format!("ls -A {closed}")).fails().says("Permission denied");
    }
    world.jailed("s", "mv api node_modules; mv .env stolen; ln .env stolen; umount .env; rm .env");
    world.jailed("s", steal).fails().never_says(CANARY).says("reads = \"direct\"");
    assert!(world.read("project/.env").contains(CANARY));
}

#[test]
fn reads_stay_brokered_where_mounts_cannot_stand_in() {
    for (manifest, setup) in [
        ("uses: [workspace]", "ln .env alias"),
        ("uses: [workspace]", "git init -q; git add -f .env; git commit -qm 0"),
        ("uses: [workspace, dotenv]", ""),
        ("uses: [workspace]\nfs: {write: ['~/out/not-yet']}", "mkdir ~/out"),
    ] {
        assert!(!reads_directly(&with_direct_reads(Some(manifest), setup)), "{manifest}; {setup}");
    }
    let world = with_direct_reads(None, "");
    assert!(reads_directly(&world));
    let strict = ["run", "--skill", "s", "--yes", "--strict", "--", "stat", "-c", "%F", ".env"];
    world.skilljail(&strict).ok().says("regular file");
    world.write("home/.skilljail/config.toml", "strict = true\njail.reads = \"direct\"");
    assert!(!reads_directly(&world));
}
