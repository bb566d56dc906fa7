//! The supervisor: one jail, its proxy, and the record of what they refused.

use std::collections::HashMap;
use std::ffi::OsString;
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock, mpsc};
use std::time::Instant;
use std::{io, thread};

use anyhow::{Context, Result, bail, ensure};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde::{Deserialize, Serialize};
use skilljail_core::backend::Backend;
use skilljail_core::denial::Denial;
use skilljail_core::machine::{Env, Machine};
use skilljail_core::mutex::held;
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::Policy;
use skilljail_core::skill::Skill;
use skilljail_core::text::printable;
use skilljail_jail::{
    Attempt, Command, Drafting, Event, Events, Jail, Listeners, Notice, Plan, Received, Refused,
    Storage,
};
use skilljail_proxy::{Entrance, Handover, Record};
use skilljail_store::Store;
use skilljail_store::audit::{self, Audit, Decision};
use skilljail_store::config::Config;

use super::backend::{self, Choice};
use super::changes::{Changes, Snapshot};
use super::egress::Network;
use super::limits::{Delay, ResourceMonitor};
use super::protected::ProtectedWrites;
use super::sweep::{Sweeper, Swept};
use super::{explain, skill_copy};

/// Refusals that are shown after one command. The log has the rest.
const MAX_SHOWN: usize = 12;

/// A command as it would have run outside.
#[derive(Serialize, Deserialize)]
pub struct Job {
    pub arguments: Vec<OsString>,
    pub env: Env,
    pub cwd: OsString,
    /// How the log shows it.
    pub label: String,
}

/// Whom a jail serves.
#[derive(Clone, Copy)]
pub enum User<'a> {
    Session(&'a str),
    Shell,
    /// Each of their calls must fail by itself, since no command ends that could.
    FileTools,
}

/// What a jail is started with, beside its policy.
pub struct Launch<'a> {
    pub store: Store<'a>,
    pub config: &'a Config,
    pub skill: &'a Skill,
    pub storage: Storage,
    pub audit: Audit,
    pub backend: Choice,
    pub user: User<'a>,
}

pub struct Supervisor {
    jail: Jail,
    pub warden: Arc<ResourceMonitor>,
    pub skill: Skill,
    policy: Policy,
    machine: Machine,
    audit: Audit,
    pub changes: Changes,
    protected: Mutex<ProtectedWrites>,
    /// Only with no broker.
    sweeper: Option<Mutex<Sweeper>>,
    session: Option<String>,
    network: Network,
    next_id: AtomicU64,
    /// `None` once the jail has ended.
    waiting: Mutex<Option<HashMap<u64, mpsc::Sender<io::Result<i32>>>>>,
    denials: Mutex<Vec<Denial>>,
    handover: OnceLock<Handover>,
    about_walls: Mutex<Option<String>>,
}

pub struct Running {
    pub id: u64,
    label: String,
    snapshot: Option<Snapshot>,
    end: mpsc::Receiver<io::Result<i32>>,
}

