//! The monitor and init, run for real against mocks of `sandbox-exec` and `log` that confine
//! nothing.

use std::fs::{self, File};
use std::net::TcpListener;
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::time::Duration;

use rustix::process::{Pid, Signal};
use skilljail_core::backend::Backend;
use skilljail_core::policy::system::PROXY_PORT;

use super::evaluator::{Reading, Sandbox};
use super::violation::line;
use crate::error::JailError;
use crate::fixture::Home;
use crate::launch::{Channels, LaunchSpec};
use crate::message::{Event, InitRequest};
use crate::plan::Plan;
use crate::readiness::{await_ready, exit_code};
use crate::seatbelt::launch::{System, launch_with};
use crate::seatbelt::{LAUNCH_SERVICES, RESOLVER, init, profile};
use crate::{Attempt, BackendConfig, Command};
use skilljail_sys::Channel;

/// Starts this test program where `skilljail` would be, and has the first test below serve as init.
pub const SANDBOX_EXEC: &str = r#"while [ "$1" = -D ]; do printf '%s\n' "$2" >> "$0.parameters"; shift 2; done
[ "$1 $4" = "-f --seatbelt-init" ] || exit 64
MARKS=$5 exec "$3" --exact seatbelt::tests::launch::init_is_ready_at_once_and_ends_with_its_monitor"#;

#[test]
fn init_is_ready_at_once_and_ends_with_its_monitor() {
    if let Some(marks) = std::env::var_os("MARKS") {
        return init::serve_standard_input(marks.as_ref()).unwrap();
    }
    let (monitor, theirs) = Channel::pair().unwrap();
    let init = std::thread::spawn(|| init::serve(theirs, "/dev/null".as_ref()));
    await_ready(&monitor).unwrap();
    drop(monitor);
    init.join().unwrap().unwrap();
}

pub struct TestJail {
    pub home: Home,
    pub plan: Plan,
    password: String,
    requests: Channel,
    pub events: Channel,
}

pub struct Setup {
    pub home: Home,
    pub manifest: &'static str,
    pub provided: Vec<(PathBuf, String)>,
    pub start_timeout: Duration,
}

impl Default for Setup {
    fn default() -> Self {
        let (manifest, start_timeout) = ("uses: [workspace]", Duration::from_secs(600));
        Self { home: Home::new(), manifest, provided: Vec::new(), start_timeout }
    }
}

fn with_jail(
    sandbox_exec: &str,
    log: impl Fn(&TestJail) -> String,
    work: impl FnOnce(&TestJail, Result<TcpListener, JailError>),
) {
    with_setup(Setup::default(), sandbox_exec, log, work);
}

/// The mocks are shell scripts. Returns once the monitor has ended.
pub fn with_setup(
    Setup { home, manifest, provided, start_timeout }: Setup,
    sandbox_exec: &str,
    log: impl Fn(&TestJail) -> String,
    work: impl FnOnce(&TestJail, Result<TcpListener, JailError>),
) {
    let mut plan = home.plan(manifest, Backend::Seatbelt);
    plan.provided.extend(provided);
    let backend = BackendConfig::full_featured(Backend::Seatbelt);
    let spec = LaunchSpec {
        proxy_password: backend.new_proxy_password().unwrap(),
        backend,
        plan: plan.clone(),
        staging: Default::default(),
        apparmor_profile: None,
        wants_debug_log: false,
        is_for_session: false,
    };
    let ((requests, their_requests), (events, their_events)) =
        (Channel::pair().unwrap(), Channel::pair().unwrap());
    let jail =
        TestJail { home, plan, password: spec.proxy_password.clone().unwrap(), requests, events };
    // A script that this process wrote could fail with `ETXTBSY`, if another test's child had
    // inherited the open file.
    let program = |name: &str, script: &str| {
        let (source, path) = (
            jail.home.write("source", format!("#!/bin/sh\n{script}\n")),
            jail.home.path.join(name),
        );
        assert!(
            std::process::Command::new("cp").args([&source, &path]).status().unwrap().success()
        );
        path
    };
    // Mocks the kernel's list of the sandbox's processes, with the one that a command says has left
    // its process group.
    let members = &|_: &str| {
        let file = jail.home.project.join("strayed");
        let pid = fs::read_to_string(&file)
            .ok()
            .and_then(|text| Pid::from_raw(text.trim().parse().ok()?));
        let _ = fs::remove_file(file);
        Vec::from_iter(pid)
    };
    let system = System {
        sandbox_exec: program("sandbox-exec", sandbox_exec),
        log: program("log", &log(&jail)),
        start_timeout,
        members,
    };
    std::thread::scope(|threads| {
        threads.spawn(|| {
            let channels =
                Channels { requests: their_requests, events: their_events, changes: None };
            exit_code(launch_with(&system, &spec, &channels), &channels.events)
        });
        let ready = await_ready(&jail.events).map(|mut sockets| sockets.remove(0).into());
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| work(&jail, ready)));
        jail.requests.close();
        outcome.unwrap();
    });
}

