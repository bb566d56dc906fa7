//! Turns `data/protected-names.tsv` into one constant for each class, and rejects a malformed row.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::{env, fs};

const TABLE: &str = "data/protected-names.tsv";
const CLASSES: [&str; 4] = ["agent-config", "git-hooks", "editor-config", "launch-agents"];

fn main() {
    println!("cargo::rerun-if-changed={TABLE}");
    let table = fs::read_to_string(TABLE).expect("the table is part of this crate");
    let (mut names, mut seen) =
        (BTreeMap::from(CLASSES.map(|it| (it, Vec::new()))), HashSet::new());
    for (index, row) in table.lines().enumerate() {
        if row.is_empty() || row.starts_with('#') {
            continue;
        }
        let at = format!("{TABLE}:{}", index + 1);
        let [name, class, tool, reason, source] = row.split('\t').collect::<Vec<_>>()[..] else {
            panic!("{at}: a row has five columns");
        };
        let mut parts = name.strip_suffix('/').unwrap_or(name).split('/');
        let is_plain = parts.all(|part| !part.is_empty() && part.matches('*').count() < 2);
        assert!(is_plain && name.is_ascii(), "{at}: a name is ASCII, with one `*` a part at most");
        assert!(seen.insert(name), "{at}: `{name}` has a row already");
        assert!(!tool.is_empty() && !reason.is_empty(), "{at}: name the tool and the reason");
        assert!(
            (source.starts_with("https://") || source.starts_with("docs/")),
            "{at}: give the address of a source"
        );
        names.get_mut(class).unwrap_or_else(|| panic!("{at}: use one of {CLASSES:?}")).push(name);
    }
    let constant = |(class, names): (&&str, &Vec<&str>)| {
        format!("pub const {}: &[&str] = &{names:?};\n", class.to_uppercase().replace('-', "_"))
    };
    let out = Path::new(&env::var_os("OUT_DIR").expect("cargo sets it")).join("protected_names.rs");
    fs::write(out, names.iter().map(constant).collect::<String>()).expect("OUT_DIR is writable");
}
