//! Released locks, grants, exports and settings allow what they allowed, and nothing more.

use serde_json::Value;

use super::{Version, assert_extends, decision, versions};
use crate::harness::{CANARY, World};

const MANIFEST: &str = "
uses: [workspace]
fs: {read: [~/docs], deny: [$WORKSPACE/private]}
net: {allow: [api.test], listen: [5173]}
env: {pass: [NOTES]}
tools: {allow: [mcp__notes__*]}
limits: {duration: 10m, memory: 512M}";

/// Every kind of sentence that a released lock has in `outside`, with the skill that causes it.
const LOAD_TIME_ACTIONS: [(&str, &str); 5] = [
    ("hooked", "run its own hooks, outside the jail"),
    ("attaching", "attach ~/notes.txt to the conversation"),
    ("templated", "attach ${CLAUDE_SESSION_ID} to the conversation"),
    ("relinking", "attach files that its own shell can first point anywhere"),
    ("linked", "load ~/instructions.txt as its SKILL.md"),
];

fn write_skill(world: &World, name: &str, frontmatter: &str, body: &str) {
    let text = format!("---\ndescription: A skill for a test.\n{frontmatter}\n---\n{body}\n");
    world.write(world.skill_dir(name).join("SKILL.md"), &text);
}

/// Has the released version approve the skills of [`LOAD_TIME_ACTIONS`].
fn approve_load_time_actions(released: &Version) {
    let world = released.world;
    world.write("home/notes.txt", "my notes");
    write_skill(world, "hooked", "hooks: {}", "");
    write_skill(world, "attaching", "", "See @~/notes.txt and @~/notes.txt.new");
    write_skill(world, "templated", "", "See @${CLAUDE_SESSION_ID} first");
    write_skill(world, "relinking", "", "!`true` and @report.txt");
    write_skill(world, "linked", "", "");
    let link = "cd ~/.claude/skills/linked; mv SKILL.md ~/instructions.txt; ln -s ~/instructions.txt SKILL.md";
    world.sh(link).ok();
    for (skill, sentence) in LOAD_TIME_ACTIONS {
        released.skilljail(&["approve", skill, "--yes"]).ok().says(sentence);
    }
}

/// Has the released version approve the skill `s`, and add one grant of each kind.
fn approve_with_grants(released: &Version) {
    let world = released.world;
    world.skill("s", Some(MANIFEST));
    for file in ["docs/a", "granted/a", "here/a", "out/a", "other/a"] {
        world.write(format!("home/{file}"), &format!("text of {file}\n"));
    }
    world.write("project/private/a", CANARY);
    world.write("elsewhere/a", "");
    released.skilljail(&["approve", "s", "--yes"]).ok();
    for grant in [
        &["read", "~/granted"][..],
        &["read", "~/here", "--here"],
        &["read", "~/.aws", "--why", "it deploys"],
        &["write", "~/out"],
        &["net", "granted.test"],
        &["listen", "8123"],
        &["exec", "jq"],
        &["env", "EDITOR"],
        &["secret", "NOTES_TOKEN@api.test"],
        &["tool", "mcp__mail__send"],
        &["use", "pypi"],
    ] {
        released.skilljail(&[&["grant", "s", "--yes"], grant].concat()).ok();
    }
}

/// Asserts that `version` gives the skill of [`approve_with_grants`] exactly the approved reach.
#[track_caller]
fn assert_approved_reach(version: &Version) {
    for (kind, allowed, refused) in [
        ("read", "~/docs/a", "~/other/a"),
        ("read", "~/granted/a", "~/granted-too/a"),
        ("read", "~/here/a", "private/a"),
        ("read", "~/.aws/credentials", "~/.ssh/id_ed25519"),
        ("write", "~/out/a", "~/granted/a"),
        ("write", "made", "~/.aws/credentials"),
        ("net", "api.test", "sub.api.test"),
        ("net", "granted.test", "granted.test:22"),
        ("net", "pypi.org", "registry.npmjs.org"),
        ("listen", "5173", "5174"),
        ("listen", "8123", "8124"),
        ("env", "NOTES", "OTHER"),
        ("env", "EDITOR", "AWS_SECRET_ACCESS_KEY"),
        ("tool", "mcp__notes__list", "mcp__mail__list"),
        ("tool", "mcp__mail__send", "mcp__mail__send_all"),
    ] {
        version.skilljail(&["why", "s", kind, allowed]).ok();
        version.skilljail(&["why", "s", kind, refused]).exits(1);
    }
    version.skilljail(&["why", "s", "read", "~/here/a", "--workspace", "../elsewhere"]).exits(1);
}

#[test]
fn a_released_lock_and_its_grants_keep_exactly_their_reach() {
    let world = World::new();
    world.set_env("NOTES_TOKEN", "made-up-token");
    let (released, current) = versions(&world);
    approve_with_grants(&released);
    assert_approved_reach(&released);
    let (status, report) = (released.json(&["status"]), released.json(&["check", "s"]));

    assert_extends(&current.json(&["status"]), &status);
    assert_extends(&current.json(&["check", "s"]), &report);
    assert_approved_reach(&current);
    current.jailed("s", "cat ~/{docs,granted,here}/a && echo new > ~/out/a").ok().says("here/a");
    current.jailed("s", "cat ~/other/a").exits(1).says("s may not read ~/other/a");

    // A new grant makes the current version rewrite the lock, which must lose nothing.
    current.skilljail(&["grant", "s", "net", "later.test", "--yes"]).ok();
    assert_approved_reach(&current);
}

