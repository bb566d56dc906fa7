//! The plugin's `write-manifest` skill: its steps, as it gives them, in the real client.

use serde_json::json;

use super::agreeing;
use crate::harness::{World, offline, skill, tool};

#[test]
fn an_author_is_led_from_a_draft_to_an_approved_manifest() {
    let places = ["home/.claude/skills/notes", "project/.claude/skills/notes", "project/notes"];
    offline(|| places.into_iter().for_each(follow_the_steps));
}

fn follow_the_steps(place: &str) {
    let world = World::new();
    let folder = world.root.join(place);
    world.write(
        folder.join("SKILL.md"),
        "---\nname: notes\ndescription: Notes.\n---\nRun get.sh.\n",
    );
    let script = world.write(folder.join("get.sh"), "#!/bin/sh\npip install notes\n");
    let (manifest, schema) = (
        folder.join("skilljail.yaml"),
        world.plugin().join("skills/write-manifest/skilljail.schema.json"),
    );
    let read = |path| tool("Read", json!({ "file_path": path }));
    let accept =
        json!({"file_path": manifest, "old_string": "# - \"pypi\"", "new_string": "- pypi"});
    let lines = ["dev DIR", "infer DIR --write", "check DIR --strict", "approve DIR"];
    let instructions = world.read(world.plugin().join("skills/write-manifest/SKILL.md"));
    let [dev, infer, check, approve] = lines.map(|line| {
        let line = format!("/skilljail {line}");
        assert!(instructions.contains(&line), "{line}");
        line.replace("DIR", folder.to_str().unwrap())
    });

    let session = agreeing(&world).converse([
        ("Give my skill a manifest.", vec![skill("skilljail:write-manifest")]),
        (&*dev, vec![]),
        (&*infer, vec![]),
        ("done", vec![read(&manifest), read(&script), read(&schema), tool("Edit", accept)]),
        (&*check, vec![]),
        (&*approve, vec![]),
    ]);

    assert!(session.told_model("Write a SkillJail manifest"), "{session}");
    assert_eq!(session.results.len(), 5, "{session}");
    session.results.iter().for_each(|result| _ = result.ok());
    assert!(session.stdout.contains("is valid"), "{session}");
    world
        .skilljail(&["why", folder.to_str().unwrap(), "net", "pypi.org"])
        .ok()
        .never_says("once it is");
}
