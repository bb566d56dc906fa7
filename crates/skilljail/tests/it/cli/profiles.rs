//! `compile` for Seatbelt and AppArmor, whose profiles a test machine cannot load.

use crate::harness::World;

#[test]
fn a_seatbelt_profile_is_compiled_on_any_system() {
    let world = World::new();
    world.skill("s", Some("uses: [workspace, macos-tls]"));
    let project = format!("(subpath \"{}\")", world.project.display());
    let compiled = world.skilljail(&["compile", "s", "--backend", "seatbelt"]);
    compiled.ok().says("(deny default").says(&project).says("com.apple.trustd.agent");
    let reach = &super::json(&world, &["check", "s"])["risk"]["reach"];
    assert!(reach.to_string().contains("macos-tls"), "{reach}");
}

#[test]
fn an_apparmor_profile_keeps_its_name_and_is_accepted_by_the_parser() {
    let world = World::new();
    world.skill("s", Some("uses: [workspace]"));
    let compile =
        || world.skilljail(&["compile", "s", "--backend", "apparmor"]).ok().stdout.clone();
    assert_eq!(compile(), compile());
    world.write("project/profile", &compile());
    let parse = "/usr/sbin/apparmor_parser --skip-kernel-load --skip-cache";
    world.sh(&format!("{parse} profile && {parse} --names profile")).ok().says("skilljail-");
    world.skilljail(&["compile", "s", "--backend", "selinux"]).exits(2);
}
