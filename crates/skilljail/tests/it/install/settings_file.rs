//! What `install` and `uninstall` do to settings.json.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};

use serde_json::{Value, json};

use crate::harness::{World, repo};

const FILE: &str = "home/.claude/settings.json";

const USERS: &str = r#"{
    "zebra": 1.50,
    "env": {"B": "\u00e9", "A": "é"},
    "hooks": {
        "Stop": [
            {"hooks": [{"type": "command", "command": "notify"}]}
        ],
        "Notification": []
    },
    "big": 123456789012345678901234567890
}
"#;

fn parsed(world: &World) -> Value {
    serde_json::from_str(world.read(FILE).trim_start_matches('\u{feff}')).unwrap()
}

#[test]
fn uninstall_gives_back_the_very_bytes_that_install_found() {
    let saved_ways = [
        USERS.to_owned(),
        USERS.replace('\n', "\r\n"),
        USERS.replace("    ", "\t"),
        USERS.trim_end().to_owned(),
        format!("\u{feff}{USERS}"),
        "{\n  \"model\": \"opus\"\n}\n".to_owned(),
        // Closing brackets that share a line with the last entry.
        USERS.replace("[\n            {", "[{").replace("}\n        ]", "}]"),
        USERS.replace("[]\n    }", "[]}"),
        "{\n  \"model\": \"opus\"}\n".to_owned(),
    ];
    for text in saved_ways {
        let world = World::new();
        world.write(FILE, &text);
        world.skilljail(&["install"]).ok().says("are now in ~/.claude/settings.json");
        assert!(parsed(&world)["hooks"]["PreToolUse"].is_array());
        let once = world.read(FILE);
        world.skilljail(&["install"]).ok().says("already");
        assert_eq!(world.read(FILE), once);
        for outcome in ["are out of", "no hooks"] {
            world.skilljail(&["uninstall"]).ok().says(outcome);
            assert_eq!(world.read(FILE), text);
        }
        assert_eq!(world.sh("cd ~/.claude && find . -mindepth 1").stdout, "./settings.json\n");
    }
}

#[test]
fn the_hooks_are_the_plugins_with_only_the_paths_changed() {
    let world = World::new();
    world.skilljail(&["uninstall"]).ok();
    assert!(!world.home.join(".claude").exists());
    world.set_env("CLAUDE_CONFIG_DIR", world.root.join("it's \"moved\""));
    world.skilljail(&["install"]).ok();
    let folder = world.root.join("it's \"moved\"");
    let mut found: Value = serde_json::from_str(&world.read(folder.join("settings.json"))).unwrap();
    for groups in found["hooks"].as_object_mut().unwrap().values_mut() {
        for group in groups.as_array_mut().unwrap() {
            let handler = &mut group["hooks"][0];
            assert_eq!(handler["command"], json!(folder.join("skilljail/hooks/launch")));
            handler["command"] = json!("${CLAUDE_PLUGIN_ROOT}/hooks/launch");
            handler["args"].as_array_mut().unwrap().pop();
        }
    }
    let plugins: Value =
        serde_json::from_str(&world.read(repo().join("hooks/hooks.json"))).unwrap();
    assert_eq!(found, plugins);
}

#[test]
fn an_older_install_is_replaced_and_a_hook_beside_it_is_kept() {
    let world = World::new();
    let old = json!({ "type": "command", "command": "/old/home/.claude/skilljail/hooks/launch" });
    let users = json!({ "type": "command", "command": "notify" });
    let hooks = json!({ "Stop": [{ "hooks": [old, users] }], "Setup": [{ "hooks": [old] }] });
    world.write(FILE, &json!({ "hooks": hooks }).to_string());
    world.skilljail(&["install"]).ok();
    assert!(!world.read(FILE).contains("/old/home"));
    world.skilljail(&["uninstall"]).ok();
    assert_eq!(parsed(&world), json!({ "hooks": { "Stop": [{ "hooks": [users] }] } }));
}

#[test]
fn of_two_hooks_keys_the_one_that_the_client_reads_is_edited() {
    let world = World::new();
    world.write(FILE, r#"{"hooks": {"Setup": []}, "hooks": {"Notification": []}}"#);
    world.skilljail(&["install"]).ok();
    assert!(parsed(&world)["hooks"]["PreToolUse"].is_array());
}

#[test]
fn a_linked_file_stays_linked_keeps_its_mode_and_is_replaced_whole() {
    let world = World::new();
    let real = world.write("home/dotfiles/claude.json", USERS);
    fs::set_permissions(&real, Permissions::from_mode(0o640)).unwrap();
    fs::create_dir(world.home.join(".claude")).unwrap();
    symlink("../dotfiles/claude.json", world.root.join(FILE)).unwrap();
    for verb in ["install", "uninstall"] {
        let (reader, before) = (fs::File::open(&real).unwrap(), world.read(&real));
        world.skilljail(&[verb]).ok();
        assert_ne!(world.read(&real), before);
        assert_eq!(std::io::read_to_string(reader).unwrap(), before);
        assert!(world.root.join(FILE).is_symlink());
        assert_eq!(real.metadata().unwrap().mode() & 0o7777, 0o640);
    }
    assert_eq!(world.sh("ls -A ~/dotfiles").stdout, "claude.json\n");
}

#[test]
fn a_file_that_cannot_be_edited_is_left_and_nothing_is_installed() {
    let huge = format!("{{{}}}", " ".repeat(4 << 20));
    let cases: [(&[u8], _); 8] = [
        (b"{\"model\": ", "not valid JSON"),
        (b"{\"a\": 1,}", "line 1 column"),
        (b"[]", "not a JSON object"),
        (b"{\"hooks\": []}", "`hooks` is not an object"),
        (b"{\"hooks\": {\"Stop\": {}}}", "`hooks.Stop` is not a list"),
        (b"\xff\xfe{\0}\0", "not UTF-8"),
        (huge.as_bytes(), "larger than the limit"),
        (b"{}", "read-only"),
    ];
    for (bytes, problem) in cases {
        let world = World::new();
        let file = world.write(FILE, "");
        fs::write(&file, bytes).unwrap();
        fs::set_permissions(&file, Permissions::from_mode(0o444)).unwrap();
        world.skilljail(&["install"]).exits(2).says("was left as it is").says(problem);
        assert_eq!(fs::read(&file).unwrap(), bytes);
        assert_eq!(world.sh("ls -A ~/.claude").stdout, "settings.json\n");
    }
}

#[test]
fn the_users_own_command_of_that_name_is_neither_replaced_nor_removed() {
    let world = World::new();
    let command = world.write("home/.claude/commands/skilljail.md", "mine");
    world.skilljail(&["install"]).exits(2).says("is not SkillJail's");
    world.skilljail(&["uninstall"]).ok();
    assert_eq!(world.read(command), "mine");
}

#[test]
fn the_hooks_are_not_added_beside_the_plugins_and_doctor_sees_it_if_they_were() {
    let world = World::new();
    let plugin = |on: bool| json!({ "skilljail@skilljail": on });
    world.write(FILE, &json!({ "enabledPlugins": plugin(true) }).to_string());
    world.skilljail(&["install"]).exits(1).says("claude plugin uninstall skilljail");

    world.write(FILE, &json!({ "enabledPlugins": plugin(false) }).to_string());
    world.skilljail(&["install"]).ok();
    world.skilljail(&["doctor"]).ok();
    let mut both = parsed(&world);
    both["enabledPlugins"] = plugin(true);
    world.write(FILE, &both.to_string());
    world.skilljail(&["doctor"]).exits(1).says("run `skilljail uninstall`");
}
