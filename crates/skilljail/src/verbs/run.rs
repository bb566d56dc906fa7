//! `skilljail run`: one program in a jail of its own, which ends when the program does.

use std::ffi::OsString;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;

use anyhow::{Context, Result, bail};
use rustix::stdio::{stderr, stdin, stdout};
use signal_hook::iterator::backend::SignalDelivery;
use signal_hook::iterator::exfiltrator::SignalOnly;
use skilljail_core::denial::Reader;
use skilljail_core::policy::{Policy, Scope};
use skilljail_core::skill::Digest;
use skilljail_core::text::{listed, printable, word};
use skilljail_jail::Storage;
use skilljail_store::audit::Event;
use skilljail_store::lock::Standing;

use crate::context::CliContext;
use skilljail_runner::backend::{self, BackendOptions};
use skilljail_runner::{Job, Launch, Supervisor, User};

pub fn run(
    cli: &CliContext,
    skill: &str,
    yes: bool,
    options: BackendOptions,
    arguments: Vec<OsString>,
) -> Result<u8> {
    let (machine, store) = (cli.machine(), cli.store);
    let (name, skill, workspace) = (word(skill), cli.skill(skill)?, cli.workspace()?);
    let lock = match store.standing(&skill, &Digest::of(&skill)?)? {
        Standing::Approved(lock) => lock,
        Standing::Unapproved if yes => store.offer(&skill, &workspace)?.lock,
        Standing::Unapproved => bail!(
            "{} is not approved, so it is sealed and nothing runs. Run `skilljail approve {name}`, or give --yes for this run.",
            skill.name
        ),
        Standing::Changed(_, changes) => bail!(
            "{} has changed since it was approved (R5): {}. Run `skilljail approve {name}` to see what it asks for now.",
            skill.name,
            listed(changes, 8)
        ),
    };
    let label = printable(
        arguments
            .iter()
            .map(|argument| word(argument.to_string_lossy()))
            .collect::<Vec<_>>()
            .join(" "),
    );
    let audit = store.audit(cli.session_id()).about(&lock.tree_sha256);
    if lock.trusted {
        audit.record(&skill.name, Event::Start { command: label.clone(), trusted: true })?;
        return Err(std::process::Command::new(&arguments[0]).args(&arguments[1..]).exec())
            .with_context(|| format!("cannot start `{label}`"));
    }

    let config = &store.config()?;
    let backend = backend::choose(store, config, &skill, options)?;
    let policy = Policy::resolve_approved(
        &lock.manifest_in(workspace.project()),
        Scope::new(machine, &workspace, &skill),
    )?;
    let storage = Storage { tmp: None, data: Some(store.data_folder(&skill)), skill_copy: None };
    let (supervisor, events) = Supervisor::start(
        policy,
        Launch { store, config, skill: &skill, storage, audit, backend, user: User::Shell },
    )?;
    let job = Job { arguments, env: machine.env.clone(), cwd: cli.cwd.clone().into(), label };
    // The command is queued first, so that all the rest happens while the jail is being built.
    let running = supervisor.begin(job, [stdin(), stdout(), stderr()], true);
    let status = (|| {
        let (reader, writer) = UnixStream::pair()?;
        let mut signals = SignalDelivery::with_pipe(
            reader.try_clone()?,
            writer,
            SignalOnly,
            crate::jailed::FORWARDED_SIGNALS,
        )?;
        let (listeners, running) = (supervisor.ready(&events)?, running?);
        supervisor.attend(&events, listeners, Some(reader.as_fd()), || {
            signals.pending().for_each(|signal| supervisor.signal(running.id, signal));
            supervisor.is_idle()
        });
        supervisor.finish(running)
    })();
    supervisor.stop();
    // A folder is called by its name in the line, and by what was typed in the command that it suggests.
    let notes: Vec<_> = supervisor
        .take_denials()
        .iter()
        .map(|denial| denial.line(&skill.name, Reader::Shell { typed: &name }))
        .chain(supervisor.take_notes_on_protected())
        .chain(supervisor.changes.take_notes())
        .collect();
    crate::jailed::print_notes(&notes);
    crate::jailed::print_notes(
        &supervisor.notes_on_walls(!matches!(status, Ok(0)) && notes.is_empty()),
    );
    status
}
