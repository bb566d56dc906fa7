//! The files that a jail may write, and that a person later runs without reading them.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use serde::Deserialize;
use serde::de::IntoDeserializer;
use serde_json::Value;

use crate::input::{read_optional, read_optional_json};
use crate::packages::package_dir_index;
use crate::path::FoldedPath;
use crate::programs::is_program;
use crate::skill::sha256;
use crate::table;

/// Why a file matters, the least expected first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Startup,
    Ci,
    Hiding,
    Build,
    Executable,
    Lock,
    /// A whole directory of installed packages.
    Packages,
}

static NAMES: LazyLock<Vec<(&str, Kind)>> = LazyLock::new(|| {
    let rows = table::rows(include_str!("../data/run-later.tsv"));
    let named = rows.flat_map(|[names, kind, _reason]| {
        let kind: Result<_, serde::de::value::Error> = Kind::deserialize(kind.into_deserializer());
        let kind = kind.expect("the table has only known kinds");
        names.split(',').map(move |name| (name, kind))
    });
    named.collect()
});

/// Tools keep their results in these, inside `node_modules`, whenever tests or a build run.
const CACHE_DIRS: [&str; 4] = [".cache", ".vite", ".vite-temp", ".tmp"];

/// The keys of `package.json` that only describe the package.
const DESCRIPTIVE_KEYS: [&str; 9] = [
    "name",
    "version",
    "description",
    "keywords",
    "author",
    "license",
    "homepage",
    "repository",
    "bugs",
];

pub const PACKAGE_JSON: &str = "package.json";

/// What to name for the written `file`, if anything: itself, or its directory of packages. `root`
/// is where names begin to count.
pub fn classify(root: &Path, file: &Path) -> Option<(Kind, PathBuf)> {
    let path = FoldedPath::new(file);
    let from = if file.starts_with(root) { root.iter().count() - 1 } else { 0 };
    let by_name = |wanted: fn(Kind) -> bool| {
        let matches = |name: &str| match name.strip_suffix('/') {
            Some(dir) => (from..path.count() - 1).any(|index| path.has_at(index, dir)),
            None => path.ends_with(name),
        };
        let found = NAMES.iter().find(|(name, kind)| wanted(*kind) && matches(name));
        found.map(|(_, kind)| (*kind, file.to_path_buf()))
    };
    if let Some(index) = package_dir_index(&path, from) {
        // Python looks only at the top of `site-packages` as it starts.
        let is_at_top = index + 2 == path.count() && path.name(index) == "site-packages";
        let is_cache = CACHE_DIRS.iter().any(|name| path.is(index + 1, name));
        let startup = is_at_top.then(|| by_name(|kind| kind == Kind::Startup)).flatten();
        return startup.or_else(|| (!is_cache).then(|| (Kind::Packages, path.before(index + 1))));
    }
    if (from..path.count()).any(|index| path.is(index, ".git")) {
        // `git init` writes an `exclude` that has only comments.
        let is_rule = |line: &str| !line.trim().is_empty() && !line.starts_with('#');
        let hides = || read_optional(file).is_none_or(|text| text.lines().any(is_rule));
        return by_name(|kind| kind == Kind::Hiding).filter(|_| hides());
    }

    // PyTorch names its weights `*.pth` too, so outside `site-packages` one must have an `import`.
    by_name(|_| true)
        .filter(|_| !path.ends_with("*.pth") || read_optional(file).is_some_and(has_import))
        .or_else(|| is_program(file).then(|| (Kind::Executable, file.into())))
}

fn has_import(pth_file: String) -> bool {
    pth_file.lines().any(|line| line.starts_with("import"))
}

/// A hash of all in a `package.json` that can make something run, so that a new version number does
/// not count as a change.
pub fn package_json_hash(file: &Path) -> Option<String> {
    let Value::Object(mut keys) = read_optional_json(file) else { return None };
    keys.retain(|key, _| !DESCRIPTIVE_KEYS.contains(&key.as_str()));
    Some(sha256(Value::Object(keys).to_string().as_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_known_by_its_name_and_a_package_by_its_directory() {
        for (file, expected) in [
            ("/p/a/Makefile", Some((Kind::Build, "/p/a/Makefile"))),
            ("/p/.github/workflows/a.yml", Some((Kind::Ci, "/p/.github/workflows/a.yml"))),
            ("/p/v/site-packages/a.pth", Some((Kind::Startup, "/p/v/site-packages/a.pth"))),
            ("/p/v/site-packages/a/setup.py", Some((Kind::Packages, "/p/v/site-packages"))),
            ("/p/node_modules/a/package.json", Some((Kind::Packages, "/p/node_modules"))),
            ("/p/node_modules/.vite/results.json", None),
            ("/p/.git/refs/heads/Makefile", None),
            ("/p/src/main.py", None),
        ] {
            let expected = expected.map(|(kind, path)| (kind, PathBuf::from(path)));
            assert_eq!(classify("/p".as_ref(), file.as_ref()), expected, "{file}");
        }
    }
}
