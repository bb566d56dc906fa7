//! A jail as the host sees it: one child of this process, and its descendants. Nothing else is signalled.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use rustix::process::Signal;
use skilljail_core::backend::Backend;
use skilljail_jail::Walls;

use super::Census;

/// A jail that still grows after this many sweeps is swept again at the next look.
const MAX_SWEEPS: usize = 32;

#[derive(Clone, Copy, Debug)]
pub struct Process {
    pub pid: i32,
    /// One of its threads that is alive.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code))]
    pub thread: i32,
    pub parent: i32,
    /// Tells it from a later process with the same id.
    pub started: u64,
    pub threads: u64,
    pub resident: u64,
    /// With that of the children that it has reaped.
    pub cpu: Duration,
    pub is_stopped: bool,
    pub has_ended: bool,
}

/// The processes at one moment, parents before their children.
#[derive(Default)]
pub struct Members {
    /// Those of SkillJail's own that are frozen with the rest. The last starts the commands.
    pub own: Vec<Process>,
    pub jailed: Vec<Process>,
}

impl Members {
    pub fn all(&self) -> impl Iterator<Item = &Process> {
        self.own.iter().chain(&self.jailed)
    }
}

pub struct Tree {
    root: i32,
    /// How many of SkillJail's own processes, each the parent of the next, are above the commands.
    own: usize,
    /// How many of those are never frozen, because they must end the jail if this process is killed.
    spared: usize,
    is_gvisor: bool,
    census: Census,
    /// Those that [`Self::freeze`] stopped. One that had stopped by itself stays so after a thaw.
    frozen: Vec<Process>,
    /// The stubs that [`Self::stop_spinning`] signalled.
    spun: HashSet<i32>,
}

impl Tree {
    pub fn new(root: i32, walls: &Walls) -> Self {
        // The keeper and init, with a launcher and a second keeper between them. Under gVisor the
        // host sees only the first two of those, and then gVisor's kernel in place of the rest.
        let own = match walls.backend {
            Backend::Bwrap | Backend::Oci => 4,
            // Its keeper has a parent that outlives it.
            Backend::Landlock => 3,
            Backend::Native | Backend::Gvisor | Backend::Seatbelt => 2,
        };
        let spared = if walls.is_native() { 0 } else { own - 1 };
        Self {
            root,
            own,
            spared,
            is_gvisor: walls.backend == Backend::Gvisor,
            census: Census::default(),
            frozen: Vec::new(),
            spun: HashSet::new(),
        }
    }

    pub fn members(&mut self) -> Members {
        let mut children: HashMap<i32, Vec<Process>> = HashMap::new();
        for process in self.census.take(self.root) {
            children.entry(process.parent).or_default().push(process);
        }
        let mut found = children.remove(&(std::process::id() as i32)).unwrap_or_default();
        found.retain(|process| process.pid == self.root);
        let mut next = 0;
        while let Some(parent) = found.get(next) {
            found.extend(children.remove(&parent.pid).unwrap_or_default());
            next += 1;
        }
        // A name could be imitated, but no command is older than the process that starts it.
        let mut own = Vec::from_iter(found.first().copied());
        while let Some(last) = own.last().filter(|_| own.len() < self.own) {
            let below = found.iter().filter(|process| process.parent == last.pid);
            let Some(eldest) = below.min_by_key(|process| (process.started, process.pid)) else {
                break;
            };
            own.push(*eldest);
        }
        found.retain(|process| own.iter().all(|ours| ours.pid != process.pid));
        own.drain(..self.spared.min(own.len()));
        Members { own, jailed: found }
    }

    /// Where it can, this stops the broker too, so that a process that wakes itself can open and change nothing.
    pub fn freeze(&mut self) {
        self.stop_all_but_stubs();
        if self.is_gvisor {
            self.stop_spinning();
        }
    }

    /// The processes below gVisor's kernel, in which it runs the jail's code. It holds a new thread
    /// of theirs stopped while it sets it up, and crashes if that is continued by anyone else.
    fn stubs(&self, members: &Members) -> Vec<Process> {
        let kernel = members.all().find(|it| self.is_gvisor && it.is_gvisor_kernel());
        let mut above: HashSet<_> = kernel.iter().map(|kernel| kernel.pid).collect();
        let is_below = |it: &&Process| above.contains(&it.parent) && above.insert(it.pid);
        members.all().filter(is_below).copied().collect()
    }

    /// With gVisor's kernel stopped, only what makes no system call still runs.
    fn stop_spinning(&mut self) {
        const GLANCE: Duration = Duration::from_millis(40);
        let before = self.members().jailed;
        std::thread::sleep(GLANCE);
        let members = self.members();
        for now in self.stubs(&members) {
            if before.iter().any(|then| then.pid == now.pid && now.cpu > then.cpu + GLANCE / 4) {
                now.signal(Signal::STOP);
                self.spun.insert(now.pid);
            }
        }
    }

    fn stop_all_but_stubs(&mut self) {
        let identity = |process: &Process| (process.pid, process.started);
        let earlier: HashSet<_> = self.frozen.iter().map(identity).collect();
        let mut signalled = HashSet::new();
        for _ in 0..MAX_SWEEPS {
            let (members, before) = (self.members(), signalled.len());
            let stubs: HashSet<_> = self.stubs(&members).iter().map(identity).collect();
            for process in members.all().filter(|it| !it.is_stopped && !it.has_ended) {
                if !stubs.contains(&identity(process)) && signalled.insert(identity(process)) {
                    process.signal(Signal::STOP);
                    self.frozen.extend((!earlier.contains(&identity(process))).then_some(process));
                }
            }
            if signalled.len() == before {
                return;
            }
        }
    }

    /// Children first, so that no shell finds its job stopped.
    pub fn thaw(&mut self) {
        // Where gVisor traces a stub, the stop went to the tracer, which takes it away itself.
        let spun = std::mem::take(&mut self.spun);
        if !spun.is_empty() {
            let stubs = self.members().jailed.into_iter();
            self.frozen.extend(stubs.filter(|it| it.is_stopped && spun.contains(&it.pid)));
        }
        self.frozen.drain(..).rev().for_each(|process| process.signal(Signal::CONT));
    }

    /// Kills the commands and all that they started, and lets SkillJail's own processes report it.
    pub fn kill_jailed(&mut self) {
        // Whatever is killed makes room for another fork, unless all are stopped first.
        self.freeze();
        self.members().jailed.iter().for_each(|process| process.signal(Signal::KILL));
        self.thaw();
    }

    /// The keeper takes init's end for the jail's, and tidies up.
    pub fn kill_init(&mut self) {
        self.members().own.last().inspect(|init| init.signal(Signal::KILL));
    }
}