impl Supervisor {
    /// Must be called before this process has made a thread, and followed by [`Self::attend`].
    pub fn start(policy: Policy, launch: Launch) -> Result<(Arc<Self>, Events)> {
        let Launch { store, config, skill, mut storage, audit, backend, user } = launch;
        let (machine, Choice { walls, note }) = (store.machine, backend);
        let (session, drafting) = match user {
            User::Session(id) => (Some(id), Drafting::Everything),
            User::Shell => (None, Drafting::Rewrites),
            User::FileTools => (None, Drafting::Git),
        };
        storage
            .tmp
            .iter()
            .chain(&storage.data)
            .try_for_each(|folder| skilljail_store::make_folder(folder))?;
        if let Some(data) = &storage.data {
            storage.skill_copy =
                skill_copy::ensure(skill, &policy, data)?.map(|copy| (skill.root.clone(), copy));
        }
        let secrets = policy.secrets.iter().map(|secret| secret.name.clone());
        let hidden: Vec<_> = secrets.chain(policy.env.clone()).collect();
        let audit = audit.hiding(&hidden, &machine.env);
        let mut network = Network::prepare(machine, config, &policy, walls.has_namespaces())?;
        let allowance = Store { machine }.allowance(policy.limits)?;
        let mut plan = Plan::new(&policy, machine, storage, walls)?;
        (plan.reports_changes, plan.drafting) = (true, drafting);
        plan.pins =
            session.map(|id| Store { machine }.session(id).map(|it| it.pins_file())).transpose()?;
        plan.provided.append(&mut network.provided);
        network.token = plan.proxy_token.clone().map(skilljail_proxy::Token::with_password);
        let (jail, events) = Jail::start(&plan)?;
        let warden =
            ResourceMonitor::new(jail.keeper(), allowance, &plan, &skill.name, audit.clone());
        let supervisor = Arc::new(Self {
            jail,
            warden,
            skill: skill.clone(),
            changes: Changes::new(machine, skill, &plan, audit.clone(), session),
            protected: Mutex::default(),
            sweeper: Sweeper::new(machine, &policy, &plan, session).map(Mutex::new),
            session: session.map(String::from),
            policy,
            machine: machine.clone(),
            audit,
            network,
            next_id: AtomicU64::new(0),
            waiting: Mutex::new(Some(HashMap::new())),
            denials: Mutex::default(),
            handover: OnceLock::new(),
            about_walls: Mutex::new(note),
        });
        Ok((supervisor, events))
    }

    /// Serves the jail until `is_done` says so, or the jail ends.
    ///
    /// `is_done` is asked after each event, and whenever `interruption` is readable.
    pub fn attend(
        self: &Arc<Self>,
        events: &Events,
        listeners: Listeners,
        interruption: Option<BorrowedFd>,
        mut is_done: impl FnMut() -> bool,
    ) {
        // Most commands never connect, so the proxy is not started until one does.
        let mut idle = listeners;
        let mut delay = Some(self.warden.put_off());
        while !is_done() {
            self.start_warden(delay.take_if(|delay| delay.until <= Instant::now()));
            let patience =
                delay.as_ref().map(|it| it.until.saturating_duration_since(Instant::now()));
            let patience = patience.and_then(|patience| Timespec::try_from(patience).ok());
            let sockets = idle.iter().map(|(_, listener)| listener.as_fd());
            let watched =
                [events.as_fd(), interruption.unwrap_or(events.as_fd())].into_iter().chain(sockets);
            let mut waits: Vec<_> =
                watched.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
            let _ = poll(&mut waits, patience.as_ref());
            let ready: Vec<bool> = waits.iter().map(|wait| !wait.revents().is_empty()).collect();
            if ready[2..].contains(&true) {
                self.start_warden(delay.take());
                let entrances = idle.drain(..).map(|(port, listener)| {
                    match port.forwards_to.and_then(|host| host.parse().ok()) {
                        Some(host) => {
                            Entrance::Forward { listener, host, port: port.address.port() }
                        }
                        None => Entrance::Proxy(listener),
                    }
                });
                self.proxy(entrances.collect());
            }
            if ready[0] {
                let (event, socket) = match events.receive_one() {
                    None => break,
                    Some(Received::Event(event, socket)) => (event, socket),
                    Some(other) => {
                        self.start_warden(delay.take());
                        if let Received::Notice(notice) = other {
                            self.take_notice(notice);
                        }
                        continue;
                    }
                };
                // Hearing any other could take long, as it may wait for the log's lock.
                let is_quick = matches!(event, Event::Exited { .. } | Event::Reaped { .. });
                self.start_warden(delay.take_if(|_| !is_quick));
                self.hear(events, event, socket);
            }
        }
        *held(&self.waiting) = None;
    }

