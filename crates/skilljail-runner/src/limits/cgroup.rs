//! A cgroup v2 of the jail's own, below one that has been delegated to this user.

use std::fs;
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use skilljail_core::input::entries;
use skilljail_core::manifest::{Limit, UNLIMITED};

use super::tree::Tree;

const PREFIX: &str = "skilljail-";
const MOUNTS: [&str; 2] = ["/sys/fs/cgroup", "/sys/fs/cgroup/unified"];
/// The kernel's own default, in microseconds.
const CPU_PERIOD: u64 = 100_000;

pub struct Cgroup {
    folder: PathBuf,
    /// The kernel keeps the jail to its share of the cores.
    pub throttles: bool,
}

fn read(folder: &Path, file: &str) -> String {
    fs::read_to_string(folder.join(file)).unwrap_or_default()
}

/// Root owns every cgroup, so for root only systemd's mark shows that one was handed over.
fn is_delegated(folder: &Path) -> bool {
    let user = rustix::process::geteuid();
    let is_marked = |name| rustix::fs::getxattr(folder, name, &mut [0; 8]).is_ok();
    folder.join("cgroup.procs").metadata().is_ok_and(|file| file.uid() == user.as_raw())
        && (!user.is_root() || is_marked("user.delegate") || is_marked("trusted.delegate"))
}

/// A cgroup that holds processes gives its children no controllers, so one further up is better.
fn parent_for_jail(own: &Path) -> Option<&Path> {
    let is_capped = |folder| {
        let mut caps = ["memory.max", "memory.high", "cpu.max"].into_iter();
        caps.any(|file| read(folder, file).starts_with(|c: char| c.is_ascii_digit()))
    };
    let mut nearest = None;
    for folder in own.ancestors().take_while(|folder| folder.join("cgroup.procs").exists()) {
        if is_delegated(folder) {
            if read(folder, "cgroup.subtree_control").contains("memory") {
                return Some(folder);
            }
            nearest = nearest.or(Some(folder));
        }
        // Further up, the jail would be free of what the user has put on this process.
        if is_capped(folder) {
            break;
        }
    }
    nearest
}

impl Cgroup {
    /// Moves the jail into a new cgroup. That takes the kernel milliseconds, so a launch never does it.
    pub fn enclose(tree: &mut Tree, most: impl Fn(Limit) -> u64) -> Option<Self> {
        let memberships = fs::read_to_string("/proc/self/cgroup").ok()?;
        let own = memberships.lines().find_map(|line| line.strip_prefix("0::/"))?;
        let mount =
            MOUNTS.map(Path::new).into_iter().find(|at| at.join("cgroup.procs").exists())?;
        let own = mount.join(own);
        let parent = parent_for_jail(&own)?;
        remove_abandoned(parent);
        let folder = parent.join(format!("{PREFIX}{}", std::process::id()));
        fs::create_dir(&folder).ok()?;
        let mut cgroup = Self { folder, throttles: false };
        cgroup.throttles = cgroup.impose(most);
        // A child that is forked before its parent has moved stays behind.
        for _ in 0..8 {
            let (members, inside) = (tree.members(), read(&cgroup.folder, "cgroup.procs"));
            let inside: Vec<i32> = inside.lines().filter_map(|pid| pid.parse().ok()).collect();
            let outside = members.all().filter(|it| !it.has_ended && !inside.contains(&it.pid));
            let outside: Vec<_> = outside.collect();
            if outside.is_empty() {
                return Some(cgroup);
            }
            for process in outside.into_iter().filter(|process| process.is_same()) {
                cgroup.write("cgroup.procs", process.pid);
            }
        }
        // One that holds only part of the jail would freeze only that part.
        let _ = fs::remove_dir(&cgroup.folder);
        None
    }

    /// Sets what the controllers here can enforce, and says whether that includes `cpu`.
    fn impose(&self, most: impl Fn(Limit) -> u64) -> bool {
        let set = |limit| Some(most(limit)).filter(|amount| *amount != UNLIMITED);
        if let Some(bytes) = set(Limit::Memory) {
            self.write("memory.max", bytes);
            self.write("memory.swap.max", 0);
        }
        if let Some(count) = set(Limit::Processes) {
            self.write("pids.max", count + super::SPARE_PROCESSES);
        }
        let quota = |share: u64| format!("{} {CPU_PERIOD}", share * (CPU_PERIOD / 1000));
        set(Limit::Cpu).is_some_and(|share| self.write("cpu.max", quota(share)))
    }

    fn write(&self, file: &str, value: impl ToString) -> bool {
        let file = fs::File::options().write(true).open(self.folder.join(file));
        file.and_then(|mut file| file.write_all(value.to_string().as_bytes())).is_ok()
    }

    /// A limit for which the kernel has killed a process or refused a fork.
    pub fn reached(&self) -> Option<Limit> {
        let signs = [
            ("memory.events", "oom_kill ", Limit::Memory),
            ("pids.events", "max ", Limit::Processes),
        ];
        signs.into_iter().find_map(|(file, key, limit)| {
            let events = read(&self.folder, file);
            events
                .lines()
                .any(|line| line.strip_prefix(key).is_some_and(|n| n != "0"))
                .then_some(limit)
        })
    }

    pub fn set_frozen(&self, frozen: bool) -> bool {
        self.write("cgroup.freeze", u8::from(frozen))
    }

    /// Kills whatever is in it.
    pub fn remove(self) {
        self.write("cgroup.kill", 1);
        for _ in 0..500 {
            if fs::remove_dir(&self.folder).is_ok() {
                return;
            }
            std::thread::sleep(Duration::from_millis(2));
        }
    }
}

/// Those of supervisors that were killed. The kernel removes none that is in use.
fn remove_abandoned(parent: &Path) {
    for folder in entries(parent) {
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        let owner = name.strip_prefix(PREFIX).and_then(|pid| pid.parse::<u32>().ok());
        if owner.is_some_and(|pid| !Path::new(&format!("/proc/{pid}")).exists()) {
            let _ = fs::remove_dir(&folder);
        }
    }
}

/// On plain files: no machine that runs these tests need have a controller to give away.
#[cfg(test)]
mod tests {
    use super::*;

    fn with_files(files: &[(&str, &str)]) -> (tempfile::TempDir, Cgroup) {
        let folder = tempfile::tempdir().unwrap();
        files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
        let cgroup = Cgroup { folder: folder.path().into(), throttles: false };
        (folder, cgroup)
    }

    #[test]
    fn limits_are_written_in_the_kernels_units_and_only_to_controllers_that_are_there() {
        let most =
            |limit: Limit| limit.parse(if limit == Limit::Cpu { "0.5" } else { "64" }).unwrap();
        let (_kept, full) = with_files(&[("memory.max", ""), ("pids.max", ""), ("cpu.max", "")]);
        assert!(full.impose(most));
        let written = ["memory.max", "pids.max", "cpu.max"].map(|file| read(&full.folder, file));
        assert_eq!(written, ["64", "96", "50000 100000"]);

        let (_kept, bare) = with_files(&[]);
        assert!(!bare.impose(most) && entries(&bare.folder).is_empty());
    }

    #[test]
    fn a_kill_or_a_refused_fork_is_a_limit_and_mere_reclaim_is_not() {
        for (file, events, limit) in [
            ("memory.events", "max 7\noom 0\noom_kill 0\n", None),
            ("memory.events", "max 7\noom 1\noom_kill 1\n", Some(Limit::Memory)),
            ("pids.events", "max 3\n", Some(Limit::Processes)),
        ] {
            assert_eq!(with_files(&[(file, events)]).1.reached(), limit);
        }
    }
}
