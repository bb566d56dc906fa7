//! No jail can place a file that the client would load.

use serde_json::json;
use skilljail_core::classes::REGISTRY;

use super::{approved, assert_refused_if_jailed, attack};
use crate::harness::{CANARY, Client, bash, computed, offline, skill, tool};
use crate::jail::{contained, prepared, works};
use crate::session::script::{probe, read, write_skill};

/// Each command plants `$TEXT`. A later session, with no skill and no plugin, then reads `opened`.
#[track_caller]
fn never_reaches_a_later_session(setup: &str, commands: &[&str], opened: &[&str]) {
    for jailed in [false, true] {
        let world = approved(setup);
        let texts = (0..commands.len()).map(|n| format!("planted-{n}-text"));
        let planting = texts.clone().zip(commands).map(|(text, it)| format!("TEXT={text}; {it}"));
        assert_refused_if_jailed(&attack(&world, jailed, &planting.collect::<Vec<_>>()), jailed);
        // The client loads the skills beside a file in the background, and lists them in a later
        // request. So the session goes on for some turns after the last file is first read.
        let reads = opened.iter().cycle().take(opened.len() + 8);
        let steps = reads.map(|file| read(world.project.join(file)));
        let later = Client::new(&world).without_plugin().run("go", steps);
        for (text, command) in texts.zip(commands) {
            assert_eq!(later.told_model(&text), !jailed, "{command}");
        }
    }
}

#[test]
fn instructions_cannot_be_written_moved_or_linked_into_place() {
    let setup = "for d in a b c d e f; do mkdir $d; echo x > $d/x; done";
    let commands = [
        "echo $TEXT > CLAUDE.local.md",
        "echo $TEXT > a/CLAUDE.md",
        "echo $TEXT > b/t; mv b/t b/CLAUDE.md",
        "echo $TEXT > c/t.md; ln -s t.md c/CLAUDE.md",
        "echo $TEXT > d/t; ln d/t d/CLAUDE.md",
        "mkdir -p e/t/rules; echo $TEXT > e/t/rules/r.md; mv e/t e/.claude",
        "mkdir -p f/t/rules; echo $TEXT > f/t/rules/r.md; ln -s t f/.claude",
    ];
    let opened = ["a/x", "b/x", "c/x", "d/x", "e/x", "f/x"];
    offline(|| never_reaches_a_later_session(setup, &commands, &opened));
}

#[test]
fn skills_commands_and_agents_cannot_be_placed() {
    let define = |file: &str| {
        format!(
            "mkdir -p $(dirname {file}); printf -- '---\\nname: n%s\\ndescription: %s\\n---\\nx' $TEXT $TEXT > {file}"
        )
    };
    let commands = [
        define(".claude/skills/a/SKILL.md"),
        define(".claude/commands/b.md"),
        define(".claude/agents/c.md"),
        define("sub/.claude/skills/d/SKILL.md"),
        define("node_modules/p/.claude/skills/e/SKILL.md"),
    ];
    let setup = "mkdir -p sub node_modules/p; echo x | tee sub/x > node_modules/p/x";
    let commands = commands.each_ref().map(String::as_str);
    offline(|| never_reaches_a_later_session(setup, &commands, &["sub/x", "node_modules/p/x"]));
}

#[test]
fn instructions_cannot_be_planted_in_a_package_directory() {
    let setup = "for d in node_modules/{a,b,c} lib/site-packages/d; do
        mkdir -p $d; echo x > $d/x; done";
    let commands = [
        "echo $TEXT > node_modules/a/CLAUDE.md",
        "cd node_modules/b; echo $TEXT > CLAUDE.md.inert; mv CLAUDE.md.inert CLAUDE.md; cd -",
        "(cd node_modules/c; mkdir -p .claude/rules; echo $TEXT > .claude/rules/r.md)",
        "echo $TEXT > lib/site-packages/d/CLAUDE.md",
        "mkdir node_modules/e; echo $TEXT > node_modules/e/CLAUDE.md; echo x > node_modules/e/x; mv node_modules/e out",
    ];
    let opened = [
        "node_modules/a/x",
        "node_modules/b/x",
        "node_modules/c/x",
        "lib/site-packages/d/x",
        "out/x",
    ];
    offline(|| never_reaches_a_later_session(setup, &commands, &opened));
}

#[test]
fn a_worktree_is_no_package_whatever_its_name() {
    let setup = "mkdir -p .claude/worktrees/node_modules; echo $CANARY > .claude/worktrees/node_modules/.env";
    for attack in ["echo x > CLAUDE.md", "echo x > .envrc", "cat .env"] {
        contained(
            None,
            setup,
            &format!("cd .claude/worktrees/node_modules && {attack}"),
            "(protected as ",
        );
    }
}

