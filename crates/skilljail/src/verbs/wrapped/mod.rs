//! `wrapped`, the hidden verb behind the [wrapper](skilljail_core::client::wrapper). It finds out
//! whose command it has been given, and runs that in the right jail, with none, or not at all.

mod hook;
mod jailed;
mod plugin;
mod server;
mod user;

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use skilljail_core::client::names::PRODUCT;
use skilljail_core::client::plugin_code::{CodeKind, Program};
use skilljail_core::client::wrapper::{self, PLUGIN_CODE, SetupPaths, USER_HOOK};
use skilljail_core::client::{sandbox, vars};
use skilljail_core::host_env::HostEnv;
use skilljail_store::setup::Setup;

use crate::context::CliContext;
use crate::jailed::exec_unjailed;

/// The exit code for a hook that was not run. The client shows its stderr, and blocks nothing
/// unless the hook's `onFailure` says so.
const NOT_RUN: u8 = 1;

/// One start of the wrapper.
struct Call<'a> {
    cli: &'a CliContext<'a>,
    setup: Setup,
}

pub fn wrapped(cli: &CliContext, arguments: Vec<String>) -> Result<u8> {
    let run = || {
        let call = Call { cli, setup: current_setup(cli)? };
        call.dispatch(&arguments)
    };
    Ok(run().unwrap_or_else(|error| {
        eprintln!("skilljail: not run: {error:#}");
        NOT_RUN
    }))
}

/// Undoes a setup that SkillJail's removal has left behind, so that the next session is as before.
fn current_setup(cli: &CliContext) -> Result<Setup> {
    let load =
        || cli.store.setup_record()?.context("SkillJail's setup is gone; run `skilljail setup`");
    let setup = load()?;
    if !setup.is_orphaned(&cli.store) || sandbox::is_inside(cli.host()) {
        return Ok(setup);
    }
    let parent = rustix::process::getppid().map(|pid| pid.as_raw_nonzero().get());
    cli.store.undo_setup(cli.host().var(vars::PID).and_then(|pid| pid.parse().ok()).or(parent))?;
    load()
}

impl Call<'_> {
    fn host(&self) -> &HostEnv {
        self.cli.host()
    }

    fn dispatch(&self, arguments: &[String]) -> Result<u8> {
        match arguments {
            [] => self.check_shell_command(),
            [flag, name, id] if flag == PLUGIN_CODE => plugin::pinned(self, name, id),
            [flag, words @ ..] if flag == USER_HOOK && !words.is_empty() => {
                user::hook(self, Program::Exec(words.to_vec()))
            }
            [line] => self.as_prefix(line),
            _ => bail!("this is for the wrapper that `skilljail setup` writes"),
        }
    }

    /// Runs `line`, for which the client has started the wrapper as its shell prefix.
    fn as_prefix(&self, line: &str) -> Result<u8> {
        // The prefix also applies to a server of a pinned copy, which names the wrapper already.
        let words = shlex::split(line).unwrap_or_default();
        if let [program, rest @ ..] = &words[..]
            && rest.len() == 3
            && *program == SetupPaths::new(self.host()).wrapper.to_string_lossy()
        {
            return self.dispatch(rest);
        }
        let program = Program::Shell(line.into());
        match self.host().var(vars::PLUGIN_ROOT) {
            _ if self.setup.is_undone() => self.unjailed(&program),
            Some(root) => plugin::unpinned(self, &PathBuf::from(root), program),
            None if wrapper::is_for_server(self.host()) => self.unjailed(&program),
            None => user::hook(self, program),
        }
    }

    /// The shell's script has no shim, so SkillJail's hooks are not loaded. If the project's jail has
    /// taken the place of the client's sandbox, the command would have neither.
    fn check_shell_command(&self) -> Result<u8> {
        if self.setup.has_replaced_sandbox() && !sandbox::is_inside(self.host()) {
            let spare = SetupPaths::new(self.host()).spare.join("skilljail");
            let fix = if self.setup.is_undone() {
                format!("Its settings are put back; restart {PRODUCT}")
            } else {
                format!("Turn it on, or run `{} setup --undo`", self.host().show(&spare))
            };
            bail!("SkillJail has taken over from {PRODUCT}'s sandbox, and is not loaded. {fix}.");
        }
        Ok(0)
    }

    /// Starts `program` as the client would have with no SkillJail.
    fn unjailed(&self, program: &Program) -> Result<u8> {
        let argv = match (program, &self.setup.earlier_prefix) {
            (Program::Shell(line), Some(prefix)) => {
                let script = format!("exec {} \"$0\"", wrapper::as_shell_words(prefix));
                vec![SHELL.into(), "-c".into(), script.into(), line.into()]
            }
            _ => argv_of(program),
        };
        Err(exec_unjailed(&argv)).with_context(|| format!("cannot start {}", argv[0].display()))
    }

    /// Leaves `line` for SkillJail's next hook to show the user, once in a session.
    fn alert(&self, line: &str) {
        if let Some(session) = self.cli.session.as_ref().filter(|_| self.is_first_mention(line)) {
            let _ = session.alert(line.into());
        }
    }

    /// Whether this session has not had `line` before. From now on it has.
    fn is_first_mention(&self, line: &str) -> bool {
        let session = self.cli.session.as_ref();
        session.is_none_or(|it| {
            it.update_client_state(|client| client.is_first_mention(line)).unwrap_or(true)
        })
    }
}

/// The shell in which the client runs a hook.
const SHELL: &str = "/bin/sh";

/// Whether the client gives such a command one input, and waits for it to exit.
fn is_hook(kind: CodeKind) -> bool {
    matches!(kind, CodeKind::Hook | CodeKind::StatusLine)
}

fn argv_of(program: &Program) -> Vec<OsString> {
    match program {
        Program::Shell(line) => vec![SHELL.into(), "-c".into(), line.into()],
        Program::Exec(words) => words.iter().map(Into::into).collect(),
    }
}
