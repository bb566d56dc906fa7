//! What several fuzz targets assert, and the scratch host on which they resolve things.

use std::fmt::Display;
use std::fs;
use std::sync::LazyLock;

use skilljail_core::client::Catalog;
use skilljail_core::host_env::{Env, HostEnv};
use skilljail_core::manifest::{Manifest, ManifestError};
use skilljail_core::policy::{Policy, Scope};
use skilljail_core::skill::Skill;
use skilljail_core::text::printable;
use skilljail_core::workspace::Workspace;

/// A home with a project and a skill, in the directory that `scripts/fuzz` makes and removes.
pub static MACHINE: LazyLock<HostEnv> = LazyLock::new(|| {
    let home = std::env::var("SKILLJAIL_FUZZ_HOME").expect("run this with scripts/fuzz");
    for file in ["project/.env", ".aws/credentials", ".claude/skills/s/SKILL.md"] {
        let file = std::path::Path::new(&home).join(file);
        fs::create_dir_all(file.parent().unwrap()).and_then(|()| fs::write(file, "")).unwrap();
    }
    let env = Env::from([("PATH".into(), format!("{home}/bin")), ("HOME".into(), home.clone())]);
    HostEnv::new(env, format!("{home}/install").into()).unwrap()
});

pub fn resolve(manifest: &Manifest) -> Result<Policy, ManifestError> {
    static WORKSPACE_AND_SKILL: LazyLock<(Workspace, Skill)> = LazyLock::new(|| {
        let project = MACHINE.home.join("project");
        let skill = Catalog::new(&MACHINE, &project).named("s").unwrap();
        (Workspace::open(&MACHINE, &project, &[]).unwrap(), skill)
    });
    Policy::resolve(manifest, Scope::new(&MACHINE, &WORKSPACE_AND_SKILL.0, &WORKSPACE_AND_SKILL.1))
}

/// One line, with nothing that a terminal would obey or hide.
#[track_caller]
pub fn assert_printable(text: impl Display) {
    let text = text.to_string();
    let is_plain = |c: char| matches!(c, ' '..='~') || printable(c) == c.to_string();
    assert!(!text.is_empty() && text.chars().all(is_plain), "{text:?}");
}

/// A refusal of `text` can be shown, gives a hint, and points at a line that is there.
#[track_caller]
pub fn assert_explains(error: &ManifestError, text: &str) {
    assert_printable(&error.problem);
    assert_printable(error.hint());
    // An unclosed bracket is noticed just past the end.
    assert!(error.line as usize <= text.lines().count() + 1, "{error}");
}

/// What is approved is stored as JSON, and must come back the same.
#[track_caller]
pub fn assert_survives_storage(manifest: &Manifest) {
    let stored = serde_json::to_string(manifest).unwrap();
    assert_eq!(&serde_json::from_str::<Manifest>(&stored).expect(&stored), manifest);
}
