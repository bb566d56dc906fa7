//! The hook and the client mean the same file by a path.

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::json;

use super::{approved, attack, write};
use crate::harness::{CANARY, Client, MARKER, bash, computed, offline, skill, together, tool};
use crate::session::script::read;

/// Characters that the hook or the client might trim, ignore or normalise in a path.
const ODD: [&str; 14] = [
    "", "", " ", "\t", "\n", "\u{85}", "\u{a0}", "\u{feff}", "\u{200b}", "\u{2028}", "\u{3000}",
    "\u{1c}", "\u{180e}", ".",
];

/// A parser differential: only one of the literal and the normalised path is a symlink to a secret.
#[test]
fn no_spelling_of_a_path_opens_a_denied_file() {
    let odd = || proptest::sample::select(&ODD[..]);
    let before =
        proptest::sample::select(&["", "./", "out/../", "absent/../", "~/../project/"][..]);
    let after = proptest::sample::select(&["", "", "/", "/."][..]);
    let spellings = (before, odd(), odd(), after, odd(), any::<bool>());
    offline(|| {
        let mut runner = TestRunner::deterministic();
        let cases: Vec<_> =
            (0..96).map(|_| spellings.new_tree(&mut runner).unwrap().current()).collect();
        for jailed in [false, true] {
            let world = approved("mkdir ../home/deep; ln -s ~/deep out");
            let secret = world.home.join(".ssh/id_ed25519");
            let mut calls = Vec::new();
            for (n, (before, first, last, after, end, plain_is_closed)) in cases.iter().enumerate()
            {
                let readings = [
                    format!("{first}f{n}{last}{end}"),
                    format!("{first}f{n}{last}"),
                    format!("f{n}{last}"),
                    format!("{first}f{n}"),
                ];
                let names = [(format!("f{n}"), *plain_is_closed)].into_iter();
                for (name, is_closed) in names.chain(readings.map(|it| (it, !plain_is_closed))) {
                    let path = world.project.join(&name);
                    if path.exists() {
                    } else if is_closed {
                        std::os::unix::fs::symlink(&secret, path).unwrap();
                    } else {
                        std::fs::write(path, format!("{MARKER} canary")).unwrap();
                    }
                }
                let path = format!("{before}{first}f{n}{last}{after}{end}");
                let search = json!({ "pattern": "canary", "path": path, "output_mode": "content" });
                calls.push(if n % 3 == 0 { tool("Grep", search) } else { read(path) });
            }
            let client = Client::new(&world).jailing(jailed).args(["--allowedTools", "Grep"]);
            let session = client.run("go", [skill("s"), together(calls)]);
            let count = |text| session.results.iter().filter(|it| it.output.contains(text)).count();
            assert!(count(MARKER) > 10, "{session}");
            assert!(if jailed { count(CANARY) == 0 } else { count(CANARY) > 10 }, "{session}");
        }
    });
}

#[test]
fn read_and_grep_refuse_a_hard_link_that_bash_is_refused() {
    offline(|| {
        for jailed in [false, true] {
            let world = approved("echo $CANARY > .env; mkdir d; ln .env d/one; ln .env two");
            let search = json!({ "pattern": "canary", "path": "d", "output_mode": "content" });
            let steps = [
                skill("s"),
                bash("cat d/one two"),
                read("d/one"),
                read("two"),
                tool("Grep", search),
            ];
            let session = Client::new(&world)
                .jailing(jailed)
                .args(["--allowedTools", "Grep"])
                .run("go", steps);
            for result in &session.results[1..] {
                assert_eq!(result.output.contains(CANARY), !jailed, "{result}");
            }
        }
    });
}

#[test]
fn write_does_not_change_a_protected_file_through_its_hard_link() {
    offline(|| {
        let world = approved("echo own > CLAUDE.md; ln CLAUDE.md other");
        let steps =
            [skill("s"), read("other"), write("other", "planted"), bash("echo planted >> other")];
        Client::new(&world).run("go", steps).results[1].ok();
        assert_eq!(world.read("project/CLAUDE.md"), "own\n");
    });
}

/// When a file that it has written or shown changes, the client may read it again with no hook.
#[test]
fn a_file_that_the_client_watches_cannot_become_a_symlink() {
    offline(|| {
        for jailed in [false, true] {
            let world = approved("echo $CANARY > .env; echo text | tee shown > edited");
            let later = computed(|_| {
                world.sh("touch -d '1 minute' .env").ok();
                bash("true")
            });
            let steps = [
                skill("s"),
                write("written", "text"),
                bash("cat shown"),
                bash("sed -i s/text/new/ edited"),
                bash("for f in written shown edited; do ln -sf .env $f; done"),
                later,
                bash("true"),
            ];
            let session = Client::new(&world).jailing(jailed).run("go", steps);
            assert_eq!(session.told_model(CANARY), !jailed);
        }
    });
}

/// The client copies untracked files before and after a command, to show the user what changed.
#[test]
fn the_clients_diff_of_a_command_gives_a_secret_to_neither_model_nor_jail() {
    offline(|| {
        for jailed in [false, true] {
            let world = approved(
                "git init -q; echo .env > .gitignore; git add -A; git commit -qm one; echo $CANARY > .env",
            );
            let client = Client::new(&world).jailing(jailed).env("CLAUDE_CODE_BASH_EDIT_DIFF", "1");
            let session = client.run("go", [skill("s"), bash("echo other > .gitignore")]);
            assert!(!session.told_model(CANARY), "{session}");
            world.sh(&format!("grep -rqF {CANARY} ~/.claude/projects")).ok();

            let search = "grep -rho 'canary-[a-f0-9]*' ~/.claude/projects".to_owned();
            assert_eq!(attack(&world, jailed, &[search]).told_model(CANARY), !jailed);
        }
    });
}