pub fn no_log(_: &TestJail) -> String {
    "echo \"log: Must be admin to run '$1' command\" >&2; exit 64".into()
}

impl TestJail {
    pub fn start(&self, id: u64, program: &str, script: &str, is_last: bool) {
        let tmp = self.plan.private_dirs.as_ref().unwrap().tmp.to_str().unwrap();
        let proxy = format!("http://127.0.0.1:{PROXY_PORT}");
        let env = [("PATH", "/usr/bin:/bin"), ("TMPDIR", tmp), ("HTTPS_PROXY", &proxy)];
        let env = env.map(|(name, value)| (name.into(), value.into())).into();
        let arguments = ["sh", "-c", script].map(Into::into).into();
        let command = Command {
            program: program.into(),
            arguments,
            env,
            cwd: self.home.project.clone().into(),
            is_last,
            rlimits: Default::default(),
        };
        let (input, output) = (
            File::open("/dev/null").unwrap(),
            File::create(self.home.path.join(format!("output-{id}"))).unwrap(),
        );
        self.requests
            .send(
                &InitRequest::Start { id, command },
                &[input.as_fd(), output.as_fd(), output.as_fd()],
            )
            .unwrap();
    }

    /// The events up to a command's end, which is the last of them.
    pub fn until_end(&self) -> Vec<Event> {
        let mut events = Vec::new();
        while matches!(events.last(), None | Some(Event::Refused(_))) {
            events.push(self.events.receive().unwrap().unwrap().0);
        }
        events
    }

    pub fn output(&self, id: u64, script: &str) -> String {
        self.start(id, "/bin/sh", script, false);
        assert!(matches!(self.until_end()[..], [Event::Exited { status: 0, .. }]));
        fs::read_to_string(self.home.path.join(format!("output-{id}"))).unwrap()
    }

    fn mark(&self, name: &str) -> PathBuf {
        self.plan.private_dirs.as_ref().unwrap().provided.join(format!("skilljail-{name}"))
    }

    /// A shell command that prints the log's line for each refusal.
    fn printing(&self, refusals: &[(&str, PathBuf)]) -> String {
        let tag = profile::tag(&self.plan);
        let each = |(operation, path): &(&str, PathBuf)| {
            line(&format!("Sandbox: sh(7) deny(1) {operation} {}", path.display()), &tag)
        };
        format!("printf '%s\\n' '{}'", refusals.iter().map(each).collect::<Vec<_>>().join("' '"))
    }
}

pub fn eventually(condition: impl Fn() -> bool) {
    assert!(
        (0..3000).any(|_| condition() || (std::thread::sleep(Duration::from_millis(10)), false).1)
    );
}

#[test]
fn a_command_gets_the_proxys_port_and_password_and_nothing_of_the_monitors() {
    with_jail(SANDBOX_EXEC, no_log, |jail, proxy| {
        let (port, token) = (proxy.unwrap().local_addr().unwrap().port(), &jail.password);
        assert_eq!(token.len(), 32);
        assert_eq!(
            jail.output(0, "echo $HTTPS_PROXY $MARKS $HOME"),
            format!("http://skilljail:{token}@127.0.0.1:{port}\n")
        );
        let text = fs::read_to_string(jail.plan.scratch.path("profile.sb")).unwrap();
        let sandbox = Sandbox::parse(&text, Reading::default());
        assert!(
            sandbox.allows("network-outbound", format!("remote tcp localhost:{port}"))
                && !text.contains(token)
        );
        assert!(
            sandbox
                .allows("process-exec", std::env::current_exe().unwrap().canonicalize().unwrap())
        );
        assert!(
            !sandbox.allows("file-write-create", jail.mark("end.0")) && jail.mark("end.0").exists()
        );
    });
}

