//! Lines in the form that the unified log is reported to have.

use skilljail_core::backend::Backend;

use crate::Attempt;
use crate::fixture::Home;
use crate::seatbelt::violation::Violation;

pub fn line(message: &str, tag: &str) -> String {
    serde_json::json!({"processID": 0, "eventMessage": format!("{message}\n{tag}")}).to_string()
}

fn attempt(message: &str) -> Option<Attempt> {
    Violation::parse(line(message, "ours").as_bytes(), "ours")?.attempt()
}

#[test]
fn each_kind_of_refusal_becomes_its_attempt() {
    for (refusal, expected) in [
        ("file-read-data /Users/a/My (old) notes", Attempt::Read("/Users/a/My (old) notes".into())),
        ("file-read-metadata /Users/a/x", Attempt::Look("/Users/a/x".into())),
        (
            "file-write-create /private/tmp/x) deny(1) y",
            Attempt::Write("/private/tmp/x) deny(1) y".into()),
        ),
        ("process-exec* /usr/bin/curl", Attempt::Run("/usr/bin/curl".into())),
        ("network-outbound remote:*:443", Attempt::Dial("*".into(), 443)),
        (
            "network-outbound /Users/a/.docker/run/docker.sock",
            Attempt::Socket("/Users/a/.docker/run/docker.sock".into()),
        ),
        ("network-bind local:*:5173", Attempt::Listen(5173)),
        ("mach-lookup com.apple.trustd.agent", Attempt::Service("com.apple.trustd.agent".into())),
    ] {
        for start in ["Sandbox: cat(7)", "3 duplicate reports for Sandbox: Helper (GPU)(41)"] {
            assert_eq!(attempt(&format!("{start} deny(1) {refusal}")), Some(expected.clone()));
        }
    }
}

#[test]
fn noise_and_other_sandboxes_lines_are_dropped() {
    for refusal in [
        "network-outbound /private/var/run/syslog",
        "sysctl-read kern.bootargs",
        "file-read-data",
        "network-bind x",
    ] {
        assert_eq!(attempt(&format!("Sandbox: node(7) deny(1) {refusal}")), None);
    }
    assert_eq!(attempt("Sandbox: cat(7) allow file-read-data /x"), None);
    let theirs = line("Sandbox: cat(7) deny(1) file-read-data /x/ours", "theirs");
    for text in [
        theirs.as_bytes(),
        b"Filtering the log data using \"x\"",
        b"{\"count\":0,\"finished\":1}",
        b"\xff",
    ] {
        assert_eq!(Violation::parse(text, "ours"), None);
    }
}

#[test]
fn a_git_command_that_only_linux_allows_is_named_with_what_to_do_instead() {
    let home = Home::new();
    let files = home.plan("uses: [workspace]", Backend::Seatbelt).files;
    for (name, expected) in [
        ("clone/.git", "run it in $TMPDIR"),
        (".git/worktrees", "add or remove a worktree"),
        (".git/worktrees/next", "add or remove a worktree"),
        (".git/rebase-merge", "git merge works"),
        (".git/worktrees/next/sequencer", "git merge works"),
        (".git/config.lock", "git -c"),
        (".git/hooks/pre-commit", "outside the jail"),
        ("../elsewhere/.git", "not granted"),
    ] {
        let target = home.project.join(name).to_str().unwrap().into();
        let violation = Violation { operation: "file-write-create".into(), target };
        let reason = violation.refused(&files, [].into_iter()).unwrap().why.reason;
        assert!(reason.contains(expected), "{name}: {reason}");
    }
}
