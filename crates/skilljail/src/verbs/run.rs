//! `run`: one program in a jail of its own, which ends when the program does.

use std::ffi::OsString;

use anyhow::{Context, Result, bail};
use rustix::stdio::{stderr, stdin, stdout};
use signal_hook::iterator::Signals;
use skilljail_core::ceiling::Ceiling;
use skilljail_core::denial::Audience;
use skilljail_core::skill::Skill;
use skilljail_core::text::{listed, printable, shell_line, shell_word};
use skilljail_runner::backend::{self, BackendOptions};
use skilljail_runner::{Job, Mode, Supervisor, SupervisorOptions};
use skilljail_store::audit::Event;
use skilljail_store::effective::{Authorization, Purpose, SealReason};
use skilljail_store::messages;

use crate::context::CliContext;
use crate::jailed::{FORWARDED_SIGNALS, exec_unjailed, or_restart, print_notes, wait_forwarding};

/// `typed` is the skill's name or path as the user gave it, which suggested commands repeat.
pub fn run(
    cli: &CliContext,
    typed: &str,
    yes: bool,
    backend: BackendOptions,
    arguments: Vec<OsString>,
) -> Result<u8> {
    let (store, skill, typed) = (cli.store, &cli.skill(typed)?, &shell_word(typed));
    let label = printable(shell_line(arguments.iter().map(|it| it.to_string_lossy())));
    let audit = store.audit(cli.session_id());

    let config = store.config();
    let fork = |config| backend::fork_early_monitor(store, config, skill, backend.backend);
    let early_monitor = config.as_ref().ok().and_then(fork);

    let purpose = if yes { Purpose::RunUnapproved } else { Purpose::Run };
    let (policy, permissions) = match store.authorize(skill, &cli.workspace()?, purpose)? {
        Authorization::Jailed { policy, permissions } => (policy, permissions),
        Authorization::Sealed(reason) => bail!(sealed(skill, typed, &reason)),
        Authorization::Trusted { tree_sha256 } => {
            let start = Event::Start { command: label.clone(), trusted: true };
            audit.with_skill_hash(&tree_sha256).record(&skill.name, start)?;
            drop(early_monitor);
            return Err(exec_unjailed(&arguments)).context(format!("cannot start `{label}`"));
        }
    };

    let (config, audit) = (&config?, audit.with_skill_hash(permissions.tree_sha256()));
    let options = SupervisorOptions {
        store,
        config,
        skill,
        permissions: &permissions,
        audit,
        backend,
        early_monitor,
        mode: Mode::Run,
    };
    let job = Job { arguments, env: cli.host().env.clone(), cwd: cli.cwd.clone().into(), label };
    let started = Supervisor::start_while(*policy, options, |supervisor| {
        Ok((
            Signals::new(FORWARDED_SIGNALS)?,
            supervisor.spawn(job, [stdin(), stdout(), stderr()])?,
        ))
    });
    let (supervisor, spawned) = or_restart(started, None)?;
    let status = spawned
        .and_then(|(signals, command)| wait_forwarding(&supervisor, signals, command, || ()));
    supervisor.stop();

    let denials = supervisor.take_denials();
    let is_overruled = !denials.is_empty() && store.is_trust_overruled(skill);
    let ceiling = Ceiling::in_force();
    let denials = denials.into_iter().map(|denial| ceiling.review(denial));
    let lines = denials.map(|denial| denial.line(&skill.name, Audience::Shell { typed }));
    let lines = lines.chain(is_overruled.then(|| messages::trust_overruled(skill)));
    let notes = Vec::from_iter(lines.chain(supervisor.take_notes(true)));
    print_notes(&notes);
    print_notes(&supervisor.take_backend_notes(!matches!(status, Ok(0)) && notes.is_empty()));
    status
}

fn sealed(skill: &Skill, typed: &str, reason: &SealReason) -> String {
    let name = &skill.name;
    match reason {
        SealReason::NotApproved => format!(
            "{name} is not approved, so it is sealed and nothing runs. Run `skilljail approve {typed}`, or give --yes for this run."
        ),
        SealReason::Changed { changes } => format!(
            "{name} has changed since it was approved (R5): {}. Run `skilljail approve {typed}` to see what it asks for now.",
            listed(changes, 8)
        ),
        SealReason::Banned(ban) => format!("{}.", messages::banned(skill, ban)),
        SealReason::ApprovalsMoved { settings_file } => {
            format!("{name} is sealed: {}.", messages::approvals_moved(settings_file))
        }
    }
}
