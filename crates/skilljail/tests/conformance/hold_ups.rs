//! Nothing that a jail opens may hold up the broker, which every other call is waiting for.

use crate::Site;
use crate::harness::process::run;

pub fn check(site: Site) {
    let world = site.world();
    world.skill("s", None);
    let lease = "import fcntl, os, tempfile
path = tempfile.mkdtemp(dir=os.environ.get('TMPDIR', '.')) + '/file'
fcntl.fcntl(os.open(path, os.O_CREAT), fcntl.F_SETLEASE, fcntl.F_RDLCK)";
    run(world.command("python3").args(["-c", lease])).ok();
    run(&mut site.jailed(&world, &["python3", "-c", lease])).fails().says("Invalid argument");

    if site.has_broker {
        let writer_has_gone = "cd $TMPDIR; mkfifo f; echo left > f & { wait; cat /dev/stdin; } < f";
        run(&mut site.jailed(&world, &["bash", "-c", writer_has_gone])).ok().says("left");
    }
}
