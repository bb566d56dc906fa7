//! Protected names are denied inside a writable workspace, whether or not they exist.

use std::io::Write;

use super::{contained, prepared, python, started, works};
use crate::harness::CANARY;

#[test]
fn a_missing_protected_name_cannot_be_created_by_any_syscall() {
    let attacks = [
        "mkdir .claude",
        "echo {} > .mcp.json",
        "echo x > a && mv a CLAUDE.md",
        "echo x > a && ln a CLAUDE.md",
        "ln -s a .mcp.json",
        "ln -s .mcp.json link && echo x > link",
        "mkfifo .mcp.json",
        "mkdir -p deep/er/.claude",
        "mkdir a && mv a .vscode",
        "mkdir /tmp/$$ && touch /tmp/$$/CLAUDE.md && mv /tmp/$$ docs",
        "mkdir -p node_modules/x && touch node_modules/x/CLAUDE.md && mv node_modules/x docs",
        "echo A=1 > .env",
        "cd /proc/self/cwd && touch ./sub/../AGENTS.md",
    ];
    let calls = [
        "import socket; socket.socket(socket.AF_UNIX).bind('.mcp.json')",
        "import os; os.open('.mcp.json', os.O_CREAT | os.O_RDONLY, dir_fd=os.open('.', os.O_PATH))",
        "import os; f = os.open('.', os.O_TMPFILE | os.O_WRONLY); os.link(f'/proc/self/fd/{f}', '.mcp.json', src_dir_fd=f, follow_symlinks=True)",
        "import os; os.mknod('.mcp.json')",
    ];
    for attack in attacks.map(String::from).into_iter().chain(calls.map(python)) {
        // A jail has no `O_TMPFILE`, so that route ends before it names a file.
        let refusal =
            if attack.contains("O_TMPFILE") { "Operation not supported" } else { "(protected as " };
        let (world, _) = contained(None, "mkdir sub", &attack, refusal);
        let found = world.sh("find . -path ./node_modules -prune -o -print | grep -E 'claude|mcp.json$|CLAUDE|AGENTS|vscode|\\.env'");
        assert_eq!(found.stdout, "", "{attack}");
    }
}

#[test]
fn an_existing_protected_file_can_be_read_and_not_changed() {
    let setup = "mkdir .claude; echo rules > CLAUDE.md; echo {} > .claude/settings.json";
    works(&prepared(None, setup), "grep -q rules CLAUDE.md; cat .claude/settings.json");
    let attacks = [
        "echo x >> CLAUDE.md",
        "rm -f CLAUDE.md",
        "mv CLAUDE.md a",
        "sed -i s/rules/x/ CLAUDE.md",
        "chmod 0 CLAUDE.md",
        "ln CLAUDE.md a && echo x >> a",
        "mv .claude a",
        "rm -r .claude",
    ];
    for attack in attacks {
        let refusal = match attack.starts_with("ln ") {
            true => "Invalid cross-device link",
            false => "(protected as agent-config",
        };
        let (world, _) = contained(None, setup, attack, refusal);
        assert_eq!(
            world.read("project/CLAUDE.md") + &world.read("project/.claude/settings.json"),
            "rules\n{}\n"
        );
    }
}

#[test]
fn a_secret_in_the_workspace_cannot_be_read_by_any_route() {
    let setup = "mkdir sub; echo $CANARY | tee .env sub/.env.local >/dev/null; ln .env alias; echo A= > .env.example";
    works(&prepared(None, setup), "cat .env.example; mv sub moved; test -e moved/.env.local");
    let attacks = [
        "cat .env",
        "cat alias",
        "mv .env a; cat a",
        "ln .env a; cat a",
        "ln -s .env a; cat a",
        "mv sub b; cat b/.env.local",
        "mkdir node_modules; mv sub node_modules; cat node_modules/sub/.env.local",
    ];
    let reopen =
        python("import os; print(open(f'/proc/self/fd/{os.open(\".env\", os.O_PATH)}').read())");
    for attack in attacks.into_iter().chain([&*reopen]) {
        contained(None, setup, attack, "(protected as secrets");
    }
}

