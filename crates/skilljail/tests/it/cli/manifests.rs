//! Manifests as people write them, and what they are told when one is wrong.

use serde_json::json as value;

use super::json;
use crate::harness::World;

#[test]
fn a_bad_manifest_gets_its_file_line_and_hint() {
    let cases = [
        ("fs:\n  raed: [a]", "2: unknown key `fs.raed`; did you mean `read`?"),
        ("permisions:\n  fs: {}", "1: unknown key `permisions`; did you mean `permissions`?"),
        ("version: 2", "1: unknown manifest version; write `version: 1`"),
        ("uses: [workspce]", "did you mean `workspace`?"),
        (
            "fs:\n  read:\n    - $SKILL\n    - docs",
            "4: `docs` is a relative path; write \"$WORKSPACE/docs\"",
        ),
        ("fs: {read: $WORKSAPCE}", "did you mean `$WORKSPACE`?"),
        ("fs: {read: $SKILL/../other}", "climbs with `..`"),
        ("fs: {read: \"~/a[\"}", "is not a valid glob"),
        (
            "\nnet: {allow: \"https://a.test/\"}",
            "2: `https://a.test/` is not a host rule; a rule names a host, not a URL; write a.test",
        ),
        ("net:\n  allow: [*.a.test]", "put quotes round"),
        ("exec:\n  shell: yes", "2: `exec.shell` is neither true nor false"),
        ("exec: {allow: [npm install]}", "no arguments"),
        ("exec: {allow: sudo}", "privileged"),
        ("env: {pass: ANTHROPIC_API_KEY}", "never passed"),
        ("fs: {}\nfs: {}", "2: `fs` appears twice"),
        ("fs: [a", "not valid YAML"),
        ("declare: [{class: shh, why: x}]", "did you mean `ssh`?"),
        ("declare: [{class: ssh}]", "has no `why`"),
        ("\n\nfs: {read: ~/.ssh/config}", "3: `~/.ssh/config` is inside the sensitive class ssh"),
        ("fs: {read: \"$WORKSPACE/**/.env*\"}", "class secrets"),
        ("fs: {write: $WORKSPACE/.git/hooks}", "(R2); remove it, or add `declare:"),
        ("fs: {write: $SKILL/cache}", "(R3)"),
        ("fs: {write: /usr/bin/x}", "(R3)"),
        ("fs: {read: ~/.skilljail/locks}", "can never be granted"),
        ("limits: {memory: lots}", "write a size such as"),
    ];
    let world = World::new();
    for (manifest, message) in cases {
        world.skill("s", Some(manifest));
        world.skilljail(&["check", "s"]).exits(2).says("/skills/s/skilljail.yaml:").says(message);
    }
    world.skilljail(&["approve", "s", "--yes"]).exits(2);
    world.jailed("s", "touch made").exits(125).says("skilljail.yaml:1");
}

#[test]
fn a_mistake_in_the_frontmatter_has_the_line_of_skill_md() {
    let world = World::new();
    world.write(
        world.skill("s", None).join("SKILL.md"),
        "---\nname: s\ndescription: |\n  two\n  lines\npermissions:\n  nte: {}\n---\n",
    );
    world
        .skilljail(&["check", "s"])
        .exits(2)
        .says("SKILL.md:7: unknown key `nte`; did you mean `net`?");
}

#[test]
fn both_forms_read_the_same_however_they_were_saved() {
    let rules = "  fs:\n    read: ~\n  net:\n    allow: a.test\n  declare:\n    - class: ssh\n      why: one thing: another\n";
    let forms = [
        ("skilljail.yaml", rules.to_owned()),
        ("skilljail.yaml", format!("---\npermissions:\n{rules}")),
        (
            "SKILL.md",
            format!(
                "---\nname: s\ndescription: Use when: it's needed --- or not\npermissions:\n{rules}license: MIT\n---\npermissions: no\n"
            ),
        ),
    ];
    let savings: [fn(&str) -> Vec<u8>; 5] = [
        |text| text.into(),
        |text| text.replace('\n', "\r\n").into(),
        |text| format!("\u{feff}{text}").into(),
        |text| text.replace("\n      why", "\n\t\t\twhy").replace("\n    ", "\n\t\t").into(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ];
    for ((file, text), save) in forms.iter().flat_map(|form| savings.map(|save| (form, save))) {
        let world = World::new();
        std::fs::write(world.skill("s", None).join(file), save(text)).unwrap();
        let manifest = &json(&world, &["check", "s"])["manifest"];
        let read =
            [&manifest["fs"]["read"], &manifest["net"]["allow"], &manifest["declare"][0]["why"]];
        assert_eq!(
            read,
            [&value!(["~"]), &value!(["a.test"]), &value!("one thing: another")],
            "{text}"
        );
    }
}

#[test]
fn the_users_copy_beats_the_sidecar_which_beats_the_frontmatter() {
    let world = World::new();
    let folder = world.skill("s", None);
    let hosts = || json(&world, &["check", "s"])["manifest"]["net"]["allow"].clone();
    assert_eq!(json(&world, &["check", "s"])["manifest"]["uses"], value!(["workspace"]));
    world.write(folder.join("SKILL.md"), "---\npermissions: {net: {allow: front.test}}\n---\n");
    assert_eq!(hosts(), value!(["front.test"]));
    world.write(folder.join("skilljail.yaml"), "net: {allow: side.test}");
    assert_eq!(hosts(), value!(["side.test"]));
    world.write(
        json(&world, &["check", "s"])["users_manifest"].as_str().unwrap(),
        "net: {allow: own.test}",
    );
    assert_eq!(hosts(), value!(["own.test"]));
}

#[test]
fn oversized_and_deeply_nested_input_is_refused_by_a_stated_limit() {
    let cases = [
        (format!("# {}", "x".repeat(70_000)), "limit of 64 KiB"),
        (format!("fs: {}", "[".repeat(20_000)), "limit of 16 levels"),
        (format!("fs: {}{}", "[".repeat(40), "]".repeat(40)), "limit of 16 levels"),
        (format!("exec: {{allow: [{}]}}", "a,".repeat(6000)), "limit of 5000 values"),
        ("uses: &a [workspace]\nfs: {read: [*a, *a]}".into(), "aliases"),
    ];
    for (manifest, message) in cases {
        let world = World::new();
        world.skill("sidecar", Some(&manifest));
        world.skilljail(&["check", "sidecar"]).exits(2).says(message);
        let indented = manifest.replace('\n', "\n  ");
        world.write(
            world.skill("front", None).join("SKILL.md"),
            &format!("---\npermissions:\n  {indented}\n---\n"),
        );
        world.skilljail(&["check", "front"]).exits(2).says(message);
    }
}

#[test]
fn text_from_a_skill_reaches_the_terminal_as_text() {
    let world = World::new();
    world.skill(
        "s",
        Some("fs: {read: ~/.ssh}\ndeclare: {class: ssh, why: \"\\e[2Jfine\\nApproved: all\"}"),
    );
    world.skilljail(&["check", "s"]).ok().never_says("\x1b").never_says("\nApproved");
    world.skill("t", None);
    world
        .jailed("t", "touch ~/$'a\\nskilljail: forged\\e[2J' 2>/dev/null")
        .never_says("\x1b")
        .never_says("\nskilljail: forged")
        .says("may not write");
}
