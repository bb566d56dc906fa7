//! Ordinary work that other sandboxes have broken. Brokered syscalls must behave as the kernel's do.

use super::{prepared, python, works};

#[test]
fn the_broker_answers_as_the_kernel_does() {
    let script = python(
        r#"
import errno, os, stat, subprocess
os.umask(0o027)
os.makedirs('d/e'); open('f', 'w').write('text'); os.symlink('f', 'l'); os.symlink('d', 'dl'); os.symlink('gone', 'dangling'); os.symlink('loop', 'loop')
d = os.open('d', os.O_RDONLY)
mode = lambda path: oct(os.lstat(path).st_mode)
for call in '''
mode('f'), mode('d')
os.open('f/', os.O_RDONLY)
os.open('f/x', os.O_RDONLY)
os.open('f', os.O_DIRECTORY)
os.open('missing/../f', os.O_RDONLY)
os.open('f/../f', os.O_RDONLY)
open('dl/e/../../f').read()
os.open('', os.O_RDONLY)
os.open('d', os.O_WRONLY)
os.open('l', os.O_NOFOLLOW)
os.open('loop', os.O_RDONLY)
os.open('l', os.O_CREAT | os.O_EXCL)
os.open('new/', os.O_CREAT)
os.open('x' * 300, os.O_CREAT)
os.open('x', os.O_RDONLY, dir_fd=999)
open('dangling', 'w').write('x'), mode('gone')
os.write(os.open('ro', os.O_CREAT | os.O_WRONLY, 0o444), b'x'), mode('ro')
os.get_inheritable(os.open('f', os.O_RDONLY)), os.get_blocking(os.open('f', os.O_RDONLY))
open('f', 'a').write('!'), open('f').read()
os.mkdir('d')
os.mkdir('.')
os.mkdir('missing/x')
os.mkdir('slash/'), mode('slash')
os.rmdir('d')
os.rmdir('d/e/.')
os.rmdir('dl')
os.unlink('d')
os.unlink('f/')
os.rename('f', 'd')
os.rename('d', 'd/e/x')
os.rename('f', 'e/moved', dst_dir_fd=d), os.link('d/e/moved', 'f'), os.stat('f').st_nlink
open('f', 'a').write('?'), open('d/e/moved').read()
os.link('l', 'l2', follow_symlinks=False), mode('l2')
os.truncate('l', 2), open('f').read()
os.chmod('l', 0o600), mode('f')
os.utime('l', (1, 2), follow_symlinks=False), os.lstat('l').st_mtime, os.stat('l').st_mtime == 2
os.utime(d, ns=(3, 4)), os.stat('d').st_mtime_ns
os.chown('f', os.getuid(), -1)
open(b'\\xff', 'w').write('x'), os.unlink(b'\\xff')
open('/proc/self/stat').read().split()[0] == str(os.getpid())
subprocess.getoutput('mkfifo p; echo through > p & cat p; cat /dev/stdin < f; bash -c "cat <(echo sub)"')
'''.strip().splitlines():
    try: print(call, eval(call))
    except OSError as error: print(call, errno.errorcode[error.errno])"#,
    );
    let outside = prepared(None, "").sh(&script);
    assert_eq!(works(&prepared(None, ""), &script).stdout, outside.ok().says("ENOTDIR").stdout);
}

#[test]
fn archives_and_copies_keep_their_contents_modes_and_times() {
    let world = prepared(
        None,
        "mkdir -p src/sub; echo x > src/sub/a; chmod 751 src/sub/a; ln -s sub/a src/l; touch -hd 2001-02-03 src/l src/sub/a src/sub src",
    );
    works(
        &world,
        "cp -a src copy; tar cf /tmp/a.tar src; mkdir out; tar xpf /tmp/a.tar -C out; mv out/src /tmp; mv /tmp/src moved",
    );
    let listing = |folder| {
        world.sh(&format!("cd {folder}; find . -printf '%p %M %s %T+ %l\\n' | sort")).stdout
    };
    assert_eq!([listing("copy"), listing("moved")], [listing("src"), listing("src")]);
}

