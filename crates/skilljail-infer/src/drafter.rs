//! `drafter`: inference as a program of its own. It reads a task on stdin and prints a draft, both as JSON.
//!
//! `skilljail infer` starts it in a jail, because tree-sitter's parsers are C code and a skill chooses
//! their input. It has no environment there, and can read only the skill and its plugin.

use std::error::Error;
use std::ffi::OsString;
use std::io::{self, Write};
use std::process::ExitCode;

use serde::Deserialize;
use serde_json::json;
use skilljail_core::classes::Class;
use skilljail_core::manifest::Grant;
use skilljail_core::path::CanonicalPath;
use skilljail_core::skill::Skill;

use crate::{Options, infer};

#[derive(Deserialize)]
struct Task {
    name: String,
    /// These paths need not be UTF-8, which a serialized `Skill` would require.
    root: OsString,
    plugin: Option<OsString>,
    minimal: bool,
    /// What the skill's jailed runs were refused.
    observed: Vec<(Grant, Option<Class>)>,
}

pub fn main() -> ExitCode {
    run()
        .inspect_err(|error| eprintln!("{error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn run() -> Result<(), Box<dyn Error>> {
    let Task { name, root, plugin, minimal, observed } =
        serde_json::from_reader(io::stdin().lock())
            .map_err(|_| "start this with `skilljail infer SKILL`")?;
    let skill = Skill {
        id: name.clone(),
        name,
        root: CanonicalPath::assume(&root),
        found_at: root.into(),
        plugin: plugin.map(CanonicalPath::assume),
    };
    let mut draft = infer(&skill, Options { minimal })?;
    observed.into_iter().for_each(|(grant, class)| draft.add_observed(grant, class));
    let report = json!({
        "rules": draft.rules, "flags": draft.flags, "skipped": draft.skipped, "manifest": draft.manifest(),
    });
    Ok(io::stdout().write_all(report.to_string().as_bytes())?)
}
