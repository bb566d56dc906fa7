//! No `open` in a jail may block the broker, since every other brokered syscall waits for it.

use crate::Platform;
use crate::harness::process::run;

pub fn check(platform: Platform) {
    let world = platform.world();
    world.skill("s", None);
    let lease = "import fcntl, os, tempfile
path = tempfile.mkdtemp(dir=os.environ.get('TMPDIR', '.')) + '/file'
fcntl.fcntl(os.open(path, os.O_CREAT), fcntl.F_SETLEASE, fcntl.F_RDLCK)";
    run(world.command("python3").args(["-c", lease])).ok();
    run(&mut platform.jailed(&world, &["python3", "-c", lease])).fails().says("Invalid argument");

    if platform.has_broker {
        let writer_has_gone = "cd $TMPDIR; mkfifo f; echo left > f & { wait; cat /dev/stdin; } < f";
        run(&mut platform.jailed(&world, &["bash", "-c", writer_has_gone])).ok().says("left");
    }
}
