//! The `skilljail` command. It parses arguments and prints results; the other crates do the work.

#![forbid(unsafe_code)]

mod arguments;
mod context;
mod hidden_state;
mod jailed;
mod page;
mod programs;
mod risk_flags;
mod verbs;

use std::io;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches};
use skilljail_core::ceiling::{Ban, Forbidden};
use skilljail_core::diagnostics::{self, Role};
use skilljail_core::host_env::HostEnv;
use skilljail_jail::JailError;
use skilljail_store::audit::Redactor;

use arguments::{Arguments, Verb};
use context::CliContext;

const NO: u8 = 1;
const BAD_INPUT: u8 = 2;

fn main() -> ExitCode {
    // A backend with a launcher, and Seatbelt, execute this program again as one of a jail's processes.
    #[cfg(target_os = "linux")]
    if let [name, first] = &std::env::args_os().take(3).collect::<Vec<_>>()[..]
        && name == skilljail_jail::MONITOR_PATH
    {
        let status = skilljail_jail::monitor_main(&first.to_string_lossy());
        return status
            .inspect_err(|error| eprintln!("{error}"))
            .map_or(1, |code| code as u8)
            .into();
    }
    if let Some(code) = programs::run_if_named() {
        return code;
    }
    if let Some(code) = skilljail_jail::seatbelt::perform_own_verb() {
        return code;
    }
    if let Some(code) = skilljail_runner::keys::act_as_gits_signer() {
        return code;
    }

    let matches = Arguments::command().get_matches();
    let arguments = Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let starts_program = matches!(arguments.verb, Verb::Run { .. } | Verb::Exec { .. });
    let code =
        run(matches.subcommand_name().unwrap_or_default(), arguments).unwrap_or_else(|error| {
            // Other errors are not logged, since they can quote a command line.
            let causes = error.chain().filter(|it| it.is::<JailError>() || it.is::<io::Error>());
            causes.for_each(|cause| log::error!("{cause}"));
            eprintln!("skilljail: {error:#}");
            let failure = if error.is::<Forbidden>() || error.is::<Ban>() { NO } else { BAD_INPUT };
            if starts_program { jailed::NOT_STARTED } else { failure }
        });
    log::debug!("exiting with {code}");
    code.into()
}

fn run(verb_name: &str, arguments: Arguments) -> Result<u8> {
    let host = HostEnv::current()?;
    hidden_state::refuse_in_jail(&host, verb_name, &arguments.verb)?;
    let is_supervisor = matches!(arguments.verb, Verb::Supervise { .. });
    let role = if is_supervisor { Role::Supervisor } else { Role::Command };
    // `exec` would repeat the warning after every command, and the session's first hook gives it.
    if let Err(warning) = diagnostics::init(&host, role, |env, text| Redactor::of(env).redact(text))
        && !matches!(arguments.verb, Verb::Exec { .. } | Verb::Wrapped { .. })
    {
        eprintln!("skilljail: {warning}");
    }
    let (version, system) = (env!("CARGO_PKG_VERSION"), rustix::system::uname());
    log::debug!(
        "skilljail {version}, verb `{verb_name}`, on {:?} {:?}",
        system.release(),
        system.machine()
    );
    if let Err(error) = programs::upgrade_separate_programs(&host.install) {
        log::error!("cannot replace an earlier version's hook programs: {error}");
    }
    verbs::run(&CliContext::new(&host, &arguments)?, arguments.verb)
}
