//! A cgroup v2 of the jail's own, below one that has been delegated to this user.

use std::fs;
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use skilljail_core::input::list_dir;
use skilljail_core::manifest::{Limit, UNLIMITED};

use super::process_tree::{PROCESS_HEADROOM, ProcessTree};

const PREFIX: &str = "skilljail-";
const MOUNTS: [&str; 2] = ["/sys/fs/cgroup", "/sys/fs/cgroup/unified"];
/// The kernel's own default, in microseconds.
const CPU_PERIOD: u64 = 100_000;

pub struct Cgroup {
    dir: PathBuf,
    /// Whether `cpu.max` is set, so that the jail need not be throttled with SIGSTOP.
    pub limits_cpu: bool,
}

fn read(dir: &Path, file: &str) -> String {
    fs::read_to_string(dir.join(file)).unwrap_or_default()
}

/// Root owns every cgroup, so for root only systemd's `delegate` xattr shows that one is delegated.
fn is_delegated(dir: &Path) -> bool {
    let user = rustix::process::geteuid();
    let is_marked = |name| rustix::fs::getxattr(dir, name, &mut [0; 8]).is_ok();
    dir.join("cgroup.procs").metadata().is_ok_and(|file| file.uid() == user.as_raw())
        && (!user.is_root() || is_marked("user.delegate") || is_marked("trusted.delegate"))
}

/// The delegated cgroup, at or above this process's `own`, to create the jail's in. A cgroup that
/// holds processes can give its children no controllers, so an ancestor that has them is preferred.
fn parent_for_jail(own: &Path) -> Option<&Path> {
    let is_capped = |dir| {
        let mut caps = ["memory.max", "memory.high", "cpu.max"].into_iter();
        caps.any(|file| read(dir, file).starts_with(|c: char| c.is_ascii_digit()))
    };
    let mut nearest = None;
    for dir in own.ancestors().take_while(|dir| dir.join("cgroup.procs").exists()) {
        if is_delegated(dir) {
            if read(dir, "cgroup.subtree_control").contains("memory") {
                return Some(dir);
            }
            nearest = nearest.or(Some(dir));
        }
        // Further up, the jail would escape the limits that the user has put on this process.
        if is_capped(dir) {
            break;
        }
    }
    nearest
}

impl Cgroup {
    /// Moves the jail into a new cgroup. A write to `cgroup.procs` blocks for milliseconds, so this is
    /// done at the first resource sample and not at launch.
    pub fn create_for(tree: &mut ProcessTree, max: impl Fn(Limit) -> u64) -> Option<Self> {
        let memberships = fs::read_to_string("/proc/self/cgroup").ok()?;
        let own = memberships.lines().find_map(|line| line.strip_prefix("0::/"))?;
        let mount =
            MOUNTS.map(Path::new).into_iter().find(|at| at.join("cgroup.procs").exists())?;
        let own = mount.join(own);
        let parent = parent_for_jail(&own)?;
        remove_abandoned(parent);
        let dir = parent.join(format!("{PREFIX}{}", std::process::id()));
        fs::create_dir(&dir).ok()?;
        let mut cgroup = Self { dir, limits_cpu: false };
        cgroup.limits_cpu = cgroup.write_limits(max);
        // A child that is forked before its parent has moved stays behind.
        for _ in 0..8 {
            let (processes, inside) = (tree.scan(), read(&cgroup.dir, "cgroup.procs"));
            let inside: Vec<i32> = inside.lines().filter_map(|pid| pid.parse().ok()).collect();
            let outside = processes.all().filter(|it| !it.has_exited && !inside.contains(&it.pid));
            let outside: Vec<_> = outside.collect();
            if outside.is_empty() {
                return Some(cgroup);
            }
            for process in outside.into_iter().filter(|process| process.still_owns_pid()) {
                cgroup.write("cgroup.procs", process.pid);
            }
        }
        // A cgroup that holds only part of the jail would freeze only that part.
        let _ = fs::remove_dir(&cgroup.dir);
        None
    }

