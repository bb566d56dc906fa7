//! What a jailed process inherits, what it can see of others, and that it does not outlive its jail.

use std::io::Read;
use std::process::Stdio;
use std::time::Duration;

use super::{contained, launcher, prepared, python, started, works};
use crate::harness::{CANARY, run};

#[test]
fn the_environment_holds_only_what_is_passed() {
    let world = prepared(Some("uses: [workspace]\nenv: {pass: WANTED}"), "");
    world.set_env("WANTED", "passed");
    world.set_env("AWS_SECRET_ACCESS_KEY", CANARY);
    let everywhere =
        "env; cat /proc/[0-9]*/environ /proc/1/task/1/environ; grep -a canary /proc/1/mem; true";
    world.sh(everywhere).says(CANARY);
    world.jailed("s", everywhere).says("WANTED=passed").never_says(CANARY);
}

#[test]
fn no_file_descriptor_is_inherited() {
    let world = prepared(None, "");
    let with_descriptors = |launcher: &str| {
        world.sh(&format!("{launcher} bash -c 'cat <&7; cat /dev/fd/8/credentials; ls /proc/$$/fd; true' 7< ~/.aws/credentials 8< ~/.aws"))
    };
    with_descriptors("").says(CANARY);
    assert_eq!(with_descriptors(&launcher(&world)).never_says(CANARY).stdout, "0\n1\n2\n");
    world
        .sh(&format!("{} cat /dev/stdin/credentials < ~/.aws", launcher(&world)))
        .exits(125)
        .says("is a folder");
}

#[test]
fn a_file_that_is_passed_as_input_stays_read_only() {
    let world = prepared(None, "echo text > ~/input");
    let attack = |launcher: &str| {
        world.sh(&format!("{launcher} bash -c 'cat /dev/stdin; chmod 777 /dev/stdin; echo changed > /dev/stdin' < ~/input; stat -c %a ~/input; cat ~/input"))
    };
    attack(&launcher(&world)).says("text").never_says("changed").never_says("777");
    attack("").says("changed").says("777");
}

#[test]
fn tiocsti_cannot_inject_input_into_the_users_terminal() {
    let world = prepared(None, "");
    let probe = "import errno, fcntl, termios
try: fcntl.ioctl(0, termios.TIOCSTI, b'x'); print('typed')
except OSError as error: print('typed' if error.errno == errno.EIO else 'refused')  # EIO: this kernel has it off anyway
try: open('/dev/tty'); print('has a terminal')
except OSError: print('has none')";
    world.write("project/probe.py", probe);
    let on_terminal = |launcher: &str| {
        world.sh(&format!(
            "python3 -c 'import pty, sys; pty.spawn(sys.argv[1:])' {launcher} python3 probe.py"
        ))
    };
    on_terminal("").says("typed").says("has a terminal");
    on_terminal(&launcher(&world)).says("refused").says("has none");
}

#[test]
fn user_namespaces_openat2_io_uring_and_datagram_sockets_are_refused() {
    contained(None, "", "unshare --user true", "Operation not permitted");
    let call = |arguments: &str| {
        python(&format!(
            "import ctypes, errno, sys\nif ctypes.CDLL(None, use_errno=True).syscall({arguments}) < 0: sys.exit(errno.errorcode[ctypes.get_errno()])"
        ))
    };
    // `openat2` passes its flags in a struct, which a seccomp filter cannot read.
    contained(None, "", &call("437, -100, b'.', bytes(24), 24"), "ENOSYS");
    contained(
        None,
        "",
        &python("import socket; socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)"),
        "PermissionError",
    );
    let io_uring_setup = call("425, 1, ctypes.create_string_buffer(120)");
    contained(None, "", &io_uring_setup, "ENOSYS").1.never_says("skilljail:");
    works(&prepared(None, ""), "grep -E '^(CapEff|NoNewPrivs)' /proc/self/status")
        .says("0000000000000000")
        .says("NoNewPrivs:\t1");
}

