//! Moves a test into a network namespace that has only loopback.
//!
//! A threaded process cannot enter a user namespace, so the test binary is started again inside
//! one, for that test alone. Servers that the test starts are then within the client's reach.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::{env, fs, thread};

use rustix::process::getuid;

use super::install;
use super::process::{DEADLINE, Running};

const INSIDE: &str = "SKILLJAIL_TEST_OFFLINE";
const FINISHED: &str = "offline: the test body finished";

/// Bringing `lo` up takes root in the namespace, and the client refuses to bypass permissions
/// as root. Hence a second user namespace, which maps the same user to the id in `$0`.
const ENTER: &str = r#"
    PATH="$PATH:/usr/sbin:/sbin" ip link set lo up &&
    exec unshare --map-user="$0" --map-group="$0" "$@"
"#;

/// Replaces `/etc` with a copy in memory, less what an administrator of this machine has set. The
/// copy lacks the files that the user cannot read.
const ENTER_AS_ADMINISTRATOR: &str = r#"
    PATH="$PATH:/usr/sbin:/sbin" ip link set lo up &&
    mount -t tmpfs -o mode=755 none /mnt && { cp -RP /etc/. /mnt 2>/dev/null || true; } &&
    rm -rf /mnt/skilljail /mnt/claude-code && mount --bind /mnt /etc && umount /mnt && umask 022 &&
    exec "$@"
"#;

/// The client keeps files in `/tmp/claude-UID`. Shifting the id keeps them apart from those of
/// the user's real client, and from those of a run by another user.
const UID_SHIFT: u32 = 100_000;

/// Runs `body` with no network but loopback, as a user who is not root and has no capabilities.
/// It must be the whole of its test: anything around it would run twice.
#[track_caller]
pub fn offline(body: impl FnOnce()) {
    in_namespaces(&["--net", "sh", "-c", ENTER], &[], body);
}

/// As [`offline`], having fetched the oldest supported client too.
#[track_caller]
pub fn offline_with_oldest_client(body: impl FnOnce()) {
    let client = (install::OLDEST_OVERRIDE, install::oldest_client());
    in_namespaces(&["--net", "sh", "-c", ENTER], &[client], body);
}

/// As [`offline`], but as root of a user namespace, with an `/etc` that only this test sees.
#[track_caller]
pub fn as_administrator(body: impl FnOnce()) {
    in_namespaces(&["--net", "--mount", "sh", "-c", ENTER_AS_ADMINISTRATOR], &[], body);
}

#[track_caller]
fn in_namespaces(unshare_arguments: &[&str], variables: &[(&str, PathBuf)], body: impl FnOnce()) {
    if env::var_os(INSIDE).is_some() {
        assert_offline();
        body();
        println!("{FINISHED}");
        return;
    }
    let thread = thread::current();
    let test = thread.name().expect("called on the test's own thread");
    let mut rerun = Command::new("unshare");
    rerun
        .arg("--map-root-user")
        .args(unshare_arguments)
        .arg((getuid().as_raw() + UID_SHIFT).to_string())
        .arg(env::current_exe().unwrap())
        .args([test, "--exact", "--include-ignored", "--nocapture"])
        .arg("--color=never")
        .env(INSIDE, "1")
        .env(install::OVERRIDE, install::client())
        .envs(variables.iter().cloned())
        .stdin(Stdio::null());
    // Longer than the deadlines inside, whose failures say more.
    let ran = Running::start(&mut rerun, DEADLINE * 15).finish();
    ran.ok().says("test result: ok. 1 passed;").says(FINISHED);
    print!("{}", ran.stdout);
    eprint!("{}", ran.stderr);
}

#[track_caller]
pub(super) fn assert_offline() {
    let inside = env::var_os(INSIDE).is_some();
    assert!(inside, "wrap this test in `offline(|| ...)`");
    let devices = fs::read_to_string("/proc/self/net/dev").unwrap();
    let names = devices.lines().filter_map(|line| line.split_once(':'));
    let names: Vec<_> = names.map(|(name, _)| name.trim()).collect();
    assert_eq!(names, ["lo"], "the namespace has more than loopback");
}
