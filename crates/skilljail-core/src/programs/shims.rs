//! Replaces version managers' shims on `PATH` by the directories that they would choose.
//!
//! A pyenv shim starts dozens of programs and reads the user's home directory to pick a version. The
//! choice depends on only a few small files, so it is made here. nvm has no shims: it edits `PATH` itself.

use std::path::{Path, PathBuf};

use super::xcode;
use crate::host_env::HostEnv;
use crate::input::{list_dir, read_optional};

const DEFAULT_PATH: [&str; 3] = ["/usr/local/bin", "/usr/bin", "/bin"];

/// The host's `PATH` with the shims replaced.
pub fn real_path(host: &HostEnv, project: &Path, developer: Option<&Path>) -> Vec<PathBuf> {
    let mut path: Vec<PathBuf> = Vec::new();
    for dir in host.path_list("PATH") {
        let real = if let Some(root) =
            dir.parent().filter(|root| dir.ends_with("shims") && root.join("versions").is_dir())
        {
            chosen_versions(host, project, root)
        } else if dir.join("rustup").exists() {
            rust_toolchain(host, project).into_iter().chain([dir]).collect()
        } else if let Some(developer) = developer.filter(|_| dir == Path::new(xcode::SHIMS)) {
            xcode::tool_dirs(developer).into_iter().chain([dir]).collect()
        } else {
            vec![dir]
        };
        for dir in real {
            if !path.contains(&dir) {
                path.push(dir);
            }
        }
    }
    if path.is_empty() { DEFAULT_PATH.map(PathBuf::from).into() } else { path }
}

fn nearest(project: &Path, name: &str) -> Option<String> {
    project.ancestors().find_map(|dir| read_optional(dir.join(name)))
}

/// The `bin` of the installed version that `wanted` names, in full or by a prefix.
///
/// The name comes from the project, so it only ever selects among existing directories and is never joined to a path.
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
    list_dir(versions)
        .into_iter()
        .filter(fits)
        .max_by_key(newest)
        .map(|version| version.join("bin"))
}

/// The `bin` directories that pyenv would choose, or rbenv or nodenv, which work the same way.
fn chosen_versions(host: &HostEnv, project: &Path, root: &Path) -> Vec<PathBuf> {
    let (variable, file) = match root.file_name().and_then(|name| name.to_str()) {
        Some(".rbenv" | "rbenv") => ("RBENV_VERSION", ".ruby-version"),
        Some(".nodenv" | "nodenv") => ("NODENV_VERSION", ".node-version"),
        _ => ("PYENV_VERSION", ".python-version"),
    };
    let set = host.var(variable).map(String::from);
    let chosen = set
        .or_else(|| nearest(project, file))
        .or_else(|| read_optional(root.join("version")))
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
    let settings = read_optional(home.join("settings.toml")).unwrap_or_default();
    let in_dir = |dir: &Path| {
        toml_string(&settings, &format!("\"{}\"", dir.display())).or_else(|| {
            let text = read_optional(dir.join("rust-toolchain"))
                .or_else(|| read_optional(dir.join("rust-toolchain.toml")))?;
            toml_string(&text, "channel")
                .or_else(|| (!text.contains('[')).then(|| text.trim().into()))
        })
    };
    let set = host.var("RUSTUP_TOOLCHAIN").map(String::from);
    let chosen = set
        .or_else(|| project.ancestors().find_map(in_dir))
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
