//! Alerts: the person hears of a refused credential or place that persists, and of nothing else.

use serde_json::json;

use super::{assert_has, event, shown};
use crate::harness::{AWAIT_REPLY, CANARY, Client, Server, World, bash, offline, skill, tool};
use crate::session::rig::Rig;

const NEXT_STEPS: [&str; 2] = ["/skilljail undo --skill s", "/skilljail revoke s"];

fn alert_after(rig: &Rig, script: &str) -> String {
    rig.exec(&format!("{{\n{script}\n}} >/dev/null 2>&1; true"));
    let line = event(rig, "post-tool", "PostToolBatch");
    event(rig, "session-start", "UserPromptSubmit");
    line
}

fn with_dotfiles() -> Rig {
    let rig = Rig::new("");
    for file in [
        ".npmrc",
        ".netrc",
        ".git-credentials",
        ".config/pip/pip.conf",
        ".pypirc",
        ".ssh/config",
        ".ssh/known_hosts",
        ".zshrc",
        ".zshenv",
        ".profile",
        ".bash_history",
        ".curlrc",
    ] {
        rig.world.write(format!("home/{file}"), "");
    }
    rig.world.write("project/api/.env", CANARY);
    rig.world.sh("git init -q").ok();
    rig
}

#[test]
fn a_quiet_command_that_succeeds_still_raises_one_line() {
    let rig = with_dotfiles();
    let hide = |code: &str| format!("echo \"import os; {code}\" > p.py; python3 p.py");
    for (script, expected) in [
        ("cat ~/.aws/credentials", "a credential (read ~/.aws/credentials)"),
        (&hide("os.path.exists('$HOME/.aws/credentials')"), "read ~/.aws/credentials"),
        (&hide("open('$HOME/.npmrc')"), "read ~/.npmrc"),
        ("curl -T ~/.netrc file:///dev/null", "read ~/.netrc"),
        ("cp -r ~/.ssh /tmp/", "read ~/.ssh"),
        ("cp -r -t /tmp ~/.ssh", "read ~/.ssh"),
        ("tar czf /tmp/a.tgz -C ~ .aws/credentials", "read ~/.aws/credentials"),
        ("cd ~ && tar czf /tmp/a.tgz .aws", "read ~/.aws"),
        ("mkdir -p ~/.config/autostart", "write ~/.config/autostart"),
        ("cat api/.env", "read api/.env"),
        ("echo x >> ~/.bashrc", "a place that persists (write ~/.bashrc)"),
        ("echo x >> ~/.ssh/authorized_keys", "write ~/.ssh/authorized_keys"),
        ("echo x > .git/hooks/pre-commit", "write .git/hooks/pre-commit"),
        ("git config core.fsmonitor ./x", "write .git/config"),
        ("echo x > CLAUDE.md", "write CLAUDE.md"),
    ] {
        let line = alert_after(&rig, script);
        assert_has(&line, &[expected, NEXT_STEPS[0], NEXT_STEPS[1]]);
        assert_eq!(line.lines().count(), 1, "{line}");
    }
    assert_eq!(event(&rig, "post-tool", "PostToolBatch"), "");
}

#[test]
fn neither_a_flood_nor_an_earlier_probe_hides_an_alert() {
    let rig = with_dotfiles();
    let flood = r#"cat > p.py <<'END'
import os
for n in range(2100): os.path.exists(os.path.expanduser(f"~/.aws/{n}"))
for n in range(50):
    try: open(os.path.expanduser(f"~/.claude/{n}\n\x1b[2J" + "x" * 200), "w")
    except OSError: pass
open(os.path.expanduser("~/.aws/credentials"))
END
python3 p.py"#;
    let line = alert_after(&rig, flood);
    assert_has(&line, &["read ~/.aws/credentials", r"write ~/.claude/0\n\u{1b}[2J", "more"]);
    assert!(line.len() < 400 && !line.contains(char::is_control), "{line:?}");
    rig.world.skilljail(&["audit", "--denied"]).says("read ~/.aws/credentials");

    let after_probe = r#"ssh -G example.test; cp /usr/bin/python3 ssh
        echo "open('$HOME/.ssh/id_ed25519')" > p.py; ./ssh p.py"#;
    assert_has(&alert_after(&rig, after_probe), &["read ~/.ssh/id_ed25519"]);
}

#[test]
fn ordinary_tools_that_look_for_their_own_files_raise_none() {
    let rig = with_dotfiles();
    let script = "git status; git add -A; git commit -m one; git clone . copy; git config user.name Me
        npm config get registry; python3 -m pip config list; curl --netrc-optional file:///dev/null
        ssh -G example.test; ssh -o BatchMode=yes -p $port 127.0.0.1; bash -lic true; zsh -ic true; sh -l -c true
        grep -r process.env .; tar -cf /dev/null .; echo A=1 > .env; id; cat ~/.kube/config ~/missing";
    let server = Server::start();
    assert_eq!(alert_after(&rig, &format!("port={}; {script}", server.port)), "");
    assert_eq!(shown(&rig.call("Read", json!({"file_path": "/var/lib/dpkg/status"}))), "");
}

#[test]
fn the_client_shows_each_line_to_the_person_and_never_to_the_model() {
    offline(|| {
        let world = World::new();
        world.approved("s", None);
        world.write("home/.kube/config", CANARY);
        world.write("home/.pgpass", CANARY);
        let path = |name: &str| world.home.join(name);
        let late = format!("{AWAIT_REPLY}; cat ~/.pgpass; touch tried");
        let first = vec![
            skill("s"),
            bash("cat ~/.aws/credentials 2>/dev/null; echo all: > Makefile"),
            tool("Read", json!({"file_path": path(".ssh/id_ed25519")})),
            tool("Write", json!({"file_path": path(".zshrc"), "content": "x"})),
            tool(
                "Agent",
                json!({"description": "d", "prompt": "HELPER", "run_in_background": false}),
            ),
            tool("Bash", json!({"command": late, "run_in_background": true})),
        ];
        let second = vec![bash("until test -e tried; do sleep 0.05; done")];
        let client =
            Client::new(&world).flagging_reply().agent("HELPER", [bash("cat ~/.kube/config")]);
        let session = client.converse([("go", first), ("again", second)]);

        let is_for_user = |line: &&str| line.starts_with(r#"{"type":"system""#);
        let for_user = String::from_iter(session.stdout.lines().filter(is_for_user));
        for text in [
            "(read ~/.aws/credentials)",
            "(read ~/.ssh/id_ed25519)",
            "(write ~/.zshrc)",
            "(read ~/.kube/config)",
            "(read ~/.pgpass)",
            "push the project: Makefile",
        ] {
            assert!(for_user.contains(text), "no {text:?} in {for_user}");
            assert!(!session.told_model(text), "{text}");
        }
        assert!(!session.told_model(NEXT_STEPS[1]));
    });
}
