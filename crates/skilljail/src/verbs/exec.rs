//! `exec`: what the client's shell turns into while a skill is loaded. It redeems the command's
//! ticket, which names the skill, and sends the command to that skill's supervisor.

use std::ffi::OsString;
use std::fs::File;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, anyhow, bail, ensure};
use rustix::stdio::{stderr, stdin, stdout};
use skilljail_core::ceiling::{Ceiling, Forbidden};
use skilljail_core::client::command_shell::CommandShell;
use skilljail_core::client::{sandbox, shell_shim, task_output};
use skilljail_core::denial::Denial;
use skilljail_core::mutex::lock_ignoring_poison;
use skilljail_core::packages::PACKAGE_DIRS;
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::Access;
use skilljail_core::shell::simple_command;
use skilljail_core::text::{printable, printable_whole};
use skilljail_jail::Channel;
use skilljail_runner::session::{Request, Response, RunRequest, jail_key};
use skilljail_runner::{Job, review_jails};
use skilljail_store::audit::Event;
use skilljail_store::effective::{Confinement, Permissions};
use skilljail_store::messages;
use skilljail_store::session::Session;
use skilljail_store::session_state::{LoadedSkill, SessionState, TicketAction, TicketOutcome};

use super::supervise;
use crate::context::CliContext;
use crate::jailed::{FORWARDED_SIGNALS, NOT_STARTED, exec_unjailed, print_notes};

/// A second attempt follows a jail that a limit has killed, and a third a race with another `exec`.
const MAX_ATTEMPTS: usize = 3;

pub fn exec(cli: &CliContext, arguments: Vec<OsString>) -> Result<u8> {
    let session = cli.require_session()?;
    let shell = CommandShell::recognise(&arguments)?;
    if shell.as_ref().is_some_and(|shell| shell_shim::is_inert(&shell.command)) {
        return Ok(0);
    }
    ensure!(!sandbox::is_inside(cli.host()), "not run. {}", sandbox::CONFLICT);
    let text = match &shell {
        Some(shell) => shell.command.clone(),
        None => Vec::from_iter(arguments.iter().map(|word| word.to_string_lossy())).join(" "),
    };
    // The agent reads a background command's output from this directory.
    let outputs = shell.as_ref().and_then(|_| task_output::directory(stdout()));
    let (outcome, state) = session.update_state(|state| {
        let files = &mut state.client_mut().files;
        let outputs = outputs.map(|directory| (Access::Read, directory));
        files.extend(outputs.filter(|outputs| !files.contains(outputs)));
        anyhow::Ok((session.redeem_ticket(state, &text)?, state.clone()))
    })?;
    let unjailed = |command: &str| {
        let argv = shell.as_ref().map_or(arguments.clone(), |shell| shell.unjailed_argv(command));
        Err(exec_unjailed(&argv)).context("cannot start the command")
    };

    let (command, loaded) = match outcome {
        TicketOutcome::Accepted(TicketAction::Run { command, under }) => (command, under),
        TicketOutcome::Accepted(TicketAction::Confirm { message }) => {
            if let Some(token) = shell_shim::token_of(&text) {
                session.apply_set_aside(token, &state.client().project)?;
            }
            println!("skilljail: {message}");
            print_notes(&review_jails(session));
            return Ok(0);
        }
        TicketOutcome::Outside(command) => {
            ensure!(Ceiling::load()?.allows_unjailed(), Forbidden("a command with no jail".into()));
            ensure!(shell.is_some(), "not run, because this is not the client's shell");
            let skill = state.skills().governing(None).map_or("", |loaded| &loaded.skill.name);
            session.audit().record(
                skill,
                Event::Start { command: printable_whole(&command), trusted: true },
            )?;
            return unjailed(&command);
        }
        // Only the client's own shell may run outside a jail by way of `exec`.
        TicketOutcome::UsersOwn if shell.is_some() => return unjailed(&text),
        TicketOutcome::UsersOwn => bail!("not run, because no skill is in play in this session"),
        TicketOutcome::Refused(refusal) => bail!(messages::ticket_refusal(refusal)),
    };
    match session.confinement(&state, &loaded)? {
        Confinement::Sealed(reason) => {
            print_notes(&[messages::sealed(&state, &loaded.skill, &reason)]);
            Ok(NOT_STARTED)
        }
        Confinement::Trusted => {
            let start = Event::Start { command: printable(&command), trusted: true };
            session.audit().record(&loaded.skill.name, start)?;
            unjailed(&command)
        }
        Confinement::Jailed(permissions) => {
            let jailed = JailedCommand { cli, session, state, loaded, permissions, command };
            match shell {
                None => jailed.send(arguments, stdin()),
                Some(shell) if jailed.permissions.manifest().allows_shell() => {
                    jailed.run_in_shell(&shell)
                }
                Some(_) => jailed.run_without_shell(),
            }
        }
    }
}

/// A command whose ticket names a jailed skill.
struct JailedCommand<'a> {
    cli: &'a CliContext<'a>,
    session: &'a Session<'a>,
    state: SessionState,
    loaded: LoadedSkill,
    permissions: Permissions,
    command: String,
}

