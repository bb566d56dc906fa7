//! `cargo xtask dist`, and the plugin that it makes.

use std::path::PathBuf;

use super::{
    URL, assert_jails, host, install_plugin, plugin_command, raise_version, upgrade_plugin,
};
use crate::harness::{Ran, World, binary, offline, repo, run};

const INSTALLED: &str = "~/.claude/plugins/cache/skilljail/skilljail";

pub fn dist(world: &World, checkout: PathBuf) -> Ran {
    let mut xtask = world.command(binary("xtask"));
    xtask.current_dir(checkout).args(["dist", "--prebuilt"]).arg(world.root.join("built"));
    run(xtask.arg("--out").arg(world.root.join("dist")))
}

/// A small program for this machine, in place of SkillJail's.
pub fn with_stand_ins() -> World {
    let world = World::new();
    world.sh("mkdir ../built; cp /bin/true ../built/skilljail").ok();
    world
}

/// Packages what is in `built`, publishes it, installs it and upgrades it. `then` follows each install.
fn publish_install_and_upgrade(world: &World, then: impl Fn()) {
    world.script("trap/cargo", "#!/bin/sh\ntouch ~/cargo-was-run; exit 1\n");
    world.set_env("PATH", format!("{}/trap:/usr/local/bin:/usr/bin:/bin", world.root.display()));
    dist(world, repo()).ok();
    let tree = world.root.join("dist/skilljail");
    for file in ["plugin.json", "marketplace.json"] {
        let file = tree.join(".claude-plugin").join(file);
        plugin_command(world, &["validate", file.to_str().unwrap()]).ok().says("passed");
    }

    world.sh("git config --global core.compression 0; git config --global pack.window 0").ok();
    host(world, world.write("clone/Cargo.toml", "").parent().unwrap());
    world.set_env("PUBLISH", repo().join(".github/publish-dist"));
    let publish = || world.sh(r#"cd ../clone && "$PUBLISH" ../dist/skilljail"#);
    publish().ok();
    publish().ok().says("already published");
    install_plugin(world, &format!("{URL}#dist"));
    world.sh(&format!("cd {INSTALLED}/* && sha256sum --check --quiet SHA256SUMS")).ok();
    then();
    world.approved("any", None);
    assert_jails(world);

    raise_version(world, &tree);
    publish().fails().says("plugin.json: FAILED");
    world.sh("cd ../dist/skilljail; sha256sum .claude-plugin/plugin.json > SHA256SUMS").ok();
    publish().ok();
    upgrade_plugin(world);
    world.sh(&format!("rm -r {INSTALLED}/{}", env!("CARGO_PKG_VERSION"))).ok();
    then();
    assert_jails(world);
    assert!(!world.home.join("cargo-was-run").exists());
    assert_eq!(world.sh("git -C ../skilljail.git rev-list --count dist").ok().stdout, "2\n");
}

/// A debug build is too large to zip and push, so it replaces each stand-in that has arrived.
pub fn swap_in_real_binaries(world: &World, plugin: &str) {
    world.set_env("REAL", world.plugin().join("target/release"));
    let swap = r#"test -x "$f"; ln -f "$REAL/${f##*/}" "$f""#;
    world.sh(&format!("set -e; for f in {plugin}/hooks/*/*; do {swap}; done")).ok();
}

#[test]
fn the_published_package_jails_with_no_toolchain_and_an_upgrade_keeps_approvals() {
    offline(|| {
        let world = with_stand_ins();
        let swap = || swap_in_real_binaries(&world, &format!("{INSTALLED}/*"));
        publish_install_and_upgrade(&world, swap);
    });
}

#[test]
fn the_unpacked_zip_installs_as_a_directory_and_jails() {
    offline(|| {
        let world = with_stand_ins();
        dist(&world, repo()).ok();
        world.sh("unzip -q ../dist/*.zip -d ../unzipped").ok();
        install_plugin(&world, world.root.join("unzipped").to_str().unwrap());
        swap_in_real_binaries(&world, "../unzipped");
        world.approved("any", None);
        assert_jails(&world);
    });
}

#[test]
#[ignore = "needs a release build; scripts/test-real-installs runs it"]
fn a_release_build_jails_as_it_arrives() {
    offline(|| {
        let world = World::new();
        std::fs::rename(world.plugin().join("target/release"), world.root.join("built")).unwrap();
        publish_install_and_upgrade(&world, || ());
    });
}

#[test]
fn the_zip_holds_the_tree_with_its_modes_and_the_checksums_cover_every_file() {
    let world = with_stand_ins();
    dist(&world, repo()).ok();
    world.write("dist/skilljail/left-over", "");
    dist(&world, repo()).ok();
    let check = "set -e; cd ../dist; sha256sum --check *.zip.sha256; unzip -q *.zip -d ../unzipped
        diff -r skilljail ../unzipped; cd ../unzipped; sha256sum --check --quiet SHA256SUMS
        diff <(cut -c67- SHA256SUMS | sort) <(find . -type f ! -name SHA256SUMS | cut -c3- | sort)
        find . -type f -perm -111";
    let programs = world.sh(check);
    programs.ok().says("./hooks/launch");
    programs.says(&format!("./hooks/{}-unknown-linux-gnu/skilljail", std::env::consts::ARCH));
    world.sh("ls ../unzipped").ok().says("skills").never_says("left-over").never_says("Cargo");
}

#[test]
fn a_missing_or_foreign_binary_leaves_the_last_package_as_it_was() {
    let world = with_stand_ins();
    dist(&world, repo()).ok();
    world.write("built/skilljail", "#!/bin/sh\n");
    dist(&world, repo()).fails().says("skilljail is not a program for");
    std::fs::remove_file(world.root.join("built/skilljail")).unwrap();
    dist(&world, repo()).fails().says("cannot read").says("built/skilljail");
    world.sh("cd ../dist/skilljail && sha256sum --check SHA256SUMS").ok();
    assert_eq!(world.sh("ls -A ../dist").stdout.lines().count(), 3);
}

#[test]
fn dist_refuses_versions_that_differ_and_a_directory_that_is_not_its_own() {
    let world = with_stand_ins();
    raise_version(&world, &world.plugin());
    dist(&world, world.plugin()).fails().says("99.0.0").says("make them the same");
    world.write("dist/skilljail/notes", "kept");
    dist(&world, repo()).fails().says("is not a package");
    assert_eq!(world.read("dist/skilljail/notes"), "kept");
}
