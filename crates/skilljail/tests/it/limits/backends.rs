//! Pausing and limits on each backend, whose process trees all differ.

use crate::harness::{assert_stopped, until};
use crate::session::rig::Rig;

const SPIN: &str = "exec 3>> ticks; for _ in $(seq 12000); do echo >&3; sleep 0.01; done";

/// `script` is stopped by the limit `key`, and the next command runs.
#[track_caller]
fn stops(rig: &Rig, key: &str, script: &str) {
    rig.exec(script).exits(137).says(&format!("the `{key}` limit"));
    rig.exec("true").ok().never_says("limit");
}

fn holds(backend: &str) {
    let rig = Rig::new("processes: 8");
    // Where a jail cannot make files at the top of the project, it can still add to this one.
    let ticks = rig.world.write("project/ticks", "");
    let count = || ticks.metadata().unwrap().len();
    rig.configure(&format!("jail.backend = \"{backend}\""));
    rig.exec(&format!("({SPIN}) >/dev/null 2>&1 &")).ok();
    until("it ticks", || count() > 1);
    rig.verb("pause").ok();
    assert_stopped(count);
    let before = count();
    rig.verb("resume").ok();
    until("it goes on", || count() > before + 2);

    if backend != "gvisor" {
        stops(&rig, "processes", "for _ in $(seq 12); do sleep 30 & done; wait");
    }
    rig.configure(&format!("jail.backend = \"{backend}\"\nlimits.memory = \"128M\""));
    stops(&rig, "memory", "python3 -c 'import time; held = b\"x\" * (160 << 20); time.sleep(30)'");
}

#[test]
fn landlock_is_frozen_and_limited() {
    holds("landlock");
}

#[test]
fn bwrap_is_frozen_and_limited() {
    holds("bwrap");
}

#[test]
fn oci_is_frozen_and_limited() {
    holds("oci");
}

#[test]
fn gvisor_is_frozen_and_limited() {
    holds("gvisor");
}

#[test]
fn gvisor_survives_pauses_during_forks_and_freezes_a_process_that_makes_no_syscall() {
    const COUNT: &str = r#"import mmap
file = open("count", "r+b"); count = memoryview(mmap.mmap(file.fileno(), 8)).cast("Q")
for n in range(1 << 30): count[0] = n"#;
    let rig = Rig::new("duration: 2m");
    let file = rig.world.write("project/count", "........");
    let count = || std::fs::read(&file).unwrap();
    rig.configure("jail.backend = \"gvisor\"");
    let churn = "while ((SECONDS < 120)); do sleep 0.2 & sleep 0; done";
    rig.exec(&format!("({churn}) >/dev/null 2>&1 & echo $! >/tmp/churn")).ok();
    for _ in 0..20 {
        rig.verb("pause").ok();
        rig.verb("resume").ok();
    }
    rig.exec(&format!("kill $(</tmp/churn) && {{ python3 -c '{COUNT}' >/dev/null 2>&1 & }}")).ok();
    until("it counts", || count() != b"........");
    rig.verb("pause").ok();
    until("it stands still", || {
        let before = count();
        std::thread::sleep(std::time::Duration::from_millis(300));
        count() == before
    });
    let before = count();
    rig.verb("resume").ok();
    until("it goes on", || count() != before);
}