    fn start_warden(&self, delay: Option<Delay>) {
        if let Some(Err(error)) = delay.map(|delay| self.warden.start(delay)) {
            let reason = format!("no thread can be started to hold it to its limits: {error}");
            self.keep(Denial::new("go on".into(), reason, None));
            self.stop();
        }
    }

    fn hear(self: &Arc<Self>, events: &Events, event: Event, socket: Option<OwnedFd>) {
        match event {
            Event::Exited { id, status } => self.end(id, Ok(status)),
            Event::NotStarted { id, errno } => {
                self.end(id, Err(io::Error::from_raw_os_error(errno)))
            }
            Event::Reaped { written } => self.warden.note_reaped(written),
            Event::Refused(refused) => self.note(&refused),
            Event::Changed(changed) => self.changes.hear(events, changed),
            Event::Connection { to } => {
                let handover = self.handover.get_or_init(|| {
                    let (handover, entrance) = Handover::new();
                    self.proxy(vec![entrance]);
                    handover
                });
                let to = to.map(|(host, port)| host.parse().map(|host| (host, port))).transpose();
                if let (Some(socket), Ok(to)) = (socket, to) {
                    handover.hand(socket.into(), to);
                }
            }
            Event::Publish { port } => events.publish(self.publish(port).as_ref()),
        }
    }

    fn take_notice(&self, notice: Notice) {
        let Notice::Idle { commands } = notice else {
            let store = Store { machine: &self.machine };
            return held(&self.protected).record(
                store,
                self.policy.files.project(),
                &self.skill,
                self.session.as_deref(),
                notice,
            );
        };
        self.sweeper.iter().for_each(|sweeper| held(sweeper).note_idle(Some(commands)));
        // Otherwise the end of a command follows, and so does a sweep.
        if self.is_idle() {
            self.sweep();
        }
    }

    pub fn sweeps(&self) -> bool {
        self.sweeper.is_some()
    }

    /// Moves away the protected names that a jail with no broker has made.
    pub fn sweep(&self) {
        let Some(mut sweeper) = self.sweeper.as_ref().map(held) else { return };
        // Seatbelt's init has no way to tell.
        if self.jail.walls().backend == Backend::Seatbelt
            && self.is_idle()
            && !self.warden.sees_processes()
        {
            sweeper.note_idle(None);
        }
        self.report(sweeper.sweep());
    }

    fn report(&self, swept: Swept) {
        swept.inert.iter().for_each(|path| held(&self.protected).note_inert(path.clone()));
        let Some(alert) = swept.alert(&self.machine, &self.skill.name) else { return };
        for path in swept.moved.iter().take(MAX_SHOWN) {
            let denial = Denial::new(
                format!("write {}", self.machine.show(path)),
                "it is protected, and was moved away",
                None,
            );
            let _ = self.audit.record(&self.skill.name, (&denial).into());
        }
        held(&self.protected).note_swept(format!("skilljail: {alert}"));
        let session =
            self.session.as_ref().and_then(|id| Store { machine: &self.machine }.session(id).ok());
        session.map(|session| session.alert(format!("SkillJail: {alert}")));
    }

    /// What became of the writes to protected files, since this was last asked.
    pub fn take_notes_on_protected(&self) -> Vec<String> {
        let mut protected = held(&self.protected);
        let is_strict =
            || Store { machine: &self.machine }.config().is_ok_and(|config| config.strict);
        let may_request = !protected.has_proposals() || self.session.is_none() || !is_strict();
        protected.take_notes(&self.machine, may_request)
    }

    /// Waits until the jail is built.
    pub fn ready(&self, events: &Events) -> Result<Listeners> {
        let ready = events.ready().inspect(|_| self.warden.note_built());
        Ok(ready.inspect_err(|_| backend::forget(Store { machine: &self.machine }))?)
    }

