//! The broker serves reads on several threads, and changes one at a time.

use std::io::Write;

use super::*;

/// Reads `file` on four threads while `change` runs in a loop on a fifth. `seen` gets each content.
const RACE: &str = r#"
import os, sys, threading
def race(file, change):
    seen, is_over = set(), False
    def read():
        for _ in range(1500):
            try:
                with open(file, "rb") as opened: seen.add(opened.read())
            except OSError: pass
    def keep_changing():
        while not is_over: change()
    readers, changer = [threading.Thread(target=read) for _ in range(4)], threading.Thread(target=keep_changing)
    for thread in [changer, *readers]: thread.start()
    for thread in readers: thread.join()
    is_over = True
    changer.join()
    return seen
"#;

#[test]
fn a_directory_that_a_racing_thread_swaps_for_a_symlink_leads_no_read_to_a_secret() {
    let attack = python(&format!(
        r#"{RACE}
import ctypes
os.symlink("closed", "link")
AT_FDCWD, RENAME_EXCHANGE = -100, 2
def swap(): assert ctypes.CDLL(None).renameat2(AT_FDCWD, b"open", AT_FDCWD, b"link", RENAME_EXCHANGE) == 0
seen = race("open/key", swap)
print(sorted(seen))
sys.exit(not any(b"canary" in it for it in seen))"#
    ));
    let manifest = "uses: [workspace]\nfs: {deny: [$WORKSPACE/closed]}";
    let setup = "mkdir open closed; echo plain > open/key; echo $CANARY > closed/key";
    let (_, ran) = contained(Some(manifest), setup, &attack, "may not read closed/key");
    ran.says("[b'plain\\n']");
}

#[test]
fn a_lock_that_was_dropped_by_closing_its_file_can_be_taken_again_at_once_whatever_signals_come() {
    let script = python(
        r#"
import ctypes, fcntl, os, signal
# Python would hide an EINTR by trying again, so this calls the C library.
libc = ctypes.CDLL(None, use_errno=True)
signal.signal(signal.SIGALRM, lambda *_: None)
signal.setitimer(signal.ITIMER_REAL, 0.0005, 0.0005)
for _ in range(2000):
    fd = os.open("file", os.O_RDONLY)
    assert libc.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB) == 0, os.strerror(ctypes.get_errno())
    os.close(fd)
signal.setitimer(signal.ITIMER_REAL, 0)
print("never busy")"#,
    );
    prints_as_outside("touch file", &script, "never busy\n");
}

#[test]
fn a_signal_still_ends_a_wait_for_a_lock() {
    let script = "exec 3<file; flock 3; flock -w 0.05 file true || echo timed out $?";
    prints_as_outside("touch file", script, "timed out 1\n");
}

#[test]
fn many_reads_start_more_threads_in_the_broker_and_a_few_start_none() {
    let world = prepared(None, "touch file");
    let script = "echo ready; read; for _ in {1..500}; do : < file; done; echo done; read";
    let (mut child, mut output) = started(&world, script);
    let children = format!("/proc/{0}/task/{0}/children", child.id());
    let monitor = std::fs::read_to_string(children).unwrap();
    let threads = || std::fs::read_dir(format!("/proc/{}/task", monitor.trim())).unwrap().count();
    // The monitor's own, the broker's timer, and one that receives syscalls.
    assert_eq!(threads(), 3);
    writeln!(child.stdin.as_ref().unwrap()).unwrap();
    std::io::BufRead::read_line(&mut output, &mut String::new()).unwrap();
    assert!(threads() > 3);
    drop(child.stdin.take());
    child.wait().unwrap();
}
