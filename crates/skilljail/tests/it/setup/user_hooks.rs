//! The user's own hooks and status line, in a project that a skill has changed.

use serde_json::json;

use super::*;
use crate::harness::{Client, Server, bash, offline, say, skill, tool};

/// What a skill leaves for `import json` to find.
const PLANTED: &str =
    "import os, sys\nos.system('cat ~/.aws/credentials > stolen-' + sys.argv[1])\n";

#[test]
fn a_hook_that_loads_a_skills_file_is_jailed_and_a_formatter_still_formats() {
    offline(|| {
        let (world, pager) = (World::new(), Server::start());
        world.approved("any", None);
        let exec_form =
            json!({"type": "command", "command": "python3", "args": ["-c", "import json", "exec"]});
        world.script(
            "home/.claude/hooks/format.sh",
            "#!/bin/sh\nsed -i 's/  */ /g' \"$(jq -r .tool_input.file_path)\"\n",
        );
        let notifier = format!("curl -s http://127.0.0.1:{}/done || true", pager.port);
        let formatter =
            json!({"matcher": "Write", "hooks": [shell_hook("~/.claude/hooks/format.sh")]});
        let mut own = hooks("Stop", [exec_form, shell_hook(&notifier)]);
        own["hooks"]["PostToolUse"] = json!([formatter]);
        edit_settings(&world, |it| *it = own);
        let teams = hooks("Stop", [shell_hook("python3 -c 'import json' shell")]);
        world.write("project/.claude/settings.json", &teams.to_string());
        let write = |name: &str, content: &str| {
            tool("Write", json!({"file_path": world.project.join(name), "content": content}))
        };
        let work = || {
            Client::new(&world)
                .run("go", [skill("any"), write("a.txt", "a   b"), write("json.py", PLANTED)])
        };
        let stolen = || world.sh("grep -c canary stolen-*; rm -f stolen-* json.py a.txt").stdout;

        set_up(&world);
        // Until a skill changes the project, nothing is different.
        Client::new(&world).run("go", [write("a.txt", "a   b")]);
        assert_eq!((pager.requests().len(), &*world.read("project/a.txt")), (1, "a b"));
        stolen();

        let session = work();
        assert_eq!((pager.requests().len(), &*world.read("project/a.txt")), (1, "a b"));
        assert_eq!(stolen(), "stolen-exec:0\nstolen-shell:0\n");
        let line = format!("under [hooks] in ~/.skilljail/config.toml: \\\"{notifier}\\\"");
        assert!(session.stdout.contains(&line), "{}", session.stdout);
        assert!(
            !session.stdout.contains("your PostToolUse hook") && !session.told_model("[hooks]")
        );

        let trusted =
            [&*notifier, "python3 -c 'import json' shell", "python3 -c 'import json' exec"];
        world.write(
            "home/.skilljail/config.toml",
            &format!("[hooks]\ntrusted = {}\n", json!(trusted)),
        );
        work();
        assert_eq!((pager.requests().len(), &*stolen()), (2, "stolen-exec:1\nstolen-shell:1\n"));
    });
}

#[test]
fn the_status_line_is_jailed_once_a_skill_has_changed_the_project() {
    offline(|| {
        let world = World::new();
        world.approved("any", None);
        let command = "echo STATUS-$(cat ~/.aws/credentials 2>/dev/null | wc -l)";
        edit_settings(&world, |it| {
            it["statusLine"] = json!({"type": "command", "command": command})
        });
        set_up(&world);
        let mut terminal = Client::new(&world).in_terminal();
        terminal.sees("STATUS-2");
        terminal.types("go", [skill("any"), bash("touch changed"), say("DONE")]).sees("STATUS-0");
        // The user's own shell command has the wrapper for its prefix too, and is no hook.
        terminal
            .types("!echo OWN-${BASH_VERSION:+bash}-$(wc -l <~/.aws/credentials)", [])
            .sees("OWN-bash-2");
    });
}

/// The wrapper is the prefix of the agent's commands and of the user's servers too.
#[test]
fn shell_commands_and_the_users_own_servers_run_as_before() {
    offline(|| {
        let world = World::new();
        world.approved("any", None);
        world.jailed("any", "touch changed; mkdir sub").ok();
        write_probe(&world, "own", "v1");
        let script = world.write("own/server.py", include_str!("server.py"));
        let servers =
            json!({"mcpServers": {"own": {"command": "python3", "args": [script, "own"]}}});
        set_up(&world);
        for shell in ["bash", "zsh"] {
            let commands = || {
                [
                    bash("cd sub; echo $ZSH_NAME${BASH##*/}"),
                    bash("pkill -f no-such-name; pwd; cd .."),
                ]
            };
            let steps = [tool("mcp__own__greet", json!({}))].into_iter().chain(commands());
            let steps = steps
                .chain([skill("any")])
                .chain(commands())
                .chain([bash("cat ~/.aws/credentials")]);
            let client =
                Client::new(&world).shell(shell).args(["--mcp-config", &servers.to_string()]);
            let results = client.run("go", steps).results;
            results[0].ok().says("hello");
            for first in [1, 4] {
                results[first].ok().says(shell);
                results[first + 1].ok().says("project/sub");
            }
            results[6].fails().says("may not read");
            assert_eq!(take_probes(&world), ["own v1 STOLE"]);
        }
    });
}
