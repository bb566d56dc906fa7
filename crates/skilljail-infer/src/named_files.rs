//! Finds the files of a plugin that a command, a script or a skill's text names.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use skilljail_core::client::vars::PLUGIN_ROOT;
use skilljail_core::path::CanonicalPath;

/// What Node adds to the name in an import.
const MODULE_ENDINGS: [&str; 5] = [".js", ".ts", ".mjs", "/index.js", "/index.ts"];

fn is_path_char(c: char) -> bool {
    c.is_alphanumeric() || "._-/@".contains(c)
}

/// The paths that `text` writes below the client's variable for the plugin's root.
pub fn below_root(text: &str, plugin: &Path) -> Vec<PathBuf> {
    let paths = text.split(PLUGIN_ROOT).skip(1).map(|rest| {
        let rest = rest.trim_start_matches(['}', '"', '\'']);
        rest.split(|c| !is_path_char(c)).next().unwrap_or_default().trim_end_matches('.')
    });
    existing(paths.map(String::from).collect(), &[plugin], plugin)
}

/// As [`below_root`], for a declared command. A launcher may take its sibling's bare name as an
/// argument, and a package manager that is given the root runs a script of `package.json`.
pub fn by_command(script: &str, plugin: &Path) -> Vec<PathBuf> {
    let mut files = below_root(script, plugin);
    let mut words: BTreeSet<_> = script.split(|c| !is_path_char(c)).map(String::from).collect();
    words.extend((files.is_empty() && script.contains(PLUGIN_ROOT)).then(|| "package.json".into()));
    let dirs: Vec<_> = files.iter().filter_map(|file| file.parent()).chain([plugin]).collect();
    let more = existing(words, &dirs, plugin);
    files.extend(more);
    files
}

/// The files that code in `dir` runs, sources or imports.
pub fn by_code(text: &str, dir: &Path, plugin: &Path) -> Vec<PathBuf> {
    let mut names = BTreeSet::new();
    for word in text.split(|c| !is_path_char(c)) {
        let endings = [".sh", ".bash", ".py", ".js", ".mjs", ".cjs", ".ts", ".md"];
        if word.starts_with("./") || word.starts_with("../") {
            let stem = word.trim_end_matches(".js");
            names.extend(MODULE_ENDINGS.map(|ending| format!("{stem}{ending}")));
        }
        if word.starts_with(['/', '.']) || endings.iter().any(|ending| word.ends_with(ending)) {
            names.insert(word.into());
        }
    }
    for line in text.lines() {
        let mut words = line.split([' ', '\t', ',']).filter(|word| !word.is_empty());
        let modules: Vec<String> = match (words.next(), words.next()) {
            (Some("import"), Some(module)) => {
                [module].into_iter().chain(words).map(Into::into).collect()
            }
            (Some("from"), Some(module)) => words
                .skip(1)
                .map(|name| format!("{module}.{name}"))
                .chain([module.into()])
                .collect(),
            _ => continue,
        };
        for path in modules.iter().map(|module| module.replace('.', "/")) {
            names.extend([format!("{path}.py"), format!("{path}/__init__.py")]);
        }
    }
    existing(names, &[dir, plugin], plugin)
}

/// The regular files inside `plugin` that have one of `names` below one of `dirs`.
fn existing(names: BTreeSet<String>, dirs: &[&Path], plugin: &Path) -> Vec<PathBuf> {
    let names = names.iter().map(|name| name.trim_start_matches('/')).filter(|it| !it.is_empty());
    let paths = names.flat_map(|name| dirs.iter().map(move |dir| dir.join(name)));
    let paths = paths.map(|path| CanonicalPath::lexical(path).to_path_buf());
    let is_inside = |path: &Path| path.canonicalize().is_ok_and(|real| real.starts_with(plugin));
    paths.filter(|path| path.starts_with(plugin) && path.is_file() && is_inside(path)).collect()
}