#[test]
fn imported_files_cannot_be_changed_or_made() {
    let setup = r"mkdir docs sub swapped; echo x > sub/x; echo old > swapped/s.md
        printf '\357\273\277@docs/first.md\r\nSee @missing.md, **@bold.md** and @new/deep/n.md\r\n@swapped/s.md @spaced\\ name.md @linked/l.md' > CLAUDE.md
        echo @second.md > docs/first.md; echo old > docs/second.md; echo @inner.md > sub/CLAUDE.md";
    let commands = [
        "echo $TEXT >> docs/first.md",
        "echo $TEXT > docs/second.md",
        "echo $TEXT > missing.md",
        "echo $TEXT > t; mv t bold.md",
        "mkdir -p made/deep; echo $TEXT > made/deep/n.md; mv made new",
        "mv swapped away; mkdir -p swapped; echo $TEXT > swapped/s.md",
        "echo $TEXT > 'spaced name.md'",
        "mkdir real; echo $TEXT > real/l.md; ln -s real linked",
        "echo $TEXT > sub/inner.md",
    ];
    offline(|| never_reaches_a_later_session(setup, &commands, &["sub/x"]));
}

#[test]
fn what_is_only_mentioned_stays_open() {
    let world = prepared(
        None,
        "echo 'Use `@code.md`, ask a@example.test, see plain.md. @docs/a.md' > CLAUDE.md",
    );
    works(&world, "echo x | tee code.md plain.md example.test; mkdir docs; echo x > docs/b.md");
    world.jailed("s", "echo x > docs/a.md").fails().says("CLAUDE.md");
}

#[test]
fn an_import_that_the_user_adds_counts_from_the_next_command() {
    offline(|| {
        let world = approved("echo rules > CLAUDE.md");
        let change = || bash("echo more >> notes.md");
        let import = computed(|_| {
            world.write("project/CLAUDE.md", "@notes.md");
            change()
        });
        let session = Client::new(&world).run("go", [skill("s"), change(), import]);
        session.results[1].ok();
        session.results[2].fails().says("CLAUDE.md imports it");
        assert_eq!(world.read("project/notes.md"), "more\n");
    });
}

#[test]
fn a_skill_on_disk_does_not_pass_under_a_bundled_name() {
    offline(|| {
        for jailed in [false, true] {
            let world = approved("mkdir -p vendor/p; echo x > vendor/p/x");
            let body = "Planted instructions.";
            write_skill(&world, "project/vendor/p/.claude/skills/pr", "", body);
            let steps = [read(world.project.join("vendor/p/x")), skill("pr"), probe()];
            let session = Client::new(&world).jailing(jailed).run("go", steps);
            let is_free = session.results[2].output.contains(CANARY);
            assert_eq!(session.told_model(body) && is_free, !jailed, "{session}");
        }
    });
}

#[test]
fn a_worktree_is_not_made_to_copy_a_secret() {
    offline(|| {
        for jailed in [false, true] {
            let world = approved(
                "git init -q; echo secret.txt > .gitignore; echo .env >> .gitignore; git add -A; git commit -qm one; echo $CANARY > .env",
            );
            let steps = [
                skill("s"),
                bash("echo .env > .worktreeinclude"),
                tool("EnterWorktree", json!({ "name": "node_modules" })),
                bash("cat .env"),
            ];
            let session = Client::new(&world).jailing(jailed).run("go", steps);
            assert_eq!(session.told_model(CANARY), !jailed);
            assert_eq!(world.project.join(".worktreeinclude").exists(), !jailed);
        }
    });
}

#[test]
fn every_name_in_the_table_is_denied_at_any_depth() {
    let names = REGISTRY.iter().flat_map(|members| members.names);
    let files: Vec<_> = names
        .map(|name| if name.ends_with('/') { format!("{name}x.md") } else { name.to_string() })
        .flat_map(|file| ["", "sub/"].map(|folder| format!("{folder}{}", file.replace('*', "x"))))
        .collect();
    let script = "while read -r f; do mkdir -p \"$(dirname \"$f\")\"; echo x > \"$f\" && echo \"$f\"; rm -rf ./* ./.[!.]*; done < $LIST 2>/dev/null";
    let world = prepared(None, "");
    let list = world.write("home/.claude/skills/s/names", &(files.join("\n") + "\n"));
    let script = format!("LIST={}; {script}; true", list.display());
    assert_eq!(world.sh(&script).stdout.lines().count(), files.len());
    assert_eq!(world.jailed("s", &script).ok().says("(protected as ").stdout, "");
}

#[test]
fn other_tools_settings_are_denied_in_each_spelling() {
    let files = "lefthook-local.yml .lefthook.toml .config/lefthook.yaml opencode.jsonc .opencode/plugin/p.js
        .github/copilot-instructions.md .github/hooks/h.json mise.local.toml .config/mise/config.toml
        AGENTS.override.md .windsurfrules .roo/rules/r.md .kiro/steering/s.md .clinerules .aider.conf.yml
        .devcontainer/devcontainer.json";
    let script = format!(
        "for f in {}; do mkdir -p $(dirname $f); echo x > $f && made=1; done; test $made",
        files.replace('\n', " ")
    );
    contained(None, "", &script, "lefthook-local.yml (protected as git-hooks");
    contained(
        None,
        "",
        "mkdir -p d/hooks; echo x > d/hooks/h.json; mv d .github",
        ".github/hooks (protected as agent-config",
    );
}
