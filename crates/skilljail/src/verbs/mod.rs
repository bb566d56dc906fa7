//! One function for each verb. Most return whether the answer was yes (exit code 0) or no (1).

mod apply;
mod approve;
mod audit;
mod compile;
mod completions;
mod develop;
mod diff;
mod doctor;
mod exec;
mod grant;
mod infer;
mod inspect;
mod install;
mod mcp;
mod project;
mod revoke;
mod run;
mod scan;
mod session;
mod setup;
mod status;
mod supervise;
mod undo;
mod why;
mod wrapped;

use anyhow::Result;
use skilljail_core::client::names::PRODUCT;
use skilljail_runner::backend::BackendOptions;

use crate::arguments::Verb;
use crate::context::CliContext;

/// Returns the exit code.
pub fn run(cli: &CliContext, verb: Verb) -> Result<u8> {
    let yes = match verb {
        Verb::Run { skill, backend, strict, yes, command } => {
            return run::run(cli, &skill, yes, BackendOptions { backend, strict }, command);
        }
        Verb::Exec { command } => return exec::exec(cli, command),
        Verb::Mcp(arguments) => return mcp::mcp(cli, &arguments),
        Verb::Wrapped { arguments } => return wrapped::wrapped(cli, arguments),
        Verb::Setup(arguments) => setup::setup(cli, &arguments),
        Verb::Supervise { detach } => supervise::supervise(cli.require_session()?, detach),
        Verb::Infer(arguments) => infer::infer(cli, &arguments),
        Verb::Check { skill, strict } => inspect::check(cli, &skill, strict),
        Verb::Scan(arguments) => scan::scan(cli, &arguments),
        Verb::Diff { skill } => diff::diff(cli, &skill),
        Verb::RiskFlags => crate::risk_flags::for_dialog(cli),
        Verb::Compile { skill, backend } => compile::compile(cli, &skill, backend),
        Verb::Compose { skills, strict } => inspect::compose(cli, &skills, strict),
        Verb::Approve(arguments) => approve::approve(cli, &arguments),
        Verb::Revoke { skill, kind, value } => revoke::revoke(cli, &skill, kind.zip(value)),
        Verb::Project { task } => project::project(cli, task),
        Verb::Grant(arguments) => grant::grant(cli, &arguments),
        Verb::Request { words, yes, .. } if words[0] == "apply" => {
            apply::apply(cli, &words[1..], yes)
        }
        Verb::Request { .. } => {
            eprintln!(
                "skilljail: a request grants nothing by itself. {PRODUCT} turns it into a dialog when the agent runs it as a command of its own that starts `skilljail request`, with no path. At a shell, use `skilljail grant` or `skilljail release`."
            );
            Ok(false)
        }
        Verb::Status => status::status(cli),
        Verb::Question => status::question(cli),
        Verb::Why { skill, kind, value } => why::why(cli, &skill, kind, &value),
        Verb::Release => session::release(cli),
        Verb::Off { time } => session::turn_off(cli, time),
        Verb::On => session::turn_on(cli),
        Verb::Pause => session::pause(cli),
        Verb::Resume => session::resume(cli),
        Verb::Abort => session::abort(cli),
        Verb::Dev { skill } => develop::develop(cli, &skill),
        Verb::Audit(arguments) => audit::audit(cli, &arguments),
        Verb::Undo(arguments) => undo::undo(cli, &arguments),
        Verb::Doctor { backend } => doctor::doctor(cli, backend),
        Verb::Install => install::install(cli),
        Verb::Uninstall => install::uninstall(cli),
        Verb::Completions { shell } => completions::completions(shell),
    }?;
    Ok(if yes { 0 } else { 1 })
}
