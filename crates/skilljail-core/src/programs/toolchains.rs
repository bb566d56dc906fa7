//! Recognises installed software outside the system's directories, as distinct from private files.

use std::path::{Path, PathBuf};

use crate::host_env::HostEnv;
use crate::path::CanonicalPath;

/// Where version managers install: the environment variable that moves the manager's directory,
/// its default, and the subdirectory that holds the software.
const HOMES: [(&str, &str, &str); 18] = [
    ("PYENV_ROOT", "~/.pyenv", "versions"),
    ("NVM_DIR", "~/.nvm", "versions"),
    ("RUSTUP_HOME", "~/.rustup", "toolchains"),
    ("RBENV_ROOT", "~/.rbenv", "versions"),
    ("NODENV_ROOT", "~/.nodenv", "versions"),
    ("ASDF_DATA_DIR", "~/.asdf", "installs"),
    ("MISE_DATA_DIR", "~/.local/share/mise", "installs"),
    ("FNM_DIR", "~/.local/share/fnm", "node-versions"),
    ("VOLTA_HOME", "~/.volta", "tools"),
    ("SDKMAN_DIR", "~/.sdkman", "candidates"),
    ("PIPX_HOME", "~/.local/share/pipx", "venvs"),
    ("", "~/.local/share/uv", "python"),
    ("", "~/.local/share/uv", "tools"),
    ("HOMEBREW_PREFIX", HOMEBREW, "Cellar"),
    ("HOMEBREW_PREFIX", HOMEBREW, "opt"),
    ("", "~/Library/Application Support/fnm", "node-versions"),
    ("", "~/Library/Application Support/pipx", "venvs"),
    ("", "~/Library/Java", "JavaVirtualMachines"),
];

const HOMEBREW: &str =
    if cfg!(target_os = "macos") { "/opt/homebrew" } else { "/home/linuxbrew/.linuxbrew" };

/// Apple's libraries and Rosetta's, then Homebrew's on Arm and on Intel, MacPorts' and Nix's.
#[rustfmt::skip]
const MACOS_LIBRARIES: [&str; 13] = [
    "/usr/lib", "/System/Library", "/System/Cryptexes", "/System/Volumes/Preboot/Cryptexes", "/Library/Apple",
    "/usr/libexec/rosetta", "/private/var/db/oah", "/opt/homebrew/Cellar", "/opt/homebrew/lib", "/usr/local/Cellar",
    "/usr/local/lib", "/opt/local/lib", "/nix/store",
];

/// A directory with one of these entries is a self-contained runtime: a venv, conda, Rust, a JDK, Go, Node.
const RUNTIME_MARKERS: [&str; 6] =
    ["pyvenv.cfg", "conda-meta", "lib/rustlib", "lib/modules", "pkg/tool", "include/node"];

/// The siblings of a `bin` directory that hold only software. `share` and `etc` may hold anything.
const SOFTWARE_DIRS: [&str; 3] = ["lib", "lib64", "libexec"];

pub fn homes(host: &HostEnv) -> impl Iterator<Item = PathBuf> {
    HOMES.iter().map(|(variable, default, store)| {
        host.expand(host.var(variable).unwrap_or(default)).join(store)
    })
}

fn is_runtime(dir: &Path) -> bool {
    !dir.ends_with(".local") && RUNTIME_MARKERS.iter().any(|marker| dir.join(marker).exists())
}

pub fn is_software(dir: &Path) -> bool {
    dir.ends_with("node_modules") || is_runtime(dir)
}

/// A directory of programs, with the libraries that go with it.
pub fn parts_beside(dir: &CanonicalPath, host: &HostEnv) -> Vec<CanonicalPath> {
    let prefix =
        dir.parent_dir().filter(|prefix| dir.ends_with("bin") && !host.home.starts_with(prefix));
    let Some(prefix) = prefix else { return vec![dir.clone()] };
    if is_runtime(&prefix) {
        return vec![prefix];
    }
    let beside = SOFTWARE_DIRS.iter().map(|name| prefix.child(name));
    let beside = beside.filter(|path| path.symlink_metadata().is_ok_and(|found| found.is_dir()));
    beside.chain([dir.clone()]).collect()
}

/// The directories that `program` loads its own code from.
pub fn runtime_of(program: &CanonicalPath, host: &HostEnv) -> Vec<PathBuf> {
    if let Some(packages) = program.ancestors().filter(|dir| dir.ends_with("node_modules")).last() {
        return vec![packages.into()];
    }
    if let Some(framework) = framework_of(program) {
        return vec![framework.into()];
    }
    let dir = program.parent_dir().unwrap_or_else(|| program.clone());
    let parts = parts_beside(&dir, host).into_iter().filter(|part| *part != dir);
    parts.map(|part| part.to_path_buf()).collect()
}

/// The `NAME.framework` that `path` is part of.
pub fn framework_of(path: &Path) -> Option<&Path> {
    path.ancestors().find(|dir| dir.extension().is_some_and(|kind| kind == "framework"))
}

/// The `NAME.app/Contents` whose own program this is.
pub fn application_of(program: &Path) -> Option<&Path> {
    let is_application = program.parent()?.ends_with("Contents/MacOS")
        && program.ancestors().nth(3)?.extension()? == "app";
    program.ancestors().nth(2).filter(|_| is_application)
}

/// The venv that a program on `PATH` belongs to. Pass the path before its symlinks are
/// resolved, since those lead out of the venv.
pub fn virtual_environment(program: &Path) -> Option<&Path> {
    program.ancestors().nth(2).filter(|prefix| prefix.join("pyvenv.cfg").exists())
}

/// The runtimes that environment variables name. A project's settings can set those, so each
/// directory must really look like a runtime.
pub fn named_by_variables(host: &HostEnv) -> impl Iterator<Item = PathBuf> {
    let variables = ["NODE_PATH", "VIRTUAL_ENV", "CONDA_PREFIX", "JAVA_HOME", "GOROOT"];
    variables.into_iter().flat_map(|name| host.path_list(name)).filter(|dir| is_software(dir))
}

/// Where shared libraries are. Granting all of `/usr/lib` would also let the dynamic loader run
/// the hundreds of programs in it.
pub fn system_libraries() -> Vec<PathBuf> {
    if cfg!(target_os = "macos") {
        return MACOS_LIBRARIES.map(PathBuf::from).into();
    }
    let multiarch = format!("{}-linux-gnu", std::env::consts::ARCH);
    let flat =
        ["/usr/lib", "/lib"].into_iter().filter(|dir| Path::new(dir).join("libc.so.6").exists());
    let others = ["/usr/lib64", "/lib64", "/usr/local/lib", "/nix/store", "/gnu/store"];
    let by_architecture = ["/usr/lib", "/lib"].map(|dir| Path::new(dir).join(&multiarch));
    by_architecture.into_iter().chain(flat.chain(others).map(PathBuf::from)).collect()
}
