//! Reads processes from Linux's `/proc`.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::{DirEntryExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use procfs::FromRead;
use procfs::process::{Io, SmapsRollup, Stat};
use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};

use super::Process;
use super::hidden::{self, HiddenInit};

/// Finds a process's descendants. Not every kernel has `/proc/PID/task/TID/children`, so all of
/// `/proc` is scanned, and the unrelated processes are remembered so that each is read only once.
#[derive(Default)]
pub struct ProcessScanner {
    /// By pid, the inode of `/proc/PID`, which changes when the pid is reused.
    unrelated: HashMap<i32, u64>,
    hidden_init: Option<HiddenInit>,
    root_is_reaper: bool,
}

impl ProcessScanner {
    /// Returns `root` and all of its descendants, and perhaps other processes too.
    pub fn scan(&mut self, root: i32) -> Vec<Process> {
        let (known, mut found) = (std::mem::take(&mut self.unrelated), Vec::new());
        for entry in fs::read_dir("/proc").into_iter().flatten().flatten() {
            let Some(pid) = entry.file_name().to_str().and_then(|name| name.parse().ok()) else {
                continue;
            };
            let is_known = known.get(&pid) == Some(&entry.ino());
            match if is_known { None } else { read(pid) } {
                // A parent that is merely missing may have been the jail's, and just have exited.
                Some(new) if pid == root || !self.is_unrelated(new.parent) => found.push(new),
                None if !is_known => {}
                _ => _ = self.unrelated.insert(pid, entry.ino()),
            }
        }
        if let Some(init) = &self.hidden_init
            && let Some(&root) = found.iter().find(|process| process.pid == root)
        {
            // Under the landlock backend, the monitor is the child of the root.
            let monitor =
                found.iter().filter(|it| it.parent == root.pid).min_by_key(|it| it.start_time);
            let monitor = *monitor.filter(|_| self.root_is_reaper).unwrap_or(&root);
            init.add_to(&mut found, monitor);
        }
        found
    }

    /// Lets a scan find the commands even if `hidepid` hides their `init`.
    pub fn set_init(&mut self, init: i32, root_is_reaper: bool) {
        (self.hidden_init, self.root_is_reaper) = (HiddenInit::new(init), root_is_reaper);
    }

    fn is_unrelated(&self, pid: i32) -> bool {
        pid == 0 || self.unrelated.contains_key(&pid)
    }
}

fn read(pid: i32) -> Option<Process> {
    let process = Process::from(Stat::from_file(format!("/proc/{pid}/stat")).ok()?);
    if !process.has_exited || process.threads == 1 {
        return Some(process);
    }
    // A process whose main thread has exited shows as an empty zombie, while its others run on.
    let tasks = fs::read_dir(format!("/proc/{pid}/task")).ok()?.flatten();
    let stats = tasks.filter_map(|task| Stat::from_file(task.path().join("stat")).ok());
    Some(match stats.map(Process::from).find(|thread| !thread.has_exited) {
        Some(live) => {
            Process { pid, start_time: process.start_time, cpu_time: process.cpu_time, ..live }
        }
        None => process,
    })
}

impl From<Stat> for Process {
    fn from(stat: Stat) -> Self {
        let ticks = (stat.utime + stat.stime).saturating_add_signed(stat.cutime + stat.cstime);
        Self {
            pid: stat.pid,
            live_tid: stat.pid,
            parent: stat.ppid,
            start_time: stat.starttime,
            threads: stat.num_threads.max(1) as u64,
            rss: stat.rss * procfs::page_size(),
            cpu_time: Duration::from_millis(ticks * 1000 / procfs::ticks_per_second()),
            is_stopped: stat.state == 'T',
            has_exited: matches!(stat.state, 'Z' | 'X'),
            is_hidden: false,
        }
    }
}

impl Process {
    /// Whether its pid has not been reused.
    pub fn still_owns_pid(&self) -> bool {
        if self.is_hidden {
            return hidden::still_owns_pid(self);
        }
        read(self.pid).is_some_and(|now| now.start_time == self.start_time)
    }

