//! Processes as Linux shows them in `/proc`.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::{DirEntryExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};

use super::tree::Process;

/// Not every kernel lists a process's children, so all of them are read, each stranger only once.
#[derive(Default)]
pub struct Census {
    /// By id, each with the inode of its folder, which is new when the id is used again.
    strangers: HashMap<i32, u64>,
}

impl Census {
    /// At least `root` and all of its descendants.
    pub fn take(&mut self, root: i32) -> Vec<Process> {
        let (known, mut found) = (std::mem::take(&mut self.strangers), Vec::new());
        for entry in fs::read_dir("/proc").into_iter().flatten().flatten() {
            let Some(pid) = entry.file_name().to_str().and_then(|name| name.parse().ok()) else {
                continue;
            };
            let is_known = known.get(&pid) == Some(&entry.ino());
            match if is_known { None } else { read(pid) } {
                // A parent that is merely missing may have been the jail's, and just have ended.
                Some(new) if pid == root || !self.is_stranger(new.parent) => found.push(new),
                None if !is_known => {}
                _ => _ = self.strangers.insert(pid, entry.ino()),
            }
        }
        found
    }

    fn is_stranger(&self, pid: i32) -> bool {
        pid == 0 || self.strangers.contains_key(&pid)
    }
}

fn read(pid: i32) -> Option<Process> {
    let process = parse(pid, &fs::read(format!("/proc/{pid}/stat")).ok()?)?;
    if !process.has_ended || process.threads == 1 {
        return Some(process);
    }
    // A process whose first thread has left looks dead and empty, while its others work on.
    let threads = fs::read_dir(format!("/proc/{pid}/task")).ok()?.flatten();
    let mut threads = threads.filter_map(|entry| {
        parse(entry.file_name().to_str()?.parse().ok()?, &fs::read(entry.path().join("stat")).ok()?)
    });
    Some(match threads.find(|thread| !thread.has_ended) {
        Some(live) => Process { pid, started: process.started, cpu: process.cpu, ..live },
        None => process,
    })
}

fn parse(pid: i32, stat: &[u8]) -> Option<Process> {
    // The name comes before these fields, and the process chooses it.
    let after_name = stat.rsplit(|byte| *byte == b')').next()?;
    let fields: Vec<&str> = str::from_utf8(after_name).ok()?.split_whitespace().collect();
    // Numbered as in proc_pid_stat(5).
    let field = |number: usize| fields.get(number - 3)?.parse::<u64>().ok();
    let ticks = (14..=17).map(field).sum::<Option<u64>>()?;
    Some(Process {
        pid,
        thread: pid,
        parent: field(4)? as i32,
        started: field(22)?,
        threads: field(20)?.max(1),
        resident: field(24)? * rustix::param::page_size() as u64,
        cpu: Duration::from_millis(ticks * 1000 / rustix::param::clock_ticks_per_second()),
        is_stopped: fields[0] == "T",
        has_ended: matches!(fields[0], "Z" | "X"),
    })
}

impl Process {
    /// Whether its id has not passed to another.
    pub fn is_same(&self) -> bool {
        read(self.pid).is_some_and(|now| now.started == self.started)
    }

    pub fn signal(&self, signal: Signal) {
        // The handle is taken before the check, so it cannot be of a later owner of the id.
        let handle = Pid::from_raw(self.pid).map(|pid| pidfd_open(pid, PidfdFlags::empty()));
        if let Some(Ok(handle)) = handle.filter(|_| self.is_same()) {
            let _ = pidfd_send_signal(handle, signal);
        }
    }

    /// No command under gVisor can choose a name that the host sees.
    pub fn is_gvisor_kernel(&self) -> bool {
        fs::read(self.file("cmdline")).is_ok_and(|line| line.starts_with(b"runsc-sandbox\0"))
    }

    /// Its share of the memory that no file backs. This is slow, and `resident` is an upper bound.
    pub fn memory(&self) -> u64 {
        let kibibytes = self.sum("smaps_rollup", &["Pss_Anon:", "Pss_Shmem:", "SwapPss:"]);
        let is_hidden = || read(self.pid).is_some_and(|now| now.resident > 0);
        kibibytes.map_or_else(|| if is_hidden() { self.resident } else { 0 }, |sum| sum << 10)
    }

    /// What it and the children that it has reaped have sent towards a disk.
    pub fn written(&self) -> u64 {
        self.sum("io", &["write_bytes:"]).unwrap_or(0)
    }

    /// The bytes held at `mount`, in its view, if that is a filesystem in memory.
    pub fn held_at(&self, mount: &Path) -> Option<u64> {
        const TMPFS: rustix::fs::FsWord = 0x0102_1994;
        let found =
            rustix::fs::statfs(self.file("root").join(mount.strip_prefix("/").ok()?)).ok()?;
        (found.f_type == TMPFS).then(|| (found.f_blocks - found.f_bfree) * found.f_bsize as u64)
    }

    /// The bytes in the largest nameless file in memory that it has open.
    pub fn largest_memfd(&self) -> u64 {
        let is_memfd = |target: PathBuf| target.to_string_lossy().starts_with("/memfd:");
        let open = skilljail_core::input::entries(self.file("fd")).into_iter();
        let memfds = open.filter(|link| link.read_link().is_ok_and(is_memfd));
        memfds.filter_map(|link| Some(link.metadata().ok()?.blocks() * 512)).max().unwrap_or(0)
    }

    fn file(&self, name: &str) -> PathBuf {
        format!("/proc/{}/{name}", self.thread).into()
    }

    fn sum(&self, file: &str, keys: &[&str]) -> Option<u64> {
        let value = |line: &str| {
            let mut words = line.split_whitespace();
            words.next().filter(|key| keys.contains(key)).and(words.next())?.parse::<u64>().ok()
        };
        fs::read_to_string(self.file(file)).ok()?.lines().filter_map(value).reduce(|a, b| a + b)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_pose_as_the_fields_after_it() {
        let stat = b"7 (\xff) Z 1 ) S 5 7 7 0 -1 0 0 0 0 0 1 2 3 4 20 0 3 0 99 4096 2 0";
        let process = parse(7, stat).unwrap();
        assert_eq!((process.parent, process.threads, process.started), (5, 3, 99));
        assert!(!process.has_ended);
    }

    #[test]
    fn a_process_that_has_only_the_id_in_common_is_not_signalled() {
        use std::os::unix::process::ExitStatusExt;
        let mut child = std::process::Command::new("sleep").arg("60").spawn().unwrap();
        let process = read(child.id() as i32).unwrap();
        Process { started: process.started - 1, ..process }.signal(Signal::KILL);
        process.signal(Signal::TERM);
        assert_eq!(child.wait().unwrap().signal(), Some(Signal::TERM.as_raw()));
    }
}