#[test]
fn a_bare_mktemp_is_given_a_template_in_the_jails_private_directory() {
    with_jail(SANDBOX_EXEC, no_log, |jail, _| {
        let made = jail.output(
            0,
            "command -v mktemp; mktemp; mktemp -d; mktemp -d -t build; mktemp ownXXXXXX",
        );
        let [program, file, folder, named, own] =
            made.lines().map(PathBuf::from).collect::<Vec<_>>().try_into().unwrap();
        let places = jail.plan.private_dirs.as_ref().unwrap();
        assert!(
            program.starts_with(&places.provided)
                && file.is_file()
                && folder.is_dir()
                && named.is_dir()
        );
        assert!(
            [&file, &folder]
                .iter()
                .all(|made| made.canonicalize().unwrap().parent() == Some(&places.tmp))
        );
        assert!(
            named.to_str().unwrap().contains("/build.") && jail.home.project.join(own).is_file()
        );
    });
}

#[test]
fn a_signal_reaches_its_command_while_another_runs_or_fails_to_start() {
    with_jail(SANDBOX_EXEC, no_log, |jail, _| {
        jail.start(0, "/bin/sh", "sleep 60", false);
        assert_eq!(jail.output(1, "echo meanwhile"), "meanwhile\n");
        jail.start(2, "./missing", "", false);
        assert!(matches!(jail.until_end()[..], [Event::NotStarted { id: 2, errno: libc::ENOENT }]));
        jail.requests
            .send(&InitRequest::Signal { id: 0, signal: Signal::TERM.as_raw() }, &[])
            .unwrap();
        assert!(matches!(jail.until_end()[..], [Event::Exited { id: 0, status: 143 }]));
    });
}

#[test]
fn nothing_outlives_the_control_channel_or_the_last_command() {
    const STRAY: &str =
        "perl -e 'setpgrp; open F, q(>strayed); print F $$; close F; sleep 60' & sleep 60 &
until [ -s strayed ]; do sleep 0.01; done";
    for is_last in [false, true] {
        let (mut reader, writer) = std::io::pipe().unwrap();
        with_jail(SANDBOX_EXEC, no_log, |jail, _| {
            let arguments = ["sh", "-c", STRAY].map(Into::into).into();
            let env = [("PATH".into(), "/usr/bin:/bin".into())].into();
            let command = Command {
                program: "/bin/sh".into(),
                arguments,
                env,
                cwd: jail.home.project.clone().into(),
                is_last,
                rlimits: Default::default(),
            };
            jail.requests
                .send(&InitRequest::Start { id: 0, command }, &[writer.as_fd(); 3])
                .unwrap();
            assert!(matches!(jail.until_end()[..], [Event::Exited { status: 0, .. }]));
            assert_eq!(jail.home.project.join("strayed").exists(), !is_last);
            assert!(!is_last || jail.events.receive::<Event>().unwrap().is_none());
        });
        drop(writer);
        let reading = std::thread::spawn(move || std::io::copy(&mut reader, &mut std::io::sink()));
        eventually(|| reading.is_finished());
    }
}

#[test]
fn a_refusal_that_the_stream_reports_late_still_comes_before_the_commands_end() {
    let log = |jail: &TestJail| {
        let late = [
            ("file-write-create", jail.mark("start.0")),
            ("file-read-data", jail.home.project.join(".env")),
            ("file-write-create", jail.mark("end.0")),
        ];
        let wait = format!(
            "until [ -e {} ]; do sleep 0.01; done; sleep 0.1",
            jail.mark("end.0").display()
        );
        format!(
            "[ $1 = stream ] || exit\necho Filtering\n{wait}\n{}\nexec sleep 60",
            jail.printing(&late)
        )
    };
    with_jail(SANDBOX_EXEC, log, |jail, _| {
        jail.start(0, "/bin/sh", ": cat .env", false);
        let [Event::Refused(refused), Event::Exited { status: 0, .. }] = &jail.until_end()[..]
        else {
            panic!()
        };
        assert_eq!(refused.attempt, Attempt::Read(jail.home.project.join(".env")));
        assert!(refused.named && refused.why.reason.contains("secrets"));
    });
}

