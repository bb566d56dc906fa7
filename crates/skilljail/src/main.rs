//! The `skilljail` command, and the runner that joins jail, proxy and audit log.

#![forbid(unsafe_code)]

mod arguments;
mod runner;
mod setting;
mod verbs;

use std::process::ExitCode;

use clap::Parser;

use arguments::{Arguments, Verb};

/// For `run` and `exec`, whose other codes belong to the program.
const NOT_STARTED: u8 = 125;
const BAD_INPUT: u8 = 2;

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let starts_program = matches!(arguments.verb, Verb::Run { .. } | Verb::Exec { .. });
    verbs::perform(arguments).unwrap_or_else(|error| {
        eprintln!("skilljail: {error:#}");
        if starts_program { NOT_STARTED } else { BAD_INPUT }.into()
    })
}
