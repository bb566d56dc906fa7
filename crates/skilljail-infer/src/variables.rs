//! Tells the environment variables that a skill must be given from those that it has anyway.

use skilljail_core::path::name_matches;
use skilljail_core::policy::is_harmless;

use crate::places::{DATA, PLUGIN, SKILL, TMP, WORKSPACE};

/// Variables that name a place, with that place as a manifest writes it.
#[rustfmt::skip]
const PLACES: [(&str, &str); 17] = [
    ("HOME", "~"), ("USERPROFILE", "~"), ("XDG_CONFIG_HOME", "~/.config"), ("XDG_DATA_HOME", "~/.local/share"),
    ("PWD", WORKSPACE), ("WORKSPACE", WORKSPACE), ("CLAUDE_PROJECT_DIR", WORKSPACE),
    ("TMPDIR", TMP), ("TMP", TMP),
    // The jail points the cache at the skill's own folder.
    ("XDG_CACHE_HOME", DATA), ("CLAUDE_PLUGIN_DATA", DATA),
    ("CLAUDE_PLUGIN_ROOT", PLUGIN), ("PLUGIN", PLUGIN),
    ("CLAUDE_SKILL_*", SKILL), ("SKILL", SKILL), ("SKILL_DIR", SKILL), ("SKILL_ROOT", SKILL),
];

#[rustfmt::skip]
const PROVIDED: [&str; 29] = [
    // Every jail sets these.
    "PATH", "GOPATH", "CARGO_HOME",
    // The shell sets these.
    "BASH*", "ZSH_*", "IFS", "OLDPWD", "RANDOM", "SECONDS", "LINENO", "FUNCNAME", "PIPESTATUS", "REPLY", "OPTARG",
    "OPTIND", "OSTYPE", "HOSTNAME", "PPID", "UID", "EUID", "EPOCH*",
    // The client writes these into a skill's text.
    "ARGUMENTS", "CLAUDE_SESSION_ID",
    // Only Windows has these.
    "APPDATA", "LOCALAPPDATA", "PROGRAMFILES", "COMSPEC", "MSYSTEM", "TEMP",
];

const CREDENTIALS: [&str; 8] = [
    "*_KEY",
    "*_TOKEN",
    "*_SECRET",
    "*_PASSWORD",
    "*_APIKEY",
    "*_PAT",
    "*_KEY_ID",
    "*_APPLICATION_CREDENTIALS",
];

pub fn place(name: &str) -> Option<&'static str> {
    PLACES.iter().find(|(pattern, _)| name_matches(pattern, name)).map(|(_, place)| *place)
}

pub fn is_provided(name: &str) -> bool {
    place(name).is_some()
        || is_harmless(name)
        || PROVIDED.iter().any(|pattern| name_matches(pattern, name))
}

/// By custom, a shell's own variables are in lower case and the environment's in capitals.
pub fn is_capitals(name: &str) -> bool {
    name.len() > 1
        && name.starts_with(|c: char| c.is_ascii_uppercase())
        && name.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_')
}

pub fn is_credential(name: &str) -> bool {
    is_capitals(name)
        && !["YOUR_", "MY_", "EXAMPLE_"].iter().any(|blank| name.starts_with(blank))
        && CREDENTIALS.iter().any(|pattern| name_matches(pattern, name))
}
