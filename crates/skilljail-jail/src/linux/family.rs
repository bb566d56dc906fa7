//! The jail as a tree of processes, for where no PID namespace marks it off.

use std::fs;

use rustix::io::retry_on_intr;
use rustix::process::{self, Pid, Signal, WaitOptions};
use skilljail_core::input::entries;

/// Kills all below this process, which must be the one that adopts their orphans.
///
/// Only children are signalled. Their ids cannot pass to another process until they are reaped here.
pub fn kill_descendants() {
    loop {
        let children = children();
        for child in &children {
            let _ = process::kill_process(*child, Signal::KILL);
        }
        let how = if children.is_empty() { WaitOptions::NOHANG } else { WaitOptions::empty() };
        if retry_on_intr(|| process::wait(how)).is_err() {
            return;
        }
        while let Ok(Some(_)) = process::wait(WaitOptions::NOHANG) {}
    }
}

fn children() -> Vec<Pid> {
    let lists = entries("/proc/self/task").into_iter();
    let lists: Vec<_> =
        lists.filter_map(|task| fs::read_to_string(task.join("children")).ok()).collect();
    let mut ids: Vec<i32> = lists
        .iter()
        .flat_map(|list| list.split_whitespace())
        .filter_map(|id| id.parse().ok())
        .collect();
    // A kernel can be built without those lists.
    if lists.is_empty() {
        let own = process::getpid().as_raw_pid();
        let all = entries("/proc").into_iter();
        let all = all.filter_map(|entry| entry.file_name()?.to_str()?.parse().ok());
        ids.extend(all.filter(|id| parent_and_group(*id).is_some_and(|(parent, _)| parent == own)));
    }
    ids.into_iter().filter_map(Pid::from_raw).collect()
}

pub fn parent_and_group(id: i32) -> Option<(i32, i32)> {
    let stat = fs::read(format!("/proc/{id}/stat")).ok()?;
    // The process's name comes before these, in brackets, and can hold anything.
    let stat = String::from_utf8_lossy(&stat);
    let mut fields = stat.rsplit_once(')')?.1.split_whitespace().skip(1);
    fields.next()?.parse().ok().zip(fields.next()?.parse().ok())
}
