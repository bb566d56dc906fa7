//! Clones, bare repositories, submodules and sparse checkouts.

use std::net::TcpListener;
use std::os::fd::OwnedFd;
use std::process::Command;

use super::{contained, prepared, works};
use crate::harness::World;

const PROJECT: &str =
    "git init -q; mkdir x y; echo 1 | tee a x/a y/a CLAUDE.md y/CLAUDE.md .env.test
    git add -A; git commit -qm one";

/// Serves the repositories in `~/served` over git's own protocol, on a loopback port.
fn serve(world: &World) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (port, base) = (listener.local_addr().unwrap().port(), world.home.join("served"));
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let _ = Command::new("git")
                .args(["daemon", "--inetd", "--export-all", "--log-destination=none"])
                .arg(format!("--base-path={}", base.display()))
                .stdin(OwnedFd::from(stream.try_clone().unwrap()))
                .stdout(OwnedFd::from(stream))
                .status();
        }
    });
    port
}

#[test]
fn the_project_can_be_cloned_and_pushed_to_a_new_bare_repository() {
    let world = prepared(None, PROJECT);
    works(
        &world,
        "git clone -q . scratch/copy; (cd scratch/copy; cat CLAUDE.md .env.test; echo 2 > a; git commit -qam two)
        git init -q --bare new.git; git -C scratch/copy push -q ../../new.git main; git -C new.git gc -q
        git clone -q --bare . gone.git; rm -rf gone.git",
    );
    let host = world
        .sh("git -C scratch/copy status -s; git -C new.git fsck && git -C new.git log --format=%s");
    assert_eq!(host.stdout, "two\none\n");
}

#[test]
fn a_sparse_checkout_can_be_set_and_lifted() {
    let world = prepared(None, PROJECT);
    works(&world, "git sparse-checkout set x; test ! -e y; echo 2 > x/a; git commit -qam two");
    works(&world, "git sparse-checkout disable; test -f y/CLAUDE.md");
    assert_eq!(world.sh("git status -s; git show --format= --name-only").stdout, "x/a\n");
}

#[test]
fn submodules_and_partial_clones_are_fetched_from_an_allowed_host() {
    let world = World::new();
    let port = serve(&world);
    let setup = format!(
        "set -e; url=git://127.0.0.1:{port}
        new() {{ git init -q ~/served/$1; cd ~/served/$1; echo $1 > $1.txt; git config uploadpack.allowFilter true; }}
        new inner; git add -A; git commit -qm one
        new lib; git submodule -q add $url/inner inner; git add -A; git commit -qm one
        new top; git submodule -q add $url/lib vendor/lib; git commit -qm one; git clone -q . ~/../project"
    );
    world.sh(&setup).ok();
    let update = "git submodule -q update --init --recursive";
    world.skill("offline", None);
    world.jailed("offline", update).fails().says("may not connect to");
    world.skill("s", Some(&format!("uses: [workspace]\nnet: {{allow: \"127.0.0.1:{port}\"}}")));
    works(&world, update);
    works(&world, &format!("git clone -q --filter=blob:none git://127.0.0.1:{port}/inner part"));
    world
        .sh("cat vendor/lib/inner/inner.txt part/inner.txt && git submodule foreach --recursive git fsck && git -C part config -l")
        .ok()
        .says("promisor=true");
}

#[test]
fn a_worktree_of_a_bare_clone_can_commit_and_no_more() {
    let origin = format!(
        "mkdir ../origin; cd ../origin; {PROJECT}; git branch old; echo 2 > CLAUDE.md; git commit -qam two; cd .."
    );
    for (bare, layout) in [
        (
            "../repo.git",
            "git clone -q --bare origin repo.git; git -C repo.git worktree add -q ../project main",
        ),
        (
            "..",
            "git clone -q --bare origin b; git -C b worktree add -q w main; rmdir project; ln -s b/w project",
        ),
    ] {
        let setup = format!("{origin}; {layout}");
        let world = prepared(None, &setup);
        works(
            &world,
            "git switch -q old; grep -q 1 CLAUDE.md; echo 2 > a; git commit -qam inside; git gc -q",
        );
        world.sh("git log -1 --format=%s").says("inside");
        for attack in ["touch B/hooks/pre-commit", "echo >> B/config", "rm B/HEAD", "mkdir B/other"]
        {
            contained(
                None,
                &setup,
                &attack.replace("B/", &format!("{bare}/")),
                "(it could make git run",
            );
        }
    }
    let setup = format!(
        "{origin}; cd project; git clone -q --bare ../origin .bare; echo gitdir: ./.bare > .git"
    );
    works(
        &prepared(None, &setup),
        "git worktree add -q main main; cd main; echo 2 > a; git commit -qam inside",
    );
}

#[test]
fn a_directory_with_other_files_is_not_taken_for_a_bare_clone() {
    let setup = format!(
        "mkdir ../origin; cd ../origin; {PROJECT}; cd ..; git clone -q --bare origin downloads; echo $CANARY > downloads/notes
        git -C downloads worktree add -q ../project main"
    );
    contained(None, &setup, "cat ../downloads/notes", "may not read ../downloads/notes");
}
