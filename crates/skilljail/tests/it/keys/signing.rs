//! `git-sign` signs git objects, and nothing else, with the program and key that the user has named.

use super::{Agent, BACKENDS, GpgKey, follow_advice, world_on};
use crate::harness::World;
use crate::jail::works;

const COMMIT: &str = "git commit -q --allow-empty -m two";
const SSH_FORMAT: &str =
    "set -e; g='git config --global'; $g commit.gpgsign true; $g gpg.format ssh
    echo \"test@example.com $(cat ~/.ssh/sign.pub)\" > ~/.ssh/allowed_signers
    $g gpg.ssh.allowedSignersFile '~/.ssh/allowed_signers'";

fn grant(world: &World) {
    world.skilljail(&["grant", "s", "use", "git-sign", "--yes"]).ok();
}

#[test]
fn the_advice_leads_to_gpg_signatures_on_commits_tags_merges_and_rebases() {
    for backend in BACKENDS {
        let world = world_on(backend);
        let _key = GpgKey::new(&world);
        assert_eq!(follow_advice(&world, world.jailed("s", COMMIT).fails()), ["use git-sign"]);
        works(
            &world,
            "git branch topic; echo 2 > a; git commit -qam two; git switch -q topic; echo 1 > b; git add b
            git commit -qm three; git rebase -q main; git switch -q main; git merge -q --no-ff -m four topic
            git tag -sm release v1",
        );
        world.sh("git verify-tag v1 && git verify-commit HEAD HEAD^1 HEAD^2").ok().says("Test <");
        world.skilljail(&["audit"]).says("gpg, to sign a commit of tree").says("to sign a tag of");
        world.jailed("s", "git verify-commit HEAD").fails().says("may not check a gpg signature");
    }
}

#[test]
fn an_ssh_key_signs_from_its_file_or_from_the_agent_and_is_verified_in_the_jail() {
    for backend in BACKENDS {
        let world = world_on(backend);
        let _agent = Agent::holding(&world, "sign");
        world.sh(SSH_FORMAT).ok();
        grant(&world);
        for setup in [
            "key='~/.ssh/sign'",
            "key=~/.ssh/sign.pub; mv ~/.ssh/sign ~/.ssh/away",
            "key=\"key::$(cat ~/.ssh/sign.pub)\"",
        ] {
            world.sh(&format!("{setup}; git config --global user.signingKey \"$key\"")).ok();
            works(&world, &format!("{COMMIT}; git verify-commit HEAD"))
                .says("Good \"git\" signature");
            world.sh("git verify-commit HEAD").ok();
        }
        let read = "cat ~/.ssh/away";
        world.sh(read).says("PRIVATE KEY");
        world.jailed("s", read).fails().never_says("PRIVATE KEY").never_says("grant s read");
    }
}

#[test]
fn no_other_payload_key_or_namespace_is_signed_and_the_key_stays_unread() {
    let world = world_on("native");
    let _key = GpgKey::new(&world);
    grant(&world);
    let sign = "$(git config gpg.openpgp.program || echo gpg) --status-fd=2 -bsau 'Test <test@example.com>'";
    works(&world, &format!("git cat-file commit HEAD | {sign}")).says("BEGIN PGP");
    for (script, refusal) in [
        (format!("echo I owe you | {sign}"), "signs only a git commit or tag"),
        (format!("(git cat-file commit HEAD; seq 200000) | {sign}"), "of at most 1 MiB"),
        (format!("{COMMIT} -Sother@example.com"), "does not name that key"),
        ("cat ~/.gnupg/test/private-keys-v1.d/* ~/.gnupg/test/pubring.kbx".into(), "stays unread"),
    ] {
        world.sh(&script).ok();
        world
            .jailed("s", &script)
            .fails()
            .says(refusal)
            .never_says("BEGIN PGP")
            .never_says("s read");
    }

    let _agent = Agent::holding(&world, "sign");
    world.sh(&format!("{SSH_FORMAT}; $g user.signingKey ~/.ssh/sign.pub")).ok();
    let script = "git cat-file commit HEAD > c; rm -f c.sig
        $(git config gpg.ssh.program || echo ssh-keygen) -Y sign -n file -f ~/.ssh/sign.pub c";
    world.sh(script).ok();
    world.jailed("s", script).fails();
    assert!(!world.project.join("c.sig").exists());
}

#[test]
fn nothing_that_a_jail_can_write_chooses_the_signing_program() {
    let world = world_on("native");
    let _key = GpgKey::new(&world);
    grant(&world);
    let marker = world.root.join("ran");
    let planted = format!("#!/bin/sh\ntouch {}\nexec /usr/bin/gpg \"$@\"\n", marker.display());
    let planted = world.script("project/bin/gpg", &planted);
    world.write("project/more", &format!("[gpg]\nprogram = {}\n", planted.display()));
    let has_run = || std::fs::remove_file(&marker).is_ok();

    world.set_env("PATH", format!("{}/bin:/usr/bin:/bin", world.project.display()));
    for setup in ["true", "git config --global include.path $PWD/more"] {
        world.sh(&format!("{setup}; {COMMIT}")).ok();
        assert!(has_run());
        world.jailed("s", COMMIT).ok();
        assert!(!has_run(), "{setup}");
    }
    world.sh("git config --global gpg.openpgp.program $PWD/bin/gpg").ok();
    world.jailed("s", COMMIT).fails().says("is where a skill could change it");
    assert!(!has_run());

    world.sh("cp bin/gpg ~/my-gpg; git config --global gpg.openpgp.program ~/my-gpg").ok();
    world.jailed("s", COMMIT).ok();
    assert!(has_run());
}

#[test]
fn a_jail_can_turn_signing_on_in_the_repository_but_not_off() {
    let world = world_on("native");
    world.jailed("s", "git config tag.gpgSign false").fails().says("`tag.gpgsign`");
    works(&world, "git config commit.gpgSign true");
    for change in ["commit.gpgSign false", "--add commit.gpgSign 0", "--unset commit.gpgSign"] {
        world.jailed("s", &format!("git config {change}")).fails().says("`commit.gpgsign`");
    }
    works(&world, "git config pull.rebase true");
    assert_eq!(world.sh("git config --get-regexp gpgsign").stdout, "commit.gpgsign true\n");
}
