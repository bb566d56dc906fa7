//! The profiles, checked by Debian's `apparmor_parser`. None is ever loaded.

use std::fs;
use std::process::Command;

use skilljail_core::backend::Backend;

use super::{listed_in, name, profile_for, request_on_exec, userns_profile};
use crate::fixture::Home;

const WORKSPACE: &str = "uses: [workspace]";
const HOSTILE_NAME: &str = "a \"b\" ** [c] {d,e} @{HOME} #\\é,\n/** rwx,";

/// Each rule as the regular expression that the parser makes of it.
fn parsed(home: &Home, profile: &str) -> String {
    let mut parser = Command::new("/usr/sbin/apparmor_parser");
    parser.args(["--skip-kernel-load", "--skip-cache", "--dump=rule-exprs"]);
    let output = parser.arg(home.write("profile", profile)).output().expect("install `apparmor`");
    let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
    assert!(output.status.success(), "{stderr}\n{profile}");
    stderr
}

#[test]
fn the_parser_accepts_narrow_and_wide_policies() {
    let home = Home::new();
    let wide = "{uses: [workspace, npm], declare: {class: cloud-creds, why: gh}, fs: {read: [/, ~/.config/gh], write: [~/new/out], deny: [~/diary]}}";
    for manifest in ["{}", "exec: {allow: [cat]}", WORKSPACE, wide] {
        let plan = home.plan(manifest, Backend::Native);
        let profile = profile_for(&plan, &home.host());
        parsed(&home, &profile);
        assert!(profile.contains(&format!("\nprofile {} ", name(&plan.files))));
        let denies = |path| profile.contains(&format!("deny \"{}/{path}{{", home.path.display()));
        assert_eq!([denies(".ssh"), denies("diary")], [manifest == wide; 2]);
        assert!(!denies(".config/gh") && !denies(".claude"));
    }
}

#[test]
fn special_characters_in_a_path_cannot_inject_a_rule() {
    let rules_for = |project| {
        let home = Home::with_project(project);
        parsed(
            &home,
            &profile_for(&home.plan("fs: {write: [$WORKSPACE]}", Backend::Native), &home.host()),
        )
    };
    let (plain, odd) = (rules_for("project"), rules_for(HOSTILE_NAME));
    assert_eq!(odd.matches("aare: ").count(), plain.matches("aare: ").count());
    assert!(odd.contains(r#"/a "b" \*\* \[c\] \{d,e\} @\{HOME\} #\\é,"#), "{odd}");
}

#[test]
fn the_name_follows_the_file_rules_and_not_the_session_or_the_backend() {
    let mut home = Home::new();
    let first = name(&home.plan(WORKSPACE, Backend::Native).files);
    let tool = home.write("tools/bin/tool", "");
    home.env.insert("PATH".into(), format!("{}:/usr/bin", tool.parent().unwrap().display()));
    assert_eq!(name(&home.plan(WORKSPACE, Backend::Landlock).files), first);
    assert_ne!(
        name(&home.plan("{uses: [workspace], fs: {read: [~/notes]}}", Backend::Native).files),
        first
    );
}

#[test]
fn a_profile_is_entered_only_when_it_is_loaded() {
    let home = Home::new();
    let files = home.plan(WORKSPACE, Backend::Native).files;
    let (kernel, attribute) = (home.path.join("profiles"), home.write("current", ""));
    let request = || {
        let loaded = listed_in(&kernel, &files);
        request_on_exec(&attribute, loaded.as_deref()).unwrap();
        fs::read_to_string(&attribute).unwrap()
    };
    assert_eq!(request(), "");
    fs::create_dir_all(kernel.join("skilljail-0123456789abcdef.4")).unwrap();
    assert_eq!(request(), "");
    fs::create_dir(kernel.join(format!("{}.5", name(&files)))).unwrap();
    assert_eq!(request(), format!("exec {}", name(&files)));
    assert!(request_on_exec(&kernel.join("missing"), Some("skilljail-x")).is_err());
}

#[test]
fn the_userns_profile_names_one_program() {
    let home = Home::new();
    let profile = userns_profile(&home.path.join(HOSTILE_NAME).join("skilljail"));
    assert!(profile.contains("flags=(unconfined) {\n  userns,\n}") && profile.lines().count() == 6);
    // Both of these are new in AppArmor 4, and Debian 12 has version 3.
    let is_new = std::path::Path::new("/etc/apparmor.d/abi/4.0").exists();
    parsed(
        &home,
        &if is_new { profile } else { profile.replace("4.0>", "3.0>").replace("userns,", "") },
    );
}
