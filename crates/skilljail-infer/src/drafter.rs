//! `drafter`: inference as a program, which reads a [`Task`] and prints a [`Report`], both as JSON.

use std::error::Error;
use std::ffi::OsString;
use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use serde::{Deserialize, Serialize};
use serde_json::{Value, to_value};
use skilljail_core::classes::Class;
use skilljail_core::manifest::Grant;
use skilljail_core::path::CanonicalPath;
use skilljail_core::skill::Skill;

use crate::{Options, infer};

pub const PROGRAM: &str = "drafter";

#[derive(Serialize, Deserialize)]
pub struct Task {
    name: String,
    /// A `Skill` could not be sent whole, as these need not be UTF-8.
    root: OsString,
    plugin: Option<OsString>,
    options: Options,
    /// What the skill's jailed runs were refused.
    observed: Vec<(Grant, Option<Class>)>,
}

/// A [`crate::Draft`], and the manifest that it gives.
#[derive(Serialize, Deserialize)]
pub struct Report {
    pub rules: Value,
    pub flags: Value,
    pub skipped: Value,
    pub manifest: String,
}

impl Task {
    pub fn new(skill: &Skill, options: Options, observed: Vec<(Grant, Option<Class>)>) -> Self {
        let plugin = skill.plugin.as_ref().map(|plugin| plugin.as_os_str().into());
        let (name, root) = (skill.name.clone(), skill.root.as_os_str().into());
        Self { name, root, plugin, options, observed }
    }
}

pub fn main() -> ExitCode {
    answer()
        .inspect_err(|error| eprintln!("{error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn answer() -> Result<(), Box<dyn Error>> {
    let Task { name, root, plugin, options, observed } =
        serde_json::from_reader(io::stdin().lock())
            .map_err(|_| "start this with `skilljail infer SKILL`")?;
    let skill = Skill {
        id: name.clone(),
        name,
        root: CanonicalPath::assume(&root),
        found_at: root.into(),
        plugin: plugin.map(CanonicalPath::assume),
    };
    let mut draft = infer(&skill, options)?;
    observed.into_iter().for_each(|(grant, class)| draft.add_observed(grant, class));
    let report = Report {
        manifest: draft.manifest(),
        rules: to_value(draft.rules)?,
        flags: to_value(draft.flags)?,
        skipped: to_value(draft.skipped)?,
    };
    let mut output = BufWriter::new(io::stdout().lock());
    serde_json::to_writer(&mut output, &report)?;
    Ok(output.flush()?)
}
