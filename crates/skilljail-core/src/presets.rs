//! Presets: named bundles of rules, kept as data files in `presets/`.

use serde::Deserialize;

use crate::manifest::{Manifest, from_trusted};

const FILES: [(&str, &str); 2] = [
    ("workspace", include_str!("../presets/workspace.yaml")),
    ("coreutils", include_str!("../presets/coreutils.yaml")),
];

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Preset {
    /// What it lets a skill do, in words for a dialog.
    pub about: String,
    /// Every installed program and toolchain may run, except the privileged ones.
    #[serde(default)]
    pub installed_programs: bool,
    /// What its tool writes when it is run in the skill's own folder, which it does in a private copy.
    #[serde(default)]
    pub installs: Vec<String>,
    pub permissions: Manifest,
}

pub fn names() -> Vec<&'static str> {
    FILES.map(|(name, _)| name).into()
}

pub fn find(name: &str) -> Option<Preset> {
    let (_, text) = FILES.iter().find(|(known, _)| *known == name)?;
    from_trusted(text).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_preset_is_a_valid_manifest() {
        for (name, text) in FILES {
            let preset: Preset =
                from_trusted(text).unwrap_or_else(|error| panic!("{name}: {error}"));
            let json = serde_json::to_string(&preset.permissions).unwrap();
            assert_eq!(Manifest::parse(&json), Ok(preset.permissions), "{name}");
        }
    }
}
