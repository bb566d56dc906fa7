//! The `skilljail` command.

#![forbid(unsafe_code)]

mod arguments;
mod client_shell;
mod context;
mod jailed;
mod verbs;

use std::process::ExitCode;

use clap::Parser;

use arguments::{Arguments, Verb};

/// For `run` and `exec`, whose other codes belong to the program.
const NOT_STARTED: u8 = 125;
const BAD_INPUT: u8 = 2;

fn main() -> ExitCode {
    #[cfg(target_os = "linux")]
    if let [name, first] = &std::env::args_os().take(3).collect::<Vec<_>>()[..]
        && name == skilljail_jail::KEEPER_NAME
    {
        let kept = skilljail_jail::keep_inside(&first.to_string_lossy());
        return kept.inspect_err(|error| eprintln!("{error}")).map_or(1, |code| code as u8).into();
    }
    if let Some(code) = skilljail_jail::seatbelt::perform_own_verb() {
        return code;
    }
    let arguments = Arguments::parse();
    let starts_program = matches!(arguments.verb, Verb::Run { .. } | Verb::Exec { .. });
    verbs::perform(arguments).unwrap_or_else(|error| {
        eprintln!("skilljail: {error:#}");
        if starts_program { NOT_STARTED } else { BAD_INPUT }.into()
    })
}
