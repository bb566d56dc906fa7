//! Each limit stops a runaway program under `skilljail run`.

use super::limited;
use crate::harness::{Ran, World};
use crate::jail::{python, works};

/// Runs `payload` under the defaults, and then under `limits`. Where it says `WAIT`, the limited
/// run lingers for half a minute, so that a loaded machine has time to notice.
#[track_caller]
fn stopped(limits: &str, payload: &str) -> (World, Ran) {
    let script = |wait| format!("{}\necho finished", payload.replace("WAIT", wait));
    works(&limited(""), &script("0")).says("finished");
    let (world, key) = (limited(limits), limits.split(':').next().unwrap());
    let ran = world.jailed("s", &format!("set -e\n{}", script("30")));
    ran.fails().never_says("finished").says(&format!("the `{key}` limit"));
    ran.says(&format!("change `limits.{key}` in the skill's manifest"));
    let log = world.skilljail(&["audit", "--fail-on-denial"]);
    log.exits(1).says(&format!("the `{key}` limit")).says("refused 1");
    (world, ran)
}

#[test]
fn a_busy_loop_that_ignores_signals_and_leaves_its_group_ends_with_124() {
    let spin =
        "setsid -w bash -c 'trap \"\" TERM INT HUP XCPU; while ((SECONDS < WAIT)); do :; done'";
    let (world, ran) = stopped("duration: 300ms", spin);
    ran.exits(124).says("may not run for longer than 300ms");
    world.skilljail(&["audit"]).says("exit 124");
}

#[test]
fn a_fork_bomb_is_stopped() {
    // Six doublings, and so 64 processes at the most.
    let bomb = python(
        "import os, time\nfor _ in range(6): os.fork()\ntime.sleep(WAIT)\ntry:\n  while True: os.wait()\nexcept ChildProcessError: pass",
    );
    stopped("processes: 12", &bomb).1.exits(137);
}

#[test]
fn threads_count_as_processes_even_once_the_first_has_left() {
    let code = "import ctypes, threading, time
def spread():
  while open('/proc/self/stat').read().split()[2] != 'Z': time.sleep(0.01)
  for _ in range(30): threading.Thread(target=time.sleep, args=[WAIT]).start()
  time.sleep(WAIT); ctypes.CDLL(None)._exit(0)
threading.Thread(target=spread).start()
ctypes.CDLL(None).pthread_exit(0)";
    stopped("processes: 12", &python(code));
}

#[test]
fn memory_is_summed_over_processes_that_are_each_within_it_orphans_too() {
    let hog = "python3 -c 'import time; held = b\"x\" * (20 << 20); time.sleep(WAIT)'";
    let spread = format!("for _ in 1 2 3 4 5; do (setsid {hog} &); done | cat");
    stopped("memory: 64M", &spread).1.exits(137).says("more than 64M of memory");
}

#[test]
fn memory_that_is_shared_or_kept_in_a_file_counts_too() {
    let shared = "import mmap, time\nheld = mmap.mmap(-1, 48 << 20)\nheld[::4096] = bytes(12288)\ntime.sleep(WAIT)";
    stopped("memory: 32M", &python(shared));
    stopped("memory: 32M", "head -c 48M /dev/zero > /dev/shm/held; sleep WAIT");
}

#[test]
fn memory_that_forks_have_in_common_counts_once() {
    let code =
        "import os, time\nheld = b'x' * (32 << 20)\nfor _ in range(3): os.fork()\ntime.sleep(0.4)";
    works(&limited("memory: 128M"), &python(code));
}

#[test]
fn a_disk_filler_is_stopped_however_it_writes() {
    for fill in [
        "head -c 1M /dev/zero > $n",
        "(head -c 1M /dev/zero 2>&1 > $n &) | cat",
        "head -c 1M /dev/zero > /tmp/$n",
    ] {
        stopped("written: 4M", &format!("for n in $(seq 8); do {fill}; done; sleep WAIT"));
    }
    let reserve = "import os, time\nos.posix_fallocate(os.open('f', os.O_RDWR | os.O_CREAT), 0, 8 << 20)\ntime.sleep(WAIT)";
    stopped("written: 4M", &python(reserve));
}

#[test]
fn a_command_that_writes_too_much_and_ends_at_once_still_fails() {
    limited("written: 64K").jailed("s", "head -c 128K /dev/zero > f").exits(137).says("`written`");
}

#[test]
fn a_file_stops_at_its_size_whether_or_not_the_writer_survives_the_signal() {
    let unbind = "ulimit -f unlimited 2>/dev/null || true; head -c 2M /dev/zero > big";
    for payload in [unbind, &python("open('big', 'wb').write(bytes(2 << 20))")] {
        let (world, _) = stopped("file_size: 1M", payload);
        assert_eq!(world.project.join("big").metadata().unwrap().len(), 1 << 20);
    }
}

#[test]
fn a_full_file_is_explained_in_a_tmp_that_is_on_disk() {
    let world = limited("file_size: 1M");
    // The search for the full file visits these first, which gives a teardown time to remove `/tmp`.
    world.sh("seq 20000 | xargs touch").ok();
    let script = "trap '' XFSZ; head -c 2M /dev/zero > /tmp/big";
    for backend in ["bwrap", "landlock"] {
        let run = ["run", "--skill", "s", "--backend", backend, "--", "sh", "-c", script];
        world.skilljail(&run).fails().says("the `file_size` limit");
    }
}

#[test]
fn a_busy_loop_gets_no_more_than_its_share_of_a_core() {
    let code = "import time
start = time.monotonic()
while time.process_time() < 0.7: pass
print(time.monotonic() - start)";
    // Load only makes it take longer. With no limit it would take 0.7 seconds, and at its share 2.8.
    let seconds: f64 = works(&limited("cpu: 0.25"), &python(code)).stdout.trim().parse().unwrap();
    assert!(seconds > 1.5, "{seconds}");
}

#[test]
fn a_stop_touches_nothing_outside_the_jail() {
    let world = limited("duration: 100ms");
    let mut bystander = world.command("sleep").arg("60").spawn().unwrap();
    world.jailed("s", "sleep 30").exits(124);
    let status = std::fs::read_to_string(format!("/proc/{}/status", bystander.id())).unwrap();
    bystander.kill().and_then(|()| bystander.wait()).unwrap();
    assert!(status.contains("sleeping") || status.contains("running"), "{status}");
}