    /// What the user should know of a jail that is weaker than the best, after a command.
    pub fn notes_on_walls(&self, has_failed_unexplained: bool) -> Vec<String> {
        let walls = self.jail.walls();
        let refuses = walls.enforcement().refuses;
        let unexplained = (has_failed_unexplained && !refuses.is_empty()).then(|| {
            format!(
                "skilljail: this jail ({walls}) cannot tell what it refused. Beyond the manifest, it refuses {}.",
                refuses.join("; and ")
            )
        });
        held(&self.about_walls).take().into_iter().chain(unexplained).collect()
    }

    pub fn is_idle(&self) -> bool {
        held(&self.waiting).as_ref().is_none_or(HashMap::is_empty)
    }

    fn end(&self, id: u64, end: io::Result<i32>) {
        if let Some(waiter) = held(&self.waiting).as_mut().and_then(|waiting| waiting.remove(&id)) {
            let _ = waiter.send(end);
        }
    }

    /// If the proxy fails, its sockets close and the jail has no network.
    fn proxy(self: &Arc<Self>, entrances: Vec<Entrance>) {
        // Each connection takes two descriptors. The jail has started, so it keeps the lower limit.
        let most = getrlimit(Resource::Nofile).maximum;
        let _ = setrlimit(Resource::Nofile, Rlimit { current: most, maximum: most });
        let recorder = Arc::clone(self);
        let egress = self.network.egress(move |record| recorder.note_request(record));
        let _ = thread::Builder::new().spawn(move || skilljail_proxy::serve(entrances, egress));
    }

    /// On loopback only: the user's browser can reach it, and no other machine.
    fn publish(&self, port: u16) -> Option<TcpListener> {
        let failed = |error: &io::Error| {
            self.keep(Denial::new(format!("serve on port {port} of the host"), error, None))
        };
        TcpListener::bind((Ipv4Addr::LOCALHOST, port)).inspect_err(failed).ok()
    }

    fn note(&self, refused: &Refused) {
        if let Some(denial) = explain::explain(&self.machine, &self.policy, refused) {
            let _ = self.audit.record(&self.skill.name, (&denial).into());
            self.keep(denial);
        }
    }

    fn note_request(&self, Record { method, host, port, allowed, reason, denial }: Record) {
        if let Some(denial) = denial.filter(|_| !self.policy.unneeded.contains(&host)) {
            self.keep(denial);
        }
        let decision = if allowed { Decision::Allow } else { Decision::Deny };
        let _ = self.audit.record(
            &self.skill.name,
            audit::Event::Request { method, host, port, decision, reason },
        );
    }

    fn keep(&self, denial: Denial) {
        let mut denials = held(&self.denials);
        if denials.len() < MAX_SHOWN && !denials.iter().any(|other| other.action == denial.action) {
            denials.push(denial);
        }
    }

    /// What was refused since this was last asked.
    pub fn take_denials(&self) -> Vec<Denial> {
        let mut denials = std::mem::take(&mut *held(&self.denials));
        if self.session.is_some() {
            denials
                .iter_mut()
                .for_each(|denial| held(&self.protected).prefer_proposal(&self.machine, denial));
        }
        [denials, self.warden.take_denials()].concat()
    }

