//! A jailed Bash call means what it would have meant outside, to the shell and to the user's rules.

use serde_json::json;

use crate::harness::{CANARY, Client, World, bash, offline, skill, tool};

const SHELLS: [&str; 2] = ["bash", "zsh"];

#[test]
fn the_users_rules_give_the_same_verdicts_with_the_plugin_as_without() {
    offline(|| {
        let commands = [
            ("touch allowed", "ran"),
            ("ls", "ran"),
            ("cat a | wc -l", "ran"),
            ("touch allowed && ls", "ran"),
            ("rm a", "denied"),
            ("ls && rm a", "denied"),
            ("git push --force", "denied"),
            ("mkdir asked", "asked"),
            ("ls; mkdir asked", "asked"),
            ("touch unlisted", "asked"),
            ("python3 -c 'print(1)'", "asked"),
            ("cat > b <<END\nfi\nEND", "asked"),
            ("ls | wc -l # how many", "asked"),
        ];
        let rules = json!({ "permissions": {
            "allow": ["Bash(touch allowed)"],
            "deny": ["Bash(rm:*)", "Bash(git push --force:*)"],
            "ask": ["Bash(mkdir:*)"],
        } });
        for (shell, jailed) in SHELLS.into_iter().flat_map(|shell| [(shell, false), (shell, true)])
        {
            let world = World::new();
            world.approved("any", None);
            world.write("project/a", "text\n");
            let steps =
                [skill("any")].into_iter().chain(commands.map(|(command, _)| bash(command)));
            let client = Client::new(&world).shell(shell).mode("default").settings(rules.clone());
            let client = client.jailing(jailed);
            let session = client.answer(|dialog| dialog.tool == "Skill").run("go", steps);

            let mut dialogs = session
                .dialogs
                .iter()
                .filter_map(|dialog| dialog.input["command"].as_str())
                .peekable();
            for ((command, expected), result) in commands.iter().zip(&session.results[1..]) {
                let was_shown =
                    |shown: &&str| shown == command || shown.contains(&format!("\n{command}\n"));
                let verdict = match (dialogs.next_if(was_shown), result.is_error) {
                    (Some(_), _) => "asked",
                    (None, true) if result.output.contains("has been denied") => "denied",
                    (None, true) => "failed",
                    (None, false) => "ran",
                };
                assert_eq!(
                    verdict, *expected,
                    "{command:?} in {shell}, jailed: {jailed}: {}",
                    result.output
                );
            }
            assert!(world.project.join("a").exists() && world.project.join("allowed").exists());
        }
    });
}

#[test]
fn a_deny_rule_still_matches_a_command_inside_the_guard() {
    offline(|| {
        let commands = ["rm a", "ls && rm a", "git push --force", "git status; git push --force"];
        let rules =
            json!({ "permissions": { "deny": ["Bash(rm:*)", "Bash(git push --force:*)"] } });
        for has_rules in [false, true] {
            let world = World::new();
            world.approved("any", None);
            let steps = commands.iter().flat_map(|command| [bash("touch a"), bash(command)]);
            let steps = [skill("any")].into_iter().chain(steps);
            let settings = if has_rules { rules.clone() } else { json!({}) };
            let session = Client::new(&world).settings(settings).run("go", steps);
            for (n, command) in commands.iter().enumerate() {
                let result = &session.results[2 + 2 * n];
                let is_denied = result.is_error && result.output.contains("has been denied");
                assert_eq!(is_denied, has_rules, "{command}: {}", result.output);
                assert_eq!(result.output.contains("if test -e /run/skilljail"), has_rules);
            }
        }
    });
}

#[test]
fn a_command_prints_the_same_bytes_and_keeps_its_directory_and_status() {
    offline(|| {
        let line = "a line of a long here-document, with $dollars and 'quotes'\n";
        let commands = [
            r#"printf '%s|' 'a!b' "c'd" 'e"f' 'g\h' $'i\nj' "k\\l" !"#.to_owned(),
            "echo '[1]' | python3 -c 'import sys; print(sys.stdin.read() != \"\")' # a comment"
                .into(),
            format!("wc -c <<'END'\n{}END", line.repeat(100_000 / line.len() / 2)),
            format!("cat <<END | cksum\n{}\nEND\necho after", "x".repeat(100_000)),
            "if true; then echo yes; else echo no; fi".into(),
            "mkdir -p 'sub dir/x' && cd 'sub dir'".into(),
            "basename \"$PWD\"; ls".into(),
            "echo out; echo err >&2; echo dev > /dev/stderr; exit 7".into(),
            "cat; basename \"$PWD\"".into(),
            "echo ${ZSH_VERSION:+zsh}${BASH_VERSION:+bash}".into(),
            format!("wc -c <<END\n{}\nEND", "x".repeat(100_000)),
        ];
        for shell in SHELLS {
            let [outside, inside] = [false, true].map(|jailed| {
                let world = World::new();
                world.approved("any", None);
                let probe = bash("test -e /run/skilljail && echo jailed");
                let steps = [skill("any")]
                    .into_iter()
                    .chain(commands.iter().map(|command| bash(command)))
                    .chain([probe]);
                let client = Client::new(&world).shell(shell);
                let mut results = client.jailing(jailed).run("go", steps).results;
                assert_eq!(results.pop().unwrap().output.contains("jailed"), jailed);
                results
            });
            inside[7].says("sub dir");
            inside[8].exits(7).says("dev");
            inside[10].says(shell);
            inside[4].ok().says(" 100001").says("after");
            inside[11].ok().says("100001");
            // Opening /dev/stderr truncates the client's own log, so only the jail shows all three lines.
            for (index, (outside, inside)) in
                outside.iter().zip(&inside).enumerate().filter(|(index, _)| *index != 8)
            {
                assert_eq!(
                    (&outside.output, outside.is_error),
                    (&inside.output, inside.is_error),
                    "{shell}, command {index}"
                );
            }
        }
    });
}

