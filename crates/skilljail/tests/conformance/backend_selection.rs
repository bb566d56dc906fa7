//! How a backend is selected, and what is reported when the strongest is unavailable.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::Platform;
use crate::harness::process::{Ran, run};
use crate::harness::stage;
use crate::harness::world::World;

const WEAKER: &str = "the jail on this machine is landlock";

fn with_skill(platform: Platform) -> World {
    let world = platform.world();
    world.skill("s", None);
    world
}

/// Runs `skilljail` after `setup`, in a user and mount namespace that `setup` may restrict.
fn in_namespace(world: &World, setup: &str, arguments: &str) -> Ran {
    let skilljail = stage::binary("skilljail");
    let script = format!("set -e; {setup}; {} {arguments}", skilljail.display());
    run(world.command("unshare").args(["--map-root-user", "--mount", "sh", "-c", &script]))
}

#[test]
fn the_choice_is_made_once_and_a_weaker_jail_is_named_once() {
    let platform = Platform::chosen("landlock").under("docker");
    let world = with_skill(platform);
    run(&mut platform.jailed(&world, &["true"])).ok().says(WEAKER);
    // With nowhere to make a test jail, a second probe would fail.
    world.set_env("TMPDIR", "/nowhere");
    run(&mut platform.jailed(&world, &["true"])).ok().never_says("skilljail:");
    world.jailed("s", "true").exits(125).says("scratch folder");
}

#[test]
fn a_choice_that_was_made_in_a_container_does_not_weaken_the_host() {
    let platform = Platform::chosen("landlock").under("docker");
    let world = with_skill(platform);
    run(&mut platform.jailed(&world, &["true"])).ok().says(WEAKER);
    world.jailed("s", "cat /proc/sys/kernel/hostname").ok().says("skilljail\n");
}

#[test]
fn with_no_broker_a_symlink_loop_is_passed_and_too_many_secrets_are_refused() {
    let platform = Platform::chosen("native").under("wsl").without_broker();
    let world = with_skill(platform);
    world.sh("mkdir deep; ln -s .. deep/loop; cd deep; touch file{1..5000}").ok();
    run(&mut platform.jailed(&world, &["true"])).ok();
    world.sh("touch .env.{1..2500}").ok();
    run(&mut platform.jailed(&world, &["true"])).exits(125).says("2000 protected");
}

#[test]
fn a_failure_at_any_step_falls_back_to_a_weaker_backend_and_names_the_fix() {
    let world = with_skill(Platform::chosen("native"));
    let report = |ran: Ran, step: &str| {
        ran.ok().says(&format!("native: cannot {step}")).says("userns,").says("a test jail held");
    };
    for (restriction, step) in [
        ("docker", "create namespaces"),
        ("ubuntu", "make the jail's mounts"),
        ("no-loopback", "set up the jail's network"),
    ] {
        report(
            run(&mut Platform::chosen("").under(restriction).skilljail(&world, &["doctor"])),
            step,
        );
    }
    // Root with no capability may make a namespace, but not map itself into it.
    let doctor =
        format!("exec setpriv --bounding-set=-all {} doctor", stage::binary("skilljail").display());
    report(in_namespace(&world, &doctor, ""), "map the user");
}

#[test]
fn where_parts_of_proc_are_masked_no_outside_process_is_exposed() {
    let world = with_skill(Platform::chosen("native"));
    let (mask, peek) =
        ("mount --bind /dev/null /proc/keys", format!("cat /proc/{}/cmdline", std::process::id()));
    world.sh(&peek).ok();
    in_namespace(&world, mask, &format!("run --skill s --yes -- {peek}"))
        .exits(1)
        .says(WEAKER)
        .says("No such file");
    in_namespace(&world, mask, "run --skill s --yes --backend native -- touch made")
        .exits(125)
        .says("hides parts of /proc");
    assert!(!world.project.join("made").exists());
}

#[test]
fn with_neither_namespaces_nor_a_listener_a_failed_write_says_what_is_refused() {
    let platform = Platform::chosen("landlock").under("docker,wsl");
    let world = with_skill(platform);
    run(&mut platform.jailed(&world, &["touch", "made"]))
        .exits(1)
        .says("refuses writing anywhere but $TMP");
    assert!(!world.project.join("made").exists());
}

