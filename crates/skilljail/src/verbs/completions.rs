//! `completions`: a script with which a shell completes the verbs and their flags.

use std::io::Write;

use anyhow::Result;
use clap::{Command, CommandFactory};
use clap_complete::Shell;

use crate::arguments::Arguments;

pub fn completions(shell: Shell) -> Result<bool> {
    // The generator would offer the hidden verbs too.
    let all = Arguments::command();
    let verbs = all.get_subcommands().filter(|verb| !verb.is_hide_set());
    let mut shown = Command::new("skilljail")
        .version(env!("CARGO_PKG_VERSION"))
        .args(all.get_arguments())
        .subcommands(verbs);
    // The generator panics if it cannot write, as to a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut shown, "skilljail", &mut script);
    std::io::stdout().write_all(&script)?;
    Ok(true)
}
