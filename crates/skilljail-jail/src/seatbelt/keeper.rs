//! The process outside the sandbox, through which every order and event passes.

use std::collections::HashMap;
use std::fs;
use std::io::Read;
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::sync::Mutex;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use skilljail_core::mutex::held;
use skilljail_core::text::printable;

use super::log::Log;
use super::reports::Report;
use super::{COMPILE, environment, init, profile};
use crate::channel::Channel;
use crate::error::{During, JailError, await_readiness};
use crate::message::{Command, Event, Order, Readiness};
use crate::plan::Plan;

const START: &str = "start macOS's sandbox";
/// A command can stop init, which is in its sandbox. An init that takes no orders ends the jail.
const INIT_PATIENCE: Duration = Duration::from_secs(10);

const ROUND: Duration = Duration::from_millis(1);
const MAX_ROUNDS: usize = 5000;

/// What the launch needs of macOS.
pub struct System<'a> {
    pub sandbox_exec: PathBuf,
    pub log: PathBuf,
    /// The living processes whose sandbox has this tag.
    pub members: &'a (dyn Fn(&str) -> Vec<Pid> + Sync),
}

pub fn keep(plan: &Plan, orders: Channel, events: Channel) -> i32 {
    #[cfg(target_os = "macos")]
    let members = &crate::sys::sandboxed_as;
    #[cfg(not(target_os = "macos"))]
    let members = &|_: &str| Vec::new();
    let (sandbox_exec, log) = ("/usr/bin/sandbox-exec".into(), "/usr/bin/log".into());
    keep_with(&System { sandbox_exec, log, members }, plan, &orders, events)
}

pub fn keep_with(system: &System, plan: &Plan, orders: &Channel, events: Channel) -> i32 {
    // The log takes longer to attach than the sandbox does to start, so it goes first.
    let log = Log::follow(&system.log, &profile::tag(plan));
    let (mut process, init, proxy) = match launch(system, plan) {
        Ok(launched) => launched,
        Err(error) => return error.report(&events),
    };
    let _ = events.send(&Readiness::Ok(()), &[proxy.as_fd()]);
    let proxy_port = proxy.local_addr().map_or(0, |address| address.port());
    let (events, running) = (Mutex::new(events), Mutex::default());
    let keeper = Keeper { system, plan, init, log, events, running };
    std::thread::scope(|threads| {
        threads.spawn(|| keeper.log.read(|report| keeper.tell_of(&report)));
        threads.spawn(|| {
            keeper.pass_events_on();
            orders.close();
        });
        keeper.log.await_stream();
        keeper.pass_orders_on(orders, proxy_port);
        keeper.kill_all();
        reap(&mut process);
        keeper.log.stop();
    });
    0
}

fn launch(system: &System, plan: &Plan) -> Result<(Child, Channel, TcpListener), JailError> {
    let own = plan.scratch.as_ref().zip(plan.places.as_ref());
    let (scratch, places) = own.ok_or("the plan is for another backend").during(START)?;
    let proxy = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).during("open the proxy's port")?;
    let port = proxy.local_addr().during("open the proxy's port")?.port();
    let program = super::own_program().during(START)?;
    // A file, since a profile can outgrow the limit on arguments. The jail cannot read it.
    let file = scratch.path("profile.sb");
    fs::write(&file, profile::compile(plan, &program, port).during(COMPILE)?).during(COMPILE)?;
    environment::provide_programs(plan).during("make the jail's folder")?;

    let (ours, theirs) = UnixStream::pair().during(START)?;
    ours.set_write_timeout(Some(INIT_PATIENCE)).during(START)?;
    // The user's environment stays out: any process in a sandbox can read init's.
    let mut process = std::process::Command::new(&system.sandbox_exec)
        .arg("-f")
        .args([file, program, init::VERB.into(), places.provided.to_path_buf()])
        .env_clear()
        .current_dir("/")
        .stdin(OwnedFd::from(theirs))
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .map_err(|error| format!("{}: {error}", system.sandbox_exec.display()))
        .during(START)?;
    let init = Channel::from(ours);
    if await_readiness(&init).is_ok() {
        return Ok((process, init, proxy));
    }
    let mut said = String::new();
    let _ = process.stderr.take().map(|stderr| stderr.take(2048).read_to_string(&mut said));
    let status = process.wait().during(START)?;
    Err(match said.trim() {
        "" => format!("it ended with {status}"),
        said if said.contains("sandbox_apply") => {
            "SkillJail is itself inside a sandbox, such as Claude Code's own, and macOS allows no second one".into()
        }
        said => printable(said),
    })
    .during(START)
}

/// An init that is still there is given a moment to kill its commands' groups.
fn reap(init: &mut Child) {
    for _ in 0..MAX_ROUNDS {
        if !matches!(init.try_wait(), Ok(None)) {
            return;
        }
        std::thread::sleep(ROUND);
    }
    let _ = init.kill().and_then(|()| init.wait());
}

struct Keeper<'a> {
    system: &'a System<'a>,
    plan: &'a Plan,
    init: Channel,
    log: Log,
    events: Mutex<Channel>,
    running: Mutex<HashMap<u64, Command>>,
}

impl Keeper<'_> {
    fn pass_orders_on(&self, orders: &Channel, proxy_port: u16) {
        while let Ok(Some((mut order, streams))) = orders.receive() {
            if let Order::Start { id, command } = &mut order {
                environment::adapt(&mut command.env, self.plan, proxy_port);
                held(&self.running).insert(*id, command.clone());
            }
            let streams: Vec<_> = streams.iter().map(AsFd::as_fd).collect();
            if self.init.send(&order, &streams).is_err() {
                break;
            }
        }
    }

    /// Init shares the commands' sandbox, so nothing is taken from it but the end of one of them.
    fn pass_events_on(&self) {
        while let Ok(Some((event, _))) = self.init.receive() {
            let (Event::Exited { id, .. } | Event::NotStarted { id, .. }) = event else { continue };
            let Some(is_last) = held(&self.running).get(&id).map(|command| command.is_last) else {
                continue;
            };
            if is_last {
                self.kill_all();
            }
            if let Event::Exited { status, .. } = event {
                self.log.catch_up(id, status != 0).iter().for_each(|report| self.tell_of(report));
            }
            held(&self.running).remove(&id);
            let _ = held(&self.events).send(&event, &[]);
        }
    }

    fn tell_of(&self, report: &Report) {
        let refused = report.refused(&self.plan.files, held(&self.running).values());
        if let Some(refused) = refused {
            let _ = held(&self.events).send(&Event::Refused(refused), &[]);
        }
    }

    /// A process can leave its group and its parent, but not its sandbox.
    fn kill_all(&self) {
        self.init.close();
        let tag = profile::tag(self.plan);
        for _ in 0..MAX_ROUNDS {
            let members = (self.system.members)(&tag);
            if members.is_empty() {
                break;
            }
            members.into_iter().for_each(|pid| _ = kill_process(pid, Signal::KILL));
            std::thread::sleep(ROUND);
        }
    }
}
