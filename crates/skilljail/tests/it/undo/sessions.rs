//! In the real client, where commands and file tools share an activation.

use serde_json::json;

use super::*;
use crate::harness::{Client, Step, bash, computed, offline, skill, tool};

fn write(world: &World, name: &str, content: &str) -> Step<'static> {
    tool("Write", json!({ "file_path": world.project.join(name), "content": content }))
}

fn read(world: &World, name: &str) -> Step<'static> {
    tool("Read", json!({ "file_path": world.project.join(name) }))
}

#[test]
fn a_typed_undo_puts_back_what_commands_and_file_tools_did_in_several_turns() {
    offline(|| {
        let world = prepared(None, VARIED);
        world.approved("s", None);
        let cell = json!({ "id": "c1", "cell_type": "code", "source": "1", "metadata": {}, "outputs": [] });
        let notebook =
            json!({ "cells": [cell], "metadata": {}, "nbformat": 4, "nbformat_minor": 5 });
        world.write("project/book.ipynb", &notebook.to_string());
        let before = picture(&world.project);
        let first = vec![
            skill("s"),
            read(&world, "a"),
            tool(
                "Edit",
                json!({ "file_path": world.project.join("a"), "old_string": "a", "new_string": "edited" }),
            ),
            bash(
                "echo more >> a; mv b moved; echo made > made; (exec 3>> c; sleep 60) > /dev/null 2>&1 &",
            ),
            read(&world, "moved"),
            write(&world, "moved", "written"),
            read(&world, "made"),
            write(&world, "made", "written"),
            write(&world, "new/deep/file", "written"),
            read(&world, "book.ipynb"),
            tool(
                "NotebookEdit",
                json!({ "notebook_path": world.project.join("book.ipynb"), "cell_id": "c1", "new_source": "2" }),
            ),
        ];
        let still_damaged = computed(|_| {
            assert!(!world.project.join("src").exists());
            // `c` stays open for writing, and so has a copy for each turn.
            assert_eq!(world.sh("ls ~/.skilljail/undo/*/copies | wc -l").stdout.trim(), "7");
            bash("true")
        });
        let session = Client::new(&world).attended().converse([
            ("go", first),
            ("more", vec![bash("rm -r src")]),
            ("/skilljail undo", vec![]),
            ("look", vec![still_damaged]),
            ("/skilljail undo --yes", vec![]),
            ("go on", vec![bash("cat src/main")]),
        ]);
        session.results.iter().for_each(|result| _ = result.ok().never_says("skilljail:"));
        assert!(session.replies[2].contains("deleted  src, with 3 inside"), "{session}");
        assert!(
            session.replies[4].contains("Put back") && !session.replies[4].contains("Left"),
            "{session}"
        );
        assert_is_as(&world, &before);
        let logged = logged_writes(&world).concat();
        for path in ["book.ipynb", "new/deep/file", "src/main"] {
            assert!(logged.iter().any(|logged| logged == path), "{path}: {logged:?}");
        }
    });
}

#[test]
fn loading_a_skill_again_begins_another_activation_and_a_refused_write_is_no_change() {
    offline(|| {
        let world = prepared(
            None,
            "echo old | tee a b; (echo top; head -c 1M /dev/zero | base64 -w 999) | tee big large > /dev/null",
        );
        world.approved("s", None);
        world.write("home/.skilljail/config.toml", "[undo]\nmax_mb = 1\n");
        let start = tool("Read", json!({ "file_path": world.project.join("large"), "limit": 1 }));
        let edit = tool(
            "Edit",
            json!({ "file_path": world.project.join("large"), "old_string": "top", "new_string": "new" }),
        );
        let ask = json!({ "permissions": { "ask": ["Edit(b)"] } });
        let session = Client::new(&world).settings(ask).answer(|_| false).converse([
            ("one", vec![skill("s"), bash("echo first > a; rm big"), start, edit]),
            ("two", vec![skill("s"), bash("echo second > a"), skill("s"), bash("touch made")]),
            ("three", vec![skill("s"), read(&world, "b"), write(&world, "b", "refused")]),
        ]);
        session.results[1].ok().says("skilljail: not saved").says("project/big");
        assert!(
            session
                .stdout
                .contains(&format!("cannot bring back {}/large", world.project.display())),
            "{session}"
        );
        session.results.last().unwrap().fails().says("The user said no.");
        world.sh("echo mine > b").ok();
        undo(&world).ok().never_says("Left alone");
        assert_eq!(world.sh("cat a b made").stdout, "first\nmine\n");
    });
}