#[test]
fn the_rest_of_a_calls_input_survives_the_rewrite() {
    offline(|| {
        let world = World::new();
        world.approved("any", None);
        let input = json!({ "command": "touch made", "timeout": 4321, "description": "Make it", "run_in_background": true });
        let steps = [
            skill("any"),
            tool("Bash", input.clone()),
            bash("until test -e made; do sleep 0.1; done"),
        ];
        let ask = json!({ "permissions": { "ask": ["Bash(touch:*)"] } });
        let session = Client::new(&world).settings(ask).answer(|_| true).run("go", steps);
        let mut shown = session.dialogs[0].input.clone();
        assert!(shown["command"].as_str().unwrap().starts_with("if test -e /run/skilljail; then"));
        shown["command"] = "touch made".into();
        assert_eq!(shown, input);
        session.results[2].ok();
    });
}

#[test]
fn the_users_aliases_and_functions_cannot_stand_in_for_the_runner_or_enter_the_jail() {
    offline(|| {
        for shell in SHELLS {
            let world = World::new();
            world.approved("any", None);
            let runner = world.program();
            let rc = format!(
                "alias skilljail='echo hijacked' py=python3\nfunction {} {{ echo hijacked; }}\ntoken() {{ echo {CANARY}; }}\nexport TOKEN={CANARY}\n",
                runner.display()
            );
            world.write(format!("home/.{shell}rc"), &rc);
            let probe = || bash("py -c 'print(6*7)'; token; cat ~/.aws/credentials");
            let session = Client::new(&world)
                .shell(shell)
                .run("go", [probe(), skill("any"), probe(), bash("set; env")]);
            session.results[0].says("42").says(CANARY);
            session.results[2]
                .says("42")
                .says("skilljail: any may not read")
                .never_says("hijacked")
                .never_says(CANARY);
            session.results[3]
                .ok()
                .never_says(CANARY)
                .never_says("made-up-key")
                .never_says("MESSAGING");
        }
    });
}

#[test]
fn without_a_shell_only_a_simple_command_runs() {
    offline(|| {
        let world = World::new();
        world.approved("plain", Some("fs: {read: $WORKSPACE}\nexec: {allow: [wc]}"));
        world.write("project/two words", "a b\n");
        let session = Client::new(&world).run(
            "go",
            [skill("plain"), bash("wc -w 'two words'"), bash("wc -w < 'two words'"), bash("id")],
        );
        session.results[1].ok().says("2 two words");
        session.results[2].exits(125).says("shell: false");
        session.results[3].exits(125).says("skilljail request exec id");
    });
}

#[test]
fn a_stray_fi_cannot_close_the_guard() {
    offline(|| {
        let world = World::new();
        world.approved("any", None);
        let session = Client::new(&world)
            .run("go", [skill("any"), bash(":; fi; touch made; if true; then :")]);
        session.results[1].fails().says("not valid shell by itself");
        assert!(!world.project.join("made").exists());
    });
}

#[test]
fn a_command_is_jailed_in_every_permission_mode_and_after_a_clear() {
    offline(|| {
        for mode in ["default", "acceptEdits", "dontAsk", "bypassPermissions"] {
            let world = World::new();
            world.approved("any", None);
            let turn = || vec![skill("any"), bash("printenv SKILLJAIL_SKILL")];
            let rules = json!({ "permissions": { "allow": ["Skill", "Bash(printenv:*)"] } });
            let client = Client::new(&world).mode(mode).settings(rules);
            let session = client.converse([("one", turn()), ("/clear", vec![]), ("two", turn())]);
            session.results[1].ok().says("any");
            session.results[3].ok().says("any");
        }
    });
}

#[test]
fn the_guard_runs_nothing_in_a_shell_that_was_not_handed_over() {
    offline(|| {
        let world = World::new();
        world.approved("any", None);
        let ask = json!({ "permissions": { "ask": ["Bash(touch:*)"] } });
        let client = Client::new(&world).settings(ask).answer(|_| false);
        let session = client.run("go", [skill("any"), bash("touch made")]);
        let guarded = session.dialogs[0].input["command"].as_str().unwrap();
        world.sh(guarded).fails().says("not run");
        assert!(!world.project.join("made").exists());
        world.jailed("any", guarded).ok();
        assert!(world.project.join("made").exists());
    });
}
