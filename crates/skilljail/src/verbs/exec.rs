//! `skilljail exec`: takes over the client's shell, redeems the ticket, and sends the command to its jail.

use std::ffi::OsString;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use rustix::stdio::{stderr, stdin, stdout};
use skilljail_core::classes::PACKAGE_FOLDERS;
use skilljail_core::denial::Denial;
use skilljail_core::path::CanonicalPath;
use skilljail_core::shell::simple_command;
use skilljail_core::text::printable;
use skilljail_jail::Channel;
use skilljail_store::audit::Event;
use skilljail_store::force::Force;
use skilljail_store::guard;
use skilljail_store::ledger::{Errand, Ledger};
use skilljail_store::redeem::Redemption;
use skilljail_store::session::Session;

use crate::NOT_STARTED;
use crate::client_shell::ClientShell;
use skilljail_runner::Job;
use skilljail_runner::server::{JailSpec, Request, Response};

pub const CLIENT_SANDBOX: &str = "Claude Code's own sandbox is on, and no jail can start inside it, so skills run no commands. Set \"sandbox\": {\"enabled\": false} in Claude Code's settings, or use /sandbox.";

pub fn exec(session: &Session, cwd: &Path, arguments: Vec<OsString>) -> Result<u8> {
    let machine = session.store.machine;
    ensure!(machine.var("SANDBOX_RUNTIME").is_none(), "not run. {CLIENT_SANDBOX}");
    let shell = ClientShell::recognise(&arguments)?;
    let plain = || {
        arguments.iter().map(|argument| argument.to_string_lossy()).collect::<Vec<_>>().join(" ")
    };
    let text = shell.as_ref().map_or_else(plain, |shell| shell.command.clone());
    let (redemption, mut ledger) =
        session.update(|ledger| anyhow::Ok((session.redeem(ledger, &text)?, ledger.clone())))?;
    let (command, under) = match redemption {
        // What is not the client's shell has no business running outside a jail by way of `exec`.
        Redemption::UsersOwn if shell.is_none() => {
            bail!("not run, because no skill is in play in this session")
        }
        Redemption::UsersOwn => return unjailed(shell, arguments, &text),
        Redemption::Refused(why) => bail!(why),
        Redemption::Errand(Errand::Run { command, under }) => (command, under),
        Redemption::Errand(Errand::Confirm { message }) => {
            if let Some(token) = guard::token_of(&text) {
                session.apply_set_aside(token, &ledger.client.project)?;
            }
            println!("skilljail: {message}");
            return Ok(0);
        }
    };

    let mut force = session.force(&ledger, &under)?;
    let needs_shell = match &mut force {
        Force::Sealed => {
            crate::jailed::print_notes(&[session.sealed_notice(&ledger, &under.skill)]);
            return Ok(NOT_STARTED);
        }
        Force::Trusted => {
            let start = Event::Start { command: printable(&command), trusted: true };
            session.audit().record(&under.skill.name, start)?;
            return unjailed(shell, arguments, &command);
        }
        Force::Jailed { manifest, .. } => {
            // Tools are the hooks' business, so granting one leaves the jail standing.
            manifest.tools = Default::default();
            manifest.allows_shell()
        }
    };
    let roots =
        [ledger.client.project.clone()].into_iter().chain(ledger.client.added.clone()).collect();
    let written = ledger.usage(&under.skill).written;
    let limits = session.store.config()?.limits;
    let spec = JailSpec { skill: under.skill, force, roots, limits };
    let job = |arguments| Job {
        arguments,
        env: machine.env.clone(),
        cwd: cwd.into(),
        label: printable(&command),
    };
    match shell {
        None => send(session, &spec, written, job(arguments), stdin()),
        Some(shell) if needs_shell => shell.reporting_cwd(
            |report| send(session, &spec, written, job(shell.jailed(&command, machine)), report),
            |next| next == cwd || may_stay_in(session, &ledger, &spec, next),
        ),
        Some(_) => {
            let Some(words) = simple_command(&command) else {
                let denial = Denial::new(
                    "use a shell".into(),
                    "its manifest has `shell: false`; run one program, with no pipe, redirection, wildcard or variable",
                    None,
                );
                session.audit().record(&spec.skill.name, (&denial).into())?;
                crate::jailed::print_notes(&session.explain(
                    &mut ledger,
                    &spec.skill,
                    &[denial],
                )?);
                return Ok(NOT_STARTED);
            };
            let words = words.iter().map(|word| machine.expand(word).into()).collect();
            send(session, &spec, written, job(words), std::fs::File::open("/dev/null")?.as_fd())
        }
    }
}

