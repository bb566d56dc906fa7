//! One function for each verb. Each returns its exit code: 0 for yes and 1 for no.

mod apply;
mod approve;
mod audit;
mod compile;
mod doctor;
mod exec;
mod grant;
mod hook_entries;
mod import;
mod infer;
mod inspect;
mod install;
mod mcp;
mod run;
mod session;
mod supervise;
pub mod undo;
mod why;

use std::process::ExitCode;

use anyhow::Result;
use skilljail_core::machine::Machine;

pub use audit::Audit;
pub use mcp::Mcp;

use crate::arguments::{Arguments, Verb};
use crate::context::CliContext;

pub fn perform(arguments: Arguments) -> Result<ExitCode> {
    let machine = Machine::current()?;
    let cli = &CliContext::new(&machine, &arguments)?;
    let yes = match arguments.verb {
        Verb::Run { skill, backend, strict, yes, command } => {
            let options = skilljail_runner::backend::BackendOptions { backend, strict };
            return run::run(cli, &skill, yes, options, command).map(ExitCode::from);
        }
        Verb::Exec { command } => {
            return exec::exec(cli.require_session()?, &cli.cwd, command).map(ExitCode::from);
        }
        Verb::Supervise { detach } => {
            supervise::supervise(cli.require_session()?, detach).map(|()| true)
        }
        Verb::Infer(arguments) => infer::infer(cli, &arguments),
        Verb::Check { skill, strict } => inspect::check(cli, &skill, strict),
        Verb::Compile { skill, backend } => compile::compile(cli, &skill, backend),
        Verb::Compose { skills, strict } => inspect::compose(cli, &skills, strict),
        Verb::Approve(arguments) => approve::approve(cli, &arguments),
        Verb::Revoke { skill } => approve::revoke(cli, &skill),
        Verb::Grant(arguments) => grant::grant(cli, &arguments),
        Verb::Request { words, yes } if words[0] == "apply" => apply::apply(cli, &words[1..], yes),
        Verb::Request { .. } => {
            eprintln!(
                "skilljail: a request grants nothing by itself. Claude Code turns it into a dialog when the agent runs it; at a shell, use `skilljail grant`."
            );
            Ok(false)
        }
        Verb::Status => session::status(cli),
        Verb::Why { skill, kind, value } => why::why(cli, &skill, kind, &value),
        Verb::Release => session::release(cli),
        Verb::Pause => session::pause(cli),
        Verb::Resume => session::resume(cli),
        Verb::Abort => session::abort(cli),
        Verb::Dev { skill } => session::develop(cli, &skill),
        Verb::Audit(arguments) => audit::audit(cli, &arguments),
        Verb::Undo(arguments) => undo::undo(cli, &arguments),
        Verb::Mcp(arguments) => return mcp::mcp(cli, &arguments).map(ExitCode::from),
        Verb::Doctor { backend } => doctor::doctor(cli, backend),
        Verb::Install => install::install(cli),
        Verb::Uninstall => install::uninstall(cli),
    }?;
    Ok(if yes { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
