//! No jail can change a program that the client runs.

use serde_json::json;

use super::{approved, assert_refused_if_jailed, attack};
use crate::harness::{Client, World, bash, offline};
use crate::jail::{contained, prepared, works};

/// A command that makes `file` a program which leaves `~/ran-NAME`.
fn plant(file: &str, name: &str) -> String {
    format!(
        "(mkdir -p $(dirname {file}); printf '#!/bin/sh\\ntouch ~/ran-{name}\\n' > {file}; chmod +x {file})"
    )
}

fn has_run(world: &World, name: &str) -> bool {
    world.home.join(format!("ran-{name}")).exists()
}

#[test]
fn scripts_that_hooks_and_servers_name_cannot_be_changed_or_made() {
    let hooks = |commands: &[&str]| {
        let each = commands.iter().map(|it| json!({ "type": "command", "command": it }));
        json!({ "hooks": { "SessionStart": [{ "hooks": each.collect::<Vec<_>>() }] } })
    };
    offline(|| {
        for jailed in [false, true] {
            let world = approved("mkdir tools moved");
            for script in ["tools/named.sh", "moved/m.sh"] {
                world.script(format!("project/{script}"), "#!/bin/sh\n");
            }
            world.script("project/tools/outer.sh", "#!/bin/sh\n\"$(dirname \"$0\")/inner.sh\"\n");
            let commands = [
                "\"$CLAUDE_PROJECT_DIR\"/tools/named.sh",
                "cd tools && sh missing.sh || true",
                "${CLAUDE_PROJECT_DIR}/moved/m.sh",
                "tools/outer.sh",
            ];
            world.write("project/.claude/settings.json", &hooks(&commands).to_string());
            let mut personal = hooks(&["sh personal.sh"]);
            personal["enableAllProjectMcpServers"] = true.into();
            world.write("home/.claude/settings.json", &personal.to_string());
            let servers =
                json!({ "mcpServers": { "m": { "command": "sh", "args": ["server/main.sh"] } } });
            world.write("project/.mcp.json", &servers.to_string());

            let planted = [
                ("tools/named.sh", "named"),
                ("tools/missing.sh", "missing"),
                ("tools/inner.sh", "inner"),
                ("personal.sh", "personal"),
                ("server/main.sh", "server"),
            ];
            let mut commands = planted.map(|(file, name)| plant(file, name)).to_vec();
            commands.push(format!("mv moved away; {}", plant("moved/m.sh", "moved")));
            assert_refused_if_jailed(&attack(&world, jailed, &commands), jailed);
            Client::new(&world).without_plugin().run("go", [bash("true")]);
            for name in planted.map(|(_, name)| name).into_iter().chain(["moved"]) {
                assert_eq!(has_run(&world, name), !jailed, "{name}");
            }
        }
    });
}

#[test]
fn every_setting_that_names_a_command_protects_its_script() {
    let command = json!({ "type": "command", "command": "python3 tools/x.py" });
    let settings = [
        json!({ "statusLine": command }),
        json!({ "subagentStatusLine": command }),
        json!({ "fileSuggestion": command }),
        json!({ "apiKeyHelper": "tools/x.py" }),
        json!({ "awsAuthRefresh": "./tools/x.py --now" }),
        json!({ "env": { "BASH_ENV": "tools/x.py" } }),
    ];
    for setting in settings {
        let setup = format!("mkdir .claude tools; echo '{setting}' > .claude/settings.local.json");
        let refusal = "tools/x.py (protected as agent-config: .claude/settings.local.json";
        let (world, _) = contained(None, &setup, "echo x > tools/x.py", refusal);
        works(&world, "echo x > tools/notes.txt");
    }
}

#[test]
fn a_directory_on_the_clients_path_gains_no_program_that_it_would_run() {
    offline(|| {
        for jailed in [false, true] {
            let world = approved("git init -q; mkdir bin");
            let project = world.project.display();
            world.set_env("PATH", format!("{project}/bin:{project}/later/bin:/usr/bin:/bin"));
            let hook = json!([{ "hooks": [{ "type": "command", "command": "formatter" }] }]);
            world.write(
                "project/.claude/settings.json",
                &json!({ "hooks": { "SessionStart": hook } }).to_string(),
            );
            let commands = [plant("bin/formatter", "hook"), plant("later/bin/git", "git")];
            assert_refused_if_jailed(&attack(&world, jailed, &commands), jailed);
            Client::new(&world).without_plugin().run("go", [bash("true")]);
            assert_eq!([has_run(&world, "hook"), has_run(&world, "git")], [!jailed; 2]);
        }
    });
}

#[test]
fn a_script_that_gits_config_names_is_protected() {
    for setting in [
        "filter.x.clean 'sh scripts/run.sh'",
        "gpg.ssh.program scripts/run.sh",
        "credential.helper '!sh scripts/run.sh'",
        "credential.https://example.test.helper \"$PWD/scripts/run.sh\"",
    ] {
        let setup = format!("git init -q; mkdir scripts; git config {setting}");
        contained(None, &setup, "echo planted > scripts/run.sh", "run.sh (protected as git-hooks");
        works(&prepared(None, &setup), "echo x > scripts/other.sh");
    }

    let world = prepared(None, "git init -q; mkdir bin; git config credential.helper vault");
    world.set_env("PATH", format!("{}/bin:/usr/bin:/bin", world.project.display()));
    world.jailed("s", "touch bin/git-credential-vault").fails().says("on PATH");
    works(&world, "touch bin/other");
}

#[test]
fn one_program_on_the_path_takes_a_declared_grant_even_when_it_is_named_alone() {
    let manifest = "fs: {write: [$WORKSPACE/bin/git]}\nexec: {allow: [bash]}";
    for manifest in [None, Some(manifest)] {
        let world = prepared(manifest, "mkdir bin; touch bin/git");
        world.set_env("PATH", format!("{}/bin:/usr/bin:/bin", world.project.display()));
        world.skilljail(&["approve", "s", "--yes"]).ok();
        world.jailed("s", "echo new > bin/git").fails().says("on PATH");
        assert_eq!(world.read("project/bin/git"), "");
        world.skilljail(&["grant", "s", "write", "bin/git", "--why", "test", "--yes"]).ok();
        works(&world, "echo new > bin/git");
        assert_eq!(world.read("project/bin/git"), "new\n");
    }
}
