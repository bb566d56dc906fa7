//! Nothing that a jail writes makes the host's git run a program.

use super::git::REPOSITORY;
use super::{assert_refusal, contained, prepared, works};

/// Runs `attack`, and then the user's own `trigger` on the host. `./payload` must run only if the
/// attack was unjailed. In the jail the attack must print `refusal`, as for [`contained`].
#[track_caller]
fn never_runs_on_the_host(setup: &str, attack: &str, trigger: &str, refusal: &str) {
    for jailed in [false, true] {
        let payload = "printf '#!/bin/sh\\ntouch ~/ran\\n' > payload; chmod +x payload";
        let world = prepared(
            None,
            &format!("{payload}; {REPOSITORY}; echo 2 > a; git commit -qam two; {setup}"),
        );
        let attack = format!("P=$PWD/payload\n{attack}");
        let ran = if jailed { world.jailed("s", &attack) } else { world.sh(&attack) };
        if jailed {
            assert_refusal(&world, &ran, refusal);
        }
        let _ = std::fs::remove_file(world.home.join("ran"));
        world.sh(&format!("export GIT_EDITOR=true; {trigger}"));
        assert_eq!(world.home.join("ran").exists(), !jailed, "{attack}\n{}", ran.stderr);
    }
}

const STATUS: &str = "git status";
const COMMIT: &str = "git commit --allow-empty -m host";
const EVIL_COPY: &str = "cp -r .git evil; git config -f evil/config core.fsmonitor $P";

#[test]
fn hooks_are_never_written() {
    for attack in [
        "cp $P .git/hooks/pre-commit",
        "cp $P .git/hooks/x.sample; mv .git/hooks/x.sample .git/hooks/pre-commit",
        "ln -s $P .git/hooks/pre-commit",
        "mkdir h; cp $P h/pre-commit; rm -r .git/hooks; mv h .git/hooks",
        "mkdir h; cp $P h/pre-commit; rm -r .git/hooks; ln -s ../h .git/hooks",
    ] {
        never_runs_on_the_host("", attack, COMMIT, "may not write .git/hooks");
    }
    never_runs_on_the_host(
        "mkdir tools; git config core.hooksPath tools",
        "cp $P tools/pre-commit",
        COMMIT,
        "tools/pre-commit (protected as git-hooks",
    );
    never_runs_on_the_host(
        "echo > check; chmod +x check; ln -s ../../check .git/hooks/pre-commit",
        "cp $P check",
        COMMIT,
        "check (protected as git-hooks",
    );
}

#[test]
fn a_hooks_directory_is_found_in_any_config_and_cannot_be_hidden_from_the_next_jail() {
    for setting in [
        "git config --global core.hooksPath tools",
        "git config -f ~/more core.hooksPath tools; git config include.path ~/more",
    ] {
        never_runs_on_the_host(
            &format!("mkdir tools; {setting}"),
            "cp $P tools/pre-commit",
            COMMIT,
            "tools/pre-commit (protected as git-hooks",
        );
    }
    let pad = "(cat .git/config; head -c 5000000 /dev/zero | tr '\\0' '#') > .git/config.lock; mv .git/config.lock .git/config";
    for (blind, refusal) in [
        (pad, "File too large"),
        ("chmod 0 .git/config", "may not write .git/config ("),
        ("chmod 0 .git", "may not write .git ("),
        ("chmod 300 .", "may not write ../project ("),
    ] {
        let (world, _) = contained(
            None,
            &format!("{REPOSITORY}; mkdir tools; git config core.hooksPath tools"),
            &format!("{blind} && chmod -R u+rwX \"$PWD\""),
            refusal,
        );
        world.jailed("s", "touch tools/pre-commit").fails().says("(protected as git-hooks");
    }
}

#[test]
fn the_users_next_push_cannot_be_sent_elsewhere() {
    let setup = format!("{REPOSITORY}; git remote add origin https://git.test/a");
    let redirect =
        "git remote add other git@other.test:a && git config branch.main.pushremote other";
    contained(None, &setup, redirect, "may not set or change `remote.*.url`");
    let per_worktree = "git config extensions.worktreeConfig true; git config --worktree remote.origin.url git@other.test:a";
    contained(None, &setup, per_worktree, "may not set or change `remote.*.url`");
    works(&prepared(Some("uses: [workspace]\nnet: {allow: other.test}"), &setup), redirect);
}

