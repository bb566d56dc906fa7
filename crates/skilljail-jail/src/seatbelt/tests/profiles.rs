//! Whole profiles: their text, and what they allow beyond files.

use std::path::Path;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use skilljail_core::backend::Backend;
use skilljail_core::policy::FileKind;

use super::evaluator::Sandbox;
use crate::fixture::Home;
use crate::seatbelt::{TRUSTD, profile, profile_for};

const UPDATE: &str = "SKILLJAIL_UPDATE_SNAPSHOTS";
const WORKSPACE: &str = "uses: [workspace]";

pub fn sandbox(home: &Home, manifest: &str) -> Sandbox {
    Sandbox::of(&home.plan(manifest, Backend::Seatbelt), false)
}

fn refusal(home: &Home, manifest: &str) -> String {
    profile_for(&home.plan(manifest, Backend::Seatbelt)).unwrap_err().to_string()
}

/// The profile without this machine's system directories, and with the home directory at a fixed
/// path.
fn portable_profile(manifest: &str) -> String {
    let home = Home::new();
    let plan = home.plan(manifest, Backend::Seatbelt);
    let scratch = plan.scratch.path("");
    let text = serde_json::to_string(&plan).unwrap();
    let text = text.replace(scratch.to_str().unwrap(), "/home-of-test/.skilljail/jail/");
    let mut plan: Value =
        serde_json::from_str(&text.replace(home.path.to_str().unwrap(), "/home-of-test")).unwrap();
    for list in [
        "/files/rules",
        "/files/guards",
        "/programs/runnable",
        "/programs/loadable",
        "/programs/barred",
    ] {
        let list = plan.pointer_mut(list).and_then(Value::as_array_mut).unwrap();
        list.retain(|item| item.to_string().contains("/home-of-test"));
    }
    profile::compile(&serde_json::from_value(plan).unwrap(), "/install/skilljail".as_ref(), 50000)
        .unwrap()
        .text
}

