//! `skilljail mcp`: starts the file tools in a jail, on the client's own streams.
//!
//! No byte from the client is read out here. This side answers the server's few typed questions,
//! and so keeps the counts and the log where the server cannot reach them.

mod allowance;
mod gate;
mod reach;

use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use clap::Args;
use rustix::stdio::{stdin, stdout};
use skilljail_core::backend::Backend;
use skilljail_core::machine::Env;
use skilljail_core::manifest::parse_duration;
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::{Access, Policy, Scope};
use skilljail_core::skill::Digest;
use skilljail_core::text::{printable, word};
use skilljail_jail::Storage;
use skilljail_mcp::{MAX_QUESTION_BYTES, PROGRAM};
use skilljail_store::audit::Event;
use skilljail_store::lock::Standing;

use crate::context::CliContext;
use allowance::Allowance;
use gate::Gate;
use reach::Reach;
use skilljail_runner::backend::BackendOptions;
use skilljail_runner::{Job, Launch, Supervisor, User};

const TIMED_OUT: u8 = 124;

#[derive(Args)]
pub struct Mcp {
    #[arg(long)]
    skill: String,
    /// Any of `run`'s [default: the strongest that works]
    #[arg(long)]
    backend: Option<Backend>,
    /// Refuse every write; this is the default
    #[arg(long, conflicts_with = "write")]
    readonly: bool,
    /// Let write_file write where the skill may
    #[arg(long)]
    write: bool,
    /// Only the project's files that match, such as 'src/**'; may be repeated
    #[arg(long, value_name = "GLOB")]
    scope: Vec<String>,
    /// Calls of the five tools that read
    #[arg(long, value_name = "N", default_value_t = 500)]
    max_reads: u64,
    /// Calls of write_file
    #[arg(long, value_name = "N", default_value_t = 100)]
    max_writes: u64,
    /// Seconds, or a time such as 30m
    #[arg(long, value_name = "TIME", default_value = "4h", value_parser = duration)]
    max_duration: Duration,
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    let time = text.parse().map(Duration::from_secs).ok().or_else(|| parse_duration(text));
    time.filter(|time| !time.is_zero()).ok_or("write seconds above 0, or a time such as 30m")
}

pub fn mcp(cli: &CliContext, arguments: &Mcp) -> Result<u8> {
    let (machine, store) = (cli.machine(), cli.store);
    let (skill, workspace) = (cli.skill(&arguments.skill)?, cli.workspace()?);
    let lock = match store.standing(&skill, &Digest::of(&skill)?)? {
        Standing::Approved(lock) => lock,
        other => bail!(
            "{} is {}, so no file is served. Run `skilljail approve {}`.",
            skill.name,
            other.name(),
            word(&arguments.skill)
        ),
    };
    let server = CanonicalPath::resolve(&machine.install.join(PROGRAM))?;
    ensure!(server.is_file(), "{} is missing; install SkillJail again", machine.show(&server));

    let (project, scope) = (workspace.project(), Scope::new(machine, &workspace, &skill));
    let granted = Policy::resolve_approved(&lock.manifest_in(project), scope)?;
    let most = if arguments.write { Access::Write } else { Access::Read };
    let reach = Reach::new(machine, granted.files.clone(), &arguments.scope, most)?;
    let audit = store.audit(cli.session_id()).about(&lock.tree_sha256);
    let audit = audit.hiding(&granted.env, &machine.env);
    // Nothing is served that cannot be logged.
    let tree_sha256 = lock.tree_sha256.clone();
    audit.record(&skill.name, Event::Activation { tree_sha256, active: true })?;

    let policy = granted.for_file_tools(scope, &server, &reach.places(), most);
    let options = BackendOptions { backend: arguments.backend, strict: false };
    let config = &store.config()?;
    let backend = skilljail_runner::backend::choose(store, config, &skill, options)?;
    let (supervisor, events) = Supervisor::start(
        policy,
        Launch {
            store,
            config,
            skill: &skill,
            storage: Storage::default(),
            audit: audit.clone(),
            backend,
            user: User::FileTools,
        },
    )?;
    let listeners = supervisor.ready(&events)?;
    crate::jailed::print_notes(&supervisor.notes_on_walls(false));
    let allowance = Allowance::new(arguments.max_reads, arguments.max_writes);
    let mut gate = Gate::new(cli, &supervisor, lock, audit, reach, allowance)?;
    let (ours, theirs) = UnixStream::pair()?;
    let job = Job {
        arguments: vec![server.as_os_str().into(), project.as_os_str().into()],
        env: Env::new(),
        cwd: project.as_os_str().into(),
        label: "the MCP file tools".into(),
    };
    // Every backend passes three streams, so the third carries the server's questions.
    let running = supervisor.begin(job, [stdin(), stdout(), theirs.as_fd()], true)?;
    drop(theirs);

    let in_time = std::thread::scope(|threads| {
        let answering = threads.spawn(|| {
            let outcome = answer(&ours, &mut gate, arguments.max_duration);
            if !matches!(outcome, Ok(true)) {
                supervisor.signal(running.id, signal_hook::consts::SIGKILL);
            }
            outcome
        });
        supervisor.attend(&events, listeners, None, || supervisor.is_idle());
        let _ = ours.shutdown(Shutdown::Read);
        answering.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })?;
    let status = supervisor.finish(running)?;
    crate::jailed::print_notes(&supervisor.take_notes_on_protected());
    crate::jailed::print_notes(&supervisor.changes.take_notes());
    // A limit that stopped the server has no other way to be named.
    if status != 0 {
        supervisor.take_denials().iter().for_each(|denial| eprintln!("{}", gate.line(denial)));
    }
    Ok(if in_time { status } else { TIMED_OUT })
}

/// Answers until the server ends. `false` if its time ended first.
fn answer(mut socket: &UnixStream, gate: &mut Gate, allowed: Duration) -> Result<bool> {
    let (start, mut questions) = (Instant::now(), BufReader::new(socket));
    let mut line = Vec::new();
    while let Some(left) = allowed.checked_sub(start.elapsed()).filter(|left| !left.is_zero()) {
        socket.set_read_timeout(Some(left))?;
        match questions.by_ref().take(MAX_QUESTION_BYTES).read_until(b'\n', &mut line) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => continue,
            Ok(0) | Err(_) => return Ok(true),
            Ok(_) => {}
        }
        match serde_json::from_slice(&line) {
            Ok(question) => {
                socket.set_write_timeout(Some(left))?;
                let _ = socket.write_all(
                    format!("{}\n", serde_json::to_string(&gate.answer(question)?)?).as_bytes(),
                );
            }
            // The loader's complaints and the server's last words come this way too.
            Err(_) => {
                eprintln!("skilljail: {}", printable(String::from_utf8_lossy(&line).trim_end()))
            }
        }
        line.clear();
    }
    eprintln!("{}", gate.end(allowed)?);
    Ok(false)
}
