//! `access`, `chmod` and `symlink` answer as they do outside, or say why not.

use super::{contained, on_landlock, prepared, prints_as_outside, python};

#[test]
fn access_agrees_with_open() {
    let setup = "git init -q; echo A=1 > .env.test; git add .; git commit -qm first
        echo $CANARY > .env; echo a > plain; echo a > ~/linked; ln ~/linked linked; ln -s .env alias";
    let script = python(
        "
import glob, os
def opens(path, flags):
    try: os.close(os.open(path, flags)); return True
    except OSError: return False
own = ['plain', '.env', 'alias', '.env.test', 'linked', '.git/config', '.git']
cases = [(path, os.R_OK, os.O_RDONLY) for path in own + glob.glob('/etc/*')]
cases += [(path, os.W_OK, os.O_WRONLY) for path in ['plain', 'linked', '/etc/passwd']]
print([case for case in cases if os.access(case[0], case[1]) != opens(case[0], case[2])])
print([path for path in own if not os.access(path, os.R_OK)])",
    );
    for world in [prepared(None, setup), on_landlock(setup)] {
        let ran = world.jailed("s", &script);
        assert_eq!(ran.ok().stdout, "[]\n['.env', 'alias']\n", "{ran}");
    }
}

#[test]
fn a_secret_that_access_calls_unreadable_is_reported() {
    contained(None, "echo $CANARY > .env", "test -r .env", "may not read .env");
}

#[test]
fn a_directory_keeps_gains_and_loses_its_setgid_bit() {
    let script =
        "chmod g+w kept; mkdir -m 755 new; chmod g+s new; mkdir -m 750 kept/below; cp -a kept copy
        stat -c %a kept new kept/below copy; chmod g-s kept; stat -c %a kept";
    prints_as_outside("mkdir -m 2755 kept", script, "2775\n2755\n2750\n2775\n775\n");
}

#[test]
fn a_file_gets_no_setgid_bit_and_the_command_is_told() {
    let (_, ran) =
        contained(None, "touch x", "chmod 2750 x; stat -c 'mode %a' x; test -g x", "mode 750");
    ran.says("may not make a file setuid or setgid");
    prepared(None, "touch x").jailed("s", "chmod u+s x").ok().says("setuid or setgid");
}

#[test]
fn a_symlink_may_lead_through_a_directory_called_fd_or_proc() {
    let setup = "mkdir -p lib/fd src/proc fd; echo 1 > lib/fd/index.js; echo 2 > src/proc/main.c; echo 3 > fd/0";
    let script = "ln -s lib/fd/index.js a; ln -s $PWD/src/proc/main.c b; ln -s ./fd c; ln -s ../lib/fd/index.js src/d
        cat a b c/0 src/d";
    prints_as_outside(setup, script, "1\n2\n3\n1\n");
}

#[test]
fn a_symlink_that_could_come_to_lead_through_proc_is_refused() {
    // `later` may yet become a symlink to `/` or to `/dev`.
    let targets = "/proc/1/root /dev/fd/3 //proc/./self later/proc later/proc/77777/cwd later/proc/self/cwd \
        later/proc/sys later/proc/../proc/1 later/fd later/fd/3 later/fd/../cwd ../../../../../proc/thread-self";
    let script =
        format!("for target in {targets}; do ln -s $target way && echo $target; rm -f way; done");
    assert_eq!(prepared(None, "").sh(&script).ok().stdout.lines().count(), 12);
    for world in [prepared(None, ""), on_landlock("")] {
        assert_eq!(world.jailed("s", &script).says("through /proc or /dev/fd").stdout, "");
    }
}

/// A casefolded directory gives every new file's descriptor such a name.
#[test]
fn a_descriptor_that_the_kernel_calls_deleted_changes_its_file_if_that_still_has_the_name() {
    let script = super::python(
        r#"
import os
fd = os.open("file", os.O_CREAT | os.O_WRONLY)
os.link("file", "spare"); os.remove("file"); os.link("spare", "file"); os.remove("spare")
os.fchmod(fd, 0o640); os.utime(fd, (7, 7))
print(os.readlink(f"/proc/self/fd/{fd}").endswith("/file (deleted)"), oct(os.stat("file").st_mode), os.stat("file").st_mtime)"#,
    );
    super::prints_as_outside("true", &script, "True 0o100640 7.0\n");
}