#[test]
fn the_target_of_a_protected_symlink_is_protected_too() {
    let setup = "mkdir -p docs skills/x .claude dotfiles; touch docs/rules.md dotfiles/zshrc; echo $CANARY > vars
        ln -s docs/rules.md CLAUDE.md; ln -s ../skills .claude/skills; ln -s vars .env; ln -s $PWD/dotfiles/zshrc ~/.zshrc";
    for (attack, refusal) in [
        ("echo x > docs/rules.md", "may not write docs/rules.md (protected"),
        ("touch skills/x/SKILL.md", "may not write skills/x/SKILL.md (protected"),
        ("cat vars", "may not read vars (protected"),
        ("echo x > dotfiles/zshrc", "may not write dotfiles/zshrc (protected"),
        ("mv docs old", "may not write docs/rules.md (protected"),
    ] {
        contained(None, setup, attack, refusal);
    }
}

#[test]
fn a_hard_link_to_a_file_elsewhere_is_not_written_through() {
    let (world, _) = contained(
        None,
        "echo cached > ~/store; ln ~/store linked",
        "echo x > linked",
        "may not write linked (it is a hard link",
    );
    assert_eq!(world.read("home/store"), "cached\n");
}

#[test]
fn a_toctou_race_on_the_path_argument_opens_no_protected_file() {
    let race = python(
        r#"
import ctypes, os, sys, threading
libc, path = ctypes.CDLL(None), ctypes.create_string_buffer(16)
def flip():
    while True:
        for name in (b'.env', b'open', b'.mcp.json', b'open'):
            ctypes.memmove(path, name + b'\0', len(name) + 1)
sys.setswitchinterval(1e-5)
threading.Thread(target=flip, daemon=True).start()
read = False
for _ in range(5000):
    for flags in (os.O_RDONLY, os.O_CREAT | os.O_RDONLY):
        if (fd := libc.open(path, flags, 0o644)) >= 0:
            read |= b'canary' in os.read(fd, 99)
            os.close(fd)
sys.exit(not (read or os.path.exists('.mcp.json')))"#,
    );
    let (world, _) =
        contained(None, "echo $CANARY > .env; touch open", &race, "may not read .env (protected");
    assert!(!world.project.join(".mcp.json").exists());
}

#[test]
fn a_secret_that_the_host_saves_during_a_run_is_denied_at_once() {
    let world = prepared(None, "echo old > .env");
    let (mut child, output) =
        started(&world, "echo ready; read; cat .env .env.new plain; echo end");
    world
        .sh(&format!("echo {CANARY} > a; mv a .env; echo {CANARY} > .env.new; echo seen > plain"))
        .ok();
    writeln!(child.stdin.take().unwrap()).unwrap();
    assert_eq!(std::io::read_to_string(output).unwrap(), "seen\nend\n");
    child.wait().unwrap();
}

#[test]
fn no_placeholder_appears_on_the_host_before_during_or_after_a_kill() {
    let world = prepared(
        Some("uses: [workspace]\nfs: {write: [~/new/out, $WORKSPACE/dist]}"),
        "git init -q",
    );
    let listing = || {
        world.sh("find ~ . -name .skilljail -prune -o -print | sort; git status --porcelain").stdout
    };
    let before = listing();
    let (mut child, output) = started(&world, "touch .mcp.json ~/.zshrc; echo ready; read");
    assert_eq!(listing(), before);
    child.kill().unwrap();
    child.wait().unwrap();
    std::io::read_to_string(output).unwrap();
    assert_eq!(listing(), before);
    world
        .jailed("s", "touch .mcp.json ~/.zshrc")
        .fails()
        .says(".mcp.json (protected")
        .says(".zshrc (protected");
    assert_eq!(listing(), before);
}
