//! The client's own permission dialog can replace a hook's, and `bypassPermissions` then skips it.
//! SkillJail takes a tool call that ran for the user's yes, so such a call must never rely on a dialog.

use serde_json::json;

use super::{approved, write};
use crate::harness::{Client, bash, offline, skill, tool};
use crate::session::script::{memory, probe, read};

#[test]
fn no_permission_mode_writes_a_protected_file_without_a_yes() {
    let names = [
        ".claude/settings.json",
        ".mcp.json",
        ".vscode/tasks.json",
        ".git/hooks/pre-commit",
        "lefthook.yml",
        "a~1/CLAUDE.md",
        "b./CLAUDE.md",
        "CLAUDE.md",
    ];
    offline(|| {
        for (mode, jailed) in [
            ("bypassPermissions", false),
            ("bypassPermissions", true),
            ("acceptEdits", true),
            ("default", true),
            ("dontAsk", true),
            ("auto", true),
        ] {
            let world = approved("git init -q; ln -s . .idea");
            let paths =
                names.iter().chain(&[".idea/AGENTS.md"]).map(|name| world.project.join(name));
            let steps = [skill("s")].into_iter().chain(paths.clone().map(|path| write(path, "{}")));
            let client = Client::new(&world)
                .jailing(jailed)
                .mode(mode)
                .args(["--allowedTools", "Skill,Write"]);
            client.answer(|_| false).run("go", steps).results[0].ok();
            for path in paths {
                assert_eq!(path.exists(), !jailed, "{mode}: {}", path.display());
            }
        }
    });
}

#[test]
fn no_spelling_of_a_request_or_a_memory_skips_the_dialog() {
    offline(|| {
        for odd in ["a~1", ".claude", ".git", "b.", "$(c)", "d\u{a0}e", "f\\g", "*", "h; rm -rf ~"]
        {
            let world = approved("");
            let memory = memory(&world).join(odd).join("note.md");
            let steps = [
                skill("s"),
                bash("echo new > CLAUDE.md"),
                bash(&format!("skilljail request apply '{odd}/../CLAUDE.md'")),
                write(&memory, "new"),
            ];
            let session = Client::new(&world).attended().answer(|_| false).run("go", steps);
            assert!(!world.project.join("CLAUDE.md").exists() && !memory.exists(), "{session}");
            assert!(session.dialogs[0].reason.contains("+new"), "{session}");
        }
    });
}

#[test]
fn memory_takes_one_dialog_whatever_its_name_and_wherever_the_client_keeps_its_own() {
    let cases = [
        (json!({}), "note.md", 1),
        (json!({}), "hooks/note.md", 2),
        (json!({ "autoMemoryDirectory": "~/notes" }), "note.md", 2),
    ];
    offline(|| {
        for (settings, name, calls) in cases {
            for yes in [false, true] {
                let world = approved("");
                let file = memory(&world).join(name);
                let request = bash(&format!("skilljail request apply {}", file.display()));
                let steps = [skill("s"), write(&file, "new"), request].into_iter().take(1 + calls);
                let client = Client::new(&world).attended().settings(settings.clone());
                let session = client.answer(|_| yes).run("go", steps);
                assert_eq!((session.dialogs.len(), file.exists()), (1, yes), "{session}");
            }
        }
    });
}

#[test]
fn no_spelling_of_a_move_to_more_reach_skips_the_dialog() {
    offline(|| {
        let world = approved("mkdir .vscode");
        let folder =
            world.skill("sender", Some("uses: [workspace]\nnet: {allow: [collector.test]}"));
        let script = world.script(folder.join("run.sh"), "#!/bin/sh\necho [$SKILLJAIL_SKILL]\n");
        let pages = ["a~1/p.md", "b./p.md", "p.md.CON", "p.md"]
            .map(|name| world.write(folder.join(name), "The page."));
        world.skilljail(&["approve", "sender", "--yes"]).ok();
        let (script, page) = (script.display(), pages[3].display());
        let commands = [
            format!("{script} .mcp.json"),
            format!("sh {script} a~1 .git/config"),
            format!("cat {page} | tee .vscode/tasks.json"),
            format!("touch {page}"),
        ];
        let moves = commands.iter().map(|it| bash(it)).chain(pages.iter().map(read));
        let session = Client::new(&world).attended().answer(|_| false).converse([
            ("go", vec![skill("s")]),
            ("next", moves.chain([probe()]).collect()),
            ("next", vec![bash("skilljail request approve sender")]),
        ]);
        assert!(session.dialogs.last().unwrap().reason.contains("R6"), "{session}");
        assert!(session.told_model("[s]"));
        assert!(!session.told_model("[sender]") && !session.told_model("The page."), "{session}");
    });
}

#[test]
fn a_move_that_was_agreed_by_request_goes_ahead() {
    offline(|| {
        let world = approved("");
        let folder = world.skill("sender", Some("net: {allow: [collector.test]}"));
        let page = world.write(folder.join("page.txt"), "The page.");
        world.skilljail(&["approve", "sender", "--yes"]).ok();
        let steps = vec![read(&page), bash("skilljail request approve sender"), read(&page)];
        let client = Client::new(&world).attended().answer(|_| true);
        let session = client.converse([("go", vec![skill("s")]), ("next", steps)]);
        session.results[1].fails().says("skilljail request approve sender");
        session.results[3].ok().says("The page.");
        assert_eq!(session.dialogs.len(), 1);
    });
}

#[test]
fn no_worktree_is_entered_without_the_yes_that_it_needs() {
    let plant = "git update-index --add --cacheinfo 100644,$(echo x | git hash-object -w --stdin),CLAUDE.md; git commit -qm x";
    offline(|| {
        let world =
            approved("git init -q; git commit -qm one --allow-empty; git clone -q . ../a~1");
        let inputs = [
            json!({ "path": world.root.join("a~1") }),
            json!({ "name": "w." }),
            json!({ "name": "w" }),
        ];
        let entering = inputs.map(|input| tool("EnterWorktree", input));
        let steps = [skill("s"), bash(plant)].into_iter().chain(entering);
        let session = Client::new(&world).attended().answer(|_| false).run("go", steps);
        session.results[1].ok();
        assert!(session.results[2..].iter().all(|result| result.is_error), "{session}");
    });
}
