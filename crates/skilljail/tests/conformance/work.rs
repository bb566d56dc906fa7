//! Ordinary work succeeds in each backend's jail, and a killed jail leaves nothing behind.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::Platform;
use crate::harness::process::run;
use crate::harness::server::{MARKER, Server};

pub fn check(platform: Platform) {
    let (world, server) = (platform.world(), Server::start());
    let hosts = format!("[\"127.0.0.1:{}\", declared.test]", server.port);
    world.skill("s", Some(&format!("uses: workspace\nnet: {{allow: {hosts}}}")));
    world.write("project/work.py", include_str!("work.py"));
    let (refused, port) =
        (platform.enforcement(&world)["refuses"].to_string(), server.port.to_string());
    if refused.contains("git init") {
        world.sh("git init -q").ok();
    }

    let listing = || world.sh("find ~ . -name .skilljail -prune -o -print | sort").stdout;
    let before = listing();
    run(&mut platform.jailed(&world, &["true"])).ok();
    assert_eq!(listing(), before, "a mount point was left on the host");

    let ran = run(&mut platform.jailed(&world, &["python3", "work.py", &port, &refused]));
    ran.ok().says("done").never_says("skilljail:");
    let expected = if refused.contains("all network") { 0 } else { 3 };
    assert_eq!((ran.stdout.matches(MARKER).count(), server.requests().len()), (expected, expected));
    assert_eq!(world.project.join("folder/file").exists(), !refused.contains("writing anywhere"));

    // What is in `$DATA` lasts, and the program's own status comes back.
    run(&mut platform.jailed(&world, &["sh", "-c", "test -d \"$SKILLJAIL_DATA/kept\" && exit 42"]))
        .exits(42);

    // stdout reaches EOF only when every process that holds it has exited.
    // A `sleep` that is still starting fails when the broker exits, just before the jail is killed.
    let script = "set -m; (sleep 100 && echo survived) & echo up
        while ((SECONDS < 100)); do wait; done; echo survived";
    let mut command = platform.jailed(&world, &["bash", "-c", script]);
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert_eq!(lines.next().unwrap(), "up");
    child.kill().and_then(|()| child.wait()).unwrap();
    assert_eq!(lines.next(), None);
    world.sh("for _ in $(seq 200); do ls ~/.skilljail/*/jails/* &>/dev/null || exit 0; sleep 0.1; done; exit 1").ok();
}
