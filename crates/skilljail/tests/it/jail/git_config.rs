//! The jail's git has the user's config less its credentials, and keeps each safeguard or fails.

use super::git::REPOSITORY;
use super::{contained, prepared, works};
use crate::harness::{CANARY, World};

const ONLY_GIT: &str =
    "uses: [coreutils]\nexec: {allow: git, shell: true}\nfs: {write: $WORKSPACE}";
const SCANNER: &str = r"printf '#!/bin/sh\n! git diff --cached | grep MADE-UP\n'";

fn repository(setup: &str) -> World {
    prepared(None, &format!("{REPOSITORY}\n{setup}"))
}

#[test]
fn settings_come_from_the_system_the_user_and_the_includes_whose_condition_holds() {
    let world = repository(
        "git config -f ~/system a.system 1; git config --global alias.last 'log -1 --format=\"%s\\t\"'
        for name in plain branch here elsewhere; do git config -f ~/$name a.$name $name; done
        git config --global include.path plain
        git config --global includeIf.onbranch:topic.path branch
        git config --global includeIf.gitdir:$PWD/.path here; git config --global includeIf.gitdir:~/other/.path elsewhere
        git config -f ~/.more a.local 1; git config include.path ~/.more
        mkdir -p ~/.config/git; echo 'a mark' > ~/.config/git/attributes
        echo '*.log' > ~/ignored; git config --global core.excludesFile '~/ignored'",
    );
    world.set_env("GIT_CONFIG_SYSTEM", world.home.join("system"));
    let script =
        "git last; git config --get-regexp '^a\\.'; git switch -qC topic; git config a.branch
        git switch -q main; git check-attr mark a; git check-ignore x.log";
    let outside = world.sh(script);
    outside.ok().says("a.here").says("a.local").says("mark: set");
    assert_eq!(works(&world, script).stdout, outside.stdout);
    works(&world, "cat $GIT_CONFIG_GLOBAL*").never_says("elsewhere");
}

#[test]
fn settings_in_the_environment_come_along_less_credentials() {
    let world = repository("");
    let header = format!("Authorization: Bearer {CANARY}");
    for (index, (key, value)) in
        [("a.B.c", "one"), ("http.extraHeader", &header)].iter().enumerate()
    {
        world.set_env(&format!("GIT_CONFIG_KEY_{index}"), key);
        world.set_env(&format!("GIT_CONFIG_VALUE_{index}"), value);
    }
    world.set_env("GIT_CONFIG_COUNT", "2");
    world.sh("git config -l").says("a.B.c=one").says(CANARY);
    works(&world, "git config -l; env").says("a.B.c=one").never_says(CANARY);
}

#[test]
fn no_credential_in_the_users_config_enters_the_jail() {
    let world = repository(
        "g='git config --global'; $g credential.helper \"!echo password=$CANARY\"; $g sendemail.smtpPass $CANARY
        $g http.https://a.test.extraHeader \"X: $CANARY\"; $g url.https://me:$CANARY@a.test/.insteadOf a:
        $g alias.up \"!true --token $CANARY\"; $g filter.x.clean \"KEY_PASS=$CANARY cat\"; echo '*.x filter=x' > .gitattributes
        git config -f ~/more tool.apiKey $CANARY; $g includeIf.onbranch:main.path more
        $g commit.template ~/.aws/credentials; ln -s ~/notes ignored; echo $CANARY > ~/notes; $g core.excludesFile $PWD/ignored",
    );
    world.sh("git config -l; git up; echo > f.x; git hash-object f.x").ok().says(CANARY);
    works(&world, "git config -l; cat $GIT_CONFIG_GLOBAL*; git ls-remote --get-url a:b")
        .says("https://a.test/b")
        .never_says(CANARY);
    for script in ["git up", "git hash-object f.x"] {
        world.jailed("s", script).fails().says("skilljail: s may not run a command from your git");
    }
}

#[test]
fn hooks_run_in_the_jail_wherever_they_are_and_cannot_be_changed() {
    let global = "git config --global core.hooksPath";
    for (manifest, dir, install) in [
        (None, "~/.githooks", format!("{global} '~/.githooks'")),
        (None, "~/dotfiles", format!("echo $CANARY > ~/dotfiles/notes; {global} ~/dotfiles")),
        (None, "~/dotfiles", "ln -s ~/dotfiles/pre-commit .git/hooks".into()),
        (Some(ONLY_GIT), ".git/hooks", "true".into()),
    ] {
        let hook = format!("{dir}/pre-commit");
        let setup =
            format!("{REPOSITORY}; mkdir -p {dir}; {SCANNER} > {hook}; chmod +x {hook}; {install}");
        let world = prepared(manifest, &setup);
        works(&world, "echo 2 > a; git commit -qam two");
        world.jailed("s", "echo MADE-UP > a; git commit -qam three").fails().says("+MADE-UP");
        let attack = format!("cat ~/dotfiles/notes; echo true > {hook}");
        world.jailed("s", &attack).fails().never_says(CANARY);
        world.sh(&format!("cat {hook}; git log -1 --format=%s")).says("MADE-UP").says("two");
    }
}

#[test]
fn a_hook_whose_interpreter_is_not_allowed_stops_the_commit() {
    for line in ["/usr/bin/perl", "/usr/bin/env perl"] {
        let setup = format!(
            "{REPOSITORY}; echo '#!{line}' > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit"
        );
        contained(Some(ONLY_GIT), &setup, "git commit --allow-empty -m two", "grant s exec perl");
    }
}

#[test]
fn lfs_and_the_users_own_filter_store_what_they_do_outside() {
    let setup = format!(
        "{REPOSITORY}; git lfs install; git lfs track '*.bin'; echo '*.up filter=up' >> .gitattributes
        mkdir ~/tools; echo 'tr a-z A-Z' > ~/tools/up.sh; git config --global filter.up.clean 'sh ~/tools/up.sh'
        echo large > x.bin; echo quiet > x.up"
    );
    let world = prepared(None, &setup);
    works(&world, "git add -A; git commit -qm two; rm x.*; git checkout -q .; grep large x.bin");
    world.sh("git show HEAD:x.bin HEAD:x.up").says("size 6").says("QUIET");
    contained(Some(ONLY_GIT), &setup, "git add x.up", "may not read ~/tools/up.sh");
    contained(Some(ONLY_GIT), &setup, "git add x.bin", "git-lfs (it is not in exec.allow");
}

#[test]
fn a_commit_that_is_to_be_signed_fails_and_no_advice_asks_for_a_key() {
    let ssh = "ssh-keygen -qN '' -t ed25519 -f ~/.ssh/sign; git config --global gpg.format ssh
        git config --global user.signingKey ~/.ssh/sign.pub";
    let setup = |format| format!("{REPOSITORY}; git config --global commit.gpgsign true; {format}");
    let (commit, refusal) = ("git commit --allow-empty -m two", "that needs the git-sign preset");
    let (_, with_ssh) = contained(None, &setup(ssh), commit, refusal);
    let world = prepared(None, &setup("mkdir ~/.gnupg"));
    for ran in [with_ssh, world.jailed("s", commit)] {
        ran.fails()
            .says("skilljail: s may not have git make")
            .says("grant s use git-sign")
            .never_says("s read");
    }
    assert_eq!(world.sh("git log --format=%s").stdout, "one\n");
}
