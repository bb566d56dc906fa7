//! Reads processes from `ps`, where there is no `/proc`. It reports neither writes nor threads.

use std::time::Duration;

use super::Process;

fn list(selection: &[&str]) -> Vec<Process> {
    let mut ps = std::process::Command::new("/bin/ps");
    // In local time, start times would go backwards when daylight saving time ends.
    ps.env_clear().env("TZ", "UTC0");
    ps.args(selection).args(["-o", "pid=,ppid=,rss=,time=,state=,lstart="]);
    let listing = ps.output().map(|output| output.stdout).unwrap_or_default();
    String::from_utf8_lossy(&listing).lines().filter_map(parse).collect()
}

fn parse(line: &str) -> Option<Process> {
    let words: Vec<&str> = line.split_whitespace().collect();
    let [pid, parent, rss, time, state, started @ ..] = &words[..] else { return None };
    let seconds = time.split(':').fold(0.0, |sum, part| sum * 60.0 + part.parse().unwrap_or(0.0));
    let pid = pid.parse().ok()?;
    Some(Process {
        pid,
        live_tid: pid,
        parent: parent.parse().ok()?,
        start_time: parse_start_time(started)?,
        is_hidden: false,
        threads: 1,
        rss: rss.parse::<u64>().ok()? << 10,
        cpu_time: Duration::try_from_secs_f64(seconds).ok()?,
        is_stopped: state.starts_with('T'),
        has_exited: state.starts_with('Z'),
    })
}

/// Turns an `lstart` such as `Thu Dec 31 09:43:08 2026` into the number 20261231094308.
fn parse_start_time(words: &[&str]) -> Option<u64> {
    const MONTHS: [&str; 12] =
        ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
    let [_weekday, month, day, time, year] = words else { return None };
    let month = MONTHS.iter().position(|name| name == month)? + 1;
    format!("{year}{month:02}{day:0>2}{}", time.replace(':', "")).parse().ok()
}

#[cfg(not(target_os = "linux"))]
#[derive(Default)]
pub struct ProcessScanner {}

#[cfg(not(target_os = "linux"))]
impl ProcessScanner {
    pub fn scan(&mut self, _root: i32) -> Vec<Process> {
        list(&["-A"])
    }

    /// `ps` hides no process.
    pub fn set_init(&mut self, _init: i32, _root_is_reaper: bool) {}
}

#[cfg(not(target_os = "linux"))]
impl Process {
    /// Whether its pid has not been reused.
    pub fn still_owns_pid(&self) -> bool {
        list(&["-p", &self.pid.to_string()]).iter().any(|now| now.start_time == self.start_time)
    }

    pub fn signal(&self, signal: rustix::process::Signal) {
        if let Some(pid) =
            rustix::process::Pid::from_raw(self.pid).filter(|_| self.still_owns_pid())
        {
            let _ = rustix::process::kill_process(pid, signal);
        }
    }

    pub fn is_gvisor_kernel(&self) -> bool {
        false
    }

    pub fn anonymous_pss(&self) -> u64 {
        self.rss
    }

    pub fn written(&self) -> u64 {
        0
    }

    pub fn largest_memfd(&self) -> u64 {
        0
    }

    pub fn tmpfs_usage(&self, _mount: &std::path::Path) -> Option<u64> {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn this_process_is_listed_under_its_parent() {
        let all = list(&["-A"]);
        let this = all.iter().find(|process| process.pid as u32 == std::process::id()).unwrap();
        assert_eq!(this.parent as u32, std::os::unix::process::parent_id());
        assert!(this.rss > 0 && !this.is_stopped);
    }

    #[test]
    fn a_later_process_has_a_greater_start_time() {
        let dates = [
            "Wed Dec  9 23:59:58 2026",
            "Wed Dec  9 23:59:59 2026",
            "Thu Dec 10 00:00:00 2026",
            "Fri Jan  1 00:00:00 2027",
            "Mon Feb  1 00:00:00 2027",
        ];
        let times = dates.map(|date| parse(&format!("7 1 4 0:00.01 S {date}")).unwrap().start_time);
        assert!(times.is_sorted_by(|earlier, later| earlier < later), "{times:?}");
    }
}