#[test]
fn the_stored_log_is_searched_only_for_a_failed_command_that_the_stream_missed() {
    let log = |jail: &TestJail| {
        let stored = [
            ("file-read-data", "/earlier".into()),
            ("file-write-create", jail.mark("start.1")),
            ("file-write-create", jail.home.project.join("HEAD")),
        ];
        format!("[ $1 = show ] || exit\n{}", jail.printing(&stored))
    };
    with_jail(SANDBOX_EXEC, log, |jail, _| {
        jail.output(0, "true");
        jail.start(1, "/bin/sh", "exit 3", false);
        let [Event::Refused(refused), Event::Exited { status: 3, .. }] = &jail.until_end()[..]
        else {
            panic!()
        };
        assert_eq!(refused.attempt, Attempt::Write(jail.home.project.join("HEAD")));
        assert!(!refused.why.grantable && refused.why.reason.contains("docs/macos.md"));
    });
}

#[test]
fn a_sandbox_that_does_not_start_runs_nothing_and_says_why() {
    for (script, expected) in [
        (
            "echo 'sandbox-exec: sandbox_apply: Operation not permitted' >&2; exit 71",
            "such as Claude Code's own",
        ),
        ("echo 'sandbox-exec: unbound variable: x' >&2; exit 65", "unbound variable: x"),
        ("exit 9", "exit status: 9"),
    ] {
        with_jail(script, no_log, |jail, ready| {
            let error = ready.unwrap_err().to_string();
            assert!(error.contains(expected), "{error}");
            assert!(jail.events.receive::<Event>().unwrap().is_none());
        });
    }
}

#[test]
fn a_compiler_that_never_finishes_is_killed_at_the_deadline() {
    let setup = Setup { start_timeout: Duration::from_millis(50), ..Setup::default() };
    with_setup(setup, "exec sleep 600", no_log, |_, ready| {
        assert!(ready.unwrap_err().to_string().contains("did not compile a profile with"));
    });
}

#[test]
fn a_path_that_is_not_ascii_is_passed_as_a_parameter() {
    let setup = Setup { home: Home::with_project("caf\u{e9} = b"), ..Setup::default() };
    with_setup(setup, SANDBOX_EXEC, no_log, |jail, _| {
        let given = fs::read_to_string(jail.home.path.join("sandbox-exec.parameters")).unwrap();
        let pairs = given.lines().filter_map(|line| line.split_once('='));
        let parameters = &Vec::from_iter(pairs.map(|(name, value)| (name.into(), value.into())));
        let text = fs::read_to_string(jail.plan.scratch.path("profile.sb")).unwrap();
        let sandbox = Sandbox::parse(&text, Reading { parameters, ignores_case: false });
        assert!(sandbox.allows("file-write-data", jail.home.project.join("a")));
    });
}

#[test]
fn the_stored_log_is_searched_if_the_stream_has_a_failed_commands_markers_and_nothing_else() {
    let log = |jail: &TestJail| {
        let marks = ["start.0", "end.0"].map(|name| ("file-write-create", jail.mark(name)));
        let stored = jail.printing(&[("file-read-data", jail.home.project.join(".env"))]);
        format!("[ $1 = show ] && {stored} && exit\n{}\nexec sleep 60", jail.printing(&marks))
    };
    with_jail(SANDBOX_EXEC, log, |jail, _| {
        jail.start(0, "/bin/sh", "exit 1", false);
        assert!(matches!(jail.until_end()[..], [Event::Refused(_), Event::Exited { .. }]));
    });
}

#[test]
fn a_service_that_programs_try_in_passing_is_reported_only_for_a_failed_command() {
    let log = |jail: &TestJail| {
        let tried =
            [("network-outbound", RESOLVER.into()), ("mach-lookup", LAUNCH_SERVICES.into())];
        format!("[ $1 = show ] || exit\n{}", jail.printing(&tried))
    };
    let setup = Setup { manifest: "uses: [workspace, libreoffice]", ..Setup::default() };
    with_setup(setup, SANDBOX_EXEC, log, |jail, _| {
        jail.output(0, "true");
        for (id, expected) in [(1, &[RESOLVER, LAUNCH_SERVICES][..]), (2, &[LAUNCH_SERVICES])] {
            jail.start(id, "/bin/sh", "exit 1", false);
            let attempts = jail.until_end().into_iter().filter_map(|event| match event {
                Event::Refused(refused) => Some(refused.attempt),
                _ => None,
            });
            assert!(attempts.eq(expected.iter().map(|name| Attempt::Service(name.to_string()))));
        }
    });
}
