//! Undo's backups: which files are copied, the size cap and the retention.

use super::*;

fn configure(world: &World, lines: &str) {
    world.write("home/.skilljail/config.toml", &format!("[undo]\n{lines}\n"));
}

fn journals(world: &World) -> usize {
    fs::read_dir(world.home.join(".skilljail/undo")).map_or(0, Iterator::count)
}

#[test]
fn only_content_that_would_be_lost_is_saved_and_a_deleted_file_is_not_copied() {
    let world = prepared(None, VARIED);
    let inode = world.project.join("b").metadata().unwrap().ino();
    works(
        &world,
        "echo 1 > a; echo 2 > a; rm b; mv c moved; mv src lib; chmod 600 d; echo 1 > new; echo 2 > new; rm new",
    );
    assert_eq!(copies(&world), ["a", "b"]);
    world.sh("stat -c '[%i]' ~/.skilljail/undo/*/copies/*").says(&format!("[{inode}]"));
}

#[test]
fn a_run_that_changes_nothing_stores_nothing_and_displaces_nothing() {
    let world = prepared(None, "echo old | tee a b");
    works(&world, "cat a; echo private > /tmp/file");
    assert!(!world.home.join(".skilljail/undo").exists());
    works(&world, "echo first > a");
    let before = damage(&world, "echo second > a");
    for idle in ["true", "touch lock; rm lock", "exec 3<> a", "mv b c; mv c b"] {
        works(&world, idle);
    }
    assert_eq!(journals(&world), 2);
    undo(&world).ok();
    undo(&world).ok().says("nothing to undo");
    assert_is_as(&world, &before);
}

#[test]
fn the_copies_are_out_of_the_jails_reach() {
    let world = prepared(Some("uses: [workspace]\nfs: {write: ['~']}"), "echo old > a");
    let attack = "echo ruined | tee ~/.skilljail/undo/*/copies/* /proc/*/fd/*/../copies/*";
    world
        .jailed("s", &format!("rm a; {attack}; rm -rf ~/.skilljail/undo"))
        .fails()
        .says("(it is SkillJail's own)");
    assert_eq!(copies(&world), ["old"]);
    world.sh("echo ruined | tee ~/.skilljail/undo/*/copies/*").ok();
    assert_eq!(copies(&world), ["ruined"]);
}

#[test]
fn what_is_over_the_cap_is_told_of_at_once_and_again_by_undo() {
    let world =
        prepared(None, "head -c 2M /dev/zero | tee big large > /dev/null; echo old > small");
    configure(&world, "max_mb = 1");
    let ran = world.jailed("s", "echo new | tee big small; rm large");
    ran.ok().says("skilljail: not saved").says("project/big").says("project/large").says("max_mb");
    undo(&world).exits(1).says("changed  big (it was not saved");
    assert_eq!(world.sh("cat big small").stdout, "new\nold\n");
}

#[test]
fn a_store_that_cannot_be_used_is_told_of_and_stops_no_command() {
    let world = prepared(None, "echo old > a");
    world.write("home/.skilljail/undo", "in the way");
    world.jailed("s", "echo new > a").ok().says("skilljail: not saved").says(".skilljail/undo");
    assert_eq!(world.read("project/a"), "new\n");
}

#[test]
fn journals_go_when_they_are_old_displaced_or_over_the_cap() {
    let world = prepared(None, "for name in x y; do head -c 600K /dev/zero > $name; done");
    (0..6).for_each(|round| _ = works(&world, &format!("touch {round}")));
    assert_eq!(journals(&world), 4);

    configure(&world, "max_mb = 1\nkeep_days = 2");
    ["rm x", "rm y"].into_iter().for_each(|script| _ = works(&world, script));
    assert_eq!(world.sh("cat ~/.skilljail/undo/*/copies/* | wc -c").stdout.trim(), "614400");

    world.sh("touch -d '3 days ago' ~/.skilljail/undo/*/journal.jsonl").ok();
    undo(&world).ok().says("nothing to undo");
    assert_eq!(journals(&world), 0);
}

#[test]
fn writes_are_logged_once_for_each_command_even_with_undo_off() {
    let world = prepared(None, "echo old > a");
    configure(&world, "enabled = false");
    works(
        &world,
        "echo 1 > a; echo 2 > a; mkdir d; mv a d/b; touch /tmp/private; rmdir d 2>/dev/null || true",
    );
    works(&world, "rm d/b");
    assert_eq!(logged_writes(&world).concat(), ["a", "d", "d/b", "d/b"]);
    assert_eq!(journals(&world), 0);
    undo(&world).ok().says("turned off");
}

#[test]
fn a_copy_that_is_missing_or_cut_short_costs_no_other_version() {
    for harm in ["rm", "truncate -s 2"] {
        let script = "echo new > a; mv b moved; echo more >> moved; touch made";
        let (world, _) = damaged("echo old | tee a b", script);
        world.sh(&format!("{harm} ~/.skilljail/undo/*/copies/*")).ok();
        world.skilljail(&["undo", "--skill", "s"]).says("Cannot be put back");
        undo(&world).exits(1).says("changed  a (its saved copy is");
        assert_eq!(world.sh("ls; cat a moved").stdout, "a\nmoved\nnew\nold\nmore\n");
    }
}
