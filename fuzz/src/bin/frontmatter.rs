//! The frontmatter of a `SKILL.md`, and the manifest in it.
#![no_main]

use skilljail_core::input::decode;
use skilljail_core::manifest::{Frontmatter, Manifest};
use skilljail_fuzz::{assert_explains, assert_survives_storage};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = decode(bytes);
    let frontmatter = Frontmatter::of(&text);
    for key in ["name", "hooks", "context", "allowed-tools", "skills"] {
        let names = frontmatter.names(key);
        assert!(names.iter().all(|name| !name.is_empty() && !name.contains([',', ' '])));
        assert!(frontmatter.may_have(key) || (names.is_empty() && frontmatter.text(key).is_none()));
    }
    match frontmatter.manifest() {
        Ok(manifest) => manifest.iter().for_each(assert_survives_storage),
        Err(error) => assert_explains(&error, &text),
    }
    assert_reads_as_a_sidecar_does(&text);
});

/// A manifest means the same under `permissions:` as in a file of its own.
fn assert_reads_as_a_sidecar_does(text: &str) {
    // These mean something only at the start of a line or a file, so they cannot be indented.
    let is_marker =
        |line: &str| ["---", "...", "%", "\u{feff}"].iter().any(|it| line.starts_with(it));
    if text.contains("permissions") || text.lines().any(is_marker) {
        return;
    }
    let Ok(sidecar) = Manifest::parse(text) else { return };
    let indented: String = text.lines().map(|line| format!("  {line}\n")).collect();
    let page = format!("---\nname: s\npermissions:\n{indented}description: d\n---\nbody\n");
    if let Ok(embedded) = Frontmatter::of(&page).manifest() {
        assert_eq!(embedded, Some(sidecar));
    }
}
