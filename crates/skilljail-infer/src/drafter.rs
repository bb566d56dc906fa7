//! `drafter`: inference as a program, for `skilljail infer`. It reads a task and prints a draft, as JSON.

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
    /// A `Skill` could not be sent whole, as these need not be UTF-8.
    root: OsString,
    plugin: Option<OsString>,
    minimal: bool,
    /// What the skill's jailed runs were refused.
    observed: Vec<(Grant, Option<Class>)>,
}

pub fn main() -> ExitCode {
    answer()
        .inspect_err(|error| eprintln!("{error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn answer() -> Result<(), Box<dyn Error>> {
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
