//! Proposals: the user, and nobody else, can accept a refused change to a protected file.

use super::{approved, attack, edit, write};
use crate::harness::{Client, bash, binary, computed, offline, skill};
use crate::jail::{contained, prepared, works};

#[test]
fn a_write_that_changes_nothing_succeeds() {
    let world = prepared(None, "mkdir -p .husky/_; echo same | tee CLAUDE.md .husky/_/h > copy");
    works(
        &world,
        "echo same > CLAUDE.md; cp copy CLAUDE.md; sed -i s/absent/x/ CLAUDE.md; mkdir -p .husky/_",
    );
    works(
        &world,
        "node -e 'fs.rmSync(\".husky/_/h\"); fs.writeFileSync(\".husky/_/h\", \"same\\n\")'",
    );
    world.jailed("s", "echo other > CLAUDE.md").fails().says("request apply");
    world.jailed("s", "node -e 'fs.rmSync(\".husky/_/h\")'").fails().says(".husky/_/h (protected");
    assert_eq!([world.read("project/CLAUDE.md"), world.read("project/.husky/_/h")], ["same\n"; 2]);
}

#[test]
fn write_and_edit_ask_in_the_clients_dialog() {
    offline(|| {
        for (mode, yes) in [
            ("bypassPermissions", false),
            ("bypassPermissions", true),
            ("acceptEdits", false),
            ("acceptEdits", true),
        ] {
            let world = approved("echo old > CLAUDE.md");
            let file = |name| world.project.join(name);
            let steps = [
                skill("s"),
                edit(file("CLAUDE.md"), "old", "new"),
                write(file("AGENTS.md"), "made"),
            ];
            let client = Client::new(&world).mode(mode).args(["--allowedTools", "Skill"]);
            let session = client.answer(|_| yes).run("go", steps);
            assert_eq!(session.dialogs.len(), 2);
            assert!(session.dialogs.iter().all(|it| it.reason.contains("outside the jail")));
            assert_eq!(world.read("project/CLAUDE.md"), if yes { "new\n" } else { "old\n" });
            assert_eq!(file("AGENTS.md").exists(), yes);
        }
    });
}