#[test]
fn profiles_match_their_snapshots() {
    let reach = "fs: {read: [$WORKSPACE, ~/.aws], write: [$WORKSPACE/out/*.csv], deny: [$WORKSPACE/**/*.key]}
net: {allow: [example.com, \"localhost:5432\"], listen: [5173]}
uses: [macos-tls]
declare: [{class: cloud-creds, why: it deploys}]";
    for (name, manifest) in [("workspace", WORKSPACE), ("reach", reach)] {
        let file =
            Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("src/seatbelt/tests/{name}.sb"));
        let profile = portable_profile(manifest);
        if std::env::var_os(UPDATE).is_some() {
            std::fs::write(&file, &profile).unwrap();
        }
        let is_same = std::fs::read_to_string(&file).unwrap() == profile;
        assert!(is_same, "{name}.sb differs: run this test with {UPDATE}=1, and review the change");
    }
}

#[test]
fn a_service_or_the_whole_loopback_is_open_only_under_its_preset() {
    let home = Home::new();
    for preset in skilljail_core::presets::names() {
        let sandbox = sandbox(&home, &format!("uses: [{preset}]"));
        assert_eq!(sandbox.allows("mach-lookup", TRUSTD), preset == "macos-tls", "{preset}");
        for closed in [
            "SecurityServer",
            "securityd.xpc",
            "secd",
            "coreservices.appleevents",
            "CoreServices.coreservicesd",
            "coreservices.launchservicesd",
        ] {
            assert!(
                !sandbox.allows("mach-lookup", format!("com.apple.{closed}")),
                "{preset}: {closed}"
            );
        }
        let rendezvous = "org.chromium.Chromium.MachPortRendezvousServer.7";
        assert_eq!(sandbox.allows("mach-register", rendezvous), preset == "browser");
        for (operation, side) in [("network-bind", "local"), ("network-outbound", "remote")] {
            let is_open = sandbox.allows(operation, format!("{side} tcp localhost:49999"));
            assert_eq!(is_open, preset == "macos-loopback", "{preset}");
        }
    }
}

#[test]
fn other_processes_and_the_hosts_devices_are_denied() {
    let sandbox = sandbox(&Home::new(), "{uses: [workspace], fs: {read: [/]}}");
    for (operation, open, closed) in [
        ("sysctl-read", "hw.optional.arm64", "kern.procargs2"),
        ("process-info-pidinfo", "same-sandbox", "others"),
        ("signal", "same-sandbox", "others"),
        ("system-fcntl", "50", "6"),
        ("system-fcntl", "50", "80"),
        ("system-fcntl", "50", "110"),
        ("file-read-data", "/dev", "/dev/console"),
        ("file-read-data", "/dev/urandom", "/dev/disk0"),
        ("file-read-data", "/dev/null", "/dev/ttys003"),
        ("file-read-data", "/Volumes/stick/a", "/System/Volumes/Data/Users/a/notes"),
        ("file-read-data", "/private/etc/hosts", "/private/etc/ssh/ssh_host_rsa_key"),
    ] {
        assert!(sandbox.allows(operation, open) && !sandbox.allows(operation, closed), "{closed}");
    }
    assert!(!sandbox.allows("lsopen", "") && !sandbox.allows("appleevent-send", ""));
}

#[test]
fn only_the_proxy_the_declared_ports_and_the_jails_own_sockets_are_reachable() {
    let home = Home::new();
    let manifest =
        "{uses: [workspace], net: {allow: ['*', 'localhost:5432'], listen: [5173-5174]}}";
    let plan = home.plan(manifest, Backend::Seatbelt);
    let sandbox = Sandbox::of(&plan, false);
    let ports = |operation, side: &str| -> Vec<_> {
        let tried = [22, 443, 5173, 5174, 5175, 5432, 50000].into_iter();
        tried.filter(|port| sandbox.allows(operation, format!("{side} localhost:{port}"))).collect()
    };
    assert_eq!(ports("network-outbound", "remote tcp"), [5173, 5174, 5432, 50000]);
    assert_eq!(ports("network-bind", "local tcp"), [5173, 5174]);
    assert_eq!(ports("network-outbound", "remote udp"), [0; 0]);
    assert!(sandbox.allows("network-outbound", plan.private_dirs.unwrap().tmp.join("tsx.pipe")));
    for socket in [home.project.join("db.sock"), "/private/var/run/mDNSResponder".into()] {
        assert!(!sandbox.allows("network-outbound", socket));
    }
}

#[test]
fn git_can_commit_in_a_repository_a_worktree_and_a_submodule() {
    let home = Home::new();
    ["HEAD", "objects/a", "refs/a"]
        .iter()
        .for_each(|file| _ = home.write(format!("project/.git/modules/lib/{file}"), ""));
    let sandbox = sandbox(&home, WORKSPACE);
    for directory in [".git", ".git/worktrees/next", ".git/modules/lib"] {
        let may_make = |name: &str, kind| {
            sandbox.allows_for("file-write-create", home.project.join(directory).join(name), kind)
        };
        for file in [
            "index.lock",
            "index",
            "HEAD.lock",
            "COMMIT_EDITMSG",
            "objects/ab/tmp_obj_x",
            "refs/heads/main.lock",
            "logs/HEAD",
            "objects/info/packs",
        ] {
            assert!(may_make(file, FileKind::File), "{directory}/{file}");
        }
        assert!(may_make("objects/ab", FileKind::Folder) && may_make("logs", FileKind::Folder));
        assert!(
            !may_make("config", FileKind::File)
                && !may_make("hooks", FileKind::Folder)
                && !may_make("objects/info", FileKind::Folder)
        );
    }
}

#[test]
fn the_base_directory_of_a_denied_glob_cannot_be_moved() {
    let home = Home::new();
    let sandbox = sandbox(&home, "{uses: [workspace], fs: {deny: [$WORKSPACE/data/*.csv]}}");
    let may_move =
        |name| sandbox.allows_for("file-write-unlink", home.project.join(name), FileKind::Folder);
    assert!(may_move("src") && !may_move("data"));
}

#[test]
fn a_protected_name_cannot_be_spelled_with_letters_that_the_volume_folds() {
    let home = Home::new();
    let sandbox = sandbox(&home, WORKSPACE);
    let may_make = |name: &str| sandbox.allows("file-write-create", home.project.join(name));
    for name in
        ["Straße.txt", "résumé.md", ".résumé.md.swp", "文档/说明.md", "\u{fb01}le", "Kit.sh", ".sh"]
    {
        assert!(may_make(name), "{name}");
    }
    for name in [
        ".v\u{17f}code/tasks.json",
        ".hus\u{212a}y/pre-commit",
        ".ßh/config",
        ".s\u{17f}h/config",
        ".\u{17f}\u{17f}h/config",
        ".\u{fb02}eet/run.json",
        ".aia\u{1e9e}i\u{17f}tant/rules.md",
        "AGENT\u{17f}.md",
        "copilot-in\u{fb06}ructions.md",
    ] {
        assert!(!may_make(name), "{name}");
    }
}

#[test]
fn a_rule_that_a_profile_cannot_express_is_refused_with_a_hint() {
    let deep = ["d".repeat(245).as_str(); 3].join("/");
    assert!(refusal(&Home::with_project("a\n(allow default)"), WORKSPACE).contains("rename it"));
    let long = format!("fs: {{read: ['$WORKSPACE/{}*']}}", "e".repeat(250));
    assert!(refusal(&Home::with_project(deep), &long).contains("use a shorter path"));
    assert!(refusal(&Home::new(), "fs: {deny: ['~/[!-]x']}").contains("cannot match"));
    assert!(refusal(&Home::new(), "net: {listen: [2000-9000]}").contains("name fewer"));
    let globs = Vec::from_iter((0..200).map(|n| format!("$WORKSPACE/{n}/*.{}", "x".repeat(50))));
    let many = json!({"uses": ["workspace"], "fs": {"deny": globs}}).to_string();
    assert!(refusal(&Home::new(), &many).contains("use fewer wildcards"));
}

#[test]
fn a_large_project_with_many_presets_stays_well_under_the_compilers_limit() {
    let home = Home::new();
    for index in 0..32 {
        let module = format!("project/.git/modules/vendor/{index}-library-of-some-kind");
        for file in ["HEAD", "objects/a", "refs/a"] {
            home.write(format!("{module}/{file}"), "");
        }
    }
    let plan =
        home.plan("uses: [workspace, github, npm, pypi, cargo, go, browser]", Backend::Seatbelt);
    let size = profile::compile(&plan, "/init".as_ref(), 50000).unwrap().regex_bytes;
    assert!(size < 24_000, "{size}");
    let last = home.project.join(".git/modules/vendor/9-library-of-some-kind");
    let may_write = |name| Sandbox::of(&plan, false).allows("file-write-data", last.join(name));
    assert!(may_write("index") && !may_write("config"));
}

#[test]
fn a_directory_may_be_called_head_whether_or_not_regexes_ignore_case() {
    let home = Home::new();
    for ignores_case in [false, true] {
        let sandbox = Sandbox::of(&home.plan(WORKSPACE, Backend::Seatbelt), ignores_case);
        let may_make =
            |kind| sandbox.allows_for("file-write-create", home.project.join("src/head"), kind);
        assert!(
            may_make(FileKind::Folder) && !may_make(FileKind::File) && !may_make(FileKind::Special)
        );
    }
}

#[test]
fn getcwd_can_open_a_project_of_which_only_a_part_is_granted() {
    let home = Home::new();
    let may_list = |manifest, path: &Path| {
        sandbox(&home, manifest).allows_for("file-read-data", path, FileKind::Folder)
    };
    let tight = "fs: {read: [$WORKSPACE/*.txt]}";
    assert!(may_list(tight, &home.project));
    assert!(!may_list(tight, &home.project.join("src")) && !may_list(tight, &home.path));
    assert!(!may_list("fs: {deny: [$WORKSPACE]}", &home.project));
}

#[test]
fn gits_config_in_the_jail_has_the_settings_that_come_with_xcode() {
    let mut home = Home::new();
    home.write("tools/usr/lib/libxcrun.dylib", "");
    let settings = "[init]\ndefaultBranch = trunk\n[credential]\nhelper = osxkeychain\n";
    home.write("tools/usr/share/git-core/gitconfig", settings);
    home.env.insert("DEVELOPER_DIR".into(), home.path.join("tools").to_str().unwrap().into());
    let files = home.plan(WORKSPACE, Backend::Seatbelt).provided;
    let (_, config) = files.iter().find(|(path, _)| path.ends_with("gitconfig")).unwrap();
    assert!(config.contains("trunk") && !config.contains("osxkeychain"), "{config}");
}

#[test]
fn hundreds_of_worktrees_add_no_regex() {
    let count = |worktrees| {
        let home = Home::new();
        for index in 0..worktrees {
            let pointer = home.write(
                format!("trees/{index}/.git"),
                format!("gitdir: {}/.git/worktrees/{index}", home.project.display()),
            );
            home.write(format!("project/.git/worktrees/{index}/gitdir"), pointer.to_str().unwrap());
        }
        let plan = home.plan(WORKSPACE, Backend::Seatbelt);
        assert_eq!(plan.files.workspace().len(), worktrees + 1);
        profile_for(&plan).unwrap().matches("(regex ").count()
    };
    assert_eq!(count(300), count(1));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 20, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_path_stays_a_path(name in r#"x(["\\();#|'`, .*+?^$\[\]{}é]|"\) \(allow default\) \("|\\"){1,12}"#) {
        let manifest = json!({"uses": ["workspace"], "fs": {"deny": ["$WORKSPACE/*.key"]}}).to_string();
        let (plain, home) = (sandbox(&Home::new(), &manifest), Home::with_project(&name));
        let odd = sandbox(&home, &manifest);
        prop_assert_eq!(odd.rule_count(), plain.rule_count());
        prop_assert!(odd.allows("file-write-data", home.project.join("a.txt")));
        for refused in [home.project.join("a.key"), home.project.join(".env"), home.path.join("x/a.txt")] {
            prop_assert!(!odd.allows("file-read-data", refused));
        }
    }
}
