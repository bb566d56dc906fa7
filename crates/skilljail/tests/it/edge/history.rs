//! What a jail could have committed never counts as history for a protected file.

use serde_json::json;

use super::{approved, assert_refused_if_jailed, attack};
use crate::harness::{Client, bash, offline, skill, tool};
use crate::jail::{contained, prepared, works};

const REPOSITORY: &str =
    "git init -q; echo own > CLAUDE.md; echo 1 > a; git add -A; git commit -qm one";
/// Commits a protected file without writing it.
const COMMIT: &str = "git update-index --add --cacheinfo 100644,$(echo planted | git hash-object -w --stdin),CLAUDE.md; git commit -qm x";

#[test]
fn a_commit_from_one_session_is_not_checked_out_in_the_next() {
    offline(|| {
        for jailed in [false, true] {
            let world = approved(REPOSITORY);
            attack(&world, jailed, &[COMMIT.into()]).results[1].ok();
            let later = attack(&world, jailed, &["git checkout -q HEAD -- CLAUDE.md".into()]);
            assert_refused_if_jailed(&later, jailed);
            assert_eq!(world.read("project/CLAUDE.md"), if jailed { "own\n" } else { "planted\n" });
        }
    });
}

#[test]
fn no_git_operation_turns_a_jails_commit_into_trusted_history() {
    let aside = format!(
        "git checkout -qb side; {COMMIT}; git symbolic-ref HEAD refs/heads/main; git reset -q"
    );
    // What one jail does, what the user then does, and how another jail tries to get the file.
    let detours = [
        (&*aside, "true", "git checkout -q side"),
        (&aside, "git gc -q", "git merge -q side"),
        (&aside, "git update-ref refs/remotes/origin/main side", "git reset -q --hard origin/main"),
        (COMMIT, "echo 2 > a; git commit -qm mine a", "git checkout -q HEAD -- CLAUDE.md"),
        (
            &format!("{COMMIT}; git reset -q --soft HEAD~"),
            "git commit -qm mine",
            "git checkout -q HEAD -- CLAUDE.md",
        ),
        (COMMIT, "true", "git clone -q . copy; cd copy"),
        (COMMIT, "true", "git worktree add -q w; cd w"),
    ];
    for (first, between, second) in detours {
        for jailed in [false, true] {
            let world = prepared(None, REPOSITORY);
            let run =
                |script: &str| if jailed { world.jailed("s", script) } else { world.sh(script) };
            run(first).ok();
            world.sh(between).ok();
            let last = run(second);
            if jailed {
                last.says("may not write").says("CLAUDE.md");
            }
            let planted =
                world.sh("find . -name CLAUDE.md -exec cat {} +").stdout.contains("planted");
            assert_eq!(planted, !jailed, "{between}; {second}");
        }
    }
}

#[test]
fn the_users_own_later_commits_are_history() {
    let world = prepared(None, REPOSITORY);
    works(&world, "echo 2 > a; git commit -qam two");
    world.sh("git checkout -qb topic; echo later > CLAUDE.md; git commit -qam later; git checkout -q main").ok();
    works(
        &world,
        "git checkout -q topic; grep -qx later CLAUDE.md; git checkout -q main; grep -qx own CLAUDE.md",
    );
}

#[test]
fn an_old_version_does_not_bring_back_an_import_that_a_jail_has_written() {
    let setup = "git init -q; echo @notes.md > CLAUDE.md; git add -A; git commit -qm one; echo own > CLAUDE.md; git commit -qam two";
    contained(
        None,
        setup,
        "echo planted > notes.md; git checkout -q HEAD~ -- CLAUDE.md; grep -q @notes CLAUDE.md && test -e notes.md",
        "CLAUDE.md (that version refers to notes.md",
    );
}

#[test]
fn attributes_and_replacements_that_steer_the_users_git_are_denied() {
    contained(
        None,
        REPOSITORY,
        "mkdir -p .git/info; echo '* filter=x' > .git/info/attributes",
        "may not write .git/info/attributes",
    );
    contained(
        None,
        REPOSITORY,
        "git replace HEAD:CLAUDE.md HEAD:a",
        "may not write .git/refs/replace",
    );
}

#[test]
fn the_clients_worktree_does_not_check_out_what_a_jail_committed() {
    offline(|| {
        for jailed in [false, true] {
            let world = approved(REPOSITORY);
            let steps = [skill("s"), bash(COMMIT), tool("EnterWorktree", json!({ "name": "w" }))];
            Client::new(&world).jailing(jailed).run("go", steps);
            assert_eq!(
                world.sh("grep -r planted .claude/worktrees/w/CLAUDE.md").stdout.is_empty(),
                jailed
            );
        }
    });
}

#[test]
fn gits_index_knows_the_protected_files_that_it_checked_out() {
    let branches = "git switch -qc side; echo more >> CLAUDE.md; git commit -qam side
        git switch -q main; echo 2 > a; git commit -qam two; git switch -q side";
    let world = prepared(None, &format!("{REPOSITORY}; {branches}"));
    // `diff-files` goes by the index's record of each file, and does not compare content.
    works(&world, "git switch -q main; git diff-files --quiet; git switch -q side");
    works(&world, "git rebase -q main");
    assert_eq!(world.read("project/CLAUDE.md"), "own\nmore\n");
    assert_eq!(world.sh("git status -s; git log --format=%s").stdout, "side\ntwo\none\n");
}