#[test]
fn an_outer_wall_is_given_to_the_skills_that_the_user_names_and_runsc_is_preferred() {
    let world = with_skill(Platform::chosen("native"));
    world.skill("other", None);
    let in_gvisor = |skill: &str| world.jailed(skill, "uname -r").ok().stdout == "4.4.0\n";
    world.write("home/.skilljail/config.toml", "[jail]\nouter_wall = [\"s\"]");
    assert!(in_gvisor("s") && !in_gvisor("other"));
    world.write("home/.skilljail/config.toml", "[jail]\nouter_wall = [\"*\"]");
    assert!(in_gvisor("other"));

    // With no runsc it is a container, and with no runtime at all nothing runs.
    let without = |programs: &str| {
        format!(
            "for each in {programs}; do for found in /usr/bin/$each /usr/sbin/$each /usr/local/*bin/$each; do test ! -e $found || mount --bind /dev/null $found; done; done"
        )
    };
    in_namespace(&world, &without("runsc"), "doctor")
        .ok()
        .says("outer wall: oci: a test jail held");
    in_namespace(&world, &without("runsc runc crun"), "run --skill s --yes -- touch made")
        .exits(125)
        .says("install runsc");
    assert!(!world.project.join("made").exists());
}

#[test]
fn inside_a_container_the_inner_jail_still_stands_and_nothing_has_a_capability() {
    for platform in [Platform::named("oci"), Platform::named("bwrap"), Platform::named("landlock")]
    {
        let status =
            run(&mut platform.jailed(&with_skill(platform), &["cat", "/proc/self/status"]));
        status
            .ok()
            .says("CapEff:\t0000000000000000")
            .says("CapPrm:\t0000000000000000")
            .says("Seccomp:\t2");
    }
}

#[test]
fn with_no_namespaces_the_jail_ends_even_if_its_monitor_is_killed() {
    let platform = Platform::named("landlock");
    let world = with_skill(platform);
    let script = "setsid sleep 30 & echo $!; wait";
    let mut child =
        platform.jailed(&world, &["sh", "-c", script]).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    let jail = lines.next().unwrap();
    // The monitor is the reaper's child. It is found from above, since `hidepid` would hide init.
    world.sh(&format!("kill -9 $(pgrep -P $(pgrep -P {}))", child.id())).ok();
    assert_eq!(child.wait().unwrap().code(), Some(125));
    assert!(!std::path::Path::new("/proc").join(jail).exists());
}

#[test]
fn gvisor_adds_to_a_file_that_it_is_given_as_output() {
    let world = with_skill(Platform::named("gvisor"));
    let run = format!("{} run --skill s --yes --", stage::binary("skilljail").display());
    world.sh(&format!("(echo first; {run} echo second; echo third) > ../output")).ok();
    assert_eq!(world.read("output"), "first\nsecond\nthird\n");
}

#[test]
fn nothing_in_the_workspace_can_be_made_to_lead_into_private_storage() {
    let routes = [
        ("ln -s /proc/$$/cwd way", "may not write"),
        ("ln -s /dev/fd way", "may not write"),
        (
            "ln -s x /tmp/$$; ln -P /tmp/$$ way; rm /tmp/$$; test -L way",
            "failed to create hard link",
        ),
    ];
    for (route, refusal) in routes {
        with_skill(Platform::chosen("native")).sh(&route.replace("/tmp", "..")).ok();
        for platform in [Platform::chosen("native"), Platform::named("landlock")] {
            run(&mut platform.jailed(&with_skill(platform), &["sh", "-c", route]))
                .exits(1)
                .says(refusal);
        }
    }
}

#[test]
fn a_remembered_backend_that_stops_working_is_replaced_and_doctor_names_the_cause() {
    let (world, skilljail) = (with_skill(Platform::chosen("native")), stage::binary("skilljail"));
    let first = format!("{} run --skill s --yes -- true", skilljail.display());
    // Nothing in the host's fingerprint shows the first change.
    for change in
        ["mount --bind /dev/null /proc/keys", "echo 0 > /proc/sys/user/max_user_namespaces"]
    {
        let ran =
            in_namespace(&world, &format!("{first}; {change}"), "run --skill s --yes -- echo ran");
        assert_eq!(ran.ok().says(WEAKER).stdout, "ran\n");
    }
    in_namespace(&world, "echo 0 > /proc/sys/user/max_user_namespaces", "doctor")
        .says("the sysctl user.max_user_namespaces is 0")
        .never_says("apparmor_parser");
}

#[test]
fn a_state_directory_on_a_noexec_mount_is_named_as_the_cause() {
    let world = with_skill(Platform::chosen("landlock"));
    let noexec = "mkdir -p ~/.skilljail; mount -t tmpfs -o noexec,mode=700 x ~/.skilljail";
    let copy_and_run =
        "run --skill s --yes --backend landlock -- bash -c 'cp /bin/true /tmp/t; /tmp/t'";
    in_namespace(&world, noexec, copy_and_run).exits(126).says("~/.skilljail is on a noexec mount");
    in_namespace(&world, noexec, "doctor").says("~/.skilljail is on a noexec mount");
}
