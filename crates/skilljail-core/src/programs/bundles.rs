//! What some programs start or load without being asked, so that naming one is enough.

use std::path::{Path, PathBuf};

use crate::input::entries;
use crate::path::name_matches;

pub struct Bundle {
    /// The file's real name, after links.
    pub program: &'static str,
    /// Other programs that it starts.
    pub helpers: &'static [&'static str],
    /// Folders of its own programs, below its prefix. The last component may hold a `*`.
    pub run: &'static [&'static str],
    /// Folders of its native modules, likewise.
    pub load: &'static [&'static str],
    /// Variables that name more such folders.
    pub variables: &'static [&'static str],
}

const NONE: Bundle = Bundle { program: "", helpers: &[], run: &[], load: &[], variables: &[] };

const GCC: Bundle =
    Bundle { program: "gcc*", helpers: &["as", "ld"], run: &["lib/gcc", "libexec/gcc"], ..NONE };
const DEBIAN_GCC: &str =
    if cfg!(target_arch = "aarch64") { "aarch64-linux-gnu-gcc*" } else { "x86_64-linux-gnu-gcc*" };

pub const ALL: [Bundle; 15] = [
    // On macOS it only starts the shell that this link names.
    Bundle { program: "sh", helpers: &["/private/var/select/sh"], ..NONE },
    Bundle { program: "clang*", helpers: &["ld"], ..NONE },
    // Some of git's verbs are shell scripts, which use these.
    Bundle {
        program: "git",
        helpers: &["/bin/sh", "sed", "basename", "dirname", "uname", "true"],
        run: &["libexec/git-core", "lib/git-core"],
        ..NONE
    },
    Bundle {
        program: "python*",
        // A framework's `bin/python3` only starts the application beside it.
        run: &["Resources/Python.app"],
        load: &["lib/python*", "lib64/python*", "~/.local/lib/python*", "~/Library/Python"],
        ..NONE
    },
    Bundle { program: "node", load: &["lib/node_modules"], variables: &["NODE_PATH"], ..NONE },
    // Package scripts are run by a shell.
    Bundle { program: "np*-cli.js", helpers: &["/bin/sh"], ..NONE },
    GCC,
    Bundle { program: DEBIAN_GCC, ..GCC },
    Bundle {
        program: "cargo",
        helpers: &["rustc", "rustdoc", "cc"],
        run: &["lib/rustlib"],
        ..NONE
    },
    Bundle { program: "make", helpers: &["/bin/sh"], ..NONE },
    // It starts every child through `lib/jspawnhelper`.
    Bundle { program: "java", run: &["lib"], ..NONE },
    // The compiler and the linker.
    Bundle { program: "go", run: &["pkg/tool"], ..NONE },
    // Each of the rest is a shell script that finds the real program and starts it.
    Bundle {
        program: "soffice",
        helpers: &["basename", "dirname", "grep", "ls", "sed", "uname"],
        run: &["program"],
        ..NONE
    },
    Bundle {
        program: "chromium",
        helpers: &["cut", "expr", "findmnt", "grep", "ls", "tr", "uname"],
        run: &["lib/chromium", "lib64/chromium*"],
        ..NONE
    },
    Bundle {
        program: "google-chrome",
        helpers: &["cat", "dirname", "readlink"],
        run: &["chrome"],
        ..NONE
    },
];

/// The folders that `patterns` name, for a program installed as `PREFIX/bin/NAME`.
pub fn folders(program: &Path, home: &Path, patterns: &[&str]) -> Vec<PathBuf> {
    let prefix = program.ancestors().nth(2).unwrap_or(program);
    let mut folders = Vec::new();
    for pattern in patterns {
        let path =
            pattern.strip_prefix("~/").map_or_else(|| prefix.join(pattern), |rest| home.join(rest));
        match (path.parent(), pattern.rsplit('/').next()) {
            (Some(parent), Some(last)) if last.contains('*') => {
                let fits = |entry: &PathBuf| {
                    entry
                        .file_name()
                        .is_some_and(|name| name_matches(last, &name.to_string_lossy()))
                };
                folders.extend(entries(parent).into_iter().filter(fits));
            }
            _ => folders.push(path),
        }
    }
    folders
}
