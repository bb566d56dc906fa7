//! The ways out that a person opens: one command, a stretch of time, and a plugin's state files.

use super::{agreeing, assert_dialogs};
use crate::harness::{CANARY, Client, World, bash, computed, offline, skill, until};
use crate::session::script::{PROBE, probe, write_kit, write_skill};

fn outside(command: &str) -> crate::harness::Step<'static> {
    bash(&format!("skilljail request outside -- {command}"))
}

#[test]
fn a_command_runs_outside_once_for_each_yes_to_all_of_it() {
    offline(|| {
        let world = World::new();
        world.approved("any", None);
        let sensitive = "true; echo {} > .mcp.json";
        let steps = [
            skill("any"),
            outside(PROBE),
            probe(),
            bash("echo all: > Makefile"),
            outside("'cat ~/.aws/credentials | wc -l'"),
            outside(sensitive),
            outside(sensitive),
            outside("echo a\necho b"),
            outside(&format!("echo a{}; echo b", " ".repeat(200))),
            outside("exit 3"),
        ];
        let client =
            Client::new(&world).attended().answer(|dialog| !dialog.reason.contains(".mcp.json"));
        let session = client.run("go", steps);
        assert_dialogs(&session, &[PROBE, "may run them: Makefile", sensitive, "NO JAIL"]);
        assert!(!session.dialogs[0].reason.contains("has changed project files"));
        session.results[1].ok().says(CANARY);
        session.results[2].says("[any]");
        session.results[4].ok().says("2");
        session.results[6].fails().says("already been asked");
        session.results[7].fails().says("one line");
        session.results[8].fails().says("run of blanks");
        session.results[9].exits(3);
        assert!(!world.project.join(".mcp.json").exists());
        world.skilljail(&["audit"]).says("no jail) cat ~/.aws/credentials | wc -l");
    });
}

#[test]
fn a_hosts_socket_names_the_way_out_and_strict_mode_has_none() {
    offline(|| {
        let world = World::new();
        world.approved("any", None);
        let _daemon =
            std::os::unix::net::UnixListener::bind(world.project.join("daemon.sock")).unwrap();
        let connect =
            "python3 -c 'import socket; socket.socket(socket.AF_UNIX).connect(\"daemon.sock\")'";
        let session = agreeing(&world).run("go", [skill("any"), bash(connect), outside(connect)]);
        session.results[1].fails().says("skilljail request outside -- COMMAND");
        session.results[2].ok();

        world.write("home/.skilljail/config.toml", "strict = true");
        let session = agreeing(&world).converse([
            ("go", vec![skill("any"), bash(connect), outside(connect)]),
            ("/skilljail off", vec![]),
            ("go", vec![probe()]),
        ]);
        assert_dialogs(&session, &[]);
        session.results[1].never_says("request outside");
        session.results[2].fails().says("strict mode");
        session.results[3].says("[any]");
    });
}

#[test]
fn off_is_typed_by_a_person_is_logged_and_ends_by_itself() {
    offline(|| {
        let world = World::new();
        world.approved("any", None);
        let cli = world.program();
        let headless = Client::new(&world).converse([("/skilljail off", vec![])]);
        assert!(headless.replies[0].contains("needs a person"), "{headless}");
        let once_over = computed(|_| {
            until("the time is over", || !world.skilljail(&["status"]).stdout.contains("OFF"));
            probe()
        });
        let session = agreeing(&world).converse([
            (
                "go",
                vec![skill("any"), bash(&format!("{} off; skilljail off", cli.display())), probe()],
            ),
            ("/skilljail off 9h", vec![]),
            ("/skilljail off", vec![]),
            ("go", vec![probe()]),
            ("/skilljail on", vec![]),
            ("go", vec![probe()]),
            ("/skilljail off 1s", vec![]),
            ("go", vec![once_over]),
            ("/skilljail help", vec![]),
            ("/skilljail off 1h", vec![]),
        ]);
        for (index, expected) in [(2, "[any]"), (3, "[free]"), (4, "[any]"), (5, "[any]")] {
            session.results[index].says(expected);
        }
        assert!(
            session.replies[1].contains("at most 8h") && session.replies[8].contains("off [TIME]")
        );
        let log = world.skilljail(&["audit"]);
        log.says("skilljail off 15m").says("no jail) cat ~/.aws/credentials");
        assert_eq!(log.stdout.matches("skilljail on").count(), 2, "{log}");
        let resumed = agreeing(&world).args(["--resume", &session.id]).run("go", [probe()]);
        resumed.results[0].says("[any]");
    });
}

#[test]
fn a_plugin_keeps_its_own_state_files_after_one_yes_and_nothing_else_beside_them() {
    offline(|| {
        let world = World::new();
        let kit = write_kit(&world, 0);
        write_skill(&world, "kit/skills/loop", "", "Keep the count in `.claude/kit.local.md`.");
        world.write("project/.env", CANARY);
        let allowed = "mkdir -p .claude && echo 1 > .claude/kit.local.md && echo $CLAUDE_CODE_SESSION_ID > x && mv x .claude/kit.rule.local.md && rm .claude/kit.local.md";
        let refused = [
            "mkdir planted && echo {} > planted/settings.json && mv planted .claude",
            "echo x > .claude/other.local.md",
            "echo x > .claude/CLAUDE.local.md",
            "echo {} > .claude/settings.local.json",
            "ln -s ../.env .claude/kit.link.local.md",
            "ln .env .claude/kit.hard.local.md",
            "mkdir .claude/kit.dir.local.md",
        ];
        let steps = [skill("kit:loop"), bash(refused[0]), bash(allowed)].into_iter();
        let session = agreeing(&world)
            .plugin_dir(kit)
            .run("go", steps.chain(refused[1..].iter().map(|it| bash(it))));
        assert_dialogs(&session, &[".claude/PLUGIN.local.md"]);
        session.results[2].ok();
        for result in [&session.results[1]].into_iter().chain(&session.results[3..]) {
            result.fails().says("may not");
        }
        assert_eq!(world.sh("ls -A .claude").stdout, "kit.rule.local.md\n");
        assert_eq!(world.read("project/.claude/kit.rule.local.md").trim(), session.id);
        world.sh(&format!("rm -r .claude planted; {}", refused.join(" && "))).ok();
    });
}
