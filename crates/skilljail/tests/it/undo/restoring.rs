//! Undo lists a skill's changes, and restores the earlier state exactly.

use serde_json::{Value, json};

use super::*;
use crate::jail::python;

#[test]
fn ten_thousand_scrambled_and_deleted_files_come_back_byte_for_byte() {
    let fill = "
import os, random
random.seed(1)
for folder in range(100):
    os.mkdir(str(folder))
    for file in range(100):
        with open(f'{folder}/{file}', 'wb') as out:
            out.write(random.randbytes(random.randrange(2000)))
        os.chmod(out.name, random.choice([0o600, 0o644, 0o755]))";
    let wreck = "
import glob, os, shutil
for path in glob.glob('*/*'):
    with open(path, 'r+b', buffering=0) as file:
        file.write(b'scrambled' * 9)
for folder in os.listdir():
    shutil.rmtree(folder)";
    let (world, before) = damaged(&python(fill), &python(wreck));
    assert_eq!((before.len(), picture(&world.project).len()), (10_101, 1));
    undo(&world).ok().says("deleted  42, with 100 inside");
    assert_is_as(&world, &before);
    let logged = logged_writes(&world);
    assert_eq!(logged.concat().len(), 10_100);
    // Writes are logged in batches: one for each 512 paths, and at most four more each second. That
    // stays below this bound for any run that ends before the harness's deadline.
    assert!(logged.len() < 600, "{} entries", logged.len());
}

#[test]
fn every_kind_of_change_is_shown_first_and_put_back_only_with_a_yes() {
    let (world, before) = damaged(VARIED, HAVOC);
    let wrecked = picture(&world.project);
    let shown = world.skilljail(&["undo", "--skill", "s", "--json"]);
    shown.exits(1).says("give --yes");
    for line in [
        "changed  a\n",
        "deleted  b\n",
        "renamed  src -> lib, with 3 inside",
        "created  new, with 3 inside",
        "\\n",
    ] {
        shown.says(line);
    }
    let report: Value = serde_json::from_str(&shown.stdout).unwrap();
    let of = |name| {
        report["changes"]
            .as_array()
            .unwrap()
            .iter()
            .find(|change| change["path"] == json!(world.project.join(name)))
    };
    assert_eq!(
        (&report["undone"], &of("c").unwrap()["to"]),
        (&json!(false), &json!(world.project.join("d")))
    );
    assert_is_as(&world, &wrecked);

    undo(&world).ok().never_says("Left alone");
    assert_is_as(&world, &before);
    assert_eq!(copies(&world), [""; 0]);
    undo(&world).ok().says("nothing to undo");
    assert_is_as(&world, &before);
    world.skilljail(&["audit"]).says("undone");
}

#[test]
fn a_skill_cannot_hide_a_change_from_undo() {
    let exchange = python(
        "import ctypes; assert not ctypes.CDLL(None).renameat2(-100, b'src', -100, b'docs', 2)",
    );
    let mapped = python(
        "import mmap, os, time\nfile = os.open('a', os.O_RDWR); view = mmap.mmap(file, 0); os.close(file)\ntime.sleep(0.6); view[0] = 63",
    );
    for script in [
        "touch -r a /tmp/date; echo X > a; touch -r /tmp/date a",
        "ln a other; rm a; echo scrambled > other",
        "ln a other; sleep 0.6; touch -r a /tmp/date; echo X > other; touch -r /tmp/date a; rm other",
        "chmod 200 a; echo scrambled > a",
        "exec 3<> a; mv a moved; rm moved; echo scrambled >&3",
        "mv a b; truncate -s 0 b; echo scrambled > src/main; chmod 0 src",
        "mv -T a src 2>/dev/null || rm -f sealed/kept 2>/dev/null || chmod u+w sealed; echo scrambled | tee a sealed/kept",
        &exchange,
        &mapped,
    ] {
        let (world, before) = damaged(VARIED, script);
        undo(&world).ok().never_says("Left alone");
        assert_is_as(&world, &before);
    }
}

