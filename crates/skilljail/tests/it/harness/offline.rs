//! Moves a test into a network namespace that has only loopback, and gives it a `/tmp` of its own.
//!
//! A threaded process cannot enter a user namespace, so the test binary is started again inside
//! one, for that test alone. Servers that the test starts are then within the client's reach.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::{env, fs, thread};

use rustix::process::getuid;

use super::process::{DEADLINE, Running};
use super::{install, stage};

const INSIDE: &str = "SKILLJAIL_TEST_OFFLINE";
const FINISHED: &str = "offline: the test body finished";

/// Mounts an empty `/tmp`, and binds into it the host's entries that `$0` names, one to a line.
///
/// The client has each command write to `/tmp/claude-XXXX-cwd`. With only four random digits, a
/// test would now and then meet another user's file of that name, and its command would fail.
const REPLACE_TMP: &str = r#"
    mount -t tmpfs -o mode=1777 none /mnt &&
    printf %s "$0" | while read -r name; do
        if [ -d "/tmp/$name" ]; then mkdir "/mnt/$name"; else touch "/mnt/$name"; fi &&
            mount --rbind "/tmp/$name" "/mnt/$name" || exit
    done &&
    mount --no-mtab --move /mnt /tmp && exec "$@"
"#;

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

/// Shifting the id makes an ordinary user of root, and names a `/tmp/claude-UID` that is never the
/// one of the user's real client.
const UID_SHIFT: u32 = 100_000;

/// Runs `body` with no network but loopback, as a user who is not root and has no capabilities.
/// It must be the whole of its test: anything around it would run twice.
#[track_caller]
pub fn offline(body: impl FnOnce()) {
    in_namespaces(ENTER, &[], body);
}

/// As [`offline`], having fetched the oldest supported client too.
#[track_caller]
pub fn offline_with_oldest_client(body: impl FnOnce()) {
    let client = (install::OLDEST_OVERRIDE, install::oldest_client());
    in_namespaces(ENTER, &[client], body);
}

/// As [`offline`], but as root of a user namespace, with an `/etc` that only this test sees.
#[track_caller]
pub fn as_administrator(body: impl FnOnce()) {
    in_namespaces(ENTER_AS_ADMINISTRATOR, &[], body);
}

#[track_caller]
fn in_namespaces(enter: &str, variables: &[(&str, PathBuf)], body: impl FnOnce()) {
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
        .args(["--map-root-user", "--net", "--mount", "sh", "-c", REPLACE_TMP])
        .arg(needed_in_tmp())
        .args(["sh", "-c", enter])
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

/// The entries of `/tmp` that hold the checkout, the build, or anything that a variable points to.
fn needed_in_tmp() -> String {
    let values = env::vars_os().map(|(_, value)| PathBuf::from(value));
    let paths = values.chain([stage::repo(), env::current_exe().unwrap(), install::client()]);
    let entry = |path: PathBuf| {
        let path = path.canonicalize().ok()?;
        Some(format!("{}\n", path.strip_prefix("/tmp").ok()?.iter().next()?.display()))
    };
    BTreeSet::from_iter(paths.filter_map(entry)).into_iter().collect()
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
