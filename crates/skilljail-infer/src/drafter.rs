//! `drafter`: inference as a process of its own. It reads a task on stdin and prints the result, both as JSON.
//!
//! `skilljail` starts it in a jail, because tree-sitter's parsers are C code and a skill chooses
//! their input. It has no environment there, and can read only the skills and plugins of its task.

use std::error::Error;
use std::io::{self, Write};
use std::process::ExitCode;

use serde::{Deserialize, Serialize};
use serde_json::json;
use skilljail_core::classes::Class;
use skilljail_core::manifest::Grant;

use crate::{Assessment, Options, Subject, assess, infer, infer_for_plugin};

#[derive(Serialize, Deserialize)]
pub enum Task {
    /// Prints one draft. `observed` is what the skill's jailed runs were refused.
    Draft { subject: Subject, minimal: bool, observed: Vec<(Grant, Option<Class>)> },
    /// Prints an [`Outcome`] for each in turn, on a line of its own. So if the program crashes, the
    /// first subject with no line is the cause.
    Assess(Vec<Subject>),
}

/// The error says why nothing of the subject could be read.
pub type Outcome = Result<Assessment, String>;

pub fn main() -> ExitCode {
    run()
        .inspect_err(|error| eprintln!("{error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn run() -> Result<(), Box<dyn Error>> {
    let task = serde_json::from_reader(io::stdin().lock())
        .map_err(|_| "start this with `skilljail infer SKILL`")?;
    let mut stdout = io::stdout().lock();
    match task {
        Task::Draft { subject, minimal, observed } => {
            let options = Options { minimal };
            let mut draft = match subject.commands {
                Some(_) => infer_for_plugin(&subject, options)?,
                None => infer(&subject.skill(), options)?,
            };
            observed.into_iter().for_each(|(grant, class)| draft.add_observed(grant, class));
            let report = json!({
                "rules": draft.rules, "flags": draft.flags, "skipped": draft.skipped, "manifest": draft.manifest(),
            });
            stdout.write_all(report.to_string().as_bytes())?;
        }
        Task::Assess(subjects) => {
            for subject in &subjects {
                let outcome: Outcome = assess(subject).map_err(|error| error.to_string());
                stdout.write_all((serde_json::to_string(&outcome)? + "\n").as_bytes())?;
            }
        }
    }
    Ok(stdout.flush()?)
}