    /// Sets each limit that has a controller here, and returns whether `cpu` is among them.
    fn write_limits(&self, max: impl Fn(Limit) -> u64) -> bool {
        let set = |limit| Some(max(limit)).filter(|amount| *amount != UNLIMITED);
        if let Some(bytes) = set(Limit::Memory) {
            self.write("memory.max", bytes);
            self.write("memory.swap.max", 0);
        }
        if let Some(count) = set(Limit::Processes) {
            self.write("pids.max", count + PROCESS_HEADROOM);
        }
        let quota = |share: u64| format!("{} {CPU_PERIOD}", share * (CPU_PERIOD / 1000));
        set(Limit::Cpu).is_some_and(|share| self.write("cpu.max", quota(share)))
    }

    fn write(&self, file: &str, value: impl ToString) -> bool {
        let file = fs::File::options().write(true).open(self.dir.join(file));
        file.and_then(|mut file| file.write_all(value.to_string().as_bytes())).is_ok()
    }

    /// A limit for which the kernel has killed a process or refused a fork.
    pub fn exceeded(&self) -> Option<Limit> {
        let counters = [
            ("memory.events", "oom_kill ", Limit::Memory),
            ("pids.events", "max ", Limit::Processes),
        ];
        counters.into_iter().find_map(|(file, key, limit)| {
            let events = read(&self.dir, file);
            events
                .lines()
                .any(|line| line.strip_prefix(key).is_some_and(|n| n != "0"))
                .then_some(limit)
        })
    }

    pub fn set_frozen(&self, frozen: bool) -> bool {
        self.write("cgroup.freeze", u8::from(frozen))
    }

    /// Kills whatever is left in the cgroup, and removes it.
    pub fn remove(self) {
        self.write("cgroup.kill", 1);
        for _ in 0..500 {
            if fs::remove_dir(&self.dir).is_ok() {
                return;
            }
            std::thread::sleep(Duration::from_millis(2));
        }
    }
}

/// Removes the cgroups of supervisors that were killed. `rmdir` fails on one that is in use.
fn remove_abandoned(parent: &Path) {
    for dir in list_dir(parent) {
        let name = dir.file_name().unwrap_or_default().to_string_lossy();
        let owner = name.strip_prefix(PREFIX).and_then(|pid| pid.parse::<u32>().ok());
        if owner.is_some_and(|pid| !Path::new(&format!("/proc/{pid}")).exists()) {
            let _ = fs::remove_dir(&dir);
        }
    }
}

/// These use plain files, since a test machine may have no controller to delegate.
#[cfg(test)]
mod tests {
    use super::*;

    fn with_files(files: &[(&str, &str)]) -> (tempfile::TempDir, Cgroup) {
        let dir = tempfile::tempdir().unwrap();
        files.iter().for_each(|(name, text)| fs::write(dir.path().join(name), text).unwrap());
        let cgroup = Cgroup { dir: dir.path().into(), limits_cpu: false };
        (dir, cgroup)
    }

    #[test]
    fn limits_are_written_in_the_kernels_units_and_only_to_controllers_that_are_there() {
        let max =
            |limit: Limit| limit.parse(if limit == Limit::Cpu { "0.5" } else { "64" }).unwrap();
        let (_dir, full) = with_files(&[("memory.max", ""), ("pids.max", ""), ("cpu.max", "")]);
        assert!(full.write_limits(max));
        let written = ["memory.max", "pids.max", "cpu.max"].map(|file| read(&full.dir, file));
        assert_eq!(written, ["64", "128", "50000 100000"]);

        let (_dir, bare) = with_files(&[]);
        assert!(!bare.write_limits(max) && list_dir(&bare.dir).is_empty());
    }

    #[test]
    fn a_kill_or_a_refused_fork_is_a_limit_and_mere_reclaim_is_not() {
        for (file, events, limit) in [
            ("memory.events", "max 7\noom 0\noom_kill 0\n", None),
            ("memory.events", "max 7\noom 1\noom_kill 1\n", Some(Limit::Memory)),
            ("pids.events", "max 3\n", Some(Limit::Processes)),
        ] {
            assert_eq!(with_files(&[(file, events)]).1.exceeded(), limit);
        }
    }
}