    pub fn begin(&self, job: Job, streams: [BorrowedFd; 3], is_last: bool) -> Result<Running> {
        check_streams(&streams)?;
        let name = Path::new(job.arguments.first().context("no program was given")?);
        let program = self.find(name, Path::new(&job.cwd))?;
        // A folder that the skill cannot see is no place to start in.
        let is_visible = CanonicalPath::resolve(Path::new(&job.cwd)).is_ok_and(|cwd| {
            self.policy.files.decide(skilljail_core::policy::Access::Read, &cwd).is_ok()
                && !self.policy.files.is_private(&cwd)
        });
        let cwd = if is_visible { job.cwd } else { self.policy.files.project().as_os_str().into() };
        let mut env = self.policy.environment(&self.skill, &job.env);
        env.extend(self.network.variables());
        env.insert("PWD".into(), cwd.to_string_lossy().into());

        // Held until the command is sent, so that init and the sweeper count alike.
        let mut sweeper = self.sweeper.as_ref().map(held);
        if let Some(sweeper) = &mut sweeper {
            self.report(
                sweeper
                    .before_command()
                    .context("cannot put the repository's history on record")?,
            );
        }
        let snapshot = self.changes.before_command();
        let (id, (waiter, end)) = (self.next_id.fetch_add(1, Ordering::Relaxed), mpsc::channel());
        let rlimits = self.warden.admit(id)?;
        let start = audit::Event::Start { command: job.label.clone(), trusted: false };
        self.audit
            .record(&self.skill.name, start)
            .inspect_err(|_| _ = self.warden.conclude(id, None))?;
        held(&self.waiting).as_mut().context("the jail has stopped")?.insert(id, waiter);
        sweeper.iter_mut().for_each(|sweeper| sweeper.count_command());
        self.jail
            .spawn(
                id,
                Command {
                    program: program.into(),
                    arguments: job.arguments,
                    env,
                    cwd,
                    is_last,
                    rlimits,
                },
                streams,
            )
            .context("the jail has stopped")?;
        Ok(Running { id, label: job.label, snapshot, end })
    }

    /// The kernel would refuse a program that is not allowed, but could not say why.
    fn find(&self, name: &Path, cwd: &Path) -> Result<PathBuf> {
        let is_bare = !name.as_os_str().as_encoded_bytes().contains(&b'/');
        let program = if is_bare {
            self.policy.programs.find(&name.to_string_lossy())
        } else {
            Some(cwd.join(name))
        };
        let program = program.with_context(|| {
            format!("`{}` is not installed, or not on PATH", printable(name.display()))
        })?;
        let real = CanonicalPath::resolve(&program)?;
        if real.exists()
            && !self.policy.files.is_private(&real)
            && !self.policy.programs.may_run(&real)
        {
            let why = (&skilljail_core::policy::Refusal::NotGranted).into();
            self.note(&Refused { attempt: Attempt::Run(real.to_path_buf()), why, named: true });
            bail!("`{}` was not started", printable(name.display()));
        }
        Ok(program)
    }

    pub fn signal(&self, id: u64, signal: i32) {
        let _ = self.jail.signal(id, signal);
    }

    /// Waits for the command, and returns its status as a shell would give it.
    pub fn finish(&self, running: Running) -> Result<u8> {
        let end = running.end.recv().ok();
        self.sweep();
        self.changes.after_command(running.snapshot);
        let own = end.as_ref().and_then(|end| end.as_ref().ok().copied());
        let end = self.warden.conclude(running.id, own).map(Ok).or(end);
        let status = end.context("the jail was stopped while the command ran")?;
        let status = status.with_context(|| format!("cannot start `{}`", running.label))?;
        let status =
            if status == 0 && held(&self.protected).has_late_refusal() { 1 } else { status };
        if status != 0 {
            self.network.take_lacking_secrets().into_iter().for_each(|denial| self.keep(denial));
        }
        self.audit
            .record(&self.skill.name, audit::Event::Command { command: running.label, status })?;
        Ok(status as u8)
    }

    pub fn has_stopped(&self) -> bool {
        held(&self.waiting).is_none() || self.network.is_expiring()
    }

    /// Returns once nothing in the jail is alive.
    pub fn stop(&self) {
        self.warden.retire(|| self.jail.stop());
        self.sweeper.iter().for_each(|sweeper| held(sweeper).note_idle(None));
        self.sweep();
    }
}

/// A directory's file descriptor would let `openat` reach outside the jail's view.
fn check_streams(streams: &[BorrowedFd]) -> Result<()> {
    let is_directory = |stream| {
        rustix::fs::fstat(stream)
            .is_ok_and(|stat| rustix::fs::FileType::from_raw_mode(stat.st_mode).is_dir())
    };
    ensure!(
        !streams.iter().any(is_directory),
        "a standard stream is a folder; redirect it from a file"
    );
    Ok(())
}