    pub fn signal(&self, signal: Signal) {
        // The pidfd is opened before the check, so the pid cannot be reused in between (TOCTOU).
        let pidfd = Pid::from_raw(self.pid).map(|pid| pidfd_open(pid, PidfdFlags::empty()));
        if let Some(Ok(pidfd)) = pidfd.filter(|_| self.still_owns_pid()) {
            let _ = pidfd_send_signal(pidfd, signal);
        }
    }

    /// The name can be trusted, because no command under gVisor can set one that the host sees.
    pub fn is_gvisor_kernel(&self) -> bool {
        fs::read(self.file("cmdline")).is_ok_and(|line| line.starts_with(b"runsc-sandbox\0"))
    }

    /// Its proportional share of the memory that no file backs, swap included. This is slow to read.
    pub fn anonymous_pss(&self) -> u64 {
        let rollup = SmapsRollup::from_file(self.file("smaps_rollup")).ok();
        match rollup.and_then(|rollup| rollup.memory_map_rollup.into_iter().next()) {
            Some(total) => {
                let fields = ["Pss_Anon", "Pss_Shmem", "SwapPss"].into_iter();
                fields.filter_map(|field| total.extension.map.get(field)).sum()
            }
            // A process that is alive and has made that file unreadable is charged its whole RSS.
            None if read(self.pid).is_some_and(|now| now.rss > 0) => self.rss,
            None => 0,
        }
    }

    /// The bytes that it, and the children that it has reaped, have sent towards a disk.
    pub fn written(&self) -> u64 {
        Io::from_file(self.file("io")).map_or(0, |io| io.write_bytes)
    }

    /// The bytes in use at `mount` in its mount namespace, if that is a tmpfs.
    pub fn tmpfs_usage(&self, mount: &Path) -> Option<u64> {
        const TMPFS_MAGIC: rustix::fs::FsWord = 0x0102_1994;
        let found =
            rustix::fs::statfs(self.file("root").join(mount.strip_prefix("/").ok()?)).ok()?;
        let used_blocks = found.f_blocks - found.f_bfree;
        (found.f_type == TMPFS_MAGIC).then(|| used_blocks * found.f_bsize as u64)
    }

    /// The bytes in the largest memfd that it has open.
    pub fn largest_memfd(&self) -> u64 {
        let is_memfd = |target: PathBuf| target.to_string_lossy().starts_with("/memfd:");
        let open = skilljail_core::input::list_dir(self.file("fd")).into_iter();
        let memfds = open.filter(|link| link.read_link().is_ok_and(is_memfd));
        memfds.filter_map(|link| Some(link.metadata().ok()?.blocks() * 512)).max().unwrap_or(0)
    }

    fn file(&self, name: &str) -> PathBuf {
        format!("/proc/{}/{name}", self.live_tid).into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_name_cannot_pose_as_the_stat_fields_after_it() {
        let start = b"7 (\xff) Z 1\n) S 5 7 7 0 -1 0 0 0 0 0 1 2 3 4 20 0 3 0 99 4096 2";
        let stat = [&start[..], " 0".repeat(28).as_bytes()].concat();
        let process = Process::from(Stat::from_read(&stat[..]).unwrap());
        assert_eq!((process.parent, process.threads, process.start_time), (5, 3, 99));
        assert!(!process.has_exited);
    }

    #[test]
    fn anonymous_memory_is_read_in_bytes_and_without_the_fallback() {
        let touched = std::hint::black_box(vec![1_u8; 8 << 20]);
        let process = Process { rss: 0, ..read(std::process::id() as i32).unwrap() };
        assert!((touched.len() as u64 / 2..1 << 30).contains(&process.anonymous_pss()));
    }

    #[test]
    fn a_process_that_has_only_the_pid_in_common_is_not_signalled() {
        use std::os::unix::process::ExitStatusExt;
        let mut child = std::process::Command::new("sleep").arg("60").spawn().unwrap();
        let process = read(child.id() as i32).unwrap();
        Process { start_time: process.start_time - 1, ..process }.signal(Signal::KILL);
        process.signal(Signal::TERM);
        assert_eq!(child.wait().unwrap().signal(), Some(Signal::TERM.as_raw()));
    }
}
