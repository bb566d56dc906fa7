//! Where installed software lives outside the system's folders, told apart from private files.

use std::path::{Path, PathBuf};

use crate::host_env::HostEnv;
use crate::path::CanonicalPath;

/// Version managers' stores: a variable that moves the manager, its default, and the store in it.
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

/// A folder with one of these is a runtime as a whole: a venv, conda, Rust, a JDK, Go, Node.
const RUNTIME_MARKS: [&str; 6] =
    ["pyvenv.cfg", "conda-meta", "lib/rustlib", "lib/modules", "pkg/tool", "include/node"];

/// Beside any other `bin`, these hold software. `share` and `etc` may hold anything.
const SOFTWARE_FOLDERS: [&str; 3] = ["lib", "lib64", "libexec"];

pub fn homes(host: &HostEnv) -> impl Iterator<Item = PathBuf> {
    HOMES.iter().map(|(variable, default, store)| {
        host.expand(host.var(variable).unwrap_or(default)).join(store)
    })
}

fn is_runtime(folder: &Path) -> bool {
    !folder.ends_with(".local") && RUNTIME_MARKS.iter().any(|mark| folder.join(mark).exists())
}

pub fn is_software(folder: &Path) -> bool {
    folder.ends_with("node_modules") || is_runtime(folder)
}

/// A folder of programs, with the libraries that go with it.
pub fn parts_beside(folder: &CanonicalPath, host: &HostEnv) -> Vec<CanonicalPath> {
    let prefix =
        folder.parent().filter(|prefix| folder.ends_with("bin") && !host.home.starts_with(prefix));
    let Some(prefix) = prefix else { return vec![folder.clone()] };
    if is_runtime(prefix) {
        return vec![CanonicalPath::assume(prefix)];
    }
    let beside = SOFTWARE_FOLDERS.iter().map(|name| prefix.join(name));
    let beside = beside.filter(|path| path.symlink_metadata().is_ok_and(|found| found.is_dir()));
    beside.map(CanonicalPath::assume).chain([folder.clone()]).collect()
}

/// The folders that `program` loads its own code from.
pub fn runtime_of(program: &CanonicalPath, host: &HostEnv) -> Vec<PathBuf> {
    if let Some(packages) =
        program.ancestors().filter(|folder| folder.ends_with("node_modules")).last()
    {
        return vec![packages.into()];
    }
    if let Some(framework) = framework_of(program) {
        return vec![framework.into()];
    }
    let folder = CanonicalPath::assume(program.parent().unwrap_or(program));
    let parts = parts_beside(&folder, host).into_iter().filter(|part| *part != folder);
    parts.map(|part| part.to_path_buf()).collect()
}

/// The `NAME.framework` that `path` is part of.
pub fn framework_of(path: &Path) -> Option<&Path> {
    path.ancestors().find(|folder| folder.extension().is_some_and(|kind| kind == "framework"))
}

/// The `NAME.app/Contents` whose own program this is.
pub fn application_of(program: &Path) -> Option<&Path> {
    let is_application = program.parent()?.ends_with("Contents/MacOS")
        && program.ancestors().nth(3)?.extension()? == "app";
    program.ancestors().nth(2).filter(|_| is_application)
}

/// The venv that a program on `PATH` belongs to. Its links lead out, so this is asked before them.
pub fn virtual_environment(program: &Path) -> Option<&Path> {
    program.ancestors().nth(2).filter(|prefix| prefix.join("pyvenv.cfg").exists())
}

/// Runtimes that a variable names. A variable can come from project settings, so each must look like one.
pub fn named_by_variables(host: &HostEnv) -> impl Iterator<Item = PathBuf> {
    let variables = ["NODE_PATH", "VIRTUAL_ENV", "CONDA_PREFIX", "JAVA_HOME", "GOROOT"];
    variables.into_iter().flat_map(|name| host.path_list(name)).filter(|folder| is_software(folder))
}

/// Where shared libraries are. All of `/usr/lib` would also let the loader start hundreds of programs.
pub fn system_libraries() -> Vec<PathBuf> {
    if cfg!(target_os = "macos") {
        return MACOS_LIBRARIES.map(PathBuf::from).into();
    }
    let multiarch = format!("{}-linux-gnu", std::env::consts::ARCH);
    let flat = ["/usr/lib", "/lib"]
        .into_iter()
        .filter(|folder| Path::new(folder).join("libc.so.6").exists());
    let others = ["/usr/lib64", "/lib64", "/usr/local/lib", "/nix/store", "/gnu/store"];
    let by_architecture = ["/usr/lib", "/lib"].map(|folder| Path::new(folder).join(&multiarch));
    by_architecture.into_iter().chain(flat.chain(others).map(PathBuf::from)).collect()
}
