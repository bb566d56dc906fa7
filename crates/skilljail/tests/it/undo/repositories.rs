//! A repository that the user has used since keeps its branches, and a wrecked one comes back.

use super::*;

const REPOSITORY: &str = "git init -qb main; echo 1 > file; git add .; git commit -qm first";
/// The changed mtime makes `git status` rewrite the index.
const STATUS: &str = "touch -d 2001-02-03 file; git status";

#[test]
fn a_branch_that_the_user_has_used_since_is_neither_rewound_nor_switched() {
    let (branch, commit) = (
        "git checkout -qb feat; echo 2 > file; git commit -qam skills",
        "echo mine > mine; git add mine; git commit -qm mine",
    );
    let state = "git fsck --full >&2 && git symbolic-ref HEAD && git show-ref && git ls-files -s";
    for (script, user) in [
        ("git gc -q", &*format!("{commit}; git gc -q")),
        (branch, commit),
        (branch, "echo mine > mine; git add mine"),
        ("git checkout -qb lfs", commit),
    ] {
        let (world, _) = damaged(REPOSITORY, script);
        world.sh(&format!("set -e; {user}")).ok();
        let used = world.sh(state).ok().stdout.clone();
        let ran = undo(&world);
        assert_eq!(world.sh(state).ok().stdout, used, "{script}\n{ran}");
        ran.ok().says("its repository has been used since");
    }
}

#[test]
fn a_repository_in_use_gets_back_its_objects_and_loses_the_skills_locks() {
    let setup = format!("{REPOSITORY}; echo dangling | git hash-object -w --stdin > ../id");
    let (world, _) = damaged(&setup, "git prune; touch .git/refs/heads/other.lock");
    world.sh("git commit -qm mine --allow-empty; git cat-file -p $(cat ../id)").fails();
    undo(&world).ok();
    world.sh("git branch other && git cat-file -p $(cat ../id)").ok().says("dangling");
}

#[test]
fn a_wrecked_repository_comes_back_after_a_git_status() {
    for script in [
        "rm -rf .git",
        "echo scrambled > .git/HEAD",
        "rm -r .git/logs .git/refs/heads/main",
        "mv .git/refs/heads/main .git/refs/heads/hidden",
        "git commit -q --amend -m skills; git reflog expire --expire=now --all; git gc -q --prune=now",
    ] {
        let (world, _) = damaged(REPOSITORY, script);
        world.sh(STATUS);
        let ran = undo(&world);
        let log = world.sh("git fsck --full >&2 && git log --format=%s");
        assert_eq!(log.ok().stdout, "first\n", "{script}\n{ran}");
    }
}

#[test]
fn a_repository_that_the_skill_wrecked_after_the_user_had_used_it_comes_back() {
    for (first, last) in [
        ("true", "rm .git/refs/heads/main"),
        ("git checkout -qb feat; git checkout -q main", "rm -rf .git"),
    ] {
        let world = prepared(None, REPOSITORY);
        let script = format!(
            "{first}; touch ready; until [ -e done ]; do sleep 0.02; done; {last}; touch wrecked"
        );
        std::thread::scope(|threads| {
            threads.spawn(|| works(&world, &script));
            let user = "until grep -qs 'left.*/ready' ~/.skilljail/undo/*/journal.jsonl
                do sleep 0.02; done; git commit -qm mine --allow-empty; touch done";
            world.sh(user).ok();
        });
        let ran = undo(&world);
        assert_eq!(world.sh("git log --format=%s").stdout, "mine\nfirst\n", "{last}\n{ran}");
    }
}

#[test]
fn the_text_has_one_line_for_a_git_directory_under_each_heading_and_the_json_every_path() {
    let script =
        "git checkout -qb feat; echo 2 > file; git commit -qam 2; touch .git/refs/heads/x.lock";
    let (world, _) = damaged(REPOSITORY, script);
    world.sh("git commit -qm mine --allow-empty").ok();
    world.skilljail(&["undo", "--json"]).says("/.git/refs/heads/feat").says("/.git/objects/");
    let ran = undo(&world);
    ran.ok().says("Put back:\n  changed  .git, with 1 inside\n  changed  file\n");
    assert_eq!(ran.stdout.matches(".git").count(), 2, "{ran}");
}
