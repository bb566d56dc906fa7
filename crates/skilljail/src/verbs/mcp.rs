//! `mcp`: starts the file server in a jail, on the MCP client's own stdin and stdout.
//!
//! This process reads no byte from the client. It reads only the server's questions, one JSON line
//! each, and passes them to the [`Gate`].

use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rustix::stdio::{stdin, stdout};
use signal_hook::consts::SIGKILL;
use skilljail_core::host_env::Env;
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::{Access, Scope};
use skilljail_core::skill::Skill;
use skilljail_core::text::{printable, shell_word};
use skilljail_mcp::{MAX_QUESTION_BYTES, PROGRAM};
use skilljail_runner::backend::BackendOptions;
use skilljail_runner::file_tools::{Gate, GateOptions, PathFilter, Quota};
use skilljail_runner::{Job, Mode, Supervisor, SupervisorOptions, TIMED_OUT};
use skilljail_store::audit::Event;
use skilljail_store::effective::{Authorization, Purpose, SealReason};
use skilljail_store::messages;

use crate::arguments::McpArgs;
use crate::context::CliContext;
use crate::jailed::print_notes;

#[derive(PartialEq)]
enum End {
    ServerExited,
    TimedOut,
}

pub fn mcp(cli: &CliContext, arguments: &McpArgs) -> Result<u8> {
    let (host, store) = (cli.host(), cli.store);
    let (skill, workspace) = (&cli.skill(&arguments.skill)?, cli.workspace()?);
    let (granted, permissions) = match store.authorize(skill, &workspace, Purpose::FileTools)? {
        Authorization::Jailed { policy, permissions } => (policy, permissions),
        Authorization::Sealed(reason) => bail!(sealed(skill, &arguments.skill, &reason)),
        Authorization::Trusted { .. } => bail!("the file tools run only in a jail"),
    };
    let lock = permissions.lock().context("the file tools need an approval")?;
    let server = CanonicalPath::resolve(&host.install.join("skilljail"))?;
    ensure!(server.is_file(), "{} is missing; install SkillJail again", host.show(&server));

    let max_access = if arguments.write { Access::Write } else { Access::Read };
    let paths = PathFilter::new(host, granted.files.clone(), &arguments.scope, max_access)?;
    let audit = store.audit(cli.session_id()).with_skill_hash(&lock.tree_sha256);
    let audit = audit.redacting(&granted.env, &host.env);
    // If the audit log cannot be written, no file is served.
    let tree_sha256 = lock.tree_sha256.clone();
    audit.record(&skill.name, Event::Activation { tree_sha256, active: true })?;

    let scope = Scope::new(host, &workspace, skill);
    let policy = granted.for_file_tools(scope, &server, &paths.scope_roots(), max_access);
    let (config, mode) = (&store.config()?, Mode::FileTools);
    let backend = BackendOptions { backend: arguments.backend, strict: false };
    let options = SupervisorOptions {
        store,
        config,
        skill,
        permissions: &permissions,
        audit: audit.clone(),
        backend,
        early_monitor: None,
        mode,
    };
    let supervisor = &Supervisor::start(policy, options)?;
    print_notes(&supervisor.take_backend_notes(false));

    let (session, limits) =
        (cli.session.as_ref(), store.limits_under(config, permissions.manifest().limits));
    let options = GateOptions { store, session, skill, supervisor, lock, audit, paths, limits };
    let mut gate = Gate::new(options, Quota::new(arguments.max_reads, arguments.max_writes));
    let project = workspace.project().as_os_str();
    let job = Job {
        arguments: vec![server.as_os_str().into(), PROGRAM.into(), project.into()],
        env: Env::new(),
        cwd: project.into(),
        label: "the MCP file tools".into(),
    };
    serve(supervisor, job, &mut gate, arguments.max_duration)
}

fn serve(supervisor: &Supervisor, job: Job, gate: &mut Gate, max_duration: Duration) -> Result<u8> {
    // Every backend passes three streams and no more, so the server's stderr carries its questions.
    let (ours, theirs) = UnixStream::pair()?;
    let server = supervisor.spawn(job, [stdin(), stdout(), theirs.as_fd()])?;
    drop(theirs);
    let (id, socket, answering) = (server.id, &ours, &mut *gate);
    let (status, end) = std::thread::scope(|threads| {
        let answerer = threads.spawn(move || {
            let end = answer_questions(socket, answering, max_duration);
            if !matches!(end, Ok(End::ServerExited)) {
                supervisor.signal(id, SIGKILL);
            }
            end
        });
        let status = supervisor.wait(server);
        // A launcher may still hold the other end open.
        let _ = socket.shutdown(std::net::Shutdown::Read);
        (status, answerer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    });
    let (end, status) = (end?, status?);
    supervisor.stop();
    print_notes(&supervisor.take_notes(true));
    // A resource limit that killed the server has no other way to be reported.
    if status != 0 {
        supervisor.take_denials().iter().for_each(|denial| eprintln!("{}", gate.line(denial)));
    }
    Ok(if end == End::TimedOut { TIMED_OUT } else { status })
}

fn answer_questions(mut socket: &UnixStream, gate: &mut Gate, max: Duration) -> Result<End> {
    let (start, mut questions) = (Instant::now(), BufReader::new(socket));
    let mut line = Vec::new();
    while let Some(left) = max.checked_sub(start.elapsed()).filter(|left| !left.is_zero()) {
        socket.set_read_timeout(Some(left))?;
        match questions.by_ref().take(MAX_QUESTION_BYTES).read_until(b'\n', &mut line) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => continue,
            Ok(0) | Err(_) => return Ok(End::ServerExited),
            Ok(_) => {}
        }
        match serde_json::from_slice(&line) {
            Ok(question) => {
                let answer = serde_json::to_string(&gate.answer(question)?)? + "\n";
                socket.set_write_timeout(Some(left))?;
                let _ = socket.write_all(answer.as_bytes());
            }
            // The dynamic loader's errors, and the server's own, arrive on the same stream.
            Err(_) => {
                eprintln!("skilljail: {}", printable(String::from_utf8_lossy(&line).trim_end()))
            }
        }
        line.clear();
    }
    eprintln!("{}", gate.time_out(max)?);
    Ok(End::TimedOut)
}

fn sealed(skill: &Skill, typed: &str, reason: &SealReason) -> String {
    let (name, typed) = (&skill.name, shell_word(typed));
    let status = match reason {
        SealReason::NotApproved => "unapproved",
        SealReason::Changed { .. } => "changed",
        SealReason::Banned(ban) => return format!("{}.", messages::banned(skill, ban)),
        SealReason::ApprovalsMoved { settings_file } => {
            return format!("{name} is sealed: {}.", messages::approvals_moved(settings_file));
        }
    };
    format!("{name} is {status}, so no file is served. Run `skilljail approve {typed}`.")
}