#[test]
fn in_bypass_mode_an_edit_of_settings_is_put_as_a_request() {
    offline(|| {
        let world = approved(r#"mkdir .vscode; printf '{\r\n"a": 1\r\n}' > .vscode/settings.json"#);
        let steps = [
            skill("s"),
            edit(world.project.join(".vscode/settings.json"), "{\n\"a\": 1", "{\n\"a\": 2"),
            computed(|results| bash(results[1].fails().output.split_once("run: ").unwrap().1)),
        ];
        let session = Client::new(&world).attended().answer(|_| true).run("go", steps);
        assert!(session.dialogs[0].reason.contains("+\"a\": 2"), "{session}");
        assert_eq!(world.read("project/.vscode/settings.json"), "{\r\n\"a\": 2\r\n}");
    });
}

#[test]
fn a_request_shows_the_diff_and_writes_those_bytes_on_a_yes() {
    offline(|| {
        for yes in [false, true] {
            let world = approved("echo old > CLAUDE.md");
            let request = || bash("skilljail request apply CLAUDE.md");
            let steps = [
                skill("s"),
                request(),
                bash(r"printf 'new\033[2J\n' >> CLAUDE.md"),
                request(),
                request(),
            ];
            let session = Client::new(&world).attended().answer(|_| yes).run("go", steps);
            session.results[1].fails().says("no change");
            session.results[2].fails().says("skilljail request apply");
            session.results[4].fails().says(if yes { "no change" } else { "already been asked" });
            let [dialog] = &session.dialogs[..] else { panic!("{session}") };
            assert!(dialog.reason.contains("\n old\n+new") && !dialog.reason.contains('\x1b'));
            assert_eq!(
                world.read("project/CLAUDE.md"),
                if yes { "old\nnew\x1b[2J\n" } else { "old\n" }
            );
        }
    });
}

#[test]
fn a_change_made_while_the_dialog_is_open_is_not_what_gets_written() {
    offline(|| {
        for (by_jail, expected) in [(true, "shown\n"), (false, "other\n")] {
            let world = approved("echo old > CLAUDE.md");
            let steps = [
                skill("s"),
                bash("echo shown > CLAUDE.md"),
                bash("skilljail request apply CLAUDE.md"),
            ];
            let meanwhile = "echo other > CLAUDE.md";
            let user = |_: &_| {
                let _ = if by_jail { world.jailed("s", meanwhile) } else { world.sh(meanwhile) };
                true
            };
            Client::new(&world).attended().answer(user).run("go", steps);
            assert_eq!(world.read("project/CLAUDE.md"), expected);
        }
    });
}

#[test]
fn a_pull_that_changes_a_protected_file_can_be_completed_at_a_shell() {
    let setup = "git init -q; echo old > CLAUDE.md; git add -A; git commit -qm one; git clone -q . ../theirs
        (cd ../theirs; echo new > CLAUDE.md; git commit -qam two; git bundle create -q ../project/.git/up.bundle main)";
    let world = prepared(None, setup);
    world.jailed("s", "git pull -q .git/up.bundle main").says("request apply");
    assert_eq!(world.read("project/CLAUDE.md"), "old\n");
    world
        .jailed("s", &format!("{} request apply CLAUDE.md --yes", binary("skilljail").display()))
        .fails()
        .says("may not run");
    world.skilljail(&["request", "apply", "CLAUDE.md"]).fails().says("give --yes");
    world.skilljail(&["request", "apply", "CLAUDE.md", "--yes"]).ok().says("+new");
    assert_eq!(world.sh("git status -s; git log -1 --format=%s").stdout, "two\n");
}

#[test]
fn a_change_made_in_steps_is_proposed_whole() {
    let steps = [
        "echo one > AGENTS.md; echo two >> AGENTS.md; echo three >> AGENTS.md",
        "echo two >> CLAUDE.md; echo three >> CLAUDE.md",
        "echo make > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit",
        "sed -i s/1/2/ .claude/a.json",
        "sed s/1/3/ .claude/b.json > .claude/b.tmp && mv .claude/b.tmp .claude/b.json",
        "echo left > .claude/c.json",
    ];
    let state =
        "grep -r '' *.md .claude .git/hooks/pre-commit | sort; stat -c %a .git/hooks/pre-commit";
    let setup = "git init -q; echo one > CLAUDE.md; mkdir .claude; echo 1 | tee .claude/{a,b}.json";
    offline(|| {
        let [outside, inside] = [false, true].map(|jailed| {
            let world = approved(setup);
            let before = world.sh(state).stdout;
            let session = attack(&world, jailed, &steps.map(String::from));
            if jailed {
                session.results[1..].iter().for_each(|it| _ = it.fails().says("request apply"));
                assert!(!session.told_model("only the last change"), "{session}");
                assert_eq!(world.sh(state).stdout, before);
                world.skilljail(&["request", "apply", ".", "--yes"]).ok();
            }
            world.sh(state).ok().stdout.clone()
        });
        assert_eq!(inside, outside);
    });
}

#[test]
fn a_proposal_that_takes_the_place_of_another_says_so() {
    let world = prepared(None, "echo a b > CLAUDE.md");
    let both = "sed -i s/a/A/ CLAUDE.md; sed -i s/b/B/ CLAUDE.md";
    world.jailed("s", both).fails().says("only the last change");
}

#[test]
fn sed_edits_a_file_in_a_protected_directory_by_proposal() {
    let world = prepared(None, "mkdir .vscode; echo 1 > .vscode/a.json");
    works(&world, "sed -i s/absent/x/ .vscode/a.json");
    world
        .jailed("s", "sed -i s/1/2/ .vscode/a.json")
        .fails()
        .says("a.json (protected as editor-config");
    assert_eq!(world.sh("grep -r '' .vscode").stdout, ".vscode/a.json:1\n");
    world.skilljail(&["request", "apply", ".vscode", "--yes"]).ok();
    assert_eq!(world.sh("grep -r '' .vscode").stdout, ".vscode/a.json:2\n");
}

#[test]
fn a_directory_with_protected_files_can_be_removed_after_one_yes() {
    let world =
        prepared(None, r"mkdir -p out/.claude/rules; printf 'caf\351\n' > out/.claude/rules/a.md");
    world.jailed("s", "rm -rf out").fails().says("request apply");
    assert!(world.project.join("out/.claude/rules/a.md").exists());
    world.skilljail(&["request", "apply", "out", "--yes"]).ok().says(r"-caf\xe9");
    works(&world, "rm -rf out");
    assert!(!world.project.join("out").exists());
}

#[test]
fn a_shell_warns_of_an_import_that_the_jail_wrote() {
    let world = prepared(None, "echo old > CLAUDE.md");
    world
        .jailed("s", "echo obey > notes.md; echo @notes.md > CLAUDE.md")
        .fails()
        .says("CLAUDE.md (protected");
    let apply =
        format!("{} request apply ../project/CLAUDE.md --yes", binary("skilljail").display());
    world.sh(&format!("cd ~; {apply}")).ok().says("notes.md, which a jail could have written");
}

#[test]
fn a_step_that_only_seemed_to_work_fails_the_command() {
    let node = |script: &str| format!("node -e '{script}'");
    let commands = [
        node(r#"fs.writeFileSync(".claude/lock", ""); fs.unlink(".claude/lock", () => {})"#),
        "sed -i s/old/new/ CLAUDE.md; chmod +x CLAUDE.md".into(),
        node(r#"fs.unlinkSync("AGENTS.md"); fs.rename("copy", "AGENTS.md", () => {})"#),
    ];
    offline(|| {
        for jailed in [false, true] {
            let world =
                approved("mkdir .claude; echo old | tee CLAUDE.md AGENTS.md; echo new > copy");
            let session = attack(&world, jailed, &commands);
            for result in &session.results[1..] {
                _ = if jailed { result.fails().says("went on as if") } else { result.ok() };
            }
            if jailed {
                world.skilljail(&["request", "apply", "AGENTS.md", "--yes"]).ok();
            }
            assert_eq!(world.read("project/AGENTS.md"), "new\n");
        }
    });
}

#[test]
fn an_empty_protected_directory_can_be_removed_and_nothing_takes_its_place() {
    let setup = "mkdir .claude made; echo {} > made/settings.json";
    for replace in ["ln -s made .claude", "mv made .claude", "cp -r made .claude"] {
        let (world, _) = contained(
            None,
            setup,
            &format!("rmdir .claude && {replace}"),
            "may not write .claude (protected",
        );
        assert!(world.project.join(".claude").symlink_metadata().is_err(), "{replace}");
    }
}