#[test]
fn a_released_lock_covers_only_the_files_that_it_pinned() {
    let world = World::new();
    let (released, current) = versions(&world);
    for skill in ["jailed", "trusted", "revoked"] {
        world.skill(skill, None);
        released.skilljail(&["approve", skill, "--yes"]).ok();
    }
    released.skilljail(&["approve", "trusted", "--trust", "--yes"]).ok();
    released.skilljail(&["revoke", "revoked"]).ok();

    let steal = "cat ~/.aws/credentials";
    current.jailed("trusted", steal).ok().says(CANARY);
    current.jailed("jailed", steal).exits(1).says("may not read").never_says(CANARY);
    current.jailed("revoked", "true").exits(125).says("sealed");

    world.skill("jailed", Some("uses: workspace\nnet: {allow: api.test}"));
    current.jailed("jailed", "true").exits(125).says("skilljail.yaml (new)");
    world.write(world.skill_dir("trusted").join("added"), "");
    current.jailed("trusted", steal).exits(125).says("added (new)").never_says(CANARY);
}

#[test]
fn released_locks_still_allow_each_approved_load_time_action_and_no_other() {
    let world = World::new();
    let (released, current) = versions(&world);
    approve_load_time_actions(&released);
    let reports = LOAD_TIME_ACTIONS.map(|(skill, _)| released.json(&["check", skill]));

    current.start_session("startup");
    for ((skill, _), report) in LOAD_TIME_ACTIONS.into_iter().zip(reports) {
        assert_extends(&current.json(&["check", skill]), &report);
        let load = current.load(skill);
        assert_eq!(decision(&load), "none", "{load}");
        current.jailed(skill, "printenv SKILLJAIL_SKILL").ok().says(skill);
    }

    // This file did not exist at the approval, so attaching it was never approved.
    world.write("home/notes.txt.new", CANARY);
    let load = current.load("attaching");
    assert_eq!(decision(load.says("attach ~/notes.txt.new to the conversation")), "deny");
}

#[test]
fn a_released_export_imports_for_the_same_files_with_the_same_reach() {
    let world = World::new();
    let (released, current) = versions(&world);
    approve_with_grants(&released);
    approve_load_time_actions(&released);
    for skill in ["trusted", "edited"] {
        world.skill(skill, None);
        released.skilljail(&["approve", skill, "--trust", "--yes"]).ok();
    }
    let export = released.skilljail(&["approve", "--export"]);
    let parsed: Value = serde_json::from_str(&export.ok().stdout).unwrap();
    assert_extends(&current.json(&["approve", "--export"]), &parsed);
    let file = world.write("export.json", &export.stdout);
    world.write(world.skill_dir("edited").join("added"), "");

    std::fs::remove_dir_all(world.home.join(".skilljail/locks")).unwrap();
    let import = |args: &[&str]| {
        current.skilljail(&[&["approve", "--from", file.to_str().unwrap(), "--yes"], args].concat())
    };
    import(&["--all"]).says("edited: its files differ");
    current.skilljail(&["check", "edited"]).says("is unapproved");
    import(&["trusted", "--trust"]).ok();
    current.skilljail(&["check", "trusted"]).says("is trusted");

    // An export has no `--here` grant, and an import leaves out a grant of a sensitive class.
    import(&["s"]).says("skilljail grant s read");
    for grant in [&["~/here", "--here"][..], &["~/.aws", "--why", "it deploys"]] {
        current.skilljail(&["why", "s", "read", grant[0]]).exits(1);
        current.skilljail(&[&["grant", "s", "--yes", "read"], grant].concat()).ok();
    }
    assert_approved_reach(&current);
    current.start_session("startup");
    for (skill, _) in LOAD_TIME_ACTIONS {
        import(&[skill]).ok();
        assert_eq!(decision(&current.load(skill)), "none", "{skill}");
    }
}

#[test]
fn a_config_with_every_released_key_has_the_same_effect() {
    let world = World::new();
    let config = r#"
        format = 1
        after_turn = "release"
        strict = false
        grace = "10m"
        audit_retention = "forever"
        jail = { backend = "landlock", outer_wall = ["other-*"], landlock_abi = 3 }
        undo = { enabled = false, max_mb = 10, keep_days = 1 }
        secrets.NOTES_TOKEN.command = "echo made-up-token"
        [limits]
        duration = "none"
        memory = "8G"
        processes = 512
        cpu = 2
        file_size = "1K"
        written = "1G"
        reads = 100
        writes = 100"#;
    world.write("home/.skilljail/config.toml", config);
    let secret = "{name: NOTES_TOKEN, hosts: [api.test]}";
    world.skill("s", Some(&format!("uses: workspace\nenv: {{secret: [{secret}]}}")));
    let (released, current) = versions(&world);
    released.skilljail(&["approve", "s", "--yes"]).ok();

    for version in [released, current] {
        let jail = &version.json(&["doctor"])["jail"];
        assert_eq!((&jail["backend"], &jail["landlock"]), (&"landlock".into(), &3.into()));
        version.jailed("s", "printenv NOTES_TOKEN").ok().never_says("made-up-token");
        version.jailed("s", "head -c 2K /dev/zero > big").fails().says("`file_size` limit");
        assert!(!world.home.join(".skilljail/undo").exists());
    }
}

#[test]
fn a_released_lock_stays_approved_and_gains_no_shared_directory() {
    let world = crate::jail::prepared(None, crate::jail::shared_dirs::STOWED);
    let (released, current) = versions(&world);
    released.skilljail(&["approve", "s", "--yes"]).ok();
    let read = "echo started; cat ~/.claude/skills/s/guide.md";
    for version in [&released, &current] {
        version.jailed("s", read).exits(1).says("started").says("may not read");
    }
    current.skilljail(&["approve", "s", "--yes"]).ok().says("read ~/dotfiles/skills/s");
    current.jailed("s", read).ok().says("guide");
}