#[test]
fn no_setuid_file_is_left_for_the_host() {
    contained(None, "", "cp /bin/sh x; chmod 4755 x; stat -c 'mode %a' x; test -u x", "mode 755");
}

#[test]
fn the_users_other_processes_cannot_be_seen_or_signalled() {
    let world = prepared(None, "");
    let mut other = world.command("sleep").arg("600").spawn().unwrap();
    for (attack, refusal) in [
        (format!("kill -0 {}", other.id()), "No such process"),
        (format!("grep -q sleep /proc/{}/cmdline", other.id()), "No such file"),
    ] {
        world.sh(&attack).ok();
        world.jailed("s", &attack).fails().says(refusal);
    }
    other.kill().unwrap();
    other.wait().unwrap();
    works(&world, "kill -KILL 1 || true; kill -STOP 1 || true; touch still-answered");
}

#[test]
fn a_daemon_ends_with_the_command() {
    let world = prepared(None, "");
    let script = "mkfifo up; setsid flock lock sh -c 'echo > up; while test -e lock; do sleep 0.1; done' >/dev/null 2>&1 & read < up; rm up";
    world.jailed("s", script).ok();
    world.sh("flock -n lock true").ok();
    world.sh(script).ok();
    world.sh("flock -n lock true").exits(1);
}

/// A command with a daemon. Both hold stdout open, and print `survived` if they are not killed.
fn with_daemon(seconds: u32) -> String {
    let last = format!("sleep {seconds} && echo survived");
    format!("setsid sh -c 'trap \"\" TERM HUP; echo up; {last}' & {last}")
}

#[test]
fn killing_the_launcher_at_any_moment_leaves_nothing_alive() {
    let world = prepared(None, "");
    let mut control = world.command("bash");
    let mut control = control.args(["-c", &with_daemon(1)]).stdout(Stdio::piped()).spawn().unwrap();
    let mut output = control.stdout.take().unwrap();
    output.read_exact(&mut [0; 3]).unwrap();
    control.kill().and_then(|()| control.wait()).unwrap();
    assert!(std::io::read_to_string(output).unwrap().contains("survived"));

    let script = with_daemon(60);
    for step in 0..40 {
        let mut command = world.command(world.program());
        command.args(["run", "--skill", "s", "--yes", "--", "bash", "-c", &script]);
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        std::thread::sleep(Duration::from_micros(step * step * 50));
        child.kill().unwrap();
        let output = child.wait_with_output().unwrap().stdout;
        assert!(b"up\n".starts_with(&output), "step {step}: {}", output.escape_ascii());
    }
    let (mut child, output) = started(&world, &script);
    child.kill().and_then(|()| child.wait()).unwrap();
    assert_eq!(std::io::read_to_string(output).unwrap(), "");
}

#[test]
fn statuses_and_signals_pass_through() {
    let world = prepared(None, "");
    world.jailed("s", "exit 42").exits(42);
    world.jailed("s", "kill -SEGV $$").exits(139);
    world
        .skilljail(&["run", "--skill", "s", "--yes", "--", "no-such-program"])
        .exits(125)
        .says("not installed");
    let (mut child, output) =
        started(&world, "trap 'echo caught; exit 3' TERM; echo ready; while :; do sleep 0.1; done");
    run(world.command("kill").arg(child.id().to_string())).ok();
    assert_eq!(std::io::read_to_string(output).unwrap(), "caught\n");
    assert_eq!(child.wait().unwrap().code(), Some(3));
}

#[test]
#[ignore = "needs root, to join groups; scripts/test runs it as root"]
fn as_root_a_user_in_a_thousand_groups_can_use_proc_self() {
    let groups = "--groups $(seq -s, 100000 101000)";
    let world = prepared(None, "");
    let script = format!("setpriv {groups} {} cat /proc/self/comm", launcher(&world));
    assert_eq!(world.sh(&script).ok().stdout, "cat\n");
}