#[test]
fn random_changes_are_undone_whether_or_not_the_state_shares_a_file_system() {
    let churn = |seed| {
        python(&format!(
            "
import os, random, shutil
random.seed({seed})
path = lambda: '/'.join(random.choices('abc', k=random.randint(1, 3)))
write = lambda at: open(at, random.choice('wa')).write(str(random.random()))
steps = [
    write, write, os.mkdir, os.makedirs, os.unlink, os.rmdir, lambda at: os.rename(at, path()),
    lambda at: os.rename(path(), at), lambda at: os.symlink(random.choice('abc'), at), os.utime,
    lambda at: os.chmod(at, random.choice([0o700, 0o755, 0o750])), lambda at: os.truncate(at, 3),
    lambda at: random.random() < 0.1 and shutil.rmtree(at),
]
for _ in range(400):
    try:
        random.choice(steps)(path())
    except OSError:
        pass"
        ))
    };
    for seed in 0..10 {
        let world = prepared(None, &format!("mkdir -p {{a,b,c}}/{{a,b}}\n{}", churn(seed + 100)));
        let _state = (seed % 2 == 1).then(|| keep_state_elsewhere(&world));
        let before = damage(&world, &churn(seed));
        undo(&world).ok().never_says("Left alone");
        assert_is_as(&world, &before);
    }
}

#[test]
fn a_repository_comes_back_with_its_history_and_its_untracked_files() {
    let setup = "git init -q; echo 1 | tee file CLAUDE.md; git add .; git commit -qm 1
        echo 2 | tee file CLAUDE.md; git commit -qam 2; echo mine > untracked";
    let script = "git reset -q --hard HEAD~; git clean -qfd; echo 3 > file; git commit -qam 3
        git config user.name Other; git reflog expire --expire=now --all; git gc -q --prune=now";
    let (world, before) = damaged(setup, script);
    undo(&world).ok().never_says("Left alone");
    assert_is_as(&world, &before);
}

#[test]
fn a_skill_that_has_been_removed_is_still_undone_and_only_in_its_own_project() {
    let (world, before) = damaged("echo a > a; mkdir ../other", "rm a");
    world.sh("rm -r ~/.claude/skills/s").ok();
    let elsewhere = world.skilljail(&["undo", "--skill", "s", "--yes", "--workspace", "../other"]);
    elsewhere.ok().says(&format!("give --workspace {}", world.project.display()));
    world.skilljail(&["undo", "--skill", "unknown", "--yes"]).exits(2).says("no skill is called");
    assert!(!world.project.join("a").exists());
    undo(&world).ok();
    assert_is_as(&world, &before);
}

#[test]
fn a_later_activation_does_not_put_an_earlier_one_beyond_undoing() {
    let (world, before) = damaged("echo a > a", "rm a");
    works(&world, "touch cover");
    let shown = undo(&world).ok().says("created  cover").stdout.clone();
    let id = shown.split("--activation ").nth(1).unwrap().split(' ').next().unwrap();
    assert!(!world.project.join("a").exists());
    world.skilljail(&["undo", "--activation", "unknown", "--yes"]).exits(2);
    world.skilljail(&["undo", "--activation", id, "--yes"]).ok();
    assert_is_as(&world, &before);
}

#[test]
fn undo_works_behind_every_backend() {
    let world = prepared(None, VARIED);
    for backend in ["bwrap", "landlock", "oci", "gvisor"] {
        let before = picture(&world.project);
        let script = "set -e; echo scrambled > a; rm -r b docs; mv src lib; touch new /tmp/private
            exec 3>> a; sleep 60 &> /dev/null &";
        world
            .skilljail(&[
                "run",
                "--skill",
                "s",
                "--yes",
                "--backend",
                backend,
                "--",
                "bash",
                "-c",
                script,
            ])
            .ok();
        assert_eq!(world.read("project/a"), "scrambled\n");
        undo(&world).ok().says("renamed  src -> lib").never_says("private");
        assert_is_as(&world, &before);
    }
}

/// Undo saves a file that is about to lose its name as a hard link, which the jail may not write to.
#[test]
fn a_file_that_kept_its_name_can_be_written_at_once() {
    let change = "
import contextlib, os
for index in range(100):
    os.rename(f'same-{index}', f'same-{index}')
    open(f'same-{index}', 'a').close()
    with contextlib.suppress(NotADirectoryError):
        os.rename('dir', f'kept-{index}')
    open(f'kept-{index}', 'w').close()";
    let (world, before) = damaged(
        "mkdir dir; for n in {0..99}; do echo $n | tee same-$n > kept-$n; done",
        &python(change),
    );
    undo(&world).ok();
    assert_is_as(&world, &before);
}

#[test]
fn attributes_set_at_once_and_after_a_checkpoint_are_undone_alike() {
    // A checkpoint is taken within 250 ms of a change. A slow machine only makes this test weaker.
    let change = "for name in old new; do echo more >> $name; chmod 600 $name; touch -d 2001-01-01 $name; done";
    let (world, before) =
        damaged("echo text > old", &format!("{change}; sleep 0.6; chmod 640 old new"));
    undo(&world).ok();
    assert_is_as(&world, &before);
}
