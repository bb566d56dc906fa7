//! Undo leaves alone whatever the user changed after the skill did.

use super::*;

#[test]
fn what_the_user_has_changed_since_is_left_alone_and_named() {
    let script = "echo skill | tee a b c made; mv d moved; rm tool; mkdir new; touch new/skills";
    let (world, _) = damaged(VARIED, script);
    let user = "echo mine | tee a made moved tool new/mine
        touch -r b ../date; echo MINE! > b; touch -r ../date b";
    world.sh(user).ok();
    let ran = undo(&world);
    ran.ok().says("Left alone");
    let (put_back, left) = ran.stdout.split_once("Left alone").unwrap();
    for line in [
        "changed  a (",
        "changed  b (",
        "created  made (",
        "renamed  d -> moved (",
        "deleted  tool (",
        "created  new (",
    ] {
        assert!(left.contains(line), "{line}\n{ran}");
    }
    assert!(put_back.contains("changed  c\n"), "{ran}");
    let now = world.sh("cat a b c made moved tool new/*; ls d");
    assert_eq!(now.stdout, "mine\nMINE!\nc\nmine\nmine\nmine\nmine\n");
    assert_eq!(named(&world, &ran, "earlier version"), "a\n");
}

#[test]
fn an_edit_made_while_the_command_still_runs_is_the_users_too() {
    let world = prepared(None, "echo old | tee kept again open");
    let script = "exec 3> open; echo skill | tee kept again; touch ready
        until [ -e edited ]; do sleep 0.05; done; rm again; echo late >&3";
    std::thread::scope(|threads| {
        threads.spawn(|| works(&world, script));
        let noted =
            "until grep -qs 'left.*/ready' ~/.skilljail/undo/*/journal.jsonl; do sleep 0.05; done";
        world.sh(&format!("{noted}; echo mine | tee kept again; touch edited")).ok();
    });
    undo(&world)
        .ok()
        .says("changed  kept (it has been changed since")
        .says("again (back to your version");
    assert_eq!(world.sh("cat kept again open").stdout, "mine\nmine\nold\n");
}

#[test]
fn undo_never_writes_through_a_symlink() {
    let setup =
        "mkdir d e ../outside; echo old | tee d/file e/file f; echo outside > ../outside/file";
    let script =
        "rm -r d f; ln -s ../outside d; ln -s ../outside/file f; rm e/file; echo skill > e/made";
    let (world, _) = damaged(setup, script);
    // This path is a symlink where the journal recorded a directory.
    world.sh("mv e ../e; ln -s ../outside e; cp -p ../e/made ../outside; echo > d/probe; rm ../outside/probe").ok();
    let outside = picture(&world.root.join("outside"));
    undo(&world).ok().says("e/file (its folder has been moved or replaced");
    assert_eq!(picture(&world.root.join("outside")), outside);
    assert_eq!(world.sh("[ ! -L d -a ! -L f ] && cat d/file f").ok().stdout, "old\nold\n");
}

#[test]
fn a_commit_that_the_user_has_made_since_keeps_the_objects_that_it_rests_on() {
    for setup in ["git init -q; git commit -qm first --allow-empty", ""] {
        let (world, _) =
            damaged(setup, "git init -q; echo skill > file; git add file; git commit -qm skills");
        world.sh("git branch mine").ok();
        undo(&world).ok().says("its repository has been used since");
        assert!(!world.project.join("file").exists());
        world.sh("git fsck --full && git show mine:file").ok().says("skill");
    }
}