/// The client starts its hooks wherever the last `cd` led. One that names `scripts/check.sh` must
/// not find a file of the jail's by that name, and in a package no such name is protected.
fn may_stay_in(session: &Session, ledger: &Ledger, spec: &JailSpec, folder: &Path) -> bool {
    let Ok(folder) = CanonicalPath::resolve(folder) else { return false };
    if !PACKAGE_FOLDERS.iter().any(|name| folder.iter().any(|part| part == *name)) {
        return true;
    }
    let Ok(policy) = session.policy(ledger, &spec.skill, &spec.force) else {
        return false;
    };
    let references = policy.files.references();
    let Some(script) = references.relative_names().next() else { return true };
    crate::jailed::print_notes(&[format!(
        "skilljail: this `cd` lasts for this command only, because a hook would run {} from that package's folder.",
        printable(script)
    )]);
    false
}

fn unjailed(shell: Option<ClientShell>, arguments: Vec<OsString>, command: &str) -> Result<u8> {
    let arguments = shell.map_or(arguments, |shell| shell.unjailed(command));
    Err(std::process::Command::new(&arguments[0]).args(&arguments[1..]).exec())
        .context("cannot start the command")
}

fn send(
    session: &Session,
    spec: &JailSpec,
    written: u64,
    job: Job,
    input: BorrowedFd,
) -> Result<u8> {
    let mut ask = Request::Run { spec: spec.clone().into(), job, written };
    let mut signals = signal_hook::iterator::Signals::new(crate::jailed::FORWARDED_SIGNALS)?;
    let current: Arc<std::sync::Mutex<Option<Arc<Channel>>>> = Arc::default();
    let forwarding = Arc::clone(&current);
    std::thread::spawn(move || {
        for signal in signals.forever() {
            match forwarding.lock().ok().as_deref() {
                Some(Some(supervisor)) => drop(supervisor.send(&Request::Signal(signal), &[])),
                _ => drop(signal_hook::low_level::emulate_default_handler(signal)),
            }
        }
    });
    // A second try follows a change of permissions, and a third a race with another runner's.
    for _ in 0..3 {
        let supervisor = Arc::new(super::supervise::connect(session, spec)?);
        supervisor.send(&ask, &[input, stdout(), stderr()])?;
        *current.lock().map_err(|_| anyhow!("a thread failed"))? = Some(Arc::clone(&supervisor));
        let answer = supervisor.receive()?.map(|(answer, _)| answer);
        match answer.ok_or_else(|| cut_short(session))? {
            Response::Stale { notes } => {
                crate::jailed::print_notes(&notes);
                session.stop_jail(&spec.skill.key());
                if let Request::Run { written, .. } = &mut ask {
                    *written = session.read()?.usage(&spec.skill).written;
                }
            }
            Response::Ended { status, notes } => {
                crate::jailed::print_notes(&notes);
                // An abort can reach the command a moment before it reaches the supervisor.
                let is_over = || session.read().is_ok_and(|ledger| ledger.state.is_over());
                if status != Ok(0) && session.stands_still() && is_over() {
                    return Err(cut_short(session));
                }
                return status.map_err(|problem| anyhow!(problem));
            }
        }
    }
    bail!("the skill's permissions keep changing; run the command again")
}

fn cut_short(session: &Session) -> anyhow::Error {
    let why = session
        .read()
        .ok()
        .filter(|ledger| ledger.is_in_play())
        .and_then(|ledger| ledger.state.standstill());
    let why = why.map(|why| format!(", because {why}.")).unwrap_or_default();
    anyhow!("the jail was stopped while the command ran{why}")
}
