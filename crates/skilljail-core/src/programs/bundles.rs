//! The helpers and modules that well-known programs use, so that a manifest need only name the program.

use std::path::{Path, PathBuf};

use crate::input::list_dir;
use crate::path::name_matches;

pub struct Bundle {
    /// The file's name, after symlinks are resolved. It may contain a `*`.
    pub program: &'static str,
    /// Other programs that it starts.
    pub helpers: &'static [&'static str],
    /// Directories of its own programs, below its install prefix. The last component may hold a `*`.
    pub run: &'static [&'static str],
    /// Directories of its native modules, in the same form.
    pub load: &'static [&'static str],
    /// Environment variables that name more directories of modules.
    pub variables: &'static [&'static str],
}

const NONE: Bundle = Bundle { program: "", helpers: &[], run: &[], load: &[], variables: &[] };

const GCC: Bundle =
    Bundle { program: "gcc*", helpers: &["as", "ld"], run: &["lib/gcc", "libexec/gcc"], ..NONE };
const DEBIAN_GCC: &str =
    if cfg!(target_arch = "aarch64") { "aarch64-linux-gnu-gcc*" } else { "x86_64-linux-gnu-gcc*" };

pub const ALL: [Bundle; 15] = [
    // On macOS, `sh` only executes the shell that this symlink names.
    Bundle { program: "sh", helpers: &["/private/var/select/sh"], ..NONE },
    Bundle { program: "clang*", helpers: &["ld"], ..NONE },
    // Some of git's subcommands are shell scripts, which use these.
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
    // The JVM starts every child process through `lib/jspawnhelper`.
    Bundle { program: "java", run: &["lib"], ..NONE },
    // `pkg/tool` holds Go's compiler and linker.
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

/// The directories that `patterns` name, for a program installed as `PREFIX/bin/NAME`.
pub fn dirs(program: &Path, home: &Path, patterns: &[&str]) -> Vec<PathBuf> {
    let prefix = program.ancestors().nth(2).unwrap_or(program);
    let mut dirs = Vec::new();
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
                dirs.extend(list_dir(parent).into_iter().filter(fits));
            }
            _ => dirs.push(path),
        }
    }
    dirs
}
