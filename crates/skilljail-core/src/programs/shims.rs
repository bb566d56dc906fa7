//! Replaces version managers' shims on `PATH` by the folders that they would choose.
//!
//! A pyenv shim starts dozens of programs and reads the user's home to pick one. The choice is
//! only a few small files, so it is made here. nvm needs nothing: it edits `PATH` itself.

use std::path::{Path, PathBuf};

use super::xcode;
use crate::host_env::HostEnv;
use crate::input::{consult, entries};

const DEFAULT_PATH: [&str; 3] = ["/usr/local/bin", "/usr/bin", "/bin"];

pub fn real_path(host: &HostEnv, project: &Path, developer: Option<&Path>) -> Vec<PathBuf> {
    let mut path: Vec<PathBuf> = Vec::new();
    for folder in host.path_list("PATH") {
        let real = if let Some(root) = folder
            .parent()
            .filter(|root| folder.ends_with("shims") && root.join("versions").is_dir())
        {
            chosen_versions(host, project, root)
        } else if folder.join("rustup").exists() {
            rust_toolchain(host, project).into_iter().chain([folder]).collect()
        } else if let Some(developer) = developer.filter(|_| folder == Path::new(xcode::SHIMS)) {
            xcode::tool_folders(developer).into_iter().chain([folder]).collect()
        } else {
            vec![folder]
        };
        for folder in real {
            if !path.contains(&folder) {
                path.push(folder);
            }
        }
    }
    if path.is_empty() { DEFAULT_PATH.map(PathBuf::from).into() } else { path }
}

fn nearest(project: &Path, name: &str) -> Option<String> {
    project.ancestors().find_map(|folder| consult(folder.join(name)))
}

/// The `bin` of the installed version that `wanted` names, in full or by its start.
///
/// The name comes from the project, so it only ever picks among the folders that are there.
fn installed(versions: &Path, wanted: &str, separator: char) -> Option<PathBuf> {
    let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let fits = |path: &PathBuf| {
        name(path)
            .strip_prefix(wanted)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with(separator))
    };
    let newest = |path: &PathBuf| {
        (
            name(path) == wanted,
            name(path).split('.').map(|part| part.parse().unwrap_or(0)).collect::<Vec<u64>>(),
        )
    };
    entries(versions).into_iter().filter(fits).max_by_key(newest).map(|version| version.join("bin"))
}

/// pyenv, and rbenv and nodenv, which work the same way.
fn chosen_versions(host: &HostEnv, project: &Path, root: &Path) -> Vec<PathBuf> {
    let (variable, file) = match root.file_name().and_then(|name| name.to_str()) {
        Some(".rbenv" | "rbenv") => ("RBENV_VERSION", ".ruby-version"),
        Some(".nodenv" | "nodenv") => ("NODENV_VERSION", ".node-version"),
        _ => ("PYENV_VERSION", ".python-version"),
    };
    let set = host.var(variable).map(String::from);
    let chosen = set
        .or_else(|| nearest(project, file))
        .or_else(|| consult(root.join("version")))
        .unwrap_or_default();
    let names = chosen
        .lines()
        .filter(|line| !line.starts_with('#'))
        .flat_map(|line| line.split([':', ' ']));
    names
        .filter(|name| !name.is_empty())
        .filter_map(|name| installed(&root.join("versions"), name, '.'))
        .collect()
}

fn rust_toolchain(host: &HostEnv, project: &Path) -> Option<PathBuf> {
    let home = host.var("RUSTUP_HOME").map_or_else(|| host.home.join(".rustup"), PathBuf::from);
    let settings = consult(home.join("settings.toml")).unwrap_or_default();
    let in_folder = |folder: &Path| {
        toml_string(&settings, &format!("\"{}\"", folder.display())).or_else(|| {
            let text = consult(folder.join("rust-toolchain"))
                .or_else(|| consult(folder.join("rust-toolchain.toml")))?;
            toml_string(&text, "channel")
                .or_else(|| (!text.contains('[')).then(|| text.trim().into()))
        })
    };
    let set = host.var("RUSTUP_TOOLCHAIN").map(String::from);
    let chosen = set
        .or_else(|| project.ancestors().find_map(in_folder))
        .or_else(|| toml_string(&settings, "default_toolchain"))?;
    installed(&home.join("toolchains"), &chosen, '-')
}

/// The value of a `key = "value"` line, which is all that these files need.
fn toml_string(text: &str, key: &str) -> Option<String> {
    text.lines().find_map(|line| {
        let value = line.trim_start().strip_prefix(key)?.trim_start().strip_prefix('=')?;
        value.split(['"', '\'']).nth(1).map(String::from)
    })
}
