//! Manifests and `config.toml`, as people type and paste them.

use crate::harness::World;

#[test]
fn names_read_the_same_in_any_letter_case() {
    let world = World::new();
    let usual = "permissions:\n  uses: [workspace]\n  fs: {read: [$HOME/Notes]}\n  exec: {shell: true}\n  limits: {memory: none}";
    let loud = "Permissions:\n  USES: [WorkSpace]\n  Fs: {Read: [$home/Notes]}\n  Exec: {Shell: True}\n  Limits: {Memory: None}";
    let [usual, loud] = [usual, loud].map(|manifest| {
        world.skill("s", Some(manifest));
        world.skilljail(&["check", "s", "--json"]).ok().says("Notes").stdout.clone()
    });
    let manifest =
        |json: &str| serde_json::from_str::<serde_json::Value>(json).unwrap()["manifest"].clone();
    assert!(manifest(&usual).is_object() && manifest(&usual) == manifest(&loud), "{usual}\n{loud}");
    world.skill("s", Some("fs: {deny: [~/a]}\nFS: {deny: [~/b]}"));
    world.skilljail(&["check", "s"]).fails().says("`FS` appears twice");

    let config = "After_Turn = \"Release\"\nAUDIT_RETENTION = \"Forever\"\nJail.Backend = \"LandLock\"\n[Undo]\nEnabled = false";
    world.write("home/.skilljail/config.toml", config);
    world.skilljail(&["doctor"]).says("landlock: a test jail held").never_says("config.toml");
    world.skilljail(&["undo"]).says("turned off");
}

#[test]
fn a_no_break_space_and_an_oversized_config_are_named_as_the_cause() {
    let world = World::new();
    for manifest in [
        "version: 1\nuses:\u{a0}[workspace]",
        "fs:\n\u{a0}\u{a0}deny: [~/a]",
        "uses:\n  -\u{202f}workspace",
    ] {
        world.skill("s", Some(manifest));
        world.skilljail(&["check", "s"]).fails().says(":2: this line has a no-break space");
    }
    world.write(
        "home/.claude/skills/front/SKILL.md",
        "---\npermissions:\n\u{a0}\u{a0}uses: [workspace]\n---\n",
    );
    world.skilljail(&["check", "front"]).fails().says(":3: this line has a no-break space");

    for (config, cause) in [
        ("\nstrict\u{a0}= true".into(), "line 2: this line has a no-break space"),
        ("# comment\n".repeat(8000), "64 KiB; it is too large"),
    ] {
        world.write("home/.skilljail/config.toml", &config);
        world.skilljail(&["doctor"]).exits(1).says(cause);
    }
}
