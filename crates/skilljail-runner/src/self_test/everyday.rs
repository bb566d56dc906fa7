//! Checks that a jail can do what a real session does in its first minutes.
//!
//! The Linux backends are tested for this before each release. Seatbelt changes with each macOS, so
//! there it is checked on the user's machine. `SKILLJAIL_SELF_TEST=full` has it checked anywhere.

use std::fs;

use anyhow::Result;
use skilljail_core::authorize::HelperJail;
use skilljail_core::backend::Backend;
use skilljail_core::host_env::HostEnv;
use skilljail_core::programs::Programs;
use skilljail_jail::BackendConfig;

use super::report;
use super::scratch::{End, Scratch};

const VARIABLE: &str = "SKILLJAIL_SELF_TEST";

/// It is not ASCII, which Seatbelt's profile spells in another way.
const PROJECT: &str = "caf\u{e9}";

struct Check {
    what: &'static str,
    /// The check is left out if this is not installed.
    program: Option<&'static str>,
    /// It passes if it exits with 0, and its last line is `ok`.
    script: &'static str,
}

const IN_WORKSPACE: [Check; 6] = [
    Check { what: "write to an output file", program: Some("cat"), script: "cat plain" },
    Check {
        what: "make a temporary file",
        program: Some("mktemp"),
        script: r#"file=$(mktemp) && echo > "$file" && echo ok"#,
    },
    Check {
        what: "use a socket in $TMPDIR",
        program: Some("perl"),
        // The name is as long as those of Python's `multiprocessing`. Perl cuts a longer path short.
        script: r#"perl -MIO::Socket::UNIX -e '
            $path = "$ENV{TMPDIR}/pymp-00000000-listener-00000000";
            $server = IO::Socket::UNIX->new(Local => $path, Listen => 1);
            -S $path && IO::Socket::UNIX->new(Peer => $path) or die "$path: $!\n";
            print "ok\n"'"#,
    },
    Check {
        what: "commit with git",
        program: Some("git"),
        script: "git add --force plain && git -c user.name=Test -c user.email=test@example.com \
            -c core.hooksPath=/dev/null commit --quiet --no-gpg-sign -m Test && echo ok",
    },
    Check {
        what: "run Node",
        program: Some("node"),
        script: r#"node -e 'fs.mkdtempSync(os.tmpdir() + "/"); process.cwd(); console.log("ok")'"#,
    },
    Check {
        what: "run Python",
        program: Some("python3"),
        script: r#"python3 -c 'import os, tempfile; tempfile.mkdtemp(); os.getcwd(); print("ok")'"#,
    },
];

/// A skill that may read only some of the project still starts there.
const WITH_SHELL_ONLY: [Check; 1] = [Check {
    what: "find its working directory (getcwd)",
    program: None,
    script: r#"here=$(pwd -P) && test -n "$here" && echo ok"#,
}];

#[derive(Debug, thiserror::Error)]
#[error(
    "the jail holds, but some ordinary work fails in it. Please paste this into a bug report:\n    {}",
    .0.join("\n    ")
)]
pub struct EverydayFailure(Vec<String>);

pub fn check_everyday_work(host: &HostEnv, backend: &BackendConfig) -> Result<(), EverydayFailure> {
    let is_wanted = backend.backend == Backend::Seatbelt || host.var(VARIABLE) == Some("full");
    // Such a jail can write nothing in the project.
    if !is_wanted || backend.is_landlock_alone() {
        return Ok(());
    }
    let mut lines = vec![report::system_line()];
    for (kind, checks) in [
        (HelperJail::SelfTest, &IN_WORKSPACE[..]),
        (HelperJail::SelfTestWithShellOnly, &WITH_SHELL_ONLY),
    ] {
        if let Err(error) = run(host, backend, kind, checks, &mut lines) {
            lines.push(format!("cannot start a test jail: {error:#}"));
        }
    }
    if lines.len() == 1 { Ok(()) } else { Err(EverydayFailure(lines)) }
}

/// Adds a line to `failures` for each of `checks` that fails.
fn run(
    host: &HostEnv,
    backend: &BackendConfig,
    kind: HelperJail,
    checks: &[Check],
    failures: &mut Vec<String>,
) -> Result<()> {
    let scratch = Scratch::with_project(PROJECT)?;
    scratch.write("plain", "ok\n")?;
    // Seatbelt does not allow `git init`, and no git may be run outside a jail.
    scratch.write(".git/HEAD", "ref: refs/heads/main\n")?;
    for directory in [".git/objects/info", ".git/refs"] {
        fs::create_dir_all(scratch.project.join(directory))?;
    }
    let mut jail = scratch.launch(host, backend, kind)?;
    for Check { what, program, script } in checks {
        if program.is_some_and(|name| !is_installed(&jail.policy.programs, name)) {
            continue;
        }
        let outcome = jail.run(script)?;
        if matches!(outcome.end, End::Exited(0)) && outcome.output.lines().last() == Some("ok") {
            log::debug!("a jail can {what}");
            continue;
        }
        failures.push(format!("cannot {what}: {}", report::describe(host, &outcome)));
        if !matches!(outcome.end, End::Exited(_)) {
            break;
        }
    }
    Ok(())
}

fn is_installed(programs: &Programs, name: &str) -> bool {
    // On a Mac with no developer tools, these two in `/usr/bin` only offer to install them.
    let may_be_stub = cfg!(target_os = "macos")
        && programs.developer.is_none()
        && ["git", "python3"].contains(&name);
    programs.find(name).is_some_and(|path| !(may_be_stub && path.starts_with("/usr/bin")))
}