impl JailedCommand<'_> {
    fn run_in_shell(&self, shell: &CommandShell) -> Result<u8> {
        let (cwd_reader, cwd_writer) = std::io::pipe()?;
        let argv = shell.jailed_argv(&self.command, self.cli.host());
        let status = self.send(argv, cwd_writer.as_fd())?;
        shell.pass_on_cwd(cwd_reader, |cwd| cwd == self.cli.cwd || self.may_keep_cwd(cwd))?;
        Ok(status)
    }

    /// For a manifest with `shell: false`.
    fn run_without_shell(mut self) -> Result<u8> {
        let Some(words) = simple_command(&self.command) else {
            let denial = Denial::new(
                "use a shell".into(),
                "its manifest has `shell: false`; run one program, with no pipe, redirection, wildcard or variable",
                None,
            );
            let skill = &self.loaded.skill;
            self.session.audit().record(&skill.name, (&denial).into())?;
            print_notes(&self.session.report_denials(&mut self.state, skill, &[denial])?);
            return Ok(NOT_STARTED);
        };
        let argv = words.iter().map(|word| self.cli.host().expand(word).into()).collect();
        self.send(argv, File::open("/dev/null")?.as_fd())
    }

    /// The client runs its hooks in the directory of the last `cd`. A hook that names a relative
    /// path, such as `scripts/check.sh`, must not find the jail's file there. Such names are
    /// protected everywhere but inside an installed package, so a `cd` into one does not last.
    fn may_keep_cwd(&self, cwd: &Path) -> bool {
        let Ok(cwd) = CanonicalPath::resolve(cwd) else { return false };
        if !PACKAGE_DIRS.iter().any(|name| cwd.iter().any(|part| part == *name)) {
            return true;
        }
        let confinement = Confinement::Jailed(self.permissions.clone());
        let Ok(policy) = self.session.resolve_policy(&self.state, &self.loaded.skill, &confinement)
        else {
            return false;
        };
        let references = policy.files.references();
        let Some(script) = references.relative_names().next() else { return true };
        print_notes(&[format!(
            "skilljail: this `cd` lasts for this command only, because a hook would run {} from that package's folder.",
            printable(script)
        )]);
        false
    }

    /// Runs `arguments` in the skill's jail, which is started or replaced if need be.
    fn send(&self, arguments: Vec<OsString>, input: BorrowedFd) -> Result<u8> {
        let (session, skill) = (self.session, &self.loaded.skill);
        let config = session.store.config()?;
        let signal_target = forward_signals()?;
        let key = jail_key(session, &self.state, &config, skill, &self.permissions);
        let mut written = self.state.usage(skill).written;
        if session.switch_jail(&format!("{key} {:?}", self.permissions.grants())) {
            print_notes(&review_jails(session));
            written = session.load_state()?.usage(skill).written;
        }
        for _ in 0..MAX_ATTEMPTS {
            let job = Job {
                arguments: arguments.clone(),
                env: self.cli.host().env.clone(),
                cwd: self.cli.cwd.clone().into(),
                label: printable(&self.command),
            };
            let request = RunRequest {
                under: self.loaded.clone(),
                job,
                written,
                may_request: !config.strict,
            };
            let supervisor = Arc::new(supervise::connect(session, &self.loaded, &key)?);
            supervisor.send(&Request::Run(request.into()), &[input, stdout(), stderr()])?;
            *lock_ignoring_poison(&signal_target) = Some(Arc::clone(&supervisor));

            let mut response = Response::Running { notes: Vec::new() };
            while let Response::Running { notes } = response {
                print_notes(&notes);
                response = supervisor.receive()?.ok_or_else(|| jail_stopped(session))?.0;
            }
            match response {
                Response::Running { notes } | Response::Stale { notes } => {
                    print_notes(&notes);
                    session.stop_jail(&key);
                    written = session.load_state()?.usage(skill).written;
                }
                Response::Ended { status, notes, used_peer } => {
                    print_notes(&notes);
                    if used_peer {
                        print_notes(&review_jails(session));
                    }
                    // An abort can kill the command a moment before it stops the supervisor.
                    let is_over = || session.load_state().is_ok_and(|it| it.lifecycle().is_over());
                    if status != Ok(0) && session.is_halted() && is_over() {
                        return Err(jail_stopped(session));
                    }
                    return status.map_err(anyhow::Error::msg);
                }
            }
        }
        bail!("the skill's permissions keep changing; run the command again")
    }
}

/// Starts a thread that sends each signal to the supervisor in the returned slot. While the slot is
/// empty, a signal has its default effect.
fn forward_signals() -> Result<Arc<Mutex<Option<Arc<Channel>>>>> {
    let mut signals = signal_hook::iterator::Signals::new(FORWARDED_SIGNALS)?;
    let slot: Arc<Mutex<Option<Arc<Channel>>>> = Arc::default();
    let target = Arc::clone(&slot);
    std::thread::Builder::new().spawn(move || {
        for signal in signals.forever() {
            match &*lock_ignoring_poison(&target) {
                Some(supervisor) => drop(supervisor.send(&Request::Signal(signal), &[])),
                None => drop(signal_hook::low_level::emulate_default_handler(signal)),
            }
        }
    })?;
    Ok(slot)
}

fn jail_stopped(session: &Session) -> anyhow::Error {
    let state = session.load_state().ok().filter(SessionState::is_in_play);
    let why = state.and_then(|state| messages::halted(state.lifecycle()));
    let why = why.map(|why| format!(", because {why}.")).unwrap_or_default();
    anyhow!("the jail was stopped while the command ran{why}")
}