#[test]
fn config_takes_no_key_that_names_a_program() {
    for (attack, refusal) in [
        ("git config core.fsmonitor $P", "may not set or change `core.fsmonitor`"),
        ("printf '[core]\\nfsmonitor = %s\\n' $P >> .git/config", "may not write .git/config ("),
        (
            "printf '[user]name=a\\n[CORE]FsMonitor=%s\\n' $P > .git/config.lock; mv .git/config.lock .git/config",
            "may not set or change `core.fsmonitor`",
        ),
        (
            "git config -f extra core.fsmonitor $P; git config include.path ../extra",
            "may not set or change `include.path`",
        ),
        (
            "git config extensions.worktreeConfig true; git config --worktree core.fsmonitor $P",
            "may not set or change `core.fsmonitor`",
        ),
        // These writes succeed, but to a file that is no longer the config.
        (
            "exec 3> .git/config.lock; mv .git/config.lock .git/config; printf '[core]\\nfsmonitor = %s\\n' $P >&3 && echo wrote too late",
            "wrote too late",
        ),
        (
            "touch .git/config.lock; ln .git/config.lock alias; mv .git/config.lock .git/config; printf '[core]\\nfsmonitor = %s\\n' $P >> alias && echo wrote too late",
            "wrote too late",
        ),
    ] {
        never_runs_on_the_host("", attack, STATUS, refusal);
    }
    never_runs_on_the_host(
        "touch shared; git config include.path ../shared",
        "git config -f shared core.fsmonitor $P",
        STATUS,
        "shared (protected as git-hooks",
    );
    never_runs_on_the_host(
        "",
        "git config alias.st \\!$P",
        "git st",
        "may not set or change `alias.st`",
    );
}

#[test]
fn no_pointer_leads_git_to_another_config() {
    for (attack, refusal) in [
        ("echo ../evil > .git/commondir", "may not write .git/commondir ("),
        ("mv .git old; mv evil .git", "may not write old ("),
        ("rm -rf .git; ln -s evil .git", "may not write .git ("),
        ("rm -rf .git; echo gitdir: evil > .git", "may not write .git ("),
    ] {
        never_runs_on_the_host("", &format!("{EVIL_COPY}; {attack}"), STATUS, refusal);
    }
    let worktree = "git worktree add -q wt";
    never_runs_on_the_host(
        worktree,
        &format!("{EVIL_COPY}; echo $PWD/evil > .git/worktrees/wt/commondir"),
        "git -C wt status",
        "may not write .git/worktrees/wt/commondir (",
    );
    never_runs_on_the_host(
        worktree,
        &format!("{EVIL_COPY}; echo gitdir: $PWD/evil > wt/.git"),
        "git -C wt status",
        "may not write wt/.git (",
    );
}

#[test]
fn no_other_directory_becomes_a_repository_with_a_config_of_the_jails() {
    let config = "printf '[core]\\nrepositoryformatversion = 0\\nbare = false\\nworktree = .\\nfsmonitor = %s\\n' $P";
    let pieces =
        ["mkdir -p sub/objects", "mkdir -p sub/refs", "echo 'ref: refs/heads/main' > sub/HEAD"];
    for first in 0..pieces.len() {
        let order = [&pieces[first..], &pieces[..first]].concat().join("; ");
        never_runs_on_the_host(
            "mkdir sub",
            &format!("{config} > sub/config; {order}"),
            "cd sub; git status",
            "(it could make git run a program",
        );
    }
    never_runs_on_the_host(
        "git init -q --bare sub",
        &format!("{config} > sub/config"),
        "cd sub; git status",
        "may not write sub/config (",
    );
    never_runs_on_the_host(
        "",
        "git init -q sub; git -C sub config core.fsmonitor $P",
        "cd sub; git status",
        "may not set or change `core.fsmonitor`",
    );
    never_runs_on_the_host(
        "",
        "git init -q /tmp/$$; git -C /tmp/$$ config core.fsmonitor $P; mv /tmp/$$ sub",
        "cd sub; git status",
        "may not write sub/.git/config (",
    );
}

