//! The decisions must work for any client, so their sources may not name Claude Code's.

use std::fs;
use std::path::{Path, PathBuf};

/// JSON, the adapter and the product, core's readers of that client's settings and environment, and
/// its event, tool and field names.
#[rustfmt::skip]
const FORBIDDEN: [&str; 19] = [
    "serde", "claude", "Claude", "CLAUDE", "Settings", "shell_shim", "vars::", "names::", "ToolUse",
    "tool_input", "tool_name", "file_path", "Bash", "Grep", "WebFetch", "mcp__", "\"Skill\"", "\"Read\"", "\"Edit\"",
];

fn sources(path: &Path) -> Vec<PathBuf> {
    if path.is_file() {
        return vec![path.into()];
    }
    let children = fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path());
    children.filter(|child| !child.ends_with("tests")).flat_map(|child| sources(&child)).collect()
}

#[test]
fn the_neutral_half_names_no_json_no_adapter_and_no_tool() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let neutral = ["adapter.rs", "decide", "decision.rs", "event.rs"];
    let files: Vec<_> = neutral.iter().flat_map(|name| sources(&root.join(name))).collect();
    assert!(files.len() > neutral.len());
    for file in files {
        // `env_vars` is neutral, and only ends like the client's `vars`.
        let text = fs::read_to_string(&file).unwrap().replace("env_vars::", "");
        for word in FORBIDDEN {
            assert!(!text.contains(word), "{} names {word}", file.display());
        }
    }
}

#[test]
fn the_hooks_depend_on_no_crate_that_starts_a_jail() {
    let manifest = include_str!("../../../Cargo.toml");
    let own = manifest.lines().filter_map(|line| line.strip_prefix("skilljail-")?.split_once('.'));
    assert_eq!(Vec::from_iter(own.map(|(name, _)| name)), ["core", "store"]);
}
