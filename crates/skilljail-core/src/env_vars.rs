//! The environment variables that every jail gets, and those that none does.

use crate::client::jail_env;
use crate::path::name_matches;

/// Passed to every jail, since none of them holds a secret. A `*` matches any run of characters.
#[rustfmt::skip]
pub const HARMLESS_VARIABLES: [&str; 26] = [
    "HOME", "USER", "LOGNAME", "SHELL", "LANG", "LANGUAGE", "LC_*", "TZ",
    "TERM", "COLORTERM", "COLUMNS", "LINES", "NO_COLOR", "FORCE_COLOR", jail_env::MARKER,
    // The client sets `GIT_EDITOR` to a program that exits at once; without it `git commit` hangs.
    "GIT_EDITOR", "GIT_AUTHOR_*", "GIT_COMMITTER_*",
    // Where toolchains are installed.
    "NODE_PATH", "VIRTUAL_ENV", "PYTHONPATH", "CONDA_PREFIX", "JAVA_HOME", "GOROOT", "LD_LIBRARY_PATH", "LOCALE_ARCHIVE",
];

/// SkillJail's own settings, and the user's proxy URLs, which can hold a password.
const RESERVED: [&str; 2] = ["SKILLJAIL_*", "*_PROXY"];

/// Whether every jail gets this variable, with no rule for it.
pub fn is_harmless(name: &str) -> bool {
    HARMLESS_VARIABLES.iter().any(|pattern| name_matches(pattern, name))
}

/// Whether no manifest or grant can pass this variable into a jail.
pub fn is_reserved(name: &str) -> bool {
    let name = name.to_uppercase();
    RESERVED.iter().chain(&jail_env::RESERVED).any(|pattern| name_matches(pattern, &name))
}