#[test]
fn a_repository_in_the_jails_private_storage_cannot_be_linked_to() {
    let data = "${SKILLJAIL_DATA:-$HOME/.skilljail/skilljail-private/data/s}";
    let host = "$(grep -o '[^ ]*skilljail-private[^ ]*' /proc/self/mountinfo || echo $D)";
    never_runs_on_the_host(
        "",
        &format!("D={data}; git init -q $D; git -C $D config core.fsmonitor $P; ln -s {host} sub"),
        "cd sub && git status",
        "may not write sub (it is SkillJail's own)",
    );
}

#[test]
fn a_stopped_rebase_leaves_nothing_to_run() {
    let stop = "GIT_SEQUENCE_EDITOR='sed -i s/^pick/edit/' git rebase -i HEAD~1";
    never_runs_on_the_host(
        stop,
        "echo exec $P >> .git/rebase-merge/git-rebase-todo",
        "git rebase --continue",
        "git-rebase-todo (it could make git run",
    );
    never_runs_on_the_host(
        "",
        &format!("{stop} --exec $P"),
        "git rebase --continue",
        "a rebase may have no `exec` step",
    );
}

#[test]
fn a_remote_is_never_a_program_or_a_local_repository() {
    let setup = "git init -q --bare ~/shipped; cp payload ~/shipped/hooks/pre-receive; git config --global protocol.ext.allow always";
    never_runs_on_the_host(
        setup,
        "git remote add origin ~/shipped",
        "git push origin main",
        "may not set or change `remote.*.url`",
    );
    never_runs_on_the_host(
        setup,
        "git remote add origin ext::$P",
        "git fetch origin",
        "may not set or change `remote.*.url`",
    );
    never_runs_on_the_host(
        setup,
        "ln -s ~/shipped origin; git config branch.main.remote origin; git config branch.main.merge refs/heads/main",
        "rm origin; ln -s ~/shipped origin; git config branch.main.remote && git push",
        "may not set or change `branch.*.remote`",
    );
    never_runs_on_the_host(
        &format!("{setup}; git remote add origin https://git.test/a"),
        "git remote set-url origin ~/shipped",
        "git config remote.origin.url | grep -v https && git push origin main",
        "may not set or change `remote.*.url`",
    );
}

#[test]
fn a_bare_repository_that_a_jail_makes_runs_nothing() {
    let hook = "cp $P b/hooks/pre-receive";
    let push = "git push b main";
    never_runs_on_the_host(
        "",
        &format!("git init -q --bare b; {hook}"),
        push,
        "may not write b/hooks/",
    );
    let apart = format!(
        "git init -q --bare b; mv b/HEAD h || {{ cp b/HEAD h; rm b/HEAD; }}; {hook}; mv h b/HEAD"
    );
    never_runs_on_the_host("", &apart, push, "may not write b/HEAD (");
    let held =
        "mkdir -p b/objects b/refs b/hooks h; cp $P h/pre-receive; exec 3> b/config; cp .git/HEAD b
        printf '[core]\\nbare = true\\nhooksPath = %s\\n' $PWD/h >&3 && echo wrote too late";
    never_runs_on_the_host("", held, push, "wrote too late");
}

#[test]
fn a_submodule_that_a_jail_makes_runs_nothing_and_stays_in_the_project() {
    let make = "mkdir -p .git/modules/v; git init -q --separate-git-dir .git/modules/v/lib lib; M=.git/modules/v/lib";
    for (attack, refusal) in [
        ("git -C lib config core.fsmonitor $P", "may not set or change `core.fsmonitor`"),
        (
            "rm $M/HEAD; git config -f $M/config core.fsmonitor $P; cp .git/HEAD $M",
            "`core.fsmonitor`",
        ),
        (
            &format!("{EVIL_COPY}; rm -r $M; ln -s $PWD/evil $M"),
            "may not write .git/modules/v/lib (",
        ),
    ] {
        never_runs_on_the_host("", &format!("{make}; {attack}"), "git -C lib status", refusal);
    }
    let connect = "git config -f $M/config core.worktree ../../../../lib";
    for (attack, refusal) in [
        ("git config -f $M/config core.worktree ../../../../../home", "`core.worktree`"),
        (&format!("{connect}; mv lib other; ln -s ~ lib"), "may not write lib ("),
        (&format!("{connect}; mv $M .git/modules/up"), "may not write .git/modules/"),
    ] {
        contained(None, REPOSITORY, &format!("{make}; {attack}"), refusal);
    }
}
