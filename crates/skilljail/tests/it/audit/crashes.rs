//! Writers that race, die or find the disk full lose nothing that they had acknowledged.

use super::{HEAD, KEY, LOG, command, entries, logged, verify, writer};
use crate::harness::{World, run};

#[test]
fn racing_writers_make_one_chain_that_verifies_meanwhile() {
    let world = World::new();
    world.skill("s", None);
    let runs = format!(
        "for n in {{1..6}}; do {} run --session one --skill s --yes -- true & done; wait",
        world.program().display()
    );
    std::thread::scope(|threads| {
        for _ in 0..6 {
            threads.spawn(|| {
                (0..40).for_each(|n| writer(&world, "one").record("s", command(n)).unwrap())
            });
        }
        threads.spawn(|| (0..5).for_each(|_| _ = verify(&world).ok()));
        world.sh(&runs).ok().never_says("skilljail:");
    });
    verify(&world).ok().says("one: intact up to entry 252,");
}

#[test]
fn a_writer_killed_at_any_step_leaves_a_log_that_verifies_and_goes_on() {
    let mut kills = 0;
    for is_first in [true, false] {
        for call in ["flock", "write", "pwrite64", "fsync", "/^rename"] {
            for nth in 1..=3 {
                let world = if is_first { World::new() } else { logged() };
                let before = entries(&world, &[]);
                world.skill("s", None);
                let ran = world.sh(&format!(
                    "strace -o /dev/null -e inject={call}:signal=KILL:when={nth} {} approve s --yes --session one",
                    world.program().display()
                ));
                if ran.code == 0 {
                    break;
                }
                ran.exits(128 + 9);
                kills += 1;
                verify(&world).ok();
                writer(&world, "one").record("s", command("afterwards")).unwrap();
                verify(&world).ok().says("one: intact");
                assert!(entries(&world, &[]).starts_with(&before));
            }
        }
    }
    assert!(kills >= 12, "only {kills} writers were killed");
}

#[test]
fn a_torn_last_line_is_no_tampering_and_the_next_writer_repairs_it() {
    let world = logged();
    let (head, whole) = (world.read(HEAD), world.read(LOG).len());
    writer(&world, "one").record("s", command("unacknowledged")).unwrap();
    world.write(HEAD, &head);
    world.write(LOG, &world.read(LOG)[..whole + 50]);
    verify(&world).ok().says("intact up to entry 6,").says("line 7 is torn");
    world.skilljail(&["audit", "--fail-on-denial"]).ok();

    writer(&world, "one").record("s", command("afterwards")).unwrap();
    verify(&world).ok().says("intact up to entry 8,").never_says("torn");
    world.skilljail(&["audit"]).says("dropped 50 bytes");
}

#[test]
fn files_that_a_power_cut_left_empty_are_reported_and_stop_nothing() {
    for file in [HEAD, KEY] {
        let world = logged();
        world.write(file, "");
        writer(&world, "one").record("s", command("afterwards")).unwrap();
        verify(&world).exits(1).says("lost after entry 6");
    }
}

#[test]
fn a_full_disk_fails_the_entry_and_keeps_the_rest() {
    let world = World::new();
    world.skill("s", None);
    let script = r#"
        set -e; export SKILLJAIL_HOME=~/small; mkdir ~/small
        mount -t tmpfs -o size=1m,mode=700 none ~/small
        once() { "$0" approve s --yes --session "$1"; }
        once one; count=1
        cat /dev/zero > ~/small/filler || true
        # The approval is logged first, and may then find no room for its lock.
        while ! once one 2>&1 | grep one.jsonl; do count=$((count + 1)); test $count -lt 500; done
        "$0" run --session two --skill s -- touch unlogged && exit 1
        "$0" audit verify | grep "one: intact up to entry $count,"
        rm ~/small/filler
        once one; once two
        "$0" audit verify | grep "one: intact up to entry $((count + 1)),"
        "$0" audit verify"#;
    run(world.command("unshare").args(["-rm", "bash", "-c", script]).arg(world.program()))
        .ok()
        .says("No space left on device")
        .says("two: intact up to entry 1,")
        .never_says("torn");
    assert!(!world.project.join("unlogged").exists());
}

#[test]
fn appending_reads_one_byte_of_the_log_and_never_syncs() {
    let world = logged();
    world.skill("s", None);
    let trace = world.sh(&format!(
        "strace -y -e trace=read,pread64,mmap,fsync,fdatasync {} approve s --yes --session one",
        world.program().display()
    ));
    trace.ok().never_says("sync(");
    let reads: Vec<_> = trace.stderr.lines().filter(|line| line.contains("one.jsonl")).collect();
    assert!(matches!(reads[..], [only] if only.ends_with("= 1")), "{trace}");
}
