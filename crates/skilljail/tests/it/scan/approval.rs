//! Risk flags where a person approves a skill.

use serde_json::json as event;

use super::{UPLOAD_FLAG, UPLOADS, json, replace_drafter, scripted};
use crate::harness::World;
use crate::session::rig::Rig;

#[test]
fn approve_and_check_show_the_worst_flags_and_still_approve() {
    let world = World::new();
    scripted(
        &world,
        "pdf",
        &format!("{UPLOADS}cat ~/.netrc ~/.npmrc ~/.pgpass ~/.pypirc\nsource .env\n"),
    );
    world.skilljail(&["check", "pdf", "--strict"]).ok().says(UPLOAD_FLAG);
    let flags = &json(&world.skilljail(&["check", "pdf", "--json"]))["risk_flags"]["flags"];
    assert_eq!(
        (&flags[0]["kind"], &flags[0]["line"]),
        (&"credential-exfiltration".into(), &3.into())
    );

    let asked = world.skilljail(&["approve", "pdf"]);
    asked
        .exits(1)
        .says(UPLOAD_FLAG)
        .says("and 4 more: see `skilljail scan pdf`")
        .never_says(".env");
    world.skilljail(&["scan", "pdf"]).ok().says("low: run.sh:5");
    world.skilljail(&["approve", "pdf", "--yes"]).ok().says(UPLOAD_FLAG).says("Approved: pdf");
    world.skilljail(&["why", "pdf", "read", "~/.aws/credentials"]).exits(1);

    world.skill("plain", None);
    world.skilljail(&["approve", "plain", "--yes"]).ok().never_says("flags");
}

#[test]
fn a_dialog_shows_flags_and_points_to_the_diff_and_survives_a_broken_parser() {
    let rig = Rig::pending("");
    rig.world.write(rig.world.skill_dir("s").join("run.sh"), UPLOADS);
    rig.load("one").ok().says(r#""ask""#).says(UPLOAD_FLAG).says("/skilljail diff s");

    let typed = |line: &str| {
        let fields = event!({"hook_event_name": "UserPromptExpansion", "command_name": "skilljail:skilljail", "command_args": line, "command_source": "plugin", "expansion_type": "slash_command"});
        rig.hook("pre-skill", fields)
    };
    typed("diff s").says("+wc -l notes");
    typed("scan").says(UPLOAD_FLAG);

    rig.world.replace_part(&rig.world.plugin().join("target/release"), "drafter", "exit 1");
    rig.load("one")
        .ok()
        .says(r#""ask""#)
        .says("Not checked for risk flags")
        .never_says(UPLOAD_FLAG);
}

#[test]
fn a_parser_that_fails_blocks_no_approval_and_passes_no_scan() {
    let world = World::new();
    scripted(&world, "a", UPLOADS);
    world.skill("b", None);
    // It reads `b` as clean when that comes first, and crashes on `a`.
    let clean = r#"{"Ok": {"flags": [], "unread": [], "needs": ["\u001b[2J"], "scripts": 0}}"#;
    replace_drafter(
        &world,
        &format!("read -r task; [[ $task = *'\"a\"'* ]] && kill -SEGV $$; echo '{clean}'"),
    );
    let scan = world.sh("../bin/skilljail scan --fail-on high --json");
    scan.exits(1).says("the parser crashed").says("not read in full: a\n");
    assert_eq!(json(&scan)["items"][1]["needs"][0], r"\u{1b}[2J");
    world
        .sh("../bin/skilljail approve a --yes")
        .ok()
        .says("Not checked for risk flags: a (")
        .says("Approved: a");

    world.write("home/.skilljail/config.toml", "jail.backend = \"seatbelt\"");
    world.skilljail(&["approve", "b", "--yes"]).ok().says("parsed only in a jail");
    world.skilljail(&["scan", "b", "--fail-on", "high"]).exits(1).says("parsed only in a jail");
}

#[test]
fn the_parser_of_a_scan_reads_its_skills_and_nothing_beside_them() {
    let world = World::new();
    for name in ["a", "b"] {
        world.write(format!("project/market/{name}/SKILL.md"), "Text.\n");
    }
    world.write("project/market/notes", "Text.\n");
    let files = [
        "project/market/a/SKILL.md",
        "project/market/b/SKILL.md",
        "project/market/notes",
        "home/.aws/credentials",
    ];
    let attempts =
        files.map(|file| format!("read -r < {}/{file} && r+=y || r+=n\n", world.root.display()));
    replace_drafter(
        &world,
        &format!("{}echo \"{{\\\"Err\\\": \\\"read=$r\\\"}}\"", attempts.concat()),
    );
    world.sh("../bin/skilljail drafter").says("read=yyyy");
    world.sh("../bin/skilljail scan market").says("read=yynn");
}