#[test]
fn asyncio_wakes_from_a_slow_thread() {
    works(
        &prepared(None, ""),
        &python(
            "import asyncio, time; asyncio.run(asyncio.to_thread(time.sleep, 1)); print('woke')",
        ),
    )
    .says("woke");
}

#[test]
fn process_pools_work_under_every_start_method() {
    for manifest in [None, Some("exec: {allow: python3, shell: true}\nfs: {read: $WORKSPACE}")] {
        let world = prepared(manifest, "");
        world.write("project/pool.py", "import multiprocessing as m\nif __name__ == '__main__':\n  for how in 'fork', 'spawn', 'forkserver':\n    with m.get_context(how).Pool(2) as pool: print(how, pool.map(abs, [-1, -2]))\n");
        let shared = format!("/dev/shm/{}", world.root.file_name().unwrap().display());
        world.sh(&format!("echo > {shared}")).ok();
        world.sh(&format!("rm {shared}")).ok();
        works(&world, &format!("python3 pool.py; echo > {shared}")).says("forkserver [1, 2]");
        world.sh(&format!("rm {shared}")).fails().says("No such file");
    }
}

#[test]
fn temp_files_work_by_mktemp_and_by_a_fixed_path() {
    works(&prepared(None, ""), "d=$(mktemp -d); echo a > $d/a; echo b > /tmp/x; cat $d/a /tmp/x; python3 -c 'import tempfile; tempfile.TemporaryFile().write(b\"c\")'").says("a\nb");
}

#[test]
fn a_program_can_have_a_terminal_of_its_own() {
    works(&prepared(None, ""), &python("import pty; pty.spawn(['sh', '-c', 'test -t 0 && echo on-terminal > /dev/tty'], stdin_read=lambda _: b'')")).says("on-terminal");
}

#[test]
fn sqlite_and_a_c_build_work() {
    let script = "echo 'int main(){return 0;}' > a.c; cc a.c -o a; ./a
        python3 -c \"import sqlite3; c = sqlite3.connect('db'); print(c.execute('pragma journal_mode=wal').fetchone()); c.execute('create table t(a)')\"";
    works(&prepared(None, ""), script).says("wal");
}

#[test]
fn private_data_lasts_between_runs_and_belongs_to_one_skill() {
    let world = prepared(None, "");
    world.skill("other", None);
    works(&world, "echo kept > $SKILLJAIL_DATA/note");
    works(&world, "cat $SKILLJAIL_DATA/note").says("kept");
    world
        .jailed("other", "cat $SKILLJAIL_DATA/note ~/.skilljail/*/data/*/note")
        .fails()
        .says("other may not read ~/.skilljail")
        .never_says("kept");
}

#[test]
fn importing_its_own_modules_does_not_change_a_skill() {
    let world = prepared(None, "echo 'X = 1' > ~/.claude/skills/s/own.py");
    world.skilljail(&["approve", "s", "--yes"]).ok();
    let import = "cd ~/.claude/skills/s; python3 -c 'import own'";
    works(&world, import);
    world.sh(import).ok();
    works(&world, import);
    world.sh("cat ~/.claude/skills/s/__pycache__/*").ok();
    world.jailed("s", "cat ~/.claude/skills/s/__pycache__/own*").fails().says("may not read");
}

#[test]
fn a_shell_with_background_jobs_never_sees_a_file_as_missing() {
    let script = "touch a; for n in $(seq 400); do true & for m in 1 2 3 4 5 6 7 8 9; do test -f a || echo missed; done; done; wait; echo end";
    assert_eq!(works(&prepared(None, ""), &format!("sh -c '{script}'")).stdout, "end\n");
}

#[test]
fn writing_to_a_descriptors_path_truncates_its_file() {
    assert_eq!(
        works(&prepared(None, ""), "echo aaaaaa > t; exec 5<> t; echo b > /dev/fd/5; cat t").stdout,
        "b\n"
    );
}
